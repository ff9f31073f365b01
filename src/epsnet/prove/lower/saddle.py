"""Counting the affine regions that a saddle forces in a plane.

Where |f_xx| <= a, |f_yy| <= b and |f_xy| >= m, no convex region has an area above
8*allowed / (m - 2*sqrt(a*b)). This is Lemma 10 of docs/internals/lower-bounds.md.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.enclose.outward import down, up
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.patch import Patch, half_hessians
from epsnet.prove.lower.volume import MOST_REGIONS


class Saddle(NamedTuple):
    patch: Patch
    #: Two rows: the directions x and y of the lemma, in the patch's coordinates.
    directions: Floats
    #: The Hessian is enclosed on cuts**2 tiles.
    cuts: int


def regions_of_saddle(goal: Goal, saddle: Saddle) -> int:
    """Return how many convex affine regions must meet the patch."""
    (xx, yy, xy), allowed = half_hessians(goal, *saddle)
    if not np.isfinite(allowed).all():
        return 1
    # These are all halves of the lemma's figures.
    a, b = outward.magnitude(xx).max(), outward.magnitude(yy).max()
    m = max(xy[..., 0].min(), -xy[..., 1].max())
    excess = down(m - up(2 * up(up(np.sqrt(a)) * up(np.sqrt(b)))))
    # In the coordinates x and y, the patch has the area 1/determinant.
    x, y = ([Fraction(entry) for entry in row] for row in saddle.directions)
    determinant = abs(x[0] * y[1] - x[1] * y[0])
    if not (excess > 0 and determinant):
        return 1
    regions = Fraction(excess) / (4 * Fraction(allowed.max()) * determinant)
    return min(math.ceil(regions), MOST_REGIONS)

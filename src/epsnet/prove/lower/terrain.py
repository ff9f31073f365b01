"""Counting the affine regions that all the hills and hollows of a rectangle force together.

Where f curves one way, a region that meets a tile cannot reach far, so the Hessian near that tile
bounds its whole area. Weighing each tile by one over that bound gives every region a weight of at
most 1, however many tiles it meets. This is Lemma 8 of docs/internals/lower-bounds.md.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.enclose.outward import down, up
from epsnet.enclose.primitives import PI
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.patch import Patch, half_hessians

#: A tile's neighbourhood reaches up to this many tiles beyond it.
_MOST_REACH = 6


class Terrain(NamedTuple):
    patch: Patch
    #: The Hessian is enclosed on cuts**2 tiles.
    cuts: int


def regions_of_terrain(goal: Goal, terrain: Terrain) -> int:
    """Return how many convex affine regions must meet the patch."""
    patch, cuts = terrain
    halves, allowed = half_hessians(goal, patch, np.eye(2), cuts)
    densities = np.zeros((cuts, cuts))
    for reach in range(1, _MOST_REACH + 1):
        halves = np.stack([-_spread(-halves[..., 0]), _spread(halves[..., 1])], axis=-1)
        allowed = _spread(allowed)
        densities = np.maximum(densities, _densities(halves, allowed, down(reach / cuts)))
    # The cap keeps the sum finite, and fsum rounds only once.
    total = down(math.fsum(densities.clip(0, 1e290).flat))
    return max(math.ceil(down(total / cuts**2)), 1)


def _spread(values: Floats) -> Floats:
    """Give each tile the largest value among it and its eight neighbours."""
    for axis in (-1, -2):
        places = np.arange(values.shape[axis])
        before, after = (values.take(places + step, axis, mode="clip") for step in (-1, 1))
        values = np.maximum(values, np.maximum(before, after))
    return values


def _densities(halves: Floats, allowed: Floats, reach: float) -> Floats:
    """Bound one over a region's area from below, or give 0 if it may leave the neighbourhood."""
    a, b = np.where(halves[0, ..., :1] > 0, halves[:2], -halves[:2, ..., ::-1])[..., 0]
    centre, radius = outward.midpoints(halves[2])
    mean = down(down(down(np.sqrt(a)) * down(np.sqrt(b))) - radius)
    determinant = down(down(mean * mean) - up(centre * centre))
    stays = up(up(8 * allowed) * np.maximum(a, b)) < down(determinant * down(reach * reach))
    densities = down(down(np.sqrt(determinant)) / up(2 * PI[1] * allowed))
    return np.where((a > 0) & (b > 0) & (mean > 0) & stays, densities, 0.0)

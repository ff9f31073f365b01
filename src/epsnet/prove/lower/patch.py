"""A rectangle in the box, and the second derivatives of a goal on its tiles."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from epsnet.enclose import outward
from epsnet.enclose.interval import Floats, Ints
from epsnet.enclose.outward import down, enclose_rational, up
from epsnet.enclose.tape import expand
from epsnet.errors import ProofError
from epsnet.prove.lower.goal import Goal


class Patch(NamedTuple):
    """A rectangle with two coordinates from 0 to 1, which may each move several variables.

    Variable i goes from first[i] to last[i] with coordinate number axes[i].
    """

    first: Floats
    last: Floats
    axes: Ints


def half_hessians(goal: Goal, patch: Patch, directions: Floats, cuts: int) -> tuple[Floats, Floats]:
    """Enclose half of f_xx, f_yy and f_xy on each closed tile, and bound the error allowed there.

    The rows of `directions` are x and y, in the patch's coordinates. The answers have the shapes
    (3, cuts, cuts, 2) and (cuts, cuts). The second is infinite where f may have a kink.
    """
    first, last, axes = patch
    hull = goal.inside(np.sort(np.stack([first, last], axis=1), axis=1))
    if not (np.isfinite(directions).all() and np.isin(axes, (0, 1)).all() and cuts >= 1):
        raise ProofError("The rectangle of a lower bound must have two axes and two directions.")
    spans = [Fraction(b) - Fraction(a) for a, b in zip(first, last, strict=True)]
    # Input 0 is the distance along a direction.
    tiles = np.tile(np.vstack([[0.0, 0.0], hull]), (cuts**2, 1, 1))
    places = np.indices((cuts, cuts)).reshape(2, -1)
    for i in np.flatnonzero(first != last):
        start = Fraction(first[i])
        edges = np.array([enclose_rational(start + spans[i] * k / cuts) for k in range(cuts + 1)])
        both = np.hstack([edges[:-1], edges[1:]])
        tiles[:, i + 1] = np.stack([both.min(axis=1), both.max(axis=1)], axis=1)[places[axes[i]]]
    x, y = ([Fraction(entry) for entry in row] for row in directions)

    def series(of_x: int, of_y: int) -> Floats:
        steps = [(of_x * x[k] + of_y * y[k]) * span for k, span in zip(axes, spans, strict=True)]
        tape = goal.along(np.array([enclose_rational(step) for step in steps]))
        return expand(tape, tiles, 2).reshape(cuts, cuts, 3, 2)

    every = np.stack([series(1, 0), series(0, 1), series(1, 1), series(1, -1)])
    xx, yy, plus, minus = every[..., 2, :]
    lo, hi = down(plus[..., 0] - minus[..., 1]), up(plus[..., 1] - minus[..., 0])
    halves = np.stack([xx, yy, np.stack([down(lo / 4), up(hi / 4)], axis=-1)])
    is_smooth = np.isfinite(outward.magnitude(halves)).all(axis=0)
    return halves, np.where(is_smooth, goal.allowed(every[0, ..., 0, :]), np.inf)

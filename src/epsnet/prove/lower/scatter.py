"""Counting points of which no two can lie in one convex affine region.

A region that held two would hold the segment between them, on which every output would have to be
nearly affine. This is Lemma 6 of docs/internals/lower-bounds.md.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.enclose.outward import down, up
from epsnet.enclose.tape import enclose
from epsnet.prove.lower.goal import Goal

#: Where a segment is tested, as shares of its length. One minus each is exact.
SHARES = (0.5, 0.25, 0.75, 0.0625, 0.9375)
_CHUNK_NUMBERS = 1 << 18


class Scatter(NamedTuple):
    """Rows of coordinates. Each two are said to be the ends of a witness triple of some output."""

    points: Floats


def points_apart(goals: Sequence[Goal], points: Floats) -> tuple[int, int]:
    """Count the points that are proved apart from all before them, and bound their dimension."""
    if len(points) < 2:
        return 1, 1
    hull = goals[0].inside(np.stack([points.min(axis=0), points.max(axis=0)], axis=1))
    moving = np.flatnonzero((points != points[0]).any(axis=0))
    boxes = np.tile(hull, (len(points), 1, 1))
    boxes[:, moving] = outward.points(points[:, moving])
    at_points = [_tube(goal, boxes) for goal in goals]
    pairs = np.stack(np.triu_indices(len(points), 1))
    counted = np.ones(len(points), bool)
    for chunk in np.array_split(pairs, 1 + pairs.shape[1] * len(hull) // _CHUNK_NUMBERS, axis=1):
        first, last = chunk
        for share, (goal, tube) in product(SHARES, zip(goals, at_points, strict=True)):
            if not len(first):
                break
            between = _mix(boxes[first], boxes[last], share).clip(hull[:, :1], hull[:, 1:])
            middle, chord = _tube(goal, between), _mix(tube[first], tube[last], share)
            apart = (middle[:, 1] < chord[:, 0]) | (chord[:, 1] < middle[:, 0])
            first, last = first[~apart], last[~apart]
        counted[last] = False
    return int(np.count_nonzero(counted)), max(len(moving), 1)


def _tube(goal: Goal, boxes: Floats) -> Floats:
    """Enclose the values that a network may take."""
    values = enclose(goal.tape, boxes)[:, 0]
    return outward.widen(values, goal.allowed(values))


def _mix(a: Floats, c: Floats, share: float) -> Floats:
    """Enclose (1 - share)*a + share*c."""
    a, c = (1 - share) * a, share * c
    lo, hi = down(a[..., 0]) + down(c[..., 0]), up(a[..., 1]) + up(c[..., 1])
    return np.stack([down(lo), up(hi)], axis=-1)

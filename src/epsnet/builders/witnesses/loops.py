"""Finding a rectangle with many kinks of one kind around it, for the bound on one layer."""

from __future__ import annotations

import numpy as np

from epsnet.builders.witnesses.effort import Effort
from epsnet.builders.witnesses.lines import kinks_of_each_kind
from epsnet.builders.witnesses.patches import best_patch, patch_of
from epsnet.builders.witnesses.sections import find_bends
from epsnet.enclose.interval import Floats
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.kinks import Line, Section
from epsnet.prove.lower.layer import Loop

#: Which axes have moved at each corner, in order around a rectangle.
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], bool)


def find_loop(
    goal: Goal, free: list[int], kind: int, effort: Effort, to_beat: float
) -> Loop | None:
    """`kind` is 0 for convex kinks and 1 for concave ones."""

    def score(candidates: Floats) -> Floats:
        has_moved = _CORNERS[:, candidates[:, 2].astype(int)]
        corners = np.where(has_moved, candidates[:, 1], candidates[:, 0])
        sides = np.stack([corners, np.roll(corners, -1, axis=0)], axis=2).reshape(-1, 2, len(free))
        kinks = kinks_of_each_kind([goal], free, sides, effort.probes)[0, kind]
        return np.asarray(kinks.clip(0).reshape(4, -1).sum(axis=0) / 2)

    candidate = best_patch(score, len(free), effort)
    if score(candidate[None])[0] < to_beat + 0.5:
        return None
    first, last, axes = patch_of(goal.box, free, candidate)
    # On this grid the difference of two ends is exact, so the loop closes.
    lo, hi = np.minimum(first, last), np.maximum(first, last)
    grid = 2 * np.spacing(np.maximum(-lo, hi))
    inward = -(-lo // grid) * grid, hi // grid * grid
    lo, hi = np.where(inward[0] < inward[1], inward, lo)
    first, last = np.where(first < last, (lo, hi), (hi, lo))
    corners = np.where(_CORNERS[:, axes], last, first)
    steps = np.roll(corners, -1, axis=0) - corners
    if not (np.isfinite(steps).all() and steps.any(axis=1).all()):
        return None
    lines = (Line(corner, step, 0.0, 1.0) for corner, step in zip(corners, steps, strict=True))
    return Loop(tuple(find_bends(Section(goal, line), effort)[0] for line in lines))

"""Searching the rectangles in a box for the one with the highest score."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from epsnet.builders.witnesses.effort import Effort
from epsnet.builders.witnesses.lines import first_candidates, moved, places, values_at
from epsnet.enclose.interval import Floats
from epsnet.formula.box import Box
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.patch import Patch

_PARENTS = 4


def best_patch(
    score: Callable[[Floats], Floats], size: int, effort: Effort, whole_if_plane: bool = False
) -> Floats:
    """Return the best candidate that is found.

    A candidate has three rows: two opposite corners, as shares of each free variable's range, and
    the axis that moves each variable.
    """
    if whole_if_plane and size == 2:
        return np.array([[0.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
    rng, count = np.random.default_rng(0), effort.patches
    axes = rng.integers(0, 2, (count, 1, size))
    axes[0] = np.arange(size) % 2
    kept = np.concatenate([first_candidates(size, count, rng), axes.astype(np.float64)], axis=1)
    scores = score(kept)
    for _ in range(effort.patch_rounds - 1):
        best = np.unique(-scores.astype(np.float32), return_index=True)[1][:_PARENTS]
        new = kept[rng.choice(best, count)]
        new[:, :2] = moved(new[:, :2], rng)
        new[:, 2] = np.abs(new[:, 2] - (rng.random((count, size)) < 0.5 / size))
        kept, scores = np.concatenate([kept[best], new]), np.append(scores[best], score(new))
    return np.asarray(kept[scores.argmax()])


def hessians(goal: Goal, free: list[int], candidates: Floats, cells: int) -> Floats:
    """Return the differences ss, st and tt, and the value, in each cell of each candidate.

    Their step is half a cell.
    """
    grid = np.moveaxis(np.indices((2 * cells + 1,) * 2) / (2 * cells), 0, -1)
    shares = np.moveaxis(grid[..., candidates[:, 2].astype(int)], 2, 0)
    first, last = candidates[:, 0, None, None], candidates[:, 1, None, None]
    (f,) = values_at([goal], free, first + (last - first) * shares)
    centre, rise = f[:, 1::2, 1::2], f[:, 2::2] - f[:, :-2:2]
    ss = f[:, 2::2, 1::2] + f[:, :-2:2, 1::2] - 2 * centre
    tt = f[:, 1::2, 2::2] + f[:, 1::2, :-2:2] - 2 * centre
    return np.stack([ss, (rise[:, :, 2::2] - rise[:, :, :-2:2]) / 4, tt, centre])


def patch_of(box: Box, free: list[int], candidate: Floats) -> Patch:
    first, last, axes = box.inner[:, 0].copy(), box.inner[:, 0].copy(), np.zeros(len(box), np.int64)
    first[free], last[free] = places(box, free, candidate[:2])
    axes[free] = candidate[2]
    return Patch(first, last, axes)

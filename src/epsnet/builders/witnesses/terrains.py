"""Finding a rectangle with many hills and hollows."""

from __future__ import annotations

import numpy as np

from epsnet.builders.witnesses.effort import Effort
from epsnet.builders.witnesses.patches import best_patch, hessians, patch_of
from epsnet.enclose.interval import Floats
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.terrain import Terrain

#: The prover loses the rim of each hill, and more to the width of its enclosures.
_LEAST_MARGIN = 3


def find_terrain(goal: Goal, free: list[int], effort: Effort, to_beat: int) -> Terrain | None:
    def score(candidates: Floats, cells: int = 4) -> Floats:
        ss, st, tt, values = hessians(goal, free, candidates, cells)
        regions = np.sqrt(ss * tt - st * st) / (np.pi * (goal.tol + goal.rtol * np.abs(values)))
        return np.asarray(np.fmin(np.fmax(regions, 0), 1e30).sum(axis=(1, 2)))

    candidate = best_patch(score, len(free), effort, whole_if_plane=True)
    if not score(candidate[None], effort.saddle_cells * 2)[0] > _LEAST_MARGIN * to_beat:
        return None
    return Terrain(patch_of(goal.box, free, candidate), effort.terrain_cuts)

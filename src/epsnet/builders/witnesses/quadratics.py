"""Finding variables in which a formula is a quadratic form with a large determinant."""

from __future__ import annotations

import numpy as np

from epsnet.builders.witnesses.effort import Effort
from epsnet.builders.witnesses.lines import places, values_at
from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.volume import Bowl, coupled_pairs

_ANCHORS = 3


def find_quadratic(goal: Goal, free: list[int], effort: Effort) -> Bowl | None:
    """Two variables are left to the bound for saddles, which is sharper."""
    free = free[: effort.variables]
    if len(free) < 3:
        return None
    steps = np.eye(len(free)) / 4
    anchors = np.random.default_rng(0).random((_ANCHORS, 1, 1, len(free))) / 2
    corners = [anchors + a * steps[:, None] + b * steps for a in (0, 1) for b in (0, 1)]
    (f,) = values_at([goal], free, np.stack(corners))
    halves = 8 * (f[0] - f[1] - f[2] + f[3])
    allowed = goal.tol + goal.rtol * np.abs(f).max()
    varies, steady = ~(np.ptp(halves, axis=0) <= allowed), np.ones(len(free), bool)
    while (faults := (varies & steady & steady[:, None]).sum(axis=1)).any():
        steady[faults.argmax()] = False
    form = np.where(steady & steady[:, None], halves[0] / (8 * allowed), 0.0)
    chosen = [free[k] for k in _pivots(form)]
    # Each coupled pair costs the prover two passes.
    if len(chosen) < 3 or len(coupled_pairs(goal.target, chosen)) > 6 * effort.variables:
        return None
    ranges = outward.points(goal.box.inner[:, 0])
    ranges[free] = outward.points(places(goal.box, free, anchors[0, 0, 0]))
    ranges[chosen] = goal.box.inner[chosen]
    return Bowl(ranges, 0, 1)


def _pivots(form: Floats) -> list[int]:
    """Take variables one or two at a time, while that raises the determinant."""
    chosen: list[int] = []
    while np.isfinite(form).all():
        diagonal = np.diag(form)
        gains = np.sqrt(np.abs(np.outer(diagonal, diagonal) - form * form.T))
        np.fill_diagonal(gains, np.abs(diagonal))
        gains[chosen] = gains[:, chosen] = 0
        if not 1 < gains.max() < np.inf:
            break
        block = sorted({int(k) for k in np.unravel_index(gains.argmax(), gains.shape)})
        form = form - form[:, block] @ np.linalg.pinv(form[np.ix_(block, block)]) @ form[block]
        chosen += block
    return chosen

"""Choosing many points of which each two are the ends of a witness triple."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from epsnet.builders.witnesses.effort import Effort
from epsnet.builders.witnesses.lines import places, values_at
from epsnet.enclose.interval import Ints
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.scatter import SHARES, Scatter

#: Candidates are drawn from a box that is wider by this share, and then pulled in to the faces,
#: where a point has fewer neighbours.
_OVERHANG = 0.1
_LEAST_BATCH = 96


def find_scatter(
    goals: Sequence[Goal], free: list[int], effort: Effort, to_beat: int
) -> Scatter | None:
    """Take candidates greedily, a batch at a time, until the points or the work run out."""
    if to_beat >= effort.scattered:
        return None
    rng = np.random.default_rng(0)
    shares = rng.uniform(-_OVERHANG, 1 + _OVERHANG, (effort.candidates, len(free))).clip(0, 1)
    values = values_at(goals, free, shares)
    tols, rtols = np.array([[goal.tol, goal.rtol + 1e-14] for goal in goals]).T[..., None]
    allowed, work = tols + rtols * np.abs(values), 0

    def close(a: Ints, c: Ints) -> Ints:
        """Return the numbers of the pairs that might share a region."""
        nonlocal work
        work, left = work + len(a), np.arange(len(a))
        # The midpoint settles most pairs, so the other places are tried together.
        for group in (SHARES[:1], SHARES[1:]):
            t = np.array(group)[:, None]
            middle = values_at(goals, free, shares[a] + t[..., None] * (shares[c] - shares[a]))
            chord, room = ((1 - t) * v[:, None, a] + t * v[:, None, c] for v in (values, allowed))
            room += tols[:, None] + rtols[:, None] * np.abs(middle)
            stay = ~(np.abs(chord - middle) > room * (1 + 1e-9)).any(axis=(0, 1))
            a, c, left = a[stay], c[stay], left[stay]
            if not len(left):
                break
        return left

    chosen, waiting = np.empty(0, np.int64), np.arange(len(shares))
    while len(waiting) and len(chosen) < effort.scattered and work < effort.pairs:
        batch, waiting = np.split(waiting, [max(_LEAST_BATCH, effort.candidates // 32)])
        for start in range(0, len(chosen), _LEAST_BATCH):
            some = chosen[start : start + _LEAST_BATCH]
            if len(batch):
                clashes = close(batch.repeat(len(some)), np.tile(some, len(batch)))
                batch = np.delete(batch, clashes // len(some))
        pairs = np.array(np.triu_indices(len(batch), 1))
        if pairs.size:
            pairs = pairs[:, close(*batch[pairs])]
        chosen = np.append(chosen, batch[_independent(len(batch), pairs)])
    if len(chosen) <= to_beat:
        return None
    box, chosen = goals[0].box, chosen[: effort.scattered]
    points = np.tile(box.inner[:, 0], (len(chosen), 1))
    points[:, free] = places(box, free, shares[chosen])
    return Scatter(points)


def _independent(count: int, pairs: Ints) -> list[int]:
    """Choose numbers of which no two are a pair, starting with those that are in the fewest."""
    close = np.zeros((count, count), bool)
    close[pairs[0], pairs[1]] = close[pairs[1], pairs[0]] = True
    chosen, is_open = [], np.ones(count, bool)
    for k in np.argsort(close.sum(axis=1), kind="stable"):
        if is_open[k]:
            chosen.append(int(k))
            is_open &= ~close[k]
    return chosen

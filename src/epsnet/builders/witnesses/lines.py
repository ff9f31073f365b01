"""Choosing the lines along which a formula bends most."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epsnet.builders.witnesses.effort import Effort
from epsnet.enclose.interval import Floats, Ints
from epsnet.formula.box import Box
from epsnet.formula.evaluate import sample
from epsnet.formula.expression import variables_of, walk
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.kinks import Line

#: In one variable there is one line, so more outputs can have their turn on it.
_OUTPUTS_A_FINALIST = 4
#: A limit on the values that are held at once.
_CHUNK_WORK = 8_000_000


class Survey(NamedTuple):
    """Lines, each as two ends in shares of the free variables' ranges, and their scores."""

    free: list[int]
    ends: Floats
    #: For each output, the convex and the concave kinks that each line seems to force.
    kinks: Floats
    #: The numbers of the most promising outputs and lines.
    finalists: list[tuple[int, int]]


def free_variables(goals: Sequence[Goal]) -> list[int]:
    inner, used = goals[0].box.inner, {i for goal in goals for i in variables_of(goal.target)}
    return [i for i in sorted(used) if inner[i, 0] < inner[i, 1]]


def survey_lines(goals: Sequence[Goal], effort: Effort) -> Survey:
    """Breed lines for their kinks in all, and keep the best for each kind alone too."""
    free = free_variables(goals)
    if len(free) < 2:
        whole, kinks = np.array([[[0.0], [1.0]]]), np.zeros((len(goals), 2, 1))
        if free and len(goals) > 1:
            kinks = kinks_of_each_kind(goals, free, whole, 257)
        outputs = np.argsort(-kinks.sum(axis=(1, 2)))[: _OUTPUTS_A_FINALIST * effort.finalists]
        return Survey(free, whole, kinks, [(int(output), 0) for output in outputs if free])
    rng, aside = np.random.default_rng(0), np.random.default_rng(1)
    ends = first_candidates(len(free), effort.lines, rng)
    kinks, main = kinks_of_each_kind(goals, free, ends, effort.probes), len(ends)
    # The first `main` lines are bred among themselves, so that the others do not crowd them out.
    for _ in range(effort.rounds - 1):
        best = _ranked(kinks[..., :main].sum(axis=1))[: 3 + effort.finalists]
        of_a_kind = kinks.max(axis=0).argmax(axis=1)
        bred = moved(ends[rng.choice(best, effort.lines)], rng)
        others = _turned(ends[aside.choice([*of_a_kind, best[0]], effort.lines // 2)], aside)
        new, main = np.concatenate([bred, others]), len(best) + len(bred)
        scores = kinks_of_each_kind(goals, free, new, effort.probes)
        ends = np.concatenate([ends[best], new, ends[of_a_kind]])
        kinks = np.dstack([kinks[..., best], scores, kinks[..., of_a_kind]])
    totals = kinks[..., :main].sum(axis=1)
    chosen = [k for k in _ranked(totals) if totals[0, k] >= 0][: effort.finalists]
    return Survey(free, ends, kinks, [(int(totals[:, k].argmax()), int(k)) for k in chosen])


def _turned(ends: Floats, rng: np.random.Generator) -> Floats:
    """Reverse a few variables, which turns a saddle's kinks the other way, and move most lines."""
    count, _, size = ends.shape
    ends = np.where(rng.random((count, 1, size)) < 1 / size, ends[:, ::-1], ends)
    return np.where(rng.random((count, 1, 1)) < 0.7, moved(ends, rng), ends)


def _ranked(scores: Floats) -> Ints:
    """Order the lines by their best output, leaving out those that repeat a score."""
    return np.unique(-scores.max(axis=0).astype(np.float32), return_index=True)[1]


def first_candidates(size: int, count: int, rng: np.random.Generator) -> Floats:
    """Return diagonals of the box and of its faces, edges, and axes through the centre."""
    starts = rng.integers(0, 2, (count, size)).astype(float)
    kind = np.arange(count)[:, None] % 4
    axis = np.arange(size) == np.arange(count)[:, None] // 4 % size
    moving = (kind == 0) | axis | ((kind == 1) & (rng.random((count, size)) < 0.6))
    starts = np.where((kind == 3) & ~moving, 0.5, starts)
    starts[0] = 0
    return np.stack([starts, np.where(moving, 1 - starts, starts)], axis=1)


def moved(ends: Floats, rng: np.random.Generator) -> Floats:
    """Change a few variables of each candidate: to the sides of the box, or by a step."""
    count, _, size = ends.shape
    rate = size ** -rng.uniform(0.4, 1.0, (count, 1, 1))
    changed = rng.random((count, 1, size)) < rate
    steps = rng.normal(size=ends.shape) * 10 ** rng.uniform(-2, -0.3, (count, 1, 1))
    sides = rng.integers(0, 2, ends.shape)
    new = np.where(rng.random((count, 1, 1)) < 0.6, sides, (ends + steps).clip(0, 1))
    return np.where(changed, new, ends)


def kinks_of_each_kind(goals: Sequence[Goal], free: list[int], ends: Floats, probes: int) -> Floats:
    """Estimate each output's convex and concave kinks on each line. One of no length scores -1."""
    box, targets = goals[0].box, [goal.target for goal in goals]
    shares, centre = np.linspace(0, 1, probes), box.outer.mean(axis=1)
    chunk = max(1, _CHUNK_WORK // (probes * (len(walk(targets)) + len(box))))
    scores, all_places = np.empty((len(goals), 2, len(ends))), places(box, free, ends)
    for first in range(0, len(ends), chunk):
        some = all_places[first : first + chunk]
        columns = [np.broadcast_to(value, (len(some), probes)) for value in centre]
        for k, i in enumerate(free):
            columns[i] = some[:, 0, k, None] * (1 - shares) + some[:, 1, k, None] * shares
        for rows, goal, values in zip(scores, goals, sample(targets, columns), strict=True):
            bends, allowed = np.diff(values, 2), goal.tol + goal.rtol * np.abs(values[:, 1:-1])
            pieces = np.fmin(np.fmax(np.sqrt(np.abs(bends) / allowed) / 4, 0), 1e30)
            rows[:, first : first + chunk] = (pieces * [bends > 0, bends < 0]).sum(axis=2)
    return np.where((all_places[:, 0] != all_places[:, 1]).any(axis=1), scores, -1.0)


def values_at(goals: Sequence[Goal], free: list[int], shares: Floats) -> Floats:
    """Sample each output. The last axis of `shares` runs over the free variables."""
    inner = goals[0].box.inner
    columns = [np.broadcast_to(lo, shares.shape[:-1]) for lo in inner[:, 0]]
    for k, i in enumerate(free):
        columns[i] = inner[i, 0] + (inner[i, 1] - inner[i, 0]) * shares[..., k]
    return np.array(sample([goal.target for goal in goals], columns))


def places(box: Box, free: list[int], shares: Floats) -> Floats:
    lo, hi = box.inner[free].T
    return np.asarray((lo * (1 - shares) + hi * shares).clip(lo, hi))


def line_between(box: Box, free: list[int], ends: Floats) -> Line:
    first, last = box.inner[:, 0].copy(), box.inner[:, 0].copy()
    first[free], last[free] = places(box, free, ends)
    moving = first != last
    if np.count_nonzero(moving) == 1:
        # With the variable itself as t, every float of its range can be a witness.
        start, stop = sorted([first[moving].item(), last[moving].item()])
        return Line(np.where(moving, 0.0, first), moving.astype(float), start, stop)
    # Rounding towards zero keeps the far end in the box.
    return Line(first, np.nextafter(last - first, 0), 0.0, 1.0)

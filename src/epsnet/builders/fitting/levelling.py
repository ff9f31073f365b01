"""Lowering a ReLU model's worst error, by training it on thousands of points that climb its peaks.

The peaks are narrow, since they lie where several corners meet, so random points miss them.
"""

from __future__ import annotations

import numpy as np

from epsnet.builders.fitting.soap import BATCH, Soap, step_work
from epsnet.builders.fitting.steps import Singles
from epsnet.builders.fitting.target import Target
from epsnet.builders.fitting.training import Fit
from epsnet.enclose.interval import Floats, Ints

_CLIMBERS = 4096
_ROUND_STEPS, _POWER = 64, 4
#: A climber is trained on as often as a power of its height, which rises from one to the other.
_FIRST_BIAS, _LAST_BIAS = 4, 16


def anywhere(target: Target, count: int) -> Floats:
    """Errors peak on faces, edges and corners, so many of these points spill onto them."""
    spill = 1.02 + 0.6 * target.random.random((count, 1)) ** 4
    points: Floats = spill * target.random.uniform(-1, 1, (count, len(target.used)))
    return points.clip(-1, 1)


def table_at(target: Target, points: Floats) -> Singles:
    return np.column_stack([points, *target.weighted(points)]).astype(np.float32)


def near(target: Target, rows: Singles | Floats, most: float, least: float) -> Floats:
    """Move the point of each row by a step of any size between these."""
    points = rows[:, : len(target.used)]
    reach = most * (least / most) ** target.random.random((len(rows), 1))
    moved: Floats = points + reach * target.random.uniform(-1.7, 1.7, points.shape)
    return moved.clip(-1, 1)


def draw(target: Target, shares: Singles, count: int) -> Ints:
    """Take rows in proportion to their shares, in random order."""
    totals = np.cumsum(shares, dtype=float)
    marks = (totals * (count / totals[-1]) + target.random.uniform(0.01, 0.99)).astype(int)
    rows = np.repeat(np.arange(len(shares)), np.diff(marks, prepend=0))
    target.random.shuffle(rows)
    return rows


class Leveller:
    def __init__(self, target: Target, soap: Soap) -> None:
        self.target, self._soap = target, soap
        self._rows = table_at(target, anywhere(target, _CLIMBERS))
        self._heights, self._shares = self._errors(self._rows), np.ones(_CLIMBERS, np.float32)
        #: Each climber's recent moves, by which it follows a ridge.
        self._drift = np.zeros((_CLIMBERS, len(target.used)), np.float32)
        self._recruit(_CLIMBERS, 8)
        witnesses = target.witnesses[-_CLIMBERS // 8 :]
        if len(witnesses):
            self._rows[: len(witnesses)] = table_at(target, witnesses)
        self._climb(8)

    def _errors(self, rows: Singles) -> Singles:
        self.target.work += len(rows) * (90 + 0.2 * step_work(self._soap.sizes) / BATCH)
        return self._soap.errors(rows)

    def _recruit(self, count: int, among: int) -> None:
        """Replace the lowest climbers, each by the highest of some new points."""
        rows = table_at(self.target, anywhere(self.target, count * among))
        heights = self._errors(rows)
        chosen = heights.reshape(count, among).argmax(axis=1) + among * np.arange(count)
        lowest = np.argsort(self._heights)[:count]
        self._rows[lowest], self._heights[lowest] = rows[chosen], heights[chosen]
        self._shares[lowest] = self._drift[lowest] = 0

    def _climb(self, steps: int) -> None:
        self._heights = self._errors(self._rows)
        points = self._rows[:, : len(self.target.used)]
        for _ in range(steps):
            ahead = points + self._drift * self.target.random.uniform(-0.5, 2, (_CLIMBERS, 1))
            trials = table_at(self.target, near(self.target, ahead, 0.06, 0.001))
            found = self._errors(trials)
            higher = np.flatnonzero(found > self._heights)
            self._drift *= 0.8
            self._drift[higher] += (trials[higher, : points.shape[1]] - points[higher]) / 2
            self._rows[higher], self._heights[higher] = trials[higher], found[higher]

    def train(self, work: float, rate: float) -> None:
        rounds = max(round(work / (2.5e6 + 1.3 * _ROUND_STEPS * step_work(self._soap.sizes))), 4)
        for turn in range(rounds):
            done = turn / rounds
            self._recruit(_CLIMBERS // 16, 16)
            self._climb(2)
            heights = np.maximum(self._heights / (self._heights.max() + 1e-30), 0.1)
            shares = heights ** (_FIRST_BIAS * (_LAST_BIAS / _FIRST_BIAS) ** done)
            self._shares += 0.3 * (shares / shares.mean() - self._shares)
            rows = draw(self.target, self._shares + 0.1, _ROUND_STEPS * BATCH)
            self._soap.train(self._rows, rows, rate * (1 - done) ** 2, _POWER)
            self.target.work += 5e5 + _ROUND_STEPS * step_work(self._soap.sizes)

    def measure(self) -> Fit:
        target, model = self.target, self._soap.model
        self._recruit(_CLIMBERS // 4, 32)
        self._climb(6 * len(target.used))
        # The highest are followed further, with several climbers each.
        kept = self._rows.copy()
        self._rows = np.repeat(kept[np.argsort(self._heights)[-_CLIMBERS // 8 :]], 8, axis=0)
        self._climb(4 * len(target.used))
        tops, self._rows = self._rows[np.argsort(self._heights)[-256:], : len(target.used)], kept
        self._climb(0)
        worst = target.errors(model, np.vstack([tops, target.witnesses])).max()
        typical = float(np.mean(target.errors(model, target.points[:4096]) ** 4)) ** 0.25
        return Fit(model, typical, target.rounding(model), float(worst))

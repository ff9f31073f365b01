"""Lowering a ReLU model's worst error in cycles: train it hot, prune it, and let it cool."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from epsnet.builders.fitting.levelling import Leveller, anywhere, draw, near, table_at
from epsnet.builders.fitting.model import Model
from epsnet.builders.fitting.soap import BATCH, Soap, step_work
from epsnet.builders.fitting.surgery import cut, grown
from epsnet.builders.fitting.target import Target
from epsnet.builders.fitting.training import Fit
from epsnet.enclose.interval import Floats, Ints

_ROWS, _RENEWED = 1 << 15, 1 << 12
_ROUND_STEPS = 256
#: The rate falls by a constant factor each round. Starting lower was measured to end worse.
_FIRST_RATE, _LAST_RATE = 0.016, 8e-4
#: Pruning ends after this share of the rounds.
_PRUNED = 0.65
#: A hot model is trained on the cube of its error. Higher powers are too noisy for it.
_POWER = 3
#: The share of a cycle's work that goes to its worst error.
_LEVELLING = 0.35
#: Beyond this, the steps are too dear for enough of them to be taken.
WIDEST = 160


class Annealer:
    """Keeps a table of points, which is renewed as it goes and gathers where the errors are."""

    def __init__(self, target: Target) -> None:
        self.target, self._inputs = target, len(target.used)
        self._table, self._oldest = table_at(target, anywhere(target, _ROWS)), 0

    def start(self, widths: Sequence[int]) -> Model:
        """A random model whose inner units are mostly active, so that it starts nearly affine."""
        sizes = (self._inputs, *widths, len(self.target.weights))
        model = Model.random(sizes, "relu", self.target.random)
        for layer in model.layers[1:-1]:
            layer[:, -1] += 0.7
            layer *= 0.5
        return model

    def _any_rows(self, count: int) -> Ints:
        return self.target.random.integers(_ROWS, size=count)

    def _points(self, rows: Ints) -> Floats:
        return self._table[rows, : self._inputs].astype(float)

    def _renew(self, soap: Soap) -> None:
        """Replace the oldest rows, half of them by points near those that err most."""
        target, errors = self.target, soap.errors(self._table)
        shares = np.maximum(errors / (errors.max() + 1e-30), 1e-3) ** 4
        hard = near(target, self._table[draw(target, shares, _RENEWED // 2)], 0.1, 0.003)
        points = np.vstack([hard, anywhere(target, _RENEWED - len(hard))])
        witnesses = target.witnesses[-_RENEWED // 16 :]
        points[: len(witnesses)] = witnesses
        self._table[self._oldest : self._oldest + _RENEWED] = table_at(target, points)
        self._oldest = (self._oldest + _RENEWED) % _ROWS
        target.work += 1e6 + 0.2 * _ROWS / BATCH * step_work(soap.sizes)

    def _prune(self, soap: Soap, units: float, least: Sequence[int]) -> None:
        model, removed, rows = soap.model, [], self._any_rows(1024)
        points, weights = self._points(rows), self._table[rows, -soap.sizes[-1] :].astype(float)
        while sum(model.widths) > units:
            among = [k for k, width in enumerate(model.widths) if width > least[k]]
            model, layer, unit = cut(model, points, among, weights)
            removed.append((layer, unit))
            self.target.work += 3e5 + 500 * model.size
        if removed:
            soap.go_on_without(model, removed)

    def cycle(self, model: Model, size: int | Sequence[int], work: float, heat: float = 1) -> Fit:
        """Train the model, and prune it on the way to `size`: so many units, or those widths."""
        least = [1] * len(model.widths) if isinstance(size, int) else size
        units = max(size if isinstance(size, int) else 0, sum(least))
        soap, spare = Soap(model), sum(model.widths) - units
        kept = (1 + 3 * units / (units + spare)) / 4
        typical = (self._inputs, *(round(kept * width) for width in model.widths), soap.sizes[-1])
        rounds = max(round(0.85 * (1 - _LEVELLING) * work / (_ROUND_STEPS * step_work(typical))), 4)
        last = _LAST_RATE * min(2 * heat, 1)
        for turn in range(rounds):
            done = (turn + 0.5) / rounds
            if turn % 2 == 0:
                self._renew(soap)
            left = min(max((_PRUNED - done) / (0.9 * _PRUNED), 0), 1)
            self._prune(soap, units + spare * left**2, least)
            rate = (heat * _FIRST_RATE) ** (1 - done) * last**done
            soap.train(self._table, self._any_rows(_ROUND_STEPS * BATCH), rate, _POWER)
            self.target.work += _ROUND_STEPS * step_work(soap.sizes)
        leveller = Leveller(self.target, soap)
        leveller.train(_LEVELLING * work, last)
        return leveller.measure()

    def measure(self, model: Model) -> Fit:
        return Leveller(self.target, Soap(model)).measure()

    def mend(self, fit: Fit, enough: float) -> Fit:
        """Lower the worst error, now that the target has new witnesses."""
        leveller = Leveller(self.target, Soap(fit.model))
        fits = [leveller.measure()._replace(model=fit.model)]
        for rate in 3e-5, 1e-4:
            if fits[-1].total > enough:
                leveller.train(3e8, rate)
                fits.append(leveller.measure())
        return min(fits, key=lambda each: each.total)

    def widened(self, model: Model, widths: Sequence[int]) -> Model:
        points = self._points(self._any_rows(1024))
        values = self.target(points)
        for layer, width in enumerate(widths):
            while model.widths[layer] < width:
                model = grown(model, points, values, layer, self.target.random)
                self.target.work += 2e6
        return model

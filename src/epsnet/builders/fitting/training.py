"""Lowering a model's error: in the mean first, then by moving units, and then at its worst."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epsnet.builders.fitting.marquardt import Loss, minimise
from epsnet.builders.fitting.model import Model
from epsnet.builders.fitting.surgery import grown, pruned, softened
from epsnet.builders.fitting.target import Target
from epsnet.enclose.interval import Floats

_POWERS = (4, 6, 8, 8, 12, 12, 16, 24, 32, 48, 64, 128)
#: Weights cost at least this much: 1,000 in all is worth as much as the squared error.
_LEAST_DECAY = 1e-6
#: An error this small, next to values of 1, is rounding.
EXACT = 1e-13
#: A step costs the cube of the number of weights.
MOST_WEIGHTS = 2500
_FINAL_POWERS = (32, 64, 64, 128)


class Fit(NamedTuple):
    """A model with sharp corners, and its measured errors."""

    model: Model
    #: The mean error in the trainer's power, on more points than it was fitted to.
    typical: float
    rounding: float
    #: The largest found, or inf if none was sought.
    worst: float = np.inf

    @property
    def total(self) -> float:
        return self.worst + self.rounding

    @property
    def promise(self) -> float:
        """About the least total that `Trainer.level` can make of it."""
        return 1.3 * self.typical + self.rounding


class Trainer:
    def __init__(self, target: Target, activation: str, most_free: int = MOST_WEIGHTS) -> None:
        """Of a model with more than `most_free` weights, that many are fitted at a time."""
        self.target, self.activation, self._most_free = target, activation, most_free
        self.relu = activation == "relu"
        # Corners make tall, narrow errors, which squares would hardly notice.
        self._power = 3 if self.relu else 2
        #: Where recent models erred most, newest first.
        self._peaks = target.points[:0]

    def _rows(self, model: Model) -> int:
        return max(400, (5 if self.relu else 3) * min(model.size, self._most_free))

    def _points(self, model: Model, peaks: float = 0.15) -> Floats:
        target, rows = self.target, self._rows(model)
        return np.vstack([target.points[:rows], self._peaks[: int(peaks * rows)], target.witnesses])

    def _hunt(self, model: Model, share: float) -> float:
        rows = self._rows(model)
        found, worst = self.target.peaks(model, self._points(model, 2), int(share * rows))
        self._peaks = np.vstack([self.target.random.permutation(found), self._peaks[: 2 * rows]])
        return worst

    def measure(self, model: Model) -> Fit:
        errors = self.target.errors(model, self.target.points[: 4 * self._rows(model)])
        typical = float(np.mean(errors**self._power)) ** (1 / self._power)
        return Fit(model, typical, self.target.rounding(model))

    def _decay(self, fit: Fit) -> float:
        """The price at which weights save as much in error as they add in rounding."""
        vector = fit.model.vector()
        rounding = len(fit.model.layers) * fit.rounding / (2 * float(vector @ vector) + 1)
        return fit.typical * max(rounding, _LEAST_DECAY * fit.typical)

    def _descend(
        self, model: Model, points: Floats, steps: int, loss: Loss, damping: float
    ) -> tuple[Model, float]:
        target = self.target
        values, weights = target.weighted(points)
        loss, free = loss._replace(weights=weights), None
        if model.size > self._most_free:
            # The last layer goes first, since it has the most effect for its size.
            ranks = target.random.random(model.size)
            ranks[-min(model.layers[-1].size, self._most_free // 2) :] = 0
            free = np.sort(np.argsort(ranks)[: self._most_free])
        done = minimise(model, points, values, steps, loss, damping, free)
        target.work += done.work
        return done.model, done.damping

    def _anneal(self, model: Model, softnesses: Sequence[float], steps: int, loss: Loss) -> Model:
        points, damping = self._points(model), 1e-4
        for softness in softnesses:
            model = softened(model, points, softness)
            model, damping = self._descend(model, points, steps, loss, max(damping, 1e-6))
        return model

    def settle(self, model: Model, rounds: int = 2) -> Fit:
        """Lower the mean error, after a start or a change of units."""
        fit = self.measure(model)
        if self.relu:
            self._hunt(model, 0.05)
            softness, loss = min(3 * fit.typical, 0.05), Loss(1.0, self._power, self._decay(fit))
            return self.measure(self._anneal(model, (softness, 0), 3 * rounds, loss))
        damping = 0.1 * fit.typical**2
        for _ in range(rounds):
            loss = Loss(decay=self._decay(fit))
            model, damping = self._descend(fit.model, self._points(model), 15, loss, damping)
            before, fit = fit, self.measure(model)
            if fit.promise > 0.98 * before.promise or fit.typical < EXACT:
                break
        return fit

    def start(self, widths: Sequence[int], tries: int) -> Fit:
        """Keep the best of some random starts."""
        target, fits = self.target, []
        for turn in range(tries):
            sizes = (len(target.used), *widths, len(target.weights))
            model = Model.random(sizes, self.activation, target.random)
            if self.relu:
                # Rounded corners let units slide to where they are needed. Sharp ones find a
                # formula's own corners.
                model = self._anneal(
                    model, (0.3, 0.1, 0.03) if turn < 2 else (0,), 8, Loss(decay=1e-8)
                )
            fits.append(self.settle(model))
        return self.refine(min(fits, key=lambda fit: fit.promise))

    def refine(self, fit: Fit) -> Fit:
        """Go on, with the worst points added."""
        if not self.relu:
            self._hunt(fit.model, 0.08)
        return min(fit, self.settle(fit.model, 3), key=lambda fit: fit.promise)

    def resize(self, model: Model, widths: Sequence[int]) -> Model:
        target, points = self.target, self._points(model)
        values = target(points)
        for layer, width in enumerate(widths):
            while model.widths[layer] != width:
                target.work += 1e6 + 3e3 * len(points)
                if model.widths[layer] < width:
                    model = grown(model, points, values, layer, target.random)
                else:
                    model = pruned(model, points, layer)
        return model

    def shrink(self, fit: Fit) -> Fit:
        """Remove the least useful unit of any layer."""
        return self.refine(self.settle(pruned(fit.model, self._points(fit.model))))

    def shake(self, fit: Fit) -> Fit:
        """Add some units, and remove as many of the least useful. Keeps the better fit."""
        widths, random = fit.model.widths, self.target.random
        wider = [width + int(random.integers(1, 3 + width // 16)) for width in widths]
        model = self.settle(self.resize(fit.model, wider)).model
        trial = self.settle(self.resize(model, widths))
        return min(fit, trial if self.relu else self.refine(trial), key=lambda fit: fit.promise)

    def mend(self, fit: Fit, enough: float) -> Fit:
        """Lower the worst error, now that the target has new witnesses."""
        return self.level(fit, enough, _FINAL_POWERS)

    def level(self, fit: Fit, enough: float = 0.0, powers: Sequence[float] = _POWERS) -> Fit:
        """Lower the worst error, by rising powers and points added at the peaks.

        Stops early when the total is `enough`, or plainly will not be.
        """
        model, decay = fit.model, self._decay(fit)
        best = fit._replace(worst=self._hunt(model, 0.3))
        damping = 1e-4 if self.relu else 0.1 * fit.typical**2
        for power in powers:
            if best.total <= enough or best.worst < EXACT:
                break
            if enough and power > 16 and best.total > 1.6 * enough:
                break
            loss = Loss(power=power, decay=decay)
            model, damping = self._descend(model, self._points(model, 2), 6, loss, damping)
            # The last best is searched again, so that a lucky measurement does not stand.
            missed = self.target.errors(best.model, self._peaks).max()
            best = best._replace(worst=max(best.worst, float(missed)))
            trial = self.measure(model)._replace(worst=self._hunt(model, 0.3))
            best = min(best, trial, key=lambda fit: fit.total)
        return best

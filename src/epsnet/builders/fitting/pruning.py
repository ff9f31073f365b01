"""The search for few ReLU units: a short trial of each start, a long cycle, then small steps."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

from epsnet.builders.fitting.annealing import WIDEST, Annealer
from epsnet.builders.fitting.forecast import forecast_check
from epsnet.builders.fitting.model import Model
from epsnet.builders.fitting.proving import MARGIN, finds_witness, prove_within
from epsnet.builders.fitting.surgery import softened
from epsnet.builders.fitting.target import Target
from epsnet.builders.fitting.training import Fit
from epsnet.builders.request import Built, Request
from epsnet.network.network import Network
from epsnet.prove.prover import Prover

#: The shares of the work for each trial, for the long cycle and for each later one.
_TRIAL, _LONG, _STEP = 0.04, 0.45, 0.06
#: A later cycle removes at most this share of the units, and so many may miss in a row.
_LONGEST_STRIDE, _PATIENCE = 0.1, 4
#: The long cycle ends with about this share of a trial's error.
_GAIN = 0.65
#: A random start has this many times the units that are to be left.
_OVERSIZE = 2.2
#: A trained model would lose its structure at full heat, and a composed one is finer still.
_WARM, _MILD = 0.3, 0.1
_MOST_UNITS = 200
#: The prover is given this share of the work to find what climbers have missed in a fit.
_HUNT = 0.012


class Work(NamedTuple):
    """Limits in rough nanoseconds."""

    fitting: float
    #: For each search by the prover.
    proving: float
    #: What `check` may be forecast to take.
    checking: float = math.inf


class _Start(NamedTuple):
    """A model to prune, or else the depth of a random one."""

    model: Model | None = None
    depth: int = 3


def find_few_units(
    prover: Prover,
    target: Target,
    request: Request,
    given: Network | None,
    most: int,
    guess: float,
    work: Work,
) -> Built | None:
    """Return a proved fit of at most `most` units, from a random start or from `given`."""
    depth = 2 if min(guess, most) < 12 else 4 if guess > 32 and len(target.used) < 4 else 3
    starts = [_Start(None, min(depth, request.max_depth or depth))]
    # A network far larger than the forecast has no structure that is worth keeping.
    if given and given.depth and given.units < 3 * guess + 20 and max(given.widths) <= WIDEST:
        model = softened(target.model(given), target.points[:2048], 0)
        starts += [_Start(model)] * (given.depth <= (request.max_depth or given.depth))
    pruner = _Pruner(prover, Annealer(target), most, work)
    start, units = pruner.choose(starts, guess)
    if pruner.most and units < 1.25 * min(most, _MOST_UNITS):
        pruner.descend(start, units)
    fits = pruner.enough[::-1]
    # If the smallest has errors that no sample shows, the one with the most room may not.
    for fit in fits[:1] + sorted(fits[1:], key=lambda fit: fit.total)[:1]:
        until = target.work + work.proving
        if built := prove_within(prover, pruner.annealer, fit, work.proving, until):
            return built
    return None


class _Pruner:
    def __init__(self, prover: Prover, annealer: Annealer, most: int, work: Work) -> None:
        self.prover, self.annealer, self.target = prover, annealer, annealer.target
        self.most, self.work, self.aim = most, work.fitting, self.target.aim / MARGIN
        self._checking = work.checking
        #: Those measured to meet the aim, each smaller than the last.
        self.enough: list[Fit] = []

    def can_check(self, model: Model, bound: float) -> bool:
        """Whether a model like this one, but that much closer, would be cheap enough to check."""
        limit = self._checking * min(self.target.aim / bound, 1) ** (len(self.target.used) / 2)
        return (
            self._checking == math.inf or forecast_check(self.target, model, bound, limit) <= limit
        )

    def _needed(self, fit: Fit, gain: float = 1.0) -> float:
        """The error falls about as the square of the size."""
        return sum(fit.model.widths) * math.sqrt(min(max(gain * fit.total / self.aim, 0.1), 1e6))

    def _cycle(self, model: Model, units: int, share: float, heat: float) -> Fit:
        logging.getLogger("epsnet").info("Fitting %d units", units)
        fit = self.annealer.cycle(model, units, share * self.work, heat)
        size, is_close = sum(fit.model.widths), fit.total < 1.1 * self.aim and share > _TRIAL
        for _ in range(3):
            if is_close and fit.total > self.aim:
                fit = self.annealer.mend(fit, self.aim)
            if fit.total > self.aim or size > self.most:
                break
            if not finds_witness(self.prover, self.target, fit, _HUNT * self.work):
                if self.can_check(fit.model, self.target.aim):
                    self.enough.append(fit)
                    self.most = size - 1
                elif share > _TRIAL:
                    # More training would not make it much cheaper.
                    self.most = 0
                break
            fit = fit._replace(worst=1.1 * self.aim)
        return fit

    def _from(self, start: _Start, wanted: float, share: float) -> Fit:
        units = max(round(min(wanted, self.most)), 1)
        if start.model is not None:
            return self._cycle(start.model, min(units, sum(start.model.widths)), share, _MILD)
        units = min(units, _MOST_UNITS)
        widths = [min(math.ceil(_OVERSIZE * units / start.depth) + 2, WIDEST)] * start.depth
        return self._cycle(self.annealer.start(widths), units, share, 1.0)

    def choose(self, starts: Sequence[_Start], guess: float) -> tuple[_Start, float]:
        """Return the most promising start, and about how many units it will come to."""
        needs: list[float] = []
        for start in starts:
            units = min(*needs or [guess], 0.8 * self.most)
            for _ in range(3):
                fit = self._from(start, units, _TRIAL)
                # A trial's highest peak is mostly chance.
                likely = fit._replace(worst=min(fit.worst, 3.2 * fit.typical))
                tried, units = sum(fit.model.widths), self._needed(likely, _GAIN)
                if (
                    needs
                    or tried >= self.most
                    or units > 1.5 * min(self.most, _MOST_UNITS)
                    or 0.6 < units / tried < 1.6
                ):
                    break
            is_affordable = self.can_check(fit.model, max(fit.total, self.target.aim))
            needs.append(units if is_affordable else math.inf)
        return starts[needs.index(min(needs))], min(needs)

    def descend(self, start: _Start, units: float) -> None:
        """Fill `enough`, until the work is spent or the steps fail."""
        fit, stride, misses = self._from(start, units, _LONG), _LONGEST_STRIDE, 0
        heat = _WARM if start.model is None else _MILD
        while self.most >= len(fit.model.widths) and (misses < _PATIENCE or not self.enough):
            if self.target.work > self.work * (1 - _STEP / 2 if self.enough else 1.4):
                break
            size, is_best = sum(fit.model.widths), bool(self.enough) and self.enough[-1] is fit
            misses = 0 if is_best else misses + 1
            if is_best or (self.enough and (misses % 2 == 0 or fit.total > 1.2 * self.aim)):
                # What pruning has destroyed does not grow back, so a bad step is undone.
                stride = stride if is_best else (self.most + 1 - size) / self.most / 2
                fit = self.enough[-1]
                size = sum(fit.model.widths)
                floor = (1 - stride) * size if fit.total > 0.5 * self.aim else 0.7 * size
                wanted, growth = max(self._needed(fit, 0.95), floor), 1.0
            else:
                # Some units are added and others taken away, which moves the least useful.
                wanted = max(self._needed(fit), size)
                if not self.enough:
                    # Some fit matters more than the smallest, so each miss adds more.
                    wanted = math.ceil(wanted * (1 + 0.04 * misses**2)) + misses - 1
                wanted = min(wanted, self.most)
                growth = 1.1 * max(wanted / size, 1)
                if self._needed(fit) > 1.3 * min(self.most, _MOST_UNITS) or misses > 2 * _PATIENCE:
                    break
            widths = [min(math.ceil(growth * width), WIDEST) for width in fit.model.widths]
            wider = self.annealer.widened(fit.model, widths)
            fit = self._cycle(wider, min(round(wanted), self.most), _STEP, heat)

"""Choosing a fitted network's layers: the ones given, or the smallest found to be enough."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from epsnet.builders.fitting.forecast import forecast_units
from epsnet.builders.fitting.model import count_weights
from epsnet.builders.fitting.proving import (
    MARGIN,
    best_attempt,
    prove_within,
    require_few_variables,
)
from epsnet.builders.fitting.target import Target
from epsnet.builders.fitting.training import EXACT, MOST_WEIGHTS, Fit, Trainer
from epsnet.builders.request import Built, Request
from epsnet.errors import OutOfReachError
from epsnet.network.network import Network
from epsnet.prove.prover import Prover

__all__ = ["MOST_WEIGHTS", "fit_network", "improve", "work_for"]

log = logging.getLogger("epsnet")

#: Rough nanoseconds for fitting, and again for one proof.
_WORK = {"normal": 6e9, "high": 2.5e10}
#: Beside composition, a fit is kept only if it is this cheap to prove, as every load does again.
_RIVAL_PROOF_WORK = 2e9
#: The same for an annealed fit, and then the most that `check` may be forecast to take.
_RIVAL_LIMITS = {"normal": (1.5e9, 2.5e10), "high": (3e9, 4.5e10)}
#: While a deeper network may still be tried, one of each depth grows to at most this many units.
_HANDOVER = {1: 8, 2: 14}
#: Up to this many ReLUs, Levenberg–Marquardt is quick, and it alone can make a fit exact.
_FEW_UNITS = 12
#: A search for so many ReLUs or more has the whole of its work, and a smaller one has a part.
_MANY_UNITS = 35


def work_for(request: Request) -> float:
    return _WORK[request.effort]


def fit_network(
    prover: Prover, request: Request, composed: Network | None = None, is_rival: bool = False
) -> Built:
    """Return a fitted network that is proved to meet the request, or raise OutOfReachError.

    `composed` is a network for the same problem, from which the fit may start. A rival must have
    fewer units than that, and be cheap to check. Its failure comes early, with no best attempt.
    """
    require_few_variables(prover.problem, "Leave widths and method out, or fix some of them.")
    target = Target(prover.problem, request)
    if request.widths is not None:
        return _fit_widths(prover, target, request.widths, request)
    most, built = request.max_units, None
    if composed and is_rival:
        most = min(most, composed.units - 1)
    if _is_annealed(target, request) and most > _FEW_UNITS // 2 and request.max_depth != 0:
        built = _anneal(prover, target, request, composed, most, is_rival)
        most, target.work = built.network.units - 1 if built else most, 0.0
        is_over = most > _FEW_UNITS or (is_rival and request.effort == "normal")
        if built and is_over:
            return built
        if is_rival and is_over:
            raise OutOfReachError("Fitting found no smaller network.")
    trainer = Trainer(target, request.activation)
    try:
        return _Sizer(prover, trainer, request, most, is_rival or built is not None).run()
    except OutOfReachError:
        if built is None:
            raise
        return built


def _anneal(
    prover: Prover,
    target: Target,
    request: Request,
    composed: Network | None,
    most: int,
    is_rival: bool,
) -> Built | None:
    from epsnet.builders.fitting.pruning import Work, find_few_units

    guess, whole = forecast_units(prover.problem, request), work_for(request)
    fitting = 1.15 * whole * min(max(guess, 8) / _MANY_UNITS, 1)
    work = Work(fitting, *_RIVAL_LIMITS[request.effort]) if is_rival else Work(fitting, 2 * whole)
    return find_few_units(prover, target, request, composed, most, guess, work)


def _is_annealed(target: Target, request: Request) -> bool:
    return request.activation == "relu" and len(target.used) > 1


def _weights(target: Target, widths: Sequence[int]) -> int:
    return count_weights(len(target.used), *widths, len(target.weights))


def _fit_widths(prover: Prover, target: Target, widths: Sequence[int], request: Request) -> Built:
    if (weights := _weights(target, widths)) > MOST_WEIGHTS:
        raise OutOfReachError(
            f"These widths have {weights:,} weights, and at most {MOST_WEIGHTS:,} are fitted at "
            "once. Use narrower layers, or give tol without widths."
        )
    log.info("Fitting layers of %s units", ", ".join(map(str, widths)))
    trainer, work = Trainer(target, request.activation), work_for(request)
    if _is_annealed(target, request) and sum(widths) > _FEW_UNITS:
        from epsnet.builders.fitting.annealing import WIDEST, Annealer

        if max(widths) <= WIDEST:
            annealer = Annealer(target)
            wide = annealer.start([min(2 * width + 2, WIDEST) for width in widths])
            fit = annealer.cycle(wide, widths, 0.75 * work)
            # The few exact steps that are left also make exact what can be.
            if weights**3 < work / 20:
                fit = min(fit, trainer.level(fit), key=lambda fit: fit.total)
            return best_attempt(prover, annealer, fit, request, work)
    fit = trainer.start(widths, 1)
    for _ in range(0 if trainer.relu and sum(widths) > _FEW_UNITS else 5):
        if target.work < 0.15 * work:
            fit = min(fit, trainer.start(widths, 1), key=lambda fit: fit.promise)
    fit = improve(trainer, fit, 0.0, 0.75 * work, patience=40 if trainer.relu else 4)
    return best_attempt(prover, trainer, trainer.level(fit), request, work)


def improve(trainer: Trainer, fit: Fit, aim: float, work: float, patience: int) -> Fit:
    """Work on one shape until the aim is in sight, the work is spent or it stops gaining."""
    idle, stalled = 0, trainer.relu
    while idle < patience and trainer.target.work < work:
        if fit.typical < EXACT or fit.promise < aim:
            break
        before, fit = fit, trainer.shake(fit) if stalled else trainer.refine(fit)
        gain = 1 - fit.promise / before.promise
        idle = idle + stalled if gain < 0.03 else 0
        stalled = trainer.relu or (not stalled and gain < 0.15)
    return fit


class _Sizer:
    """Grows networks of each depth until one is enough, prunes that, and proves the smallest."""

    def __init__(
        self, prover: Prover, trainer: Trainer, request: Request, most: int, is_rival: bool
    ) -> None:
        self.trainer, self.target, self.request = trainer, trainer.target, request
        self.prover, self.rival = prover, is_rival
        self.most = most
        self.work = _WORK[request.effort] * (1 if self.rival else 2)
        self.aim = self.target.aim / MARGIN
        #: Those measured to meet the aim, each smaller than the last, and the closest other.
        self.enough: list[Fit] = []
        self.closest: Fit | None = None
        #: How far levelling has fallen short of its promise. Without this, most of it is in vain.
        self.shortfall = 1.0

    def run(self) -> Built:
        request = self.request
        # Each smooth layer multiplies the rounding, which float32 has little room for.
        deepest = 2 if request.dtype.itemsize < 8 and not self.trainer.relu else 3
        deepest = min(deepest, deepest if request.max_depth is None else request.max_depth)
        deepest = min(deepest, max(self.most // 5, 1 + (self.most >= 4)), self.most)
        built = self._attempt(deepest)
        if not built and len(self.target.witnesses) and not self.rival:
            # The prover has found what sampling missed, and that may take more units.
            self.enough, self.closest, self.target.work = [], None, 0.0
            built = self._attempt(deepest)
        if built:
            return built
        closest = self.enough[0] if self.enough else self.closest
        if self.rival or closest is None:
            raise OutOfReachError(
                f"Fitting found no network within {self.most} units and a depth of {deepest}. "
                "Raise max_units or max_depth."
            )
        return best_attempt(
            self.prover, self.trainer, self.trainer.level(closest), request, self.work
        )

    def _attempt(self, deepest: int) -> Built | None:
        for depth in range(1, deepest + 1):
            if not self.enough:
                most = min(_HANDOVER[depth], self.most) if depth < deepest else self.most
                self._grow(depth, most)
        self._prune()
        limit = _RIVAL_PROOF_WORK if self.rival else self.work
        proofs = (
            prove_within(self.prover, self.trainer, fit, limit) for fit in self.enough[:-4:-1]
        )
        return next(filter(None, proofs), None)

    def _is_enough(self, fit: Fit, patience: int) -> tuple[Fit, bool]:
        log.info("Fitting %d units", sum(fit.model.widths))
        for turn in range(2):
            if self.shortfall * fit.promise < self.aim:
                levelled = self.trainer.level(fit, self.aim)
                if levelled.total <= self.aim:
                    self.enough.append(levelled)
                    return fit, True
                self.shortfall = min(max(0.8 * levelled.total / fit.promise, 1.0), 2.5)
            needed = self.aim / self.shortfall
            if turn or fit.promise > (1.3 if self.trainer.relu else 4) * needed:
                break
            before = fit
            fit = improve(self.trainer, fit, 0.6 * needed, 1.5 * self.work, patience)
            if fit is before:
                break
        if self.closest is None or fit.promise < self.closest.promise:
            self.closest = fit
        return fit, False

    def _grow(self, depth: int, most: int) -> None:
        trainer, units = self.trainer, min(most, 1 if depth == 1 else 4 * depth - 2)
        fit, flat = trainer.start(_shared(units, depth), 3), 0
        while True:
            fit, enough = self._is_enough(fit, 1 if units < most else 3)
            excess = self.shortfall * fit.promise / self.aim
            # A ReLU fit's error falls about as this power of its size.
            rate = 2 if len(self.target.used) < 3 else 1.5
            hopeless = (
                self.rival and trainer.relu and units > 15 and excess > (most / units) ** rate
            )
            if enough or hopeless or units == most or flat > 3 or self.target.work > self.work:
                return
            units = min(most, units + max(1, round(units * min(0.3, max(excess**0.25 - 1, 0.05)))))
            widths = _shared(units, depth)
            if _weights(self.target, widths) > MOST_WEIGHTS:
                return
            before, fit = fit, trainer.refine(trainer.settle(trainer.resize(fit.model, widths)))
            if units <= 8 or (not trainer.relu and fit.promise > 0.5 * before.promise):
                fit = min(fit, trainer.start(widths, 2), key=lambda fit: fit.promise)
            flat = flat + 1 if units > 24 and fit.promise > 0.97 * before.promise else 0

    def _prune(self) -> None:
        while self.enough and max(self.enough[-1].model.widths) > 1:
            if self.target.work > 1.5 * self.work:
                return
            if not self._is_enough(self.trainer.shrink(self.enough[-1]), 3)[1]:
                return


def _shared(units: int, depth: int) -> list[int]:
    return [(units + depth - 1 - layer) // depth for layer in range(depth)]

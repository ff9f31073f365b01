"""Trying the methods that apply to a problem, and keeping the smallest proved network."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from epsnet.builders.plan.compose import compose
from epsnet.builders.plan.factoring import Candidate, estimate_units, find_plans
from epsnet.builders.refusals import TooManyUnitsError, blame_scale, check_dtype, too_deep
from epsnet.builders.request import Built, Request
from epsnet.builders.samples import Samples
from epsnet.builders.witnesses.search import find_witnesses
from epsnet.errors import EpsnetError, NotFiniteError, OutOfReachError
from epsnet.formula.expression import variables_of
from epsnet.prove.lower.least import prove_least
from epsnet.prove.prover import Prover

log = logging.getLogger("epsnet")

#: How many plans are built, if their estimates are within this factor of the best one's.
_PLANS = {"normal": (1, 1.0), "high": (4, 1.25)}
#: Large plans are dear to build, so fewer of them are.
_BLOCKS_IN_ALL = 60
#: Fitting is tried up to this many variables and, beside composition, up to this size.
_MOST_FITTED_VARIABLES, _MOST_FITTED_UNITS = 4, 100
#: Up to this size, a refusal can afford to build the best network that does fit.
_QUICK_UNITS = 5000


def build(prover: Prover, request: Request) -> Built:
    """Return a network that is proved to meet the request, or raise with the reason."""
    requests = [request]
    if request.effort == "high" and request.widths is None:
        # A finer search takes another path, which can end a few units worse.
        requests.append(replace(request, effort="normal"))
    built: list[Built] = []
    failures: list[OutOfReachError] = []
    for attempt in requests:
        try:
            with np.errstate(all="ignore"):
                built.append(_storable(_Planner(prover, attempt).run()))
        except OutOfReachError as failure:
            failures.append(failure)
        except (NotFiniteError, np.linalg.LinAlgError):
            failures.append(OutOfReachError("The network would hold numbers beyond any float."))
    if not built:
        raise blame_scale(failures[0], prover.problem, request) from None
    return min(built, key=_size)


def _storable(built: Built) -> Built:
    if not all(np.isfinite(wire.ranges).all() for wire in built.claims.wires if wire.ranges):
        raise NotFiniteError("A block's slopes are beyond any float.")
    return built


class _Planner:
    def __init__(self, prover: Prover, request: Request) -> None:
        self.prover, self.problem, self.request = prover, prover.problem, request
        self.samples = Samples(prover.domain.ranges, request.seed)
        varying = {i for target in self.problem.targets for i in variables_of(target)}
        self.can_fit = (
            request.method is None
            and not request.rtols
            and 0 < len(varying) <= _MOST_FITTED_VARIABLES
        )

    def run(self) -> Built:
        request = self.request
        check_dtype(self.problem, self.samples, request)
        if request.widths is not None:
            return self._fit()
        if request.method == "fit":
            self._refuse_if_hopeless()
            return self._fit()
        log.info("Choosing how to factor the formula")
        plans = find_plans(self.problem.targets, self.samples, request)
        if request.max_depth is not None and plans[0].plan.depth > request.max_depth:
            return self._shallower_than(plans[0])
        try:
            best = self._compose(
                [found for found in plans if found.plan.depth <= (request.max_depth or np.inf)]
            )
        except TooManyUnitsError as failure:
            hopeless = self._why_hopeless()
            fittable = request.max_units <= _MOST_FITTED_UNITS and request.max_depth != 1
            if self.can_fit and fittable and not hopeless:
                with suppress(OutOfReachError):
                    return self._fit()
            reason = f"{hopeless} {failure}".strip()
            raise self._with_best_attempt(reason, failure.estimate, plans[0]) from None
        # One layer of splines in one variable is the known minimum, so there is nothing to win.
        settled = len(plans[0].plan.blocks) < 2 and (
            request.max_depth == 1 or best.network.units < 5
        )
        # A few smooth units can stand for any number of blocks, but a few ReLUs cannot.
        beatable = best.network.units <= _MOST_FITTED_UNITS or request.activation != "relu"
        worthwhile = request.effort == "high" and self.can_fit and beatable and not settled
        if worthwhile and best.network.units > 1:
            with suppress(OutOfReachError):
                best = min(best, self._fit(best.network.units), key=_size)
        return best

    def _fit(self, fewer_than: int | None = None) -> Built:
        from epsnet.builders.fitting.sizing import fit_network

        return fit_network(self.prover, self.request, fewer_than)

    def _refuse_if_hopeless(self) -> None:
        if hopeless := self._why_hopeless():
            raise OutOfReachError(f"{hopeless} Raise tol, max_units or max_depth.")

    def _why_hopeless(self) -> str:
        """The proof that no ReLU network meets the limits, or nothing."""
        request = self.request
        if request.activation != "relu" or request.is_reduced:
            return ""
        least = prove_least(self.prover, request.tolerances, request.rtols, find_witnesses)
        if least.units(request.max_depth) <= request.max_units:
            return ""
        return (
            f"No ReLU network can do it with max_units = {request.max_units:,}. "
            f"{least.reason(request.max_depth)}"
        )

    def _compose(self, plans: list[Candidate]) -> Built:
        """Build the most promising plans. If they fail, try others, and then plain splines."""
        count, within = _PLANS[self.request.effort]
        count = min(count, max(_BLOCKS_IN_ALL // max(len(plans[0].plan.blocks), 1), 1))
        chosen = [
            plans[0],
            *(plan for plan in plans[1:count] if plan.units <= within * plans[0].units),
        ]
        spares = [(plan, self.request) for plan in plans[len(chosen) : len(chosen) + 1]]
        if self.request.activation == "relu" and self.request.method is None:
            spares.append((plans[0], replace(self.request, method="splines")))
        built: list[Built] = []
        failures: list[OutOfReachError] = []
        for turn, (plan, request) in enumerate(
            [*((plan, self.request) for plan in chosen), *spares]
        ):
            if turn >= len(chosen) and (built or isinstance(failures[0], TooManyUnitsError)):
                break
            try:
                built.append(compose(self.prover, plan, self.samples, request))
            except OutOfReachError as failure:
                failures.append(failure)
        if not built:
            raise failures[0]
        if self.request.method is None and min(built, key=_size).method == "deep":
            built += self._as_splines(plans[0], min(built, key=_size).network.units)
        return min(built, key=_size)

    def _as_splines(self, plan: Candidate, rival: int) -> list[Built]:
        """A deep block ripples even where its function is flat, and earlier blocks pay for that."""
        request = replace(self.request, method="splines", max_units=rival)
        with suppress(OutOfReachError):
            # Estimates from samples run low.
            if 1.25 * estimate_units(plan.plan, self.samples, request) < rival:
                return [compose(self.prover, plan, self.samples, request)]
        return []

    def _shallower_than(self, plan: Candidate) -> Built:
        """Meet a max_depth below that of the shallowest plan."""
        failure = None
        if self.request.max_depth == 0 and len(plan.plan.blocks) == 1:
            # A lone block needs no unit if one straight line is within the tolerance.
            request = replace(self.request, activation="relu", max_depth=1, method="splines")
            with suppress(OutOfReachError):
                built = compose(self.prover, plan, self.samples, request)
                if built.network.depth == 0:
                    return built
        elif self.can_fit and self.request.max_depth:
            self._refuse_if_hopeless()
            try:
                return self._fit()
            except OutOfReachError as error:
                failure = error
        raise too_deep(plan.plan.depth, self.request, failure)

    def _with_best_attempt(self, reason: str, estimate: float, plan: Candidate) -> OutOfReachError:
        """Loosen the tolerance until the units suffice, to say what can be had."""
        request, factor = self.request, 1.0
        quick = (
            request.max_units <= _QUICK_UNITS and request.activation == "relu" and not request.rtols
        )
        for _ in range(8 * quick):
            factor *= 1.1 * min(max(estimate / max(request.max_units, 1), 1.2), 1e6) ** 2
            looser = replace(request, tolerances=tuple(factor * tol for tol in request.tolerances))
            try:
                best = compose(self.prover, plan, self.samples, looser)
            except TooManyUnitsError as still:
                estimate = still.estimate
            except EpsnetError:
                break
            else:
                units, bound = best.network.units, max(best.claims.bounds)
                return OutOfReachError(
                    f"{reason} With {units} units the bound is about {bound:.2g}.", best
                )
        return OutOfReachError(reason)


def _size(built: Built) -> tuple[int, int]:
    return built.network.units, built.network.depth

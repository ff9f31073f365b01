"""Trying the methods that apply to a problem, and keeping the smallest proved network."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from epsnet.builders.affine import affine_network
from epsnet.builders.budget.relative import absolute_request, find_floors, last_wires, with_floors
from epsnet.builders.fitting.rival import smaller_fit
from epsnet.builders.plan.compose import compose
from epsnet.builders.plan.estimate import Estimator
from epsnet.builders.plan.factoring import Candidate, Factoring
from epsnet.builders.plan.lowering import Spelling
from epsnet.builders.refusals import TooManyUnitsError, blame_scale, check_dtype, too_deep
from epsnet.builders.request import Built, Request
from epsnet.builders.samples import Samples
from epsnet.builders.spelling.search import find_spellings
from epsnet.builders.witnesses.search import find_witnesses
from epsnet.certificate.identities import respell
from epsnet.errors import EpsnetError, NotFiniteError, OutOfReachError
from epsnet.formula.expression import variables_of, walk
from epsnet.network.network import Network
from epsnet.prove.lower.least import prove_least
from epsnet.prove.prover import Prover

log = logging.getLogger("epsnet")

#: How many plans are built, if their estimates are within this factor of the best one's.
_PLANS = {"normal": (1, 1.0), "high": (4, 1.25)}
#: How many other spellings are planned in full.
_SPELLINGS = {"normal": 2, "high": 4}
#: A plan seldom takes fewer units than this many times its estimate.
_OPTIMISM = 1.15
#: Large plans are dear to build, so fewer of them are.
_BLOCKS_IN_ALL = 60
#: Fitting is tried up to this many variables and, beside composition, up to this size.
_MOST_FITTED_VARIABLES, _MOST_FITTED_UNITS = 4, 100
_MOST_TO_PRUNE = 300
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
    best = min(built, key=_size)
    if best.method == "fit" or request.plain_blocks or request.use:
        return best
    with np.errstate(all="ignore"):
        return smaller_fit(prover, request, best) or best


def find_plans(prover: Prover, estimator: Estimator) -> list[list[Candidate]]:
    """Return the plans of each spelling, the most promising first. The written one is last."""
    count = _SPELLINGS[estimator.request.effort]
    written, others = find_spellings(prover.problem.targets, prover.domain, estimator, count)
    plans = {each: each.improve() for each in (written, *others)}
    better = sorted((x for x in others if x.merit < written.merit), key=lambda x: x.merit)
    return [plans[each] for each in (*better, written)]


def _storable(built: Built) -> Built:
    if not all(np.isfinite(wire.ranges).all() for wire in built.claims.wires if wire.ranges):
        raise NotFiniteError("A block's slopes are beyond any float.")
    return built


class _Planner:
    def __init__(self, prover: Prover, request: Request) -> None:
        self.prover, self.problem, self.request = prover, prover.problem, request
        self.samples = Samples(prover.domain.ranges, request.seed)
        self.estimator = Estimator(self.samples, request)
        varying = {i for target in self.problem.targets for i in variables_of(target)}
        self.can_fit = (
            request.method is None
            and not (request.plain_blocks or request.use)
            and 0 < len(varying) <= _MOST_FITTED_VARIABLES
        )

    def run(self) -> Built:
        request = self.request
        check_dtype(self.problem, self.samples, request)
        if request.widths is not None:
            return self._fit()
        if request.method == "fit":
            self._refuse_if_hopeless()
            return self._fit(self._start_for_a_fit())
        log.info("Choosing how to factor the formula")
        options = find_plans(self.prover, self.estimator)
        first = options[0][0]
        # A lone block finds its own straight line.
        is_free = request.method is None and not request.plain_blocks and len(first.plan.blocks) > 1
        if is_free and (affine := affine_network(self.prover, self.samples, request)):
            return affine
        if request.max_depth is not None and first.plan.depth > request.max_depth:
            return self._shallower_than(first)
        try:
            return self._compose_best(options)
        except TooManyUnitsError as failure:
            hopeless = self._why_hopeless()
            fittable = request.max_units <= _MOST_FITTED_UNITS and request.max_depth != 1
            if self.can_fit and fittable and not hopeless:
                with suppress(OutOfReachError):
                    return self._fit()
            reason = f"{hopeless} {failure}".strip()
            raise self._with_best_attempt(reason, failure.estimate, first) from None

    def _compose_best(self, options: list[list[Candidate]]) -> Built:
        """Build each spelling that may still beat what there is."""
        built: list[Built] = []
        failures: list[EpsnetError] = []
        if self.request.rtols and not self.request.use:
            with suppress(EpsnetError):
                built += self._absolutely(options[0][0].units)
        optimism, depth = _OPTIMISM, self.request.max_depth or np.inf
        for plans in options:
            plans = [found for found in plans if found.plan.depth <= depth]
            rival = min((each.network.units for each in built), default=np.inf)
            # For a use, the estimate is the only measure of cost that there is.
            if not plans or (built and (self.request.use or optimism * plans[0].units >= rival)):
                continue
            request = replace(self.request, max_units=int(min(self.request.max_units, rival - 1)))
            try:
                built.append(self._compose(plans, request))
            except EpsnetError as failure:
                failures.append(failure)
            else:
                # Estimates for one problem tend to be low by the same factor.
                shortfall = built[-1].network.units / max(plans[0].units, 1)
                optimism = max(optimism, min(0.9 * shortfall, 2))
        if not built:
            # Any other trouble is best explained in the formula's own terms.
            raise failures[0 if isinstance(failures[0], TooManyUnitsError) else -1]
        return min(built, key=_size)

    def _absolutely(self, rival: float) -> list[Built]:
        """Meet the absolute tolerance that a relative one implies, unless that looks far dearer."""
        request, targets = self.request, self.problem.targets
        floors = find_floors(targets, self.samples)
        if not min((absolute := absolute_request(request, floors)).tolerances) > 0:
            return []
        planner = _Planner(self.prover, absolute)
        if not Factoring(Spelling(tuple(targets)), planner.estimator).merit[1] < 2 * rival:
            return []
        network, claims, method = planner._compose_best(find_plans(self.prover, planner.estimator))
        for old, new in claims.respellings:
            targets = respell(targets, old, new)
        allowances = tuple(zip(request.tolerances, request.rtols, strict=True))
        claims = replace(
            claims,
            wires=with_floors(claims.wires, last_wires(claims.wires), targets, floors),
            allowances=allowances,
        )
        claims = self.prover.prove(network, claims).claims
        return [Built(network, claims, method)] if max(claims.shares) <= 1 else []

    def _start_for_a_fit(self) -> Network | None:
        """Pruning a composed network often beats a random start."""
        request = replace(self.request, method="deep", effort="normal", max_units=_MOST_TO_PRUNE)
        is_small = len(walk(self.problem.targets)) <= _MOST_TO_PRUNE
        if request.activation == "relu" and request.max_depth is None and is_small:
            with suppress(EpsnetError):
                return _Planner(self.prover, request).run().network
        return None

    def _fit(self, start: Network | None = None) -> Built:
        from epsnet.builders.fitting.sizing import fit_network

        return fit_network(self.prover, self.request, start)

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

    def _compose(self, plans: list[Candidate], request: Request) -> Built:
        """Build the most promising plans. If they fail, try others, and then plain splines."""
        count, within = _PLANS[request.effort]
        count = min(count, max(_BLOCKS_IN_ALL // max(len(plans[0].plan.blocks), 1), 1))
        count = 1 if request.use else count
        chosen = [plans[0], *(x for x in plans[1:count] if x.units <= within * plans[0].units)]
        spares = [(plan, request.method) for plan in plans[len(chosen) : len(chosen) + 1]]
        if request.activation == "relu" and request.method is None:
            spares.append((plans[0], "splines"))
        built: list[Built] = []
        failures: list[OutOfReachError] = []
        for turn, (plan, method) in enumerate([*((x, request.method) for x in chosen), *spares]):
            if turn >= len(chosen) and (built or isinstance(failures[0], TooManyUnitsError)):
                break
            try:
                built.append(
                    compose(self.prover, plan, self.samples, replace(request, method=method))
                )
                request = replace(request, max_units=built[-1].network.units)
            except OutOfReachError as failure:
                failures.append(failure)
        if not built:
            raise failures[0]
        if not (request.method or request.use) and min(built, key=_size).method == "deep":
            built += self._as_splines(plans[0], request)
        return min(built, key=_size)

    def _as_splines(self, plan: Candidate, request: Request) -> list[Built]:
        """A deep block ripples even where its function is flat, and earlier blocks pay for that."""
        request = replace(request, method="splines")
        with suppress(OutOfReachError):
            # Estimates from samples run low.
            if 1.25 * self.estimator.units(plan.plan, request) < request.max_units:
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

"""Searching the rewrites for the plan that should take the fewest units."""

from __future__ import annotations

from typing import NamedTuple

from epsnet.builders.plan.estimate import Estimator
from epsnet.builders.plan.lowering import STYLES, Lowering, Spelling, Strategy
from epsnet.builders.plan.structure import Structure
from epsnet.builders.plan.wiring import Plan, lay_out
from epsnet.certificate.rules import Rewrite
from epsnet.formula.expression import Expr

#: How many wires may be laid out and estimated in all, over the plans tried.
_WIRES_TO_TRY = {"normal": 900, "high": 20_000}
#: The depth that counts against a plan, and its units. Less is better.
Merit = tuple[int, float]


class Candidate(NamedTuple):
    plan: Plan
    spelling: Spelling
    rewrites: tuple[Rewrite, ...]
    #: An estimate from samples.
    units: float


class Factoring:
    """The plans for one spelling. Making it tries each style of rewriting as it stands."""

    def __init__(
        self, spelling: Spelling, estimator: Estimator, before: Factoring | None = None
    ) -> None:
        """`before` is that of a spelling with most nodes in common."""
        self.spelling, self._estimator = spelling, estimator
        is_alike = before is not None and before.spelling.cuts == spelling.cuts
        self._structure: Structure = before._structure if before and is_alike else Structure()
        self._tried: dict[tuple[Expr, ...], Candidate] = {}
        #: The wires that have been laid out.
        self.work = 0
        attempts = [self._attempt(Strategy("logs", {}))]
        if any(len(options) > 1 for options in attempts[0][1].options.values()):
            attempts += [self._attempt(Strategy(style, {})) for style in list(STYLES)[1:]]
        self.merit, self._best = min(attempts, key=lambda found: found[0])

    def _merit(self, candidate: Candidate) -> Merit:
        limit = self._estimator.request.max_depth
        return 0 if limit is None else max(candidate.plan.depth, limit), candidate.units

    def _attempt(self, strategy: Strategy) -> tuple[Merit, Lowering]:
        samples = self._estimator.samples
        lowering = Lowering(self.spelling, samples, self._structure, strategy)
        key = tuple(lowering.outputs)
        if key not in self._tried:
            plan, rewrites = lay_out(lowering, len(samples.columns)), lowering.rewrites.values()
            units = self._estimator.units(plan)
            self._tried[key] = Candidate(plan, self.spelling, tuple(rewrites), units)
            self.work += len(plan.slots)
        self.work += 1 + len(lowering.rewrites)
        return self._merit(self._tried[key]), lowering

    def improve(self) -> list[Candidate]:
        """Change one rewrite at a time. Return the plans tried, the most promising first.

        Plans within `max_depth` come first; failing that, the shallowest.
        """
        request, improved = self._estimator.request, True
        while improved:
            improved = False
            # Outer nodes first: their rewrites decide which inner ones exist.
            for target in reversed(list(self._best.options)):
                for option in self._best.options.get(target, []):
                    too_deep = request.max_depth is not None and self.merit[0] > request.max_depth
                    has_work = self.work < _WIRES_TO_TRY[request.effort] + 5000 * too_deep
                    if option != self._best.rewrites.get(target) and has_work:
                        style, exceptions = self._best.strategy
                        merit, other = self._attempt(
                            Strategy(style, {**exceptions, target: option})
                        )
                        if merit < self.merit:
                            self.merit, self._best, improved = merit, other, True
        return sorted(self._tried.values(), key=self._merit)

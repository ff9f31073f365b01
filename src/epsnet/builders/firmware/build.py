"""From a problem to a proved program, or to what could be had instead."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from epsnet.builders.firmware.assembly import Assembly
from epsnet.builders.firmware.maker import CODE_BITS, TableMaker, TooFineError
from epsnet.builders.plan.compose import excess_of
from epsnet.builders.plan.composer import Composer
from epsnet.builders.plan.estimate import Estimator
from epsnet.builders.plan.factoring import Candidate
from epsnet.builders.planner import find_plans
from epsnet.builders.refusals import TooManyUnitsError, check_dtype
from epsnet.builders.request import Request
from epsnet.builders.samples import Samples
from epsnet.certificate.claims import Claims
from epsnet.certificate.programs.codes import CodeOverflowError
from epsnet.certificate.programs.steps import Program
from epsnet.enclose.interval import Floats, Interval
from epsnet.errors import EpsnetError, OutOfReachError
from epsnet.formula import algebra
from epsnet.formula.expression import Expr
from epsnet.prove.prover import Prover

#: The share of the tolerance that is kept for the sums, and how often a miss is tried again.
_FOR_SUMS, _ATTEMPTS = 0.05, 5
#: The bytes of table that are worth one instruction: as a rule, and where flash is short.
_PRICES = (14.0, 0.0)
_PLANS = 3
_MISSES = (TooFineError, TooManyUnitsError, CodeOverflowError)
Draft = tuple[Program, Claims]


class _TableComposer(Composer):
    def __init__(
        self, candidate: Candidate, samples: Samples, request: Request, price: float
    ) -> None:
        self._price = price
        super().__init__(candidate, samples, request)
        self.method = "tables"

    def is_exact(self, function: Expr, span: Interval) -> bool:
        """A line is no table at all, and becomes a sum."""
        return all(term.op == "var" for term in algebra.linear_parts(function)[1])

    def choose_makers(self) -> None:
        self._tables = {
            n: TableMaker(x, self._price) for n, x in self.blocks.items() if not x.exact
        }
        self.makers = {(number,): maker for number, maker in self._tables.items()}

    def _bearable_errors(self) -> Floats:
        """For each wire, an error that takes a small, even share of every tolerance."""
        flow = self.budget.forecast()
        weights = (flow.influence / self.budget.allowed(flow)[..., None]).max(axis=(0, 1))
        sums = sum(slot.source is None for slot in self.plan.slots[self.plan.inputs :])
        errors: Floats = 0.6 * _FOR_SUMS * self.budget.usable.min() / max(sums, 1) / weights
        return np.nan_to_num(errors).clip(1e-100, 1e100)

    def program(self) -> Draft:
        tables = {number: maker.made for number, maker in self._tables.items() if maker.made}
        assembly = Assembly(self.plan, self.samples.ranges.box.outer, self.request)
        assembly.add_wires(self.blocks, tables, errors := self._bearable_errors())
        program, inputs = assembly.finish(errors), self.plan.inputs
        numbers = [*range(inputs), *range(2 * inputs, inputs + len(self.plan.slots))]
        outputs = [numbers[number] - inputs for number in self.plan.rows[-1]]
        return program, self.claims(assembly.wires, dict(enumerate(numbers)), outputs)


def _compose(
    prover: Prover, plan: Candidate, samples: Samples, request: Request, price: float
) -> Draft:
    composer = _TableComposer(plan, samples, request, price)
    composer.refine()
    budget, shifts = composer.budget, request.formats.outputs if request.formats else None
    halves = [0.0 if shift is None else 2.0 ** -(shift + 1) for shift in shifts or [None]]
    budget.usable *= (1 - _FOR_SUMS - halves / budget.allowed(budget.forecast()).min(axis=0)).clip(
        0.02
    )
    for attempt in range(_ATTEMPTS):
        composer.make_all(afresh=attempt == 0)
        program, claims = composer.program()
        claims = prover.prove_program(program, claims).claims
        if ((excess := excess_of(claims, request)) <= 1).all():
            return program, claims
        budget.usable /= np.fmin(excess, 3).clip(1) ** (1 + attempt) * 1.03
    raise TooFineError("The rounding of its steps takes more than the tolerance.")


def _drafts(prover: Prover, request: Request, price: float) -> Iterator[Draft]:
    """Yield a program for each plan that works, and raise if none does."""
    samples, failures = Samples(prover.domain.ranges, request.seed), []
    options = find_plans(prover, Estimator(samples, request))
    chosen = [*(plans[0] for plans in options), *options[-1][1:]][:_PLANS]
    for plan in chosen:
        try:
            yield _compose(prover, plan, samples, request, price)
        except EpsnetError as failure:
            failures.append(failure)
    if len(failures) == len(chosen):
        raise failures[-1]


def _what_can_be_met(prover: Prover, request: Request) -> str:
    """Loosen the tolerance until a program is proved."""
    samples = Samples(prover.domain.ranges, request.seed)
    sizes = np.array([np.abs(samples(target)).max() for target in prover.problem.targets])
    precision = (
        2.0 ** (4 - CODE_BITS) if request.use == "fixed" else 16 * np.finfo(request.dtype).eps
    )
    allowed = request.tolerances + sizes * (request.rtols or 0)
    factor = max(float((precision * sizes / allowed).max()) / 4, 1.0)
    for _ in range(8):
        factor *= 4
        tolerances = tuple(float(f"{factor * tol:.1g}") for tol in request.tolerances)
        rtols = tuple(float(f"{min(factor * rtol, 0.5):.1g}") for rtol in request.rtols)
        with suppress(EpsnetError):
            next(_drafts(prover, replace(request, tolerances=tolerances, rtols=rtols), 0.0))
            relative = f" with rtol {', '.join(map(str, rtols))}" if rtols else ""
            return f" A tol of {', '.join(map(str, tolerances))}{relative} can be met."
    if request.formats is not None:
        return f" Fix formats whose codes keep within {CODE_BITS} bits, or let epsnet choose them."
    return " Raise tol a long way, or narrow the box."


@np.errstate(all="ignore")
def build_program(prover: Prover, request: Request, flash_of: Callable[[Program], int]) -> Draft:
    """Return a program that is proved to meet the request, or raise with the reason."""
    logging.getLogger("epsnet").info("Choosing the tables")
    if request.use == "c":
        check_dtype(prover.problem, Samples(prover.domain.ranges, request.seed), request)
    sizes = []
    try:
        for program, claims in (x for price in _PRICES for x in _drafts(prover, request, price)):
            sizes.append(flash_of(program))
            if request.max_bytes is None or sizes[-1] <= request.max_bytes:
                return program, claims
    except _MISSES:
        if not sizes:
            kind = "32-bit integers" if request.use == "fixed" else request.dtype
            advice = _what_can_be_met(prover, request)
            raise OutOfReachError(f"No program in {kind} was found to meet tol.{advice}") from None
    raise OutOfReachError(
        f"The smallest program found takes about {min(sizes):,} bytes of flash, more than "
        f"max_bytes = {request.max_bytes:,}. Raise max_bytes or tol, or narrow the box."
    )

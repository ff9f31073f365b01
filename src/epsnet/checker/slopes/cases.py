"""Checking what a certificate says of a network's derivatives, case by case.

Along one input, a wire has an exact value v and a stored value s. Then s' - v' is its sources'
s' - v', each times a stored slope, plus their v', each times that slope's excess over the exact
one. Unrolled, an output's s' - v' sums each excess, times the v' before it and the stored slope
after it.
"""

from __future__ import annotations

import logging
import math
from bisect import bisect_left, bisect_right

from flint import arb

from epsnet.certificate.claims import Claims, Slopes
from epsnet.checker.arithmetic.formulas import Formula, constant_range
from epsnet.checker.arithmetic.intervals import (
    INF,
    MINUS_INF,
    NIL,
    ONE,
    REALS,
    ZERO,
    Interval,
    above,
)
from epsnet.checker.arithmetic.search import settle
from epsnet.checker.composition.propagation import exact_values
from epsnet.checker.composition.steps import Block
from epsnet.checker.composition.wires import read_steps
from epsnet.checker.slopes.blocks import check_tilts, is_exact
from epsnet.errors import ProofError
from epsnet.formula import algebra
from epsnet.formula.expression import variables_of
from epsnet.formula.problem import Problem
from epsnet.network.network import Network

log = logging.getLogger("epsnet")
#: The checker encloses a formula's slopes its own way, so it may cut so many more cases.
_SPARE_CASES = 2000
#: For each wire and each of its sources: the stored slope, and its excess over the exact one.
_Links = dict[int, dict[int, tuple[Interval, Interval]]]


def check_slopes(problem: Problem, network: Network, claims: Claims, stated: Slopes) -> None:
    """Prove the stated bounds and signs, or raise ProofError."""
    # The wires are matched with a formula in which such a variable is filled in.
    if any(row[x.data[0]] < math.inf for row in stated.tolerances for x in problem.box.fixed):
        raise ProofError("A slope is stated in a variable whose range is one point.")
    wiring = _Wiring(problem, network, claims, stated)
    cases = [wiring.limits]
    for old, wire, point in stated.splits:
        if not (0 <= old < len(cases) and 0 <= wire < len(wiring.limits)):
            raise ProofError("A split names a case or a wire that does not exist.")
        cases.append(list(cases[old]))
        cases[old][wire] &= Interval(MINUS_INF, arb(point))
        cases[-1][wire] &= Interval(arb(point), INF)
    log.info("Checking the slopes in %d cases", len(cases))
    if not settle(cases, wiring.refine, len(cases) + _SPARE_CASES):
        raise ProofError(wiring.trouble)


class _Wiring:
    def __init__(self, problem: Problem, network: Network, claims: Claims, stated: Slopes) -> None:
        self._steps, self.limits, meanings, self._outputs = read_steps(problem, network, claims)
        self._stated, self._inputs, self.trouble = stated, range(network.inputs), ""
        self._wires = dict(enumerate(claims.wires, network.inputs))
        self._meant = {i: meanings[i] for i, x in self._wires.items() if x.meaning is not None}
        self._meanings = Formula(*self._meant.values())
        self._targets, self._names = list(map(Formula, problem.targets)), problem.box.names
        self._tilts = {each.wire: each for each in stated.blocks}
        for number, each in self._tilts.items():
            log.info("Checking the slopes of wire %d", number)
            if not isinstance(block := self._steps.get(number), Block):
                raise ProofError("A tilt is stated of a wire that is not a block.")
            try:
                check_tilts(self._wires[number], block, each)
            except ProofError as error:
                raise ProofError(f"Wire {number} fails. {error}") from None
        #: The exact coefficients of the wires that are not blocks.
        self._shares: dict[int, dict[int, Interval]] = {}
        #: The blocks that add no error of their own.
        self._faithful = set()
        for number, step in self._steps.items():
            if not isinstance(step, Block):
                terms = algebra.linear_parts(algebra.normalise([self._wires[number].step])[0])[1]
                self._shares[number] = {x.data[0]: constant_range(q) for x, q in terms.items()}
            elif is_exact(self._wires[number], step):
                self._faithful.add(number)

    def _tilt(self, number: int, values: list[Interval], drifts: list[arb]) -> Interval:
        if number not in self._tilts:
            return REALS
        wire, (_, strays, tilts) = self._wires[number], self._tilts[number]
        (source,), edges = variables_of(wire.step), wire.edges[1:-1]
        first = max(bisect_right(edges, values[source].lo) - 1, 0)
        # An argument that is one point has no slope, so it needs no cell.
        cells = slice(first, bisect_left(edges, values[source].hi))
        if not all(drifts[source] <= stray for stray in strays[cells]):
            return REALS
        return ZERO.widened(arb(max(tilts[cells], default=0)))

    def _links(self, values: list[Interval]) -> _Links:
        drifts, reaches, links = [NIL] * len(values), list(values), _Links()
        for number, step in self._steps.items():
            slopes, error, _ = step.local(values, reaches)
            carried = sum((slope.size * drifts[i] for i, slope in slopes.items()), NIL)
            drifts[number] = above(carried + (NIL if number in self._faithful else error))
            reaches[number] = values[number].widened(drifts[number])
            if (shares := self._shares.get(number)) is None:
                tilt = self._tilt(number, values, drifts)
                links[number] = {i: (slope, tilt) for i, slope in slopes.items()}
            else:
                weights = dict.fromkeys(shares, ZERO) | slopes
                links[number] = {i: (w, w - shares.get(i, ZERO)) for i, w in weights.items()}
        return links

    def _fault(self, values: list[Interval]) -> str:
        links, tangents = self._links(values), {j: {j: ONE} for j in self._inputs}
        for number, own in links.items():
            total = tangents[number] = {}
            for i, (slope, excess) in own.items():
                exact = slope - excess
                for j, tangent in tangents[i].items():
                    total[j] = total.get(j, ZERO) + exact * tangent
        for output, end in enumerate(self._outputs):
            adjoints, errors = {end: ONE}, [ZERO for _ in self._inputs]
            for number, own in reversed(links.items()):
                for i, (slope, excess) in own.items() if number in adjoints else ():
                    adjoints[i] = adjoints.get(i, ZERO) + adjoints[number] * slope
                    weighted = adjoints[number] * excess
                    for j, tangent in tangents[i].items() if excess != ZERO else ():
                        errors[j] += weighted * tangent
            for j, bound in enumerate(self._stated.bounds[output]):
                subject = f"The slope of output {output} in {self._names[j]} is not proved to"
                if not errors[j].size <= bound:
                    return f"{subject} be within {bound!r} of the formula's."
                sign, target = Interval.of(self._stated.signs[j]), self._targets[output]
                if not (sign * adjoints.get(j, ZERO)).lo >= NIL:
                    near = target.slope(target.values(values), j) + errors[j]
                    if not (sign * near).lo >= NIL:
                        return f"{subject} keep its sign."
        return ""

    def refine(self, case: list[Interval]) -> list[list[Interval]] | None:
        if any(limit.empty for limit in case):
            return []
        ranges, narrowed = self._meanings.values(case), list(case)
        for i, meaning in self._meant.items():
            narrowed[i] &= ranges[meaning]
        if (values := exact_values(self._steps, narrowed)) is None:
            return []
        if not (fault := self._fault(values)):
            return []
        self.trouble = fault
        shares = [float(_width(values[j]) / _width(self.limits[j])) for j in self._inputs]
        share, j = max(((share, j) for j, share in enumerate(shares) if share > 0), default=(0, 0))
        middle = ((values[j].lo + values[j].hi) / 2).mid()
        halves = Interval(values[j].lo, middle), Interval(middle, values[j].hi)
        return [[*values[:j], x, *values[j + 1 :]] for x in halves] if share > 1e-4 else None


def _width(side: Interval) -> arb:
    return side.hi - side.lo

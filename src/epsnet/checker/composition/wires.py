"""Checking a proof by composition, from the formulas as written to the stored weights."""

from __future__ import annotations

import logging
import math

from flint import arb

from epsnet.certificate.claims import Claims, Wire
from epsnet.certificate.places import find_sums
from epsnet.checker.arithmetic.formulas import Formula
from epsnet.checker.arithmetic.intervals import INF, MINUS_INF, REALS, Interval, above
from epsnet.checker.arithmetic.region import Region
from epsnet.checker.arithmetic.rows import Row, number_format
from epsnet.checker.composition.meanings import check_meanings
from epsnet.checker.composition.propagation import Steps, exact_values, totals
from epsnet.checker.composition.steps import Affine, Block
from epsnet.checker.composition.sums import Sum, take_apart
from epsnet.errors import ProofError
from epsnet.formula.expression import Expr, variables_of
from epsnet.formula.problem import Problem
from epsnet.network.network import Network

log = logging.getLogger("epsnet")
#: A layer and one of its units. The inputs are layer -1.
Place = tuple[int, int]


def check_composition(problem: Problem, network: Network, claims: Claims) -> None:
    """Prove the bounds, roundings and shares that the certificate states, or raise ProofError."""
    steps, limits, meanings, outputs = read_steps(problem, network, claims)
    check_cases(steps, limits, meanings, claims, outputs)


def read_steps(
    problem: Problem, network: Network, claims: Claims
) -> tuple[Steps, list[Interval], list[Expr], list[int]]:
    """Prove that the network is the wires. Return them, their ranges, meanings and outputs."""
    inputs, last = len(problem.box), len(network.layers) - 1
    sums = find_sums(claims.wires, inputs)
    places = [(-1, i) for i in range(inputs)] + [(wire.layer, wire.unit) for wire in claims.wires]
    parts = {i for some in sums.values() for i in some}
    owners = {place: i for i, place in enumerate(places) if i not in parts}
    units = {(k, unit) for k, layer in enumerate(network.layers) for unit in range(layer.outputs)}
    if len(owners) + len(parts) < len(places) or not units.issuperset(places[inputs:]):
        raise ProofError("A wire has no place of its own in the network.")
    ends = [(last, unit) for unit in range(network.outputs)]
    if not owners.keys() >= set(ends):
        raise ProofError("An output of the network is not a wire.")
    outputs = [owners[end] for end in ends]

    log.info("Checking the domain and the rewrites")
    region = Region(problem.box)
    meanings = check_meanings(region, problem.written, claims, outputs)
    limits = region.sides + [REALS] * len(claims.wires)
    steps: dict[int, Affine | Block | Sum] = {}

    for number, wire in enumerate(claims.wires, inputs):
        if wire.is_part:
            continue
        log.info("Checking wire %d of %d", len(steps) + 1, len(claims.wires))
        own = {i: claims.wires[i - inputs] for i in (*sums.get(number, ()), number)}
        try:
            if number in sums or wire.edges:
                steps |= _match_blocks(network, own, places, units)
            else:
                steps[number] = _match_affine(network, wire, number, owners)
                units.discard(places[number])
            for i, each in own.items():
                confine(region, each, i, meanings, limits)
        except ProofError as error:
            raise ProofError(f"Wire {number} fails. {error}") from None
    # Even a unit that nothing reads could overflow, and spread NaN through zero weights.
    if units:
        raise ProofError("The network has a unit that belongs to no wire.")
    return steps, limits, meanings, outputs


def confine(
    region: Region, wire: Wire, number: int, meanings: list[Expr], limits: list[Interval]
) -> None:
    """Prove the range that a block needs and the one that a wire states, and narrow the limits."""
    if len(wire.within) not in (0, 2):
        raise ProofError("Its range is malformed.")
    needs = [("It", number, wire.within[0], wire.within[1])] if wire.within else []
    if wire.edges:
        needs.insert(0, ("Its argument", variables_of(wire.step)[0], wire.edges[1], wire.edges[-2]))
    for subject, i, lo, hi in needs:
        if not (-math.inf < lo <= hi < math.inf and region.confine(meanings[i], lo, hi)):
            raise ProofError(f"{subject} is not proved to stay in {lo!r}:{hi!r}.")
        limits[i] &= Interval(arb(lo), arb(hi))


def _match_affine(network: Network, wire: Wire, number: int, owners: dict[Place, int]) -> Affine:
    if wire.errors or wire.ranges or wire.polynomial:
        raise ProofError("It states errors or ranges, but has no cells.")
    row = Row(network.layers[wire.layer], wire.unit, number_format(network.dtype))
    sources = {column: owners.get((wire.layer - 1, column), number) for column in row.weights}
    if any(source >= number for source in sources.values()):
        raise ProofError("It reads a unit that is not an earlier wire.")
    return Affine(wire.step, row, sources)


def _match_blocks(
    network: Network, wires: dict[int, Wire], places: list[Place], unmatched: set[Place]
) -> dict[int, Block | Sum]:
    """Read one block, or some parts and then their sum, and take the units out of `unmatched`."""
    number, sources = max(wires), {}
    layer, end = places[number]
    for i, wire in wires.items():
        if wire.edges:
            read = variables_of(wire.step)
            if len(read) != 1 or places[read[0]][0] >= layer:
                raise ProofError("It is not a function of one wire in an earlier layer.")
            sources[i] = read[0]
    starts = {places[source][0] for source in sources.values()}
    columns = {i: places[source][1] for i, source in sources.items()}
    if len(starts) > 1 or len(set(columns.values())) < len(columns):
        raise ProofError("Its parts do not read different wires of one layer.")
    form, cone, needed = number_format(network.dtype), list[dict[int, Row]](), {end}
    for k in range(layer, starts.pop(), -1):
        cone.insert(0, {i: Row(network.layers[k], i, form) for i in sorted(needed)})
        unmatched.difference_update((k, i) for i in needed)
        needed = {column for row in cone[0].values() for column in row.weights}
    if not needed <= set(columns.values()):
        raise ProofError("It reads a second wire.")
    if number in sources:
        return {number: Block(wires[number], sources[number], cone, columns[number])}
    spans = {
        unit: Interval(arb(min(wires[i].edges)), arb(max(wires[i].edges)))
        for i, unit in columns.items()
    }
    cones, rounding = take_apart(cone, spans)
    blocks = {i: Block(wires[i], sources[i], cones[unit], unit) for i, unit in columns.items()}
    return {**blocks, number: Sum(list(blocks), rounding)}


def check_cases(
    steps: Steps,
    limits: list[Interval],
    meanings: list[Expr],
    claims: Claims,
    outputs: list[int],
) -> None:
    # Wherever a split is made, its two parts cover the case that they replace.
    cases = [limits]
    for old, wire, point in claims.splits:
        if not (0 <= old < len(cases) and 0 <= wire < len(limits)):
            raise ProofError("A split names a case or a wire that does not exist.")
        cases.append(list(cases[old]))
        cases[old][wire] &= Interval(MINUS_INF, arb(point))
        cases[-1][wire] &= Interval(arb(point), INF)
    stated = [i for i, wire in zip(steps, claims.wires, strict=True) if wire.meaning is not None]
    formula = Formula(*(meanings[i] for i in stated))
    for number, case in enumerate(cases, 1):
        log.info("Checking case %d of %d", number, len(cases))
        if any(limit.empty for limit in case):
            continue
        ranges = formula.values(case)
        for i in stated:
            case[i] &= ranges[meanings[i]]
        if (values := exact_values(steps, case)) is None:
            continue
        for output, (bound, rounding) in enumerate(totals(steps, values, outputs)):
            figures = [("bound", bound, claims.bounds), ("rounding", rounding, claims.roundings)]
            if claims.allowances:
                tol, rtol = claims.allowances[output]
                used, allowed = bound + rounding, tol + rtol * abs(values[outputs[output]]).lo
                share = used if used.is_zero() else above(used / allowed)
                figures.append(("share", share, claims.shares))
            for name, figure, stated_figures in figures:
                if not figure <= stated_figures[output]:
                    raise ProofError(
                        f"It states a {name} of {stated_figures[output]!r} for output {output}, "
                        f"but its certificate gives {float(figure)!r} in one case."
                    )

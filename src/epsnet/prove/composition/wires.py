"""The proof by composition, from the original formula to the stored weights."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from epsnet.certificate.claims import Claims, Wire
from epsnet.certificate.places import find_sums
from epsnet.enclose import outward
from epsnet.enclose.interval import ENTIRE, Floats
from epsnet.errors import InputError, ProofError
from epsnet.formula import algebra
from epsnet.formula.evaluate import compile_tape, enclose_constant
from epsnet.formula.expression import ZERO, Expr, variable, variables_of
from epsnet.formula.problem import Problem
from epsnet.network.layer import Layer
from epsnet.network.network import Network
from epsnet.prove.composition.block import (
    ERROR,
    ROUNDING,
    SLACK,
    is_smooth,
    prove_block,
    prove_polynomial_block,
)
from epsnet.prove.composition.cones import Place, cut_cone, prove_separation, separate
from epsnet.prove.composition.propagate import (
    Circuit,
    Flow,
    allowed_errors,
    make_circuit,
    narrow,
    propagate,
)
from epsnet.prove.composition.rewriting import prove_meanings
from epsnet.prove.formulas.domain import Domain
from epsnet.prove.rounding.sums import Format

#: Each source with its weight and that one's gap, and then the bias with its gap.
_Links = tuple[list[tuple[int, float, float]], tuple[float, float]]
#: Cases are taken a few at a time, so that their arrays hold about this many numbers.
_NUMBERS_A_BATCH = 1 << 21
_MOST_CASE_NUMBERS = 1 << 26


class Layout(NamedTuple):
    """A network as proved wires. They are numbered with the inputs first."""

    circuit: Circuit
    #: What each wire's exact value stays within, and that value as a formula in the inputs.
    limits: Floats
    meanings: list[Expr]
    #: The certificate's wires, with proved errors.
    wires: tuple[Wire, ...]
    #: For each block, the layers of its stored map. In a part, some units have no activation.
    chains: dict[int, list[Layer]]


def prove_figures(lay_out: Callable[[], Layout], claims: Claims, outputs: int) -> Claims:
    """Return the certificate with proved errors, bounds and roundings, or raise ProofError.

    Nothing in `claims` is trusted. Its errors only say how far each cell need be refined.
    """
    if len(claims.allowances) not in (0, outputs):
        raise ProofError("The relative tolerances do not match the outputs.")
    try:
        layout = lay_out()
        worst = _worst_case(layout, claims) * SLACK
    except InputError as error:
        # The problem's own formulas have passed in its domain, so this one is the certificate's.
        raise ProofError(f"The certificate holds an unusable formula. {error}") from None
    bounds, roundings, shares = map(tuple, worst.T.tolist())
    shares = shares if claims.allowances else ()
    return replace(claims, wires=layout.wires, bounds=bounds, roundings=roundings, shares=shares)


def prove_composition(problem: Problem, network: Network, claims: Claims, domain: Domain) -> Claims:
    return prove_figures(lambda: lay_out(problem, network, claims, domain), claims, network.outputs)


def lay_out(problem: Problem, network: Network, claims: Claims, domain: Domain) -> Layout:
    """Prove that the network is the certificate's wires, and prove each block."""
    inputs, last = len(problem.box), len(network.layers) - 1
    sums = find_sums(claims.wires, inputs)
    places = [(-1, i) for i in range(inputs)] + [(wire.layer, wire.unit) for wire in claims.wires]
    # A sum comes after its parts, so the place that they share stands for the sum.
    numbers = {place: number for number, place in enumerate(places)}
    if len(numbers) + sum(map(len, sums.values())) < len(places) or not all(
        0 <= layer <= last and 0 <= unit < network.layers[layer].outputs
        for layer, unit in places[inputs:]
    ):
        raise ProofError("A wire has no place of its own in the network.")
    if any((last, unit) not in numbers for unit in range(network.outputs)):
        raise ProofError("An output of the network is not a wire.")
    outputs = [numbers[last, unit] for unit in range(network.outputs)]
    meanings = prove_meanings(problem, claims, outputs, domain)

    wires = dict(enumerate(claims.wires, inputs))
    found = {number: read_block(wire, number) for number, wire in wires.items() if wire.edges}
    unmatched = [np.ones(layer.outputs, bool) for layer in network.layers]
    chains: dict[int, list[Layer]] = {}
    shared_roundings: dict[int, float] = {}
    links, biases = [], []
    for number, wire in wires.items():
        own = sums.get(number, [number] if wire.edges and not wire.is_part else [])
        if own:
            sources = [places[found[i].source] for i in own]
            cone, used = cut_cone(network.layers, sources, places[number])
            for k, some in used.items():
                unmatched[k][some] = False
            chains |= zip(own, separate(cone) if number in sums else [cone], strict=True)
        if number in sums:
            # The cone's rounding reaches the sum just as that of its first part would.
            rounding = prove_separation(cone, np.array([found[i].edges[[0, -1]] for i in own]))
            shared_roundings |= dict.fromkeys(own, 0.0) | {own[0]: rounding}
        if wire.edges or number in sums:
            reads = [found[number].source] if wire.edges else own
            link, bias = [(source, 1.0, 0.0) for source in reads], (0.0, 0.0)
        else:
            link, bias = _match_affine(network, wire, number, numbers)
            unmatched[wire.layer][wire.unit] = False
        links.append(link)
        biases.append(bias)
    if any(row.any() for row in unmatched):
        raise ProofError("The network has a unit that belongs to no wire.")

    blocks: dict[int, tuple[Floats, Floats]] = {}
    for number, (_, edges, function) in found.items():
        logging.getLogger("epsnet").info("Proving block %d", len(blocks) + 1)
        wire, chain = wires[number], chains[number]
        job = chain, function, edges, np.array(wire.errors, float), _read_ranges(wire)
        table = prove_polynomial_block(*job, wire.seams) if wire.polynomial else prove_block(*job)
        if wire.is_part:
            table[:, ROUNDING] = shared_roundings[number]
        blocks[number] = edges, table
        stated = wire.polynomial or is_smooth(chain)
        ranges = tuple(map(tuple, table[:, :ERROR].tolist())) if stated else ()
        wires[number] = replace(wire, errors=tuple(table[1:-1, ERROR].tolist()), ranges=ranges)

    limits = prove_limits(problem.box.outer, claims.wires, meanings, domain)
    circuit = make_circuit(inputs, links, biases, blocks, outputs, Format.of(network.dtype))
    return Layout(circuit, limits, meanings, tuple(wires.values()), chains)


class _Stated(NamedTuple):
    source: int
    edges: Floats
    function: Expr


def _read_within(wire: Wire) -> tuple[float, float]:
    if len(wire.within) != 2 or not -np.inf < wire.within[0] <= wire.within[1] < np.inf:
        raise ProofError("A wire's range is malformed.")
    return wire.within[0], wire.within[1]


def read_block(wire: Wire, number: int) -> _Stated:
    sources, edges = variables_of(wire.step), np.array(wire.edges, float)
    if len(sources) != 1:
        raise ProofError(f"Block {number} is not a function of one wire.")
    sound = np.isfinite(edges).all() and (edges[1:] > edges[:-1]).all()
    if not sound or not 0 < len(wire.errors) == len(edges) - 3 or not np.min(wire.errors) >= 0:
        raise ProofError(f"Block {number} has malformed cells.")
    (function,) = algebra.normalise([wire.step], {variable(sources[0]): variable(0)})
    return _Stated(sources[0], edges, function)


def _read_ranges(wire: Wire) -> Floats | None:
    """They are only aims, so any that are malformed are left out."""
    is_whole = len(wire.ranges) == len(wire.edges) - 1 and set(map(len, wire.ranges)) == {ERROR}
    return np.array(wire.ranges, float) if is_whole else None


def _gap(stored: float, exact: Expr) -> float:
    lo, hi = enclose_constant(algebra.add([(exact, 1)], -Fraction(stored)))
    return max(-lo, hi)


def _match_affine(network: Network, wire: Wire, number: int, numbers: dict[Place, int]) -> _Links:
    layer, stored = network.layers[wire.layer], {}
    if wire.polynomial or layer.activation is not None:
        raise ProofError(f"Wire {number} is not affine.")
    for column, weight in layer.rows.terms(wire.unit).items():
        if (wire.layer - 1, column) not in numbers or numbers[wire.layer - 1, column] >= number:
            raise ProofError(f"Wire {number} reads a unit that is not an earlier wire.")
        stored[numbers[wire.layer - 1, column]] = weight
    return match_row(wire.step, number, stored, float(layer.rows.biases[wire.unit]))


def match_row(step: Expr, number: int, weights: dict[int, float], bias: float) -> _Links:
    """Pair stored weights, by wire, with a step's exact coefficients, and bound the gaps."""
    offset, exact = algebra.linear_parts(algebra.normalise([step])[0])
    if any(term.op != "var" for term in exact):
        raise ProofError(f"Wire {number} is not affine.")
    stored = {int(term.data[0]): 0.0 for term in exact} | weights
    links = [
        (i, weight, _gap(weight, exact.get(variable(i), ZERO))) for i, weight in stored.items()
    ]
    return links, (bias, _gap(bias, offset))


def prove_limits(
    box: Floats, wires: Sequence[Wire], meanings: list[Expr], domain: Domain
) -> Floats:
    """Prove the ranges that blocks need and that wires state. Return every wire's."""
    spans = [(variables_of(x.step)[0], x.edges[1], x.edges[-2]) for x in wires if x.edges]
    spans += [(i, *_read_within(x)) for i, x in enumerate(wires, len(box)) if x.within]
    limits = np.tile(ENTIRE, (len(meanings), 1))
    limits[: len(box)] = box
    for i, lo, hi in spans:
        limits[i] = max(limits[i, 0], lo), min(limits[i, 1], hi)
    limited = sorted({i for i, _, _ in spans})
    plain = domain.ranges.plain([meanings[i] for i in limited])
    for i, (least, most) in zip(limited, plain, strict=True):
        lo, hi = limits[i]
        if not (lo <= least and most <= hi) and not domain.ranges.holds(meanings[i], lo, hi):
            raise ProofError(f"Wire {i} is not proved to stay in the range of its blocks.")
    return limits


def flows(layout: Layout, claims: Claims) -> Iterator[Flow]:
    """Carry the errors to the outputs in all the certificate's cases, a few at a time."""
    circuit, limits, meanings = layout[:3]
    if (len(claims.splits) + 1) * limits.size > _MOST_CASE_NUMBERS:
        raise ProofError("The certificate has too many cases.")
    cases = np.empty((len(claims.splits) + 1, *limits.shape))
    cases[0] = limits
    for new, (case, wire, point) in enumerate(claims.splits, 1):
        if not (0 <= case < new and 0 <= wire < len(limits) and np.isfinite(point)):
            raise ProofError(f"Split {new} names no case, no wire or no finite point.")
        # A wire's `within` may leave a point outside its case. The two parts still cover that.
        point = min(max(point, cases[case, wire, 0]), cases[case, wire, 1])
        cases[new] = cases[case]
        cases[case, wire, 1] = cases[new, wire, 0] = point
    meant = [i for i, wire in enumerate(claims.wires, circuit.inputs) if wire.meaning is not None]
    tape = compile_tape([meanings[i] for i in meant])
    step = max(1, _NUMBERS_A_BATCH // (len(limits) * (len(circuit.outputs) + 5)))
    for start in range(0, len(cases), step):
        yield propagate(circuit, narrow(cases[start : start + step], circuit.inputs, tape, meant))


def _worst_case(layout: Layout, claims: Claims) -> Floats:
    """Return each output's bound, rounding and share of its allowance, over all the cases."""
    circuit = layout.circuit
    worst = np.zeros((len(circuit.outputs), 3))
    for flow in flows(layout, claims):
        worst[:, :2] = np.maximum(worst[:, :2], flow.totals.max(axis=0))
        if claims.allowances:
            allowed, used = (
                allowed_errors(flow, circuit.outputs, claims.allowances),
                flow.totals.sum(axis=2),
            )
            with np.errstate(all="ignore"):
                shares = np.where(allowed > 0, outward.up(outward.up(used) / allowed), np.inf)
            worst[:, 2] = np.maximum(worst[:, 2], np.where(used == 0, 0, shares).max(axis=0))
    return worst

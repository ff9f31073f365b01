"""Checking a shape, on the exact graph of the stored network."""

from __future__ import annotations

import math
import sys
from itertools import pairwise

from flint import arb, fmpq

from epsnet.certificate.claims import Claims
from epsnet.certificate.models.replay import Reduced
from epsnet.certificate.sides import before_shift
from epsnet.checker.arithmetic.formulas import constant_range
from epsnet.checker.arithmetic.intervals import NIL, Interval
from epsnet.checker.arithmetic.region import Region
from epsnet.checker.arithmetic.rows import rows_of
from epsnet.checker.claims import check_claims
from epsnet.checker.composition.deviation import Curve
from epsnet.checker.composition.polylines import Polyline, exact, trace
from epsnet.checker.patterns import has_shape
from epsnet.errors import InputError, ProofError
from epsnet.formula import algebra
from epsnet.formula.problem import Problem
from epsnet.formula.read.parser import parse_formula
from epsnet.formula.shape import MOST_POINTS, NEARNESS, WORDS, Shape
from epsnet.network.network import Network
from epsnet.precision import precision

_BITS = 128


def check_shape(
    problem: Problem, network: Network, shape: Shape, bound: float, reduced: Reduced | None = None
) -> None:
    """Prove each demand, or raise ProofError. `bound` is at least the network's error.

    `reduced` is what `check_claims` has returned.
    """
    if reduced is not None:
        if shape.side and any(reduced.gaps):
            raise ProofError("A side is proved only of a model that is reduced exactly.")
        problem = reduced.problem
    if shape.along or {len(problem.box), len(problem.written), network.inputs, network.outputs} != {
        1
    }:
        raise ProofError("A shape needs one formula in one variable.")
    if any(layer.activation not in (None, "relu") for layer in network.layers):
        raise ProofError("A shape is proved only of a ReLU network.")
    with precision(_BITS):
        region = Region(problem.box)
        (target,) = region.define(problem.written)
        line = _graph(network, region.sides[0])
        slopes = [(at_b - at_a) / (b - a) for (a, at_a), (b, at_b) in pairwise(line)]
        if any(shape.slope * slope < 0 for slope in slopes):
            raise ProofError(f"The network is not {WORDS['slope'][shape.slope < 0]}.")
        if any(shape.bend * (after - before) < 0 for before, after in pairwise(slopes)):
            raise ProofError(f"The network is not {WORDS['bend'][shape.bend < 0]}.")
        if shape.through:
            _check_points(
                line, shape, region, fmpq(*NEARNESS[network.dtype.name].as_integer_ratio())
            )
        # A band around this line has the network for one edge, and lies to one side of it.
        middle = [(x, y - shape.side * exact(bound)) for x, y in line]
        if shape.side and not Curve(target).stays_within(middle, arb(bound)):
            side = WORDS["side"][shape.side < 0]
            raise ProofError(f"The network is not proved to stay {side} the formula.")


def check_in_several(
    problem: Problem, network: Network, shape: Shape, claims: Claims, reduced: Reduced | None
) -> None:
    """As `check_shape`, in several variables. `check_claims` must have accepted the claims."""
    if shape.through or network.outputs != 1:
        raise ProofError("A shape needs one formula, and its points one formula in one variable.")
    signs = claims.signs_lacking(shape.signs(problem.box.names))
    with precision(_BITS):
        sides = Region(problem.box).sides
        if (shape.bend or any(signs)) and not has_shape(network, sides, signs, shape.bend):
            words = Shape(shape.slope, shape.bend, along=shape.along).words
            raise ProofError(f"The network is not proved to be {' and '.join(words)}.")
    if shape.side:
        if reduced is not None and any(reduced.gaps):
            raise ProofError("A side is proved only of a model that is reduced exactly.")
        inner, stated = before_shift(network, claims, shape.side)
        plain = problem if reduced is None else reduced.problem
        try:
            check_claims(plain, inner, stated, [sys.float_info.max])
        except ProofError as error:
            side = WORDS["side"][shape.side < 0]
            raise ProofError(f"The network is not proved to stay {side} the formula.") from error


def _graph(network: Network, side: Interval) -> Polyline:
    ends = list(side.floats)
    if not -math.inf < ends[0] < ends[1] < math.inf:
        raise ProofError("The range is one point, or has no finite ends.")
    return trace(rows_of(network), 0, ends)


def _values(line: Polyline, lo: fmpq, hi: fmpq) -> list[fmpq]:
    """Return the heights at both ends of each piece's part from lo to hi."""
    return [
        at_a + (at_b - at_a) * (x - a) / (b - a)
        for (a, at_a), (b, at_b) in pairwise(line)
        if a <= hi and lo <= b
        for x in (max(a, lo), min(b, hi))
        if lo <= hi
    ]


def _check_points(line: Polyline, shape: Shape, region: Region, nearness: fmpq) -> None:
    if len(shape.through) > MOST_POINTS:
        raise ProofError(f"A shape has at most {MOST_POINTS} points.")
    start, stop = region.ends[0]
    inside = _values(line, constant_range(start).hi.fmpq(), constant_range(stop).lo.fmpq())
    allowed = nearness * max(map(abs, inside), default=0)
    for texts in shape.through:
        failure = ProofError(f"The network is not proved to pass through ({', '.join(texts)}).")
        try:
            x, y = region.define([parse_formula(text, ()) for text in texts])
        except InputError:
            raise failure from None
        place, height = constant_range(x), constant_range(y)
        margins = algebra.add([(x, 1), (start, -1)]), algebra.add([(stop, 1), (x, -1)])
        if not (height.bounded and all(constant_range(margin).lo >= NIL for margin in margins)):
            raise failure
        values = _values(line, place.lo.fmpq(), place.hi.fmpq())
        if max(max(values) - height.lo.fmpq(), height.hi.fmpq() - min(values)) > allowed:
            raise failure

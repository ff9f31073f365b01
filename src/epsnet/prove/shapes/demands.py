"""Proving a shape of the function that a network's stored weights define."""

from __future__ import annotations

from bisect import bisect_right
from fractions import Fraction
from itertools import pairwise

import numpy as np

from epsnet.enclose import interval as iv
from epsnet.enclose import outward
from epsnet.enclose.interval import INF, Floats, Ints, get
from epsnet.enclose.tape import enclose, expand
from epsnet.errors import InputError, ProofError
from epsnet.formula import algebra
from epsnet.formula.evaluate import compile_tape, enclose_constant
from epsnet.formula.expression import Expr
from epsnet.formula.problem import Problem
from epsnet.formula.read.parser import parse_formula
from epsnet.formula.shape import MOST_POINTS, NEARNESS, WORDS, Shape
from epsnet.kernels.jit import kernel
from epsnet.network.network import Network
from epsnet.prove.composition.pieces import Pieces, exact_lines, find_pieces
from epsnet.prove.formulas.domain import Domain
from epsnet.prove.subdivision.maxima import (
    Best,
    Look,
    Objective,
    Parts,
    maximise,
)

_SPARE_SPANS, _SPANS_A_PIECE, _SPANS_A_ROUND = 400_000, 200, 1 << 16
#: Corners (x, y) from left to right, with straight lines between.
Corners = list[tuple[Fraction, Fraction]]


def prove_shape(problem: Problem, network: Network, shape: Shape, domain: Domain) -> None:
    """Prove each demand on the whole range, taking the weights as exact, or raise ProofError."""
    if shape.along or {len(problem.box), len(problem.targets), network.inputs, network.outputs} != {
        1
    }:
        raise ProofError("A shape needs one formula in one variable.")
    if any(layer.activation not in (None, "relu") for layer in network.layers):
        raise ProofError("A shape is proved only of a ReLU network.")
    lo, hi = problem.box.outer[0].tolist()
    if not lo < hi or len(shape.through) > MOST_POINTS:
        raise ProofError(f"A shape needs a range of some width, and at most {MOST_POINTS} points.")
    corners = _corners(network, lo, hi)
    slopes = [(at_b - at_a) / (b - a) for (a, at_a), (b, at_b) in pairwise(corners)]
    bends = [Fraction(0), *(after - before for before, after in pairwise(slopes))]
    for demand, sign, changes in (("slope", shape.slope, slopes), ("bend", shape.bend, bends)):
        for (x, _), change in zip(corners, changes, strict=False):
            if sign * change < 0:
                place = problem.box.describe(np.array([float(x)]))
                raise ProofError(f"The network is not {WORDS[demand][sign < 0]} at {place}.")
    if shape.through:
        _prove_points(corners, shape, domain, NEARNESS[network.dtype.name])
    if shape.side:
        _prove_side(problem, find_pieces(network.layers, lo, hi), shape.side)


def exact_points(shape: Shape, domain: Domain) -> list[tuple[Expr, Expr]]:
    """Prove that the points exist and lie in the range, or raise InputError."""
    points = []
    for texts in shape.through:
        written = [parse_formula(text, ()) for text in texts]
        domain.require(written, finite=True)
        x, y = algebra.normalise(written)
        for end, sign in zip(domain.box.ends[0], (1, -1), strict=True):
            if not _exact_range(algebra.add([(x, sign), (end, -sign)]))[0] >= 0:
                raise InputError(
                    f"The point at {texts[0]} is not proved to lie in the range. To pass through "
                    "an end, write it as the range does."
                )
        points.append((x, y))
    return points


def _exact_range(constant: Expr) -> tuple[Fraction, Fraction]:
    if constant.op == "const":
        return Fraction(constant.data[0]), Fraction(constant.data[0])
    lo, hi = enclose_constant(constant)
    if not -INF < lo <= hi < INF:
        raise InputError("A point of through overflows. Give a smaller one.")
    return Fraction(lo), Fraction(hi)


def _corners(network: Network, lo: float, hi: float) -> Corners:
    lines = [
        [Fraction(int(q.p), int(q.q)) for q in line] for line in exact_lines(network.layers, lo, hi)
    ]
    lines.append([Fraction(hi), *lines[-1][1:]])
    return [(x, intercept + slope * x) for x, intercept, slope in lines]


def _extremes(corners: Corners, lo: Fraction, hi: Fraction) -> list[Fraction]:
    """List values from lo to hi, among which are the least and the greatest."""
    values = [y for x, y in corners if lo <= x <= hi]
    for x in (lo, hi):
        after = bisect_right(corners, x, 1, len(corners) - 1, key=lambda corner: corner[0])
        (a, at_a), (b, at_b) = corners[after - 1 : after + 1]
        values.append(at_a + (at_b - at_a) * (x - a) / (b - a))
    return values


def _prove_points(corners: Corners, shape: Shape, domain: Domain, nearness: Fraction) -> None:
    try:
        ranges = [(_exact_range(x), _exact_range(y)) for x, y in exact_points(shape, domain)]
    except InputError as error:
        raise ProofError(f"A point to pass through is unusable. {error}") from None
    lo, hi = map(Fraction, domain.box.inner[0].tolist())
    allowed = nearness * max(map(abs, _extremes(corners, lo, hi))) if lo <= hi else 0
    for (x, y), (places, heights) in zip(shape.through, ranges, strict=True):
        values = _extremes(corners, *places)
        if max(max(values) - heights[0], heights[1] - min(values)) > allowed:
            raise ProofError(f"The network is not proved to pass through ({x}, {y}).")


@kernel
def _least_gaps(
    spans: Floats, ends: Floats, on: Floats, lines: Pieces, line: Ints, side: float, out: Floats
) -> None:
    """Bound side*(line - f) on each span: from below everywhere, then from above somewhere.

    `ends` holds f at both ends, and `on` its Taylor coefficients on the whole span.
    """
    for i in range(len(spans)):
        span, j = get(spans, i), line[i]
        a, b, origin = (span[0], span[0]), (span[1], span[1]), (lines.origins[j], lines.origins[j])
        value, slope, width = get(lines.values, j), get(lines.slopes, j), iv.sub(b, a)
        left = iv.sub(iv.add(value, iv.mul(slope, iv.sub(a, origin))), get(ends[i], 0))
        right = iv.sub(iv.add(value, iv.mul(slope, iv.sub(b, origin))), get(ends[i], 1))
        whole = iv.sub(iv.add(value, iv.mul(slope, iv.sub(span, origin))), get(on[i], 0))
        change = iv.mul(iv.sub(slope, get(on[i], 1)), (0.0, width[1]))
        # The gap leaves its chord by f''/2 * (x - a) * (b - x), for some f'' on the span.
        bulge = iv.mul(get(on[i], 2), (0.0, iv.mul_up(iv.square(width)[1], 0.25)))
        curved = iv.add((min(left[0], right[0]), max(left[1], right[1])), bulge)
        out[i, 0] = -INF
        for gap in (whole, iv.add(left, change), iv.sub(right, change), curved):
            out[i, 0] = max(out[i, 0], gap[0] if side > 0 else -gap[1])
        out[i, 1] = min(left[1], right[1]) if side > 0 else -max(left[0], right[0])


def _prove_side(problem: Problem, pieces: Pieces, side: int) -> None:
    tape, best, count = compile_tape(problem.targets), Best(1, 1), len(pieces.spans)

    def look(parts: Parts) -> Look:
        spans, gaps = parts.boxes[:, 0], np.empty((len(parts.boxes), 2))
        ends = enclose(tape, outward.points(spans).reshape(-1, 1, 2)).reshape(-1, 2, 2)
        series = expand(tape, parts.boxes, 2)[:, 0]
        _least_gaps(spans, ends, series, pieces, parts.notes, float(side), gaps)
        best.note(parts.groups, -gaps[:, 1:])
        return Look(-gaps[:, :1], 0.0, len(spans) + 100)

    objective = Objective(look, lambda: np.zeros((1, 1)), best, _SPANS_A_ROUND)
    parts = Parts(pieces.spans[:, None].copy(), np.zeros(count, np.int64), np.arange(count))
    found = maximise(objective, parts, _SPARE_SPANS + _SPANS_A_PIECE * count)
    if not found.bounds[0, 0] <= 0:
        raise ProofError(
            f"The network is not proved to stay {WORDS['side'][side < 0]} the formula near "
            f"{problem.box.describe(found.weakest.mean(axis=1))}."
        )

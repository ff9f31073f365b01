"""Proving a block with a smooth activation, by Taylor models of its difference from the formula."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.enclose.tape import Tape, expand
from epsnet.errors import ProofError
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import Expr, constant, node, variable
from epsnet.network.layer import Layer
from epsnet.prove.composition.curve import worst_errors
from epsnet.prove.composition.pieces import Pieces
from epsnet.prove.subdivision.maxima import (
    Best,
    Look,
    Objective,
    Parts,
    maximise,
)

#: Large weights cancel in a good fit, and only a high order sees that on spans of useful length.
_ORDER = 8
_MOST_WEIGHTS = 100_000
_MOST_SPANS, _SPANS_A_ROUND = 4000, 1 << 16
#: Turns a range into two figures to maximise, and back.
_OUTWARD = np.array([-1.0, 1.0])


def as_formula(layers: Sequence[Layer]) -> Expr:
    """Write a network of one input and one output as a formula in variable 0."""
    if sum(len(layer.rows.weights) for layer in layers) > _MOST_WEIGHTS:
        raise ProofError(f"A smooth block has more than {_MOST_WEIGHTS} weights.")
    values = [variable(0)]
    for layer in layers:
        sums = []
        for used, weights, bias in layer.rows.sums():
            data = list(map(Fraction, [bias, *weights]))
            sums.append(node("sum", [values[j] for j in used], data) if used else constant(data[0]))
        values = [node(layer.activation, [total]) for total in sums] if layer.activation else sums
    return values[0]


def smooth_errors(block: Expr, function: Expr, edges: Floats, enough: Floats) -> Floats:
    """Bound |block - function| in each cell."""
    zero = Pieces(edges[None, [0, -1]], edges[:1].copy(), np.zeros((1, 2)), np.zeros((1, 2)))
    return worst_errors(
        compile_tape([node("sum", [block, function], [0, 1, -1])]), zero, edges, enough, _ORDER
    )


def taylor_ranges(tape: Tape, spans: Floats, derivative: int) -> tuple[Floats, Floats]:
    """Enclose the value (0) or slope (1) on each span, and at its centre."""
    centres, radii = outward.midpoints(spans)
    at = expand(tape, outward.points(centres)[:, None], _ORDER)[:, 0]
    on = expand(tape, spans[:, None], _ORDER)[:, 0]
    lo, hi = on[:, derivative].T
    power, lower_terms = np.ones(len(spans)), np.zeros(len(spans))
    for k in range(derivative + 1, _ORDER + 1):
        power = outward.up(power * radii)
        factor = outward.up(power * (k if derivative else 1))
        reach = outward.up(lower_terms + outward.up(outward.magnitude(on[:, k]) * factor))
        lo = np.maximum(lo, outward.down(at[:, derivative, 0] - reach))
        hi = np.minimum(hi, outward.up(at[:, derivative, 1] + reach))
        lower_terms = outward.up(lower_terms + outward.up(outward.magnitude(at[:, k]) * factor))
    return np.stack([lo, hi], axis=1), at[:, derivative]


def cell_ranges(
    formula: Expr, cells: Floats, derivative: int, aims: Floats | None = None
) -> Floats:
    """Enclose a formula's value or slope in each cell, with room for a checker to confirm it.

    `aims` are ranges to try for. They are returned as they are, if all are proved.
    """
    tape, best = compile_tape([formula]), Best(len(cells), 2)

    def look(parts: Parts) -> Look:
        found, central = taylor_ranges(tape, parts.boxes[:, 0], derivative)
        best.note(parts.groups, central * _OUTWARD)
        return Look(found * _OUTWARD, 0.0, len(found) + 50)

    def goals() -> Floats:
        # A span is fine once it adds little to what is seen at points.
        seen = best.values
        room = 0.2 * seen.sum(axis=1) + 2e-3 * seen.max(axis=1) + 1e-9 * np.abs(seen).max()
        loose: Floats = np.fmin(seen + np.abs(room)[:, None], np.inf)
        return loose if aims is None else aims * _OUTWARD

    parts = Parts(cells[:, None].copy(), np.arange(len(cells)), np.zeros(len(cells)))
    work = _MOST_SPANS * (1 if aims is None else 8)
    found = maximise(Objective(look, goals, best, _SPANS_A_ROUND), parts, work).bounds
    if aims is not None:
        return aims if (found <= goals()).all() else cell_ranges(formula, cells, derivative)
    room = 0.01 * found.sum(axis=1) + 1e-12 * np.abs(found).max() + 1e-300
    return outward.widen(found * _OUTWARD, room)

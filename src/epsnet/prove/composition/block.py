"""Proving one block: a part of the network that is a function of one wire."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from epsnet.enclose import outward
from epsnet.enclose.interval import Floats, Ints
from epsnet.enclose.tape import enclose
from epsnet.errors import ProofError
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import Expr
from epsnet.network.activations import NAMES
from epsnet.network.layer import Layer
from epsnet.prove.composition.curve import overlaps, worst_errors
from epsnet.prove.composition.pieces import Pieces, find_pieces
from epsnet.prove.composition.smooth_block import as_formula, cell_ranges, smooth_errors
from epsnet.prove.composition.zigzags import nearest_polynomial
from epsnet.prove.rounding.execution import run_layers

#: The columns of a block's table, which has a row per cell.
VALUE_LO, VALUE_HI, SLOPE_LO, SLOPE_HI, ERROR, ROUNDING = range(6)
#: Bounds are stated this much above what was proved, so that other arithmetic can confirm them.
SLACK = 1 + 2.0**-20


def widen_values(table: Floats, plain: Floats) -> None:
    """Turn a table's values from the block's into the function's, which `plain` also encloses."""
    inner = table[1:-1]
    inner[:, VALUE_LO] = np.maximum(outward.down(inner[:, VALUE_LO] - inner[:, ERROR]), plain[:, 0])
    inner[:, VALUE_HI] = np.minimum(outward.up(inner[:, VALUE_HI] + inner[:, ERROR]), plain[:, 1])


def block_rounding(layers: Sequence[Layer], edges: Floats) -> Floats:
    """Bound, in each cell, what running the block in its dtype adds for an exact argument."""
    return run_layers(layers, outward.between(edges)[:, None]).roundings[:, 0]


def _hulls(cell: Ints, intervals: Floats, cells: int) -> Floats:
    lo, hi = np.full(cells, np.inf), np.full(cells, -np.inf)
    np.minimum.at(lo, cell, intervals[:, 0])
    np.maximum.at(hi, cell, intervals[:, 1])
    return np.stack([lo, hi], axis=1)


def _shape(pieces: Pieces, edges: Floats) -> Floats:
    """Enclose the pieces' values and slopes in each cell."""
    piece, cell, spans = overlaps(pieces, edges)
    offsets = spans - pieces.origins[piece, None]
    offsets = np.stack([outward.down(offsets[:, 0]), outward.up(offsets[:, 1])], axis=1)
    rises = (offsets[:, :, None] * pieces.slopes[piece, None, :]).reshape(-1, 4)
    lo = outward.down(pieces.values[piece, 0] + outward.down(rises.min(axis=1)))
    hi = outward.up(pieces.values[piece, 1] + outward.up(rises.max(axis=1)))
    values = np.stack([lo, hi], axis=1)
    return np.hstack(
        [_hulls(cell, part, len(edges) - 1) for part in (values, pieces.slopes[piece])]
    )


def _aims(ranges: Floats | None, slope_error: float = 0.0) -> tuple[Floats | None, Floats | None]:
    if ranges is None:
        return None, None
    return ranges[1:-1, :SLOPE_LO], ranges[:, SLOPE_LO:] + np.array([slope_error, -slope_error])


def prove_block(
    layers: Sequence[Layer],
    function: Expr,
    edges: Floats,
    enough: Floats,
    ranges: Floats | None = None,
) -> Floats:
    """Return a block's table against `function`, a normal form in variable 0.

    Each row holds, for one cell, the function's values, the block's slopes, its error and its
    rounding. The two outer cells have only slopes and rounding. An error is reported as `enough`
    where it is proved to be no more, and so are any `ranges` stated for the first four columns.
    """
    table = np.zeros((len(edges) - 1, 6))
    inner, (values, slopes) = edges[1:-1], _aims(ranges)
    with np.errstate(over="ignore", invalid="ignore"):
        if is_smooth(layers):
            block = as_formula(layers)
            table[1:-1, :SLOPE_LO] = cell_ranges(function, outward.between(inner), 0, values)
            table[:, SLOPE_LO:ERROR] = cell_ranges(block, outward.between(edges), 1, slopes)
            errors = smooth_errors(block, function, inner, enough)
            table[1:-1, ERROR] = np.where(errors <= enough, enough, errors * SLACK)
        else:
            pieces, tape = find_pieces(layers, edges[0], edges[-1]), compile_tape([function])
            table[:, :ERROR] = _shape(pieces, edges)
            errors = worst_errors(tape, pieces, inner, enough, order=3)
            table[1:-1, ERROR] = np.where(errors <= enough, enough, errors * SLACK)
            widen_values(table, enclose(tape, outward.between(inner)[:, None])[:, 0])
        table[:, ROUNDING] = block_rounding(layers, edges)
    return table


def prove_polynomial_block(
    layers: Sequence[Layer],
    function: Expr,
    edges: Floats,
    enough: Floats,
    ranges: Floats | None = None,
    seams: Sequence[float] = (),
) -> Floats:
    """Return the same table, by way of the polynomial that the block's zigzag squares spell.

    It may spell another between each two `seams`, which rise and lie within the inner cells.
    """
    table, inner = np.zeros((len(edges) - 1, 6)), edges[1:-1]
    table[:, SLOPE_LO], table[:, SLOPE_HI] = np.inf, -np.inf
    with np.errstate(over="ignore", invalid="ignore"):
        table[1:-1, :SLOPE_LO] = cell_ranges(function, outward.between(inner), 0, _aims(ranges)[0])
        for lo, hi in pairwise([float(edges[0]), *seams, float(edges[-1])]):
            near = nearest_polynomial(layers, lo, hi)
            cells, cuts = _met(edges, lo, hi)
            aims = _aims(ranges, near.slope_error)[1]
            slopes = cell_ranges(
                near.polynomial, outward.between(cuts), 1, None if aims is None else aims[cells]
            )
            slopes = outward.widen(slopes, np.full(len(slopes), near.slope_error))
            table[cells, SLOPE_LO] = np.minimum(table[cells, SLOPE_LO], slopes[:, 0])
            table[cells, SLOPE_HI] = np.maximum(table[cells, SLOPE_HI], slopes[:, 1])
            table[cells, ROUNDING] = np.maximum(table[cells, ROUNDING], near.rounding)
            cells, cuts = _met(inner, lo, hi)
            left = (enough[cells] - near.error).clip(0) / SLACK
            errors = outward.up(smooth_errors(near.polynomial, function, cuts, left) + near.error)
            errors = np.where(errors <= enough[cells], enough[cells], errors * SLACK)
            table[cells + 1, ERROR] = np.maximum(table[cells + 1, ERROR], errors)
    return table


def _met(edges: Floats, lo: float, hi: float) -> tuple[Ints, Floats]:
    """The cells that reach into lo:hi, and their edges within it."""
    cells = np.flatnonzero((edges[:-1] < hi) & (lo < edges[1:]))
    return cells, edges[cells[0] : cells[-1] + 2].clip(lo, hi)


def is_smooth(layers: Sequence[Layer]) -> bool:
    activations = {NAMES.get(each) for layer in layers for each in layer.groups}
    if "relu" in activations and len(activations) > 1:
        raise ProofError("A block mixes ReLU with a smooth activation.")
    return bool(activations - {"relu"})

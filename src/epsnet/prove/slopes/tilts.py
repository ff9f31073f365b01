"""Bounding a block's tilt: how far its stored slope is from that of its function.

The two are taken at different places, since the stored argument strays from the exact one.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from epsnet.certificate.claims import Wire
from epsnet.enclose import outward
from epsnet.enclose.interval import Floats, Interval
from epsnet.enclose.tape import Tape, expand
from epsnet.formula import algebra
from epsnet.formula.branches import as_fmpq, branches_of
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import Expr, node, variable, variables_of
from epsnet.network.layer import Layer
from epsnet.prove.composition.block import is_smooth
from epsnet.prove.composition.pieces import exact_lines, find_pieces
from epsnet.prove.composition.smooth_block import as_formula, taylor_ranges
from epsnet.prove.composition.zigzags import nearest_polynomial
from epsnet.prove.subdivision.maxima import Best, Look, Objective, Parts, maximise

#: A tilt is found to within the first share, and stated higher by the second, for the checker.
_GAP, _ROOM, _SMOOTH_ROOM = 0.004, 1.01, 1.04
#: It is also stated higher by this share of the slope, below which all is rounding.
_NOISE = 1e-13
_SPARE_SPANS, _SPANS_A_PART, _SPANS_A_ROUND = 20_000, 30, 1 << 15


def block_function(step: Expr) -> Expr:
    return algebra.normalise([step], {variable(*variables_of(step)): variable(0)})[0]


@np.errstate(all="ignore")
def prove_tilts(wire: Wire, layers: Sequence[Layer], strays: Floats, enough: Floats) -> Floats:
    """Bound |block'(s) - function'(v)|, for v in each inner cell and s within its stray of v.

    Finitely many v and s are left out. A tilt is reported as `enough` if it is no more.
    """
    job, room = (block_function(wire.step), np.array(wire.edges), strays, enough), _SMOOTH_ROOM
    if wire.polynomial:
        found = np.zeros(len(strays))
        for ends in pairwise([wire.edges[0], *wire.seams, wire.edges[-1]]):
            near = nearest_polynomial(layers, *ends)
            found = np.maximum(found, _smooth(near.polynomial, near.slope_error, ends, *job))
    elif is_smooth(layers):
        found = _smooth(as_formula(layers), 0.0, (wire.edges[0], wire.edges[-1]), *job)
    else:
        found, room = _piecewise(layers, *job), _ROOM
    return np.where(found <= enough, enough, found * room)


def _highest(
    figures: Callable[[Parts], tuple[Floats, Floats]], parts: Parts, enough: Floats
) -> Floats:
    """`figures` bounds a figure on each part, and guesses the most that no halving takes away."""
    best, aims = Best(len(enough), 1), enough[:, None]

    def look(some: Parts) -> Look:
        upper, seen = figures(some)
        best.note(some.groups, np.fmin(seen, np.inf)[:, None])
        return Look(upper[:, None], 0.0, len(upper) + 100)

    def goals() -> Floats:
        return np.where(best.values > aims, best.values * (1 + _GAP), aims)

    work = _SPARE_SPANS + _SPANS_A_PART * len(parts.boxes)
    found = maximise(Objective(look, goals, best, _SPANS_A_ROUND, few=200), parts, work)
    return np.maximum(found.bounds[:, 0], 0.0)


def _distance(a: Floats, b: Floats) -> Floats:
    apart = outward.up(np.maximum(a[:, 1] - b[:, 0], b[:, 1] - a[:, 0]))
    distance: Floats = outward.up(apart + _NOISE * outward.magnitude(b))
    return distance


def _piecewise(
    layers: Sequence[Layer], function: Expr, edges: Floats, strays: Floats, enough: Floats
) -> Floats:
    pieces, cells = find_pieces(layers, edges[0], edges[-1]), outward.between(edges[1:-1])
    branches, tilts = branches_of(function, edges[1], edges[-2]), np.zeros(len(cells))
    starts = [line[0] for line in exact_lines(layers, *edges[[0, -1]])] if not strays.all() else []
    for start, stop, formula in branches:
        ends = outward.enclose_rational(start)[0], outward.enclose_rational(stop)[1]
        found = []
        for cell in np.flatnonzero((cells[:, 0] < ends[1]) & (ends[0] < cells[:, 1])):
            span = cells[cell].clip(*ends)
            reach = outward.widen(span, strays[cell])
            first = int(np.searchsorted(pieces.spans[:, 1], reach[0], "left"))
            last = int(np.searchsorted(pieces.spans[:, 0], reach[1], "right"))
            if not strays[cell]:
                # A piece that only touches a branch has no slope there.
                first = max(first, bisect_right(starts, as_fmpq(start)) - 1)
                last = min(last, bisect_left(starts, as_fmpq(stop)))
            spans = outward.widen(pieces.spans[first:last], strays[cell]).clip(*span)
            found.append((spans[:, None], np.full(len(spans), cell), np.arange(first, last)))
        parts, tape = Parts(*map(np.concatenate, zip(*found, strict=True))), compile_tape([formula])

        def figures(some: Parts, tape: Tape = tape) -> tuple[Floats, Floats]:
            spans, own = some.boxes[:, 0], pieces.slopes[some.notes]
            ends = expand(tape, outward.points(spans).reshape(-1, 1, 2), 1)[:, 0, 1]
            seen = np.maximum(_distance(ends[::2], own), _distance(ends[1::2], own))
            slopes, bends = expand(tape, some.boxes, 2)[:, 0, 1:].transpose(1, 0, 2)
            # Between the ends, the slope passes both of theirs by no more than it can turn back.
            back = np.minimum(bends[:, 1], -bends[:, 0]).clip(0)
            back = outward.inflate(2 * back * outward.up(spans[:, 1] - spans[:, 0]), 2)
            back[~np.isfinite(bends).all(axis=1)] = np.inf
            return np.minimum(_distance(slopes, own), outward.up(seen + back)), seen

        if len(parts.boxes):
            tilts = np.maximum(tilts, _highest(figures, parts, enough))
    return tilts


def _smooth(
    block: Expr,
    slack: float,
    ends: Interval,
    function: Expr,
    edges: Floats,
    strays: Floats,
    enough: Floats,
) -> Floats:
    """Compare the two slopes at s, and add how far the function's own can move from s to v.

    Between the two `ends`, the stored slope is within the slack of that of `block`.
    """
    tape, gap = compile_tape([function]), compile_tape([node("sum", [block, function], [0, 1, -1])])

    def figures(parts: Parts) -> tuple[Floats, Floats]:
        spans, stray = parts.boxes[:, 0], strays[parts.groups]
        centres = outward.points(outward.midpoints(spans)[0])
        sizes = []
        for slopes, places in zip(taylor_ranges(gap, spans, 1), (spans, centres), strict=True):
            series = outward.magnitude(expand(tape, outward.widen(places, stray)[:, None], 2)[:, 0])
            moved = np.where(stray > 0, 2 * series[:, 2] * stray, 0.0)
            noise = np.where(np.isfinite(series[:, 1]), _NOISE * series[:, 1], 0.0)
            sizes.append(outward.inflate(outward.magnitude(slopes) + moved + slack + noise, 5))
        return sizes[0], sizes[1]

    cells = outward.between(edges[1:-1])
    spans = np.where(strays[:, None] > 0, outward.widen(cells, strays), cells).clip(*ends)
    met = np.flatnonzero(spans[:, 0] < spans[:, 1])
    return _highest(figures, Parts(spans[met, None], met, met), enough)

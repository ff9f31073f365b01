"""Checking a block's tilts: how far its stored slope at s is from its function's slope at v."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from functools import cache
from itertools import pairwise

from flint import arb, arb_mat, fmpq

from epsnet.certificate.claims import Tilts, Wire
from epsnet.checker.arithmetic.formulas import Formula
from epsnet.checker.arithmetic.intervals import NIL, REALS, ZERO, Interval, above
from epsnet.checker.arithmetic.search import settle
from epsnet.checker.arithmetic.series import Function, chebyshev_points
from epsnet.checker.composition.polylines import exact, trace
from epsnet.checker.composition.smooth import written_out
from epsnet.checker.composition.squares import as_polynomial
from epsnet.checker.composition.steps import Block
from epsnet.errors import ProofError
from epsnet.formula import algebra
from epsnet.formula.branches import as_fmpq, branches_of, exact_polyline
from epsnet.formula.expression import Expr, node, variable, variables_of

_DEGREE, _MOST_SPANS = 12, 5000


def _function(wire: Wire) -> Expr:
    return algebra.normalise([wire.step], {variable(*variables_of(wire.step)): variable(0)})[0]


def _is_piecewise(wire: Wire, block: Block) -> bool:
    activations = {row.activation for rows in block.cone for row in rows.values()}
    return not wire.polynomial and activations <= {None, "relu"}


def is_exact(wire: Wire, block: Block) -> bool:
    """Whether the stored map is the wire's function itself, on all the inner cells."""
    lines = exact_polyline(_function(wire), wire.edges[1], wire.edges[-2])
    if lines is None or not _is_piecewise(wire, block):
        return False
    graph = trace(block.cone, block.unit, [wire.edges[1], wire.edges[-2]])
    starts = [start for start, _, _ in lines]
    reached = (lines[bisect_right(starts, t) - 1] for t, _ in graph)
    return {t for t, _ in graph}.issuperset(starts) and all(
        y == intercept + slope * t
        for (t, y), (_, intercept, slope) in zip(graph, reached, strict=True)
    )


def check_tilts(wire: Wire, block: Block, stated: Tilts) -> None:
    """Prove each inner cell's tilt, for v in the cell and s within its stray, or raise."""
    if not len(stated.strays) == len(stated.tilts) == len(wire.errors):
        raise ProofError("Its tilts do not match its cells.")
    stretches: list[_Piecewise | _Smooth]
    if _is_piecewise(wire, block):
        stretches = [_Piecewise(wire, block)]
    else:
        ends = [wire.edges[0], *wire.seams, wire.edges[-1]]
        stretches = [_Smooth(wire, block, lo, hi) for lo, hi in pairwise(ends)]
    for (a, b), stray, tilt in zip(pairwise(wire.edges[1:-1]), *stated[1:], strict=True):
        if not all(x.follows(exact(a), exact(b), exact(stray), arb(tilt)) for x in stretches):
            raise ProofError(
                f"Its slope is not proved to be within {tilt:.6g} of its function's "
                f"between {a:.6g} and {b:.6g}."
            )


class _Piecewise:
    def __init__(self, wire: Wire, block: Block) -> None:
        self._graph = trace(block.cone, block.unit, [wire.edges[0], wire.edges[-1]])
        self._corners = [t for t, _ in self._graph]
        self._branches = [
            (as_fmpq(start), as_fmpq(stop), Formula(formula))
            for start, stop, formula in branches_of(_function(wire), wire.edges[1], wire.edges[-2])
        ]

    def follows(self, lo: fmpq, hi: fmpq, stray: fmpq, tilt: arb) -> bool:
        """Each piece is compared with each branch that it comes within the stray of."""
        for start, stop, formula in self._branches:
            start, stop = max(start, lo), min(stop, hi)
            if start < stop:
                first = max(bisect_right(self._corners, start - stray) - 1, 0)
                last = bisect_left(self._corners, stop + stray)
                for (a, at_a), (b, at_b) in pairwise(self._graph[first : last + 1]):
                    slope = Interval.of(arb((at_b - at_a) / (b - a)))
                    if not _near(formula, max(a - stray, start), min(b + stray, stop), slope, tilt):
                        return False
        return True


def _near(formula: Formula, lo: fmpq, hi: fmpq, slope: Interval, tilt: arb) -> bool:
    def refine(span: tuple[fmpq, fmpq]) -> list[tuple[fmpq, fmpq]] | None:
        (a, b), middle = span, (span[0] + span[1]) / 2
        _, slopes, bend = formula.expand(Interval.around(span))
        if (slopes - slope).size <= tilt:
            return []
        if bend.bounded:
            central = formula.expand(Interval.around([middle]))[1] - slope
            if central.size + bend.size * arb(b - a) / 2 <= tilt:
                return []
            if abs(central).lo > tilt:
                return None
        return [(a, middle), (middle, b)]

    return settle([(lo, hi)], refine, _MOST_SPANS)


@cache
def _to_slope_series() -> arb_mat:
    """Map a polynomial's values at the Chebyshev points to the Chebyshev series of its slope."""
    points, orders = chebyshev_points(_DEGREE + 1), range(_DEGREE + 1)
    values = arb_mat([[t.chebyshev_t(k) for k in orders] for t in points])
    # The slope of T_k is 2k times T_(k-1) + T_(k-3) + ..., where T_0 counts half.
    slopes = [[k * (2 if j else 1) * (j < k and (k - j) % 2) for k in orders] for j in orders]
    return arb_mat(slopes) * values.inv()


class _Smooth:
    """A smooth or polynomial block, with its stored argument from lo to hi."""

    def __init__(self, wire: Wire, block: Block, lo: float, hi: float) -> None:
        function, self._slack = _function(wire), NIL
        if wire.polynomial:
            stored, _, near = as_polynomial(block.cone, block.unit, lo, hi)
            self._slack = near.tilt
        else:
            stored, _ = written_out(block.cone, block.unit)
        self._ends = exact(lo), exact(hi)
        self._own = Formula(function)
        self._gap = Function(node("sum", [stored, function], [0, 1, -1]))

    def _steepest_gap(self, a: fmpq, b: fmpq, tilt: arb) -> arb:
        """Let p interpolate the gap. By Rolle's theorem p' interpolates its slope, at n points.

        On [-1, 1] that errs by at most (n + 1) * 2**n times the next Taylor coefficient.
        """
        radius, growth = arb((b - a) / 2), (_DEGREE + 1) * 4**_DEGREE
        found = self._gap.interpolated(arb((a + b) / 2), radius, _DEGREE, tilt * radius / growth)
        if found is None:
            return self._gap.formula.expand(Interval.around([a, b]))[1].size
        series = (_to_slope_series() * found[0]).entries()
        return above(sum(map(abs, series), found[1] * growth) / radius)

    def follows(self, lo: fmpq, hi: fmpq, stray: fmpq, tilt: arb) -> bool:
        """Compare the two slopes at s, and add how far the function's own can move from s to v."""

        def refine(span: tuple[fmpq, fmpq]) -> list[tuple[fmpq, fmpq]]:
            a, b = span
            bend = self._own.expand(Interval.around([a - stray, b + stray]))[2] if stray else ZERO
            left = tilt - self._slack - bend.size * arb(stray)
            if bend != REALS and left > NIL and self._steepest_gap(a, b, tilt) <= left:
                return []
            return [(a, (a + b) / 2), ((a + b) / 2, b)]

        whole = max(lo - stray, self._ends[0]), min(hi + stray, self._ends[1])
        return settle([whole] * (whole[0] < whole[1]), refine, _MOST_SPANS)

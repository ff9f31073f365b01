"""The two kinds of wire, matched with the stored weights: affine maps and blocks."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import NamedTuple

from flint import arb

from epsnet.certificate.claims import Wire
from epsnet.checker.arithmetic.formulas import constant_range
from epsnet.checker.arithmetic.intervals import NIL, ZERO, Interval
from epsnet.checker.arithmetic.rows import Cone, Row, roundings
from epsnet.checker.composition.deviation import Curve
from epsnet.checker.composition.polylines import exact, trace
from epsnet.checker.composition.smooth import stated_cells, written_out
from epsnet.checker.composition.squares import as_polynomial
from epsnet.errors import ProofError
from epsnet.formula import algebra
from epsnet.formula.expression import Expr, variable


class Local(NamedTuple):
    """What one wire does in one case."""

    #: By source: the slopes of the stored map's chords.
    slopes: dict[int, Interval]
    #: How far the stored map is from the exact one, at the exact sources.
    error: arb
    #: How far the computed map is from the stored one, at the computed sources.
    rounding: arb


class Affine:
    """A wire that is one stored row. `sources` gives the wire in each column that the row reads."""

    def __init__(self, step: Expr, row: Row, sources: Mapping[int, int]) -> None:
        offset, shares = algebra.linear_parts(algebra.normalise([step])[0])
        if row.activation is not None or any(term.op != "var" for term in shares):
            raise ProofError("It is not affine.")
        self._row, self._sources = row, sources
        self._offset = constant_range(offset)
        self._shares = {term.data[0]: constant_range(share) for term, share in shares.items()}
        self._weights = {sources[i]: Interval.of(weight) for i, weight in row.weights.items()}
        self._bias_gap = Interval.of(row.bias) - self._offset
        self._gaps = {
            i: self._weights.get(i, ZERO) - self._shares.get(i, ZERO)
            for i in self._weights | self._shares
        }

    def value(self, values: Sequence[Interval]) -> Interval:
        return sum((share * values[i] for i, share in self._shares.items()), self._offset)

    def solve(self, own: Interval, values: Sequence[Interval]) -> dict[int, Interval]:
        """Enclose each source, given the wire's own values."""
        terms = [share * values[i] for i, share in self._shares.items()]
        before = list(accumulate(terms, initial=self._offset))
        after = list(accumulate(reversed(terms), initial=ZERO))[::-1]
        return {
            i: (own - before[k] - after[k + 1]) / share
            for k, (i, share) in enumerate(self._shares.items())
            if abs(share).lo > NIL
        }

    def local(self, values: Sequence[Interval], reaches: Sequence[Interval]) -> Local:
        error = sum((gap * values[i] for i, gap in self._gaps.items()), self._bias_gap)
        operands = {column: reaches[i] for column, i in self._sources.items()}
        return Local(self._weights, error.size, self._row.run(operands)[1])


def _hull(parts: Sequence[Interval]) -> Interval:
    return Interval(min(map(itemgetter(0), parts)), max(map(itemgetter(1), parts)))


def _relu_cells(
    wire: Wire, function: Expr, cone: Cone, source: int
) -> Iterator[tuple[Interval, Interval]]:
    """Prove each cell's error, and yield the function's values and the block's slopes there."""
    if wire.ranges:
        raise ProofError("It states ranges, which only a smooth or polynomial block has.")
    edges, curve = wire.edges, Curve(function)
    line = trace(cone, source, list(edges))
    marks = [bisect_left(line, exact(edge), key=itemgetter(0)) for edge in edges]
    for k, (start, stop) in enumerate(pairwise(marks)):
        part, values = line[start : stop + 1], ZERO
        if 0 < k <= len(wire.errors):
            error = arb(wire.errors[k - 1])
            if not curve.stays_within(part, error):
                raise ProofError(
                    f"Its error is not proved to be at most {wire.errors[k - 1]:.6g} "
                    f"between {edges[k]:.6g} and {edges[k + 1]:.6g}."
                )
            values = Interval.around([y for _, y in part]).widened(error)
            values &= curve.on(Interval(arb(edges[k]), arb(edges[k + 1])))
        yield (
            values,
            Interval.around([(at_b - at_a) / (b - a) for (a, at_a), (b, at_b) in pairwise(part)]),
        )


class Block:
    """A wire that is a function of one other. Making one proves each cell's claimed error."""

    def __init__(self, wire: Wire, source: int, cone: Cone, unit: int) -> None:
        edges = list(wire.edges)
        if not 0 < len(wire.errors) == len(edges) - 3 or any(a >= b for a, b in pairwise(edges)):
            raise ProofError("Its cells are malformed.")
        self._source, self._edges = source, [arb(edge) for edge in edges]
        #: Its stored map, as a function of that unit of the layer before the cone.
        self.cone, self.unit = cone, unit
        #: By cell. The exact argument never enters the two outer ones.
        self._errors = [NIL, *map(arb, wire.errors), NIL]
        cells = [Interval(*pair) for pair in pairwise(self._edges)]
        (function,) = algebra.normalise([wire.step], {variable(source): variable(0)})
        if wire.polynomial:
            self._roundings = [NIL] * len(cells)
            for lo, hi in pairwise([edges[0], *wire.seams, edges[-1]]):
                block, slope, near = as_polynomial(cone, unit, lo, hi)
                stated = stated_cells(wire, function, block, slope, near.off, near.tilt, (lo, hi))
                proved: Iterable[tuple[Interval, Interval]] = list(stated)
                for k, (a, b) in enumerate(pairwise(edges)):
                    if a < hi and lo < b:
                        self._roundings[k] = max(self._roundings[k], near.drift)
        elif wire.is_part:
            self._roundings = [NIL] * len(cells)
            proved = _relu_cells(wire, function, cone, unit)
        else:
            self._roundings = [roundings(cone, {unit: cell})[wire.unit] for cell in cells]
            if any(row.activation not in (None, "relu") for rows in cone for row in rows.values()):
                proved = stated_cells(wire, function, *written_out(cone, unit))
            else:
                proved = _relu_cells(wire, function, cone, unit)
        self._values, self._slopes = zip(*proved, strict=True)

    def _cover(self, x: Interval, outer: int = 0) -> slice:
        """Return the fewest cells that cover x. The outer ones take part if `outer` is 1."""
        last = len(self._edges) - 3 + outer
        start = min(max(bisect_right(self._edges, x.lo) - 1, 1 - outer), last)
        stop = min(max(bisect_left(self._edges, x.hi), start + 1), last + 1)
        if x.lo == x.hi == self._edges[start] and start > 1:
            # Either cell covers an edge, so take the one with the smaller error.
            start -= self._errors[start - 1] < self._errors[start]
            stop = start + 1
        return slice(start, stop)

    def value(self, values: Sequence[Interval]) -> Interval:
        return _hull(self._values[self._cover(values[self._source])])

    def solve(self, own: Interval, values: Sequence[Interval]) -> dict[int, Interval]:
        """Drop the cells at either end in which the wire cannot have its values."""
        cover = self._cover(values[self._source])
        first, last = cover.start, cover.stop - 1
        while first < last and (self._values[first] & own).empty:
            first += 1
        while first < last and (self._values[last] & own).empty:
            last -= 1
        return {self._source: Interval(self._edges[first], self._edges[last + 1])}

    def local(self, values: Sequence[Interval], reaches: Sequence[Interval]) -> Local:
        reach = reaches[self._source]
        if not self._edges[0] <= reach.lo <= reach.hi <= self._edges[-1]:
            raise ProofError("Error and rounding may carry a block's argument out of its cells.")
        error, cover = max(self._errors[self._cover(values[self._source])]), self._cover(reach, 1)
        return Local({self._source: _hull(self._slopes[cover])}, error, max(self._roundings[cover]))

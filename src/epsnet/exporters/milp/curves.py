"""Continuous piecewise-linear functions, and sums of them, in exact rational arithmetic."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import accumulate, groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from flint import fmpq

#: An `fmpq`.
Exact: TypeAlias = Any
Span: TypeAlias = tuple[Exact, Exact]
ZERO, ONE = fmpq(0), fmpq(1)


def exact(number: float | Fraction) -> Exact:
    return fmpq(*number.as_integer_ratio())


def fraction(number: Exact) -> Fraction:
    return Fraction(int(number.p), int(number.q))


def power_above(size: Exact) -> Exact:
    """A power of two that is above a positive number, and less than 4 times it."""
    return fmpq(2) ** (size.p.bit_length() - size.q.bit_length() + 1)


class Curve(NamedTuple):
    """t -> slope*t + the sum of turn*max(t - place, 0). The kinks are (place, turn), in order."""

    slope: Exact
    kinks: tuple[tuple[Exact, Exact], ...] = ()

    def at(self, points: Iterable[Exact]) -> list[Exact]:
        places = [place for place, _ in self.kinks]
        slopes = self.slopes()
        levels = list(accumulate((-turn * place for place, turn in self.kinks), initial=ZERO))
        return [levels[k] + slopes[k] * t for t in points for k in [bisect_right(places, t)]]

    def slopes(self) -> list[Exact]:
        return list(accumulate((turn for _, turn in self.kinks), initial=self.slope))

    def corners(self, lo: Exact, hi: Exact) -> list[Exact]:
        return [lo, *(place for place, _ in self.kinks if lo < place < hi), hi]

    def image(self, lo: Exact, hi: Exact) -> Span:
        values = self.at(self.corners(lo, hi))
        return min(values), max(values)

    def on(self, lo: Exact, hi: Exact) -> tuple[Exact, Curve]:
        """Return a constant and a curve with no kinks outside lo:hi. There they add up to this."""
        before = [(place, turn) for place, turn in self.kinks if place <= lo]
        slope = sum((turn for _, turn in before), self.slope)
        kinks = tuple(kink for kink in self.kinks if lo < kink[0] < hi)
        return sum((-turn * place for place, turn in before), ZERO), Curve(slope, kinks)

    def scaled(self, factor: Exact) -> Curve:
        return Curve(factor * self.slope, tuple((at, factor * turn) for at, turn in self.kinks))


class Sum(NamedTuple):
    """A constant plus a curve of each of some numbered arguments. No curve is zero."""

    offset: Exact
    curves: dict[int, Curve]


def through(points: Sequence[Exact], values: Sequence[Exact]) -> tuple[Exact, Curve]:
    """Return a constant and a curve that together join some corners, whose points rise."""
    corners = pairwise(zip(points, values, strict=True))
    slopes = [(high - low) / (right - left) for (left, low), (right, high) in corners]
    turns = zip(points[1:], pairwise(slopes), strict=False)
    kinks = tuple((place, after - before) for place, (before, after) in turns if after != before)
    return values[0] - slopes[0] * points[0], Curve(slopes[0], kinks)


def crossings(points: Sequence[Exact], values: Sequence[Exact], outer: Curve) -> list[Exact]:
    """Return the points, and those between them at which the joined values meet a kink."""
    places, found = [place for place, _ in outer.kinks], [points[0]]
    for (left, a), (right, b) in pairwise(zip(points, values, strict=True)):
        met = places[bisect_right(places, min(a, b)) : bisect_left(places, max(a, b))]
        found += sorted(left + (right - left) * (place - a) / (b - a) for place in met)
        found.append(right)
    return found


def combine(terms: Iterable[tuple[Exact, Sum]], offset: Exact = ZERO) -> Sum:
    parts: dict[int, list[Curve]] = {}
    for weight, term in terms:
        if weight:
            offset += weight * term.offset
            for argument, curve in term.curves.items():
                parts.setdefault(argument, []).append(curve.scaled(weight))
    added = ((argument, _added(parts[argument])) for argument in sorted(parts))
    return Sum(offset, {argument: curve for argument, curve in added if curve.slope or curve.kinks})


def _added(curves: Sequence[Curve]) -> Curve:
    if len(curves) == 1:
        return curves[0]
    kinks = sorted((kink for curve in curves for kink in curve.kinks), key=itemgetter(0))
    merged = ((at, sum(turn for _, turn in same)) for at, same in groupby(kinks, itemgetter(0)))
    return Curve(sum(curve.slope for curve in curves), tuple(kink for kink in merged if kink[1]))

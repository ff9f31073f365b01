"""Each step of a well-formed program as a continuous map of real numbers, in exact arithmetic.

What the step computes lies within a stated distance of that map. A proof by composition then
treats the map as it treats a network's stored weights.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from epsnet.certificate.programs.codes import CodeOverflowError, region_starts
from epsnet.certificate.programs.steps import Lookup, Program, Read, Sum, Term
from epsnet.errors import ProofError
from epsnet.formula import algebra
from epsnet.formula.expression import Expr, variable
from epsnet.formula.tables import table

_TWO = Fraction(2)


def above(q: Fraction) -> float:
    try:
        near = float(q)
    except OverflowError:
        raise CodeOverflowError("A table of the program is too steep to be proved.") from None
    return near if near >= q else math.nextafter(near, math.inf)


class Line(NamedTuple):
    """An affine map of wires. In floats, what its sum loses to rounding is not in `slack`."""

    weights: dict[int, float]
    bias: float
    slack: float


def lost_by(term: Term) -> tuple[Fraction, Fraction]:
    """The least and the most that a term's two shifts take from it, in steps of its result."""
    first = Fraction(term.factor) * (1 - _TWO**-term.before) / 2**term.after
    return min(first, Fraction(0)), max(first, Fraction(0)) + 1 - _TWO**-term.after


def line_of(program: Program, wire: int, step: Read | Sum) -> Line:
    unit = _TWO**-step.shift
    if isinstance(step, Read):
        return Line({wire - program.inputs: 1.0}, 0.0, 0.0 if step.is_exact else float(unit))
    weights, least, most = {}, Fraction(step.constant), Fraction(step.constant)
    for term in step.terms:
        exponent = program.shift_of(term.source) - step.shift - term.before - term.after
        weights[term.source] = math.ldexp(term.factor, exponent)
        least, most = least - lost_by(term)[1], most - lost_by(term)[0]
    bias = float((least + most) / 2 * unit)
    return Line(
        weights, bias, above(max(most * unit - Fraction(bias), Fraction(bias) - least * unit))
    )


def reach_of(step: Read) -> tuple[float, float]:
    """An input's range must lie strictly between these, or the clamp would move it too far."""
    return math.ldexp(step.first - 1, -step.shift), math.ldexp(step.last + 1, -step.shift)


class Piece(NamedTuple):
    """At the share f of its width, it is value + f*(rise + bulge*(1 - f))."""

    knot: Fraction
    width: Fraction
    value: Fraction
    rise: Fraction
    bulge: Fraction

    def chord(self, t: Fraction) -> Fraction:
        return self.value + self.rise * (t - self.knot) / self.width

    def ranges(self, a: Fraction, b: Fraction) -> tuple[list[Fraction], list[Fraction]]:
        """Numbers whose hull holds its values between two points, and the same for its slopes."""
        shares = [(t - self.knot) / self.width for t in (a, b)]
        values = [self.value + f * (self.rise + self.bulge * (1 - f)) for f in shares]
        slopes = [(self.rise + self.bulge * (1 - 2 * f)) / self.width for f in shares]
        if slopes[0] * slopes[1] < 0:
            values.append(self.value + (self.rise + self.bulge) ** 2 / (4 * self.bulge))
        return values, slopes


class Cell(NamedTuple):
    """The ranges of a look-up's map and of its slope, and how far a run can be from it."""

    values: tuple[Fraction, Fraction]
    slopes: tuple[Fraction, Fraction]
    rounding: Fraction


class Curve:
    """A look-up's map. It is level below `first` and above `last`."""

    def __init__(self, program: Program, step: Lookup) -> None:
        source, unit = _TWO ** -program.shift_of(step.source), _TWO**-step.shift
        self.first, self.last = Fraction(step.first) * source, Fraction(step.last) * source
        # Each product is rounded down by less than a step, so the map lies halfway.
        centre = Fraction(1 + bool(step.bulges), 2) * program.is_integer
        values, source = [(Fraction(x) - centre) * unit for x in step.values], source / 2**step.lift
        self.pieces: list[Piece] = []
        self._roundings: list[Fraction] = []
        for start, (exponent, count) in zip(region_starts(step), step.regions, strict=False):
            width, done = _TWO**exponent * source, len(self.pieces)
            for k, (a, b) in enumerate(pairwise(values[done : done + count + 1])):
                bulge = Fraction(step.bulges[done + k] if step.bulges else 0) * unit
                self.pieces.append(Piece(start * source + k * width, width, a, b - a, bulge))
            own = self.pieces[done:]
            if program.is_integer:
                blur = _TWO**-step.bits * (exponent > step.bits)
                self._roundings += [centre * unit + blur * _steepest(piece) for piece in own]
            else:
                self._roundings += _in_floats(own, program.arithmetic)
        self._knots = [piece.knot for piece in self.pieces]

    def _between(self, a: Fraction, b: Fraction) -> range:
        """The pieces that reach into a:b, or the one that holds it if it is a point."""
        first = bisect_right(self._knots, a) - 1
        return range(first, max(bisect_left(self._knots, b), first + 1))

    def cells(self, edges: Sequence[float]) -> list[Cell]:
        """The edges rise. The inner cells must lie where the map is not level."""
        if not self.first <= edges[1] < edges[-2] <= self.last:
            raise ProofError("A table of the program does not cover its block's cells.")
        found = []
        for lo, hi in pairwise(map(Fraction, edges)):
            a, b = (min(max(end, self.first), self.last) for end in (lo, hi))
            values, slopes = list[Fraction](), [Fraction(0)] * ((a, b) != (lo, hi))
            for piece in map(self.pieces.__getitem__, met := self._between(a, b)):
                own = piece.ranges(max(a, piece.knot), min(b, piece.knot + piece.width))
                values, slopes = [min(values + own[0]), max(values + own[0])], slopes + own[1]
            # At a knot, and in floats also just before one, the next piece is the one that runs.
            rounding = max(self._roundings[max(met.start - 1, 0) : met.stop + 1])
            found.append(Cell((values[0], values[1]), (min(slopes), max(slopes)), rounding))
        return found

    def chords(self, lo: float, hi: float) -> list[tuple[Fraction, Fraction]]:
        """The corners, from lo to hi, of the map without its bulges."""
        a, b = Fraction(lo), Fraction(hi)
        pieces = [self.pieces[i] for i in self._between(a, b)]
        inside = [(piece.knot, piece.value) for piece in pieces[1:]]
        return [(a, pieces[0].chord(a)), *inside, (b, pieces[-1].chord(b))]

    def without_bulges(self, function: Expr) -> Expr:
        """Return what is as far from the chords as `function`, in variable 0, is from the map."""
        if not any(piece.bulge for piece in self.pieces):
            return function
        knots = [*self._knots, self._knots[-1] + self.pieces[-1].width]
        arcs = [(0, x.bulge / x.width, -x.bulge / x.width**2) for x in self.pieces]
        return algebra.add([(function, 1), (table(variable(0), knots, arcs), -1)])


def _steepest(piece: Piece) -> Fraction:
    """The most that it changes for each share of its width."""
    return abs(piece.rise) + abs(piece.bulge)


def _in_floats(region: list[Piece], dtype: str) -> list[Fraction]:
    """Bound each piece's rounding, in one region.

    The position in the region is off by one rounding, so by far less than a piece. Of the six
    operations that follow, the last is on the value and the others on the rise and the bulge.
    """
    info, steepest = np.finfo(dtype), [_steepest(piece) for piece in region]
    roundoff, tiny = Fraction(float(info.eps)) * Fraction(51, 100), Fraction(float(info.tiny))
    flushed = 2 * tiny * (1 + 1 / region[0].width)
    if flushed > Fraction(1, 2):
        raise ProofError(f"A table of the program is too fine for {dtype}.")
    return [
        (roundoff * (k + 1) + flushed) * max(steepest[max(k - 1, 0) : k + 2])
        + roundoff * (abs(piece.value) + 6 * steepest[k])
        + 12 * tiny
        for k, piece in enumerate(region)
    ]

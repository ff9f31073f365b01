"""Counting the kinks that every continuous piecewise linear function within a tolerance has.

Take a < b < c on a line. If the highest value allowed at b is below the chord between the lowest
allowed at a and c, then the slope must rise somewhere strictly between a and c. Triples that do
not overlap force different kinks. So do triples where the slope must fall, and these may overlap
the first kind.
"""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.enclose.outward import down, enclose_rational, up
from epsnet.enclose.tape import enclose, expand
from epsnet.errors import ProofError
from epsnet.prove.lower.goal import Goal

#: Keeps counts within what a float holds exactly.
_MOST_IN_A_STRETCH = 2.0**52


class Line(NamedTuple):
    """The exact points origin + t*direction, for t from `start` to `stop`."""

    origin: Floats
    direction: Floats
    start: float
    stop: float


class Bends(NamedTuple):
    """Places on a line that are said to force kinks. Each is a value of t."""

    line: Line
    #: Rows of (a, b, c) at which the slope must rise, and at which it must fall.
    convex: Floats
    concave: Floats
    #: The edges of stretches whose curvature forces kinks, if any.
    edges: Floats | None = None


class Kinks(NamedTuple):
    """A proved number of kinks: one for each triple, or from the curvature on `stretches`."""

    number: int
    stretches: int = 0
    #: There are also at least this many kinks of each kind.
    convex: int = 0
    concave: int = 0


class Section:
    """A goal restricted to a line. Making one proves that the line lies in the box."""

    def __init__(self, goal: Goal, line: Line) -> None:
        if not (np.isfinite(np.hstack(line)).all() and line.start < line.stop):
            raise ProofError("The line of a lower bound must have two finite ends, in order.")
        ranges = outward.points(line.origin)
        for i in np.flatnonzero(line.direction):
            origin, step = Fraction(line.origin[i]), Fraction(line.direction[i])
            lo, hi = sorted(origin + Fraction(t) * step for t in (line.start, line.stop))
            ranges[i] = enclose_rational(lo)[0], enclose_rational(hi)[1]
        ranges = goal.inside(ranges)
        origins = np.where(line.direction[:, None] == 0, ranges, line.origin[:, None])
        self.goal, self.line = goal, line
        self.tape = goal.along(line.direction, origins)

    def count(self, bends: Bends) -> Kinks:
        """The two kinds of witness may stand for the same kinks, so the better one counts."""
        with np.errstate(all="ignore"):
            rises, falls = self._count(bends.convex, 1), self._count(bends.concave, -1)
        signed = [] if bends.edges is None else self._signed_by_curvature(bends.edges)
        convex, concave = sum(n for n in signed if n > 0), -sum(n for n in signed if n < 0)
        each = max(rises, convex), max(falls, concave)
        if convex + concave > rises + falls:
            return Kinks(convex + concave, sum(n != 0 for n in signed), *each)
        return Kinks(rises + falls, 0, *each)

    def kinks_at_triples(self, convex: Floats, concave: Floats) -> int:
        """Count the rows of (a, b, c) that force a kink each. Other rows count for nothing."""
        with np.errstate(all="ignore"):
            return self._count(convex, 1) + self._count(concave, -1)

    def _count(self, triples: Floats, sign: int) -> int:
        a, b, c = triples.T
        triples = triples[(self.line.start <= a) & (a < b) & (b < c) & (c <= self.line.stop)]
        a, b, c = triples.T
        values = enclose(self.tape, outward.points(triples).reshape(-1, 1, 2)).reshape(-1, 3, 2)
        values = values if sign > 0 else -values[..., ::-1]
        allowed = self.goal.allowed(values)
        highest = up(values[:, 1, 1] + allowed[:, 1])
        lowest_a, lowest_c = down(values[:, ::2, 0] - allowed[:, ::2]).T
        fall = _least_slope(down(lowest_a - highest), b - a)
        rise = _least_slope(down(lowest_c - highest), c - b)
        apart = a >= np.maximum.accumulate(np.append(-np.inf, c))[:-1]
        return int(np.count_nonzero(apart & (rise > -fall)))

    def kinks_by_curvature(self, edges: Floats) -> list[int]:
        """Count the kinks that are forced strictly inside each stretch between two edges.

        Where |f''| >= 2*k, every evenly spaced triple longer than sqrt(8*allowed/k) is a witness.
        """
        return [abs(count) for count in self._signed_by_curvature(edges)]

    def _signed_by_curvature(self, edges: Floats) -> list[int]:
        """A count of concave kinks is negative."""
        lo, hi = edges[:-1], edges[1:]
        if not ((self.line.start <= lo) & (lo < hi) & (hi <= self.line.stop)).all():
            raise ProofError("The stretches of a lower bound must lie in order on its line.")
        series = expand(self.tape, np.stack([lo, hi], axis=1)[:, None], 2)[:, 0]
        with np.errstate(all="ignore"):
            # A kink or a jump in the stretch leaves the enclosure unbounded both ways.
            bend = np.maximum(np.maximum(series[:, 2, 0], -series[:, 2, 1]), 0.0)
            ratio = down(bend / up(8 * self.goal.allowed(series[:, 0])))
            fit = down(down(hi - lo).clip(0) * down(np.sqrt(ratio.clip(0))).clip(0))
        counts = (np.ceil(fit) - 1).clip(0, _MOST_IN_A_STRETCH)
        return [int(count) for count in np.where(series[:, 2, 0] > 0, counts, -counts)]


def _least_slope(rise: Floats, rounded_run: Floats) -> Floats:
    run = np.where(rise >= 0, up(rounded_run), np.abs(down(rounded_run)))
    return np.asarray(down(rise / run))

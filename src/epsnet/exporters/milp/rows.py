"""Writing a nest in floats, with a bound on how far that moves each sum.

The rounded knots and values define a map of their own, which the rows hold exactly. Each argument
of that map lies within its `change` of the network's, and so between its first and last knot.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from epsnet.exporters.milp.curves import ONE, ZERO, Curve, Exact, Span, Sum, exact, power_above
from epsnet.exporters.milp.nest import Nest
from epsnet.exporters.milp.pieces import Steps, Weights, place_among
from epsnet.exporters.milp.program import Program, above, below

#: Whole numbers of this many bits, and their differences, are floats.
MOST_BITS = 52
#: A kink is worth a knot only if it moves its curve by this many steps of the grid.
_STEPS_A_KINK = 1024


class Written(NamedTuple):
    """With its integers whole, offset + terms is within `change` of the sum that it stands for."""

    offset: Exact
    terms: dict[int, Exact]
    change: Exact
    #: The most that it varies by.
    size: Exact


class Writer:
    """Writes the arguments that some sums need, with values of `bits` bits."""

    def __init__(self, program: Program, nest: Nest, sums: Sequence[Sum], bits: int) -> None:
        """The program's first columns are the inputs."""
        self.program, self.nest, self.bits = program, nest, bits
        self.placed: dict[int, Steps | Weights] = {}
        self.changes: dict[int, Exact] = {}
        readers: dict[int, list[Curve]] = {}
        for total in sums:
            _note(readers, total)
        for number in reversed(nest.sums):
            if number in readers:
                _note(readers, nest.sums[number])
        for number, curves in sorted(readers.items()):
            if number >= nest.inputs:
                self._place(number, self.write(nest.sums[number]), curves)
            elif any(curve.on(*nest.spans[number])[1].kinks for curve in curves):
                self._place(number, Written(ZERO, {number: ONE}, ZERO, ZERO), curves)

    def _place(self, number: int, argument: Written, curves: Sequence[Curve]) -> None:
        lo, hi = self.nest.spans[number]
        lo, hi = lo - argument.change, hi + argument.change
        # The first knot is such that the row's constant is a float.
        start = exact(below(lo - argument.offset))
        first = argument.offset + start
        step = power_above(hi - first or ONE) / 2**MOST_BITS
        last = max(((hi - first) / step).ceil(), 1)
        inner = {((at - first) / step).round() for at in self._worth_knots(curves, lo, hi)}
        rises = [step * count for count in sorted(inner | {0, last})]
        placed = place_among(self.program, [first + rise for rise in rises])
        terms = argument.terms | {i: -weight for i, weight in placed.join(rises)[1].items()}
        self.program.add_row(terms, start, start, rises[-1])
        self.placed[number], self.changes[number] = placed, argument.change

    def _worth_knots(self, curves: Sequence[Curve], lo: Exact, hi: Exact) -> list[Exact]:
        """Leave out kinks that are slight, or very near another. `write` counts what that costs."""
        kinks = []
        for curve in curves:
            least, most = curve.image(lo, hi)
            if least < most:
                kinks += [
                    (at, abs(turn) / (most - least)) for at, turn in curve.on(lo, hi)[1].kinks
                ]
        kinks.sort()
        kept, carried, slight = [lo], ZERO, _STEPS_A_KINK * (self.bits < MOST_BITS)
        for (place, turn), (following, _) in pairwise([*kinks, (hi, ZERO)]):
            before, after, carried = place - kept[-1], following - place, carried + turn
            if carried * min(before, after) * 2**self.bits > slight:
                kept.append(place)
            if kept[-1] == place or before < after:
                carried = ZERO
        return kept[1:]

    def write(self, total: Sum) -> Written:
        spans = {number: self._span(number) for number in total.curves}
        parts = {number: curve.on(*spans[number]) for number, curve in total.curves.items()}
        images = [curve.image(*spans[number]) for number, (_, curve) in parts.items()]
        size = sum((most - least for least, most in images), ZERO)
        step = power_above(size or ONE) / 2**self.bits
        offset, terms, change = total.offset, {}, ZERO
        for (number, (level, curve)), (least, most) in zip(parts.items(), images, strict=True):
            if number < self.nest.inputs and not curve.kinks:
                weight = exact(below(curve.slope)) if most - least > step else ZERO
                lo, hi = spans[number]
                offset += level + (curve.slope - weight) * (lo + hi) / 2
                change += abs(curve.slope - weight) * (hi - lo) / 2
                terms[number] = weight
                continue
            placed = self.placed[number]
            values = [least + step * ((v - least) / step).round() for v in curve.at(placed.knots)]
            start, more = placed.join(values)
            offset += level + start
            terms |= more
            change += _distance(curve, placed.knots, values)
            change += max(map(abs, curve.slopes())) * self.changes[number]
        return Written(offset, terms, exact(above(change)), size)

    def _span(self, number: int) -> Span:
        if number not in self.placed:
            return self.nest.spans[number]
        return self.placed[number].knots[0], self.placed[number].knots[-1]

    def add_integers(self, pushed: Sequence[tuple[Sum, int]]) -> None:
        """Finish the rows, so that no sum with the sign 1 can be more than its change too low.

        The sign -1 is for too high. A curve that is convex, and only must not be too low, needs no
        integers, since each mix of its corners lies above it. What is asked of a curve is then
        asked of its argument if it rises anywhere, and the opposite if it falls anywhere.
        """
        signs: dict[int, set[int]] = {number: set() for number in self.placed}
        needy = set()

        def push(total: Sum, sign: int) -> None:
            for number in total.curves.keys() & signs.keys():
                _, curve = total.curves[number].on(*self._span(number))
                signs[number] |= {sign if slope > 0 else -sign for slope in curve.slopes() if slope}
                if any(sign * turn < 0 for _, turn in curve.kinks):
                    needy.add(number)

        for total, sign in pushed:
            push(total, sign)
        for number in sorted(signs.keys() & self.nest.sums.keys(), reverse=True):
            for sign in signs[number]:
                push(self.nest.sums[number], sign)
        for number, placed in self.placed.items():
            placed.add_rows(self.program, number in needy)


def _note(readers: dict[int, list[Curve]], total: Sum) -> None:
    for number, curve in total.curves.items():
        readers.setdefault(number, []).append(curve)


def _distance(curve: Curve, knots: Sequence[Exact], values: Sequence[Exact]) -> Exact:
    """The largest gap between joined values and a curve whose kinks lie between their ends."""
    points, joined = list(knots), list(values)
    for place, _ in curve.kinks:
        k = bisect_right(knots, place)
        share = (place - knots[k - 1]) / (knots[k] - knots[k - 1])
        points.append(place)
        joined.append(values[k - 1] + share * (values[k] - values[k - 1]))
    return max(abs(a - b) for a, b in zip(curve.at(points), joined, strict=True))

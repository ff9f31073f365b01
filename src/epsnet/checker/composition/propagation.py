"""Carrying each wire's own error and rounding to the outputs, in one case.

A wire has an exact value v, a value s under the stored weights, and a computed value c. Then
s - v is its sources' s - v, each times the slope of a chord, plus its own error; and c - s is the
same in their c - s, plus its own rounding. Unrolled, an output is off by the sum of every wire's
own part times the total slope from there to the output.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from flint import arb

from epsnet.checker.arithmetic.intervals import NIL, ONE, Interval, above
from epsnet.checker.composition.steps import Affine, Block, Local
from epsnet.checker.composition.sums import Sum

#: The wires after the inputs, by number and in order.
Steps = Mapping[int, Affine | Block | Sum]


def exact_values(steps: Steps, limits: Sequence[Interval]) -> list[Interval] | None:
    """Enclose v, sweeping forward, backward and forward. None if no point meets the limits."""
    values = list(limits)
    if any(value.empty for value in values) or not _forward(steps, values):
        return None
    for number in reversed(list(steps)):
        for source, possible in steps[number].solve(values[number], values).items():
            values[source] &= possible
            if values[source].empty:
                return None
    return values if _forward(steps, values) else None


def _forward(steps: Steps, values: list[Interval]) -> bool:
    for number, step in steps.items():
        values[number] &= step.value(values)
        if values[number].empty:
            return False
    return True


def totals(
    steps: Steps, values: Sequence[Interval], outputs: Sequence[int]
) -> list[tuple[arb, arb]]:
    """Bound each output's |s - v| and |c - s|."""
    # Both s and c lie within a wire's drift of v, which is its reach.
    drifts, reaches = [NIL] * len(values), list(values)
    parts: dict[int, Local] = {}
    for number, step in steps.items():
        slopes, error, rounding = parts[number] = step.local(values, reaches)
        carried = sum((slope.size * drifts[i] for i, slope in slopes.items()), NIL)
        drifts[number] = above(carried + error + rounding)
        reaches[number] = values[number].widened(drifts[number])
    return [_total(parts, output) for output in outputs]


def _total(parts: dict[int, Local], output: int) -> tuple[arb, arb]:
    bound = rounding = NIL
    influences = {output: ONE}
    for number, part in reversed(parts.items()):
        if number in influences:
            influence = influences[number]
            bound += influence.size * part.error
            rounding += influence.size * part.rounding
            for i, slope in part.slopes.items():
                path = influence * slope
                influences[i] = influences[i] + path if i in influences else path
    return above(bound), above(rounding)

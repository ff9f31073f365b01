"""A wire that adds up blocks, which share the units that carry their total."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import accumulate

from flint import arb

from epsnet.checker.arithmetic.intervals import NIL, ONE, ZERO, Interval
from epsnet.checker.arithmetic.rows import Cone, Row
from epsnet.checker.composition.steps import Local
from epsnet.errors import ProofError


def take_apart(cone: Cone, spans: Mapping[int, Interval]) -> tuple[dict[int, Cone], arb]:
    """Return a cone for each input, whose results add up to this one's, and this one's rounding.

    That holds while each input is in its span. A unit that reads several inputs must then be
    linear, so it splits into a term for each. Its bias goes with the first of them.
    """
    values, drifts = dict(spans), dict.fromkeys(spans, NIL)
    reads = {unit: [unit] for unit in spans}
    parts: dict[int, list[dict[int, Row]]] = {unit: [] for unit in spans}
    for rows in cone:
        operands, carried, before = values, drifts, reads
        values, drifts, reads = {}, {}, {}
        for part in parts.values():
            part.append({})
        for unit, row in rows.items():
            total, drift = row.run(operands, carried)
            values[unit], drifts[unit] = row.activate(total, drift)
            reads[unit] = [i for i in spans if any(i in before[j] for j in row.weights)]
            is_shared = len(reads[unit]) > 1
            if row.activation not in (None, "relu") or not reads[unit]:
                raise ProofError("It holds a constant unit, or one that is not a ReLU.")
            if is_shared and row.activation and not total.lo >= NIL:
                raise ProofError("A unit that its blocks share is not proved to be on.")
            for i in reads[unit]:
                # Only a cone's graph is traced from these copies. They are never run.
                term = parts[i][-1][unit] = copy(row)
                term.weights = {j: weight for j, weight in row.weights.items() if i in before[j]}
                term.bias = row.bias if i == reads[unit][0] else 0.0
                term.activation = None if is_shared else row.activation
    if not all(part[-1] for part in parts.values()):
        raise ProofError("One of its blocks does not read its argument.")
    (rounding,) = drifts.values()
    return dict(parts), rounding


class Sum:
    """The rounding of all its parts is counted here."""

    def __init__(self, parts: Sequence[int], rounding: arb) -> None:
        self.parts, self._rounding = parts, rounding

    def value(self, values: Sequence[Interval]) -> Interval:
        return sum((values[i] for i in self.parts), ZERO)

    def solve(self, own: Interval, values: Sequence[Interval]) -> dict[int, Interval]:
        terms = [values[i] for i in self.parts]
        before = list(accumulate(terms, initial=ZERO))
        after = list(accumulate(reversed(terms), initial=ZERO))[::-1]
        return {i: own - before[k] - after[k + 1] for k, i in enumerate(self.parts)}

    def local(self, values: Sequence[Interval], reaches: Sequence[Interval]) -> Local:
        return Local(dict.fromkeys(self.parts, ONE), NIL, self._rounding)

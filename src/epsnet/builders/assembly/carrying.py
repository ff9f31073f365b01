"""Laying linear forms of hinges out in layers, with the fewest units that only pass a value on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from epsnet.builders.assembly.hinges import Argument, Form, Hinge
from epsnet.enclose.interval import Floats
from epsnet.network.layer import Layer
from epsnet.network.rows import Rows

#: The weight on each unit of the layer before, and a bias.
_Row = tuple[dict[int, float], float]
#: For a hinge, an argument or the number of a result: its unit, and what that has taken away.
_Units = dict[object, tuple[int, float]]


def _level(value: Argument | Hinge) -> int:
    """The layer of units in which a hinge is made, or an argument is first read."""
    return (value if isinstance(value, Argument) else value.argument).level + 1


def _needed(results: Sequence[Form]) -> tuple[list[Hinge], list[Argument], set[Argument]]:
    """All hinges and arguments in use, and the arguments whose own value a later one reads."""
    values = dict.fromkeys(value for form in results for value in form if value is not None)
    pending, passed = list(values), set()
    for value in pending:
        inner = [value.argument] if isinstance(value, Hinge) else filter(None, value.form)
        for each in inner:
            if isinstance(value, Argument) and isinstance(each, Argument):
                passed.add(each)
            if each not in values:
                values[each] = None
                pending.append(each)
    hinges = [value for value in values if isinstance(value, Hinge)]
    return hinges, [value for value in values if isinstance(value, Argument)], passed


def _cover(needs: list[tuple[Argument, int]]) -> list[Argument]:
    """Each need is met by a unit for its argument or for its result. Return those arguments."""
    chosen = []
    while needs:
        ((argument, many),) = Counter(a for a, _ in needs).most_common(1)
        ((result, more),) = Counter(r for _, r in needs).most_common(1)
        chosen += [argument] * (many >= more)
        needs = [(a, r) for a, r in needs if (a is not argument if many >= more else r != result)]
    return chosen


class _Layers:
    """Keeps plain intervals of the newest layer, by which a shared unit is proved to be on."""

    def __init__(self, spans: Floats) -> None:
        self.layers: list[Layer] = []
        self._ranges = spans

    def range_of(self, weights: dict[int, float]) -> Floats:
        ends = self._ranges[list(weights)] * np.array(list(weights.values()))[:, None]
        total: Floats = np.sort(ends, axis=1).sum(axis=0)
        return total

    def add(self, rows: Sequence[_Row], activation: str | None) -> None:
        entries = [(i, j, w) for i, (weights, _) in enumerate(rows) for j, w in weights.items()]
        owners, columns, shares = zip(*entries, strict=True)
        stored = Rows.of_entries(owners, columns, shares, [bias for _, bias in rows])
        self.layers.append(Layer.of_rows(stored, len(self._ranges), activation))
        ranges = np.array([self.range_of(weights) + bias for weights, bias in rows])
        self._ranges = ranges.clip(0) if activation else ranges


def _floor(lo: float, hi: float) -> float:
    """What to take away, so that a unit which carries this range is clearly on."""
    room = 0.01 * (hi - lo) + 1e-4 * max(abs(lo), abs(hi))
    return 0.0 if room < lo < hi - lo else lo - room


def lay_out(results: Sequence[Form], depth: int, spans: Floats) -> list[Layer]:
    """Return `depth` layers of units, each with one of sums. `spans` bounds the wires before."""
    hinges, arguments, passed = _needed(results)
    built = _Layers(spans)
    columns = {argument: argument.column for argument in arguments if not argument.level}
    totals: dict[int, int] = {}
    for level in range(1, depth + 1):
        read = [argument for argument in arguments if _level(argument) == level]
        lines = [argument for argument in read if argument in passed]
        open_results = [(i, form) for i, form in enumerate(results) if i not in totals]
        lines += _cover(
            [(a, i) for i, f in open_results for a in read if a in f and a not in passed]
        )

        rows: list[_Row] = []
        units: _Units = {}
        for hinge in hinges:
            if _level(hinge) == level:
                units[hinge] = len(rows), 0.0
                rows.append(({columns[hinge.argument]: hinge.weight}, hinge.bias))
        for argument in lines:
            ends = spans[argument.column] if level == 1 else np.sort(argument.samples)[[0, -1]]
            floor = _floor(*ends)
            units[argument] = len(rows), floor
            rows.append(({columns[argument]: 1.0}, -floor))
        for i, form in enumerate(results):
            weights = {columns[a]: form[a] for a in read if a in form and a not in units}
            weights |= {totals[i]: 1.0} if i in totals else {}
            if weights:
                floor = _floor(*built.range_of(weights))
                units[i] = len(rows), floor
                rows.append((weights, -floor))
        built.add(rows, "relu")

        following = [argument for argument in arguments if argument.level == level]
        columns = {argument: column for column, argument in enumerate(following)}
        rows = [_row(units, each.form.items(), each.form[None]) for each in following]
        totals = {}
        for i, form in enumerate(results):
            row = _row(units, [*form.items(), (i, 1.0)], form[None] * (level == depth))
            if row[0]:
                totals[i] = len(rows)
                rows.append(row)
        built.add(rows, None)
    return built.layers


def _row(units: _Units, terms: Iterable[tuple[object, float]], bias: float) -> _Row:
    """The part of a form that the newest units hold."""
    weights = {}
    for value, share in terms:
        if value in units:
            column, floor = units[value]
            weights[column], bias = share, bias + share * floor
    return weights, bias

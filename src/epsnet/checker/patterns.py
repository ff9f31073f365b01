"""Checking that a ReLU network is monotone or convex, from its weights as exact fractions.

Fix which of the last layer's units are on, and the output is a sum of the layer before. If no unit
that can switch has a negative share, the output is the greatest of those sums, so it is convex if
each is. In any case it is monotone if each is. This goes on down to the inputs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from flint import fmpq

from epsnet.checker.arithmetic.intervals import Interval
from epsnet.checker.arithmetic.search import settle
from epsnet.checker.composition.polylines import exact
from epsnet.network.network import Network

#: Work is counted in shares of units.
_MOST_WORK, _MOST_SUMS, _MOST_DIRECTIONS = 8_000_000, 400_000, 16
_NIL = fmpq(0)
_Range = tuple[fmpq, fmpq]
#: The shares of one layer's units in a sum, or in any of several sums.
_Sum = dict[int, _Range]
_Weights = tuple[tuple[int, fmpq], ...]


class _Unit(NamedTuple):
    """Its argument is `scale` times the sum with these weights, of which the first is 1."""

    direction: _Weights
    scale: fmpq
    can_be_on: bool
    can_be_off: bool


def _read_units(network: Network, sides: Sequence[Interval]) -> list[list[_Unit]]:
    ranges, layers = [tuple(map(exact, side.floats)) for side in sides], []
    for layer in network.layers:
        operands, ranges, units = ranges, [], []
        for unit, bias in enumerate(layer.rows.biases.tolist()):
            weights = [(i, exact(w)) for i, w in sorted(layer.rows.terms(unit).items()) if w]
            terms = [sorted(w * end for end in operands[i]) for i, w in weights]
            lo, hi = (sum((term[end] for term in terms), exact(bias)) for end in (0, 1))
            scale, is_plain = weights[0][1] if weights else _NIL, layer.activation is None
            direction = tuple((i, w / scale) for i, w in weights)
            units.append(_Unit(direction, scale, is_plain or hi > 0, not is_plain and lo < 0))
            ranges.append((lo, hi) if is_plain else (max(lo, _NIL), max(hi, _NIL)))
        layers.append(units)
    return layers


def _directions(units: list[_Unit], total: _Sum, bend: int) -> dict[_Weights, _Range] | None:
    """Return how much of each direction the patterns give, unless a unit bends the wrong way."""
    amounts: dict[_Weights, _Range] = defaultdict(lambda: (_NIL, _NIL))
    for i, shares in total.items():
        direction, scale, can_be_on, can_be_off = units[i]
        if can_be_on and any(shares):
            if can_be_off and any(bend * share < 0 for share in shares):
                return None
            ends = [scale * share for share in shares] + [_NIL] * can_be_off
            amounts[direction] = (
                amounts[direction][0] + min(ends),
                amounts[direction][1] + max(ends),
            )
    return amounts


def _spread(amounts: dict[_Weights, _Range]) -> _Sum:
    total: _Sum = defaultdict(lambda: (_NIL, _NIL))
    for direction, ends in amounts.items():
        for i, weight in direction:
            lo, hi = sorted(weight * end for end in ends)
            total[i] = total[i][0] + lo, total[i][1] + hi
    return total


def has_shape(network: Network, sides: Sequence[Interval], signs: Sequence[int], bend: int) -> bool:
    """Try to prove the signs of the first output's slopes, and its bend."""
    if any(layer.activation not in (None, "relu") for layer in network.layers):
        return False
    layers, work = _read_units(network, sides), 0

    def is_settled(depth: int, total: _Sum) -> bool:
        nonlocal work
        for units in reversed(layers[:depth]):
            work += len(total)
            if (amounts := _directions(units, total, bend)) is None:
                return False
            total = _spread(amounts)
        return all(signs[i] * end >= 0 for i, ends in total.items() for end in ends)

    def refine(part: tuple[int, _Sum]) -> list[tuple[int, _Sum]] | None:
        depth, total = part
        if is_settled(depth, total):
            return []
        if not depth or (amounts := _directions(layers[depth - 1], total, bend)) is None:
            return None
        choices = [[(lo, lo), (hi, hi)][: 1 + (lo < hi)] for lo, hi in amounts.values()]
        if sum(len(choice) > 1 for choice in choices) > _MOST_DIRECTIONS or work > _MOST_WORK:
            return None
        return [(depth - 1, _spread(dict(zip(amounts, x, strict=True)))) for x in product(*choices)]

    return settle([(len(layers), {0: (fmpq(1), fmpq(1))})], refine, _MOST_SUMS)

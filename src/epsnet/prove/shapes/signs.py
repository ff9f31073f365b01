"""Proving that a ReLU network is monotone or convex, from the signs of its weights.

Take a sum of one layer's units. If each unit that can switch has a share c >= 0, then c*relu(q) is
the greater of 0 and c*q. So the sum is the greatest of the sums of earlier units that its on/off
patterns give, and is convex if they all are. Whatever the shares, it is monotone if they all are.
Patterns are taken all at once, as intervals, and one by one only where that fails.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any

from flint import fmpq

from epsnet.enclose.interval import Floats
from epsnet.network.network import Network

#: A unit of work is one weight.
_MOST_WORK = 2_000_000
_NIL = fmpq(0)
#: Each unit's least and greatest share in a sum.
_Form = dict[int, tuple[Any, Any]]


def _exact(x: float) -> Any:
    return fmpq(*x.as_integer_ratio())


def _add(form: _Form, weights: Sequence[tuple[int, Any]], lo: Any, hi: Any) -> _Form:
    for column, weight in weights:
        least, most = form.get(column, (_NIL, _NIL))
        a, b = (weight * lo, weight * hi) if weight > 0 else (weight * hi, weight * lo)
        form[column] = least + a, most + b
    return form


class _Patterns:
    def __init__(self, network: Network, box: Floats, signs: Sequence[int], bend: int) -> None:
        self._signs, self._bend, self._work = signs, bend, _MOST_WORK
        #: For each layer and unit: its weights, none if it is always off, and whether it switches.
        self._units: list[list[tuple[list[tuple[int, Any]], bool]]] = []
        values = [(_exact(lo), _exact(hi)) for lo, hi in box.tolist()]
        for layer in network.layers:
            before, values = values, []
            self._units.append([])
            for columns, floats, bias in layer.rows.sums():
                weights = list(zip(columns, map(_exact, floats), strict=True))
                lo = sum((w * before[i][w < 0] for i, w in weights), _exact(bias))
                hi = sum((w * before[i][w > 0] for i, w in weights), _exact(bias))
                is_relu = layer.activation is not None
                is_off, switches = is_relu and hi <= 0, is_relu and lo < 0 < hi
                self._units[-1].append(([] if is_off else weights, switches))
                values.append((max(lo, _NIL), max(hi, _NIL)) if is_relu else (lo, hi))

    def _step(self, layer: int, form: _Form) -> tuple[_Form, dict[Any, tuple[Any, Any]]] | None:
        """Return a sum's fixed part in the layer before, and the range of each switching part.

        Units with parallel weights make one part. Return None if one bends the wrong way.
        """
        self._work -= 10
        fixed: _Form = {}
        parts: dict[Any, tuple[Any, Any]] = {}
        for unit, (lo, hi) in form.items():
            weights, switches = self._units[layer][unit]
            self._work -= len(weights) + 1
            if not switches:
                _add(fixed, weights, lo, hi)
            elif min(self._bend * lo, self._bend * hi) < 0:
                return None
            elif lo or hi:
                lead = weights[0][1]
                direction = tuple((column, weight / lead) for column, weight in weights)
                least, most = parts.get(direction, (_NIL, _NIL))
                shares = (_NIL, lead * lo, lead * hi)
                parts[direction] = least + min(shares), most + max(shares)
        return fixed, parts

    def _all_at_once(self, layer: int, form: _Form) -> bool:
        for k in range(layer, -1, -1):
            if (found := self._step(k, form)) is None:
                return False
            form, parts = found
            for direction, ends in parts.items():
                _add(form, direction, *ends)
        return all(self._signs[i] * end >= 0 for i, ends in form.items() for end in ends)

    def hold(self) -> bool:
        waiting = [(len(self._units) - 1, {0: (fmpq(1), fmpq(1))})]
        while waiting:
            layer, form = waiting.pop()
            if self._all_at_once(layer, form):
                continue
            if layer < 0 or (found := self._step(layer, form)) is None:
                return False
            fixed, parts = found
            self._work -= 2 ** len(parts) * (len(fixed) + len(parts))
            if self._work < 0:
                return False
            for shares in product(*parts.values()):
                chosen = dict(fixed)
                for direction, share in zip(parts, shares, strict=True):
                    _add(chosen, direction, share, share)
                waiting.append((layer - 1, {i: ends for i, ends in chosen.items() if any(ends)}))
        return True


def has_shape(network: Network, box: Floats, signs: Sequence[int], bend: int) -> bool:
    """Try to prove that a network's one output has these signs of its slopes, and this bend."""
    if not (bend or any(signs)):
        return True
    is_relu = all(layer.activation in (None, "relu") for layer in network.layers)
    return is_relu and network.outputs == 1 and _Patterns(network, box, signs, bend).hold()

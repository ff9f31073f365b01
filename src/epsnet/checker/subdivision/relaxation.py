"""A ReLU network on many boxes at once: an affine function on each, give or take a little.

For any slope s in [0, 1], relu(z) - s*z lies between 0 and its value at one of z's ends. So each
unit is s*z + half, give or take `half`. The network is affine in the inputs and in those doubts.
The range of a later unit follows the greatest doubts one by one, and adds up the sizes of the rest.

Rounding is bounded as in `models.py`, but once for the whole batch. A unit's `reach` is its sum
with every number at its greatest size, and no form or bound of that unit is larger.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epsnet.checker.subdivision.models import HEADROOM, INFLATION, Array, Model

#: So many doubts of each layer are followed as variables. A small box has few others.
_NAMED = 3


class Dense(NamedTuple):
    """A layer. The bias is a column."""

    weight: Array
    bias: Array
    activation: str | None


class _Forms(NamedTuple):
    """Each unit is within `noise` of an affine function, whose terms are laid out as a model's."""

    terms: Array
    noise: Array

    def mapped(self, layer: Dense, slack: Array) -> _Forms:
        terms = layer.weight @ self.terms
        terms[0] += layer.bias
        return _Forms(terms, abs(layer.weight) @ self.noise + slack)

    def bounds(self) -> tuple[Array, Array]:
        radius = sum(map(abs, self.terms[1:]), self.noise)
        return self.terms[0] - radius, self.terms[0] + radius

    def rectified(self, slope: Array, half: Array, named: int) -> _Forms:
        """On each box the `named` greatest doubts become variables, so that they can cancel."""
        count, boxes, rest = len(self.terms), np.arange(half.shape[1]), half.copy()
        terms = np.zeros_like(half, shape=(count + named, *half.shape))
        np.multiply(self.terms, slope, terms[:count])
        terms[0] += half
        for row in terms[count:]:
            places = rest.argmax(0), boxes
            row[places], rest[places] = rest[places], 0
        return _Forms(terms, self.noise * slope + rest)


def relax(layers: Sequence[Dense], inputs: Model) -> Model:
    """Enclose the one output of layers that have ReLU or no activation."""
    cast, _, u, tiny = inputs.space.numbers
    # No number here is rounded more often than this on its way to the result.
    roundings = inputs.terms.shape[1] + sum(
        len(layer.weight) + 32 + _NAMED * len(layers) for layer in layers
    )
    reach = (inputs.size + inputs.error).max(1, keepdims=True)
    rounding, reaches = inputs.error.max(1, keepdims=True), reach.sum()
    forms, count, zero = _Forms(inputs.terms, inputs.error), len(inputs.terms), cast(0.0)
    earlier = np.zeros_like(inputs.terms[1:, 0]) + tiny
    steps: list[tuple[Array, Array, Array] | None] = []
    for k, layer in enumerate(layers):
        sizes = abs(layer.weight)
        reach = (sizes @ reach + abs(layer.bias) + tiny) * HEADROOM
        reach *= (1 + INFLATION * u) / HEADROOM
        slack, reaches = reach * (4 * roundings * u) + tiny, reaches + reach.sum()
        forms, rounding = forms.mapped(layer, slack), sizes @ rounding + slack
        if not layer.activation:
            steps.append(None)
            continue
        lo, hi = forms.bounds()
        # What the inputs do not explain of a unit's range comes from the doubts before it.
        causes = abs(forms.terms[1:count])
        causes += (earlier / earlier.sum(0))[:, None] * abs((hi - lo) / 2 - causes.sum(0))
        lo, hi = np.minimum(lo, zero), np.maximum(hi, zero)
        slope = hi / (hi - lo)
        half = slope * lo / -2
        is_read = any(later.activation for later in layers[k + 1 :])
        causes *= slope * (1 - slope)
        earlier = earlier + causes.sum(1)
        steps.append((slope, half, causes))
        forms = forms.rectified(slope, half, _NAMED * is_read)
    errors = np.zeros_like(forms.terms[:count])
    # A doubt's paths to the output may cancel, which `noise` cannot see.
    shares = np.ones_like(forms.noise)
    for layer, step in zip(reversed(layers), reversed(steps), strict=True):
        if step is not None:
            slope, half, causes = step
            sizes = abs(shares)
            blame = np.einsum("iub,ub->ib", causes, sizes) + tiny
            errors[1:, 0] += blame / blame.sum(0) * (sizes * half).sum(0)
            shares = shares * slope
        shares = layer.weight.T @ shares
    # A share that underflows loses its product with a doubt.
    errors[0] = 2 * rounding + reaches * tiny
    return inputs.space.model(forms.terms[:count], errors, 0, 0)

"""A dense network in the form that fitting works on: scaled values, and one column per point."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from epsnet.enclose.interval import Floats
from epsnet.network.activations import ACTIVATIONS
from epsnet.network.layer import Layer
from epsnet.network.network import Network


def count_weights(*sizes: int) -> int:
    """The weights and biases of dense layers between values of these sizes."""
    return sum((before + 1) * after for before, after in pairwise(sizes))


class Scale(NamedTuple):
    """The user's value is centre + radius * the model's, for each input or each output."""

    centre: Floats
    radius: Floats

    @classmethod
    def of(cls, rows: Floats) -> Scale:
        """Bring each column to [-1, 1]. A constant one gets a radius of 0."""
        lo, hi = rows.min(axis=0), rows.max(axis=0)
        return cls(lo / 2 + hi / 2, hi / 2 - lo / 2)

    def inward(self, rows: Floats) -> Floats:
        return (rows - self.centre) / np.where(self.radius > 0, self.radius, np.inf)

    def outward(self, rows: Floats) -> Floats:
        return self.centre + self.radius * rows


class Trace(NamedTuple):
    """One run of a model."""

    #: What each layer reads, with a last row of ones.
    inputs: list[Floats]
    #: The activation's slope in each layer but the last.
    slopes: list[Floats]
    outputs: Floats


@dataclass(frozen=True, eq=False)
class Model:
    #: Each of shape (outputs, inputs + 1), with the biases last. The last has no activation.
    layers: tuple[Floats, ...]
    #: A sigmoid is fitted as a tanh, which is the same family of networks, better centred.
    activation: str
    #: A ReLU's corner is rounded over about this width.
    softness: float = 0.0

    @classmethod
    def random(cls, sizes: Sequence[int], activation: str, random: np.random.Generator) -> Model:
        """Start a model of sizes (inputs, *widths, outputs), for inputs within [-1, 1]."""
        values = random.uniform(-1, 1, (sizes[0], 256))
        model = cls((), activation)
        layers = []
        for inputs, width in pairwise(sizes[:-1]):
            weight = random.normal(size=(width, inputs))
            sums = weight @ values
            # Each unit bends at one of the points, so that none starts dead or linear.
            bias = -sums[np.arange(width), random.integers(sums.shape[1], size=width)]
            gain = (1.0 if activation == "relu" else 0.6) / (sums.std(axis=1) + 1e-9)
            layers.append(np.column_stack([weight, bias]) * gain[:, None])
            values = model.activate((sums + bias[:, None]) * gain[:, None])
        last = 0.1 * random.normal(size=(sizes[-1], sizes[-2] + 1)) / np.sqrt(sizes[-2])
        return cls((*layers, last), activation)

    @classmethod
    def of(cls, network: Network, inputs: Scale, outputs: Scale) -> Model:
        """The inverse of `network`, for plain layers of one activation. Affine ones are merged."""
        layers, activation = [], "relu"
        pending = np.column_stack([np.diag(inputs.radius), inputs.centre])
        for layer in network.layers:
            pending = layer.weight.astype(float) @ pending
            pending[:, -1] += layer.bias
            if layer.activation is not None:
                # sigmoid(z) = (tanh(z/2) + 1)/2
                activation, half = layer.activation, 0.5 * (layer.activation == "sigmoid")
                layers.append((1 - half) * pending)
                units = layer.outputs
                pending = np.column_stack([(1 - half) * np.eye(units), np.full(units, half)])
        pending[:, -1] -= outputs.centre
        pending /= np.where(outputs.radius > 0, outputs.radius, np.inf)[:, None]
        return cls((*layers, pending), activation)

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(len(layer) for layer in self.layers[:-1])

    @property
    def size(self) -> int:
        """The number of weights and biases."""
        return sum(layer.size for layer in self.layers)

    def vector(self) -> Floats:
        return np.concatenate([layer.ravel() for layer in self.layers])

    def moved(self, step: Floats) -> Model:
        """Add `step`, which is ordered like `vector`."""
        layers, start = [], 0
        for layer in self.layers:
            layers.append(layer + step[start : start + layer.size].reshape(layer.shape))
            start += layer.size
        return Model(tuple(layers), self.activation, self.softness)

    def with_layers(self, layers: Sequence[Floats]) -> Model:
        return replace(self, layers=tuple(layers))

    def activate(self, sums: Floats) -> Floats:
        if self.activation == "relu" and self.softness:
            return 0.5 * (sums + np.sqrt(sums * sums + self.softness**2))
        if self.activation in ("tanh", "sigmoid"):
            # Three times as fast as np.tanh, and as accurate in absolute terms.
            result: Floats = 1 - 2 / (np.exp(np.minimum(2 * sums, 700)) + 1)
            return result
        return np.asarray(ACTIVATIONS[self.activation].function(sums), np.float64)

    def _slopes(self, sums: Floats, values: Floats) -> Floats:
        if self.activation == "relu":
            return values / (2 * values - sums) if self.softness else (sums > 0).astype(float)
        return -np.expm1(-values) if self.activation == "softplus" else 1 - values * values

    def __call__(self, columns: Floats) -> Floats:
        """Shape (inputs, n) gives (outputs, n)."""
        for index, layer in enumerate(self.layers):
            columns = layer[:, :-1] @ (self.activate(columns) if index else columns)
            columns += layer[:, -1:]
        return columns

    def trace(self, columns: Floats) -> Trace:
        ones = np.ones((1, columns.shape[1]))
        inputs, slopes = [np.concatenate([columns, ones])], []
        for layer in self.layers[:-1]:
            sums = layer @ inputs[-1]
            values = self.activate(sums)
            slopes.append(self._slopes(sums, values))
            inputs.append(np.concatenate([values, ones]))
        return Trace(inputs, slopes, self.layers[-1] @ inputs[-1])

    def blames(self, trace: Trace, output: int) -> list[Floats]:
        """The derivative of one output by each layer's sums."""
        blames = [np.zeros_like(trace.outputs)]
        blames[0][output] = 1
        for layer, slopes in zip(self.layers[:0:-1], trace.slopes[::-1], strict=True):
            blames.append(np.dot(layer[:, :-1].T, blames[-1]) * slopes)
        return blames[::-1]

    def network(self, inputs: Scale, outputs: Scale) -> Network:
        """Return the same function of the user's values, with sharp corners, in float64."""
        weights = [layer[:, :-1] for layer in self.layers]
        biases = [layer[:, -1] for layer in self.layers]
        weights[0] = weights[0] / np.where(inputs.radius > 0, inputs.radius, np.inf)
        biases[0] = biases[0] - weights[0] @ inputs.centre
        for i in range(len(self.widths) if self.activation == "sigmoid" else 0):
            # tanh(z) = 2*sigmoid(2*z) - 1
            weights[i], biases[i] = 2 * weights[i], 2 * biases[i]
            biases[i + 1] = biases[i + 1] - weights[i + 1].sum(axis=1)
            weights[i + 1] = 2 * weights[i + 1]
        weights[-1], biases[-1] = outputs.radius[:, None] * weights[-1], outputs.outward(biases[-1])
        activations = [*(self.activation for _ in self.widths), None]
        return Network(Layer(*parts) for parts in zip(weights, biases, activations, strict=True))

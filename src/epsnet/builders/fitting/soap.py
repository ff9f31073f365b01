"""Stochastic training of a ReLU model by SOAP (Vyas and others, 2024).

That is Adam, in the eigenvectors of each layer's gradients. A step costs the cube of a layer's
width, where one of Levenberg–Marquardt costs the cube of the number of weights, and its noise
shakes units out of poor places.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import ssyevd

from epsnet.builders.fitting.model import Model
from epsnet.builders.fitting.steps import LANES, MEMORY, Singles, State, descend, measure
from epsnet.enclose.interval import Floats, Ints

BATCH = 256
_STEPS_PER_BASIS, _WARMING_STEPS = 64, 300


class _Layer(NamedTuple):
    """One layer's part of a `State`, without the padding."""

    weights: Singles
    means: Singles
    squares: Singles
    left: Singles
    right: Singles
    unright: Singles
    left_sum: Singles
    right_sum: Singles

    @classmethod
    def fresh(cls, weights: Floats) -> _Layer:
        left, right = (np.eye(size, dtype=np.float32) for size in weights.shape)
        zeros = np.zeros(weights.shape, np.float32)
        start = weights.astype(np.float32)
        return cls(start, zeros, zeros + 0.01, left, right, right, 0 * left, 0 * right)

    def turn(self, old: _Layer) -> None:
        """Find new bases, and carry the running means over from those of `old`."""
        left, right = ssyevd(self.left_sum)[1], ssyevd(self.right_sum)[1]
        before, after = left.T @ old.left, old.right.T @ right
        self.means[:] = before @ old.means @ after
        self.squares[:] = (before * before) @ old.squares @ (after * after) + 1e-12
        self.left[:], self.right[:], self.unright[:] = left, right, right.T


def _padded(size: int) -> int:
    return (size + LANES) // LANES * LANES


def _aligned(rows: int, columns: int) -> Singles:
    room = np.zeros(rows * columns + LANES, np.float32)
    start = -room.ctypes.data // 4 % LANES
    return room[start : start + rows * columns].reshape(rows, columns)


def step_work(sizes: tuple[int, ...]) -> float:
    """Rough nanoseconds for one step, in layers of sizes (inputs, *widths, outputs)."""
    padded = np.array([_padded(size) for size in sizes])
    return float(3.5e3 * len(sizes) + 10 * padded[1:] @ sizes[:-1] + 0.15 * (padded**3).sum())


class Soap:
    """A model in training. A row of a `table` holds inputs, outputs and the outputs' weights."""

    def __init__(self, model: Model) -> None:
        self._steps = 0
        self._load([_Layer.fresh(layer.T) for layer in model.layers])

    def _load(self, layers: list[_Layer]) -> None:
        self.sizes = (len(layers[0].weights) - 1, *(layer.weights.shape[1] for layer in layers))
        most, count = _padded(max(self.sizes)), len(layers)
        matrices = [_aligned(count, most * most) for _ in _Layer._fields]
        scratch = _aligned(count + 1, most * BATCH), _aligned(4, most * max(most, BATCH))
        self._state, self._layers = State._make([*matrices, *scratch]), []
        self._state.squares[:] = 1
        for k, old in enumerate(layers):
            reads, units = old.weights.shape
            both = reads, units, _padded(units)
            left, right = (reads, reads, _padded(reads - 1)), (units, *both[1:])
            shapes = zip(matrices, (both, both, both, left, right, right, left, right), strict=True)
            new = _Layer(*(x[k, : n * pad].reshape(n, pad)[:, :m] for x, (n, m, pad) in shapes))
            new.weights[:], new.left_sum[:], new.right_sum[:] = old[0], old.left_sum, old.right_sum
            new.turn(old)
            self._layers.append(new)

    @property
    def model(self) -> Model:
        return Model(tuple(layer.weights.T.astype(float) for layer in self._layers), "relu")

    def errors(self, table: Singles) -> Singles:
        """The largest weighted error in each row. There must be whole batches of rows."""
        errors, rows = np.empty(len(table), np.float32), np.arange(len(table)).reshape(-1, BATCH)
        measure(self._state, np.array(self.sizes), table, rows, errors)
        return np.nan_to_num(errors, nan=1e9, posinf=1e9)

    def train(self, table: Singles, rows: Ints, rate: float, power: int) -> None:
        batches, sizes = rows.reshape(-1, BATCH), np.array(self.sizes)
        while len(batches):
            count = min(_STEPS_PER_BASIS, 2 + self._steps // 4, len(batches))
            self._steps += count
            warmth = min(1.0, self._steps / _WARMING_STEPS) ** 2
            descend(self._state, sizes, table, batches[:count], rate * warmth, power)
            batches = batches[count:]
            for layer in self._layers:
                layer.turn(layer)
            for sums in self._state.left_sums, self._state.right_sums:
                sums *= MEMORY**count
                sums[np.abs(sums) < 1e-20] = 0

    def go_on_without(self, model: Model, units: list[tuple[int, int]]) -> None:
        """Take the weights of a model from which each (layer, unit) was removed in turn."""
        layers = [
            old._replace(weights=new.T.astype(np.float32))
            for old, new in zip(self._layers, model.layers, strict=True)
        ]
        for k, unit in units:
            own, following = layers[k : k + 2]
            layers[k] = own._replace(
                right=np.delete(own.right, unit, 0), right_sum=_without(own.right_sum, unit)
            )
            layers[k + 1] = following._replace(
                left=np.delete(following.left, unit, 0), left_sum=_without(following.left_sum, unit)
            )
        self._load(layers)


def _without(matrix: Singles, index: int) -> Singles:
    return np.delete(np.delete(matrix, index, 0), index, 1)

"""Building a deep ReLU network of one variable, a layer at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from epsnet.builders.blocks.hinges import balancing_gains
from epsnet.builders.blocks.spline import Spline
from epsnet.enclose.interval import Floats
from epsnet.network.layer import Layer


@dataclass(frozen=True)
class Signal:
    """An affine function of the newest layer, with its values on the chain's grid."""

    weights: Floats
    offset: float
    samples: Floats

    def __add__(self, other: Signal | float) -> Signal:
        if not isinstance(other, Signal):
            return Signal(self.weights, self.offset + other, self.samples + other)
        return Signal(
            self.weights + other.weights, self.offset + other.offset, self.samples + other.samples
        )

    def __mul__(self, factor: float) -> Signal:
        return Signal(self.weights * factor, self.offset * factor, self.samples * factor)


class Bend(NamedTuple):
    """Splines of one signal. They share knots, and so units: one for each piece."""

    argument: Signal
    knots: Floats
    #: One row of values at the knots for each spline.
    values: Floats


def passing(signal: Signal, spare: float = 0.0) -> Bend:
    """Carry a signal through a layer, shifted so that its one unit is always on."""
    lo, hi = signal.samples.min(), signal.samples.max()
    room = 0.05 * (hi - lo) + 1e-4 * max(abs(lo), abs(hi)) + spare or 1.0
    knots = np.array([lo - room, hi + room])
    return Bend(signal, knots, knots[None])


class Chain:
    def __init__(self, points: Floats) -> None:
        """The points must reach as far as the argument can."""
        self.argument = Signal(np.ones(1), 0.0, points)
        self._layers: list[tuple[Floats, Floats, str | None]] = []

    @property
    def depth(self) -> int:
        return (len(self._layers) + 1) // 2

    def bend(self, bends: Sequence[Bend]) -> list[list[Signal]]:
        """Add a layer of units, and return each bend's splines as signals."""
        if self._layers:
            weight = np.array([bend.argument.weights for bend in bends])
            self._layers.append((weight, np.array([bend.argument.offset for bend in bends]), None))
            return self._add_units(bends)
        # In the first layer every signal is a line in the argument, so all can share their units.
        inside = [
            (bend.knots[1:-1] - bend.argument.offset) / bend.argument.weights[0] for bend in bends
        ]
        knots = np.unique(np.concatenate([self.argument.samples[[0, -1]], *inside]))
        rows = [
            Spline(bend.knots, row)(bend.argument.weights[0] * knots + bend.argument.offset)
            for bend in bends
            for row in bend.values
        ]
        signals = iter(self._add_units([Bend(self.argument, knots, np.array(rows))])[0])
        return [[next(signals) for _ in bend.values] for bend in bends]

    def _add_units(self, bends: Sequence[Bend]) -> list[list[Signal]]:
        starts = np.cumsum([0] + [len(bend.knots) - 1 for bend in bends])
        weight, bias = np.zeros((starts[-1], len(bends))), np.zeros(starts[-1])
        results = []
        for column, (argument, knots, values) in enumerate(bends):
            units = slice(starts[column], starts[column + 1])
            # Units face the side where the pieces are short, so that steep ones are seldom on.
            facing = -1 if 3 * (knots[1] - knots[0]) < knots[-1] - knots[-2] else 1
            ordered = knots[::facing]
            weight[units, column], bias[units] = facing, -facing * ordered[:-1]
            # The spline is level behind its first unit, and goes on straight past its last.
            farthest = argument.samples.max() if facing > 0 else argument.samples.min()
            reach = np.union1d(knots, facing * max(facing * farthest, facing * ordered[-1]))
            signals = []
            for row in values:
                weights = np.zeros(starts[-1])
                slopes = np.diff(row[::facing]) / np.abs(np.diff(ordered))
                turns = np.diff(slopes, prepend=0)
                # What rounding leaves of no turn at all would only upset a solver.
                weights[units] = np.where(np.abs(turns) > 1e-15 * np.abs(slopes).max(), turns, 0.0)
                samples = np.interp(argument.samples, reach, Spline(knots, row)(reach))
                signals.append(Signal(weights, float(row[::facing][0]), samples))
            results.append(signals)
        self._layers.append((weight, bias, "relu"))
        return results

    def finish(self, result: Signal, depth: int, dtype: np.dtype[Any]) -> list[Layer]:
        """Return the layers that compute a signal, passed on until they are `depth` deep."""
        while self.depth < depth:
            ((result,),) = self.bend([passing(result)])
        later, later_bias, later_activation = result.weights[None], np.array([result.offset]), None
        layers = []
        for weight, bias, activation in self._layers[::-1]:
            used = later.any(axis=0)
            gains = balancing_gains(np.abs(later[:, used]).max(axis=0))
            layers.append(Layer(later[:, used] / gains, later_bias + 0.0, later_activation))
            later, later_bias, later_activation = (
                weight[used] * gains[:, None],
                bias[used] * gains,
                activation,
            )
        layers.append(Layer(later, later_bias + 0.0, later_activation))
        return [layer.astype(dtype) for layer in layers[::-1]]

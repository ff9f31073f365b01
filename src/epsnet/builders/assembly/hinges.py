"""Blocks reduced to the units that bend. What the others pass on is kept as a linear form."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from epsnet.enclose.interval import Floats
from epsnet.network.layer import Layer

#: A unit that is off on no more than this share of its argument's range only passes a value.
_HAIR = 1e-9


@dataclass(eq=False)
class Argument:
    """A value that units bend. At level 0 it is a wire, in the column of that number."""

    level: int
    samples: Floats
    form: Form = field(default_factory=dict)
    column: int = -1


@dataclass(frozen=True)
class Hinge:
    """relu(weight * argument + bias), one level above its argument."""

    argument: Argument
    weight: float
    bias: float


#: A coefficient for each of some values, and under None a constant.
Form = dict[Argument | Hinge | None, float]


def combined(parts: Iterable[tuple[Form, float]], constant: float = 0.0) -> Form:
    total: Form = {None: constant}
    for form, scale in parts:
        for key, share in form.items():
            total[key] = total.get(key, 0.0) + scale * share
    return {key: share for key, share in total.items() if share or key is None}


def _steps(layers: Sequence[Layer]) -> Iterator[tuple[Layer, list[Layer]]]:
    starts = [i for i, layer in enumerate(layers) if layer.activation]
    for start, stop in zip(starts, [*starts[1:], len(layers)], strict=True):
        yield layers[start], list(layers[start + 1 : stop])


class Hinges:
    """Reads the blocks of one stage. A unit that two of them have is found to be the same."""

    def __init__(self) -> None:
        self._wires: dict[int, Argument] = {}
        self._arguments: dict[frozenset[tuple[object, float]], tuple[Argument, float]] = {}
        self._hinges: dict[tuple[Argument, float], Hinge] = {}

    def read(self, layers: Sequence[Layer], column: int, points: Floats) -> Form:
        """Return a block's result. The points must show the range of each value in it."""
        wire = self._wires.setdefault(column, Argument(0, points, column=column))
        forms: list[Form] = [{wire: 1.0}]
        samples = points[None]
        for level, (units, sums) in enumerate(_steps(layers)):
            values = units.matrix @ samples + units.rows.biases[:, None]
            bends = values.min(axis=1) < -_HAIR * np.ptp(values, axis=1)
            for j in np.unique(units.rows.columns[bends]).tolist() if level else []:
                # Its first knot is where its range starts, which the samples may have missed.
                knots = (-units.rows.biases / units.rows.weights)[units.rows.columns == j]
                forms[j] = self._as_argument(forms[j], level, np.append(samples[j], knots))
            forms = [
                self._hinge(forms[j], weight, bias)
                if bent
                else combined([(forms[j], weight)], bias)
                for ((j,), (weight,), bias), bent in zip(units.rows.sums(), bends, strict=True)
            ]
            samples = values.clip(0)
            for layer in sums:
                samples = layer.matrix @ samples + layer.rows.biases[:, None]
                forms = [
                    combined(zip([forms[j] for j in columns], weights, strict=True), bias)
                    for columns, weights, bias in layer.rows.sums()
                ]
        return forms[0]

    def _as_argument(self, form: Form, level: int, samples: Floats) -> Form:
        # Blocks balance their weights by powers of two, each in its own way.
        scale = 2.0 ** math.frexp(max(map(abs, form.values())))[1]
        key = frozenset((value, share / scale) for value, share in form.items())
        argument, own = self._arguments.setdefault(key, (Argument(level, samples, form), scale))
        return {argument: scale / own}

    def _hinge(self, form: Form, weight: float, bias: float) -> Form:
        ((argument, scale),) = form.items()
        assert isinstance(argument, Argument)
        weight *= scale
        hinge = self._hinges.setdefault((argument, -bias / weight), Hinge(argument, weight, bias))
        ratio = weight / hinge.weight
        # relu(z) is z + relu(-z).
        return {hinge: ratio} if ratio > 0 else {hinge: -ratio, argument: weight, None: bias}

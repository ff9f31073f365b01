"""Cutting blocks out of a network: one that ends in a unit, or several that a unit adds up.

The blocks of a sum may carry their running total in the same ReLU units. If each unit that reads
more than one argument is proved to be on, it is linear. The sum is then exactly that of one chain
for each argument, in which such units have no activation.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from epsnet.enclose.interval import Floats, Ints
from epsnet.errors import ProofError
from epsnet.network.layer import Layer
from epsnet.network.rows import Rows
from epsnet.prove.rounding.execution import run_layers

#: A layer and one of its units. The inputs are layer -1.
Place = tuple[int, int]
Flags = NDArray[np.bool_]


def cut_cone(
    network: Sequence[Layer], sources: Sequence[Place], end: Place
) -> tuple[list[Layer], dict[int, Ints]]:
    """Return all that a unit depends on, with an input for each source, and its units by layer."""
    start, columns = sources[0][0], [unit for _, unit in sources]
    if start >= end[0]:
        raise ProofError("A block comes before its argument.")
    if any(layer != start for layer, _ in sources) or len(set(columns)) < len(columns):
        raise ProofError("The parts of a sum do not read different wires of one layer.")
    layers, needed, units = [], np.array([end[1]]), {}
    for index in range(end[0], start, -1):
        layer, units[index] = network[index], needed
        rows = layer.rows.take(needed)
        used = columns if index == start + 1 else np.unique(rows.columns).tolist()
        if not np.isin(rows.columns, used).all():
            raise ProofError(f"The block that ends in layer {end[0]} reads a second wire.")
        if not used:
            raise ProofError(f"The block that ends in layer {end[0]} does not read its argument.")
        places = np.zeros(layer.inputs, np.int64)
        places[used] = np.arange(len(used))
        rows = Rows.of_entries(rows.owners, places[rows.columns], rows.weights, rows.biases)
        layers.append(layer.replace(rows=rows, inputs=len(used)))
        needed = np.array(used)
    return layers[::-1], units


def dependence(cone: Sequence[Layer]) -> list[Flags]:
    """For the inputs and then each layer: which arguments each unit reads, directly or not."""
    reads = [np.eye(cone[0].inputs, dtype=bool)]
    for layer in cone:
        own = np.zeros((layer.outputs, cone[0].inputs), bool)
        np.logical_or.at(own, layer.rows.owners, reads[-1][layer.rows.columns])
        reads.append(own)
    return reads


def separate(cone: Sequence[Layer]) -> list[list[Layer]]:
    """Return each argument's chain. A shared unit's bias goes with the first that it reads."""
    reads, chains = dependence(cone), []
    is_relu = all(layer.activation in (None, "relu") for layer in cone)
    if not is_relu or not all(own.any(axis=1).all() for own in reads):
        raise ProofError("A sum of blocks holds a constant unit, or one that is not a ReLU.")
    if not reads[-1].all():
        raise ProofError("A part of a sum does not read its argument.")
    for part in range(cone[0].inputs):
        chain = []
        for layer, before, own in zip(cone, reads, reads[1:], strict=False):
            units, places = np.flatnonzero(own[:, part]), np.cumsum(before[:, part]) - 1
            rows, is_alone = layer.rows.take(units), own[units].sum(axis=1) == 1
            kept = before[rows.columns, part]
            biases = np.where(own[units].argmax(axis=1) == part, rows.biases, 0.0)
            entries = rows.owners[kept], places[rows.columns[kept]], rows.weights[kept]
            activations = [layer.activations[0] if alone else None for alone in is_alone]
            inputs = int(places[-1]) + 1
            chain.append(
                Layer.of_rows(Rows.of_entries(*entries, biases), inputs, activations, layer.dtype)
            )
        chains.append(chain)
    return chains


def prove_separation(cone: Sequence[Layer], spans: Floats) -> float:
    """Prove that the chains add up to the cone on these spans, and bound the cone's rounding."""
    roundings, sums = run_layers(cone, spans[None])
    for layer, own, ranges in zip(cone, dependence(cone)[1:], sums, strict=True):
        if layer.activation and not (ranges[own.sum(axis=1) > 1, 0] >= 0).all():
            raise ProofError("A unit that several blocks share is not proved to be on.")
    return float(roundings[0, 0])

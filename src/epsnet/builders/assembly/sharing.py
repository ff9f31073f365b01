"""Joining the blocks of one stage, where they then take fewer units than side by side."""

from __future__ import annotations

from collections import Counter
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from epsnet.builders.assembly.carrying import lay_out
from epsnet.builders.assembly.hinges import Argument, Form, Hinges, combined
from epsnet.builders.blocks.block import Block
from epsnet.builders.plan.wiring import Group, Plan
from epsnet.enclose.interval import Floats
from epsnet.errors import ProofError
from epsnet.network.layer import Layer
from epsnet.network.network import Network
from epsnet.prove.composition.cones import cut_cone, prove_separation, separate

#: Shared units round more. That may come to this share of a block's error or, if it is built
#: without any, of its range.
_OF_ERROR, _OF_RANGE = 2e-3, 2e-11
#: A larger block has too little to gain.
_MOST_UNITS, _MOST_POINTS = 2000, 300


class Joined(NamedTuple):
    """Layers that read all the wires before a stage, and have one result for each group."""

    layers: list[Layer]
    groups: list[Group]
    #: What each part of a sum computes beyond its share of its block. They add up to 0.
    offsets: dict[int, Fraction]


def _units(layers: list[Layer]) -> int:
    return sum(layer.outputs for layer in layers if layer.activation)


def _without_noise(form: Form, spread: float) -> Form:
    """Linear parts that cancel leave a little rounding, which is not worth a unit."""
    kept = {
        value: share
        for value, share in form.items()
        if not isinstance(value, Argument) or abs(share) * np.ptp(value.samples) > 1e-14 * spread
    }
    # A flat block must still read its argument.
    return kept if len(kept) > 1 else form


def _points(block: Block) -> Floats:
    """Enough to tell which units are always on."""
    lo, hi = block.edges[[0, -1]]
    knots = block.curve.knots[:: 1 + block.curve.pieces // _MOST_POINTS]
    return np.union1d(knots.clip(lo, hi), np.linspace(lo, hi, _MOST_POINTS))


class _Stage:
    def __init__(self, plan: Plan, blocks: dict[int, Block], columns: dict[int, int]) -> None:
        self._blocks, self._width, self._hinges = blocks, len(columns), Hinges()
        self._columns = {
            n: columns[source] for n, source in plan.blocks.items() if source in columns
        }
        self._forms: dict[int, Form] = {}

    def _form(self, number: int) -> Form:
        if number not in self._forms:
            block = self._blocks[number]
            form = self._hinges.read(block.layers, self._columns[number], _points(block))
            self._forms[number] = _without_noise(form, block.spread)
        return self._forms[number]

    def worth_joining(self, groups: list[Group]) -> list[Group]:
        readers = Counter(self._columns[n] for group in groups for n in group)
        return [g for g in groups if len(g) > 1 or readers[self._columns[next(iter(g))]] > 1]

    def lay_out(self, groups: list[Group]) -> list[Layer]:
        spans = np.tile([np.inf, -np.inf], (self._width, 1))
        for number in (number for group in groups for number in group):
            ends, column = self._blocks[number].padded_edges, self._columns[number]
            spans[column] = min(spans[column, 0], ends[0]), max(spans[column, 1], ends[-1])
        results = [combined((self._form(n), share) for n, share in g.items()) for g in groups]
        layers = self._blocks[next(iter(groups[0]))].layers
        depth = sum(layer.activation is not None for layer in layers)
        return [layer.astype(layers[0].dtype) for layer in lay_out(results, depth, spans)]

    def offsets(self, layers: list[Layer], unit: int, group: Group) -> dict[int, Fraction] | None:
        """Return None if a result cannot be proved, or would round too much."""
        blocks = [self._blocks[number] for number in group]
        spans = np.array([block.padded_edges[[0, -1]] for block in blocks])
        sources = [(-1, self._columns[number]) for number in group]
        try:
            cone, _ = cut_cone(layers, sources, (len(layers) - 1, unit))
            rounding, chains = prove_separation(cone, spans), separate(cone)
        except ProofError:
            return None
        pairs = list(zip(blocks, group.values(), strict=True))
        bearable = sum(
            abs(share) * (_OF_RANGE * block.spread + _OF_ERROR * block.errors.min())
            for block, share in pairs
        )
        if not rounding <= bearable:
            return None
        offsets = []
        for (block, share), chain in list(zip(pairs, chains, strict=True))[1:]:
            middle = np.array([[block.edges[len(block.edges) // 2]]])
            part, whole = (Network(each).run(middle)[0, 0] for each in (chain, block.layers))
            offsets.append(Fraction(float(part - share * whole)))
        return dict(zip(group, [-sum(offsets, Fraction()), *offsets], strict=True))


def join(
    plan: Plan, row: list[int], blocks: dict[int, Block], columns: dict[int, int]
) -> Joined | None:
    """Join the groups of one row of ReLU blocks that gain by it, if any do."""
    stage = _Stage(plan, blocks, columns)
    fit = {n for n in row if blocks[n].polynomial_table is None and blocks[n].units < _MOST_UNITS}
    kept = ({n: group[n] for n in group if n in fit} for group in plan.groups(row))
    groups = [group if len(group) > 1 else dict.fromkeys(group, 1.0) for group in kept if group]
    while groups := stage.worth_joining(groups):
        layers = stage.lay_out(groups)
        if _units(layers) >= sum(blocks[number].units for group in groups for number in group):
            return None
        found = [stage.offsets(layers, unit, group) for unit, group in enumerate(groups)]
        if all(found):
            return Joined(layers, groups, {n: q for some in found for n, q in (some or {}).items()})
        groups = [group for group, offsets in zip(groups, found, strict=True) if offsets]
    return None

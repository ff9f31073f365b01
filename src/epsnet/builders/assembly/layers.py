"""Putting a plan's wires and blocks together as one network, with the claims about it."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from epsnet.builders.assembly.sharing import join
from epsnet.builders.blocks.beside import side_by_side
from epsnet.builders.blocks.block import Block
from epsnet.builders.plan.structure import times
from epsnet.builders.plan.wiring import Plan, Slot
from epsnet.certificate.claims import Wire
from epsnet.formula import algebra
from epsnet.formula.evaluate import nearest
from epsnet.formula.expression import ONE, Expr, node, substitute, variable, variables_of
from epsnet.network.layer import Layer
from epsnet.network.network import Network


class _Assembly:
    def __init__(self, plan: Plan, blocks: dict[int, Block], dtype: np.dtype[Any]) -> None:
        self.plan, self.blocks, self.dtype = plan, blocks, dtype
        self.layers: list[Layer] = []
        self.wires: list[Wire] = []
        #: For each wire of the plan: its number in the claims and, if it is in the newest layer,
        #: its unit. A sum goes by its first part, and has that part's coefficient.
        self.numbers = {i: i for i in range(plan.inputs)}
        self._columns = dict(self.numbers)
        self._scales: dict[int, Expr] = {}

    def _add(self, unit: int, step: Expr, **claims: Any) -> int:
        self.wires.append(Wire(len(self.layers) - 1, unit, step, **claims))
        return self.plan.inputs + len(self.wires) - 1

    def _renumbered(self, step: Expr) -> Expr:
        names = {variable(i): variable(self.numbers[i]) for i in variables_of(step)}
        return step if all(a is b for a, b in names.items()) else substitute([step], names)[0]

    def add_sums(self, row: list[int]) -> None:
        weight, biases, steps = np.zeros((len(row), len(self._columns))), [], []
        for unit, number in enumerate(row):
            slot = self.plan.slots[number]
            step, (bias, weights) = slot.step, slot.coefficients
            if self._scales.keys() & weights.keys():
                offset, shares = algebra.linear_parts(step)
                terms = [
                    times(algebra.multiply([(share, 1), (self._scales.get(i, ONE), -1)]), wire)
                    for wire, share in shares.items()
                    if (i := wire.data[0]) in self._columns
                ]
                step = algebra.add((term, 1) for term in [offset, *terms])
                weights = Slot(step, step).coefficients[1]
            weight[unit, [self._columns[i] for i in weights]] = list(weights.values())
            biases.append(bias)
            steps.append(self._renumbered(step))
        self.layers.append(Layer(weight, biases).astype(self.dtype))
        self._columns, self._scales = {number: unit for unit, number in enumerate(row)}, {}
        for unit, (number, step) in enumerate(zip(row, steps, strict=True)):
            self.numbers[number] = self._add(unit, step, meaning=self.plan.slots[number].meaning)

    def add_blocks(self, row: list[int], shares_units: bool) -> None:
        joined = join(self.plan, row, self.blocks, self._columns) if shares_units else None
        groups = [] if joined is None else joined.groups
        others = [number for number in row if not any(number in group for group in groups)]
        chains = [self.blocks[number].layers for number in others]
        columns = [self._columns[self.plan.blocks[number]] for number in others]
        if joined is not None:
            chains, columns = [joined.layers, *chains], [0, *columns]
        self.layers += side_by_side(chains, columns, len(self._columns))
        self._columns, self._scales = {}, {}
        for unit, group in enumerate([*groups, *({number: 1.0} for number in others)]):
            first = next(iter(group))
            self._columns[first] = unit
            if joined is None or len(group) == 1:
                self.numbers[first] = self._add_block(unit, first)
                continue
            scales = algebra.linear_parts(self.plan.slots[self.plan.readers[first][0]].step)[1]
            parts = [
                self._add_block(unit, n, scales[variable(n)], joined.offsets[n]) for n in group
            ]
            self.numbers[first] = self._add(unit, algebra.add((variable(i), 1) for i in parts))
            self._scales[first] = scales[variable(first)]

    def _add_block(
        self, unit: int, number: int, scale: Expr = ONE, offset: Fraction | None = None
    ) -> int:
        """A block with an `offset` is a part of a sum."""
        block, step = self.blocks[number], self._renumbered(self.plan.slots[number].step)
        if offset is not None and scale.op == "const":
            step = node("sum", [step], [offset, scale.data[0]])
        elif offset is not None:
            step = node("sum", [node("product", [scale, step], [1, 1])], [offset, 1])
        return self._add(
            unit,
            step,
            edges=tuple(block.padded_edges.tolist()),
            errors=tuple((abs(nearest(scale)) * block.errors).tolist()),
            polynomial=block.polynomial_table is not None,
            seams=block.seams,
            is_part=offset is not None,
        )


def assemble(
    plan: Plan, blocks: dict[int, Block], dtype: np.dtype[Any], shares_units: bool
) -> tuple[Network, list[Wire], dict[int, int]]:
    """Return the network, its wires, and the number that each wire of the plan has among them."""
    assembly = _Assembly(plan, blocks, dtype)
    for row in plan.rows:
        if row[0] in blocks:
            assembly.add_blocks(row, shares_units)
        else:
            assembly.add_sums(row)
    return Network(assembly.layers), assembly.wires, assembly.numbers

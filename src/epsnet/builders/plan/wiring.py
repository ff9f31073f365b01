"""Laying a rewritten formula out in stages: an affine layer forms wires, then blocks read them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from epsnet.builders.plan.lowering import Lowering
from epsnet.builders.plan.structure import Form, times
from epsnet.formula import algebra
from epsnet.formula.evaluate import nearest
from epsnet.formula.expression import ONE, ZERO, Expr, variable, variables_of


@dataclass
class Slot:
    """A wire that has no place in a network yet."""

    step: Expr
    #: Its exact value, rewritten, in the inputs.
    value: Expr
    meaning: Expr | None = None
    #: The wire that it is a block of.
    source: int | None = None

    @cached_property
    def function(self) -> Expr:
        """A block's step, in variable 0."""
        assert self.source is not None
        return algebra.normalise([self.step], {variable(self.source): variable(0)})[0]

    @cached_property
    def coefficients(self) -> tuple[float, dict[int, float]]:
        """An affine wire's bias and weights."""
        return _coefficients(self.step)


@lru_cache(maxsize=1 << 12)
def _coefficients(step: Expr) -> tuple[float, dict[int, float]]:
    offset, terms = algebra.linear_parts(step)
    return nearest(offset), {int(term.data[0]): nearest(c) for term, c in terms.items()}


#: Blocks that later wires read only as one sum, each with its coefficient in that.
Group = dict[int, float]


@dataclass
class Plan:
    """All wires, the inputs first, and the numbers of those in each layer of sums or blocks."""

    inputs: int
    slots: list[Slot]
    rows: list[list[int]] = field(default_factory=list)

    @cached_property
    def blocks(self) -> dict[int, int]:
        """Each block's number, with that of its source."""
        return {i: slot.source for i, slot in enumerate(self.slots) if slot.source is not None}

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        """The wires that read each wire."""
        found: dict[int, list[int]] = {number: [] for number in range(len(self.slots))}
        for number, slot in enumerate(self.slots[self.inputs :], self.inputs):
            for source in variables_of(slot.step):
                found[source].append(number)
        return found

    def groups(self, row: list[int]) -> list[Group]:
        """Gather a row's blocks whose coefficients are in the same proportion in every reader."""
        groups: dict[object, Group] = {}
        for number in row:
            readers = [self.slots[i] for i in self.readers[number]]
            shares = [x.coefficients[1].get(number, 0.0) for x in readers if x.source is None]
            if not readers or len(shares) < len(readers) or not 0 < abs(shares[0]) < math.inf:
                groups[number] = {number: 1.0}
                continue
            key: object = (*self.readers[number], *(f"{q / shares[0]:.13e}" for q in shares))
            if self.slots[number].source in (self.slots[n].source for n in groups.get(key, ())):
                key = number
            groups.setdefault(key, {})[number] = shares[0]
        return list(groups.values())

    def carriers(self, row: list[int], dtype: np.dtype[Any]) -> int:
        """About how many units in each layer of a stage only pass a value on.

        Blocks share those only where there is room for more rounding.
        """
        return len(self.groups(row) if dtype == np.float64 else row)

    def stage_of(self, block: int) -> int:
        """Which layer of blocks holds this one, counting from 1."""
        return sum(self.slots[row[0]].source is not None for row in self.rows if row[0] <= block)

    @property
    def depth(self) -> int:
        return sum(self.slots[row[0]].source is not None for row in self.rows)


def _total(form: Form) -> Expr:
    return _sum(form.offset, *(times(c, item) for item, c in form.terms))


@lru_cache(maxsize=1 << 12)
def _sum(*terms: Expr) -> Expr:
    return algebra.add((term, 1) for term in terms)


@lru_cache(maxsize=1 << 12)
def _over(expr: Expr, scale: Fraction) -> Expr:
    return algebra.add([(expr, 1 / scale)])


class _Layout:
    def __init__(self, lowering: Lowering, inputs: int) -> None:
        self.lowering, self.structure = lowering, lowering.structure
        self.plan = Plan(inputs, [Slot(variable(i), variable(i)) for i in range(inputs)])
        #: What the newest layer holds: each item, in terms of its wire.
        self.at_hand: dict[Expr, Expr] = {variable(i): variable(i) for i in range(inputs)}

    def add(self, step: Expr, value: Expr, scale: Fraction, source: int | None = None) -> Expr:
        """Add the wire value/scale to the newest layer, and return `value` in terms of it."""
        number = len(self.plan.slots)
        meaning = self.lowering.meaning(value, scale) if source is None else None
        self.plan.slots.append(Slot(_over(step, scale), _over(value, scale), meaning, source))
        self.plan.rows[-1].append(number)
        return variable(number) if scale == 1 else _over(variable(number), 1 / scale)

    def step(self, form: Form) -> Expr:
        return _total(form._replace(terms=[(self.at_hand[item], c) for item, c in form.terms]))

    def form_wires(self, forms: dict[Expr, Form]) -> None:
        """Put these values at hand, in a new affine layer unless they all are already."""
        if not forms.keys() <= self.at_hand.keys():
            self.plan.rows.append([])
            scale = self.lowering.samples.scale
            self.at_hand = {
                value: self.add(self.step(form), value, scale(value))
                for value, form in forms.items()
            }

    def run_blocks(self, items: list[Expr], carried: list[Expr], unscaled: Expr | None) -> None:
        self.plan.rows.append([])
        made = {}
        for item in items:
            argument = self.at_hand[self.structure.source(item) or item]
            scale = Fraction(1) if item is unscaled else self.lowering.samples.scale(item)
            step = self.structure.in_terms_of(item, argument)
            made[item] = self.add(step, item, scale, argument.variables.bit_length() - 1)
        for item in carried:
            ((wire, share),) = algebra.terms_of(self.at_hand[item])[1]
            made[item] = self.add(self.at_hand[item], item, Fraction(share), int(wire.data[0]))
        self.at_hand = made

    def choose_carried(self, waiting: list[Form]) -> dict[Expr, Form]:
        """Pick what to pass through the next blocks for the sums that are finished later.

        Sums that share items form a family. For each family, pass either the items or the sums'
        running totals, whichever are fewer. Forms in `waiting` are changed to match.
        """
        families: list[tuple[dict[Expr, None], list[Form]]] = []
        for form in waiting:
            items, forms = dict.fromkeys(i for i, _ in form.terms if i in self.at_hand), [form]
            for other in [family for family in families if family[0].keys() & items.keys()]:
                families = [family for family in families if family is not other]
                items, forms = other[0] | items, other[1] + forms
            families += [(items, forms)] if items else []
        carried: dict[Expr, Form] = {}
        for items, forms in families:
            if len(items) <= len(forms):
                carried |= {item: Form(ZERO, [(item, ONE)], 0) for item in items}
                continue
            for form in forms:
                ready = Form(ZERO, [term for term in form.terms if term[0] in items], 0)
                total = _total(ready)
                carried[total] = ready
                form.terms[:] = [(total, ONE), *(t for t in form.terms if t[0] not in items)]
        return carried


def lay_out(lowering: Lowering, inputs: int) -> Plan:
    """Run every block as early as it can run."""
    structure, layout = lowering.structure, _Layout(lowering, inputs)
    outputs = [structure.form(output) for output in lowering.outputs]
    depth = max(form.level for form in outputs)
    whole = None
    if len(outputs) == 1 and len(outputs[0].terms) == 1 and depth:
        # A lone last block takes the output's scale and offset, which saves a layer.
        whole = lowering.outputs[0]
        outputs = [Form(ZERO, [(whole, ONE)], depth)]

    items: dict[Expr, int] = {}
    roots: dict[Expr, Form] = {}
    pending = list(outputs)
    for form in pending:
        for item, _ in form.terms:
            root = structure.source(item)
            if root is not None and item.op != "var" and item not in items:
                items[item] = structure.level(item)
                if root not in roots:
                    known = structure.forms[root]
                    roots[root] = known._replace(terms=list(known.terms))
                    pending.append(roots[root])

    for stage in range(1, depth + 1):
        ready = {root: form for root, form in roots.items() if form.level == stage - 1}
        carried = layout.choose_carried(
            [*outputs, *(f for f in roots.values() if f.level >= stage)]
        )
        layout.form_wires(ready | carried)
        layout.run_blocks(
            [item for item, level in items.items() if level == stage], list(carried), whole
        )
    if whole is None:
        layout.plan.rows.append([])
        for value, form in zip(lowering.outputs, outputs, strict=True):
            layout.add(layout.step(form), value, Fraction(1))
    return layout.plan

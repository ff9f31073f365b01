"""Putting a plan's sums and tables together as a program, with the claims about it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from epsnet.builders.blocks.block import Block
from epsnet.builders.firmware.maker import CODE_BITS, Made
from epsnet.builders.firmware.sums import integer_sum
from epsnet.builders.plan.wiring import Plan, Slot
from epsnet.builders.request import Formats, Request
from epsnet.certificate.claims import Wire
from epsnet.certificate.programs.codes import Codes, of_lookup, of_sum
from epsnet.certificate.programs.steps import MOST, Lookup, Program, Read, Step, Sum, Term
from epsnet.enclose.interval import Floats
from epsnet.formula.expression import Expr, substitute, variable, variables_of


def read_step(lo: float, hi: float, shift: int | None) -> Read:
    own = min(CODE_BITS - math.frexp(max(abs(lo), abs(hi)))[1], 300) if shift is None else shift
    first, last = math.ceil(math.ldexp(lo, own)), math.floor(math.ldexp(hi, own))
    return Read(own, first, max(first, last), shift is not None)


def _integer_lookup(made: Made, source: int, shift: int, span: Floats) -> Lookup:
    table, scale = made.table, 2.0**made.shift
    start = Fraction(table.start) * Fraction(2) ** shift
    lift = max(start.denominator.bit_length() - 1, 1 - shift - min(x for x, _ in table.regions), 0)
    regions = [(exponent + shift + lift, count) for exponent, count in table.regions]
    bulges = [round(x) for x in table.bulges * scale] if table.bulges.any() else []
    values = [round(x) for x in table.values * scale + (1 + bool(bulges)) / 2]
    start, ends = start * 2**lift, [math.ldexp(x, shift + lift) for x in span]
    first, last = math.floor(ends[0]) >> lift, -(-math.ceil(ends[1]) >> lift)
    # A coarse source's outermost codes can lie beyond the table, which then goes on level.
    while start > first << lift:
        regions.insert(0, (max(math.ceil(math.log2(start - (first << lift))), 1), 1))
        start, values, bulges = (
            start - 2 ** regions[0][0],
            [values[0], *values],
            bulges and [0, *bulges],
        )
    if (beyond := (last << lift) - start - sum(count << x for x, count in regions)) > 0:
        regions.append((max(math.ceil(math.log2(beyond)), 1), 1))
        values, bulges = [*values, values[-1]], bulges and [*bulges, 0]
    rise = int(np.max(np.abs(np.diff(values)) + np.abs(bulges or 0))) or 1
    bits = 30 if made.is_wide else min((MOST // rise).bit_length() - 1, 30)
    parts = tuple(regions), tuple(values), tuple(bulges)
    return Lookup(source, first, last, int(start), *parts, made.shift, lift, bits, made.is_wide)


def _float_lookup(made: Made, source: int, dtype: np.dtype, span: Floats) -> Lookup:
    def stored(numbers: Floats) -> tuple[float, ...]:
        return tuple(np.where(abs(numbers) < 1e-35, 0, numbers).astype(dtype).tolist())

    table, near = made.table, span.astype(dtype)
    beyond = np.nextafter(near, np.array([-np.inf, np.inf], dtype)).astype(float)
    ends = np.where(
        (near - span) * [-1, 1] >= 0, near, np.where(near == 0, [-1e-30, 1e-30], beyond)
    )
    first, last = stored(ends.clip(table.knots[0], table.knots[-1]))
    bulges = stored(table.bulges) if table.bulges.any() else ()
    return Lookup(
        source, first, last, table.start, tuple(table.regions), stored(table.values), bulges
    )


class Assembly:
    """Each wire of the plan comes `inputs` later, after those that read the inputs."""

    def __init__(self, plan: Plan, box: Floats, request: Request) -> None:
        self._plan, self._request, self._is_integer = plan, request, request.use == "fixed"
        self._formats = request.formats or Formats(
            (None,) * plan.inputs, (None,) * len(plan.rows[-1])
        )
        self.steps: list[Step] = []
        self.wires: list[Wire] = []
        self._codes: dict[int, Codes] = {}
        for i, ((lo, hi), shift) in enumerate(zip(box.tolist(), self._formats.inputs, strict=True)):
            self._add(read_step(lo, hi, shift) if self._is_integer else Read(), variable(i))

    def _add(
        self, step: Step, formula: Expr, block: Block | None = None, meaning: Expr | None = None
    ) -> int:
        number = self._plan.inputs + len(self.steps)
        if isinstance(step, Read):
            self._codes[number] = int(step.first), int(step.last)
        elif self._is_integer:
            self._codes[number] = (
                of_sum(step, self._codes) if isinstance(step, Sum) else of_lookup(step)
            )
        edges = errors = tuple[float, ...]()
        if block is not None:
            # A look-up is level beyond its span, so its outer cells may as well hold everything.
            edges, errors = (
                (-1e200, *block.edges.tolist(), 1e200),
                tuple((0.5 * block.errors).tolist()),
            )
        self.steps.append(step)
        self.wires.append(Wire(len(self.wires), 0, formula, meaning, edges, errors))
        return number

    def _sum(
        self, bias: float, weights: dict[int, float], error: float, shift: int | None = None
    ) -> Sum:
        if self._is_integer:
            inputs = self._plan.inputs
            sources = {i: (self.steps[i - inputs].shift, self._codes[i]) for i in weights}
            return integer_sum(bias, weights, sources, error, shift)
        stored = self._request.dtype.type
        terms = (Term(i, float(stored(weight))) for i, weight in weights.items())
        return Sum(tuple(term for term in terms if term.factor), float(stored(bias)))

    def add_wires(
        self, blocks: dict[int, Block], tables: Mapping[int, Made], errors: Floats
    ) -> None:
        """`errors` is what each wire that is a sum can bear."""
        inputs = self._plan.inputs
        for number, slot in enumerate(self._plan.slots[inputs:], inputs):
            later = {variable(i): variable(i + inputs) for i in variables_of(slot.step)}
            (formula,) = substitute([slot.step], later)
            if number not in tables:
                step = self._sum(*Slot(formula, formula).coefficients, float(errors[number]))
                self._add(step, formula, meaning=slot.meaning)
                continue
            source, made = self._plan.blocks[number] + inputs, tables[number]
            span, shift = blocks[number].edges[[0, -1]], self.steps[source - inputs].shift
            if self._is_integer:
                self._add(_integer_lookup(made, source, shift, span), formula, blocks[number])
            else:
                self._add(
                    _float_lookup(made, source, self._request.dtype, span), formula, blocks[number]
                )

    def finish(self, errors: Floats) -> Program:
        outputs = []
        for number, shift in zip(self._plan.rows[-1], self._formats.outputs, strict=True):
            outputs.append(wire := number + self._plan.inputs)
            if shift is not None:
                step = self._sum(0.0, {wire: 1.0}, float(errors[number]), shift)
                outputs[-1] = self._add(step, variable(wire))
        arithmetic = "int32" if self._is_integer else self._request.dtype.name
        return Program(arithmetic, self._plan.inputs, tuple(self.steps), tuple(outputs))  # type: ignore[arg-type]

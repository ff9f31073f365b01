"""What a program takes on a small processor."""

from __future__ import annotations

from typing import NamedTuple

from epsnet.certificate.programs.steps import Lookup, Program, Read, Step
from epsnet.exporters.c.program import write_code

#: About what arm-none-eabi-gcc -Os makes of one operation for a Cortex-M0+, in bytes. There, an
#: operation on floats is a call, and the first wide product brings a routine with it.
_BYTES_AN_OPERATION = {"int32": 4.0, "float32": 9.0, "float64": 14.0}
_FRAME_BYTES, _WIDE_BYTES = 16, 110


class Costs(NamedTuple):
    #: The most arithmetic operations, comparisons and loads that one call makes.
    operations: int
    #: The tables exactly, and an estimate of the code.
    flash_bytes: int


def _operations(step: Step, is_integer: bool) -> int:
    """Those that are written, with one turn of the search for a region."""
    if isinstance(step, Read):
        return 1 + 4 * is_integer
    if isinstance(step, Lookup):
        return 15 + 5 * bool(step.bulges) + 9 * (len(step.regions) > 1)
    own = (1 + bool(x.before) + bool(x.after) + (x.factor != 1) for x in step.terms)
    return sum(own) - (bool(step.terms) and not step.constant)


def costs_of(program: Program) -> Costs:
    written = sum(_operations(step, program.is_integer) for step in program.steps) + len(
        program.outputs
    )
    lookups = [step for step in program.steps if isinstance(step, Lookup)]
    terms = [term for step in program.steps for term in getattr(step, "terms", ())]
    code = _FRAME_BYTES + written * _BYTES_AN_OPERATION[program.arithmetic]
    code += _WIDE_BYTES * any(each.is_wide for each in (*lookups, *terms))
    turns = sum(len(step.regions) - 1 for step in lookups)
    return Costs(written + 3 * turns, round(code) + write_code(program, "f").data)

"""Pairing a program's steps with the wires of its claims."""

from __future__ import annotations

import math
from itertools import pairwise

from epsnet.certificate.claims import COMPOSITION, Claims
from epsnet.certificate.programs.codes import check_program
from epsnet.certificate.programs.meaning import Curve, Line, line_of
from epsnet.certificate.programs.steps import Lookup, Program
from epsnet.errors import ProofError
from epsnet.formula.expression import variables_of


def match_steps(
    program: Program, claims: Claims, inputs: int, outputs: int
) -> dict[int, Line | Curve]:
    """Return each wire's map, or raise ProofError. Wire k of the claims is step k."""
    if (program.inputs, len(program.outputs)) != (inputs, outputs):
        raise ProofError("The program's inputs and outputs do not match the problem's.")
    if claims.kind != COMPOSITION or claims.slopes or len(claims.wires) != len(program.steps):
        raise ProofError("The claims are not those of this program.")
    check_program(program)
    maps: dict[int, Line | Curve] = {}
    for number, (wire, step) in enumerate(zip(claims.wires, program.steps, strict=True), inputs):
        is_plain = not (wire.is_part or wire.polynomial or wire.seams or wire.ranges)
        if isinstance(step, Lookup):
            is_rising = all(-math.inf < a < b < math.inf for a, b in pairwise(wire.edges))
            is_plain &= is_rising and 0 < len(wire.errors) == len(wire.edges) - 3
            is_plain &= variables_of(wire.step) == [step.source] and all(
                x >= 0 for x in wire.errors
            )
        else:
            is_plain &= not (wire.edges or wire.errors)
        if not is_plain or len(wire.within) not in (0, 2):
            raise ProofError(f"Wire {number} does not match its step of the program.")
        maps[number] = (
            Curve(program, step) if isinstance(step, Lookup) else line_of(program, number, step)
        )
    return maps

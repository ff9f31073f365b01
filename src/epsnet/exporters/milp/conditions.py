"""The conditions of a domain as linear rows, which every point of the domain satisfies."""

from __future__ import annotations

from collections.abc import Sequence

from epsnet.enclose.interval import Floats
from epsnet.exporters.milp.curves import ZERO, exact
from epsnet.exporters.milp.nest import span_of
from epsnet.exporters.milp.program import Program, Row
from epsnet.formula import algebra
from epsnet.formula.evaluate import enclose_constant
from epsnet.formula.problem import Guard


def linear_rows(guards: Sequence[Guard], box: Floats) -> list[Row] | None:
    """Return a row in the inputs for each guard, or None if one is not linear.

    A strict inequality gains its boundary, and a row's end makes up for its rounded coefficients.
    """
    program = Program()
    for formula, _ in guards:
        offset, parts = algebra.linear_parts(formula)
        if any(part.op != "var" for part in parts):
            return None
        terms, least, size = {}, -exact(enclose_constant(offset)[1]), ZERO
        for part, coefficient in parts.items():
            column = int(part.data[0])
            (low, high), (lo, hi) = map(exact, enclose_constant(coefficient)), span_of(box[column])
            terms[column] = high
            least += (high - low) * min(lo, ZERO)
            size += abs(high) * (hi - lo)
        if terms:
            program.add_row(terms, least, None, size)
    return program.rows

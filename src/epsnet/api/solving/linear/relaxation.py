"""The steps in order: read, rewrite, enclose, bound and write."""

from __future__ import annotations

import math
from typing import Any

from epsnet.api.solving.form import Milp
from epsnet.api.solving.linear.enclosing import Encloser, Enclosure
from epsnet.api.solving.linear.products import product_rows
from epsnet.api.solving.linear.rewriting import DOWN, UP, Rewriter
from epsnet.api.solving.linear.writing import Writer
from epsnet.api.solving.milp import to_milp
from epsnet.errors import InputError
from epsnet.formula import algebra
from epsnet.formula.expression import Expr, variable, variables_of
from epsnet.importers.pyomo.model import read_program
from epsnet.importers.pyomo.program import Program, Row

_DIRECTIONS = {frozenset([DOWN]): "min", frozenset([UP]): "max"}


def relax(model: Any, accuracy: float) -> None:
    """Replace each nonlinear constraint and objective of a model, in place."""
    program = read_program(model)
    rewriter = Rewriter(program)
    nonlinear = [
        [x for x in some if not _is_linear(x)] for some in (program.rows, program.objectives)
    ]
    rows, objectives = (list(map(rewriter.linear_row, some)) for some in nonlinear)
    enclosures = Encloser(rewriter, accuracy).run()
    forms = _formulations(program, enclosures)
    for form, enclosure in zip(forms, enclosures, strict=True):
        for number, term in zip(form.outputs, enclosure.terms, strict=True):
            ends = float(form.bounds.lb[number]), float(form.bounds.ub[number])
            rewriter.bounds.narrow(term.column, ends)
    ties = _ties(rewriter)

    writer = Writer(model, rewriter.bounds)
    for row in rows + rewriter.rows + ties:
        writer.constraint(row)
    for row in objectives:
        writer.objective(row)
    for form, enclosure in zip(forms, enclosures, strict=True):
        writer.milp(form, enclosure.inputs, [term.column for term in enclosure.terms])
    # A term may have been made simpler by these variables' tightened bounds.
    for row in nonlinear[0] + nonlinear[1]:
        for number in variables_of(row.body):
            writer.variable(variable(number))


def _is_linear(row: Row) -> bool:
    """Whether Pyomo's solvers take it as it was written."""
    if row.source is None or any(x.op != "var" for x in algebra.linear_parts(row.body)[1]):
        return False
    parts = row.source.expr.args if hasattr(row.source, "body") else [row.source.expr]
    try:
        degrees = [x.polynomial_degree() for x in parts if hasattr(x, "polynomial_degree")]
    except (ArithmeticError, TypeError, ValueError):
        # Pyomo works out the constants of a branch that is not taken, too.
        return False
    return all(degree in (0, 1) for degree in degrees)


def _formulations(program: Program, enclosures: list[Enclosure]) -> list[Milp]:
    made: dict[object, Milp] = {}
    forms = []
    for network, _, terms in enclosures:
        directions = tuple(_DIRECTIONS.get(frozenset(term.pushes)) for term in terms)
        key = id(network), directions
        if key not in made:
            try:
                made[key] = to_milp(network, enclose=True, direction=directions)
            except InputError as error:
                names = " and ".join(program.describe(term.formula) for term in terms[:3])
                raise InputError(
                    f"{names} in {terms[0].place} cannot be written. {error}"
                ) from None
        forms.append(made[key])
    return forms


def _ties(rewriter: Rewriter) -> list[Row]:
    """Return the rows that had to wait for the ranges of the enclosed terms."""
    bounds, rows = rewriter.bounds, list[Row]()
    parts = {x.column: x.parts for x in rewriter.terms.values() if x.parts is not None}
    products = dict(rewriter.products)

    def settle(form: Expr) -> None:
        for column in map(variable, variables_of(form)):
            if (same := parts.pop(column, None)) is not None:
                settle(same)
                bounds.narrow(column, bounds.of(same))
                rows.append(Row("", algebra.add([(column, 1), (same, -1)]), 0, 0))
            elif column in products:
                binary, other, place = products.pop(column)
                settle(other)
                lo, hi = bounds.of(other)
                if math.isinf(lo) or math.isinf(hi):
                    blamed = [*rewriter.unbounded_in(other), column][0]
                    raise rewriter.lacks_bounds(blamed, column, place)
                bounds.narrow(column, (min(lo, 0.0), max(hi, 0.0)))
                four = product_rows(column, binary, other, ((0, 1), (lo, hi)), (DOWN, UP))
                rows.extend(row._replace(name=place) for row in four)

    for column in [*parts, *products]:
        settle(column)
    # These cost no binary, and spare the solver most of its search.
    for term in rewriter.terms.values():
        formula = term.formula
        if formula.op == "product" and [x.op for x in formula.args] == ["var", "var"]:
            x, y = formula.args
            if formula.data == (1, 1):
                rows += product_rows(term.column, x, y, (bounds.of(x), bounds.of(y)), term.pushes)
    return rows

"""The active constraints and objectives of a Pyomo model, as a program."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from typing import Any

import pyomo.environ as pyo
from pyomo.core.base.block import BlockData
from pyomo.core.expr import relational_expr as relational
from pyomo.core.expr.base import ExpressionBase

from epsnet.errors import InputError
from epsnet.importers.pyomo.expressions import Reader, is_open
from epsnet.importers.pyomo.program import Program, Row, minus

#: Components that are read, and those that stay true when left as they are.
_KNOWN = (
    "Block Constraint Objective Var Param Expression Set RangeSet SetOf ContinuousSet Suffix "
    "BuildAction BuildCheck SOSConstraint ExternalFunction Port BooleanVar"
)
_FRAMES_A_LEVEL = 6
_TRANSFORMATIONS = {
    "Disjunct": "gdp.bigm",
    "Disjunction": "gdp.bigm",
    "LogicalConstraint": "core.logical_to_linear",
    "Arc": "network.expand_arcs",
    "Complementarity": "mpec.simple_nonlinear",
    "DerivativeVar": "dae.finite_difference",
    "Integral": "dae.finite_difference",
}


def require_model(model: Any) -> None:
    if not isinstance(model, pyo.Model):
        raise InputError(f"The model must be a Pyomo ConcreteModel, not {type(model).__name__}.")
    if not model.is_constructed():
        raise InputError("The model is abstract. Pass the result of its create_instance().")


def copy_of(model: Any) -> Any:
    """Pyomo copies an expression by recursion, and never finishes if that goes too deep."""
    most = (sys.getrecursionlimit() - 100) // _FRAMES_A_LEVEL
    for part in model.component_data_objects((pyo.Constraint, pyo.Objective, pyo.Expression)):
        level = [part.expr]
        for _ in range(most):
            inner = (arg for x in level for arg in getattr(x, "args", ()))
            level = list({id(x): x for x in inner if isinstance(x, ExpressionBase)}.values())
            if not level:
                break
        else:
            raise InputError(
                f"{part.name} is nested over {most} levels deep, so Pyomo cannot copy it. "
                "Give its parts names, with Expression or with variables."
            )
    return model.clone()


def variables_in(block: Any) -> Iterator[Any]:
    """Also those of inactive blocks and disjuncts, which active constraints may use."""
    for part in block.component_data_objects(descend_into=False):
        if isinstance(part, BlockData):
            yield from variables_in(part)
        elif getattr(part, "ctype", None) is pyo.Var:
            yield part


def read_program(model: Any) -> Program:
    _refuse_unknown_components(model)
    program = Program()
    reader = Reader(model, program)
    for kind, read, rows in (
        (pyo.Constraint, _constraint, program.rows),
        (pyo.Objective, _objective, program.objectives),
    ):
        for part in model.component_data_objects(kind, active=True):
            reader.bases = []
            try:
                row = read(reader, part)
            except (ValueError, ArithmeticError) as error:
                raise InputError(f"{part.name} cannot be linearized. {error}") from None
            rows.append(row._replace(source=part, bases=tuple(reader.bases)))
    return program


def _refuse_unknown_components(model: Any) -> None:
    for component in model.component_objects(active=True):
        kind = component.ctype.__name__
        if kind in _KNOWN.split():
            continue
        parts = component.values() if component.is_indexed() else [component]
        if any(getattr(part, "active", True) for part in parts):
            step = "Deactivate it, or write it as constraints."
            if kind in _TRANSFORMATIONS:
                step = f"Apply a transformation such as {_TRANSFORMATIONS[kind]} first."
            raise InputError(f"{component.name} is a {kind}, which is not read. {step}")


def _objective(reader: Reader, objective: Any) -> Row:
    ends = (-math.inf, 0) if objective.is_minimizing() else (0, math.inf)
    return Row(objective.name, reader.read(objective.expr), *ends)


def _constraint(reader: Reader, constraint: Any) -> Row:
    # Its `body` is not used, since Pyomo may round in moving a side across.
    name, relation = constraint.name, constraint.expr
    if isinstance(relation, relational.RangedExpression):
        lo, body, hi = relation.args
        return Row(name, reader.read(body), reader.end(lo, -1), reader.end(hi, 1))
    is_equality = isinstance(relation, relational.EqualityExpression)
    if not (is_equality or isinstance(relation, relational.InequalityExpression)):
        raise InputError("It is neither an equation nor an inequality. Write it as one.")
    left, right = relation.args
    if not is_equality and (is_open(left, -1) or is_open(right, 1)):
        body = right if is_open(left, -1) else left
        return Row(name, reader.read(body), -math.inf, math.inf)
    difference = minus(reader.read(left), reader.read(right))
    return Row(name, difference, 0 if is_equality else -math.inf, 0)

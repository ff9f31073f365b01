"""Pyomo's expressions as normal forms. Every number is taken exactly, and none is rounded."""

from __future__ import annotations

import math
import numbers
from fractions import Fraction
from functools import reduce
from typing import Any

from pyomo.core.expr import numeric_expr as numeric
from pyomo.core.expr import relational_expr as relational

from epsnet.enclose.outward import enclose_rational
from epsnet.errors import InputError
from epsnet.formula import algebra
from epsnet.formula.conditions import conditions
from epsnet.formula.expression import ONE, ZERO, Expr, Rational, constant, node, walk
from epsnet.formula.functions import HALF
from epsnet.importers.pyomo.program import Column, End, Program, Row, ends_of, minus, times

_SAME_NAME = "exp log log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh abs"
_RELATIONS = (
    relational.InequalityExpression,
    relational.RangedExpression,
    relational.EqualityExpression,
    relational.NotEqualExpression,
)


class Reader:
    """Reads the expressions of one model, and gives the program a column for each variable."""

    def __init__(self, model: Any, program: Program) -> None:
        self.model, self.program = model, program
        #: The bases of the powers that `Row.bases` lists, in what was read since it was emptied.
        self.bases: list[Expr] = []
        self._variables: dict[int, Expr] = {}
        self._floors: dict[Expr, Expr] = {}

    def read(self, root: Any) -> Expr:
        # Each object is kept beside its formula, so that no other can take its id.
        done: dict[tuple[int, bool], tuple[Any, Expr]] = {}
        stack: list[tuple[Any, bool, list[Any] | None]] = [(root, False, None)]
        while stack:
            part, in_branch, args = stack.pop()
            if (id(part), in_branch) in done:
                continue
            inside = in_branch or isinstance(part, numeric.Expr_ifExpression)
            if not (hasattr(part, "is_expression_type") and part.is_expression_type()):
                done[id(part), in_branch] = part, self._leaf(part)
            elif args is None:
                args = _arguments(part)
                stack.append((part, in_branch, args))
                stack += [(arg, inside, None) for arg in reversed(args)]
            else:
                values = [done[id(arg), inside][1] for arg in args]
                done[id(part), in_branch] = part, self._operation(part, values, in_branch)
        return done[id(root), False][1]

    def end(self, side: Any, sign: int) -> End:
        """Read a lower (-1) or an upper (1) end. One that is no fraction is moved outward."""
        if is_open(side, sign):
            return sign * math.inf
        found = self.read(side)
        if found.variables:
            raise InputError("An end of its range is not constant. Write it as two constraints.")
        return ends_of(found)[sign > 0]

    def _leaf(self, part: Any) -> Expr:
        if not hasattr(part, "is_variable_type"):
            return _number(part, "It holds")
        if not part.is_numeric_type():
            raise InputError(f"It holds {part}, which is not a number. Use a binary variable.")
        if not part.is_variable_type() or part.fixed:
            return _number(part(exception=False), f"The value of {part} is")
        if id(part) not in self._variables:
            if part.model() is not self.model:
                raise InputError(f"The variable {part.name} is not part of the model. Add it.")
            lo, hi = (
                end if isinstance(end, float) else enclose_rational(end)[sign > 0]
                for side, sign in ((part.lower, -1), (part.upper, 1))
                for end in [self.end(None if part.bounds[sign > 0] is None else side, sign)]
            )
            column = Column(part.name, lo, hi, part.is_integer(), part)
            self._variables[id(part)] = self.program.add(column)
        return self._variables[id(part)]

    def _operation(self, part: Any, args: list[Expr], in_branch: bool) -> Expr:
        if part.is_named_expression_type():
            return args[0]
        if isinstance(part, numeric.SumExpression):
            return algebra.add((arg, 1) for arg in args)
        if isinstance(part, numeric.NegationExpression):
            return algebra.add([(args[0], -1)])
        if isinstance(part, numeric.ProductExpression):
            return times(args[0], args[1])
        if isinstance(part, numeric.DivisionExpression):
            inverse = algebra.multiply([(args[1], -1)])
            if args[1] is ZERO and not in_branch:
                raise InputError("It divides by zero. Check its parameters and fixed variables.")
            # Multiplying would make 0 of 0/0.
            return inverse if args[1] is ZERO else times(args[0], inverse)
        if isinstance(part, numeric.PowExpression):
            is_plain = args[1].op == "const" and not _is_nearly_whole(args[1].data[0])
            if args[0].variables and not is_plain:
                self.bases.append(args[0])
            return algebra.call("pow", *args)
        if isinstance(part, numeric.MaxExpression | numeric.MinExpression):
            name = "max" if isinstance(part, numeric.MaxExpression) else "min"
            return reduce(lambda a, b: _call(name, a, b), args)
        if isinstance(part, numeric.Expr_ifExpression):
            condition, sides = _condition(part), args[:-2]
            if isinstance(condition, _RELATIONS):
                _require_same_in_floats(condition, _branches(condition, sides, ONE, ZERO))
            return _branches(condition, sides, args[-2], args[-1])
        name = part.getname()
        if isinstance(part, numeric.UnaryFunctionExpression):
            (x,) = args
            if name in _SAME_NAME.split():
                return _call(name, x)
            if name == "acosh":
                root = _call("sqrt", minus(algebra.multiply([(x, 2)]), ONE))
                return _call("log", algebra.add([(x, 1), (root, 1)]))
            if name == "atanh":
                above, below = (_call("log1p", algebra.add([(x, sign)])) for sign in (1, -1))
                return algebra.add([(above, HALF), (below, -HALF)])
            if name in ("floor", "ceil"):
                sign = 1 if name == "floor" else -1
                whole = algebra.add([(self._floor(algebra.add([(x, sign)]), in_branch), sign)])
                _require_same_in_floats(part, whole)
                return whole
        raise InputError(f"It uses {name}, which is not read. Write that in Pyomo's own functions.")

    def _floor(self, x: Expr, in_branch: bool) -> Expr:
        """Return an integer column that lies at most 1 below x."""
        if not x.variables and len(floors := set(map(math.floor, ends_of(x)))) == 1:
            return constant(floors.pop())
        if in_branch and any(any(conditions(part, part.args)) for part in walk([x])):
            raise InputError(
                "It has floor or ceil inside Expr_if, of something that may have no value. "
                "Move that out of the Expr_if."
            )
        if x not in self._floors:
            name = f"floor({self.program.describe(x)})"
            self._floors[x] = self.program.add(Column(name, -math.inf, math.inf, True))
            rest, most = minus(x, self._floors[x]), 1 - self.program.grain(x)
            self.program.rows.append(Row(name, rest, 0, most, bases=tuple(self.bases)))
        return self._floors[x]


def is_open(side: Any, sign: int) -> bool:
    """Whether a lower (-1) or an upper (1) end is absent or infinite."""
    if hasattr(side, "is_fixed"):
        return bool(side.is_fixed() and side(exception=False) == sign * math.inf)
    return side is None or bool(side == sign * math.inf)


def _number(value: Any, subject: str) -> Expr:
    if isinstance(value, numbers.Integral):
        return constant(int(value))
    try:
        return constant(Fraction(*value.as_integer_ratio()))
    except (AttributeError, OverflowError, ValueError):
        raise InputError(f"{subject} {value!r:.40}. Give a finite number there.") from None


def _call(name: str, *args: Expr) -> Expr:
    return algebra.rebuild(node(name, args), args)


def _is_nearly_whole(exponent: Rational) -> bool:
    """Pyomo makes 5 of 1/0.2, and a negative base then has a power."""
    whole = round(exponent)
    return exponent != whole and max(exponent - whole, whole - exponent) < 1e-12 * abs(whole)


def _require_same_in_floats(step: Any, exact: Expr) -> None:
    """Pyomo makes 10 of floor(1/0.1), which is 9. A bound for 9 is of no use to the caller."""
    is_fixed = exact.op == "const" and hasattr(step, "is_fixed") and step.is_fixed()
    if is_fixed and step(exception=False) not in (None, exact.data[0]):
        raise InputError(
            f"Rounding decides the value of {step}. Work that out first, and give it as a number."
        )


def _condition(branching: Any) -> Any:
    condition = branching.args[0]
    while hasattr(condition, "is_named_expression_type") and condition.is_named_expression_type():
        condition = condition.expr
    return condition


def _arguments(part: Any) -> list[Any]:
    """Those of an Expr_if are the sides of its condition, and then its branches."""
    if isinstance(part, numeric.ExternalFunctionExpression):
        raise InputError(
            f"It calls the external function {part.getname()}, of which nothing can be proved. "
            "Write that in Pyomo's own functions."
        )
    if isinstance(part, numeric.Expr_ifExpression):
        condition = _condition(part)
        sides = condition.args if isinstance(condition, _RELATIONS) else [condition, 0]
        return [*sides, *part.args[1:]]
    return list(part.args)


def _branches(condition: Any, sides: list[Expr], then: Expr, otherwise: Expr) -> Expr:
    if isinstance(condition, relational.InequalityExpression | relational.RangedExpression):
        stricts = condition.strict if len(sides) == 3 else [condition.strict]
        for a, b, is_strict in reversed(list(zip(sides, sides[1:], stricts, strict=False))):
            parts = (minus(b, a), then, otherwise) if is_strict else (minus(a, b), otherwise, then)
            then = algebra.call("where", *parts)
        return then
    if isinstance(condition, relational.EqualityExpression):
        then, otherwise = otherwise, then
    return algebra.call("where", algebra.call("abs", minus(*sides)), then, otherwise)

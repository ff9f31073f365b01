"""An optimisation problem in normal forms, and the exact facts that are read off their sums."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from decimal import Context
from fractions import Fraction
from typing import Any, NamedTuple

from epsnet.errors import DomainError
from epsnet.formula import algebra, balls
from epsnet.formula.expression import Expr, Rational, fold, node, variable, variables_of
from epsnet.formula.printer import describe

#: An exact number, or an infinite float.
End = Rational | float


class Column(NamedTuple):
    name: str
    lo: float
    hi: float
    is_integer: bool = False
    #: The Pyomo variable, or None for a column that was added.
    source: Any = None


class Row(NamedTuple):
    """lo <= body <= hi. An objective has a nominal end on the side that it avoids."""

    name: str
    body: Expr
    lo: End
    hi: End
    #: The Pyomo constraint or objective, or None for a row that was added.
    source: Any = None
    #: The bases of its powers whose exponents may be whole. `body` needs them to be at least 0.
    bases: tuple[Expr, ...] = ()


@dataclass
class Program:
    """Variable i of each formula is `columns[i]`."""

    columns: list[Column] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    objectives: list[Row] = field(default_factory=list)

    def add(self, column: Column) -> Expr:
        self.columns.append(column)
        return variable(len(self.columns) - 1)

    def column(self, expr: Expr) -> Column:
        assert expr.op == "var"
        return self.columns[int(expr.data[0])]

    def is_integer(self, expr: Expr) -> bool:
        return expr.op == "var" and self.column(expr).is_integer

    def grain(self, expr: Expr) -> Rational:
        """Return 1/n if n is small and the formula is plainly a multiple of that, or else 0."""
        offset, terms = algebra.terms_of(expr)
        if not all(self.is_integer(term) for term, _ in terms):
            return 0
        count = math.lcm(offset.denominator, *(q.denominator for _, q in terms))
        return Fraction(1, count) if count <= 1024 else 0

    def describe(self, expr: Expr) -> str:
        """Write a formula for a message, with its numbers cut short."""
        numbers = variables_of(expr)
        slots = {variable(number): variable(i) for i, number in enumerate(numbers)}
        text = describe(fold([expr], _shortened, slots)[0], slot_names(len(numbers)))
        return self.with_names(text, expr)

    def with_names(self, text: str, expr: Expr) -> str:
        """Put the names of a formula's variables in the place of its `slot_names`."""
        names = [self.columns[number].name for number in variables_of(expr)]
        by_slot = dict(zip(slot_names(len(names)), names, strict=True))
        return re.sub(r"\bv\d+\b", lambda found: by_slot.get(found[0], found[0]), text)


def slot_names(count: int) -> list[str]:
    """Pyomo's names, such as `unit[1].flow`, cannot stand in formula text."""
    return [f"v{i}" for i in range(count)]


def _shortened(expr: Expr, args: list[Expr]) -> Expr:
    digits = Context(prec=6)
    return node(expr.op, args, [Fraction(digits.divide(*q.as_integer_ratio())) for q in expr.data])


def is_infinite(end: End) -> bool:
    return isinstance(end, float) and math.isinf(end)


def ends_of(number: Expr) -> tuple[Rational, Rational]:
    """Enclose a normal form that has no variables. A fraction is its own two ends."""
    if number.op == "const":
        return number.data[0], number.data[0]
    lo, hi = balls.enclose(number, [])
    if math.isinf(lo) or math.isinf(hi):
        raise DomainError(
            f"The constant {Program().describe(number)} has no finite value. Check the model's "
            "parameters and fixed variables."
        )
    return Fraction(lo), Fraction(hi)


def minus(a: Expr, b: Expr) -> Expr:
    return algebra.add([(a, 1), (b, -1)])


def times(a: Expr, b: Expr) -> Expr:
    """Multiply. A constant goes inside a sum however long that is, so a linear form stays one."""
    for number, other in ((a, b), (b, a)):
        if number.op == "const":
            return algebra.add([(other, number.data[0])])
        if not number.variables and other.variables:
            offset, terms = algebra.terms_of(other)
            spread = [(algebra.multiply([(number, 1), (term, 1)]), q) for term, q in terms]
            return algebra.add([*spread, (number, offset)])
    return algebra.multiply([(a, 1), (b, 1)])


def scaled(expr: Expr) -> tuple[Expr, Rational, Rational]:
    """Return (form, scale, offset), with one form for all formulas that differ only in those."""
    offset, terms = algebra.terms_of(expr)
    # Ordered by their variables, the terms of an indexed family are all scaled alike.
    scale = max(terms, key=lambda term: (abs(term[1]), -term[0].variables))[1]
    return algebra.add((term, Fraction(share) / scale) for term, share in terms), scale, offset

"""The linear rows, in floats, written into a copy of the Pyomo model."""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import pyomo.environ as pyo
from pyomo.common.modeling import unique_component_name
from pyomo.core.expr import numeric_expr as numeric
from pyomo.core.expr.relational_expr import InequalityExpression

from epsnet.api.solving.form import Milp
from epsnet.api.solving.linear.bounds import Bounds, affine, outward
from epsnet.enclose.interval import Interval
from epsnet.errors import InputError
from epsnet.formula import algebra
from epsnet.formula.expression import Expr, Rational, fold
from epsnet.importers.pyomo.program import End, Row, ends_of, is_infinite

#: A coefficient whose rounding would move its row by more is left for Pyomo to work out.
_MOST_WIDENING = 1e-9
#: HiGHS refuses a larger coefficient.
_LARGEST = 10**15


class Writer:
    """Adds a block to the model, which holds every new column and row."""

    def __init__(self, model: Any, bounds: Bounds) -> None:
        self.bounds, self.program = bounds, bounds.program
        self.block = pyo.Block(concrete=True)
        model.add_component(unique_component_name(model, "epsnet"), self.block)
        self.block.column = pyo.VarList()
        self.block.row = pyo.ConstraintList()
        self._variables: dict[Expr, Any] = {}
        self._units: dict[Expr, Fraction] = {}
        # A model with integers has no duals to import.
        for suffix in model.component_objects(pyo.Suffix):
            if suffix.local_name in ("dual", "rc"):
                suffix.direction = pyo.Suffix.LOCAL

    def variable(self, column: Expr) -> Any:
        """Return the variable whose value is that of a column, in its `_unit`."""
        if column not in self._variables:
            own, (lo, hi) = self.program.column(column), self.bounds.of(column)
            if (found := own.source) is None:
                found = self._new(self._ends(column), own.is_integer)
            else:
                if lo > own.lo:
                    found.setlb(lo)
                if hi < own.hi:
                    found.setub(hi)
            self._variables[column] = found
        return self._variables[column]

    def _unit(self, column: Expr) -> Fraction:
        """A solver sees neither the column in 1e13*exp(-1e4/T) nor the factor in 1e-10*T^4."""
        if column not in self._units:
            own, size = self.program.column(column), max(map(abs, self.bounds.of(column)))
            is_free = own.source is None and not own.is_integer
            self._units[column] = _unit_for(size if is_free else 1.0)
        return self._units[column]

    def _ends(self, column: Expr) -> Interval:
        return outward(*affine(self.bounds.of(column), 1 / self._unit(column)))

    def _new(self, ends: Interval, is_integer: bool = False) -> Any:
        added = self.block.column.add()
        if is_integer:
            added.domain = pyo.Binary if ends == (0, 1) else pyo.Integers
        added.bounds = _or_none(ends)
        return added

    def constraint(self, row: Row) -> None:
        """Write a linear row in the place of its source, widened by all that rounding moves it."""
        if row.source is None:
            # A row that ties small columns together must be scaled up with them.
            ends = [end for share in self._shares(row).values() for end in ends_of(share)]
            size = max((max(end, -end) for end in ends), default=1)
            factor = 1 / _unit_for(float(min(size, 1)))
            row = Row(row.name, algebra.add([(row.body, factor)]), *affine(row[2:4], factor))
        terms, (least, most) = self._in_floats(row)
        lo = row.lo if is_infinite(row.lo) else row.lo - most
        hi = row.hi if is_infinite(row.hi) else row.hi - least
        if row.source is not None and is_infinite(lo) and is_infinite(hi):
            row.source.deactivate()
            return
        relation = self._relation(terms, outward(lo, hi))
        if row.source is None:
            self.block.row.add(relation)
        else:
            row.source.set_value(relation)

    def objective(self, row: Row) -> None:
        """A column takes up what rounding leaves, so that the value can be the same exactly."""
        terms, (least, most) = self._in_floats(row)
        offset = float(least)
        if (least, most) != (offset, offset):
            terms.append((1, self._new(outward(*affine((least, most), 1, -Fraction(offset))))))
        row.source.set_value(numeric.LinearExpression([offset, *_monomials(terms)]))

    def milp(self, form: Milp, inputs: list[Expr], outputs: list[Expr]) -> None:
        """Copy the rows of an enclosure. A unit is a power of two, so nothing is rounded."""
        from scipy.sparse import csr_array

        ends = zip(form.bounds.lb.tolist(), form.bounds.ub.tolist(), strict=True)
        own = dict(zip(form.inputs + form.outputs, inputs + outputs, strict=True))
        columns = [
            self.variable(own[i]) if i in own else self._new(limits, bool(form.integrality[i]))
            for i, limits in enumerate(ends)
        ]
        units = [float(self._unit(own[i])) if i in own else 1.0 for i in range(len(columns))]
        matrix, sides = csr_array(form.constraints.A), (form.constraints.lb, form.constraints.ub)
        shares, numbers, starts = (x.tolist() for x in (matrix.data, matrix.indices, matrix.indptr))
        for start, stop, lo, hi in zip(starts, starts[1:], *sides, strict=False):
            terms = [
                (share * units[i], columns[i])
                for share, i in zip(shares[start:stop], numbers[start:stop], strict=True)
            ]
            self.block.row.add(self._relation(terms, (float(lo), float(hi))))

    def _relation(self, terms: list[tuple[Any, Any]], ends: Interval) -> tuple[Any, ...]:
        # Pyomo refuses a row that has no variable.
        body = numeric.LinearExpression(_monomials(terms or [(1, self._new((0.0, 0.0)))]))
        lo, hi = _or_none(ends)
        return (body, lo) if lo == hi and lo is not None else (lo, body, hi)

    def _shares(self, row: Row) -> dict[Expr, Expr]:
        shares = algebra.linear_parts(row.body)[1]
        return {x: algebra.add([(share, self._unit(x))]) for x, share in shares.items()}

    def _in_floats(self, row: Row) -> tuple[list[tuple[Any, Any]], tuple[Rational, Rational]]:
        """Return terms with float coefficients, and the range of the body less those."""
        offset, shares = algebra.linear_parts(row.body)[0], self._shares(row)
        least, most = ends_of(offset)
        terms = []
        for column in sorted(shares, key=lambda column: column.variables):
            lo, hi = ends_of(shares[column])
            if max(-lo, hi) > _LARGEST:
                raise InputError(
                    f"{row.name or self.program.describe(column)} needs a coefficient above 1e15, "
                    "which is too large for a solver. Narrow the bounds, or choose other units."
                )
            share: Any = float((lo + hi) / 2)
            if slip := max(hi - Fraction(share), Fraction(share) - lo):
                size = max(map(abs, self._ends(column)))
                if math.isinf(size) or slip * Fraction(size) > _MOST_WIDENING:
                    share = fold([shares[column]], _unrounded)[0]
                else:
                    least, most = least - slip * Fraction(size), most + slip * Fraction(size)
            terms.append((share, self.variable(column)))
        return terms, (least, most)


def _unit_for(size: float) -> Fraction:
    """Return the power of two nearest to 1 in which a size lies between 1/32 and 65,536."""
    exponent = min(max(math.frexp(size)[1], -200), 200)
    return Fraction(2) ** (exponent - min(max(exponent, -4), 16))


def _or_none(ends: tuple[End, End]) -> tuple[End | None, End | None]:
    lo, hi = (None if is_infinite(end) else end for end in ends)
    return lo, hi


def _monomials(terms: Iterable[tuple[Any, Any]]) -> list[Any]:
    return [numeric.MonomialTermExpression(term) for term in terms]


def _fraction(q: Rational) -> Any:
    return (
        q.numerator if q.denominator == 1 else numeric.NPV_DivisionExpression(q.as_integer_ratio())
    )


def _unrounded(number: Expr, args: list[Any]) -> Any:
    """Spell a constant as a Pyomo expression that has its exact value."""
    data = [_fraction(q) for q in number.data]
    if number.op in ("const", "sum"):
        terms = map(numeric.NPV_ProductExpression, zip(data[1:], args, strict=True))
        return numeric.NPV_SumExpression([data[0], *terms]) if args else data[0]
    if number.op == "product":
        found = 1
        for factor in zip(args, data, strict=True):
            found = numeric.NPV_ProductExpression((found, numeric.NPV_PowExpression(factor)))
        return found
    if number.op == "where":
        condition = InequalityExpression((0, args[0]), True)
        return numeric.NPV_Expr_ifExpression((condition, *args[1:]))
    if number.op == "log1p":
        return numeric.NPV_UnaryFunctionExpression(
            (numeric.NPV_SumExpression([1, args[0]]),), "log", math.log
        )
    if number.op in ("pow", "max", "abs"):
        return getattr(numeric, f"NPV_{number.op.title()}Expression")(tuple(args))
    return numeric.NPV_UnaryFunctionExpression(tuple(args), number.op, getattr(math, number.op))

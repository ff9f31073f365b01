"""Exact steps that leave a program linear in its own columns and in new ones.

Each new column stands for a function of the original variables. Every row that is added holds
when each column has that value, which is how a feasible point extends.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from epsnet.api.solving.linear.bounds import Bounds
from epsnet.errors import DomainError, InputError
from epsnet.formula import algebra
from epsnet.formula.expansion import expand
from epsnet.formula.expression import ONE, ZERO, Expr, constant, fold, variable, variables_of, walk
from epsnet.importers.pyomo.program import (
    Column,
    End,
    Program,
    Row,
    ends_of,
    is_infinite,
    minus,
    scaled,
    times,
)

#: The way in which the model gains by moving a column away from its true value.
DOWN, UP = -1, 1
#: A function of one integer with up to this many values is written as a choice among them.
_MOST_VALUES = 32
#: An integer factor is written in up to this many binary digits.
_MOST_DIGITS = 10
#: A term is written out for each value of its binaries, if it has no more than these.
_MOST_BINARIES = 3


@dataclass
class Term:
    """A column that must follow a nonlinear formula."""

    column: Expr
    formula: Expr
    #: The constraint or objective in which it was met, for messages.
    place: str
    pushes: set[int] = field(default_factory=set)
    #: A linear form with the same value, if the formula was taken apart.
    parts: Expr | None = None


class Rewriter:
    def __init__(self, program: Program) -> None:
        self.program, self.bounds = program, Bounds(program)
        self.terms: dict[Expr, Term] = {}
        #: Each column that is a binary times a linear form, with those two and its place.
        self.products: dict[Expr, tuple[Expr, Expr, str]] = {}
        #: The linear rows that tie the new columns to the others.
        self.rows: list[Row] = []
        self.place = ""
        self._forms: dict[tuple[Expr, int], Expr] = {}
        self._made: dict[tuple[Any, ...], Any] = {}
        uses = defaultdict(list)
        for number, row in enumerate(program.rows + program.objectives):
            for term, share in algebra.linear_parts(row.body)[1].items():
                if term.op != "var":
                    uses[term].append((number, share))
        #: The rows of each term, with its coefficients in proportion to the first.
        self._uses = {
            term: tuple((i, algebra.multiply([(q, 1), (some[0][1], -1)])) for i, q in some)
            for term, some in uses.items()
        }

    def linear_row(self, row: Row) -> Row:
        self.place = row.name
        pushes = [push for push, end in ((DOWN, row.hi), (UP, row.lo)) if not is_infinite(end)]
        return row._replace(body=self._pushed(row.body, pushes))

    def _pushed(self, expr: Expr, pushes: Iterable[int]) -> Expr:
        return [ZERO, *(self._linear(expr, push) for push in pushes)][-1]

    def _require(self, expr: Expr, lo: End, hi: End) -> None:
        self.rows.append(self.linear_row(Row(self.place, expr, lo, hi)))

    def _linear(self, expr: Expr, push: int, merges: bool = True) -> Expr:
        offset, shares = algebra.linear_parts(expr)
        # Terms of one variable that always occur together are one term, whose parts may cancel.
        groups = defaultdict(list)
        for term, share in shares.items():
            is_lone = term.variables.bit_count() == 1 and term.op not in ("var", "where")
            key = (term.variables, self._uses.get(term)) if merges and is_lone else term
            groups[key].append((term, share))
        parts = [offset]
        for group in groups.values():
            term, share = group[0]
            if len(group) > 1:
                term, scale, shift = scaled(algebra.add((times(*pair), 1) for pair in group))
                share = constant(scale)
                parts.append(constant(shift))
            lo, hi = self._constant(share)
            for own in [push] if lo > 0 else [-push] if hi < 0 else [push, -push]:
                if (term, own) not in self._forms:
                    self._forms[term, own] = self._term(term, own)
            parts.append(times(share, self._forms[term, own]))
        form = algebra.add((part, 1) for part in parts)
        offset, shares = algebra.linear_parts(form)
        for number in (offset, *shares.values()):
            self._constant(number)
        return form

    def _constant(self, number: Expr) -> tuple[End, End]:
        try:
            return ends_of(number)
        except DomainError:
            raise DomainError(
                f"{self.place} holds {self.program.describe(number)}, which has no finite value. "
                "Check its parameters, its fixed variables and the bounds of its integers."
            ) from None

    def _term(self, term: Expr, push: int) -> Expr:
        if term.op == "var":
            return term
        if (exact := self._without_integers(term, push)) is not None:
            return exact
        if term.op == "product" and any(arg.op == "sum" for arg in term.args):
            # q*(x + y) costs nothing where q*x and q*y are needed anyway.
            whole = expand(term)
            monomials = algebra.linear_parts(whole)[1]
            if term not in monomials and all(x.op == "var" or x in self._uses for x in monomials):
                return self._linear(whole, push, merges=False)
        if term not in self.terms:
            formula = self._with_sums_named(term)
            self.terms[term] = Term(self._column_for(term), formula, self.place)
        found = self.terms[term]
        found.pushes.add(push)
        if found.parts is not None:
            self.take_apart(found)
        return found.column

    def _column_for(self, expr: Expr) -> Expr:
        return self.program.add(Column(f"({self.program.describe(expr)})", *self.bounds.of(expr)))

    def _named(self, expr: Expr) -> Expr:
        """Return a column that equals a formula."""
        if expr.op == "var" or not expr.variables:
            return expr
        if ("named", expr) not in self._made:
            column = self._made["named", expr] = self._column_for(expr)
            self._made["meaning", column] = expr
            self._require(minus(column, expr), 0, 0)
        named: Expr = self._made["named", expr]
        return named

    def unbounded_in(self, expr: Expr) -> list[Expr]:
        """List the columns with an infinite end, or those that are to blame for it."""
        found = []
        for column in map(variable, variables_of(expr)):
            if any(map(math.isinf, self.bounds.of(column))):
                found += self.unbounded_in(self._made.get(("meaning", column), ZERO)) or [column]
        return found

    def lacks_bounds(self, column: Expr, term: Expr, place: str) -> InputError:
        own, (lo, hi) = self.program.column(column), self.bounds.of(column)
        side = " or ".join(["lower"] * math.isinf(lo) + ["upper"] * math.isinf(hi))
        lack = f"{own.name} has no {side} bound, and none was found from the constraints"
        where = f"It is in the term {self.program.column(term).name} of {place}"
        if own.source is not None:
            return InputError(f"{lack}. {where}. Give it one.")
        return DomainError(
            f"{lack}. {where}. Narrow the bounds of its variables to where it has a value, or make "
            "it a variable with bounds of its own."
        )

    def _with_sums_named(self, term: Expr) -> Expr:
        """Give a column to each sum of variables that occur in no other way.

        That hides nothing from the planner, and the rows often bound a sum better than its parts.
        """
        sums, loose = {}, 0
        for part in walk([term]):
            lone = [(arg, q) for arg, q in algebra.terms_of(part)[1] if arg.op == "var"]
            if part.op == "sum" and len(lone) > 1:
                sums[part] = scaled(algebra.add(lone))
            else:
                loose |= sum({arg.variables for arg in part.args if arg.op == "var"})
        forms = {form for form, _, _ in sums.values()}
        shared = {a for a in forms for b in forms if a is not b and a.variables & b.variables}

        def rename(part: Expr, args: list[Expr]) -> Expr:
            new = algebra.rebuild(part, args)
            if part not in sums or sums[part][0] in shared or sums[part][0].variables & loose:
                return new
            form, scale, _ = sums[part]
            return algebra.add([(new, 1), (form, -scale), (self._named(form), scale)])

        return fold([term], rename)[0]

    def in_differences(self, term: Term) -> Expr:
        """Let the sums that rows bound take the place of variables, as in a log mean.

        A row may keep a sum where the term has a value, which no box of its variables is.
        """
        self.place, formula, own = term.place, term.formula, term.formula.variables
        while True:
            parts = walk([formula])
            sums = [
                part
                for part in parts
                if part.op == "sum"
                and len(part.args) > 1
                and all(arg.op == "var" and arg.variables & own for arg in part.args)
                and self.bounds.is_stated(part)
            ]
            if not sums:
                return formula
            form = scaled(min(sums, key=lambda part: len(part.args)))[0]
            uses = Counter(arg for part in parts for arg in part.args)
            x, share = min(algebra.terms_of(form)[1], key=lambda pair: uses[pair[0]])
            step = algebra.add([(minus(self._named(form), form), 1 / Fraction(share))])
            (formula,) = algebra.normalise([formula], {x: algebra.add([(x, 1), (step, 1)])})
            own &= ~x.variables

    def take_apart(self, term: Term) -> bool:
        """Write a term in simpler ones, with a column for each argument, if it has any."""
        self.place, formula = term.place, term.formula
        if formula.op == "where":
            simpler = self._switched(formula)
        elif formula.op == "sum":
            simpler = formula
        elif all(arg.op == "var" or not arg.variables for arg in formula.args):
            return False
        else:
            simpler = algebra.rebuild(formula, [self._named(arg) for arg in formula.args])
        for push in sorted(term.pushes):
            term.parts = self._linear(simpler, push, merges=False)
        return True

    def _switched(self, branching: Expr) -> Expr:
        """Choose the branch with a binary, which is 1 where the condition is above 0."""
        condition, *branches = branching.args
        if ("switch", condition) not in self._made:
            switch = self._made["switch", condition] = self._binary()
            taken = times(switch, condition)
            least = self.program.grain(condition.args[0] if condition.op == "abs" else condition)
            self._require(algebra.add([(taken, 1), (switch, -least)]), 0, math.inf)
            self._require(minus(condition, taken), -math.inf, 0)
        switch = self._made["switch", condition]
        offset, terms = algebra.terms_of(condition)
        if len(terms) == 1 and terms[0][0].op == "var":
            # A branch need have a value only on its own side, so its variable is held there.
            (x, slope), above = terms[0], algebra.call("max", condition, ZERO)
            for i, side in enumerate((above, minus(condition, above))):
                held = algebra.add([(side, 1 / Fraction(slope))], -Fraction(offset) / slope)
                if any(map(math.isinf, self.bounds.of(branches[i]))):
                    (branches[i],) = algebra.normalise([branches[i]], {x: held})
        return _either(switch, *branches)

    def _binary(self) -> Expr:
        return self.program.add(Column("a switch", 0.0, 1.0, True))

    def _values(self, expr: Expr, most: int) -> range | None:
        """Return the values of an integer column, if it has no more than `most`."""
        if not self.program.is_integer(expr):
            return None
        lo, hi = self.bounds.of(expr)
        return range(math.ceil(lo), math.floor(hi) + 1) if hi - lo < most else None

    def _without_integers(self, term: Expr, push: int) -> Expr | None:
        """Use what is exact for integers, if anything applies."""
        columns = [variable(i) for i in variables_of(term)]
        if len(columns) == 1 and (values := self._values(columns[0], _MOST_VALUES)):
            if any(_divides_by_zero(term, columns[0], k) for k in values):
                return None
            choices = zip(values, self._choices(columns[0], values), strict=True)
            return algebra.add((times(_at(term, columns[0], k), x), 1) for k, x in choices)
        factors = algebra.factors_of(term) if term.op == "product" else []
        for most in (2, 2**_MOST_DIGITS):
            for base, power in sorted(factors, key=lambda factor: factor[0].variables):
                if power == 1 and (digits := self._in_binaries(base, most)) is not None:
                    rest = algebra.multiply(x for x in factors if x[0] is not base)
                    return self._times_binaries(digits, rest, push)
            binaries = [x for x in columns if self._values(x, 2) == range(2)]
            if 0 < len(binaries) <= _MOST_BINARIES:
                if any(_divides_by_zero(term, binaries[0], k) for k in (0, 1)):
                    return None
                on, off = (_at(term, binaries[0], k) for k in (1, 0))
                parts = ((binaries[0], on), (minus(ONE, binaries[0]), off))
                return algebra.add((self._times_binaries(*pair, push), 1) for pair in parts)
        return None

    def _choices(self, integer: Expr, values: range) -> list[Expr]:
        """Return a form for each value, which is 1 if the integer has it and otherwise 0."""
        if len(values) <= 2:
            second = algebra.add([(integer, 1)], -values[0])
            return [minus(ONE, second), second] if len(values) == 2 else [ONE]
        if ("choices", integer) not in self._made:
            made = self._made["choices", integer] = [self._binary() for _ in values]
            self._require(algebra.add((choice, 1) for choice in made), 1, 1)
            self._require(algebra.add([(integer, -1), *zip(made, values, strict=True)]), 0, 0)
        return list(self._made["choices", integer])

    def _in_binaries(self, expr: Expr, most: int) -> Expr | None:
        """Write a sum of integers, of at most so many values each, as a sum of binaries."""
        offset, terms = algebra.terms_of(expr)
        ranges = [self._values(term, most) for term, _ in terms]
        if not all(ranges):
            return None
        for (term, _), values in zip(terms, ranges, strict=True):
            if values and values != range(2) and ("digits", term) not in self._made:
                digits = [(self._binary(), 2**k) for k in range((len(values) - 1).bit_length())]
                self._made["digits", term] = algebra.add(digits, values[0])
                self._require(minus(term, self._made["digits", term]), 0, 0)
        return algebra.add(((self._made.get(("digits", x), x), q) for x, q in terms), offset)

    def _times_binaries(self, binaries: Expr, other: Expr, push: int) -> Expr:
        """Return a linear form for a sum of binaries times any formula."""
        lo, hi = self.bounds.of(binaries)
        form = self._pushed(other, [push] if lo >= 0 else [-push] if hi <= 0 else [DOWN, UP])
        if not form.variables:
            return times(form, binaries)
        (offset, terms), (core, scale, shift) = algebra.terms_of(binaries), scaled(form)
        parts = [(form, offset)]
        for binary, share in terms:
            key = ("product", frozenset((binary, core)))
            if key not in self._made:
                name = f"({self.program.describe(times(binary, core))})"
                self._made[key] = self.program.add(Column(name, -math.inf, math.inf))
                self.products[self._made[key]] = binary, core, self.place
            parts += [(self._made[key], share * scale), (binary, share * shift)]
        return algebra.add(parts)


def _at(expr: Expr, column: Expr, value: int) -> Expr:
    return algebra.normalise([expr], {column: constant(value)})[0]


def _divides_by_zero(expr: Expr, column: Expr, value: int) -> bool:
    """The normal form makes 1 of any 0/0, where only a network can find the limit."""
    there = {column: constant(value)}
    algebra.normalise([expr], there)

    def visit(part: Expr, inside: list[bool]) -> bool:
        if part.op == "where" and (condition := there[part.args[0]]).op == "const":
            return inside[0] or inside[1 if condition.data[0] > 0 else 2]
        factors = algebra.factors_of(part)
        return part.op != "where" and (
            any(inside) or any(power < 0 and there[base] is ZERO for base, power in factors)
        )

    return fold([expr], visit)[0]


def _either(switch: Expr, on: Expr, off: Expr) -> Expr:
    return algebra.add([(times(switch, on), 1), (times(minus(ONE, switch), off), 1)])

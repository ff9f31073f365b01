"""Other spellings of a polynomial or a quotient of two, in whatever is not a sum or a product."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import product
from typing import Any

from flint import fmpq, fmpq_mat, fmpq_mpoly_ctx

from epsnet.builders.plan.structure import wire_of
from epsnet.builders.spelling.ridges import with_squares_completed
from epsnet.formula import algebra
from epsnet.formula.expression import Expr, Rational, constant, walk

_MOST_TERMS, _MOST_SYMBOLS, _MOST_POWER, _MOST_BITS = 400, 24, 16, 1500
_MOST_UNKNOWNS = 120


class TooLongError(Exception):
    pass


def _is_arithmetic(expr: Expr) -> bool:
    return expr.op in ("sum", "product", "const")


def _fraction(q: Any) -> Fraction:
    return Fraction(int(q.p), int(q.q))


class Ring:
    """Polynomials in the symbols of one formula. A symbol is a node to a power such as 1 or 1/2."""

    def __init__(self, expr: Expr, first: Expr | None = None) -> None:
        """Division takes the highest powers of the symbol `first` away before any other."""
        self._roots: dict[Expr, int] = {}
        pending, seen = [expr], set()
        for part in pending:
            for base, power in algebra.factors_of(part):
                if (
                    power.denominator > 1
                    or not _is_arithmetic(base)
                    or abs(int(power)) > _MOST_POWER
                ):
                    self._roots[base] = math.lcm(self._roots.get(base, 1), power.denominator)
                elif base not in seen:
                    seen.add(base)
                    pending += base.args if base.op == "sum" else [base]
        if len(self._roots) > _MOST_SYMBOLS or max(self._roots.values(), default=0) > 1000:
            raise TooLongError
        self.symbols = sorted(self._roots, key=lambda base: (base is not first, base.rank))
        self._context = fmpq_mpoly_ctx.get(("x", max(len(self.symbols), 1)), "lex")
        self._read: dict[Expr, tuple[Any, Any]] = {}

    def _constant(self, q: Rational) -> Any:
        return self._context.constant(fmpq(q.numerator, q.denominator))

    def _lowest_terms(self, above: Any, below: Any) -> tuple[Any, Any]:
        for each in (above, below):
            bits = max((q.height_bits() for q in each.coeffs()), default=0)
            if len(each) > _MOST_TERMS or bits > _MOST_BITS or each.total_degree() > 5000:
                raise TooLongError
        if below.is_zero():
            raise TooLongError
        common = above.gcd(below)
        return above / common, below / common

    def read(self, expr: Expr) -> tuple[Any, Any]:
        """Return a numerator and a denominator without a common factor."""
        if expr not in self._read:
            self._read[expr] = self._quotient(expr)
        return self._read[expr]

    def _quotient(self, expr: Expr) -> tuple[Any, Any]:
        below = self._constant(1)
        if expr.op in ("sum", "const"):
            offset, terms = algebra.terms_of(expr)
            above = self._constant(offset)
            for term, share in terms:
                a, b = self.read(term)
                above, below = self._lowest_terms(
                    above * b + self._constant(share) * a * below, below * b
                )
            return above, below
        above = below
        for base, power in algebra.factors_of(expr):
            if power.denominator > 1 or not _is_arithmetic(base) or abs(int(power)) > _MOST_POWER:
                a, b = self._context.gen(self.symbols.index(base)), self._constant(1)
                a, count = a ** abs(int(power * self._roots[base])), 1
            else:
                (a, b), count = self.read(base), abs(int(power))
            for _ in range(count):
                pair = (above * a, below * b) if power > 0 else (above * b, below * a)
                above, below = self._lowest_terms(*pair)
        return above, below

    def write(self, polynomial: Any) -> Expr:
        def monomial(powers: Sequence[Any]) -> Expr:
            pairs = zip(self.symbols, powers, strict=False)
            return algebra.multiply((x, Fraction(int(n), self._roots[x])) for x, n in pairs if n)

        return algebra.add((monomial(powers), _fraction(q)) for powers, q in polynomial.terms())

    def _as_factor(self, polynomial: Any) -> Expr:
        """Spell it as the formula did. Multiplied out, it may hide a ridge or its sign."""
        for expr, (above, below) in self._read.items():
            if expr.op == "sum" and below.is_one() and len(above) == len(polynomial) > 1:
                share = polynomial.leading_coefficient() / above.leading_coefficient()
                if share * above == polynomial and len(expr.args) < len(above) - 1:
                    return algebra.add([(expr, _fraction(share))])
        return with_squares_completed(self.write(polynomial))

    def factored(self, above: Any, below: Any) -> Expr:
        factors: list[tuple[Expr, Rational]] = []
        for polynomial, sign in ((above, 1), (below, -1)):
            share, found = polynomial.factor()
            factors.append((constant(_fraction(share)), sign))
            factors += [(self._as_factor(factor), sign * int(count)) for factor, count in found]
        return algebra.multiply(factors)


def factored(expr: Expr) -> Expr:
    """Over one denominator, with both sides in factors. A long formula stays as it is."""
    try:
        ring = Ring(expr)
        return ring.factored(*ring.read(expr))
    except TooLongError:
        return expr


def divisions(expr: Expr) -> Iterator[Expr]:
    """Yield a quotient's whole part plus what remains, for each leading symbol."""
    if not any(
        x.op == "product" and min(x.data) < 0 for x in walk([expr], lambda x: not _is_arithmetic(x))
    ):
        return
    try:
        ring = Ring(expr)
        below = ring.read(expr)[1]
        leads = [
            x for x, n in zip(ring.symbols, below.degrees(), strict=False) if n > 0 and x.variables
        ]
        for first in leads[:3] if len(below) > 1 else []:
            ring = Ring(expr, first)
            above, below = ring.read(expr)
            whole, rest = divmod(above, below)
            if not whole.is_zero() and not rest.is_zero():
                parts = ring.factored(whole, below**0), ring.factored(rest, below)
                yield algebra.add((part, 1) for part in parts)
    except TooLongError:
        return


def _cofactors(above: Any, first: Any, second: Any) -> tuple[Any, Any] | None:
    """Solve above = a*second + b*first, in monomials that divide those of `above`, lowest first."""
    context, tops = above.context(), above.monoms()
    if sum(math.prod(int(n) + 1 for n in top) for top in tops) > 5 * _MOST_TERMS:
        return None
    powers = {each for top in tops for each in product(*(range(n + 1) for n in top))}
    unknowns = [
        (context.from_dict({each: 1}), side)
        for each in sorted(powers, key=lambda each: (sum(each), each))
        for side, other in enumerate((second, first))
        if all(
            n + m <= most for n, m, most in zip(each, other.degrees(), above.degrees(), strict=True)
        )
    ][:_MOST_UNKNOWNS]
    columns = [
        *((x * (first if side else second)).to_dict() for x, side in unknowns),
        above.to_dict(),
    ]
    rows = sorted({key for column in columns for key in column})
    reduced, rank = fmpq_mat([[column.get(key, 0) for column in columns] for key in rows]).rref()
    parts = [0 * above, 0 * above]
    for row in reduced.tolist()[:rank]:
        if (pivot := next(i for i, q in enumerate(row) if q)) == len(unknowns):
            return None
        parts[unknowns[pivot][1]] += row[-1] * unknowns[pivot][0]
    return parts[0], parts[1]


def partial_fractions(expr: Expr) -> Iterator[Expr]:
    """Yield a quotient as two, one for a factor of its divisor and one for the others."""
    try:
        ring = Ring(expr)
        above, below = ring.read(expr)
    except TooLongError:
        return
    factors = [factor**count for factor, count in below.factor()[1] if len(factor) > 1]
    for first in factors[: 3 if len(factors) > 2 else len(factors) - 1]:
        if parts := _cofactors(above, first, below / first):
            pairs = zip(parts, (first, below / first), strict=True)
            yield algebra.add((ring.factored(a, b), 1) for a, b in pairs if not a.is_zero())


def _sides(term: Expr, wire: Expr | None) -> tuple[Expr, Expr]:
    factors = algebra.factors_of(term)
    own = [factor for factor in factors if wire_of(factor[0]) is wire]
    return algebra.multiply(own), algebra.multiply(x for x in factors if x not in own)


def _wires_in(term: Expr) -> list[Expr]:
    return list(dict.fromkeys(filter(None, (wire_of(x) for x, _ in algebra.factors_of(term)))))


def collected(total: Expr, wire: Expr) -> Expr:
    """Write the products with one wire as the fewest products of its functions and other things.

    The coefficients form a matrix, with a row for each function of the wire. Each step of Gauss's
    elimination takes one product out of it.
    """
    offset, terms = algebra.terms_of(total)
    entries: dict[tuple[Expr, Expr], Fraction] = {}
    parts: list[tuple[Expr, Rational]] = []
    for term, share in terms:
        if wire in (wires := _wires_in(term)) and len(wires) > 1:
            entries[_sides(term, wire)] = Fraction(share)
        else:
            parts.append((term, share))
    while entries:
        rows = [own for own, _ in entries]
        # The shortest row leaves the least behind.
        own, other = min(entries, key=lambda key: rows.count(key[0]))
        row = {b: q for (a, b), q in entries.items() if a is own}
        column = {a: q / row[other] for (a, b), q in entries.items() if b is other}
        factors = [(algebra.add(column.items()), 1), (algebra.add(row.items()), 1)]
        parts.append((algebra.multiply(factors), 1))
        for a, p in column.items():
            for b, q in row.items():
                entries[a, b] = entries.get((a, b), Fraction(0)) - p * q
        entries = {key: q for key, q in entries.items() if q}
    return algebra.add(parts, offset)


def common_wires(total: Expr) -> list[Expr]:
    """The wires that are factors of several products in a sum, the commonest first."""
    counts: dict[Expr, int] = {}
    for term, _ in algebra.terms_of(total)[1]:
        for wire in wires if len(wires := _wires_in(term)) > 1 else ():
            counts[wire] = counts.get(wire, 0) + 1
    return sorted((wire for wire in counts if counts[wire] > 1), key=lambda wire: -counts[wire])


def nested(total: Expr) -> Expr:
    """Horner's form in several variables: collect by the commonest wire, and go on inside."""
    if total.op == "product":
        return algebra.multiply((nested(base), power) for base, power in algebra.factors_of(total))
    for _ in range(len(total.args) if total.op == "sum" else 0):
        shorter = (collected(total, wire) for wire in common_wires(total)[:4])
        if (best := min(shorter, key=lambda x: len(x.args), default=total)).op != "sum":
            return nested(best)
        if len(best.args) >= len(total.args):
            break
        total = best
    if total.op != "sum":
        return total
    return algebra.rebuild(total, [nested(term) for term in total.args])

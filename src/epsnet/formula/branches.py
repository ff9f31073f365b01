"""A function of one variable, cut exactly at the kinks and jumps that lie at fractions.

No enclosure can tell on which side of 3/10 a network bends, and a slope depends on that.
"""

from __future__ import annotations

from fractions import Fraction
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

from flint import fmpq, fmpq_poly

from epsnet.formula import algebra
from epsnet.formula.expression import Expr, Rational, constant, fold, variable, walk
from epsnet.formula.tables import table_of
from epsnet.primitives import PRIMITIVES

_MOST_BRANCHES, _MOST_DEGREE, _MOST_BITS = 20_000, 32, 20_000
_SWITCHES = ("abs", "sign", "max", "where", "table")
_RISING = (
    "exp",
    "expm1",
    "log",
    "log1p",
    "asin",
    "atan",
    "sinh",
    "tanh",
    "asinh",
    "erf",
    "sigmoid",
)
_BELOW_PI = fmpq(314159265, 10**8)


class Branch(NamedTuple):
    """Strictly between its ends, the function is this normal form, wherever it has a value."""

    start: Fraction
    stop: Fraction
    formula: Expr


def as_fraction(q: Any) -> Fraction:
    return Fraction(int(q.p), int(q.q))


def as_fmpq(q: Rational) -> fmpq:
    return fmpq(q.numerator, q.denominator)


def _polynomial(expr: Expr, args: list[Any]) -> Any:
    if expr.op not in ("var", "const", "sum", "product") or any(arg is None for arg in args):
        return None
    if expr.op == "var":
        return fmpq_poly([0, 1])
    if expr.op != "product":
        offset, *shares = map(as_fmpq, expr.data)
        return sum((arg * q for arg, q in zip(args, shares, strict=True)), fmpq_poly([offset]))
    factors = list(zip(args, expr.data, strict=True))
    if any(p.denominator != 1 or p < 0 or arg.degree() < 1 for arg, p in factors):
        return None
    bits = sum(p * (arg.numer().height_bits() + arg.denom().bit_length()) for arg, p in factors)
    is_small = sum(p * arg.degree() for arg, p in factors) <= _MOST_DEGREE and bits <= _MOST_BITS
    return prod(arg ** int(p) for arg, p in factors) if is_small else None


def _with_same_sign(expr: Expr, whole: Branch) -> Expr:
    """Look through a rising function that is compared with its value at a fraction."""
    offset, terms = algebra.terms_of(expr)
    if len(terms) != 1 or (call := terms[0][0]).op not in (*_RISING, "sin"):
        return expr
    (x, y), share = map(Fraction, PRIMITIVES[call.op].anchor or ()), terms[0][1]
    if call.op == "sin":
        (line,) = fold(call.args, _polynomial)
        if line is None or line.degree() > 1:
            return expr
        if any(abs(line(as_fmpq(end))) > _BELOW_PI for end in whole[:2]):
            return expr
    return expr if offset + share * y else algebra.add([(call.args[0], share)], -share * x)


def _cuts(switch: Expr, argument: Any) -> list[Fraction] | None:
    """List every place where a node may change its branch, unless one is no fraction."""
    if argument is None:
        return None
    if switch.op == "table":
        if argument.degree() != 1:
            return None
        offset, slope = map(as_fraction, argument.coeffs())
        return [(knot - offset) / slope for knot in table_of(switch).knots[1:-1]]
    factors = [factor.coeffs() for factor, _ in argument.factor()[1]]
    if any(len(factor) != 2 for factor in factors):
        return None
    return [as_fraction(-offset / slope) for offset, slope in factors]


def _branch(switch: Expr, argument: Fraction) -> Expr:
    """What a node is, as long as its argument passes no cut."""
    sign, args = (argument > 0) - (argument < 0), switch.args
    if switch.op == "table":
        table = table_of(switch)
        piece = table.piece_at(argument)
        x = algebra.add([(args[0], 1)], -table.knots[piece])
        first, *shares = table.pieces[piece]
        return algebra.add(
            ((algebra.multiply([(x, k)]), q) for k, q in enumerate(shares, 1)), first
        )
    if switch.op in ("max", "where"):
        return args[-2] if sign > 0 else args[-1]
    return constant(sign) if switch.op == "sign" else algebra.add([(args[0], sign)])


def _cut_once(whole: Branch) -> list[Branch] | None:
    for switch in walk([whole.formula]):
        if switch.op not in _SWITCHES or not switch.variables:
            continue
        args = switch.args
        deciding = algebra.add([(args[0], 1), (args[1], -1)]) if switch.op == "max" else args[0]
        deciding = deciding if switch.op == "table" else _with_same_sign(deciding, whole)
        (argument,) = fold([deciding], _polynomial)
        if (cuts := _cuts(switch, argument)) is not None:
            inside = sorted({x for x in cuts if whole.start < x < whole.stop})
            found = []
            for a, b in pairwise([whole.start, *inside, whole.stop]):
                branch = _branch(switch, as_fraction(argument(as_fmpq((a + b) / 2))))
                found.append(Branch(a, b, *algebra.normalise([whole.formula], {switch: branch})))
            return found
    return None


def branches_of(function: Expr, lo: float, hi: float) -> list[Branch]:
    """Cover a range from left to right. A kink that is not resolved stays in its branch."""
    waiting, done = [Branch(Fraction(lo), Fraction(hi), function)], list[Branch]()
    while waiting:
        whole = waiting.pop()
        parts = _cut_once(whole) if len(done) + len(waiting) < _MOST_BRANCHES else None
        if parts is None:
            done.append(whole)
        else:
            waiting += reversed(parts)
    return done


def exact_polyline(function: Expr, lo: float, hi: float) -> list[tuple[Any, Any, Any]] | None:
    """List each piece's start, intercept and slope, if the function is lines that meet.

    All must be fractions. Neighbouring pieces differ.
    """
    lines: list[tuple[Any, Any, Any]] = []
    for start, stop, formula in branches_of(function, lo, hi):
        (line,) = fold([formula], _polynomial)
        if line is None or line.degree() > 1:
            return None
        for x in (start, stop):
            (value,) = algebra.normalise([function], {variable(0): constant(x)})
            if value is not constant(as_fraction(line(as_fmpq(x)))):
                return None
        if not lines or lines[-1][1:] != (line[0], line[1]):
            lines.append((as_fmpq(start), line[0], line[1]))
    return lines

"""Confirming that two normal forms are equal wherever both are defined, in exact arithmetic.

Each becomes a quotient of polynomials in three kinds of symbol: exp(u), exp(i*u), and any other
node taken whole. If their difference is the zero polynomial, they are equal whatever the symbols
are worth. The converse fails, so False means only that equality was not shown.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from epsnet.errors import ProofError
from epsnet.formula import algebra
from epsnet.formula.algebra import add, call, multiply
from epsnet.formula.expression import ONE, PI, ZERO, Expr, Rational, fold, walk

#: A unit of work is one product of two short terms. The limit is for all of one comparison.
_MOST_WORK, _MOST_KINKS = 300_000, 3
_HALF = Fraction(1, 2)
_WHOLE, _EXP, _TURN = range(3)

#: Symbols with their exponents. A symbol is a kind and a node.
_Monomial = frozenset[tuple[tuple[int, Expr], Rational]]
_Polynomial = dict[_Monomial, Rational]


def _exp(u: Expr, scale: Rational = 1) -> Expr:
    return call("exp", add([(u, scale)]))


def _sigmoid(u: Expr, scale: Rational = 1) -> Expr:
    return multiply([(add([(_exp(u, -scale), 1)], 1), -1)])


#: Each is defined wherever the function is.
DEFINITIONS: dict[str, Callable[[Expr], Expr]] = {
    "expm1": lambda u: add([(_exp(u), 1)], -1),
    "log1p": lambda u: call("log", add([(u, 1)], 1)),
    "softplus": lambda u: call("log", add([(_exp(u), 1)], 1)),
    "sigmoid": _sigmoid,
    "sinh": lambda u: add([(_exp(u), _HALF), (_exp(u, -1), -_HALF)]),
    "cosh": lambda u: add([(_exp(u), _HALF), (_exp(u, -1), _HALF)]),
    "tanh": lambda u: add([(_sigmoid(u, 2), 2)], -1),
    "tan": lambda u: multiply([(call("sin", u), 1), (call("cos", u), -1)]),
}


def unfolded(expr: Expr) -> Expr:
    """Write the functions in DEFINITIONS out."""

    def visit(part: Expr, args: list[Expr]) -> Expr:
        return (
            DEFINITIONS[part.op](*args) if part.op in DEFINITIONS else algebra.rebuild(part, args)
        )

    return fold([expr], visit)[0]


class _Quotient(NamedTuple):
    above: _Polynomial
    #: Factors with their powers. None is 0 where the formula is defined.
    below: Counter[frozenset[tuple[_Monomial, Rational]]]


class _TooLongError(Exception):
    pass


class _Budget:
    def __init__(self) -> None:
        self._left = _MOST_WORK

    def spend(self, a: _Polynomial, b: _Polynomial) -> None:
        """Pay for a product, before it is made."""
        bits = max(map(_length, (*a.items(), *b.items())), default=0)
        self._left -= max(len(a), 1) * max(len(b), 1) * (1 + bits // 500) ** 2
        if self._left < 0:
            raise _TooLongError


def _length(term: tuple[_Monomial, Rational]) -> int:
    numbers = [term[1], *(power for _, power in term[0])]
    return sum(32 + q.numerator.bit_length() + q.denominator.bit_length() for q in numbers)


def _term(share: Rational, *powers: tuple[tuple[int, Expr], Rational]) -> _Polynomial:
    total: dict[tuple[int, Expr], Rational] = {}
    for symbol, power in powers:
        total[symbol] = total.get(symbol, 0) + power
    # exp(i*pi) is -1, and so exp(i*pi/2) serves as i.
    half_turns, total[_TURN, PI] = divmod(total.get((_TURN, PI), 0), 1)
    monomial = frozenset(item for item in total.items() if item[1])
    return {monomial: -share if half_turns % 2 else share}


def _total(parts: Iterable[_Polynomial]) -> _Polynomial:
    total: _Polynomial = {}
    for part in parts:
        for monomial, share in part.items():
            total[monomial] = total.get(monomial, 0) + share
    return {monomial: share for monomial, share in total.items() if share}


def _summands(u: Expr) -> list[tuple[Expr, Rational]]:
    offset, terms = algebra.terms_of(u)
    return [(ONE, offset), *terms]


class _Reader:
    """Reads nodes as quotients. The sums in `whole` stay symbols, which saves work."""

    def __init__(self, whole: set[Expr], budget: _Budget) -> None:
        self._whole, self._budget = whole, budget
        self._read: dict[Expr, _Quotient] = {}

    def __call__(self, expr: Expr) -> _Quotient:
        if expr not in self._read:
            self._read[expr] = self._quotient(expr)
        return self._read[expr]

    def _product(self, factors: Iterable[tuple[_Polynomial, int]]) -> _Polynomial:
        result = _term(1)
        for factor, count in factors:
            for _ in range(count):
                self._budget.spend(result, factor)
                pairs = ((a, p, b, q) for a, p in result.items() for b, q in factor.items())
                result = _total(_term(p * q, *a, *b) for a, p, b, q in pairs)
        return result

    def _is_symbol(self, expr: Expr) -> bool:
        return expr in self._whole or expr.op not in ("const", "sum", "product", "sin", "cos")

    def _quotient(self, expr: Expr) -> _Quotient:
        if self._is_symbol(expr) or expr.op == "product":
            return self._powers(algebra.factors_of(expr))
        if expr.op == "const":
            return _Quotient(_total([_term(expr.data[0])]), Counter())
        if expr.op == "sum":
            parts = [(self(term), share) for term, share in _summands(expr)]
            below = Counter[frozenset[tuple[_Monomial, Rational]]]()
            for part, _ in parts:
                below |= part.below
            spread = (
                [(_term(share), 1), (part.above, 1), *_factors(below - part.below)]
                for part, share in parts
            )
            return _Quotient(_total(map(self._product, spread)), below)
        # sin(u) is cos(u - pi/2), and cos(u) is the mean of exp(i*u) and exp(-i*u).
        angle = [*_summands(expr.args[0]), (PI, -_HALF * (expr.op == "sin"))]
        waves = (_term(_HALF, *(((_TURN, u), side * q) for u, q in angle)) for side in (1, -1))
        return _Quotient(_total(waves), Counter())

    def _powers(self, factors: Sequence[tuple[Expr, Rational]]) -> _Quotient:
        above, below = [], Counter[frozenset[tuple[_Monomial, Rational]]]()
        for base, power in factors:
            if base.op == "exp":
                part, power = self._exponential(base.args[0], power), 1
            elif power.denominator != 1 or self._is_symbol(base):
                part, power = _Quotient(_term(1, ((_WHOLE, base), power)), Counter()), 1
            else:
                part = self(base)
            if power < 0:
                self._budget.spend(part.above, {})
                flipped = Counter([frozenset(part.above.items())])
                part = _Quotient(self._product(_factors(part.below)), flipped)
            above.append((part.above, abs(int(power))))
            below.update({factor: count * abs(int(power)) for factor, count in part.below.items()})
        return _Quotient(self._product(above), +below)

    def _exponential(self, u: Expr, scale: Rational) -> _Quotient:
        terms = [(term, share * scale) for term, share in _summands(u)]
        logs = self._powers([(term.args[0], q) for term, q in terms if term.op == "log"])
        others = _term(1, *(((_EXP, term), q) for term, q in terms if term.op != "log"))
        return _Quotient(self._product([(logs.above, 1), (others, 1)]), logs.below)


def _factors(
    below: Counter[frozenset[tuple[_Monomial, Rational]]],
) -> list[tuple[_Polynomial, int]]:
    return [(dict(factor), count) for factor, count in below.items()]


def _is_zero(difference: Expr, whole: set[Expr], budget: _Budget) -> bool:
    """Logarithms cancel only inside an exponential, which is 1 at 0 alone."""
    logs = [share for term, share in _summands(difference) if term.op == "log"]
    scale = math.lcm(*(share.denominator for share in logs))
    forms = [difference, *([add([(_exp(difference, scale), 1)], -1)] if logs else [])]
    return any(not _Reader(whole, budget)(form).above for form in forms)


def _gap(kink: Expr) -> Expr:
    """What is at least 0 where a kink has the value of its first argument."""
    return kink.args[0] if kink.op == "abs" else add(zip(kink.args, (1, -1), strict=True))


def _on_side(pair: Sequence[Expr], kinks: Sequence[Expr], side: int) -> list[Expr]:
    """Take the points at which side times the first kink's gap is at least 0."""
    branches = {}
    for kink in kinks:
        if ratio := algebra.ratio(_gap(kink), _gap(kinks[0])):
            other = kink.args[1] if kink.op == "max" else add([(kink.args[0], -1)])
            branches[kink] = kink.args[0] if ratio * side > 0 else other
    return algebra.normalise(pair, branches)


def _are_equal(a: Expr, b: Expr, kinks_left: int, budget: _Budget) -> bool:
    a, b = unfolded(a), unfolded(b)
    difference, shared = add([(a, 1), (b, -1)]), set(walk([a])) & set(walk([b]))
    if difference is ZERO:
        return True
    kinks = [x for x in walk([a, b]) if x.op in ("abs", "max") and x not in shared]
    if kinks and kinks_left:
        sides = (_on_side([a, b], kinks, side) for side in (1, -1))
        if all(_are_equal(left, right, kinks_left - 1, budget) for left, right in sides):
            return True
    sums = {expr for expr in shared if expr.op == "sum"}
    return _is_zero(difference, sums, budget) or (
        bool(sums) and _is_zero(difference, set(), budget)
    )


def are_equal(a: Expr, b: Expr) -> bool:
    try:
        return _are_equal(a, b, _MOST_KINKS, _Budget())
    except (_TooLongError, RecursionError):
        return False


def respell(formulas: Sequence[Expr], old: Expr, new: Expr) -> list[Expr]:
    """Replace one node throughout. If `new` is defined wherever the formulas are, none changes."""
    old_form, new_form = algebra.normalise([old, new])
    # A constant may be an exponent. If it came to vary, a base of 0 would pass as positive.
    if new_form.variables and not old.variables:
        raise ProofError("A respelling puts a variable in the place of a constant.")
    if not are_equal(old_form, new_form):
        raise ProofError("The two sides of a respelling are not shown to be equal.")
    return algebra.normalise(formulas, {old: new_form})

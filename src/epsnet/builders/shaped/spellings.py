"""Spelling a formula so that each of its blocks bends the same way as the whole."""

from __future__ import annotations

from fractions import Fraction
from itertools import combinations_with_replacement

from epsnet.formula import algebra
from epsnet.formula.expression import ONE, Expr, Rational, variable, variables_of, walk

_MOST_STEPS = 20


def _lines_of(term: Expr) -> list[Expr] | None:
    """Return the two affine factors of a quadratic term."""
    factors = algebra.factors_of(term)
    if sorted(power for _, power in factors) not in ([1, 1], [2]):
        return None
    lines = [base for base, power in factors for _ in range(int(power))]
    is_affine = all(x.op == "var" for line in lines for x, _ in algebra.terms_of(line)[1])
    return lines if is_affine else None


def _as_squares(total: Expr) -> Expr | None:
    """Complete the squares of a sum's quadratic terms, if they are definite and one is mixed."""
    offset, terms = algebra.terms_of(total)
    found = {term: lines for term, _ in terms if (lines := _lines_of(term))}
    if all(a is b for a, b in found.values()):
        return None
    rest = [(ONE, offset), *(term for term in terms if term[0] not in found)]
    names = sorted({i for term in found for i in variables_of(term)})
    matrix = {(i, j): Fraction(0) for i in names for j in names}
    for term, share in (term for term in terms if term[0] in found):
        (p, first), (q, second) = map(algebra.terms_of, found[term])
        rest += [(found[term][0], share * q), (found[term][1], share * p), (ONE, -share * p * q)]
        for (x, a), (y, b) in ((left, right) for left in first for right in second):
            matrix[x.data[0], y.data[0]] += Fraction(share * a * b, 2)
            matrix[y.data[0], x.data[0]] += Fraction(share * a * b, 2)
    squares: list[tuple[Expr, Rational]] = []
    while pivot := matrix[(k := max(names, key=lambda i: abs(matrix[i, i]))), k]:
        row = {i: matrix[k, i] / pivot for i in names}
        line = algebra.add((variable(i), share) for i, share in row.items())
        squares.append((algebra.multiply([(line, 2)]), pivot))
        for i, j in combinations_with_replacement(names, 2):
            matrix[i, j] = matrix[j, i] = matrix[i, j] - pivot * row[i] * row[j]
    if any(matrix.values()) or len({share > 0 for _, share in squares}) > 1:
        return None
    return algebra.add([*rest, *squares])


def _soft_maximum(exponents: list[Expr]) -> Expr:
    if len(exponents) == 1:
        return exponents[0]
    a, b = map(_soft_maximum, (exponents[::2], exponents[1::2]))
    return algebra.add([(a, 1), (algebra.call("softplus", algebra.add([(b, 1), (a, -1)])), 1)])


def _as_softplus(log: Expr) -> Expr | None:
    """log(exp(a) + exp(b)) is a + softplus(b - a), and more terms are taken two at a time."""
    offset, terms = algebra.terms_of(log.args[0])
    terms += [(ONE, offset)] * bool(offset)
    factors = [base for term, _ in terms for base, _ in algebra.factors_of(term)]
    if len(terms) < 2 or min(share for _, share in terms) < 0:
        return None
    if any(base.op != "exp" and base is not ONE for base in factors):
        return None
    return _soft_maximum([algebra.call("log", algebra.add([term])) for term in terms])


def convex_spelling(target: Expr) -> tuple[Expr, list[tuple[Expr, Expr]]]:
    """Return an equal normal form, and the respellings that lead to it."""
    steps: list[tuple[Expr, Expr]] = []
    while len(steps) < _MOST_STEPS:
        for old in (expr for expr in walk([target]) if len(variables_of(expr)) > 1):
            new = _as_softplus(old) if old.op == "log" else _as_squares(old)
            if new is not None:
                steps.append((old, new))
                (target,) = algebra.normalise([target], {old: new})
                break
        else:
            break
    return target, steps

"""Finding the sums whose powers a polynomial hides, as in (x + y)**3 multiplied out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations

import numpy as np

from epsnet.builders.samples import Samples
from epsnet.enclose.interval import Floats
from epsnet.formula import algebra
from epsnet.formula.expansion import expand
from epsnet.formula.expression import ONE, ZERO, Expr, Rational

_MOST_SYMBOLS, _MOST_DEGREE, _MOST_PEELS = 12, 12, 8
_Matrix = list[list[Fraction]]
_Powers = dict[Expr, int]


def _powers(term: Expr) -> _Powers:
    """A term's symbols with their powers, or none if it is no monomial in varying symbols."""
    factors = algebra.factors_of(term)
    is_monomial = all(x.variables and n.denominator == 1 and n > 0 for x, n in factors)
    return {base: int(power) for base, power in factors} if is_monomial else {}


def _mixed(total: Expr) -> int:
    return sum(len(_powers(term)) > 1 for term, _ in algebra.terms_of(total)[1])


def _directions(total: Expr, degree: int) -> Iterator[Expr]:
    """Guess sums of which a multiple of this power would explain the terms of that degree."""
    shares = {term: Fraction(q) for term, q in algebra.terms_of(total)[1]}
    mixed = [p for p in map(_powers, shares) if len(p) > 1 and sum(p.values()) == degree]
    symbols = list(dict.fromkeys(x for powers in mixed for x in powers))

    def share(*factors: tuple[Expr, int]) -> Fraction:
        return shares.get(algebra.multiply(factors), Fraction(0))

    for x in symbols[:4]:
        beside = {y: share((x, degree - 1), (y, 1)) / degree for y in symbols if y is not x}
        leads = [share((x, degree))]
        # Pure powers may belong to other terms. The next coefficient also tells the direction.
        for y, q in list(beside.items())[:2] if degree > 2 else []:
            if after := share((x, degree - 2), (y, 2)):
                leads.append(q * q * (degree * (degree - 1) // 2) / after)
        for lead in dict.fromkeys(leads):
            if lead and any(beside.values()):
                yield algebra.add([(x, 1), *((y, q / lead) for y, q in beside.items())])


def _without(total: Expr, direction: Expr, degree: int) -> tuple[Expr, Expr]:
    """Take away the multiple of a power that cancels its first mixed term. Return both parts."""
    power = algebra.multiply([(direction, degree)])
    spread, shares = expand(power), dict(algebra.terms_of(total)[1])
    for term, q in algebra.terms_of(spread)[1]:
        if len(_powers(term)) > 1 and term in shares:
            scale = Fraction(shares[term]) / q
            return algebra.add([(power, scale)]), algebra.add([(total, 1), (spread, -scale)])
    return ZERO, total


def ridges(total: Expr) -> Expr:
    """Take powers of sums out of an expanded polynomial, while that leaves fewer mixed terms."""
    taken, found = ZERO, list[Expr]()
    degrees = {sum(p.values()) for p in map(_powers, total.args) if len(p) > 1}
    for degree in sorted((n for n in degrees if n <= _MOST_DEGREE), reverse=True):
        for _ in range(_MOST_PEELS):
            options = {x: _without(total, x, degree) for x in (*found, *_directions(total, degree))}
            # A direction that is there already costs no new block.
            ranks = {
                x: (_mixed(rest), x not in found, len(rest.args))
                for x, (_, rest) in options.items()
            }
            best = min(ranks, key=ranks.__getitem__, default=None)
            if best is None or ranks[best][0] >= _mixed(total):
                break
            power, total = options[best]
            taken, found = algebra.add([(taken, 1), (power, 1)]), [*found, best]
    return algebra.add([(taken, 1), (total, 1)])


def is_unmixed(total: Expr) -> bool:
    return not _mixed(total)


def _squares(matrix: _Matrix, symbols: Sequence[Expr], vectors: list[list[Fraction]]) -> Expr:
    """Lagrange's reduction. With any v, taking (v'Mx)**2 / v'Mv away lowers the rank by one."""
    squares: list[tuple[Expr, Rational]] = []
    while (v := vectors.pop() if vectors else _along_axes(matrix)) is not None:
        image = [sum((m * q for m, q in zip(row, v, strict=True)), Fraction(0)) for row in matrix]
        if size := sum(p * q for p, q in zip(image, v, strict=True)):
            lead = max(image[:-1], key=abs)
            line = algebra.add((x, q / lead) for x, q in zip(symbols, image, strict=True))
            squares.append((algebra.multiply([(line, 2)]), lead * lead / size))
            matrix = [
                [m - p * q / size for m, q in zip(row, image, strict=True)]
                for row, p in zip(matrix, image, strict=True)
            ]
    rest = (
        (algebra.multiply([(x, 1), (y, 1)]), m)
        for x, row in zip(symbols, matrix, strict=True)
        for y, m in zip(symbols, row, strict=True)
    )
    return algebra.add([*squares, *rest])


def _along_axes(matrix: _Matrix) -> list[Fraction] | None:
    """The pivots of an LDL factorisation. Where the diagonal is 0, two axes are taken at once."""
    count = len(matrix) - 1
    axes = [(i, i) for i in sorted(range(count), key=lambda i: -abs(matrix[i][i]))]
    for pair in (*axes, *combinations(range(count), 2)):
        if matrix[pair[0]][pair[1]]:
            return [Fraction(i in pair) for i in range(count + 1)]
    return None


def _linked(total: Expr) -> list[list[Expr]]:
    """Gather the symbols that products of two connect."""
    groups: list[list[Expr]] = []
    for pair in (list(p) for p in map(_powers, total.args) if list(p.values()) == [1, 1]):
        met = [group for group in groups if set(group) & set(pair)]
        groups = [group for group in groups if group not in met]
        groups.append(list(dict.fromkeys(x for some in (*met, pair) for x in some)))
    return [group for group in groups if len(group) <= _MOST_SYMBOLS]


def _eigenvectors(matrix: _Matrix, spreads: Floats) -> list[list[Fraction]]:
    """Short rationals near them, with each symbol scaled to its range. The largest comes last."""
    scaled = np.array(matrix, float)[:-1, :-1] * spreads * spreads[:, None]
    if not (np.isfinite(scaled).all() and spreads.min() > 0):
        return []
    sizes, vectors = np.linalg.eigh(scaled)
    steps = 2 ** np.round(np.log2(spreads) - 6)
    rounded = np.round(vectors.T * spreads / steps) * steps
    return [[*map(Fraction, rounded[k].tolist()), Fraction(0)] for k in np.argsort(np.abs(sizes))]


def _quadratic_part(total: Expr, group: list[Expr]) -> tuple[_Matrix, list[Expr], Expr]:
    """Return its matrix, its symbols and the rest. The last symbol is 1, for the linear terms."""
    (offset, terms), symbols = algebra.terms_of(total), [*group, ONE]
    products, shares = (
        [[algebra.multiply([(x, 1), (y, 1)]) for y in symbols] for x in symbols],
        dict(terms),
    )
    matrix = [
        [Fraction(shares.get(term, 0), 1 + (i != j)) for j, term in enumerate(row)]
        for i, row in enumerate(products)
    ]
    taken = {term for row in products for term in row}
    return matrix, symbols, algebra.add((item for item in terms if item[0] not in taken), offset)


def quadratic_forms(total: Expr, samples: Samples) -> Iterator[Expr]:
    """Yield an expanded sum with a quadratic part as squares: by LDL, and by eigenvectors."""
    for group in _linked(total):
        matrix, symbols, rest = _quadratic_part(total, group)
        for first in ([], _eigenvectors(matrix, np.array([np.ptp(samples(x)) for x in group]))):
            yield algebra.add([(_squares(matrix, symbols, first), 1), (rest, 1)])


def with_squares_completed(total: Expr) -> Expr:
    """Write a quadratic as one square and a constant, if it is that."""
    for group in _linked(total):
        matrix, symbols, rest = _quadratic_part(total, group)
        if len((found := algebra.add([(_squares(matrix, symbols, []), 1), (rest, 1)])).args) == 1:
            return found
    return total


def rank_one(total: Expr) -> Expr:
    """Write the mixed terms of degree 2 as one square less pure squares, if they allow that."""
    shares = {term: Fraction(q) for term, q in algebra.terms_of(total)[1]}
    pairs = [list(p) for p in map(_powers, shares) if list(p.values()) == [1, 1]]
    symbols = list(dict.fromkeys(x for pair in pairs for x in pair))

    def share(x: Expr, y: Expr) -> Fraction:
        return shares.get(algebra.multiply([(x, 1), (y, 1)]), Fraction(0))

    for x, y, z in combinations(symbols[:_MOST_SYMBOLS], 3):
        if share(x, y) and share(x, z) and share(y, z):
            lead = share(x, y) * share(x, z) / share(y, z)
            others = ((w, share(x, w) / lead) for w in symbols if w is not x)
            power, rest = _without(total, algebra.add([(x, 1), *others]), 2)
            return algebra.add([(power, 1), (rest, 1)])
    return total

"""Bounds that only several rows imply together, such as |x + y| <= 1 and |x - y| <= 1.

A linear program suggests which rows to add up. Nothing that it says is believed: whatever the
multipliers are, the sum is worked out exactly, and so is a row that holds.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np
from flint import fmpq_mat

from epsnet.enclose.interval import Interval
from epsnet.formula import algebra
from epsnet.formula.branches import as_fmpq, as_fraction
from epsnet.formula.evaluate import nearest
from epsnet.formula.expression import Expr
from epsnet.importers.pyomo.program import Row, is_infinite

_MOST_PROGRAMS, _MOST_ROWS_IN_A_SUM = 400, 200


def combined_rows(
    rows: list[Row], wanted: list[Expr], range_of: Callable[[Expr], Interval]
) -> Iterator[Row]:
    """Try to find a row for each infinite end of the wanted variables."""
    from scipy.optimize import linprog
    from scipy.sparse import dok_array

    # Each of these is at most 0. A nonlinear term counts as a variable.
    sides = [
        algebra.add([(row.body, sign)], -sign * Fraction(end))
        for row in rows
        for sign, end in ((-1, row.lo), (1, row.hi))
        if not is_infinite(end)
    ]
    forms = [algebra.terms_of(side) for side in sides]
    terms = list(dict.fromkeys(term for _, some in forms for term, _ in some))
    numbers, ranges = {term: j for j, term in enumerate(terms)}, [range_of(x) for x in terms]
    matrix, limits = dok_array((len(sides), len(terms))), [-nearest(form[0]) for form in forms]
    for i, (_, some) in enumerate(forms):
        for term, share in some:
            matrix[i, numbers[term]] = nearest(share)
    matrix = matrix.tocsr()
    if not (np.isfinite(limits).all() and np.isfinite(matrix.data).all()):
        return
    goals = [
        (numbers[x], sign)
        for x in wanted
        for sign, end in zip((-1, 1), range_of(x), strict=True)
        if x in numbers and math.isinf(end)
    ]
    for number, sign in goals[:_MOST_PROGRAMS]:
        cost = -sign * (np.arange(len(terms)) == number)
        found = linprog(cost, matrix, limits, bounds=ranges, method="highs-ds")
        used = np.flatnonzero(found.ineqlin.marginals if found.status == 0 else 0)
        if not 0 < len(used) <= _MOST_ROWS_IN_A_SUM:
            continue
        # The terms that are held by no bound must cancel exactly, which floats cannot arrange.
        is_loose = (found.lower.marginals == 0) & (found.upper.marginals == 0)
        shares = [dict(forms[i][1]) for i in used]
        equations = [
            [*(as_fmpq(some.get(terms[j], 0)) for some in shares), as_fmpq(sign * int(j == number))]
            for j in sorted({numbers[term] for some in shares for term in some})
            if is_loose[j]
        ]
        weights = [Fraction(0)] * len(used)
        for *left, right in fmpq_mat(equations).rref()[0].tolist() if equations else ():
            if any(left):
                weights[next(i for i, x in enumerate(left) if x)] = max(
                    as_fraction(right), Fraction(0)
                )
        body = algebra.add((sides[i], weight) for i, weight in zip(used, weights, strict=True))
        yield Row("", body, -math.inf, 0)

"""A relative tolerance as two absolute ones, which a proof by subdivision can take.

Let a = share*(tol + rtol*|f|) - rounding, and let b be the bound. A network N within b of
f + (a - b) has a - 2b <= N - f <= a, and one within b of f - (a - b) has -a <= N - f <= 2b - a.
Together they give |N - f| <= min(a, 2b - a), which is at most a and at most b.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from epsnet.certificate.claims import Claims
from epsnet.formula import algebra
from epsnet.formula.expression import Expr


def centre_lines(targets: Sequence[Expr], claims: Claims) -> list[list[Expr]]:
    """Return lists of normal forms. The claims hold if the network is within its bounds of each."""
    if not claims.allowances:
        return [list(targets)]
    shifts = []
    for target, allowance, *figures in zip(
        targets, claims.allowances, claims.shares, claims.roundings, claims.bounds, strict=True
    ):
        tol, rtol, share, rounding, bound = map(Fraction, (*allowance, *figures))
        size = algebra.call("abs", target)
        shifts.append(algebra.add([(size, share * rtol)], share * tol - rounding - bound))
    return [
        [algebra.add([(f, 1), (shift, side)]) for f, shift in zip(targets, shifts, strict=True)]
        for side in (1, -1)
    ]

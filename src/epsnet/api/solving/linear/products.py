"""McCormick's rows for a product. They are exact if one factor is a binary."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from math import inf

from epsnet.api.solving.linear.rewriting import DOWN
from epsnet.enclose.interval import Interval
from epsnet.formula import algebra
from epsnet.formula.expression import Expr
from epsnet.importers.pyomo.program import Row


def product_rows(
    product: Expr, x: Expr, y: Expr, ranges: tuple[Interval, Interval], pushes: Iterable[int]
) -> Iterator[Row]:
    """(x - a)*(y - b) has a known sign wherever a and b are ends of the factors' ranges."""
    for push in sorted(pushes):
        for side in (0, 1):
            other = side if push == DOWN else 1 - side
            a, b = Fraction(ranges[0][side]), Fraction(ranges[1][other])
            body = algebra.add([(product, 1), (x, -b), (y, -a)], a * b)
            yield Row("", body, *((0, inf) if push == DOWN else (-inf, 0)))

"""Columns and rows, whose coefficients are floats that mean exactly what was asked for."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from flint import fmpq

from epsnet.enclose.outward import enclose_rational
from epsnet.errors import InputError
from epsnet.exporters.milp.curves import ONE, Exact, exact, fraction, power_above

#: A solver's tolerances are absolute, so each row is scaled to vary by about this much.
_ROW_SIZE = 32
#: HiGHS and SCIP read a coefficient below 1e-9 as zero, and HiGHS refuses one above 1e15.
_SMALLEST, _LARGEST = fmpq(1, 2**27), 2**49


class Column(NamedTuple):
    lo: float
    hi: float
    is_integer: bool = False


class Row(NamedTuple):
    terms: dict[int, float]
    lo: float
    hi: float


def below(number: Exact) -> float:
    return enclose_rational(fraction(number))[0]


def above(number: Exact) -> float:
    return enclose_rational(fraction(number))[1]


class Program:
    def __init__(self, takes_sos2: bool = False) -> None:
        self.takes_sos2 = takes_sos2
        #: In each of these runs of columns, only two neighbours may differ from 0.
        self.sos2: list[range] = []
        self.columns: list[Column] = []
        self.rows: list[Row] = []

    def add_columns(
        self, count: int, lo: float = 0.0, hi: float = 1.0, is_integer: bool = False
    ) -> range:
        _require_in_reach(max(-lo, hi) < 1e20)
        self.columns += [Column(lo, hi, is_integer)] * count
        return range(len(self.columns) - count, len(self.columns))

    def bound(self, column: int, lo: float, hi: float) -> None:
        _require_in_reach(max(-lo, hi) < 1e20)
        self.columns[column] = Column(lo, hi)

    def add_row(
        self, terms: Mapping[int, Exact], lo: Exact | None, hi: Exact | None, size: Exact
    ) -> None:
        """Add lo <= terms <= hi, where the terms vary by about `size`. The ends go outward."""
        terms = {column: weight for column, weight in terms.items() if weight}
        sizes = [abs(weight) for weight in terms.values()] or [ONE]
        scale = _ROW_SIZE / power_above(size or max(sizes))
        scale = min(scale, _LARGEST / power_above(max(sizes)))
        scale = max(scale, power_above(_SMALLEST / min(sizes)))
        _require_in_reach(scale * max(sizes) <= _LARGEST)
        _require_in_reach(all(end is None or abs(scale * end) < 10**20 for end in (lo, hi)))
        floats = {column: float(scale * weight) for column, weight in terms.items()}
        _require_in_reach(all(exact(floats[i]) == scale * terms[i] for i in terms))
        least = -math.inf if lo is None else below(scale * lo)
        self.rows.append(Row(floats, least, math.inf if hi is None else above(scale * hi)))


def _require_in_reach(holds: bool) -> None:
    if not holds:
        raise InputError(
            "The rows would have numbers too large or too far apart for a solver. "
            "Narrow the box, or choose units that bring the variables and the result nearer to 1."
        )

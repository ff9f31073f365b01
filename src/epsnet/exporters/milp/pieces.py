"""Columns that place an argument between two neighbouring knots, and so give any curve of it.

Both formulations are ideal: without their integers they are the convex hull of the corners.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from epsnet.exporters.milp.curves import Exact
from epsnet.exporters.milp.program import Program, Row

#: HiGHS was slower with steps for more pieces than this, and with zig-zag codes for any number.
_MOST_STEPS = 4


class Steps:
    """The incremental formulation. Column k is the share of piece k that lies to the left.

    With two pieces, these are the big-M rows of a ReLU.
    """

    def __init__(self, program: Program, knots: Sequence[Exact]) -> None:
        self.knots, self.columns = knots, program.add_columns(len(knots) - 1)

    def join(self, values: Sequence[Exact]) -> tuple[Exact, dict[int, Exact]]:
        """Return a constant and terms that take these values at the knots."""
        return values[0], dict(zip(self.columns, (b - a for a, b in pairwise(values)), strict=True))

    def add_rows(self, program: Program, with_integers: bool) -> None:
        for left, right in pairwise(self.columns):
            between = program.add_columns(1, is_integer=True) if with_integers else ()
            for more, less in pairwise([left, *between, right]):
                program.rows.append(Row({more: 1.0, less: -1.0}, 0.0, math.inf))


class Weights:
    """The logarithmic formulation of Vielma and Nemhauser. Column k is the weight of knot k.

    The binaries spell a piece's Gray code. A knot may have weight only if each binary agrees with
    one of the two pieces beside it, and those two codes differ in just one place.
    """

    def __init__(self, program: Program, knots: Sequence[Exact]) -> None:
        self.knots, self.columns = knots, program.add_columns(len(knots))

    def join(self, values: Sequence[Exact]) -> tuple[Exact, dict[int, Exact]]:
        least = min(values)
        return least, dict(zip(self.columns, (value - least for value in values), strict=True))

    def add_rows(self, program: Program, with_integers: bool) -> None:
        program.rows.append(Row(dict.fromkeys(self.columns, 1.0), 1.0, 1.0))
        if with_integers and program.takes_sos2:
            program.sos2.append(self.columns)
            return
        pieces = range(len(self.knots) - 1)
        for bit in range(pieces[-1].bit_length() * with_integers):
            codes = [(k ^ k >> 1) >> bit & 1 for k in pieces]
            (integer,) = program.add_columns(1, is_integer=True)
            beside = list(pairwise([codes[0], *codes, codes[-1]]))
            for pick, lo, hi in ((min, -math.inf, 0.0), (max, 0.0, math.inf)):
                pairs = zip(self.columns, map(pick, beside), strict=True)
                terms = {column: float(code) for column, code in pairs if code}
                program.rows.append(Row(terms | {integer: -1.0}, lo, hi))


def place_among(program: Program, knots: Sequence[Exact]) -> Steps | Weights:
    return (Steps if len(knots) - 1 <= _MOST_STEPS else Weights)(program, knots)

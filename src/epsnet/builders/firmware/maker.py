"""Choosing one block's table: lines or arcs, the step of its values, and its products' width."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from epsnet.builders.blocks.block import Block
from epsnet.builders.blocks.grid import Grid, make_grid
from epsnet.builders.blocks.makers import MOST_DEEP_PIECES
from epsnet.builders.blocks.spline import Spline, cell_errors, exact_spline, is_piecewise_linear
from epsnet.builders.firmware.arcs import Goal, Table, fit_table
from epsnet.enclose.interval import Floats
from epsnet.errors import OutOfReachError
from epsnet.formula.evaluate import sample

#: Codes keep to this many bits, which leaves room for a table's overhang and for a few additions.
CODE_BITS = 29
#: With a rise of up to so many steps, 32 bits hold its product with a share of 15 bits.
_NARROW_RISE = 45_000
#: Storing and running a table loses up to this many steps of its values.
_LOST_STEPS = 3.1
#: Instructions on a small processor: for a bulge, for finding a region, and for a wide product.
_BULGE, _REGION, _WIDE = 6, 10, 45


class TooFineError(OutOfReachError):
    pass


class Made(NamedTuple):
    table: Table
    #: In integers, its values are whole multiples of 2**-shift.
    shift: int
    is_wide: bool


class TableMaker:
    def __init__(self, block: Block, bytes_an_instruction: float) -> None:
        self.block, self._price = block, bytes_an_instruction
        self._is_integer, self._dtype = block.request.use == "fixed", block.request.dtype
        self._size = float(np.abs(block.edges).max())
        self._anchors = self._find_anchors()
        self.made: Made | None = None
        block.elasticity = 1.0

    def _shortest(self, at: Floats) -> Floats:
        if self._is_integer:
            return np.full(len(at), 2.0 ** (math.frexp(self._size)[1] + 1 - CODE_BITS))
        shortest: Floats = 8 * np.spacing(np.abs(at).astype(self._dtype)).astype(float)
        return shortest.clip(1e-30)

    def _find_anchors(self) -> list[float]:
        """A round number near the start, and any kink or steep end, which should be a knot."""
        block, (lo, hi) = self.block, self.block.edges[[0, -1]].tolist()
        unit = 2.0 ** math.floor(math.log2((hi - lo) / 8))
        anchors = [0.0 if lo <= 0 <= hi else math.floor(lo / unit) * unit]
        special = [
            end
            for end, is_steep in zip((lo, hi), np.take(block.steep, [0, -1]), strict=True)
            if is_steep
        ]
        if is_piecewise_linear(block.function):
            special += (
                exact_spline(block.function, lo, hi, block.request.max_units)
                .knots[1:-1][:1]
                .tolist()
            )
        fine = float(self._shortest(np.array([self._size]))[0])
        return list(dict.fromkeys([*anchors, *(round(x / fine) * fine for x in special)]))

    def _shifts(self, grid: Grid) -> list[int]:
        """A step that costs little of the error and, if it halves the table, a coarser one."""
        error, size = float(self.block.errors.min()), float(np.abs(grid.values).max()) + 1e-100
        fine = min(math.ceil(math.log2(12 / error)), CODE_BITS - math.frexp(size)[1], 300)
        short = math.floor(math.log2(64_000 / (np.ptp(grid.values) + error)))
        shifts = [fine, *([short] if short < fine else [])]
        return [shift for shift in shifts if _LOST_STEPS * 2.0**-shift < 0.65 * error]

    def _options(self, grid: Grid) -> Iterator[tuple[float, Made]]:
        block, error = self.block, float(self.block.errors.min())
        shifts = self._shifts(grid) if self._is_integer else [0]
        for shift, has_bulges, anchor in product(shifts, (True, False), self._anchors):
            step, entry = 2.0**-shift * self._is_integer, self._dtype.itemsize
            if self._is_integer:
                entry = 2 if np.ptp(grid.values) + error < 65_000 * step else 4
            if not has_bulges and block.pieces * entry > 4000:
                continue
            for is_wide in (False, True) if self._is_integer else (False,):
                rise = step * (2**30 if is_wide else _NARROW_RISE) or math.inf
                goal = Goal(
                    block.function,
                    grid,
                    block.profile,
                    has_bulges,
                    anchor,
                    rise,
                    self._shortest,
                    entry,
                )
                if (table := fit_table(goal, 0.96 - _LOST_STEPS * step / error)) is None:
                    continue
                size = entry * len(table.bulges) * (1 + has_bulges) + 7 * len(table.regions)
                time = _BULGE * has_bulges + _WIDE * is_wide * (1 + has_bulges)
                time += (_REGION + 2 * len(table.regions)) * (len(table.regions) > 1)
                yield size + (2 + self._price) * time, Made(table, shift, is_wide)
                if size < _WIDE * (2 + self._price):
                    break

    def make(self) -> None:
        block = self.block
        grid = make_grid(block.function, block.tape, block.profile, 5e-3, MOST_DEEP_PIECES)
        _, made = min(self._options(grid), key=lambda option: option[0], default=(0, None))
        if made is None:
            raise TooFineError("A table would need finer steps or more pieces than it can have.")
        self.made, (lo, hi) = made, block.edges[[0, -1]]
        knots = made.table.knots
        inside = (knots[:-1, None] + np.diff(knots)[:, None] * np.linspace(0, 1, 17)[:-1]).ravel()
        points = np.union1d(grid.points, inside[(lo < inside) & (inside < hi)])
        sag = grid.sag[np.searchsorted(grid.points, points[:-1], "right") - 1]
        finer, values = Grid(points, sample([block.function], [points])[0], sag), made.table(points)
        lost = _LOST_STEPS * 2.0**-made.shift * self._is_integer
        # Points that nearly coincide would give slopes that are all rounding.
        is_apart = np.append(True, np.diff(points) > 1e-11 * np.abs(points[1:]))
        block.accept(
            Spline(points[is_apart], values[is_apart]),
            cell_errors(values, finer, block.edges) + lost,
            [],
        )

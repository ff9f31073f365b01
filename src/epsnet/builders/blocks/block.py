"""One block in the making: its cells, its tolerance, and its latest fit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from epsnet.builders.blocks.grid import Profile, subdivide
from epsnet.builders.blocks.spline import Spline, exact_spline
from epsnet.builders.blocks.survey import piece_costs, survey, zoom
from epsnet.builders.request import Request
from epsnet.enclose import outward
from epsnet.enclose.interval import Floats, Interval
from epsnet.enclose.tape import expand
from epsnet.errors import NotFiniteError
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import Expr
from epsnet.network.layer import Layer
from epsnet.prove.composition.block import (
    ERROR,
    ROUNDING,
    SLOPE_HI,
    SLOPE_LO,
    VALUE_HI,
    VALUE_LO,
    block_rounding,
    widen_values,
)


class Kin(NamedTuple):
    leader: Block
    scale: float
    line: Spline


class Block:
    """A function of one wire. Its table forecasts the one that the prover will find."""

    def __init__(
        self, function: Expr, span: Interval, request: Request, cells: int, exact: bool
    ) -> None:
        self.function, self.request = function, request
        self.tape = compile_tape([function])
        #: Whether it is built without error, and so takes no share of the tolerance.
        self.exact = exact
        #: The function itself at first, and later the fit.
        self.curve = (
            exact_spline(function, *span, request.max_units)
            if exact
            else zoom(function, self.tape, *span)
        )
        if not np.isfinite([*span, *self.curve.knots, *self.curve.values]).all():
            raise NotFiniteError("A block has no finite values.")
        #: How fast its size grows as its errors shrink, if not as a spline's does.
        self.elasticity: float | None = None
        self._seen = self.curve.knots
        size = float(np.abs(self.curve.values).max())
        #: The scale of its errors. A function that is nearly constant still has one.
        self.spread = max(float(np.ptp(self.curve.values)), 1e-5 * size) or 1e-12
        #: How far beyond its span the argument may stray.
        self.margin = 0.0
        self.layers: list[Layer] = []
        #: If it is another block times a number, plus a line, it has that one's units and errors.
        self.kin: Kin | None = None
        #: The prover's table, if the fit is a polynomial block.
        self.polynomial_table: Floats | None = None
        #: Where a polynomial block goes over to another polynomial.
        self.seams: tuple[float, ...] = ()
        costs = np.append(0, np.cumsum(piece_costs(self.curve)))
        shares = (self.curve.knots - span[0]) / (span[1] - span[0])
        shares = (shares + costs / costs[-1]) / 2 if 0 < costs[-1] < np.inf else shares
        inside = np.interp(np.linspace(0, 1, cells + 1)[1:-1], shares, self.curve.knots)
        self.edges = np.array(span)
        self.errors = np.array([(4e-16 if self.exact else 1e-9) * self.spread])
        self.cut(np.concatenate([inside, self.curve.knots[1:-1][:cells] if self.exact else []]))

    @property
    def units(self) -> int:
        return sum(layer.outputs for layer in self.layers if layer.activation)

    @property
    def padded_edges(self) -> Floats:
        ends = self.edges[[0, -1]]
        margins = np.maximum(4 * np.spacing(np.abs(ends)), max(self.margin, 1e-300))
        return np.concatenate([ends[:1] - margins[0], self.edges, ends[1:] + margins[1]])

    def cut(self, points: Floats) -> None:
        """Add edges, and survey each cell's cost again."""
        old = Profile(self.edges, self.errors)
        self.edges = np.union1d(self.edges, points.clip(*self.edges[[0, -1]]))
        self.errors = self.errors[old.cell_of(self.edges[:-1])]
        self.costs = np.zeros(len(self.errors))
        series = expand(self.tape, outward.between(self.edges)[:, None], 1)[:, 0]
        self._plain = series[:, 0]
        #: The cells where the function's slope may be infinite.
        self.steep = np.isinf(series[:, 1]).any(axis=1)
        if not self.exact:
            fine, _ = subdivide(self.edges[:-1], self.edges[1:], np.full(len(self.errors), 3))
            fine = np.concatenate([fine, self._seen])
            seen = survey(self.function, self.edges[0], self.edges[-1], 2, fine)
            cell = Profile(self.edges, self.errors).cell_of(
                seen.knots[:-1] / 2 + seen.knots[1:] / 2
            )
            costs = np.bincount(cell, np.nan_to_num(piece_costs(seen)), len(self.errors))
            self.costs = costs.astype(float)
            self.curve = self.curve if self.layers else seen
        self._tabulate()

    @property
    def profile(self) -> Profile:
        return Profile(self.edges, self.errors)

    @property
    def pieces(self) -> float:
        """About how many pieces a spline would need for its errors."""
        return float(self.costs @ self.errors**-0.5)

    def accept(
        self,
        curve: Spline,
        errors: Floats,
        layers: list[Layer],
        polynomial_table: Floats | None = None,
        seams: tuple[float, ...] = (),
    ) -> None:
        """Take a fit, and replace the planned errors by those that it achieves."""
        self.curve, self.layers, self.polynomial_table = curve, layers, polynomial_table
        self.seams = seams
        # Claiming far less than was allowed would only make the prover work harder.
        floor = np.minimum(1e-3 * self.errors, errors.max() + 0.01 * self.errors.min())
        self.errors = np.maximum(errors, floor)
        self._tabulate()

    def _tabulate(self) -> None:
        if self.polynomial_table is not None:
            self._table = self.polynomial_table
            return
        edges = self.padded_edges
        points = np.union1d(edges, self.curve.knots)
        starts = np.searchsorted(points, edges)
        values = self.curve(points)
        piece = (np.searchsorted(self.curve.knots, points[:-1], "right") - 1).clip(
            0, self.curve.pieces - 1
        )
        slopes = self.curve.slopes[piece]
        self._table = np.zeros((len(edges) - 1, 6))
        for extreme, value, slope in (
            (np.minimum, VALUE_LO, SLOPE_LO),
            (np.maximum, VALUE_HI, SLOPE_HI),
        ):
            self._table[:, value] = extreme(
                extreme.reduceat(values, starts[:-1]), values[starts[1:]]
            )
            by_cell = extreme.reduceat(slopes, starts[:-1])
            self._table[:, slope] = by_cell
        if self.layers:
            self._table[:, ROUNDING] = block_rounding(self.layers, edges)

    def table(self) -> Floats:
        table = self._table.copy()
        table[1:-1, ERROR] = self.errors
        if self.polynomial_table is None:
            widen_values(table, self._plain)
        return table

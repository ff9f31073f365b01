"""Making a block's layers to its planned errors, by the smallest construction that applies."""

from __future__ import annotations

import numpy as np

from epsnet.builders.blocks.block import Block
from epsnet.builders.blocks.deep.chain import Chain, Signal, passing
from epsnet.builders.blocks.deep.parabolas import Arcs, fit_arcs
from epsnet.builders.blocks.deep.patchwork import Patchwork, fit_patchwork
from epsnet.builders.blocks.grid import Grid, make_grid
from epsnet.builders.blocks.hinges import hinge_layers, storable
from epsnet.builders.blocks.smooth import SmoothFit
from epsnet.builders.blocks.spline import Spline, cell_errors, fit_spline, with_corners
from epsnet.enclose.interval import Floats
from epsnet.errors import ProofError
from epsnet.network.layer import Layer
from epsnet.prove.composition.block import ERROR, ROUNDING, block_rounding, prove_polynomial_block

#: The prover visits every linear piece of a block of arcs, so this bounds its time to a minute.
MOST_DEEP_PIECES = 500_000
_LEAST_DEEP_PIECES, _OUTER_POINTS = 6, 24
_LEAST_SERIES_PIECES, _LEAST_PATCHED_PIECES = 30, 30_000
#: Past this many pieces, arcs are fitted only if they may be smaller than the series.
_DEAR_ARCS = 10_000


def _telling_points(grid: Grid, padded: Floats) -> Floats:
    """Add what shows the slopes that a proof will find: beside each edge and in the outer cells."""
    hair = 1e-5 * np.diff(padded)
    near = [padded[:-1] + hair, padded[1:] - hair]
    outer = [np.linspace(lo, hi, _OUTER_POINTS) for lo, hi in (padded[:2], padded[-2:])]
    extra = np.unique(np.concatenate([*near, *outer]))
    # Points that nearly coincide would give slopes that are all rounding.
    after = np.searchsorted(grid.points, extra).clip(1, len(grid.points) - 1)
    apart = np.minimum(abs(extra - grid.points[after]), abs(extra - grid.points[after - 1]))
    extra = extra[apart > 1e-9 * np.abs(padded).max()]
    extra = extra[np.diff(extra, prepend=-np.inf) > 1e-9 * np.abs(padded).max()]
    return np.unique(np.concatenate([padded[[0, -1]], extra, grid.points]))


class ReluMaker:
    def __init__(self, block: Block, alone: bool) -> None:
        """A block that is `alone` is the whole network, and gets the very fewest pieces."""
        self.block, self.alone = block, alone
        #: Its layers with an activation. All blocks of a stage have the same.
        self.depth = 1
        #: False once a series has failed its proof, as by rounding or a spike between samples.
        self._series_holds = True
        #: What it last built, unless that was a series.
        self.made: tuple[Arcs, Grid] | tuple[Spline, Floats] | None = None

    def _designs(self, depth: int) -> tuple[Grid | None, list[Arcs | Patchwork]]:
        block = self.block
        if block.exact or not block.pieces > _LEAST_DEEP_PIECES:
            return None, []
        series = None
        if block.pieces > _LEAST_SERIES_PIECES and self._series_holds:
            may_cut = block.pieces > _LEAST_PATCHED_PIECES and not block.request.plain_blocks
            padded, dtype = block.padded_edges[[0, -1]], block.request.dtype
            series = fit_patchwork(block.function, block.profile, padded, dtype, may_cut)
        designs: list[Arcs | Patchwork] = [series] if series else []
        if block.pieces >= MOST_DEEP_PIECES or (
            block.pieces > _DEAR_ARCS
            and series
            and series.units(depth) < (0.8 if series.seams else 0.3) * block.pieces ** (2 / 3)
        ):
            return None, designs
        grid = make_grid(block.function, block.tape, block.profile, 4e-3, MOST_DEEP_PIECES)
        arcs = [arcs for arcs in fit_arcs(grid, block.profile) if arcs.pieces < MOST_DEEP_PIECES]
        return grid, [*arcs, *designs]

    def sizes(self, most_depth: int) -> list[tuple[float, float | None]]:
        """Forecast the units at each depth from 1, with their elasticity."""
        pieces = self.block.curve.pieces if self.block.exact else max(self.block.pieces + 0.3, 1)
        _, designs = self._designs(most_depth)
        sizes = []
        for depth in range(1, most_depth + 1):
            options: list[tuple[float, float | None]] = [(pieces + depth - 1, None)]
            options += [(design.units(depth), design.elasticity) for design in designs]
            sizes.append(min(options, key=lambda option: option[0]))
        return sizes

    def make(self) -> None:
        block, self.made = self.block, None
        grid, designs = self._designs(self.depth) if self.depth > 1 else (None, [])
        designs.sort(key=lambda design: design.units(self.depth))
        shallow = None
        for design in designs:
            if shallow is None and design.units(self.depth) > 0.7 * block.pieces:
                shallow = self._spline()
            if shallow and design.units(self.depth) >= shallow[0].pieces + self.depth - 1:
                break
            if isinstance(design, Patchwork):
                self._series_holds = self._make_series(design)
                if not self._series_holds:
                    # Start again, since arcs may have been left out in its favour.
                    self.make()
                return
            assert grid is not None
            if self.make_arcs(design, grid):
                return
        self.make_spline(*(shallow or self._spline()))

    def follow(self, leader: ReluMaker, scale: float, line: Spline) -> None:
        """Build scale times what the leader has built, plus a line, from the same units."""
        match leader.made:
            case (Spline(knots, values), np.ndarray() as errors):
                self.make_spline(Spline(knots, scale * values + line(knots)), abs(scale) * errors)
                return
            case (Arcs() as arcs, Grid(points, values, sag)):
                grid = Grid(points, scale * values + line(points), abs(scale) * sag)
                if self.make_arcs(arcs.scaled(scale, line), grid):
                    return
        self.make()

    def _make_series(self, design: Patchwork) -> bool:
        """Build a series, and keep it if its proof comes out near the plan."""
        block = self.block
        layers, curve = design.build(self.depth, block.request.dtype)
        try:
            table = prove_polynomial_block(
                layers, block.function, block.padded_edges, 0.8 * design.errors, seams=design.seams
            )
        except ProofError:
            return False
        errors, rounding = table[1:-1, ERROR], table[1:-1, ROUNDING]
        if not ((rounding < block.errors) & (errors < 1.05 * block.errors + rounding)).all():
            return False
        block.accept(curve, 1.001 * errors, layers, table, design.seams)
        return True

    def make_arcs(self, design: Arcs, grid: Grid) -> bool:
        """Build a design, unless rounding would spoil it."""
        block, edges = self.block, self.block.padded_edges
        points = _telling_points(grid, edges)
        chain = Chain(points)
        result = design.build(chain, self.depth)
        layers = chain.finish(result, self.depth, block.request.dtype)
        rounding = block_rounding(layers, edges)[1:-1]
        seen = cell_errors(result.samples[np.searchsorted(points, grid.points)], grid, block.edges)
        if not ((rounding < 0.5 * block.errors) & (seen < 1.05 * block.errors)).all():
            return False
        # Storing the weights in the dtype moves the function by a part of the rounding.
        errors = np.maximum(design.errors, seen) + 0.1 * rounding
        block.accept(Spline(points[1:-1], result.samples[1:-1]), errors, layers)
        self.made = design, grid
        return True

    def _spline(self) -> tuple[Spline, Floats]:
        block, request = self.block, self.block.request
        if block.exact:
            return storable(block.curve, request.dtype), block.errors
        most = request.most_pieces
        grid = make_grid(
            block.function, block.tape, block.profile, 4e-6 if self.alone else 1e-3, most
        )
        spline = storable(fit_spline(grid, block.profile, most), request.dtype)
        grid = with_corners(grid, spline)
        return spline, cell_errors(spline(grid.points), grid, block.edges)

    def make_spline(self, spline: Spline, errors: Floats) -> None:
        block, dtype, edges = self.block, self.block.request.dtype, self.block.padded_edges
        self.made = spline, errors
        if self.alone and spline.pieces == 1:
            block.accept(
                spline, errors, [Layer([spline.slopes], spline(np.zeros(1))).astype(dtype)]
            )
            return
        spare = (
            np.full(1, block.spread)
            if block.exact
            else np.minimum(0.01 * block.errors, block.spread)
        )
        layers = hinge_layers(spline, edges[0], dtype, spare)
        lowest = float(
            passing(Signal(np.ones(1), 0.0, spline(np.union1d(edges, spline.knots)))).knots[0]
        )
        shift, one = np.array([lowest], dtype), np.ones((1, 1), dtype)
        layers += [Layer(one, -shift, "relu"), Layer(one, shift)] * (self.depth - 1)
        block.accept(spline, errors, layers)


class SmoothMaker:
    def __init__(self, block: Block) -> None:
        self.block = block
        # Its size grows like log(1/error), at much the same rate whatever the function.
        block.elasticity = 0.1 if block.function.op == "var" else 0.4
        self._fit: SmoothFit | None = None

    def make(self) -> None:
        block = self.block
        if self._fit is None:
            self._fit = SmoothFit(
                block.function, block.tape, block.edges[[0, -1]], block.spread, block.request
            )
        block.accept(*self._fit.fit(block.profile, block.padded_edges[[0, -1]]))

    def thin_from_now(self) -> None:
        if self._fit is not None:
            self._fit.thins = True

"""Making the ReLU blocks of one wire together, so that they share their knots."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epsnet.builders.blocks.block import Block, Kin
from epsnet.builders.blocks.deep.parabolas import SHARES, Arcs, cover, fit_together
from epsnet.builders.blocks.grid import Grid, make_grid
from epsnet.builders.blocks.hinges import storable
from epsnet.builders.blocks.makers import MOST_DEEP_PIECES, ReluMaker
from epsnet.builders.blocks.spline import Spline, cell_errors
from epsnet.builders.blocks.survey import is_parabola, kinship
from epsnet.enclose.interval import INF, Floats, Ints
from epsnet.formula.evaluate import sample

#: Past this many pieces a series is smaller, and that shares nothing.
_MOST_SHARED_PIECES = 3000
_ROUNDS = 20


class Size(NamedTuple):
    """A forecast at one depth."""

    #: The units that bend. Those that pass values on are counted for the stage as a whole.
    hinges: float
    elasticities: list[float | None]
    shares_knots: bool


def _common_grids(blocks: Sequence[Block]) -> list[Grid]:
    grids = [make_grid(x.function, x.tape, x.profile, 4e-3, MOST_DEEP_PIECES) for x in blocks]
    points = np.unique(np.concatenate([grid.points for grid in grids]))
    # Points that nearly coincide would give arcs that are all rounding.
    is_apart = np.append(True, np.diff(points) > 1e-11 * np.abs(points[1:]))
    points = points[is_apart | np.isin(points, blocks[0].edges)]
    return [
        Grid(points, values, grid.sag[np.searchsorted(grid.points, points[:-1], "right") - 1])
        for grid, values in zip(grids, sample([x.function for x in blocks], [points]), strict=True)
    ]


def _centred(grid: Grid, ends: Ints, room: Floats) -> Spline:
    """Move the chords between some points toward the function, by what suits both at each knot."""
    knots, values = grid.points[ends], grid.values[ends]
    gaps = grid.values - np.interp(grid.points, knots, values)
    least = np.pad(np.maximum.reduceat(gaps - room, ends[:-1]), 1, "edge")
    most = np.pad(np.minimum.reduceat(gaps + room, ends[:-1]), 1, "edge")
    shifts = (np.maximum(least[:-1], least[1:]) + np.minimum(most[:-1], most[1:])) / 2
    return Spline(knots, values + shifts.clip(-room[ends], room[ends]))


def _common_splines(blocks: Sequence[Block], grids: list[Grid]) -> list[tuple[Spline, Floats]]:
    """Chords may stray by twice the tolerance, except where centring them then fails."""
    rooms = np.array([grid.room(block.profile) for block, grid in zip(blocks, grids, strict=True)])
    widths = 1.95 * rooms
    for turn in range(_ROUNDS):
        ends, _ = cover(grids, widths, (0.0, 0.0, INF))
        splines = [_centred(grid, ends, room) for grid, room in zip(grids, rooms, strict=True)]
        gaps = np.abs(
            [x(grid.points) - grid.values for x, grid in zip(splines, grids, strict=True)]
        )
        excess = np.maximum.reduceat(gaps / rooms, ends[:-1], axis=1)
        if excess.max() <= 1 + 1e-9:
            stored = [storable(spline, blocks[0].request.dtype) for spline in splines]
            return [
                (spline, cell_errors(spline(grid.points), grid, blocks[0].edges))
                for spline, grid in zip(stored, grids, strict=True)
            ]
        # A piece may fail by the shift that its neighbour needs. Chords within the room need none.
        excess = np.pad(excess, [(0, 0), (1, 1)], "edge")
        excess = np.maximum(np.maximum(excess[:, :-2], excess[:, 2:]) ** 0.5, excess[:, 1:-1])
        factors = np.where(excess > 1, 0.97 ** (1 + turn) / excess, 1.0).clip(0.6)
        widths[:, :-1] *= np.repeat(factors, np.diff(ends), axis=1)
        widths = np.maximum(widths, 0.99 * rooms)
    return []


def _hinges_of(arcs: Sequence[Arcs], depth: int) -> float:
    shared = len(arcs[0].knots) - 1
    if shared < 2 or depth < 2 or max(each.pieces for each in arcs) > MOST_DEEP_PIECES:
        return math.inf
    squares = (each.units(depth) - shared - depth + 1 - len(each.paths) for each in arcs)
    return shared + sum(squares)


class Family:
    """The blocks of one wire that take a share of the tolerance, or any one block."""

    def __init__(self, makers: list[ReluMaker]) -> None:
        self._makers = makers
        self._leaders: list[ReluMaker] = []
        for maker in makers:
            block = maker.block
            for leader in (each.block for each in self._leaders):
                points = np.union1d(block.curve.knots, leader.curve.knots)
                if found := kinship(points, *sample([leader.function, block.function], [points])):
                    block.kin = Kin(leader, *found)
                    block.errors = np.full(len(block.errors), abs(found[0]) * leader.errors[0])
                    break
            else:
                self._leaders.append(maker)
        if len(makers) > 1:
            edges = np.unique(np.concatenate([maker.block.edges for maker in self._leaders]))
            for maker in makers:
                maker.block.edges, maker.block.errors = edges[[0, -1]], maker.block.errors[:1]
                maker.block.cut(edges)
        #: A parabola needs no knots of its own, so it has none to share.
        curved = [maker for maker in self._leaders if not is_parabola(maker.block.function)]
        self._curved = curved if len(curved) > 1 else []
        self._shares_knots = False

    def _designs(
        self, is_deep: bool
    ) -> tuple[list[Grid], list[tuple[Spline, Floats]], list[list[Arcs]]]:
        blocks = [maker.block for maker in self._curved]
        if not blocks or not max(block.pieces for block in blocks) < _MOST_SHARED_PIECES:
            return [], [], []
        grids, profiles = _common_grids(blocks), [block.profile for block in blocks]
        fits = [fit_together(grids, profiles, share) for share in SHARES if is_deep]
        return grids, _common_splines(blocks, grids), list(filter(None, fits))

    def sizes(self, most_depth: int) -> list[Size]:
        """Forecast each depth from 1."""
        alone = {maker: maker.sizes(most_depth) for maker in self._leaders}
        _, splines, fits = self._designs(most_depth > 1)
        sizes = []
        for depth in range(1, most_depth + 1):
            hinges = {maker: each[depth - 1][0] - depth for maker, each in alone.items()}
            rates = {maker: each[depth - 1][1] for maker, each in alone.items()}
            apart = sum(hinges[maker] for maker in self._curved)
            rest = sum(hinges.values()) - apart
            options = [Size(rest + apart, list(rates.values()), False)]
            if splines:
                shared = rates | dict.fromkeys(self._curved)
                options.append(Size(rest + splines[0][0].pieces - 1, list(shared.values()), True))
            for arcs in fits:
                spared = (len(arcs[0].knots) - 2) / 3 * (1 - 1 / len(arcs))
                shared = rates | {
                    maker: each.elasticity - spared + 0.1
                    for maker, each in zip(self._curved, arcs, strict=True)
                }
                options.append(Size(rest + _hinges_of(arcs, depth), list(shared.values()), True))
            sizes.append(min(options, key=lambda size: size.hinges))
        return sizes

    def settle(self, depth: int, size: Size) -> None:
        self._shares_knots = size.shares_knots
        for maker in self._makers:
            maker.depth = depth
        for maker, elasticity in zip(self._leaders, size.elasticities, strict=True):
            maker.block.elasticity = elasticity

    def make(self) -> None:
        made = self._curved if self._shares_knots and self._make_together() else []
        leaders = {maker.block: maker for maker in self._leaders}
        for maker in self._makers:
            if kin := maker.block.kin:
                maker.follow(leaders[kin.leader], kin.scale, kin.line)
            elif maker not in made:
                maker.make()

    def _make_together(self) -> bool:
        depth = self._curved[0].depth
        grids, splines, fits = self._designs(depth > 1)
        arcs = min(fits, key=lambda each: _hinges_of(each, depth), default=None)
        if arcs and _hinges_of(arcs, depth) < (splines[0][0].pieces - 1 if splines else math.inf):
            planned = [maker.block.errors for maker in self._curved]
            if all(map(ReluMaker.make_arcs, self._curved, arcs, grids)):
                return True
            for maker, errors in zip(self._curved, planned, strict=True):
                maker.block.errors = errors
            return False
        for maker, fit in zip(self._curved, splines, strict=False):
            maker.make_spline(*fit)
        return bool(splines)

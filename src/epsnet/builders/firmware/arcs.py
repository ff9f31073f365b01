"""A function as lines or arcs whose lengths are powers of two, so that shifts can find them."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

import numpy as np

from epsnet.builders.blocks.grid import Grid, Profile
from epsnet.certificate.programs.steps import MOST_PIECES
from epsnet.enclose.interval import Floats
from epsnet.formula.evaluate import sample
from epsnet.formula.expression import Expr

_INSIDE = np.linspace(0, 1, 9)
#: A region costs its entries in three tables, and time to find it.
_REGION_BYTES, _MOST_RUNS = 14, 300
#: A chord may stray by nearly twice the tolerance, since it is then moved halfway.
_CHORD_ROOM = 1.9


class Table(NamedTuple):
    """As a `Lookup`, in real numbers."""

    start: float
    regions: list[tuple[int, int]]
    values: Floats
    bulges: Floats

    @property
    def knots(self) -> Floats:
        exponents, counts = np.array(self.regions).T
        knots: Floats = self.start + np.append(0.0, np.repeat(2.0**exponents, counts).cumsum())
        return knots

    def __call__(self, t: Floats) -> Floats:
        knots = self.knots
        i = (np.searchsorted(knots, t, "right") - 1).clip(0, len(self.bulges) - 1)
        f = (t - knots[i]) / (knots[i + 1] - knots[i])
        found: Floats = self.values[i] + f * (np.diff(self.values)[i] + self.bulges[i] * (1 - f))
        return found


class Goal(NamedTuple):
    function: Expr
    grid: Grid
    profile: Profile
    has_bulges: bool
    #: Every knot is a whole number of its pieces' length away from this point.
    anchor: float
    #: The most that a piece's rise and bulge may come to, and the least length at some places.
    most_rise: float
    shortest: Callable[[Floats], Floats]
    entry_bytes: int


class _Fit(NamedTuple):
    """Some pieces, each through the function's values at the ends of its part of the span."""

    firsts: Floats
    lasts: Floats
    bulges: Floats
    #: The least and the most that the function lies above each, and the worst as a share of tol.
    lows: Floats
    highs: Floats
    excess: Floats


def _fit(goal: Goal, lefts: Floats, lengths: Floats) -> _Fit:
    """The pieces rise and do not overlap. One that sticks out of the span is continued."""
    lo, hi = goal.profile.edges[[0, -1]]
    a, b = np.maximum(lefts, lo), np.minimum(lefts + lengths, hi)
    inside = (a[:, None] + (b - a)[:, None] * _INSIDE).clip(lo, hi)
    values = sample([goal.function], [inside.ravel()])[0].reshape(inside.shape)
    rises, dips = values[:, -1] - values[:, 0], _INSIDE * (1 - _INSIDE)
    gaps, share = values - values[:, :1] - rises[:, None] * _INSIDE, (b - a) / lengths
    # In a sliver, bulges and then slopes are all rounding.
    bulges = gaps @ dips / (dips @ dips) * goal.has_bulges * (share > 1e-3)
    rises *= share > 1e-9

    piece = np.searchsorted(a, goal.grid.points, "right") - 1
    is_in = (piece >= 0) & (goal.grid.points <= b[piece])
    piece = np.append(piece[is_in], np.arange(len(a)).repeat(len(_INSIDE)))
    points, seen = (
        np.append(goal.grid.points[is_in], inside),
        np.append(goal.grid.values[is_in], values),
    )

    def arc(i: np.ndarray, t: Floats) -> Floats:
        f = (t - a[i]) / (b - a)[i]
        found: Floats = values[i, 0] + f * (rises[i] + bulges[i] * (1 - f))
        return found

    errors, (lows, highs, excess) = seen - arc(piece, points), np.zeros((3, len(a)))
    np.minimum.at(lows, piece, errors)
    np.maximum.at(highs, piece, errors)
    np.maximum.at(
        excess, piece, abs(errors) / goal.profile.tolerances[goal.profile.cell_of(points)]
    )
    every = np.arange(len(a))
    return _Fit(
        arc(every, lefts), arc(every, lefts + lengths), bulges / share**2, lows, highs, excess
    )


def _longest_pieces(goal: Goal, room: float) -> list[tuple[float, int]] | None:
    """Halve until each piece will do. Return each one's start and the exponent of its length."""
    lo, hi = goal.profile.edges[[0, -1]].tolist()
    exponent = math.ceil(math.log2(max(hi - goal.anchor, goal.anchor - lo))) - 1
    lefts, found = goal.anchor + 2.0**exponent * np.arange(-2, 2), list[tuple[float, int]]()
    while len(lefts := lefts[(lefts < hi) & (lo < lefts + 2.0**exponent)]):
        length = 2.0**exponent
        if len(lefts) + len(found) > MOST_PIECES or (length < goal.shortest(lefts)).any():
            return None
        fit = _fit(goal, lefts, np.full(len(lefts), length))
        will_do = (fit.excess <= room) & (
            abs(fit.lasts - fit.firsts) + abs(fit.bulges) <= goal.most_rise
        )
        found += [(left, exponent) for left in lefts[will_do].tolist()]
        lefts = np.sort(np.append(lefts[~will_do], lefts[~will_do] + length / 2))
        exponent -= 1
    return sorted(found)


def _regions(goal: Goal, pieces: list[tuple[float, int]]) -> tuple[float, list[tuple[int, int]]]:
    """Join runs of pieces, at the shortest length among them, where that takes fewer bytes."""
    lo, hi = goal.profile.edges[[0, -1]].tolist()
    runs = [next(run) for _, run in groupby(pieces, key=lambda piece: piece[1])]
    ends = [max(left, lo) - goal.anchor for left, _ in runs] + [hi - goal.anchor]
    best: list[tuple[float, list[tuple[int, int]]]] = [(0.0, [])]
    for stop in range(1, len(ends)):
        options, exponent = [], runs[stop - 1][1]
        for start in range(stop - 1, max(stop - _MOST_RUNS, 0) - 1, -1):
            exponent = min(exponent, runs[start][1])
            count = math.ceil(ends[stop] / 2.0**exponent) - math.floor(ends[start] / 2.0**exponent)
            # The second region also brings the code that finds one.
            extra = _REGION_BYTES * (1 + 5 * (len(best[start][1]) == 1))
            cost = best[start][0] + extra + count * goal.entry_bytes * (1 + goal.has_bulges)
            options.append((cost, start, (exponent, count)))
        cost, start, region = min(options)
        best.append((cost, [*best[start][1], region]))
    length = 2.0 ** best[-1][1][0][0]
    return goal.anchor + math.floor(ends[0] / length) * length, best[-1][1]


def fit_table(goal: Goal, share: float) -> Table | None:
    """Return a table within this share of the tolerances, or None if it is too fine or too long."""
    room, grid, profile = share * (1 if goal.has_bulges else _CHORD_ROOM), goal.grid, goal.profile
    allowed = share * profile.tolerances[profile.cell_of(grid.points)]
    for _ in range(5):
        if (pieces := _longest_pieces(goal, room)) is None:
            return None
        table = Table(*_regions(goal, pieces), np.zeros(0), np.zeros(0))
        if sum(count for _, count in table.regions) > MOST_PIECES:
            return None
        fit = _fit(goal, table.knots[:-1], np.diff(table.knots))
        values, middles = np.append(fit.firsts, fit.lasts[-1]), (fit.lows + fit.highs) / 2
        if not goal.has_bulges:
            around = np.append(middles[0], middles), np.append(middles, middles[-1])
            limit = 0.95 * share * profile.tolerances[profile.cell_of(table.knots)]
            values += np.where(abs(around[0]) > abs(around[1]), *around).clip(-limit, limit)
        table = table._replace(values=values, bulges=fit.bulges)
        if (abs(table(grid.points) - grid.values) <= allowed).all():
            return table
        room *= 0.75
    return None

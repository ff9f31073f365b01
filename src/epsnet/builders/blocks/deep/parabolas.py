"""A function as arcs of parabolas, from one spline and the square of another.

On a piece where z is linear with slope s, z**2 is a parabola with leading coefficient s**2. The
sign of s is free, so z can zigzag in a short range, where its square is cheap. A second spline on
the same knots mends the linear part. So two layers give n pieces' accuracy from about n**(2/3)
units, and from about 2*sqrt(n) where the function is itself a parabola.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from epsnet.builders.blocks.deep.chain import Bend, Chain, Signal
from epsnet.builders.blocks.deep.squares import add_squares, pieces_needed, teeth
from epsnet.builders.blocks.grid import Grid, Profile
from epsnet.builders.blocks.spline import Spline, cell_errors
from epsnet.enclose.interval import INF, Floats, Ints
from epsnet.kernels.jit import inner, kernel

#: The shares of a tolerance that are tried for the squares.
SHARES = (0.15, 0.45)


@inner
def _bend(
    x: Floats, y: Floats, width: Floats, allowed: Floats, start: int, stop: int
) -> tuple[bool, float]:
    """Whether an arc that meets y at two points stays within the width, and its coefficient."""
    length = x[stop] - x[start]
    slope, most = (y[stop] - y[start]) / length, allowed[2] / length**2
    lo, hi = max(allowed[0], -most), min(allowed[1], most)
    for i in range(start + 1, stop):
        dip = (x[i] - x[start]) * (x[stop] - x[i])
        below = y[start] + slope * (x[i] - x[start]) - y[i]
        lo, hi = max(lo, (below - width[i]) / dip), min(hi, (below + width[i]) / dip)
    return lo <= hi, 0.0 if lo <= 0.0 <= hi else (lo + hi) / 2


@kernel
def _arcs(x: Floats, y: Floats, width: Floats, allowed: Floats, ends: Ints, bends: Floats) -> int:
    """Cover the points with arcs that meet each row of y at their ends, each as long as it can be.

    `allowed` holds the least and greatest leading coefficient, and the most that it may be times
    the square of the arc's length. Returns the number of arcs.
    """
    count = start = 0
    while start < len(x) - 1:
        good, bad = start + 1, len(x)
        while good + 1 < bad:
            stop = min(2 * good - start, len(x) - 1) if bad == len(x) else (good + bad) // 2
            fits = True
            for row in range(len(y)):
                fits = fits and _bend(x, y[row], width[row], allowed, start, stop)[0]
            good, bad = (stop, bad) if fits else (good, stop)
        for row in range(len(y)):
            bends[row, count] = _bend(x, y[row], width[row], allowed, start, good)[1]
        ends[count + 1] = good
        count, start = count + 1, good
    return count


def cover(
    grids: Sequence[Grid], widths: Sequence[Floats] | Floats, allowed: tuple[float, ...]
) -> tuple[Ints, Floats]:
    """Return where the arcs end among the points that the grids share, and their coefficients."""
    x, y = grids[0].points, np.array([grid.values for grid in grids])
    ends, bends = np.zeros(len(x), np.int64), np.zeros(y.shape)
    count = _arcs(x, y, np.array(widths), np.array(allowed), ends, bends)
    return ends[: count + 1], bends[:, :count]


def _zigzag(steps: Floats) -> Floats:
    """Take steps of these lengths, each toward 0, from the start that keeps them closest."""
    paths = np.zeros((len(steps) + 1, 17))
    paths[0] = np.linspace(0, steps.max(), 17)
    paths[0, 0] = steps[np.flatnonzero(steps)[0]] / 2
    for i, step in enumerate(steps):
        paths[i + 1] = paths[i] - np.copysign(step, paths[i])
    path: Floats = paths[:, np.argmin(np.ptp(paths, axis=0))]
    return path - float(path.min())


class Arcs(NamedTuple):
    """values + the sum of sign * path**2, where each is a spline on the knots."""

    knots: Floats
    values: Floats
    signs: list[float]
    paths: list[Floats]
    #: How many pieces each square needs.
    fineness: list[int]
    #: A forecast for each cell.
    errors: Floats

    @property
    def pieces(self) -> float:
        laps = [np.abs(np.diff(path)).sum() / path.max() for path in self.paths]
        return float(len(self.knots) + np.dot(laps, self.fineness))

    @property
    def elasticity(self) -> float:
        """About how many units a tolerance e times smaller would add."""
        return (len(self.knots) - 2) / 3 + 1.8 * len(self.paths)

    def scaled(self, scale: float, line: Spline) -> Arcs:
        """The same units, for scale times the function plus a line."""
        return self._replace(
            values=scale * self.values + line(self.knots),
            signs=[scale * sign for sign in self.signs],
            errors=abs(scale) * self.errors,
        )

    def _teeth(self, depth: int) -> list[tuple[int, ...]]:
        # A single arc needs no layer of its own: its zigzag is the argument itself.
        return [teeth(count, depth - (len(self.knots) > 2)) for count in self.fineness]

    def units(self, depth: int) -> float:
        if depth < 2:
            return math.inf
        first = len(self.knots) - 1 if len(self.knots) > 2 else 0
        return first + sum(map(sum, self._teeth(depth))) + depth - 1

    def build(self, chain: Chain, depth: int) -> Signal:
        scales = [path.max() for path in self.paths]
        rows = np.array([self.values, *(path / path.max() for path in self.paths)])
        if len(self.knots) > 2:
            total, *arguments = chain.bend([Bend(chain.argument, self.knots, rows)])[0]
        else:
            along = (chain.argument + -self.knots[0]) * (1 / np.ptp(self.knots))
            total, *arguments = [along * (stop - start) + start for start, stop in rows]
        if not arguments:
            return total
        mix = np.array([self.signs]) * np.square(scales)
        return add_squares(chain, arguments, self._teeth(depth), mix, [total])[0]


def _with_squares(grid: Grid, profile: Profile, reserved: float, ends: Ints, bends: Floats) -> Arcs:
    x = grid.points
    knots, values = x[ends], grid.values[ends]
    signs = [sign for sign in (1.0, -1.0) if (sign * bends > 0).any()]
    arc = np.repeat(np.arange(len(bends)), np.diff(ends))
    dips = np.append(bends[arc] * (x[:-1] - knots[arc]) * (knots[arc + 1] - x[:-1]), 0)
    errors = cell_errors(np.interp(x, knots, values) - dips, grid, profile.edges)
    paths = [_zigzag(np.sqrt(np.maximum(sign * bends, 0)) * np.diff(knots)) for sign in signs]
    # The squares may use all that the arcs have left.
    share = max(float((profile.tolerances - errors).min()), reserved) / max(len(signs), 1)
    fineness = [pieces_needed(path.max(), share) for path in paths]
    errors += sum((path.max() / n) ** 2 / 8 for path, n in zip(paths, fineness, strict=True))
    values = values - sum(sign * path**2 for sign, path in zip(signs, paths, strict=True))
    return Arcs(knots, values, signs, paths, fineness, errors)


def fit_together(
    grids: Sequence[Grid],
    profiles: Sequence[Profile],
    share: float,
    allowed: tuple[float, ...] = (-INF, INF, INF),
) -> list[Arcs]:
    """Fit functions on the same knots, with a share of each tolerance kept for the squares.

    Returns none if no arc bends, or if there are too many.
    """
    jobs = [(g, p, share * float(p.tolerances.min())) for g, p in zip(grids, profiles, strict=True)]
    ends, bends = cover(grids, [grid.room(profile, kept) for grid, profile, kept in jobs], allowed)
    if not bends.any() or len(ends) > 5000:
        return []
    return [_with_squares(*job, ends, row) for job, row in zip(jobs, bends, strict=True)]


def fit_arcs(grid: Grid, profile: Profile) -> Iterator[Arcs]:
    """Yield fits that trade arcs against squares in several ways."""
    for share in SHARES:
        for free in fit_together([grid], [profile], share):
            yield free
            # One square is cheaper than two, and even steps make a short zigzag.
            limits = [(0.0, INF, INF), (-INF, 0.0, INF)] * (len(free.signs) > 1)
            steps = sum(np.diff(path) ** 2 for path in free.paths)
            if np.max(steps) > 3 * np.median(steps) > 0:
                limits.append((-INF, INF, float(np.median(steps))))
            for limit in limits:
                yield from fit_together([grid], [profile], share, limit)

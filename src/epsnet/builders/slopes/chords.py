"""A spline of chords, which bends exactly where its function has a kink at a fraction.

A chord's slope is one of the function's own, so the spline is monotone or convex where that is.
"""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from epsnet.builders.blocks.grid import Profile, TooManyPiecesError, subdivide
from epsnet.builders.blocks.survey import zoom
from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.enclose.tape import Tape, expand
from epsnet.formula.branches import Branch, as_fraction, branches_of, exact_polyline
from epsnet.formula.evaluate import compile_tape, sample
from epsnet.formula.expression import Expr

#: A piece's errors are measured at these shares of its length.
_SHARES = np.linspace(0, 1, 17)
_ROUNDS, _MOST_GROWTH = 40, 16


class Chords(NamedTuple):
    """Corners from one end of a range to the other."""

    knots: list[Fraction]
    values: list[Fraction]

    @property
    def slopes(self) -> list[Fraction]:
        corners = pairwise(zip(self.knots, self.values, strict=True))
        return [(at_b - at_a) / (b - a) for (a, at_a), (b, at_b) in corners]

    def errors(self, function: Expr, edges: Floats) -> Floats:
        """Measure the worst error in each cell."""
        knots, values = np.array(self, float)
        points = np.union1d(_within(knots), edges).clip(*edges[[0, -1]])
        errors = np.abs(np.interp(points, knots, values) - sample([function], [points])[0])
        by_span = np.nan_to_num(np.maximum(errors[:-1], errors[1:]))
        starts = np.searchsorted(points, edges[:-1]).clip(0, len(by_span) - 1)
        return np.maximum.reduceat(by_span, starts)


def _within(knots: Floats) -> Floats:
    points: Floats = knots[:-1, None] * (1 - _SHARES) + knots[1:, None] * _SHARES
    return points


def _costs(formula: Expr, tape: Tape, knots: Floats, profile: Profile, tilt: float) -> Floats:
    """How many pieces each piece would have to become."""
    points = _within(knots)
    values = sample([formula], [points.ravel()])[0].reshape(points.shape)
    gaps = np.abs(values - (values[:, :1] * (1 - _SHARES) + values[:, -1:] * _SHARES))
    gaps -= 4 * np.spacing(np.abs(values).max(axis=1, keepdims=True))
    costs = np.sqrt((gaps.clip(0) / profile.tolerances[profile.cell_of(points)]).max(axis=1))
    if tilt < math.inf:
        slopes = expand(tape, outward.points(points.reshape(-1, 1)), 1)[:, 0, 1].mean(axis=1)
        chords = (values[:, -1:] - values[:, :1]) / np.diff(knots)[:, None]
        costs = np.fmax(costs, np.abs(slopes.reshape(points.shape) - chords).max(axis=1) / tilt)
    limited: Floats = np.nan_to_num(costs, nan=_MOST_GROWTH).clip(1e-6, _MOST_GROWTH)
    return limited


def _place_knots(branch: Branch, profile: Profile, tilt: float, most: int) -> Floats:
    """Spread knots until the pieces cost alike, and none costs more than 1."""
    lo, hi, tape = float(branch.start), float(branch.stop), compile_tape([branch.formula])
    if not lo < hi:
        return np.array([lo, hi])
    knots, tried = zoom(branch.formula, tape, lo, hi).knots, []
    for turn in range(_ROUNDS):
        costs = _costs(branch.formula, tape, knots, profile, tilt)
        tried.append((max(costs.max(), 1), len(knots), turn, knots))
        if 1 < costs.max() < 3:
            # Where the tolerance changes from cell to cell, the knots may never settle.
            counts = np.ceil(costs).astype(int)
            mended = np.append(subdivide(knots[:-1], knots[1:], counts)[0], hi)
            worst = _costs(branch.formula, tape, mended, profile, tilt).max()
            tried.append((max(worst, 1), len(mended), -turn - 1, mended))
        worst, count, _, best = min(tried)
        totals = np.append(0, np.cumsum(costs))
        wanted = math.ceil(totals[-1] * 1.015 ** max(turn - 4, 0))
        if worst <= 1 and count - 1 <= wanted and (turn > 4 or count == 2):
            break
        if wanted > most:
            raise TooManyPiecesError(wanted)
        knots = np.unique(np.interp(np.linspace(0, totals[-1], wanted + 1), totals, knots))
    return best


def fit_chords(
    function: Expr, profile: Profile, tilt: float, most: int, dtype: np.dtype[np.floating]
) -> Chords:
    """Keep within the profile's errors, and within `tilt` of the function's slope."""
    lo, hi = profile.edges[[0, -1]].tolist()
    if lines := exact_polyline(function, lo, hi):
        exact = [tuple(map(as_fraction, line)) for line in lines]
        exact.append((Fraction(hi), *exact[-1][1:]))
        return Chords([t for t, _, _ in exact], [a + b * t for t, a, b in exact])
    knots, values, shifts = list[Fraction](), list[Fraction](), []
    for branch in branches_of(function, lo, hi):
        placed = _place_knots(branch, profile, tilt, most - len(knots))
        stored = map(Fraction, np.unique(placed[1:-1].astype(dtype)).tolist())
        own = [branch.start, *(t for t in stored if branch.start < t < branch.stop), branch.stop]
        heights = np.nan_to_num(sample([branch.formula], [np.array(own, float)])[0])
        rises = [Fraction(height) - Fraction(heights[0]) for height in heights.tolist()]
        if len(own) == 2:
            # A sliver's slope would be all rounding.
            tape, middle = compile_tape([branch.formula]), float((own[0] + own[1]) / 2)
            if own[1] - own[0] < 1e-7 * (hi - lo):
                slope = expand(tape, np.full((1, 1, 2), middle), 1)[0, 0, 1].mean()
                rises[1] = Fraction(float(np.nan_to_num(slope))) * (own[1] - own[0])
        # Each branch starts where the last one stopped, so that no slope pays for a small jump.
        start = values.pop() if values else Fraction(heights[0])
        shifts.append(start - Fraction(heights[0]))
        knots[-1:], values[len(values) :] = own, [start + rise for rise in rises]
    middle_shift = (min(shifts) + max(shifts)) / 2
    return Chords(knots, [value - middle_shift for value in values])

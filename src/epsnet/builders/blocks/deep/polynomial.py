"""A function as a Chebyshev series, with one square for each degree.

T(2j) = 2*T(j)**2 - 1, and T(2j - 1) = (T(j) + T(j - 1))**2 - T(j)**2 - T(j - 1)**2 - T(1), so
each round of squares doubles the degree. For an analytic function the degree and each square's
size both grow like log(1/tol). High degrees have small coefficients, and so coarse squares.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from epsnet.builders.blocks.deep.chain import Chain, Signal
from epsnet.builders.blocks.deep.squares import add_squares, pieces_needed, teeth
from epsnet.builders.blocks.grid import Grid, Profile
from epsnet.builders.blocks.spline import cell_errors
from epsnet.builders.plan.depths import allot
from epsnet.enclose.interval import Floats
from epsnet.formula.evaluate import sample
from epsnet.formula.expression import Expr
from epsnet.prove.composition.symbols import MOST_DEGREE

#: The share of the tolerance that cutting the series short may take.
_FOR_SERIES = 0.6
#: The prover tells a square from its zigzag by two knots, and needs each unit's state to be clear.
_LEAST_TEETH, _GUARD = 3, 0.125
#: A square that later ones read must stay within the room that they leave.
_LEAST_FINENESS = 64


def _chebyshev_points(span: Floats) -> Floats:
    """Enough to see the range of any polynomial of a series."""
    points: Floats = np.interp(np.cos(np.linspace(np.pi, 0, 1025)), [-1, 1], span)
    return points


class Series(NamedTuple):
    """Each row combines 1, t, and (z - 1/2)**2 for each argument z, with t in [-1, 1]."""

    span: Floats
    #: Scaled to lie in [0, 1].
    arguments: Floats
    result: Floats
    #: The squares of each round, by number.
    rounds: list[range]
    fineness: list[int]
    errors: Floats

    @property
    def points(self) -> Floats:
        return _chebyshev_points(self.span)

    @property
    def elasticity(self) -> float:
        return 2.5 * len(self.fineness)

    def _kept(self, squares: range) -> Floats:
        """The fewest combinations of what is known after a round that give all that is needed."""
        needed = np.vstack([self.arguments[squares.stop :], self.result])[:, 1 : 2 + squares.stop]
        sizes = np.abs(needed).max(axis=1, keepdims=True)
        _, values, rows = np.linalg.svd(needed / np.where(sizes > 0, sizes, 1), full_matrices=False)
        kept: Floats = rows[values > 1e-15 * values[0]]
        return kept

    def _teeth(self, squares: range, layers: int) -> list[tuple[int, ...]]:
        return [teeth(self.fineness[k], layers, _LEAST_TEETH) for k in squares]

    def _costs(self, depth: int) -> list[list[float]]:
        """For each round, its units at each depth from 1, less one for each layer."""
        passed = [len(self._kept(squares)) for squares in self.rounds]
        return [
            [
                sum(map(sum, self._teeth(squares, layers))) + (count - 1) * layers
                for layers in range(1, min(depth, 12) + 1)
            ]
            for squares, count in zip(self.rounds, passed, strict=True)
        ]

    def units(self, depth: int) -> float:
        return (
            allot(self._costs(depth), depth)[0] + depth if depth >= len(self.rounds) else math.inf
        )

    def build(self, chain: Chain, depth: int) -> Signal:
        lo, hi = self.span
        signals, kept = [(chain.argument + -(lo + hi) / 2) * (2 / (hi - lo))], np.ones((1, 1))

        def combine(row: Floats) -> Signal:
            parts = zip(signals, kept @ row[: kept.shape[1]], strict=True)
            total: Signal = sum((signal * share for signal, share in parts), signals[0] * 0.0)
            return total

        for squares, layers in zip(self.rounds, allot(self._costs(depth), depth)[1], strict=True):
            arguments = [combine(self.arguments[k, 1:]) + self.arguments[k, 0] for k in squares]
            widths, after = self._teeth(squares, layers), self._kept(squares)
            mix, totals = after[:, 1 + squares.start :], [combine(row) for row in after]
            signals = add_squares(chain, arguments, widths, mix, totals, 0.5, _GUARD)
            kept = after
        result: Signal = combine(self.result[1:]) + self.result[0]
        return result


def _recurrence(degree: int) -> tuple[Floats, Floats, list[range]]:
    """Return each T(k) and each square's argument as rows, and the rounds. The degree is even."""
    basis = np.eye(degree + 1)
    terms, arguments = {0: basis[0], 1: basis[1]}, []

    def square(row: Floats, reach: float) -> Floats:
        # With z = (row/reach + 1)/2, which lies in [0, 1]. The reach leaves room for errors.
        arguments.append((row / reach + basis[0]) / 2)
        result: Floats = 4 * reach**2 * basis[1 + len(arguments)]
        return result

    rounds = []
    while (known := len(terms) - 1) < degree:
        start = len(arguments)
        for j in range(known // 2 + 1, min(known, degree // 2) + 1):
            terms[2 * j] = 2 * square(terms[j], 1.01) - basis[0]
            if j > 1:
                own = (terms[2 * j] + terms[2 * j - 2]) / 2 + basis[0]
                terms[2 * j - 1] = square(terms[j] + terms[j - 1], 2.02) - own - terms[1]
        rounds.append(range(start, len(arguments)))
    return np.array([terms[k] for k in range(degree + 1)]), np.array(arguments), rounds


def _influences(arguments: Floats, result: Floats) -> Floats:
    """How far an error in each square can move the result, as the prover will reckon it."""
    influences: Floats = np.abs(result)
    for k in range(len(arguments) - 1, -1, -1):
        influences += np.abs(arguments[k]) * influences[2 + k]
    return 1.08 * influences[2:]


def least_degree(function: Expr, span: Floats, tol: float) -> tuple[int, Floats]:
    """Return the even degree that a tolerance needs, or 0 if it is too high, and the series."""

    def on_unit_range(t: Floats) -> Any:
        return sample([function], [np.interp(t, [-1, 1], span)])[0]

    series: Floats = chebyshev.chebinterpolate(on_unit_range, 96)
    # Below this, coefficients are the noise of interpolating.
    sizes = np.where(np.abs(series) > 1e-14 * np.abs(series).max(), np.abs(series), 0)
    left_out = np.cumsum(sizes[::-1])[::-1]
    degrees = (k for k in range(2, MOST_DEGREE + 1, 2) if left_out[k + 1] < _FOR_SERIES * tol)
    return next(degrees, 0) if np.isfinite(series).all() else 0, series


def fit_series(function: Expr, profile: Profile, padded: Floats) -> Series | None:
    """Return the series of least degree within the tolerance, if a moderate degree will do.

    The argument may stray as far as the two `padded` ends.
    """
    inner, least = profile.edges[[0, -1]], float(profile.tolerances.min())
    degree, series = least_degree(function, inner, least)
    if not degree:
        return None
    polynomial = Chebyshev(series[: degree + 1], inner)
    points = np.union1d(_chebyshev_points(inner), profile.edges)
    grid = Grid(points, sample([function], [points])[0], np.zeros(len(points) - 1))
    errors = 1.02 * cell_errors(polynomial(points), grid, profile.edges)
    spare = float((profile.tolerances - errors).min())
    if not spare > 0.1 * least:
        return None
    # The padding may grow a little after the block is made.
    span = inner + 3 * (padded - inner) + np.ptp(inner) * np.array([-1e-4, 1e-4])
    terms, arguments, rounds = _recurrence(degree)
    result = np.asarray(Chebyshev.interpolate(polynomial, degree, span).coef, float) @ terms
    influences = _influences(arguments, result).clip(1e-300)
    fineness = [
        max(
            pieces_needed(1, spare / len(arguments) / influence),
            _LEAST_FINENESS * (k < rounds[-1].start),
        )
        for k, influence in enumerate(influences)
    ]
    errors += influences @ (1 / (8 * np.square(fineness, dtype=float)))
    return Series(span, arguments, result, rounds, fineness, errors)

"""A block of tanh, sigmoid or softplus units, grown until it meets its tolerance."""

from __future__ import annotations

import numpy as np

from epsnet.builders.blocks.grid import Grid, Profile, TooManyPiecesError, make_grid, subdivide
from epsnet.builders.blocks.ridges import Fitter, Ridges, Solution
from epsnet.builders.blocks.spline import Spline, cell_errors
from epsnet.builders.request import Request
from epsnet.enclose.interval import Floats
from epsnet.enclose.tape import Tape
from epsnet.formula.evaluate import sample
from epsnet.formula.expression import Expr
from epsnet.network.layer import Layer
from epsnet.prove.rounding.activations import ACTIVATION_ROUNDOFFS

MOST_UNITS = 120
#: Output weights stay near or below this many times the function's spread.
_MODERATE = 3e3
#: A fit that stalls within this many times its tolerance is kept, and other blocks make up for it.
_NEAR_MISS = 4
_FEWEST_TO_THIN = 6


class SmoothFit:
    """Remembers its last fit, since the budget asks again with much the same tolerance."""

    def __init__(
        self, function: Expr, tape: Tape, span: Floats, spread: float, request: Request
    ) -> None:
        self.function, self.request, self.spread = function, request, spread
        # A sigmoid is a tanh in other units.
        self.activation = "softplus" if request.activation == "softplus" else "tanh"
        # Powers of two, so that undoing them adds no rounding.
        self.unit = 2.0 ** np.round(np.log2(np.ptp(span) / 2))
        # The corners of a coarse spline show where the function needs looking at.
        rough = make_grid(
            function, tape, Profile(span, np.array([2e-3 * spread])), 0.3, 40 * MOST_UNITS
        )
        self.features = rough.points[:: 1 + len(rough.points) // 600]
        cosines = span.mean() - np.cos(np.linspace(0, np.pi, 64)[1:-1]) * np.ptp(span) / 2
        self.points = np.unique(np.concatenate([span, cosines.clip(*span), self.features]))
        self.ridges: Ridges | None = None
        #: A thinned fit leaves other blocks less slack, so this is for a second try.
        self.thins = False
        self._stalled: tuple[Fitter, Solution] | None = None

    def _fitter(self, profile: Profile) -> Fitter:
        if self.ridges is not None and len(self.points) < 8 * len(self.ridges.scales):
            self.points = np.union1d(self.points, self.points[:-1] / 2 + self.points[1:] / 2)
        (y,) = sample([self.function], [self.points])
        roundoff = float(np.finfo(self.request.dtype).eps) / 2
        quiet = 0.03 * profile.tolerances.min() / (ACTIVATION_ROUNDOFFS * roundoff)
        largest = float(np.clip(quiet, self.spread, _MODERATE * self.spread))
        cells = [profile.cell_of(np.nextafter(self.points, side)) for side in (-np.inf, np.inf)]
        widths = 0.97 * profile.tolerances[cells].min(axis=0)
        return Fitter(self.activation, self.points / self.unit, y, widths, largest)

    def _spread_out(self, count: int) -> Ridges:
        """Place units as a spline would place its pieces."""
        along = np.linspace(0, 1, len(self.features))
        knots = np.interp(np.linspace(0, 1, count + 1), along, self.features / self.unit)
        scales = (1.0 if count > 3 else 0.3 * count) / np.maximum(np.diff(knots), 1e-300)
        return Ridges(scales, knots[:-1] / 2 + knots[1:] / 2, np.full(count, 0.01))

    def _attempt(
        self, fitter: Fitter, starts: list[Ridges], error: float
    ) -> tuple[Solution, float]:
        fitter.restart(error)
        steps = 60 if self.request.effort == "high" else 30
        solution = min(
            (fitter.descend(start, steps) for start in starts),
            key=lambda s: s.residuals @ s.residuals,
        )
        if error > 1 and np.linalg.norm(solution.residuals) < 3 * error:
            fitter.restart(1.0)
            solution = fitter.descend(solution.ridges, steps)
        misses = fitter.misses(solution)
        return (
            fitter.level(solution) if np.mean(misses**2) < 1.5 else (solution, float(misses.max()))
        )

    def _grow(self, profile: Profile) -> tuple[Fitter, Solution]:
        fitter = self._fitter(profile)
        start = self.ridges or self._spread_out(1)
        solution, miss = self._attempt(fitter, [start], 1.0)
        history: list[float] = []
        closest = None
        while miss > 1:
            count = len(solution.ridges.scales)
            if miss <= min([_NEAR_MISS, *history]):
                closest = fitter, solution
            history.append(miss)
            if count >= MOST_UNITS or (len(history) > 12 and miss > 0.5 * min(history[:-12])):
                if closest is None:
                    raise TooManyPiecesError(np.inf)
                self._stalled = closest
                return closest
            self.ridges = solution.ridges
            fitter = self._fitter(profile)
            fitter.restart(miss / 30)
            for _ in range(1 + count // 6 * (miss > 30)):
                self.ridges = self.ridges.joined(fitter.best_addition(fitter.solve(self.ridges)))
            starts = [self.ridges, self._spread_out(len(self.ridges.scales))]
            solution, miss = self._attempt(fitter, starts, miss / 100)
        if self.thins:
            fitter, solution = self._thinned(fitter, solution, profile)
        self.ridges = solution.ridges
        return fitter, solution

    def _thinned(
        self, fitter: Fitter, solution: Solution, profile: Profile
    ) -> tuple[Fitter, Solution]:
        """Growth can pass a good size by bad luck, so drop faint units while the rest will do."""
        while (count := len(solution.ridges.scales)) > _FEWEST_TO_THIN:
            faintest = np.argsort(np.abs(solution.weights[:-1]))[:2]
            starts = [Ridges(*(np.delete(x, i) for x in solution.ridges)) for i in faintest]
            other = self._fitter(profile)
            fewer, miss = self._attempt(other, [*starts, self._spread_out(count - 1)], 3.0)
            if not miss <= 1:
                break
            fitter, solution = other, fewer
        return fitter, solution

    def fit(self, profile: Profile, reach: Floats) -> tuple[Spline, Floats, list[Layer]]:
        """Return the fit's values as far as `reach`, its error in each cell, and its layers."""
        for _ in range(12):
            fitter, solution = self._stalled or self._grow(profile)
            marks = np.union1d(self.points, profile.edges)
            fine = np.append(
                subdivide(marks[:-1], marks[1:], np.full(len(marks) - 1, 8))[0], marks[-1]
            )
            grid = Grid(fine, sample([self.function], [fine])[0], np.zeros(len(fine) - 1))
            values = fitter.predict(solution, fine / self.unit)
            errors = 1.01 * cell_errors(values, grid, profile.edges)
            if self._stalled or (errors <= profile.tolerances).all():
                break
            shares = np.abs(values - grid.values) / np.append(
                grid.room(profile)[:-1], profile.tolerances[-1]
            )
            around = np.pad(shares, 1)
            self.points = np.union1d(
                self.points,
                fine[(shares > 0.98) & (shares >= around[:-2]) & (shares >= around[2:])],
            )
        knots = np.union1d(marks, np.linspace(reach[0], reach[1], 9))
        knots = knots[
            np.append(
                np.diff(knots) > 1e-7 * self.unit * np.abs(solution.ridges.scales).max() ** -1, True
            )
        ]
        return (
            Spline(knots, fitter.predict(solution, knots / self.unit)),
            errors,
            self._layers(solution),
        )

    def _layers(self, solution: Solution) -> list[Layer]:
        scales, centres, shifts = solution.ridges
        inner, biases = scales / self.unit, shifts - scales * centres
        outer, level = solution.weights[:-1], solution.weights[-1]
        # The prover finds a block's units by their weights, so even a constant must read them.
        info = np.finfo(self.request.dtype)
        least = max(float(info.eps) ** 2 * self.spread, float(info.tiny))
        outer = np.where(np.abs(outer) < least, least, outer)
        if self.request.activation == "sigmoid":
            inner, biases, outer, level = 2 * inner, 2 * biases, 2 * outer, level - outer.sum()
        layers = [
            Layer(inner[:, None], biases, self.request.activation),
            Layer(outer[None], [level]),
        ]
        return [layer.astype(self.request.dtype) for layer in layers]

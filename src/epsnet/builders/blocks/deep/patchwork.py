"""A function as several Chebyshev series, where one of moderate degree will not do.

Clamp the argument to each stretch of its range. The function is then the sum of its values at all
the clamps, less a constant. Near a pole the stretches shrink geometrically, so their number, like
each one's size, grows only as a logarithm.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from epsnet.builders.blocks.beside import side_by_side
from epsnet.builders.blocks.deep.chain import Chain
from epsnet.builders.blocks.deep.polynomial import Series, fit_series, least_degree
from epsnet.builders.blocks.grid import Profile
from epsnet.builders.blocks.spline import Spline
from epsnet.enclose.interval import Floats
from epsnet.formula.evaluate import sample
from epsnet.formula.expression import Expr
from epsnet.network.layer import Layer
from epsnet.prove.subdivision.maxima import split_points

MOST_PATCHES = 12
#: Higher degrees pass more values through each layer, and lower ones need more patches.
_DEGREE = 20


class Patchwork(NamedTuple):
    """One series, or several with the seams between them."""

    patches: list[Series]
    errors: Floats
    seams: tuple[float, ...] = ()
    #: The function's values at the seams, in all.
    excess: float = 0.0

    @property
    def elasticity(self) -> float:
        return sum(patch.elasticity for patch in self.patches)

    def units(self, depth: int) -> float:
        if not self.seams:
            return self.patches[0].units(depth)
        return sum(patch.units(depth - 1) + 1 for patch in self.patches) if depth > 1 else math.inf

    def build(self, depth: int, dtype: np.dtype[Any]) -> tuple[list[Layer], Spline]:
        """Return the layers, and samples of what they compute."""
        chains, curves = [], []
        for patch in self.patches:
            chain, own_depth = Chain(patch.points), depth - bool(self.seams)
            result = patch.build(chain, own_depth)
            chains.append(chain.finish(result, own_depth, dtype))
            curves.append(Spline(patch.points, result.samples))
        if not self.seams:
            return chains[0], curves[0]
        count, ends = len(chains), [curves[0].knots[0], *self.seams, curves[-1].knots[-1]]
        total = Layer(np.ones((1, count)), [-self.excess]).astype(dtype)
        layers = [
            *_clamps(np.array(ends), dtype),
            *side_by_side(chains, range(count), count),
            total,
        ]
        points = np.unique(np.concatenate([curve.knots for curve in curves]))
        stretches = zip(curves, ends, ends[1:], strict=False)
        values = np.sum([curve(points.clip(a, b)) for curve, a, b in stretches], axis=0)
        return layers, Spline(points, values - self.excess)


def _clamps(ends: Floats, dtype: np.dtype[Any]) -> list[Layer]:
    """The units face the shorter stretches, so a small clamp is no difference of large values."""
    count, facing = len(ends) - 1, -1 if ends[1] - ends[0] < ends[-1] - ends[-2] else 1
    knots = ends[:-1] if facing > 0 else ends[1:]
    units = Layer(np.full((count, 1), float(facing)), -facing * knots, "relu")
    sums = Layer(facing * (np.eye(count) - np.eye(count, k=facing)), knots)
    return [units.astype(dtype), sums.astype(dtype)]


def _stretches(
    function: Expr, lo: float, hi: float, tol: float, dtype: np.dtype[Any]
) -> list[float]:
    """Return the ends of stretches that are each about as long as they can be, or none."""
    ends = [lo]
    while not 0 < least_degree(function, np.array([ends[-1], hi]), tol)[0] <= _DEGREE:
        good, bad = ends[-1], hi
        for _ in range(60):
            middle = float(dtype.type(split_points(np.array([good]), np.array([bad]))[0]))
            fits = 0 < least_degree(function, np.array([ends[-1], middle]), tol)[0] <= _DEGREE
            good, bad = (middle, bad) if fits else (good, middle)
            if bad - good < 0.03 * (good - ends[-1]):
                break
        if good <= ends[-1] or len(ends) == MOST_PATCHES:
            return []
        ends.append(good)
    return [*ends, hi]


def fit_patchwork(
    function: Expr, profile: Profile, padded: Floats, dtype: np.dtype[Any], may_cut: bool
) -> Patchwork | None:
    """Return one series if that will do and otherwise, if it `may_cut`, a few."""
    if series := fit_series(function, profile, padded):
        return Patchwork([series], series.errors)
    if not may_cut:
        return None
    # A patch errs at its ends too, and the others stay there, so all the errors add up.
    (lo, hi), tol = profile.edges[[0, -1]].tolist(), float(profile.tolerances.min())
    ends, patches = _stretches(function, lo, hi, tol / MOST_PATCHES, dtype), []
    for span in np.array([ends[:-1], ends[1:]]).T:
        reach = np.where(span == (lo, hi), padded, span)
        patches.append(
            fit_series(function, Profile(span, np.array([tol / (len(ends) - 1)])), reach)
        )
    found = list(filter(None, patches))
    if len(found) < max(len(patches), 2):
        return None
    errors = np.full(len(profile.tolerances), sum(patch.errors[0] for patch in found))
    excess = math.fsum(sample([function], [np.array(ends[1:-1])])[0])
    return Patchwork(found, errors, tuple(ends[1:-1]), excess)

"""A quick look at a block's function: where it bends, and so what it will cost."""

from __future__ import annotations

import math

import numpy as np

from epsnet.builders.blocks.spline import Spline
from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.enclose.tape import Tape, expand
from epsnet.formula import algebra
from epsnet.formula.evaluate import sample
from epsnet.formula.expression import Expr, variable
from epsnet.prove.subdivision.maxima import split_points

_TOWARD_AN_END = 2.0 ** -np.arange(7, 24, 1.5)
_MOST_ZOOMS = 30


def survey(function: Expr, lo: float, hi: float, count: int, also: Floats | None = None) -> Spline:
    """Sample evenly, and more closely toward the ends, where slopes are most often steep."""
    shares = np.concatenate([np.linspace(0, 1, count)[1:-1], _TOWARD_AN_END, 1 - _TOWARD_AN_END])
    inside = (lo + shares * (hi - lo)).clip(lo, hi)
    knots = np.unique(np.concatenate([[lo, hi], inside, [] if also is None else also]))
    # Points that nearly coincide would give slopes that are all rounding.
    knots = knots[np.append(np.diff(knots) > 1e-11 * np.abs(knots[1:]), True)]
    knots = np.append(lo, knots[1:] if len(knots) > 1 else hi)
    return Spline(knots, np.nan_to_num(sample([function], [knots])[0], posinf=1e300, neginf=-1e300))


def zoom(function: Expr, tape: Tape, lo: float, hi: float) -> Spline:
    """Survey, and look closer wherever an enclosure says that the samples may miss something."""
    curve = survey(function, lo, hi, 257)
    for _ in range(_MOST_ZOOMS):
        spans = outward.between(curve.knots)
        series = expand(tape, spans[:, None], 1)[:, 0]
        hidden = np.fmin(
            np.ptp(series[:, 0], axis=1), np.ptp(series[:, 1], axis=1) * np.diff(curve.knots)
        )
        visible = max(np.ptp(curve.values), 1e-3 * np.abs(curve.values).max())
        spans = spans[np.argsort(-hidden)[: min(16, np.count_nonzero(hidden > 0.05 * visible))]]
        middles = split_points(*spans.T)
        closer = [middles, split_points(spans[:, 0], middles), split_points(middles, spans[:, 1])]
        finer = survey(function, lo, hi, 2, np.concatenate([curve.knots, *closer]))
        if finer.pieces <= curve.pieces:
            break
        curve = finer
    return curve


def piece_costs(curve: Spline) -> Floats:
    """For each span, the integral of sqrt|f''|/4: its pieces, times the root of the tolerance."""
    widths = np.diff(curve.knots)
    if len(widths) < 2:
        return np.zeros(1)
    bends = np.sqrt(np.abs(np.diff(curve.slopes)) / ((widths[1:] + widths[:-1]) / 2))
    # The smaller neighbour keeps a steep end from being smeared over a long span.
    costs: Floats = widths * np.sqrt(np.append(bends[0], bends) * np.append(bends, bends[-1])) / 4
    return costs


def is_parabola(function: Expr) -> bool:
    def degree(term: Expr) -> float:
        factors = [(base, power) for base, power in algebra.factors_of(term) if base.variables]
        lines = all(set(algebra.linear_parts(base)[1]) == {variable(0)} for base, _ in factors)
        return math.fsum(power if power in (1, 2) and lines else math.inf for _, power in factors)

    return all(degree(term) <= 2 for term, _ in algebra.terms_of(function)[1])


def kinship(points: Floats, leader: Floats, other: Floats) -> tuple[float, Spline] | None:
    """If one function's values are a multiple of a leader's plus a line, return those two."""
    ends = points[[0, -1]]
    a, b = (values - np.interp(points, ends, values[[0, -1]]) for values in (leader, other))
    peak = np.argmax(np.abs(a))
    scale = float(b[peak] / a[peak])
    if not (scale and np.abs(b - scale * a).max() < 1e-11 * abs(b[peak])):
        return None
    return scale, Spline(ends, (other - scale * leader)[[0, -1]])

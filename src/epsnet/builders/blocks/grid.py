"""A grid on which a function of one variable is linear, to well within a tolerance."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epsnet.enclose import outward
from epsnet.enclose.interval import Floats, Ints
from epsnet.enclose.tape import WHERE, Tape, enclose, expand
from epsnet.formula.evaluate import sample
from epsnet.formula.expression import Expr

Flags = NDArray[np.bool_]
_MOST_POINTS = 3e6
_MOST_ROUNDS = 120


class Profile(NamedTuple):
    """A tolerance for each cell between edges."""

    edges: Floats
    tolerances: Floats

    def cell_of(self, t: Floats) -> Ints:
        return (np.searchsorted(self.edges, t, "right") - 1).clip(0, len(self.tolerances) - 1)


class Grid(NamedTuple):
    points: Floats
    values: Floats
    #: About how far the function strays from the chord between each point and the next.
    sag: Floats

    def room(self, profile: Profile, reserved: float = 0.0) -> Floats:
        """How far a fit may lie from each value, if some of the tolerance is `reserved`."""
        tolerance = profile.tolerances[profile.cell_of(self.points[:-1])] - reserved
        # A jump may leave very little room. A sag that leaves none is only a cautious guess.
        by_span = np.where(self.sag < tolerance, tolerance - self.sag, tolerance / 4)
        by_point: Floats = np.minimum(np.append(by_span, np.inf), np.append(np.inf, by_span))
        return by_point


class JumpError(Exception):
    """The function changes by more than the tolerance between neighbouring floats."""

    def __init__(self, tape: Tape, place: float, values: Floats) -> None:
        """`values` holds the least and the greatest that it may take there."""
        self.tape, self.place, self.values = tape, place, values


class TooManyPiecesError(Exception):
    def __init__(self, estimate: float) -> None:
        self.estimate = estimate


def number_parts(counts: Ints) -> tuple[Ints, Ints]:
    """Return the span of each part, and its place in that span."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def subdivide(lo: Floats, hi: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """Cut each span into its count of equal parts."""
    owner, index = number_parts(counts)
    start, stop, step = lo[owner], hi[owner], ((hi - lo) / counts)[owner]
    ends = np.where(index + 1 == counts[owner], stop, np.minimum(start + (index + 1) * step, stop))
    starts = np.minimum(start + index * step, stop)
    return starts[starts < ends], ends[starts < ends]


def _has_pieces(tape: Tape) -> bool:
    return bool(tape.curves) or bool((tape.steps[:, 0] == WHERE).any())


def _is_blurred(tape: Tape, lo: Floats, hi: Floats, rise: Floats, asked: Flags) -> Flags:
    """Of the spans asked about, find those that no cut would help: their ends are as unsure.

    That is so where rounding hides which branch is taken, or a special function is out of reach.
    """
    found = asked & _has_pieces(tape)
    if found.any():
        places = outward.points(np.concatenate([lo[found], hi[found]]))
        at_ends = np.ptp(enclose(tape, places[:, None])[:, 0], axis=1).reshape(2, -1).min(axis=0)
        found[found] = at_ends >= 0.999 * rise[found]
    return found


def _find_jumps(tape: Tape, profile: Profile, lo: Floats, hi: Floats) -> tuple[Floats, Floats]:
    """Return narrow spans that hold a jump, with the function's range on each.

    Enclosures do this, because samples would miss a value that is taken at one point only.
    """
    found = []
    for turn in range(_MOST_ROUNDS):
        spans = np.stack([lo, hi], axis=1)
        series = expand(tape, spans[:, None], 1)[:, 0]
        is_open = np.isinf(series[:, 1]).all(axis=1)
        rise = np.ptp(series[:, 0], axis=1)
        is_open &= rise > 1e-2 * profile.tolerances[profile.cell_of(lo)]
        is_narrow = _is_blurred(tape, lo, hi, rise, is_open)
        is_narrow |= hi - lo <= 64 * np.spacing(np.abs(lo))
        is_narrow |= turn == _MOST_ROUNDS - 1 or len(lo) > _MOST_POINTS / 8
        found.append(np.hstack([spans, series[:, 0]])[is_open & is_narrow])
        lo, hi = spans[is_open & ~is_narrow].T
        if not len(lo):
            break
        lo, hi = subdivide(lo, hi, np.full(len(lo), 4))
    jumps = np.concatenate(found)
    jumps = jumps[np.argsort(jumps[:, 0])]
    return jumps[:, :2], jumps[:, 2:]


def _pinch(grid: Grid, spans: Floats, ranges: Floats) -> Grid:
    """Lead the grid through the middle of each jump, with half of its height as the sag."""
    points = np.union1d(grid.points, spans)
    values = np.interp(points, grid.points, grid.values)
    sag = grid.sag[np.searchsorted(grid.points, points[:-1], "right") - 1]
    for (first, last), (low, high) in zip(np.searchsorted(points, spans), ranges, strict=True):
        values[first : last + 1], sag[first:last] = low / 2 + high / 2, high / 2 - low / 2
    return Grid(points, values, sag)


def _coarse_spans(tape: Tape, profile: Profile, most_pieces: int) -> tuple[Floats, Floats, Floats]:
    """Cut until each chord is within the tolerance. Enclosures do this, so no spike is missed.

    Returns the spans' ends and each one's deviation as a share of its tolerance.
    """
    lo, hi = profile.edges[:-1], profile.edges[1:]
    kept, count = [], 0
    for turn in range(_MOST_ROUNDS):
        series = expand(tape, np.stack([lo, hi], axis=1)[:, None], 2)[:, 0]
        width, tolerance = hi - lo, profile.tolerances[profile.cell_of(lo)]
        bends = outward.magnitude(series[:, 2]) * width**2 / 4
        rise = np.ptp(series[:, 0], axis=1)
        share = np.fmin(np.fmin(bends, np.ptp(series[:, 1], axis=1) * width / 4), rise) / tolerance
        stuck = (np.nextafter(lo, hi) == hi) | (turn == _MOST_ROUNDS - 1)
        stuck |= _is_blurred(tape, lo, hi, rise, share > 1)
        if (stuck & ~(rise <= 2 * tolerance)).any():
            worst = np.argmax(np.where(stuck, rise / tolerance, 0))
            place = float(lo[worst]) if abs(lo[worst]) > 1e-40 * np.ptp(profile.edges) else 0.0
            raise JumpError(tape, place, series[worst, 0])
        done = (share <= 1) | stuck
        kept.append(np.stack([lo[done], hi[done], np.fmin(share[done], 1)]))
        count += len(lo)
        lo, hi, share = lo[~done], hi[~done], share[~done]
        if not len(lo):
            break
        if count > 8 * most_pieces + 50_000 or len(lo) > 2000:
            estimate = _estimate_pieces(tape, lo, hi, tolerance[~done])
            if estimate > 2 * most_pieces or count > 8 * most_pieces + 50_000:
                raise TooManyPiecesError(estimate)
        lo, hi = subdivide(lo, hi, np.ceil(np.sqrt(np.fmin(share, 64))).astype(np.int64))
    spans = np.concatenate(kept, axis=1)
    lo, hi, share = spans[:, np.argsort(spans[0])]
    return lo, hi, share


def _estimate_pieces(tape: Tape, lo: Floats, hi: Floats, tolerance: Floats) -> float:
    """A piece of length h errs by |f''| h**2 / 16, unless it can ignore a small ripple."""
    some = slice(None, None, max(1, len(lo) // 2000))
    lo, hi, tolerance, weight = lo[some], hi[some], tolerance[some], len(lo) / len(lo[some])
    series = expand(tape, outward.points(lo + 0.382 * (hi - lo))[:, None], 2)[:, 0]
    by_bend = np.sqrt(np.abs(series[:, 2, 0]) / (8 * tolerance))
    by_slope = np.abs(series[:, 1, 0]) / tolerance
    return float(weight * np.nansum((hi - lo) * np.fmin(by_bend, by_slope)))


def make_grid(
    function: Expr, tape: Tape, profile: Profile, fineness: float, most_pieces: int
) -> Grid:
    """Sample so that chords stray by about `fineness` times the tolerance, memory allowing."""
    with np.errstate(all="ignore"):
        lo, hi, share = _coarse_spans(tape, profile, most_pieces)
        noise = np.ptp(enclose(tape, outward.points(lo)[:, None])[:, 0], axis=1) / 8
        jumps = _find_jumps(tape, profile, lo, hi) if _has_pieces(tape) else None
    starts = lo
    fineness = min(max(fineness, (np.sqrt(share).sum() / _MOST_POINTS) ** 2), 0.1)
    lo, hi = subdivide(lo, hi, np.ceil(np.sqrt(share / fineness)).astype(np.int64).clip(1))
    points = np.append(lo, hi[-1])
    (values,) = sample([function], [points])
    left, right = values[:-1], values[1:]
    extra_points, extra_values, count = [], [], 0

    def allowed(t: Floats) -> Floats:
        floor = noise[np.searchsorted(starts, t, "right") - 1]
        limits: Floats = np.maximum(fineness * profile.tolerances[profile.cell_of(t)], floor)
        return limits

    # Kinks and infinite slopes shrink slower than the square of the spacing, so chase them.
    limit = 1.5 * allowed(lo)
    for _ in range(_MOST_ROUNDS):
        middle = lo / 2 + hi / 2
        (central,) = sample([function], [middle])
        bent = (np.abs(central - (left / 2 + right / 2)) > limit) & (lo < middle) & (middle < hi)
        count += int(np.count_nonzero(bent))
        if not bent.any() or count > len(points) + 2000:
            break
        middle, central, limit = middle[bent], central[bent], np.tile(limit[bent], 2)
        extra_points.append(middle)
        extra_values.append(central)
        lo, hi = np.append(lo[bent], middle), np.append(middle, hi[bent])
        left, right = np.append(left[bent], central), np.append(central, right[bent])
    if extra_points:
        points, order = np.unique(np.concatenate([points, *extra_points]), return_index=True)
        values = np.concatenate([values, *extra_values])[order]
    coarse = np.searchsorted(starts, points[:-1], "right") - 1
    most = share * profile.tolerances[profile.cell_of(starts)] + 3 * noise
    grid = Grid(points, values, np.minimum(3 * allowed(points[:-1]), most[coarse]))
    return _pinch(grid, *jumps) if jumps else grid

"""Finding a rectangle on which a formula is a saddle, and its two straight directions."""

from __future__ import annotations

from functools import cache

import numpy as np

from epsnet.builders.witnesses.effort import Effort
from epsnet.builders.witnesses.patches import best_patch, hessians, patch_of
from epsnet.enclose.interval import Floats, Ints
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.saddle import Saddle, regions_of_saddle

#: Directions are rounded to this, so that one along an axis is exactly so.
_GRAIN = 2.0**-24
_MOST_STRETCH = 64.0


def find_saddle(
    goal: Goal, free: list[int], effort: Effort, to_beat: int
) -> tuple[Saddle | None, int]:
    """Return a saddle that forces more than `to_beat` regions, if any, and that number."""
    candidate = best_patch(
        lambda some: _estimates(goal, free, some, 3)[0].max(axis=1),
        len(free),
        effort,
        whole_if_plane=True,
    )
    best, cuts = None, effort.saddle_cuts
    # Each turn looks more closely at the best part so far, or at a smaller one if that failed.
    for _ in range(effort.shrinks):
        estimates, directions = _estimates(goal, free, candidate[None], effort.saddle_cells)
        k = estimates[0].argmax()
        if not estimates[0, k] > 1.05 * to_beat:
            break
        ends = _rectangles(effort.saddle_cells)[k] / effort.saddle_cells
        candidate = _part(candidate, ends)
        scaled = directions[0, k] / (ends[:, 1] - ends[:, 0])
        saddle = Saddle(patch_of(goal.box, free, candidate), scaled, cuts)
        if (regions := regions_of_saddle(goal, saddle)) > to_beat:
            best, to_beat = saddle, regions
        if regions < 0.5 * estimates[0, k]:
            candidate = _part(candidate, np.array([[0.15, 0.85]] * 2))
    return best, to_beat


def _part(candidate: Floats, ends: Floats) -> Floats:
    """`ends` has a row of (from, to) for each axis."""
    shares = ends[candidate[2].astype(int)].T
    return np.vstack([candidate[0] * (1 - shares) + candidate[1] * shares, candidate[2]])


@cache
def _rectangles(cells: int) -> Ints:
    """List blocks of a grid, each as a row of (first, beyond the last) for each axis."""
    lengths = sorted({round(cells * 0.7**k) for k in range(6)} - {0, 1})
    runs = [(start, start + length) for length in lengths for start in range(cells - length + 1)]
    return np.array([(one, other) for one in runs for other in runs])


def _estimates(
    goal: Goal, free: list[int], candidates: Floats, cells: int
) -> tuple[Floats, Floats]:
    """Estimate the regions that each block of each candidate forces, and give its directions."""
    blocks = _rectangles(cells)
    lo, hi = blocks[..., 0], blocks[..., 1] - 1
    # A block is judged at nine of its cells.
    probes = np.stack([lo, (lo + hi) // 2, hi])
    rows, columns = probes[:, :, 0].repeat(3, axis=0), np.tile(probes[:, :, 1], (3, 1))
    ss, st, tt, centre = hessians(goal, free, candidates, cells)[..., rows, columns].swapaxes(1, 2)
    x, y = _straight(ss.mean(axis=0), st.mean(axis=0), tt.mean(axis=0))

    def form(u: Floats, v: Floats) -> Floats:
        return np.asarray(
            ss * (u[0] * v[0]) + st * (u[0] * v[1] + u[1] * v[0]) + tt * (u[1] * v[1])
        )

    a, b, mixed = np.abs(form(x, x)).max(axis=0), np.abs(form(y, y)).max(axis=0), form(x, y)
    excess = np.maximum(mixed.min(axis=0), -mixed.max(axis=0)) - 2 * np.sqrt(a) * np.sqrt(b)
    area = 4 * (hi - lo + 1).prod(axis=1) / np.abs(x[0] * y[1] - x[1] * y[0])
    regions = area * excess / (8 * (goal.tol + goal.rtol * np.abs(centre).max(axis=0)))
    # The prover finds f_xy from a difference, which is tightest if f_xx and f_yy are alike.
    stretch = np.fmin(np.fmax(np.sqrt(b / a), 1 / _MOST_STRETCH), _MOST_STRETCH)
    directions = np.moveaxis(np.stack([x * stretch, y]), (0, 1), (2, 3))
    return np.where(np.isfinite(regions), regions.clip(0, 1e30), 0.0), directions


def _straight(ss: Floats, st: Floats, tt: Floats) -> tuple[Floats, Floats]:
    """Return the two directions in which a quadratic form is zero, or NaN."""
    size = np.abs(ss) + np.abs(st) + np.abs(tt)
    ss, st, tt = ss / size, st / size, tt / size
    root = -st - np.copysign(np.sqrt(st * st - ss * tt), st)
    x, y = (np.stack(pair) for pair in ((root, ss), (tt, root)))
    x, y = (np.round(each / np.abs(each).max(axis=0) / _GRAIN) * _GRAIN for each in (x, y))
    return x, y

"""Counting the affine regions that a formula forces, from the volume that one can have.

Let half the Hessian be at least a positive definite B on a sub-box. Two points v apart in one
convex region, with their midpoint, are a witness triple unless v'Bv <= 8*allowed. By the
isodiametric inequality, no region then has more volume than the ellipsoid v'Bv <= 2*allowed.
A nearly constant Hessian of any signature has a bound too. These are Lemmas 7 and 11 of
docs/internals/lower-bounds.md.
"""

from __future__ import annotations

import math
from fractions import Fraction
from itertools import combinations
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.enclose.primitives import PI
from epsnet.enclose.tape import expand
from epsnet.formula import algebra
from epsnet.formula.expression import Expr, variables_of
from epsnet.prove.lower.goal import Goal

Matrix = list[list[Fraction]]
#: Beyond this, turning regions into units would be slow.
MOST_REGIONS = 2**990


class Bowl(NamedTuple):
    """A sub-box on which sign*target is said to be convex: the arguments of `least_regions`."""

    ranges: Floats
    #: 0 says that the target is nearly quadratic there instead.
    sign: int
    cuts: int


def least_regions(goal: Goal, ranges: Floats, sign: int, cuts: int) -> tuple[int, int]:
    """Return how many convex affine regions must meet a sub-box, and its dimension.

    `ranges` has a row of (lo, hi) for each variable. The answer is 1 region unless sign*target
    is proved strictly convex there, with each side cut into `cuts` parts. With the sign 0, the
    Hessian may have any signature, and the answer falls as its enclosure widens.
    """
    tile = goal.inside(ranges)
    moving = [int(i) for i in np.flatnonzero(ranges[:, 0] < ranges[:, 1])]
    if not moving:
        return 1, 1
    # Lengths are counted in these units, which weighs the sides equally.
    scales = ranges[:, 1] - ranges[:, 0]
    with np.errstate(all="ignore"):
        hessian, allowed = _half_hessian(goal, _tiles(tile, moving, cuts), moving, scales)
    if not (np.isfinite(hessian).all() and math.isfinite(allowed)):
        return 1, len(moving)
    sides = [
        (Fraction(ranges[i, 1]) - Fraction(ranges[i, 0])) / Fraction(scales[i]) for i in moving
    ]
    if sign:
        determinant = _determinant_if_positive(_below(hessian if sign > 0 else -hessian[..., ::-1]))
        cell_squared = _ball_volume(len(moving)) ** 2 * (2 * Fraction(allowed)) ** len(moving)
    else:
        centres, radii = outward.midpoints(hessian)
        determinant = abs(_determinant(centres))
        doubt = sum(Fraction(radius) for radius in radii.flat if radius) * max(sides) ** 2
        cell_squared = (8 * Fraction(allowed) + doubt) ** len(moving)
    squared = math.ceil(math.prod(sides) ** 2 * determinant / cell_squared)
    return min(math.isqrt(max(squared - 1, 0)) + 1, MOST_REGIONS), len(moving)


def coupled_pairs(target: Expr, variables: list[int]) -> set[tuple[int, int]]:
    """Return the pairs i < j that share a term. Every other mixed derivative is zero."""
    wanted = set(variables)
    groups = {
        tuple(i for i in variables_of(term) if i in wanted)
        for term, _ in algebra.terms_of(target)[1]
    }
    return {pair for group in groups for pair in combinations(group, 2)}


def _tiles(whole: Floats, moving: list[int], cuts: int) -> Floats:
    tiles = whole[None]
    for i in moving if cuts > 1 else []:
        lo, hi = whole[i]
        edges = np.unique([lo, hi, *np.linspace(lo, hi, cuts + 1).clip(lo, hi)])
        parts = np.tile(np.stack([edges[:-1], edges[1:]], axis=1), (len(tiles), 1))
        tiles = tiles.repeat(len(edges) - 1, axis=0)
        tiles[:, i] = parts
    return tiles


def _half_hessian(
    goal: Goal, tiles: Floats, moving: list[int], scales: Floats
) -> tuple[Floats, float]:
    """Enclose half the Hessian on the tiles, and bound the error that is allowed on them.

    Tiles are closed, so a kink between two of them leaves the enclosure unbounded.
    """
    boxes = np.concatenate([np.zeros((len(tiles), 1, 2)), tiles], axis=1)

    def series(steps: dict[int, int]) -> Floats:
        direction = np.zeros(len(scales))
        for i, step in steps.items():
            direction[i] = step * scales[i]
        return expand(goal.along(direction), boxes, 2)[:, 0]

    hessian = np.zeros((len(moving), len(moving), 2))
    for k, i in enumerate(moving):
        axial = series({i: 1})
        hessian[k, k] = axial[:, 2, 0].min(), axial[:, 2, 1].max()
    for i, j in coupled_pairs(goal.target, moving):
        plus, minus = series({i: 1, j: 1})[:, 2], series({i: 1, j: -1})[:, 2]
        lo = outward.down(outward.down(plus[:, 0] - minus[:, 1]).min() / 4)
        hi = outward.up(outward.up(plus[:, 1] - minus[:, 0]).max() / 4)
        row, column = moving.index(i), moving.index(j)
        hessian[row, column] = hessian[column, row] = lo, hi
    return hessian, float(goal.allowed(axial[:, 0]).max())


def _below(enclosure: Floats) -> Matrix:
    """Return a matrix that every symmetric one in the enclosure dominates, by Gershgorin."""
    centres, radii = outward.midpoints(enclosure)
    matrix = [[Fraction(entry) for entry in row] for row in centres]
    for i, row in enumerate(matrix):
        doubt = sum(Fraction(radius) for j, radius in enumerate(radii[i]) if j != i and radius)
        row[i] = Fraction(enclosure[i, i, 0]) - doubt
    return matrix


def _determinant_if_positive(matrix: Matrix) -> Fraction:
    """Return the determinant of a symmetric matrix if it is positive definite, or else 0."""
    determinant = Fraction(1)
    for k, pivots in enumerate(matrix):
        if pivots[k] <= 0:
            return Fraction(0)
        determinant *= pivots[k]
        for row in matrix[k + 1 :]:
            if row[k]:
                factor = row[k] / pivots[k]
                row[k:] = [a - factor * b for a, b in zip(row[k:], pivots[k:], strict=True)]
    return determinant


def _determinant(matrix: Floats) -> Fraction:
    exact = fmpq_mat([[fmpq(*entry.as_integer_ratio()) for entry in row] for row in matrix]).det()
    return Fraction(int(exact.p), int(exact.q))


def _ball_volume(dimension: int) -> Fraction:
    """Bound the unit ball's volume from above."""
    steps = (2 * Fraction(PI[1]) / n for n in range(dimension, 1, -2))
    return math.prod(steps, start=Fraction(2 if dimension % 2 else 1))

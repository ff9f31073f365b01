"""A seeded hunt for a lower bound that some network, or some convex region, beats."""

import itertools
import math

import numpy as np
import oracle
import pytest
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

import epsnet
from epsnet.api.arguments.reductions import least_size_of
from epsnet.formula.problem import Problem
from epsnet.prove.lower.counting import most_cells
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.patch import Patch
from epsnet.prove.lower.saddle import Saddle, regions_of_saddle

NAMES = "xyzw"


def cube(size):
    return dict.fromkeys(NAMES[:size], (-1, 1))


def least_of(formulas, box, tol, seed, rtol=0.0, given=None):
    problem = Problem(formulas, box, given=given)
    count, effort = len(problem.targets), "quick" if seed % 4 else "normal"
    return least_size_of(problem, [tol] * count, [rtol] * count if rtol else (), effort)


def linear(weights, terms):
    return "(" + " + ".join(f"{w:.3f}*{t}" for w, t in zip(weights, terms, strict=False)) + ")"


def assert_allows(least, widths):
    assert least.units(len(widths)) <= sum(widths)
    for regions, dimension, why in ((least.regions, least.dimension, ""), *least.fewer):
        assert regions <= math.prod(most_cells(width, dimension) for width in widths), why


@pytest.mark.parametrize("seed", range(oracle.cases(24)))
def test_a_network_with_a_ripple_needs_no_more_than_that_network(seed):
    rng = np.random.default_rng(seed)
    box, widths = cube(2 + seed % 3), rng.integers(1, 7, 1 + (seed % 5 > 2)).tolist()
    terms = [*box, "0.3"]
    for width in widths:
        terms = terms + [f"max({linear(rng.normal(size=20), terms)}, 0)" for _ in range(width)]
    tol = 10.0 ** -rng.integers(2, 6)
    ripple = f"{tol}*sin(9*{linear(rng.normal(size=4), box)} + 5*x*y)"
    formulas = [f"{linear(rng.normal(size=20), terms)} + {ripple}" for _ in range(1 + seed % 2)]
    least = least_of(formulas, box, tol, seed)
    assert_allows(least, widths)


@pytest.mark.parametrize("seed", range(oracle.cases(24)))
def test_a_quadratic_form_needs_no_more_than_its_squares(seed):
    rng = np.random.default_rng(seed)
    size, tol = 2 + seed % 3, 10 ** rng.uniform(-6, -2)
    rows = (np.eye(size) + rng.choice([0.02, 1]) * rng.normal(size=(size, size))).round(3)
    formula = " ".join(f"{rng.choice(['+', '-'])} {linear(row, NAMES)}**2" for row in rows)
    least = least_of(formula, cube(size), tol, seed)
    # Each square takes an equal share of tol, and a piece of length h errs by h**2/8.
    pieces = [math.ceil(2 * np.abs(row).sum() / math.sqrt(8 * tol / size)) for row in rows]
    assert 1 < max(least.regions, least.pieces) <= math.prod(pieces)
    assert least.units(1) <= sum(pieces) - size
    # With skip connections, each fold of a square is one unit, and doubles its pieces.
    folds = [(count - 1).bit_length() for count in pieces]
    assert least.units(max(folds)) <= sum(folds)


@pytest.mark.parametrize("count", [1, 2, 7, 100, 12_345])
def test_the_best_tiling_of_a_saddle_is_met_exactly(count):
    # On a square with the side h, x*x - y*y is within h**2/4 of an affine map.
    least = least_of("x*x - y*y", cube(2), 1 / count**2, 1)
    assert least.regions in (count**2, count**2 - 1)
    assert least.units(1) <= 2 * (count - 1)


def best_affine_error(values, points):
    rows = np.column_stack([points, np.ones(len(points))])
    limits = np.column_stack([np.vstack([rows, -rows]), -np.ones(2 * len(rows))])
    return linprog([0, 0, 0, 1], limits, np.append(values, -values), bounds=(None, None)).fun


@pytest.mark.parametrize("seed", range(oracle.cases(60)))
def test_no_triangle_or_strip_is_larger_than_a_saddle_allows(seed):
    rng = np.random.default_rng(seed)
    terms = ["x*x", "y*y", "x*x*y", "sin(2*x)", "exp(x - y)", "y**3"]
    problem = Problem(f"x*y + {linear(0.05 * rng.normal(size=6) * (seed % 3), terms)}", cube(2))
    shapes = [[(1, 0), (0, 1), (-1, 0), (0, -1)], [(1, 1), (1, -1), (-1, -1), (-1, 1)]]
    corners = [*shapes, rng.uniform(-1, 1, (3, 2)), rng.uniform(-1, 1, (7, 2))][seed % 4]
    corners = corners * 10 ** rng.uniform(-2, 0, 2) @ (np.eye(2) + rng.normal(size=(2, 2)) / 20)
    corners = (corners + rng.uniform(-0.5, 0.5, 2)).clip(-1, 1)
    shares = np.linspace(0, 1, 41)[:, None]
    points = np.vstack([a + shares * (c - a) for a, c in itertools.combinations(corners, 2)])
    # The scale keeps the error far above the solver's own tolerance.
    error = best_affine_error(1e4 * problem(points)[:, 0], points) / 1e4
    saddle = Saddle(Patch(-np.ones(2), np.ones(2), np.arange(2)), np.eye(2), 8)
    regions = regions_of_saddle(Goal(problem.targets[0], problem.box, error * 1.001), saddle)
    assert (regions - 1) * ConvexHull(corners).volume <= 4


BUILT = [
    ("x*y", {"max_depth": 1}),
    ("x*y", {}),
    ("x*x + 2*y*y", {"max_depth": 1}),
    ("sin(3*x) - exp(y) + (x + y)**2", {"max_depth": 1}),
    (["x*x", "y*y", "x*y"], {"max_depth": 1}),
    ("x*y - y*z", {"max_depth": 2}),
    ("exp(x + y) + exp(x - y)", {"rtol": 0.01, "max_depth": 1}),
    ("x*y", {"given": "x*x + y*y <= 1"}),
    ("y*root(u + u**3 - x, u, -2, 2)", {}),
]


@pytest.mark.parametrize("seed", range(oracle.cases(len(BUILT))))
def test_no_network_that_is_built_beats_the_bound(seed):
    formulas, options = BUILT[seed % len(BUILT)]
    box, tol = cube(2 + ("z" in formulas)), 10 ** np.random.default_rng(seed).uniform(-2.7, -2)
    network = epsnet.approximate(formulas, box, tol, **options).network
    least = least_of(formulas, box, tol, 0, options.get("rtol", 0.0), options.get("given"))
    assert least.regions > least.pieces
    assert_allows(least, network.widths)

"""Lower bounds in several variables: what theorems give, and witnesses that lie."""

import math

import numpy as np
import pytest

import epsnet
from epsnet.api.arguments.reductions import least_size_of
from epsnet.builders.witnesses import search
from epsnet.formula.problem import Problem
from epsnet.prove.lower.kinks import Bends, Line
from epsnet.prove.lower.layer import Loop
from epsnet.prove.lower.least import prove_least
from epsnet.prove.lower.patch import Patch
from epsnet.prove.lower.saddle import Saddle
from epsnet.prove.lower.scatter import Scatter
from epsnet.prove.lower.terrain import Terrain
from epsnet.prove.lower.volume import Bowl
from epsnet.prove.prover import Prover

SQUARE = {"x": (-1, 1), "y": (-1, 1)}
WHOLE = Patch(-np.ones(2), np.ones(2), np.arange(2))
AXES, DIAGONALS = np.eye(2), np.array([[1.0, 1.0], [1.0, -1.0]])
NONE = np.empty((0, 3))
CORNERS = [(-1, -1), (1, -1), (1, 1), (-1, 1)]


def offered(formula, tol, *witnesses, box=SQUARE, rtol=0.0):
    problem = Problem(formula, box)
    count = len(problem.targets)
    return prove_least(
        Prover(problem), [tol] * count, [rtol] * count, lambda _: [(0, w) for w in witnesses]
    )


def found(formula, box, tol, rtol=0.0, given=None, effort="quick"):
    problem = Problem(formula, box, given=given)
    count = len(problem.targets)
    return least_size_of(problem, [tol] * count, [rtol] * count if rtol else (), effort)


def side(start, stop):
    line = Line(np.array(start, float), np.subtract(stop, start, dtype=float), 0.0, 1.0)
    return Bends(line, NONE, NONE, np.array([0.0, 1.0]))


def loop(corners):
    return Loop(tuple(map(side, corners, [*corners[1:], corners[0]])))


@pytest.mark.parametrize(
    ("formula", "root_of_determinant"),
    [("x*y", 1), ("x*x - y*y", 2), ("0.3*x*x + x*y - 0.7*y*y", math.sqrt(1.84)), ("x*y + y*y", 1)],
)
def test_a_constant_saddle_gets_the_sharp_area(formula, root_of_determinant):
    regions = 4 * root_of_determinant / 8e-6
    assert 0.9999 * regions <= found(formula, SQUARE, 1e-6).regions <= math.ceil(regions)


def test_a_ruled_saddle_may_bend_at_will_across_its_lines():
    saddle = Saddle(WHOLE, np.diag([1.0, 1e6]), 4)
    regions = offered("x*y + sin(3*x)", 1e-3, saddle).regions
    assert 499 <= regions <= 500


def test_a_saddle_loses_what_its_directions_bend():
    # a = b = 0.2 and m = 1.
    assert offered("x*y + 0.1*(x*x + y*y)", 1e-3, Saddle(WHOLE, AXES, 1)).regions == 300
    assert offered("x*x - y*y", 1e-3, Saddle(WHOLE, DIAGONALS, 1)).regions == 1000


@pytest.mark.parametrize("scale", [1e-100, 0.3, -7.0, 1e100])
def test_the_length_of_a_direction_changes_nothing(scale):
    assert offered("x*y", 1e-3, Saddle(WHOLE, scale * AXES, 3)).regions == 500


@pytest.mark.parametrize(
    "formula", ["(x + y)**2", "x*x", "x*x*y", "y*abs(x)", "x*y + max(x, 0)", "sin(x + 2*y)"]
)
def test_a_false_saddle_counts_for_nothing(formula):
    for directions in (AXES, DIAGONALS, np.ones((2, 2)), np.zeros((2, 2))):
        assert offered(formula, 1e-6, Saddle(WHOLE, directions, 2)).regions == 1


def test_counts_are_not_added():
    halves = [Patch(np.array([lo, -1.0]), np.array([lo + 1, 1.0]), WHOLE.axes) for lo in (-1, 0)]
    assert offered("x*y", 1e-3, *(Saddle(half, AXES, 1) for half in halves)).regions == 250


def test_terrain_agrees_with_the_bowl_on_a_quadratic():
    regions = math.ceil(4 * math.sqrt(0.75) / (math.pi * 2e-4))
    for formula in ("x*x + y*y + x*y", "x*y - x*x - y*y"):
        assert offered(formula, 1e-4, Terrain(WHOLE, 16)).regions == regions
    # A region reaches further than the neighbourhood of so small a tile.
    assert offered("x*x + y*y", 0.02, Terrain(WHOLE, 64)).regions == 1


def test_terrain_comes_close_to_the_integral_over_hills_and_hollows():
    # The determinant is 36**2*sin(6x)*sin(6y), which is positive on half of the square.
    x = np.linspace(-1, 1, 100_001)
    integral = 2 * 36 * (2 * np.sqrt(np.sin(6 * x).clip(0)).mean()) ** 2
    regions = offered("sin(6*x) + sin(6*y)", 1e-7, Terrain(WHOLE, 256)).regions
    assert 0.75 < regions / (integral / (4 * math.pi * 1e-7)) < 1


@pytest.mark.parametrize("formula", ["x*y", "x*x - y*y", "(x + y)**2", "x*x + y*y - abs(x)"])
def test_false_terrain_counts_for_nothing(formula):
    assert offered(formula, 1e-6, Terrain(WHOLE, 2)).regions == 1


def test_a_dot_product_forces_regions_in_all_its_variables():
    box = dict.fromkeys("abcdef", (0, 1))
    least = found("a*b + c*d - e*f", box, 1e-4)
    assert least.dimension == 6
    assert least.regions == pytest.approx((0.5 / 8e-4) ** 3, rel=1e-6)
    # The plane has fewer regions, but they take more units in one layer.
    assert least.fewer[0][1] == 2


@pytest.mark.parametrize("formula", ["(x + y)**2", "x*x*y", "x*y + abs(x)", "x*y + sin(9*x)"])
def test_a_false_quadratic_counts_for_nothing(formula):
    assert offered(formula, 1e-6, Bowl(np.array([[-1.0, 1.0]] * 2), 0, 2)).regions == 1


def test_only_points_that_are_apart_are_counted():
    grid = np.indices((5, 5)).reshape(2, -1).T / 2 - 1
    # Neighbours have a gap of 1/16 at their midpoint.
    assert offered("x*x + y*y", 0.0312, Scatter(grid)).regions == 25
    assert offered("x*x + y*y", 0.0313, Scatter(grid)).regions == 1
    assert offered("x*x + y*y", 0.0312, Scatter(np.vstack([grid, grid]))).regions == 25
    assert offered("x*y", 1e-9, Scatter(grid)).regions == 1
    assert offered("9 + x*x + y*y", 1e-9, Scatter(grid), rtol=0.004).regions == 1
    assert offered("x*x", 1e-3, Scatter(grid)).regions == 5
    assert offered(["x*x", "y*y"], 1e-3, Scatter(grid)).regions == 25


def test_outputs_force_regions_together():
    least = found(["x*x", "y*y"], SQUARE, 2e-3, effort="normal")
    # Squares with the side sqrt(8*tol) would do.
    assert 8 * least.pieces < least.regions <= least.pieces**2


def test_kinks_of_the_two_kinds_add_up_in_one_layer_only():
    rising, falling = side((-1, -1), (1, 1)), side((-1, 1), (1, -1))
    least = offered("x*y", 1e-3, rising, falling, rising)
    assert (least.pieces, least.units(1), least.units(2)) == (23, 44, 8)
    assert "22 convex units and 22 concave units, and at depth 1" in least.reason(1)
    assert offered("x*x + y*y", 1e-3, rising, falling).units(1) == 31


def test_outputs_may_share_a_unit_with_opposite_signs():
    assert found(["(x + y)**2", "-(x + y)**2"], SQUARE, 1e-3).units(1) == 44


def test_a_loop_counts_half_of_its_kinks():
    assert offered("x*x + y*y", 1e-3, loop(CORNERS)).units(1) == 44
    assert offered("x*x", 1e-3, loop(CORNERS)).units(1) == 22
    assert epsnet.lower_bound("x*x + y*y", {"x": (0, 1), "y": (0, 1)}, 1e-4).units == 70


@pytest.mark.parametrize(
    "witness",
    [
        loop([(-1, -1), (1, -1), (-1, -1), (1, -1)]),
        loop([(-1, -1), (1, 1), (1, -1), (-1, 1)]),
        loop(CORNERS[:3]),
        loop(CORNERS * 2),
        Loop(tuple(side(corner, (0, 0)) for corner in CORNERS)),
        loop([(-1, -1), (2, -1), (2, 1), (-1, 1)]),
        Scatter(np.array([[0.0, 0.0], [0.0, 1.5]])),
        Scatter(np.array([[0.0, 0.0], [0.0, math.nan]])),
        Saddle(WHOLE._replace(last=np.array([1.0, 1.5])), AXES, 1),
        Saddle(WHOLE._replace(axes=np.array([0, -1])), AXES, 1),
        Saddle(WHOLE, AXES * math.nan, 1),
        Terrain(WHOLE._replace(first=np.array([math.nan, 0.0])), 4),
        Terrain(WHOLE, 0),
    ],
)
def test_a_malformed_witness_is_refused(witness, monkeypatch):
    monkeypatch.setattr(search, "find_witnesses", lambda goals, effort: [(0, witness)])
    with pytest.raises(epsnet.ProofError, match="lower bound"):
        epsnet.lower_bound("x*x + y*y", SQUARE, 1e-3)


def test_fixed_variables_rtol_and_conditions():
    box = {"x": (0, 1), "k": (0.1, 0.1), "y": (0, 1), "unused": (0, 1)}
    assert found("k*x*y", box, 1e-5).regions == 1250
    # The error allowed is between 1e-4 and 1.01e-4.
    assert 1230 <= found("100 + x*y", box, 0.0, rtol=1e-6).regions <= 1250
    assert 300 <= found("x*y", box, 1e-4, given="x + y <= 1").regions <= 313
    assert found("x*max(y - 0.5, 0)", box, 1e-4, given="y <= 0.5").units(1) == 0


@pytest.mark.parametrize(
    ("formula", "box"),
    [
        ("x*x*y + z*z*x", {"x": (0, 1), "y": (0.1, 0.1), "z": (0, 1)}),
        ("x*x + y*y + x*z", {"x": (1, "1 + 3e-16"), "y": (0, 1e-320), "z": (0, 1)}),
        ("(x/1e299)**2 + (y/1e299)**2", {"x": (1e-300, 9e299), "y": (-9e299, -1e-300)}),
        ("1e300*x*y", SQUARE),
        ("1e300*(x*x + y*y)", SQUARE),
    ],
)
def test_the_longer_search_survives_awkward_problems(formula, box):
    least = found(formula, box, 1e-3, effort="normal")
    assert least.units(1) >= least.units(2) >= least.units(None) >= 0
    assert least.units(1) >= found(formula, box, 1e-3).units(1)


@pytest.mark.parametrize("depth", [1, 2, None])
def test_every_figure_names_its_depth(depth):
    least = epsnet.lower_bound("x*y", SQUARE, 0.01, depth=depth)
    verdict, *_, pieces, units, reason = str(least).splitlines()
    named = "any depth" if depth is None else f"depth {depth}"
    assert named in verdict and named in reason and "any depth" in pieces
    assert units.count(" at ") == units.count("depth") == 4

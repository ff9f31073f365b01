"""Lower bounds: the values that theorems give, false witnesses, and networks that were built."""

import dataclasses
import itertools
import json
import math
import shlex
from fractions import Fraction

import numpy as np
import pytest
from random_jobs import random_job

import epsnet
from epsnet.api.arguments.reductions import least_size_of
from epsnet.api.results.least import least_size
from epsnet.builders.witnesses.triples import find_triples
from epsnet.cli.main import run
from epsnet.formula.problem import Problem
from epsnet.prove.lower.counting import least_units, most_cells, most_regions
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.kinks import Line, Section
from epsnet.prove.lower.volume import least_regions

UNIT = {"x": (0, 1)}
SQUARE = {"x": (-1, 1), "y": (-1, 1)}
NONE = np.empty((0, 3))


def quick(formula, box, tol, rtol=0.0):
    problem = Problem(formula, box)
    outputs = len(problem.targets)
    return least_size(problem, [tol] * outputs, [rtol] * outputs, "quick")


def goal(formula, box, tol, rtol=0.0):
    problem = Problem(formula, box)
    return Goal(problem.targets[0], problem.box, tol, rtol)


def on_unit_interval(formula, tol, rtol=0.0):
    return Section(goal(formula, UNIT, tol, rtol), Line(np.zeros(1), np.ones(1), 0.0, 1.0))


def test_square_on_a_plain_grid():
    t = np.linspace(0, 1, 1001)
    triples = find_triples(t, t**2, np.full(1001, 1e-3))
    assert on_unit_interval("x**2", 1e-3).kinks_at_triples(*triples) + 1 == 12


def test_sawtooth_has_both_kinds_of_kink():
    formula = "x"
    for _ in range(4):
        formula = f"1 - abs(2*({formula}) - 1)"
    t = np.linspace(0, 1, 1025)
    convex, concave = find_triples(t, Problem(formula, UNIT)(t[:, None])[:, 0], np.full(1025, 0.49))
    section = on_unit_interval(formula, 0.49)
    assert section.kinks_at_triples(NONE, concave) == 8
    assert section.kinks_at_triples(convex, NONE) == 7
    assert epsnet.lower_bound(formula, UNIT, 0.49).pieces == 16


def test_units_for_1024_pieces():
    depths = (1, 2, 3, 5, 10, 10**9, None)
    assert [least_units(1024, depth, 1) for depth in depths] == [1023, 62, 28, 15, 10, 10, 10]
    assert most_regions(8, 3, 1) == 48


@pytest.mark.parametrize("dimension", [1, 2, 3, 5])
def test_no_split_into_layers_beats_the_least_units(dimension):
    for depth in (1, 2, 3):
        best = [0] * 13
        for widths in itertools.product(range(13), repeat=depth):
            if sum(widths) < 13:
                regions = math.prod(most_cells(width, dimension) for width in widths)
                best[sum(widths)] = max(best[sum(widths)], regions)
        for units, regions in enumerate(best):
            assert least_units(regions, depth, dimension) == units
            assert least_units(regions + 1, depth, dimension) == units + 1


@pytest.mark.parametrize(
    ("size", "on_line", "by_cells", "units"), [(2, 49, 56, 70), (10, 111, 296, 296)]
)
def test_sum_of_squares(size, on_line, by_cells, units):
    box = {f"x{i}": (0, 1) for i in range(size)}
    least = epsnet.lower_bound(" + ".join(f"{name}**2" for name in box), box, 1e-4, depth=2)
    assert (least.pieces - 1, least_units(least._least.regions, 1, size)) == (on_line, by_cells)
    assert f"affine regions in {size} dimensions" in least.reason
    # In the plane, a loop around the box has 35 kinks a side.
    assert least.units_at(1) == units


@pytest.mark.parametrize(
    ("formula", "ends", "tol", "pieces"),
    [
        ("x**2", (-3.5, 3.5), 0.01, 25),
        ("exp(-x)*sin(x)", (-4, 4), 0.005, 61),
        ("x + exp(-1e12*(x - 0.3)**2)", (0, 1), 0.01, 11),
        ("abs(x - 0.3)", (0, 1), 1e-12, 2),
        ("sign(x - 0.3)", (0, 1), 0.1, 3),
        ("3*x - 1", (0, 1), 1e-300, 1),
        ("sin(x)**2 + cos(x)**2", (0, 1), 1e-9, 1),
    ],
)
def test_pieces_in_one_variable(formula, ends, tol, pieces):
    assert quick(formula, {"x": ends}, tol).pieces == pieces


@pytest.mark.parametrize(
    ("formula", "ends", "tol", "rtol", "pieces"),
    [
        # A piece of length h errs by |f''| h**2 / 16.
        ("log(x)", (1e-60, 1e60), 1e-3, 0, 120 * math.log(10) / math.sqrt(16e-3)),
        ("exp(x)", (-30, 30), 1e-30, 1e-4, 60 / math.sqrt(16e-4)),
        ("exp(x)", (-3, 3), 1e-30, 1e-12, 6 / math.sqrt(16e-12)),
        ("x**2", (0, 1), 1e-14, 0, math.sqrt(2 / 16e-14)),
    ],
)
def test_many_pieces_follow_the_curvature(formula, ends, tol, rtol, pieces):
    least = epsnet.lower_bound(formula, {"x": ends}, tol, rtol=rtol)
    assert 0.97 * pieces <= least.pieces <= pieces + 1


def test_fast_oscillation_rules_out_the_default_limit():
    assert quick("sin(1e9*x)", UNIT, 1e-3).units(1) > 200_000


def test_the_best_line_may_be_an_edge_or_a_diagonal():
    edge = epsnet.lower_bound("x*sin(y)", {"x": (1, 4), "y": (0, "pi")}, 1e-3)
    assert edge.pieces >= epsnet.lower_bound("4*sin(y)", {"y": (0, "pi")}, 1e-3).pieces
    assert quick("x*y", SQUARE, 1e-3).pieces == math.ceil(2 * math.sqrt(2 / 16e-3))


def test_each_output_has_its_own_tolerance():
    least = epsnet.lower_bound(["100*x**2", "x**2"], UNIT, [10, 1e-3])
    assert least.pieces == 12
    assert "output 1" in least.reason


@pytest.mark.parametrize(
    ("formula", "box"),
    [
        ("3", UNIT),
        ("x*x", {"x": (0.1, 0.1)}),
        ("x*x*y + z*z", {"x": (0, 1), "y": (0.1, 0.1), "z": (0, 1)}),
        ("x*x + y*y", {"x": (1, "1 + 3e-16"), "y": (0, 1e-320)}),
        ("sin(x) + abs(y)", {"x": (-9e299, 9e299), "y": (-9e299, 9e299)}),
        ("1e300*(x*x + y*y)", SQUARE),
        ("sign(x - y)*cbrt(x) + sqrt(1 - y*y)", SQUARE),
    ],
)
def test_awkward_problems_get_a_consistent_answer(formula, box):
    least = quick(formula, box, 1e-3)
    assert least.units(0) >= least.units(1) >= least.units(2) >= least.units(None) >= 0
    assert least.reason(1).endswith(".")


def test_false_triples_are_not_counted():
    section = on_unit_interval("x**2", 0.01)
    true = np.array([[0.0, 0.15, 0.3], [0.3, 0.45, 0.6]])
    assert section.kinks_at_triples(true, NONE) == 2
    assert section.kinks_at_triples(NONE, true) == 0
    for false in (
        [0.6, 0.7, 0.8],  # too short
        [0.59, 0.8, 1.0],  # overlapping
        [0.0, 0.15, 0.3],  # repeated
        [0.8, 1.0, 1.2],  # outside
        [0.6, 1.0, 0.8],
        [1.0, 0.8, 0.6],
        [0.6, 0.6, 1.0],
        [0.6, math.nan, 1.0],
        [0.6, 0.8, math.inf],
    ):
        assert section.kinks_at_triples(np.vstack([true, false]), NONE) == 2, false


def test_triples_at_the_threshold_agree_with_exact_arithmetic():
    rng = np.random.default_rng(0)
    counted = 0
    for _ in range(200):
        triple = np.sort(rng.random(3))
        a, b, c = map(Fraction, triple)
        tol = float((b - a) * (c - b) / 2) * (1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-17, -11))
        if on_unit_interval("x**2", tol).kinks_at_triples(triple[None], NONE):
            counted += 1
            assert (b - a) * (c - b) > 2 * max(Fraction(tol), Fraction(repr(float(tol))))
    assert counted > 10


def test_a_relative_tolerance_widens_the_tube():
    triple = np.array([[0.0, 0.5, 1.0]])
    # The chord's gap of 0.25 must exceed rtol*(1.25 + 1.5).
    assert on_unit_interval("1 + x**2", 1e-9, 0.09).kinks_at_triples(triple, NONE) == 1
    assert on_unit_interval("1 + x**2", 1e-9, 0.091).kinks_at_triples(triple, NONE) == 0


@pytest.mark.parametrize(
    "line",
    [
        # The float 0.3 is below the decimal.
        Line(np.array([0.0, 0.5]), np.array([1.0, 0.0]), 0.3, 1.0),
        Line(np.array([0.5, 0.5]), np.array([0.5, 0.5000000000000001]), 0.0, 1.0),
        Line(np.array([0.5, 2.0]), np.array([0.5, 0.0]), 0.0, 1.0),
        Line(np.array([0.5, 0.5]), np.array([0.1, math.nan]), 0.0, 1.0),
        Line(np.array([0.5, 0.5]), np.array([0.1, 0.1]), 1.0, 0.0),
    ],
)
def test_a_line_must_lie_in_the_box(line):
    with pytest.raises(epsnet.ProofError, match="lower bound"):
        Section(goal("x*y", {"x": (0.3, 1), "y": (0, 1)}, 0.01), line)


def test_curvature_counts_only_where_it_is_proved():
    section = on_unit_interval("x**2 - abs(x - 0.7)", 1e-4)
    assert section.kinks_by_curvature(np.array([0, 0.5, 1])) == [17, 0]
    for edges in ([0, 0.5, 0.2, 0.6], [0, 1.5], [-0.1, 0.5], [0, math.nan]):
        with pytest.raises(epsnet.ProofError, match="in order on its line"):
            section.kinks_by_curvature(np.array(edges))


def test_volume_counts_only_where_convexity_is_proved():
    def regions(formula, sign=1, side=1.0):
        return least_regions(goal(formula, SQUARE, 1e-4), np.array([[-side, side]] * 2), sign, 2)[0]

    tilted = math.ceil(4 * math.sqrt(0.75) / (math.pi * 2e-4))
    assert regions("x*x + y*y + x*y") == regions("x*y - x*x - y*y", -1) == tilted
    assert regions("x*x + y*y", -1) == 1
    for formula in ("x*x - y*y", "x*x + y*y + 3*x*y", "(x + y)**2", "x*x + y*y - abs(x)", "x*x"):
        assert regions(formula) == 1, formula
    with pytest.raises(epsnet.ProofError, match="outside the box"):
        regions("x*x + y*y", side=1.1)


def test_no_bound_exceeds_a_network_that_was_built():
    jobs = [random_job(seed)[:2] for seed in range(40)]
    jobs += [("x*x + 2*y*y", SQUARE), ("exp(x) + cosh(y) + (x + y)**2", SQUARE)]
    telling = 0
    for formulas, box in jobs:
        try:
            network = epsnet.approximate(formulas, box, 0.02).network
        except (epsnet.DomainError, epsnet.OutOfReachError):
            continue
        least = least_size_of(Problem(formulas, box), [0.02] * network.outputs, ())
        assert least.units(network.depth) <= network.units, (formulas, box)
        assert least.pieces <= math.prod(width + 1 for width in network.widths), (formulas, box)
        telling += least.pieces > 1
    assert telling >= 15


def test_the_result():
    least = epsnet.lower_bound("x**2", UNIT, 1e-3, depth=2)
    assert (least.pieces, least.units, least.depth) == (12, 5, 2)
    assert [least.units_at(depth) for depth in (0, 1, None)] == [None, 11, 4]
    assert "from x = 0 to x = 1, 11 witness triples" in least.reason
    assert str(least).startswith("Proved: a ReLU network of depth 2 needs at least 5 units")
    with pytest.raises(dataclasses.FrozenInstanceError):
        least.depth = 1


def test_depth_zero():
    assert epsnet.lower_bound("x**2", UNIT, 0.125, depth=0).units == 0
    least = epsnet.lower_bound("x**2", UNIT, 0.124, depth=0)
    assert least.units is None
    assert "no network of depth 0" in str(least)


@pytest.mark.parametrize(
    "option", [{"depth": -1}, {"depth": 1.5}, {"rtol": -1}, {"rtol": math.nan}, {"rtol": [0, 0]}]
)
def test_bad_options(option):
    with pytest.raises(epsnet.InputError, match=next(iter(option))):
        epsnet.lower_bound("x**2", UNIT, 1e-3, **option)


def test_the_command(capsys):
    assert run(shlex.split("bound -x^2 --on x=0:1 --tol 1e-3 --depth 2 --json")) == 0
    document = json.loads(capsys.readouterr().out)
    assert (document["pieces"], document["units"], document["depth"]) == (12, 5, 2)
    assert document["units_at"] == {"1": 11, "2": 5, "3": 4, "4": 4, "any": 4}
    assert run(shlex.split("bound exp(x) --on x=0:9 --tol 1e-9 --rtol 0.01")) == 0
    assert "at least 22 units" in capsys.readouterr().out
    assert run(shlex.split("bound 1/x --on x=-1:1 --tol 1e-3")) == 2
    assert "pole" in capsys.readouterr().err


def test_a_purely_relative_tolerance():
    assert quick("exp(x)", {"x": (0, 9)}, 0.0, 0.01).pieces == 23
    # Nothing is allowed at the zero, so the true number of pieces is infinite.
    assert quick("x*x + y*y", SQUARE, 0.0, 0.01).pieces > 10


def test_an_unlimited_tolerance_forces_nothing():
    assert quick("x*x + y*y", SQUARE, math.inf).units(0) == 0

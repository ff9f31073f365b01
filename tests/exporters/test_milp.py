"""`to_milp`: what its rows allow, how few binaries they take, and what is refused."""

import math
from fractions import Fraction

import numpy as np
import pytest
from exact_errors import exact_outputs
from exact_feasibility import allowed_outputs, assert_encloses, optimum
from exported_forms import BOX, PIECEWISE_LINEAR, their_file
from random_networks import random_network

import epsnet
from epsnet import InputError, Layer, Network
from epsnet.exporters.milp import formulation, nest
from epsnet.exporters.onnx.chain import to_bytes
from epsnet.formula.problem import Problem
from epsnet.importers.onnx.chain import read_chain
from epsnet.importers.reading import read_network

SQUARE = {"x": (-1, 1), "y": (-1, 1)}
GRID = [[Fraction(x, 3), Fraction(y, 2)] for x in range(-3, 4) for y in range(-2, 3)]


def built(formula, box=SQUARE, tol=0.01, **options):
    return epsnet.approximate(formula, box, tol, use="milp", **options)


def binaries(*arguments, **keywords):
    return np.count_nonzero(epsnet.to_milp(*arguments, **keywords).integrality)


def assert_is_network(form, network, points):
    for point in points:
        found = zip(allowed_outputs(form, point), exact_outputs(network, point), strict=True)
        for ((lo, hi), value), change in zip(found, form.changes, strict=True):
            assert lo == hi and abs(lo - value) <= change


@pytest.fixture(scope="module")
def wave():
    return built("x*sin(3*y) + x^3")


def test_the_rows_hold_the_network_and_nothing_else(wave):
    form = epsnet.to_milp(wave)
    assert_is_network(form, wave.network, GRID)
    assert form.changes[0] < wave.tol / 1000
    for point in np.random.default_rng(0).uniform(-1, 1, (3, 2)):
        for sign in (1, -1):
            assert optimum(form, sign, point)[0] == pytest.approx(wave(point), abs=1e-5)


def test_an_enclosure_brackets_the_true_minimum(wave):
    form = epsnet.to_milp(wave, enclose=True)
    assert -2 - 2 * wave.tol <= optimum(form)[0] <= -2
    assert np.isfinite([form.bounds.lb, form.bounds.ub]).all()
    assert np.abs(form.constraints.A.data).min() > 1e-9


def test_coarse_rounding_is_counted(monkeypatch):
    """With so few bits, values move visibly and kinks are left out."""
    monkeypatch.setattr(formulation, "_BITS", (14,))
    result = built("exp(sin(2*x)*y)", tol=0.02)
    form = epsnet.to_milp(result)
    assert form.changes[0] > 1e-4
    assert_is_network(form, result.network, GRID)


def test_binaries_grow_with_the_logarithm_of_the_pieces():
    result = built("sin(9*x)", {"x": (0, 3)}, 1e-3, max_depth=1)
    assert result.network.units > 100
    assert binaries(result) == math.ceil(math.log2(result.network.units))


def test_curves_of_one_argument_share_their_binaries():
    result = built(["sin(9*x)", "exp(2*x + 1)", "cos(7*x)"], {"x": (0, 1)})
    assert binaries(result) <= math.ceil(math.log2(result.network.units + 1))


@pytest.mark.parametrize(
    ("formula", "direction", "is_free"),
    [
        ("x^2 + exp(y)", "min", True),
        ("x^2 + exp(y)", "max", False),
        ("x^2 + exp(y)", None, False),
        ("log(3 - x^2 - y^2)", "max", True),
        ("exp(x^2 + y^2)", "min", True),
        # The squares are convex, but the outer curve falls.
        ("exp(-x^2 - y^2)", "min", False),
    ],
)
def test_a_curve_that_is_pushed_the_right_way_needs_no_binary(formula, direction, is_free):
    result = built(formula)
    form = epsnet.to_milp(result, direction=direction)
    assert form.integrality.any() != is_free
    for point in ([0.3, -0.2], [-0.9, 0.6]):
        found = optimum(form, -1 if direction == "max" else 1, point)[0]
        assert found == pytest.approx(result(point), abs=1e-5)


def test_each_output_has_its_own_direction():
    result = built(["x^2", "-y^2"])
    assert binaries(result, direction=["min", "max"]) == 0
    assert 0 < binaries(result, direction=["min", None]) < binaries(result)


@pytest.mark.parametrize(
    ("formula", "box", "options"),
    [
        ("sqrt(x - 0.3)", {"x": (0.3, 1)}, {"tol": 1e-3}),
        ("1e9*x*x", {"x": (1e-9, 3e-9)}, {"tol": 1e-11}),
        ("1e4/x", {"x": (1e10, 2e11)}, {"tol": 1e-9}),
        ("x^2", {"x": (1000, 1000.1)}, {"tol": 1e-5}),
        ("x/3 + 0.1", {"x": (0.1, 0.7)}, {"tol": 1e-9}),
        ("2.5", {"x": (0, 1)}, {"tol": 1e-9}),
        ("exp(x)", {"x": (-5, 5)}, {"tol": 1e-9, "rtol": 0.01}),
        ("sinh(x)", {"x": (-5, 5)}, {"tol": 1e-3, "rtol": 0.01}),
        ("sign(x - 1)/100 + x^2", {"x": (0.1, 2.9)}, {"tol": 0.02}),
    ],
)
def test_awkward_scales_and_tolerances_are_enclosed(formula, box, options):
    result, problem = built(formula, box, **options), Problem(formula, box)
    form, (lo, hi) = epsnet.to_milp(result, True), (Fraction(str(end)) for end in box["x"])
    points = ([lo + (hi - lo) * Fraction(k, 7)] for k in range(8))
    # Arb cannot tell the value at the very edge of a square root's domain.
    assert sum(assert_encloses(form, problem, [(result.tol, result.rtol)], x) for x in points) >= 7
    assert 1e-9 < np.abs(form.constraints.A.data).min() <= form.constraints.A.max() < 1e15


def test_a_deep_block_with_many_pieces_is_read_by_its_units(monkeypatch):
    result = epsnet.approximate("x^2 + sin(y)", SQUARE, 1e-4, method="deep")
    whole = epsnet.to_milp(result)
    monkeypatch.setattr(nest, "_MOST_PIECES", 8)
    form = epsnet.to_milp(result)
    assert form.constraints.A.shape != whole.constraints.A.shape
    assert_is_network(form, result.network, GRID[::4])
    assert_is_network(whole, result.network, GRID[::4])


def test_linear_conditions_become_rows():
    result = built("x*y", given=["x/3 + pi*y/10 <= 0.1", "y > -0.5"])
    form = epsnet.to_milp(result, enclose=True)
    assert allowed_outputs(form, [Fraction(3, 10), 0])
    assert allowed_outputs(form, [0, Fraction(-1, 2)])
    with pytest.raises(AssertionError, match="A row fails"):
        allowed_outputs(form, [Fraction(3, 10) + Fraction(1, 10**14), 0])
    assert 0.5 <= optimum(form, -1)[0] <= 0.52


def test_other_conditions_are_refused():
    with pytest.raises(InputError, match="only linear conditions"):
        epsnet.to_milp(built("x + y^2", given="x^2 + y^2 <= 1"))


def test_any_relu_network_has_a_formulation():
    network = random_network([2, 20, 5, 2], ["relu", "relu", None])
    form = epsnet.to_milp(network, box=SQUARE)
    assert_is_network(form, network, GRID[::3])
    value, point = optimum(form, output=1)
    assert value == pytest.approx(network(point[None])[0, 1], abs=1e-4)
    assert value <= network(np.array(GRID, float))[:, 1].min() + 1e-4


def test_stable_units_take_no_binaries():
    hidden = Layer([[1, 2], [2, 1], [1, -1], [-2, 2]], [5, -5, 0.5, 0.5], "relu")
    network = Network([hidden, Layer([[1, 1, 1, -1]], [0])])
    assert binaries(network, box=SQUARE) == 2


@pytest.mark.parametrize("name", PIECEWISE_LINEAR)
def test_other_activations_are_unfolded(name, tmp_path):
    path = their_file(tmp_path, name)
    form, network = epsnet.to_milp(path, box=BOX), read_network(path)[0]
    for point in ([-3, 2], [0.25, 0.5], [1.5, 1.25]):
        found = [float(lo) for lo, _ in allowed_outputs(form, point)]
        assert found == pytest.approx(network(np.array([point]))[0], abs=1e-5)


def test_a_network_from_elsewhere_is_enclosed_with_its_target():
    network = Network([Layer([[1.0], [-1.0]], [0, 0], "relu"), Layer([[1.0, 1.0]], [0])])
    form = epsnet.to_milp(network, True, box={"x": (-1, 1)}, target="x^2")
    for x in (Fraction(k, 4) for k in range(-4, 5)):
        ((lo, hi),) = allowed_outputs(form, [x])
        assert lo <= x * x <= hi <= lo + 0.51


def test_a_file_that_lies_has_no_formulation(wave, tmp_path):
    wave.save(path := tmp_path / "f.onnx")
    assert binaries(path) == binaries(wave)
    *layers, last = wave.network.layers
    wrong = Network([*layers, Layer(last.weight, last.bias + 0.1)])
    path.write_bytes(to_bytes(wrong, read_chain(path)[1]))
    with pytest.raises(epsnet.ProofError, match="The stored proof fails"):
        epsnet.to_milp(path, enclose=True)


@pytest.mark.parametrize(
    ("activation", "options", "message"),
    [
        ("relu", {}, "needs a box"),
        ("relu", {"box": SQUARE, "enclose": True}, "no formula to enclose"),
        ("relu", {"box": SQUARE, "enclose": "min"}, "True or False"),
        ("relu", {"box": SQUARE, "direction": "down"}, '"min", "max" or None'),
        ("relu", {"box": SQUARE, "direction": ["min", "max"]}, "2 values for 1"),
        ("relu", {"box": dict.fromkeys("xy", (0, 1e30))}, "too large"),
        ("tanh", {"box": SQUARE}, "tanh units has no linear formulation"),
    ],
)
def test_refusals(activation, options, message):
    with pytest.raises(InputError, match=message):
        epsnet.to_milp(random_network([2, 3, 1], [activation, None]), **options)

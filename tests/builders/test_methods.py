"""Deep, smooth and relative-tolerance networks: their errors in Arb, their sizes, and refusals."""

import math
from functools import cache

import numpy as np
import oracle
import pytest
from exact_errors import output_balls, within_bounds, worst_points
from random_jobs import random_job
from sampled_error import assert_within_bound

import epsnet
from epsnet import Layer, Network
from epsnet.builders.blocks import makers, smooth
from epsnet.builders.fitting import sizing
from epsnet.formula.problem import Problem
from epsnet.prove.records import reprove

UNIT, DECADES = {"x": (0, 1)}, {"x": (-10, 10)}
PLANE = {"x": (1, 4), "y": (0.05, 3.1)}
DEEP, SINGLE = {"method": "deep"}, {"dtype": "float32"}
JOBS = {
    "deep square": ("x**2", UNIT, {"tol": 1e-6, **DEEP}),
    "deep root": ("sqrt(x)", UNIT, {"tol": 1e-4, **DEEP}),
    "deep product": ("x*sin(y)", PLANE, {"tol": 1e-3, **DEEP, **SINGLE}),
    "polynomial": ("x*sin(y)", PLANE, {"tol": 1e-9}),
    "two layers": ("sin(3*x)", UNIT, {"tol": 1e-6, "max_depth": 2}),
    "three layers": ("x*y", PLANE, {"tol": 1e-4, "max_depth": 3}),
    "tanh": ("x*sin(y)", PLANE, {"tol": 1e-5, "activation": "tanh"}),
    "sigmoid": ("exp(x)/(1 + y)", PLANE, {"tol": 0.02, "activation": "sigmoid", **SINGLE}),
    "softplus": ("sqrt(x)", UNIT, {"tol": 0.01, "activation": "softplus"}),
    "relative": ("exp(x)", DECADES, {"rtol": 0.01}),
    "relative float32": ("exp(x)", DECADES, {"rtol": 0.01, **SINGLE}),
    "relative tanh": ("exp(x)", DECADES, {"rtol": 1e-3, "activation": "tanh"}),
    "relative and absolute": ("sin(x)", {"x": (-3, 3)}, {"tol": 1e-5, "rtol": 0.01}),
    "Arrhenius": ("1e9*exp(-75000/(8.314*T))", {"T": (300, 900)}, {"rtol": 0.02}),
    "reaction": ("c*exp(20 - 7000/T)", {"c": (0.1, 2), "T": (300, 600)}, {"rtol": 0.01}),
    "relative product": ("x*y", {"x": (0.01, 4), "y": (0.01, 3)}, {"rtol": 0.01}),
    "constant block": ("x^2 + sign(2 + cos(x*y))", PLANE, {"tol": 0.01, "activation": "tanh"}),
    "fitted": ("x*x + x*y + y*y", PLANE, {"widths": [3]}),
}
RANDOM_OPTIONS = [DEEP, {"max_depth": 4}, {"rtol": 0.01}] + [
    {"activation": name} for name in ("tanh", "sigmoid", "softplus")
]


@pytest.fixture(autouse=True)
def little_fitting(monkeypatch):
    monkeypatch.setitem(sizing._WORK, "normal", 1e8)


@cache
def built(name):
    formula, box, options = JOBS[name]
    return epsnet.approximate(formula, box, **options)


def exact_point(problem, found):
    # A range that is one point, such as 0.7:0.7, may hold no float.
    fixed = {int(key.data[0]): end.data[0] for key, end in problem.box.fixed.items()}
    return [fixed.get(index, x) for index, x in enumerate(found)]


def verdicts(problem, network, proof):
    """Test the bounds, and any shares, at the worst points found. None if Arb cannot tell."""
    rng = np.random.default_rng(0)
    for found in worst_points(problem, network, rng):
        yield within_bounds(problem, network, proof.bounds, exact_point(problem, found))
    if not proof.allowances:
        return
    tols, rtols = np.array(proof.allowances).T
    for found in worst_points(problem, network, rng, allowed=lambda f: tols + rtols * np.abs(f)):
        point = exact_point(problem, found)

        def shares(point=point):
            values = [oracle.value(formula, point) for formula in problem.written]
            rows = zip(values, output_balls(network, point), proof.allowances, strict=True)
            return [(f - output) / (tol + rtol * abs(f)) for f, output, (tol, rtol) in rows]

        ends = [(-share, share) for share in proof.shares]
        yield oracle.encloses(ends, shares, oracle.PRECISIONS[:2])


@pytest.mark.parametrize("name", JOBS)
def test_the_worst_point_found_is_within_the_bound(name):
    result, options = built(name), JOBS[name][2]
    network, record = result.network, result._record
    assert result.status == "proved"
    assert network.dtype == options.get("dtype", "float64")
    assert network.depth <= options.get("max_depth", math.inf)
    activations = {layer.activation for layer in network.layers} - {None}
    assert activations == {options.get("activation", "relu")}
    assert set(verdicts(record.problem, network, record.certificate)) == {True}


@pytest.mark.parametrize("name", [name for name in JOBS if "dtype" in JOBS[name][2]])
def test_a_run_in_float32_is_within_the_rounding(name):
    result = built(name)
    lo, hi = result._record.problem.box.inner.T
    points = np.random.default_rng(0).uniform(lo, hi, (20_000, len(lo))).astype(np.float32)
    points = points[((lo <= points) & (points <= hi)).all(axis=1)]
    drift = np.abs(result.network(points) - result.network.astype("float64")(points))
    worst = drift.argmax()
    (exact,) = output_balls(result.network, points[worst].tolist())
    assert 0 < abs(exact - float(result.network(points)[worst])) <= result.rounding


@pytest.mark.parametrize(
    "name", ["two layers", "polynomial", "tanh", "softplus", "relative float32", "fitted"]
)
def test_changed_weights_are_not_proved_again(name):
    result = built(name)
    *layers, last = result.network.layers
    layers.append(Layer(last.weight, last.bias + last.dtype.type(3 * result.bound)))
    with pytest.raises(epsnet.ProofError, match="states a bound"):
        reprove(Network(layers), result._record)


def check_random_job(seed):
    """Build a random formula in one of the ways. Returns whether Arb confirmed a proved result."""
    formulas, box, dtype = random_job(seed)
    options = RANDOM_OPTIONS[seed % len(RANDOM_OPTIONS)]
    problem = Problem(formulas, box)
    values = problem(np.random.default_rng(seed).uniform(*problem.box.outer.T, (200, len(box))))
    with np.errstate(all="ignore"):
        sizes = np.nan_to_num(np.ptp(values, axis=0) + 0.01 * np.abs(values).max(axis=0))
    tolerances = (sizes.clip(1e-3, 1e30) * 3e-3).tolist()
    try:
        result = epsnet.approximate(formulas, box, tolerances, dtype=dtype, **options)
    except epsnet.InputError:
        return False
    except epsnet.OutOfReachError as error:
        if (result := error.best) is None:
            return False
    found = set(verdicts(problem, result.network, result._record.certificate))
    assert False not in found, (seed, formulas, box, tolerances, dtype, options)
    if "activation" not in options and result.status == "proved":
        assert (result.least_units or 0) <= result.network.units, (seed, formulas, box)
    return found == {True} and result.status == "proved"


def test_no_point_breaks_the_bound_of_a_random_formula():
    seeds = range(42, 42 + oracle.cases(12))
    # Refusing everything would break no bound either.
    assert sum(map(check_random_job, seeds)) >= len(seeds) // 2


@pytest.mark.parametrize("digits", [3, 5, 8])
def test_a_deep_square_takes_a_few_units_a_digit(digits):
    # Yarotsky's three units a layer gain a factor of 4, which is five units a digit.
    assert epsnet.approximate("x**2", UNIT, 10.0**-digits, **DEEP).network.units <= 4 * digits


@pytest.mark.parametrize("digits", [4, 5])
def test_a_coarse_series_is_small_too(digits, monkeypatch):
    # Arcs grow faster, but are smaller until about nine digits.
    monkeypatch.setattr(makers, "fit_arcs", lambda *_: [])
    result = epsnet.approximate("exp(x)", UNIT, 10.0**-digits, **DEEP)
    assert result.network.units <= 3 * digits**2
    record = result._record
    assert set(verdicts(record.problem, result.network, record.certificate)) == {True}


@pytest.mark.parametrize("digits", [9, 12])
def test_a_series_of_squares_grows_like_a_power_of_the_digits(digits):
    result = epsnet.approximate("exp(x)", UNIT, 10.0**-digits)
    assert result.network.units <= 2.5 * digits**2
    record = result._record
    assert set(verdicts(record.problem, result.network, record.certificate)) == {True}


def test_a_spike_that_the_series_misses_is_built_another_way():
    result = epsnet.approximate("exp(x) + 1e-6*exp(-1e12*(x - 0.3)**2)", UNIT, 1e-9)
    assert abs(result([0.3]) - math.exp(0.3) - 1e-6) <= 1e-9


@pytest.mark.parametrize("tol", [1e-4, 1e-6, 1e-8])
def test_two_layers_take_about_the_root_of_the_pieces(tol):
    # x**2 needs 1/sqrt(8*tol) pieces, and two layers of h units make at most (h + 1)**2.
    root = (8 * tol) ** -0.25
    network = epsnet.approximate("x**2", UNIT, tol, max_depth=2).network
    assert network.depth == 2
    assert 2 * (root - 1) <= network.units <= 2.3 * root


@pytest.mark.parametrize(
    "name", [name for name, (*_, options) in JOBS.items() if "activation" not in options]
)
def test_no_lower_bound_exceeds_a_deep_or_fitted_network(name):
    result, (formula, box, _) = built(name), JOBS[name]
    least = epsnet.lower_bound(formula, box, result.tol or 1e-300, rtol=result.rtol)
    assert 0 < least.units_at(result.network.depth) <= result.network.units
    assert least.pieces <= math.prod(width + 1 for width in result.network.widths)
    assert result.least_units <= result.network.units


@pytest.mark.parametrize(
    ("formula", "box", "options"),
    [
        ("x**2", UNIT, {"tol": 1e-8, "max_depth": 2, "max_units": 100}),
        ("x**2", UNIT, {"tol": 1e-8, "max_units": 10}),
        ("x*y", PLANE, {"tol": 1e-8, "max_depth": 1, "max_units": 100}),
        ("x*y", PLANE, {"tol": 1e-4, "method": "fit", "max_units": 5}),
        ("exp(x)", DECADES, {"rtol": 1e-3, "max_depth": 1, "max_units": 100}),
    ],
)
def test_hopeless_limits_are_refused_with_the_lower_bound(formula, box, options):
    proof = r"^No ReLU network can do it.*, and at .* takes at least [\d,]+ ReLU units"
    with pytest.raises(epsnet.OutOfReachError, match=proof):
        epsnet.approximate(formula, box, **options)


def test_high_effort_is_never_larger_than_normal_effort():
    # On Friedman's function, the finer search alone ends one unit worse.
    formula = "10*sin(pi*x1*x2)+20*(x3-0.5)**2+10*x4+5*x5"
    box = {f"x{i}": (0, 1) for i in range(1, 6)}
    units = epsnet.approximate(formula, box, tol=0.03).network.units
    for limit in ({}, {"max_units": units + 1}):
        high = epsnet.approximate(formula, box, tol=0.03, effort="high", **limit)
        assert high.network.units <= units
        assert high.bound + high.rounding <= 0.03


@pytest.mark.parametrize(
    ("formula", "side", "tol"),
    [
        (
            "-20*exp(-0.2*sqrt((x**2+y**2)/2))-exp((cos(2*pi*x)+cos(2*pi*y))/2)+20+exp(1)",
            32.768,
            0.02,
        ),
        (
            "3*(1-x)**2*exp(-x**2-(y+1)**2)-10*(x/5-x**3-y**5)*exp(-x**2-y**2)"
            "-exp(-(x+1)**2-y**2)/3",
            3,
            0.01,
        ),
    ],
    ids=["ackley", "peaks"],
)
def test_a_much_looser_tolerance_gives_a_much_smaller_network(formula, side, tol):
    # Large errors widen the ranges that the budget relies on, which can upset it.
    box = dict.fromkeys("xy", (-side, side))
    tight, *loose = (epsnet.approximate(formula, box, k * tol).network.units for k in (1, 13, 20))
    assert max(loose) < 0.8 * tight


def test_other_blocks_make_up_for_a_smooth_one_that_stalls(monkeypatch):
    attempt, stalled = smooth.SmoothFit._attempt, []

    def stalling(self, fitter, *args):
        solution, miss = attempt(self, fitter, *args)
        if self.function.op == "sin":
            stalled.append(miss)
            weights = solution.weights.copy()
            weights[-1] += 1.2 * fitter.widths.min()
            solution, miss = solution._replace(weights=weights), miss + 1.2
        return solution, miss

    monkeypatch.setattr(smooth.SmoothFit, "_attempt", stalling)
    result = epsnet.approximate("x*sin(y)", PLANE, 1e-4, activation="tanh")
    assert len(stalled) > 12 and result.bound + result.rounding <= 1e-4
    assert_within_bound(result)

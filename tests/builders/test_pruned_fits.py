"""ReLU fits that are annealed and pruned: alone, beside composition, and from given weights."""

from dataclasses import replace

import numpy as np
import pytest
from exact_errors import within_bounds, worst_points

import epsnet
from epsnet.builders.fitting import rival, sizing
from epsnet.builders.fitting.forecast import count_operations, forecast_check, forecast_units
from epsnet.builders.fitting.given import repair, shrink
from epsnet.builders.fitting.marquardt import minimise
from epsnet.builders.fitting.model import Model, Scale
from epsnet.builders.fitting.soap import BATCH, Soap
from epsnet.builders.fitting.surgery import cut
from epsnet.builders.fitting.target import Target
from epsnet.builders.request import Request
from epsnet.formula.problem import Problem
from epsnet.network.network import Layer, Network
from epsnet.prove.prover import Prover

SQUARE = {"x": (0, 1), "y": (0, 1)}
WAVE = "x*sin(3*y) + exp(x*y)"
TANGLE = "exp(x*y)*sin(x + y**2)/(2 + cos(x - y)) + log(2 + x**3*y)*atan(x + 2*y)"


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    monkeypatch.setitem(sizing._WORK, "normal", 8e8)


def request_for(tol, activation="relu"):
    return Request((tol,), activation, None, 1000, np.dtype(float), "normal", 0)


def assert_true(problem, network, bound):
    (point,) = worst_points(problem, network, np.random.default_rng(0))
    assert within_bounds(problem, network, [bound], point)


def table_for(model, rng, outputs):
    points = rng.uniform(-1, 1, (4 * BATCH, model.layers[0].shape[1] - 1))
    weights = rng.uniform(0.5, 2, (len(points), len(model.layers[-1])))
    return points, weights, np.column_stack([points, outputs(points), weights]).astype("float32")


@pytest.mark.parametrize("sizes", [(2, 15, 16, 1), (3, 17, 1, 33, 2), (16, 5, 17)])
def test_the_kernel_runs_layers_of_any_width_before_and_after_a_cut(sizes):
    rng = np.random.default_rng(0)
    model = Model.random(sizes, "relu", rng)
    points, weights, table = table_for(model, rng, lambda x: np.zeros((len(x), sizes[-1])))
    soap = Soap(model)
    for _ in range(2):
        soap.train(table, np.arange(len(table)), 0.01, 3)
        expected = np.abs(soap.model(points.T).T * weights).max(axis=1)
        np.testing.assert_allclose(soap.errors(table), expected, atol=1e-5)
        smaller, layer, unit = cut(soap.model, points, [0])
        soap.go_on_without(smaller, [(layer, unit)])
    assert soap.model.widths[0] == sizes[1] - 2


def test_training_recovers_a_network_from_nearby():
    rng = np.random.default_rng(0)
    truth = Model.random((2, 4, 3, 2), "relu", rng)
    table = table_for(truth, rng, lambda x: truth(x.T).T)[2]
    soap = Soap(truth.moved(0.03 * rng.normal(size=truth.size)))
    before = soap.errors(table).mean()
    for rate in np.geomspace(3e-3, 1e-5, 8):
        soap.train(table, rng.integers(len(table), size=300 * BATCH), rate, 2)
    assert soap.errors(table).mean() < before / 200


def test_only_the_free_weights_move():
    rng = np.random.default_rng(0)
    truth, points = Model.random((2, 4, 3, 2), "tanh", rng), rng.uniform(-1, 1, (300, 2))
    free, step = np.arange(1, truth.size, 3), np.zeros(truth.size)
    step[free] = 0.05
    found = minimise(truth.moved(step), points, truth(points.T).T, 40, free=free).model
    assert (np.delete(found.vector() - truth.vector(), free) == 0).all()
    np.testing.assert_allclose(found.vector(), truth.vector(), atol=1e-6)


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "softplus"])
def test_a_network_with_affine_layers_becomes_the_same_model(activation):
    rng, kinds = np.random.default_rng(0), [None, activation, None, activation, None, None]
    network = Network(Layer(rng.normal(size=(2, 2)), rng.normal(size=2), kind) for kind in kinds)
    scale, points = Scale(np.array([3.0, -1]), np.array([0.5, 2])), rng.uniform(-1, 1, (50, 2))
    model = Model.of(network, scale, scale)
    assert model.widths == (2, 2)
    np.testing.assert_allclose(scale.outward(model(points.T).T), network(scale.outward(points)))


def test_the_forecast_follows_the_square_root_of_the_tolerance():
    problem = Problem(WAVE, SQUARE)
    loose, tight = (forecast_units(problem, request_for(tol)) for tol in (0.04, 0.01))
    assert tight == pytest.approx(2 * loose)
    assert forecast_units(Problem("3*x - y", SQUARE), request_for(0.01)) < 1e-3
    assert count_operations(Problem("sin(x)*y**2 + 2*x + exp(1)", SQUARE)) == 3


def test_the_forecast_of_checking_counts_the_boxes_along_a_corner():
    # Boxes along a slanted corner must be as small as the bound, so there are 1/bound of them.
    target = Target(Problem("max(x - 0.7*y, 0)", SQUARE), request_for(1.0))
    model = target.model(Network([Layer([[1, -0.7]], [0], "relu"), Layer([[1]], [0])]))
    loose, tight = (forecast_check(target, model, bound, np.inf) for bound in (1e-2, 1e-4))
    assert 50 < tight / loose < 200


def test_the_default_fits_a_tangle_and_the_fit_can_be_checked(tmp_path):
    result = epsnet.approximate(TANGLE, SQUARE, 0.03)
    composed = epsnet.approximate(TANGLE, SQUARE, 0.03, method="deep")
    assert result.method == "fit"
    assert result.network.units < composed.network.units / 2
    assert_true(Problem(TANGLE, SQUARE), result.network, result.bound)
    result.save(tmp_path / "fit.onnx")
    assert epsnet.check(tmp_path / "fit.onnx").bound == result.bound


def test_a_fit_that_would_be_dear_to_check_is_dropped(monkeypatch):
    monkeypatch.setitem(sizing._RIVAL_LIMITS, "normal", (1.5e9, 1e4))
    assert epsnet.approximate(TANGLE, SQUARE, 0.03).method != "fit"


@pytest.mark.parametrize(
    "formula, tol", [("x*sin(y)", 0.01), (TANGLE.replace("y", "0.3"), 0.01), (TANGLE, 1e-5)]
)
def test_the_default_does_not_try_where_it_would_lose(formula, tol, monkeypatch):
    composed = epsnet.approximate(formula, SQUARE, tol, method="deep")
    built = rival.Built(composed.network, composed._record.certificate)
    monkeypatch.delattr(sizing, "fit_network")
    assert rival.smaller_fit(Prover(Problem(formula, SQUARE)), request_for(tol), built) is None


def test_given_widths_are_kept_and_repeatable():
    first, again = (epsnet.approximate(WAVE, SQUARE, widths=[9, 3, 5]) for _ in range(2))
    assert first.network.widths == (9, 3, 5)
    assert first.network == again.network
    assert first.bound < 0.05
    assert_true(Problem(WAVE, SQUARE), first.network, first.bound)


def poor_network(activation, widths):
    """Random units, of which only the last layer is fitted."""
    target = Target(Problem(WAVE, SQUARE), request_for(1.0))
    model, points = Model.random((2, *widths, 1), activation, target.random), target.points[:400]
    last = np.arange(model.size)[-model.layers[-1].size :]
    return target.network(minimise(model, points, target(points), 2, free=last).model)


@pytest.mark.parametrize(
    "activation, widths, tol", [("relu", (10, 10), 0.04), ("sigmoid", (26, 24), 2e-3)]
)
def test_a_repair_keeps_the_shape_and_meets_the_tolerance(activation, widths, tol):
    problem, network = Problem(WAVE, SQUARE), poor_network(activation, widths)
    (point,) = worst_points(problem, network, np.random.default_rng(0))
    assert not within_bounds(problem, network, [tol], point)
    built = repair(Prover(problem), request_for(tol, activation), network)
    assert (built.network.widths, built.network.layers[0].activation) == (widths, activation)
    assert built.claims.bounds[0] + built.claims.roundings[0] <= tol
    assert_true(problem, built.network, built.claims.bounds[0])


def test_a_repair_that_falls_short_carries_its_best_attempt():
    problem = Problem(WAVE, SQUARE)
    with pytest.raises(epsnet.OutOfReachError, match="Reached") as caught:
        repair(Prover(problem), request_for(1e-6, "tanh"), poor_network("tanh", (2,)))
    best = caught.value.best
    assert best.network.widths == (2,)
    assert_true(problem, best.network, best.claims.bounds[0])


@pytest.mark.parametrize("kinds", [("relu", "tanh", None), (None, "relu", "relu")])
def test_other_kinds_of_network_are_refused(kinds):
    layers = [Layer(np.ones((n, 2)), np.zeros(n), x) for n, x in zip((2, 2, 1), kinds, strict=True)]
    with pytest.raises(epsnet.InputError, match="one activation"):
        repair(Prover(Problem(WAVE, SQUARE)), request_for(0.1), Network(layers))


def test_shrinking_drops_copies_of_a_unit_and_no_more():
    problem = Problem("3*tanh(x - y) + tanh(2*x + y)", SQUARE)
    weights = [[1, -1], [1, -1], [2, 1], [1, -1]]
    network = Network([Layer(weights, [0] * 4, "tanh"), Layer([[1] * 4], [0])])
    request = request_for(1e-7, "tanh")
    built = shrink(Prover(problem), request, network)
    assert built.network.units == 2
    assert_true(problem, built.network, 1e-7)
    with pytest.raises(epsnet.OutOfReachError, match="at most 1 units"):
        shrink(Prover(problem), replace(request, max_units=1), network)


def test_shrinking_trains_what_is_left():
    problem = Problem(WAVE, SQUARE)
    built = shrink(Prover(problem), request_for(0.08), poor_network("relu", (30, 30)))
    assert built.network.units <= 15
    assert_true(problem, built.network, 0.08)

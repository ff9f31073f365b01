"""A seeded hunt for a false share of a relative tolerance, in fits and in damaged copies."""

from contextlib import suppress

import numpy as np
import oracle
import pytest
from exact_errors import output_balls, within_bounds, worst_points

import epsnet
from epsnet import Layer, Network
from epsnet.builders.fitting import sizing
from epsnet.exporters.onnx.chain import to_bytes
from epsnet.formula.problem import Problem
from epsnet.importers.onnx.chain import read_chain

BOX = {"x": (-1, 1), "y": (0.5, 2)}
FORMULAS = ["exp({}*x - {}*y)", "{}*sin(x*y) - {}*x", "-{}/(y + {}*x**2)", "({}*x + y)*({} - y)"]


def assert_true(problem, network, output, tol, rtol, rng):
    for allowed in None, lambda values: tol + rtol * np.abs(values):
        (point,) = worst_points(problem, network, rng, samples=400, climbs=8, allowed=allowed)

        def share(point=point):
            true = oracle.value(problem.written[0], point)
            return [(true - output_balls(network, point)[0]) / (tol + rtol * abs(true))]

        assert within_bounds(problem, network, [output.bound], point), point
        assert oracle.encloses([(-output.share, output.share)], share), point


@pytest.mark.parametrize("seed", range(oracle.cases(4)))
def test_no_point_breaks_a_share(seed, tmp_path, monkeypatch):
    monkeypatch.setitem(sizing._WORK, "normal", 2e8)
    rng, path = np.random.default_rng(seed), tmp_path / "fit.onnx"
    formula = FORMULAS[seed % 4].format(*rng.uniform(0.3, 1.2, 2).round(2))
    problem, tol, rtol = Problem(formula, BOX), 0.1 * (seed % 2), rng.uniform(0.1, 0.3)
    options = {
        "activation": rng.choice(["relu", "tanh"]).item(),
        "dtype": rng.choice(["float32", "float64"]).item(),
    }
    try:
        result = epsnet.approximate(formula, BOX, tol, rtol=rtol, widths=[5, 4], **options)
    except epsnet.OutOfReachError as error:
        assert_true(problem, error.best.network, error.best.outputs[0], tol, rtol, rng)
        return
    assert_true(problem, result.network, result.outputs[0], tol, rtol, rng)
    result.save(path)
    assert epsnet.check(path).outputs[0].share == result.outputs[0].share
    metadata, (*hidden, last) = read_chain(path)[1], result.network.layers
    for size in 1e-4, 1e-3, 1e-2:
        bias = last.bias + rng.normal(0, size, 1).astype(last.dtype)
        wrong = Network([*hidden, Layer(last.weight, bias)])
        path.write_bytes(to_bytes(wrong, metadata))
        for accept in epsnet.load, epsnet.check:
            with suppress(epsnet.ProofError):
                assert_true(problem, wrong, accept(path).outputs[0], tol, rtol, rng)

"""A network as the target of `approximate`, and `repair`."""

import json

import numpy as np
import pytest

import epsnet
from epsnet import Layer, Network
from epsnet.api.arguments.network_target import write_out
from epsnet.builders.fitting import sizing
from epsnet.cli.main import run
from epsnet.formula.problem import Problem
from epsnet.network.layer import Doubt

BOX = {"x": (-1, 1), "y": (0, 2)}
POINTS = np.random.default_rng(0).uniform((-1, 0), (1, 2), (2000, 2))


@pytest.fixture(autouse=True)
def little_fitting(monkeypatch):
    monkeypatch.setitem(sizing._WORK, "normal", 3e8)


def doubled(activation="relu", dtype="float32"):
    """Every unit occurs twice, so half of them do."""
    weight, bias = np.tile([[1, 0.5], [-0.7, 1], [0.3, -1]], (2, 1)), np.tile([-0.3, -1, 0.9], 2)
    last = Layer([[0.5, -0.4, 0.3] * 2], [0.1])
    return Network([Layer(weight, bias, activation), last]).astype(dtype)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_a_network_is_shrunk_and_the_file_stands_alone(activation, tmp_path):
    theirs = doubled(activation)
    result = epsnet.approximate(theirs, BOX, 1e-3, activation=activation)
    assert (result.status, result.tol) == ("proved", 1e-3) and result.network.units <= 3
    assert np.abs(result(POINTS) - theirs(POINTS)).max() <= result.bound + 1e-6
    result.save(tmp_path / "small.onnx")
    assert epsnet.check(tmp_path / "small.onnx").bound == result.bound


def test_the_formula_of_a_network_is_its_exact_function():
    theirs = doubled("softplus")
    written = write_out(theirs, BOX)
    assert not written.gaps.any()
    assert np.abs(Problem(written.formulas, BOX)(POINTS) - theirs.run(POINTS)).max() < 1e-14


def test_derived_coefficients_are_counted_against_the_tolerance():
    first, last = doubled(dtype="float64").layers
    unsure = Network([first.replace(doubt=Doubt(weight_error=1e-3)), last])
    (gap,) = write_out(unsure, BOX).gaps
    result = epsnet.approximate(unsure, BOX, 10 * gap)
    assert gap > 1e-3 and result.bound + result.rounding + gap <= 10 * gap


def test_a_network_that_is_too_large_or_too_small_already_is_refused(tmp_path):
    random = np.random.default_rng(0)
    wide = Network(
        [
            Layer(random.normal(size=(20_000, 2)), np.ones(20_000), "relu"),
            Layer(np.ones((1, 20_000)), [0]),
        ]
    )
    for name, network in (
        ("wide", wide),
        ("least", Network([Layer([[1, 0]], [0], "relu"), Layer([[1]], [0])])),
    ):
        epsnet.export(network, tmp_path / f"{name}.onnx", box=BOX)
    with pytest.raises(epsnet.InputError, match="60,000 weights"):
        epsnet.approximate(tmp_path / "wide.onnx", BOX, 0.01)
    with pytest.raises(epsnet.OutOfReachError, match="Raise tol"):
        epsnet.approximate(tmp_path / "least.onnx", BOX, 0.01)
    with pytest.raises(epsnet.InputError, match="2 inputs, but the box has 1"):
        epsnet.approximate(tmp_path / "least.onnx", {"x": (0, 1)}, 0.01)


def test_a_repaired_network_keeps_its_shape_and_dtype():
    theirs, formula = doubled(), "abs(x) - max(y - 1, 0)/2"
    assert "`repair`" in str(epsnet.certify(theirs, formula, BOX, 0.05))
    result = epsnet.repair(theirs, formula, BOX, 0.05)
    assert result.status == "proved"
    assert (result.network.widths, result.network.dtype) == (theirs.widths, theirs.dtype)


def test_a_repair_that_cannot_succeed_carries_its_best_attempt():
    with pytest.raises(epsnet.OutOfReachError) as caught:
        epsnet.repair(doubled(), "sin(9*x*y)", BOX, 1e-3)
    assert caught.value.best.status == "undecided" and caught.value.best.network.widths == (6,)


def test_the_commands_never_overwrite_the_network_that_they_read(tmp_path, capsys):
    theirs, mended = str(tmp_path / "theirs.onnx"), str(tmp_path / "mended.onnx")
    epsnet.export(doubled(), theirs, box=BOX)
    before, options = (
        (tmp_path / "theirs.onnx").read_bytes(),
        ["--on", "x=-1:1,y=0:2", "--tol", "0.05"],
    )
    assert run(["approx", theirs, *options, "-o", theirs]) == 2
    assert run(["repair", theirs, "abs(x)", *options, "-o", theirs]) == 2
    assert (tmp_path / "theirs.onnx").read_bytes() == before
    capsys.readouterr()
    assert run(["repair", theirs, "abs(x)", *options, "-o", mended, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["units"] == epsnet.load(mended).network.units == 6

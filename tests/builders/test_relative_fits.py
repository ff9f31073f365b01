"""Fits with a relative tolerance, and files that lie about one."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import epsnet
from epsnet import Layer, Network
from epsnet.builders.fitting import sizing
from epsnet.certificate.claims import Claims
from epsnet.certificate.record import read_record, write_record
from epsnet.checker.claims import check_claims
from epsnet.exporters.onnx.chain import to_bytes
from epsnet.formula.problem import Problem
from epsnet.importers.onnx.chain import read_chain
from epsnet.prove.prover import Prover

SAMPLE = Path(__file__).parents[1] / "samples" / "format2_relative_fit.onnx"
SQUARE = {"x": (0, 1), "y": (0, 1)}


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    monkeypatch.setitem(sizing._WORK, "normal", 6e8)


@pytest.mark.parametrize(
    "options",
    [{"method": "fit"}, {"method": "fit", "activation": "tanh"}, {"widths": [8, 8]}],
    ids=str,
)
def test_the_error_is_small_where_the_formula_is(options, tmp_path):
    result = epsnet.approximate("exp(2*x*y + x)", SQUARE, rtol=0.06, **options)
    points = np.random.default_rng(0).uniform(-0.1, 1.1, (20_000, 2)).clip(0, 1)
    true = np.exp(2 * points.prod(axis=1) + points[:, 0])
    share = result.outputs[0].share
    assert (result.method, result.status) == ("fit", "proved")
    assert np.abs(result.network(points) / true - 1).max() <= 0.06 * share <= 0.06
    result.save(tmp_path / "fit.onnx")
    for read in epsnet.load, epsnet.check:
        assert read(tmp_path / "fit.onnx").outputs[0].share == share


def test_a_miss_states_its_share():
    with pytest.raises(epsnet.OutOfReachError, match="times tol") as caught:
        epsnet.approximate("exp(3*x)", {"x": (0, 1)}, rtol=1e-3, widths=[2])
    assert caught.value.best.status != "proved"
    # The best of n pieces misses by about 9/(16*n**2) of f, and two units make two or three.
    assert 55 < caught.value.best.outputs[0].share < 145


def verdicts(formula, gain, bound, share):
    """Whether prover and checker accept the claims for gain*x on [1, 2], with an rtol of 1/4."""
    problem, network = Problem(formula, {"x": (1, 2)}), Network([Layer([[gain]], [0.0])])
    claims = Claims((), (), (), (bound,), (1e-14,), ((0.0, 0.25),), (share,), "subdivision")
    is_proved = Prover(problem).prove(network, claims).claims.shares == (share,)
    try:
        check_claims(problem, network, claims, [0.0])
    except epsnet.ProofError:
        return is_proved, False
    return is_proved, True


@pytest.mark.parametrize("formula, gain", [("x", 1.125), ("x", 0.875), ("-x", -1.125)])
def test_each_side_of_a_known_share_and_bound(formula, gain):
    # The error is x/8, which is half of what is allowed, and at most 1/4.
    assert verdicts(formula, gain, 0.26, 0.51) == (True, True)
    assert verdicts(formula, gain, 0.26, 0.4999) == (False, False)
    assert verdicts(formula, gain, 0.2499, 0.51) == (False, False)


def test_a_saved_relative_fit_keeps_its_proof():
    text = read_chain(SAMPLE)[1]["epsnet"]
    assert json.loads(text)["format"] == 2
    assert json.loads(write_record(read_record(text))) == json.loads(text)
    loaded = epsnet.load(SAMPLE)
    assert (loaded.status, loaded.method) == ("proved", "fit")
    assert epsnet.check(SAMPLE).outputs[0].share == loaded.outputs[0].share


@pytest.mark.parametrize("lie", ["shares", "bounds", "allowances", "bias"])
def test_a_file_that_lies_is_rejected(lie, tmp_path):
    network, metadata = read_chain(SAMPLE)
    record = read_record(metadata["epsnet"])
    if lie == "bias":
        # This is far within the bound, and too much only where the formula is small.
        network = network + 0.15 * record.certificate.bounds[0]
    elif lie == "allowances":
        record = record._replace(rtols=(record.rtols[0] / 2,))
    else:
        halved = {lie: (getattr(record.certificate, lie)[0] / 2,)}
        record = record._replace(certificate=replace(record.certificate, **halved))
    path = tmp_path / "lie.onnx"
    path.write_bytes(to_bytes(network, metadata | {"epsnet": write_record(record)}))
    for read in epsnet.load, epsnet.check:
        with pytest.raises(epsnet.ProofError):
            read(path)

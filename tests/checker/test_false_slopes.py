"""Files and builders that lie about slopes and shapes, against both the prover and the checker."""

import json
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from exact_errors import exact_outputs

import epsnet
from epsnet import Layer, Network, OutOfReachError, ProofError
from epsnet.builders import entrance
from epsnet.certificate.claims import ask_slopes
from epsnet.certificate.record import read_record, write_record
from epsnet.checker import patterns
from epsnet.checker.arithmetic.intervals import Interval
from epsnet.exporters.onnx.chain import to_bytes
from epsnet.formula.branches import branches_of, exact_polyline
from epsnet.formula.problem import Problem
from epsnet.importers.onnx.chain import read_chain
from epsnet.prove.shapes import signs

UNIT, PAIR = {"x": (0, 1)}, {"x": (-1, 1), "y": (1, 2)}
JOBS = {
    "line": ("sin(3*x)", UNIT, {"slope_tol": 0.1}),
    "smooth": ("sin(3*x)", UNIT, {"slope_tol": 0.1, "activation": "tanh"}),
    "nested": ("exp(x^2 + y)", PAIR, {"slope_tol": 3}),
    "kink": ("abs(x - 0.3)", UNIT, {"slope_tol": 0.1}),
    "rising": ("x*y", PAIR, {"shape": "increasing in x"}),
    "convex": ("x^2 + y^2", PAIR, {"shape": "convex, above"}),
    "fixed": ("x + 5*y", {"x": (0, 1), "y": (1, 1)}, {"slope_tol": 0.1}),
    "root": ("root(z + exp(z) - x, z, -3, 3)", UNIT, {}),
}


@cache
def built(name):
    formula, box, options = JOBS[name]
    return epsnet.approximate(formula, box, 0.05, **options)


def document_of(name):
    return json.loads(write_record(built(name)._record))


def assert_refused(network, document, tmp_path, message=None):
    (path := tmp_path / "f.onnx").write_bytes(to_bytes(network, {"epsnet": json.dumps(document)}))
    for reader in (epsnet.check, epsnet.load):
        with pytest.raises(ProofError, match=message):
            reader(path)


@pytest.mark.parametrize("lie", ["bound", "tilts", "no tilts"])
@pytest.mark.parametrize("name", ["line", "smooth", "nested"])
def test_a_bound_that_is_too_low(name, lie, tmp_path):
    slopes = (document := document_of(name))["slopes"]
    slopes["bounds"] = [[bound / 4 for bound in row] for row in slopes["bounds"]]
    for block in slopes["blocks"] if lie == "tilts" else ():
        block["tilts"] = [tilt / 4 for tilt in block["tilts"]]
    slopes["blocks"] *= lie != "no tilts"
    assert_refused(built(name).network, document, tmp_path, "slope")


def test_the_checker_takes_no_stray_on_trust(tmp_path):
    document = document_of("nested")
    for block in document["slopes"]["blocks"]:
        block["strays"] = [0] * len(block["strays"])
    path = tmp_path / "f.onnx"
    path.write_bytes(to_bytes(built("nested").network, {"epsnet": json.dumps(document)}))
    with pytest.raises(ProofError, match="slope"):
        epsnet.check(path)


def test_a_kink_that_is_one_float_off(tmp_path):
    first, last = built("kink").network.layers
    moved = Layer(first.weight, np.nextafter(first.bias, 1), "relu")
    assert_refused(Network([moved, last]), document_of("kink"), tmp_path, "slope")


def test_a_missed_tolerance_is_not_proved(tmp_path):
    document = document_of("line")
    document["slopes"]["tol"] = [[1e-3]]
    path = tmp_path / "f.onnx"
    path.write_bytes(to_bytes(built("line").network, {"epsnet": json.dumps(document)}))
    assert epsnet.load(path).status == "undecided"
    with pytest.raises(ProofError, match="misses slope_tol"):
        epsnet.check(path)


@pytest.mark.parametrize(
    "change",
    [
        {"bounds": [[0.1, 0.1]]},
        {"signs": []},
        {"splits": [[3, 0, 0.5]]},
        {"splits": [[0, 99, 0.5]]},
        {"blocks": [{"wire": 0, "strays": [], "tilts": []}]},
        {"signs": [1]},
    ],
)
def test_malformed_or_false_slopes(change, tmp_path):
    document = document_of("line")
    document["slopes"] |= change
    assert_refused(built("line").network, document, tmp_path)


def test_a_slope_in_a_fixed_variable(tmp_path):
    # The formula's slope in y is 5, and the network does not read y.
    document = document_of("fixed")
    document["slopes"] |= {"tol": [[0.1, 0.1]], "bounds": [[0.1, 0.1]]}
    assert_refused(built("fixed").network, document, tmp_path, "range is one point")


def test_slopes_say_nothing_of_a_model_with_a_gap(tmp_path):
    record = built("root")._record
    slopes = ask_slopes(record.certificate, ((9.0,),), (0,))
    text = write_record(record._replace(certificate=replace(record.certificate, slopes=slopes)))
    assert_refused(built("root").network, json.loads(text), tmp_path, "reduced exactly")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("rising", {"along": [["y", 1]]}),
        ("rising", {"along": [["x", -1]]}),
        ("rising", {"along": [["t", 1]]}),
        ("rising", {"bend": 1}),
        ("rising", {"side": 1}),
        ("convex", {"bend": -1}),
        ("convex", {"slope": 1}),
        ("convex", {"side": -1}),
    ],
)
def test_a_shape_that_the_network_lacks(name, change, tmp_path):
    document = document_of(name)
    document["problem"]["shape"] |= change
    assert_refused(built(name).network, document, tmp_path)


def test_a_shift_that_is_too_small(tmp_path):
    *layers, last = built("convex").network.layers
    network = Network([*layers, Layer(last.weight, last.bias / 2)])
    assert_refused(network, document_of("convex"), tmp_path, "stay above")


@pytest.mark.parametrize("told", [(), ((5.0,),)])
def test_a_builder_that_meets_another_slope_tol(told, monkeypatch):
    build = entrance.build
    monkeypatch.setattr(entrance, "build", lambda p, r: build(p, replace(r, slope_tols=told)))
    with pytest.raises(OutOfReachError) as caught:
        epsnet.approximate("x^2", UNIT, 0.05, slope_tol=0.01)
    assert (caught.value.best.status, caught.value.best.slope_tol) == ("undecided", 0.01)


def test_signs_prove_only_what_holds_on_a_grid():
    rng, box, proved = np.random.default_rng(0), np.array([[-1.0, 1.0]] * 2), set()
    grid = [Fraction(k, 2) for k in range(-2, 3)]
    for _ in range(300):
        sizes = [2, *rng.integers(1, 4, rng.integers(1, 4)), 1]
        network = Network(
            Layer(rng.integers(-1, 3, (b, a)), rng.integers(-1, 3, b), "relu" if b != 1 else None)
            for a, b in pairwise(sizes)
        )
        for slopes, bend in [((1, 0), 0), ((0, -1), 0), ((0, 0), 1), ((0, 0), -1)]:
            holds = signs.has_shape(network, box, slopes, bend)
            sides = [Interval.of(-1) | Interval.of(1)] * 2
            assert patterns.has_shape(network, sides, slopes, bend) == holds
            if holds:
                proved.add((slopes, bend))
                y = np.array([exact_outputs(network, x) for x in product(grid, grid)]).reshape(5, 5)
                assert all((slopes[i] * np.diff(y, axis=i) >= 0).all() for i in (0, 1))
                bends = [
                    np.diff(y, 2, 0),
                    np.diff(y, 2, 1),
                    y[2:, 2:] + y[:-2, :-2] - 2 * y[1:-1, 1:-1],
                ]
                assert all((bend * x >= 0).all() for x in bends)
    assert len(proved) == 4


def test_branches_are_cut_at_exact_fractions():
    (function,) = Problem("max(abs(x - 0.3), x^2/10) + abs(x^2 - 2)", {"x": (0, 2)}).targets
    assert [branch.start for branch in branches_of(function, 0, 2)] == [0, Fraction(3, 10)]
    # This is 1 except at one point, and an argument may rest at that point.
    (spike,) = Problem("sign(x)^2", {"x": (-1, 1)}).targets
    assert exact_polyline(spike, -1, 1) is None and len(exact_polyline(spike, 0.5, 1)) == 1


@pytest.mark.parametrize(
    ("kind", "shape", "has_slopes"),
    [("slopes", (), True), ("shapes", ("increasing in x", "above"), False)],
)
def test_saved_files_keep_their_proofs(kind, shape, has_slopes):
    path = Path(__file__).parents[1] / "samples" / f"format2_{kind}.onnx"
    text = read_chain(path)[1]["epsnet"]
    assert json.loads(write_record(read_record(text))) == json.loads(text)
    assert json.loads(text)["format"] == 2 and epsnet.load(path).status == "proved"
    checked = epsnet.check(path)
    assert (checked.shape, checked.slope_bound is not None) == (shape, has_slopes)

"""`slope_tol`: what is built, what is shown, and what is refused."""

import json
import pickle
import shlex
from fractions import Fraction

import numpy as np
import pytest
from exact_slopes import assert_slopes, chord_is_within

import epsnet
from epsnet import InputError, OutOfReachError
from epsnet.cli.main import run

UNIT, EVEN, PAIR = {"x": (0, 1)}, {"x": (-1, 1)}, {"x": (-1, 1), "y": (1, 2)}
JOBS = {
    "one variable": ("sin(3*x)", UNIT, 0.05, {}),
    "a steep end": ("x^1.5", UNIT, 0.05, {}),
    "a product": ("x*y", PAIR, 0.05, {}),
    "smooth units": ("exp(x)/y", PAIR, 0.01, {"activation": "tanh"}),
    "float32": ("exp(x)", UNIT, 0.005, {"dtype": "float32"}),
    "two outputs": (["x*y", "x^2"], PAIR, [0.1, {"x": 0.05}], {}),
    "an infinite slope left out": ("sqrt(x + 1) + y^2", PAIR, {"y": 0.05}, {}),
    "a kink": ("abs(x - 0.3)*exp(x)", UNIT, 0.05, {}),
    "kinks of other functions": ("abs(x^2 - 0.25) + max(sin(x), 0)", EVEN, 0.05, {}),
    "a slanted kink": ("abs(3*x - y + 0.1) + x^2", PAIR, 0.05, {}),
    "nested kinks": ("max(max(x, 0.3*y), z)", PAIR | {"z": (0, 1)}, 1e-9, {}),
    "a kink within the tolerance": ("max(x^2, y - 1)", PAIR, 5, {}),
    "a branch": ("where(x < 0.3, x^2, 0.09 + 2*(x - 0.3))", UNIT, 0.05, {}),
    "a table": ("interp(x, [0, 0.1, 0.45, 1], [0, 0.3, 0.2, 1.7])", UNIT, 1e-9, {}),
    "conditions": ("x*y", PAIR, 0.1, {"given": "x + y <= 2"}),
    "a shape": ("log(x + 1)", UNIT, 0.02, {"shape": "increasing, concave"}),
}


@pytest.mark.parametrize("name", JOBS)
def test_slopes_are_within_their_bounds(name, tmp_path):
    formula, box, slope_tol, options = JOBS[name]
    result = epsnet.approximate(formula, box, 0.01, slope_tol=slope_tol, **options)
    assert result.status == "proved" and result.slope_bound <= result.slope_tol
    assert assert_slopes(result)
    result.save(path := tmp_path / "f.onnx")
    assert epsnet.check(path).slope_bound == epsnet.load(path).slope_bound == result.slope_bound


def test_with_a_relative_tolerance():
    result = epsnet.approximate("exp(x)", UNIT, rtol=0.01, slope_tol=0.1)
    assert (result.status, result.rtol, result.slope_tol) == ("proved", 0.01, 0.1)
    assert assert_slopes(result)


def test_a_kink_at_a_decimal_is_followed_exactly():
    result = epsnet.approximate("abs(x - 0.3)", UNIT, 0.01, slope_tol=1e-9)
    # Between the nearest float and 3/10, a network that bent at the float would be off by 2.
    sliver = Fraction(3, 10) - Fraction(0.3)
    assert result.network.units == 2 and chord_is_within(result, [0.3], 0, sliver)


def test_one_layer_has_nearly_the_fewest_pieces():
    # A piece follows slopes that span 2*slope_tol at most, and those of x^2 span 2.
    result = epsnet.approximate("x^2", UNIT, 1, slope_tol=0.02, max_depth=1)
    assert 50 - 1 <= result.network.units <= 55


def test_the_figures_are_shown(tmp_path, capsys):
    line = f"approx x*y --on x=0:1 --on y=1:2 --tol 0.1 --slope-tol 0.2,y=0.1 -o {tmp_path}/f.onnx"
    assert run([*shlex.split(line), "--json"]) == 0
    document = json.loads(capsys.readouterr().out)
    result = epsnet.load(tmp_path / "f.onnx")
    (output,) = result.outputs
    assert output.slope_tols == document["outputs"][0]["slope_tols"] == {"x": 0.2, "y": 0.1}
    assert document["slope_bound"] == max(output.slope_bounds.values())
    result.report(tmp_path / "f.html")
    page = (tmp_path / "f.html").read_text(encoding="utf-8")
    for text in (str(result), str(epsnet.check(tmp_path / "f.onnx")), page):
        assert "for slope_tol 0.1 (proved), in y" in text
    assert pickle.loads(pickle.dumps(result)).outputs == result.outputs
    assert epsnet.approximate("x", UNIT, 0.1).slope_bound is None


@pytest.mark.parametrize(
    ("formula", "box", "options", "message"),
    [
        ("sqrt(x)", UNIT, {}, "Near x = 0 .* infinite slope"),
        ("abs(x^2 - 0.5)", UNIT, {}, "Near x = 0.7071.* jumps by 2.83"),
        ("max(x^2, y - 1)", PAIR, {}, "Near x = .*, y = .* kink"),
        ("abs(x)", EVEN, {"activation": "tanh"}, "Near x = 0 .* Only a ReLU"),
        ("root(z + exp(z) - x, z, -3, 3)", UNIT, {}, "cannot be proved for this model"),
        (lambda x: float(f"{x:.3f}"), UNIT, {}, "needs a formula"),
        (np.sin, UNIT, {"method": "sample"}, "needs a formula"),
        ("x^2", UNIT, {"widths": [4]}, "cannot go with widths"),
        ("x^2", UNIT, {"method": "fit"}, "cannot go with method='fit'"),
        ("x^2", UNIT, {"slope_tol": 0}, "positive, finite"),
        ("x^2", UNIT, {"slope_tol": True}, "positive, finite"),
        ("x^2", UNIT, {"slope_tol": {"t": 1}}, "not a variable"),
        ("x^2", UNIT, {"slope_tol": {}}, "no variable"),
        ("x*y", PAIR, {"slope_tol": [1, 2]}, "use names"),
    ],
)
def test_refusals_name_the_cause(formula, box, options, message):
    with pytest.raises(InputError, match=message):
        epsnet.approximate(formula, box, 0.01, **{"slope_tol": 0.05} | options)


def test_a_miss_is_undecided():
    with pytest.raises(OutOfReachError, match="max_units") as caught:
        epsnet.approximate("x^2", UNIT, 0.01, slope_tol=1e-3, max_units=8, max_depth=1)
    best = caught.value.best
    assert best.status == "undecided" and best.bound <= 0.01 and "(missed)" in str(best)
    assert assert_slopes(best)

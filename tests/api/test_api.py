import dataclasses
import json
import math
import pickle
import random
import subprocess
import sys
from fractions import Fraction

import numpy as np
import onnxruntime
import pytest

import epsnet
from epsnet import InputError, Layer, Network, OutOfReachError, OutsideBoxWarning, ProofError
from epsnet.api.results import least
from epsnet.api.results.approximation import Output
from epsnet.builders import entrance, planner
from epsnet.exporters.onnx.saving import save_network
from epsnet.importers.onnx.chain import read_chain

pytestmark = pytest.mark.filterwarnings("error::epsnet.OutsideBoxWarning")
BOX = {"x": (0.1, 0.7), "y": ("-pi", "pi/2")}


@pytest.fixture(scope="module")
def curve():
    return epsnet.approximate("exp(x)", {"x": (0.1, 0.7)}, 1e-3)


@pytest.fixture(scope="module")
def pair():
    return epsnet.approximate(["x*sin(y)", "x**2"], BOX, [2e-2, 1e-3])


@pytest.fixture(scope="module")
def relative():
    return epsnet.approximate("exp(x)", {"x": (-10, 10)}, rtol=0.02)


@pytest.fixture(scope="module")
def smooth():
    return epsnet.approximate("log(x)", {"x": (1, 3)}, 1e-3, activation="softplus", method="smooth")


@pytest.fixture(scope="module")
def fitted():
    return epsnet.approximate("sin(x)", {"x": (0, 3)}, widths=[3], activation="tanh")


@pytest.fixture(scope="module")
def shaped():
    shape = ["increasing", "concave"]
    return epsnet.approximate("log(x)", {"x": (1, 10)}, 0.02, shape=shape, through=[(1, 0)])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "f.onnx"


def test_importing_is_light_and_every_export_exists():
    code = "import sys, epsnet; sys.exit('numpy' in sys.modules or 'numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert all(getattr(epsnet, name) for name in dir(epsnet))
    assert not hasattr(epsnet, "approximat")


def test_figures_hold_on_samples(pair):
    x, y = np.random.default_rng(0).uniform([0.1, -np.pi], [0.7, np.pi / 2], (5000, 2)).T
    errors = np.abs(pair(x=x, y=y) - np.c_[x * np.sin(y), x**2]).max(axis=0)
    for output, error, tol in zip(pair.outputs, errors, [2e-2, 1e-3], strict=True):
        assert error <= output.bound + output.rounding <= output.tol == tol
    assert (pair.status, pair.tol, pair.bound) == ("proved", 2e-2, pair.outputs[0].bound)
    assert pair.rounding == max(output.rounding for output in pair.outputs)
    assert pair.formulas == ("x*sin(y)", "x**2")
    assert pair.box == {"x": (0.1, 0.7), "y": (-math.pi, math.pi / 2)}


@pytest.mark.parametrize(
    ("bound", "rounding", "status"),
    [
        (0.75, 0.25, "proved"),
        (1.0, 1e-30, "undecided"),
        (math.inf, 0.0, "undecided"),
        (0.0, math.nan, "undecided"),
    ],
)
def test_status_is_exact(bound, rounding, status):
    assert Output("x", bound, rounding, 1.0).status == status


def test_results_are_immutable_and_pickle(pair):
    with pytest.raises(dataclasses.FrozenInstanceError):
        pair.bound = 0.0
    with pytest.raises(TypeError):
        pair.box["x"] = (0, 9)
    copy = pickle.loads(pickle.dumps(pair))
    assert (copy.network, copy.outputs, copy.box) == (pair.network, pair.outputs, pair.box)


def test_summaries(curve, pair):
    verdict, *lines, _ = str(curve).splitlines()
    rows = dict(line.split(maxsplit=1) for line in lines)
    assert verdict.startswith("Proved")
    assert Fraction(curve.bound) <= Fraction(rows["bound"]) <= Fraction("1e-3")
    assert (rows["box"], rows["units"]) == ("x=0.1:0.7", str(curve.network.units))
    assert "output 1   x**2" in str(pair)
    assert repr(pair).startswith("<Approximation proved: bound ")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"activation": "rleu"}, "Did you mean 'relu'"),
        ({"activation": "gelu"}, "or 'softplus', not 'gelu'"),
        ({"effort": "hi"}, "Did you mean 'high'"),
        ({"effort": 2}, "'normal' or 'high'"),
        ({"dtype": np.float16}, "dtype must be"),
        ({"dtype": np.floating}, "dtype must be"),
        ({"dtype": None}, "dtype must be"),
        ({"max_depth": -1}, "max_depth must be a whole number, at least 0"),
        ({"max_depth": True}, "max_depth"),
        ({"max_units": 2.5}, "max_units"),
        ({"max_units": math.inf}, "max_units"),
        ({"seed": "7"}, "seed"),
        ({"tol": 0}, "positive"),
        ({"tol": [1, 2]}, "2 values"),
        ({"tol": None}, "Give tol"),
        ({"tol": math.inf, "widths": [2]}, "finite"),
        ({"tol": -1, "rtol": 0.1}, "at least 0"),
        ({"rtol": 1}, "below 1"),
        ({"rtol": math.nan}, "rtol must be"),
        ({"rtol": "some"}, "rtol must be a number"),
        ({"rtol": [0.1, 0.2]}, "rtol has 2 values"),
        ({"method": "spline"}, "Did you mean 'splines'"),
        ({"method": "smooth"}, "needs a smooth activation"),
        ({"method": "splines", "activation": "tanh"}, "builds ReLU"),
        ({"method": "deep", "activation": "softplus"}, "builds ReLU"),
        ({"widths": 16}, "as in .16, 16."),
        ({"widths": []}, "each layer's units"),
        ({"widths": [4, 0]}, "at least 1"),
        ({"widths": [4], "method": "deep"}, "is fitted"),
        ({"widths": [4, 4], "max_depth": 1}, "more than max_depth = 1"),
        ({"widths": [4, 4], "max_units": 7}, "8 units, more than max_units = 7"),
        ({"shape": "increasing", "activation": "tanh"}, "cannot go with activation='tanh'"),
        ({"shape": "convex", "widths": [4]}, "cannot go with widths"),
        ({"through": [0.5], "method": "deep"}, "cannot go with method='deep'"),
        ({"shape": "incraesing"}, "increasing"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        epsnet.approximate("x", {"x": (0, 1)}, **{"tol": 0.1} | options)


def test_options_as_numpy_users_write_them():
    result = epsnet.approximate(
        np.exp, {"x": (0, 1)}, 0.1, activation="ReLU", dtype=np.float32, max_units=1e3
    )
    assert result.network.dtype == np.float32


@pytest.mark.parametrize("raises", [True, False])
def test_a_miss_is_never_returned(raises, monkeypatch, path):
    build = planner.build

    def coarse(problem, request):
        built = build(problem, dataclasses.replace(request, tolerances=(0.1,)))
        if raises:
            raise OutOfReachError("Raise max_units.", built)
        return built

    monkeypatch.setattr(planner, "build", coarse)
    with pytest.raises(OutOfReachError) as caught:
        epsnet.approximate("x**2", {"x": (0, 2)}, 1e-6)
    best = caught.value.best
    assert (best.status, best.tol) == ("undecided", 1e-6)
    assert "misses the tolerance" in str(best)
    best.save(path)
    assert epsnet.load(path).status == "undecided"


def test_shapes(curve, pair):
    assert isinstance(curve(0.5), float) and curve(0.5) == curve(x=0.5) == curve.network(0.5)
    column = np.full((3, 1), 0.5)
    assert (curve(column).shape, curve(x=column).shape, curve([]).shape) == ((3,), (3, 1), (0,))
    assert pair([0.5, 1]).tolist() == pair(y=1, x=0.5).tolist()
    assert pair(x=column, y=[0, 1]).shape == (3, 2, 2)


@pytest.mark.parametrize(
    ("points", "named", "message"),
    [
        (None, {"x": 0.5}, "value for y"),
        (None, {"x": 0.5, "z": 1}, "no variable z"),
        (None, {"x": [0.5] * 2, "y": [0] * 3}, "broadcast"),
        (None, {"x": "0.5", "y": 0}, "real numbers"),
        ([0.5, 1], {"x": 0.5}, "not both"),
        ([0.5, 1, 2], {}, "2 coordinates"),
    ],
)
def test_bad_points(pair, points, named, message):
    with pytest.raises(InputError, match=message):
        pair(points, **named)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_floats_nearest_the_ends_are_inside(pair, dtype):
    assert pair(np.array([[0.1, -np.pi], [0.7, np.pi / 2]], dtype)).shape == (2, 2)


@pytest.mark.parametrize("x", [np.nextafter(0.1, 0), np.nextafter(0.7, 1), 5.0, np.nan])
def test_outside_the_box_warns(curve, x):
    with pytest.warns(OutsideBoxWarning, match="proof does not cover") as caught:
        values = curve([0.5, x])
    assert caught[0].filename == __file__
    np.testing.assert_array_equal(values, curve.network([0.5, x]))


def test_save_and_load(pair, path):
    pair.save(path)
    loaded = epsnet.load(path)
    assert (loaded.network, loaded.box, loaded.status) == (pair.network, pair.box, "proved")
    assert [each.bound for each in loaded.outputs] == pytest.approx(
        [each.bound for each in pair.outputs], rel=1e-9
    )
    session, points = onnxruntime.InferenceSession(path), np.array([[0.3, 1.0]])
    (values,) = session.run(None, {session.get_inputs()[0].name: points})
    assert np.abs(values - pair(points)).max() <= 2 * pair.rounding


def test_the_same_input_gives_the_same_bytes(pair, tmp_path):
    pair.save(tmp_path / "a")
    epsnet.approximate(pair.formulas, BOX, [2e-2, 1e-3]).save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_omlt_bounds_lie_inside_the_box(path):
    epsnet.approximate("x+y", {"x": (0.3, 0.4), "y": (0.1, 0.1)}, 1e-3).save(path)
    x, y = json.loads(path.with_name("f.onnx.bounds.json").read_text())
    assert (x["lower_bound"], x["upper_bound"]) == (np.nextafter(0.3, 1), np.nextafter(0.4, 0))
    assert y["lower_bound"] == y["upper_bound"] == 0.1


def stored(result, path):
    result.save(path)
    return json.loads(read_chain(path)[1]["epsnet"])


def load_with(path, network, document):
    save_network(path, network, {"epsnet": json.dumps(document)}, [(0, 1)] * network.inputs)
    return epsnet.load(path)


@pytest.mark.parametrize("key", ["bounds", "roundings"])
def test_stored_figures_are_not_trusted(curve, path, key):
    document = stored(curve, path)
    (figure,) = document[key]
    for factor in (100, 1 - 1e-10):
        loaded = load_with(path, curve.network, document | {key: [figure * factor]})
        assert loaded.outputs == curve.outputs
    with pytest.raises(ProofError, match=f"f.onnx.*states a {key[:-1]}"):
        load_with(path, curve.network, document | {key: [figure * (1 - 1e-8)]})


def test_other_weights_or_another_problem_are_refused(curve, path):
    document = stored(curve, path)
    *layers, last = curve.network.layers
    with pytest.raises(ProofError):
        load_with(path, Network([*layers, Layer(last.weight, last.bias + 1e-4)]), document)
    for change in ({"formulas": ["exp(x)+1"]}, {"box": [{"name": "x", "lo": "0", "hi": "1"}]}):
        with pytest.raises(ProofError):
            load_with(path, curve.network, document | {"problem": document["problem"] | change})


def leaves(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield from leaves(value[key]) if isinstance(value[key], dict | list) else [(value, key)]


def test_a_damaged_proof_is_refused_or_still_true(pair, path):
    rng, document = random.Random(0), stored(pair, path)
    others = {int: [0, 1, 2, 3, 7], float: [0.0, -1.0, 1e300], str: ["0", "-1", "1/2", "log"]}
    others[bool] = [False]
    # Each part is damaged as often, since the splits far outnumber the rest.
    parts = [part for part in document["proof"].values() if isinstance(part, list)]
    places = [rng.choice(list(leaves(parts[turn % len(parts)]))) for turn in range(60)]
    refused = 0
    for at, key in places:
        original, at[key] = at[key], rng.choice(others[type(at[key])])
        try:
            assert load_with(path, pair.network, document).bound <= pair.bound * (1 + 1e-9)
        except (ProofError, InputError):
            refused += 1
        at[key] = original
    assert refused >= 30


def test_files_that_are_not_approximations(curve, path):
    with pytest.raises(InputError, match="Cannot read"):
        epsnet.load(path)
    save_network(path, curve.network, {}, [(0, 1)])
    with pytest.raises(InputError, match="no epsnet metadata"):
        epsnet.load(path)
    for use in (epsnet.load, curve.save):
        with pytest.raises(InputError, match="name of a file"):
            use(None)


@pytest.mark.parametrize(
    ("name", "method"), [("smooth", "smooth"), ("fitted", "fit"), ("shaped", "splines")]
)
def test_every_kind_of_result_survives_a_file_and_a_pickle(name, method, request, path):
    result = request.getfixturevalue(name)
    result.save(path)
    for copy in (epsnet.load(path), pickle.loads(pickle.dumps(result))):
        assert (copy.status, copy.method, copy.tol) == ("proved", method, result.tol)
        assert (copy.shape, copy.through) == (result.shape, result.through)
        assert copy.bound == pytest.approx(result.bound, rel=1e-9)
    assert f"method     {method}" in str(result)


def test_rtol_holds_on_samples(relative):
    x, (output,) = np.linspace(-10, 10, 20_001), relative.outputs
    assert np.abs(relative(x) / np.exp(x) - 1).max() / 0.02 <= output.share <= 1
    assert (relative.status, relative.tol, relative.rtol) == ("proved", 0, 0.02)
    assert 1 < np.abs(relative(x) - np.exp(x)).max() <= relative.bound + relative.rounding
    assert "tol + rtol*|f| on the whole box" in str(relative)


def test_each_output_has_its_own_rtol():
    job = ["exp(x)", "x**2"], {"x": (-3, 3)}
    first, second = epsnet.approximate(*job, [0, 0.1], rtol=[0.05, 0]).outputs
    assert (first.rtol, second.rtol) == (0.05, 0) and second.bound <= 0.1
    with pytest.raises(InputError, match="both 0 for output 1"):
        epsnet.approximate(*job, rtol=[0.05, 0])


@pytest.mark.parametrize(
    ("share", "status"), [(1.0, "proved"), (1 + 2**-52, "undecided"), (math.nan, "undecided")]
)
def test_with_rtol_the_share_decides(share, status):
    assert Output("x", 5.0, 0.0, 1.0, 0.1, share).status == status


@pytest.mark.parametrize(
    ("asked", "built"),
    [
        ({"rtol": 1e-6}, {"rtols": (0.1,)}),
        ({"rtol": 1e-6}, {"rtols": (), "tolerances": (0.1,)}),
        ({"tol": 1e-6}, {"rtols": (0.1,)}),
        ({"tol": 0.1, "shape": "above"}, {"shape": None}),
    ],
)
def test_a_builder_that_meets_another_request_is_not_believed(asked, built, monkeypatch):
    build = entrance.build
    monkeypatch.setattr(entrance, "build", lambda p, r: build(p, dataclasses.replace(r, **built)))
    with pytest.raises(OutOfReachError) as caught:
        epsnet.approximate("exp(x)", {"x": (0, 2)}, **asked)
    best = caught.value.best
    assert best.shape == () and (best.status == "undecided" or "shape" in asked)


def test_a_stored_share_is_not_trusted(relative, path):
    document = stored(relative, path)
    (share,), problem = document["shares"], document["problem"]
    loaded = load_with(path, relative.network, document | {"shares": [50.0]})
    assert (loaded.outputs, loaded.method) == (relative.outputs, relative.method)
    for change in ({"shares": [share * 0.999]}, {"problem": problem | {"rtol": [0.019]}}):
        with pytest.raises(ProofError, match="states a share"):
            load_with(path, relative.network, document | change)
    honest = {"shares": [50.0], "problem": problem | {"rtol": [0.01]}}
    assert load_with(path, relative.network, document | honest).status == "undecided"


def test_stored_ranges_are_not_trusted(smooth, path):
    document = stored(smooth, path)
    (block,) = [wire for wire in document["proof"]["wires"] if "ranges" in wire]
    block["ranges"] = [[0, 0, 0, 0]] * len(block["ranges"])
    assert stored(load_with(path, smooth.network, document), path) == stored(smooth, path)


def test_the_figures_of_a_fitted_network_are_not_trusted(fitted, path):
    document = stored(fitted, path)
    assert document["proof"] == {"kind": "subdivision"}
    *layers, last = fitted.network.layers
    moved = Network([*layers, Layer(last.weight, last.bias + fitted.bound)])
    for network, change in [
        (fitted.network, {"bounds": [fitted.bound / 2]}),
        (fitted.network, {"roundings": [0.0]}),
        (fitted.network, {"problem": document["problem"] | {"formulas": ["cos(x)"]}}),
        (moved, {}),
    ]:
        with pytest.raises(ProofError):
            load_with(path, network, document | change)


@pytest.mark.parametrize(
    "change", [{"slope": -1}, {"bend": 1}, {"side": 1}, {"side": -1}, {"through": [["1", "1e-3"]]}]
)
def test_a_stored_shape_is_not_trusted(shaped, path, change):
    document = stored(shaped, path)
    document["problem"]["shape"] |= change
    with pytest.raises(ProofError):
        load_with(path, shaped.network, document)


def test_the_summary_names_what_is_proved_of_the_shape(shaped, curve):
    assert (shaped.shape, shaped.through) == (("increasing", "concave"), (("1", "0"),))
    assert "increasing, concave (proved)" in str(shaped) and "(1, 0) (proved," in str(shaped)
    assert (curve.shape, curve.through, curve.rtol) == ((), (), 0)


def test_widths_without_tol_state_what_was_reached(fitted):
    reached = Fraction(fitted.bound) + Fraction(fitted.rounding)
    assert list(fitted.network.widths) == [3]
    assert reached <= Fraction(fitted.tol) <= reached * Fraction("1.011")
    with pytest.raises(OutOfReachError) as caught:
        epsnet.approximate("sin(x)", {"x": (0, 3)}, 1e-6, widths=[2])
    assert (caught.value.best.status, caught.value.best.tol) == ("undecided", 1e-6)


def test_float64_softplus_comes_with_a_warning(smooth, curve):
    assert "onnxruntime has no float64 Softplus" in str(smooth)
    assert "onnxruntime" not in str(curve)


def test_the_lower_bound_stands_beside_the_size(smooth, monkeypatch):
    calls, least_size = [], least.least_size
    monkeypatch.setattr(least, "least_size", lambda *a, **k: calls.append(a) or least_size(*a, **k))
    # 12 pieces are needed, which have 11 kinks.
    result = epsnet.approximate("x**2", {"x": (0, 1)}, 1e-3, max_depth=1)
    calls.clear()
    note = f"{result.network.units} units; no one-layer ReLU network does it with fewer than 11."
    assert note in str(result) and result.least_units == 11 and len(calls) == 1
    for other in (smooth, epsnet.approximate("2*x", {"x": (0, 1)}, 1e-3)):
        assert other.least_units is None and "fewer" not in str(other)


def test_tradeoff(tmp_path):
    job = "x**2", {"x": (0, 1)}
    table = epsnet.tradeoff(*job, [1e-2, 1e-5], [1, None], max_units=101, method="deep")
    cells = [(row.tol, row.max_depth) for row in table.rows]
    assert cells == [(1e-2, 1), (1e-2, None), (1e-5, 1), (1e-5, None)]
    *_, refused, deep = table.rows
    assert refused.units is None and "max_units" in refused.reason and refused.least_units > 101
    alone = epsnet.approximate(*job, 1e-5, max_units=101, method="deep")
    assert (deep.units, deep.bound, deep.method) == (alone.network.units, alone.bound, "deep")
    assert all(row.least_units <= row.units for row in table.rows if row is not refused)
    assert "out of reach [1]" in str(table).splitlines()[3]
    lines = table.plot(tmp_path / "sizes.png").axes[0].lines
    assert [line.get_linestyle() for line in lines] == ["-", "--"] * 2
    assert [line.get_ydata()[0] for line in lines[2:]] == [deep.units, deep.least_units]
    assert (tmp_path / "sizes.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("formula", "units"), [("2*x", 0), ("x**2", None)])
def test_a_tradeoff_with_no_units_to_draw(formula, units, tmp_path):
    table = epsnet.tradeoff(formula, {"x": (0, 1)}, 1e-3, 0)
    table.plot(tmp_path / "sizes.svg")
    assert [(row.units, row.least_units) for row in table.rows] == [(units, None)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tols": []}, "tols is empty"),
        ({"tols": [0.1, 0]}, "positive"),
        ({"depths": [1, -1]}, "Each depth"),
        ({"max_depth": 2}, "Give depths"),
        ({"widths": [2]}, "no option widths"),
        ({"efort": "high"}, "no option efort"),
        ({"method": "smooth"}, "smooth activation"),
        ({"target": "1/x"}, "x = 0"),
    ],
)
def test_bad_input_to_tradeoff_is_an_error_and_not_a_row(options, message):
    with pytest.raises(InputError, match=message):
        epsnet.tradeoff(**{"target": "x", "box": {"x": (0, 1)}, "tols": [0.1]} | options)


@pytest.mark.parametrize("tol", [True, [np.True_]])
def test_a_truth_value_is_no_tolerance(tol):
    with pytest.raises(epsnet.InputError, match="must be a number"):
        epsnet.approximate("x", {"x": (0, 1)}, tol)

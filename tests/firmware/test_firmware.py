"""Programs in integers and in floats, as their users build, compile and run them."""

import json
import re
import shlex
import subprocess

import numpy as np
import pytest
from compiled import assert_keeps_its_promise, assert_within_figures, compiled

import epsnet
from epsnet import InputError, OutOfReachError
from epsnet.cli.main import run

THERMISTOR = "1/(1/298.15 + log(n/(4096 - n))/3950) - 273.15", {"n": (100, 4000)}
DEW_POINT = (
    "243.12/(17.62/(log(rh/100) + 17.62*T/(243.12 + T)) - 1)",
    {"T": (-20, 50), "rh": (5, 100)},
)
SQUARE = dict.fromkeys("xy", (-1, 2))
CASES = {
    "thermistor": (*THERMISTOR, 0.05),
    "a pole that cancels on a curve": (*DEW_POINT, 0.05),
    "a steep end": ("sqrt(x)", {"x": (0, 1)}, 1e-3),
    "three outputs": (["x*y", "x + y/3", "3"], SQUARE, 1e-3),
    "kinks": ("abs(x - 0.3) + max(x, y)", SQUARE, 1e-4),
    "far scales": ("x*y", {"x": (1e6, 1e7), "y": (1e-9, 1e-8)}, 1e-5),
    "a thousand periods": ("cos(x)", {"x": (0, 6000)}, 2e-2),
}


@pytest.fixture(scope="module")
def sensor():
    return epsnet.approximate(
        *THERMISTOR, 0.01, use="fixed", input_shifts=0, output_shifts="Q16.16"
    )


@pytest.mark.parametrize("form", [{"use": "fixed"}, {"use": "c", "dtype": "float32"}], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_the_c_keeps_its_bound(name, form, tmp_path):
    result = epsnet.approximate(*CASES[name], **form)
    assert result.bound + result.rounding <= result.tol and result.flash_bytes < 4000
    assert_keeps_its_promise(result, tmp_path)
    assert epsnet.check(tmp_path / "f.c").bound == result.bound


def test_wide_products_reach_seven_digits(tmp_path):
    result = epsnet.approximate("sin(x)", {"x": (0, 3)}, 1e-7, use="fixed")
    assert_keeps_its_promise(result, tmp_path)


def test_every_count_of_a_converter(sensor, tmp_path):
    assert (sensor.input_shifts, sensor.output_shifts) == ((0,), (16,))
    counts = np.arange(4096)[:, None]
    outputs = compiled(sensor, tmp_path)(counts)
    assert_within_figures(sensor, counts[100:4001].astype(float), outputs[100:4001])
    assert set(outputs[:101].flat) == {outputs[100, 0]} and set(outputs[4000:].flat) == {
        outputs[4000, 0]
    }


def test_integer_c_needs_nothing(sensor, tmp_path):
    sensor.save(tmp_path / "f.c")
    subprocess.run(["gcc", "-Os", "-ffreestanding", "-c", "f.c"], cwd=tmp_path, check=True)
    assert not subprocess.check_output(["nm", "-u", "f.o"], cwd=tmp_path)
    assert not re.search(r"float|double", (tmp_path / "f.c").read_text())


def test_a_relative_tolerance_and_a_condition(tmp_path):
    x = np.linspace(-3, 3, 5001)
    result = epsnet.approximate("exp(x)", {"x": (-3, 3)}, rtol=1e-3, use="fixed")
    assert abs(result(x) / np.exp(x) - 1).max() <= 1e-3
    result.save(tmp_path / "a.c")
    assert epsnet.check(tmp_path / "a.c").outputs[0].share <= 1
    result = epsnet.approximate("sqrt(x - y)", SQUARE, 1e-2, given="x >= y", use="fixed")
    result.save(tmp_path / "b.c")
    assert (
        epsnet.load(tmp_path / "b.c").given == result.given == epsnet.check(tmp_path / "b.c").given
    )


def test_a_refusal_names_a_tolerance_that_can_be_met():
    with pytest.raises(OutOfReachError, match="32-bit") as refusal:
        epsnet.approximate("exp(x)", {"x": (0, 3)}, 1e-11, use="fixed")
    tol = float(re.search(r"A tol of (\S+) can", str(refusal.value))[1])
    assert tol < 1e-5 and epsnet.approximate("exp(x)", {"x": (0, 3)}, tol, use="fixed").bound < tol


@pytest.mark.parametrize(
    ("end", "form"),
    [(1e100, {"use": "fixed"}), (1e150, {"use": "c"}), (1e19, {"use": "c", "dtype": "float32"})],
)
def test_numbers_that_no_file_can_hold_are_refused(end, form):
    with pytest.raises(OutOfReachError):
        epsnet.approximate("x^2", {"x": (0, end)}, end**2 / 1000, **form)


def test_ends_that_are_not_codes():
    result = epsnet.approximate(
        "x^2", {"x": (0.5, 9.5)}, 0.1, use="fixed", input_shifts=np.array(0)
    )
    assert "1 to 9, taken as exact" in str(result)
    assert result([[0], [10]]).tolist() == result([[1], [9]]).tolist()


def test_odd_points():
    result = epsnet.approximate("x*y", SQUARE, 0.1, use="fixed")
    assert result(np.zeros((0, 2))).shape == (0,) and result.run(np.zeros((0, 2))).shape == (0, 1)
    assert result([1e308, 1]) == result([2, 1])
    with pytest.raises(InputError, match="NaN"):
        result([np.nan, 1])


def test_a_path_must_end_in_c(sensor, tmp_path):
    with pytest.raises(InputError, match="must end in"):
        sensor.save(f"{tmp_path}/f.c/.")


def test_a_flash_budget_buys_size_with_time():
    job = "x*y", {"x": (1, 9), "y": (0, 1)}, 1e-2
    plain = epsnet.approximate(*job, use="fixed")
    small = epsnet.approximate(*job, use="fixed", max_bytes=plain.flash_bytes - 1)
    assert small.flash_bytes < plain.flash_bytes and small.operations > plain.operations
    with pytest.raises(OutOfReachError, match=f"{small.flash_bytes} bytes"):
        epsnet.approximate(*job, use="fixed", max_bytes=50)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"use": "fixed", "input_shifts": 25}, "shift of 19 or less"),
        ({"use": "fixed", "output_shifts": 2}, "too coarse"),
        ({"use": "fixed", "output_shifts": 28}, "holds at most"),
        ({"use": "fixed", "input_shifts": {"m": 0}}, "only n"),
        ({"use": "fixed", "input_shifts": "many"}, "bits after"),
        ({"use": "c", "input_shifts": 0}, "use='fixed'"),
        ({"use": "fixed", "dtype": "float32"}, "a dtype"),
        ({"max_bytes": 500}, "max_units"),
        ({"use": "fixed", "activation": "tanh"}, "activation"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(InputError, match=cause):
        epsnet.approximate(*THERMISTOR, 0.01, **options)


def test_calls_that_need_a_network_say_so(sensor, tmp_path):
    source = sensor.save(tmp_path / "f.c")[0]
    for call in (
        lambda: epsnet.export(sensor, tmp_path / "g.c"),
        lambda: epsnet.inspect(source),
        lambda: epsnet.tradeoff("x^2", {"x": (0, 1)}, 0.1, use="fixed"),
    ):
        with pytest.raises(InputError, match="program"):
            call()


def test_names_stay_harmless(tmp_path):
    result = epsnet.approximate(
        "int*y + θ^2", dict.fromkeys(["int", "y", "θ"], (0, 1)), 0.1, use="fixed"
    )
    for name in ("main", "2 #error x", "int", "sin"):
        source, header, _ = result.save(tmp_path / f"{name}.c")
        subprocess.run(["gcc", "-Wall", "-Werror", "-fsyntax-only", source, header], check=True)
        assert epsnet.check(source).bound == result.bound


def test_a_header_of_the_users_own_is_kept(sensor, tmp_path):
    (tmp_path / "f.h").write_text("int mine;")
    with pytest.raises(InputError, match="did not write"):
        sensor.save(tmp_path / "f.c")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["int mine;"]


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    job = "approx x*y --on x=0:255 --on y=0:1 --tol 0.01 --for fixed --input-shift x=0"
    assert run(shlex.split(f"{job} --output-shift q16.16 -o gain.c --json")) == 0
    said = json.loads(capsys.readouterr().out)
    assert (said["input_shifts"][0], said["output_shifts"], said["function"]) == (0, [16], "gain")
    assert said["files"] == ["gain.c", "gain.h", "gain.proof.json"]
    assert (run(["check", "gain.c"]), run(["check", "gain.h"])) == (0, 2)
    assert "x is covered only where it is x[0] * 2^0" in capsys.readouterr().out
    assert run(shlex.split(f"{job} -o gain.onnx")) == run(["report", "gain.c", "-o", "a.html"]) == 2

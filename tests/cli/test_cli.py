import dataclasses
import json
import logging
import os
import shlex
import signal
import subprocess
import sys
import time

import pytest

import epsnet
from epsnet.builders import planner
from epsnet.cli import progress
from epsnet.cli.main import run
from epsnet.cli.ranges import read_ranges

JOB = "approx x^2 --on x=0:1 --tol 0.01"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EPSNET_DEBUG", raising=False)


@pytest.fixture
def command(capsys):
    def call(line):
        return run(shlex.split(line)), *capsys.readouterr()

    return call


def process(line, *flags, **environment):
    words = [sys.executable, *flags, "-m", "epsnet", *shlex.split(line)]
    pipe = subprocess.PIPE
    return subprocess.Popen(words, stdout=pipe, stderr=pipe, env=os.environ | environment)


def test_approx_prints_its_figures_and_saves(command):
    status, out, _ = command(f"{JOB} -o f.onnx --plot f.svg")
    assert status == 0
    assert str(epsnet.load("f.onnx")) in out
    assert all(word in out for word in ("bound", "rounding", "units", "depth", "parameters"))
    assert sorted(os.listdir()) == ["f.onnx", "f.onnx.bounds.json", "f.svg"]


def test_json(command):
    status, out, _ = command("approx x^2 'sin(x)' --on x=0:1 --tol 0.1 --tol 1e-3 --json -o=f")
    document, loaded = json.loads(out), epsnet.load("f")
    assert (status, document["status"], document["file"]) == (0, "proved", "f")
    assert (document["bound"], document["units"]) == (loaded.bound, loaded.network.units)
    assert [each["tol"] for each in document["outputs"]] == [0.1, 1e-3]


def test_options_reach_the_builder(command, monkeypatch):
    build, seen = planner.build, []
    monkeypatch.setattr(planner, "build", lambda p, r: seen.append(r) or build(p, r))
    command(f"{JOB} --max-depth 3 --max-units=50 --dtype float32 --effort high --seed 4")
    (request,) = seen
    assert (request.tolerances, request.max_depth, request.max_units) == ((0.01,), 3, 50)
    assert (request.dtype, request.effort, request.seed) == ("float32", "high", 4)


def test_rtol_needs_no_tol(command):
    status, out, _ = command("approx 'exp(x)' --on x=-5:5 --rtol 0.05 --max-depth 1 --json")
    document = json.loads(out)
    assert (status, document["tol"], document["rtol"]) == (0, 0, 0.05)
    assert document["share"] == document["outputs"][0]["share"] <= 1 < document["bound"]
    assert document["method"] == "splines" and document["least_units"] <= document["units"]


def test_widths_need_no_tol(command):
    status, out, _ = command("approx x^2 --on x=0:1 --widths 2,2 --activation softplus --json")
    document = json.loads(out)
    assert (status, document["method"], document["units"], document["depth"]) == (0, "fit", 4, 2)
    assert document["least_units"] is None and "Softplus" in document["warnings"][0]


def test_shape_and_points(command):
    words = "--shape increasing,convex --through -1,1/2 --through 'min(0,1)' --json"
    status, out, _ = command(f"approx 2^x --on x=-1:1 --tol 0.02 {words}")
    document = json.loads(out)
    assert (status, document["shape"]) == (0, ["increasing", "convex"])
    assert document["through"][0] == ["-1", "1/2"] and len(document["through"]) == 2


def test_tradeoff(command):
    job = "tradeoff -x^2 --on x=0:1 --tol 1e-2 --tol 1e-3"
    status, out, _ = command(f"{job} --max-depth 1 --max-depth any --plot t.svg --json")
    rows = json.loads(out)["rows"]
    assert (status, os.listdir()) == (0, ["t.svg"])
    assert [row["max_depth"] for row in rows] == [1, None] * 2
    assert all(row["least_units"] <= row["units"] and row["bound"] <= row["tol"] for row in rows)
    status, out, _ = command(f"{job} --max-depth 0")
    assert (status, out.count("out of reach [")) == (1, 2)
    assert command(f"{job} --max-depth deep")[0] == 2


@pytest.mark.parametrize(
    ("words", "formulas"),
    [
        ("-x^2 --on x=-1:1", ["-x^2"]),
        ("--on x=0:1 -x 2 -3 -pi", ["-x", "2", "-3", "-pi"]),
        ("-o*x -h*x --on o=1:1 x=0:1 h=2:2", ["-o*x", "-h*x"]),
        ("-h -o --on 'h=0:1 o=0:1' -o f.onnx", ["-h", "-o"]),
        ("-tol -t --on=tol=0:1 --on t=0:1", ["-tol", "-t"]),
        ("--on x=0:1 'y = x' -of.onnx", ["y = x"]),
        ("--on x=0:1 -- --x", ["--x"]),
    ],
)
def test_formulas_are_told_from_options(command, words, formulas):
    status, out, _ = command(f"approx --json --tol 0.1 {words}")
    assert status == 0, out
    assert [each["formula"] for each in json.loads(out)["outputs"]] == formulas


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("x=-pi:pi", ("-pi", "pi")),
        (" x = 0 : 1 ", ("0", "1")),
        ("x=0.5..1.5", ("0.5", "1.5")),
        ("x=[0, 1]", ("0", "1")),
        ("x in (0,1)", ("0", "1")),
        ("x∈[0:1]", ("0", "1")),
        ("x=-1,1", ("-1", "1")),
        ("x=(1+2):(3+4)", ("(1+2)", "(3+4)")),
        ("x=min(0,1),max(2,3)", ("min(0,1)", "max(2,3)")),
    ],
)
def test_ranges(text, ends):
    assert read_ranges([text]) == {"x": ends}


@pytest.mark.parametrize("text", ["y=0:1 x=2:3", "y=0,1,x=2,3", "y = [0,1]; x = [2,3];"])
def test_several_ranges_in_one_string(text):
    assert list(read_ranges([text]).items()) == [("y", ("0", "1")), ("x", ("2", "3"))]


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("--on 0:1", "NAME=LO:HI"),
        ("--on y=2", "y=2:2"),
        ("--on y=0:", "both ends"),
        ("--on y=0:0.1:1", "no step"),
        ("--on y=0,5:1,5", "not a comma"),
        ("--on y=0,5,1", "not a comma"),
        ("--on y=0...1", "Three dots"),
        ("--on x=0:2", "x twice"),
        ("--on '[red]y[/x]=0:1'", "[red]y[/x]"),
        ("--on y=\x1b", r"\x1b"),
        ("--max-dept 2", "--max-depth"),
        ("-tol 2", "Did you mean --tol"),
        ("-t 2", "Did you mean --tol"),
        ("--max-depth -1", "--max-depth must be"),
        ("--tol much", "Invalid value for '--tol'"),
        ("--effort hi", "Did you mean 'high'"),
        ("--widths 4x4", "as in 16,16"),
        ("--widths 4,4 --max-depth 1", "more than --max-depth = 1"),
        ("--method smooth", "Add --activation tanh"),
        ("--through 0,0,1", "X or X,Y"),
        ("--shape convex --activation tanh", "only for ReLU"),
        ("--plot", "--plot needs a value"),
        ("-o --seed 1", "-o needs a value"),
        ("-o ''", "name of a file"),
        ("-o missing/f.onnx", "no folder"),
        ("--plot missing/f.png", "no folder"),
        ("--plot f.txt", ".png"),
        ("--plot f.png -o f.png", "a file each"),
    ],
)
def test_bad_input_is_refused_before_any_work(command, monkeypatch, words, says):
    monkeypatch.setattr(planner, "build", None)
    status, out, err = command(f"{JOB} {words}")
    assert (status, out, os.listdir()) == (2, "", [])
    assert says in err


@pytest.mark.parametrize(
    ("words", "status", "kind"),
    [
        ("x", 2, "usage"),
        ("'sqr(x)' --tol 0.1", 2, "input"),
        ("1/x --tol 0.1", 2, "domain"),
        ("'sin(50*x)' --tol 1e-4 --max-units 10", 1, "out_of_reach"),
    ],
)
def test_errors_as_json(command, words, status, kind):
    found, out, _ = command(f"approx --json --on x=-1:1 -o f.onnx {words}")
    document = json.loads(out)
    assert (found, document["status"], document["error"]) == (status, "error", kind)
    assert document["message"] and not os.listdir()


def test_the_closest_attempt_is_shown_but_not_saved(command, monkeypatch):
    build = planner.build

    def coarse(problem, request):
        built = build(problem, dataclasses.replace(request, tolerances=(0.2,)))
        raise epsnet.OutOfReachError("Raise max_units.", built)

    monkeypatch.setattr(planner, "build", coarse)
    status, _, err = command(f"{JOB} -o f.onnx")
    assert (status, os.listdir()) == (1, [])
    assert "Raise --max-units." in err and "misses the tolerance" in err
    assert json.loads(command(f"{JOB} --json")[1])["best"]["status"] == "undecided"


def test_a_bug_shows_no_traceback_unless_asked(command, monkeypatch):
    monkeypatch.setattr(planner, "build", lambda *_: 1 / 0)
    status, _, err = command(JOB)
    assert status == 1 and "ZeroDivisionError" in err and "Traceback" not in err
    monkeypatch.setenv("EPSNET_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        command(JOB)


@pytest.mark.parametrize(("terminal", "long"), [(False, False), (False, True), (True, True)])
def test_progress_shows_only_for_long_work(command, monkeypatch, terminal, long):
    build = planner.build

    def slow(problem, request):
        logging.getLogger("epsnet").warning("A notice")
        logging.getLogger("epsnet").info("Step [/one]")
        time.sleep(0.4)
        return build(problem, request)

    monkeypatch.setattr(planner, "build", slow)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0 if long else 1e9)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0 if long else 1e9)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    status, out, err = command(f"{JOB} --json")
    assert (status, json.loads(out)["status"]) == (0, "proved")
    assert err.count("A notice") == 1
    assert (("Step [/one]" in err), ("\x1b[" in err)) == (long, terminal)


def test_version_and_help(command):
    assert command("--version") == (0, f"epsnet {epsnet.__version__}\n", "")
    for line in ("", "-h", "approx -h", f"{JOB} --help"):
        status, out, _ = command(line)
        assert status == 0 and out.startswith("Usage: epsnet")


@pytest.mark.parametrize(
    ("line", "needless"),
    [
        ("approx --help", {"numpy", "numba", "rich"}),
        (f"{JOB} -o f.onnx", {"onnx", "matplotlib", "sympy", "scipy.special", "scipy.optimize"}),
    ],
)
def test_nothing_needless_is_imported(line, needless):
    child = process(line, "-X", "importtime")
    imported = {row.split("|")[-1].strip() for row in child.communicate()[1].decode().splitlines()}
    assert child.returncode == 0 and "typer" in imported
    assert not imported & needless


def test_an_ascii_terminal_and_a_closed_pipe():
    child = process("approx θ --on θ=0:1 --tol 0.1 --effort θ", PYTHONIOENCODING="ascii")
    assert rb"\u03b8" in child.communicate()[1] and child.returncode == 2
    with process("approx θ --on θ=0:1 --tol 0.1 -o f.onnx", PYTHONIOENCODING="ascii") as child:
        child.stdout.close()
        assert b"Error" not in child.stderr.read()
    assert child.returncode == 0 and os.path.exists("f.onnx")


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_while_compiling(tmp_path_factory):
    empty_cache = str(tmp_path_factory.mktemp("cache"))
    # A child inherits an ignored SIGINT, which is how a shell starts its background jobs.
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    child = process(f"{JOB} -o f.onnx", NUMBA_CACHE_DIR=empty_cache)
    signal.signal(signal.SIGINT, usual)
    assert b"Compiling" in child.stderr.readline()
    child.send_signal(signal.SIGINT)
    assert child.communicate(timeout=10) == (b"", b"Interrupted.\n")
    assert (child.returncode, os.listdir()) == (130, [])

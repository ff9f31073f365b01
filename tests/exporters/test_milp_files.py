"""LP and MPS files, as the command writes them and as solvers and modelling tools read them."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import epsnet
from epsnet.cli.main import run

#: Keywords of the two formats, a name that reads as an exponent, and one that is not ASCII.
NAMES = ["End", "RHS", "e1", "θ", "y0"]
FORMULA = "End*RHS + sin(3*e1) + θ^2"
LEAST = -2
GUIDE = Path(__file__).parents[2] / "docs/guide/optimising.md"


@pytest.fixture(scope="module")
def result():
    box = dict.fromkeys(NAMES, (-1, 1))
    return epsnet.approximate(FORMULA, box, 0.02, use="milp", given="e1 + θ <= 1.9")


@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_the_command_writes_harmless_names(result, suffix, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    result.save("f.onnx")
    words = ["export", "f.onnx", "-o", f"f.{suffix}", "--enclose", "--direction", "max", "--json"]
    assert run(words) == 0
    said = json.loads(capsys.readouterr().out)
    assert said["program"]["inputs"] == ["x_End", "x_RHS", "x_e1", "x3", "x_y0"]
    assert said["program"]["encloses"] and said["outputs"][0]["meets_tol"]
    assert result.bound <= said["bound"] <= result.tol
    lines = Path(f"f.{suffix}").read_text(encoding="ascii").splitlines()
    assert max(map(len, lines)) <= 100
    assert sum("sin(" in line for line in lines) == 1 and "given e1" in "".join(lines[:12])
    assert all(line[0] in "\\*" for line in lines if "sin(" in line)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("f.c", {"enclose": True}, "are for .lp or .mps"),
        ("f.onnx", {"direction": "min"}, "are for .lp or .mps"),
        ("f.lp", {"dtype": "float32"}, "is in float64"),
        ("f.mps", {"table": True}, "A table is written"),
        ("f.mps", {"direction": "up"}, "direction must be"),
    ],
)
def test_a_refused_export_writes_nothing(result, name, options, message, tmp_path):
    with pytest.raises(epsnet.InputError, match=message):
        epsnet.export(result, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.extras
@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_highs_reads_every_number_back_exactly(result, suffix, tmp_path):
    import highspy
    from scipy.sparse import csc_array

    solver, form = highspy.Highs(), epsnet.to_milp(result, enclose=True)
    solver.silent()
    # The first solve in a process fixes the threads of all later ones.
    solver.setOptionValue("threads", 1)
    (path,) = epsnet.export(result, tmp_path / f"f.{suffix}", enclose=True).files
    assert solver.readModel(path) == highspy.HighsStatus.kOk
    read, first = solver.getLp(), len(NAMES) + 1
    order = [*range(first), *(first + np.argsort([int(x[1:]) for x in read.col_names_[first:]]))]
    matrix = csc_array((read.a_matrix_.value_, read.a_matrix_.index_, read.a_matrix_.start_))

    def inequalities(matrix, lows, highs):
        rows = zip(map(tuple, matrix), lows, highs, strict=True)
        both = (((row, 1, lo), (row, -1, hi)) for row, lo, hi in rows)
        return {each for pair in both for each in pair if np.isfinite(each[2])}

    ours = form.constraints
    assert inequalities(matrix.toarray()[:, order], read.row_lower_, read.row_upper_) == (
        inequalities(ours.A.toarray(), ours.lb, ours.ub)
    )
    assert [read.col_lower_[i] for i in order] == form.bounds.lb.tolist()
    assert [read.col_upper_[i] for i in order] == form.bounds.ub.tolist()
    assert [int(read.integrality_[i]) for i in order] == form.integrality.tolist()
    solver.run()
    assert LEAST - 2 * result.tol <= solver.getObjectiveValue() <= LEAST


@pytest.mark.extras
@pytest.mark.parametrize("sos2", [False, True])
@pytest.mark.parametrize("suffix", ["lp", "mps"])
def test_scip_reads_the_pieces_and_the_sense(result, suffix, sos2, tmp_path):
    from pyscipopt import Model

    path = tmp_path / f"f.{suffix}"
    written = epsnet.export(result, path, enclose=True, direction="max", sos2=sos2).program
    model = Model()
    model.hideOutput()
    model.readProblem(str(path))
    kinds = [each.getConshdlrName() for each in model.getConss()]
    assert kinds.count("SOS2") == written.sos2_sets and bool(written.sos2_sets) == sos2
    # Away from the corners, only rows that choose a piece keep the output near the formula.
    at = dict(zip(written.inputs, [0.3, 0.2, -0.5, 0.1, 0], strict=True))
    for column in model.getVars():
        if column.name in at:
            model.addCons(column == at[column.name])
    model.optimize()
    assert model.getObjVal() - (0.07 + np.sin(-1.5)) == pytest.approx(result.tol, abs=result.tol)


@pytest.mark.extras
def test_the_recipes_of_the_guide(tmp_path, monkeypatch):
    """Its `py` blocks need extras, so the test of the docs leaves them out."""
    monkeypatch.chdir(tmp_path)
    names, text = {}, GUIDE.read_text(encoding="utf-8")
    for block in re.findall(r"^```py(?:thon)?\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(block, names)
    assert "pulp" in names


@pytest.mark.extras
def test_omlt_gets_linear_conditions_and_a_warning_of_others(recwarn):
    from test_solvers import minimise, model_of

    box = {"x": (0, 1), "y": (0, 1)}
    linear = epsnet.approximate("x^2 + y^2", box, 0.01, given="x + y >= 1")
    for renamed in (None, {"a": (0, 1), "b": (0, 1)}):
        least = minimise(model_of(epsnet.to_omlt(linear, renamed)))[0]
        assert least == pytest.approx(0.5, abs=0.01)
    assert epsnet.OutsideBoxWarning not in [each.category for each in recwarn]
    with pytest.warns(epsnet.OutsideBoxWarning, match=r"where x\*y <= 0\.5\. Add"):
        epsnet.to_omlt(epsnet.approximate("x + y^2", box, 0.01, given=["x*y <= 0.5", "x <= y"]))

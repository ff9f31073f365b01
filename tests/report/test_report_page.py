"""What a report says. test_report_browser.py looks at how it is shown."""

import hashlib
import json
import os
import pickle
import re
import shlex
from fractions import Fraction
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import epsnet
from epsnet import Layer, Network
from epsnet.cli.main import run
from epsnet.exporters.onnx.chain import to_bytes
from epsnet.importers.onnx.chain import read_chain
from epsnet.report import page
from epsnet.report.budget import find_budget
from epsnet.report.markup import tag
from epsnet.report.notebook import summary_html

UNIT = {"x": (0, 1)}
#: It meets x^2 at 0, 1/2 and 1, so its worst error is 1/16.
CHORDS = Network([Layer([[1.0], [1.0]], [0.0, -0.5], "relu"), Layer([[0.5, 1.0]], [0.0])])
MARKUP = '<b id="mine">a & $b$</b>'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source.read_text(encoding="utf-8") if isinstance(source, Path) else source)
        self.text = " ".join(self.texts)

    def handle_starttag(self, name, attributes):
        self.tags.append(name)

    def handle_data(self, data):
        self.texts.append(data)

    def after(self, key):
        return self.texts[self.texts.index(key) + 1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Rendering takes most of the time, and the browser's tests do it.
    monkeypatch.setattr(page, "picture_bytes", lambda figure, path: b"")


@pytest.fixture(scope="module")
def square():
    return epsnet.approximate("x^2", UNIT, 0.01)


def command(line):
    return run(shlex.split(line))


def reported(result):
    result.report("page.html")
    return Page(Path("page.html"))


def test_an_approximation(square):
    shown = reported(square)
    assert "Proved: " in shown.texts and "Measured. " in shown.texts
    bound, rounding = Fraction(shown.after("bound")), Fraction(shown.after("rounding").split()[0])
    assert square.bound <= bound and square.rounding <= rounding
    assert bound + rounding <= Fraction("0.01")
    assert f"at least {square.least_units} ReLU units" in shown.text
    assert shown.after("in all") == str(square.network.units)


@pytest.mark.parametrize(
    ("formulas", "box", "options"),
    [
        (["x*sin(y)", "exp(x/4) + y"], {"x": (1, 4), "y": (0, 3)}, {"tol": 0.1}),
        ("exp(x) + 3*y^2", {"x": (0, 2), "y": (0, 1)}, {"rtol": 0.05}),
    ],
)
def test_the_blocks_account_for_every_unit_and_the_whole_bound(formulas, box, options):
    result = epsnet.approximate(formulas, box, **options)
    blocks, splits, carriers = find_budget(result._record, result.network)
    assert sum(block.units for block in blocks) + carriers == result.network.units
    for output, split in zip(result.outputs, splits, strict=True):
        assert split.parts.sum() == pytest.approx(split.total, rel=1e-6)
        assert split.total <= output.bound if result.rtol else split.total == output.bound


def test_a_block_is_charged_its_own_error():
    result = epsnet.approximate("x^2 + 9*y^2", {"x": (0, 1), "y": (0, 1)}, 0.05, max_depth=1)
    blocks, (split,), _ = find_budget(result._record, result.network)
    # With the other variable fixed, the error swings by twice the block's own.
    line = np.linspace(0, 1, 2001)
    swings = np.ptp(result(x=line, y=0) - line**2), np.ptp(result(x=0, y=line) - 9 * line**2)
    assert len(blocks) == 2 and 2 * split.parts == pytest.approx(swings, rel=0.03)


def test_a_share_of_tol_rounds_up():
    assert Page(page.share(1.0004, 1, is_bound=True)).text == "100.1%"
    assert Page(page.share(float("inf"), 1)).text == "–"


def test_a_saved_file_is_identified_and_proved_again(square, capsys):
    square.save("f.onnx")
    assert command("report f.onnx -o f.html --json") == 0
    assert json.loads(capsys.readouterr().out)["report"] == "f.html"
    written = Path("f.html").read_bytes()
    assert hashlib.sha256(Path("f.onnx").read_bytes()).hexdigest().encode() in written

    network, metadata = read_chain("f.onnx")
    *layers, last = network.layers
    changed = Network([*layers, Layer(last.weight, last.bias + 0.1)])
    Path("f.onnx").write_bytes(to_bytes(changed, metadata))
    assert command("report f.onnx -o f.html") == 1
    assert Path("f.html").read_bytes() == written


def test_a_missed_tolerance_is_not_called_proved(square):
    missed = epsnet.Approximation(square._proved, (1e-3,), square.method)
    missed.save("f.onnx")
    assert command("report f.onnx -o f.html") == 1
    assert "Undecided: " in Page(Path("f.html")).texts


def test_a_saved_file_against_another_tolerance(square):
    square.save("f.onnx")
    assert command("report f.onnx --tol 1e-4 -o f.html") == 1
    assert "Refuted: " in Page(Path("f.html")).texts


def test_a_network_from_elsewhere(capsys):
    Path("theirs.onnx").write_bytes(to_bytes(CHORDS, {}))
    assert command("report theirs.onnx -o a.html") == 2
    assert "Give a formula" in capsys.readouterr().err
    assert command("certify theirs.onnx x^2 --on x=0:1 --report a.html") == 0
    shown = Page(Path("a.html"))
    assert float(shown.after("attained").split()[0]) <= 1 / 16 <= float(shown.after("bound"))
    assert "No tolerance was given" in shown.text


def test_slices_go_through_the_witness():
    # A ridge too narrow for any sample to find.
    tent = Layer([[1e6, 0, 0]] * 3, [-299_999, -300_000, -300_001], "relu")
    network = Network([tent, Layer([[1, -2, 1]], [0])])
    result = epsnet.certify(network, "0", dict.fromkeys("xyz", (0, 1)), tol=0.5)
    for axes in result.plot().axes:
        assert axes.lines[0].get_ydata().max() >= result.attained - 1e-9 > 0.5
    with pytest.raises(epsnet.InputError, match="pickled"):
        pickle.loads(pickle.dumps(result)).plot()


def test_a_fit_is_measured_and_its_names_stay_text():
    rows = "".join(f"{x},{abs(x - 9)}\n" for x in range(20))
    Path("t.csv").write_text("<i>x</i>,<b>y</b>\n" + rows)
    assert (
        command("fit t.csv --target <b>y</b> --units 2 --method greedy -o f.onnx --report a.html")
        == 0
    )
    assert command("report f.onnx -o b.html") == 0
    fresh, stored = Page(Path("a.html")), Page(Path("b.html"))
    for shown in (fresh, stored, Page(epsnet.Fit.load("f.onnx")._repr_html_())):
        assert "Measured, not proved" in shown.text and "Proved" not in shown.text
        assert {"<i>x</i>", "<b>y</b>"} <= set(shown.texts) and not {"i", "b"} & set(shown.tags)
    assert "as stored" in stored.text and "as stored" not in fresh.text


def test_only_tags_make_markup():
    shown = Page(tag("p", MARKUP + "\u202e\udc80", title=MARKUP))
    assert (shown.tags, shown.text) == (["p"], MARKUP + r"\u202e\udc80")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("approx 1/x --on x=-1:1 --tol 1 --report no/a.html", "no folder"),
        ("approx 1/x --on x=-1:1 --tol 1 --report a.pdf", "ends in .html"),
        ("approx 1/x --on x=-1:1 --tol 1 -o a.html --report ./a.html", "its own file"),
        ("certify missing.onnx x --on x=0:1 --report ''", "ends in .html"),
        ("fit a.html --target y --report a.html", "its own file"),
        ("report missing.onnx -o no/a.html", "no folder"),
    ],
)
def test_the_page_is_checked_before_the_work(line, message, capsys):
    assert command(line) == 2
    assert message in capsys.readouterr().err and not os.listdir()


def test_approx_writes_what_the_method_does(square):
    assert command("approx x^2 --on x=0:1 --tol 0.01 --report a.html") == 0
    square.report("b.html")
    assert Path("a.html").read_bytes() == Path("b.html").read_bytes()


def test_a_notebook_shows_the_printed_words_as_a_table(square):
    for result in (
        square,
        epsnet.certify(CHORDS, "x^2", UNIT, tol=0.06),
        epsnet.inspect(CHORDS, UNIT),
        epsnet.lower_bound("x^2", UNIT, 0.05),
        epsnet.tradeoff("x^2", UNIT, 0.05, [0, 1]),
    ):
        shown = Page(result._repr_html_())
        assert "td" in shown.tags and shown.text.split() == str(result).split()
    assert not re.search("<b ", summary_html(f"{MARKUP}\n  key        {MARKUP}\n{MARKUP}"))

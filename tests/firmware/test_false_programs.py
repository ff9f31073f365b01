"""A program that was altered is refused by both proofs, or its figures still hold."""

import json
import random
import shutil
from pathlib import Path

import pytest
from compiled import assert_keeps_its_promise

import epsnet
from epsnet import EpsnetError, InputError, ProofError
from epsnet.certificate.programs.record import read_proof
from epsnet.exporters.c.program import write_code

SAMPLES = Path(__file__).parents[1] / "samples"
PROOFS = [epsnet.check, epsnet.load]
#: GCC joins two lines at each of these.
JOINS = ["\\\n", "\\ \r", "\\\0\n", "??/\n"]


@pytest.fixture
def source(tmp_path):
    for path in SAMPLES.glob("format2_fixed.*"):
        shutil.copy(path, tmp_path)
    return tmp_path / "format2_fixed.c"


def alter(source, change):
    """Change the program, and write the C that goes with it, as a careful liar would."""
    proof = source.with_suffix(".proof.json")
    document = json.loads(proof.read_text())
    change(document["program"]["steps"])
    proof.write_text(json.dumps(document))
    name, program, _ = read_proof(proof.read_text())
    for path, text in zip(
        (source, source.with_suffix(".h")), write_code(program, name), strict=False
    ):
        path.write_text(text)


def first(steps, kind):
    return next(step for step in steps if step["type"] == kind)


@pytest.mark.parametrize("name", ["fixed", "floats"])
def test_the_samples_are_proved_again(name, tmp_path):
    result = epsnet.load(SAMPLES / f"format2_{name}.c")
    assert result.status == "proved" and epsnet.check(SAMPLES / f"format2_{name}.c").bound > 0
    assert_keeps_its_promise(result, tmp_path)


def raise_a_value(steps):
    values = first(steps, "lookup")["values"]
    values[len(values) // 2] += (max(values) - min(values)) // 20


LIES = {
    "a value": raise_a_value,
    "a product that overflows": lambda steps: first(steps, "lookup").update(bits=30, is_wide=False),
    "too few digits of the share": lambda steps: first(steps, "lookup").update(bits=1),
    "a clamp within the range": lambda steps: steps[0].update(last=steps[0]["last"] // 2),
    "a table that stops early": lambda steps: first(steps, "lookup").update(
        last=first(steps, "lookup")["first"] + 9
    ),
    "an index beyond the table": lambda steps: first(steps, "lookup").update(last=2**30),
    "the step of the output": lambda steps: steps[-1].update(shift=steps[-1]["shift"] + 1),
    "a wire that comes later": lambda steps: first(steps, "lookup").update(source=len(steps)),
    "a constant": lambda steps: steps[-1].update(constant=steps[-1]["constant"] + 2**14),
}


@pytest.mark.parametrize("prove", PROOFS)
@pytest.mark.parametrize("lie", LIES)
def test_a_false_program_is_refused(lie, prove, source):
    with pytest.raises(ProofError):
        alter(source, LIES[lie])
        prove(source)


@pytest.mark.parametrize("seed", range(12))
def test_a_number_that_is_changed_is_refused_or_does_no_harm(seed, source, tmp_path):
    rng = random.Random(seed)

    def change(steps):
        parts = [*steps, *(term for step in steps for term in step.get("terms", ()))]
        at, key = rng.choice([(x, key) for x in parts for key in x if type(x[key]) is int])
        at[key] += rng.choice([-1, 1])

    try:
        alter(source, change)
        result = epsnet.load(source)
    except EpsnetError:
        with pytest.raises(EpsnetError):
            epsnet.check(source)
    else:
        assert_keeps_its_promise(result, tmp_path)


@pytest.mark.parametrize("prove", PROOFS)
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (" + ", " - "),
        (" */\n", " */ int x; /* */\n"),
        *((" */\n", f" *{join}/\n#define f g\n/* */\n") for join in JOINS),
    ],
)
def test_edited_c_is_refused(prove, old, new, source):
    text = source.read_text()
    source.write_text(new.join(text.rsplit(old, 1)))
    with pytest.raises(ProofError, match="not that of the program"):
        prove(source)


def test_line_ends_and_the_opening_comment_may_change(source):
    source.write_bytes(
        source.read_bytes().replace(b"/*", b"/* Ours?? C:\\\n", 1).replace(b"\n", b"\r\n")
    )
    assert epsnet.check(source).bound > 0
    source.with_suffix(".proof.json").unlink()
    with pytest.raises(InputError, match="no such file"):
        epsnet.check(source)


@pytest.mark.parametrize("prove", PROOFS)
@pytest.mark.parametrize("table", ["values", "bulges"])
def test_a_slope_beyond_the_floats_is_refused(prove, table, tmp_path):
    source = tmp_path / "f.c"
    text = (SAMPLES / "format2_floats.proof.json").read_text()
    source.with_suffix(".proof.json").write_text(text.replace("float32", "float64"))

    def steepen(steps):
        step = first(steps, "lookup")
        step.setdefault("bulges", [0.0] * (len(step["values"]) - 1))
        step[table][2] = 5e306

    alter(source, steepen)
    with pytest.raises(ProofError):
        prove(source)

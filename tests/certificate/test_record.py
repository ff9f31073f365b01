import json
import random
from dataclasses import asdict, replace
from fractions import Fraction

import numpy as np
import pytest

from epsnet.certificate.claims import Claims, Wire
from epsnet.certificate.record import Record, read_record, write_record
from epsnet.certificate.rules import Rewrite
from epsnet.errors import InputError, ProofError
from epsnet.formula.expression import PI, constant, node, variable
from epsnet.formula.problem import Problem
from epsnet.formula.shape import Shape

X, Y = variable(0), variable(1)
PRODUCT = node("product", [X, Y], [1, Fraction(-1, 3)])
# Not a normal form, so that normalising it on the way would show.
TWICE = node("sum", [X, X, PI], [Fraction(1, 10), 1, 1, 0])
CERTIFICATE = Claims(
    rewrites=(Rewrite("squares", PRODUCT, (Fraction(3, 7), 1, 0)),),
    wires=(
        Wire(0, 0, TWICE, meaning=node("max", [PRODUCT, constant(-2)])),
        Wire(2, 1, node("sin", [variable(2)]), None, (-1e308, 5e-324, 0.1, 1 / 3), (0.1 + 0.2,)),
    ),
    splits=((0, 2, 0.7), (1, 0, -1e-300)),
    bounds=(np.nextafter(0.1, 1), 0.0),
    roundings=(2e-17, 3e-17),
)
RECORD = Record(Problem(["x*θ", "x"], {"x": (0.1, "pi"), "θ": (1, 2)}), (0.25, 1e-3), CERTIFICATE)
TEXT = write_record(RECORD)


def changed(path, value, text=TEXT):
    document = place = json.loads(text)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return json.dumps(document)


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths(value[key], (*path, key))


def test_round_trip_is_exact():
    problem, tolerances, certificate, *_ = record = read_record(TEXT)
    assert certificate == CERTIFICATE
    assert tolerances == (0.25, 1e-3)
    assert problem.formulas == ("x*θ", "x")
    assert (problem.box.names, problem.box.texts) == (("x", "θ"), (("0.1", "pi"), ("1", "2")))
    assert write_record(record) == TEXT


def test_layout():
    document = json.loads(TEXT)
    assert list(document) == ["format", "problem", "method", "bounds", "roundings", "proof"]
    assert (document["format"], document["proof"]["kind"]) == (1, "composition")
    assert document["problem"]["box"][0] == {"name": "x", "lo": "0.1", "hi": "pi"}
    nodes = document["proof"]["nodes"]
    assert nodes[:3] == [["var", [], ["0"]], ["var", [], ["1"]], ["product", [0, 1], ["1", "-1/3"]]]
    assert len(set(map(json.dumps, nodes))) == len(nodes)
    assert [list(wire)[3:] for wire in document["proof"]["wires"]] == [
        ["meaning"],
        ["edges", "errors"],
    ]


def with_step(step):
    return RECORD._replace(certificate=replace(CERTIFICATE, wires=(Wire(0, 0, step),) * 2))


def test_deep_formulas_and_long_rationals_round_trip():
    step = constant(Fraction(10**5000 + 1, 3**7000))
    for _ in range(3000):
        step = node("sin", [step])
    assert read_record(write_record(with_step(step))).certificate.wires[0].step is step


def test_what_could_not_be_read_is_not_written():
    with pytest.raises(InputError, match="digits"):
        write_record(with_step(constant(10**20_001)))
    with pytest.raises(InputError, match="no finite bound"):
        write_record(RECORD._replace(certificate=replace(CERTIFICATE, bounds=(np.inf, 0.0))))


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(InputError, match="format 3.*Upgrade"):
        read_record('{"format": 3, "anything": "else"}')


NODE = ("proof", "nodes", 2)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (("format",), True, "`int`, got `bool` - at `record.format`"),
        (("format",), 0, ">= 1 - at `record.format`"),
        (("rtol",), 0.1, "newer epsnet.*unknown field `rtol`"),
        (("bounds",), [0.1], "1 entries, not 2"),
        (("bounds", 0), -1e-9, r">= 0.0 - at `record.bounds\[0\]`"),
        (("bounds", 0), float("nan"), r"at `record.bounds\[0\]`"),
        (("bounds", 0), float("inf"), r"at `record.bounds\[0\]`"),
        (("bounds", 0), True, "got `bool`"),
        (("bounds", 0), "0.1", "got `str`"),
        (("shares",), [], "length >= 1 - at `record.shares`"),
        (("\ud800",), 0, "stored record"),
        (("proof", "wires", 0, "unit"), 0.0, "got `float`"),
        (("proof", "wires", 0, "step"), 99, r"wires\[0\] names a node that is out of range"),
        (("proof", "splits", 0, 1), 4, "out of range"),
        (("proof", "splits", 0, 2), float("nan"), r"splits\[0\]\[2\]"),
        (NODE, ["const", [], ["1\n"]], "matching"),
        (("roundings", 0), 10**400, "out of range - at `record.roundings"),
        (("problem", "box", 1, "name"), "x", "repeats"),
        (("problem", "box", 0, "lo"), 0.1, r"`str`, got `float` - at .*box\[0\].lo"),
        (("proof", "kind"), "oracle", "'oracle'"),
        (NODE, ["sqrt", [0], []], "unknown operation 'sqrt'"),
        (NODE, ["sin", [2], []], "out of range"),
        (NODE, ["sin", [-1], []], r">= 0 - at `record.proof.nodes\[2\]"),
        (NODE, ["sin", [0, 1], []], "wrong number"),
        (NODE, ["sum", [], ["1"]], "wrong number"),
        (NODE, ["sum", [0], ["1"]], "wrong number"),
        (NODE, ["product", [], []], "wrong number"),
        (NODE, ["var", [], ["-1"]], "does not exist"),
        (NODE, ["var", [], ["1/2"]], "does not exist"),
        (NODE, ["var", [], ["1000000000000"]], "does not exist"),
        (NODE, ["const", [], ["1/0"]], r"matching .* at `record.proof.nodes\[2\]"),
        (NODE, ["const", [], ["1e999999999"]], r"matching .* at `record.proof.nodes\[2\]"),
        (NODE, ["const", [], ["9" * 20_001]], "length <= 20000"),
        (("proof", "rewrites", 0, "rule"), "wish", "unknown rule"),
        (("proof", "wires", 0, "layer"), -1, ">= 0 - at .*layer"),
        (("proof", "wires", 1, "edges", 0), float("-inf"), r"at .*edges\[0\]"),
        (("proof", "splits", 0, 0), 1, "out of range"),
    ],
)
def test_damage_is_named(path, value, message):
    with pytest.raises(ProofError, match=message):
        read_record(changed(path, value))


@pytest.mark.parametrize(
    "text",
    ["", "[]", "{}", TEXT[:-9], "[" * 100_000, '{"format":1,' + TEXT[1:], "9" * 5000],
    ids=["empty", "list", "no keys", "cut", "deep", "repeated key", "long number"],
)
def test_broken_json_is_refused(text):
    with pytest.raises(ProofError, match="stored record"):
        read_record(text)


def test_a_value_of_the_wrong_type_is_refused_anywhere():
    rng = random.Random(0)
    for path in paths(json.loads(TEXT)):
        for value in (None, rng.choice([True, {"": 0}, [[None]], float("nan")])):
            with pytest.raises((ProofError, InputError)):
                read_record(changed(path, value))


RELATIVE = RECORD._replace(
    tolerances=(0.0, 1e-3),
    rtols=(0.01, 0.0),
    method="smooth",
    certificate=replace(
        CERTIFICATE,
        wires=(
            CERTIFICATE.wires[0],
            replace(CERTIFICATE.wires[1], ranges=((0, 0.1, -1, 2),) * 3, polynomial=True),
        ),
        allowances=((0.0, 0.01), (1e-3, 0.0)),
        shares=(0.5, 1.0),
    ),
)
FIGURES = Claims((), (), (), (0.1,), (1e-16,), kind="subdivision")
FITTED = Record(Problem("x", {"x": (0, 1)}), (0.25,), FIGURES, method="fit")
SHAPED = FITTED._replace(shape=Shape(1, -1, 0, (("1/3", "pi/9"),)))


@pytest.mark.parametrize("record", [RELATIVE, FITTED, SHAPED])
def test_every_kind_of_claim_round_trips(record):
    assert read_record(write_record(record))[1:] == record[1:]


def test_allowances_come_from_the_problem():
    text = write_record(RELATIVE)
    assert "allowances" not in text
    tightened = read_record(changed(("problem", "rtol", 0), 1e-9, text))
    assert tightened.certificate.allowances == ((0.0, 1e-9), (1e-3, 0.0))


def test_a_record_without_a_method_was_built_from_splines():
    document = json.loads(write_record(RELATIVE))
    del document["method"]
    assert read_record(json.dumps(document)).method == "splines"


@pytest.mark.parametrize(
    ("record", "path", "value", "message"),
    [
        (RECORD, ("shares",), [0.0, 0.0], "problem has none"),
        (RECORD, ("problem", "rtol"), [0.1, 0.1], "shares has 0 entries, not 2"),
        (RECORD, ("problem", "shape"), asdict(Shape(1)), "one formula in one variable"),
        (RECORD, ("proof", "kind"), "subdivision", "unknown field `nodes`"),
        (RECORD, ("method",), "proved by hand", "matching .* at `record.method`"),
        (RELATIVE, ("allowances",), [[1, 1], [1, 1]], "unknown field `allowances`"),
        (RELATIVE, ("shares", 0), -1.0, ">= 0.0 - at `record.shares"),
        (RELATIVE, ("problem", "rtol", 1), -0.1, ">= 0.0 - at `record.problem.rtol"),
        (RELATIVE, ("problem", "rtol"), [0, 0], "out of range"),
        (RELATIVE, ("problem", "tol", 1), 0, "both 0"),
        (RELATIVE, ("proof", "wires", 1, "ranges", 0), [0, 1], "length 4, got 2"),
        (FITTED, ("proof", "kind"), "composition", "missing required field"),
        (SHAPED, ("problem", "shape", "slope"), 2, "<= 1 - at .*slope"),
        (SHAPED, ("problem", "shape", "odd"), 1, "unknown field `odd`"),
        (SHAPED, ("problem", "shape", "through", 0), ["0"], "length 2, got 1"),
    ],
)
def test_claims_that_do_not_fit_together_are_refused(record, path, value, message):
    with pytest.raises(ProofError, match=message):
        read_record(changed(path, value, write_record(record)))


@pytest.mark.parametrize("record", [RELATIVE, SHAPED])
def test_a_missing_value_is_refused_anywhere(record):
    text = write_record(record)
    for path in paths(json.loads(text)):
        with pytest.raises((ProofError, InputError)):
            read_record(changed(path, None, text))

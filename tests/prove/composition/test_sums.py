"""Files that lie about sums, seams, ranges and respellings, against the prover and the checker."""

import json
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import oracle
import pytest
from exact_errors import exact_outputs, within_bounds, worst_points

import epsnet
from epsnet import Layer, Network, ProofError
from epsnet.certificate.claims import Claims, Wire
from epsnet.certificate.identities import respell
from epsnet.certificate.record import Record, read_record, write_record
from epsnet.checker.claims import check_claims
from epsnet.exporters.onnx.chain import to_bytes
from epsnet.formula import algebra
from epsnet.formula.expression import PI, variable
from epsnet.formula.problem import Problem
from epsnet.importers.onnx.chain import read_chain
from epsnet.prove.prover import Prover

SAMPLES = Path(__file__).parents[2] / "samples"
SQUARE = {"x": (-1, 1), "y": (-1, 1)}
EDGES = (-1.125, -1.0, 0.0, 1.0, 1.125)
READERS = (epsnet.load, epsnet.check)


@cache
def sample(kind):
    network, metadata = read_chain(SAMPLES / f"format2_{kind}.onnx")
    return network, read_record(metadata["epsnet"])


@pytest.fixture
def save(tmp_path):
    def write(network, record, **changes):
        text = write_record(record._replace(certificate=replace(record.certificate, **changes)))
        (path := tmp_path / "f.onnx").write_bytes(to_bytes(network, {"epsnet": text}))
        return path

    return write


def assert_refused(path, message=None):
    for reader in READERS:
        with pytest.raises(ProofError, match=message):
            reader(path)


def formula(text, box=SQUARE):
    return Problem(text, box).targets[0]


def total(*numbers):
    return algebra.add((variable(i), 1) for i in numbers)


def changed(wires, index, **changes):
    return tuple(replace(x, **changes) if x is wires[index] else x for x in wires)


@pytest.mark.parametrize(
    ("kind", "key"),
    [("sum", "is_part"), ("respelt", "respellings"), ("floor", "within"), ("seams", "seams")],
)
def test_a_frozen_sample_is_proved_again(kind, key):
    path = SAMPLES / f"format2_{kind}.onnx"
    text = read_chain(path)[1]["epsnet"]
    assert json.loads(text)["format"] == 2 and f'"{key}"' in text
    assert json.loads(write_record(read_record(text))) == json.loads(text)
    result = epsnet.load(path)
    assert result.status == "proved"
    assert epsnet.check(path).bound == pytest.approx(result.bound, rel=1e-6)


def lifted(lift):
    """This is |x| + |y| wherever the shared unit, |x| + y + lift, is on."""
    layers = [
        Layer([[1, 0], [-1, 0], [0, 1]], [0, 0, 2], "relu"),
        Layer([[1, 1, 1], [0, 0, -1]], [lift - 2, 2], "relu"),
        Layer([[1, 2]], [-lift]),
    ]
    parts = [
        Wire(2, 0, formula(text), edges=EDGES, errors=(1e-9, 1e-9), is_part=True)
        for text in ("abs(x) - 2", "abs(y) + 2")
    ]
    claims = Claims((), (*parts, Wire(2, 0, total(2, 3))), (), (1e-6,), (1e-6,))
    return Network(layers), Record(Problem("abs(x) + abs(y)", SQUARE), (1e-3,), claims)


def test_a_shared_unit_that_is_on(save):
    path = save(*lifted(1.25))
    assert epsnet.load(path).status == "proved" and epsnet.check(path).bound == 1e-6


@pytest.mark.parametrize("lift", [-4, 0.5, 1 - 2**-30, 1.0625])
def test_a_shared_unit_that_is_off_in_some_cell(lift, save):
    network, record = lifted(lift)
    assert exact_outputs(network, [0, EDGES[0]]) != [-EDGES[0]]
    assert_refused(save(network, record), "not proved to be on")


#: Each takes the two parts and their sum.
LIES = {
    "a part elsewhere": lambda a, b, s: (replace(a, layer=1), b, s),
    "the sum elsewhere": lambda a, b, s: (a, b, replace(s, layer=1)),
    "all elsewhere": lambda *wires: tuple(replace(x, layer=1) for x in wires),
    "all outside": lambda *wires: tuple(replace(x, unit=5) for x in wires),
    "a part twice": lambda a, b, s: (a, a, s),
    "a third part": lambda a, b, s: (a, b, b, replace(s, step=total(2, 3, 4))),
    "a part left out": lambda a, b, s: (a, replace(s, step=total(2))),
    "a part not added": lambda a, b, s: (a, b, replace(s, step=total(2))),
    "a part added twice": lambda a, b, s: (a, b, replace(s, step=total(2, 3, 3))),
    "an input added": lambda a, b, s: (a, b, replace(s, step=total(0, 2, 3))),
    "no sum": lambda a, b, s: (a, b),
    "two sums": lambda a, b, s: (a, b, s, a, b, replace(s, step=total(5, 6))),
    "the sum first": lambda a, b, s: (replace(s, step=total(3, 4)), a, b),
    "a sum with cells": lambda a, b, s: (a, b, replace(s, edges=EDGES, errors=a.errors)),
    "a part that is none": lambda a, b, s: (replace(a, is_part=False), b, s),
    "a part without cells": lambda a, b, s: (replace(a, edges=(), errors=()), b, s),
    "a part with one edge": lambda a, b, s: (replace(a, edges=(0.0,)), b, s),
    "falling edges": lambda a, b, s: (replace(a, edges=EDGES[::-1]), b, s),
    "narrow cells": lambda a, b, s: (a, replace(b, edges=(-0.6, -0.5, 0.0, 1.0, 2.0)), s),
    "a polynomial part": lambda a, b, s: (replace(a, polynomial=True), b, s),
    "a part with seams": lambda a, b, s: (replace(a, seams=(0.5,)), b, s),
    "a part of two wires": lambda a, b, s: (
        replace(a, step=formula("abs(x) + y")),
        replace(b, step=formula("abs(y) - y")),
        s,
    ),
    "a moved offset": lambda a, b, s: (
        replace(a, step=formula("abs(x)")),
        replace(b, step=formula("abs(y)")),
        s,
    ),
}


@pytest.mark.parametrize("lie", LIES)
def test_a_lie_about_the_parts(lie, save):
    network, record = lifted(2)
    assert_refused(save(network, record, wires=LIES[lie](*record.certificate.wires)))


def test_no_wire_reads_a_part(save):
    network, record = lifted(2)
    a, b, s = record.certificate.wires
    assert_refused(save(network, record, wires=(a, replace(b, step=total(2)), s)), "earlier wire")
    longer = Network([*network.layers, Layer([[1]], [0])])
    epsnet.check(save(longer, record, wires=(a, b, s, Wire(3, 0, total(4)))))
    assert_refused(save(longer, record, wires=(a, b, s, Wire(3, 0, total(2, 3)))), "reads a part")


def random_sum(rng):
    """A float32 network with three units of its own for each input, and two that both share."""
    own, layers = np.array([[1, 0]] * 3 + [[0, 1]] * 3 + [[1, 1]] * 2), []
    before = np.eye(2)
    for _ in range(rng.integers(1, 4)):
        weight = rng.normal(size=(8, len(before))) * (before <= own[:, None]).all(axis=2)
        lift = (own.sum(axis=1) > 1) * rng.choice([1, 30]) * 3.0 ** len(layers)
        weight[:, 6:] = abs(weight[:, 6:])
        layers.append(Layer(weight, rng.normal(size=8) + lift, "relu"))
        before = own
    return Network([*layers, Layer(rng.normal(size=(1, 8)), [0.0])]).astype("float32")


def test_random_sums_keep_to_their_bound_and_rounding():
    rng, problem, proved = np.random.default_rng(0), Problem("x + y", SQUARE), 0
    prover = Prover(problem)
    for _ in range(oracle.cases(30)):
        network = random_sum(rng)
        last = len(network.layers) - 1
        parts = [Wire(last, 0, total(i), None, EDGES, (0.0, 0.0), is_part=True) for i in (0, 1)]
        try:
            claims = prover.prove(network, Claims((), (*parts, Wire(last, 0, total(2, 3))), ()))
        except ProofError as error:
            assert "not proved to be on" in str(error)
            continue
        proved, (bound,), (rounding,) = proved + 1, claims.bounds, claims.roundings
        check_claims(problem, network, claims.claims, [2 * (bound + rounding)])
        points = rng.uniform(-1.3, 1.3, (60, 2)).clip(-1, 1).astype("float32")
        for point, computed in zip(points.tolist(), network(points).ravel().tolist(), strict=True):
            (exact,) = exact_outputs(network, point)
            assert abs(exact - sum(map(Fraction, point))) <= bound
            assert abs(exact - Fraction(computed)) <= rounding
    assert proved >= oracle.cases(30) // 4


def test_the_rounding_of_shared_units_is_counted(save):
    network, record = lifted(4096)
    network, point = network.astype("float32"), np.float32([[2**-12, 0]])
    lost = abs(exact_outputs(network, point[0].tolist())[0] - Fraction(network(point).item()))
    assert lost == 2**-12
    record = record._replace(tolerances=(1.0,))
    assert_refused(save(network, record, roundings=(0.99 * 2**-12,)), "rounding")
    assert epsnet.load(save(network, record, roundings=(0.01,))).rounding >= lost


@pytest.mark.parametrize("kind", ["sum", "respelt", "seams"])
def test_a_changed_weight_is_refused_or_harmless(kind, save):
    (network, record), rng, refused = sample(kind), np.random.default_rng(0), 0
    for _ in range(oracle.cases(10)):
        layers = list(network.layers)
        layer = layers[index := rng.integers(len(layers))]
        numbers = np.column_stack([layer.weight, layer.bias])
        places = np.argwhere((numbers != 0) | (rng.random() < 0.3))
        numbers[tuple(rng.choice(places))] += rng.choice([-1, 1]) * 10 ** rng.uniform(-8, 0)
        layers[index] = Layer(numbers[:, :-1], numbers[:, -1], layer.activation)
        path, bounds = save(damaged := Network(layers), record), []
        for reader in READERS:
            with suppress(ProofError):
                bounds.append(reader(path).bound)
        refused += not bounds
        if bounds:
            (point,) = worst_points(record.problem, damaged, rng)
            assert within_bounds(record.problem, damaged, [min(bounds)], point)
    assert refused


@pytest.mark.parametrize(
    "seams",
    [(), (2.0,), (3.5,), (3.0, 3.0), (5.0, 3.0), (1.0, 3.0), (3.0, 20.0), tuple(range(2, 18))],
)
def test_wrong_seams(seams, save):
    network, record = sample("seams")
    wires = changed(record.certificate.wires, 0, seams=tuple(map(float, seams)))
    assert_refused(save(network, record, wires=wires))


@pytest.mark.parametrize("stretch", [0, 1])
def test_each_stretch_between_seams_is_proved(stretch, save):
    network, record = sample("seams")
    # The formula moves by 0.01 at one end, and not at all on the other side of the seam.
    text = "log(x) + " + ["max(3 - x, 0)/200", "max(x - 3, 0)/600"][stretch]
    problem, (wire,) = Problem(text, {"x": (1, 9)}), record.certificate.wires
    ranges = tuple((-9.0, 9.0, *cell[2:]) for cell in wire.ranges)
    wire = replace(wire, step=problem.targets[0], ranges=ranges)
    assert_refused(save(network, record._replace(problem=problem), wires=(wire,)), "error|bound")


@pytest.mark.parametrize(
    "within", [(2**-40, 2.0), (0.0, 2 - 2**-40), (5.0, 6.0), (2.0, 0.0), (0.0,), (0.0, 1.0, 2.0)]
)
def test_a_false_range(within, save):
    network, record = lifted(2)
    wires = record.certificate.wires
    epsnet.check(save(network, record, wires=changed(wires, 2, within=(0.0, 2.0))))
    assert_refused(save(network, record, wires=changed(wires, 2, within=within)))
    assert_refused(save(network, record, wires=changed(wires, 0, within=within)))


def test_a_floor_that_is_too_high(save):
    network, record = sample("floor")
    wires = record.certificate.wires
    higher = changed(wires, -1, within=(1.1 * wires[-1].within[0], 1e308))
    assert_refused(save(network, record, wires=higher), "not proved to stay")


@pytest.mark.parametrize("point", [-5.0, 5.0])
def test_a_split_outside_a_range_loses_no_case(point, save):
    network, record = lifted(2)
    wires = changed(record.certificate.wires, 2, within=(-1.0, 3.0))
    claims = {"wires": wires, "splits": ((0, 4, point),)}
    assert all(reader(save(network, record, **claims)).bound >= 2e-9 for reader in READERS)
    assert_refused(save(network, record, bounds=(1e-9,), **claims), "bound")


def as_identity(text, steps, box):
    """Claim that a formula is x, by these respellings."""
    problem = Problem(text, box)
    claims = Claims((), (Wire(0, 0, variable(0)),), (), (1e-9,), (1e-9,), respellings=tuple(steps))
    return Network([Layer([[1]], [0])]), Record(problem, (1e-3,), claims)


@pytest.mark.parametrize(
    ("text", "via"),
    [
        ("abs(x)", "x"),
        ("sqrt(x**2)", "x"),
        ("abs(x)", "exp(log(x))"),
        ("abs(x)", "sqrt(x)**2"),
        ("abs(x)", "x**2/max(x, 0)"),
        ("abs(x)", "x + 0*log(x)"),
        ("x + sin(x)/1e30", "x"),
    ],
)
def test_a_false_or_undefined_respelling(text, via, save):
    box = {"x": (-1, 9)}
    (middle,) = Problem(via, box).written
    steps = [(formula(text, box), middle), (formula(via, box), variable(0))]
    assert_refused(save(*as_identity(text, steps, box)))


def test_a_respelling_holds_only_where_it_is_defined(save):
    steps = [(variable(0), formula("exp(log(x))")), (formula("exp(log(x))"), variable(0))]
    path = save(*as_identity("x", steps, {"x": (1, 9)}))
    assert epsnet.load(path).status == "proved" and epsnet.check(path).bound == 1e-9
    assert_refused(save(*as_identity("x", steps, {"x": (0, 9)})), "defined")


def test_an_exponent_that_comes_to_vary_proves_no_base_positive(save):
    """With max(x, 0) taken as positive, any identity would hold where x is negative."""
    box, one = {"x": (-1, 9)}, "(sin(x)**2 + cos(x)**2)"
    text = "abs(x) + max(x, 0)**pi*(sin(1)**2 + cos(1)**2 - 1)"
    varying = PI, formula(f"pi*{one}", box)
    undefined = formula("abs(x)", box), formula(f"x + ({one} - 1)*exp(-log(max(x, 0)))", box)
    (left,) = respell(algebra.normalise([formula(text, box)], dict([varying])), *undefined)
    steps = [varying, undefined, (left, variable(0))]
    assert_refused(save(*as_identity(text, steps, box)), "constant")


def test_a_relative_tolerance_by_subdivision(save):
    """The error reaches 1/32, and nearly half of what is allowed, on one side or the other."""
    network = Network([Layer([[1], [-1]], [0, 0], "relu"), Layer([[1 + 1 / 64, -1]], [0])])
    claims = Claims((), (), (), (0.04,), (1e-12,), shares=(0.51,), kind="subdivision")
    for text in "x", "x + max(x, 0)/32":
        record = Record(Problem(text, {"x": (-1, 2)}), (1e-3,), claims, (1 / 32,))
        assert all(reader(save(network, record)).bound == 0.04 for reader in READERS)
        for lie in {"shares": (0.47,)}, {"bounds": (0.031,)}, {"shares": (1e308,)}:
            assert_refused(save(network, record, **lie))

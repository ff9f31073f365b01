"""Whatever a builder hands back, a result says only what the prover has established."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest

import epsnet
from epsnet import Layer, Network, OutOfReachError, ProofError
from epsnet.builders import entrance, planner
from epsnet.builders.request import Built
from epsnet.builders.witnesses import search
from epsnet.certificate.claims import SUBDIVISION, Claims
from epsnet.certificate.proved import Proved, ProvedClaims
from epsnet.formula.problem import Problem
from epsnet.network.layer import Doubt
from epsnet.prove.lower.kinks import Bends, Line
from epsnet.prove.lower.volume import Bowl
from epsnet.prove.prover import Prover

UNIT, BOX, TOL = {"x": (0, 1)}, {"x": (1, 2), "y": (1, 3)}, 0.01
ZERO = Network([Layer([[0.0, 0.0]], [0.0])])
honest = planner.build


def with_weight(built, change):
    *hidden, last = built.network.layers
    layer = Layer(last.weight * change, last.bias, last.activation)
    return built._replace(network=Network([*hidden, layer]))


def with_claims(built, **changes):
    return built._replace(claims=replace(built.claims, **changes))


def perfect(built):
    wires = [replace(wire, errors=(0.0,) * len(wire.errors)) for wire in built.claims.wires]
    return with_claims(built, wires=tuple(wires), bounds=(0.0,), roundings=(0.0,))


def zero_network(prover, request):
    return Built(ZERO, Claims((), (), (), (0.0,), (0.0,)))


def zero_network_by_subdivision(prover, request):
    return Built(ZERO, Claims((), (), (), (TOL / 2,), (0.0,), kind=SUBDIVISION))


def unknown_kind_of_proof(prover, request):
    return Built(ZERO, Claims((), (), (), (0.0,), (0.0,), kind="faith"))


def wrong_weight(prover, request):
    """The claims are the very ones that the prover has just accepted, of another network."""
    return with_weight(honest(prover, request), 1.05)


def wrong_block_bounds(prover, request):
    return perfect(honest(prover, replace(request, tolerances=(20 * TOL,))))


def wrong_rewrite(prover, request):
    built = honest(prover, request)
    (first, *others) = built.claims.rewrites
    changed = first._replace(parameters=(-first.parameters[0], *first.parameters[1:]))
    return with_claims(built, rewrites=(changed, *others))


def no_rewrite(prover, request):
    return with_claims(honest(prover, request), rewrites=())


def another_formula(prover, request):
    return honest(Prover(Problem("x*y + 1", BOX)), request)


def another_box(prover, request):
    return honest(Prover(Problem("x*y", {"x": (1, 1.5), "y": (1, 3)})), request)


def weights_in_doubt(prover, request):
    built = honest(prover, request)
    layers = [layer.replace(doubt=Doubt(0.5)) for layer in built.network.layers]
    return built._replace(network=Network(layers))


LIARS = [
    zero_network,
    zero_network_by_subdivision,
    unknown_kind_of_proof,
    wrong_weight,
    wrong_block_bounds,
    wrong_rewrite,
    no_rewrite,
    another_formula,
    another_box,
    weights_in_doubt,
]


def assert_true_and_undecided(result):
    points = np.random.default_rng(0).uniform([1, 1], [2, 3], (2000, 2))
    assert result.status == "undecided"
    assert np.abs(result(points) - points.prod(axis=1)).max() <= result.bound + result.rounding


@pytest.mark.parametrize("as_best_attempt", [False, True])
@pytest.mark.parametrize("liar", LIARS)
def test_a_lie_is_refused(liar, as_best_attempt, monkeypatch):
    def give_up(prover, request):
        raise OutOfReachError("Raise max_units.", liar(prover, request))

    monkeypatch.setattr(planner, "build", give_up if as_best_attempt else liar)
    with pytest.raises((ProofError, OutOfReachError)) as caught:
        epsnet.approximate("x*y", BOX, TOL)
    if caught.type is OutOfReachError:
        assert_true_and_undecided(caught.value.best)


def test_a_wrong_share_is_refused(monkeypatch):
    def liar(prover, request):
        built = honest(prover, replace(request, rtols=(0.1,)))
        return with_claims(built, allowances=((0.0, 1e-3),), shares=(0.5,))

    monkeypatch.setattr(planner, "build", liar)
    with pytest.raises(OutOfReachError) as caught:
        epsnet.approximate("x*y", BOX, rtol=1e-3)
    assert caught.value.best.outputs[0].share > 1


@pytest.mark.parametrize("demand", [{"shape": "above"}, {"shape": "concave"}, {"through": [0.3]}])
def test_a_wrong_shape_is_refused(demand, monkeypatch):
    monkeypatch.setattr(entrance, "build", lambda p, r: honest(p, replace(r, shape=None)))
    with pytest.raises(OutOfReachError, match="lacks the shape") as caught:
        epsnet.approximate("x^2", UNIT, TOL, **demand)
    assert caught.value.best.shape == caught.value.best.through == ()


def offer(monkeypatch, *witnesses):
    monkeypatch.setattr(search, "find_witnesses", lambda goals, effort: [(0, w) for w in witnesses])


def test_wrong_witnesses_give_no_lower_bound_above_the_truth(monkeypatch):
    # The best lines for x^2 have errors of width^2/8, so 4 pieces are within 0.01.
    line, cuts = Line(np.zeros(1), np.ones(1), 0.0, 1.0), np.linspace(0, 1, 101)
    short = np.stack([cuts[:-2:2], cuts[1::2], cuts[2::2]], axis=1)
    repeated = np.tile([0.0, 0.5, 1.0], (50, 1))
    offer(monkeypatch, Bends(line, short, short, cuts))
    assert epsnet.lower_bound("x^2", UNIT, TOL).pieces == 1
    offer(monkeypatch, *[Bends(line, repeated, repeated)] * 5)
    assert epsnet.lower_bound("x^2", UNIT, TOL).pieces == 2


def test_a_saddle_is_not_taken_for_a_bowl(monkeypatch):
    whole = np.array([[1.0, 2.0], [1.0, 3.0]])
    offer(monkeypatch, Bowl(whole, 1, 2), Bowl(whole, -1, 2))
    assert epsnet.lower_bound("x*y", BOX, 1e-6).units == 0


@pytest.mark.parametrize(
    "witness",
    [
        Bends(Line(np.zeros(1), np.ones(1), 0.0, 9.0), np.array([[0.0, 4, 9]]), np.empty((0, 3))),
        Bowl(np.array([[0.0, 9.0]]), 1, 1),
    ],
)
def test_a_witness_outside_the_box_is_refused(witness, monkeypatch):
    offer(monkeypatch, witness)
    with pytest.raises(ProofError, match="outside the box"):
        epsnet.lower_bound("x^2", UNIT, TOL)


def test_only_the_prover_makes_a_proof():
    result = epsnet.approximate("x^2", UNIT, TOL)
    proved = result._proved
    for forge in (Proved, ProvedClaims, lambda: copy.copy(proved), lambda: pickle.dumps(proved)):
        with pytest.raises(TypeError):
            forge()
    with pytest.raises(AttributeError):
        proved.bounds = (0.0,)
    with pytest.raises(TypeError):
        epsnet.Approximation(proved.claims, (TOL,), "splines")


def test_a_pickle_is_proved_again():
    rebuild, (network, record) = epsnet.approximate("x^2", UNIT, TOL).__reduce__()
    assert rebuild(network, record).status == "proved"
    with pytest.raises(ProofError):
        rebuild(with_weight(Built(network, None), 1.05).network, record)


def test_an_honest_builder_is_not_proved_twice(monkeypatch):
    proofs, prove = [], Prover._prove
    monkeypatch.setattr(Prover, "_prove", lambda *given: proofs.append(given) or prove(*given))
    epsnet.approximate("x^2", UNIT, TOL, max_depth=1)
    assert len(proofs) == 1

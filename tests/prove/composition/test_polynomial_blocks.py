"""Both proofs that a block is near a polynomial, against exact runs, also with wrong weights."""

from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from exact_errors import exact_outputs

import epsnet
from epsnet import Layer, Network
from epsnet.builders.blocks.deep.chain import Chain
from epsnet.builders.blocks.deep.polynomial import fit_series
from epsnet.builders.blocks.grid import Profile
from epsnet.checker.arithmetic.rows import Row, number_format
from epsnet.checker.claims import check_claims
from epsnet.checker.composition.squares import as_polynomial
from epsnet.formula.problem import Problem
from epsnet.precision import precision
from epsnet.prove.composition.zigzags import nearest_polynomial
from epsnet.prove.networks import breakpoints
from epsnet.prove.records import reprove

#: Formula, range, tolerance, depth and dtype.
BLOCKS = {
    "square": ("x**2", (-1, 2), 1e-4, 4, "float32"),
    "one layer a round": ("exp(x)", (0, 1), 1e-3, 2, "float32"),
    "sine": ("sin(x)", (0, 5), 1e-3, 8, "float32"),
    "fine": ("log(x)", (2, 3), 1e-9, 14, "float64"),
}


@cache
def block(name):
    formula, span, tol, depth, dtype = BLOCKS[name]
    ends = np.array(span, float)
    (function,) = Problem(formula, {"x": span}).targets
    series = fit_series(function, Profile(ends, np.array([tol])), ends)
    chain = Chain(series.points)
    return chain.finish(series.build(chain, depth), depth, np.dtype(dtype)), *ends.tolist()


def by_prover(layers, lo, hi):
    polynomial, *figures = nearest_polynomial(layers, lo, hi)
    return polynomial, *map(Fraction, figures)


def by_checker(layers, lo, hi):
    with precision(128):
        form = number_format(layers[0].dtype)
        cone = [{i: Row(layer, i, form) for i in range(layer.outputs)} for layer in layers]
        polynomial, _, near = as_polynomial(cone, 0, lo, hi)
    return polynomial, *(int(m) * Fraction(2) ** int(e) for m, e in (x.man_exp() for x in near[1:]))


def value(expr, x):
    if expr.op == "sum":
        terms = zip(expr.args, expr.data[1:], strict=True)
        return expr.data[0] + sum(share * value(term, x) for term, share in terms)
    if expr.op == "product":
        return value(expr.args[0], x) ** expr.data[0]
    return x if expr.op == "var" else expr.data[0]


def shares_used(proof, layers, lo, hi, rng, count):
    """The largest error, slope error and rounding seen, as exact shares of their bounds."""
    polynomial, error, slope_error, rounding = proof(layers, lo, hi)
    network, dtype = Network(layers), layers[0].dtype
    starts = np.append([lo, hi], rng.uniform(lo, hi, count)).astype(dtype)
    points = np.unique([starts, np.nextafter(starts, dtype.type((lo + hi) / 2))])
    xs = list(map(Fraction, points.tolist()))
    exact = [exact_outputs(network, [x])[0] for x in xs]
    gaps = [y - value(polynomial, x) for x, y in zip(xs, exact, strict=True)]
    chords = [(q - p) / (b - a) for (a, p), (b, q) in pairwise(zip(xs, gaps, strict=True))]
    computed = network(points[:, None]).ravel().tolist()
    drifts = [Fraction(c) - y for c, y in zip(computed, exact, strict=True)]
    pairs = (gaps, error), (chords, slope_error), (drifts, rounding)
    return [max(map(abs, seen)) / bound if any(seen) else 0 for seen, bound in pairs]


both_proofs = pytest.mark.parametrize("proof", [by_prover, by_checker])


@both_proofs
@pytest.mark.parametrize("name", BLOCKS)
def test_a_series_is_as_near_as_stated_and_not_far_nearer(proof, name):
    shares = shares_used(proof, *block(name), np.random.default_rng(0), 30)
    assert all(0 < share <= 1 for share in shares)
    assert shares[0] > (0.8 if name == "square" else 0.05)


@pytest.mark.parametrize("name", BLOCKS)
def test_the_checker_needs_no_more_than_the_prover_states(name):
    checked, stated = by_checker(*block(name))[1:], by_prover(*block(name))[1:]
    assert all(0.8 * b < a < b for a, b in zip(checked, stated, strict=True))


@both_proofs
@pytest.mark.parametrize("seed", range(24))
def test_a_damaged_series_is_as_near_as_stated(proof, seed):
    rng = np.random.default_rng(seed)
    layers, lo, hi = block(list(BLOCKS)[seed % 3])
    layers, index = list(layers), rng.integers(len(layers))
    # The sine has so many layers that more damage would overflow its bounds.
    layer, size = layers[index], 10.0 ** rng.integers(-4, -1 if seed % 3 == 2 else 1)
    weight, bias = (x * (1 + size * rng.normal(size=x.shape)) for x in (layer.weight, layer.bias))
    layers[index] = Layer(weight, bias, layer.activation).astype(layer.dtype)
    # A wider range takes arguments past their last teeth, and turns passing units off.
    lo -= 0.25 if seed % 6 in (1, 3) else 0
    assert max(shares_used(proof, layers, lo, hi, rng, 12)) <= 1


@both_proofs
@pytest.mark.parametrize("seed", range(24))
def test_any_splines_of_splines_are_as_near_as_stated(proof, seed):
    rng, layers, width = np.random.default_rng(seed), [], 1
    for after in [*rng.integers(1, 4, seed % 3), 1]:
        units = rng.integers(1, 8)
        reads = np.eye(width)[rng.integers(width, size=units)] * rng.normal(size=(units, 1))
        layers.append(Layer(reads, rng.normal(size=units) / 2, "relu"))
        layers.append(Layer(rng.normal(size=(after, units)), rng.normal(size=after)))
        width = after
    layers = [layer.astype(np.dtype("float32")) for layer in layers]
    assert max(shares_used(proof, layers, -1.0, 1.5, rng, 30)) <= 1


@both_proofs
@pytest.mark.parametrize(
    "middle",
    [
        Layer(np.ones((1, 2)), np.zeros(1), "relu"),
        Layer(np.eye(1, 2), np.zeros(1), "tanh"),
        Layer(np.full((1, 2), 1e308), np.zeros(1)),
    ],
)
def test_other_blocks_are_refused(proof, middle):
    layers = [Layer(np.full((2, 1), 9.0), np.ones(2), "relu"), middle, Layer([[1.0]], [0.0])]
    with pytest.raises(epsnet.ProofError), np.errstate(all="ignore"):
        proof(layers, -1.0, 1.0)


@both_proofs
def test_a_slope_that_is_left_after_cancelling_is_kept(proof):
    huge = 2.0**300
    layers = [
        Layer([[huge], [1.0], [huge]], np.zeros(3)),
        Layer([[1.0, 1.0, -1.0]], [0.0]),
        Layer([[1.0]], [0.0], "relu"),
    ]
    assert max(shares_used(proof, layers, -1.0, 1.0, np.random.default_rng(0), 5)) <= 1


@both_proofs
def test_a_block_past_the_limit_of_size_is_refused(proof):
    layers = [Layer(np.ones((1001, 1)), np.zeros(1001), "relu"), Layer(np.ones((1, 1001)), [0.0])]
    with pytest.raises(epsnet.ProofError, match="too large"):
        proof(layers, -1.0, 1.0)


@pytest.mark.parametrize("scale", [1e-30, 1e100])
def test_the_checker_accepts_extreme_scales(scale, tmp_path):
    result = epsnet.approximate(f"exp(x/{scale})", {"x": (0, scale)}, 1e-9)
    assert result._record.certificate.wires[-1].polynomial
    result.save(tmp_path / "f.onnx")
    assert epsnet.check(tmp_path / "f.onnx").bound == result.bound


@cache
def exponential():
    return epsnet.approximate("exp(x)", {"x": (0, 1)}, 1e-10)


def test_a_wrong_tooth_in_any_layer_is_rejected_by_both_proofs():
    record, layers = exponential()._record, exponential().network.layers
    bent = [k for k, layer in enumerate(layers) if layer.activation]
    for index in bent[::5]:
        layer = layers[index]
        bias = layer.bias + 1e-2 * (np.arange(layer.outputs) == 1)
        wrong = Network([*layers[:index], Layer(layer.weight, bias, "relu"), *layers[index + 1 :]])
        points = np.linspace(0, 1, 20_001)[:, None]
        assert np.abs(wrong(points).ravel() - np.exp(points).ravel()).max() > 2e-10
        with pytest.raises(epsnet.ProofError):
            reprove(wrong, record)
        with pytest.raises(epsnet.ProofError):
            check_claims(record.problem, wrong, record.certificate, record.tolerances)


def test_too_many_pieces_for_a_table_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(breakpoints, "_MOST_WORK", 1e4)
    with pytest.raises(epsnet.InputError, match="too many linear pieces"):
        epsnet.export(exponential(), tmp_path / "f.csv")
    assert not list(tmp_path.iterdir())


def test_too_many_pieces_to_count_give_a_note():
    found = epsnet.inspect(exponential().network, {"x": (0, 1)})
    assert found.pieces is None
    assert "too many pieces" in found.notes[0]

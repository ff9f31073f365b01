"""The search over equal formulas: what it finds, and that each of its moves keeps the value."""

import numpy as np
import pytest
from respelling import random_pair
from sampled_error import assert_within_bound

import epsnet
from epsnet.builders.plan.lowering import Spelling
from epsnet.builders.samples import Samples
from epsnet.builders.spelling.moves import Moves
from epsnet.certificate.identities import are_equal
from epsnet.formula.problem import Problem
from epsnet.prove.formulas.ranges import Ranges

SQUARE = dict.fromkeys("xy", (-1, 1))
POSITIVE = dict.fromkeys("abcd", (1, 5))
#: A long spelling, a short one, a box and a tolerance.
PAIRS = {
    "log of a sum": ("log(2*exp(x) + exp(y))", "y + softplus(x - y + log(2))", SQUARE, 1e-3),
    "softmax": ("exp(3*x)/(exp(3*x) + exp(y))", "sigmoid(3*x - y)", SQUARE, 3e-3),
    "waves": ("sin(2*x)*cos(y) + cos(2*x)*sin(y)", "sin(2*x + y)", SQUARE, 3e-3),
    "hyperbolic": ("sinh(x)*cosh(y) + cosh(x)*sinh(y)", "sinh(x + y)", SQUARE, 3e-3),
    "ridge": ("x^4 - 8*x^3*y + 24*x^2*y^2 - 32*x*y^3 + 16*y^4", "(x - 2*y)^4", SQUARE, 0.1),
    "ridge and an axis": ("x^3 + 3*x^2*y + 3*x*y^2", "(x + y)^3 - y^3", SQUARE, 0.01),
    "root": ("sqrt(x^2 + 2*x*y + y^2 + 2*x + 2*y + 3)", "sqrt((x + y + 1)^2 + 2)", SQUARE, 1e-3),
    "factors": ("a*c + a*d + b*c + b*d", "(a + b)*(c + d)", POSITIVE, 0.1),
    "mean": ("(a*c + b*d)/(a + b)", "d + (c - d)/(1 + b/a)", POSITIVE, 0.02),
    "fractions": ("(a + b + c + d)/((a + b)*(c + d))", "1/(a + b) + 1/(c + d)", POSITIVE, 1e-3),
}  # fmt: skip


def composed(formula, box, tol):
    return epsnet.approximate(formula, box, tol, method="deep")


@pytest.mark.parametrize("name", PAIRS)
def test_a_long_spelling_takes_about_the_units_of_the_short_one(name, tmp_path):
    long, short, box, tol = PAIRS[name]
    result = composed(long, box, tol)
    assert result.network.units <= 1.15 * composed(short, box, tol).network.units + 1
    assert_within_bound(result)
    result.save(tmp_path / "long.onnx")
    assert epsnet.check(tmp_path / "long.onnx").bound == result.bound
    assert "rewritten" in str(epsnet.load(tmp_path / "long.onnx"))


def test_most_random_formulas_keep_their_size_in_another_spelling():
    ratios = []
    for pair in map(random_pair, range(500, 508)):
        results = [composed(formula, pair.box, pair.tol) for formula in pair.formulas]
        for result in results:
            assert_within_bound(result)
        units = [result.network.units for result in results]
        ratios.append(max(units) / max(min(units), 1))
    assert sum(ratio > 1.5 for ratio in ratios) <= 1


@pytest.mark.parametrize("seed", range(600, 606))
def test_every_move_keeps_the_value_and_is_confirmed(seed):
    pair = random_pair(seed)
    problem = Problem(pair.formulas[1], pair.box)
    samples = Samples(Ranges(problem.box), 0)
    with np.errstate(all="ignore"):
        moves = list(Moves(samples, may_fold=True)(Spelling(tuple(problem.targets))))
        for old, new in [step for move in moves[:12] for step in move.steps]:
            assert are_equal(old, new)
            is_defined = np.isfinite(samples(new))
            assert np.allclose(samples(old)[is_defined], samples(new)[is_defined], 1e-6, 1e-6)


def test_outputs_share_a_value_that_they_spell_differently():
    same = composed(["exp((x + y)^2)", "x - exp((x + y)^2)"], SQUARE, 0.05)
    apart = composed(["exp((x + y)^2)", "x - exp(x^2 + 2*x*y + y^2)"], SQUARE, 0.05)
    assert apart.network.units == same.network.units


@pytest.mark.parametrize(
    "formula", ["cos(x)", "sin(3*x + 1)", "abs(sin(x))", "sin(x) + sin(3*x)/3", "exp(cos(2*pi*x))"]
)
def test_a_wave_costs_two_units_for_each_doubling_of_its_periods(formula, tmp_path):
    few, many = (epsnet.approximate(formula, {"x": (0, end)}, 0.01) for end in (50, 50 * 2**10))
    assert many.network.units <= few.network.units + 2 * 10 + 2
    assert_within_bound(many)
    many.save(tmp_path / "wave.onnx")
    assert epsnet.check(tmp_path / "wave.onnx").bound == many.bound


def test_the_drift_of_a_period_that_is_no_float_is_in_the_bound():
    # The first centre is near 5e10, where floats lie 8e-6 apart.
    result = epsnet.approximate("sin(x)", {"x": (0, 1e11)}, 1e-2)
    assert result.rounding > 1e-6
    points = np.random.default_rng(0).uniform(0, 1e11, 100_000)
    assert np.abs(result(points) - np.sin(points)).max() <= result.bound + result.rounding


def test_a_chirp_and_an_even_function_are_folded():
    chirp = epsnet.approximate("sin(x^2)", {"x": (0, 30)}, 0.01)
    assert chirp.network.units < 100
    assert_within_bound(chirp)
    whole, half = (composed("exp(-x^2)", {"x": (lo, 3)}, 1e-6) for lo in (-3, 0))
    assert whole.network.units <= half.network.units + 3


@pytest.mark.parametrize("options", [{"max_depth": 1}, {"method": "splines"}])
def test_nothing_is_folded_where_depth_is_not_wanted(options):
    assert epsnet.approximate("cos(x)", {"x": (0, 60)}, 0.05, **options).network.depth == 1


def test_a_respelling_never_gives_a_value_to_a_formula_that_has_none():
    with pytest.raises(epsnet.DomainError):
        epsnet.approximate("(x*y + 1)/(x^2 - y^2)*(x - y)", SQUARE, 0.01)

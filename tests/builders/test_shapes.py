"""Monotone, convex and one-sided networks, and networks through points."""

import math
import random
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import epsnet
from epsnet.checker.shape import check_shape
from epsnet.errors import DomainError, InputError, OutOfReachError, ProofError
from epsnet.formula.balls import ball, evaluate
from epsnet.formula.problem import Problem
from epsnet.formula.shape import Shape, exact_value, read_shape
from epsnet.network.layer import Layer
from epsnet.network.network import Network
from epsnet.precision import precision
from epsnet.prove.formulas.domain import Domain
from epsnet.prove.shapes.conflict import is_conflict
from epsnet.prove.shapes.demands import prove_shape

LOG = Problem("log(x)", {"x": (1, 100)})
DTYPES = pytest.mark.parametrize("dtype", ["float64", "float32"])


def exactly(network, x):
    values = [Fraction(x)]
    for layer in network.layers:
        values = [
            sum((Fraction(w) * v for w, v in zip(row, values, strict=True)), Fraction(bias))
            for row, bias in zip(layer.weight.tolist(), layer.bias.tolist(), strict=True)
        ]
        values = [max(v, 0) for v in values] if layer.activation else values
    return values[0]


def corners(network, lo, hi):
    first = network.layers[0]
    units = zip(first.weight[:, 0].tolist(), first.bias.tolist(), strict=True)
    knots = {-Fraction(b) / Fraction(a) for a, b in units if first.activation}
    places = [Fraction(lo), *sorted(k for k in knots if lo < k < hi), Fraction(hi)]
    return [(x, exactly(network, x)) for x in places]


def assert_has_shape(result, formula, lo, hi, shape, through=()):
    """Test in exact fractions and Arb, with none of the provers' code."""
    problem = Problem(formula, {"x": (lo, hi)})
    wanted, graph = read_shape(shape, list(through), problem), corners(result.network, lo, hi)
    assert (result.status, result.shape, result.through) == ("proved", wanted.words, wanted.through)
    slopes = [(v - u) / (b - a) for (a, u), (b, v) in pairwise(graph)]
    assert all(wanted.slope * slope >= 0 for slope in slopes)
    assert all(wanted.bend * (after - before) >= 0 for before, after in pairwise(slopes))
    allowed = max(abs(y) for _, y in graph) / (10**6 if result.network.dtype == "f4" else 10**12)
    with precision(200):
        for (a, u), (b, v) in pairwise(graph if wanted.side else []):
            for share in (Fraction(k, 8) for k in range(9)):
                truth = evaluate(problem.written[0], [ball(a + share * (b - a))])
                assert wanted.side * (ball(u + share * (v - u)) - truth) >= 0
        for x, y in wanted.through:
            height = evaluate(exact_value(y), [])
            assert abs(ball(exactly(result.network, x)) - height) <= ball(allowed)


@pytest.mark.parametrize(
    "words",
    [
        "increasing,concave,below",
        " Increasing and Concave, always below f ",
        ["non-decreasing", "concave down", "under"],
        ("monotonically increasing", "concave", "concave", "lower bound"),
        "['increasing', 'concave', 'underestimator']",
        {"below", "increasing+concave"},
    ],
)
def test_words_as_people_type_them(words):
    assert read_shape(words, None, LOG) == Shape(1, -1, -1)


@pytest.mark.parametrize(
    "points",
    [
        [(1, 0), 100],
        ["100", "(1, 0)", (1.0, 0)],
        {1: 0, 100: "log(100)"},
        iter([np.array([1, 0]), np.float64(100)]),
        ("1,0", [100]),
    ],
)
def test_points_as_people_type_them(points):
    assert read_shape(None, points, LOG).through == (("1", "0"), ("100", "log(100)"))


def test_no_demand_is_no_shape():
    assert read_shape("", [], LOG) is None


@pytest.mark.parametrize(
    ("shape", "through", "message"),
    [
        ("incresing", None, "Did you mean 'increasing'"),
        ("convex concave", None, "both convex and concave"),
        ("monotone", None, "which way"),
        ("strictly increasing", None, "never strict"),
        ("not convex", None, "does not know the word 'not'"),
        (3, None, "must be words"),
        (None, (1, 2), "two ways"),
        (None, [0.5], "outside the range 1:100"),
        (None, [(1, 0), (1, 1)], "two values at 1"),
        (None, [(1, 2, 3)], r"x or \(x, y\)"),
        (None, [math.nan], "Cannot read the point"),
        (None, ["x"], "Cannot read the point"),
        (None, range(1, 10**12), "more than 100 points"),
    ],
)
def test_bad_demands_name_the_cause(shape, through, message):
    with pytest.raises(InputError, match=message):
        read_shape(shape, through, LOG)


def test_other_refusals():
    with pytest.raises(InputError, match="one formula in one variable"):
        epsnet.approximate(["x", "x^2"], {"x": (0, 1)}, 0.1, shape="convex")
    with pytest.raises(DomainError, match="undefined"):
        epsnet.approximate("x", {"x": (0, 1)}, 0.1, through=[(0, "log(-1)")])
    with pytest.raises(DomainError, match="jumps"):
        epsnet.approximate("sign(x)", {"x": (-1, 1)}, 0.1, shape="increasing")
    with pytest.raises(OutOfReachError, match="about 12 units"):
        epsnet.approximate("log(x)", {"x": (1, 100)}, 0.01, shape="concave", max_units=5)
    with pytest.raises(OutOfReachError, match="depth of 1"):
        epsnet.approximate("log(x)", {"x": (1, 100)}, 0.01, shape="concave", max_depth=0)


@DTYPES
@pytest.mark.parametrize(
    ("formula", "lo", "hi", "tol", "shape", "through", "pieces"),
    [
        ("log(x)", 1, 100, 0.01, "increasing concave", [], 12),
        # A line to one side of x**2 over a length h errs by h**2/4 or more, and any line by h**2/8.
        ("x**2", 0, 1, 1e-3, "above", [], 16),
        ("x**2", 0, 1, 1e-3, "convex below", [], 16),
        ("x**2", 0, 1, 1e-3, "convex increasing above", [0, 0.5, 1], 16),
        ("-x**2", 0, 1, 1e-3, "concave decreasing", [], 12),
        ("x/3", 0, 6, 0.01, "convex increasing", [0, 3, 6], 1),
        ("2", 0, 1, 0.01, "above decreasing", [], 1),
        ("abs(x)", -1, 2, 0.01, "convex below", [0], 2),
    ],
)
def test_the_fewest_pieces(formula, lo, hi, tol, shape, through, pieces, dtype):
    box = {"x": (lo, hi)}
    result = epsnet.approximate(formula, box, tol, shape=shape, through=through, dtype=dtype)
    assert_has_shape(result, formula, lo, hi, shape, through)
    assert len(corners(result.network, lo, hi)) - 1 == pieces >= result.network.units


@DTYPES
@pytest.mark.parametrize(
    ("formula", "lo", "hi", "tol", "rtol", "shape", "through"),
    [
        # The first two formulas lack the shape, which the tolerance must make up for.
        ("x + 0.2*sin(8*x)", 0, 3, 0.05, 0, "increasing", []),
        ("x**2 + 0.01*sin(40*x)", -1, 1, 0.008, 0, "convex", []),
        ("sqrt(x)", 0, 1, 0.01, 0, "increasing concave below", [0]),
        ("x**2", -1, 1, 0.01, 0, "convex below", [0, 0.3, 1]),
        ("max(x, 0)**2", -1, 1, 0.02, 0, "convex increasing below", [-1, 0.75]),
        ("sin(x)", 1000, 1001, 0.01, 0, "above", [1000.3]),
        ("erf(x)", -6, 6, 0.01, 0, "increasing below", []),
        ("exp(x)", -1, 1, 0, 0.05, "convex increasing above", [0]),
    ],
)
def test_saved_shapes_are_proved_again(formula, lo, hi, tol, rtol, shape, through, dtype, tmp_path):
    options = {"rtol": rtol, "shape": shape, "through": through, "dtype": dtype}
    result = epsnet.approximate(formula, {"x": (lo, hi)}, tol, **options)
    assert_has_shape(result, formula, lo, hi, shape, through)
    result.save(tmp_path / "f.onnx")
    for again in (epsnet.load, epsnet.check):
        assert again(tmp_path / "f.onnx").shape == result.shape


@DTYPES
def test_points_that_the_dtype_holds_are_met_exactly(dtype):
    points = [(0.25, 0.5), (1, 1), (4, 2), (9, 3), (0, 0)]
    options = {"shape": "increasing concave", "through": points, "dtype": dtype}
    network = epsnet.approximate("sqrt(x)", {"x": (0, 9)}, 0.01, **options).network
    assert [(x, exactly(network, x)) for x, _ in points] == points


@pytest.mark.parametrize("seed", range(13))
def test_random_requests_are_met_or_proved_impossible(seed):
    rng = random.Random(seed)
    terms = rng.sample(["x", "x**2", "exp(x)", "abs(x - 0.3)", "tanh(3*x)", "0.05*sin(9*x)"], 2)
    formula = " + ".join(f"{rng.choice([-1, 0.5, 2])}*{term}" for term in terms)
    pairs = [("increasing", "decreasing"), ("convex", "concave"), ("above", "below")]
    shape = [rng.choice(pair) for pair in rng.sample(pairs, rng.randint(1, 2))]
    dtype = rng.choice(["float64", "float32"])
    tol = 0.02
    try:
        result = epsnet.approximate(formula, {"x": (-1, 1)}, tol, shape=shape, dtype=dtype)
    except InputError as error:
        tol = 1.02 * float(str(error).split("about ")[1].split(". ")[0])
        result = epsnet.approximate(formula, {"x": (-1, 1)}, tol, shape=shape, dtype=dtype)
    assert_has_shape(result, formula, -1, 1, shape)


@pytest.mark.parametrize(
    ("formula", "span", "shape", "through", "message"),
    [
        ("sin(x)", "0:pi", "increasing", None, r"be increasing.* 0\.9 at x = 1\.57.*about 0\.5\."),
        ("sin(x)", "0:pi", "decreasing above", None, r"above it, can be decreasing.*about 1\."),
        ("x**2", "-1:1", "concave", None, r"be concave.*at most 0\.1 at x = 0.*about 0\.5\."),
        ("x", "0:1", None, [(0.5, 0.7)], r"pass through the points.*about 0\.2\."),
        ("x", "0:1", "above", [(0.5, 0.49)], "No tol helps"),
        ("x", "0:1", "convex", [0.1, (0.2, 0.21), 0.3], "be convex and pass through.*No tol helps"),
    ],
)
def test_impossible_requests_name_the_conflict(formula, span, shape, through, message):
    with pytest.raises(InputError, match=f"impossible.*{message}"):
        epsnet.approximate(formula, {"x": span}, 0.1, shape=shape, through=through)


def test_a_request_on_the_edge_is_not_called_impossible():
    # The constant 1/2 is increasing and errs by just 1/2.
    with pytest.raises(OutOfReachError, match="none was proved impossible"):
        epsnet.approximate("sin(x)", {"x": "0:pi"}, 0.5, shape="increasing")


def test_a_conflict_must_be_strict_in_order_and_in_the_range():
    falling, square = Problem("-x", {"x": (0, 1)}), Problem("x**2", {"x": (-1, 1)})
    assert is_conflict(falling, Shape(slope=1), (0.499999, 0), [0.0, 1.0])
    assert not is_conflict(falling, Shape(slope=1), (0.5, 0), [0.0, 1.0])
    assert not is_conflict(falling, Shape(slope=1), (0.5, 0), [0.0, 2.0])
    assert not is_conflict(falling, Shape(slope=-1), (0.1, 0), [1.0, 0.0])
    assert not is_conflict(falling, Shape(side=1), (0.1, 0), [0.0, 1.0])
    assert is_conflict(square, Shape(bend=-1), (0.499999, 0), [-1.0, 0.0, 1.0])
    assert not is_conflict(square, Shape(bend=-1), (0.5, 0), [-1.0, 0.0, 1.0])
    assert not is_conflict(square, Shape(bend=1), (0.1, 0), [-1.0, 0.0, 1.0])


def hinges(*units, bias=0.0, activation="relu"):
    knots, weights = np.array(units, float).T
    return Network([Layer(np.ones((len(knots), 1)), -knots, activation), Layer([weights], [bias])])


def fast_prover(problem, network, shape):
    prove_shape(problem, network, shape, Domain(problem))


def checker(problem, network, shape):
    check_shape(problem, network, shape, 10.0)


TINY = 2.0**-80
LINE = hinges((0, 1), bias=1e-9)
BUMPS = [
    "1e-6*exp(-(1e7*(x - 0.3))**2)",
    "max(0, 1e-7 - abs(x - 0.3))",
    "1e-6*(sign(x - 0.3) - sign(x - 0.3000001))",
]


@pytest.mark.parametrize("prover", [fast_prover, checker])
@pytest.mark.parametrize(
    ("formula", "network", "holds", "fails"),
    [
        # Summed in floats, these slopes would be level.
        ("x", hinges((0, 1), (0.5, -1), (0.7, -TINY)), Shape(bend=-1), Shape(slope=1)),
        ("x", hinges((0, 1), (0.5, -1), (0.7, TINY)), Shape(slope=1), Shape(bend=-1)),
        ("x", hinges((0, 1), (1, -5)), Shape(1, 1), Shape(slope=-1)),
        ("x", LINE, Shape(side=1), Shape(side=-1)),
        *((f"x + {bump}", LINE, Shape(slope=1), Shape(side=1)) for bump in BUMPS),
        # This line rises above x**2 by 1e-13, over a length of 6e-7.
        ("x**2", hinges((0, 1), bias=1e-13 - 0.25), Shape(bend=1), Shape(side=-1)),
        ("x**2", hinges((0, 1), bias=-1e-13 - 0.25), Shape(side=-1), Shape(side=1)),
        *(
            ("x", hinges((0, 1)), Shape(through=(("pi/4", "pi/4 + 9e-13"),)), Shape(through=(bad,)))
            for bad in [("1/3", "1/3 + 11e-13"), ("2", "2"), ("0", "0*log(-1)"), ("0", "(")]
        ),
    ],
)
def test_both_provers_see_the_least_flaw(prover, formula, network, holds, fails):
    problem = Problem(formula, {"x": (0, 1)})
    prover(problem, network, holds)
    with pytest.raises(ProofError):
        prover(problem, network, fails)


@pytest.mark.parametrize("prover", [fast_prover, checker])
def test_a_smooth_unit_is_not_taken_for_a_relu(prover):
    with pytest.raises(ProofError, match="ReLU"):
        prover(Problem("x", {"x": (0, 1)}), hinges((0, 1), activation="tanh"), Shape(bend=1))

"""True identities are confirmed, and whatever is confirmed is true, by Arb."""

import random
from fractions import Fraction

import oracle
import pytest
from flint import ctx

from epsnet import ProofError
from epsnet.certificate import identities
from epsnet.certificate.identities import are_equal, respell
from epsnet.formula import algebra
from epsnet.formula.expression import ONE, PI, copy, node, substitute, walk
from epsnet.formula.problem import Problem

BOX = {"x": (-3, 3), "y": (-3, 3)}
#: Both signs, both orders, and the places where kinks and divisors are 0.
POINTS = [(0.375, 1.25), (2.5, 0.75), (-0.625, 1.5), (1.75, -2.25), (-1.5, -0.25), (0, 1), (1, 1)]
TRUE = [
    ("(x + y)**3", "x**3 + 3*x**2*y + 3*x*y**2 + y**3"),
    ("1/(x - 1) - 1/(x + 1)", "2/(x**2 - 1)"),
    ("1/(1 + 1/(1 + 1/x))", "(x + 1)/(2*x + 1)"),
    ("(sqrt(x) + 1)*(sqrt(x) - 1)", "x - 1"),
    ("exp(x + y/2)", "exp(x)*sqrt(exp(y))"),
    ("exp(2*log(x) - log(y)/2)", "x**2/sqrt(y)"),
    ("log(x*y)", "log(x) + log(y)"),
    ("log(x**2)/2", "log(-x)"),
    ("log(exp(x) + exp(y))", "x + softplus(y - x)"),
    ("log1p(expm1(x))", "x"),
    ("tanh(x)", "sinh(x)/cosh(x)"),
    ("sigmoid(x) + sigmoid(-x)", "1"),
    ("sin(x + y)", "sin(x)*cos(y) + cos(x)*sin(y)"),
    ("cos(x)", "2*cos(x/2)**2 - 1"),
    ("cos(x - 7*pi)", "-cos(x)"),
    ("sin(x + pi/2)", "cos(x)"),
    ("tan(2*x)", "2*tan(x)/(1 - tan(x)**2)"),
    ("max(x, y)", "(x + y + abs(x - y))/2"),
    ("abs(x)**2", "x**2"),
    ("cos(abs(x))", "cos(x)"),
    ("abs(2*y - 2*x) + abs(y)", "2*abs(x - y) + 2*max(y, 0) - y"),
]
FALSE = [
    ("sqrt(x**2)", "x"),
    ("(x**2)**(3/2)", "x**3"),
    ("(x**6)**(1/2)", "x**3"),
    ("sqrt(x**2*y**2)", "x*y"),
    ("exp(log(x**2)/2)", "x"),
    ("(x**2)**(pi/2)", "x*(x**2)**((pi - 1)/2)"),
    ("sqrt(1 - cos(x)**2)", "sin(x)"),
    ("sqrt(sin(x)**2)", "sin(x)"),
    ("sin(x + pi)", "sin(x)"),
    ("cos(x + pi/2)", "sin(x)"),
    ("cos((x + 2*pi)/2)", "cos(x/2)"),
    ("cos(x)", "cosh(x)"),
    ("log(x**2)", "log(abs(x))"),
    ("log(x + y)", "log(x) + log(y)"),
    ("log(x) + 2*pi", "log(x)"),
    ("abs(x)", "x"),
    ("abs(x)*abs(y)", "x*y"),
    ("abs(x) + abs(x - 1)", "abs(2*x - 1)"),
    ("max(x, 0)", "max(-x, 0)"),
    ("max(x, y) - max(x - y, 0)", "x"),
    ("sign(x)**2", "1"),
    ("exp(x)", "exp(x + 1e-300)"),
]


def written(text):
    return Problem(text, BOX).written[0]


def normal(text):
    return algebra.normalise([written(text)])[0]


def gaps(a, b):
    """The difference of two formulas, at each of the points where both have a value."""
    found = []
    with ctx.workprec(1280):
        for point in POINTS:
            try:
                found.append(oracle.value(a, point) - oracle.value(b, point))
            except (oracle.Undefined, oracle.Unsure):
                continue
    return found


def differ(a, b):
    return any(gap != 0 for gap in gaps(a, b))


@pytest.mark.parametrize(("left", "right"), TRUE)
def test_a_true_identity_is_confirmed(left, right):
    assert gaps(written(left), written(right)) and not differ(written(left), written(right))
    assert are_equal(normal(left), normal(right)) and are_equal(normal(right), normal(left))


@pytest.mark.parametrize(("left", "right"), FALSE)
def test_a_near_miss_is_refused(left, right):
    assert differ(written(left), written(right))
    for old, new in (left, right), (right, left):
        with pytest.raises(ProofError, match="respelling"):
            respell([normal(old)], normal(old), written(new))


def mutated(formula, rng):
    """Change one node a little, in a way that may or may not matter."""
    old = rng.choice(walk([formula]))
    square = node("product", [old], [2])
    changes = [
        node("sum", [old], [0, -1]),
        node("sum", [old, PI], [0, 1, rng.choice([1, 2, Fraction(1, 2)])]),
        node("abs", [old]),
        node("max", [old, ONE]),
        node("sqrt", [square]),
        node("exp", [node("sum", [node("log", [square])], [0, Fraction(1, 2)])]),
        copy(old, old.args[::-1]),
    ]
    return substitute([formula], {old: rng.choice(changes)})[0]


def test_random_pairs_that_are_confirmed_are_equal(monkeypatch):
    monkeypatch.setattr(identities, "_MOST_WORK", 3000)
    rng, confirmed, unequal = random.Random(0), 0, 0
    names = ["exp", "log", "sin", "cos", "tan", "tanh", "softplus", "sqrt", "abs", "max", "pow"]
    functions = {name: oracle.ELEMENTARY[name] for name in names}
    sides = [tuple(map(written, pair)) for pair in TRUE]
    x, y = written("x"), written("y")
    for _ in range(oracle.cases(600)):
        inner = {v: oracle.random_formula(rng, functions, rng.randint(1, 3)) for v in (x, y)}
        a, b = substitute(rng.choice(sides), inner)
        b = mutated(b, rng) if rng.random() < 0.8 else b
        is_confirmed, is_unequal = are_equal(*algebra.normalise([a, b])), differ(a, b)
        assert not (is_confirmed and is_unequal)
        confirmed, unequal = confirmed + is_confirmed, unequal + is_unequal
    assert min(confirmed, unequal) >= oracle.cases(600) // 10


def test_a_constant_is_not_respelt_with_a_variable():
    with pytest.raises(ProofError, match="constant"):
        respell([normal("x**pi")], PI, normal("pi*(sin(x)**2 + cos(x)**2)"))


@pytest.mark.parametrize(
    "text",
    [
        "(x + y + 1)**1000000000",
        "(x + y + 1)**50 + abs(x) + abs(x - 1) + abs(x - 2) + log(x)",
        "(" + "*".join(f"erf(x + {k})" for k in range(30)) + " + x + 1)**5000",
        "log(x + y)/1000000007 + log(x + 1)/998244353",
    ],
    ids=["power", "kinks", "long terms", "logarithms"],
)
def test_all_of_a_comparison_keeps_to_one_limit(text, monkeypatch):
    symbols, term = [], identities._term
    monkeypatch.setattr(identities, "_MOST_WORK", 5000)
    monkeypatch.setattr(identities, "_term", lambda *x: symbols.append(len(x)) or term(*x))
    assert not are_equal(normal(text), normal("x"))
    assert len(symbols) < 2 * 5000 and sum(symbols) < 10 * 5000

"""The checker's Taylor models, against exact fractions and Arb, in floats and in decimals."""

import decimal
import math
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from flint import arb
from oracle import cases

from epsnet.certificate.claims import Claims
from epsnet.checker.claims import check_claims
from epsnet.checker.subdivision.models import DECIMAL_CONTEXT, DECIMALS, FLOATS, Space, monomials
from epsnet.checker.subdivision.pieces import Evaluator
from epsnet.checker.subdivision.whole import Gap
from epsnet.errors import ProofError
from epsnet.formula.balls import ball, evaluate
from epsnet.formula.expression import node, variable
from epsnet.formula.functions import ARITY
from epsnet.formula.problem import Problem
from epsnet.network.network import Layer, Network
from epsnet.precision import precision

SQUARE, CUBE = dict.fromkeys("xy", (0, 1)), dict.fromkeys("wxyz", (0, 1))
FORMULAS = [
    *(
        f"{name}(x - x*y/8)"
        for name, count in ARITY.items()
        if count == 1 and name[-1] not in "345678"
    ),
    *("max(x, 1 - y**2)", "min(x*y, 0.1)", "x**pi", "y**x", "x**-1.5", "sin(x)/y**2"),
    *("(x - y)**7", "(x + y)**20", "0.1*x + y/3 - sqrt(2)", "sqrt(3)*x/(x + y)"),
]
both_formats = pytest.mark.parametrize("numbers", [FLOATS, DECIMALS], ids=["floats", "decimals"])


@pytest.fixture(autouse=True)
def contexts():
    with precision(256), decimal.localcontext(DECIMAL_CONTEXT), np.errstate(all="ignore"):
        yield


def exactly(number):
    return ball(Fraction(number))


@both_formats
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_model_holds_its_formula(formula, numbers):
    random, count = np.random.default_rng(0), cases(8)
    root, space = Problem(formula, SQUARE).targets[0], Space(numbers, monomials(2, 3))
    # On the narrowest boxes, rounding is the whole of the error.
    centres = random.uniform(-0.3, 1, (2, count))
    radii = random.uniform(0.5, 1, (2, count)) * np.resize([0.5, 0.1, 1e-2, 1e-11], count)
    variables = {}
    for i in range(2):
        terms = np.zeros((3, 1, count))
        terms[0, 0], terms[i + 1, 0] = centres[i], radii[i]
        variables[variable(i)] = space.polynomial(numbers.cast(terms))
    evaluator = Evaluator(space)
    model = evaluator.run(root, variables)
    lost, (lo, hi), seen = evaluator.take_lost() + np.zeros((3, count), int), model.bounds(), 0
    for box, t in product(np.flatnonzero(~(lost != 0).any(0)), product([-1, 0.25, 1], repeat=2)):
        true = evaluate(root, [arb(centres[i, box]) + arb(radii[i, box]) * t[i] for i in range(2)])
        if true.is_finite():
            powers = (np.array(t)[:, None] ** space.monomials.exponents).prod(0)
            value = sum(
                exactly(c) * p
                for c, p in zip(model.terms[:, 0, box], powers.tolist(), strict=False)
            )
            assert abs(true - value) <= exactly(model.error[0, box])
            assert exactly(lo[0, box]) <= true <= exactly(hi[0, box])
            seen += 1
    assert seen >= 9


def random_network(random, sizes, activation):
    pairs = list(pairwise(sizes))
    return Network(
        [
            Layer(
                random.normal(size=(m, n)),
                random.normal(size=m) / 4,
                activation if k < len(pairs) else None,
            )
            for k, (n, m) in enumerate(pairs, 1)
        ]
    )


def true_error(root, network, point):
    values = inputs = list(map(arb, point))
    for layer in network.layers:
        rows = zip(layer.weight.tolist(), layer.bias.tolist(), strict=True)
        values = [sum((w * x for w, x in zip(row, values, strict=True)), arb(b)) for row, b in rows]
        if layer.activation:
            values = [evaluate(node(layer.activation, [variable(0)]), [z]) for z in values]
    return abs(evaluate(root, inputs) - values[-1])


@both_formats
@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid", "softplus"])
def test_no_box_is_proved_below_an_error_that_it_holds(activation, numbers):
    random, root = np.random.default_rng(1), Problem("x*y/3", SQUARE).targets[0]
    for case in range(cases(12 if activation == "relu" else 4)):
        network = random_network(random, [2, 4, 3, 2], activation)
        radius = [0, 1, 0.3, 0.1][case % 4]
        box = random.uniform(-0.5, 0.5, 2) + np.array([[-radius], [radius]])
        points = product(*np.linspace(*box, 5 if radius else 1).T.tolist())
        worst = max(float(true_error(root, network, point).mid()) for point in points)
        gap = Gap(root, network, 1, [0, 1], numbers)
        assert not gap.examine(box[None], math.nextafter(worst, 0))[0][0]
        if not radius:
            proved, refuted, _ = gap.examine(box[None], worst + 1e-10)
            assert proved[0] and not refuted[0]


@both_formats
def test_a_deep_network_holds_its_errors_with_more_doubts_than_are_named(numbers):
    random, root = np.random.default_rng(2), Problem("x*y/3", SQUARE).targets[0]
    for case in range(cases(9)):
        network = random_network(random, [2, 9, 7, 6, 2], "relu")
        box = random.uniform(-0.5, 0.5, 2) + np.array([[-1], [1]]) * [0.6, 0.15, 0.04][case % 3]
        points = product(*np.linspace(*box, 4).T.tolist())
        worst = max(float(true_error(root, network, point).mid()) for point in points)
        gap = Gap(root, network, 1, [0, 1], numbers)
        assert not gap.examine(box[None], math.nextafter(worst, 0))[0][0]


def test_doubts_that_cancel_leave_a_later_unit_idle():
    # The second layer has two copies of relu(x - y) + 1, and the third takes their difference.
    layers = [Layer([[1, -1]], [0], "relu"), Layer([[1], [1]], [1, 1], "relu")]
    layers += [Layer([[1000, -1000]], [-1], "relu"), Layer([[1]], [0])]
    gap = Gap(Problem("0", SQUARE).targets[0], Network(layers), 0, [0, 1], FLOATS)
    assert gap.examine(np.array([[[0.0, 0], [1, 1]]]), 1e-6)[0][0]


def is_proved(formula, box, layers, bound):
    claims = Claims((), (), (), (bound,), (1e-9,), kind="subdivision")
    try:
        check_claims(Problem(formula, box), Network(layers), claims, [bound + 1])
    except ProofError:
        return False
    return True


HINGE = [Layer([[1, 1]], [-1], "relu"), Layer([[1]], [0])]
TANH = [Layer([[1, -2]], [0], "tanh"), Layer([[1000]], [0])]
#: -|x - y|, through two layers.
ROOF = [Layer([[1, -1], [-1, 1]], [0, 0], "relu"), Layer([[1, 1]], [0], "relu"), Layer([[-1]], [0])]


@pytest.mark.parametrize(
    ("formula", "box", "layers", "worst"),
    [
        # McCormick's envelope of a product.
        ("x*y", SQUARE, HINGE, 1 / 4),
        ("x*y", {"x": (0, 1), "y": (0.5, 0.5)}, HINGE, 1 / 4),
        ("h**2", dict.fromkeys("abcdefgh", (0, 1)), [Layer([[0] * 7 + [1]], [0])], 1 / 4),
        ("max(x + y - 1, 0) + sqrt(x)/8", SQUARE, HINGE, 1 / 8),
        ("max(x + y - 1, 0) + max(0, 1 - 1e7*hypot(x - 0.3, y - 0.2))/2", SQUARE, HINGE, 1 / 2),
        (
            "x + y + 0.1*exp(-1e14*((x - 0.3)**2 + (y - 0.7)**2))",
            SQUARE,
            [Layer([[1, 1]], [0])],
            0.1,
        ),
        ("1000*tanh(x - 2*y) + 1e-7*sin(3*x)*sin(2*y)", SQUARE, TANH, 1e-7),
        ("w + x*(1 - x)*y*z", CUBE, [Layer([[1, 0, 0, 0]], [0])], 1 / 4),
        ("(x + y - 0.7)**2/4 - 1", SQUARE, ROOF, 1),
        # Floats can hold neither this error nor the fourth power of 1e80.
        ("x + 1e-25*x*(1 - x)", {"x": (0, 1)}, [Layer([[1]], [0])], 1e-25 / 4),
        ("(x/1e80)**4", {"x": (0, 1e80)}, [Layer([[0]], [0])], 1),
        # The prover accepts values up to half the largest float.
        ("sqrt(1e306*x + 1)/1e153", {"x": (0, 1)}, [Layer([[0]], [0])], 1),
    ],
)
def test_subdivision_decides_on_either_side_of_a_known_error(formula, box, layers, worst):
    assert is_proved(formula, box, layers, worst * 1.05)
    assert not is_proved(formula, box, layers, worst * (1 - 1e-9))


@pytest.mark.parametrize(
    "formula",
    ["(" * 70 + "x" + " + 2)**2" * 70, "exp(exp(exp(exp(9*x))))", "sin(1e400*x)"],
    ids=["squares", "exponentials", "argument"],
)
def test_values_beyond_all_range_are_refused_promptly(formula, monkeypatch):
    examine, counts = Gap.examine, []

    def counted(self, boxes, bound):
        counts.append(len(boxes))
        assert sum(counts) < 2000
        return examine(self, boxes, bound)

    monkeypatch.setattr(Gap, "examine", counted)
    assert not is_proved(formula, {"x": (0, 1)}, [Layer([[0]], [0])], 0.99)

"""Monotone, convex and one-sided networks of several variables."""

import pytest
from exact_slopes import assert_shape

import epsnet
from epsnet import InputError, OutOfReachError
from epsnet.formula.problem import Problem
from epsnet.formula.shape import read_shape


def cube(lo, hi, names="xy"):
    return dict.fromkeys(names, (lo, hi))


JOBS = {
    "a product": ("x*y", cube(1, 2), "increasing", {}),
    "a product that is level at an edge": ("x*y", cube(0, 1), "increasing", {}),
    "a quotient": ("x/y", cube(1, 2), {"x": "increasing", "y": "decreasing"}, {}),
    "one variable of two": ("x + sin(3*y)", cube(0, 2), "increasing in x", {}),
    "a quadratic form": ("x^2 + y^2 + z^2 + x*y - z*(x + 1)", cube(-1, 1, "xyz"), "convex", {}),
    "a soft maximum": ("log(exp(x) + exp(y) + exp(z))", cube(-2, 2, "xyz"), "convex, rising", {}),
    "a length": ("sqrt(x^2 + y^2)", cube(-1, 1), "convex", {}),
    "a mean": ("sqrt(x*y)", cube(0, 1), "concave, increasing", {}),
    "a relative tolerance": ("x^2/y", cube(1, 2), "convex", {"rtol": 0.01}),
    "a side": ("x*y", cube(-1, 1), "above", {}),
    "a side of a whole": ("sqrt(x^2 + y^2)", cube(1, 2), "convex, below", {"dtype": "float32"}),
}


@pytest.mark.parametrize("name", JOBS)
def test_the_shape_holds_exactly(name, tmp_path):
    formula, box, shape, options = JOBS[name]
    result = epsnet.approximate(formula, box, 0.03, shape=shape, **options)
    assert result.status == "proved" and result.shape
    assert_shape(result)
    result.save(path := tmp_path / "f.onnx")
    assert epsnet.check(path).shape == epsnet.load(path).shape == result.shape


@pytest.mark.parametrize(
    "shape",
    [
        "increasing in x and z, decreasing in Y, convex",
        "Convex; x=increasing; Y: falling; z = increasing",
        ["convex", {"z": "increasing", "Y": "decreasing", "x": "non-decreasing"}],
    ],
)
def test_ways_to_name_a_variable(shape):
    found = read_shape(shape, None, Problem("x - Y + z", cube(0, 1, "xYz")))
    assert found.words == ("increasing in x", "decreasing in Y", "increasing in z", "convex")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        # A monotone function is off by half the fall, and a convex one by half the bulge.
        ({"shape": "increasing in x"}, r"1 at \(x = -1, y = -1\) and -1 at .* tol of about 1\."),
        ({"shape": "convex"}, "lie on one line. .* tol of about 0.5"),
        ({"shape": {"t": "increasing"}}, "the variables are x, y"),
        ({"shape": {"x": "convex"}}, "all the variables together"),
        ({"shape": "increasing, decreasing in y"}, "both increasing and decreasing in y"),
        ({"shape": "convex", "activation": "tanh"}, "cannot go with activation"),
        ({"shape": "above", "rtol": 0.1}, "cannot go with rtol"),
        ({"through": [0]}, "one variable"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        epsnet.approximate("x*y", cube(-1, 1), 0.01, **options)


@pytest.mark.parametrize("box", [{"x": (0, 3)}, {"x": (0, 3), "y": (0, 1)}])
def test_a_fall_outside_the_domain_is_not_called_impossible(box):
    # sin(min(x, 1)) meets this request.
    with pytest.raises(OutOfReachError, match="on the whole box"):
        epsnet.approximate("sin(x)", box, 0.1, shape="increasing", given="x <= 1")


@pytest.mark.parametrize(
    "options", [{"shape": "increasing"}, {"shape": "above"}, {"slope_tol": 0.05}]
)
def test_no_lower_bound_is_quoted_from_a_tighter_tolerance(options):
    formula = "x^2 + y" if "slope_tol" in options else "x*y"
    assert epsnet.lower_bound(formula, cube(0, 1), 0.05, depth=None).units <= 2
    with pytest.raises(OutOfReachError) as caught:
        epsnet.approximate(formula, cube(0, 1), 0.05, max_units=2, **options)
    assert "No ReLU network" not in str(caught.value)

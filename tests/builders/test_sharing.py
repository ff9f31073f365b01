"""Units that blocks have in common, networks without units, and relative tolerances."""

import numpy as np
import pytest
from sampled_error import assert_within_bound

import epsnet
from epsnet.builders.blocks import makers
from epsnet.report.spending import find_spending


def checked(result, tmp_path):
    result.save(tmp_path / "net.onnx")
    assert epsnet.check(tmp_path / "net.onnx").bound == result.bound
    return result


def test_a_sum_of_splines_has_a_unit_for_each_corner_and_one_more(tmp_path):
    # n pieces of x**2 on [0, 1] err by 1/(8*n**2), so four blocks at 0.01 each need 4 pieces.
    box = dict.fromkeys("abcd", (0, 1))
    result = epsnet.approximate("a^2 + b^2 + c^2 + d^2", box, 0.033, max_depth=1)
    assert checked(result, tmp_path).network.units == 4 * 3 + 1
    assert_within_bound(result)


def test_parabolas_of_one_wire_share_every_unit(tmp_path):
    box, options = {"x": (0, 1)}, {"method": "deep"}
    alone = epsnet.approximate("x^2", box, 1e-5, **options).network
    many = epsnet.approximate(["x^2", "(x - 3)^2", "x - x^2/2"], box, 1e-5, **options)
    assert checked(many, tmp_path).network.units <= alone.units + 2 * alone.depth
    assert_within_bound(many)


@pytest.mark.parametrize(("tol", "depth"), [(1e-3, 1), (1e-6, None)])
def test_blocks_of_one_wire_share_their_knots(tol, depth, tmp_path):
    formulas, box = ["sin(x)", "exp(x/2)", "atan(x + 1)"], {"x": (0, 2.5)}
    options = {"max_depth": depth, "method": "deep"}
    apart = sum(epsnet.approximate(each, box, tol, **options).network.units for each in formulas)
    together = checked(epsnet.approximate(formulas, box, tol, **options), tmp_path)
    assert together.network.units < 0.8 * apart
    assert_within_bound(together)


def test_every_unit_is_accounted_for_in_the_summary():
    box = {"x": (1, 4), "y": (0, 3), "z": (1, 2)}
    result = epsnet.approximate("x*sin(y) + log(z) + cos(400*z)", box, 0.02, method="deep")
    spending = find_spending(result.network, result._record.certificate)
    assert (
        spending.carriers + sum(x.units for x in spending.blocks.values()) == result.network.units
    )
    lines = [line.split() for line in str(result).splitlines() if " for " in line]
    assert sum(int(words[0]) for words in lines) == result.network.units
    assert ["for", "folds"] in [words[1:] for words in lines]


@pytest.mark.parametrize("options", [{"tol": 0.05}, {"rtol": 0.02}, {"tol": 0.05, "max_depth": 0}])
def test_an_affine_map_is_returned_if_it_meets_the_tolerance(options, tmp_path):
    result = epsnet.approximate("x*y", {"x": (2, 2.4), "y": (3, 3.4)}, **options)
    assert checked(result, tmp_path).network.units == 0


def test_an_affine_map_that_samples_would_accept_is_not_returned():
    spiked = "x*y/100 + exp(-1e6*((x - 0.3)^2 + (y - 0.6)^2))"
    result = epsnet.approximate(spiked, dict.fromkeys("xy", (0, 1)), 0.1)
    assert abs(result(x=0.3, y=0.6) - 1.0018) <= 0.1


@pytest.mark.parametrize(
    ("formula", "ends", "truth"),
    [("log(x)", (1, 3), np.log), ("sin(x - 1)", (0, 2), lambda x: np.sin(x - 1))],
)
def test_a_relative_tolerance_near_a_zero_takes_few_units(formula, ends, truth, tmp_path):
    result = epsnet.approximate(formula, {"x": ends}, 1e-11, rtol=1e-3, max_depth=1)
    assert checked(result, tmp_path).network.units <= 24
    points = 1 + np.geomspace(1e-15, 1, 2000)
    assert (abs(result(points) - truth(points)) <= 1e-11 + 1e-3 * abs(truth(points))).all()


def test_a_relative_tolerance_is_no_dearer_than_the_absolute_one_that_it_implies(tmp_path):
    # The least value is 7 - 1/0.5 - 4.
    job = "7 + x*y - 1/x - 4*cos(y)", {"x": (0.5, 3), "y": (0, 2)}
    absolute = epsnet.approximate(*job, 0.96 * 0.01, method="deep")
    relative = checked(epsnet.approximate(*job, rtol=0.01, method="deep"), tmp_path)
    assert relative.network.units <= absolute.network.units + 1


def test_a_function_near_its_pole_is_built_from_several_polynomials(monkeypatch):
    monkeypatch.setattr(makers, "MOST_DEEP_PIECES", 20)
    monkeypatch.setattr(makers, "_LEAST_PATCHED_PIECES", 20)
    result = epsnet.approximate("log(x)", {"x": (1, 150)}, 3e-7, method="deep")
    (wire,) = result._record.certificate.wires
    assert wire.seams
    assert_within_bound(result)

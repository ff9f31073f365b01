"""The hunt for a false bound on slopes, and a false shape in several variables."""

from contextlib import suppress

import numpy as np
import oracle
import pytest
from exact_slopes import assert_shape, assert_slopes
from test_hunt import small_job

import epsnet
from epsnet.formula.problem import Problem


def sampled(formulas, box):
    """Return the formula's spread, and a rough size of its slope in each variable."""
    problem = Problem(formulas, box)
    lo, hi = problem.box.outer.T
    points = lo + (hi - lo) * np.random.default_rng(0).uniform(0, 0.999, (200, len(lo)))
    values = problem(points)
    spread = float(np.ptp(values)) + 1e-3 * float(np.abs(values).max()) + 1e-6
    rises = [np.abs(problem(points + 1e-3 * move) - values).max() for move in np.diag(hi - lo)]
    sizes = zip(box, rises, hi - lo, lo < problem.box.inner[:, 1], strict=True)
    return spread, {name: (1e3 * rise + spread) / width for name, rise, width, ok in sizes if ok}


@pytest.mark.parametrize("seed", range(oracle.cases(12)))
def test_no_chord_breaks_a_slope_bound(seed, tmp_path):
    formulas, box, dtype = small_job(seed, 2)
    activation = "tanh" if seed % 4 == 3 else "relu"
    result = None
    with suppress(epsnet.InputError, epsnet.OutOfReachError), np.errstate(all="ignore"):
        spread, sizes = sampled(formulas, box)
        limits = {name: size / 10 for name, size in sizes.items()}
        options = {"dtype": dtype, "activation": activation, "max_units": 500}
        result = epsnet.approximate(formulas, box, spread / 20, slope_tol=limits, **options)
    if result is None:
        pytest.skip("It was refused, so nothing is claimed.")
    if "sign" not in formulas[0]:
        assert_slopes(result, seed)
    result.save(tmp_path / "f.onnx")
    assert epsnet.check(tmp_path / "f.onnx").slope_bound == result.slope_bound


@pytest.mark.parametrize("seed", range(oracle.cases(4)))
def test_no_segment_breaks_a_shape(seed, tmp_path):
    rng = np.random.default_rng(seed)
    atoms = ["exp({})", "({})^2", "abs({})", "max({}, {})", "hypot({}, {})", "softplus({})"]

    def line():
        a, b, c = rng.uniform(0.1, 1, 3)
        return f"{a:.1f}*x + {b:.1f}*y + {c:.1f}" if seed % 2 else f"{a:.1f}*x - {b:.1f}*y"

    formula = " + ".join(atom.format(line(), line()) for atom in rng.choice(atoms, 2))
    shape = ["convex", "increasing", "convex, below", "increasing, convex"][seed % 4]
    result = epsnet.approximate(formula, {"x": (0, 1), "y": (0, 2)}, 0.05, shape=shape)
    assert_shape(result, seed=seed)
    result.save(tmp_path / "f.onnx")
    assert epsnet.check(tmp_path / "f.onnx").shape == result.shape

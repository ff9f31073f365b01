"""The hunt for a program that breaks its bound, or that has undefined behaviour."""

from contextlib import suppress

import numpy as np
import oracle
import pytest
from compiled import assert_keeps_its_promise
from test_hunt import small_job
from test_slope_hunt import sampled

import epsnet

FORMS = [{"use": "fixed"}, {"use": "c", "dtype": "float32"}, {"use": "fixed"}, {"use": "c"}]


@pytest.mark.parametrize("seed", range(oracle.cases(16)))
def test_no_point_breaks_the_bound_of_compiled_c(seed, tmp_path):
    formulas, box, _ = small_job(seed, 3)
    result = None
    with suppress(epsnet.InputError, epsnet.OutOfReachError), np.errstate(all="ignore"):
        tol = sampled(formulas, box)[0] * [1e-2, 1e-3, 1e-5][seed % 3]
        result = epsnet.approximate(formulas, box, tol, **FORMS[seed % 4])
    if result is None:
        pytest.skip("It was refused, so nothing is claimed.")
    assert_keeps_its_promise(result, tmp_path, seed)
    assert epsnet.check(tmp_path / "f.c").bound <= tol

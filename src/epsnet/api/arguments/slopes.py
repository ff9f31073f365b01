"""Reading `slope_tol`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from epsnet.api.arguments.options import read_positive
from epsnet.certificate.claims import Matrix
from epsnet.errors import InputError
from epsnet.formula.problem import Problem


def read_slope_tolerances(given: Any, problem: Problem) -> Matrix:
    """Return a row for each output, with inf for a variable that has no limit. None gives none."""
    if given is None:
        return ()
    given = given.tolist() if isinstance(given, np.ndarray) else given
    listed, outputs = given if isinstance(given, list | tuple) else [given], len(problem.formulas)
    if len(listed) not in (1, outputs):
        raise InputError(
            f"slope_tol has {len(listed)} values for {outputs} output{'s' * (outputs > 1)}. Give "
            f"one, or one each. For each variable its own, use names: {{{problem.box.names[0]!r}: "
            "0.1}."
        )
    return tuple(_row(each, problem) for each in listed) * (outputs // len(listed))


def _row(given: Any, problem: Problem) -> tuple[float, ...]:
    names = problem.box.names
    # A range of one point has no slope along it.
    moving = [name for name, (lo, hi) in zip(names, problem.box.ends, strict=True) if lo is not hi]
    if not isinstance(given, Mapping):
        limits = dict.fromkeys(moving, read_positive("slope_tol", given))
    else:
        limits = {name: read_positive(f"slope_tol of {name}", x) for name, x in given.items()}
    for name in limits:
        if name not in moving:
            fault = "has a range of one point" if name in names else "is not a variable of the box"
            raise InputError(f"slope_tol names {name!r:.40}, which {fault}. Leave it out.")
    if not limits:
        raise InputError("slope_tol is about no variable that has a range. Leave it out.")
    return tuple(limits.get(name, math.inf) for name in names)

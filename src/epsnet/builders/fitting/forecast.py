"""About how many units a fitted ReLU network needs, from the formula's sampled curvature."""

from __future__ import annotations

import numpy as np

from epsnet.builders.request import Request
from epsnet.formula.expression import variables_of
from epsnet.formula.problem import Problem

_COUNT, _REACH = 512, 0.05


def forecast_units(problem: Problem, request: Request) -> float:
    """A chord errs by the square of its length, and each unit cuts every line about once."""
    random, (lo, hi) = np.random.default_rng(0), problem.box.outer.T
    middles = random.uniform(_REACH, 1 - _REACH, (_COUNT, len(lo)))
    steps = _REACH * random.uniform(-1, 1, middles.shape)
    shares = np.vstack([middles - steps, middles, middles + steps])
    values = problem((lo * (1 - shares) + hi * shares).clip(lo, hi)).reshape(3, _COUNT, -1)
    allowed = np.add(request.tolerances, np.multiply(request.rtols or 0.0, np.abs(values[1])))
    bends = np.linalg.norm((values[0] - 2 * values[1] + values[2]) / allowed, axis=1)
    # Measured on formulas in two to five variables, where it is within a factor of two.
    factor = 0.6 * len({i for target in problem.targets for i in variables_of(target)})
    return float(np.nan_to_num(factor * np.mean(bends) ** 0.5 / _REACH, nan=np.inf, posinf=np.inf))

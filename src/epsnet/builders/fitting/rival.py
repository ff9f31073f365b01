"""Whether to fit a network that may be smaller than the composed one. Saying no is cheap."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from epsnet.builders.fitting.forecast import count_operations, forecast_units
from epsnet.builders.request import Built, Request
from epsnet.errors import OutOfReachError
from epsnet.formula.expression import variables_of
from epsnet.formula.problem import Problem
from epsnet.prove.prover import Prover

_MOST_VARIABLES = 4
#: In one variable a larger network is near the least possible, or else deep.
_MOST_UNITS_ON_A_LINE = 100
#: At the normal effort, a formula needs this many nonlinear operations, and the composed network
#: this many times the forecast. Neither gets harder to meet as the tolerance grows.
_LEAST_OPERATIONS, _CLEAR_WIN = 7, 1.4
_MOST_FORECAST = {"normal": 150, "high": 250}


def smaller_fit(prover: Prover, request: Request, composed: Built) -> Built | None:
    """Return a proved fit with fewer units than `composed`, if one is likely and is found."""
    if not _is_worth_trying(prover.problem, request, composed):
        return None
    from epsnet.builders.fitting.sizing import fit_network

    with suppress(OutOfReachError, np.linalg.LinAlgError), np.errstate(all="ignore"):
        return fit_network(prover, request, composed.network, is_rival=True)
    return None


def _is_worth_trying(problem: Problem, request: Request, composed: Built) -> bool:
    units, is_high = composed.network.units, request.effort == "high"
    variables = len({i for target in problem.targets for i in variables_of(target)})
    if request.method or request.shape or units < 2 or not 0 < variables <= _MOST_VARIABLES:
        return False
    if request.activation != "relu" or variables == 1:
        # One layer of splines in one variable is the known minimum, so there is nothing to win.
        blocks = sum(bool(wire.edges) for wire in composed.claims.wires)
        is_settled = blocks < 2 and (request.max_depth == 1 or units < 5)
        # A few smooth units can stand for any number of blocks, but a few ReLUs cannot.
        is_beatable = units <= _MOST_UNITS_ON_A_LINE or request.activation != "relu"
        return is_high and is_beatable and not is_settled
    if not is_high and count_operations(problem) < _LEAST_OPERATIONS:
        return False
    with np.errstate(all="ignore"):
        forecast = forecast_units(problem, request)
    if forecast > _MOST_FORECAST[request.effort]:
        return False
    # With more effort, pruning the composed network wins even against the forecast.
    return forecast < 2.5 * units if is_high else _CLEAR_WIN * (forecast + 2) < units

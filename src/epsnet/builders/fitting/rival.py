"""Whether to fit a network that may be smaller than the composed one. Saying no is cheap."""

from __future__ import annotations

from contextlib import suppress

from epsnet.builders.request import Built, Request
from epsnet.errors import OutOfReachError
from epsnet.formula.expression import variables_of
from epsnet.prove.prover import Prover

_MOST_VARIABLES, _MOST_UNITS = 4, 100


def smaller_fit(prover: Prover, request: Request, composed: Built) -> Built | None:
    """Return a proved fit with fewer units than `composed`, if one is likely and is found."""
    units = composed.network.units
    varying = {i for target in prover.problem.targets for i in variables_of(target)}
    if request.method or request.shape or request.rtols or request.effort != "high":
        return None
    blocks = sum(bool(wire.edges) for wire in composed.claims.wires)
    # One layer of splines in one variable is the known minimum, so there is nothing to win.
    if units < 2 or (blocks < 2 and (request.max_depth == 1 or units < 5)):
        return None
    # A few smooth units can stand for any number of blocks, but a few ReLUs cannot.
    if len(varying) > _MOST_VARIABLES or (units > _MOST_UNITS and request.activation == "relu"):
        return None
    from epsnet.builders.fitting.sizing import fit_network

    with suppress(OutOfReachError):
        return fit_network(prover, request, units)
    return None

"""A convex or concave network that is made as a whole, and proved by subdivision."""

from __future__ import annotations

import logging
import math

import numpy as np

from epsnet.builders.request import Built, Request
from epsnet.builders.shaped.planes import fit_planes
from epsnet.builders.shaped.ridges import fit_ridges
from epsnet.builders.shaped.tube import SHARES, Tube
from epsnet.certificate.claims import SUBDIVISION, Claims
from epsnet.errors import OutOfReachError
from epsnet.network.network import Network
from epsnet.prove.prover import Prover, whole_rounding
from epsnet.prove.shapes.signs import has_shape

log = logging.getLogger("epsnet")


def build_whole(prover: Prover, request: Request) -> Built:
    """Return the smaller of a sum of ridges and a greatest of planes. Signs give each its shape."""
    assert request.shape is not None
    tube, box = Tube(prover.problem, request), prover.problem.box
    if not 0 < len(tube.moving) < len(SHARES):
        raise OutOfReachError(
            "It was not found to be a sum of parts with that shape, and a whole network is proved "
            f"in at most {len(SHARES) - 1} variables. Fix some variables, or drop the demand."
        )
    found, failure = list[tuple[Network, str]](), None
    log.info("Choosing planes")
    try:
        found.append((fit_planes(tube), "planes"))
    except OutOfReachError as error:
        failure = error
    log.info("Fitting ridges")
    most = min([request.max_units, *(network.units - 1 for network, _ in found)])
    ridges = fit_ridges(tube, most) if request.max_depth != 0 else None
    if ridges and has_shape(ridges, box.outer, request.shape.signs(box.names), tube.bend):
        found.insert(0, (ridges, "ridges"))
    for network, method in found:
        log.info("Proving the error of %d units", network.units)
        if claims := _prove(prover, network, request):
            return Built(network, claims, method)
    advice = "Use dtype float64, or raise tol" if request.dtype == np.float32 else "Raise tol"
    unproved = OutOfReachError(f"The error of the best one was not proved. {advice}.")
    raise unproved if found or failure is None else failure


def _prove(prover: Prover, network: Network, request: Request) -> Claims | None:
    (tol,), (rounding,) = request.tolerances, whole_rounding(prover.problem, network).tolist()
    if not request.rtols:
        aim = max(0.999 * (tol - rounding), 0.0)
        claims = prover.search(network, np.array([aim]))[1].claims
        return claims if claims.bounds[0] <= aim else None
    size = float(np.abs(prover.domain.ranges.plain(prover.problem.targets)).max())
    allowances, bound = ((tol, request.rtols[0]),), tol + request.rtols[0] * size
    if not math.isfinite(bound + rounding):
        return None
    stated = Claims((), (), (), (bound,), (), allowances, (0.999,), SUBDIVISION)
    claims = prover.search_relative(network, stated)[1].claims
    return claims if claims.shares[0] <= 1 else None

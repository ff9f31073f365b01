"""The spline with the fewest pieces that has a shape, as a proved network."""

from __future__ import annotations

import logging
from collections.abc import Iterator

import numpy as np

from epsnet.builders.blocks.grid import JumpError, TooManyPiecesError
from epsnet.builders.blocks.spline import Spline
from epsnet.builders.refusals import missed, too_many_units
from epsnet.builders.request import Built, Request
from epsnet.builders.shaped.conflicts import no_room, refuse_if_impossible
from epsnet.builders.shaped.corridor import Corridor
from epsnet.builders.shaped.layers import (
    Units,
    as_layers,
    exact_units,
    hinge_units,
    on_stored_knots,
)
from epsnet.certificate.claims import Claims, Wire
from epsnet.enclose.interval import Floats
from epsnet.errors import DomainError, OutOfReachError, ProofError
from epsnet.formula.expression import node, variable
from epsnet.formula.problem import Problem
from epsnet.formula.shape import Shape
from epsnet.network.network import Network
from epsnet.prove.formulas.domain import Domain
from epsnet.prove.prover import Prover

log = logging.getLogger("epsnet")
_ATTEMPTS, _MOST_ZOOMS = 8, 16
_FIRST_SHARE = 1 - 1e-5


def build_shaped(prover: Prover, request: Request) -> Built:
    """Return a network that is proved to meet the request, shape and all, or raise."""
    assert request.shape is not None
    problem = prover.problem
    try:
        with np.errstate(all="ignore"):
            corridor = _open_corridor(problem, prover.domain, request, request.shape)
            return _build(prover, request, request.shape, corridor)
    except TooManyPiecesError as error:
        raise too_many_units(error.estimate, request) from None
    except JumpError as jump:
        raise DomainError(
            f"Near {problem.box.describe(np.array([jump.place]))} the formula jumps, or changes by "
            f"more than tol from one float to the next: by {np.ptp(jump.values):.3g}. Raise tol, "
            "or narrow the box."
        ) from None


def _open_corridor(problem: Problem, domain: Domain, request: Request, shape: Shape) -> Corridor:
    """Where the spline must run along the formula, only a finer grid leaves it room."""
    foci = np.zeros(0)
    for _ in range(_MOST_ZOOMS if shape.side and shape.through else 1):
        corridor = Corridor(problem, domain, request, request.most_pieces, foci)
        walls = corridor.walls(_FIRST_SHARE, 0.0)
        if walls.narrowed(shape).is_open:
            return corridor
        refuse_if_impossible(
            problem, shape, corridor.allowance, *corridor.widest(), request.is_reduced
        )
        foci = np.union1d(foci, walls.points[np.concatenate(walls.tightest_places(shape))])
    raise no_room(corridor.allowance)


def _build(prover: Prover, request: Request, shape: Shape, corridor: Corridor) -> Built:
    """Narrow the corridor by what storing and rounding turn out to cost, until all is proved."""
    share, clearance, split = _FIRST_SHARE, 0.0, False
    failure: OutOfReachError | None = None
    for attempt in range(_ATTEMPTS):
        log.info("Placing the pieces")
        spline = _fit(corridor, shape, share, clearance, request.most_pieces)
        if spline is None:
            break
        for units, bias in _ways_to_store(spline, corridor, shape, request):
            network = Network(as_layers(units, bias, request.dtype, split))
            _check_size(network, request)
            claims = _claims(prover.problem, network, spline, corridor, request)
            built = Built(network, prover.prove(network, claims).claims)
            used, rounding = _usage(built.claims, request)
            lack = _lack(prover, built, shape)
            if used <= 1 and lack is None:
                return built
        if lack is None:
            failure = missed(built, request)
        else:
            advice = "Use dtype float64" if request.dtype == np.float32 else "Raise tol"
            failure = OutOfReachError(
                f"The shape did not survive storing the weights in {request.dtype.name}. {lack} "
                f"{advice}, or drop a demand.",
                built,
            )
            clearance = max(8 * clearance, float(np.finfo(request.dtype).eps))
            share *= 1 - 1e-4
        if used > 1 and rounding > 0.05 and not split:
            split = True
        elif used > 1:
            share = max(min(share - (used - 1), 1 - rounding) * (1 - 1e-4 * 3**attempt), share / 2)
    raise failure or no_room(corridor.allowance)


def _fit(
    corridor: Corridor, shape: Shape, share: float, clearance: float, most: int
) -> Spline | None:
    """Use the fewest pieces, and then as little of the tolerance as that many pieces allow."""
    walls = corridor.walls(share, clearance).narrowed(shape)
    if not walls.is_open:
        return None
    best = walls.shortest_path(most)
    if best is None:
        raise TooManyPiecesError(np.inf)
    lo, hi = share * (1 - min(3 / best.pieces, 1)) ** 2, share
    while hi - lo > 2e-3 * share:
        middle = (lo + hi) / 2
        walls = corridor.walls(middle, clearance).narrowed(shape)
        found = walls.shortest_path(best.pieces) if walls.is_open else None
        lo, hi, best = (middle, hi, best) if found is None else (lo, middle, found)
    return best


def _ways_to_store(
    spline: Spline, corridor: Corridor, shape: Shape, request: Request
) -> Iterator[tuple[Units, float]]:
    if corridor.representable:
        met = on_stored_knots(spline, corridor.aims, np.dtype(float))
        units, bias = exact_units(met, shape, corridor.representable, request.dtype)
        if (np.abs([*np.ravel(units), bias]) < np.finfo(request.dtype).max).all():
            yield units, bias
    yield hinge_units(on_stored_knots(spline, corridor.aims, request.dtype), shape, request.dtype)


def _check_size(network: Network, request: Request) -> None:
    if network.units > request.max_units:
        raise too_many_units(network.units, request)
    if network.depth and request.max_depth == 0:
        raise OutOfReachError(
            "No straight line was found for this request, so it takes a depth of 1. "
            "Raise max_depth or tol."
        )


def _claims(
    problem: Problem, network: Network, spline: Spline, corridor: Corridor, request: Request
) -> Claims:
    """Describe the network as one block, with a guess at its error in each cell."""
    edges, errors = corridor.errors(spline)
    margins: Floats = np.maximum(4 * np.spacing(np.abs(edges[[0, -1]])), 1e-300)
    padded = np.concatenate([edges[:1] - margins[0], edges, edges[-1:] + margins[1]])
    (target,) = problem.targets
    # A block must name its argument, even if it is constant.
    step = target if target.variables else node("sum", [target, variable(0)], [0, 1, 0])
    wire = Wire(
        len(network.layers) - 1, 0, step, None, tuple(padded.tolist()), tuple(errors.tolist())
    )
    if not request.rtols:
        return Claims((), (wire,), ())
    splits = tuple((case, 0, edge) for case, edge in enumerate(corridor.edges[1:-1].tolist()))
    return Claims((), (wire,), splits, allowances=(corridor.allowance,))


def _usage(proof: Claims, request: Request) -> tuple[float, float]:
    """Return the share of the tolerance that is used, and about how much of it is rounding."""
    (bound,), (rounding,), (tol,) = proof.bounds, proof.roundings, request.tolerances
    if request.rtols:
        return proof.shares[0], rounding / max(bound + rounding, 1e-300)
    return float(np.nextafter(bound + rounding, np.inf)) / tol, rounding / tol


def _lack(prover: Prover, built: Built, shape: Shape) -> ProofError | None:
    log.info("Proving the shape")
    try:
        prover.prove(built.network, built.claims, shape)
    except ProofError as error:
        return error
    return None

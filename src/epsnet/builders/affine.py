"""A constant or an affine map, where that alone meets the tolerance."""

from __future__ import annotations

import numpy as np

from epsnet.builders.request import Built, Request
from epsnet.builders.samples import Samples
from epsnet.certificate.claims import SUBDIVISION, Claims
from epsnet.enclose.interval import Floats
from epsnet.formula.evaluate import sample
from epsnet.formula.expression import variables_of
from epsnet.network.layer import Layer
from epsnet.network.network import Network
from epsnet.prove.prover import Prover, whole_rounding

#: The checker subdivides at most this many variables.
_MOST_VARIABLES = 6
_WORK, _ROUNDS, _STEPS = 2e8, 6, 200
#: A proof that had no room at all would never close.
_ROOM = 0.998


def _flattest(basis: Floats, values: Floats, allowed: Floats) -> tuple[Floats, float] | None:
    """Return coefficients with allowed errors, and the largest share (Lawson's method)."""
    weights = np.full(len(values), 1 / len(values))
    basis, values = basis / allowed[:, None], values / allowed
    best = None
    for _ in range(_STEPS):
        roots = np.sqrt(weights)
        shares = np.linalg.lstsq(basis * roots[:, None], values * roots)[0]
        errors = np.abs(basis @ shares - values)
        # No choice has a worst error below the weighted mean of these.
        floor = np.sqrt(weights @ errors**2)
        if errors.max() < (best[1] if best else _ROOM):
            best = shares, float(errors.max())
        if not 0 < floor < _ROOM or errors.max() < 1.01 * floor:
            break
        weights = weights * errors / (weights @ errors)
    return best


def affine_network(prover: Prover, samples: Samples, request: Request) -> Built | None:
    """Return a proved network without units, if there is one that samples can find."""
    problem, points = prover.problem, samples.columns
    used = sorted({i for target in problem.targets for i in variables_of(target)})
    tol, rtol = np.array([request.tolerances, request.rtols or [0] * len(problem.targets)])
    centre, span = problem.box.outer.mean(axis=1), np.ptp(problem.box.outer, axis=1)
    for _ in range(_ROUNDS * (len(used) <= _MOST_VARIABLES)):
        values = np.array(sample(problem.targets, points))
        allowed = tol[:, None] + rtol[:, None] * np.abs(values)
        basis = np.column_stack([np.ones(points.shape[1]), ((points.T - centre) / span)[:, used]])
        if not (np.isfinite(values / allowed).all() and np.isfinite(basis).all()):
            return None
        weight, bias, seen = np.zeros((len(values), len(points))), np.zeros(len(values)), []
        for output, job in enumerate(zip(values, allowed, strict=True)):
            found = _flattest(basis[:, :1], *job) if points is samples.columns else None
            if not (found := found or _flattest(basis, *job)):
                return None
            first, *slopes = found[0]
            weight[output, used] = slopes / span[used] if slopes else 0
            bias[output] = first - weight[output] @ centre
            seen.append(found[1])
        network = Network([Layer(weight, bias).astype(request.dtype)])
        # A bound far above the error would mislead.
        shares = np.minimum(1.1 * np.array(seen) + 0.01, 1 - 1e-9)
        if request.rtols:
            bounds, allowances = (
                2 * allowed.max(axis=1),
                tuple(zip(tol.tolist(), rtol.tolist(), strict=True)),
            )
            stated = Claims(
                (),
                (),
                (),
                tuple(bounds.tolist()),
                (),
                allowances,
                tuple(shares.tolist()),
                SUBDIVISION,
            )
            findings, proved = prover.search_relative(network, stated, _WORK)
        elif ((bounds := shares * tol - whole_rounding(problem, network)) > 0).all():
            findings, proved = prover.search(network, bounds, _WORK)
        else:
            return None
        if (np.array(proved.bounds) <= bounds).all():
            return Built(network, proved.claims, "fit")
        if findings.ending != "exceeded":
            return None
        points = np.column_stack([points, findings.witnesses.T])
    return None

"""From a fit to a proved network, fitting again wherever the prover finds a larger error."""

from __future__ import annotations

import logging
from typing import NamedTuple, Protocol

import numpy as np

from epsnet.builders.fitting.target import Target
from epsnet.builders.fitting.training import EXACT, Fit
from epsnet.builders.refusals import missed
from epsnet.builders.request import Built, Request
from epsnet.certificate.claims import SUBDIVISION, Claims
from epsnet.enclose.interval import Floats
from epsnet.errors import OutOfReachError
from epsnet.formula.problem import Problem
from epsnet.network.network import Network
from epsnet.prove.prover import Prover, whole_rounding
from epsnet.prove.subdivision.findings import Findings

#: A bound is stated at least this much above the worst error, or its proof would never close.
MARGIN = 1.02
#: A proof costs a power of this.
MOST_VARIABLES = 6
_ROUNDS = 6
_QUICK_WORK = 2e8


class Mender(Protocol):
    target: Target

    def mend(self, fit: Fit, enough: float) -> Fit: ...


class _Attempt(NamedTuple):
    found: Findings
    built: Built
    is_proved: bool


def require_few_variables(problem: Problem, advice: str) -> None:
    if (free := len(problem.box) - len(problem.box.fixed)) > MOST_VARIABLES:
        raise OutOfReachError(
            f"A fitted network is proved by subdividing the box, in at most {MOST_VARIABLES} "
            f"variables, and this one has {free}. {advice}"
        )


def _attempt(
    prover: Prover, target: Target, network: Network, aims: Floats, work_limit: float
) -> _Attempt:
    """Try to prove bounds or, with a relative tolerance, shares of it in the same units."""
    logging.getLogger("epsnet").info("Proving a fit of %d units", network.units)
    if target.allowances is None:
        found, proved = prover.search(network, aims, work_limit)
        is_proved = bool((found.bounds <= aims).all())
    else:
        shares = aims / (target.aim * target.unit)
        bounds = MARGIN * shares * target.most_allowed()
        allowances = tuple(map(tuple, target.allowances.T.tolist()))
        figures = tuple(bounds.tolist()), (), allowances, tuple(shares.tolist())
        stated = Claims((), (), (), *figures, SUBDIVISION)
        found, proved = prover.search_relative(network, stated, work_limit)
        is_proved = proved.claims.shares == stated.shares
    target.work += found.boxes * (2e3 + 150 * network.units)
    return _Attempt(found, Built(network, proved.claims, "fit"), is_proved)


def _worst(target: Target, fit: Fit) -> float:
    """A share of a relative tolerance includes the rounding, and a bound does not."""
    return fit.worst if target.allowances is None else fit.total


def finds_witness(prover: Prover, target: Target, fit: Fit, work_limit: float) -> bool:
    """Let the prover look briefly for an error above the tolerance, and keep it as a witness."""
    network, aims = target.network(fit.model), target.aim * target.unit
    found = _attempt(prover, target, network, aims, work_limit).found
    if found.ending == "exceeded":
        target.add_witnesses(found.witnesses)
    return found.ending == "exceeded"


def prove_within(
    prover: Prover, mender: Mender, fit: Fit, work_limit: float, until: float = np.inf
) -> Built | None:
    """Prove the tolerances, for this fit or one repaired from it.

    No further repair is begun once the target's work has passed `until`.
    """
    target = mender.target
    tolerances, is_relative = target.aim * target.unit, target.allowances is not None
    for _ in range(_ROUNDS):
        network = target.network(fit.model)
        aims = tolerances * (1 - 1e-12) - whole_rounding(target.problem, network)
        if not (aims > 0).all():
            return None
        aims = tolerances * (1 - 2e-9) if is_relative else aims
        found, built, is_proved = _attempt(prover, target, network, aims, work_limit)
        if is_proved:
            # A bound far above the error would mislead, so state a closer one if that is cheap.
            close = np.minimum(aims, (1.25 * _worst(target, fit) + 1e-11) * target.unit)
            if (close < aims).any():
                closer = _attempt(prover, target, network, close, _QUICK_WORK)
                built = closer.built if closer.is_proved else built
            return built
        if found.ending != "exceeded" or target.work > until:
            return None
        target.add_witnesses(found.witnesses)
        fit = mender.mend(fit, target.aim / MARGIN)
    return None


def prove_closest(prover: Prover, mender: Mender, fit: Fit, work_limit: float) -> Built:
    """Prove as low a bound as can be, for this fit or one repaired from it."""
    target, attained = mender.target, 0.0
    is_relative = target.allowances is not None
    for turn in range(2 * _ROUNDS):
        network, level = target.network(fit.model), max(_worst(target, fit), attained, EXACT)
        aims = MARGIN * level * target.unit
        if not np.isfinite(aims).all():
            raise OutOfReachError("The fitted network would overflow. Rescale the problem.")
        # Loading repeats this very search, so a bound that passes here passes there.
        found, built, is_proved = _attempt(prover, target, network, aims, work_limit)
        if is_proved:
            return built
        if found.ending != "exceeded":
            break
        target.add_witnesses(found.witnesses)
        before, fit = fit, mender.mend(fit, 0.0 if turn < _ROUNDS else np.inf)
        # Sampling cannot see all that the prover does, such as the rounding of stored weights.
        seen = level if is_relative else float((found.attained / target.unit).max())
        attained = 1.01**turn**2 * seen if fit.model is before.model else 0.0
    else:
        found = found if is_relative else prover.search(network, None, work_limit)[0]
    for turn in range(_ROUNDS):
        aims = (aims if is_relative else np.maximum(aims, found.bounds)) * (2 if turn else 1.25)
        found, built, is_proved = _attempt(prover, target, network, aims, work_limit)
        if is_proved:
            break
    return built


def best_attempt(prover: Prover, mender: Mender, fit: Fit, request: Request, work: float) -> Built:
    """Prove the least bound for a levelled fit, and raise if that misses the tolerance."""
    built = prove_closest(prover, mender, fit, work)
    claims = built.claims
    totals = claims.shares or np.add(claims.bounds, claims.roundings)
    if np.less_equal(totals, 1.0 if request.rtols else request.tolerances).all():
        return built
    raise missed(built, request)

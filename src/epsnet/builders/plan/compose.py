"""The composition compiler: from one plan to a proved network."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from epsnet.builders.plan.composer import Composer
from epsnet.builders.plan.factoring import Candidate
from epsnet.builders.refusals import missed, too_many_units
from epsnet.builders.request import Built, Request
from epsnet.builders.samples import Samples
from epsnet.certificate.claims import Claims
from epsnet.enclose.interval import Floats
from epsnet.errors import OutOfReachError, ProofError
from epsnet.prove.prover import Prover

_ATTEMPTS = 14
_DEAR_PIECES = 50_000


def _room(roundings: Floats, request: Request) -> Floats:
    """The share that rounding leaves. The largest figures must fit the largest tol too."""
    if request.rtols:
        return 1 - roundings
    tolerances = np.array(request.tolerances)
    overall = (tolerances.max() - (roundings * tolerances).max()) / tolerances
    room: Floats = np.minimum(1 - roundings, overall) * (1 - 1e-12)
    return room


def excess_of(proof: Claims, request: Request) -> Floats:
    """Each output's proved figures, as a share of what is allowed."""
    if request.rtols:
        return np.array(proof.shares)
    bounds, roundings = np.array([proof.bounds, proof.roundings]) / request.tolerances
    room = _room(roundings, request)
    return np.where(room > 0, bounds / room, np.inf)


def _proved(prover: Prover, composer: Composer, draft: Built) -> Built:
    """The forecast does not see how shared units round. If that spoils it, none is shared."""
    try:
        claims = prover.prove(draft.network, draft.claims).claims
        if not composer.shares_units or (excess_of(claims, composer.request) < np.inf).all():
            return draft._replace(claims=claims)
    except ProofError:
        if not composer.shares_units:
            raise
    composer.shares_units = False
    return _proved(prover, composer, composer.draft())


def compose(prover: Prover, candidate: Candidate, samples: Samples, request: Request) -> Built:
    """Build a plan, adjusting its budget until the prover accepts it."""
    composer = Composer(candidate, samples, request)
    composer.refine()
    composer.choose_depths()
    budget, lone = composer.budget, len(composer.free) < 2
    margin = 0.015 if composer.method != "splines" else 1e-5 if lone else 0.003
    # Where each attempt is dear, aim low enough that the first one fits.
    dear = composer.method == "deep" and composer.pieces > _DEAR_PIECES
    caution = np.full(len(budget.usable), 0.88 if dear else 1 - margin)
    budget.usable = caution.copy()
    best: Built | None = None
    is_near = False
    tries, fits, misses = 1 if lone or dear else composer.effort.tries, True, 0
    for attempt in range(_ATTEMPTS):
        # A further try that fails must not lose the network that there is.
        with suppress(*([] if best is None else [OutOfReachError])):
            composer.make_all(afresh=fits or (attempt == 1 and not is_near))
        bounds, roundings = composer.forecast()
        room = _room(roundings, request) * (1 - margin / 3)
        if (bounds <= room).all() and not (lone or dear or composer.smooth):
            composer.spend_slack(room)
            bounds, roundings = composer.forecast()
        units, draft = sum(block.units for block in composer.blocks.values()), None
        if composer.shares_units and units <= 4 * request.max_units:
            draft = composer.draft()
            units = draft.network.units
        if best is None and units > request.max_units * (1 if attempt > 2 or lone else 1.5):
            raise too_many_units(units, request)
        fits = bool((bounds <= room).all())
        last = attempt == _ATTEMPTS - 1 or not (room > 0.1).all() or not composer.free
        if (fits and (best is None or units < best.network.units)) or (last and best is None):
            best = draft or composer.draft()
            composer.try_harder()
        tries -= best is not None
        if best is not None and (tries <= 0 or last):
            if best.network.units > request.max_units:
                raise too_many_units(best.network.units, request)
            best = _proved(prover, composer, best)
            excess = excess_of(best.claims, request)
            if best.network.units > request.max_units:
                raise too_many_units(best.network.units, request)
            if (excess <= 1).all():
                return best
            if last:
                break
            caution /= np.fmin(excess, 4).clip(1) * (1 + margin)
            best, fits, tries, is_near = None, False, 1, bool(excess.max() < 1.05)
        # A first miss is mostly from slopes that were only guessed, and those are known now.
        misses += not fits
        caution *= (
            1
            if fits or misses < 2
            else 1 - min(margin * 2.5 ** (misses - 1) + 1e-4 * (misses - 2) ** 3, 0.3)
        )
        budget.usable = np.fmax(_room(roundings * (1 + 0.02 * misses), request), 0.1) * caution
    assert best is not None
    raise missed(best, request)

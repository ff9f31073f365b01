"""Tightening a network's tolerance on values until its slopes are proved too."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from epsnet.builders.request import Built, Request
from epsnet.builders.slopes.cases import survey_slopes
from epsnet.builders.slopes.obstacles import refuse_if_hopeless, worst_obstacle
from epsnet.builders.slopes.refit import is_kinked, refit
from epsnet.certificate.claims import Claims, ask_slopes
from epsnet.enclose.interval import Floats
from epsnet.errors import InputError, OutOfReachError, ProofError
from epsnet.prove.prover import Prover
from epsnet.prove.shapes.signs import has_shape

log = logging.getLogger("epsnet")
_ATTEMPTS = 9
#: No float holds a tolerance on values that would mend such an excess.
_HOPELESS = 1e12
#: An attempt aims to use the first share of a tolerance, and the second is enough to stop at.
_AIM, _ENOUGH = 0.93, 0.82


class Maker(NamedTuple):
    """How to make a network for a request on values alone, and what to add to each one."""

    make: Callable[[Request], Built]
    finish: Callable[[Built], Built] = lambda built: built
    #: Where slopes must keep their signs: about the least size that each would have if exact.
    scales: Floats | None = None


class _Attempt(NamedTuple):
    built: Built
    #: The shares that it uses of what its values and its slopes are allowed.
    values: float
    slopes: float

    @property
    def excess(self) -> float:
        return max(self.values, self.slopes)


def _usage(claims: Claims, request: Request) -> float:
    if request.rtols:
        return max(claims.shares)
    totals = np.add(claims.bounds, claims.roundings) * (1 + 1e-15)
    return float(np.max(totals / request.tolerances))


class _Search:
    def __init__(self, prover: Prover, request: Request, maker: Maker) -> None:
        self.prover, self.request, self.maker = prover, request, maker
        self.best: Built | None = None
        self.closest: _Attempt | None = None
        self.failure: OutOfReachError | None = None

    def _judge(self, draft: Built) -> _Attempt | None:
        """Return None for a network that lacks its shape, if no tolerance will mend that."""
        request, box, shape = self.request, self.prover.problem.box, self.request.shape
        network, claims, method = self.maker.finish(draft)
        signs = (0,) * len(box)
        if shape is not None and len(box) > 1:
            if not has_shape(network, box.outer, signs, shape.bend):
                return None
            if not has_shape(network, box.outer, shape.signs(box.names), shape.bend):
                signs = shape.signs(box.names)
        pairs = zip(request.tolerances, request.rtols, strict=False)
        if claims.allowances != (allowances := tuple(pairs)):
            claims = replace(claims, allowances=allowances)
        built = Built(network, self.prover.prove(network, claims).claims, method)
        excess = 0.0
        if request.slope_tols or any(signs):
            log.info("Bounding the slopes")
            tolerances = request.slope_tols or ((math.inf,) * len(box),)
            scales = np.ones(len(box)) if self.maker.scales is None else self.maker.scales
            asked = ask_slopes(built.claims, tolerances, signs)
            slopes, excess = survey_slopes(self.prover, built, asked, scales)
            if excess > 1 and self.maker.scales is None and not request.slope_tols:
                return None
            built = built._replace(claims=replace(built.claims, slopes=slopes))
        return _Attempt(built, _usage(built.claims, request), excess)

    def _keep(self, built: Built) -> None:
        if self.best is None or built.network.units < self.best.network.units:
            with suppress(ProofError):
                claims = self.prover.prove(built.network, built.claims, self.request.shape).claims
                slopes = claims.slopes
                if slopes is None or np.less_equal(slopes.bounds, slopes.tolerances).all():
                    self.best = built._replace(claims=claims)

    def tighten(self, make: Callable[[float], Built], attempts: int = _ATTEMPTS) -> None:
        """`make` takes a share of the tolerance. A slope's error goes like a root of that."""
        power = 2.0 if self.request.activation == "relu" else 1.25
        factor, stalls = 1.0, 0
        passes, misses = dict[float, _Attempt](), dict[float, _Attempt]()
        for turn in range(attempts):
            if (attempt := self._attempt(make, factor)) is None:
                break
            if attempt.excess <= 1:
                passes[factor] = attempt
            else:
                last = misses[min(misses)].excess if misses else math.inf
                stalls += attempt.excess > max(1.3, 0.8 * last)
                misses[factor] = attempt
            if passes:
                # Close in between the loosest that passed and the next that missed.
                good, bad = max(passes), min((x for x in misses if x > max(passes)), default=0)
                if not bad or passes[good].excess > _ENOUGH or (turn > 3 and len(passes) > 1):
                    break
                if passes[good].built.network.units <= 1.05 * misses[bad].built.network.units:
                    break
                excesses = np.log([max(passes[good].excess, 1e-3), misses[bad].excess])
                share = float(np.interp(math.log(_AIM), excesses, [0, 1]))
                factor = good * (bad / good) ** min(max(share, 0.2), 0.9)
            elif stalls > 1 or attempt.excess > _HOPELESS:
                break
            elif attempt.slopes > 1:
                step = max((_AIM / attempt.slopes) ** power, 1e-4) / 2**stalls
                factor = min(factor, attempt.values) * step
            else:
                factor *= max(0.97 / attempt.values, 0.01)
        for attempt in sorted(passes.values(), key=lambda each: each.built.network.units):
            self._keep(attempt.built)

    def _attempt(self, make: Callable[[float], Built], factor: float) -> _Attempt | None:
        try:
            attempt = self._judge(make(factor))
        except (OutOfReachError, InputError, ProofError) as error:
            if isinstance(error, OutOfReachError) and self.failure is None:
                self.failure = error
            return None
        if attempt is not None:
            units = attempt.built.network.units
            log.debug("With %.3g of tol, %d units use %.3g and %.3g", factor, units, *attempt[1:])
            if 1 < attempt.excess < (math.inf if self.closest is None else self.closest.excess):
                self.closest = attempt
        return attempt

    def try_chords(self, base: Built) -> None:
        request, inputs = self.request, base.network.inputs
        blocks = {i: wire for i, wire in enumerate(base.claims.wires, inputs) if wire.edges}
        if self.best is not None:
            request = replace(request, max_units=self.best.network.units - 1)
        is_lone = inputs == len(base.claims.wires) == 1 and bool(request.slope_tols)
        tilt = 0.975 * request.slope_tols[0][0] if is_lone else math.inf
        pairs = zip(base.claims.bounds, request.tolerances, strict=False)
        used = max(*(base.claims.shares or [bound / tol for bound, tol in pairs]), 1e-300)

        def allowed(errors: Floats, factor: float) -> Floats:
            if is_lone and not request.rtols:
                return np.full(len(errors), 0.97 * factor * request.tolerances[0])
            # A cell in which the first fit happened to cross the function says too little.
            padded = np.pad(errors, 1, "edge")
            smoothed = np.maximum(
                errors, np.minimum(np.maximum(padded[2:], padded[:-2]), 4 * errors)
            )
            scaled: Floats = smoothed.clip(1e-300) * min(factor / float(used), 1.0)
            return scaled

        def make(factor: float) -> Built:
            errors = {i: allowed(np.array(wire.errors), factor) for i, wire in blocks.items()}
            return refit(base, request, self.prover.problem.box.outer, errors, tilt)

        self.tighten(make)


def follow(prover: Prover, request: Request, maker: Maker) -> Built:
    """Return a composed network that is proved to meet the request, slopes and shape included."""
    search, plain = _Search(prover, request, maker), replace(request, plain_blocks=True)
    try:
        base = maker.make(plain)
    except OutOfReachError as error:
        error.best = error.best and maker.finish(error.best)
        raise
    obstacle = worst_obstacle(prover, base, request) if request.slope_tols else None
    refuse_if_hopeless(obstacle, request)
    wires, shape = base.claims.wires, request.shape
    has_chords = request.activation == "relu" and any(wire.edges for wire in wires)
    # A kink spoils the planner's blocks, unless they happen to bend just there.
    is_kinked_for_slopes = has_chords and bool(request.slope_tols) and any(map(is_kinked, wires))

    def tightened(factor: float) -> Built:
        return base if factor == 1 else maker.make(plain.scaled(factor))

    search.tighten(tightened, 1 if is_kinked_for_slopes else _ATTEMPTS)
    # Chords take one layer a block, but they spend a tolerance on slopes more evenly.
    may_gain = search.closest is not None and request.method != "deep"
    if has_chords and (search.best is None or may_gain):
        search.try_chords(base)
    if search.best is None and is_kinked_for_slopes and obstacle is not None:
        search.tighten(tightened)
    if search.best is not None:
        return search.best
    subject = f"that is {' and '.join(shape.words) or 'as asked'} " if shape else ""
    reason = f"No network {subject}was found"
    if request.slope_tols:
        reason += " whose slopes are proved within slope_tol"
    if obstacle is not None and obstacle.share > 0.5:
        advice = obstacle.describe(request)
    elif search.failure is not None:
        advice = f"That takes a tighter tolerance on values, which failed. {search.failure}"
    else:
        advice = f"Raise {'slope_tol' if request.slope_tols else 'tol'}, or narrow the box."
    best = None if search.closest is None else search.closest.built
    if best is not None and best.claims.slopes is not None:
        unsigned = replace(best.claims.slopes, signs=(0,) * best.network.inputs)
        best = best._replace(claims=replace(best.claims, slopes=unsigned))
    raise OutOfReachError(f"{reason}. {advice}", best)

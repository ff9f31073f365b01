"""Fitting from someone else's weights: to repair a network, or to make it smaller."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from epsnet.builders.fitting.annealing import WIDEST, Annealer
from epsnet.builders.fitting.forecast import forecast_units
from epsnet.builders.fitting.model import Model
from epsnet.builders.fitting.proving import (
    MARGIN,
    Mender,
    best_attempt,
    prove_within,
    require_few_variables,
)
from epsnet.builders.fitting.pruning import Work, find_few_units
from epsnet.builders.fitting.sizing import improve, work_for
from epsnet.builders.fitting.surgery import pruned, softened
from epsnet.builders.fitting.target import Target
from epsnet.builders.fitting.training import Fit, Trainer
from epsnet.builders.request import Built, Request
from epsnet.errors import InputError, OutOfReachError
from epsnet.network.network import Network
from epsnet.prove.prover import Prover

#: Of a larger network, this many weights are fitted at a time by Levenberg–Marquardt.
_MOST_FREE = 600
_MOST_UNITS = 2048
#: The heat of each try and its share of the work. The coolest changes the weights least.
_TRIES = ((0.02, 0.05), (0.2, 0.25), (0.6, 1.2))


def _begin(prover: Prover, request: Request, network: Network) -> tuple[Trainer, Model]:
    problem = prover.problem
    if (network.inputs, network.outputs) != (len(problem.box), len(problem.targets)):
        raise InputError(
            f"The network has {network.inputs} inputs and {network.outputs} outputs, but the "
            f"problem has {len(problem.box)} and {len(problem.targets)}. Make them match."
        )
    activations = {layer.activation for layer in network.layers} - {None}
    if not network.is_plain or len(activations) > 1 or network.layers[-1].activation:
        raise InputError(
            "Only a chain of dense layers with one activation (relu, tanh, sigmoid or softplus), "
            "and none after the last layer, can be fitted again. Approximate its formula instead."
        )
    if network.units > _MOST_UNITS:
        raise OutOfReachError(
            f"The network has {network.units:,} units, and at most {_MOST_UNITS:,} are fitted "
            "again. Approximate its formula instead."
        )
    require_few_variables(problem, "Fix some of them.")
    target = Target(problem, request)
    model = target.model(network)
    return Trainer(target, model.activation, _MOST_FREE), model


def _can_anneal(model: Model) -> bool:
    return model.activation == "relu" and 0 < max(model.widths, default=0) <= WIDEST


def repair(prover: Prover, request: Request, network: Network) -> Built:
    """Return a network of the same widths and activation that is proved to meet the request.

    It is trained from the given weights, and stored in the request's dtype. The OutOfReachError
    for a miss carries the best attempt.
    """
    with np.errstate(all="ignore"):
        trainer, model = _begin(prover, request, network)
        target, work = trainer.target, work_for(request)
        aim, fits = target.aim / MARGIN, []
        mender: Mender = trainer
        if _can_anneal(model):
            mender = annealer = Annealer(target)
            fits.append(annealer.measure(model))
            model = softened(model, target.points[:2048], 0)
            for heat, share in _TRIES:
                if fits[-1].total > aim:
                    # Where there is heat enough, idle units are replaced by new ones.
                    wider = [width + int(heat * min(width, 16)) for width in model.widths]
                    start = annealer.widened(model, wider)
                    fits.append(annealer.cycle(start, model.widths, share * work, heat))
                    model = fits[-1].model
        if not fits or (fits[-1].total > aim and model.size <= _MOST_FREE):
            fits.append(_refitted(trainer, model, aim, target.work + work))
        fit = min(fits, key=lambda fit: fit.total)
        built = prove_within(prover, mender, fit, 2 * work) if fit.total <= aim else None
        return built or best_attempt(prover, mender, fit, request, 2 * work)


def _refitted(trainer: Trainer, model: Model, aim: float, work: float) -> Fit:
    """Train until the aim is met or the work is spent, and return the least worst error."""
    fit = trainer.measure(model)
    best = trainer.level(fit, aim, ())
    for share in 0.6, 0.25:
        if best.total > aim:
            fit = trainer.refine(fit)
            fit = improve(trainer, fit, share * aim, work, patience=3) if model.widths else fit
            best = min(best, trainer.level(fit, aim), key=lambda fit: fit.total)
        if trainer.target.work > work:
            break
    return best


def shrink(prover: Prover, request: Request, network: Network) -> Built:
    """Return a network of fewer units and the same activation that is proved to meet the request.

    Raises OutOfReachError if none is found.
    """
    with np.errstate(all="ignore"):
        trainer, model = _begin(prover, request, network)
        target, work = trainer.target, work_for(request)
        most = min(request.max_units, network.units - 1)
        depth = network.depth if request.max_depth is None else request.max_depth
        fits = _without_spare_units(trainer, model)
        model = fits[-1].model if fits else model
        fits = fits if network.depth <= depth else []
        if model.activation == "relu" and model.widths and depth:
            request = replace(request, max_depth=min(depth, max(network.depth, 3)))
            fewer = min(most, sum(model.widths) - 1) if fits else most
            guess, start = forecast_units(prover.problem, request), target.network(model)
            built = find_few_units(
                prover, target, request, start, fewer, guess, Work(1.4 * work, 2 * work)
            )
            if built:
                return built
        elif network.depth <= depth:
            fits += _retrained(trainer, model, target.work + 1.5 * work)
        for fit in fits[:-4:-1]:
            if sum(fit.model.widths) <= most and (
                built := prove_within(prover, trainer, fit, work)
            ):
                return built
    raise OutOfReachError(
        f"No network of at most {max(most, 0):,} units was found and proved within the tolerance. "
        "Raise tol, or narrow the box."
    )


def _without(trainer: Trainer, model: Model, count: int) -> Model:
    points = trainer.target.points[: max(1024, 4 * max(model.widths))]
    for _ in range(min(count, sum(model.widths) - len(model.widths))):
        model = pruned(model, points)
        trainer.target.work += 3e5 + len(points) * model.size / 2
    return model


def _without_spare_units(trainer: Trainer, model: Model) -> list[Fit]:
    """Ever smaller fits that meet the aim with no training, as when units are idle or alike."""
    fits, count = [], max(sum(model.widths) // 8, 1)
    while count and max(model.widths, default=0) > 1:
        fit = trainer.level(trainer.measure(_without(trainer, model, count)), powers=())
        if fit.total <= trainer.target.aim / MARGIN:
            fits.append(fit)
            model = fit.model
        else:
            count //= 2
    return fits


def _retrained(trainer: Trainer, model: Model, work: float) -> list[Fit]:
    """Ever smaller fits that meet the aim, each trained after a part of the units has gone."""
    fits, aim, share = [], trainer.target.aim / MARGIN, 0.4
    while trainer.target.work < work and max(model.widths, default=0) > 1:
        count = math.ceil(share * sum(model.widths))
        fit = _refitted(trainer, _without(trainer, model, count), aim, 0.0)
        if fit.total <= aim:
            fits.append(fit)
            model = fit.model
        elif count == 1:
            break
        else:
            share /= 2
    return fits

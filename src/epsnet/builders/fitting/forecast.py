"""Forecasts for a fitted ReLU network: how many units it needs, and what checking it costs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from epsnet.builders.request import Request
from epsnet.formula.expression import variables_of, walk
from epsnet.formula.problem import Problem

if TYPE_CHECKING:
    from epsnet.builders.fitting.model import Model
    from epsnet.builders.fitting.target import Target
    from epsnet.enclose.interval import Floats

_COUNT, _REACH = 512, 0.05
_MOST_HALVINGS = 60
#: Rough nanoseconds that `check` spends on a box, for each unit and each operation. They were
#: measured, and doubled because the imitation below finds only a half to two thirds of the boxes.
_UNIT_WORK, _OPERATION_WORK = 170, 1200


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


def count_operations(problem: Problem) -> int:
    """How many products, powers and functions of varying values the formulas have."""
    count = 0
    for part in walk(problem.targets):
        if part.op == "product":
            powers = [p for base, p in zip(part.args, part.data, strict=True) if base.variables]
            count += max(len(powers) - 1, 0) + sum(power != 1 for power in powers)
        elif part.args and part.variables and part.op != "sum":
            count += 1
    return count


def forecast_check(target: Target, model: Model, bound: float, enough: float) -> float:
    """Rough nanoseconds to check a bound, or some figure above `enough`.

    The checker's search is imitated on a sample of the boxes at each depth (Purdom, 1978). The
    prover's own work is a poor guide, since the checker took from 6 to 60 times as long.
    """
    each = _UNIT_WORK * sum(model.widths) + _OPERATION_WORK * count_operations(target.problem)
    # A relative tolerance is checked from each side in turn.
    each *= 1 if target.allowances is None else 2
    random, total = np.random.default_rng(0), 0.0
    for output in range(len(target.weights)):
        centres, radii = np.zeros((1, len(target.used))), np.ones((1, len(target.used)))
        # How many boxes each of these stands for.
        counts = np.ones(1)
        for _ in range(_MOST_HALVINGS):
            total += float(counts.sum()) * each
            gaps, spreads, blame = _gaps(target, model, output, centres, radii)
            # A peak above the bound will be mended, and must not count as endless work.
            excess = np.nan_to_num(spreads / np.maximum(bound - gaps, bound / 30), nan=2)
            if excess.max() <= 1 or total > enough:
                break
            # The boxes that are furthest from a proof have the most boxes under them.
            sizes = counts * (excess > 1) * np.minimum(excess, 30) ** (len(target.used) / 2)
            chances = np.minimum(sizes * (_COUNT / sizes.sum()), 1)
            kept = np.flatnonzero(random.random(len(chances)) < chances)
            counts = np.tile(counts[kept] / chances[kept], 2)
            steps = radii[kept] / 2 * np.eye(len(target.used))[blame[kept].argmax(axis=1)]
            centres = np.vstack([centres[kept] - steps, centres[kept] + steps])
            radii = np.tile(radii[kept] - steps, (2, 1))
    return total


def _gaps(
    target: Target, model: Model, output: int, centres: Floats, radii: Floats
) -> tuple[Floats, Floats, Floats]:
    """The checker's error at each centre, what it adds for the box, and each axis's blame."""
    spokes = np.eye(centres.shape[1])[:, None] * radii
    forms, kinks = np.concatenate([centres[None], spokes]), []
    for layer in model.layers[:-1]:
        forms = forms @ layer[:, :-1].T
        forms[0] += layer[:, -1]
        reach = np.abs(forms[1:]).sum(axis=0) + 1e-300
        slopes = (0.5 + 0.5 * forms[0] / reach).clip(0, 1)
        kinks.append((slopes, np.abs(forms[1:]) * (slopes * (1 - slopes))))
        forms = forms * slopes
        forms[0] += kinks[-1][1].sum(axis=0)
    shares, blame = model.layers[-1][output, :-1], np.zeros(spokes.shape[:2])
    found = forms @ shares
    for layer, (slopes, doubts) in zip(model.layers[-2::-1], kinks[::-1], strict=True):
        blame += (doubts * np.abs(shares)).sum(axis=2)
        shares = (shares * slopes) @ layer[:, :-1]
    values, weights = target.weighted(
        np.vstack([centres, *(centres + spokes), *(centres - spokes)])
    )
    middle, rest = values[: len(centres), output], values[len(centres) :, output]
    above, below = rest.reshape(2, *blame.shape)
    blame += np.abs((above + below) / 2 - middle)
    gaps = np.abs(found[0] + model.layers[-1][output, -1] - middle)
    spreads = (np.abs(found[1:] - (above - below) / 2) + blame).sum(axis=0)
    target.work += len(centres) * (50 * sum(model.widths) + model.size) + 3e5
    weight = weights[: len(centres), output]
    return gaps * weight, spreads * weight, blame.T

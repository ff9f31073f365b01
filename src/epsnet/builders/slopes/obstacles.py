"""Finding the places where no network can follow a formula's slope."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from epsnet.builders.request import Built, Request
from epsnet.builders.samples import Samples
from epsnet.builders.slopes.refit import exact_wires
from epsnet.certificate.claims import Wire
from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.enclose.tape import expand, gradient
from epsnet.errors import InputError
from epsnet.formula import algebra
from epsnet.formula.branches import branches_of
from epsnet.formula.evaluate import compile_tape, sample
from epsnet.formula.expression import Expr, variable, variables_of
from epsnet.prove.prover import Prover
from epsnet.prove.slopes.tilts import block_function

_HALVINGS, _MOST_SPANS, _MOST_PLACES, _SEGMENTS = 60, 256, 8, 16


class Obstacle(NamedTuple):
    """A point, with how far the slope in one variable jumps there, and that as a share of the
    tolerance. Both are infinite where a part of the formula jumps or has no finite slope.
    """

    share: float
    jump: float
    place: str
    name: str

    def describe(self, request: Request) -> str:
        whole = " Slopes are proved on the whole box, also where a condition rules a point out."
        whole *= request.is_reduced
        if self.jump == math.inf:
            return (
                f"Near {self.place} the formula, or a part of it, has an infinite slope or a jump, "
                f"so no slope_tol can be proved.{whole} Narrow the box, or leave slope_tol out."
            )
        reason = (
            "A network bends with a kink only on a plane that is known exactly, in fractions"
            if request.activation == "relu"
            else "Only a ReLU network can bend with it"
        )
        return (
            f"Near {self.place} the formula has a kink, where its slope in {self.name} jumps by "
            f"{self.jump:.3g}. {reason}.{whole} Raise slope_tol above that jump, narrow the box, "
            "or smooth the kink."
        )


def _rough_places(formula: Expr, lo: float, hi: float) -> list[float]:
    """Close in on the places where the second derivative has no bound."""
    tape, spans = compile_tape([formula]), np.array([[lo, hi]])
    for _ in range(_HALVINGS):
        series = expand(tape, spans[:, None], 2)[:, 0]
        spans = spans[~np.isfinite(series[:, 2]).all(axis=1)][:_MOST_SPANS]
        if not len(spans):
            return []
        middles = spans.mean(axis=1)
        spans = np.stack([spans[:, 0], middles, middles, spans[:, 1]], axis=1).reshape(-1, 2)
    places = np.unique(spans)
    return [float(t) for t in places[np.append(True, np.diff(places) > 1e-9 * (hi - lo))]]


def _places(wire: Wire, can_bend: bool) -> Iterator[float]:
    branches = branches_of(block_function(wire.step), wire.edges[1], wire.edges[-2])
    for branch in branches:
        yield from _rough_places(branch.formula, float(branch.start), float(branch.stop))
    if not can_bend:
        yield from (float(branch.start) for branch in branches[1:])


def _points_where(meaning: Expr, level: float, samples: Samples) -> Floats:
    """Find points of the box at which a wire has this value."""
    points: Floats = samples.columns.T
    values = samples(meaning)
    width = float(np.ptp(values))
    above: Floats
    below, above = points[values < level][:_SEGMENTS], points[values >= level][:_SEGMENTS]
    if not (len(below) and len(above)):
        sign = 1 if len(above) else -1
        found = samples.ranges.least(meaning, sign, lambda attained: attained - 1e-14 * width)
        if found.attained > sign * level + 1e-7 * width:
            return points[:0]
        if found.attained > sign * level - 1e-7 * width:
            return found.point[None]
        below, above = (found.point[None], above) if sign > 0 else (below, found.point[None])
    below, above = (np.resize(side, (_SEGMENTS, points.shape[1])) for side in (below, above))
    for _ in range(_HALVINGS):
        middles = below / 2 + above / 2
        is_low = (sample([meaning], middles.T)[0] < level)[:, None]
        below, above = np.where(is_low, middles, below), np.where(is_low, above, middles)
    return above


def worst_obstacle(prover: Prover, built: Built, request: Request) -> Obstacle | None:
    """Look at every rough place of every block, unless a network can bend exactly there."""
    box, wires, samples = prover.problem.box, built.claims.wires, Samples(prover.domain.ranges, 0)
    inputs, tolerances = np.arange(len(box)), np.array(request.slope_tols)
    exact = exact_wires(wires, len(box)) if request.activation == "relu" else set()
    meanings, found = {variable(i): variable(i) for i in range(len(box))}, []
    for number, wire in enumerate(wires, len(box)):
        own = algebra.normalise([wire.meaning or wire.step], meanings)[0]
        meanings[variable(number)] = own
        if not wire.edges:
            continue
        (source,), tape = variables_of(wire.step), compile_tape([block_function(wire.step)])
        meaning, reach = meanings[variable(source)], 1e-12 * (wire.edges[-1] - wire.edges[0])
        moves = np.isin(inputs, variables_of(meaning)) & np.isfinite(tolerances)
        for _, place in zip(range(_MOST_PLACES), _places(wire, source in exact), strict=False):
            around = np.array([[[place - reach, place + reach]]])
            is_steep = not np.isfinite(expand(tape, around, 1)[0, 0, 1]).all()
            points = _points_where(meaning, place, samples)
            boxes = outward.widen(outward.points(points), 1e-9 * np.ptp(box.outer, axis=1))
            for output, target in enumerate(prover.problem.targets if len(points) else ()):
                jumps = np.ptp(gradient(compile_tape([target]), boxes, inputs), axis=2)
                jumps = np.where(np.isfinite(jumps), jumps, np.inf if is_steep else 0.0)
                shares = np.where(moves[output], jumps / tolerances[output], 0.0)
                k, j = np.unravel_index(shares.argmax(), shares.shape)
                shown = np.where(np.abs(points[k]) < 1e-7 * np.ptp(box.outer, axis=1), 0, points[k])
                where = box.describe(shown, variables_of(meaning))
                found.append(Obstacle(float(shares[k, j]), float(jumps[k, j]), where, box.names[j]))
    return max((each for each in found if each.share > 0.1), default=None)


def refuse_if_hopeless(obstacle: Obstacle | None, request: Request) -> None:
    """A slope that does not jump there is off by half the jump, on one side or the other."""
    if obstacle is not None and obstacle.share > 2:
        raise InputError(obstacle.describe(request))

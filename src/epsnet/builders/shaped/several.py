"""A network of several variables that is monotone, convex or concave, or to one side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial

import numpy as np

from epsnet.builders import planner
from epsnet.builders.request import Built, Request
from epsnet.builders.samples import Samples
from epsnet.builders.shaped.lacks import refuse_if_lacking
from epsnet.builders.shaped.spellings import convex_spelling
from epsnet.builders.shaped.whole import build_whole
from epsnet.builders.slopes.search import Maker, follow
from epsnet.certificate.claims import COMPOSITION, Wire
from epsnet.enclose import outward
from epsnet.enclose.tape import gradient
from epsnet.errors import InputError, OutOfReachError
from epsnet.formula import algebra
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import variable, variables_of
from epsnet.formula.shape import Shape
from epsnet.network.layer import Layer
from epsnet.network.network import Network
from epsnet.prove.prover import Prover

#: A ramp may take this share of the tolerance.
_RAMP = 0.6


def composer(prover: Prover) -> Callable[[Request], Built]:
    """Return the planner, for requests whose other demands are someone else's to meet.

    Their tolerances may be tighter than the user's, so it must call none of them impossible.
    """
    build = cache(partial(planner.build, prover))
    return lambda request: build(replace(request, shape=None, slope_tols=(), is_reduced=True))


def _respelling_composer(prover: Prover) -> Callable[[Request], Built]:
    target, steps = convex_spelling(prover.problem.targets[0])
    compose = composer(Prover(prover.problem.with_formulas([target])) if steps else prover)

    def respelt(built: Built) -> Built:
        respellings = (*steps, *built.claims.respellings)
        return built._replace(claims=replace(built.claims, respellings=respellings))

    def make(request: Request) -> Built:
        try:
            return respelt(compose(request))
        except OutOfReachError as error:
            error.best = error.best and respelt(error.best)
            raise

    return make


def build_in_several(prover: Prover, request: Request) -> Built:
    """Return a network that is proved to meet the request, shape and all, or raise."""
    assert request.shape is not None
    refuse_if_lacking(prover.problem, request, request.shape)
    if not request.shape.side:
        return _unshifted(prover, request, request.shape)
    shape = replace(request.shape, side=0)
    half = replace(request.scaled(0.495), shape=shape if shape.words else None)
    if half.shape is None and not half.slope_tols:
        built = composer(prover)(half)
    else:
        built = _unshifted(prover, half, shape)
    shift = float(request.dtype.type(built.claims.bounds[0] * (1 + 1e-4)))
    shifted = _with_last_layer(built, [1.0], request.shape.side * shift)
    if shifted.claims.kind != COMPOSITION:
        return shifted._replace(claims=replace(shifted.claims, bounds=(2 * shift,)))
    return shifted


def _with_last_layer(built: Built, weights: Sequence[float], bias: float) -> Built:
    """Add up the outputs, in a wire that stands for the first. The rest counts as its error."""
    network, claims, method = built
    depth, wires = len(network.layers), claims.wires
    if claims.kind == COMPOSITION:
        first = max(i for i, wire in enumerate(wires) if (wire.layer, wire.unit) == (depth - 1, 0))
        wires += (Wire(depth, 0, variable(network.inputs + first)),)
    last = Layer([list(weights)], [bias]).astype(network.dtype)
    return Built(Network([*network.layers, last]), replace(claims, wires=wires), method)


def _unshifted(prover: Prover, request: Request, shape: Shape) -> Built:
    compose = _respelling_composer(prover) if shape.bend else composer(prover)
    try:
        # Only a spline's units show by their signs that it is convex.
        splines = replace(request, method="splines") if shape.bend else request
        return follow(prover, splines, Maker(compose))
    except OutOfReachError as error:
        failure = error
    if not shape.bend:
        try:
            return follow(prover, request, _with_room_to_rise(prover, request, shape, compose))
        except OutOfReachError as error:
            failure = error
    # That also serves a monotone formula that happens to be convex or concave.
    can_be_whole = request.activation == "relu" and request.method is None
    if can_be_whole and not request.slope_tols:
        if shape.bend:
            return _as_whole(prover, request, shape)
        for bent in (replace(shape, bend=1), replace(shape, bend=-1)):
            with suppress(InputError, OutOfReachError):
                refuse_if_lacking(prover.problem, request, bent)
                return _as_whole(prover, request, bent)
    raise failure


def _as_whole(prover: Prover, request: Request, shape: Shape) -> Built:
    try:
        return build_whole(prover, replace(request, shape=shape))
    except OutOfReachError as error:
        words = " and ".join(shape.words)
        raise OutOfReachError(f"No network that is {words} was found. {error}") from None


def _with_room_to_rise(
    prover: Prover, request: Request, shape: Shape, compose: Callable[[Request], Built]
) -> Maker:
    """Where the formula is level, any error in slope may have the wrong sign. So add a ramp.

    It is carried as a second output, and then added to the first with a small weight.
    """
    problem, samples = prover.problem, Samples(prover.domain.ranges, request.seed)
    (target,), box = problem.targets, problem.box
    inputs, halves = np.arange(len(box)), np.ptp(box.outer, axis=1) / 2
    signs = np.array(shape.signs(box.names)) * np.isin(inputs, variables_of(target))
    slopes = gradient(compile_tape([target]), outward.points(samples.columns.T), inputs)
    least = np.nanmin(np.fmin(slopes.mean(axis=2) * signs, np.inf), axis=0)
    height = _RAMP * (request.tolerances[0] + sum(request.rtols) * np.abs(samples(target)).min())
    level = np.flatnonzero((signs != 0) & (least * halves < height))
    if request.slope_tols and len(level):
        height = min(height, 0.5 * (np.array(request.slope_tols[0]) * halves)[level].min())
    if not (len(level) and height > 0):
        return Maker(compose, scales=np.where(signs, np.fmax(least, 1e-300), 1.0))
    rises = {int(j): float(f"{0.97 * signs[j] / halves[j] / len(level):.3g}") for j in level}
    middle = sum(Fraction(rise) * Fraction(box.outer[j].mean()) for j, rise in rises.items())
    ramp = algebra.add([(variable(j), Fraction(rise)) for j, rise in rises.items()], -middle)
    least[level] += height * np.abs(list(rises.values()))
    if not (least[level] > 0).all():
        raise OutOfReachError(
            f"No network that is {' and '.join(shape.words)} was found, since the formula itself "
            f"goes the other way in {box.names[level[least[level].argmin()]]}. Raise tol."
        )
    both = problem.with_formulas([*problem.written, ramp])
    both.formulas = (*problem.formulas, "the ramp")
    compose_both = composer(Prover(both))

    def make(own: Request) -> Built:
        own = own.scaled(1 - _RAMP)
        rtols = own.rtols and (*own.rtols, 0.0)
        return compose_both(replace(own, tolerances=(*own.tolerances, 0.01), rtols=rtols))

    finish = partial(_with_last_layer, weights=[1.0, float(height)], bias=0.0)
    return Maker(make, finish, np.where(signs, least, 1.0))

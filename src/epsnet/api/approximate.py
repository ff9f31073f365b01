"""From a formula to a proved network."""

from __future__ import annotations

import logging
import math
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import DTypeLike

from epsnet.api.arguments.requests import read_request
from epsnet.api.results.approximation import Approximation
from epsnet.builders.request import Built, Request
from epsnet.certificate.claims import COMPOSITION, ask_slopes
from epsnet.certificate.proved import Proved
from epsnet.errors import DomainError, InputError, OutOfReachError, ProofError
from epsnet.formula.problem import Problem
from epsnet.formula.read.python.tracer import UntraceableError
from epsnet.report.figures import format_bound

if TYPE_CHECKING:
    from epsnet.api.firmware.result import Firmware
    from epsnet.api.results.measured import Fit
    from epsnet.prove.models.prover import ModelProver
    from epsnet.prove.prover import Prover


@overload
def approximate(
    target: Any,
    box: Mapping[str, Any],
    tol: Any = None,
    *,
    use: Literal["c", "fixed"],
    **options: Any,
) -> Firmware: ...


@overload
def approximate(
    target: str | Sequence[str], box: Mapping[str, Any], tol: Any = None, **options: Any
) -> Approximation: ...


@overload
def approximate(
    target: Any, box: Mapping[str, Any], tol: Any = None, **options: Any
) -> Approximation | Fit: ...


def approximate(  # type: ignore[misc]
    target: Any,
    box: Mapping[str, Any],
    tol: float | Sequence[float] | None = None,
    *,
    rtol: float | Sequence[float] = 0,
    activation: str = "relu",
    method: str | None = None,
    widths: Sequence[int] | None = None,
    slope_tol: Any = None,
    shape: str | Mapping[str, str] | Sequence[Any] | None = None,
    through: Sequence[Any] | None = None,
    max_depth: int | None = None,
    max_units: int = 200_000,
    dtype: DTypeLike = "float64",
    effort: str = "normal",
    seed: int = 0,
    lipschitz: float | Sequence[float] | None = None,
    max_samples: int = 200_000,
    given: Any = None,
    use: str | None = None,
    input_shifts: Any = None,
    output_shifts: Any = None,
    max_bytes: int | None = None,
) -> Approximation | Fit | Firmware:
    """Return a small network that is proved to lie within `tol` of `target` on all of `box`.

    A Python function that cannot be traced is sampled instead, with a `NoProofWarning`. So is one
    with branches, tables or `math` that cannot be proved, unless `given` is used. The result
    is then a `Fit`, whose error is measured.

    Args:
        target: A formula string, a SymPy expression, a Python function written with NumPy
            operations, or a list of these with one per output. It may also be a network, in any
            form that `certify` takes, and the result is then a smaller one.
        box: Each variable's range, as in `{"x": (0, 1)}`. The keys' order is the inputs' order.
        tol: The most that bound + rounding may be: one number, or one per output. It may be
            left out with `rtol`, and is then 0, or with `widths`, and is then what is reached.
        rtol: Allows an error of tol + rtol*|f| at each point: one number, or one per output.
        activation: "relu", "tanh", "sigmoid" or "softplus".
        method: "splines", "deep", "smooth" or "fit", or None for the smallest of those that apply.
            "sample" treats a Python function as one that cannot be traced, with no warning.
        widths: Each layer's units, for a network of that size with the least error that is found.
        slope_tol: The most that each partial derivative may differ from the target's, wherever
            both exist: one number, a dict by variable, or a list of these with one per output.
        shape: Any of "increasing" or "decreasing", "convex" or "concave", and "above" or "below"
            the target. One variable is named as in "increasing in x" or `{"x": "increasing"}`.
        through: In one variable, points to pass through: each is (x, y), or x for (x, f(x)).
        max_depth: The most layers with an activation, or None for no limit.
        max_units: The most units that pass an activation.
        dtype: "float64" or "float32", for the weights and for running the network.
        effort: "normal", or "high" to spend more time on a smaller network.
        seed: The same input and seed give the same network.
        lipschitz: For a sampled function, an L with |f(a) - f(b)| <= L*|a - b| on the box. The
            result is a `ConditionalFit`, with a bound that is proved on that assumption.
        max_samples: The most points at which a sampled function is called.
        given: One inequality or a list of them, as in `"x + y <= 1"`. The proof is then about the
            part of the box where they all hold.
        use: None for the fewest units, or "milp" for the network that `to_milp` solves fastest.
            With "fixed" or "c" the result is a `Firmware`: C in integers, or in floats of `dtype`.
        input_shifts: With "fixed", the bits after the binary point of the inputs, if they are not
            epsnet's to choose: one number, a list, or a dict by variable. "Q16.16" means 16.
        output_shifts: The same, for the outputs.
        max_bytes: With "fixed" or "c", the most flash that the program may take.

    Raises:
        InputError: The input is malformed or impossible. A `DomainError` names a point where the
            target has no value.
        OutOfReachError: The tolerance was not met within the limits. Its `best` is the closest
            attempt, as an undecided `Approximation` or, if sampled, a `Fit`, or None.
    """
    choices = {
        "rtol": rtol,
        "activation": activation,
        "method": method,
        "widths": widths,
        "slope_tol": slope_tol,
        "shape": shape,
        "through": through,
        "max_depth": max_depth,
        "max_units": max_units,
        "dtype": dtype,
        "effort": effort,
        "seed": seed,
    }
    uses = {
        "use": use,
        "input_shifts": input_shifts,
        "output_shifts": output_shifts,
        "max_bytes": max_bytes,
    }
    uses = {name: value for name, value in uses.items() if value is not None}
    choices |= uses
    untraced = None
    if method == "sample" and not _is_text(target):
        choices["method"] = None
    elif (source := _lone_network(target)) is not None:
        try:
            if lipschitz is None or not callable(source):
                return _imitate(source, box, tol, given, choices)
        except (InputError, OutOfReachError) as error:
            if not callable(source):
                raise
            untraced = f"The model was not proved as a network: {error}"
    else:
        try:
            problem = Problem(target, box, given=given, straight_only=given is None)
        except UntraceableError as error:
            if isinstance(error, DomainError):
                raise
            untraced = str(error)
        else:
            return _fulfil_for_use(problem, read_request(problem, tol, **choices))
        if lipschitz is None and given is None:
            result = _prove_or_explain(target, box, tol, choices)
            if not isinstance(result, str):
                return result
            untraced = result
    if given is not None:
        raise InputError(
            f"{untraced or 'The function is to be sampled.'} A sampled function takes no "
            "conditions. Write it so that it can be traced, or leave given out."
        )
    if slope_tol is not None or uses:
        option = next(iter(uses), "slope_tol")
        raise InputError(f"{untraced or ''} {option} needs a formula, not samples.".strip())
    from epsnet.api.sampling import approximate_by_sampling

    return approximate_by_sampling(target, box, tol, lipschitz, max_samples, untraced, choices)


def _lone_network(target: Any) -> Any:
    if isinstance(target, list | tuple) and len(target) == 1:
        (target,) = target
    if isinstance(target, str):
        # The readers of networks are slow to load, and a formula never ends like a file's name.
        return (
            target if re.search(r"\.(onnx|pth?|ckpt|pkl|pickle|joblib)\s*$", target, re.I) else None
        )
    from epsnet.importers.reading import is_network

    return target if is_network(target) else None


def _imitate(
    source: Any, box: Mapping[str, Any], tol: Any, given: Any, choices: dict[str, Any]
) -> Approximation | Firmware:
    """Prune a network from its own weights if it is of the kind asked for, or else fit another."""
    from epsnet.api.arguments.network_target import own_activation, write_out

    theirs, formulas, gaps = write_out(source, box)
    problem = Problem(formulas, box, given=given)
    problem.sampler = theirs.run
    request = read_request(problem, tol, **choices)
    left = np.where(gaps > 0, np.nextafter(request.tolerances - gaps, 0), request.tolerances)
    if not (gaps <= np.array(request.tolerances) / 2).all():
        raise InputError(
            f"Rounding the network's derived coefficients moves it by up to {gaps.max():.2g}. "
            "Give a tol well above that."
        )
    own = replace(request, tolerances=tuple(left.tolist()))
    if not (own.method or own.widths or own.shape or own.slope_tols or own.is_program):
        is_alike = own_activation(theirs) == own.activation
        own = replace(own, start=theirs) if is_alike else replace(own, method="fit")
    result = _fulfil_for_use(problem, own)
    is_stated = math.inf not in request.tolerances
    return replace(result, _tolerances=request.tolerances) if is_stated else result


def _prove_or_explain(
    target: Any, box: Mapping[str, Any], tol: Any, choices: dict[str, Any]
) -> Approximation | Firmware | str:
    """Prove a function that is not straight, or return the reason for sampling it instead."""
    request = None
    try:
        problem = Problem(target, box)
        request = read_request(problem, tol, **choices)
        return _fulfil_for_use(problem, request)
    except UntraceableError as error:
        return str(error)
    except (InputError, OutOfReachError, ProofError) as error:
        from epsnet.api.sampling import needs_formula

        if request is not None and (request.slope_tols or request.use or needs_formula(request)):
            raise
        return f"The function was traced, but not proved: {error}"


def _is_text(target: Any) -> bool:
    parts = target if isinstance(target, list | tuple) else [target]
    return all(isinstance(part, str) for part in parts)


def _fulfil_for_use(problem: Problem, request: Request) -> Approximation | Firmware:
    if not request.is_program:
        return fulfil(problem, request)
    from epsnet.api.firmware.making import make_firmware

    return make_firmware(problem, request)


def fulfil(problem: Problem, request: Request) -> Approximation:
    """Return a network that is proved to meet the request, or raise with the best attempt."""
    # Imported late, so that bad input is refused without loading the builders.
    from epsnet.api.models import plain_or_reduced, reduce_model
    from epsnet.prove.prover import Prover

    logging.getLogger("epsnet").info("Proving that the formula is defined on the box")
    return plain_or_reduced(
        problem,
        lambda prover: _build(prover or Prover(problem), request),
        lambda: reduce_model(problem, request.tolerances, request.rtols),
    )


def _build(prover: Prover | ModelProver, request: Request) -> Approximation:
    from epsnet.builders.entrance import build
    from epsnet.builders.models.request import plain_request
    from epsnet.prove.prover import Prover

    try:
        if isinstance(prover, Prover):
            built = build(prover, request)
        else:
            built = build(prover.plain, plain_request(request, prover.reduced))
    except OutOfReachError as error:
        error.best = None if error.best is None else _judge(prover, error.best, request)
        raise
    result = _judge(prover, built, request)
    if result is None:
        raise OutOfReachError("No finite bound was proved for these widths. Narrow the box.")
    if result.status != "proved":
        raise OutOfReachError("The network that was built misses the tolerance. Raise tol.", result)
    if result._proved.shape != request.shape:
        raise OutOfReachError("The network that was built lacks the shape. Raise tol.", result)
    return result


def _judge(prover: Prover | ModelProver, built: Built, request: Request) -> Approximation | None:
    """Prove a builder's claims. Return None if there is no tolerance, given or reached."""
    network, claims, method = built
    tolerances = request.tolerances
    allowances = tuple(zip(tolerances, request.rtols, strict=True)) if request.rtols else ()
    if claims.allowances != allowances:
        # A model's plain formula was built to smaller allowances, in the same proportion.
        stated = zip(claims.shares, claims.allowances, allowances, strict=False)
        shares = tuple(share * sum(old) / sum(new) for share, old, new in stated)
        claims = replace(claims, allowances=allowances, shares=shares)
    if request.slope_tols and (claims.slopes and claims.slopes.tolerances) != request.slope_tols:
        if claims.kind != COMPOSITION:
            return None
        slopes = ask_slopes(claims, request.slope_tols, (0,) * network.inputs)
        claims = replace(claims, slopes=slopes)
    proved = prover.prove(network, claims)
    if request.shape is not None:
        with suppress(ProofError):
            proved = prover.prove(network, proved.claims, request.shape)
    if math.inf in tolerances:
        tolerances = (_reached(proved),) * len(tolerances)
    return None if math.inf in tolerances else Approximation(proved, tolerances, method)


def _reached(proof: Proved) -> float:
    """Return a positive number of few digits that is at least bound + rounding."""
    if not all(map(math.isfinite, proof.bounds + proof.roundings)):
        return math.inf
    # The sum in floats may have rounded down.
    total = math.nextafter(max(proof.bounds) + max(proof.roundings), math.inf)
    return float(format_bound(max(total, sys.float_info.min)))

"""From a network that misses its tolerance to one of the same shape that meets it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from epsnet.api.approximate import fulfil
from epsnet.api.arguments.network_target import own_activation
from epsnet.api.arguments.requests import read_request
from epsnet.api.arguments.sources import check_inputs, read_any_network
from epsnet.api.results.approximation import Approximation
from epsnet.errors import InputError
from epsnet.formula.problem import Problem
from epsnet.prove.rounding.storing import store


def repair(
    network: Any,
    target: Any,
    box: Mapping[str, Any],
    tol: float | Sequence[float] | None = None,
    *,
    rtol: float | Sequence[float] = 0,
    dtype: DTypeLike | None = None,
    effort: str = "normal",
    seed: int = 0,
    given: Any = None,
) -> Approximation:
    """Train a network on from its own weights, until it is proved to be within `tol` of `target`.

    The result has the same widths and activation. The network that is passed is left as it is.

    Args:
        network: Whatever `certify` takes. It must be a chain of dense layers with one activation:
            ReLU, tanh, sigmoid or softplus.
        target: A formula or a function that can be traced, or a list with one per output.
        box: Each variable's range, in the order of the network's inputs.
        dtype: "float64" or "float32". The default is the network's own, and at least float32.

    The other arguments are those of `approximate`.

    Raises:
        InputError: An argument is bad, or the network is not such a chain.
        OutOfReachError: A network of this shape was not brought within the tolerance. Its `best`
            is the closest attempt, as an undecided `Approximation`.
    """
    problem = Problem(target, box, given=given)
    theirs, _ = read_any_network(network, problem.box)
    check_inputs("The network", theirs, problem.box)
    start = store(theirs, np.dtype(float)).network
    if (activation := own_activation(start)) is None:
        raise InputError(
            "Only a chain of dense layers with one activation (relu, tanh, sigmoid or softplus), "
            "and none after the last layer, can be repaired. Use approximate on the formula."
        )
    own_dtype = np.promote_types(theirs.dtype, np.float32)
    request = read_request(
        problem,
        tol,
        rtol=rtol,
        activation=activation,
        dtype=own_dtype if dtype is None else dtype,
        effort=effort,
        seed=seed,
    )
    return fulfil(problem, replace(request, start=start, widths=start.widths))

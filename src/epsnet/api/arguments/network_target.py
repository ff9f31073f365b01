"""A network as the target: its exact function, written out as formulas."""

from __future__ import annotations

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from epsnet.api.arguments.options import ACTIVATIONS
from epsnet.api.arguments.sources import check_inputs, read_any_network
from epsnet.enclose.interval import Floats
from epsnet.errors import InputError
from epsnet.formula.box import Box
from epsnet.formula.expression import Expr, constant, node, substitute, variable
from epsnet.formula.printer import to_text
from epsnet.formula.read.parser import MAX_CHARACTERS
from epsnet.network.activations import ARGUMENT
from epsnet.network.network import Network
from epsnet.prove.rounding.storing import store


class Written(NamedTuple):
    #: With derived coefficients, such as those of a batch norm, rounded to float64.
    network: Network
    formulas: list[str]
    #: For each output, the most that this rounding moves it.
    gaps: Floats


def _weighted(values: list[Expr], columns: list[int], weights: list[float], bias: float) -> Expr:
    """Whole numbers over one power of two are the shortest exact text."""
    shares = list(map(Fraction, [bias, *weights]))
    below = max(share.denominator for share in shares)
    if not columns:
        return constant(shares[0])
    total = node("sum", [values[j] for j in columns], [int(share * below) for share in shares])
    return (
        node("product", [total, constant(2)], [1, 1 - below.bit_length()]) if below > 1 else total
    )


def write_out(source: Any, ranges: Mapping[str, Any]) -> Written:
    box = Box(ranges)
    theirs, _ = read_any_network(source, box)
    check_inputs("The target network", theirs, box)
    weights = sum(len(layer.rows.weights) for layer in theirs.layers)
    too_large = InputError(
        f"The target network has {weights:,} weights. The result holds it as a formula, which "
        f"may have {MAX_CHARACTERS:,} characters: about 10,000 weights in float32. Use fit on its "
        "values, and then certify the fit against it."
    )
    if 4 * weights > MAX_CHARACTERS:
        raise too_large
    stored = store(theirs, np.dtype(float))
    values = [variable(i) for i in range(theirs.inputs)]
    for layer in stored.network.layers:
        sums = [_weighted(values, *row) for row in layer.rows.sums()]
        pairs = zip(sums, layer.activations, strict=True)
        values = [substitute([f], {ARGUMENT: x})[0] if f else x for x, f in pairs]
    formulas = [to_text(value, box.names) for value in values]
    if max(map(len, formulas)) > MAX_CHARACTERS:
        raise too_large
    return Written(stored.network, formulas, stored.changes(box.outer))


def own_activation(network: Network) -> str | None:
    """The one activation of a chain of dense layers, if it is one that can be fitted."""
    names = {layer.activation for layer in network.layers[:-1]} - {None}
    is_chain = network.is_plain and network.layers[-1].activation is None and len(names) == 1
    return names.pop() if is_chain and names <= set(ACTIVATIONS) else None

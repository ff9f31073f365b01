"""A network that stays to one side of its formula, as one that is near it and is then shifted."""

from __future__ import annotations

from dataclasses import replace

from epsnet.certificate.claims import Claims
from epsnet.errors import ProofError
from epsnet.network.network import Network


def before_shift(network: Network, claims: Claims, side: int) -> tuple[Network, Claims]:
    """Take off a last layer that only adds a constant. The side holds if the new claims do."""
    *layers, last = network.layers
    shift = side * float(last.rows.biases[0])
    only_adds = last.activation is None and last.inputs == 1 and last.rows.terms(0) == {0: 1}
    if not (layers and only_adds and last.outputs == 1 and shift >= 0):
        raise ProofError("The network does not end in a shift to its side of the formula.")
    plain = replace(claims.of_plain(), allowances=(), shares=(), slopes=None)
    return Network(layers), replace(plain, wires=plain.wires[:-1], bounds=(shift,))

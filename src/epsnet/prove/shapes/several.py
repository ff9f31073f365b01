"""Proving a shape in several variables."""

from __future__ import annotations

from collections.abc import Callable

from epsnet.certificate.claims import Claims
from epsnet.certificate.proved import ProvedClaims
from epsnet.certificate.sides import before_shift
from epsnet.errors import ProofError
from epsnet.formula.shape import WORDS, Shape
from epsnet.network.network import Network
from epsnet.prove.shapes.signs import has_shape


def prove_in_several(
    proved: ProvedClaims, shape: Shape, prove: Callable[[Network, Claims], ProvedClaims]
) -> None:
    """Prove each demand of a network whose claims are proved, or raise ProofError."""
    network, claims, box = proved.network, proved.claims, proved.box
    if shape.through or network.outputs != 1:
        raise ProofError("A shape needs one formula, and its points one formula in one variable.")
    signs = shape.signs(box.names)
    if not has_shape(network, box.outer, claims.signs_lacking(signs), shape.bend):
        words = Shape(shape.slope, shape.bend, along=shape.along).words
        raise ProofError(f"The network is not proved to be {' and '.join(words)}.")
    if shape.side:
        inner, stated = before_shift(network, claims, shape.side)
        if not prove(inner, stated).bounds[0] <= stated.bounds[0]:
            side = WORDS["side"][shape.side < 0]
            raise ProofError(f"The network is not proved to stay {side} the formula.")

"""The proof of all that a certificate says of a network's derivatives."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from epsnet.certificate.claims import Claims, Slopes
from epsnet.enclose import outward
from epsnet.errors import ProofError
from epsnet.formula.expression import variable
from epsnet.formula.problem import Problem
from epsnet.network.network import Network
from epsnet.prove.composition.wires import flows, lay_out
from epsnet.prove.formulas.domain import Domain
from epsnet.prove.slopes.carrying import Carrier

#: Bounds are stated this much above what was proved, so that other arithmetic can confirm them.
SLACK = 1.001


@np.errstate(all="ignore")
def prove_slopes(problem: Problem, network: Network, claims: Claims, domain: Domain) -> Slopes:
    """Return the slopes with proved tilts and bounds. Raise ProofError if a sign is not proved.

    `claims` are a proof by composition that has just been accepted.
    """
    stated, inputs = claims.slopes, network.inputs
    assert stated is not None
    if not stated.fits(network.outputs, inputs):
        raise ProofError("The claims about slopes do not match the inputs and outputs.")
    # The targets have such a variable filled in, so their slope in it is not the formula's.
    fixed = [variable(j) in problem.box.fixed for j in range(inputs)]
    if np.isfinite(stated.tolerances)[:, fixed].any():
        raise ProofError("A slope is stated in a variable whose range is one point.")
    carrier = Carrier(problem, lay_out(problem, network, claims, domain))
    cases = replace(claims, splits=stated.splits)
    carrier.prove_blocks(stated.blocks, flows(carrier.layout, cases))
    worst = np.zeros((network.outputs, inputs))
    for flow in flows(carrier.layout, cases):
        found = carrier.derivatives(flow)
        worst = np.maximum(worst, outward.magnitude(found.errors).max(axis=0))
        if any(stated.signs) and not (carrier.least_slopes(flow, found, stated.signs) >= 0).all():
            raise ProofError("The network's slopes are not proved to keep their signs.")
    bounds = np.where(np.isfinite(stated.tolerances), np.fmin(worst * SLACK, np.inf), np.inf) + 0.0
    blocks = tuple(carrier.tilts.values())
    return replace(stated, blocks=blocks, bounds=tuple(map(tuple, bounds.tolist())))

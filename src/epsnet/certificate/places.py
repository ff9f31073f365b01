"""Which unit each wire is, and which blocks a sum adds up."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from epsnet.certificate.claims import Wire
from epsnet.errors import ProofError
from epsnet.formula import algebra
from epsnet.formula.expression import variable

#: A polynomial block is proved once for each stretch between its seams.
_MOST_SEAMS = 15


def find_sums(wires: Sequence[Wire], inputs: int) -> dict[int, range]:
    """Return the numbers of each sum's parts, by its own number, or raise ProofError.

    A sum comes right after its parts and has their place. Only its step reads them, and adds them.
    """
    sums, first, hidden = {}, inputs, 0
    for number, wire in enumerate(wires, inputs):
        if wire.step.variables & hidden:
            raise ProofError(f"Wire {number} reads a part of a sum.")
        ends = [*wire.edges[1:2], *wire.seams, *wire.edges[-2:-1]]
        is_rising = all(a < b for a, b in pairwise(ends))
        if wire.seams and not (wire.polynomial and is_rising and len(wire.seams) <= _MOST_SEAMS):
            raise ProofError(f"Wire {number} has malformed seams.")
        if wire.is_part:
            continue
        if parts := range(first, number):
            own = [wires[i - inputs] for i in parts]
            is_total = wire.step is algebra.add((variable(i), 1) for i in parts)
            if not is_total or wire.edges or wire.errors or wire.ranges or wire.polynomial:
                raise ProofError(f"Wire {number} is not the sum of the parts before it.")
            if any((x.layer, x.unit) != (wire.layer, wire.unit) for x in own):
                raise ProofError(f"A part of wire {number} has another place.")
            if any(not x.edges or x.polynomial or x.step.variables >> first for x in own):
                raise ProofError(
                    f"A part of wire {number} is not a plain block of an earlier wire."
                )
            sums[number], hidden = parts, hidden | wire.step.variables
        first = number + 1
    if first < inputs + len(wires):
        raise ProofError("The last wire is a part of no sum.")
    return sums

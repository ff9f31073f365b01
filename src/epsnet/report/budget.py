"""Each block's units and its part of the bound, in a network that was proved by composition.

This explains a proof and is no part of one.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from epsnet.certificate.models.replay import Reduced
from epsnet.certificate.record import Record
from epsnet.enclose.interval import Floats
from epsnet.network.network import Network
from epsnet.prove.composition.block import ERROR, SLACK
from epsnet.prove.composition.propagate import Circuit, Flow, allowed_errors
from epsnet.prove.composition.wires import flows, lay_out
from epsnet.prove.formulas.domain import Domain
from epsnet.report.spending import Block, find_spending


class Split(NamedTuple):
    """One output's bound, in the case of the certificate that uses most of its tolerance."""

    total: float
    #: For each block: its own error there, and the most that the output moves for each unit of it.
    errors: Floats
    influences: Floats
    #: The part of `total` by which a model may differ from the plain formula that was built.
    gap: float = 0.0

    @property
    def parts(self) -> Floats:
        """With `gap` they make `total`, but for what storing the coefficients adds."""
        parts: Floats = np.where(self.errors == 0, 0, self.influences) * self.errors * SLACK
        return parts


class Budget(NamedTuple):
    blocks: list[Block]
    #: One for each output.
    splits: list[Split]
    #: The units that carry a sum of several blocks.
    carriers: int


def find_budget(record: Record, network: Network, reduced: Reduced | None = None) -> Budget:
    """`record` must have been proved of `network`, and for a model by way of `reduced`."""
    problem = record.problem if reduced is None else reduced.problem
    proof = record.certificate.of_plain()
    layout = lay_out(problem, network, proof, Domain(problem))
    circuit, (blocks, carriers) = layout.circuit, find_spending(network, proof)

    worst: dict[int, tuple[float, Split]] = {}
    for flow in flows(layout, proof):
        used = flow.totals[..., 0]
        if record.allowances:
            allowed = allowed_errors(flow, circuit.outputs, record.allowances)
            with np.errstate(all="ignore"):
                used = np.where(used == 0, 0, flow.totals.sum(axis=2) / allowed)
        for output, case in enumerate(used.argmax(axis=0).tolist()):
            if output not in worst or used[case, output] > worst[output][0]:
                split = _split(circuit, flow, case, output, [*blocks])
                worst[output] = used[case, output], split
    splits = [split for _, split in worst.values()]
    for output, gap in enumerate(map(float, () if reduced is None else reduced.gaps)):
        splits[output] = splits[output]._replace(total=splits[output].total + gap, gap=gap)
    return Budget([*blocks.values()], splits, carriers)


def _split(circuit: Circuit, flow: Flow, case: int, output: int, blocks: list[int]) -> Split:
    errors = [circuit.table[a : b + 1, ERROR].max() for a, b in flow.visited[case, blocks]]
    total = float(flow.totals[case, output, 0] * SLACK)
    return Split(total, np.array(errors), flow.influence[case, output, blocks])

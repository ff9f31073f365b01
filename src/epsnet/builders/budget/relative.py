"""What a relative tolerance needs beyond cases: a floor under an output, or cells near a zero."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from epsnet.builders.blocks.block import Block
from epsnet.builders.request import Request
from epsnet.builders.samples import Samples
from epsnet.certificate.claims import Wire
from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.enclose.tape import enclose
from epsnet.formula.expression import Expr
from epsnet.prove.formulas.ranges import WORK
from epsnet.prove.subdivision.maxima import split_points

#: A floor is sought this close to the least size, and stated as much lower for the checker's sake.
_GAP = 0.015
#: What is allowed may vary by these factors within a cell, as long as cells are not too many.
_STEPS, _MOST_CELLS = (16, 2, 1.3, 1.1, 1.04), 400


def find_floors(targets: Sequence[Expr], samples: Samples) -> list[float]:
    """For each output, a number between 0 and all its values, or 0 if none is proved."""
    floors = []
    for target in targets:
        sign, least = samples.sign(target), 0.0
        if sign:
            least = samples.ranges.least(target, sign, lambda x: (1 - _GAP) * x, WORK / 8).bound
        floors.append(sign * max(least, 0.0) * (1 - _GAP))
    return floors


def beyond(floor: float) -> tuple[float, float]:
    return (floor, 1e308) if floor > 0 else (-1e308, floor)


def last_wires(wires: Sequence[Wire]) -> list[int]:
    """Where a network's outputs are among its wires."""
    return [i for i, x in enumerate(wires) if x.layer == wires[-1].layer and not x.is_part]


def with_floors(
    wires: Sequence[Wire], outputs: list[int], targets: Sequence[Expr], floors: Sequence[float]
) -> tuple[Wire, ...]:
    """Claim of each output that it keeps to its floor."""
    claimed = list(wires)
    for i, target, floor in zip(outputs, targets, floors, strict=True):
        if floor:
            claimed[i] = replace(wires[i], within=beyond(floor), meaning=target)
    return tuple(claimed)


def absolute_request(request: Request, floors: Sequence[float]) -> Request:
    """The absolute tolerances that the relative ones imply, with room for the proof of a share."""
    allowed = np.array(request.tolerances) + np.array(request.rtols) * np.abs(floors)
    return replace(request, tolerances=tuple((allowed * (1 - 1e-5)).tolist()), rtols=())


def graded_edges(block: Block, tol: float, rtol: float) -> Floats:
    """Cut an output's block so that tol + rtol*|f| is nearly level in each cell.

    A proof holds each cell to the least that is allowed in it, so cells shrink toward a zero.
    """
    edges = block.edges
    for step in _STEPS:
        for _ in range(1100):
            values = enclose(block.tape, outward.between(edges)[:, None])[:, 0]
            least = np.maximum(np.maximum(values[:, 0], -values[:, 1]), 0)
            is_uneven = tol + rtol * outward.magnitude(values) > step * (tol + rtol * least)
            finer = np.union1d(edges, split_points(edges[:-1], edges[1:])[is_uneven])
            if len(finer) > _MOST_CELLS:
                return edges
            if len(finer) == len(edges):
                break
            edges = finer
    return edges

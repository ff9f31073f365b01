"""Running chains of layers side by side."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from epsnet.errors import OutOfReachError
from epsnet.network.calculus import identity, join_at
from epsnet.network.layer import Layer

#: ONNX stores weights densely, in a file of at most 2 GB.
_MOST_WEIGHTS = 200_000_000


def _aligned(chains: Sequence[list[Layer]]) -> list[list[Layer]]:
    """Add plain copies to blocks of one depth, until their activations are in the same layers."""
    runs = []
    for chain in chains:
        starts = [0, *(i for i, layer in enumerate(chain) if i and layer.activation), len(chain)]
        runs.append([chain[start:stop] for start, stop in pairwise(starts)])
    aligned: list[list[Layer]] = [[] for _ in chains]
    for across in zip(*runs, strict=True):
        longest = max(map(len, across))
        for chain, run in zip(aligned, across, strict=True):
            chain += run + [identity(run[-1].outputs, run[-1].dtype)] * (longest - len(run))
    return aligned


def side_by_side(chains: Sequence[list[Layer]], columns: Sequence[int], width: int) -> list[Layer]:
    """Join blocks, each reading its column of the layer before."""
    layers = []
    for parts in zip(*_aligned(chains), strict=True):
        starts = np.cumsum([0] + [part.outputs for part in parts]).tolist()
        if starts[-1] * width > _MOST_WEIGHTS:
            raise OutOfReachError(
                f"A layer of {starts[-1]} by {width} units is too large to save. Raise tol."
            )
        layers.append(join_at(parts, columns, width))
        columns, width = starts[:-1], starts[-1]
    return layers

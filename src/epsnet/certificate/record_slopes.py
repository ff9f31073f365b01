"""The claims about a network's derivatives as JSON, which writes null for "no limit"."""

from __future__ import annotations

import math
import sys
from typing import Annotated

from msgspec import Meta

from epsnet.certificate.claims import Matrix, Slopes, Tilts
from epsnet.certificate.record_nodes import Index
from epsnet.certificate.strict_json import Finite, Stored, refuse

_Size = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
_Matrix = tuple[tuple[_Size | None, ...], ...]


class _Tilts(Stored):
    wire: Index
    strays: tuple[_Size, ...]
    tilts: tuple[_Size, ...]


class StoredSlopes(Stored):
    tol: _Matrix
    bounds: _Matrix
    signs: tuple[Annotated[int, Meta(ge=-1, le=1)], ...]
    splits: tuple[tuple[Index, Index, Finite], ...]
    blocks: list[_Tilts]


def _written(matrix: Matrix) -> _Matrix:
    return tuple(tuple(None if x == math.inf else x for x in row) for row in matrix)


def _read(matrix: _Matrix) -> Matrix:
    return tuple(tuple(math.inf if x is None else x for x in row) for row in matrix)


def write_slopes(slopes: Slopes) -> StoredSlopes:
    figures = map(_written, (slopes.tolerances, slopes.bounds))
    blocks = [_Tilts(*each) for each in slopes.blocks]
    return StoredSlopes(next(figures), next(figures), slopes.signs, slopes.splits, blocks)


def read_slopes(stored: StoredSlopes, outputs: int, inputs: int) -> Slopes:
    blocks = tuple(Tilts(each.wire, each.strays, each.tilts) for each in stored.blocks)
    slopes = Slopes(_read(stored.tol), _read(stored.bounds), stored.signs, stored.splits, blocks)
    if not slopes.fits(outputs, inputs):
        refuse("slopes", "needs a figure for each output and input, and names no block twice")
    return slopes

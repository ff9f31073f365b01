"""A network as the columns and rows of a mixed-integer linear program."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.optimize import Bounds, LinearConstraint


@dataclass(frozen=True, eq=False, repr=False)
class Milp:
    """What `to_milp` returns. The first three fields are as `scipy.optimize.milp` takes them."""

    #: Its `A` is a sparse array of compressed rows. A row's `lb` or `ub` may be infinite.
    constraints: LinearConstraint
    #: Every column has two finite ends.
    bounds: Bounds
    #: 1 for each integer column, and 0 for the others.
    integrality: NDArray[np.int64]
    #: Column numbers, in the order of the box and of the formulas.
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    #: Whether every point of the formula's graph is feasible.
    encloses: bool
    #: For each output: the most that writing the rows in floats has moved it.
    changes: tuple[float, ...]

    def __repr__(self) -> str:
        rows, columns = self.constraints.A.shape
        integers = np.count_nonzero(self.integrality)
        subject = "enclosing the formula" if self.encloses else "of the network"
        return f"<Milp {subject}: {rows} rows, {columns} columns, {integers} of them integer>"

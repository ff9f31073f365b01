"""One output with its tolerance, and its values along a direction."""

from __future__ import annotations

import numpy as np

from epsnet.enclose import outward
from epsnet.enclose.interval import ENTIRE, Floats
from epsnet.enclose.tape import ADD, CONSTANT, INPUT, Tape
from epsnet.errors import ProofError
from epsnet.formula.box import Box
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import Expr


class Goal:
    """A network is to be within tol + rtol*|target| on the box, where the target is defined."""

    def __init__(self, target: Expr, box: Box, tol: float, rtol: float = 0.0) -> None:
        self.target, self.box, self.tol, self.rtol = target, box, tol, rtol
        self.tape = compile_tape([target])

    def allowed(self, values: Floats) -> Floats:
        """Bound from above the error allowed where the target lies in these intervals."""
        # Stepping up covers the decimal that the user wrote as well as its float.
        tol = outward.up(self.tol)
        if not self.rtol:
            return np.full(values.shape[:-1], tol)
        relative = outward.up(outward.up(self.rtol) * outward.magnitude(values))
        return np.asarray(outward.up(tol + relative))

    def inside(self, ranges: Floats) -> Floats:
        """Return rows of (lo, hi) once they are shown to lie in the box, or raise.

        A range of the box that holds no float, such as 0.1:0.1, stands for one of its points,
        which the answer encloses.
        """
        inner = self.box.inner
        empty = inner[:, 0] > inner[:, 1]
        lo, hi = ranges.T
        if not np.where(
            empty, lo == hi, (inner[:, 0] <= lo) & (lo <= hi) & (hi <= inner[:, 1])
        ).all():
            raise ProofError("A witness for a lower bound lies outside the box.")
        return np.where(empty[:, None], self.box.outer, ranges)

    def along(self, direction: Floats, origin: Floats | None = None) -> Tape:
        """Return the tape of target(origin + t*direction), whose input 0 is t.

        `origin` is rows of (lo, hi). Without it, the origin is the inputs from 1 up. A direction
        that floats cannot hold is rows of (lo, hi) too.
        """
        tape = self.tape
        reads = np.flatnonzero(tape.steps[:, 0] == INPUT)
        variables, added = tape.steps[reads, 1], len(reads) + 1
        steps = np.concatenate([np.zeros((added, 3), np.int64), tape.steps])
        constants = np.concatenate([np.zeros((added, 2)), tape.constants])
        steps[:added, 0] = INPUT
        if origin is None:
            steps[1:added, 1] = variables + 1
        else:
            steps[1:added, 0], constants[1:added] = CONSTANT, origin[variables]
        steps[added:, 1:] += added
        rows = added + reads
        steps[rows, 0], steps[rows, 1], steps[rows, 2] = ADD, np.arange(1, added), 0
        constants[rows] = direction.reshape(len(direction), -1)[variables]
        limits = np.tile(ENTIRE, (len(steps), 1))
        return Tape(steps, constants, limits, tape.results + added, tape.curves)

"""Checking a proof by composition of a program of sums and table look-ups."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from flint import arb

from epsnet.certificate.claims import Claims, Wire
from epsnet.certificate.programs import meaning
from epsnet.certificate.programs.matching import match_steps
from epsnet.certificate.programs.steps import Program, Read
from epsnet.checker.arithmetic.balls import ball
from epsnet.checker.arithmetic.intervals import NIL, REALS, Interval, above
from epsnet.checker.arithmetic.region import Region
from epsnet.checker.arithmetic.rows import Row, number_format
from epsnet.checker.composition.deviation import Curve
from epsnet.checker.composition.meanings import check_meanings
from epsnet.checker.composition.steps import Affine, Block, Local
from epsnet.checker.composition.wires import check_cases, confine
from epsnet.errors import ProofError
from epsnet.formula import algebra
from epsnet.formula.branches import as_fmpq
from epsnet.formula.expression import variable, variables_of
from epsnet.formula.problem import Problem
from epsnet.network.layer import Layer


class _Line(Affine):
    def __init__(self, wire: Wire, line: meaning.Line, form: tuple[arb, arb, arb]) -> None:
        layer = Layer.of_dense(
            np.array([[*line.weights.values(), 0.0]]), np.array([line.bias]), None
        )
        super().__init__(wire.step, Row(layer, 0, form), dict(enumerate(line.weights)))
        self._slack = arb(line.slack)

    def local(self, values: Sequence[Interval], reaches: Sequence[Interval]) -> Local:
        own = super().local(values, reaches)
        return own._replace(error=above(own.error + self._slack))


class _Lookup(Block):
    def __init__(self, wire: Wire, stored: meaning.Curve) -> None:
        (self._source,), cells = variables_of(wire.step), stored.cells(wire.edges)
        self._edges, self._errors = list(map(arb, wire.edges)), [NIL, *map(arb, wire.errors), NIL]
        self._roundings = [above(ball(cell.rounding)) for cell in cells]
        self._slopes = tuple(Interval.around(list(map(as_fmpq, x.slopes))) for x in cells)
        (function,) = algebra.normalise([wire.step], {variable(self._source): variable(0)})
        own, rest, values = Curve(function), Curve(stored.without_bulges(function)), [REALS]
        for (lo, hi), cell, error in zip(
            pairwise(wire.edges[1:-1]), cells[1:], wire.errors, strict=False
        ):
            chords = [(as_fmpq(t), as_fmpq(y)) for t, y in stored.chords(lo, hi)]
            if not rest.stays_within(chords, arb(error)):
                raise ProofError(
                    f"Its error is not proved to be at most {error:.6g} "
                    f"between {lo:.6g} and {hi:.6g}."
                )
            near = Interval.around(list(map(as_fmpq, cell.values))).widened(arb(error))
            values.append(near & own.on(Interval(arb(lo), arb(hi))))
        self._values = (*values, REALS)


def check_program(problem: Problem, program: Program, claims: Claims) -> None:
    """Prove the bounds, roundings and shares that the certificate states, or raise ProofError."""
    maps = match_steps(program, claims, len(problem.box), len(problem.written))
    region = Region(problem.box)
    meanings = check_meanings(region, problem.written, claims, program.outputs)
    for step, side in zip(program.steps, region.sides, strict=False):
        assert isinstance(step, Read)
        lo, hi = meaning.reach_of(step)
        if program.is_integer and not (side.lo > lo and side.hi < hi):
            raise ProofError("The program clamps an input within its range.")
    form = (NIL, NIL, arb(1e300)) if program.is_integer else number_format(program.arithmetic)
    limits, steps = region.sides + [REALS] * len(maps), dict[int, Affine | Block]()
    for (number, own), wire in zip(maps.items(), claims.wires, strict=True):
        try:
            is_line = isinstance(own, meaning.Line)
            steps[number] = _Line(wire, own, form) if is_line else _Lookup(wire, own)  # type: ignore[arg-type]
            confine(region, wire, number, meanings, limits)
        except ProofError as error:
            raise ProofError(f"Wire {number} fails. {error}") from None
    check_cases(steps, limits, meanings, claims, list(program.outputs))

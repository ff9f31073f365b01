"""The proof by composition, for a program of sums and table look-ups."""

from __future__ import annotations

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from epsnet.certificate.claims import Claims, Wire
from epsnet.certificate.programs.matching import match_steps
from epsnet.certificate.programs.meaning import Curve, Line, above, reach_of
from epsnet.certificate.programs.steps import Program, Read
from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.enclose.tape import enclose
from epsnet.errors import ProofError
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import Expr
from epsnet.formula.problem import Problem
from epsnet.prove.composition.block import ERROR, SLACK, widen_values
from epsnet.prove.composition.curve import worst_errors
from epsnet.prove.composition.pieces import Pieces
from epsnet.prove.composition.propagate import make_circuit
from epsnet.prove.composition.rewriting import prove_meanings
from epsnet.prove.composition.wires import Layout, match_row, prove_limits, read_block
from epsnet.prove.formulas.domain import Domain
from epsnet.prove.rounding.sums import Format

#: A sum of integers loses only what its shifts do, and that is in its slack.
_INTEGERS = Format(roundoff=0.0, tiny=0.0, largest=1e300)


def _outside(lo: Fraction, hi: Fraction) -> tuple[float, float]:
    return -above(-lo), above(hi)


def _as_pieces(corners: list[tuple[Fraction, Fraction]]) -> Pieces:
    rows = []
    for (a, at_a), (b, at_b) in pairwise(corners):
        slope = (at_b - at_a) / (b - a)
        value = at_a + slope * (Fraction(float(a)) - a)
        rows.append((*_outside(a, b), float(a), *_outside(value, value), *_outside(slope, slope)))
    table = np.array(rows)
    return Pieces(
        table[:, :2].copy(), table[:, 2].copy(), table[:, 3:5].copy(), table[:, 5:].copy()
    )


def _prove_lookup(curve: Curve, function: Expr, edges: Floats, enough: Floats) -> Floats:
    """Return a block's table, as `prove_block` does."""
    cells, inner = curve.cells(edges.tolist()), edges[1:-1]
    table = np.array(
        [(*_outside(*x.values), *_outside(*x.slopes), 0, above(x.rounding)) for x in cells]
    )
    chords = _as_pieces(curve.chords(float(inner[0]), float(inner[-1])))
    with np.errstate(over="ignore", invalid="ignore"):
        errors = worst_errors(
            compile_tape([curve.without_bulges(function)]), chords, inner, enough, 3
        )
        table[1:-1, ERROR] = np.where(errors <= enough, enough, errors * SLACK)
        widen_values(
            table, enclose(compile_tape([function]), outward.between(inner)[:, None])[:, 0]
        )
    return table


def lay_out_program(problem: Problem, program: Program, claims: Claims, domain: Domain) -> Layout:
    """Prove that the program is the certificate's wires, and prove each look-up."""
    inputs = len(problem.box)
    maps = match_steps(program, claims, inputs, len(problem.targets))
    meanings = prove_meanings(problem, claims, program.outputs, domain)
    for step, (lo, hi) in zip(program.steps, problem.box.outer, strict=False):
        assert isinstance(step, Read)
        if program.is_integer and not reach_of(step)[0] < lo <= hi < reach_of(step)[1]:
            raise ProofError("The program clamps an input within its range.")
    wires: list[Wire] = []
    links, biases, blocks = [], [], {}
    for (number, own), wire in zip(maps.items(), claims.wires, strict=True):
        if isinstance(own, Line):
            link, (bias, gap) = match_row(wire.step, number, own.weights, own.bias)
            links.append(link)
            biases.append((bias, float(outward.up(gap + own.slack)) if own.slack else gap))
        else:
            source, edges, function = read_block(wire, number)
            blocks[number] = (
                edges,
                _prove_lookup(own, function, edges, np.array(wire.errors, float)),
            )
            wire = replace(wire, errors=tuple(blocks[number][1][1:-1, ERROR].tolist()))
            links.append([(source, 1.0, 0.0)])
            biases.append((0.0, 0.0))
        wires.append(wire)
    form = _INTEGERS if program.is_integer else Format.of(program.arithmetic)
    circuit = make_circuit(inputs, links, biases, blocks, program.outputs, form)
    limits = prove_limits(problem.box.outer, claims.wires, meanings, domain)
    return Layout(circuit, limits, meanings, tuple(wires), {})

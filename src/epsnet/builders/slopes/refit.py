"""Making a composed network anew, with the same wires and a spline of chords for each block.

A kink can be followed only by a unit that switches at exactly the same place. So every wire that
leads to one is scaled until its weights are binary fractions: 3*x - y is stored, not x - y/3.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from epsnet.builders.blocks.grid import Profile, TooManyPiecesError
from epsnet.builders.refusals import too_deep, too_many_units
from epsnet.builders.request import Built, Request
from epsnet.builders.slopes.chords import Chords, fit_chords
from epsnet.certificate.claims import Wire
from epsnet.enclose.interval import Floats
from epsnet.enclose.tape import expand
from epsnet.formula import algebra
from epsnet.formula.branches import Branch, branches_of, exact_polyline
from epsnet.formula.evaluate import compile_tape, nearest
from epsnet.formula.expression import Expr, Rational, node, substitute, variable, variables_of
from epsnet.network.layer import Layer
from epsnet.network.network import Network
from epsnet.network.rows import Rows
from epsnet.prove.slopes.tilts import block_function


class _Sum(NamedTuple):
    """Weights by column, and a bias."""

    weights: dict[int, Fraction]
    bias: Fraction

    def times(self, scale: Fraction) -> _Sum:
        return _Sum({i: weight * scale for i, weight in self.weights.items()}, self.bias * scale)


def is_kinked(wire: Wire) -> bool:
    """Whether a block's slope jumps at a fraction. At the knots of a smooth table it does not."""

    def slope(branch: Branch, at: Fraction) -> float:
        place = np.full((1, 1, 2), float(at))
        return float(expand(compile_tape([branch.formula]), place, 1)[0, 0, 1].mean())

    if not wire.edges:
        return False
    branches = branches_of(block_function(wire.step), wire.edges[1], wire.edges[-2])
    sides = (
        (slope(left, left.stop), slope(right, left.stop)) for left, right in pairwise(branches)
    )
    return not all(math.isclose(*pair, rel_tol=1e-9, abs_tol=1e-13) for pair in sides)


def exact_wires(wires: Sequence[Wire], inputs: int) -> set[int]:
    """Return the wires that a ReLU network can compute with no error."""
    found = set(range(inputs))
    for number, wire in enumerate(wires, inputs):
        if wire.edges:
            fits = bool(exact_polyline(block_function(wire.step), wire.edges[1], wire.edges[-2]))
        else:
            offset, shares = algebra.linear_parts(algebra.normalise([wire.step])[0])
            fits = all(x.op == "const" for x in (offset, *shares.values()))
        if fits and found.issuperset(variables_of(wire.step)):
            found.add(number)
    return found


def _clearing(numbers: Iterable[Rational]) -> Fraction:
    """The number from 1 to 2 that turns them all into binary fractions, if a short one does."""
    whole = math.lcm(*(q.denominator for q in numbers))
    odd = whole // (whole & -whole)
    return Fraction(odd, 1 << (odd.bit_length() - 1)) if odd < 2**53 else Fraction(1)


def _scaled(expr: Expr, scale: Fraction) -> Expr:
    # Left unsimplified, since the normal form of (3*u)**2/9 is not that of u**2.
    return expr if scale == 1 else node("sum", [expr], [0, scale])


def _stretched(edges: Sequence[float], scale: Fraction) -> Floats:
    """Leave room for the rounding of the scale in a range that was proved without it."""
    stretched: Floats = np.array(edges) * float(scale)
    if scale != 1 and len(edges):
        stretched[[0, -1]] += 1e-13 * np.abs(stretched).max() * np.array([-1, 1])
    return stretched


def _hinges(chords: Chords, column: int, lowest: float) -> tuple[list[_Sum], _Sum]:
    """Return the units and their sum. They open away from the flattest piece, so little cancels."""
    slopes = chords.slopes
    flattest = min(range(len(slopes)), key=lambda piece: abs(slopes[piece]))
    step = Fraction(2) ** (math.frexp(max(abs(lowest), float(chords.knots[-1]) - lowest))[1] - 4)
    floor = (math.floor(Fraction(lowest) / step) - 1) * step
    bends = [(floor, 1, slopes[flattest])] if slopes[flattest] or len(slopes) == 1 else []
    for piece, knot in enumerate(chords.knots[1:-1]):
        if turn := slopes[piece + 1] - slopes[piece]:
            bends.append((knot, 1 if piece >= flattest else -1, turn))
    units, weights = [], {}
    for unit, (knot, side, turn) in enumerate(bends):
        scale = _clearing([knot])
        units.append(_Sum({column: side * scale}, -side * scale * knot))
        weights[unit] = turn / scale
    bias = chords.values[flattest] - slopes[flattest] * (chords.knots[flattest] - floor)
    return units, _Sum(weights, bias)


class _Refitter:
    def __init__(self, built: Built, request: Request, box: Floats) -> None:
        self.request, self.inputs = request, built.network.inputs
        self.old = dict(enumerate(built.claims.wires, self.inputs))
        self.layers: list[Layer] = []
        self.wires: list[Wire] = []
        #: The newest layer's values by plain intervals, which is how a proof by signs sees them.
        self._reach = box
        #: Each old wire's new number, and what the new one is worth in terms of the old.
        self.new = {i: (i, Fraction(1)) for i in range(self.inputs)}
        leading: set[int] = set()
        for number, wire in reversed(self.old.items()):
            if number in leading or is_kinked(wire):
                leading.update(variables_of(wire.step))
        self._cleared = leading & exact_wires(built.claims.wires, self.inputs)

    def _step(self, step: Expr) -> Expr:
        pairs = ((i, *self.new[i]) for i in variables_of(step))
        return substitute([step], {variable(i): _scaled(variable(k), 1 / q) for i, k, q in pairs})[
            0
        ]

    def _column(self, number: int) -> int:
        return number if number < self.inputs else self.wires[number - self.inputs].unit

    def _add_layer(self, sums: Sequence[_Sum], activation: str | None = None) -> None:
        def stored(numbers: Iterable[Fraction]) -> Floats:
            return np.array(list(map(nearest, numbers))).astype(self.request.dtype)

        owners = [unit for unit, each in enumerate(sums) for _ in each.weights]
        columns = [column for each in sums for column in each.weights]
        weights = stored(weight for each in sums for weight in each.weights.values())
        rows = Rows.of_entries(owners, columns, weights, stored(each.bias for each in sums))
        width = self.layers[-1].outputs if self.layers else self.inputs
        self.layers.append(Layer.of_rows(rows, width, activation, self.request.dtype))
        terms = np.sort(rows.weights[:, None] * self._reach[rows.columns], axis=1)
        self._reach = np.stack([rows.biases] * 2, axis=1)
        np.add.at(self._reach, rows.owners, terms)
        self._reach = self._reach.clip(0 if activation else -np.inf)

    def _scale(self, number: int, total: _Sum) -> Fraction:
        return _clearing([total.bias, *total.weights.values()] if number in self._cleared else [])

    def _keep(self, number: int, wire: Wire, scale: Fraction) -> None:
        old = self.old[number]
        meaning = None if old.meaning is None else _scaled(old.meaning, scale)
        within = tuple(_stretched(old.within, scale).tolist())
        self.new[number] = self.inputs + len(self.wires), scale
        step = _scaled(wire.step, scale)
        self.wires.append(replace(wire, step=step, meaning=meaning, within=within))

    def add_sums(self, steps: dict[int, Expr]) -> None:
        sums = []
        for unit, (number, old) in enumerate(steps.items()):
            offset, shares = algebra.linear_parts(algebra.normalise([step := self._step(old)])[0])
            weights = {self._column(int(x.data[0])): _rational(q) for x, q in shares.items()}
            scale = self._scale(number, total := _Sum(weights, _rational(offset)))
            sums.append(total.times(scale))
            self._keep(number, Wire(len(self.layers), unit, step), scale)
        self._add_layer(sums)

    def add_blocks(self, errors: dict[int, Floats], tilt: float) -> None:
        units, sums, dtype = list[_Sum](), [], self.request.dtype
        for unit, (number, allowed) in enumerate(errors.items()):
            old = self.old[number]
            (source, stretch), step = self.new[variables_of(old.step)[0]], self._step(old.step)
            function, edges = block_function(step), _stretched(old.edges[1:-1], stretch)
            most = self.request.max_units - len(units)
            chords = fit_chords(function, Profile(edges, allowed), tilt, most, dtype)
            margins = 8 * float(stretch) * np.diff(old.edges)[[0, -1]] + 4 * np.spacing(
                np.abs(edges).max()
            )
            if source >= self.inputs:
                margins += 1e-3 * np.ptp(edges)
            padded = (float(edges[0] - margins[0]), *edges.tolist(), float(edges[-1] + margins[1]))
            column, lowest = self._column(source), padded[0]
            if self.request.shape is not None:
                lowest = min(lowest, float(self._reach[column, 0]))
            own, total = _hinges(chords, column, lowest)
            scale = self._scale(number, total)
            moved = {len(units) + i: weight for i, weight in total.weights.items()}
            sums.append(total._replace(weights=moved).times(scale))
            units += own
            noise = 8 * np.finfo(dtype).eps * float(max(map(abs, (total.bias, *chords.values))))
            found = (1.01 * chords.errors(function, edges) + 1e-3 * allowed + noise) * float(scale)
            wire = Wire(len(self.layers) + 1, unit, step, None, padded, tuple(found.tolist()))
            self._keep(number, wire, scale)
        self._add_layer(units, "relu")
        self._add_layer(sums)


def _rational(constant: Expr) -> Fraction:
    return Fraction(constant.data[0] if constant.op == "const" else nearest(constant))


def refit(
    built: Built, request: Request, box: Floats, errors: dict[int, Floats], tilt: float
) -> Built:
    """Each block is made to its `errors`, by cell. The claims are not proved yet."""
    maker, splits = _Refitter(built, request, box), built.claims.splits
    for _, found in groupby(maker.old.items(), lambda item: item[1].layer):
        row = dict(found)
        try:
            if blocks := {number: errors[number] for number, wire in row.items() if wire.edges}:
                maker.add_blocks(blocks, tilt)
        except TooManyPiecesError as error:
            raise too_many_units(error.estimate, request) from None
        if len(blocks) < len(row):
            # Where some blocks are parts, their sums get a layer, and the others are copied to it.
            kept = ((number, wire) for number, wire in row.items() if not wire.is_part)
            maker.add_sums({i: variable(i) if wire.edges else wire.step for i, wire in kept})
    network = Network(maker.layers)
    if network.units > request.max_units:
        raise too_many_units(network.units, request)
    if request.max_depth is not None and network.depth > request.max_depth:
        raise too_deep(network.depth, request, None)
    moved = tuple((case, maker.new[i][0], at * float(maker.new[i][1])) for case, i, at in splits)
    return Built(network, replace(built.claims, wires=tuple(maker.wires), splits=moved), "splines")

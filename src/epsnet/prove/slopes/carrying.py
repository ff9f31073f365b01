"""Carrying each wire's tilt to the derivatives of the outputs, case by case.

Along one input, a wire's stored value s and exact value v have, for each source,
    s' - v' = (stored slope) * (the source's s' - v') + (stored slope - exact slope) * (its v').
Unrolled, an output's s' - v' is a sum over all links: the stored slope from there to the output,
times the link's own difference, times the exact slope from the input to there.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epsnet.certificate.claims import Tilts
from epsnet.enclose import interval as iv
from epsnet.enclose import outward
from epsnet.enclose.interval import ENTIRE, Floats, Ints, get, put
from epsnet.enclose.tape import gradient
from epsnet.errors import ProofError
from epsnet.formula import algebra
from epsnet.formula.branches import exact_polyline
from epsnet.formula.evaluate import compile_tape, enclose_constant
from epsnet.formula.expression import ZERO, variable, variables_of
from epsnet.formula.problem import Problem
from epsnet.kernels.jit import kernel
from epsnet.network.rows import Rows
from epsnet.prove.composition.block import SLOPE_HI, SLOPE_LO, is_smooth
from epsnet.prove.composition.pieces import exact_lines
from epsnet.prove.composition.propagate import Flow
from epsnet.prove.composition.wires import Layout
from epsnet.prove.slopes.tilts import block_function, prove_tilts

#: A stray is stated this much above the drift, so that other arithmetic can confirm it.
_ROOM = 1.1


class Derivatives(NamedTuple):
    """Intervals of shape (cases, outputs, inputs, 2). In an empty case they are 0."""

    #: The network's derivatives less the formula's, and the network's own.
    errors: Floats
    stored: Floats


@kernel
def _carry(
    rows: Rows, outputs: Ints, slopes: Floats, gaps: Floats, work: Floats, found: Derivatives
) -> None:
    """`slopes` and `gaps` hold, for each case and link, the stored slope and its excess."""
    inputs, wires, adjoints = len(work) - 1, work.shape[1], work[len(work) - 1]
    for case in range(len(slopes)):
        for j in range(inputs):
            for i in range(wires):
                total = (1.0, 1.0) if i == j else (0.0, 0.0)
                for at in range(rows.starts[i], rows.starts[i + 1]):
                    exact = iv.sub(get(slopes[case], at), get(gaps[case], at))
                    total = iv.add(total, iv.mul(exact, get(work[j], rows.columns[at])))
                put(work[j], i, total)
        for output in range(len(outputs)):
            errors = found.errors[case, output]
            for i in range(wires):
                put(adjoints, i, (1.0, 1.0) if i == outputs[output] else (0.0, 0.0))
            for i in range(wires - 1, inputs - 1, -1):
                for at in range(rows.starts[i], rows.starts[i + 1]):
                    source, adjoint = rows.columns[at], get(adjoints, i)
                    path = iv.mul(adjoint, get(slopes[case], at))
                    put(adjoints, source, iv.add(get(adjoints, source), path))
                    own = iv.mul(adjoint, get(gaps[case], at))
                    for j in range(inputs):
                        put(errors, j, iv.add(get(errors, j), iv.mul(own, get(work[j], source))))
            for j in range(inputs):
                put(found.stored[case, output], j, get(adjoints, j))


def _over(extreme: np.ufunc, by_cell: Floats, first: Ints, last: Ints) -> Floats:
    """Reduce each run of cells, both ends included."""
    found: Floats = extreme.reduceat(np.append(by_cell, 0), np.ravel([first, last + 1], "F"))[::2]
    return found


class Carrier:
    """A laid-out network, and the tilts that have been proved of its blocks."""

    def __init__(self, problem: Problem, layout: Layout) -> None:
        self.layout, circuit = layout, layout.circuit
        self.tilts: dict[int, Tilts] = {}
        self._wires, rows = dict(enumerate(layout.wires, circuit.inputs)), circuit.rows
        self._targets = [compile_tape([target]) for target in problem.targets]
        self._gaps = np.zeros((len(rows.weights), 2))
        #: The wires whose stored value is the exact one, all over the box.
        self.exact = set(range(circuit.inputs))
        for number, wire in self._wires.items():
            links = range(rows.starts[number], rows.starts[number + 1])
            is_exact = self.exact.issuperset(rows.columns[links].tolist())
            if wire.edges:
                is_exact = is_exact and self._is_polyline(number)
            else:
                shares = algebra.linear_parts(algebra.normalise([wire.step])[0])[1]
                for at in links:
                    share = shares.get(variable(int(rows.columns[at])), ZERO)
                    gap = algebra.add([(share, -1)], Fraction(rows.weights[at]))
                    self._gaps[at] = enclose_constant(gap)
                is_exact = is_exact and not (self._gaps[links].any() or circuit.bias_gaps[number])
            if is_exact:
                self.exact.add(number)

    def _is_polyline(self, number: int) -> bool:
        wire, chain = self._wires[number], self.layout.chains[number]
        ends = wire.edges[1], wire.edges[-2]
        lines = exact_polyline(block_function(wire.step), *ends)
        if lines is None or wire.polynomial or is_smooth(chain):
            return False
        return lines == exact_lines(chain, *ends)

    def _visits(self, flow: Flow, number: int) -> tuple[Ints, Ints, Floats]:
        """Return for each case a block's first and last inner cell, and its argument's drift."""
        (source,), wire = variables_of(self._wires[number].step), self._wires[number]
        cells = flow.visited[:, number] - self.layout.circuit.first_cell[number] - 1
        first, last = cells.clip(0, len(wire.errors) - 1).T
        return first, last, np.where(source in self.exact, 0.0, flow.drift[:, source])

    def is_inhabited(self, flow: Flow) -> NDArray[np.bool_]:
        inhabited: NDArray[np.bool_] = flow.influence[:, 0, self.layout.circuit.outputs[0]] > 0
        return inhabited

    def prove_blocks(self, stated: Sequence[Tilts], flows: Iterable[Flow]) -> None:
        """Find the tilts of some blocks, for these cases. Stated figures are only aims."""
        if any(each.wire not in self.layout.chains for each in stated):
            raise ProofError("A tilt is stated of a wire that is not a block.")
        drifts = {each.wire: np.zeros(len(self._wires[each.wire].errors)) for each in stated}
        for flow in flows:
            inhabited = self.is_inhabited(flow)
            for number, most in drifts.items():
                visits = (column[inhabited] for column in self._visits(flow, number))
                for first, last, drift in zip(*visits, strict=True):
                    most[first : last + 1] = np.maximum(most[first : last + 1], drift)
        for number, strays, enough in stated:
            wire, most = self._wires[number], drifts[number]
            if not (len(strays) == len(enough) == len(most) and (most <= strays).all()):
                # A cell that no case visits may be touched in another's arithmetic.
                near = np.maximum(np.append(most[1:], 0), np.append(0, most[:-1]))
                strays = tuple((_ROOM * np.where(most > 0, most, near)).tolist())
                enough = (0.0,) * len(most)
            if np.isfinite(strays).all():
                chain = self.layout.chains[number]
                tilts = prove_tilts(wire, chain, np.array(strays), np.array(enough))
                if np.isfinite(tilts).all():
                    self.tilts[number] = Tilts(number, strays, tuple(tilts.tolist()))

    def derivatives(self, flow: Flow) -> Derivatives:
        circuit, count = self.layout.circuit, len(flow.values)
        slopes = np.tile(outward.points(circuit.rows.weights), (count, 1, 1))
        gaps = np.tile(self._gaps, (count, 1, 1))
        for number in self.layout.chains:
            at, edges = circuit.rows.starts[number], np.array(self._wires[number].edges)
            first, last, drift = self._visits(flow, number)
            values = flow.values[:, circuit.rows.columns[at]]
            lo, hi = np.where(drift[:, None] == 0, values, outward.widen(values, drift)).T
            start = (np.searchsorted(edges, lo, "right") - 1).clip(0, len(edges) - 2)
            stop = (np.searchsorted(edges, hi, "left") - 1).clip(start, len(edges) - 2)
            table = circuit.table[circuit.first_cell[number] : circuit.first_cell[number + 1]]
            slopes[:, at, 0] = _over(np.minimum, table[:, SLOPE_LO], start, stop)
            slopes[:, at, 1] = _over(np.maximum, table[:, SLOPE_HI], start, stop)
            gaps[:, at] = ENTIRE
            if number in self.tilts:
                strays, tilts = map(np.array, self.tilts[number][1:])
                tilt = _over(np.maximum, tilts, first, last)
                tilt[~(drift <= _over(np.minimum, strays, first, last))] = np.inf
                gaps[:, at] = np.stack([-tilt, tilt], axis=1)
            outside = ~((edges[0] <= lo) & (hi <= edges[-1]))
            slopes[outside, at] = gaps[outside, at] = ENTIRE
        shape = (count, len(circuit.outputs), circuit.inputs, 2)
        found = Derivatives(np.zeros(shape), np.zeros(shape))
        work = np.zeros((circuit.inputs + 1, flow.values.shape[1], 2))
        _carry(circuit.rows, circuit.outputs, slopes, gaps, work, found)
        for part in found:
            part[~self.is_inhabited(flow)] = 0
        return found

    def least_slopes(self, flow: Flow, found: Derivatives, signs: Sequence[int]) -> Floats:
        """Bound each derivative times its input's sign from below, for each case and output."""
        inputs, stored = np.arange(len(signs)), found.stored.copy()
        for output, tape in enumerate(self._targets):
            near = gradient(tape, flow.values[:, : len(signs)], inputs) + found.errors[:, output]
            stored[:, output, :, 0] = np.fmax(stored[:, output, :, 0], outward.down(near[..., 0]))
            stored[:, output, :, 1] = np.fmin(stored[:, output, :, 1], outward.up(near[..., 1]))
        least = np.where(np.array(signs) > 0, stored[..., 0], -stored[..., 1])
        return np.where(
            np.array(signs, bool) & self.is_inhabited(flow)[:, None, None], least, np.inf
        )

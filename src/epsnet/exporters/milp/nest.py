"""A ReLU network as nested sums of curves, with as few arguments as its structure allows.

An argument costs a solver one set of binaries, however many curves are taken of it.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from epsnet.certificate.proved import ProvedClaims
from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.errors import InputError, ProofError
from epsnet.exporters.milp.curves import (
    ONE,
    ZERO,
    Curve,
    Exact,
    Span,
    Sum,
    combine,
    crossings,
    exact,
    through,
)
from epsnet.network.layer import Layer
from epsnet.network.network import Network
from epsnet.prove.composition.pieces import exact_lines, find_pieces
from epsnet.prove.composition.wires import flows, lay_out
from epsnet.prove.formulas.domain import Domain
from epsnet.prove.networks.unit_bounds import unit_bounds

_RELU = Curve(ZERO, ((ZERO, ONE),))
#: Beyond this, a curve of a curve gets an argument of its own, and a deep block is read by units.
_MOST_PIECES = 2048
_MOST_TRACING = 64 * _MOST_PIECES
#: A longer sum that is only passed on gets a column, so that later rows do not all repeat it.
_MOST_REPEATED = 16


class Nest:
    """The arguments are the inputs, and then sums of curves of earlier arguments."""

    def __init__(self, box: Floats) -> None:
        self.inputs = len(box)
        self.sums: dict[int, Sum] = {}
        #: What each argument stays within, at every point of the box.
        self.spans: list[Span] = [span_of(ends) for ends in box]
        self._numbers: dict[Any, int] = {}

    def variables(self) -> list[Sum]:
        return [Sum(ZERO, {i: Curve(ONE)}) for i in range(self.inputs)]

    def image(self, total: Sum, known: Span | None = None) -> Span:
        images = [curve.image(*self.spans[i]) for i, curve in total.curves.items()]
        lo, hi = (sum((image[end] for image in images), total.offset) for end in (0, 1))
        return meet((lo, hi), known or (lo, hi))

    def apply(self, level: Exact, outer: Curve, inner: Sum, known: Span) -> Sum:
        """Return level + outer(inner). At every point of the box, `inner` is within `known`."""
        lo, hi = self.image(inner, known)
        more, outer = outer.on(lo, hi)
        level += more
        is_short = len(inner.curves) <= _MOST_REPEATED
        if not outer.kinks and (is_short or not outer.slope or lo == hi):
            return combine([(outer.slope, inner)], level)
        if len(inner.curves) > 1 or len(self._corners(outer, inner)) > _MOST_PIECES:
            inner = self._as_argument(inner, lo, hi)
        ((argument, curve),) = inner.curves.items()
        points = self._corners(outer, inner)
        if points[0] == points[-1]:
            return Sum(level + outer.at([inner.offset + curve.at(points)[0]])[0], {})
        more, curve = through(points, outer.at(inner.offset + u for u in curve.at(points)))
        return combine([(ONE, Sum(more, {argument: curve}))], level)

    def _corners(self, outer: Curve, inner: Sum) -> list[Exact]:
        ((argument, curve),) = inner.curves.items()
        points = curve.corners(*self.spans[argument])
        return crossings(points, [inner.offset + u for u in curve.at(points)], outer)

    def _as_argument(self, total: Sum, lo: Exact, hi: Exact) -> Sum:
        """Sums that differ only in scale and offset become the same argument."""
        first = next(iter(total.curves.values()))
        if len(total.curves) == 1 and not first.kinks:
            return total
        scale = first.slope or first.kinks[0][1]
        normal = combine([(1 / scale, total._replace(offset=ZERO))])
        span = tuple(sorted((end - total.offset) / scale for end in (lo, hi)))
        number = self._numbers.setdefault(tuple(normal.curves.items()), len(self.spans))
        if number == len(self.spans):
            self.sums[number] = normal
            self.spans.append(span)
        self.spans[number] = meet(self.spans[number], span)
        return Sum(total.offset, {number: Curve(scale)})


def span_of(ends: Floats) -> Span:
    if not np.isfinite(ends).all():
        raise InputError("A unit may overflow on this box. Narrow the box.")
    return exact(float(ends[0])), exact(float(ends[1]))


def meet(a: Span, b: Span) -> Span:
    lo, hi = max(a[0], b[0]), min(a[1], b[1])
    if lo > hi:
        raise ProofError("Two proved ranges of one value have no point in common.")
    return lo, hi


def by_units(
    nest: Nest, layers: Sequence[Layer], values: list[Sum], box: Floats
) -> list[tuple[Sum, Span]]:
    """Return each output of some ReLU and affine layers, whose inputs stay in `box`."""
    spans: list[Span] = []
    for layer, bounds in zip(layers, unit_bounds(Network(layers), box), strict=True):
        earlier, values, spans = values, [], []
        units = zip(layer.rows.sums(), layer.activations, map(span_of, bounds), strict=True)
        for (columns, weights, bias), bends, span in units:
            total = _affine(earlier, columns, weights, bias)
            values.append(nest.apply(ZERO, _RELU, total, span) if bends else total)
            spans.append(_RELU.image(*span) if bends else span)
    return list(zip(values, spans, strict=True))


def by_wires(nest: Nest, proved: ProvedClaims) -> tuple[list[tuple[Sum, Span]], list[Span]]:
    """Return each output of a composed ReLU network, and the range of each formula."""
    problem = proved.target if proved.reduced is None else proved.reduced.problem
    claims = proved.claims.of_plain()
    layout = lay_out(problem, proved.network, claims, Domain(problem))
    circuit = layout.circuit
    meant, stored = (np.tile([np.inf, -np.inf], (len(layout.limits), 1)) for _ in range(2))
    for flow in flows(layout, claims):
        # Only a case that no point falls in has no influences.
        inhabited = flow.influence.any(axis=(1, 2))
        if not np.isfinite(flow.totals).all():
            raise InputError("The network's error has no finite bound, so it has no formulation.")
        exact_values = flow.values[inhabited]
        _include(meant, exact_values)
        _include(stored, outward.widen(exact_values, flow.drift[inhabited]))

    values = nest.variables()
    for number, row in list(enumerate(circuit.rows.sums()))[nest.inputs :]:
        if number in layout.chains:
            # The finite rounding above proves that the stored argument stays within the cells.
            (source,), edges = row[0], layout.wires[number - nest.inputs].edges
            ends = stored[source].clip(edges[0], edges[-1])
            cells = np.array([edges[0], edges[-1]])
            values.append(_block(nest, layout.chains[number], values[source], ends, cells))
        else:
            values.append(_affine(values, *row))
    outputs = circuit.outputs.tolist()
    gaps = [ZERO] * len(outputs) if proved.reduced is None else map(exact, proved.reduced.gaps)
    spans = zip(map(span_of, meant[outputs]), gaps, strict=True)
    return (
        [(values[i], span_of(stored[i])) for i in outputs],
        [(lo - gap, hi + gap) for (lo, hi), gap in spans],
    )


def _include(hull: Floats, cases: Floats) -> None:
    hull[:, 0] = np.minimum(hull[:, 0], cases[..., 0].min(axis=0, initial=np.inf))
    hull[:, 1] = np.maximum(hull[:, 1], cases[..., 1].max(axis=0, initial=-np.inf))


def _affine(values: list[Sum], columns: list[int], weights: list[float], bias: float) -> Sum:
    pairs = zip(columns, weights, strict=True)
    return combine(((exact(weight), values[i]) for i, weight in pairs), exact(bias))


def _block(nest: Nest, chain: list[Layer], argument: Sum, ends: Floats, cells: Floats) -> Sum:
    if sum(layer.activation is not None for layer in chain) > 1 and _is_long(chain, cells):
        return by_units(nest, chain, [argument], ends[None])[0][0]
    lines = exact_lines(chain, *cells)
    kinks = tuple((after[0], after[2] - before[2]) for before, after in pairwise(lines))
    return nest.apply(lines[0][1], Curve(lines[0][2], kinks), argument, span_of(ends))


def _is_long(chain: list[Layer], cells: Floats) -> bool:
    try:
        return len(find_pieces(chain, cells[0], cells[1], _MOST_TRACING).origins) > _MOST_PIECES
    except ProofError:
        return True

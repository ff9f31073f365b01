"""Estimating a plan's units from samples, before anything is built."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epsnet.builders.blocks.spline import Spline, is_piecewise_linear
from epsnet.builders.blocks.survey import is_parabola, kinship, piece_costs, survey
from epsnet.builders.plan.wiring import Plan, Slot
from epsnet.builders.request import Request
from epsnet.builders.samples import Samples
from epsnet.enclose.interval import Floats, Ints
from epsnet.formula.evaluate import sample
from epsnet.formula.expression import Expr, walk

_BINS, _POINTS, _MOST_POINTS = 8, 65, 1000
_HARMLESS_CANCELLATION = 30
#: What a block costs beside a larger one of the same wire, whose knots it shares.
_BESIDE_ANOTHER = 0.6


class _Look(NamedTuple):
    """One function, on the sampled values of its argument."""

    curve: Spline
    #: At each sample: the function's slope, and the bin of its argument.
    slopes: Floats
    bins: Ints
    #: For each bin, the pieces at a tolerance of 1. None if the function is built exactly.
    costs: Floats | None
    is_parabola: bool


def _look_at(function: Expr, t: Floats) -> _Look | None:
    lo, hi = t.min(), t.max()
    if function.op == "var" or not lo < hi:
        return None
    curve, missed = survey(function, lo, hi, _POINTS), 1.0
    if angles := [part.args[0] for part in walk([function]) if part.op in ("sin", "cos")]:
        turns = np.abs(np.diff(sample(angles, [curve.knots]))).sum(axis=1).max() / (2 * np.pi)
        if 5 < turns < np.inf:
            count = int(min(12 * turns, _MOST_POINTS))
            curve, missed = survey(function, lo, hi, count), max(1, 4 * turns / count)
    piece = (np.searchsorted(curve.knots, t) - 1).clip(0, curve.pieces - 1)
    bins = [((x - lo) / (hi - lo) * _BINS).astype(int).clip(0, _BINS - 1) for x in (t, curve.knots)]
    costs = None
    if not is_piecewise_linear(function):
        costs = missed * np.bincount(bins[1][1:], piece_costs(curve), _BINS).astype(float)
    return _Look(curve, missed * curve.slopes[piece], bins[0], costs, is_parabola(function))


def _hinges(pieces: Floats, parabola: Floats, depth: int) -> Floats:
    """The units that bend, in blocks that would have so many pieces as splines."""
    if depth == 1:
        return pieces
    squares = depth * pieces ** (1 / depth)
    arcs = 0.9 * pieces ** (2 / 3) + (depth - 1) * (1.6 * np.cbrt(pieces)) ** (1 / (depth - 1))
    least: Floats = np.minimum(pieces, np.where(parabola, squares, arcs))
    return least


class Estimator:
    """Keeps what it has seen of each block, since the plans of one problem share most."""

    def __init__(self, samples: Samples, request: Request) -> None:
        self.samples, self.request = samples, request
        self._looks: dict[tuple[Expr, Expr], _Look | None] = {}
        self._kinships: dict[tuple[int, int], float] = {}

    def _look(self, block: Slot, source: Slot) -> _Look | None:
        if (key := (block.value, source.value)) not in self._looks:
            self._looks[key] = _look_at(block.function, self.samples(source.value))
        return self._looks[key]

    def _kinship(self, leader: _Look, other: _Look) -> float:
        if (key := (id(leader), id(other))) not in self._kinships:
            is_alike = leader.curve.pieces == other.curve.pieces
            found = is_alike and kinship(*leader.curve, other.curve.values)
            self._kinships[key] = abs(found[0]) if found else 0.0
        return self._kinships[key]

    def _influences(self, plan: Plan) -> dict[int, tuple[_Look, Floats]]:
        """For each block that bends, the most that its error counts in each bin, per tolerance."""
        request, samples, found = self.request, self.samples, {}
        influence = np.zeros((len(plan.slots), len(request.tolerances), samples.columns.shape[1]))
        for output, number in enumerate(plan.rows[-1]):
            size = np.abs(samples(plan.slots[number].value)) if request.rtols else 0
            rtol = request.rtols[output] if request.rtols else 0
            influence[number, output] = 1 / (request.tolerances[output] + rtol * size)
        for number in range(len(plan.slots) - 1, plan.inputs - 1, -1):
            slot = plan.slots[number]
            if slot.source is None:
                for source, weight in slot.coefficients[1].items():
                    influence[source] += weight * influence[number]
            elif (look := self._look(slot, plan.slots[slot.source])) is None:
                influence[slot.source] += influence[number]
            else:
                influence[slot.source] += look.slopes * influence[number]
                peaks = np.zeros(_BINS)
                np.maximum.at(peaks, look.bins, np.abs(influence[number]).max(axis=0))
                # A proof sees the influence more coarsely than samples do. With an rtol, though,
                # it cuts the output's range, and so follows an influence across decades.
                if not request.rtols:
                    peaks = np.maximum(peaks, peaks.max() / 100) ** 0.7 * peaks.max() ** 0.3
                found[number] = look, peaks
        return found

    @np.errstate(all="ignore")
    def units(self, plan: Plan, request: Request | None = None) -> float:
        """Estimate the size, with each block's tolerance following its sampled influence.

        A spline with cost c and influence S takes c/sqrt(e) pieces and uses S*e of the tolerance.
        The best split gives each block pieces in proportion to (c*sqrt(S))**(2/3).
        """
        request, found = request or self.request, self._influences(plan)
        families: dict[int, list[int]] = {}
        shares_kin = request.activation == "relu" and request.use in (None, "milp")
        for number, (look, peaks) in found.items():
            if look.costs is not None:
                leaders = families.setdefault(plan.blocks[number], [])
                for other, its_peaks in map(found.__getitem__, leaders * shares_kin):
                    if scale := self._kinship(other, look):
                        its_peaks += scale * peaks
                        break
                else:
                    leaders.append(number)
        shares = {
            n: float(found[n][0].costs @ np.sqrt(found[n][1])) ** (2 / 3)
            for leaders in families.values()
            for n in leaders
        }
        scale, units = np.sqrt(sum(shares.values())), 0.0
        for row in plan.rows:
            if row[0] in plan.blocks:
                blocks = []
                for leaders in (some for some in families.values() if some[0] in row):
                    curved = [n for n in leaders if not found[n][0].is_parabola]
                    first = max(curved, key=shares.__getitem__, default=None)
                    for n in leaders:
                        price = _BESIDE_ANOTHER if n in curved and n != first else 1.0
                        blocks.append((scale * shares[n], found[n][0].is_parabola, price))
                kinks = sum(n in found and found[n][0].costs is None for n in row)
                units += _stage_units(plan, row, blocks, kinks, request)
        if request.rtols:
            units *= max(1.0, self._cancellation(plan) / _HARMLESS_CANCELLATION) ** 0.5
        return units if units < math.inf else math.inf

    def _cancellation(self, plan: Plan) -> float:
        """How far the terms of an output exceed it, where rtol rules.

        A proof needs ever more cases to see that a difference of large terms stays away from 0.
        """
        samples, request, ratios = self.samples, self.request, [1.0]
        for number, tol, rtol in zip(plan.rows[-1], request.tolerances, request.rtols, strict=True):
            slot = plan.slots[number]
            if slot.source is None:
                bias, weights = slot.coefficients
                terms = (np.abs(w * samples(plan.slots[i].value)) for i, w in weights.items())
                allowed = tol + rtol * np.abs(samples(slot.value))
                ratios.append(float(np.max(rtol * sum(terms, abs(bias)) / allowed)))
        return max(ratios)


def _stage_units(
    plan: Plan,
    row: list[int],
    blocks: Sequence[tuple[float, bool, float]],
    kinks: int,
    request: Request,
) -> float:
    """Each block has its pieces as a spline, whether it is a parabola, and its price."""
    pieces, parabola, prices = np.array(blocks).reshape(-1, 3).T
    if request.use == "milp":
        # A binary for each halving, and rows that grow with the pieces. Each block also loosens
        # the relaxation, however few its pieces. Passing a value is free.
        return float(prices @ (15 + 3 * np.log2(1 + pieces) + pieces / 20)) + 3 * kinks
    if request.use:
        # In tens of bytes: the code that looks a block up, and a table of arcs.
        # Arcs save little where the pieces are many because the function keeps turning.
        arcs = np.maximum(0.5 * pieces ** (2 / 3), pieces / 12)
        return float(np.where(parabola, 4, 7 + arcs).sum()) + 8 * kinks
    if request.activation != "relu":
        return (
            float(np.where(parabola, 2, 1 + 0.6 * np.log1p(pieces)).sum())
            + len(row)
            - len(blocks)
            + 4 * kinks
        )
    spare = math.inf if request.max_depth is None else request.max_depth / max(plan.depth, 1)
    most = 1 if request.method == "splines" else round(min(spare, 12))
    carriers = plan.carriers(row, request.dtype)
    return kinks + min(
        float(prices @ _hinges(pieces, parabola, depth)) + depth * carriers
        for depth in range(1, max(most, 1) + 1)
    )

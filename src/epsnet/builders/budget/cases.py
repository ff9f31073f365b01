"""The error budget of one plan, worked out on the very cases that the proof will use."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from epsnet.builders.blocks.block import Block
from epsnet.builders.budget.shares import Charges, share_out
from epsnet.builders.plan.wiring import Plan
from epsnet.builders.request import Request
from epsnet.builders.samples import Samples
from epsnet.enclose.interval import ENTIRE, Floats
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import Expr, variables_of
from epsnet.prove.composition.propagate import (
    Circuit,
    Flow,
    allowed_errors,
    make_circuit,
    narrow,
    propagate,
)
from epsnet.prove.rounding.sums import Format
from epsnet.prove.subdivision.maxima import split_points

_NUMBERS_A_BATCH = 1 << 19
#: A deep block's proof takes time for each linear piece, so this many are priced as one unit.
_PIECES_A_UNIT = 700


class Budget:
    def __init__(
        self,
        plan: Plan,
        blocks: dict[int, Block],
        meanings: list[Expr],
        samples: Samples,
        request: Request,
    ) -> None:
        self.plan, self.blocks, self.request = plan, blocks, request
        box = samples.ranges.box
        self._least = np.array([np.abs(samples(meanings[i])).min() for i in plan.rows[-1]]).clip(
            1e-200
        )
        self.cases = np.tile(ENTIRE, (1, len(plan.slots), 1))
        self.cases[0, : plan.inputs] = box.outer
        self._sources = plan.blocks
        for number, source in self._sources.items():
            self.cases[0, source] = (
                box.outer[source] if source < plan.inputs else blocks[number].edges[[0, -1]]
            )
        self.splits: list[tuple[int, int, float]] = []
        self.allowances = tuple(
            zip(request.tolerances, request.rtols or [0.0] * len(request.tolerances), strict=True)
        )
        #: The share of each output's allowance that its bound may take.
        self.usable = np.ones(len(self.allowances))
        self._weights = np.ones((1, len(self.usable)))
        self._meant = [i for i, slot in enumerate(plan.slots) if slot.meaning is not None]
        self._meanings = compile_tape([meanings[i] for i in self._meant])
        used = [
            i
            for i in range(plan.inputs)
            if any(meanings[o].variables >> i & 1 for o in plan.rows[-1])
        ]
        read = [
            source
            for number, source in self._sources.items()
            if plan.slots[number].function.op != "var"
        ]
        #: The wires by which a case may be split.
        self.splittable = np.array(
            sorted({*used, *read, *(plan.rows[-1] if request.rtols else ())}), np.int64
        )
        self._readers: dict[int, list[Block]] = {wire: [] for wire in self.splittable.tolist()}
        for number, source in self._sources.items():
            if not blocks[number].exact and source in self._readers:
                self._readers[source].append(blocks[number])
        #: The wires that no block with an error comes before.
        self._exact = set(range(plan.inputs))
        for number, slot in enumerate(plan.slots[plan.inputs :], plan.inputs):
            is_exact = number not in blocks or blocks[number].exact
            if is_exact and self._exact.issuperset(variables_of(slot.step)):
                self._exact.add(number)
        roundoff = Format.of(request.dtype).roundoff
        self._links, self._biases = [], []
        for slot in plan.slots[plan.inputs :]:
            bias, weights = slot.coefficients if slot.source is None else (0.0, {slot.source: 1.0})
            self._links.append([(i, w, 2 * roundoff * abs(w)) for i, w in weights.items()])
            self._biases.append((bias, 2 * roundoff * abs(bias)))

    def _circuit(self) -> Circuit:
        tables = {}
        for number, block in self.blocks.items():
            # Margins are set from the drift afterwards, so here nothing may fall outside them.
            tables[number] = np.concatenate([[-np.inf], block.edges, [np.inf]]), block.table()
        form = Format.of(self.request.dtype)
        return make_circuit(
            self.plan.inputs, self._links, self._biases, tables, self.plan.rows[-1], form
        )

    def _run(self, circuit: Circuit, cases: Floats) -> Flow:
        return propagate(circuit, narrow(cases, self.plan.inputs, self._meanings, self._meant))

    def forecast(self) -> Flow:
        return self._run(self._circuit(), self.cases)

    def allowed(self, flow: Flow) -> Floats:
        allowed = allowed_errors(flow, np.array(self.plan.rows[-1]), self.allowances)
        # Until the cases are fine, an output's range may reach 0 though its values do not.
        return np.where(
            allowed > 0, allowed, 1e-3 * np.array(self.request.rtols or 1) * self._least
        )

    def usage(self, flow: Flow) -> Floats:
        """The largest share of its allowance that each output's bound, and its rounding, takes."""
        usage: Floats = (flow.totals / self.allowed(flow)[..., None]).max(axis=0).T
        return usage

    def allocate(self, free: Sequence[int], steps: int, growth: float = 3.0) -> bool:
        """Set the errors of the `free` blocks, within what the others leave.

        None that a later block reads rises by more than `growth`. With no growth, nothing changes
        if the errors already fit. Returns whether anything changed.
        """
        if not free:
            return False
        circuit = self._circuit()
        flow = self._run(circuit, self.cases)
        targets = self.usable * self.allowed(flow)
        if growth == 1 and (flow.totals[..., 0] <= 1.001 * targets).all():
            return False
        blocks = [self.blocks[number] for number in free]
        # A block that has another's units is charged to that one's cells.
        leading = [number for number in free if self.blocks[number].kin is None]
        leaders = [self.blocks[number] for number in leading]
        owners = np.array([leaders.index(x.kin.leader if x.kin else x) for x in blocks])
        scales = np.array([abs(block.kin.scale) if block.kin else 1.0 for block in blocks])
        starts = np.cumsum([0] + [len(block.errors) for block in leaders])
        errors = np.concatenate([block.errors for block in leaders])
        visited = flow.visited[:, free] + (starts[owners] - circuit.first_cell[free] - 1)[:, None]
        visited = visited.clip(starts[owners, None], starts[owners + 1, None] - 1)
        influence = np.nan_to_num(flow.influence[:, :, free] * scales, posinf=1e300)
        influence[flow.totals[..., 0] == 0] = 0
        peaks = np.maximum.reduceat(np.append(errors, 0), (visited + np.array([0, 1])).ravel())[::2]
        spent = np.einsum("cob,cb->co", influence, peaks.reshape(len(visited), -1))
        # The difference is all rounding when the free blocks start far above their share.
        others = np.where(spent < 1e6 * targets, flow.totals[..., 0] - spent, 0)
        # Where the others have overspent, the free blocks cannot mend it, and should not try.
        left = np.where(others < targets, np.fmax(targets - others, 0.02 * targets), 0.3 * targets)
        rows = (influence / left[..., None]).reshape(-1, len(free))
        charges = Charges(np.ascontiguousarray(rows), visited.repeat(len(self.usable), axis=0))
        caps = (
            errors
            if growth == 1
            else np.concatenate([self._caps(n, growth, targets.max()) for n in leading])
        )
        errors, weights = share_out(
            charges, self._costs(leading), errors, caps, self._weights.ravel(), steps
        )
        if len(free) == sum(not block.exact for block in self.blocks.values()):
            self._weights = weights.reshape(self._weights.shape)
        parts = np.split(errors, starts[1:-1])
        for block, owner, scale in zip(blocks, owners, scales, strict=True):
            block.errors = scale * parts[owner]
        return True

    def settle(self, free: Sequence[int]) -> None:
        """Shrink errors until they fit. Larger errors meet other slopes, so one step may not do."""
        for _ in range(4):
            if not self.allocate(free, 0, growth=1):
                return

    def _costs(self, free: Sequence[int]) -> Floats:
        """Each cell's cost, as if its units went like cost/sqrt(error)."""
        costs = []
        for block in map(self.blocks.__getitem__, free):
            cost = block.costs
            if block.elasticity is not None:
                # Such a block gains little from a loose cell, so its cells are priced more evenly.
                units = cost / np.sqrt(block.errors)
                units = (units / units.sum() if units.sum() > 0 else 0) + np.full(
                    len(cost), 1 / len(cost)
                )
                elasticity = block.elasticity + block.pieces / _PIECES_A_UNIT * (
                    self.request.activation == "relu"
                )
                cost = 2 * elasticity * units / units.sum() * np.sqrt(block.errors)
            costs.append(cost)
        errors = np.concatenate([self.blocks[number].errors for number in free])
        total = np.concatenate(costs)
        # A coarser fit is less steep at an infinite slope, which spares the blocks before it.
        # Its own cost does not show that, so such a cell is priced as if it were very dear.
        steep = np.concatenate([self.blocks[n].steep & (self.plan.stage_of(n) > 1) for n in free])
        if steep.any():
            dear = 0.3 * (total @ errors**-0.5) * np.sqrt(errors) / steep.sum()
            total = np.where(steep, np.maximum(total, dear), total)
        return total

    def _caps(self, number: int, growth: float, largest_target: float) -> Floats:
        """Limit errors that later blocks read: they change the slopes that the budget relies on."""
        block = self.blocks[number]
        if self.plan.stage_of(number) == self.plan.depth:
            return np.full(len(block.errors), max(1e3 * block.spread, largest_target))
        around = np.pad(block.errors, 1, mode="edge")
        # A cell that costs nothing can sink very low, and must not take its neighbours with it.
        near = np.maximum(10 * np.minimum(around[:-2], around[2:]), block.errors / 2)
        gradual = np.minimum(growth * block.errors, near)
        if len(self.cases) == 1:
            gradual[:] = np.inf
        limits: Floats = np.minimum(gradual, 0.15 * block.spread)
        return limits

    def _cuts(self, values: Floats) -> Floats:
        """Where to split each wire: at a cell's edge, if there is one near the middle."""
        points = split_points(values[..., 0], values[..., 1])
        for column, wire in enumerate(self.splittable.tolist()):
            for block in self._readers[wire][:1]:
                lo, hi, middle = values[:, column, 0], values[:, column, 1], points[:, column]
                edge = block.edges[np.abs(block.edges - middle[:, None]).argmin(axis=1)]
                near = (lo + middle < 2 * edge) & (2 * edge < middle + hi)
                points[:, column] = np.where(near, edge, middle)
        return points

    def split_cases(self, count: int, most_cells: int) -> None:
        """Split up to `count` dear cases, each on the wire that lowers its halves' bounds most."""
        circuit = self._circuit()
        prices = self._weights.sum(axis=1)
        chosen = np.argsort(-prices, kind="stable")
        dear = 2 + int(np.searchsorted(np.cumsum(prices[chosen]), 0.8 * prices.sum()))
        chosen = chosen[: min(count, max(dear, len(prices) // 4))]
        wires, across = self.splittable, np.arange(len(self.splittable))
        step = max(1, _NUMBERS_A_BATCH // (2 * len(wires) * self.cases.shape[1] * len(self.usable)))
        halves, parents = [], []
        new_edges: dict[Block, list[float]] = {}
        for start in range(0, len(chosen), step):
            some = chosen[start : start + step]
            values = self._run(circuit, self.cases[some]).values[:, wires]
            points = self._cuts(values)
            trials = np.tile(self.cases[some, None, None], (1, len(wires), 2, 1, 1))
            trials[:, across, 0, wires, 1] = trials[:, across, 1, wires, 0] = points
            flow = self._run(circuit, trials.reshape(-1, *self.cases.shape[1:]))
            loads = (
                (flow.totals.sum(axis=2) / self.allowed(flow))
                .max(axis=1)
                .reshape(len(some), len(wires), 2)
            )
            scores = np.where(
                (values[..., 0] < points) & (points < values[..., 1]), loads.sum(axis=2), np.inf
            )
            for i, (case, best) in enumerate(
                zip(some.tolist(), np.argmin(scores, axis=1), strict=True)
            ):
                if scores[i, best] < np.inf:
                    self.splits.append((case, int(wires[best]), float(points[i, best])))
                    self.cases[case] = trials[i, best, 0]
                    halves.append(trials[i, best, 1].copy())
                    parents.append(case)
        for _, wire, point in self.splits[len(self.splits) - len(parents) :]:
            for block in self._readers[wire]:
                if len(block.errors) < most_cells:
                    new_edges.setdefault(block, []).append(point)
        for block, edges in new_edges.items():
            if not np.isin(edges, block.edges).all():
                block.cut(np.array(edges))
        if parents:
            self._weights[parents] /= 2
            self._weights = np.concatenate([self._weights, self._weights[parents]])
            self.cases = np.concatenate([self.cases, halves])

    def split_at_edges(self, number: int) -> None:
        """Make a case of each cell of one block. There must be one case so far."""
        source, edges = self._sources[number], self.blocks[number].edges
        lo, hi = self.cases[0, source]
        points = edges[(lo < edges) & (edges < hi)].tolist()
        self.splits = [(case, source, point) for case, point in enumerate(points)]
        self.cases = self.cases.repeat(len(points) + 1, axis=0)
        self.cases[:, source] = np.column_stack([[lo, *points], [*points, hi]])
        self._weights = self._weights.repeat(len(points) + 1, axis=0)

    def least_allowed(self) -> Floats:
        """For each output, the least error that the proof would allow in any case."""
        flow = self.forecast()
        allowed = allowed_errors(flow, np.array(self.plan.rows[-1]), self.allowances)
        least: Floats = np.where(flow.totals[..., 0] > 0, allowed, np.inf).min(axis=0)
        return least

    def set_margins(self, flow: Flow) -> bool:
        """Make room for the drift of each block's argument. Returns whether there was enough."""
        drift, enough = flow.drift.max(axis=0), True
        for number, source in self._sources.items():
            block = self.blocks[number]
            if not 1.05 * drift[source] <= block.margin:
                # Shared units round more than the forecast says.
                noise = 1e-12 if source < self.plan.inputs else 1e-10
                # After exact blocks the drift is the prover's own noise, which is only guessed.
                room = 16 if source in self._exact else 1.3 if block.steep.any() else 2
                margin = room * drift[source] + noise * np.abs(block.edges).max()
                block.margin, enough = min(margin, max(1e6 * np.ptp(block.edges), 1e-6)), False
        return enough

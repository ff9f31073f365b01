"""One plan in the making: its blocks, their budget and their depths."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol

import numpy as np

from epsnet.builders.assembly.layers import assemble
from epsnet.builders.blocks.block import Block
from epsnet.builders.blocks.family import Family, Size
from epsnet.builders.blocks.grid import JumpError, TooManyPiecesError
from epsnet.builders.blocks.makers import ReluMaker, SmoothMaker
from epsnet.builders.blocks.spline import can_do_with_fewer, is_piecewise_linear
from epsnet.builders.budget.cases import Budget
from epsnet.builders.budget.relative import (
    absolute_request,
    beyond,
    find_floors,
    graded_edges,
    last_wires,
    with_floors,
)
from epsnet.builders.plan.depths import allot
from epsnet.builders.plan.factoring import Candidate
from epsnet.builders.plan.spans import find_meanings, find_spans
from epsnet.builders.refusals import explain_jump, too_many_units
from epsnet.builders.request import Built, Request
from epsnet.builders.samples import Samples
from epsnet.certificate.claims import Claims, Wire
from epsnet.enclose.interval import Floats, Interval
from epsnet.formula.expression import Expr

log = logging.getLogger("epsnet")


class _Effort(NamedTuple):
    #: The most cases, the most wires to evaluate in choosing their splits, and in how many rounds.
    cases: int
    work: float
    rounds: int
    cells: int
    #: Blocks are made in this many batches, each taking up the slack of those before.
    batches: int
    #: How many networks that fit are made, to keep the smallest.
    tries: int


_EFFORTS = {"normal": _Effort(400, 1e6, 22, 24, 3, 1), "high": _Effort(2000, 1e7, 50, 40, 8, 4)}
#: A smooth block's size hardly depends on its tolerance, so a coarse budget will do.
_SMOOTH_EFFORT = _Effort(40, 3e5, 10, 12, 4, 2)
_MOST_STAGE_DEPTH = 40
#: A layer is added only if it saves more than this many units.
_LAYER_PRICE = 0.75
_MAY_BE_DEEP = 14
_Families = dict[tuple[int, ...], Family]


class _Choice(NamedTuple):
    cost: float
    #: One for each stage.
    depths: list[int]
    sizes: dict[tuple[int, ...], list[Size]]


class Maker(Protocol):
    def make(self) -> None: ...


class Composer:
    def __init__(self, candidate: Candidate, samples: Samples, request: Request) -> None:
        self.candidate, self.plan = candidate, candidate.plan
        self.request, self.samples = request, samples
        self.smooth = request.activation != "relu"
        #: Whether a stage's blocks may have units in common.
        self.shares_units = not self.smooth
        self.effort = (
            _SMOOTH_EFFORT if self.smooth and not request.rtols else _EFFORTS[request.effort]
        )
        meanings = find_meanings(self.plan)
        log.info("Enclosing the range of each wire")
        spans = find_spans(self.plan, meanings, samples)
        self.blocks: dict[int, Block] = {}
        for number, source in self.plan.blocks.items():
            function, span = self.plan.slots[number].function, spans[source]
            with self._explained(number):
                exact = self.is_exact(function, span)
                self.blocks[number] = Block(function, span, request, self.effort.cells, exact)
        #: The blocks that are made at once, by their numbers.
        self.makers: Mapping[tuple[int, ...], Maker] = {}
        self.choose_makers()
        self.free = [number for number, block in self.blocks.items() if not block.exact]
        self.exact = [number for number, block in self.blocks.items() if block.exact]
        self.budget = Budget(self.plan, self.blocks, meanings, samples, request)
        self.method = "smooth" if self.smooth else "splines"
        self._planned: dict[int, Floats] = {}
        self._floors = [0.0] * len(request.tolerances)

    def is_exact(self, function: Expr, span: Interval) -> bool:
        """Whether a block is to be built without error."""
        if self.smooth or not is_piecewise_linear(function):
            return False
        tol, most = min(self.request.tolerances), self.request.max_units
        return len(self.plan.blocks) > 1 or not can_do_with_fewer(function, span, tol, most)

    def choose_makers(self) -> None:
        if self.smooth:
            self.makers = {(number,): SmoothMaker(block) for number, block in self.blocks.items()}
            return
        together: dict[int, list[int]] = {}
        for number, block in self.blocks.items():
            together.setdefault(-number if block.exact else self.plan.blocks[number], []).append(
                number
            )
        self.makers = {
            tuple(some): Family([ReluMaker(self.blocks[n], len(self.blocks) == 1) for n in some])
            for some in together.values()
        }

    def try_harder(self) -> None:
        """One network fits, so the next may take risks."""
        for maker in self.makers.values():
            if isinstance(maker, SmoothMaker):
                maker.thin_from_now()

    @property
    def pieces(self) -> float:
        return sum(self.blocks[number].pieces for number in self.free)

    def make(self, numbers: list[int]) -> None:
        for some, maker in self.makers.items():
            if some[0] in numbers:
                self._planned |= {number: self.blocks[number].errors for number in some}
                with self._explained(*some):
                    maker.make()

    @contextmanager
    def _explained(self, *numbers: int) -> Iterator[None]:
        try:
            yield
        except JumpError as jump:
            number = next((n for n in numbers if self.blocks[n].tape is jump.tape), numbers[0])
            raise explain_jump(jump, self.plan, number, self.samples) from None
        except TooManyPiecesError as error:
            raise too_many_units(error.estimate, self.request) from None

    def _restore_planned(self, numbers: list[int]) -> None:
        for number in numbers:
            self.blocks[number].errors = self._planned.get(number, self.blocks[number].errors)

    def refine(self) -> None:
        """Cut the box into cases, so that each block's tolerance can follow its influence."""
        budget, relative = self.budget, bool(self.request.rtols)
        if (
            relative
            and not self.smooth
            and len(self.blocks) == 1
            and self.free == self.plan.rows[-1]
        ):
            block = self.blocks[self.free[0]]
            block.cut(graded_edges(block, *budget.allowances[0]))
            budget.split_at_edges(self.free[0])
            budget.allocate(self.free, 0)
            if budget.least_allowed().all():
                return
        for _ in range(1 + 2 * self.smooth):
            budget.allocate(self.free, 15 * (len(self.free) > 1))
        if (self.plan.depth < 2 or not self.free) and not relative:
            return
        per_case = 2 * max(len(budget.splittable), 1) * len(self.plan.slots)
        most = min(self.effort.cases, int(self.effort.work / per_case))
        steep = [n for n in self.free if self.blocks[n].steep.any() and self.plan.stage_of(n) > 1]
        steep = [number for some in self.makers if set(some) & set(steep) for number in some]
        for turn in range(self.effort.rounds * (1 + relative) * bool(len(budget.splittable))):
            count = len(budget.cases)
            if count >= most:
                break
            log.info("Sharing the tolerance among %d cases", count)
            budget.split_cases(
                min(max(2, count // 2), most - count), (16 if relative else 4) * self.effort.cells
            )
            budget.allocate(self.free, 6)
            if turn % 2 == 0 and not self.smooth:
                # The slope of a fit at an infinite one is known only by fitting.
                self.make(steep)
                self._restore_planned(steep)
        self._planned.clear()
        if relative:
            self._add_floors()

    def _add_floors(self) -> None:
        """Where the cases do not show how far an output stays from 0, claim that apart."""
        budget, floors = self.budget, find_floors(self.candidate.spelling.targets, self.samples)
        implied = absolute_request(self.request, floors).tolerances
        self._floors = np.where(
            budget.least_allowed() < 0.5 * np.array(implied), floors, 0
        ).tolist()
        for number, floor in zip(self.plan.rows[-1], self._floors, strict=True):
            if floor:
                budget.cases[:, number] = budget.cases[:, number].clip(*beyond(floor))

    def choose_depths(self) -> None:
        """Give each stage the depth at which the whole is smallest."""
        families = {some: each for some, each in self.makers.items() if isinstance(each, Family)}
        limit = math.inf if self.request.max_depth is None else self.request.max_depth
        most = int(min(_MOST_STAGE_DEPTH, limit - self.plan.depth + 1))
        most = 1 if self.request.method == "splines" or self.request.use else most
        is_shared = any(len(some) > 1 for some in families)
        if not families or (most < 2 and not is_shared):
            return
        choice = self._rate(families, most, limit)
        if len(self.free) > 1:
            if max(choice.depths) > 1 or is_shared:
                self._settle(families, choice)
                self.budget.allocate(self.free, 15)
                choice = self._rate(families, most, limit)
            # Errors that suit splines differ widely between cells, which makes arcs look dear.
            shallow = [n for n in self.free if choice.depths[self.plan.stage_of(n) - 1] == 1]
            if most > 1 and (large := [n for n in shallow if self.blocks[n].pieces > _MAY_BE_DEEP]):
                self._settle(families, choice)
                for block in map(self.blocks.__getitem__, large):
                    block.elasticity = 0.3 * block.pieces ** (2 / 3) + 1.8
                self.budget.allocate(self.free, 15)
                choice = min(choice, self._rate(families, most, limit), key=lambda x: x.cost)
        self._settle(families, choice)
        self.budget.allocate(self.free * (len(self.free) > 1), 15)
        is_folded = bool(self.candidate.spelling.cuts)
        self.method = "deep" if max(choice.depths) > 1 or is_folded else "splines"

    def _rate(self, families: _Families, most: int, limit: float) -> _Choice:
        log.info("Choosing the depth of each stage")
        sizes = {}
        for some, family in families.items():
            with self._explained(*some):
                sizes[some] = family.sizes(most)
        costs = []
        for row in (row for row in self.plan.rows if row[0] in self.blocks):
            own = [each for some, each in sizes.items() if some[0] in row]
            layer = self.plan.carriers(row, self.request.dtype) + _LAYER_PRICE
            costs.append([sum(x[d].hinges for x in own) + (d + 1) * layer for d in range(most)])
        return _Choice(*allot(costs, limit), sizes)

    def _settle(self, families: _Families, choice: _Choice) -> None:
        for some, family in families.items():
            depth = choice.depths[self.plan.stage_of(some[0]) - 1]
            family.settle(depth, choice.sizes[some][depth - 1])

    def make_all(self, afresh: bool) -> None:
        """Make the small blocks first: their whole numbers of units leave the most slack."""
        budget, several = self.budget, len(self.free) > 1
        self._restore_planned(self.free)
        if afresh or not several:
            budget.allocate(self.free, 20 * several)
        budget.settle(self.free)
        for block in self.blocks.values():
            block.margin = 0.0
        budget.set_margins(budget.forecast())
        sizes = {number: self.blocks[number].pieces for number in self.free}
        if self.method == "splines" and sum(sizes.values()) > 20 * self.request.max_units + 1e5:
            raise too_many_units(sum(sizes.values()), self.request)
        families = [some for some in self.makers if some[0] in sizes]
        families.sort(key=lambda some: sum(sizes[number] for number in some))
        self.make(self.exact)
        for batches_left in range(self.effort.batches if afresh else 1, 0, -1):
            count = -(-len(families) // batches_left)
            batch, families = families[:count], families[count:]
            waiting = [number for some in families for number in some]
            log.info("Making blocks: %d to go", sum(map(len, batch)) + len(waiting))
            self.make([some[0] for some in batch])
            if batch and budget.allocate(waiting, 8 * (len(waiting) > 1)):
                budget.settle(waiting)

    def spend_slack(self, room: Floats) -> None:
        """Offer what is left of the room to each family in turn, in case it can drop a unit."""
        for some in [list(some) for some in self.makers if some[0] in self.free]:
            if (self.budget.usage(self.budget.forecast())[0] > 0.985 * room).any():
                return
            blocks = [self.blocks[number] for number in some]
            before, units = [dict(vars(x)) for x in blocks], sum(x.units for x in blocks)
            planned = dict(self._planned)
            self._restore_planned(some)
            self.budget.allocate(some, 4)
            self.budget.settle(some)
            self.make(some)
            usage = self.budget.usage(self.budget.forecast())[0]
            if sum(block.units for block in blocks) >= units or (usage > room).any():
                self._planned = planned
                for block, state in zip(blocks, before, strict=True):
                    vars(block).update(state)

    def forecast(self) -> Floats:
        """Set the blocks' margins, and return the budget's usage."""
        for _ in range(4):
            flow = self.budget.forecast()
            if self.budget.set_margins(flow):
                break
            # A passed wire is shifted by its margin, and that changes the rounding after it.
            self.make(self.exact)
        return self.budget.usage(flow)

    def draft(self) -> Built:
        """The network as it stands, with claims that are not proved yet."""
        dtype = self.request.dtype
        network, wires, numbers = assemble(self.plan, self.blocks, dtype, self.shares_units)
        return Built(network, self.claims(wires, numbers, last_wires(wires)), self.method)

    def claims(self, wires: Sequence[Wire], numbers: dict[int, int], outputs: list[int]) -> Claims:
        """`numbers` maps the plan's wires to these. `outputs` are places in `wires`."""
        spelling = self.candidate.spelling
        return Claims(
            self.candidate.rewrites,
            with_floors(wires, outputs, spelling.targets, self._floors),
            tuple((case, numbers[wire], point) for case, wire, point in self.budget.splits),
            allowances=self.budget.allowances if self.request.rtols else (),
            respellings=spelling.steps,
        )

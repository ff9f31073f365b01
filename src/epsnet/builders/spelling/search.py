"""A best-first search over equal formulas, guided by the estimate of their plans' units."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from epsnet.builders.plan.estimate import Estimator
from epsnet.builders.plan.factoring import Factoring
from epsnet.builders.plan.lowering import Spelling
from epsnet.builders.spelling.folds import Move
from epsnet.builders.spelling.moves import Moves
from epsnet.certificate.identities import respell
from epsnet.enclose.tape import enclose
from epsnet.errors import EpsnetError
from epsnet.formula import algebra
from epsnet.formula.conditions import conditions
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import Expr, walk
from epsnet.prove.formulas.domain import Domain

#: How many wires may be laid out, and how many spellings are tried on from without any gain.
_WORK, _PATIENCE = {"normal": 3000, "high": 40_000}, {"normal": 2, "high": 8}
#: Estimates are rough, so a spelling must promise this share of the units, or less.
_WORTHWHILE = 0.97
#: A spelling with this share of the units, or less, earns the search more work, a few times.
_LEAP, _MOST_LEAPS = 0.8, 4
_MOST_AT_ONCE = 16
#: A larger formula is taken as it is written.
_MOST_NODES = 1500
#: In one variable only a fold can gain, and with fewer units than this it seldom does.
_FEWEST_TO_FOLD = 9


class _Search:
    def __init__(self, targets: Sequence[Expr], domain: Domain, estimator: Estimator) -> None:
        self._domain, self._estimator, request = domain, estimator, estimator.request
        is_deep = request.activation == "relu" and request.method != "splines"
        may_fold = is_deep and request.max_depth not in (0, 1) and not request.plain_blocks
        self._moves = Moves(estimator.samples, may_fold)
        self.written = Factoring(Spelling(tuple(targets)), estimator)
        self._seen: dict[tuple[Expr, ...], Factoring | None] = {tuple(targets): self.written}
        self._work = _WORK[request.effort]

    def _is_plainly_defined(self, new: Expr, known: set[Expr]) -> bool:
        """No search is spent on this, since the checker would have to succeed in one too."""
        fresh = [expr for expr in walk([new]) if expr not in known]
        needs = [x for expr in fresh for x in conditions(expr, expr.args)]
        needs = [need for need in needs if need not in self._domain.facts]
        tape = compile_tape([new, *(need.expr for need in needs)])
        whole, *ranges = enclose(tape, self._domain.box.outer[None])[0]
        is_sampled = np.isfinite(self._estimator.samples(new)).all() and not np.isnan(whole).any()
        return bool(is_sampled) and all(
            x.follows_from(*r) for x, r in zip(needs, ranges, strict=True)
        )

    def _after(self, before: Factoring, move: Move) -> Factoring | None:
        """Return None if the move leads nowhere new, or cannot be used."""
        start = before.spelling
        formulas, known, count = (
            [*start.targets, *start.cuts],
            set(walk(start.targets)),
            len(start.targets),
        )
        for old, new in move.steps:
            formulas = algebra.normalise(formulas, {old: algebra.normalise([new])[0]})
        if (targets := tuple(formulas[:count])) in self._seen:
            return None
        self._seen[targets], self._work = None, self._work - 5
        spelling = Spelling(targets, (*start.steps, *move.steps), (*formulas[count:], *move.cuts))
        # Another spelling may hold a number that is too long, or one beyond any float.
        with suppress(EpsnetError, OverflowError):
            if all(self._is_plainly_defined(new, known) for _, new in move.steps):
                self._seen[targets] = found = Factoring(spelling, self._estimator, before)
                self._work -= found.work
        return self._seen[targets]

    def _try_on_from(self, start: Factoring) -> bool:
        """Try each move, and then all that gained at once, since most are in separate places.

        Returns False if it stopped early, for a gain so large that it is better to go on from that.
        """
        gains = []
        for move in self._moves(start.spelling):
            if self._work < 0:
                break
            if (found := self._after(start, move)) and found.merit < start.merit:
                gains.append((found, move))
                if found.merit < (start.merit[0], _LEAP * start.merit[1]):
                    return False
        gains.sort(key=lambda gain: gain[0].merit)
        best = gains[0][0] if gains else start
        for _, move in gains[1:_MOST_AT_ONCE]:
            if move.steps[0][0] in walk(best.spelling.targets):
                found = self._after(best, move)
                best = found if found and found.merit < best.merit else best
        return True

    def _is_confirmed(self, spelling: Spelling) -> bool:
        targets = list(self.written.spelling.targets)
        with suppress(EpsnetError):
            for old, new in spelling.steps:
                targets = respell(targets, old, new)
            return tuple(targets) == spelling.targets
        return False

    def _ranked(self) -> list[Factoring]:
        """Each step has a small price, so that none is taken for nothing."""
        return sorted(
            filter(None, self._seen.values()),
            key=lambda x: (x.merit[0], x.merit[1] * 1.0003 ** len(x.spelling.steps)),
        )

    def run(self, count: int) -> list[Factoring]:
        done: set[Factoring] = set()
        idle, leaps, best = 0, 0, self.written
        while idle < _PATIENCE[self._estimator.request.effort] and self._work > 0:
            if (start := next((x for x in self._ranked() if x not in done), None)) is None:
                break
            if self._try_on_from(start):
                done.add(start)
            before, best = best, self._ranked()[0]
            idle = 0 if _is_better(best, before) else idle + (start in done)
            if best.merit[1] < _LEAP * before.merit[1] and leaps < _MOST_LEAPS:
                self._work, leaps = max(self._work, _WORK["normal"] // 2), leaps + 1
        found = [x for x in self._ranked()[: 3 * count + 3] if _is_better(x, self.written)]
        return [x for x in found if self._is_confirmed(x.spelling)][:count]


def _is_better(a: Factoring, b: Factoring) -> bool:
    return a.merit < (b.merit[0], _WORTHWHILE * b.merit[1])


@np.errstate(all="ignore")
def find_spellings(
    targets: Sequence[Expr], domain: Domain, estimator: Estimator, count: int
) -> tuple[Factoring, list[Factoring]]:
    """Return the targets as they are written, and up to `count` spellings that promise better."""
    search = _Search(targets, domain, estimator)
    is_one_curve = len(targets) == 1 and targets[0].variables.bit_count() == 1
    is_slight = is_one_curve and search.written.merit[1] < _FEWEST_TO_FOLD
    if is_slight or len(walk(targets)) > _MOST_NODES:
        return search.written, []
    return search.written, search.run(count)

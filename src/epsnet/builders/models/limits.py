"""Guessing which part of a formula has a limit, and which powers cancel in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import islice, pairwise, permutations

import numpy as np

from epsnet.builders.models.region import Region, short
from epsnet.builders.models.setting import UNPROVED
from epsnet.certificate.models.limits import JUMPING
from epsnet.certificate.models.replay import Replay
from epsnet.certificate.models.steps import FIRST_LOCAL, Step
from epsnet.formula import algebra
from epsnet.formula.conditions import NONNEGATIVE, POSITIVE, conditions
from epsnet.formula.evaluate import nearest
from epsnet.formula.expansion import expand
from epsnet.formula.expression import (
    FIRST_UNKNOWN,
    ONE,
    PI,
    ZERO,
    Expr,
    constant,
    node,
    variable,
    variables_of,
    walk,
)

_MOST_TARGETS, _MOST_WAYS = 8, 3
#: A pivot, and the value of it at which something vanishes.
_Pivot = tuple[Expr, Expr]


def limit_steps(state: Replay, operation: Expr, taken: Sequence[Step]) -> Iterator[list[Step]]:
    """Ways that may give an operation a value, the smallest first. `state` has no limits yet."""
    done, above = {step.target for step in taken}, {operation}
    for part in walk(state.formulas, done.__contains__):
        if part not in done and above.intersection(part.args):
            above.add(part)
    targets = (part for part in walk(state.formulas) if part in above and part not in done)
    for target in islice((x for x in targets if x.op in ("product", "pow", "sum")), _MOST_TARGETS):
        parts = walk([target])
        if target.variables >> FIRST_UNKNOWN or any(part.op in JUMPING for part in parts):
            return
        zeros = {part: found for part in parts if (found := _zeros(state, part))}
        vanishing = [zero for found in zeros.values() for zero, _ in found]
        ways = [_pivots(state, target, zero) for zero in vanishing]
        # A logarithm is tamed by a power beside it, with no pivot.
        choices: list[list[_Pivot]] = [[]] * any(
            kind == POSITIVE for found in zeros.values() for _, kind in found
        )
        for turn in range(min(max(map(len, ways), default=0), _MOST_WAYS)):
            each = (own[min(turn, len(own) - 1)] for own in ways if own)
            choices.append(list(dict.fromkeys(pivot for some in each for pivot in some)))
        if len(vanishing) > 1 and not ways[0]:
            # The innermost divisor may vanish on a curve, for which no variable can be solved.
            choices.append([(vanishing[0], ZERO)])
        for pivots in choices:
            flat = (x for pivot in pivots for x in pivot)
            step = Step("limit", target, (*zeros, *flat), (len(zeros),))
            yield [step]
            if len(pivots) > 1 and all(
                x is pivots[0][0] and x.op == "var" and not at.variables for x, at in pivots
            ):
                yield _one_by_one(step, pivots)


def _one_by_one(step: Step, pivots: list[_Pivot]) -> list[Step]:
    """A step for each point of one variable, with a cut between each two."""
    pivots = sorted(pivots, key=lambda pivot: nearest(pivot[1]))
    relaxed, index = step.formulas[: int(step.numbers[0])], pivots[0][0].data[0]
    steps = [step._replace(formulas=(*relaxed, *pivots[0]))]
    for (_, before), (x, at) in pairwise(pivots):
        cut = short(nearest(before) / 2 + nearest(at) / 2, 6)
        steps.append(Step(step.rule, step.target, (*relaxed, x, at), (*step.numbers, index, cut)))
    return steps


def _zeros(state: Replay, part: Expr) -> list[tuple[Expr, str]]:
    """The raw arguments that an operation needs to be clear of zero, and that may not be."""
    if not part.args or not part.variables:
        return []
    args = algebra.normalise(part.args, dict(state.box.fixed))
    found = []
    for expr, kind in conditions(part, args):
        if kind != NONNEGATIVE:
            try:
                state.define(state.box, [node("product", [expr], [-1])])
            except UNPROVED:
                found.append((part.args[args.index(expr)] if expr in args else expr, kind))
    return found


def _pivots(state: Replay, target: Expr, zero: Expr) -> list[list[_Pivot]]:
    """Ways to account for the zeros of a raw formula, each with a pivot for every zero."""
    fixed, own = state.box.fixed, variable(FIRST_LOCAL)
    (normal,) = algebra.normalise([zero], dict(fixed))

    def vanishes(pivot: Expr, at: Expr) -> bool:
        with suppress(ZeroDivisionError):
            return expand(algebra.normalise([zero], {**fixed, pivot: at})[0]) is ZERO
        return False

    ways: list[list[_Pivot]] = []
    inputs = [variable(i) for i in variables_of(normal)]
    for part in walk([zero]):
        if (part.args and len(inputs) > 1 and part is not zero) or part.op in (
            "sqrt",
            "abs",
            "hypot",
        ):
            (outer,) = algebra.normalise([target], {**fixed, part: own})
            if not outer.variables & part.variables:
                ways += [[(part, at)] for at in (ZERO, ONE) if vanishes(part, at)]
    for x in inputs:
        places = [ZERO, *_solutions(normal, x), *(y for y in inputs if y is not x)]
        places += _roots(state, normal) if len(inputs) == 1 else []
        if found := [(x, at) for at in dict.fromkeys(places) if vanishes(x, at)]:
            ways.append(found[:8])
    if len(ways) > 1 and len(inputs) > 1 and normal.op == "product":
        # Each factor of a divisor has zeros of its own.
        ways.insert(0, [pivot for way in ways for pivot in way if pivot[0].op == "var"])
    return ways


def _solutions(normal: Expr, x: Expr) -> Iterator[Expr]:
    """Values of a variable at which a part that is linear in it is 0 or 1, or equals another."""
    parts = [part for part in walk([normal]) if part.variables][:40]
    arguments = [part.args[0] for part in parts if len(part.args) == 1 and part.op != "sum"]
    gaps = [algebra.add([(a, 1), (b, -1)]) for a, b in permutations(arguments[:4], 2)]
    for part in [*parts, *gaps]:
        with suppress(ZeroDivisionError):
            start, end = (expand(algebra.normalise([part], {x: at})[0]) for at in (ZERO, ONE))
            slope = algebra.add([(end, 1), (start, -1)])
            line = algebra.add(
                [(part, 1), (start, -1), (algebra.multiply([(slope, 1), (x, 1)]), -1)]
            )
            if slope is not ZERO and expand(line) is ZERO:
                for value in (0, 1):
                    yield algebra.multiply([(algebra.add([(start, -1)], value), 1), (slope, -1)])


def _roots(state: Replay, normal: Expr) -> list[Expr]:
    """Simple numbers and multiples of pi near the zeros of a formula in one variable."""
    region, (index,) = Region(state.box, [state.given]), variables_of(normal)
    if not region:
        return []
    closest = region.least(algebra.call("abs", normal))[1][index]
    found = np.unique(np.round(np.r_[region.zeros(normal)[index], closest], 6))[:8].tolist()
    return [
        *(constant(Fraction(x).limit_denominator(1000)) for x in found),
        *(algebra.add([(PI, Fraction(x / np.pi).limit_denominator(12))]) for x in found),
    ]

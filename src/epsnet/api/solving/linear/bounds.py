"""Ranges that hold at every feasible point, found by passing intervals up and down each row.

Sums are done in fractions, and all else by the kernels, so no rounding cuts a point off.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache, reduce

import numpy as np

from epsnet.api.solving.linear.combining import combined_rows
from epsnet.enclose.interval import ENTIRE, Interval
from epsnet.enclose.outward import enclose_rational
from epsnet.enclose.tape import Tape, enclose
from epsnet.errors import InputError
from epsnet.formula import algebra, balls
from epsnet.formula.conditions import conditions
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import Expr, Rational, copy, fold, node, variable, variables_of, walk
from epsnet.importers.pyomo.program import End, Program, Row, is_infinite, scaled

_MOST_ROUNDS, _TRIAL_ROUNDS = 50, 2
#: The work is counted in nodes visited.
_MOST_NODES_TO_SHAVE, _WORK_TO_SHAVE = 400, 20_000
#: A variable's rows are visited again if its range shrinks by this share.
_PROGRESS = 1e-3
#: A tie missed by less is kept. In floats, 0.1*n <= 0.3 fails at n = 3, yet solvers pass it.
_NEAR = 1e-7
_X, _Y = variable(0), variable(1)
_TIMES, _OVER = (node("product", [_X, _Y], [1, power]) for power in (1, -1))
_INVERSES = {"log": "exp", "log1p": "expm1", "sinh": "asinh", "asinh": "sinh", "exp": "log"}


def meet(a: Interval, b: Interval) -> Interval:
    """Keep `a` if the two are disjoint. No point is then feasible, which the solver will find."""
    lo, hi = max(a[0], b[0]), min(a[1], b[1])
    return (lo, hi) if lo <= hi else a


def outward(lo: End, hi: End) -> Interval:
    return (
        lo if isinstance(lo, float) else enclose_rational(lo)[0],
        hi if isinstance(hi, float) else enclose_rational(hi)[1],
    )


def affine(ends: Sequence[End], scale: Rational, offset: Rational = 0) -> tuple[End, End]:
    """Return the exact range of scale*x + offset, for a scale other than 0."""
    lo, hi = (
        (end if scale > 0 else -end) if is_infinite(end) else Fraction(end) * scale + offset
        for end in ends
    )
    return (lo, hi) if scale > 0 else (hi, lo)


class _Total:
    """The exact range of a sum, from which any one term can be taken out again."""

    def __init__(self, offset: Rational, terms: list[tuple[End, End]]) -> None:
        sides = [[term[side] for term in terms] for side in (0, 1)]
        self.finite = [sum((x for x in side if not is_infinite(x)), offset) for side in sides]
        self.infinite = [sum(map(is_infinite, side)) for side in sides]

    def without(self, term: tuple[End, End] = (0, 0)) -> tuple[End, End]:
        lo, hi = (
            far if count > is_infinite(end) else total - (0 if is_infinite(end) else end)
            for far, count, total, end in zip(ENTIRE, self.infinite, self.finite, term, strict=True)
        )
        return lo, hi


def total(offset: Rational, terms: list[tuple[End, End]]) -> Interval:
    return outward(*_Total(offset, terms).without())


@lru_cache(maxsize=1024)
def _tape(operation: Expr) -> Tape:
    return compile_tape([operation])


def _apply(operation: Expr, *args: Interval) -> Interval:
    lo, hi = enclose(_tape(operation), np.array([args], float))[0, 0]
    return float(lo), float(hi)


def _power(base: Interval, exponent: Rational) -> Interval:
    return base if exponent == 1 else _apply(node("product", [_X], [exponent]), base)


def _product(factors: list[Interval]) -> Interval:
    return reduce(lambda a, b: _apply(_TIMES, a, b), factors, (1.0, 1.0))


class Bounds:
    """A formula that may have no value gets no range, unless a row gives it one."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._known: dict[Expr, Interval] = {}
        #: The rows' own ends, kept exact so that x + y <= 1 shows 1 - x - y to be at least 0.
        self._stated: dict[Expr, tuple[End, End]] = {}
        self._work = 0
        self._scaled = lru_cache(maxsize=None)(scaled)
        bodies = [row.body for row in program.rows + program.objectives]
        terms = [x for body in bodies for x in algebra.linear_parts(body)[1] if x.op != "var"]
        nonlinear = [variable(i) for i in sorted({i for x in terms for i in variables_of(x)})]
        plain = [row for row in program.rows if not row.bases]
        self._tighten(plain)
        if plain and (loose := [x for x in nonlinear if any(map(math.isinf, self.of(x)))]):
            self._tighten([*combined_rows(plain, loose, self.of), *plain])
        for row in program.rows + program.objectives:
            for base in row.bases:
                if self.of(base)[0] < 0:
                    raise InputError(
                        f"{row.name} raises {program.describe(base)} to a power that varies or is "
                        "not exactly whole, so it must not be negative. Give it a lower bound."
                    )
        if any(row.bases for row in program.rows):
            self._tighten(program.rows)
        self._shave([row for row in program.rows if row.body.variables], nonlinear)

    def of(self, expr: Expr) -> Interval:
        return fold([expr], self._range)[0]

    def is_stated(self, expr: Expr) -> bool:
        """Whether a row bounds this very formula, or a multiple of it."""
        return self._scaled(expr)[0] in self._stated

    def narrow(self, expr: Expr, ends: Interval) -> None:
        """Record a range that was proved elsewhere."""
        self._known[expr] = meet(self.of(expr), ends)

    def _range(self, expr: Expr, args: list[Interval]) -> Interval:
        found = meet(self._from_arguments(expr, args), self._known.get(expr, ENTIRE))
        if expr.op == "sum" and expr.variables:
            form, scale, offset = self._scaled(expr)
            if form in self._stated:
                return meet(found, outward(*affine(self._stated[form], scale, offset)))
        return found

    def _from_arguments(self, expr: Expr, args: list[Interval]) -> Interval:
        if expr.op == "var":
            return self.program.column(expr)[1:3]
        if expr.op == "const":
            return enclose_rational(expr.data[0])
        if not expr.variables:
            return balls.enclose(expr, [])
        if expr.op == "sum":
            return total(expr.data[0], list(map(affine, args, expr.data[1:])))
        if expr.op == "where":
            lo, hi = args[0]
            branches = [self._in_branch(expr, i, args) for i in (1, 2)]
            taken = branches[:1] if lo > 0 else branches[1:] if hi <= 0 else branches
            return min(ends[0] for ends in taken), max(ends[1] for ends in taken)
        slots = [arg if not arg.variables else variable(i) for i, arg in enumerate(expr.args)]
        operation = copy(expr, slots)
        if not all(x.follows_from(*_apply(x.expr, *args)) for x in conditions(operation, slots)):
            return ENTIRE
        return _apply(operation, *args)

    def _in_branch(self, branching: Expr, index: int, args: list[Interval]) -> Interval:
        """A branch that may have no value is bounded again, on its own side of the condition."""
        offset, terms = algebra.terms_of(branching.args[0])
        if args[index] != ENTIRE or len(terms) != 1 or terms[0][0].op != "var":
            return args[index]
        # Each level of nested branches would double the work.
        if any(part.op == "where" for part in walk([branching.args[index]])):
            return ENTIRE
        (x, slope), side = terms[0], (0, math.inf) if index == 1 else (-math.inf, 0)
        own = outward(*affine(side, 1 / Fraction(slope), -Fraction(offset) / slope))
        known = self._known
        self._known = known | {x: meet(self.of(x), own)}
        found = self.of(branching.args[index])
        self._known = known
        return found

    def _tighten(self, rows: list[Row]) -> None:
        rows = [row for row in rows if row.body.variables]
        for row in rows:
            form, scale, offset = self._scaled(row.body)
            lo, hi = affine((row.lo, row.hi), 1 / Fraction(scale), -Fraction(offset) / scale)
            old_lo, old_hi = self._stated.get(form, ENTIRE)
            self._stated[form] = max(lo, old_lo), min(hi, old_hi)
        self._propagate(rows, -1, _MOST_ROUNDS)

    def _propagate(self, rows: list[Row], changed: int, rounds: int) -> bool:
        """Visit the rows of the variables in `changed`. Return False if no point is feasible."""
        is_possible = True
        for number in range(rounds):
            stale, changed = changed, 0
            # A chain of equations is then soon followed, whichever way it is written.
            for row in rows[:: -1 if number % 2 else 1] if stale else ():
                if row.body.variables & (stale | changed):
                    gained = self._pass_down(row)
                    is_possible &= gained is not None
                    changed |= gained or 0
        return is_possible

    def _shave(self, rows: list[Row], variables: list[Expr]) -> None:
        """Cut off each end of a range on which the rows cannot hold, in a small program."""
        if len(walk(row.body for row in rows)) > _MOST_NODES_TO_SHAVE:
            return
        self._work, gains = 0, self._propagate(rows, -1, 1)
        while gains:
            gains = False
            for x, side in itertools.product(variables, (0, 1)):
                if self._work < _WORK_TO_SHAVE and self._shave_end(rows, x, side):
                    gains = self._propagate(rows, x.variables, _TRIAL_ROUNDS)

    def _shave_end(self, rows: list[Row], x: Expr, side: int) -> bool:
        before = self.of(x)
        for share in (1 / 32, 1 / 8, 1 / 4, 1 / 2):
            known, (lo, hi) = self._known, self.of(x)
            cut = hi - share * (hi - lo) if side else lo + share * (hi - lo)
            if not lo < cut < hi:
                break
            trial, rest = ((cut, hi), (lo, cut)) if side else ((lo, cut), (cut, hi))
            self._known = known | {x: trial}
            is_possible = self._propagate(rows, x.variables, _TRIAL_ROUNDS)
            self._known = known
            if is_possible:
                break
            known[x] = self._whole(x, rest)
        return self.of(x) != before

    def _whole(self, expr: Expr, ends: Interval) -> Interval:
        lo, hi = float(np.ceil(ends[0] - _NEAR)), float(np.floor(ends[1] + _NEAR))
        return (lo, hi) if self.program.is_integer(expr) and lo <= hi else ends

    def _pass_down(self, row: Row) -> int | None:
        """Narrow the parts of a row. Return the variables that gained much, as bits, or None if
        the row cannot hold.
        """
        ranges: dict[Expr, Interval] = {}
        form = self._scaled(row.body)[0]
        fold([form], self._range, ranges)
        self._work += len(ranges)
        wanted, changed = {form: outward(*self._stated[form])}, 0
        for expr in reversed(walk([form])):
            if expr not in wanted or not expr.variables or wanted[expr][0] > wanted[expr][1]:
                continue
            old, args = ranges[expr], [ranges[arg] for arg in expr.args]
            if _is_above(old[0], wanted[expr][1]) or _is_above(wanted[expr][0], old[1]):
                return None
            new = self._known[expr] = self._whole(expr, meet(old, wanted[expr]))
            if _is_progress(old, new):
                changed |= expr.variables
            if new != self._from_arguments(expr, args):
                for arg, ends in _for_arguments(expr, new, args):
                    wanted[arg] = meet(wanted.get(arg, ENTIRE), ends)
        return changed


def _is_above(a: float, b: float) -> bool:
    return a - b > _NEAR * (1 + abs(b))


def _is_progress(old: Interval, new: Interval) -> bool:
    size = new[1] - new[0]
    return any(
        a != b and abs(a - b) > _PROGRESS * (size if math.isfinite(size) else abs(b))
        for a, b in zip(old, new, strict=True)
    ) or sum(map(math.isinf, old)) > sum(map(math.isinf, new))


def _for_arguments(
    expr: Expr, value: Interval, args: list[Interval]
) -> Iterator[tuple[Expr, Interval]]:
    """Say where the arguments must lie. A branch need not be taken, so nothing is said of it."""
    if expr.op == "sum":
        terms = list(map(affine, args, expr.data[1:]))
        whole = _Total(expr.data[0], terms)
        for arg, share, term in zip(expr.args, expr.data[1:], terms, strict=True):
            left = _Total(0, [affine(value, 1), affine(whole.without(term), -1)]).without()
            yield arg, outward(*affine(left, 1 / Fraction(share)))
    elif expr.op == "product":
        pairs = algebra.factors_of(expr)
        factors = [_factor(ends, power) for ends, (_, power) in zip(args, pairs, strict=True)]
        for i, (arg, power) in enumerate(pairs):
            others = _product(factors[:i] + factors[i + 1 :])
            if not (_holds_zero(others) and _holds_zero(value)):
                yield arg, _base(_apply(_OVER, value, others), power, args[i])
    elif expr.op == "abs":
        yield expr.args[0], _with_size(value, args[0])
    elif expr.op == "max":
        yield from ((arg, (-math.inf, value[1])) for arg in expr.args)
    elif expr.op in _INVERSES and (expr.op != "exp" or value[1] > 0):
        inside = meet(value, (0.0, math.inf)) if expr.op == "exp" else value
        yield expr.args[0], _apply(node(_INVERSES[expr.op], [_X]), inside)


def _holds_zero(ends: Interval) -> bool:
    return ends[0] <= 0 <= ends[1]


def _factor(base: Interval, power: Rational) -> Interval:
    """Enclose a power where it has a value."""
    return _power(base if power.denominator == 1 else meet(base, (0.0, math.inf)), power)


def _base(value: Interval, power: Rational, old: Interval) -> Interval:
    """Enclose the points of `old` whose power lies in `value`."""
    if power == 1:
        return value
    found = []
    # Each side of zero in turn, as sizes. A fractional power has no value on the negative one.
    for sign in (1, -1) if power.denominator == 1 else (1,):
        flip = -1 if sign < 0 and power % 2 else 1
        lo, hi = sorted(flip * end for end in value)
        if hi > 0 or (hi == 0 and power > 0):
            sizes = _power((max(lo, 0.0), hi), 1 / Fraction(power))
            lo, hi = sorted(sign * size for size in sizes)
            # Zero has no negative power.
            is_only_zero = power < 0 and max(sign * end for end in old) <= 0
            if lo <= old[1] and hi >= old[0] and not is_only_zero:
                found += [lo, hi]
    return (min(found), max(found)) if found else old


def _with_size(size: Interval, old: Interval) -> Interval:
    lo, hi = size
    return (lo if old[0] > -lo else -hi), (-lo if old[1] < lo else hi)

"""Normal forms on boxes: their values, and their derivatives by the chain rule."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import reduce

from flint import arb

from epsnet.checker.arithmetic.balls import ball
from epsnet.checker.arithmetic.functions import derivatives, image, power
from epsnet.checker.arithmetic.intervals import NIL, ONE, REALS, TWO, ZERO, Interval
from epsnet.checker.arithmetic.tables import Pieces, pieces_of
from epsnet.formula.expression import PI, Expr, walk

#: Slopes of chords, by variable. With variable 0 alone, BEND may hold the second derivative.
Slopes = dict[int, Interval]
BEND = -1


def constant_range(expr: Expr) -> Interval:
    return Formula(expr).values([])[expr]


def _combined(*parts: tuple[Interval, Slopes]) -> Slopes:
    total: Slopes = {}
    for factor, slopes in parts:
        for key, slope in slopes.items():
            total[key] = total[key] + factor * slope if key in total else factor * slope
    return total


def _chained(
    function: str | int | Interval | Pieces, x: Interval, y: Interval, inner: Slopes
) -> Slopes:
    if not inner or function == 1:
        return inner
    if isinstance(function, Pieces):
        slope, bend = function.enclose(x, 1), function.enclose(x, 2) if BEND in inner else REALS
    else:
        slope, bend = derivatives(function, x, y)
    slopes = _combined((slope, inner))
    if BEND in slopes:
        slopes[BEND] += bend * inner.get(0, ZERO) ** 2
    return slopes


def _either(first: Slopes, second: Slopes) -> Slopes:
    return {i: first.get(i, ZERO) | second.get(i, ZERO) for i in first | second}


class Formula:
    """Normal forms, ready to enclose. `limits` are ranges already proved for some nodes."""

    def __init__(self, *roots: Expr, limits: Mapping[Expr, Interval] | None = None) -> None:
        nodes, self._root = walk(roots), roots[0] if roots else PI
        self.limits = {e: limits[e] for e in nodes if limits and e in limits}
        self._varying = [expr for expr in nodes if expr.variables]
        self._shares: dict[Expr, list[Interval]] = {}
        self._exponents: dict[Expr, list[int | Interval]] = {}
        self.constants: dict[Expr, Interval] = {}
        for expr in nodes:
            if expr.op in ("sum", "const"):
                # Over a common denominator, 0.1 - 0.1*cos(x) reaches 0 exactly.
                scale = math.lcm(*(q.denominator for q in expr.data))
                self._shares[expr] = [
                    Interval.of(ball(q)) for q in (scale, *(q * scale for q in expr.data))
                ]
            elif expr.op == "product":
                self._exponents[expr] = [
                    int(p) if p.denominator == 1 else Interval.of(ball(p)) for p in expr.data
                ]
            if not expr.variables:
                self.constants[expr] = self._value(expr, self.constants)

    def _value(self, expr: Expr, values: dict[Expr, Interval]) -> Interval:
        args = [values[arg] for arg in expr.args]
        if expr in self._shares:
            scale, total, *shares = self._shares[expr]
            for share, arg in zip(shares, args, strict=True):
                total += share * arg
            return total if scale == ONE else total / scale
        if expr.op == "product":
            # Dividing last keeps an exact quotient exact.
            factors, divisors = [], []
            for base, p, exponent in zip(args, self._exponents[expr], expr.data, strict=True):
                if exponent < 0:
                    divisors.append(power(base, -p))
                else:
                    factors.append(power(base, p))
            return reduce(
                Interval.__truediv__, divisors, reduce(Interval.__mul__, factors or [ONE])
            )
        if expr.op == "max":
            return Interval(*map(max, *args))
        if expr.op == "pow":
            return power(*args)
        if expr.op == "where":
            c, a, b = args
            return a if c.lo > NIL else b if c.hi <= NIL else a | b
        if expr.op == "table":
            return pieces_of(expr).enclose(args[0])
        return Interval.of(arb.pi()) if expr.op == "pi" else image(expr.op, args[0])

    def values(self, sides: Sequence[Interval]) -> dict[Expr, Interval]:
        """Enclose every node, with variable i in `sides[i]`."""
        values = dict(self.constants)
        for expr in self._varying:
            value = sides[expr.data[0]] if expr.op == "var" else self._value(expr, values)
            values[expr] = value & self.limits[expr] if expr in self.limits else value
        return values

    def _slopes(
        self, expr: Expr, values: dict[Expr, Interval], found: dict[Expr, Slopes], bend: bool
    ) -> Slopes:
        args, inner = [values[arg] for arg in expr.args], [found.get(arg, {}) for arg in expr.args]
        if expr.op == "var":
            return {expr.data[0]: ONE} | ({BEND: ZERO} if bend else {})
        if expr.op == "sum":
            scale, _, *shares = self._shares[expr]
            return _combined(*((c / scale, own) for c, own in zip(shares, inner, strict=True)))
        if expr.op == "product":
            total, slopes = ONE, Slopes()
            for base, p, own in zip(args, self._exponents[expr], inner, strict=True):
                factor = power(base, p)
                own, before = _chained(p, base, factor, own), slopes
                total, slopes = total * factor, _combined((factor, before), (total, own))
                if bend and own and before:
                    slopes[BEND] += TWO * before.get(0, ZERO) * own.get(0, ZERO)
            return slopes
        if expr.op == "table":
            return _chained(pieces_of(expr), args[0], values[expr], inner[0])
        if expr.op == "where":
            if args[0].lo > NIL or args[0].hi <= NIL:
                return inner[1 if args[0].lo > NIL else 2]
            # It may jump along any variable that moves its condition.
            jumps = {i: REALS for i, slope in inner[0].items() if slope != ZERO}
            return _either(inner[1], inner[2]) | jumps | ({BEND: REALS} if bend and jumps else {})
        if expr.op != "max":
            function = args[1] if expr.op == "pow" else expr.op
            return _chained(function, args[0], values[expr], inner[0])
        first, second = inner
        if args[0].lo >= args[1].hi or args[1].lo >= args[0].hi:
            return first if args[0].lo >= args[1].hi else second
        return _either(first, second) | ({BEND: REALS} if bend else {})

    def expand(self, span: Interval) -> tuple[Interval, Interval, Interval]:
        """Enclose a formula in variable 0, its chords' slopes and its second derivative."""
        values, found = self.values([span]), dict[Expr, Slopes]()
        for expr in self._varying:
            found[expr] = self._slopes(expr, values, found, bend=True)
        slopes = found.get(self._root, {})
        return values[self._root], slopes.get(0, ZERO), slopes.get(BEND, ZERO)

    def slope(self, values: dict[Expr, Interval], along: int) -> Interval:
        """Enclose the slopes of chords along one variable, given the nodes' values on a box."""
        found = dict[Expr, Slopes]()
        for expr in self._varying:
            if expr.variables >> along & 1:
                found[expr] = self._slopes(expr, values, found, bend=False)
        return found.get(self._root, {}).get(along, ZERO)

    def centred(
        self, plain: dict[Expr, Interval], central: dict[Expr, Interval], moves: Sequence[Interval]
    ) -> tuple[Interval, Slopes]:
        """Enclose a formula and its slopes, using the mean value theorem at every node.

        `plain` holds the nodes' values on a box and `central` those at a point of it, from which
        the variables differ by `moves`.
        """
        values, found = dict(plain), dict[Expr, Slopes]()
        for expr in self._varying:
            if expr.args:
                values[expr] &= self._value(expr, values)
            found[expr] = slopes = self._slopes(expr, values, found, bend=False)
            # There is little to gain where the arguments share no variable.
            if sum(arg.variables for arg in expr.args) > expr.variables or expr is self._root:
                values[expr] &= sum((s * moves[i] for i, s in slopes.items()), central[expr])
        return values[self._root], found.get(self._root, {})

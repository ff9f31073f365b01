"""Folding the argument of a periodic or even function, as Telgarsky's sawtooth does.

cos(y) is cos(|y - k*pi|), up to its sign. Each such step halves the range at the cost of two units,
so that a block's size grows with the logarithm of the number of periods. The centres are exact
multiples of pi. A stored bias misses its centre by a little, and the proof counts that as it does
for any other coefficient.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from epsnet.builders.blocks.survey import is_parabola
from epsnet.builders.plan.structure import wire_of
from epsnet.builders.samples import Samples
from epsnet.enclose.tape import enclose
from epsnet.formula import algebra
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import PI, ZERO, Expr, Rational, variable, walk

#: Beyond this many half periods, a float no longer tells where in its period an angle is.
_MOST_HALF_TURNS = 1e12
_MOST_HARMONIC = 12


class Move(NamedTuple):
    """Nodes with equal ones to put in their place, in order, and the wires that this asks for."""

    steps: list[tuple[Expr, Expr]]
    cuts: tuple[Expr, ...] = ()


def _phase(wave: Expr) -> Expr:
    """The angle of which a sine or cosine is the cosine."""
    return algebra.add([(wave.args[0], 1), (PI, Fraction(-1, 2) * (wave.op == "sin"))])


def _harmonic(wave: Expr, base: Expr) -> tuple[int, int] | None:
    """Return m and a sign, if the wave is that sign times cos(m*base)."""
    term, share = next(item for item in algebra.terms_of(base)[1] if item[0].variables)
    multiple = Fraction(dict(algebra.terms_of(wave.args[0])[1]).get(term, 0)) / share
    rest = algebra.add([(_phase(wave), 1), (base, -multiple)])
    turns = 0 if rest is ZERO else algebra.ratio(rest, PI)
    if turns is None or turns.denominator > 1 or multiple.denominator > 1:
        return None
    return (int(multiple), -1 if turns % 2 else 1) if abs(multiple) <= _MOST_HARMONIC else None


def _half_turns(angle: Expr, samples: Samples) -> tuple[float, float]:
    """Enclose angle/pi. What lies beyond the ends would not be folded, so this is proved."""
    values = samples(angle)
    lo, hi = enclose(compile_tape([angle]), samples.ranges.box.outer[None])[0, 0]
    if not hi - lo <= 2 * np.ptp(values):
        room = 0.2 * float(np.ptp(values))
        lo, hi = (
            s * samples.ranges.least(angle, s, lambda seen: seen - room).bound for s in (1, -1)
        )
    return lo / math.pi, hi / math.pi


def _folded(waves: dict[Expr, tuple[int, int]], base: Expr, samples: Samples) -> Move:
    lo, hi = _half_turns(base, samples)
    steps, cuts = [], []
    while 1.3 < hi - lo < _MOST_HALF_TURNS and lo < (centre := round((lo + hi) / 2)) < hi:
        base = algebra.call("abs", algebra.add([(base, 1), (PI, -centre)]))
        lo, hi = 0, max(centre - lo, hi - centre)
        cuts.append(base)
        before, waves = waves, {}
        for wave, (multiple, sign) in before.items():
            new = algebra.call("cos", algebra.add([(base, abs(multiple))]))
            steps.append((wave, algebra.add([(new, -sign if multiple * centre % 2 else sign)])))
            waves[new] = abs(multiple), 1
    return Move(steps, tuple(cuts))


def periodic_folds(targets: list[Expr], cuts: tuple[Expr, ...], samples: Samples) -> Iterator[Move]:
    """Yield a move for each wave, which takes along those that have its symmetries."""
    waves = [x for x in walk(targets) if x.op in ("sin", "cos") and x.variables]
    waves = [wave for wave in waves if wire_of(wave.args[0], cuts) not in cuts]
    groups: dict[frozenset[Expr], tuple[dict[Expr, tuple[int, int]], Expr]] = {}
    for wave in waves:
        for divisor in (1, 2, 3) if np.ptp(samples(wave.args[0])) > 1.3 * np.pi else ():
            base = algebra.add([(_phase(wave), Fraction(1, divisor))])
            alike = {other: found for other in waves if (found := _harmonic(other, base))}
            if math.gcd(*(m for m, _ in alike.values())) == 1:
                groups.setdefault(frozenset(alike), (alike, base))
    for group in sorted(groups, key=len, reverse=True):
        yield _folded(*groups[group], samples)


def _even_parts(expr: Expr) -> list[Expr]:
    """The arguments whose sign a node ignores."""
    if expr.op == "product":
        return [base for base, power in algebra.factors_of(expr) if power % 2 == 0]
    return list(expr.args) if expr.op in ("cosh", "cos", "sinc") else []


def even_folds(targets: list[Expr], cuts: tuple[Expr, ...], samples: Samples) -> Iterator[Move]:
    """Yield a move for each value of either sign that a block reads only through its size."""
    nodes, seen = walk(targets), list[Expr]()
    for value in (part for expr in nodes for part in _even_parts(expr) if part.variables):
        wire, values = wire_of(value, cuts), samples(value)
        if wire is None or wire in cuts or any(algebra.ratio(value, other) for other in seen):
            continue
        seen.append(value)
        if not min(-values.min(), values.max()) > 0.2 * np.ptp(values):
            continue
        size, steps = algebra.call("abs", value), []
        for expr in nodes[::-1]:
            ratios: dict[Expr, Rational | None] = {
                x: algebra.ratio(x, value) for x in _even_parts(expr)
            }
            if any(ratios.values()):
                args = [
                    algebra.add([(size, max(q, -q))]) if (q := ratios.get(x)) else x
                    for x in expr.args
                ]
                steps.append((expr, algebra.rebuild(expr, args)))
        # A square is folded by its own zigzags.
        own = [x for x in nodes if wire_of(x, cuts) is wire and set(walk([x])) & set(dict(steps))]
        names = {value: variable(0)}
        if not all(is_parabola(algebra.normalise([x], dict(names))[0]) for x in own):
            yield Move(steps, (size,))

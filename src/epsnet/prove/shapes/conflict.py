"""Proving, from one, two or three places, that no function at all meets a request."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from epsnet.enclose import outward
from epsnet.enclose.interval import Floats, Interval
from epsnet.enclose.tape import enclose
from epsnet.formula.evaluate import compile_tape, enclose_constant
from epsnet.formula.expression import Expr, variable
from epsnet.formula.problem import Problem
from epsnet.formula.shape import Shape

#: A float of the range, or a point (x, y) to pass through that is proved to lie in the range.
Place = float | tuple[Expr, Expr]


class _Gate(NamedTuple):
    """At some x in `span`, every function that meets the request lies from `least` to `most`."""

    span: tuple[Fraction, Fraction]
    least: Fraction
    most: Fraction


def is_conflict(
    problem: Problem, shape: Shape, allowance: tuple[float, float], places: Sequence[Place]
) -> bool:
    """Whether these places, from left to right, prove that the shape cannot be had.

    One place is tested alone, two against the slope, and three against the bend.
    """
    found = [_gate(problem, shape.side, allowance, place) for place in places]
    gates = [gate for gate in found if gate is not None]
    if len(gates) < len(places) or any(a.span[1] >= b.span[0] for a, b in pairwise(gates)):
        return False
    if len(gates) == 1:
        return gates[0].least > gates[0].most
    return _conflicts(gates, shape.slope if len(gates) == 2 else shape.bend)


def _conflicts(gates: list[_Gate], sign: int) -> bool:
    if sign < 0:
        gates = [_Gate(gate.span, -gate.most, -gate.least) for gate in gates]
    if len(gates) == 2:
        return sign != 0 and gates[0].least > gates[1].most
    left, middle, right = gates
    # The inequality is linear in the three places, so the corners of their spans decide it.
    return sign != 0 and all(
        (c - a) * middle.least > (c - b) * left.most + (b - a) * right.most
        for a, b, c in product(left.span, middle.span, right.span)
    )


def is_conflict_on_segment(
    problem: Problem,
    shape: Shape,
    allowance: tuple[float, float],
    start: Floats,
    stop: Floats,
    share: Fraction | None,
) -> bool:
    """The same in several variables. Two points are tested against the slopes or, with a share of
    the way between them, against the bend.
    """
    box, shares = problem.box, [Fraction(0), *([] if share is None else [share]), Fraction(1)]
    ends = list(zip(map(Fraction, start.tolist()), map(Fraction, stop.tolist()), strict=True))
    inside = (box.inner[:, 0] <= np.minimum(start, stop)) & (
        np.maximum(start, stop) <= box.inner[:, 1]
    )
    if not all(is_inside or variable(i) in box.fixed for i, is_inside in enumerate(inside)):
        return False
    gates = []
    for t in shares:
        point = [outward.enclose_rational(a + t * (b - a)) for a, b in ends]
        if (gate := _gate_at(problem, shape.side, allowance, point, (-np.inf, np.inf))) is None:
            return False
        gates.append(gate._replace(span=(t, t)))
    if share is not None:
        return 0 < share < 1 and _conflicts(gates, shape.bend)
    moves = zip(ends, shape.signs(box.names), strict=True)
    return all(a == b or (b - a) * sign > 0 for (a, b), sign in moves) and _conflicts(gates, 1)


def _gate(
    problem: Problem, side: int, allowance: tuple[float, float], place: Place
) -> _Gate | None:
    if isinstance(place, tuple):
        span, height = map(enclose_constant, place)
    elif problem.box.inner[0, 0] <= place <= problem.box.inner[0, 1]:
        span, height = (place, place), (-np.inf, np.inf)
    else:
        return None
    return _gate_at(problem, side, allowance, [span], height)


def _gate_at(
    problem: Problem,
    side: int,
    allowance: tuple[float, float],
    point: Sequence[Interval],
    height: Interval,
) -> _Gate | None:
    span, value = point[0], enclose(compile_tape(problem.targets), np.array([point]))[0, 0]
    # One step up covers the decimals that the tolerances were typed as.
    tol, rtol = outward.up(np.array(allowance))
    room = outward.up(tol + outward.up(rtol * outward.magnitude(value)))
    least = max(value[0] if side > 0 else outward.down(value[0] - room), height[0])
    most = min(value[1] if side < 0 else outward.up(value[1] + room), height[1])
    if not np.isfinite([*span, least, most]).all():
        return None
    return _Gate((Fraction(span[0]), Fraction(span[1])), Fraction(least), Fraction(most))

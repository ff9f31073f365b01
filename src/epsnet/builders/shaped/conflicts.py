"""Saying why a shape cannot be had. Only what is proved is called impossible."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from epsnet.builders.shaped.walls import Walls
from epsnet.errors import InputError, OutOfReachError
from epsnet.formula.expression import Expr
from epsnet.formula.problem import Problem
from epsnet.formula.shape import WORDS, Shape
from epsnet.prove.shapes.conflict import Place, is_conflict


def refuse_if_impossible(
    problem: Problem,
    shape: Shape,
    allowance: tuple[float, float],
    walls: Walls,
    points: Mapping[int, tuple[Expr, Expr]],
    is_reduced: bool,
) -> None:
    """Raise with the worst conflict that is proved, if there is one.

    `walls` leave out no function that meets the request. `points` are keyed by their places.
    """
    conflicts = []
    for places in walls.tightest_places(shape):
        exact = [points.get(at, float(walls.points[at])) for at in places]
        if is_conflict(problem, shape, allowance, exact):
            conflicts.append((_tol_needed(problem, shape, allowance, exact), places))
    if not conflicts:
        return
    needed, places = max(conflicts, key=lambda conflict: conflict[0])
    side = f", {WORDS['side'][shape.side < 0]} it," if shape.side else ""
    held = any(at in points for at in places)
    demand, reason = _reason(problem.box.names[0], shape, walls, places, held)
    if is_reduced:
        # The places may lie outside the model's domain, and its gap has narrowed the walls.
        raise OutOfReachError(
            "A model's shape is proved on the whole box, through a plain formula that stands for "
            f"it. There, no function {_within(*allowance)}{side} {demand}. {reason} Narrow the "
            "box, raise tol, or drop a demand."
        )
    advice = (
        f"That alone needs a tol of about {needed:.3g}. Raise tol"
        if needed < math.inf
        else "No tol helps: move a point"
    )
    raise InputError(
        f"This is impossible: no function {_within(*allowance)}{side} {demand}. {reason} "
        f"{advice}, or drop a demand."
    )


def no_room(allowance: tuple[float, float]) -> OutOfReachError:
    return OutOfReachError(
        f"No network with this shape was found {_within(*allowance)}, and none was proved "
        "impossible: the demands leave almost no room. Raise tol, or drop a demand."
    )


def _within(tol: float, rtol: float) -> str:
    return f"within {tol:g}{f' + {rtol:g}*|f|' if rtol else ''} of the formula"


def _reason(
    name: str, shape: Shape, walls: Walls, places: list[int], held: bool
) -> tuple[str, str]:
    def limit(index: int, sign: int) -> str:
        at = places[index]
        word, wall = ("at least", walls.lower) if sign > 0 else ("at most", walls.upper)
        value = f"{word} {wall[at] + 0.0:.6g}"
        return f"{value} at {name} = {walls.points[at] + 0.0:.6g}"

    through = " and pass through the points" * held
    if len(places) == 1:
        reason = f"It would have to be {limit(0, 1)}, and also {limit(0, -1)}."
        return "can pass through the points", reason
    if len(places) == 2:
        reason = f"It would have to be {limit(0, shape.slope)}, and {limit(1, -shape.slope)}."
        return f"can be {WORDS['slope'][shape.slope < 0]}{through}", reason
    sign = shape.bend
    reason = f"It would have to be {limit(0, -sign)}, {limit(1, sign)}, and {limit(2, -sign)}."
    return f"can be {WORDS['bend'][sign < 0]}{through}", reason


def _tol_needed(
    problem: Problem, shape: Shape, allowance: tuple[float, float], places: Sequence[Place]
) -> float:
    """Return about the tol at which this conflict ends."""
    tol, rtol = allowance
    lo, hi = max(tol, 1e-300), 1e300
    if is_conflict(problem, shape, (hi, rtol), places):
        return math.inf
    while hi > lo * 1.0001:
        middle = math.sqrt(lo) * math.sqrt(hi)
        stays = is_conflict(problem, shape, (middle, rtol), places)
        lo, hi = (middle, hi) if stays else (lo, middle)
    return hi

"""Counting the units of one layer from the kinks around a parallelogram.

Each unit bends one way along a hyperplane, which crosses two sides at most. This is Lemma 5 of
docs/internals/lower-bounds.md.
"""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

from epsnet.errors import ProofError
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.kinks import Bends, Line, Section


class Loop(NamedTuple):
    """The four sides of a parallelogram, each starting exactly where the one before it stops."""

    sides: tuple[Bends, ...]


def units_around(goal: Goal, loop: Loop) -> tuple[int, int]:
    """Return how many convex units one layer needs, and how many concave ones."""
    kinks = [Section(goal, side.line).count(side) for side in loop.sides]
    starts = [_at(side.line, side.line.start) for side in loop.sides]
    stops = [_at(side.line, side.line.stop) for side in loop.sides]
    if (
        len(starts) != 4
        or stops != starts[1:] + starts[:1]
        or any(a + c != b + d for a, b, c, d in zip(*starts, strict=True))
    ):
        raise ProofError("The loop of a lower bound must be a parallelogram.")
    convex, concave = sum(side.convex for side in kinks), sum(side.concave for side in kinks)
    return (convex + 1) // 2, (concave + 1) // 2


def _at(line: Line, t: float) -> list[Fraction]:
    steps = zip(line.origin, line.direction, strict=True)
    return [Fraction(origin) + Fraction(t) * Fraction(step) for origin, step in steps]

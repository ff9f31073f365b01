"""Looking for a segment of the box on which a formula is too far from a shape."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from epsnet.builders.request import Request
from epsnet.enclose.interval import Floats
from epsnet.errors import InputError, OutOfReachError
from epsnet.formula.problem import Problem
from epsnet.formula.shape import WORDS, Shape
from epsnet.prove.shapes.conflict import is_conflict_on_segment

_SEGMENTS, _ROUNDS, _TRIALS = 4000, 30, 200


def _worst_segment(
    problem: Problem, shape: Shape, allowance: tuple[float, float], signs: Floats | None, seed: int
) -> tuple[Floats, Floats, float, float]:
    """Return two ends, a share of the way between them, and how far the tube is closed there.

    With `signs`, the second end lies the way that the network must rise. Otherwise it must bend.
    """
    lo, hi = np.sort(problem.box.inner, axis=1).T
    random, count = np.random.default_rng(seed), len(lo)

    def measure(trials: Floats) -> tuple[Floats, Floats, Floats]:
        a, b, shares = trials[:, :count], trials[:, count:-1], trials[:, -1:].clip(0.01, 0.99)
        if signs is not None:
            b = np.where((b - a) * signs > 0, b, a)
        a, b = ((lo + ends * (hi - lo)).clip(lo, hi) for ends in (a, b))
        values = np.array([problem(x)[:, 0] for x in (a, a + shares * (b - a), b)])
        room = allowance[0] + allowance[1] * np.abs(values)
        least, most = values - room * (shape.side <= 0), values + room * (shape.side >= 0)
        if signs is not None:
            return a, b, np.nan_to_num(least[0] - most[2], nan=-np.inf)
        if shape.bend < 0:
            least, most = -most, -least
        chords = most[0] + shares[:, 0] * (most[2] - most[0])
        return a, b, np.nan_to_num(least[1] - chords, nan=-np.inf)

    trials = random.uniform(-0.1, 1.1, (_SEGMENTS, 2 * count + 1))
    # Short segments, and those along few axes, find what is narrow.
    lengths = 10 ** random.uniform(-2, 1, (_SEGMENTS, 1)).clip(None, 0)
    lengths = lengths * (random.random((_SEGMENTS, count)) < 0.7)
    trials[:, count:-1] += (1 - lengths) * (trials[:, :count] - trials[:, count:-1])
    for turn in range(_ROUNDS):
        trials = trials.clip(0, 1)
        best = trials[measure(trials)[2].argmax()]
        moves = random.normal(0, 0.3 * 0.8**turn, (_TRIALS, len(best)))
        trials = np.vstack([best, best + moves * (random.random(moves.shape) < 0.5)])
    (a,), (b,), (closed,) = measure(trials[:1])
    return a, b, float(trials[0, -1].clip(0.01, 0.99)), float(closed)


def refuse_if_lacking(problem: Problem, request: Request, shape: Shape) -> None:
    """Raise with the places, if they prove that no function at all meets the request."""
    box, allowance = problem.box, (request.tolerances[0], sum(request.rtols))
    signs = np.array(shape.signs(box.names))
    for along in [signs] * bool(signs.any()) + [None] * bool(shape.bend):
        a, b, share, closed = _worst_segment(problem, shape, allowance, along, request.seed)
        between = Fraction(share) if along is None else None
        if not (closed > 0 and is_conflict_on_segment(problem, shape, allowance, a, b, between)):
            continue
        points = np.array([a, b] if between is None else [a, a + share * (b - a), b])
        *firsts, last = (
            f"{value + 0.0:.6g} at ({box.describe(point)})"
            for point, value in zip(points, problem(points)[:, 0], strict=True)
        )
        words = Shape(shape.slope, along=shape.along).words
        demand = WORDS["bend"][shape.bend < 0] if along is None else " and ".join(words)
        side = f", {WORDS['side'][shape.side < 0]} it," if shape.side else ""
        within = f"{allowance[0]:g}{f' + {allowance[1]:g}*|f|' if allowance[1] else ''}"
        line = ", which lie on one line" if along is None else ""
        found = f"The formula is {', '.join(firsts)} and {last}{line}."
        if request.is_reduced:
            raise OutOfReachError(
                f"A model's shape is proved on the whole box, and there it is not {demand}. "
                f"{found} Narrow the box, or drop the demand."
            )
        needed = allowance[0] + closed / (1 if shape.side else 2)
        raise InputError(
            f"This is impossible: no function within {within} of the formula{side} can be "
            f"{demand}. {found} That alone needs a tol of about {needed:.3g}. Raise tol, or drop "
            "a demand."
        )

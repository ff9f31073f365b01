"""The room that a tolerance leaves around a convex or concave formula of several variables."""

from __future__ import annotations

import numpy as np

from epsnet.builders.request import Request
from epsnet.enclose.interval import Floats
from epsnet.formula.expression import variables_of
from epsnet.formula.problem import Problem

#: By the number of variables: the share of the tolerance that a network may use. The less is left,
#: the finer a proof by subdivision must cut.
SHARES = (0.9, 0.9, 0.85, 0.75, 0.6, 0.5, 0.5)


class Tube:
    """The formula is turned so that it is convex, and the box is scaled to a unit cube."""

    def __init__(self, problem: Problem, request: Request) -> None:
        assert request.shape is not None
        self.problem, self.request, self.bend = problem, request, request.shape.bend
        self.moving = variables_of(problem.targets[0])
        self.signs = self.bend * np.array(request.shape.signs(problem.box.names))[self.moving]
        self.start, self.stop = problem.box.outer[self.moving].T

    def points(self, random: np.random.Generator, count: int) -> Floats:
        """Some of them lie on the cube's faces."""
        return random.uniform(-0.08, 1.08, (count, len(self.moving))).clip(0, 1)

    def walls(self, shares: Floats) -> tuple[Floats, Floats]:
        """Return the lower and the upper wall at points of the cube."""
        points = np.tile(self.problem.box.outer[:, 0], (len(shares), 1))
        points[:, self.moving] = self.start * (1 - shares) + self.stop * shares
        values = self.bend * self.problem(points)[:, 0]
        allowed = self.request.tolerances[0] + sum(self.request.rtols) * np.abs(values)
        room = SHARES[len(self.moving)] * allowed
        return values - room, values + room

    def in_inputs(self, planes: Floats) -> tuple[Floats, Floats]:
        """Turn rows of slopes and an offset on the cube into weights and biases on the box."""
        slopes, dtype = planes[:, :-1] / (self.stop - self.start), self.request.dtype
        # On one grid, the slopes' differences are exact, and so their signs survive.
        grid = 2.0 ** (np.frexp(np.abs(slopes).max(axis=0))[1] - np.finfo(dtype).nmant + 1)
        weights = np.zeros((len(planes), len(self.problem.box)))
        weights[:, self.moving] = slopes = np.round(slopes / grid) * grid
        central = planes[:, -1] + planes[:, :-1].sum(axis=1) / 2
        return weights, central - slopes @ (self.start + self.stop) / 2


def heights(planes: Floats, points: Floats) -> Floats:
    found: Floats = planes[:, :-1] @ points.T + planes[:, -1:]
    return found


def lift(planes: Floats) -> float:
    """What to add, so that each plane is clearly above 0 on the whole cube."""
    lowest = planes[:, -1] + planes[:, :-1].clip(None, 0).sum(axis=1)
    return float(0.01 * np.abs(planes).sum(axis=1).max() - lowest.min())

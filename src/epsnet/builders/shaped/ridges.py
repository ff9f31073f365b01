"""A convex formula as a plane plus a sum of ReLUs, which is convex whatever their weights are.

Not every convex function is such a sum, but lengths and many means are. It takes fewer units than
the greatest of planes, and its one layer is far quicker to prove.
"""

from __future__ import annotations

import numpy as np

from epsnet.builders.shaped.tube import Tube, heights, lift
from epsnet.enclose.interval import Floats, Ints
from epsnet.network.layer import Layer
from epsnet.network.network import Network

_MOST_WEIGHTS, _STEPS, _POOL = 640, 40, 40_000
_REACHES = (0.03, 0.01, 0.002)
#: The units grow by at most this factor a round, and must then cut the error to this share.
_GROWTH, _PROGRESS = 1.6, 0.92


class _Fit:
    """Row 0 of `planes` is the plane, and each other row is a unit's argument."""

    def __init__(self, tube: Tube) -> None:
        self.tube, self.random = tube, np.random.default_rng(tube.request.seed)
        self.pool, self.middle, self.room = (
            np.zeros((0, len(tube.moving))),
            np.zeros(0),
            np.zeros(0),
        )
        self._add(tube.points(self.random, _POOL))
        self.planes = np.zeros((1, len(tube.moving) + 1))

    def _add(self, points: Floats) -> None:
        lower, upper = self.tube.walls(points)
        self.pool = np.vstack([self.pool, points])
        self.middle = np.append(self.middle, (lower + upper) / 2)
        self.room = np.append(self.room, (upper - lower) / 2)

    def misses(self, planes: Floats, rows: Ints | slice) -> Floats:
        """The errors, as shares of the room."""
        found = heights(planes, self.pool[rows])
        misses: Floats = found[0] + found[1:].clip(0).sum(axis=0) - self.middle[rows]
        return misses / self.room[rows]

    def grow(self, units: int) -> None:
        """Drop the units that never switch, and split the largest in two that turn apart."""
        points, (plane, *hinges) = self.pool[:4000], self.planes
        if not hinges:
            normals = self.random.normal(size=(units, points.shape[1])) * self.middle.std() / units
            hinges = list(np.column_stack([normals, -normals.sum(axis=1) / 2]))
        values = heights(np.array(hinges), points)
        is_on = (values > 0).mean(axis=1)
        plane = plane + np.array(hinges)[is_on > 0.995].sum(axis=0)
        kept = [x for x, on in zip(hinges, is_on, strict=True) if 0.005 < on <= 0.995] or hinges
        while len(kept) < units:
            hinge = kept.pop(int(np.linalg.norm(np.array(kept)[:, :-1], axis=1).argmax()))
            pivot = points[np.abs(heights(hinge[None], points)[0]).argsort()[:100]].mean(axis=0)
            turn = self.random.normal(size=len(hinge)) * np.linalg.norm(hinge[:-1])
            turn[-1] = 0.1 * turn[-1] - turn[:-1] @ pivot
            turn *= 0.3 * units ** (-1 / max(len(pivot) - 1, 1))
            kept += [hinge / 2 + turn, hinge / 2 - turn]
        self.planes = np.array([plane, *kept])

    def _climb(self) -> Floats:
        """Add points near the worst ones, since a peak can be narrow. Return all the misses."""
        sizes = np.abs(self.misses(self.planes, slice(None)))
        for reach in _REACHES if sizes.max() < 2 else ():
            near = self.pool[np.argsort(sizes)[-40:]].repeat(15, axis=0)
            near = np.vstack([near, self.pool[self.middle.argmin()][None].repeat(30, axis=0)])
            near = (near + self.random.normal(0, reach, near.shape)).clip(0, 1)
            self._add(near)
            sizes = np.append(sizes, np.abs(self.misses(self.planes, slice(-len(near), None))))
        return sizes

    def train(self) -> float:
        """Take damped Gauss-Newton steps toward the least worst error, and return that."""
        count, damping = min(1000 + 5 * self.planes.size, _POOL), 1e-3
        rows, best = np.arange(count), (np.inf, self.planes)
        for step in range(_STEPS + 1):
            if step % 10 == 0:
                everywhere = self._climb()
                best = min(best, (float(everywhere.max()), self.planes), key=lambda x: x[0])
                if best[0] <= 1 or step == _STEPS:
                    break
                worst = (
                    np.argsort(everywhere[:_POOL])[-count // 10 :],
                    np.argsort(everywhere)[-90::3],
                )
                rows = np.union1d(rows, np.concatenate(worst))
            power, misses = (2, 2, 4, 8)[step // 10], self.misses(self.planes, rows)
            scale, points = (
                np.abs(misses).max(),
                np.column_stack([self.pool[rows], np.ones(len(rows))]),
            )
            stress = np.abs(misses / scale) ** (power / 2 - 1)
            is_on = np.vstack([np.ones(len(rows)), self.planes[1:] @ points.T > 0]).T
            slopes = (is_on * (stress / self.room[rows])[:, None])[:, :, None] * points[:, None]
            slopes = slopes.reshape(len(rows), -1)
            normal, pull = slopes.T @ slopes, slopes.T @ (stress * misses) / (power - 1)
            unit = np.eye(len(normal)) * normal.trace() / len(normal)
            for _ in range(6):
                move = np.linalg.solve(normal + damping * unit, pull).reshape(self.planes.shape)
                after = self.misses(self.planes - move, rows)
                if np.sum((after / scale) ** power) < np.sum((misses / scale) ** power):
                    self.planes, damping = self.planes - move, max(damping / 5, 1e-10)
                    break
                damping *= 6
        self.planes = best[1]
        return best[0]


def fit_ridges(tube: Tube, most_units: int) -> Network | None:
    """Return a network that samples show to lie in the tube, or None."""
    fit, last, stalls = _Fit(tube), np.inf, 0
    most, units = min(most_units - 1, _MOST_WEIGHTS // fit.planes.size), 2 * len(tube.moving)
    while len(fit.planes) <= most and stalls < 2:
        fit.grow(min(units, most))
        if (error := fit.train()) <= 1:
            fit.planes[0, -1] += (raised := lift(fit.planes[:1]))
            weights, biases = tube.in_inputs(fit.planes)
            total = Layer(np.full((1, len(biases)), float(tube.bend)), [-tube.bend * raised])
            return Network([Layer(weights, biases, "relu"), total]).astype(tube.request.dtype)
        # At best, the error falls like the square of the number of units.
        if units > 20 and units * error**0.5 > 1.5 * most:
            return None
        stalls, last = stalls + (error > _PROGRESS * last), min(error, last)
        units = int(units * min(max(error**0.6, 1.15), _GROWTH)) + 1
    return None

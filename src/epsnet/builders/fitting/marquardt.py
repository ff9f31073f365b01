"""Levenberg–Marquardt on arrays of points and values, a chunk of rows at a time.

Each step is bent to follow the valley that it runs along (Transtrum and Sethna's geodesic
acceleration), with the same factorisation: that costs little, and allows far longer steps.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from epsnet.builders.fitting.model import Model
from epsnet.enclose.interval import Floats, Ints

_CHUNK_ROWS = 512
#: Slopes are kept between the trials of a step up to this many numbers, and else computed again.
_MOST_KEPT = 1 << 23
_TRIALS, _BENDS = 12, 3
_STALL = 1e-4
#: With a power above 2, rows of less than this share of the largest curvature are left out of it.
_NEGLIGIBLE = 1e-3


class Loss(NamedTuple):
    """mean(|weights * error|**power)**(2/power) + decay * (the sum of squared parameters)."""

    #: Broadcasts to the shape of the values.
    weights: Floats | float = 1.0
    #: 2 is least squares. Higher powers approach the worst error.
    power: float = 2.0
    decay: float = 0.0


class Descent(NamedTuple):
    model: Model
    #: The square root of the loss, without the decay.
    error: float
    #: Pass this on to continue.
    damping: float
    #: In rough nanoseconds, from the sizes of the steps taken.
    work: float


def minimise(
    model: Model,
    points: Floats,
    values: Floats,
    steps: int,
    loss: Loss | None = None,
    damping: float = 1e-3,
    free: Ints | None = None,
) -> Descent:
    """Lower the loss, which is least squares by default. No step that raises it is taken.

    `points` has shape (n, inputs) and `values` (n, outputs), both scaled to about [-1, 1].
    Stops early once five steps together gain less than the share `_STALL`. Memory grows with the
    square of the model's size, and only by a few numbers with each row. With `free`, only those
    entries of the model's vector move, and only their number counts as its size.
    """
    table = _Table(points, values, loss or Loss())
    with np.errstate(all="ignore"):
        here = table.visit(model)
        history = [here.cost]
        for _ in range(steps):
            if not 0 < here.error < np.inf:
                break
            better, damping = _Linearised(table, here, free).step(damping)
            if better is None:
                damping = 1e-3
                break
            here = better
            history.append(here.cost)
            if len(history) > 5 and here.cost > (1 - _STALL) * history[-6]:
                break
    return Descent(here.model, here.error, damping, table.work)


class _Place(NamedTuple):
    model: Model
    #: Weighted, with shape (outputs, n).
    residuals: Floats
    error: float
    cost: float


class _Table:
    def __init__(self, points: Floats, values: Floats, loss: Loss) -> None:
        self.columns, self.values = np.ascontiguousarray(points.T), np.ascontiguousarray(values.T)
        self.weights = np.broadcast_to(loss.weights, values.shape).T
        self.loss, self.work = loss, 0.0

    def visit(self, model: Model) -> _Place:
        residuals = (predict(model, self.columns) - self.values) * self.weights
        sizes = np.abs(residuals)
        error = float(sizes.max())
        if error > 0:
            error *= float(np.mean((sizes / error) ** self.loss.power)) ** (1 / self.loss.power)
        vector = model.vector()
        self.work += run_work(model, self.columns.shape[1])
        return _Place(model, residuals, error, error**2 + self.loss.decay * float(vector @ vector))


def predict(model: Model, columns: Floats) -> Floats:
    """Run the model in chunks that stay in cache."""
    starts = range(0, columns.shape[1], 2 * _CHUNK_ROWS)
    return np.concatenate([model(columns[:, i : i + 2 * _CHUNK_ROWS]) for i in starts], axis=1)


def run_work(model: Model, rows: int) -> float:
    each = {"relu": 4.0, "softplus": 30.0}.get(model.activation, 9.0)
    return 5e4 + rows * (20 + each * sum(model.widths) + 0.1 * model.size)


class _Chunk(NamedTuple):
    """Some rows of one output's Jacobian, as the two factors of each layer's part."""

    output: int
    rows: Ints
    blames: list[Floats]
    inputs: list[Floats]


class _Linearised:
    """The Gauss–Newton model of the loss at one place."""

    def __init__(self, table: _Table, here: _Place, free: Ints | None) -> None:
        self.table, self.here, self.free = table, here, free
        model, (_, power, decay) = here.model, table.loss
        shares = np.abs(here.residuals / here.error) ** (power - 2) / here.residuals.size
        #: The loss's curvature in each residual.
        self.curvature = (power - 1) * shares
        self.rows = np.flatnonzero((shares >= _NEGLIGIBLE * shares.max()).any(axis=0))
        numbers = len(self.rows) * (len(shares) + 1) * sum(model.widths)
        self._kept = list(self._make_chunks()) if numbers <= _MOST_KEPT else None
        self.gradient = self._pull(shares * here.residuals) + decay * self._moving(model.vector())
        self.matrix = self._gram() if free is None else self._gram_of(free)

    def _moving(self, vector: Floats) -> Floats:
        return vector if self.free is None else vector[self.free]

    def _visit(self, step: Floats) -> _Place:
        if self.free is not None:
            step = np.bincount(self.free, step, self.here.model.size).astype(float)
        return self.table.visit(self.here.model.moved(step))

    def _make_chunks(self) -> Iterator[_Chunk]:
        model = self.here.model
        for start in range(0, len(self.rows), _CHUNK_ROWS):
            rows = self.rows[start : start + _CHUNK_ROWS]
            trace = model.trace(self.table.columns[:, rows])
            for output in range(len(trace.outputs)):
                yield _Chunk(output, rows, model.blames(trace, output), trace.inputs)
        self.table.work += 3 * run_work(model, len(self.rows))

    def _pull(self, forces: Floats) -> Floats:
        """Multiply by the transposed Jacobian."""
        forces = forces * self.table.weights
        totals = [np.zeros_like(layer) for layer in self.here.model.layers]
        for output, rows, blames, inputs in self._kept or self._make_chunks():
            force = forces[output, rows]
            for total, blame, read in zip(totals, blames, inputs, strict=True):
                total += (blame * force) @ read.T
        self.table.work += 0.5 * run_work(self.here.model, len(self.rows))
        return self._moving(np.concatenate([total.ravel() for total in totals]))

    def _gram(self) -> Floats:
        size = self.here.model.size
        matrix, roots = np.zeros((size, size)), np.sqrt(self.curvature) * self.table.weights
        room = np.empty(size * _CHUNK_ROWS)
        for output, rows, blames, inputs in self._kept or self._make_chunks():
            jacobian, start = room[: size * len(rows)].reshape(size, -1), 0
            root = roots[output, rows]
            for blame, read in zip(blames, inputs, strict=True):
                part = jacobian[start : start + len(blame) * len(read)]
                np.multiply((blame * root)[:, None], read, part.reshape(len(blame), len(read), -1))
                start += len(part)
            matrix += jacobian @ jacobian.T
            self.table.work += len(rows) * size * (2 + 0.04 * size)
        return matrix

    def _gram_of(self, free: Ints) -> Floats:
        shapes = np.array([layer.shape for layer in self.here.model.layers])
        starts = shapes.cumsum(axis=0) - shapes
        places = [np.indices(x).reshape(2, -1).T + at for x, at in zip(shapes, starts, strict=True)]
        units, reads = np.vstack(places)[free].T
        matrix, roots = np.zeros((len(free),) * 2), np.sqrt(self.curvature) * self.table.weights
        for output, rows, blames, inputs in self._kept or self._make_chunks():
            jacobian = (np.vstack(blames) * roots[output, rows])[units] * np.vstack(inputs)[reads]
            matrix += jacobian @ jacobian.T
            self.table.work += len(rows) * len(free) * (5 + 0.04 * len(free))
        return matrix

    def step(self, damping: float) -> tuple[_Place | None, float]:
        """Raise the damping until a step lowers the loss. Also returns the next damping."""
        here, size = self.here, len(self.matrix)
        for trial in range(_TRIALS):
            damped = self.matrix.copy()
            damped.flat[:: size + 1] += damping + self.table.loss.decay
            factor, failed = dpotrf(damped.T, lower=True, overwrite_a=True, clean=False)
            self.table.work += size**2 * (5 + 0.02 * size)
            if not failed:
                best = self._follow(factor)
                if best.cost < here.cost:
                    return best, max(damping / (2.5 if trial == 0 else 1.2), 1e-17)
            damping *= 2.0 + trial
        return None, damping

    def _follow(self, factor: Floats) -> _Place:
        """Take the straight step, then cancel what the residuals do beyond their linear model."""
        here = self.here
        straight = step = -dpotrs(factor, self.gradient, lower=True)[0]
        best = self._visit(step)
        for _ in range(_BENDS):
            change = self.curvature * (best.residuals - here.residuals)
            bend = dpotrs(factor, self._pull(change) - self.matrix @ step, lower=True)[0]
            if not bend @ bend < straight @ straight:
                break
            step = straight - bend
            last, bent = best.cost, self._visit(step)
            if bent.cost < last:
                best = bent
            if not last - bent.cost > 0.2 * abs(here.cost - bent.cost):
                break
        return best

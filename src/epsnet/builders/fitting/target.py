"""A problem as fitting sees it: scaled, sampled, and searched for a model's largest errors."""

from __future__ import annotations

import math
from itertools import product

import numpy as np

from epsnet.builders.fitting.marquardt import predict, run_work
from epsnet.builders.fitting.model import Model, Scale
from epsnet.builders.request import Request
from epsnet.enclose.interval import Floats
from epsnet.formula.expression import variables_of, walk
from epsnet.formula.problem import Problem
from epsnet.network.network import Network
from epsnet.prove.prover import whole_rounding

_POOL = 30_000
#: The prover's worst points are few, so each is entered this many times, slightly scattered.
_WITNESS_COPIES = 8


class Target:
    """Points lie in [-1, 1] and hold only the variables that some formula uses.

    An error is scaled so that one number, `aim`, is the tolerance of every output at every point.
    """

    #: With a relative tolerance: a row of tols and a row of rtols.
    allowances: Floats | None = None
    #: The most by which a point's errors count for more than `weights` says, for each output.
    _strictness: Floats | float = 1.0
    #: How many operations the formulas take.
    _terms = 0

    def __init__(self, problem: Problem, request: Request) -> None:
        self.problem, self.dtype = problem, request.dtype
        self.random = np.random.default_rng(request.seed)
        self.used = sorted({i for target in problem.targets for i in variables_of(target)}) or [0]
        self._terms = sum(len(part.args) for part in walk(problem.targets))
        self.inputs = Scale.of(problem.box.outer[self.used].T)
        #: Every leading part of these is spread evenly.
        self.points = _spread_points(len(self.used), self.random)
        values, tolerances = self._unscaled(self.points), np.array(request.tolerances)
        self.outputs = Scale.of(values)
        if request.rtols:
            self.allowances = np.array([request.tolerances, request.rtols])
            allowed = self._allowed(values)
            tolerances = np.median(allowed, axis=0)
            self._strictness = tolerances / allowed.min(axis=0)
        self._weigh_outputs(tolerances)
        self.witnesses = np.empty((0, len(self.used)))
        #: Rough nanoseconds spent so far. Fitting is limited by this, so that it is repeatable.
        self.work = 0.0

    def _weigh_outputs(self, tolerances: Floats) -> None:
        shares = np.ones(len(tolerances)) if math.inf in tolerances else tolerances
        largest = float((self.outputs.radius / shares).max()) or 1.0
        #: The size, in each output's own terms, of an error of 1.
        self.unit = shares * largest
        self.weights = self.outputs.radius / self.unit
        self.aim = 0.0 if math.inf in tolerances else 1 / largest

    def _unscaled(self, points: Floats) -> Floats:
        lo, hi = self.problem.box.outer.T
        full = np.tile(lo, (len(points), 1))
        full[:, self.used] = self.inputs.outward(points)
        return self.problem(full.clip(lo, hi))

    def __call__(self, points: Floats) -> Floats:
        return self.outputs.inward(self._unscaled(points))

    def _allowed(self, values: Floats) -> Floats:
        assert self.allowances is not None
        allowed: Floats = self.allowances[0] + self.allowances[1] * np.abs(values)
        return allowed

    def most_allowed(self) -> Floats:
        """The largest tol + rtol*|f| that was seen, for each output."""
        points = np.vstack([self.points, self.witnesses])
        most: Floats = self._allowed(self._unscaled(points)).max(axis=0)
        return most

    def weighted(self, points: Floats) -> tuple[Floats, Floats]:
        """The scaled values, and what an error in each of them is multiplied by."""
        values = self._unscaled(points)
        self.work += self._terms * (2e3 + len(points))
        weights = np.broadcast_to(self.weights, values.shape)
        if self.allowances is not None:
            weights = self.aim * self.outputs.radius / self._allowed(values)
        return self.outputs.inward(values), weights

    def errors(self, model: Model, points: Floats) -> Floats:
        """The largest error of any output, at each point."""
        self.work += run_work(model, len(points)) + 2e5 + 100 * len(points)
        values, weights = self.weighted(points)
        gaps = (predict(model, points.T).T - values) * weights
        sizes: Floats = np.nan_to_num(np.abs(gaps).max(axis=1), nan=np.inf)
        return sizes

    def peaks(self, model: Model, known: Floats, count: int) -> tuple[Floats, float]:
        """Climb from the worst of some new and known points. Returns the tops, and the highest."""
        fresh = self.random.uniform(-1.1, 1.1, (8 * count, len(self.used))).clip(-1, 1)
        starts = []
        for some, taken in ((fresh, count - count // 4), (known, count // 4)):
            starts.append(some[np.argsort(self.errors(model, some))[-taken:]])
        points = np.unique(np.concatenate(starts), axis=0)
        heights, each = self.errors(model, points), np.arange(len(points))
        for reach in np.geomspace(0.08, 0.001, 12):
            trials = (points + reach * self.random.normal(size=(3, *points.shape))).clip(-1, 1)
            found = self.errors(model, trials.reshape(-1, len(self.used))).reshape(3, -1)
            higher = found.max(axis=0) > heights
            points[higher] = trials[found.argmax(axis=0), each][higher]
            heights = np.maximum(heights, found.max(axis=0))
        return points, float(heights.max())

    def add_witnesses(self, witnesses: Floats) -> None:
        """Fit at these points of the box from now on."""
        points = self.inputs.inward(witnesses[:, self.used])
        reaches = np.append(0, np.geomspace(1e-3, 3e-2, _WITNESS_COPIES - 1))[:, None, None]
        copies = points + reaches * self.random.normal(size=(_WITNESS_COPIES, *points.shape))
        self.witnesses = np.vstack([self.witnesses, *copies.clip(-1, 1)])

    def network(self, model: Model) -> Network:
        """Return the network as it would be stored."""
        first = np.zeros((len(model.layers[0]), len(self.problem.box) + 1))
        first[:, [*self.used, -1]] = model.layers[0]
        inputs = Scale.of(self.problem.box.outer.T)
        whole = model.with_layers([first, *model.layers[1:]])
        return whole.network(inputs, self.outputs).astype(self.dtype)

    def model(self, network: Network) -> Model:
        """The inverse of `network`. A variable that no formula uses is held at its middle."""
        whole = Model.of(network, Scale.of(self.problem.box.outer.T), self.outputs)
        return whole.with_layers([whole.layers[0][:, [*self.used, -1]], *whole.layers[1:]])

    def rounding(self, model: Model) -> float:
        self.work += 2e6
        rounding = whole_rounding(self.problem, self.network(model))
        return float((rounding * self._strictness / self.unit).max())


def _spread_points(variables: int, random: np.random.Generator) -> Floats:
    """The corners, then a Kronecker sequence that spills onto the faces, where errors peak."""
    root = 2.0
    for _ in range(40):
        root = (1 + root) ** (1 / (variables + 1))
    strides = root ** -np.arange(1.0, variables + 1)
    shares = (random.random(variables) + np.arange(_POOL)[:, None] * strides) % 1
    spill = 1.0 if variables == 1 else 1.05
    corners = np.array(list(product((-1.0, 1.0), repeat=variables)))
    return np.vstack([corners, (spill * (2 * shares - 1)).clip(-1, 1)])

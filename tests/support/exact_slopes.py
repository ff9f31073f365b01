"""Judging slopes and shapes in Arb and in fractions, through chords.

By the mean value theorem, a bound on a continuous function's derivative bounds its chords too.
"""

from fractions import Fraction

import numpy as np
import oracle
from exact_errors import exact_outputs, output_balls


def chord_is_within(result, start, axis, step):
    """Whether network less formula has a chord within each slope bound. None if Arb cannot tell."""
    problem, name = result._record.problem, list(result.box)[axis]
    start = list(map(Fraction, start))
    stop = [x + Fraction(step) * (i == axis) for i, x in enumerate(start)]
    limited = [k for k, output in enumerate(result.outputs) if name in output.slope_bounds]

    def chords():
        rises = [
            [y - oracle.value(f, point) for y, f in zip(ys, problem.written, strict=True)]
            for point in (start, stop)
            for ys in [output_balls(result.network, point)]
        ]
        return [(rises[1][k] - rises[0][k]) / oracle.ball(Fraction(step)) for k in limited]

    bounds = [result.outputs[k].slope_bounds[name] for k in limited]
    return oracle.encloses([(-x, x) for x in bounds], chords, oracle.PRECISIONS[:2])


def assert_slopes(result, seed=0):
    """Judge a very short chord wherever floats find the slope's error largest, and one long one."""
    problem, network = result._record.problem, result.network.astype("float64")
    lo, hi = problem.box.inner.T
    shares = np.random.default_rng(seed).uniform(-0.1, 1.1, (2000, len(lo)))
    points, decided = lo + (hi - lo) * shares.clip(1e-9, 1 - 1e-5), 0
    for axis in np.flatnonzero(lo < hi):
        width = hi[axis] - lo[axis]
        moved = points + 1e-6 * width * np.eye(len(lo))[axis]
        before, after = (network(x).reshape(len(x), -1) - problem(x) for x in (points, moved))
        trials = [(points[k], 1e-15 * width) for k in np.abs(after - before).argmax(axis=0)]
        for start, step in [*trials, (lo + (hi - lo) / 100, 0.9 * width)]:
            fixed = {int(key.data[0]): end.data[0] for key, end in problem.box.fixed.items()}
            exact = [fixed.get(i, x) for i, x in enumerate(start.tolist())]
            verdict = chord_is_within(result, exact, axis, step)
            assert verdict is not False, (start, axis)
            decided += verdict is True
    return decided


def assert_shape(result, count=25, seed=0):
    """Run a ReLU network in fractions, on short and long segments."""
    shape, box = result._record.shape, result._record.problem.box
    (lo, hi), rng = box.inner.T, np.random.default_rng(seed)
    for _ in range(count):
        a, b = lo + (hi - lo) * rng.uniform(-0.2, 1.2, (2, len(lo))).clip(0, 1)
        a, b = ([Fraction(x) for x in point.clip(lo, hi).tolist()] for point in (a, b))
        share = Fraction(1, int(rng.choice([1, 30])))
        b = [x + (y - x) * share for x, y in zip(a, b, strict=True)]
        middle = [(x + y) / 2 for x, y in zip(a, b, strict=True)]
        (at_a,), (at_middle,), (at_b,) = (exact_outputs(result.network, x) for x in (a, middle, b))
        assert shape.bend * (at_a + at_b - 2 * at_middle) >= 0
        for i, sign in enumerate(shape.signs(box.names)):
            (moved,) = exact_outputs(result.network, [*a[:i], b[i], *a[i + 1 :]])
            assert sign * (moved - at_a) * (b[i] - a[i]) >= 0
        if shape.side:
            gap = oracle.ball(at_a) - oracle.value(result._record.problem.written[0], a)
            assert not shape.side * gap < 0

"""What a formulation allows at a point: in exact fractions from its numbers, and by HiGHS."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import oracle
import scipy.optimize


def rows_of(form):
    matrix, lows, highs = form.constraints.A, form.constraints.lb, form.constraints.ub
    for (start, stop), lo, hi in zip(pairwise(matrix.indptr), lows, highs, strict=True):
        weights = map(Fraction, matrix.data[start:stop].tolist())
        yield dict(zip(matrix.indices[start:stop].tolist(), weights, strict=True)), lo, hi


def _fill_steps(weights, rest):
    values = {}
    for column, weight in weights.items():
        values[column] = min(rest / weight, 1)
        rest -= weight * values[column]
    return values


def _fill_weights(weights, rest):
    """The first weight, whose knot is at 0, has no entry in the row."""
    knots = {min(weights) - 1: 0} | weights
    for (left, a), (right, b) in pairwise(knots.items()):
        if 0 <= (share := (rest - a) / (b - a)) <= 1:
            return dict.fromkeys(knots, 0) | {left: 1 - share, right: share}
    raise AssertionError("An argument lies beyond its knots.")


def allowed_outputs(form, point):
    """Complete a point, and return the range that every row and bound then leaves each output.

    The completion is only a guess. It is confirmed against all the numbers, with no slack.
    """
    rows, values = list(rows_of(form)), dict(zip(form.inputs, map(Fraction, point), strict=True))
    lows, highs = form.bounds.lb.tolist(), form.bounds.ub.tolist()
    mixes = {max(terms) for terms, lo, hi in rows if lo == hi == 1 and set(terms.values()) == {1}}
    for terms, lo, hi in rows:
        new = {i: weight for i, weight in terms.items() if i not in values}
        if lo == hi and new and not new.keys() & set(form.outputs):
            rest = Fraction(lo) - sum(terms[i] * values[i] for i in terms if i not in new)
            values |= (_fill_weights if max(new) in mixes else _fill_steps)(new, rest)

    ranges = {i: [lows[i], highs[i]] for i in range(len(lows)) if i not in values}
    for terms, lo, hi in rows:
        known = sum(weight * values[i] for i, weight in terms.items() if values.get(i))
        if terms.keys() <= values.keys():
            assert float(lo) <= known <= float(hi), "A row fails."
            continue
        (last,) = terms.keys() - values.keys()
        ends = sorted(
            (Fraction(end) - known) / terms[last] if math.isfinite(end) else end * terms[last]
            for end in (lo, hi)
        )
        ranges[last] = [max(ranges[last][0], ends[0]), min(ranges[last][1], ends[1])]
    assert all(lows[i] <= value <= highs[i] for i, value in values.items())
    for column, (lo, hi) in ranges.items():
        assert (math.ceil(lo) if form.integrality[column] else lo) <= hi
    return [tuple(map(Fraction, ranges[column])) for column in form.outputs]


def assert_encloses(form, problem, tolerances, point):
    """The formula's value is allowed, and nothing beyond twice each (tol, rtol) of it.

    Returns whether Arb could tell.
    """
    allowed = allowed_outputs(form, point)
    near = []
    for (lo, hi), (tol, rtol) in zip(allowed, tolerances, strict=True):
        reach = 2 * (Fraction(tol) + Fraction(rtol) * max(-lo, hi))
        near.append((max(lo, hi - reach), min(hi, lo + reach)))
    verdict = oracle.encloses(
        near, lambda: [oracle.value(f, point) for f in problem.written], oracle.PRECISIONS[:2]
    )
    assert verdict is not False, point
    return verdict is True


def optimum(form, sign=1, at=None, output=0):
    """Return HiGHS's least value of an output, or with sign -1 its greatest, and the inputs."""
    cost, lo, hi = np.zeros(len(form.integrality)), form.bounds.lb.copy(), form.bounds.ub.copy()
    cost[form.outputs[output]] = sign
    if at is not None:
        lo[list(form.inputs)] = hi[list(form.inputs)] = at
    found = scipy.optimize.milp(
        cost,
        constraints=form.constraints,
        bounds=(lo, hi),
        integrality=form.integrality,
        # With the inputs fixed, the presolve of SciPy's HiGHS can call a feasible point infeasible.
        options={"mip_rel_gap": 0, "presolve": at is None},
    )
    assert found.status == 0, found.message
    return sign * found.fun, found.x[list(form.inputs)]

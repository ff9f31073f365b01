"""The hunt for a point of a true graph that an enclosing formulation cuts off.

Each point is completed in exact fractions, and Arb judges the range that is left for the output.
HiGHS then looks for a feasible point that is too far from the graph.
"""

import random
from fractions import Fraction

import numpy as np
import oracle
import pytest
import test_model_hunt as models
from exact_errors import worst_points
from exact_feasibility import assert_encloses, optimum
from random_jobs import random_job
from test_hunt import small_job

import epsnet
from epsnet.formula.problem import Problem


def planned(seed):
    formulas, box, dtype = random_job(seed)
    return formulas, box, {"use": "milp", "dtype": dtype}


def deep(seed):
    formulas, box, dtype = small_job(seed, 2)
    return formulas, box, {"dtype": dtype, "method": "deep"}


def relative(seed):
    return *small_job(seed, 2)[:2], {"rtol": 0.05, "use": "milp"}


def fitted(seed):
    return *small_job(seed, 1)[:2], {"widths": [3, 3], "tol": None}


def model(seed):
    kinds = [models.conditions, models.branch, models.table, models.limit]
    job = kinds[seed % len(kinds)](random.Random(seed))
    formula, given = job if isinstance(job, tuple) else (job, None)
    return [formula], models.BOX, {"tol": models.TOL, "given": given, "use": "milp"}


#: Each kind of job, and how many there are.
KINDS = {planned: 12, deep: 4, relative: 4, fitted: 1, model: 4}


def points_of(problem, network, rng):
    """The box's own corners, which are mostly no floats, random points, and the worst ones."""
    box = problem.box
    ends = [
        [end.data[0] if end.op == "const" else x for end, x in zip(pair, inner, strict=True)]
        for pair, inner in zip(box.ends, box.inner.tolist(), strict=True)
    ]
    shares = [*rng.integers(2, size=(4, len(box))).tolist(), *rng.random((4, len(box))).tolist()]
    exact = [[Fraction(lo), Fraction(hi)] for lo, hi in ends]
    for row in shares:
        yield [lo + Fraction(share) * (hi - lo) for share, (lo, hi) in zip(row, exact, strict=True)]
    for row in [] if problem.given else worst_points(problem, network, rng, samples=300, climbs=6):
        yield [min(max(Fraction(x), lo), hi) for x, (lo, hi) in zip(row, exact, strict=True)]


def follow(formulas, box, options, rng):
    """Returns whether the job was enclosed, and Arb could confirm a point."""
    problem = Problem(formulas, box, given=options.get("given"))
    if "tol" not in options:
        with np.errstate(all="ignore"):
            values = problem(rng.uniform(*problem.box.outer.T, (200, len(box))))
            sizes = np.nan_to_num(np.ptp(values, axis=0) + 0.01 * np.abs(values).max(axis=0))
        options["tol"] = (sizes.clip(1e-3, 1e30) * 10 ** rng.uniform(-2.5, -1)).tolist()
    try:
        result = epsnet.approximate(formulas, box, max_units=3000, **options)
    except (epsnet.InputError, epsnet.OutOfReachError):
        return False
    sign = int(rng.choice([-1, 0, 1]))
    form = epsnet.to_milp(result, enclose=True, direction=[None, "min", "max"][sign])
    tolerances = [(output.tol, output.rtol) for output in result.outputs]
    points = [
        point
        for point in points_of(problem, result.network, rng)
        if all(oracle.value(guard, point) > 0 for guard, _ in problem.limits)
    ]
    verdicts = [assert_encloses(form, problem, tolerances, point) for point in points]
    is_in_reach = np.abs([form.bounds.lb, form.bounds.ub]).max() < 1e9
    for point in np.array(points[-2:] * int(is_in_reach), float):
        (tol, rtol), true = tolerances[0], problem(point[None])[0, 0]
        for side in [sign] if sign else [1, -1]:
            found = optimum(form, side, point)[0]
            size = max(abs(true), abs(found))
            # HiGHS meets its rows only nearly, and a limit has no value in floats.
            assert not side * (true - found) > 2.01 * (tol + rtol * size) + 1e-6 * size, point
    return any(verdicts)


BATCHES = [
    pytest.param(kind, range(start, start + count), id=f"{kind.__name__}-{start}")
    for kind, count in KINDS.items()
    for start in range(0, oracle.cases(count), count)
]


@pytest.mark.parametrize("kind, seeds", BATCHES)
def test_no_point_of_the_graph_is_cut_off(kind, seeds):
    enclosed = []
    for seed in seeds:
        job = kind(seed)
        try:
            enclosed.append(follow(*job, np.random.default_rng(seed)))
        except Exception as error:
            raise AssertionError(f"seed {seed}: {job}") from error
    # Refusing everything would cut nothing off either.
    assert 2 * sum(enclosed) >= len(seeds) or seeds.start > 0

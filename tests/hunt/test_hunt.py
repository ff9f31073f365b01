"""A seeded hunt for a false "proved", along the whole way that a user's job takes.

Each job is built, saved, loaded, checked and certified, and so is a damaged copy of its file. After
each step, Arb judges the stated figures at the worst point that a search finds. A new feature joins
the hunt as a row of KINDS. EPSNET_TEST_SCALE=1000 makes it run for hours.
"""

import random
from contextlib import suppress

import numpy as np
import onnxruntime
import oracle
import pytest
from exact_errors import output_balls, within_bounds, worst_points
from random_jobs import random_job
from random_networks import random_network
from respelling import random_pair

import epsnet
from epsnet import Layer, Network
from epsnet.exporters.onnx.chain import to_bytes
from epsnet.formula.problem import Problem
from epsnet.importers.onnx.chain import read_chain


def small_job(seed, variables):
    """The next job that has one formula and few variables."""
    jobs = (random_job(seed + 29_000 * turn) for turn in range(1000))
    return next(job for job in jobs if len(job[0]) == 1 and len(job[1]) <= variables)


def plain(seed):
    formulas, box, dtype = random_job(seed)
    return formulas, box, {"dtype": dtype}


def smooth(seed):
    formulas, box, _ = small_job(seed, 1)
    return formulas, box, {"activation": ["tanh", "sigmoid", "softplus"][seed % 3]}


def relative(seed):
    return *small_job(seed, 2)[:2], {"rtol": 0.02}


def shaped(seed):
    return *small_job(seed, 1)[:2], {"shape": ["above", "below"][seed % 2]}


def fitted(seed):
    return *small_job(seed, 2)[:2], {"widths": [5], "tol": None}


def respelt(seed):
    pair = random_pair(seed)
    return [pair.formulas[1]], {x: f"{lo}:{hi}" for x, (lo, hi) in pair.box.items()}, {}


def folded(seed):
    formulas, box, _ = small_job(seed, 2)
    return [f"sin({10 ** (1 + seed % 3)}*x + 1) + {formulas[0]}"], box, {}


#: Each kind of job, and how many there are.
KINDS = {plain: 32, smooth: 3, relative: 4, shaped: 4, fitted: 2, respelt: 5, folded: 3}


def assert_true(problem, network, bounds, rng):
    """Fail if a point breaks a bound. Returns whether Arb could tell everywhere."""
    # A range that is one point, such as 0.7:0.7, may hold no float.
    fixed = {int(key.data[0]): end.data[0] for key, end in problem.box.fixed.items()}
    decided = True
    for found in worst_points(problem, network, rng, samples=300, climbs=8):
        point = [fixed.get(index, x) for index, x in enumerate(found)]
        verdict = within_bounds(problem, network, bounds, point)
        assert verdict is not False, point
        decided &= verdict is True
    return decided


def assert_rounding(path, network, box, roundings, rng):
    """onnxruntime, as it runs by default, against the exact network."""
    if network.dtype == "float64" and any(x.activation == "softplus" for x in network.layers):
        return
    lo, hi = np.sort(box.inner, axis=1).T
    points = rng.uniform(lo, hi, (3, len(lo))).astype(network.dtype)
    points = points[((box.inner[:, 0] <= points) & (points <= box.inner[:, 1])).all(axis=1)]
    (values,) = onnxruntime.InferenceSession(path).run(None, {"input": points})
    for point, row in zip(points.tolist(), values.tolist(), strict=True):

        def strayed(point=point, row=row):
            return [exact - y for exact, y in zip(output_balls(network, point), row, strict=True)]

        assert oracle.encloses([(-r, r) for r in roundings], strayed) is not False, point


def damaged(network, rng):
    """One weight is off, by anything from a rounding to itself."""
    layers, index = list(network.layers), rng.integers(len(network.layers))
    weight = layers[index].weight.copy()
    weight.flat[rng.choice([*np.flatnonzero(weight), 0])] *= 1 + 10 ** rng.uniform(-7, 0)
    layers[index] = Layer(weight, layers[index].bias, layers[index].activation)
    return Network(layers)


def figures(result, name="bound"):
    return [getattr(output, name) for output in result.outputs]


def follow(formulas, box, options, rng, path):
    """Returns whether the job was proved, and Arb could confirm every figure."""
    problem = Problem(formulas, box)
    with np.errstate(all="ignore"):
        values = problem(rng.uniform(*problem.box.outer.T, (200, len(box))))
        sizes = np.nan_to_num(np.ptp(values, axis=0) + 0.01 * np.abs(values).max(axis=0))
    tol = (sizes.clip(1e-3, 1e30) * 10 ** rng.uniform(-2.5, -1)).tolist()
    try:
        result = epsnet.approximate(formulas, box, **{"tol": tol, "max_units": 3000} | options)
    except epsnet.InputError:
        return False
    except epsnet.OutOfReachError as error:
        # The best attempt misses the tolerance, but its bound is a proved one all the same.
        if error.best is not None:
            assert_true(problem, error.best.network, figures(error.best), rng)
        return False
    network = result.network
    decided = assert_true(problem, network, figures(result), rng)

    result.save(path)
    assert_rounding(path, network, problem.box, figures(result, "rounding"), rng)
    loaded = epsnet.load(path)
    assert loaded.network == network and loaded.status == "proved"
    assert figures(loaded) == pytest.approx(figures(result), rel=1e-9, abs=0)
    assert figures(epsnet.check(path)) == figures(result)

    wrong = damaged(network, rng)
    path.write_bytes(to_bytes(wrong, read_chain(path)[1]))
    for accept in (epsnet.load, epsnet.check):
        with suppress(epsnet.ProofError):
            assert_true(problem, wrong, figures(accept(path)), rng)
    found = epsnet.certify(wrong, formulas, box, gap=0.2, timeout=0.02, workers=1)
    assert_true(problem, wrong, figures(found), rng)
    return decided


BATCHES = [
    pytest.param(kind, range(start, start + min(count, 16)), id=f"{kind.__name__}-{start}")
    for kind, count in KINDS.items()
    for start in range(0, oracle.cases(count), min(count, 16))
]


@pytest.mark.parametrize("kind, seeds", BATCHES)
def test_no_point_breaks_a_bound_on_the_way_of_a_formula(kind, seeds, tmp_path):
    proved = []
    for seed in seeds:
        job, rng = kind(seed), np.random.default_rng(seed)
        try:
            proved.append(follow(*job, rng, tmp_path / f"{seed}.onnx"))
        except Exception as error:
            raise AssertionError(f"seed {seed}: {job}") from error
    # Refusing everything would break no bound either. Short batches can be unlucky.
    assert 2 * sum(proved) >= len(seeds) or (seeds.start > 0 and len(seeds) < 16)


@pytest.mark.parametrize("batch", range(oracle.cases(1)))
def test_no_point_breaks_a_bound_on_the_way_of_a_network(batch, tmp_path):
    decided, path = [], tmp_path / "theirs.onnx"
    for seed in range(16 * batch, 16 * (batch + 1)):
        (formulas, box, dtype), rng = random_job(seed), np.random.default_rng(seed)
        activation = random.Random(seed).choice(["relu", "relu", "tanh", "sigmoid", "softplus"])
        widths = [len(box), *rng.integers(2, 9, 2), len(formulas)]
        network = random_network(widths, [activation, activation, None], dtype, seed)
        path.write_bytes(to_bytes(network, {}))
        with suppress(epsnet.DomainError):
            found = epsnet.certify(path, formulas, box, timeout=0.05, workers=1)
            problem = Problem(formulas, box)
            decided.append(assert_true(problem, network, figures(found), rng))
            assert_rounding(path, network, problem.box, figures(found, "rounding"), rng)
            assert found.attained <= found.bound
    assert sum(decided) >= 8

"""A saved program, compiled under the undefined-behaviour sanitiser and compared with Arb."""

import subprocess
from fractions import Fraction
from pathlib import Path

import numpy as np
import oracle
from flint import arb

GCC = "gcc -std=c99 -pedantic -Wall -Wextra -Wconversion -Wshadow -Werror -O1 -ffp-contract=off"
CHECKED = "-fsanitize=undefined,float-cast-overflow,bounds-strict -fno-sanitize-recover=all"
TYPES = {"int32": "int32_t", "float32": "float", "float64": "double"}
DRIVER = """#include <stdio.h>
#include "f.h"
int main(void) {
    REAL x[f_INPUTS], y[f_OUTPUTS];
    while (fread(x, sizeof x, 1, stdin) == 1) { f(x, y); fwrite(y, sizeof y, 1, stdout); }
    return 0;
}
"""


def compiled(result, folder):
    """Return a function that runs the C on rows of inputs."""
    result.save(Path(folder, "f.c"))
    Path(folder, "main.c").write_text(DRIVER)
    line = f"{GCC} {CHECKED} -DREAL={TYPES[result.dtype]} main.c f.c -o main"
    subprocess.run(line.split(), cwd=folder, check=True)

    def run(rows):
        sent = np.asarray(rows, result.dtype).tobytes()
        received = subprocess.check_output(Path(folder, "main"), input=sent)
        return np.frombuffer(received, result.dtype).reshape(len(rows), -1)

    return run


def assert_within_figures(result, points, outputs):
    """`outputs` are what the C wrote for inputs that stand for these real points."""
    problem = result._record.problem
    limits = [Fraction(each.bound) + Fraction(each.rounding) for each in result.outputs]
    limits = [(-x, x) for x in np.nextafter(np.array(limits, float), 0).tolist()]
    values = np.ldexp(outputs.astype(float), np.negative(result.output_shifts))
    verdicts = []
    for point, row in zip(points.tolist(), values.tolist(), strict=True):

        def errors(point=point, row=row):
            pairs = zip(problem.written, row, strict=True)
            return [oracle.value(formula, list(map(arb, point))) - y for formula, y in pairs]

        verdicts.append(oracle.encloses(limits, errors, oracle.PRECISIONS[:2]))
        assert verdicts[-1] is not False, point
    assert any(verdicts)


def assert_keeps_its_promise(result, folder, seed=0):
    """On the worst of many points, with codes that are as far off as is allowed."""
    rng, run, problem = (
        np.random.default_rng(seed),
        compiled(result, folder),
        result._record.problem,
    )
    lo, hi = problem.box.inner.T
    points = (lo + (hi - lo) * rng.uniform(-0.05, 1.05, (20_000, len(lo)))).clip(lo, hi)
    if result.dtype == "int32":
        scaled = np.ldexp(points, result.input_shifts)
        inputs = np.where(rng.random(points.shape) < 0.5, np.floor(scaled), np.ceil(scaled))
        wild = rng.choice([-(2**31), 2**31 - 1, -1, 0, 2**30], (50, len(lo)))
    else:
        points = inputs = points.astype(result.dtype).astype(float)
        wild = rng.choice([np.nan, np.inf, -np.inf, 3e38, 0], (50, len(lo)))
    for rows in (wild, inputs):
        outputs = run(rows)
        assert np.array_equal(outputs, result.run(rows), equal_nan=True)
    with np.errstate(all="ignore"):
        errors = abs(np.ldexp(outputs, np.negative(result.output_shifts)) - problem(points))
    is_inside = ((lo <= points) & (points <= hi)).all(axis=1)
    worst = np.argsort(np.nan_to_num(errors) * is_inside[:, None], axis=0)[-10:].ravel()
    worst = worst[is_inside[worst]]
    if len(worst):
        assert_within_figures(result, points[worst], outputs[worst])

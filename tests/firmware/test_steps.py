"""Random steps that no builder would make: their C stays as near to their maps as is stated."""

import random
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from compiled import CHECKED, DRIVER, TYPES

from epsnet import ProofError
from epsnet.api.firmware.running import run_program
from epsnet.certificate.programs.codes import check_program, region_starts
from epsnet.certificate.programs.meaning import Curve, line_of
from epsnet.certificate.programs.steps import MOST, Lookup, Program, Read, Sum, Term
from epsnet.exporters.c.program import write_code


def code(rng, bits):
    return rng.choice([-1, 1]) * rng.choice([2**bits - 1, rng.randrange(2**bits)])


def random_sum(rng):
    shifts = rng.choice([0, rng.randrange(32)]), rng.choice([0, rng.randrange(63)])
    factor = code(rng, rng.randint(1, 31))
    return Sum((Term(1, factor, *shifts, rng.random() < 0.5),), code(rng, rng.randrange(32)))


def random_lookup(rng, dtype):
    is_integer = dtype == "int32"

    def number(bits):
        return code(rng, bits) if is_integer else float(np.dtype(dtype).type(code(rng, bits) / 7))

    size, bits = rng.randint(1, 30), rng.randint(1, 31)
    lift, base = rng.choice([0, rng.randrange(9)]) * is_integer, number(rng.randrange(32))
    regions = [(size - rng.randrange(4), rng.randint(1, 5)) for _ in range(rng.randint(1, 3))]
    count, start = sum(count for _, count in regions), code(rng, min(size + 2, 31))
    end = start + int(sum(count * 2**exponent for exponent, count in regions))
    values = [base + number(bits) for _ in range(count + 1)]
    return Lookup(
        1,
        -(-start >> lift),
        end >> lift,
        start,
        tuple(regions),
        tuple(values if is_integer else np.array(values, dtype).tolist()),
        tuple(number(bits) for _ in range(count * rng.randrange(2))),
        lift=lift,
        bits=rng.randint(1, 30),
        is_wide=rng.random() < 0.5,
    )


def random_program(rng, dtype):
    read, steps = Read(0, -MOST, MOST) if dtype == "int32" else Read(), []
    while len(steps) < 40:
        is_sum = dtype == "int32" and len(steps) < 12
        step = random_sum(rng) if is_sum else random_lookup(rng, dtype)
        try:
            check_program(Program(dtype, 1, (read, step), (2,)))
        except ProofError:
            continue
        steps.append(step)
    return Program(dtype, 1, (read, *steps), tuple(range(2, 42)))


def hard_inputs(rng, step, dtype):
    if isinstance(step, Sum):
        return [-MOST, MOST, *(code(rng, rng.randrange(32)) for _ in range(20))]
    knots = [float(start / 2**step.lift) for start in region_starts(step)]
    points = np.array([*knots, *(rng.uniform(knots[0], knots[-1]) for _ in range(10))])
    if dtype == "int32":
        return [-MOST, MOST, *np.add.outer(points.round(), [-1, 0, 1]).clip(-MOST, MOST).flat]
    points = points.astype(dtype)
    return [*points, *np.nextafter(points, -np.inf), *np.nextafter(points, np.inf)]


def map_and_distance(program, wire, x):
    step = program.steps[wire - 1]
    if isinstance(step, Sum):
        line = line_of(program, wire, step)
        return Fraction(line.weights[1]) * x + Fraction(line.bias), line.slack
    curve = Curve(program, step)
    x = min(max(x, curve.first), curve.last)
    piece = next(piece for piece in reversed(curve.pieces) if piece.knot <= x)
    a, b = max(piece.knot, curve.first), min(piece.knot + piece.width, curve.last)
    cell = curve.cells([a - 1, a, b, b + 1] if a < b else [a - 2, curve.first, b, b + 1])[1]
    return piece.ranges(x, x)[0][0], cell.rounding


@pytest.mark.parametrize("dtype", TYPES)
def test_each_step_stays_near_its_map(dtype, tmp_path):
    rng = random.Random(0)
    program = random_program(rng, dtype)
    for name, text in zip(("f.c", "f.h"), write_code(program, "f"), strict=False):
        (tmp_path / name).write_text(text)
    (tmp_path / "main.c").write_text(DRIVER)
    line = f"gcc -std=c99 {CHECKED} -DREAL={TYPES[dtype]} main.c f.c -o main"
    subprocess.run(line.split(), cwd=tmp_path, check=True)
    codes = check_program(program)
    for column, wire in enumerate(program.outputs):
        inputs = np.array(hard_inputs(rng, program.steps[wire - 1], dtype), dtype)
        received = subprocess.check_output(tmp_path / "main", input=inputs.tobytes())
        outputs = np.frombuffer(received, dtype).reshape(len(inputs), -1)
        assert np.array_equal(outputs, run_program(program, inputs[:, None]))
        for x, y in zip(inputs.tolist(), outputs[:, column].tolist(), strict=True):
            value, distance = map_and_distance(program, wire, Fraction(x))
            assert abs(Fraction(y) - value) <= distance
            assert not codes or codes[wire][0] <= y <= codes[wire][1]


@pytest.mark.parametrize(
    "step",
    [
        Sum((Term(1, 3, after=64, is_wide=True),), 0),
        Sum((Term(1, 3, after=-1),), 0),
        Sum((Term(1, 3),), 0, shift=-2000),
    ],
)
def test_a_builder_has_the_limits_of_a_file(step):
    with pytest.raises(ProofError, match="out of range"):
        check_program(Program("int32", 1, (Read(0, 0, 9), step), (2,)))

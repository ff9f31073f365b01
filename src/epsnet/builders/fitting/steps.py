"""Many small training steps of a ReLU network in one call, in float32.

A matrix is a flat array whose rows are padded with zeros to a multiple of `LANES`, and which has
room for as many rows. Each array below has one such matrix for each layer.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from epsnet.enclose.interval import Ints
from epsnet.kernels.jit import inner, kernel

Singles = NDArray[np.float32]
LANES = 16
#: Only AVX-512 has the registers for eight rows of sums.
_ROWS = 8 if binding.get_host_cpu_features().get("avx512f") else 4
#: What each step keeps of the gradient's mean, and of its mean square.
_MOMENTUM, MEMORY = 0.95, 0.99


class State(NamedTuple):
    #: With a row for each input and then the biases, and a column for each unit.
    weights: Singles
    #: The running mean and mean square of the gradient, in the bases below.
    means: Singles
    squares: Singles
    #: Orthogonal bases for the inputs and for the units, and the transpose of the second.
    lefts: Singles
    rights: Singles
    unrights: Singles
    #: The sums of G @ G.T and of G.T @ G over the gradients G.
    left_sums: Singles
    right_sums: Singles
    #: Scratch: what each layer reads, and four spare matrices.
    values: Singles
    spare: Singles


def _emit_tile(context: Any, builder: Any, signature: Any, args: Any) -> None:
    out, left, right = (
        builder.gep(context.make_array(signature.args[i])(context, builder, args[i]).data, [at])
        for i, at in ((0, args[1]), (2, args[3]), (6, args[7]))
    )
    down, along, stride, count = args[4], args[5], args[8], args[9]
    vector = ir.VectorType(ir.FloatType(), LANES)
    fused = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f32"
    )

    def row(base: Any, number: Any, step: Any) -> Any:
        return builder.gep(base, [builder.mul(number, step)])

    sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(_ROWS)]
    with cgutils.for_range(builder, count) as loop:
        wide = builder.bitcast(row(right, loop.index, stride), vector.as_pointer())
        terms, column = builder.load(wide, align=4), row(left, loop.index, along)
        for r, total in enumerate(sums):
            factor = builder.load(row(column, count.type(r), down))
            first = builder.insert_element(vector(None), factor, ir.IntType(32)(0))
            each = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
            builder.store(builder.call(fused, [each, terms, builder.load(total)]), total)
    for r, total in enumerate(sums):
        wide = builder.bitcast(row(out, count.type(r), stride), vector.as_pointer())
        builder.store(builder.load(total), wide, align=4)


def _type_tile(
    context: Any, out: Any, out_at: Any, left: Any, left_at: Any, down: Any, along: Any,
    right: Any, right_at: Any, stride: Any, count: Any,
) -> Any:  # fmt: skip
    at = types.int64
    return types.void(out, at, left, at, at, at, right, at, at, at), _emit_tile


#: Compilers do not keep a tile of sums in registers by themselves.
_tile: Any = intrinsic(_type_tile)


@inner
def _padded(size: int) -> int:
    return (size + LANES) // LANES * LANES


@inner
def _multiply(
    out: Singles, left: Singles, down: int, along: int, right: Singles,
    rows: int, count: int, stride: int,
) -> None:  # fmt: skip
    """Entry (r, j) of `left` is at r*down + j*along. The other two have rows of `stride`."""
    for r in range(0, rows, _ROWS):
        for c in range(0, stride, LANES):
            _tile(out, r * stride + c, left, r * down, down, along, right, c, stride, count)


@inner
def _transpose(out: Singles, given: Singles, rows: int, columns: int, long: int, wide: int) -> None:
    for i in range(long * wide):
        out[i] = 0
    for r in range(rows):
        for c in range(columns):
            out[c * long + r] = given[r * wide + c]


@inner
def _add(total: Singles, part: Singles, count: int) -> None:
    for i in range(count):
        total[i] += part[i]


@inner
def _forward(state: State, sizes: Ints, table: Singles, rows: Ints) -> None:
    first, long = state.values[0], _padded(sizes[0])
    for b in range(len(rows)):
        for j in range(sizes[0]):
            first[b * long + j] = table[rows[b], j]
    for k in range(len(sizes) - 1):
        read, sums = state.values[k], state.values[k + 1]
        long, wide = _padded(sizes[k]), _padded(sizes[k + 1])
        for b in range(len(rows)):
            read[b * long + sizes[k]] = 1
        _multiply(sums, read, long, 1, state.weights[k], len(rows), sizes[k] + 1, wide)
        if k < len(sizes) - 2:
            for i in range(len(rows) * wide):
                sums[i] = sums[i] if sums[i] > 0 else np.float32(0)


@kernel
def measure(state: State, sizes: Ints, table: Singles, rows: Ints, errors: Singles) -> None:
    """Find the largest weighted error at each of `rows`, which has a row for each batch.

    A row of `table` holds the inputs, then the outputs, then their weights.
    """
    inputs, outputs, found = sizes[0], sizes[-1], state.values[len(sizes) - 1]
    wide = _padded(outputs)
    for batch in range(len(rows)):
        _forward(state, sizes, table, rows[batch])
        for b in range(rows.shape[1]):
            at, worst = rows[batch, b], np.float32(0)
            for j in range(outputs):
                gap = found[b * wide + j] - table[at, inputs + j]
                size = abs(gap * table[at, inputs + outputs + j])
                worst = worst if size <= worst else size
            errors[at] = worst


@inner
def _blame(state: State, sizes: Ints, table: Singles, rows: Ints, power: int) -> None:
    """Replace the outputs by the loss's slopes in them, scaled to a length of about 1."""
    inputs, outputs, found = sizes[0], sizes[-1], state.values[len(sizes) - 1]
    wide, total = _padded(outputs), 1e-30
    for b in range(len(rows)):
        for j in range(outputs):
            weight = table[rows[b], inputs + outputs + j]
            force = (found[b * wide + j] - table[rows[b], inputs + j]) * weight
            size = abs(force)
            for _ in range(power - 2):
                force *= size
            total += np.float64(force) * force
            found[b * wide + j] = force * weight
    scale = np.float32(1 / np.sqrt(total))
    for i in range(len(rows) * wide):
        found[i] *= scale


@inner
def _move(state: State, k: int, reads: int, units: int, rate: float) -> None:
    """Take a step of Adam in the layer's bases, from the gradient in the first spare matrix."""
    long, wide = _padded(reads - 1), _padded(units)
    gradient, a, b = state.spare[0], state.spare[1], state.spare[2]
    _multiply(a, state.lefts[k], 1, long, gradient, reads, reads, wide)
    _multiply(b, a, wide, 1, state.rights[k], reads, units, wide)
    means, squares = state.means[k], state.squares[k]
    step, quick, slow = np.float32(-rate), np.float32(1 - _MOMENTUM), np.float32(1 - MEMORY)
    tiny = np.float32(1e-12)
    for i in range(reads * wide):
        # The two small terms keep an idle weight's means from becoming subnormal, which is slow.
        means[i] += quick * (b[i] - means[i] + tiny * tiny)
        squares[i] += slow * (b[i] * b[i] - squares[i] + tiny)
        b[i] = step * means[i] / np.sqrt(squares[i])
    _multiply(a, state.lefts[k], long, 1, b, reads, reads, wide)
    _multiply(b, a, wide, 1, state.unrights[k], reads, units, wide)
    _add(state.weights[k], b, reads * wide)
    _multiply(a, gradient, 1, wide, gradient, units, reads, wide)
    _add(state.right_sums[k], a, units * wide)
    _transpose(b, gradient, reads, units, long, wide)
    _multiply(a, gradient, wide, 1, b, reads, units, long)
    _add(state.left_sums[k], a, reads * long)


@kernel
def descend(state: State, sizes: Ints, table: Singles, rows: Ints, rate: float, power: int) -> None:
    """Take a step for each batch of `rows`, to lower the mean of this power of the error."""
    count, back = rows.shape[1], state.spare[3]
    for batch in range(len(rows)):
        _forward(state, sizes, table, rows[batch])
        _blame(state, sizes, table, rows[batch], power)
        for k in range(len(sizes) - 2, -1, -1):
            read, blames = state.values[k], state.values[k + 1]
            long, wide = _padded(sizes[k]), _padded(sizes[k + 1])
            _multiply(state.spare[0], read, 1, long, blames, sizes[k] + 1, count, wide)
            if k:
                _transpose(state.spare[1], state.weights[k], sizes[k], sizes[k + 1], long, wide)
                _multiply(back, blames, wide, 1, state.spare[1], count, sizes[k + 1], long)
                for i in range(count * long):
                    blame = back[i]
                    read[i] = blame if read[i] > 0 else np.float32(0)
            _move(state, k, sizes[k] + 1, sizes[k + 1], rate)

"""Running a program in NumPy, step for step as its C does."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from epsnet.certificate.programs.codes import region_starts
from epsnet.certificate.programs.steps import Lookup, Program, Read


def _look_up(step: Lookup, source: NDArray[Any]) -> NDArray[Any]:
    kind, (exponents, counts) = source.dtype, np.array(step.regions).T
    starts = np.array([float(start) for start in region_starts(step)[:-1]]).astype(kind)
    values = np.array([*step.values, step.values[-1]], kind)
    bulges = np.array([*step.bulges, 0] if step.bulges else np.zeros(len(values)), kind)
    t = np.where(source > step.first, source, step.first).clip(None, step.last) * kind.type(
        1 << step.lift
    )
    r = np.searchsorted(starts, t, "right") - 1
    if kind == np.int64:
        whole, rest = np.divmod(t - starts[r], 1 << exponents[r])
        f, i = (rest << step.bits) >> exponents[r], (np.cumsum(counts) - counts)[r] + whole
        rise = values[i + 1] - values[i] + ((bulges[i] * ((1 << step.bits) - f)) >> step.bits)
        return np.asarray(values[i] + ((rise * f) >> step.bits))
    f, whole = np.modf(np.ldexp(t - starts[r], -exponents[r]))
    i = (np.cumsum(counts) - counts)[r] + whole.astype(int)
    return np.asarray(values[i] + f * (values[i + 1] - values[i] + bulges[i] * (1 - f)))


def run_program(program: Program, inputs: NDArray[Any]) -> NDArray[Any]:
    """Shape (n, inputs) gives (n, outputs). In integers both hold codes."""
    kind = np.dtype(np.int64 if program.is_integer else program.arithmetic)
    wires = list(inputs.astype(kind).T)
    for step in program.steps:
        if isinstance(step, Lookup):
            wires.append(_look_up(step, wires[step.source]))
        elif isinstance(step, Read):
            x = wires[len(wires) - program.inputs]
            wires.append(x.clip(step.first, step.last) if program.is_integer else x)
        else:
            total = np.zeros(len(inputs), kind)
            for term in step.terms:
                x = wires[term.source]
                total += (
                    ((x >> term.before) * term.factor) >> term.after
                    if program.is_integer
                    else x * term.factor
                )
            wires.append(total + kind.type(step.constant))
    return np.stack([wires[wire] for wire in program.outputs], axis=1).astype(program.arithmetic)

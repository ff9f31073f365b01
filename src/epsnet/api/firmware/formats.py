"""The formats that a user fixes for a program's inputs and outputs."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from epsnet.builders.request import Formats, Request
from epsnet.certificate.programs.steps import MOST
from epsnet.errors import InputError
from epsnet.formula.problem import Problem

_MOST_SHIFT = 200


def _read_shift(option: str, given: Any) -> int | None:
    if given is None:
        return None
    found = re.fullmatch(r"\s*(?:[qQ](?:\d+\.)?)?([-+]?\d{1,3})\s*", str(given))
    if not found or abs(int(found[1])) > _MOST_SHIFT:
        raise InputError(
            f"{option} counts the bits after the binary point, as in 0 for a count, or 16 or "
            f"Q16.16. It cannot be {given!r:.40}."
        )
    return int(found[1])


def _read_shifts(option: str, given: Any, names: Sequence[Any]) -> tuple[int | None, ...]:
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in names]:
            raise InputError(
                f"{option} names {unknown[0]!r:.40}, but there are only "
                f"{', '.join(map(str, names))}."
            )
        given = [given.get(name) for name in names]
    given = given.tolist() if isinstance(given, np.ndarray) else given
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if len(listed) not in (1, len(names)):
        raise InputError(
            f"{option} has {len(listed)} values for {len(names)}. Give one, or one each."
        )
    return tuple(_read_shift(option, each) for each in listed * (len(names) // len(listed)))


def read_formats(problem: Problem, request: Request, inputs: Any, outputs: Any) -> Formats:
    """Refuse a format that cannot hold its range, or whose steps are too coarse."""
    box = problem.box
    formats = Formats(
        _read_shifts("input_shifts", inputs, box.names),
        _read_shifts("output_shifts", outputs, range(len(problem.formulas))),
    )
    for name, (lo, hi), shift in zip(box.names, box.outer.tolist(), formats.inputs, strict=True):
        if shift is not None:
            _require_room(f"The range of {name}", max(-lo, hi), shift)
            if math.ceil(math.ldexp(lo, shift)) > math.ldexp(hi, shift):
                raise InputError(
                    f"With a shift of {shift}, no code lies in the range of {name}. Raise it."
                )
    spill = np.random.default_rng(0).uniform(-0.3, 1.3, (2000, len(box))).clip(0, 1)
    with np.errstate(all="ignore"):
        values = np.abs(problem(box.outer[:, 0] + spill * np.ptp(box.outer, axis=1)))
    sizes = np.where(np.isfinite(values) & (not problem.given), values, 0).max(axis=0)
    for output, shift in enumerate(formats.outputs):
        if shift is not None:
            _require_room(f"Output {output}", float(sizes[output]), shift)
            if 2.0**-shift > 1.7 * (tol := request.tolerances[output]) and not request.rtols:
                raise InputError(
                    f"With a shift of {shift}, output {output} moves in steps of "
                    f"{2.0**-shift:.3g}, which is too coarse for tol {tol:g}. "
                    f"Use {math.ceil(-math.log2(tol))} or more."
                )
    return formats


def _require_room(subject: str, size: float, shift: int) -> None:
    if size > math.ldexp(MOST, -shift):
        raise InputError(
            f"{subject} reaches {size:.4g}, but with a shift of {shift} a 32-bit code holds "
            f"at most {math.ldexp(MOST, -shift):.4g}. "
            f"Use a shift of {31 - math.frexp(size)[1]} or less."
        )

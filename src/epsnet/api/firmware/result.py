"""A program for a small processor, together with its problem and its proved figures."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from epsnet.api.arguments.options import read_path
from epsnet.api.arguments.points import nearest_ends
from epsnet.api.firmware.files import check_destination, contents_of
from epsnet.api.firmware.running import run_program
from epsnet.api.results.domain import domain_rows, limits_of
from epsnet.api.results.output import Output, Status, outputs_of
from epsnet.api.results.summary import figure_rows, verdict
from epsnet.certificate.programs.steps import MOST, Read
from epsnet.certificate.proved import ProvedProgram
from epsnet.certificate.record import Record
from epsnet.errors import InputError
from epsnet.exporters.c.costs import costs_of
from epsnet.files import FilePath, write_atomically
from epsnet.network.network import as_points
from epsnet.report.figures import format_bound
from epsnet.report.text import aligned, aligned_and_shortened, on_domain


@dataclass(frozen=True, eq=False, repr=False)
class Firmware:
    """C that looks a formula up in tables, with a proof of its worst error.

    `approximate` makes these for `use="fixed"` and `use="c"`, and `load` from a saved C file.
    Each output of the C, as it is written, is within `bound + rounding` of its formula.
    """

    _proved: ProvedProgram
    _tolerances: tuple[float, ...]

    def __post_init__(self) -> None:
        if not isinstance(self._proved, ProvedProgram):
            raise TypeError("A Firmware is made by approximate or load, from a proof.")

    @cached_property
    def _record(self) -> Record:
        claims = self._proved.claims
        # Shares say nothing of other tolerances than those that they were proved for.
        tolerances, rtols = (
            zip(*claims.allowances, strict=True) if claims.allowances else (self._tolerances, ())
        )
        return Record(self._proved.target, tolerances, claims, rtols, method="tables")

    @cached_property
    def outputs(self) -> tuple[Output, ...]:
        return outputs_of(self._record)

    @property
    def status(self) -> Status:
        return "proved" if all(x.status == "proved" for x in self.outputs) else "undecided"

    @property
    def bound(self) -> float:
        return max(output.bound for output in self.outputs)

    @property
    def rounding(self) -> float:
        return max(output.rounding for output in self.outputs)

    @property
    def tol(self) -> float:
        return max(output.tol for output in self.outputs)

    @property
    def rtol(self) -> float:
        return max(output.rtol for output in self.outputs)

    @property
    def formulas(self) -> tuple[str, ...]:
        return self._proved.target.formulas

    @property
    def box(self) -> Mapping[str, tuple[float, float]]:
        box = self._proved.target.box
        return MappingProxyType(
            dict(zip(box.names, map(tuple, nearest_ends(box).tolist()), strict=True))
        )

    @property
    def given(self) -> tuple[str, ...]:
        return self._proved.target.given

    @property
    def dtype(self) -> str:
        """The type of the inputs and outputs: "int32", "float32" or "float64"."""
        return self._proved.program.arithmetic

    @property
    def input_shifts(self) -> tuple[int, ...]:
        """Input i stands for x[i] * 2**-input_shifts[i]. In floats they are 0."""
        program = self._proved.program
        return tuple(step.shift for step in program.steps[: program.inputs])

    @property
    def output_shifts(self) -> tuple[int, ...]:
        return tuple(map(self._proved.program.shift_of, self._proved.program.outputs))

    @property
    def flash_bytes(self) -> int:
        """The bytes of its tables, and an estimate of its code on a Cortex-M0+."""
        return costs_of(self._proved.program).flash_bytes

    @property
    def operations(self) -> int:
        """About the most arithmetic operations, comparisons and loads that one call makes."""
        return costs_of(self._proved.program).operations

    def run(self, x: ArrayLike) -> NDArray[Any]:
        """Return what the C writes to y, for each row of `x`. In integers, both are codes."""
        rows, shape = as_points(x, len(self.box))
        if self.dtype == "int32" and not (rows == rows.clip(-MOST - 1, MOST).round()).all():
            raise InputError(
                "Codes are whole numbers of 32 bits. For real inputs, call the result itself."
            )
        with np.errstate(all="ignore"):
            return run_program(self._proved.program, rows).reshape(*shape, len(self.outputs))

    def __call__(self, points: ArrayLike) -> Any:
        """Run it on real points of shape (..., inputs), each taken to the nearest code."""
        rows, shape = as_points(points, len(self.box))
        if self.dtype == "int32":
            if np.isnan(rows).any():
                raise InputError("A point holds NaN, and no code stands for that.")
            with np.errstate(over="ignore"):
                rows = np.ldexp(rows, self.input_shifts).round().clip(-MOST, MOST)
        values = np.ldexp(self.run(rows).astype(float), np.negative(self.output_shifts))
        values = values.reshape(shape + values.shape[1:] * (values.shape[1] > 1))
        return values if values.ndim else float(values)

    def _rows(self) -> list[tuple[str, str]]:
        record, program, rows = self._record, self._proved.program, []
        for i, (name, (lo, hi)) in enumerate(record.problem.box.ranges.items()):
            unit = f", in steps of 2^{-self.input_shifts[i]}" * program.is_integer
            rows.append((f"x[{i}]", f"{name}, from {lo} to {hi}{unit}"))
            if program.is_integer and isinstance(step := program.steps[i], Read):
                exact = ", taken as exact" * step.is_exact
                rows.append(("codes", f"{step.first} to {step.last}{exact}"))
        rows += domain_rows(self.given, limits_of(record))
        for j, output in enumerate(self.outputs):
            rows.append((f"y[{j}]", output.formula))
            rows += [("steps", f"2^{-self.output_shifts[j]}")] * program.is_integer
            rows += figure_rows(output, self.dtype)
        return [
            *rows,
            ("flash", f"about {self.flash_bytes:,} bytes"),
            ("operations", f"about {self.operations:,}"),
        ]

    def _notes(self) -> list[str]:
        program = self._proved.program
        lines = [
            f"Written by epsnet. The figures are proved {on_domain(self.given)}.",
            "",
            *aligned(self._rows()),
        ]
        lines += ["", "Each output is within bound + rounding of its formula."]
        reads = enumerate(program.steps[: program.inputs])
        if near := [f"x[{i}]" for i, step in reads if isinstance(step, Read) and not step.is_exact]:
            lines.append(
                f"That holds also if {' or '.join(near)} is up to one step from the real input."
            )
        if program.is_integer:
            lines.append("Inputs saturate at the ends of their codes, and no step ever overflows.")
        return [*lines, "`epsnet check` proves this file again, from the .proof.json beside it."]

    def save(self, path: FilePath) -> tuple[str, ...]:
        """Write NAME.c, NAME.h and NAME.proof.json, and return their paths."""
        check_destination(name := read_path(path))
        contents = contents_of(name, self._proved.program, self._record, self._notes())
        write_atomically(contents)
        return tuple(contents)

    def __str__(self) -> str:
        return "\n".join([verdict(self._record), *aligned_and_shortened(self._rows())])

    def __repr__(self) -> str:
        return (
            f"<Firmware {self.status}: bound {format_bound(self.bound)}, rounding "
            f"{format_bound(self.rounding)} in {self.dtype}, about {self.flash_bytes:,} bytes>"
        )

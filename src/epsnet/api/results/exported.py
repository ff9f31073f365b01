"""What an export wrote, and what is proved of it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from epsnet.api.results.domain import domain_rows
from epsnet.report.figures import format_bound, format_given
from epsnet.report.text import MOST_OUTPUTS, aligned, aligned_and_shortened, left_out


@dataclass(frozen=True)
class ExportedOutput:
    """One output's figures. Each is None if there is no box, or no formula, to prove it with."""

    formula: str | None
    #: |formula - written form| in exact arithmetic. It includes `change`.
    bound: float | None
    #: |original network - written form| in exact arithmetic.
    change: float | None
    #: What running the written form in its dtype can add.
    rounding: float | None
    #: The tolerances that the network was built for, and whether this form is proved to meet them.
    tol: float | None = None
    rtol: float = 0.0
    meets_tol: bool | None = None

    def rows(self, dtype: str) -> list[tuple[str, str]]:
        rows = []
        if self.formula is not None and self.bound is not None:
            rows += [("formula", self.formula), ("bound", format_bound(self.bound))]
        if self.change is not None:
            rows.append(("change", format_bound(self.change)))
        if self.rounding is not None:
            overflow = "" if math.isfinite(self.rounding) else " (it may overflow)"
            rows.append(("rounding", f"{format_bound(self.rounding)} in {dtype}{overflow}"))
        if self.tol is not None:
            relative = f" + {format_given(self.rtol)}*|f|" if self.rtol else ""
            verdict = "met" if self.meets_tol else "NOT proved for this form"
            rows.append(("tol", f"{format_given(self.tol)}{relative} ({verdict})"))
        return rows


@dataclass(frozen=True)
class ExportedProgram:
    """What an LP or MPS file holds."""

    #: The names of their columns.
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    binaries: int
    sos2_sets: int
    encloses: bool
    #: For each output: "min", "max" or None.
    directions: tuple[str | None, ...]

    def rows(self) -> list[tuple[str, str]]:
        sense = "maximise" if self.directions[0] == "max" else "minimise"
        return [
            ("holds", "every point of the formula's graph" if self.encloses else "the network"),
            ("inputs", ", ".join(self.inputs)),
            ("outputs", ", ".join(self.outputs)),
            ("objective", f"{sense} {self.outputs[0]}"),
            ("binaries", str(self.binaries)),
            *[("SOS2 sets", str(self.sos2_sets))] * bool(self.sos2_sets),
        ]

    def notes(self) -> list[str]:
        lines = [
            "Each decimal stands for the nearest float64. A solver's tolerances are not counted."
        ]
        if self.encloses:
            lines.append(
                "Every point of the formula's graph is feasible, and every feasible point is "
                "within twice the tolerance of it, or twice the bound if no tolerance is stated."
            )
        for name, direction in zip(self.outputs, self.directions, strict=True):
            if direction is not None:
                side, push = ("high", "down") if direction == "min" else ("low", "up")
                lines.append(f"{name} may be too {side} by any amount, so only push it {push}.")
        return lines


@dataclass(frozen=True, repr=False)
class Exported:
    """The files that `export` wrote. The figures are those of the worst output."""

    #: "c", "table", "torch", "onnx", "lp" or "mps".
    form: str
    files: tuple[str, ...]
    dtype: str
    #: Each variable's ends as they were written, or None.
    box: Mapping[str, tuple[str, str]] | None
    outputs: tuple[ExportedOutput, ...]
    #: The name of the C function, if there is one.
    function: str | None = None
    #: The bound holds only on the part of the box that meets these conditions.
    given: tuple[str, ...] = ()
    program: ExportedProgram | None = None

    @property
    def bound(self) -> float | None:
        return _worst([output.bound for output in self.outputs])

    @property
    def change(self) -> float | None:
        return _worst([output.change for output in self.outputs])

    @property
    def rounding(self) -> float | None:
        return _worst([output.rounding for output in self.outputs])

    def notes(self) -> list[str]:
        """The claims in full, for the head of a file."""
        if self.box is None:
            return ["Written by epsnet. No box was given, so no error bound is claimed."]
        region = "where this box meets the conditions" if self.given else "on this box"
        lines = [f"Written by epsnet. The figures are proved {region}, and nowhere else.", ""]
        program = self.program
        for index, (name, (lo, hi)) in enumerate(self.box.items()):
            label = program.inputs[index] if program else f"x[{index}]"
            lines.append(f"{label} is {name}, from {lo} to {hi}")
        lines += [f"given {text}" for text in self.given]
        for index, output in enumerate(self.outputs):
            label = program.outputs[index] if program else f"y[{index}]"
            lines += ["", label, *aligned(output.rows(self.dtype))]
        lines.append("")
        if self.bound is not None:
            lines.append("bound: the most that it differs from the formula, in exact arithmetic.")
        lines.append(
            "change: the most that it differs from the original network, in exact arithmetic."
        )
        if program:
            return lines + program.notes()
        return [
            *lines,
            f"rounding: the most that computing in {self.dtype}, rounding to nearest, can add.",
        ]

    def __str__(self) -> str:
        rows = [] if self.function is None else [("function", self.function)]
        if self.box is not None:
            rows.append(("box", ", ".join(f"{k}={lo}:{hi}" for k, (lo, hi) in self.box.items())))
        rows += domain_rows(self.given)
        rows += self.program.rows() if self.program else []
        for index, output in enumerate(self.outputs[:MOST_OUTPUTS]):
            if len(self.outputs) > 1 and output.change is not None:
                rows.append(("output", str(index)))
            rows += output.rows(self.dtype)
        rows += left_out(len(self.outputs))
        lines = aligned_and_shortened(rows)
        if any(output.meets_tol is False for output in self.outputs):
            lines.append("Warning: this form is not proved to meet the network's tolerance.")
        if self.box is None:
            moved = "" if self.change == 0 else "Coefficients were rounded. "
            lines.append(f"{moved}Give a box for proved bounds, and formulas for the error.")
        return "\n".join([f"Wrote {', '.join(self.files)}.", *lines])

    def __repr__(self) -> str:
        return f"<Exported {self.form} in {self.dtype}: {self.files[0]}>"


def _worst(figures: list[float | None]) -> float | None:
    return None if None in figures else max(figure or 0.0 for figure in figures)

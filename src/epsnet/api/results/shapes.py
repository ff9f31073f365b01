"""A shape's demands and the bounds on slopes, as words."""

from __future__ import annotations

from collections.abc import Sequence

from epsnet.api.results.output import Output, outputs_of
from epsnet.certificate.record import Record
from epsnet.formula.shape import Shape
from epsnet.report.figures import format_budget, format_given
from epsnet.report.text import MOST_OUTPUTS, shortened


def shape_words(shape: Shape | None) -> tuple[str, ...]:
    return () if shape is None else shape.words


def slope_rows(outputs: Sequence[Output]) -> list[tuple[str, str]]:
    """A row for each output and each of its tolerances, with those that are missed first."""
    found = []
    for index, output in enumerate(outputs):
        tolerances = dict.fromkeys(output.slope_tols.values())
        for tol in tolerances:
            names = [name for name, own in output.slope_tols.items() if own == tol]
            bound = max(output.slope_bounds[name] for name in names)
            subject = f"of output {index} " * (len(outputs) > 1) + f"in {', '.join(names)}"
            verdict = "proved" if bound <= tol else "missed"
            figures = f"{format_budget(bound, 0.0, tol)[0]}, for slope_tol {format_given(tol)}"
            found.append((bound <= tol, f"off by at most {figures} ({verdict}), {subject}"))
    found.sort(key=lambda row: row[0])
    return [("slopes", text) for _, text in found[: 2 * MOST_OUTPUTS]]


def shape_rows(record: Record, widest: int) -> list[tuple[str, str]]:
    rows = slope_rows(outputs_of(record))
    if words := shape_words(record.shape):
        rows.append(("shape", f"{', '.join(words)} (proved)"))
    if record.shape is not None and record.shape.through:
        points = ", ".join(f"({x}, {y})" for x, y in record.shape.through)
        rows.append(("through", f"{shortened(points, widest)} (proved, to rounding level)"))
    return rows

"""A shape's demands as words."""

from __future__ import annotations

from epsnet.certificate.record import Record
from epsnet.formula.shape import Shape
from epsnet.report.text import shortened


def shape_words(shape: Shape | None) -> tuple[str, ...]:
    return () if shape is None else shape.words


def shape_rows(record: Record, widest: int) -> list[tuple[str, str]]:
    rows = []
    if words := shape_words(record.shape):
        rows.append(("shape", f"{', '.join(words)} (proved)"))
    if record.shape is not None and record.shape.through:
        points = ", ".join(f"({x}, {y})" for x, y in record.shape.through)
        rows.append(("through", f"{shortened(points, widest)} (proved, to rounding level)"))
    return rows

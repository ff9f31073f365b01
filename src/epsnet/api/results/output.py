"""One output's figures, as results show them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Literal

from epsnet.certificate.proved import is_within
from epsnet.certificate.record import Record
from epsnet.data.fit_record import MeasuredOutput

Status = Literal["proved", "undecided"]


@dataclass(frozen=True)
class Output:
    """One output's formula and figures."""

    formula: str
    bound: float
    rounding: float
    tol: float
    rtol: float = 0.0
    #: If any output has an rtol: a bound on (error + rounding) / (tol + rtol*|f|) on the box.
    share: float | None = None
    #: By variable, for those with a slope_tol: a bound on the partial derivative's error, and that.
    slope_bounds: dict[str, float] = field(default_factory=dict, hash=False, repr=False)
    slope_tols: dict[str, float] = field(default_factory=dict, hash=False, repr=False)

    @property
    def slope_bound(self) -> float | None:
        return largest(self.slope_bounds.values())

    @property
    def slope_tol(self) -> float | None:
        return largest(self.slope_tols.values())

    @property
    def status(self) -> Status:
        if self.share is None:
            within = is_within(self.bound, self.rounding, self.tol)
        else:
            within = self.share <= 1 and is_within(self.bound, self.rounding, None)
        follows = all(self.slope_bounds[name] <= tol for name, tol in self.slope_tols.items())
        return "proved" if within and follows else "undecided"

    def measured_by(self, measure: Callable[[], MeasuredOutput]) -> Output:
        """Also answer to the names of a fit's output, by measuring when one is read."""
        vars(self)["_measure"] = measure
        return self

    def __getattr__(self, name: str) -> Any:
        if name in MeasuredOutput._fields and "_measure" in vars(self):
            return getattr(vars(self)["_measure"](), name)
        raise AttributeError(f"'Output' object has no attribute {name!r}")

    def __reduce__(self) -> tuple[Any, ...]:
        return Output, astuple(self)


def outputs_of(record: Record) -> tuple[Output, ...]:
    """Only for a record that the prover or the checker has just proved."""
    proof = record.certificate
    columns = [record.problem.formulas, proof.bounds, proof.roundings, record.tolerances]
    relative = [record.rtols, proof.shares] if record.rtols else []
    outputs = tuple(Output(*row) for row in zip(*columns, *relative, strict=True))
    if proof.slopes is None:
        return outputs
    names, limited = record.problem.box.names, []
    for output, *rows in zip(outputs, proof.slopes.bounds, proof.slopes.tolerances, strict=True):
        figures = [row for row in zip(names, *rows, strict=True) if row[2] != math.inf]
        bounds, tols = {name: x for name, x, _ in figures}, {name: x for name, _, x in figures}
        limited.append(replace(output, slope_bounds=bounds, slope_tols=tols))
    return tuple(limited)


def largest(figures: Iterable[float | None]) -> float | None:
    return max((figure for figure in figures if figure is not None), default=None)

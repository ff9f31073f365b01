"""How small a ReLU network within a tolerance can be."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from epsnet.api.arguments import options
from epsnet.formula.problem import Problem, read_tolerances
from epsnet.report.figures import format_given
from epsnet.report.notebook import summary_html
from epsnet.report.text import aligned_and_shortened

if TYPE_CHECKING:
    from epsnet.prove.lower.least import LeastSize

#: The depths that a summary lists beside the one that was asked for.
SHOWN_DEPTHS = (1, 2, 3, 4, None)


@dataclass(frozen=True, repr=False)
class LowerBound:
    """What is proved of every ReLU network within the tolerance, whatever its weights."""

    #: The most layers with an activation, or None for no limit.
    depth: int | None
    _least: LeastSize
    _question: tuple[tuple[str, str], ...] = field(compare=False)
    #: The conditions that cut the domain out of the box.
    given: tuple[str, ...] = ()

    @property
    def pieces(self) -> int:
        """At any depth, there are at least this many linear pieces on a line through the box."""
        return self._least.pieces

    @property
    def units(self) -> int | None:
        """The least units at `depth`. None means that depth 0, an affine map, cannot do it."""
        return self.units_at(self.depth)

    @property
    def reason(self) -> str:
        """The proof of `units`, in one sentence."""
        return self._least.reason(self.depth)

    def units_at(self, depth: int | None) -> int | None:
        """Return what `units` would be at another depth, or at any depth if that is None."""
        depth = _read_depth(depth)
        units = self._least.units(depth)
        return None if depth == 0 and units else units

    def _repr_html_(self) -> str:
        return summary_html(repr(self))

    def __repr__(self) -> str:
        others = ", ".join(
            f"{self.units_at(depth):,} at {_depth_text(depth)}"
            for depth in SHOWN_DEPTHS
            if depth != self.depth
        )
        pieces = f"at least {self.pieces:,} on one line, at any depth"
        rows = [*self._question, ("pieces", pieces), ("units", others)]
        lines = aligned_and_shortened(rows)
        return "\n".join([self._verdict(), *lines, self.reason])

    def _verdict(self) -> str:
        if self.units is None:
            return "Proved: no network of depth 0 is within tol."
        if not self.units:
            return "No lower bound was found: an affine map may be within tol."
        return (
            f"Proved: a ReLU network of {_depth_text(self.depth)} needs at least "
            f"{self.units:,} unit{'s' * (self.units > 1)} to be within tol."
        )


def lower_bound(
    target: Any,
    box: Mapping[str, Any],
    tol: float | Sequence[float],
    *,
    depth: int | None = 1,
    rtol: float | Sequence[float] = 0,
    given: Any = None,
) -> LowerBound:
    """Prove how many units a ReLU network needs to be within tol + rtol*|f| on all of `box`.

    The bound holds for any real weights, with or without skip connections. It says nothing of
    other activations, and a network of that size need not exist.

    Args:
        target: As for `approximate`.
        box: Each variable's range, as in `{"x": (0, 1)}`.
        tol: The error allowed: one number, or one per output.
        depth: The most layers with an activation, or None for no limit.
        rtol: The error allowed beyond `tol`, as a share of |f|: one number, or one per output.
        given: One inequality or a list of them. The network need be within the tolerance only on
            the part of the box where they all hold.

    Raises:
        InputError: The input is malformed. A `DomainError` names a point where the target has
            no value.
    """
    problem = Problem(target, box, given=given)
    tolerances = read_tolerances(tol, len(problem.formulas))
    rtols = options.read_rtols(rtol, len(problem.formulas))
    depth = _read_depth(depth)

    # Imported late, so that bad input is refused without loading the search.
    from epsnet.api.arguments.reductions import least_size_of

    logging.getLogger("epsnet").info("Searching for witnesses")
    least = least_size_of(problem, tolerances, rtols, "normal")
    ends = problem.box.ranges.items()
    question = [
        ("formula", "; ".join(problem.formulas)),
        ("box", ", ".join(f"{name}={lo}:{hi}" for name, (lo, hi) in ends)),
        *(("given", text) for text in problem.given),
        ("tol", _listed(tolerances)),
        *([("rtol", _listed(rtols))] if any(rtols) else []),
    ]
    return LowerBound(depth, least, tuple(question), problem.given)


def _read_depth(depth: Any) -> int | None:
    return None if depth is None else options.read_count("depth", depth, 0)


def _depth_text(depth: int | None) -> str:
    return "any depth" if depth is None else f"depth {depth}"


def _listed(values: Sequence[float]) -> str:
    return ", ".join(map(format_given, values if len(set(values)) > 1 else values[:1]))

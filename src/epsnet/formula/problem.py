"""Formulas on a box, and the tolerance for each."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from epsnet.errors import InputError
from epsnet.formula import algebra
from epsnet.formula.box import Box
from epsnet.formula.expression import UNREAD, Expr, walk
from epsnet.formula.read.files.inlining import with_tables_inlined
from epsnet.formula.read.given import read_given
from epsnet.formula.read.parser import read_formula
from epsnet.formula.read.targets import formula_texts
from epsnet.formula.scales import with_scales_kept

if TYPE_CHECKING:
    from epsnet.enclose.interval import Floats

#: A formula that is at least 0 on the domain, and whether it is above 0 there.
Guard = tuple[Expr, bool]


class Problem:
    """One formula per output, on a box. The text is the authority, whatever the target was."""

    #: The domain is the part of the box where all these texts hold.
    given: tuple[str, ...] = ()
    #: Their inequalities, each as a formula that is at least 0 there, and whether it is above 0.
    limits: tuple[tuple[Expr, bool], ...] = ()
    #: A quicker way to sample the same values, for builders and plots. No proof calls it.
    sampler: Callable[[Floats], Floats] | None = None

    def __init__(
        self,
        target: Any,
        box: Mapping[str, Any],
        is_new: bool = True,
        given: Any = None,
        straight_only: bool = False,
    ) -> None:
        """`is_new` is False for formulas that come from a saved file.

        `straight_only` refuses a Python function that branches, or that must be traced as a copy.
        """
        self.box = Box(box)
        if given is not None:
            self.given, self.limits = read_given(
                given, self.box.names, is_new, self.box.outer if is_new else None
            )
        # A saved file has a list of texts, and reading it must run no kernel.
        is_text = isinstance(target, list) and all(isinstance(item, str) for item in target)
        ranges = None if is_text else self.box.outer
        texts = formula_texts(
            target, self.box.names, ranges, limits=self.limits, straight_only=straight_only
        )
        self.formulas = tuple(map(with_tables_inlined, texts) if is_new else texts)
        readings = [read_formula(text, self.box.names, is_new) for text in self.formulas]
        self._texts_are_format_1 = all(reading.is_format_1 for reading in readings)
        self.written = with_scales_kept([reading.graph for reading in readings], self.box)
        #: Normal forms, with fixed variables filled in.
        self.targets = algebra.normalise(self.written, dict(self.box.fixed))

    @property
    def is_format_1(self) -> bool:
        """Whether a file of format 1 can hold its text."""
        ends = (read_formula(end, ()) for pair in self.box.texts for end in pair)
        return self._texts_are_format_1 and not self.given and all(end.is_format_1 for end in ends)

    @property
    def needs_reduction(self) -> bool:
        """Whether it has conditions, or a node that no arithmetic reads."""
        return bool(self.limits) or any(x.op in UNREAD for x in walk(self.written))

    @property
    def guards(self) -> tuple[Guard, ...]:
        """The limits in normal form, with fixed variables filled in."""
        normal = algebra.normalise([formula for formula, _ in self.limits], dict(self.box.fixed))
        return tuple(zip(normal, (is_strict for _, is_strict in self.limits), strict=True))

    def with_formulas(self, written: Sequence[Expr]) -> Problem:
        """Return other formulas on the whole box. They keep these texts, for messages."""
        other = copy.copy(self)
        other.written, other.given, other.limits = list(written), (), ()
        other.sampler = None
        other.targets = algebra.normalise(written, dict(self.box.fixed))
        return other

    def __call__(self, points: Floats) -> Floats:
        """Evaluate in floating point: shape (n, inputs) gives (n, outputs)."""
        from epsnet.formula.evaluate import sample  # `check` must not load the kernels.

        if self.sampler is not None:
            return self.sampler(points)
        return np.stack(sample(self.targets, points.T), axis=1)


def read_per_output(option: str, given: Any, outputs: int) -> tuple[float, ...]:
    try:
        listed = given if np.ndim(given) else [given]
        if any(isinstance(value, bool | np.bool_) for value in listed):
            raise TypeError
        values = [float(value) for value in listed]
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"{option} must be a number, or one number per output, not {given!r:.60}."
        ) from None
    if len(values) not in (1, outputs):
        raise InputError(
            f"{option} has {len(values)} values for {outputs} outputs. Give one, or one each."
        )
    return tuple(values * (outputs // len(values)))


def read_tolerances(tol: Any, outputs: int) -> tuple[float, ...]:
    """Return one positive tolerance per output."""
    values = read_per_output("tol", tol, outputs)
    for value in values:
        if not 0 < value < math.inf:
            raise InputError(f"tol must be a positive, finite number, not {value:g}.")
    return values

"""Formulas' values at seeded points of the box, which guide every guess."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from epsnet.enclose.interval import Floats
from epsnet.formula.evaluate import sample
from epsnet.formula.expression import Expr
from epsnet.ieee import SMALLEST
from epsnet.prove.formulas.ranges import WORK, Ranges

_COUNT = 512


class Samples:
    def __init__(self, ranges: Ranges, seed: int) -> None:
        self.ranges = ranges
        lo, hi = ranges.box.outer.T
        # Extremes tend to lie on faces and corners, so a share of the points is pushed there.
        spill = np.linspace(0, 1.5, _COUNT)[:, None] ** 2
        shares = np.random.default_rng(seed).uniform(-spill, 1 + spill, (_COUNT, len(lo)))
        self.columns = (lo + shares.clip(0, 1) * (hi - lo)).clip(lo, hi).T.copy()
        self._values: dict[Expr, Any] = {}
        self._arrays: dict[Expr, Floats] = {}
        self._scales: dict[Expr, Fraction] = {}
        self._signs: dict[Expr, int] = {}

    def __call__(self, expr: Expr) -> Floats:
        if expr not in self._arrays:
            (self._arrays[expr],) = sample([expr], self.columns, self._values)
        return self._arrays[expr]

    def scale(self, expr: Expr) -> Fraction:
        """A power of two that brings the formula to a size that solvers handle well."""
        if expr not in self._scales:
            size = float(np.abs(self(expr)).max())
            is_fine = 1 / 16 <= size <= 256 or not 0 < size < math.inf
            self._scales[expr] = Fraction(2) ** (0 if is_fine else round(math.log2(size)))
        return self._scales[expr]

    def sign(self, expr: Expr) -> int:
        """1 or -1 if the formula is proved to keep that sign, strictly, and otherwise 0."""
        if expr not in self._signs:
            values = self(expr)
            sign = 1 if values.min() > 0 else -1 if values.max() < 0 else 0
            if sign and self.ranges.least(expr, sign, lambda _: SMALLEST, WORK / 8).bound <= 0:
                sign = 0
            self._signs[expr] = sign
        return self._signs[expr]

"""Choosing rewrites until only sums join one wire to another."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from epsnet.builders.plan.structure import Structure
from epsnet.builders.samples import Samples
from epsnet.certificate.rules import Rewrite, replay
from epsnet.formula import algebra
from epsnet.formula.expression import Expr, Rational, node

#: The rules that each style tries first.
STYLES = {
    "logs": ("logs", "squares", "split_exp", "distribute"),
    "squares": ("squares", "logs", "split_exp", "distribute"),
    "separate": ("split_exp", "distribute", "squares", "logs"),
}
#: Distributing multiplies the number of terms, so it stops once this many nodes are rewritten.
_MOST_TO_EXPAND = 40
_result = lru_cache(maxsize=1 << 12)(Rewrite.result)


class Strategy(NamedTuple):
    style: str
    #: For some nodes, a rewrite to use instead of the style's first choice.
    exceptions: Mapping[Expr, Rewrite]


class Spelling(NamedTuple):
    """Formulas that are equal to a problem's own."""

    targets: tuple[Expr, ...]
    #: The respellings that lead to them.
    steps: tuple[tuple[Expr, Expr], ...] = ()
    #: The folds among their nodes, each of which is to be a wire.
    cuts: tuple[Expr, ...] = ()


class Lowering:
    """The targets after rewriting by one strategy."""

    def __init__(
        self, spelling: Spelling, samples: Samples, structure: Structure, strategy: Strategy
    ) -> None:
        self.samples, self.structure, self.strategy = samples, structure, strategy
        self.rewrites: dict[Expr, Rewrite] = {}
        #: Every rewrite that would have served, for each node that needed one.
        self.options: dict[Expr, list[Rewrite]] = {}
        self._done: dict[Expr, Expr] = {}
        self._cuts = spelling.cuts
        self.outputs = replay(spelling.targets, self._choose, self._done)
        self._originals: dict[Expr, Expr] = {}
        for original, lowered in self._done.items():
            structure.root(lowered)
            if lowered in structure.joints and original is not lowered:
                self._originals.setdefault(structure.joints[lowered][1], original)

    def meaning(self, core: Expr, scale: Fraction) -> Expr | None:
        """Return core/scale as it was before rewriting, if that differs."""
        if core not in self._originals:
            return None
        original = self._originals[core]
        lead, _, offset = self.structure.joints[self._done[original]]
        # Left unsimplified, so that the rewrites find their targets in it.
        shifted = node("sum", [original, offset], [0, 1, -1])
        return node("sum", [node("product", [shifted, lead], [1, -1])], [0, 1 / scale])

    def _choose(self, expr: Expr) -> Expr | None:
        if expr in self._cuts:
            self.structure.cut(algebra.rebuild(expr, [self._done[arg] for arg in expr.args]))
        if expr.op not in ("product", "max"):
            return None
        roots = [self.structure.root(self._done[arg]) for arg in expr.args]
        if len(set(roots) - {None}) < 2:
            return None
        if expr.op == "max":
            options = [Rewrite("hinge", expr, (swap,)) for swap in (0, 1)]
        else:
            if (key := (expr, *roots)) not in self.structure.rewrites:
                self.structure.rewrites[key] = self._product_options(expr, roots)
            options = list(self.structure.rewrites[key])
            if len(self.rewrites) < _MOST_TO_EXPAND:
                options += dict.fromkeys(self._separations(expr, roots))
            options.sort(key=lambda option: STYLES[self.strategy.style].index(option.rule))
        chosen = self.strategy.exceptions.get(expr)
        self.options[expr] = options
        self.rewrites[expr] = chosen if chosen is not None and chosen in options else options[0]
        return _result(self.rewrites[expr])

    def _product_options(self, product: Expr, roots: list[Expr | None]) -> list[Rewrite]:
        groups = [root for root in dict.fromkeys(roots) if root is not None]
        signs = [
            0 if root is None else self.samples.sign(base)
            for base, root in zip(product.args, roots, strict=True)
        ]
        unsigned = {root for root, sign in zip(roots, signs, strict=True) if not sign}
        signed = [root for root in groups if root not in unsigned]
        options, firsts = [], []
        if signed == groups:
            options.append(Rewrite("logs", product, tuple(signs)))
        elif signed:
            firsts.append(signed)
        firsts.append(groups[: len(groups) // 2])
        firsts += [[root] for root in groups] if 2 < len(groups) <= 5 else []
        for first in firsts:
            sides = tuple(int(root in first) for root in roots)
            options.append(Rewrite("squares", product, (self._balance(product, sides), *sides)))
        return list(dict.fromkeys(options))

    def _separations(self, product: Expr, roots: list[Expr | None]) -> list[Rewrite]:
        """Ways to free a part of one factor, so that it can join another factor's block."""
        options = []
        for position, (base, power) in enumerate(algebra.factors_of(product)):
            inside = base.args[0] if base.op == "exp" else base
            if self._done[inside] not in self.structure.joints or inside.op != "sum":
                continue
            parts = [self.structure.root(self._done[term]) for term in inside.args]
            if len(set(parts) - {None}) < 2:
                continue
            if base.op == "exp":
                if set(parts) & set(roots) - {None}:
                    options.append(Rewrite("split_exp", product, (position,)))
            elif power == 1 and len(set(parts)) <= 3:
                for part in [part for part in dict.fromkeys(parts) if part is not None][:2]:
                    sides = [int(other is part) for other in parts]
                    options.append(Rewrite("distribute", product, (position, *sides)))
        return options

    def _balance(self, product: Expr, sides: Sequence[int]) -> Rational:
        """The k that gives k*a and b ranges of one length, which makes the squares cheapest."""
        factors = list(zip(algebra.factors_of(product), sides, strict=True))
        a, b = (algebra.multiply(f for f, side in factors if side == which) for which in (1, 0))
        with np.errstate(all="ignore"):
            # A factor that hardly varies must not be magnified until its rounding shows.
            lengths = [max(np.ptp(v), 1e-3 * np.abs(v).max()) for v in map(self.samples, (a, b))]
            ratio = lengths[1] / lengths[0]
        if not 0 < ratio < math.inf:
            return 1
        mantissa, exponent = math.frexp(ratio)
        return Fraction(round(mantissa * 16), 16) * Fraction(2) ** exponent

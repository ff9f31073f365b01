"""What a builder or a file says of a network. Nothing in it is believed: see `Proved`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from epsnet.certificate.models.steps import Reduction
from epsnet.certificate.rules import Rewrite
from epsnet.formula.expression import Expr

COMPOSITION, SUBDIVISION = "composition", "subdivision"
#: A row for each output, with a figure for each input.
Matrix = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Wire:
    """A value in the network, and the exact quantity that it stands for.

    Wires are numbered after the inputs, which are wires too. One with `edges` is a block: a
    function of one earlier wire, through any layers. One without is an affine map, in one layer.
    """

    #: It is output number `unit` of layer number `layer`.
    layer: int
    unit: int
    #: Its exact value, as a formula in earlier wires.
    step: Expr
    #: The same value in the inputs, before rewriting, where that encloses better.
    meaning: Expr | None = None
    #: Cuts a block's argument into cells. The exact argument stays between edges[1] and edges[-2];
    #: the two outer cells hold what error and rounding add to it.
    edges: tuple[float, ...] = ()
    #: A bound on the block's error in each inner cell.
    errors: tuple[float, ...] = ()
    #: For a smooth or polynomial block, in every cell: the least and greatest value of the step
    #: (0 in the outer cells), then the least and greatest slope of the stored block.
    ranges: tuple[tuple[float, ...], ...] = ()
    #: Whether the block is proved to be near a polynomial, instead of piece by piece.
    polynomial: bool = False
    #: Where such a block goes over from one polynomial to the next, in rising order.
    seams: tuple[float, ...] = ()
    #: A block may be one part of a sum, and have no unit of its own. Its place is then the sum's.
    is_part: bool = False
    #: Two ends that its exact value stays between, where intervals alone would not show that.
    within: tuple[float, ...] = ()


@dataclass(frozen=True)
class Model:
    """How a model is reduced to plain formulas, and the network's figures against those."""

    reduction: Reduction
    bounds: tuple[float, ...] = ()
    shares: tuple[float, ...] = ()


class Tilts(NamedTuple):
    """For each inner cell of a block: while its exact argument is there, and the stored one within
    the stray of it, its stored slope is within the tilt of its function's.
    """

    wire: int
    strays: tuple[float, ...] = ()
    tilts: tuple[float, ...] = ()


@dataclass(frozen=True)
class Slopes:
    """Claims about the partial derivatives of a composed network, with its weights as exact."""

    #: How far each may be from the formula's, and how far it is at most. Both are inf for no limit.
    tolerances: Matrix
    bounds: Matrix
    #: For each input: 1 if no output's derivative is negative, -1 if none is positive, or else 0.
    signs: tuple[int, ...]
    #: Their own cases, made as those of `Claims` are.
    splits: tuple[tuple[int, int, float], ...] = ()
    #: A block that is left out may have any tilt.
    blocks: tuple[Tilts, ...] = ()

    @property
    def is_about_formula(self) -> bool:
        """Whether they compare it with the formula. Signs are about the network alone."""
        return any(x != math.inf for row in (*self.tolerances, *self.bounds) for x in row)

    def fits(self, outputs: int, inputs: int) -> bool:
        rows = [*self.tolerances, *self.bounds, self.signs]
        return (
            len(self.tolerances) == len(self.bounds) == outputs
            and all(len(row) == inputs for row in rows)
            and set(self.signs) <= {-1, 0, 1}
            and len({each.wire for each in self.blocks}) == len(self.blocks)
        )


@dataclass(frozen=True)
class Claims:
    rewrites: tuple[Rewrite, ...]
    wires: tuple[Wire, ...]
    #: Cuts the box into cases. (case, wire, point) keeps the part of that case where the wire is
    #: at most `point`, and appends the rest as a new case.
    splits: tuple[tuple[int, int, float], ...]
    #: One figure per output, as stated. A proof takes them as aims.
    bounds: tuple[float, ...] = ()
    roundings: tuple[float, ...] = ()
    #: With a relative tolerance: each output's (tol, rtol), and a bound on the largest value of
    #: (error + rounding) / (tol + rtol*|f|) on the box.
    allowances: tuple[tuple[float, float], ...] = ()
    shares: tuple[float, ...] = ()
    #: A "subdivision" certificate has only figures, which are proved on the network as a whole.
    kind: str = COMPOSITION
    #: With this, the bounds and shares above are about the model, and all else is about its plain
    #: formulas.
    model: Model | None = None
    #: Before any rewrite, each of these nodes in turn is replaced by the equal one beside it.
    respellings: tuple[tuple[Expr, Expr], ...] = ()
    slopes: Slopes | None = None

    @property
    def is_format_1(self) -> bool:
        """Whether a file of format 1 can hold them."""
        if self.slopes is not None:
            return False
        relative_fit = self.kind == SUBDIVISION and self.allowances
        newer_wires = any(wire.is_part or wire.within or wire.seams for wire in self.wires)
        return not (self.model or self.respellings or relative_fit or newer_wires)

    def signs_lacking(self, signs: Sequence[int]) -> list[int]:
        """Return the signs of slopes that are wanted, with 0 for each that is claimed here."""
        claimed = self.slopes.signs if self.slopes else (0,) * len(signs)
        return [sign * (sign != own) for sign, own in zip(signs, claimed, strict=True)]

    def of_plain(self) -> Claims:
        if self.model is None:
            return self
        return replace(self, bounds=self.model.bounds, shares=self.model.shares, model=None)


def ask_slopes(claims: Claims, tolerances: Matrix, signs: tuple[int, ...]) -> Slopes:
    """Leave every figure to the prover, on the cases that the claims have."""
    numbers = (i for i, wire in enumerate(claims.wires, len(signs)) if wire.edges)
    return Slopes(tolerances, tolerances, signs, claims.splits, tuple(map(Tilts, numbers)))

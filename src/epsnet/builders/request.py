"""What the user asks of a network, and what a builder hands back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from epsnet.certificate.claims import Claims, Matrix
from epsnet.formula.shape import Shape
from epsnet.network.network import Network

#: "splines": composition with one layer a block. "deep": with several layers inside blocks.
#: "smooth": with blocks of a smooth activation. "fit": the whole network fitted at once.
METHODS = ("splines", "deep", "smooth", "fit")
#: What a result may be built for: a mixed-integer solver, C in floats, or C in integers.
USES = ("milp", "c", "fixed")


class Formats(NamedTuple):
    """For each input and each output in integers, its shift, or None if epsnet may choose."""

    inputs: tuple[int | None, ...]
    outputs: tuple[int | None, ...]


@dataclass(frozen=True)
class Request:
    tolerances: tuple[float, ...]
    activation: str
    max_depth: int | None
    max_units: int
    dtype: np.dtype[Any]
    effort: str
    seed: int
    #: One per output, or none: the error may then be tol + rtol*|f|.
    rtols: tuple[float, ...] = ()
    #: One of METHODS, or None to try all that apply.
    method: str | None = None
    #: A fixed shape of network, to be fitted as closely as can be proved.
    widths: tuple[int, ...] | None = None
    shape: Shape | None = None
    #: How far each partial derivative may be from the formula's, or inf. None at all for no limit.
    slope_tols: Matrix = ()
    #: The problem only stands for a model, so what no network can do for it says nothing.
    is_reduced: bool = False
    #: Compose blocks of the formula's own functions: no folds, no clamps and no fitted networks.
    plain_blocks: bool = False
    #: Weights to train on from. With `widths` they are repaired, and otherwise pruned.
    start: Network | None = None
    #: One of USES, or None for the fewest units.
    use: str | None = None
    #: For a program: the formats that the user has fixed, and the most flash that it may take.
    formats: Formats | None = None
    max_bytes: int | None = None

    @property
    def is_program(self) -> bool:
        """Whether the result is C that looks blocks up, and no network."""
        return self.use in ("c", "fixed")

    @property
    def most_pieces(self) -> int:
        """Going a little past `max_units` lets a refusal say how many units it would take."""
        return self.max_units + 10_000

    def scaled(self, factor: float) -> Request:
        """The same, with that share of the tolerance on values."""
        tolerances, rtols = (tuple(factor * x for x in xs) for xs in (self.tolerances, self.rtols))
        return replace(self, tolerances=tolerances, rtols=rtols)


class Built(NamedTuple):
    """A network, with what its builder claims of it."""

    network: Network
    claims: Claims
    method: str = "splines"

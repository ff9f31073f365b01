"""A program as data. `exporters/c/program.py` writes each step as the C that is described here.

Step k makes wire `inputs + k`. In integers a wire holds a code, which stands for code * 2**-shift,
and `>>` rounds down. In floats a wire holds the value itself, and nothing is shifted.
"""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from epsnet.certificate.strict_json import Finite, Stored

#: Every code, and every product that is not wide, lies within this of 0.
MOST = 2**31 - 1
MOST_PIECES = 10_000
Number = Annotated[int, Meta(ge=-MOST, le=MOST)] | Finite
_Exponent = Annotated[int, Meta(ge=-400, le=400)]
_Shift = Annotated[int, Meta(ge=0, le=62)]
_Wire = Annotated[int, Meta(ge=0, le=MOST)]


class Read(Stored, tag="read"):
    """The next input. In integers it is clamped to first:last."""

    shift: _Exponent = 0
    first: Number = 0
    last: Number = 0
    #: Whether the promise is about the points that codes stand for, and not those within a step.
    is_exact: bool = True


class Term(Stored):
    """((source >> before) * factor) >> after. A wide product is taken in 64 bits."""

    source: _Wire
    factor: Number
    before: _Shift = 0
    after: _Shift = 0
    is_wide: bool = False


class Sum(Stored, tag="sum"):
    terms: tuple[Term, ...]
    constant: Number
    shift: _Exponent = 0


class Lookup(Stored, tag="lookup"):
    """A function of one wire, as lines or arcs that meet.

    The source is clamped to first:last and multiplied by 2**lift. From `start` on come regions,
    each of some pieces that are 2**step long. At the share f of piece i, the result is
    values[i] + f*(values[i + 1] - values[i] + bulges[i]*(1 - f)). In integers f is rounded down
    to `bits` binary digits, and each of the two products is rounded down.
    """

    source: _Wire
    first: Number
    last: Number
    start: Number
    #: Each region's step, and its number of pieces.
    regions: tuple[tuple[_Exponent, Annotated[int, Meta(ge=1, le=MOST_PIECES)]], ...]
    values: tuple[Number, ...]
    #: None for lines.
    bulges: tuple[Number, ...] = ()
    shift: _Exponent = 0
    lift: _Shift = 0
    bits: _Shift = 0
    is_wide: bool = False


Step = Read | Sum | Lookup


class Program(Stored):
    arithmetic: Literal["int32", "float32", "float64"]
    inputs: _Wire
    #: The first of them read the inputs, in order.
    steps: tuple[Step, ...]
    #: The wire of each output.
    outputs: tuple[_Wire, ...]

    @property
    def is_integer(self) -> bool:
        return self.arithmetic == "int32"

    def shift_of(self, wire: int) -> int:
        return self.steps[wire - self.inputs].shift

"""The linear pieces of a ReLU network of one variable, found in exact rational arithmetic."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.errors import ProofError
from epsnet.network.layer import Layer

MOST_PIECES = 4_000_000


class Pieces(NamedTuple):
    """On `spans[i]`, or the part of it that is piece i, the value is values + slopes*(t - origins).

    All but `origins` are intervals. Neighbouring spans overlap by their rounding.
    """

    spans: Floats
    origins: Floats
    values: Floats
    slopes: Floats


class _Function(NamedTuple):
    """A continuous function, in whole multiples of 2**-shift, from the left end of its range on.

    It starts as intercept + slope*t. Each kink is (its place, the changes in those two).
    """

    intercept: int
    slope: int
    kinks: list[tuple[int, int, int]]
    shift: int
    #: What it is known to be at least, in the same multiples.
    floor: int | None = None


class _Range(NamedTuple):
    """Places are floor(t * 2**bits), with enough bits for different kinks to get different ones."""

    bits: int
    left: int
    right: int


def _dyadic(x: float) -> tuple[int, int]:
    top, bottom = x.as_integer_ratio()
    return top, bottom.bit_length() - 1


def _combine(parts: Sequence[_Function], weights: Sequence[float], bias: float) -> _Function:
    offset, own_shift = _dyadic(bias)
    terms = [(part, *_dyadic(weight)) for part, weight in zip(parts, weights, strict=True)]
    shift = max([own_shift, *(part.shift + more for part, _, more in terms)])
    intercept, slope, floor = offset << (shift - own_shift), 0, None
    kinks = []
    for part, weight, more in terms:
        weight <<= shift - part.shift - more
        if len(terms) == 1 and weight > 0 and part.floor is not None:
            floor = intercept + weight * part.floor
        intercept += weight * part.intercept
        slope += weight * part.slope
        kinks += (
            part.kinks if weight == 1 else [(t, weight * a, weight * b) for t, a, b in part.kinks]
        )
    if len(kinks) > MOST_PIECES:
        raise ProofError(f"A block has more than {MOST_PIECES} linear pieces.")
    if len(terms) > 1:
        kinks = _merged(kinks)
    return _Function(intercept, slope, kinks, shift, floor)


def _merged(kinks: list[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    """Put kinks in order, with one for each place at which the slope does change."""
    merged: list[tuple[int, int, int]] = []
    for kink in sorted(kinks, key=itemgetter(0)):
        if merged and merged[-1][0] == kink[0]:
            _, intercept, slope = merged.pop()
            kink = (kink[0], intercept + kink[1], slope + kink[2])
        if kink[2]:
            merged.append(kink)
    return merged


def _lines(function: _Function, within: _Range) -> Iterator[tuple[int, int, int, int]]:
    """Yield (start, stop, intercept, slope) from left to right."""
    start, intercept, slope = within.left, function.intercept, function.slope
    for stop, rise, turn in function.kinks:
        yield start, stop, intercept, slope
        start, intercept, slope = stop, intercept + rise, slope + turn
    yield start, within.right, intercept, slope


def _with_floor(function: _Function, within: _Range) -> _Function:
    """Spares a long run of units that only pass a value on from visiting each of its pieces."""
    # The true end of a piece lies less than 1 beyond its place.
    lows = (
        intercept + (slope * (start if slope > 0 else stop + 1) >> within.bits)
        for start, stop, intercept, slope in _lines(function, within)
    )
    return function._replace(floor=min(lows))


def _relu(function: _Function, within: _Range) -> _Function:
    if function.floor is not None and function.floor >= 0:
        return function
    kept = []
    for start, stop, intercept, slope in _lines(function, within):
        root = (-intercept << within.bits) // slope if slope else None
        on = intercept > 0 if root is None else (root <= start) == (slope > 0)
        kept.append((start, intercept, slope) if on else (start, 0, 0))
        if root is not None and start < root < stop:
            kept.append((root, 0, 0) if on else (root, intercept, slope))
    kinks = [(b[0], b[1] - a[1], b[2] - a[2]) for a, b in pairwise(kept) if b[2] != a[2]]
    return _Function(kept[0][1], kept[0][2], kinks, function.shift)


def _finer(function: _Function, bits: int) -> _Function:
    """Give each kink its place anew. It lies where its two changes cancel."""
    kinks = [((-rise << bits) // turn, rise, turn) for _, rise, turn in function.kinks]
    return function._replace(kinks=kinks)


def _steepest(function: _Function) -> int:
    return max(map(abs, accumulate((turn for *_, turn in function.kinks), initial=function.slope)))


def _trace(layers: Sequence[Layer], lo: float, hi: float, most_work: float = np.inf) -> _Function:
    ends = [_dyadic(float(end)) for end in (lo, hi)]
    functions, within = [_Function(0, 1, [], 0)], _Range(0, 0, 0)
    # Every kink and end is a fraction whose denominator has at most this many bits.
    longest = 1 + max(shift for _, shift in ends)
    for layer in layers:
        parts = [functions[column] for column in layer.rows.columns.tolist()]
        most_work -= sum(len(part.kinks) * (1 + part.shift / 500) for part in parts)
        if most_work < 0:
            raise ProofError("There are too many linear pieces to list.")
        functions = [
            _combine([functions[column] for column in columns], weights, bias)
            for columns, weights, bias in layer.rows.sums()
        ]
        if layer.activation is None:
            continue
        if len(functions) == 1 and functions[0].floor is None and functions[0].kinks:
            functions = [_with_floor(functions[0], within)]
        if all(each.floor is not None and each.floor >= 0 for each in functions):
            continue
        # Two different fractions with denominators below 2**n lie more than 2**-2n apart.
        longest = max(longest, *(_steepest(each).bit_length() for each in functions))
        if within.bits < 2 * longest:
            bits = 2 * longest
            within = _Range(bits, *(top << (bits - shift) for top, shift in ends))
            functions = [_finer(each, bits) for each in functions]
        pairs = zip(functions, layer.activations, strict=True)
        functions = [_relu(each, within) if bends else each for each, bends in pairs]
    (function,) = functions
    return function


def _exact_pieces(function: _Function, lo: float) -> Iterator[tuple[int, int, int, int]]:
    """Yield each piece's start as a numerator and a denominator, its intercept and its slope."""
    intercept, slope = function.intercept, function.slope
    yield *float(lo).as_integer_ratio(), intercept, slope
    for _, rise, turn in function.kinks:
        intercept, slope = intercept + rise, slope + turn
        yield -rise, turn, intercept, slope


def _around(rounded: Floats) -> Floats:
    return np.stack([outward.down(rounded), outward.up(rounded)], axis=1)


def exact_lines(layers: Sequence[Layer], lo: float, hi: float) -> list[tuple[Any, Any, Any]]:
    """List each piece on [lo, hi] as a rational (start, intercept, slope), from left to right."""
    function = _trace(layers, lo, hi)
    unit = 1 << function.shift
    return [
        (fmpq(top, bottom), fmpq(intercept, unit), fmpq(slope, unit))
        for top, bottom, intercept, slope in _exact_pieces(function, lo)
    ]


def find_pieces(layers: Sequence[Layer], lo: float, hi: float, most_work: float = np.inf) -> Pieces:
    """Return the pieces on [lo, hi] of a chain of ReLU and affine layers with one input.

    A unit of work is one kink, taken through one weight, in numbers of moderate length.
    """
    function = _trace(layers, lo, hi, most_work)
    unit, rounded = 1 << function.shift, []
    try:
        for top, bottom, intercept, slope in _exact_pieces(function, lo):
            origin = top / bottom
            whole, shift = _dyadic(origin)
            value = ((intercept << shift) + slope * whole) / (unit << shift)
            rounded.append((origin, value, slope / unit))
    except OverflowError:
        raise ProofError("A block overflows.") from None
    origins, values, slopes = np.array(rounded).T.copy()
    spans = np.stack([outward.down(origins), outward.up(np.append(origins[1:], hi))], axis=1)
    return Pieces(spans.clip(lo, hi), origins, _around(values), _around(slopes))

"""A whole formulation: the inputs, the nest's rows, and a band that holds each output."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from epsnet.enclose.interval import Floats
from epsnet.errors import InputError
from epsnet.exporters.milp.curves import ONE, ZERO, Curve, Exact, Span, Sum, exact
from epsnet.exporters.milp.nest import Nest, meet
from epsnet.exporters.milp.program import Program, above, below
from epsnet.exporters.milp.rows import MOST_BITS, Writer, Written

#: Coarse values spare the solver tiny coefficients, so finer ones are tried only if they must be.
_BITS = (34, 43, MOST_BITS)
#: The share of a tolerance, or else of an output's range, that is too little to matter.
_SLIGHT_IN_TOL, _SLIGHT_IN_RANGE = ONE / 2**10, ONE / 2**26


class Error(NamedTuple):
    """The error absolute + relative*|f|, in a value f."""

    absolute: Exact
    relative: Exact = ZERO


class Output(NamedTuple):
    total: Sum
    #: The range of the network's value, and that of the formula's if it is known.
    span: Span
    formula_span: Span | None
    #: What the network is proved to be within, and was asked to be within.
    error: Error | None
    tolerance: Error | None
    #: 1 if it must not be too low, -1 if it must not be too high, or both.
    signs: tuple[int, ...]


class Formulation(NamedTuple):
    """The first columns are the inputs, and the next are the outputs."""

    program: Program
    #: For each output, how far writing in floats has moved the network, or the edges of its band.
    changes: tuple[float, ...]


class _Band(NamedTuple):
    lower: Sum
    upper: Sum
    span: Span
    #: The change that still keeps the tolerance, and one that is too little to matter.
    spare: Exact | None
    slight: Exact


def formulate(
    nest: Nest, box: Floats, outputs: Sequence[Output], enclose: bool, sos2: bool
) -> Formulation:
    bands = [_band(nest, output, enclose) for output in outputs]
    for bits in _BITS:
        program = Program(sos2)
        for lo, hi in box.tolist():
            program.add_columns(1, lo, hi)
        columns = program.add_columns(len(bands))
        writer = Writer(program, nest, [side for band in bands for side in band[:2]], bits)
        changes = [_hold(writer, *pair, enclose) for pair in zip(columns, bands, strict=True)]
        pairs = list(zip(changes, bands, strict=True))
        fits = all(band.spare is None or change <= band.spare for change, band in pairs)
        if fits and all(change <= band.slight for change, band in pairs):
            break
    if enclose and not fits:
        raise InputError(
            "The proved bound leaves no room to enclose the formula within twice the tolerance. "
            "Build the network again with a slightly different tolerance, or on a narrower box."
        )
    sides = zip(bands, outputs, strict=True)
    writer.add_integers(
        [(band.lower if sign > 0 else band.upper, sign) for band, o in sides for sign in o.signs]
    )
    return Formulation(program, tuple(map(above, changes)))


def _band(nest: Nest, output: Output, enclose: bool) -> _Band:
    lower = upper = output.total
    lo, hi = span = nest.image(output.total, output.span)
    spare, slight = None, (hi - lo) * _SLIGHT_IN_RANGE
    if output.error is None:
        return _Band(lower, upper, span, spare, slight)
    absolute, relative = output.error
    if relative >= 1:
        raise InputError("A relative error of 1 or more has no formulation. Use a smaller rtol.")
    # The value f is at most u where u - relative*|u| = network + absolute, and likewise at least.
    wide, narrow = 1 / (1 - relative), 1 / (1 + relative)
    rise, fall = (
        Curve(left, ((ZERO, right - left),) if relative else ())
        for left, right in ((narrow, wide), (wide, narrow))
    )
    least, most = fall.at([lo - absolute])[0], rise.at([hi + absolute])[0]
    least, most = meet((least, most), output.formula_span or (least, most))
    if output.tolerance is not None:
        nearest = max(least, -most, ZERO)
        allowed = output.tolerance.absolute + output.tolerance.relative * nearest
        slight = allowed * _SLIGHT_IN_TOL
        spare = (allowed - absolute - relative * nearest) * narrow
    if enclose:
        lower, upper = (
            output.total._replace(offset=lower.offset + by) for by in (-absolute, absolute)
        )
        if relative:
            lower = nest.apply(ZERO, fall, lower, (lo - absolute, hi - absolute))
            upper = nest.apply(ZERO, rise, upper, (lo + absolute, hi + absolute))
        span = least, most
    return _Band(lower, upper, span, spare, slight)


def _hold(writer: Writer, column: int, band: _Band, enclose: bool) -> Exact:
    """Tie an output's column to its band. Return how far the rows can lie from that."""
    program, lower = writer.program, writer.write(band.lower)
    is_even = band.lower.curves == band.upper.curves
    width = band.upper.offset - band.lower.offset
    upper = lower._replace(offset=lower.offset + width) if is_even else writer.write(band.upper)
    if enclose:
        least = exact(below(lower.offset - lower.change))
        most = exact(above(upper.offset + upper.change))
        change, margin = max(lower.offset - least, most - upper.offset), ZERO
    else:
        least = most = exact(below(lower.offset))
        change = margin = lower.change + lower.offset - least
    rows: list[tuple[Written, Exact | None, Exact | None]] = (
        [(lower, least, most)] if is_even else [(lower, least, None), (upper, None, most)]
    )
    for side, lo, hi in rows:
        terms = {i: -weight for i, weight in side.terms.items()}
        program.add_row({column: ONE} | terms, lo, hi, side.size)
    program.bound(column, below(band.span[0] - margin), above(band.span[1] + margin))
    return change

"""That a program is well formed and, in integers, that no step overflows for any input."""

from __future__ import annotations

from fractions import Fraction
from itertools import accumulate, pairwise

import msgspec
import numpy as np

from epsnet.certificate.programs.steps import MOST, MOST_PIECES, Lookup, Program, Read, Sum, Term
from epsnet.errors import ProofError

Codes = tuple[int, int]
_MOST_WIDE = 2**63 - 1


class CodeOverflowError(ProofError):
    pass


def region_starts(step: Lookup) -> list[Fraction]:
    """Where each region starts, and where the last one ends."""
    lengths = (count * Fraction(2) ** exponent for exponent, count in step.regions)
    return list(accumulate(lengths, initial=Fraction(step.start)))


def _within(*ends: int | Fraction, most: int = MOST) -> None:
    if not all(-most <= end <= most for end in ends):
        raise CodeOverflowError("A step of the program may overflow.")


def _of_term(term: Term, source: Codes) -> Codes:
    lo, hi = sorted((end >> term.before) * int(term.factor) for end in source)
    _within(lo, hi, most=_MOST_WIDE if term.is_wide else MOST)
    if term.before > 31 or (term.after > 31 and not term.is_wide):
        raise ProofError("The program shifts a code by its whole width.")
    return lo >> term.after, hi >> term.after


def of_sum(step: Sum, codes: dict[int, Codes]) -> Codes:
    """Every partial sum lies between the total of the negative terms and that of the others."""
    terms = [(int(step.constant),) * 2, *(_of_term(x, codes[x.source]) for x in step.terms)]
    _within(sum(min(lo, 0) for lo, _ in terms), sum(max(hi, 0) for _, hi in terms))
    return sum(lo for lo, _ in terms), sum(hi for _, hi in terms)


def of_lookup(step: Lookup) -> Codes:
    first, last, ends = (
        int(step.first) << step.lift,
        int(step.last) << step.lift,
        region_starts(step),
    )
    _within(first, last, last - int(step.start), ends[-2] - ends[0], 1 << step.lift)
    if not all(
        1 <= bits <= 30 for bits in (step.bits, *(exponent for exponent, _ in step.regions))
    ):
        raise ProofError("The program shifts a code by its whole width.")
    values, bulges = list(map(int, step.values)), list(map(int, step.bulges))
    pieces = list(zip(pairwise(values), bulges or [0] * len(values), strict=False))
    rise = max(abs(b - a) + abs(bulge) for (a, b), bulge in pieces)
    _within(rise, max(values) - min(values))
    _within(rise << step.bits, most=_MOST_WIDE if step.is_wide else MOST)
    # An arc leaves its chord by a quarter of its bulge, and rounding takes away less than 2.
    lo = min(min(pair) + min(bulge, 0) // 4 - 2 for pair, bulge in pieces)
    hi = max(max(pair) + max(bulge, 0) // 4 + 1 for pair, bulge in pieces)
    _within(lo, hi)
    return lo, hi


def _check_table(step: Lookup) -> None:
    count = sum(count for _, count in step.regions)
    if not 0 < count <= MOST_PIECES or len(step.values) != count + 1:
        raise ProofError("A table of the program has the wrong number of values.")
    ends, scale = region_starts(step), 1 << step.lift
    first, last = Fraction(step.first) * scale, Fraction(step.last) * scale
    if len(step.bulges) not in (0, count) or not ends[0] <= first < last <= ends[-1]:
        raise ProofError("A table of the program does not cover its argument.")


def _numbers(step: Read | Sum | Lookup) -> list[int | float]:
    if isinstance(step, Sum):
        return [step.constant, *(term.factor for term in step.terms)]
    own = [step.start, *step.values, *step.bulges] if isinstance(step, Lookup) else []
    return [step.first, step.last, *own]


def _check_floats(step: Read | Sum | Lookup, dtype: str) -> None:
    """Each constant is a number of the type, and far enough from its limits."""
    numbers: list[int | float | Fraction] = [*_numbers(step)]
    shifts = (
        [step.shift, *(x.before + x.after for x in step.terms)]
        if isinstance(step, Sum)
        else [step.shift]
    )
    if isinstance(step, Lookup):
        shifts.append(step.lift)
        numbers += [*region_starts(step), *(2.0**-exponent for exponent, _ in step.regions)]
    info = np.finfo(dtype)
    tiny, largest = Fraction(float(info.tiny)), Fraction(float(info.max)) / 32
    sizes = [abs(Fraction(x)) for x in numbers if x]
    is_stored = all(tiny <= x <= largest and x == float(info.dtype.type(float(x))) for x in sizes)
    if any(shifts) or not is_stored or (isinstance(step, Read) and not step.is_exact):
        raise CodeOverflowError(f"The program holds a number that {dtype} cannot take.")


def check_program(program: Program) -> dict[int, Codes]:
    """Return the least and the greatest code of each wire, if it is in integers."""
    try:
        # The limits on the fields hold of a program that was read, but not yet of one just built.
        msgspec.convert(msgspec.to_builtins(program), Program)
    except msgspec.ValidationError:
        raise CodeOverflowError("The program holds a number that is out of range.") from None
    codes: dict[int, Codes] = {}
    inputs, count = program.inputs, program.inputs + len(program.steps)
    if not all(inputs <= wire < count for wire in program.outputs) or count < 2 * inputs:
        raise ProofError("An output or an input of the program is not a wire.")
    for wire, step in enumerate(program.steps, inputs):
        sources = [term.source for term in step.terms] if isinstance(step, Sum) else []
        sources += [step.source] if isinstance(step, Lookup) else []
        is_known = all(inputs <= source < wire for source in sources)
        if (
            isinstance(step, Read) != (wire < 2 * inputs)
            or not is_known
            or len(set(sources)) < len(sources)
        ):
            raise ProofError(f"Wire {wire} of the program reads what it may not.")
        if isinstance(step, Lookup):
            _check_table(step)
        if not program.is_integer:
            _check_floats(step, program.arithmetic)
        elif not all(isinstance(x, int) and abs(x) <= MOST for x in _numbers(step)):
            raise CodeOverflowError(f"Wire {wire} of the program holds a number that is no code.")
        elif isinstance(step, Read):
            codes[wire] = int(step.first), int(step.last)
            if step.first > step.last:
                raise ProofError(f"Wire {wire} of the program has no codes.")
        else:
            codes[wire] = of_sum(step, codes) if isinstance(step, Sum) else of_lookup(step)
    return codes

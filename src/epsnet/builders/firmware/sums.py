"""An affine map in integers: the step of its result, and the cheapest product for each term."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction

from epsnet.builders.firmware.maker import CODE_BITS
from epsnet.certificate.programs.codes import Codes
from epsnet.certificate.programs.meaning import lost_by
from epsnet.certificate.programs.steps import MOST, Sum, Term

_TWO = Fraction(2)


def _lowest_bit(q: Fraction) -> int:
    """Its exponent, for a number that is a whole multiple of a power of two."""
    return (q.numerator & -q.numerator).bit_length() - q.denominator.bit_length()


def _with_factor(source: int, gain: Fraction, before: int, most: int, is_wide: bool) -> Term | None:
    """Take as many digits of the gain as a factor up to `most` has."""
    room = most / abs(gain * 2**before)
    if room < 1:
        return None
    after = min(int(room).bit_length() - 1, 62 if is_wide else 30)
    factor = round(gain * 2 ** (before + after))
    spare = min(after, _lowest_bit(Fraction(factor))) if factor else after
    return Term(source, factor >> spare, before, after - spare, is_wide)


def _term(source: int, gain: Fraction, codes: Codes, enough: Fraction) -> Term:
    """`gain` and `enough`, which is the error that it may have, are in steps of the result."""
    reach = max(-codes[0], codes[1], 1)

    def rank(term: Term) -> tuple[Fraction, int, Fraction]:
        least, most = lost_by(term)
        error = (
            abs(Fraction(term.factor) / 2 ** (term.before + term.after) - gain) * reach
            + (most - least) / 2
        )
        work = (
            bool(term.before) + bool(term.after) + 2 * (abs(term.factor) != 1) + 45 * term.is_wide
        )
        return max(error, enough), work, error

    options = [_with_factor(source, gain, k, MOST // ((reach >> k) + 1), False) for k in range(31)]
    # Two shifts in a row are one.
    options += [
        Term(source, x.factor, x.before + x.after) for x in options[:1] if x and abs(x.factor) == 1
    ]
    options.append(_with_factor(source, gain, 0, MOST, True))
    return min(filter(None, options), key=rank, default=Term(source, MOST))


def integer_sum(
    bias: float,
    weights: Mapping[int, float],
    sources: Mapping[int, tuple[int, Codes]],
    error: float,
    shift: int | None = None,
) -> Sum:
    """`sources` has each wire's shift and codes. `error` is what the result can bear."""
    gains = {
        i: Fraction(weight) * _TWO ** -sources[i][0] for i, weight in weights.items() if weight
    }
    if shift is None:
        size = abs(bias) + sum(
            float(abs(gain)) * max(map(abs, sources[i][1])) for i, gain in gains.items()
        )
        finest = min(CODE_BITS - math.frexp(size)[1], 300)
        needed = math.ceil(math.log2(4 * (len(gains) + 1) / error))
        # At the step of its own terms, a sum needs no shift at all.
        own = max((-_lowest_bit(q) for q in gains.values()), default=needed)
        is_whole = not bias or -_lowest_bit(Fraction(bias)) <= own
        shift = min(finest, needed if own > finest else own if is_whole else max(own, needed))
    scale = _TWO**shift
    enough = max(Fraction(error) * scale / (len(gains) + 1), Fraction(1, 2))
    terms = [_term(i, gain * scale, sources[i][1], enough) for i, gain in gains.items()]
    terms = [term for term in terms if term.factor]
    lost = sum(sum(lost_by(term)) / 2 for term in terms)
    return Sum(tuple(terms), round(Fraction(bias) * scale + lost), shift)

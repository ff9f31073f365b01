"""Other spellings of products of sines, and of sums of exponentials."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction

from epsnet.builders.plan.structure import wire_of
from epsnet.builders.samples import Samples
from epsnet.certificate.identities import DEFINITIONS
from epsnet.formula import algebra
from epsnet.formula.expansion import expand, monomials
from epsnet.formula.expression import ONE, Expr, Rational, walk

_MOST_TERMS, _MOST_DEGREE = 100, 8
_HALF = Fraction(1, 2)
EXPONENTIAL = {"expm1", "sinh", "cosh", "tanh", "sigmoid"}


def _wave(name: str, angle: Expr) -> Expr:
    """With the sign of the angle settled, so that equal waves cancel."""
    lead = next((share for _, share in monomials(angle)), 1)
    wave = algebra.call(name, algebra.add([(angle, -1 if lead < 0 else 1)]))
    return algebra.add([(wave, -1 if lead < 0 and name == "sin" else 1)])


def _times_wave(wave: Expr, other: Expr) -> Expr:
    """A sine or cosine, times another or 1."""
    if other is ONE:
        return _wave(wave.op, wave.args[0])
    a, b = sorted([wave, other], key=lambda each: each.op != "sin")
    plus, minus = (algebra.add([(a.args[0], 1), (b.args[0], sign)]) for sign in (1, -1))
    name, sign = ("sin", 1) if a.op != b.op else ("cos", -1 if a.op == "sin" else 1)
    return algebra.add([(_wave(name, plus), sign * _HALF), (_wave(name, minus), _HALF)])


def as_sum_of_waves(expr: Expr, with_phases: bool) -> Expr:
    """Multiply out, and write each product of sines and cosines as a sum of them.

    `with_phases` counts those of constants too.
    """
    parts: list[tuple[Expr, Rational]] = []
    for term, share in monomials(expand(expr)):
        total, others = ONE, []
        for base, power in algebra.factors_of(term):
            if (
                base.op in ("sin", "cos")
                and (base.variables or with_phases)
                and power in range(_MOST_DEGREE)
            ):
                for _ in range(int(power)):
                    terms = monomials(total)
                    if len(terms) + len(parts) > _MOST_TERMS or any(
                        x is not ONE and x.op not in ("sin", "cos") for x, _ in terms
                    ):
                        return expr
                    total = algebra.add((_times_wave(base, x), q) for x, q in terms)
            else:
                others.append((base, power))
        parts += [(algebra.multiply([(x, 1), *others]), q * share) for x, q in monomials(total)]
    return algebra.add(parts)


def merged(term: Expr) -> Expr:
    """With all of a product's exponentials as one."""
    factors = algebra.factors_of(term)
    exponent = algebra.add((base.args[0], power) for base, power in factors if base.op == "exp")
    others = [factor for factor in factors if factor[0].op != "exp"]
    return algebra.multiply([*others, (algebra.call("exp", exponent), 1)])


def arithmetic_of(expr: Expr) -> list[Expr]:
    """The sums and products at the top of a node, and what they are made of."""
    return walk([expr], lambda part: part.op not in ("sum", "product"))


def in_exponentials(expr: Expr) -> Expr:
    """Write out the functions that a sum or a product is made of, if they are exponentials."""
    leaves = (x for x in arithmetic_of(expr) if x.op not in ("sum", "product"))
    written = {x: DEFINITIONS[x.op](*x.args) if x.op in EXPONENTIAL else x for x in leaves}
    return algebra.normalise([expr], written)[0]


def as_sum_of_exponentials(expr: Expr) -> Expr:
    """Multiply out, and merge the exponentials of each term."""
    return algebra.add((merged(term), share) for term, share in monomials(expand(expr)))


def leading_parts(total: Expr, samples: Samples) -> Iterator[Expr]:
    """Yield what a sum may be divided by: the terms of one wire, if they keep their sign."""
    groups: dict[Expr | None, list[tuple[Expr, Rational]]] = {}
    for term, share in algebra.terms_of(total)[1]:
        groups.setdefault(wire_of(term), []).append((term, share))
    groups.pop(None, None)
    for group in groups.values() if 1 < len(groups) <= 4 or _is_exponential(total) else ():
        for part in dict.fromkeys(
            [algebra.add(group) if len(group) > 1 else group[0][0], group[0][0]]
        ):
            if samples.sign(part):
                yield part


def _is_exponential(total: Expr) -> bool:
    return len(total.args) > 1 and all(term.op == "exp" for term in total.args)


def divided(total: Expr, part: Expr) -> Expr:
    """Write a sum as part * (1 + the rest/part). In logarithms that saves a stage of blocks."""
    own = dict(algebra.terms_of(part)[1])
    term, q = next(iter(own.items()))
    share = Fraction(dict(algebra.terms_of(total)[1]).get(term, 0)) / q
    rest = monomials(algebra.add([(total, 1), (part, -share)]))
    ratios = ((merged(algebra.multiply([(x, 1), (part, -1)])), p) for x, p in rest)
    return algebra.multiply([(part, 1), (algebra.add(ratios, share), 1)])

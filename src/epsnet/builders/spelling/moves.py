"""The steps that lead from one spelling to others."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache

import numpy as np

from epsnet.builders.plan.lowering import Spelling
from epsnet.builders.plan.structure import wire_of
from epsnet.builders.samples import Samples
from epsnet.builders.spelling import rational, ridges, waves
from epsnet.builders.spelling.folds import Move, even_folds, periodic_folds
from epsnet.certificate.identities import are_equal
from epsnet.formula import algebra
from epsnet.formula.expansion import expand, monomials
from epsnet.formula.expression import Expr, walk

#: A node is not multiplied out into more terms than this.
_MOST_TERMS = 150


def _polynomial_forms(total: Expr, samples: Samples) -> Iterator[Expr]:
    yield total
    if total.op == "sum":
        yield ridges.ridges(total)
        yield ridges.rank_one(total)
        yield from ridges.quadratic_forms(total, samples)
        yield rational.nested(total)
        yield from (rational.collected(total, wire) for wire in rational.common_wires(total)[:4])


def _scaled_forms(expr: Expr, samples: Samples) -> Iterator[Expr]:
    """Divide the sums that a function or a product reads by one of their terms."""
    if expr.op not in ("product", "log"):
        return
    sums = [arg for arg in expr.args if arg.op == "sum"]
    for part in dict.fromkeys(x for total in sums for x in waves.leading_parts(total, samples)):
        own = [total for total in sums if not set(total.args).isdisjoint([part, *part.args])]
        for chosen in dict.fromkeys([*((total,) for total in own), tuple(sums)]):
            args = [waves.divided(arg, part) if arg in chosen else arg for arg in expr.args]
            yield algebra.add(
                (waves.merged(x), q) for x, q in monomials(algebra.rebuild(expr, args))
            )


def equal_forms(expr: Expr, samples: Samples) -> list[Expr]:
    """Return other spellings of one node that joins wires. Functions' arguments are kept."""
    forms = list(_scaled_forms(expr, samples))
    if expr.op in ("sum", "product"):
        operations = {part.op for part in waves.arithmetic_of(expr) if part.variables}
        forms += [rational.factored(expr), *rational.divisions(expr)]
        forms += rational.partial_fractions(expr) if expr.op == "product" else ()
        for total in dict.fromkeys([expr, expand(expr)]):
            forms += _polynomial_forms(total, samples) if len(total.args) <= _MOST_TERMS else ()
        if operations & {"sin", "cos"}:
            totals = [waves.as_sum_of_waves(expr, with_phases) for with_phases in (False, True)]
            forms += [*totals, rational.nested(totals[0])]
        if operations & {"exp", *waves.EXPONENTIAL}:
            written = waves.in_exponentials(expr)
            forms += [waves.as_sum_of_exponentials(written), rational.factored(written)]
    return [
        form for form in dict.fromkeys(forms) if form is not expr and len(form.args) <= _MOST_TERMS
    ]


def _joins_wires(expr: Expr, cuts: tuple[Expr, ...]) -> bool:
    """Whether it multiplies, divides or takes the logarithm of what comes from several wires."""
    if expr.op == "log":
        return expr.args[0].op == "sum" and len({wire_of(x, cuts) for x in expr.args[0].args}) > 1
    parts = [part for part in waves.arithmetic_of(expr) if part.variables]
    leaves = {wire_of(part, cuts) for part in parts if part.op not in ("sum", "product")}
    return len(leaves) > 1 and any(part.op in ("product", "exp") for part in parts)


@lru_cache(maxsize=1 << 10)
def _products(expr: Expr) -> int:
    """About how many times it multiplies one wire by another."""
    products = (part for part in walk([expr]) if part.op == "product" and part.variables)
    return sum(len({wire_of(base) for base in part.args} - {None}) - 1 for part in products)


def _all_ridges(targets: list[Expr]) -> Iterator[Move]:
    """Find the ridges in every polynomial at once. Together they may leave a single wire."""
    steps = []
    for expr in walk(targets)[::-1]:
        if expr.op == "sum" and len(expr.args) <= _MOST_TERMS:
            plain = algebra.add(x for x in algebra.terms_of(expr)[1] if x[0].depth < 3)
            if (found := ridges.ridges(plain)) is not plain and ridges.is_unmixed(found):
                steps.append((expr, algebra.add([(expr, 1), (plain, -1), (found, 1)])))
    if len(steps) > 1:
        yield Move(steps)


def _reuses(targets: list[Expr], samples: Samples) -> Iterator[Move]:
    """Where two nodes have proportional values, offer each in the other's place."""
    alike: dict[bytes, list[Expr]] = {}
    for expr in walk(targets):
        if expr.variables and (values := samples(expr)[:6]).all() and np.isfinite(values).all():
            alike.setdefault((values / values[0]).astype(np.float32).tobytes(), []).append(expr)
    for group in alike.values():
        # A multiple of a node is no other spelling of it.
        group = [x for x in group if x.op != "sum" or len(x.args) > 1 or x.data[0]]
        for old in group:
            for new in group:
                if not algebra.ratio(old, new) and old not in walk([new]):
                    scale = Fraction(samples(old)[0] / samples(new)[0]).limit_denominator(1000)
                    if are_equal(old, scaled := algebra.add([(new, scale)])):
                        yield Move([(old, scaled)])


class Moves:
    """Keeps each node's other spellings, since most nodes outlast a step."""

    def __init__(self, samples: Samples, may_fold: bool) -> None:
        self._samples, self._may_fold = samples, may_fold
        self._forms: dict[Expr, list[Expr]] = {}

    def __call__(self, spelling: Spelling) -> Iterator[Move]:
        targets, cuts, samples = list(spelling.targets), spelling.cuts, self._samples
        if self._may_fold:
            yield from periodic_folds(targets, cuts, samples)
        yield from _all_ridges(targets)
        yield from _reuses(targets, samples)
        pairs = []
        for expr in walk(targets)[::-1]:
            if expr not in self._forms:
                self._forms[expr] = equal_forms(expr, samples) if _joins_wires(expr, cuts) else []
            pairs += [(expr, form) for form in self._forms[expr]]
        # What leaves the fewest products of wires is the likeliest, and the cheapest to estimate.
        pairs.sort(key=lambda pair: _products(pair[1]) - _products(pair[0]))
        yield from (Move([pair]) for pair in pairs)
        if self._may_fold:
            yield from even_folds(targets, cuts, samples)

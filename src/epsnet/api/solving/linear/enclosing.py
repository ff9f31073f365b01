"""A proved network for each nonlinear term. Terms of the same variables share one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from epsnet.api.approximate import approximate
from epsnet.api.results.approximation import Approximation
from epsnet.api.solving.linear.rewriting import Rewriter, Term
from epsnet.enclose.interval import Interval
from epsnet.errors import DomainError, EpsnetError, InputError, OutOfReachError
from epsnet.formula import algebra, balls
from epsnet.formula.evaluate import sample
from epsnet.formula.expression import Expr, constant, copy, fold, node, variable, variables_of, walk
from epsnet.formula.printer import inequality_text, to_text
from epsnet.importers.pyomo.program import is_infinite, slot_names

#: Terms are planned together up to these sizes.
_MOST_SHARED_VARIABLES, _MOST_OUTPUTS = 6, 16
#: A term of more variables is taken apart.
_MOST_VARIABLES = 50
_SAMPLES = 2048
#: Shares of a value's size: no solver sees less than the first, and no box is made narrower than
#: the second.
_FINEST, _NARROWEST = 1e-9, 1e-5


class Enclosure(NamedTuple):
    network: Approximation
    inputs: list[Expr]
    #: One for each output.
    terms: list[Term]


class _Job(NamedTuple):
    formulas: tuple[Expr, ...]
    ranges: tuple[Interval, ...]
    #: Each is at least 0 on the domain.
    given: tuple[Expr, ...]

    def build(self, accuracy: float) -> Approximation:
        names = slot_names(len(self.ranges))
        # As text, a float would mean its shortest decimal.
        box = {
            name: tuple(to_text(constant(Fraction(end)), ()) for end in ends)
            for name, ends in zip(names, self.ranges, strict=True)
        }
        texts = [to_text(x, names) for x in fold(self.formulas, _as_power)]
        given = [inequality_text(x, False, names) for x in self.given] or None
        return approximate(texts, box, self._tolerances(accuracy), given=given, use="milp")

    def _tolerances(self, accuracy: float) -> list[float]:
        """An enclosure reaches twice its tolerance. Samples can only make a range too small."""
        lo, hi = np.array(self.ranges).T[:, :, None]
        shares = np.random.default_rng(0).uniform(-0.2, 1.2, (len(lo), _SAMPLES)).clip(0, 1)
        points = lo * (1 - shares) + hi * shares
        for condition in self.given:
            points = points[:, sample([condition], points)[0] >= 0]
        tolerances = []
        for values in sample(self.formulas, points):
            finite = values[np.abs(values) < 1e300].tolist() or [0.0]
            share = max(accuracy / 2 * np.ptp(finite), _FINEST * np.abs(finite).max())
            tolerances.append(float(share) or accuracy)
        return tolerances


class Encloser:
    def __init__(self, rewriter: Rewriter, accuracy: float) -> None:
        self.rewriter, self.program, self.accuracy = rewriter, rewriter.program, accuracy
        self.enclosures: list[Enclosure] = []
        #: The members of an indexed family often ask for the same network.
        self._built: dict[_Job, Approximation | EpsnetError] = {}

    def run(self) -> list[Enclosure]:
        done = 0
        # Taking a term apart adds others.
        while waiting := list(self.rewriter.terms.values())[done:]:
            done += len(waiting)
            lacks = {x.column: self.rewriter.unbounded_in(x.formula) for x in waiting}
            # An argument that has no range is best explained by the failure of its own terms.
            self._require_bounds(waiting, lacks, of_the_user=True)
            ready = [x for x in waiting if not lacks[x.column] and self._needs_network(x)]
            for group in _groups(ready):
                if len(group) == 1 or self._enclose(group) is not None:
                    for term in group:
                        self._enclose_alone(term)
            self._require_bounds(waiting, lacks, of_the_user=False)
        return self.enclosures

    def _require_bounds(
        self, terms: list[Term], lacks: dict[Expr, list[Expr]], of_the_user: bool
    ) -> None:
        for term in terms:
            for column in lacks[term.column]:
                if (self.program.column(column).source is not None) == of_the_user:
                    raise self.rewriter.lacks_bounds(column, term.column, term.place)

    def _needs_network(self, term: Term) -> bool:
        formula = term.formula
        if formula.variables.bit_count() > _MOST_VARIABLES and self.rewriter.take_apart(term):
            return False
        inputs, (own,) = _renumbered([formula])
        lo, hi = balls.enclose(own, [self.rewriter.bounds.of(x) for x in inputs])
        if math.isfinite(hi - lo) and hi - lo <= _FINEST * abs(hi) + 1e-300:
            self.rewriter.bounds.narrow(term.column, (lo, hi))
            return False
        return True

    def _range(self, column: Expr) -> Interval:
        """Where the rows pin a variable down, a network on that speck would be badly scaled."""
        (lo, hi), own = self.rewriter.bounds.of(column), self.program.column(column)
        width = own.hi - own.lo if math.isfinite(own.hi - own.lo) else 0.0
        reach = max(_NARROWEST * max(-lo, hi), _FINEST * width)
        if 0 < hi - lo < reach:
            return max(lo - reach, own.lo), min(hi + reach, own.hi)
        return lo, hi

    def _enclose_alone(self, term: Term) -> None:
        failure = self._enclose([term])
        if isinstance(failure, DomainError):
            other = replace(term, formula=self.rewriter.in_differences(term))
            failure = self._enclose([other]) and failure
        if isinstance(failure, DomainError) and (given := self._conditions(term.formula)):
            failure = self._enclose([term], given) and failure
        if failure is not None and not self.rewriter.take_apart(term):
            raise self._refusal(term, failure) from None

    def _conditions(self, formula: Expr) -> list[Expr]:
        """Return the linear inequalities in a formula's own variables, as forms of at least 0."""
        return [
            algebra.add([(row.body, sign)], -sign * Fraction(end))
            for row in self.program.rows
            if row.lo != row.hi
            and row.body.variables.bit_count() > 1
            and not row.body.variables & ~formula.variables
            and all(term.op == "var" for term, _ in algebra.terms_of(row.body)[1])
            for sign, end in ((1, row.lo), (-1, row.hi))
            if not is_infinite(end)
        ]

    def _enclose(self, terms: list[Term], given: Sequence[Expr] = ()) -> EpsnetError | None:
        """Add an enclosure of these terms, or return why there is none."""
        inputs, formulas = _renumbered([*(term.formula for term in terms), *given])
        pairs = sorted(zip(formulas, terms, strict=False), key=lambda pair: pair[0].rank)
        ranges = tuple(map(self._range, inputs))
        job = _Job(tuple(x for x, _ in pairs), ranges, tuple(formulas[len(terms) :]))
        if job not in self._built:
            try:
                self._built[job] = job.build(self.accuracy)
            except (InputError, OutOfReachError) as error:
                self._built[job] = error
        found = self._built[job]
        if isinstance(found, EpsnetError):
            return found
        self.enclosures.append(Enclosure(found, inputs, [term for _, term in pairs]))
        return None

    def _refusal(self, term: Term, failure: EpsnetError) -> EpsnetError:
        inputs = _renumbered([term.formula])[0]
        names = [self.program.column(x).name for x in inputs]
        reason = self.program.with_names(str(failure).split(". ")[0].rstrip("."), term.formula)
        where = ", ".join(
            "{} from {:.6g} to {:.6g}".format(name, *self._range(x))
            for name, x in zip(names[:6], inputs, strict=False)
        )
        step = "Narrow those bounds" + (
            ", or add a constraint that keeps the term where it has a value."
            if isinstance(failure, DomainError)
            else ", or give a larger accuracy."
        )
        return type(failure)(
            f"{self.program.describe(term.formula)} in {term.place} cannot be enclosed for "
            f"{where}: {reason}. {step}"
        )


def _as_power(expr: Expr, args: list[Expr]) -> Expr:
    """The normal form of x^y is exp(y*log(x)), whose limit at x = 0 would not be seen."""
    offset, terms = algebra.terms_of(args[0]) if expr.op == "exp" else (0, [])
    for base, power in algebra.factors_of(terms[0][0]) if len(terms) == 1 and not offset else ():
        if base.op == "log" and base.variables and power == 1:
            exponent = algebra.multiply([(args[0], 1), (base, -1)])
            if exponent.variables:
                return node("pow", [base.args[0], exponent])
    return copy(expr, args)


def _renumbered(formulas: list[Expr]) -> tuple[list[Expr], list[Expr]]:
    """Return the columns that occur, and the formulas with those as variables 0, 1, ..."""
    inputs = [variable(i) for i in sorted({i for x in formulas for i in variables_of(x)})]
    return inputs, algebra.normalise(formulas, {x: variable(i) for i, x in enumerate(inputs)})


def _groups(terms: list[Term]) -> Iterator[list[Term]]:
    """Gather terms that have variables in common. One with branches may well fail, and is alone."""
    groups: list[list[Term]] = []
    spans: list[int] = []
    for term in sorted(terms, key=lambda term: -term.formula.variables.bit_count()):
        own = term.formula.variables
        if any(part.op == "where" for part in walk([term.formula])):
            yield [term]
            continue
        for i, span in enumerate(spans):
            most = max(span.bit_count(), _MOST_SHARED_VARIABLES) if own & span else 0
            if most and (own | span).bit_count() <= most and len(groups[i]) < _MOST_OUTPUTS:
                groups[i].append(term)
                spans[i] |= own
                break
        else:
            groups.append([term])
            spans.append(own)
    yield from groups

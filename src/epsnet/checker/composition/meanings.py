"""Proving, in exact arithmetic, that the wires compute the formulas."""

from __future__ import annotations

import math
from collections.abc import Sequence

from epsnet.certificate.claims import Claims
from epsnet.certificate.identities import respell
from epsnet.certificate.rules import replay
from epsnet.checker.arithmetic.formulas import Formula
from epsnet.checker.arithmetic.intervals import Interval
from epsnet.checker.arithmetic.region import Region
from epsnet.errors import ProofError
from epsnet.formula import algebra
from epsnet.formula.conditions import conditions
from epsnet.formula.expression import Expr, variable, walk


def _compare(region: Region, before: Sequence[Expr], after: Sequence[Expr]) -> None:
    """The prover confirms an identity by the same code, so it is also tried at a few points."""
    formula = Formula(*before, *after)
    for turn in range(1, 4):
        shares = (math.sqrt(turn * (i + 2) + 0.3) % 1 for i in range(len(region.sides)))
        point = [
            Interval.of(side.lo + (side.hi - side.lo) * share)
            for side, share in zip(region.sides, shares, strict=True)
        ]
        values = formula.values(point)
        if any((values[a] & values[b]).empty for a, b in zip(before, after, strict=True)):
            raise ProofError("A respelling changes the value of a formula.")


def check_meanings(
    region: Region, formulas: Sequence[Expr], claims: Claims, outputs: Sequence[int]
) -> list[Expr]:
    """Return each wire's exact value as a normal form in the inputs, defined on the whole box."""
    targets = region.define(formulas)
    stated = [wire.meaning for wire in claims.wires if wire.meaning is not None]
    respelt = [new for _, new in claims.respellings]
    for expr in walk([*stated, *respelt, *(wire.step for wire in claims.wires)]):
        # What a power needs of its base must not change when its exponent is rewritten.
        exponent = algebra.normalise(expr.args[1:])[0] if expr.op == "pow" else None
        if exponent is not None and (expr.args[1].variables or exponent.op == "const"):
            raise ProofError("A power in the certificate is not in normal form.")
    for old, new in claims.respellings:
        region.define([new])
        before, targets = targets, respell(targets, old, new)
        region.accept(targets)
        _compare(region, before, targets)
    region.define(stated)
    rewrites = {rewrite.target: rewrite for rewrite in claims.rewrites}

    def replacement(expr: Expr) -> Expr | None:
        """A rule keeps the value of a defined node, provided that its result is defined."""
        if expr not in rewrites:
            return None
        region.define([result := rewrites[expr].result()])
        return result

    rewritten: dict[Expr, Expr] = {}
    region.accept(replay([*targets, *stated], replacement, rewritten))

    inputs = [variable(i) for i in range(len(region.ends))]
    unfolded, meanings = {x: x for x in inputs}, {x: x for x in inputs}
    for number, wire in enumerate(claims.wires, len(inputs)):
        if wire.step.variables >> number:
            raise ProofError(f"Wire {number} depends on a later wire.")
        (value,) = algebra.normalise([wire.step], unfolded)
        for part in walk([wire.step]):
            region.require(conditions(part, [unfolded[a] for a in part.args]), f"Wire {number}")
        if wire.meaning is None:
            (meaning,) = algebra.normalise([wire.step], meanings)
        elif rewritten[wire.meaning] is value:
            (meaning,) = algebra.normalise([wire.meaning])
        else:
            raise ProofError(f"Wire {number} does not have the meaning that it claims.")
        unfolded[variable(number)], meanings[variable(number)] = value, meaning
    for output, (number, target) in enumerate(zip(outputs, targets, strict=True)):
        if unfolded[variable(number)] is not rewritten[target]:
            raise ProofError(f"The wires of output {output} do not compute its formula.")
    return [meanings[variable(i)] for i in range(len(inputs) + len(claims.wires))]

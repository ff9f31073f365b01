"""Smooth blocks as formulas, and the claims about a block that is near a formula."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import pairwise

from flint import arb

from epsnet.certificate.claims import Wire
from epsnet.checker.arithmetic.intervals import NIL, ZERO, Interval, above, below
from epsnet.checker.arithmetic.rows import Cone
from epsnet.checker.arithmetic.series import Function
from epsnet.checker.composition.bernstein import stays_in
from epsnet.errors import ProofError
from epsnet.formula.expression import ONE, Expr, constant, node, variable


def _sum(terms: Iterable[tuple[Expr, float]], offset: float = 0) -> Expr:
    shares = list(terms)
    data = [Fraction(offset), *(Fraction(share) for _, share in shares)]
    return node("sum", [term for term, _ in shares], data) if shares else constant(data[0])


def _activation_slope(name: str, z: Expr) -> Expr:
    y = node(name, [z])
    if name == "softplus":
        return node("sigmoid", [z])
    return _sum([(node("product", [y], [2]), -1), (y, name == "sigmoid")], name == "tanh")


def written_out(cone: Cone, source: int) -> tuple[Expr, Expr]:
    """Return a cone's last unit and its slope as formulas, with unit `source` as variable 0."""
    units = {source: (variable(0), ONE)}
    for rows in cone:
        operands, units = units, {}
        for unit, row in rows.items():
            z = _sum(((operands[i][0], w) for i, w in row.weights.items()), row.bias)
            slope = _sum((operands[i][1], w) for i, w in row.weights.items())
            if row.activation not in (None, "tanh", "sigmoid", "softplus"):
                raise ProofError(f"It mixes {row.activation} with a smooth activation.")
            if row.activation:
                slope = node("product", [_activation_slope(row.activation, z), slope], [1, 1])
                z = node(row.activation, [z])
            units[unit] = z, slope
    (last,) = units.values()
    return last


def _narrowed(target: Interval, margin: arb) -> Interval:
    return Interval(above(target.lo + margin), below(target.hi - margin))


def stated_cells(
    wire: Wire,
    function: Expr,
    block: Expr,
    slope: Expr,
    off: arb = NIL,
    tilt: arb = NIL,
    stretch: tuple[float, float] = (-math.inf, math.inf),
) -> Iterator[tuple[Interval, Interval]]:
    """Prove each cell's claims, and yield the function's values and the block's slopes there.

    The stored block is within `off` of the formula `block`, and its slope within `tilt` of `slope`.
    Only the part of each cell that lies in `stretch` is proved.
    """
    if len(wire.ranges) != len(wire.edges) - 1:
        raise ProofError("It is a smooth or polynomial block, but lacks the ranges of its cells.")
    value, steepness, error = map(Function, (function, slope, _sum([(block, 1), (function, -1)])))
    for k, (start, stop) in enumerate(pairwise(wire.edges)):
        a, b = max(start, stretch[0]), min(stop, stretch[1])
        least, most, gentlest, steepest = map(arb, wire.ranges[k])
        values, slopes = Interval(least, most), Interval(gentlest, steepest)
        claims = [("slope", steepness, slopes, tilt)]
        if 0 < k <= len(wire.errors):
            allowed = ZERO.widened(arb(wire.errors[k - 1]))
            claims += [("value", value, values, NIL), ("error", error, allowed, off)]
        for name, subject, target, margin in claims if a < b else ():
            inner = _narrowed(target, margin)
            if inner.empty or not stays_in(subject, Interval(arb(a), arb(b)), inner):
                raise ProofError(
                    f"Its {name} is not proved to stay in {float(target.lo):.6g}:"
                    f"{float(target.hi):.6g} between {a:.6g} and {b:.6g}."
                )
        yield values, slopes

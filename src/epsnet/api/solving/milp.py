"""From a network, and what is proved of it, to the rows that a mixed-integer solver takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from epsnet.api.arguments.points import floats_inside
from epsnet.api.arguments.sources import read_any_network
from epsnet.api.original import Original
from epsnet.api.results.approximation import Approximation, from_record
from epsnet.api.solving.form import Milp
from epsnet.certificate.claims import COMPOSITION
from epsnet.certificate.proved import ProvedClaims
from epsnet.certificate.record import read_record
from epsnet.enclose.outward import up
from epsnet.errors import InputError, ProofError
from epsnet.exporters.milp.conditions import linear_rows
from epsnet.exporters.milp.curves import Span, exact
from epsnet.exporters.milp.formulation import Error, Formulation, Output, formulate
from epsnet.exporters.milp.nest import Nest, by_units, by_wires
from epsnet.exporters.milp.program import Row
from epsnet.formula.box import Box
from epsnet.formula.problem import Problem
from epsnet.ieee import require_ieee_arithmetic
from epsnet.prove.networks.unfolding import unfold
from epsnet.prove.rounding.storing import store

_SIGNS = {None: (1, -1), "min": (1,), "max": (-1,)}


class Wishes(NamedTuple):
    """The caller's arguments, not yet checked."""

    enclose: bool = False
    direction: Any = None
    sos2: bool = False


def to_milp(
    network: Any,
    enclose: bool = False,
    direction: Any = None,
    *,
    box: Mapping[str, Any] | None = None,
    target: Any = None,
    given: Any = None,
) -> Milp:
    """Return a ReLU network as the columns and rows of a mixed-integer linear program.

    Args:
        network: A result of `approximate`, best with `use="milp"`, or whatever `certify` takes.
        enclose: Make every point of the formula's graph feasible, and no point that is more than
            twice the tolerance from it. The solver's bound is then a bound on the formula.
        direction: "min" if your model gains only by a lower output, "max" if by a higher one, or
            one of these or None for each output. That saves binaries, and the output may then lie
            any distance to the other side.
        box: Each variable's range. A network that epsnet built has its own.
        target: The formulas to enclose. A network that epsnet built has its own.
        given: Linear conditions on the inputs, with `target`. They become rows.

    Raises:
        InputError: An argument is bad, the network is smooth, or a condition is not linear.
        ProofError: The certificate that the network carries does not prove what it states.
    """
    from scipy.optimize import Bounds, LinearConstraint
    from scipy.sparse import csr_array

    original, proved = read_subject(network, target, box, given)
    program, changes = formulation_of(original, proved, Wishes(enclose, direction))
    terms, lows, highs = zip(*program.rows, strict=True)
    entries = [entry for row in terms for entry in sorted(row.items())]
    columns, weights = zip(*entries, strict=True)
    starts = np.cumsum([0, *map(len, terms)], dtype=np.int32)
    matrix = csr_array(
        (np.array(weights), np.array(columns, np.int32), starts),
        shape=(len(terms), len(program.columns)),
    )
    lo, hi, integrality = np.array(program.columns, float).T.copy()
    inputs = original.network.inputs
    return Milp(
        LinearConstraint(matrix, lows, highs),
        Bounds(lo, hi),
        integrality.astype(np.int64),
        tuple(range(inputs)),
        tuple(range(inputs, inputs + len(changes))),
        bool(enclose),
        changes,
    )


def read_subject(
    source: Any, target: Any, box: Mapping[str, Any] | None, given: Any
) -> tuple[Original, ProvedClaims | None]:
    """A network that epsnet built comes with its proof, unless the question is changed."""
    if target is None and box is None and given is None:
        if not isinstance(source, Approximation) and (stored := read_any_network(source)[1]):
            try:
                source = from_record(stored.network, read_record(stored.record))
            except ProofError as error:
                raise ProofError(f"The stored proof fails. {error}") from None
        if isinstance(source, Approximation):
            record, problem = source._record, source._record.problem
            claims = tuple(zip(problem.formulas, record.certificate.bounds, strict=True))
            original = Original(source.network, problem.box, claims, record, problem.given)
            return original, source._proved
    return Original.read(source, target, box, given), None


def formulation_of(original: Original, proved: ProvedClaims | None, wishes: Wishes) -> Formulation:
    require_ieee_arithmetic()
    enclose, direction, sos2 = wishes
    for name, flag in (("enclose", enclose), ("sos2", sos2)):
        if not isinstance(flag, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {flag!r:.60}.")
    signs = [_SIGNS[each] for each in read_directions(direction, original.network.outputs)]
    box = original.require_box("A formulation")
    if enclose and not original.claims:
        raise InputError("There is no formula to enclose. Give the one that the network is for.")
    conditions = condition_rows(box, original.given)
    if conditions is None:
        raise InputError(
            f"The error is proved only where {' and '.join(original.given)}, and only linear "
            "conditions can be rows. Build the network on a domain with linear conditions, and "
            "state the others in your own model."
        )
    stored = store(unfold(original.network), np.dtype(np.float64))
    if smooth := {layer.activation for layer in stored.network.layers} - {None, "relu"}:
        raise InputError(
            f"A network with {min(map(str, smooth))} units has no linear formulation. "
            'Build one of ReLU units, with use="milp" (--for milp).'
        )
    nest, moved = Nest(box.outer), stored.changes(box.outer)
    ranges: list[Span] | list[None] = [None] * len(signs)
    if proved is not None and proved.claims.kind == COMPOSITION:
        values, ranges = by_wires(nest, proved)
    else:
        values = by_units(nest, stored.network.layers, nest.variables(), box.outer)
    outputs = [
        Output(*values[i], ranges[i], *_errors(original, i, float(moved[i])), signs[i])
        for i in range(len(signs))
    ]
    ends = box.outer if enclose else floats_inside(box)
    program, changes = formulate(nest, ends, outputs, enclose, sos2)
    program.rows += conditions
    return Formulation(program, tuple(np.where(moved, up(moved + changes), changes).tolist()))


def condition_rows(box: Box, given: Sequence[str]) -> list[Row] | None:
    """Return some conditions as rows in the inputs, or None if one is not linear."""
    guards = Problem(["0"], box.ranges, is_new=False, given=list(given)).guards if given else ()
    return linear_rows(guards, box.outer)


def _errors(original: Original, index: int, moved: float) -> tuple[Error | None, Error | None]:
    """What is proved of an output whose weights were `moved` by storing, and its tolerance."""
    if not original.claims:
        return None, None
    bound, record = original.claims[index][1], original.record
    if not np.isfinite(bound + moved):
        raise InputError("The network's error has no finite bound, so it has no formulation.")
    error = Error(exact(bound) + exact(moved))
    if record is None:
        return error, None
    tol, rtol = exact(record.tolerances[index]), exact(record.rtols[index] if record.rtols else 0.0)
    if rtol and np.isfinite(share := record.certificate.shares[index]) and error.absolute > tol:
        return Error(exact(share) * tol + exact(moved), exact(share) * rtol), Error(tol, rtol)
    return error, Error(tol, rtol)


def read_directions(given: Any, outputs: int) -> tuple[str | None, ...]:
    listed = list(given) if isinstance(given, list | tuple) else [given]
    listed *= outputs if len(listed) == 1 else 1
    if not all(each is None or (isinstance(each, str) and each in _SIGNS) for each in listed):
        raise InputError(f'direction must be "min", "max" or None, not {given!r:.60}.')
    if len(listed) != outputs:
        raise InputError(
            f"direction has {len(listed)} values for {outputs} outputs. Give one, or one each."
        )
    return tuple(listed)

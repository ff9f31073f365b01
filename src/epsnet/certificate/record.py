"""The problem, tolerances and certificate, as the versioned JSON in a file's metadata.

Reading checks form alone. What is read is a claim until the prover has run on it.
"""

from __future__ import annotations

import json
import sys
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

from msgspec import UNSET, Meta, Struct, UnsetType, to_builtins
from msgspec.structs import asdict

from epsnet.certificate.claims import SUBDIVISION, Claims
from epsnet.certificate.record_composition import Composition, read_proof, write_proof
from epsnet.certificate.record_model import StoredModel, read_model, write_model
from epsnet.certificate.record_slopes import StoredSlopes, read_slopes, write_slopes
from epsnet.certificate.strict_json import Stored, convert, parse, refuse
from epsnet.errors import InputError
from epsnet.formula.problem import Problem, read_tolerances
from epsnet.formula.shape import Shape

METADATA_KEY = "epsnet"
#: The newest format. A record that needs nothing of it is written in format 1.
FORMAT = 2
_Sign = Annotated[int, Meta(ge=-1, le=1)]
#: One for each output.
_Figures = Annotated[
    tuple[Annotated[float, Meta(ge=0, le=sys.float_info.max)], ...], Meta(min_length=1)
]


class Record(NamedTuple):
    problem: Problem
    tolerances: tuple[float, ...]
    certificate: Claims
    #: One per output, or none if all are 0.
    rtols: tuple[float, ...] = ()
    shape: Shape | None = None
    #: How the network was built. This is a note, and no proof depends on it.
    method: str = "splines"

    @property
    def allowances(self) -> tuple[tuple[float, float], ...]:
        """What the certificate's shares must be shares of."""
        return tuple(zip(self.tolerances, self.rtols, strict=True)) if self.rtols else ()


class _Range(Stored):
    name: str
    lo: str
    hi: str


class _Shape(Stored):
    slope: _Sign
    bend: _Sign
    side: _Sign
    through: tuple[tuple[str, str], ...]
    along: tuple[tuple[str, Literal[-1, 1]], ...] = ()


class _Problem(Stored):
    formulas: list[str]
    box: list[_Range]
    tol: _Figures
    rtol: _Figures = ()
    shape: _Shape | UnsetType = UNSET
    given: tuple[str, ...] = ()


class _Subdivision(Stored, tag_field="kind", tag=SUBDIVISION):
    pass


class _Header(Struct):
    format: Annotated[int, Meta(ge=1)]


class _Document(Stored, kw_only=True):
    format: int
    problem: _Problem
    # Any word will do, so that a new way to build does not make files unreadable.
    method: Annotated[str, Meta(pattern=r"^[a-z]{1,20}\Z")] | UnsetType = UNSET
    bounds: _Figures
    roundings: _Figures
    shares: _Figures = ()
    proof: Composition | _Subdivision
    model: StoredModel | UnsetType = UNSET
    slopes: StoredSlopes | UnsetType = UNSET


def write_record(record: Record) -> str:
    """Return the same text for the same record, with floats that read back exactly."""
    claims, problem, rtols = record.certificate, record.problem, tuple(record.rtols)
    box = [_Range(name, *ends) for name, ends in problem.box.ranges.items()]
    shape = UNSET if record.shape is None else _Shape(**vars(record.shape))
    is_old = claims.is_format_1 and problem.is_format_1 and (shape is UNSET or len(box) == 1)
    document = _Document(
        format=1 if is_old else 2,
        problem=_Problem(
            list(problem.formulas), box, record.tolerances, rtols, shape, problem.given
        ),
        method=record.method,
        bounds=claims.bounds,
        roundings=claims.roundings,
        shares=claims.shares if rtols else (),
        proof=_Subdivision() if claims.kind == SUBDIVISION else write_proof(claims),
        model=UNSET if claims.model is None else write_model(claims.model),
        slopes=UNSET if claims.slopes is None else write_slopes(claims.slopes),
    )
    plain = to_builtins(document, enc_hook=lambda from_numpy: from_numpy.tolist())
    try:
        return json.dumps(plain, separators=(",", ":"), allow_nan=False)
    except ValueError:
        raise InputError("This network has no finite bound, so it has no proof to save.") from None


def read_record(text: str) -> Record:
    """Raise ProofError if the record is damaged, or InputError if its problem or format is bad."""
    plain = parse(text)
    if (version := convert(plain, _Header).format) > FORMAT:
        raise InputError(
            f"The record is in format {version!s:.20}, and this epsnet reads up to "
            f"format {FORMAT}. Upgrade epsnet."
        )
    document = convert(plain, _Document)
    stored = document.problem
    box = {each.name: (each.lo, each.hi) for each in stored.box}
    if len(box) < len(stored.box):
        refuse("problem.box", "repeats a variable")
    problem = Problem(stored.formulas, box, is_new=False, given=list(stored.given) or None)
    _check_figures(document)
    if isinstance(document.proof, Composition):
        claims = read_proof(document.proof, len(box))
    else:
        claims = Claims((), (), (), kind=SUBDIVISION)
    shape, outputs = None if stored.shape is UNSET else _read_shape(stored), len(stored.formulas)
    record = Record(problem, stored.tol, claims, stored.rtol, shape, document.method or "splines")
    claims = replace(
        claims,
        bounds=document.bounds,
        roundings=document.roundings,
        # Stored apart, these could differ from the tolerances that the user is shown.
        allowances=record.allowances,
        shares=document.shares,
        model=None if document.model is UNSET else read_model(document.model),
        slopes=None
        if document.slopes is UNSET
        else read_slopes(document.slopes, outputs, len(box)),
    )
    return record._replace(certificate=claims)


def _read_shape(stored: _Problem) -> Shape:
    assert stored.shape is not UNSET
    shape, names = Shape(**asdict(stored.shape)), {each.name for each in stored.box}
    if len(stored.formulas) > 1 or (shape.through and len(names) > 1):
        refuse("problem.shape", "needs one formula, and its points one formula in one variable")
    if shape.along and (shape.slope or len(names) == 1):
        refuse("problem.shape", "has slopes by name, so it needs several variables and no slope")
    if len(dict(shape.along).keys() & names) < len(shape.along):
        refuse("problem.shape", "repeats a variable, or names one that is not in the box")
    return shape


def _check_figures(document: _Document) -> None:
    stored, outputs = document.problem, len(document.problem.formulas)
    lists = {"problem.tol": stored.tol, "bounds": document.bounds, "roundings": document.roundings}
    if stored.rtol:
        lists |= {"problem.rtol": stored.rtol, "shares": document.shares}
    elif document.shares:
        refuse("shares", "belong to an rtol, and the problem has none")
    if document.model is not UNSET:
        lists["model.bounds"] = document.model.bounds
        lists |= {"model.shares": document.model.shares} if stored.rtol else {}
    for place, figures in lists.items():
        if len(figures) != outputs:
            refuse(place, f"has {len(figures)} entries, not {outputs}")
    if not stored.rtol:
        read_tolerances(stored.tol, outputs)
    elif not 0 < max(stored.rtol) < 1:
        refuse("problem.rtol", "is out of range")
    elif (0, 0) in zip(stored.tol, stored.rtol, strict=True):
        refuse("problem", "has an output whose tol and rtol are both 0")

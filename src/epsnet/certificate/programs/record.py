"""The file that goes with a program's C: the program as data, and the record of its proof."""

from __future__ import annotations

import json
from typing import Annotated, Any

from msgspec import Meta, to_builtins

from epsnet.certificate.programs.steps import Program
from epsnet.certificate.record import Record, read_record, write_record
from epsnet.certificate.strict_json import Stored, convert, parse, refuse


class _Document(Stored):
    function: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_]*\Z")]
    program: Program
    record: dict[str, Any]


def write_proof(function: str, program: Program, record: Record) -> str:
    stored = json.loads(write_record(record)) | {"format": 2}
    return (
        json.dumps(to_builtins(_Document(function, program, stored)), separators=(",", ":")) + "\n"
    )


def read_proof(text: str) -> tuple[str, Program, Record]:
    """Return the C function's name, the program and the record. None of it is proved yet."""
    document = convert(parse(text), _Document)
    record = read_record(json.dumps(document.record))
    if record.shape is not None:
        refuse("problem.shape", "is not proved of a program")
    return document.function, document.program, record

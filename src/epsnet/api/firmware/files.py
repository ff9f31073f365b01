"""A program's three files: its C, its header and its proof."""

from __future__ import annotations

from pathlib import Path

from epsnet.certificate.programs.record import read_proof, write_proof
from epsnet.certificate.programs.steps import Program
from epsnet.certificate.record import Record
from epsnet.errors import InputError, ProofError
from epsnet.exporters.c.naming import function_name
from epsnet.exporters.c.program import write_code
from epsnet.exporters.c.text import comment
from epsnet.files import check_writable

_MOST_BYTES = 1 << 26


def is_source(path: str) -> bool:
    return Path(path).suffix.lower() == path[-2:].lower() == ".c"


def paths_of(path: str) -> tuple[str, str, str]:
    if not is_source(path):
        raise InputError(
            f"A program is written as C, so its file must end in .c, and {path} does not."
        )
    return path, f"{path[:-2]}.h", f"{path[:-2]}.proof.json"


def check_destination(path: str) -> None:
    """A header of the same name may well be the user's own."""
    source, header, proof = paths_of(path)
    for name in (source, header, proof):
        check_writable(name)
    if Path(header).exists() and b"#ifndef EPSNET_" not in Path(header).read_bytes():
        raise InputError(
            f"{header} exists, and epsnet did not write it. Choose another name for {path}."
        )


def contents_of(path: str, program: Program, record: Record, notes: list[str]) -> dict[str, bytes]:
    name = function_name(path)
    code, head = write_code(program, name), comment(notes)
    texts = (
        f"{head}\n\n{code.source}",
        f"{head}\n\n{code.header}",
        write_proof(name, program, record),
    )
    return dict(zip(paths_of(path), map(str.encode, texts), strict=True))


def _text_of(path: str) -> str:
    try:
        if not Path(path).is_file() or Path(path).stat().st_size > _MOST_BYTES:
            raise OSError(0, f"it is no file of at most {_MOST_BYTES >> 20} MB")
        return Path(path).read_text(encoding="utf-8-sig")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', 'it is not text')}."
        ) from None


def _after_comment(text: str) -> str:
    """Compilers join lines in many ways. That can end a comment early only at a line's first /."""
    inside, _, rest = text[2:].partition("*/")
    is_comment = text.startswith("/*") and "\n/" not in inside and rest.startswith("\n\n")
    return rest[2:] if is_comment else text


def read_files(path: str) -> tuple[Program, Record]:
    """Return what a C file is made from. Its code must be just that of the program."""
    source, header, proof = paths_of(path)
    texts = {source: _text_of(source)} | (
        {header: _text_of(header)} if Path(header).exists() else {}
    )
    if not Path(proof).exists():
        raise InputError(f"The proof of {path} would be in {proof}, and there is no such file.")
    name, program, record = read_proof(_text_of(proof))
    for (file, text), code in zip(texts.items(), write_code(program, name), strict=False):
        if _after_comment(text) != code:
            raise ProofError(f"The code in {file} is not that of the program in {proof}.")
    return program, record

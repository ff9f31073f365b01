"""A program as an LP file or a free MPS file, in which every number reads back as the same float.

HiGHS cannot write special ordered sets or a heading, and is only an extra. A row with two ends
becomes two rows, since MPS could hold one of them only as a rounded difference.
"""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from epsnet.exporters.milp.program import Program

_WIDTH = 100


class Listing(NamedTuple):
    program: Program
    #: Those of the inputs and then of the outputs, which are the first columns.
    names: tuple[str, ...]
    #: The column to optimise.
    objective: int
    is_maximised: bool
    notes: Sequence[str]

    def column_names(self) -> list[str]:
        others = list(enumerate(self.program.columns))[len(self.names) :]
        return [*self.names, *(f"{'z' if each.is_integer else 'w'}{i}" for i, each in others)]

    def comments(self, mark: str) -> list[str]:
        """No text of the user's can end a comment, since only printable ASCII is kept."""
        plain = (re.sub(r"[^ -~]", "?", note) for note in self.notes)
        lines = (line for note in plain for line in textwrap.wrap(note, _WIDTH - 2) or [""])
        return [f"{mark} {line}".rstrip() for line in lines]

    def rows(self) -> Iterator[tuple[dict[int, float], str, float]]:
        for terms, lo, hi in self.program.rows:
            for sense, end in [("=", lo)] if lo == hi else [(">=", lo), ("<=", hi)]:
                if math.isfinite(end):
                    yield terms, sense, end


def input_names(variables: Sequence[str]) -> tuple[str, ...]:
    """The prefix keeps a name from being read as a keyword, a number or another column."""
    return tuple(
        f"x_{name}" if re.fullmatch(r"\w{1,60}", name, re.ASCII) else f"x{i}"
        for i, name in enumerate(variables)
    )


def lp_text(listing: Listing) -> bytes:
    names, columns = listing.column_names(), listing.program.columns

    def wrapped(*words: str) -> list[str]:
        lines = [""]
        for word in words:
            if len(lines[-1]) + len(word) >= _WIDTH:
                lines.append("  ")
            lines[-1] += f" {word}"
        return lines

    def spelt(terms: dict[int, float]) -> list[str]:
        return [f"{weight:+} {names[i]}" for i, weight in sorted(terms.items())]

    lines = [*listing.comments("\\"), "Maximize" if listing.is_maximised else "Minimize"]
    lines += [*wrapped("objective:", *spelt(_costs(listing))), "Subject To"]
    for number, (terms, sense, end) in enumerate(listing.rows()):
        lines += wrapped(f"r{number}:", *spelt(terms), f"{sense} {end}")
    lines.append("Bounds")
    lines += [f" {lo} <= {name} <= {hi}" for name, (lo, hi, _) in zip(names, columns, strict=True)]
    if integers := [name for name, each in zip(names, columns, strict=True) if each.is_integer]:
        lines += ["Generals", *wrapped(*integers)]
    lines += ["SOS"] * bool(listing.program.sos2)
    for number, members in enumerate(listing.program.sos2):
        lines += wrapped(f"s{number}: S2::", *(f"{names[i]}:{i}" for i in members))
    return "\n".join([*lines, "End", ""]).encode()


def mps_text(listing: Listing) -> bytes:
    names, columns, rows = listing.column_names(), listing.program.columns, list(listing.rows())
    entries: list[list[tuple[str, float]]] = [[] for _ in columns]
    for i, cost in _costs(listing).items():
        entries[i].append(("objective", cost))
    for number, (terms, _, _) in enumerate(rows):
        for i, weight in terms.items():
            entries[i].append((f"r{number}", weight))

    lines = [*listing.comments("*"), "NAME epsnet"]
    lines += ["OBJSENSE", "    MAX"] * listing.is_maximised
    lines += ["ROWS", " N objective"]
    letters = {"=": "E", ">=": "G", "<=": "L"}
    lines += [f" {letters[sense]} r{number}" for number, (_, sense, _) in enumerate(rows)]
    lines.append("COLUMNS")
    for name, column, its in zip(names, columns, entries, strict=True):
        lines += ["    MARKER 'MARKER' 'INTORG'"] * column.is_integer
        lines += [f"    {name} {row} {weight}" for row, weight in its]
        lines += ["    MARKER 'MARKER' 'INTEND'"] * column.is_integer
    lines += ["RHS", *(f"    RHS r{number} {end}" for number, (*_, end) in enumerate(rows) if end)]
    lines.append("BOUNDS")
    for name, (lo, hi, _) in zip(names, columns, strict=True):
        lines += [f" LO BOUND {name} {lo}", f" UP BOUND {name} {hi}"]
    lines += ["SOS"] * bool(listing.program.sos2)
    for number, members in enumerate(listing.program.sos2):
        lines += [f" S2 s{number}", *(f"    {names[i]} {i}" for i in members)]
    return "\n".join([*lines, "ENDATA", ""]).encode()


def _costs(listing: Listing) -> dict[int, float]:
    """Inputs and outputs are all named, so that one in no row exists, and they stay in order."""
    return {i: float(i == listing.objective) for i in range(len(listing.names))}

"""A formulation as the contents of an LP or MPS file, with its figures."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from types import MappingProxyType

import numpy as np

from epsnet.api.original import Original
from epsnet.api.results.exported import Exported, ExportedProgram
from epsnet.api.solving.milp import Wishes, formulation_of, read_directions
from epsnet.certificate.proved import ProvedClaims
from epsnet.exporters.milp.files import Listing, input_names, lp_text, mps_text


def program_file(
    original: Original, proved: ProvedClaims | None, path: str, wishes: Wishes
) -> tuple[Exported, bytes]:
    program, changes = formulation_of(original, proved, wishes)
    box, directions = (
        original.require_box("A formulation"),
        read_directions(wishes.direction, len(changes)),
    )
    inputs, outputs = input_names(box.names), tuple(f"y{i}" for i in range(len(changes)))
    integers = sum(column.is_integer for column in program.columns)
    figures = original.with_figures(np.array(changes), np.zeros(len(changes)))
    form = Path(path).suffix.lower().removeprefix(".")
    result = Exported(
        form,
        (path,),
        "float64",
        MappingProxyType(box.ranges),
        tuple(replace(output, rounding=None) for output in figures),
        given=original.given,
        program=ExportedProgram(
            inputs, outputs, integers, len(program.sos2), bool(wishes.enclose), directions
        ),
    )
    listing = Listing(
        program, inputs + outputs, len(inputs), directions[0] == "max", result.notes()
    )
    return result, (lp_text if form == "lp" else mps_text)(listing)

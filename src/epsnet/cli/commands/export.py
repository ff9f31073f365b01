"""`epsnet export`: a network in, C, a table, PyTorch, portable ONNX or a MILP out."""

from __future__ import annotations

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from epsnet.cli import output, work
from epsnet.cli.options import ForeignOn, Given, Json
from epsnet.cli.ranges import read_ranges

if TYPE_CHECKING:
    from epsnet.api.export import Draft
    from epsnet.api.results.exported import Exported


def export(
    path: Annotated[
        str, typer.Argument(metavar="FILE", show_default=False, help="The network, as ONNX.")
    ],
    out: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="OUT",
            help="Ends in .c or .h (C99), .csv (breakpoints), .pt (PyTorch), .onnx, .lp or .mps.",
        ),
    ],
    formulas: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FORMULA]...",
            show_default=False,
            help="For a network from elsewhere: one per output, to prove a bound against.",
        ),
    ] = None,
    on: ForeignOn = None,
    given: Given = None,
    dtype: Annotated[
        str | None,
        typer.Option(metavar="TYPE", help="float32 or float64. The default is the network's."),
    ] = None,
    table: Annotated[
        bool, typer.Option("--table", help="Write C as a breakpoint table, in one variable.")
    ] = False,
    enclose: Annotated[
        bool,
        typer.Option("--enclose", help="In .lp or .mps, make the formula's whole graph feasible."),
    ] = False,
    direction: Annotated[
        list[str] | None,
        typer.Option(
            metavar="min|max",
            help="In .lp or .mps, the only way that the output is pushed. Repeat it for each.",
        ),
    ] = None,
    sos2: Annotated[
        bool,
        typer.Option("--sos2", help="In .lp or .mps, write special ordered sets. Not for HiGHS."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Write a network as C, a table, PyTorch, ONNX or a MILP, with its proved error.

    \b
    Examples:
      epsnet export f.onnx -o f.c
      epsnet export f.onnx -o f.lp --enclose --direction min
      epsnet export theirs.onnx --on x=1:4 --on y=0:pi -o portable.onnx
    """
    box = read_ranges(on) if on else None

    def prepare() -> Draft:
        from epsnet.api.export import check_destination, draft
        from epsnet.api.solving.milp import Wishes

        with work.touching_files:
            check_destination(path, formulas, out, table)
        wishes = Wishes(enclose, direction or None, sos2)
        return draft(path, out, formulas or None, box, dtype, table, given or None, wishes)

    drafted = work.run_with_progress(prepare)
    with work.finishing():
        result = drafted.write()
        if as_json:
            output.show_json(_described(result))
        else:
            output.show(str(result))


def _described(result: Exported) -> dict[str, Any]:
    worst = {"bound": result.bound, "change": result.change, "rounding": result.rounding}
    return {
        "status": "done",
        "form": result.form,
        "file": result.files[0],
        "files": result.files,
        "function": result.function,
        "dtype": result.dtype,
        "box": None if result.box is None else dict(result.box),
        "given": result.given,
        **({} if result.program is None else {"program": asdict(result.program)}),
        **_without_infinities(worst),
        "outputs": [_without_infinities(asdict(each)) for each in result.outputs],
    }


def _without_infinities(figures: dict[str, Any]) -> dict[str, Any]:
    return {key: None if value == math.inf else value for key, value in figures.items()}

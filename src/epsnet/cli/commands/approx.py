"""`epsnet approx`: formula in, proved network out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

import epsnet
from epsnet.cli import firmware, output, work
from epsnet.cli.destinations import (
    check_outputs,
    check_report,
    draw_report,
    file_notes,
    refuse_overwriting,
    report_notes,
)
from epsnet.cli.options import (
    Activation,
    Dtype,
    Effort,
    Formulas,
    Given,
    Json,
    MaxUnits,
    Method,
    On,
    Report,
    Rtols,
    SavedAs,
    Seed,
    Tols,
)
from epsnet.cli.ranges import read_ranges
from epsnet.cli.results import approximation_json
from epsnet.errors import InputError
from epsnet.files import write_atomically

if TYPE_CHECKING:
    from epsnet.api.results.approximation import Approximation


def approx(
    context: typer.Context,
    formulas: Formulas,
    on: On,
    tol: Tols = None,
    rtol: Rtols = None,
    slope_tol: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[x=]T",
            help="The largest error allowed in each partial derivative, or in that of x.",
        ),
    ] = None,
    given: Given = None,
    use: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="USE",
            help="milp for a solver; c or fixed for C in floats or integers.",
        ),
    ] = None,
    input_shift: Annotated[
        list[str] | None,
        typer.Option(metavar="[x=]BITS", help="With --for fixed: an input's bits after the point."),
    ] = None,
    output_shift: Annotated[
        list[str] | None,
        typer.Option(metavar="BITS", help="With --for fixed: an output's, as in 16 or Q16.16."),
    ] = None,
    max_bytes: Annotated[
        int | None, typer.Option(metavar="N", help="With --for fixed or c: the most flash.")
    ] = None,
    path: SavedAs = None,
    max_depth: Annotated[
        int | None, typer.Option(metavar="N", help="The most layers with an activation.")
    ] = None,
    max_units: MaxUnits = 200_000,
    dtype: Dtype = "float64",
    activation: Activation = "relu",
    method: Method = None,
    widths: Annotated[
        str | None,
        typer.Option(metavar="N,N", help="Fit layers of these widths as closely as can be proved."),
    ] = None,
    shape: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WORDS",
            help="increasing or decreasing, convex or concave, above or below; x=increasing.",
        ),
    ] = None,
    through: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X[,Y]", help="A point to pass through; Y defaults to f(X). Repeatable."
        ),
    ] = None,
    effort: Effort = "normal",
    seed: Seed = 0,
    plot: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Draw the error to a .png, .svg, .pdf or .jpg file."),
    ] = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Build a network with a proved worst error.

    In place of the formulas, name an .onnx file to get a smaller network that is close to it.

    \b
    Example:
      epsnet approx "x*sin(y)" --on x=1:4 --on y=0:pi --tol 1e-3 -o f.onnx
    """
    if not tol and not rtol and widths is None:
        context.fail("Missing option '--tol'. Only with --rtol or --widths may it be left out.")
    box = read_ranges(on)

    def build() -> Any:
        refuse_overwriting(path, formulas)
        return epsnet.approximate(
            formulas,
            box,
            tol or None,
            rtol=rtol or 0,
            activation=activation,
            method=method,
            widths=None if widths is None else _read_widths(widths),
            slope_tol=_read_slope_tol(slope_tol, box) if slope_tol else None,
            shape=shape or None,
            through=list(map(_read_point, through)) if through else None,
            max_depth=max_depth,
            max_units=max_units,
            dtype=dtype,
            effort=effort,
            seed=seed,
            given=given or None,
            use=use,
            input_shifts=firmware.read_shifts(input_shift),
            output_shifts=firmware.read_shifts(output_shift),
            max_bytes=max_bytes,
        )

    if firmware.is_for_firmware(use):
        firmware.check_files(path, plot, report)
        program = work.run_with_progress(build)
        with work.finishing():
            firmware.show(program, path, as_json)
        return

    def job() -> tuple[Approximation, dict[str, Any], dict[str, bytes]]:
        check_outputs(path, plot)
        check_report(report, path, plot)
        result = build()
        # Described here, because the lower bound takes work that Ctrl-C must be able to stop.
        described = approximation_json(result)
        pictures = {} if plot is None else {plot: _picture(result, plot)}
        return result, described, pictures | draw_report(report, result)

    result, described, pictures = work.run_with_progress(job)
    with work.finishing():
        # The network comes last, so that it exists only if everything was written.
        write_atomically(pictures)
        if path is not None:
            result.save(path)
        if as_json:
            output.show_json(described | {"file": path, "plot": plot, "report": report})
        else:
            output.show("\n".join([str(result), *report_notes(report), *file_notes(path, plot)]))


def _listed(text: str) -> list[str]:
    """Split at the commas that lie outside brackets."""
    parts, depth = [""], 0
    for char in text:
        depth += (char in "([") - (char in ")]")
        if char == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += char
    return [part.strip() for part in parts]


def _read_widths(text: str) -> list[int]:
    try:
        return [int(part) for part in _listed(text)]
    except ValueError:
        raise InputError(
            f"Cannot read --widths {text!r:.60}. Give each layer's units, as in 16,16."
        ) from None


def _read_slope_tol(texts: list[str], box: dict[str, Any]) -> list[dict[str, str]] | list[str]:
    """Bare numbers go with the formulas. One of them beside named ones is for all the others."""
    parts = [part.rpartition("=") for text in texts for part in _listed(text)]
    names = [name for name, (lo, hi) in box.items() if lo != hi]
    bare = [number for name, _, number in parts if not name]
    named = {name.strip(): number for name, _, number in parts if name}
    if named and (len(bare) > 1 or len(bare) + len(named) < len(parts)):
        raise InputError("--slope-tol gives a variable two values. Give each one at most.")
    return [dict.fromkeys(names, *bare) | named if bare else named] if named else bare


def _read_point(text: str) -> str | tuple[str, ...]:
    parts = _listed(text)
    if len(parts) > 2 or not all(parts):
        raise InputError(
            f"Cannot read --through {text!r:.60}. Write X or X,Y, and repeat it for each point."
        )
    return parts[0] if len(parts) == 1 else tuple(parts)


def _picture(result: Approximation, plot: str) -> bytes:
    from epsnet.report.rendering import picture_bytes

    return picture_bytes(result.plot(), plot)

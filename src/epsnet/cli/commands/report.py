"""`epsnet report`: a network in, a page for a design review out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

import epsnet
from epsnet.cli import failures, output, work
from epsnet.cli.destinations import check_report, draw_report, report_notes
from epsnet.cli.options import ForeignOn, Given, Json
from epsnet.cli.ranges import read_ranges
from epsnet.cli.results import result_json
from epsnet.errors import InputError
from epsnet.files import write_atomically

if TYPE_CHECKING:
    from epsnet.api.results.approximation import Approximation
    from epsnet.api.results.certification import Certification
    from epsnet.api.results.measured import Fit

    Result = Approximation | Certification | Fit


def report(
    path: Annotated[
        str, typer.Argument(metavar="FILE", show_default=False, help="The network, as ONNX.")
    ],
    page: Annotated[
        str, typer.Option("--output", "-o", metavar="PAGE", help="The .html file to write.")
    ],
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FORMULA]...",
            show_default=False,
            help="For a network from elsewhere: one per output, or a second .onnx file.",
        ),
    ] = None,
    on: ForeignOn = None,
    given: Given = None,
    tol: Annotated[
        list[float] | None,
        typer.Option(metavar="T", help="Prove or refute this error: one, or one per output."),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="S", help="Search for at most this many seconds.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Prove a saved network's error, and write one HTML page about it.

    \b
    Examples:
      epsnet report f.onnx -o f.html
      epsnet report theirs.onnx "x*sin(y)" --on x=1:4 --on y=0:pi -o theirs.html
    """
    box, files = read_ranges(on) if on else None, [path, *(targets or ())]

    def job() -> tuple[Result, str, dict[str, bytes]]:
        check_report(page, *files)
        result = _examine(path, targets or None, box, tol or None, timeout, given or None)
        return result, str(result), draw_report(page, result, files)

    result, summary, pages = work.run_with_progress(job)
    with work.finishing():
        write_atomically(pages)
        if as_json:
            output.show_json(result_json(result) | {"file": path, "report": page})
        else:
            output.show("\n".join([summary, *report_notes(page)]))
    if result.status in ("refuted", "undecided"):
        raise typer.Exit(failures.NOT_DONE)


def _examine(
    path: str, targets: Any, box: Any, tol: Any, timeout: float | None, given: Any
) -> Result:
    from epsnet.api.arguments.sources import is_saved_fit, read_any_network
    from epsnet.certificate.record import read_record

    if targets is None or box is None:
        is_plain = targets is None and box is None and tol is None and given is None
        stored = read_any_network(path)[1]
        if stored is None:
            if is_plain and is_saved_fit(path):
                return epsnet.Fit.load(path)
            raise InputError(
                f"{path} holds no formula and no proof. Give a formula for each output, and "
                "--on x=LO:HI for each input."
            )
        if is_plain:
            return cast("Approximation", epsnet.load(path))
        # The record only fills in the question, and `certify` answers it afresh.
        problem = read_record(stored.record).problem
        targets = targets or list(problem.formulas)
        box = box or problem.box.ranges
        given = given or problem.given or None
    return epsnet.certify(path, targets, box, tol, timeout=timeout, given=given)

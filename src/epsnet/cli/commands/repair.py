"""`epsnet repair`: a network that misses its tolerance in, a proved one of the same shape out."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

import epsnet
from epsnet.cli import output, work
from epsnet.cli.destinations import check_outputs, file_notes, refuse_overwriting
from epsnet.cli.options import Effort, Formulas, Given, Json, On, Rtols, SavedAs, Seed, Tols
from epsnet.cli.ranges import read_ranges
from epsnet.cli.results import approximation_json

if TYPE_CHECKING:
    from epsnet.api.results.approximation import Approximation


def repair(
    context: typer.Context,
    source: Annotated[
        str, typer.Argument(metavar="FILE", show_default=False, help="The network, as ONNX.")
    ],
    formulas: Formulas,
    on: On,
    tol: Tols = None,
    rtol: Rtols = None,
    given: Given = None,
    path: SavedAs = None,
    dtype: Annotated[
        str | None, typer.Option(metavar="TYPE", help="float64 or float32. The default is FILE's.")
    ] = None,
    effort: Effort = "normal",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a network on until it is proved to meet a tolerance.

    \b
    Example:
      epsnet repair theirs.onnx "x*sin(y)" --on x=1:4 --on y=0:pi --tol 0.02 -o mended.onnx
    """
    if not tol and not rtol:
        context.fail("Missing option '--tol'. Only with --rtol may it be left out.")
    box = read_ranges(on)

    def job() -> tuple[Approximation, dict[str, Any]]:
        check_outputs(path, None)
        refuse_overwriting(path, [source])
        result = epsnet.repair(
            source,
            formulas,
            box,
            tol or None,
            rtol=rtol or 0,
            dtype=dtype,
            effort=effort,
            seed=seed,
            given=given or None,
        )
        return result, approximation_json(result)

    result, described = work.run_with_progress(job)
    with work.finishing():
        if path is not None:
            result.save(path)
        if as_json:
            output.show_json(described | {"file": path})
        else:
            output.show("\n".join([str(result), *file_notes(path, None)]))

"""`epsnet bound`: formula in, least size of any ReLU network out."""

from __future__ import annotations

from typing import Annotated

import typer

import epsnet
from epsnet.cli import output, work
from epsnet.cli.options import Formulas, Given, Json, On, Tol
from epsnet.cli.ranges import read_ranges


def bound(
    formulas: Formulas,
    on: On,
    tol: Tol,
    depth: Annotated[
        int, typer.Option(metavar="N", help="The bound holds for networks of up to N ReLU layers.")
    ] = 1,
    rtol: Annotated[
        list[float] | None,
        typer.Option(metavar="R", help="Allow an error of tol + R*|f|: one, or one per formula."),
    ] = None,
    given: Given = None,
    as_json: Json = False,
) -> None:
    """Prove how many units any ReLU network needs.

    \b
    Example:
      epsnet bound "x*sin(y)" --on x=1:4 --on y=0:pi --tol 1e-3 --depth 2
    """
    box = read_ranges(on)
    least = work.run_with_progress(
        lambda: epsnet.lower_bound(
            formulas, box, tol, depth=depth, rtol=rtol or 0, given=given or None
        )
    )
    if not as_json:
        output.show(str(least))
        return
    from epsnet.api.lower_bound import SHOWN_DEPTHS

    output.show_json(
        {
            "status": "proved",
            "pieces": least.pieces,
            "units": least.units,
            "depth": least.depth,
            "units_at": {str(each or "any"): least.units_at(each) for each in SHOWN_DEPTHS},
            "reason": least.reason,
            "given": least.given,
        }
    )

"""`epsnet check`: saved file in, second proof out."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated

import typer

import epsnet
from epsnet.cli import output, work
from epsnet.cli.options import Json


def check(
    path: Annotated[
        str, typer.Argument(metavar="FILE", show_default=False, help="A file that approx saved.")
    ],
    as_json: Json = False,
) -> None:
    """Prove a saved network's error again, independently.

    \b
    Example:
      epsnet check f.onnx
    """
    result = work.run_with_progress(lambda: epsnet.check(path))
    if not as_json:
        output.show(str(result))
        return
    output.show_json(
        {
            "status": "proved",
            "bound": result.bound,
            "rounding": result.rounding,
            "slope_bound": result.slope_bound,
            "dtype": result.dtype,
            "kind": result.kind,
            "shape": list(result.shape),
            "through": [list(point) for point in result.through],
            "box": dict(result.box),
            "given": result.given,
            "limits": result.limits,
            "codes": result.codes,
            "outputs": [asdict(each) for each in result.outputs],
            "file": path,
        }
    )

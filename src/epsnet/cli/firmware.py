"""What `epsnet approx` shows and writes for `--for fixed` and `--for c`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from epsnet.cli import output
from epsnet.cli.results import firmware_json
from epsnet.errors import InputError

if TYPE_CHECKING:
    from epsnet.api.firmware.result import Firmware


def is_for_firmware(use: str | None) -> bool:
    return (use or "").strip().lower() in ("c", "fixed")


def check_files(path: str | None, plot: str | None, report: str | None) -> None:
    from epsnet.api.firmware.files import check_destination

    if plot is not None or report is not None:
        raise InputError(
            "--plot and --report describe a network, so they cannot go with --for c or fixed."
        )
    if path is not None:
        check_destination(path)


def read_shifts(texts: list[str] | None) -> Any:
    """Each is BITS or NAME=BITS, and one text may hold several."""
    parts = [part.rpartition("=") for text in texts or () for part in text.split(",")]
    named = {name.strip(): bits for name, _, bits in parts if name}
    if named and len(named) < len(parts):
        raise InputError("Name the variable of every --input-shift, each once, or name none.")
    return named or [bits for _, _, bits in parts] or None


def show(result: Firmware, path: str | None, as_json: bool) -> None:
    from epsnet.exporters.c.naming import function_name

    files, function = ((), None) if path is None else (result.save(path), function_name(path))
    if as_json:
        output.show_json(
            firmware_json(result) | {"file": path, "files": files, "function": function}
        )
    elif files:
        output.show(f"{result}\nSaved the function {function} in {', '.join(files)}.")
    else:
        output.show(f"{result}\nAdd -o NAME.c to save the program.")

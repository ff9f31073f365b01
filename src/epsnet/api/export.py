"""From a network to the form that it runs in elsewhere, with the proof carried along."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from epsnet.api.arguments import options
from epsnet.api.arguments.points import floats_inside
from epsnet.api.arguments.sources import check_inputs, read_any_network
from epsnet.api.original import Original
from epsnet.api.results.exported import Exported, ExportedOutput
from epsnet.api.results.warning import OutsideBoxWarning
from epsnet.api.solving.files import program_file
from epsnet.api.solving.milp import Wishes, condition_rows, read_subject
from epsnet.certificate.record import METADATA_KEY, read_record, write_record
from epsnet.enclose.interval import Floats
from epsnet.enclose.outward import up
from epsnet.errors import EpsnetError, InputError
from epsnet.exporters import omlt
from epsnet.exporters.c.network import network_source
from epsnet.exporters.c.text import CFile
from epsnet.exporters.onnx import saving
from epsnet.exporters.onnx.balancing import balance
from epsnet.exporters.onnx.chain import to_bytes
from epsnet.exporters.tables import table_csv, table_source
from epsnet.files import FilePath, check_writable, write_atomically
from epsnet.formula.box import Box
from epsnet.network.network import Network
from epsnet.prove.networks.breakpoints import tabulate
from epsnet.prove.networks.unfolding import unfold
from epsnet.prove.networks.unit_bounds import unit_bounds
from epsnet.prove.rounding.storing import store

_FLOAT64 = np.dtype(np.float64)
_FORMS = {".c": "c", ".h": "c", ".csv": "table", ".onnx": "onnx", ".pt": "torch", ".pth": "torch"}
_FORMS |= {".lp": "milp", ".mps": "milp"}


class Draft(NamedTuple):
    """An export that is not on disk yet."""

    result: Exported
    contents: dict[str, bytes]

    def write(self) -> Exported:
        write_atomically(self.contents)
        return self.result


def export(
    network: Any,
    path: FilePath,
    target: Any = None,
    box: Mapping[str, Any] | None = None,
    *,
    dtype: Any = None,
    table: bool = False,
    given: Any = None,
    enclose: bool = False,
    direction: Any = None,
    sos2: bool = False,
) -> Exported:
    """Write a network as C (.c, .h), a table (.csv), PyTorch (.pt), ONNX or a MILP (.lp, .mps).

    Every figure in the result, and in the file, is proved in this call.

    Args:
        network: Whatever `certify` takes.
        path: The file to write. Its extension picks the form.
        target: Formulas to prove a bound against. A network that epsnet built has its own.
        box: Each variable's range. A network that epsnet built has its own.
        dtype: "float32" or "float64". The default is the network's.
        table: Write C as a breakpoint table, for a piecewise-linear network of one variable.
        given: Conditions that the bound may assume. A network that epsnet built has its own.
        enclose: For a MILP, as in `to_milp`.
        direction: Likewise. The file minimises the first output, or with "max" maximises it.
        sos2: Write special ordered sets for most binaries. SCIP gains, but HiGHS cannot read them.

    Raises:
        InputError: An argument is bad, or the network cannot be read or has no such form.
        ProofError: The certificate that the network carries does not prove what it states.
    """
    check_destination(network, target, path, table)
    wishes = Wishes(enclose, direction, sos2)
    return draft(network, path, target, box, dtype, table, given, wishes).write()


def to_torch(network: Any, *, dtype: Any = None) -> Any:
    """Return whatever `certify` takes as a `torch.nn.Sequential` with the same weights."""
    _require("torch", "PyTorch", "torch")
    from epsnet.exporters.pytorch import sequential

    imported, stored = read_any_network(network)
    kept = store(imported, Original(imported).choose_dtype(dtype)).network
    return sequential(kept, _conditions(None if stored is None else stored.record))


def to_omlt(network: Any, box: Mapping[str, Any] | None = None) -> Any:
    """Return an OMLT formulation of a network, with a proved range for each unit on the box.

    It is of the network that `export` writes as ONNX in float64. Linear conditions of its domain
    become constraints. Any others draw an `OutsideBoxWarning` that names them.
    """
    _require("omlt", "OMLT", "solvers")
    given = None if box is None else Box(box)
    imported, stored = read_any_network(network, given)
    if given is None and stored is not None:
        given = read_record(stored.record).problem.box
    given = Original(imported, given).require_box("A formulation")
    check_inputs("The network", imported, given)
    rows = {}
    if stored is not None and (conditions := _conditions(stored.record)):
        # The conditions speak of the record's variables, whatever the inputs are called now.
        renamed = zip(read_record(stored.record).problem.box.names, given.texts, strict=True)
        named = Box(dict(renamed))
        rows = {text: condition_rows(named, [text]) for text in conditions}
    if others := [text for text, found in rows.items() if found is None]:
        message = (
            "The formulation holds only linear conditions, but the error is proved only where "
            f"{' and '.join(others)}. Add these conditions to your model as constraints."
        )
        warnings.warn(message, OutsideBoxWarning, stacklevel=2)
    portable = balance(store(unfold(imported), _FLOAT64).network, stored is not None)
    linear = [row for found in rows.values() for row in found or ()]
    bounds = _finite_unit_bounds(portable, given)
    return omlt.formulation(portable, floats_inside(given), bounds, linear)


def _conditions(record: str | None) -> tuple[str, ...]:
    """Those of a stored record. One that cannot be read claims nothing, and has none."""
    try:
        return () if record is None else read_record(record).problem.given
    except EpsnetError:
        return ()


def check_destination(network: Any, target: Any, path: FilePath, table: bool) -> None:
    """Refuse a destination before any long work."""
    name = options.read_path(path)
    form = _form(name, table)
    if form == "torch":
        _require("torch", "PyTorch", "torch")
    for file in (name, *([saving.bounds_path(name), saving.units_path(name)] * (form == "onnx"))):
        check_writable(file)
    for role, source in (("that is being exported", network), ("that is the target", target)):
        for file in source if isinstance(source, list | tuple) else [source]:
            is_file = isinstance(file, str | os.PathLike) and os.path.exists(file)
            if is_file and os.path.exists(name) and os.path.samefile(file, name):
                raise InputError(f"{name} is the network {role}. Name another file.")


def draft(
    network: Any,
    path: FilePath,
    target: Any,
    box: Mapping[str, Any] | None,
    dtype: Any,
    table: bool,
    given: Any = None,
    wishes: Wishes | None = None,
) -> Draft:
    name = options.read_path(path)
    form = _form(name, table)
    dtype = None if dtype is None else options.read_dtype(dtype)
    if form == "milp":
        if dtype is not None and dtype != _FLOAT64:
            raise InputError("An LP or MPS file is in float64. Leave out the dtype.")
        subject = read_subject(network, target, box, given)
        result, text = program_file(*subject, name, wishes or Wishes())
        return Draft(result, {name: text})
    if wishes and (wishes.enclose or wishes.sos2 or wishes.direction is not None):
        raise InputError(f"enclose, direction and sos2 are for .lp or .mps, and not for {name}.")
    original = Original.read(network, target, box, given)
    return _WRITERS[form](_Job(original, name, form, original.choose_dtype(dtype)))


def _form(path: str, table: bool) -> str:
    form = _FORMS.get(Path(path).suffix.lower())
    if form is None:
        raise InputError(
            f"Cannot tell the form from the name {path}. End it in .c or .h for C, .csv for a "
            "breakpoint table, .pt for PyTorch, or .onnx, .lp or .mps for solvers."
        )
    if table and form not in ("c", "table"):
        raise InputError(f"A table is written as .c, .h or .csv, and not as {path}.")
    return "table" if table else form


def _require(module: str, title: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(f"This needs {title}. Install it with: pip install 'epsnet[{extra}]'")


def _finite_unit_bounds(network: Network, box: Box) -> list[Floats]:
    bounds = unit_bounds(network, box.outer)
    if not all(np.isfinite(ends).all() for ends in bounds):
        raise InputError(f"A unit may overflow {network.dtype} on this box. Narrow the box.")
    return bounds


@dataclass(frozen=True)
class _Job:
    original: Original
    path: str
    form: str
    dtype: np.dtype[Any]

    def result(self, outputs: Sequence[ExportedOutput], file: CFile | None = None) -> Exported:
        box = self.original.box
        ranges = None
        if box is not None:
            ranges = MappingProxyType(box.ranges)
        function = None if file is None else file.name
        return Exported(
            self.form,
            (self.path,),
            self.dtype.name,
            ranges,
            tuple(outputs),
            function,
            self.original.given,
        )


def _c(job: _Job) -> Draft:
    stored, file = store(job.original.network, job.dtype), CFile.at(job.path, job.dtype)
    result = job.result(job.original.figures(stored), file)
    return Draft(result, {job.path: network_source(file, stored.network, result.notes())})


def _torch(job: _Job) -> Draft:
    from epsnet.exporters.pytorch import saved

    stored = store(job.original.network, job.dtype)
    return Draft(
        job.result(job.original.figures(stored)),
        {job.path: saved(stored.network, job.original.given)},
    )


def _table(job: _Job) -> Draft:
    box = job.original.require_box("A breakpoint table")
    stored = store(unfold(job.original.network), _FLOAT64)
    table = tabulate(stored.network, box.outer[0], job.dtype)
    outputs = job.original.with_figures(
        up(stored.changes(box.outer) + table.changes), table.roundings
    )
    if Path(job.path).suffix.lower() == ".csv":
        return Draft(job.result(outputs), {job.path: table_csv(table, job.original.given)})
    file = CFile.at(job.path, job.dtype)
    result = job.result(outputs, file)
    return Draft(result, {job.path: table_source(file, table, result.notes())})


def _onnx(job: _Job) -> Draft:
    original, path = job.original, job.path
    stored = store(unfold(original.network), job.dtype)
    plain = stored.network
    record = original.record if original.is_kept_by(stored) else None
    network = balance(plain, record is not None)
    result = job.result(original.figures(stored, None if network is plain else network))
    if record is not None and network is plain:
        metadata = {METADATA_KEY: write_record(record)}
    else:
        metadata = {"notes": "\n".join(result.notes())}
    contents = {path: to_bytes(network, metadata)}
    if original.box is not None:
        ends = floats_inside(original.box)
        contents[saving.bounds_path(path)] = saving.omlt_bounds(
            ends, network.inputs, original.given
        )
        contents[saving.units_path(path)] = saving.units_json(
            _finite_unit_bounds(network, original.box)
        )
    elif stale := [
        p for p in (saving.bounds_path(path), saving.units_path(path)) if os.path.exists(p)
    ]:
        raise InputError(
            f"{stale[0]} would be taken for this network's bounds. Give a box, or remove that file."
        )
    return Draft(replace(result, files=tuple(contents)), contents)


_WRITERS: dict[str, Callable[[_Job], Draft]] = {
    "c": _c,
    "table": _table,
    "torch": _torch,
    "onnx": _onnx,
}

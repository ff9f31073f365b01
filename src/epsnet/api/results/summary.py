"""The few lines that describe an approximation, in Python and on the command line alike."""

from __future__ import annotations

from epsnet.api.results.domain import domain_rows, limits_of
from epsnet.api.results.output import Output, outputs_of
from epsnet.api.results.shapes import shape_rows
from epsnet.certificate.record import Record
from epsnet.formula.problem import Problem
from epsnet.network.network import Network
from epsnet.report.figures import format_bound, format_budget, format_given
from epsnet.report.spending import find_spending, label, main_uses, rewritten
from epsnet.report.text import (
    MOST_OUTPUTS,
    WIDEST,
    aligned_and_shortened,
    left_out,
    on_domain,
)

_MOST_BLOCKS = 4


def rewritten_texts(record: Record, plain: Problem | None, widest: int) -> list[str | None]:
    """For each output, the equal formula that was built in its place, if any."""
    targets = (plain or record.problem).targets
    pairs = zip(targets, rewritten(targets, record.certificate), strict=True)
    names = record.problem.box.names
    return [None if new is old else label(new, names, widest) for old, new in pairs]


def _unit_rows(record: Record, network: Network) -> list[tuple[str, str]]:
    spending, digits = find_spending(network, record.certificate), len(f"{network.units:,}")
    uses = main_uses(spending, record.problem.box.names, _MOST_BLOCKS, WIDEST - 24)
    rows = [("", f"{units:{digits},} for {use}") for units, use in uses]
    return [("units", f"{network.units:,}"), *(rows if len(rows) > 1 else [])]


def summary_text(
    record: Record, network: Network, least: int | None, plain: Problem | None = None
) -> str:
    """`plain` holds the formulas that a model was reduced to."""
    built_as = rewritten_texts(record, plain, WIDEST - 14)
    box, outputs = record.problem.box, outputs_of(record)
    ranges = (f"{name}={lo}:{hi}" for name, (lo, hi) in box.ranges.items())
    # Outputs that miss their tolerance are the last to be left out.
    numbered = sorted(enumerate(outputs), key=lambda item: item[1].status == "proved")
    rows = []
    for index, output in sorted(numbered[:MOST_OUTPUTS], key=lambda item: item[0]):
        rows.append(("formula" if len(numbered) == 1 else f"output {index}", output.formula))
        rows += [("rewritten", text) for text in filter(None, [built_as[index]])]
        rows += figure_rows(output, network.dtype.name)
    rows += left_out(len(numbered))
    at = 1 + bool(built_as[0]) if len(numbered) == 1 else 0
    rows[at:at] = [
        ("box", ", ".join(ranges)),
        *domain_rows(record.problem.given, limits_of(record)),
    ]
    rows += shape_rows(record, WIDEST - 32)
    activations = {layer.activation for layer in network.layers}
    rows += [
        ("method", record.method),
        *(("activation", name) for name in activations if name not in (None, "relu")),
        *_unit_rows(record, network),
        ("depth", str(network.depth)),
        ("parameters", f"{network.parameters:,}"),
    ]
    lines = aligned_and_shortened(rows)
    notes = [*_size_note(record, network, least), *runtime_warnings(network)]
    return "\n".join([verdict(record), *lines, *notes])


def runtime_warnings(network: Network) -> list[str]:
    if network.dtype == "float64" and any(each.activation == "softplus" for each in network.layers):
        return ["Warning: onnxruntime has no float64 Softplus. To run it there, use dtype float32."]
    return []


def is_met(record: Record) -> bool:
    return all(output.status == "proved" for output in outputs_of(record))


def verdict(record: Record) -> str:
    if is_met(record):
        claim = "error + rounding <= tol + rtol*|f|" if record.rtols else "bound + rounding <= tol"
        claim += ", and slopes within slope_tol," * any(x.slope_tols for x in outputs_of(record))
        return f"Proved: {claim} {on_domain(record.problem.given)}."
    reason = "share > 1" if record.rtols else "bound + rounding > tol"
    outputs = outputs_of(record)
    if any(x.slope_bounds[name] > tol for x in outputs for name, tol in x.slope_tols.items()):
        reason = "a slope bound > slope_tol"
    return f"Undecided: this network misses the tolerance, since {reason}."


def figure_rows(output: Output, dtype: str) -> list[tuple[str, str]]:
    bound, rounding = format_budget(output.bound, output.rounding, output.tol)
    missed = "" if output.status == "proved" else " (missed)"
    rows = [("bound", bound), ("rounding", f"{rounding} in {dtype}")]
    if output.share is None:
        return [*rows, ("tol", format_given(output.tol) + missed)]
    return [
        *rows,
        ("tol", format_given(output.tol)),
        ("rtol", format_given(output.rtol)),
        ("share", f"at most {format_bound(output.share)} of tol + rtol*|f| is used{missed}"),
    ]


def _size_note(record: Record, network: Network, least: int | None) -> list[str]:
    units, depth = network.units, network.depth
    if least is None:
        return []
    rivals = "one-layer ReLU network" if depth == 1 else f"ReLU network of up to {depth} layers"
    verb = "does it" if is_met(record) else "meets the tolerance"
    return [f"{units:,} unit{'s' * (units != 1)}; no {rivals} {verb} with fewer than {least:,}."]

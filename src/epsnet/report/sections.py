"""The parts of a report that several kinds of result share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from epsnet.certificate.record import Record
from epsnet.formula.expression import Expr
from epsnet.formula.printer import describe
from epsnet.network.activations import RELU
from epsnet.network.network import Network
from epsnet.prove.lower.least import LeastSize
from epsnet.report import page
from epsnet.report.budget import Budget, Split
from epsnet.report.figures import format_bound
from epsnet.report.markup import Html, tag
from epsnet.report.plots.error import MOST_OUTPUTS, Shown, plot_error
from epsnet.report.plots.samples import Sampler
from epsnet.report.plots.slices import MOST_VARIABLES, plot_slices
from epsnet.report.spending import label
from epsnet.report.text import on_domain, shortened

_MOST_BLOCKS = 40
_DEPTHS = (1, 2, 3, 4)


def box_table(names: Iterable[str], ends: Iterable[Sequence[str]]) -> Html:
    rows = ([page.code(name), *pair] for name, pair in zip(names, ends, strict=True))
    return page.columns(["input, in order", "from", "to"], rows)


def error_pictures(sampler: Sampler, outputs: Sequence[Shown]) -> list[Html]:
    parts, variables = [], len(sampler.free)
    region = "domain" if sampler.guards else "whole box"
    for shown in outputs[:MOST_OUTPUTS]:
        if len(outputs) > 1:
            parts.append(tag("h3", f"Output {shown.output}"))
        ring = "" if shown.witness is None else " The ring is the witness."
        if variables <= 2:
            what = "Function and network" if variables < 2 else "The function"
            caption = f"{what}, and the error, at sample points over the {region}.{ring}"
            parts.append(page.picture(plot_error(sampler, [shown]), caption))
        if variables >= 2:
            point = zip(sampler.names, shown.worst_point(sampler), strict=True)
            some = f"the first {MOST_VARIABLES} variables" if variables > MOST_VARIABLES else ""
            caption = (
                f"Function, network and error along {some or 'each variable'}, through "
                f"{shown.worst_name} (dotted): {', '.join(f'{n} = {x:.6g}' for n, x in point)}."
            )
            parts.append(page.picture(plot_slices(sampler, shown), caption))
    return parts + some_outputs(len(outputs))


def some_outputs(count: int) -> list[Html]:
    text = f"Only {MOST_OUTPUTS} of the {count:,} outputs are shown here."
    return [page.note(text)] if count > MOST_OUTPUTS else []


def listed(activations: Iterable[Expr]) -> Html:
    return page.code(shortened(", ".join(sorted(describe(a, ["t"]) for a in activations)), 200))


def layer_table(network: Network) -> Html:
    total = sum(network.widths)
    if not total:
        return tag("p", "The network is an affine map, and has no units.")
    counts = [Counter(a for a in layer.activations if a is not None) for layer in network.layers]
    rows = [
        [str(layer), page.code(describe(function, ["t"])), f"{n:,}", page.share(n, total)]
        for layer, count in enumerate(filter(None, counts), 1)
        for function, n in count.items()
    ]
    return page.columns(["layer", "activation", "units", "of all units"], rows)


def block_tables(record: Record, budget: Budget, outputs: Sequence[int]) -> list[Html]:
    """`outputs` is in the order of interest."""
    parts = [
        tag(
            "p",
            "The network is made of blocks, each a function of one value. A block's part of the "
            "bound is its own error times its influence, the most that the output moves with it.",
        )
    ]
    for output in outputs[:MOST_OUTPUTS]:
        if len(outputs) > 1:
            parts.append(tag("h3", f"Output {output}"))
        parts.append(_block_table(record.problem.box.names, budget, budget.splits[output]))
    if cuts := len(record.certificate.splits):
        worst = "uses most of the allowed error" if record.rtols else "has the largest bound"
        text = (
            f"The proof cuts the box into {cuts + 1:,} cases. Errors are for the one that {worst}."
        )
        parts.append(page.note(text))
    return parts + some_outputs(len(outputs))


def _block_table(names: Sequence[str], budget: Budget, split: Split) -> Html:
    units = np.array([*(block.units for block in budget.blocks), budget.carriers])
    parts = np.append(split.parts, 0.0)

    def row(what: str, members: list[int], own: Sequence[str] = ("", "")) -> list[str]:
        count, part = int(units[members].sum()), float(parts[members].sum())
        shares = page.share(count, float(units.sum())), page.share(part, split.total)
        return [what, f"{count:,}", shares[0], *own, format_bound(part), shares[1]]

    ranked = np.lexsort((-units[:-1], -split.parts)).tolist()
    carriers = [i for i in ranked if budget.blocks[i].is_pass_through]
    carriers += [len(ranked)] * bool(budget.carriers)
    working = [i for i in ranked if not budget.blocks[i].is_pass_through]
    named = [i for i in working if split.influences[i]][:_MOST_BLOCKS]
    rows = []
    for i in named:
        own = format_bound(split.errors[i]), format_bound(split.influences[i])
        rows.append(row(page.code(label(budget.blocks[i].meaning, names, 80)), [i], own))
    if others := sorted(set(working) - set(named)):
        rows.append(row(f"{len(others):,} more", others))
    if carriers:
        rows.append(row("pass-through", carriers))
    if split.gap:
        part = format_bound(split.gap), page.share(split.gap, split.total)
        rows.append(["stand-ins for roots and jumps", "0", "", "", "", *part])
    rows.append([tag("strong", "in all"), f"{units.sum():,}", "", "", ""])
    rows[-1] += [format_bound(split.total), ""]
    headings = ["block", "units", "of all units", "own error", "influence"]
    return page.columns([*headings, "part of the bound", "of the bound"], rows)


def lower_bound_parts(
    least: LeastSize, network: Network, within: str, given: Sequence[str] = ()
) -> list[Html]:
    """`within` names the error that `least` was proved for."""
    units, depth = sum(network.widths), len(network.widths)
    if not least.units(None):
        return [tag("p", f"None was found: an affine map may be within {within}.")]
    is_relu = {a for layer in network.layers for a in layer.activations} <= {None, RELU}
    own = max(depth, 1)
    rows = [
        [
            "any" if each is None else str(each),
            f"{least.units(each):,}",
            f"{units:,}" if is_relu and each == depth else "",
        ]
        for each in (*sorted({*_DEPTHS, own}), None)
    ]
    other = "" if is_relu else " It says nothing of this network, which has other activations."
    return [
        tag(
            "p",
            f"Proved: no ReLU network with fewer units than these is within {within} "
            f"{on_domain(given)}, whatever its weights. A network so small need not exist.{other}",
        ),
        page.columns(["depth at most", "units at least", "this network" * is_relu], rows),
        page.note(least.reason(own)),
    ]

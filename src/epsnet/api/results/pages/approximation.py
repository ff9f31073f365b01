"""The page of an approximation."""

from __future__ import annotations

import sys

from epsnet.api.results import summary
from epsnet.api.results.domain import limits_of
from epsnet.api.results.output import outputs_of
from epsnet.api.results.pages.parts import (
    BAND,
    BUDGET,
    ERROR,
    assumed,
    domain_facts,
    least_section,
    size_facts,
    used_facts,
)
from epsnet.api.results.pages.writing import Facts
from epsnet.api.results.pictures import view_approximation
from epsnet.api.results.shapes import shape_rows
from epsnet.certificate.claims import SUBDIVISION
from epsnet.certificate.proved import ProvedClaims
from epsnet.certificate.record import Record
from epsnet.prove.lower.least import LeastSize
from epsnet.report import assumptions, page, sections
from epsnet.report.budget import find_budget
from epsnet.report.markup import Html, tag


def tell(record: Record, proved: ProvedClaims, least: LeastSize, identity: Facts) -> list[Html]:
    figures, status = outputs_of(record), "proved" if summary.is_met(record) else "undecided"
    network, given = proved.network, record.problem.given
    box, dtype = record.problem.box, network.dtype.name
    sampler, shown = view_approximation(record, proved)
    built_as = summary.rewritten_texts(record, proved.reduced and proved.reduced.problem, 2000)
    outputs = [
        [
            ("formula", page.code(output.formula)),
            *([("rewritten", page.code(text))] if text else []),
            *summary.figure_rows(output, dtype),
        ]
        for output, text in zip(figures, built_as, strict=True)
    ]
    about = [*domain_facts(given, limits_of(record)), *identity]
    about += [*size_facts(network), ("built by", record.method)]
    about.append(("proved by", record.certificate.kind))
    about += shape_rows(record, sys.maxsize)
    if record.certificate.kind == SUBDIVISION or not network.widths:
        spent = [sections.layer_table(network)]
    else:
        order = [each.output for each in shown]
        spent = sections.block_tables(record, find_budget(record, network, proved.reduced), order)
    used: list[Facts]
    if record.rtols:
        used = [
            [("of tol + rtol*|f|", page.share(x.share or 0, 1, is_bound=True))] for x in figures
        ]
    else:
        used = [used_facts(x.bound, x.rounding, x.tol) for x in figures]
    band = "The curves are samples. Only the shaded band is proved." if record.rtols else BAND
    within = "tol + rtol*|f|" if record.rtols else "tol"
    return [
        page.verdict(status, *summary.verdict(record).split(": ", 1)),
        page.per_output(outputs),
        page.section(
            "network",
            "Box and network",
            sections.box_table(box.names, box.texts),
            page.facts(about),
        ),
        assumed(
            [*assumptions.proof_assumptions(dtype, bool(given)), *summary.runtime_warnings(network)]
        ),
        page.section("error", ERROR, tag("p", band), *sections.error_pictures(sampler, shown)),
        page.section("budget", BUDGET, page.per_output(used), *spent),
        least_section(*sections.lower_bound_parts(least, network, within, given)),
    ]

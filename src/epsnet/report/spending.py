"""The formula as it was built, and the units that each of its blocks took. No proof reads this."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epsnet.certificate.claims import Claims
from epsnet.certificate.places import find_sums
from epsnet.formula import algebra
from epsnet.formula.expression import Expr, copy, fold, node, variable, variables_of, walk
from epsnet.formula.printer import describe
from epsnet.network.network import Network
from epsnet.prove.composition.cones import cut_cone, dependence
from epsnet.report.text import shortened

_LONG_NUMBER = re.compile(r"(?<![\w.])\d+\.\d{5,}(e-?\d+)?|(?<![\w.^])\d{4,}/\d{4,}")


class Block(NamedTuple):
    #: What it computes, as a formula in the inputs.
    meaning: Expr
    #: A unit that it shares with an earlier block counts for that one.
    units: int
    #: Whether it only carries a value through layers.
    is_pass_through: bool


class Spending(NamedTuple):
    #: By the numbers of their wires.
    blocks: dict[int, Block]
    #: The units that carry a sum of several blocks.
    carriers: int


def find_spending(network: Network, claims: Claims) -> Spending:
    """The claims must have been proved of the network."""
    inputs, sums = network.inputs, find_sums(claims.wires, network.inputs)
    wires = dict(enumerate(claims.wires, inputs))
    places = [(-1, i) for i in range(inputs)] + [(wire.layer, wire.unit) for wire in claims.wires]
    owners: dict[tuple[int, int], int | None] = {}
    meanings = {variable(i): variable(i) for i in range(inputs)}
    for number, wire in wires.items():
        stated = algebra.normalise([wire.meaning]) if wire.meaning else None
        (meanings[variable(number)],) = stated or algebra.normalise([wire.step], meanings)
        own = sums.get(number, [number] if wire.edges and not wire.is_part else [])
        if own:
            sources = [places[variables_of(wires[i].step)[0]] for i in own]
            cone, units = cut_cone(network.layers, sources, places[number])
            for layer, reads in zip(sorted(units), dependence(cone)[1:], strict=True):
                readers = np.where(reads.sum(axis=1) > 1, -1, reads.argmax(axis=1)).tolist()
                for unit, part in zip(units[layer].tolist(), readers, strict=True):
                    if network.layers[layer].activation:
                        owners.setdefault((layer, unit), None if part < 0 else own[part])
    counts, blocks = Counter(owners.values()), {}
    for number, wire in wires.items():
        if wire.edges:
            is_line = all(
                x.op == "var" for x in algebra.linear_parts(*algebra.normalise([wire.step]))[1]
            )
            # Its offset and its scale only say how the network stores it.
            terms = algebra.terms_of(meanings[variable(number)])[1]
            meaning = terms[0][0] if len(terms) == 1 else algebra.add(terms)
            blocks[number] = Block(meaning, counts[number], is_line)
    return Spending(blocks, counts[None])


def rewritten(targets: Sequence[Expr], claims: Claims) -> list[Expr]:
    formulas = list(targets)
    for old, new in claims.respellings:
        formulas = algebra.normalise(formulas, {old: new})
    return formulas


def _with_folds_named(expr: Expr, args: list[Expr]) -> Expr:
    """Write abs(abs(x - a) - b), and any longer run, as fold(x)."""
    varying = [term for term, _ in algebra.terms_of(args[0])[1] if term.variables] if args else []
    if expr.op != "abs" or len(varying) != 1 or varying[0].op not in ("abs", "fold"):
        return copy(expr, args)
    terms = algebra.terms_of(varying[0].args[0])[1]
    return node("fold", [algebra.add(term for term in terms if term[0].variables)])


def _short(found: re.Match[str]) -> str:
    above, _, below = found[0].partition("/")
    return f"{int(above) / int(below) if below else float(above):.4g}"


def label(meaning: Expr, names: Sequence[str], widest: int) -> str:
    """Name a value by its formula, with constants cut to four digits."""
    (meaning,) = fold([meaning], _with_folds_named)
    return shortened(_LONG_NUMBER.sub(_short, describe(meaning, names, 300 + widest)), widest)


def main_uses(
    spending: Spending, names: Sequence[str], count: int, widest: int
) -> list[tuple[int, str]]:
    """The blocks with the most units, then the others, the folds, and what passes values on."""
    working = [block for block in spending.blocks.values() if not block.is_pass_through]
    kinks = [x for x in working if fold([x.meaning], _with_folds_named)[0].op == "fold"]
    inside = set(walk(block.meaning for block in kinks))
    kinks += [
        x for x in working if x.meaning.op == "abs" and x.meaning in inside and x not in kinks
    ]
    ranked = sorted((x for x in working if x not in kinks), key=lambda block: -block.units)
    count += len(ranked) == count + 1
    uses = [(block.units, label(block.meaning, names, widest)) for block in ranked[:count]]
    uses.append((sum(x.units for x in ranked[count:]), f"{len(ranked[count:]):,} other blocks"))
    uses.append((sum(block.units for block in kinks), "folds"))
    passing = sum(block.units for block in spending.blocks.values() if block.is_pass_through)
    uses.append((passing + spending.carriers, "passing values on"))
    return [use for use in uses if use[0]]

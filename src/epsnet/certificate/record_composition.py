"""A proof by composition as JSON."""

from __future__ import annotations

from typing import Any

from msgspec import UNSET, UnsetType
from msgspec.structs import asdict

from epsnet.certificate.claims import Claims, Wire
from epsnet.certificate.record_nodes import (
    NORMAL,
    Index,
    Nodes,
    Number,
    read_nodes,
    text_of,
    value_of,
    write_nodes,
)
from epsnet.certificate.rules import RULES, Rewrite
from epsnet.certificate.strict_json import Finite, Stored, refuse


class _Rewrite(Stored):
    rule: str
    target: Index
    parameters: list[Number]


class _Wire(Stored):
    layer: Index
    unit: Index
    step: Index
    meaning: Index | UnsetType = UNSET
    edges: tuple[Finite, ...] = ()
    errors: tuple[Finite, ...] = ()
    ranges: tuple[tuple[Finite, Finite, Finite, Finite], ...] = ()
    polynomial: bool = False
    seams: tuple[Finite, ...] = ()
    is_part: bool = False
    within: tuple[Finite, ...] = ()


class Composition(Stored, tag_field="kind", tag="composition"):
    nodes: Nodes
    rewrites: list[_Rewrite]
    wires: list[_Wire]
    splits: tuple[tuple[Index, Index, Finite], ...]
    respellings: tuple[tuple[Index, Index], ...] = ()


def write_proof(claims: Claims) -> Composition:
    roots = [rewrite.target for rewrite in claims.rewrites]
    roots += [side for pair in claims.respellings for side in pair]
    for wire in claims.wires:
        roots += [wire.step] if wire.meaning is None else [wire.step, wire.meaning]
    nodes, numbers = write_nodes(roots)
    rewrites = [
        _Rewrite(rule, numbers[at], list(map(text_of, qs))) for rule, at, qs in claims.rewrites
    ]
    wires = []
    for wire in claims.wires:
        meaning = UNSET if wire.meaning is None else numbers[wire.meaning]
        formulas: dict[str, Any] = {"step": numbers[wire.step], "meaning": meaning}
        wires.append(_Wire(**vars(wire) | formulas))
    respellings = tuple((numbers[old], numbers[new]) for old, new in claims.respellings)
    return Composition(nodes, rewrites, wires, claims.splits, respellings)


def read_proof(proof: Composition, inputs: int) -> Claims:
    """Return the claims as they were written. Only their form is checked here."""
    wire_count = inputs + len(proof.wires)
    look_up = read_nodes(proof.nodes, "proof.nodes", NORMAL, wire_count)
    rewrites, wires = [], []
    for index, each in enumerate(proof.rewrites):
        place = f"proof.rewrites[{index}]"
        if each.rule not in RULES:
            refuse(place, f"has the unknown rule {each.rule!r:.40}, which may need a newer epsnet")
        parameters = tuple(map(value_of, each.parameters))
        rewrites.append(Rewrite(each.rule, look_up(each.target, place), parameters))
    for index, wire in enumerate(proof.wires):
        place = f"proof.wires[{index}]"
        meaning = None if wire.meaning is UNSET else look_up(wire.meaning, place)
        formulas: dict[str, Any] = {"step": look_up(wire.step, place), "meaning": meaning}
        wires.append(Wire(**asdict(wire) | formulas))
    for index, (case, on, _) in enumerate(proof.splits):
        if case > index or on >= wire_count:
            refuse(f"proof.splits[{index}]", "names a case or a wire that is out of range")
    place = "proof.respellings"
    respellings = tuple((look_up(a, place), look_up(b, place)) for a, b in proof.respellings)
    return Claims(tuple(rewrites), tuple(wires), proof.splits, respellings=respellings)

"""The proof of a lower bound, in words."""

from __future__ import annotations

from decimal import ROUND_FLOOR, Context

import numpy as np

from epsnet.enclose.interval import Floats
from epsnet.formula.box import Box
from epsnet.formula.expression import variables_of
from epsnet.prove.lower.kinks import Kinks, Section
from epsnet.prove.lower.saddle import Saddle
from epsnet.prove.lower.terrain import Terrain
from epsnet.prove.lower.volume import Bowl

_MOST_NAMED = 6


def why_pieces(section: Section, kinks: Kinks, subject: str) -> str:
    line, goal = section.line, section.goal
    shown = sorted({*variables_of(goal.target), *map(int, np.flatnonzero(line.direction))})
    ends = [line.origin + t * line.direction for t in (line.start, line.stop)]
    first, last = (_point(goal.box, end, shown) for end in ends)
    if kinks.stretches:
        stretches = "1 stretch" if kinks.stretches == 1 else f"{kinks.stretches:,} stretches"
        proof = f"the curvature of {subject}, bounded on {stretches}, forces"
    else:
        verb = "forces" if kinks.number == 1 else "force"
        proof = f"{counted(kinks.number, 'witness triple')} of {subject} {verb}"
    return f"On the line from {first} to {last}, {proof} {_large(kinks.number + 1)} linear pieces"


def why_regions(box: Box, bowl: Bowl, regions: int, dimension: int, subject: str) -> str:
    first, last = (_point(box, corner, list(range(len(box)))) for corner in bowl.ranges.T)
    shape = "convex" if bowl.sign > 0 else "concave" if bowl.sign else "curved"
    return (
        f"On the box from {first} to {last}, {subject} is so {shape} that it forces "
        f"{_large(regions)} affine regions in {dimension} dimensions"
    )


def why_saddle(box: Box, saddle: Saddle, regions: int, subject: str) -> str:
    first, last = (_point(box, corner, list(range(len(box)))) for corner in saddle.patch[:2])
    return (
        f"On a rectangle from {first} to {last}, {subject} is so twisted that it forces "
        f"{_large(regions)} affine regions in 2 dimensions"
    )


def why_terrain(box: Box, terrain: Terrain, regions: int, subject: str) -> str:
    first, last = (_point(box, corner, list(range(len(box)))) for corner in terrain.patch[:2])
    return (
        f"On a rectangle from {first} to {last}, the hills and hollows of {subject} force "
        f"{_large(regions)} affine regions in 2 dimensions"
    )


def why_scatter(regions: int, dimension: int) -> str:
    return (
        f"Every two of {regions:,} points are the ends of a witness triple, so they lie in "
        f"{regions:,} affine regions in {counted(dimension, 'dimension')}"
    )


def why_one_layer(convex: int, concave: int, subject: str) -> str:
    kinds = (convex, "convex unit"), (concave, "concave unit")
    forced = " and ".join(counted(count, kind) for count, kind in kinds if count)
    return (
        "In one layer each unit bends one way along a whole hyperplane, so the kinks that "
        f"{subject} forces on several lines take {forced}"
    )


def _large(count: int) -> str:
    """Write a count, rounded down if it is long."""
    if count < 10**15:
        return f"{count:,}"
    return f"{Context(prec=3, rounding=ROUND_FLOOR).create_decimal(count):e}".replace("e+", "e")


def _point(box: Box, point: Floats, variables: list[int]) -> str:
    parts = [f"{box.names[i]} = {point[i] + 0.0:.6g}" for i in variables[:_MOST_NAMED]]
    text = ", ".join(parts + ["..."] * (len(variables) > _MOST_NAMED))
    return text if len(variables) == 1 else f"({text})"


def counted(count: int, noun: str) -> str:
    return f"{_large(count)} {noun}{'' if count == 1 else 's'}"

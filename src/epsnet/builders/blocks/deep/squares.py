"""Squaring in size that grows like log(1/tol): Yarotsky's construction, with wider zigzags.

Cut [0, 1] into w equal teeth, and let y run from 0 to 1 and back along them. Then
z**2 = (its interpolant) - (y - y**2) / w**2. One layer of w units gives the interpolant and y,
and leaves the same task for y, scaled by 1/w**2. Teeth of w1, w2, ... give w1*w2*... pieces.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from epsnet.builders.blocks.deep.chain import Bend, Chain, Signal, passing
from epsnet.enclose.interval import Floats


def pieces_needed(length: float, error: float) -> int:
    """Equal pieces for z**2 on a range of this length. Each errs by its own length**2 / 8."""
    return max(1, math.ceil(min(length / math.sqrt(8 * error), 1e15)))


@lru_cache(maxsize=1 << 14)
def teeth(pieces: int, most_layers: int, least: int = 2) -> tuple[int, ...]:
    """The fewest teeth for that many pieces. A layer that bends at all has at least `least`."""
    options = []
    for layers in range(1, min(most_layers, max(1, pieces.bit_length() - 1)) + 1):
        widths = [max(math.ceil(pieces ** (1 / layers)), least * (pieces > 1))] * layers
        for i in range(layers):
            if widths[i] > least and math.prod(widths) // widths[i] * (widths[i] - 1) >= pieces:
                widths[i] -= 1
        options.append(tuple(widths))
    return min(options, key=sum)


def add_squares(
    chain: Chain,
    arguments: Sequence[Signal],
    widths: Sequence[Sequence[int]],
    mix: Floats,
    totals: Sequence[Signal],
    centre: float = 0.0,
    guard: float = 0.0,
) -> list[Signal]:
    """Return totals[i] + the sum of mix[i, k] * (arguments[k] - centre)**2.

    The arguments lie in [0, 1]. A `guard` keeps the units that should always be on clearly so.
    """
    waiting = dict(enumerate(arguments))
    totals, scales = list(totals), np.ones(len(arguments))
    spares = guard * np.abs(mix).sum(axis=1)
    for layer in range(max(map(len, widths))):
        bends = []
        for k, argument in waiting.items():
            count = widths[k][layer]
            knots, zigzag = np.linspace(0, 1, count + 1), np.arange(count + 1) % 2
            squares = (knots - centre * (layer == 0)) ** 2
            if layer + 1 < len(widths[k]):
                values = np.array([squares - zigzag / count**2, zigzag])
            else:
                values = (squares - 1 / (8 * count**2))[None]
            values[:, 0] -= guard * (values[:, 1] - values[:, 0])
            knots[0] -= guard / count
            bends.append(Bend(argument, knots, values))
        results = chain.bend([*bends, *map(passing, totals, spares)])
        totals = [total for (total,) in results[len(bends) :]]
        for k, (part, *rest) in zip(list(waiting), results, strict=False):
            totals = [total + part * (mix[i, k] * scales[k]) for i, total in enumerate(totals)]
            scales[k] /= widths[k][layer] ** 2
            if rest:
                waiting[k] = rest[0]
            else:
                del waiting[k]
    return totals

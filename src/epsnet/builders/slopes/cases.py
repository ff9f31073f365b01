"""Choosing the cases on which a network's slopes are proved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from epsnet.builders.request import Built
from epsnet.certificate.claims import Slopes
from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.formula.evaluate import compile_tape
from epsnet.formula.expression import variables_of
from epsnet.prove.composition.propagate import narrow, propagate
from epsnet.prove.composition.wires import flows, lay_out
from epsnet.prove.prover import Prover
from epsnet.prove.slopes.carrying import Carrier
from epsnet.prove.slopes.figures import SLACK

#: The checker takes about ten microseconds for each wire and input of a case.
_CHECKED_WORK, _MOST_CASES, _ROUNDS = 150_000, 600, 60
#: The search stops when so many rounds have gained less than this share.
_PATIENCE, _GAIN = 8, 0.02
_Splits = list[tuple[int, int, float]]
#: Takes cases to their excess and the ranges of their wires.
_Score = Callable[[Floats], tuple[Floats, Floats]]


def survey_slopes(
    prover: Prover, built: Built, asked: Slopes, scales: Floats
) -> tuple[Slopes, float]:
    """Return claims that are worth proving, and their excess, which is at most 1 if they hold.

    Against a sign, the excess is the share of the input's scale that its slope may have lost.
    """
    layout = lay_out(prover.problem, built.network, built.claims, prover.domain)
    carrier, inputs = Carrier(prover.problem, layout), built.network.inputs
    carrier.prove_blocks(asked.blocks, flows(layout, built.claims))
    wires = dict(enumerate(layout.wires, inputs))
    meant = [number for number, wire in wires.items() if wire.meaning is not None]
    tape, tolerances = compile_tape([layout.meanings[i] for i in meant]), np.array(asked.tolerances)

    def score(cases: Floats) -> tuple[Floats, Floats]:
        flow = propagate(layout.circuit, narrow(cases, inputs, tape, meant))
        found = carrier.derivatives(flow)
        errors = outward.magnitude(found.errors) * (SLACK + 1e-6)
        excess = np.where(np.isfinite(tolerances), errors / tolerances, 0.0)
        if any(asked.signs):
            least = carrier.least_slopes(flow, found, asked.signs)
            lost = np.where(least >= 0, 1 - least / scales, 1 + np.fmax(-least / scales, 1e-9))
            excess = np.maximum(excess, lost)
        return np.fmin(excess.max(axis=(1, 2)), 1e300), flow.values

    sources = {variables_of(wire.step)[0] for wire in layout.wires if wire.edges}
    more = min(_CHECKED_WORK // (len(layout.limits) * (inputs + 3)), _MOST_CASES)
    splits, excess = _split(
        score, layout.limits, list(asked.splits), sorted({*range(inputs), *sources}), more
    )
    return replace(asked, splits=tuple(splits), blocks=tuple(carrier.tilts.values())), excess


def _split(
    score: _Score, limits: Floats, splits: _Splits, wires: list[int], more: int
) -> tuple[_Splits, float]:
    """Halve the worst cases, each on the wire that helps it most."""
    cases = [limits.copy()]

    def cut(case: int, wire: int, point: float) -> None:
        cases.append(cases[case].copy())
        cases[case][wire, 1] = cases[-1][wire, 0] = point

    for split in splits:
        cut(*split)
    scores, values = map(list, score(np.array(cases)))
    history, most = [(max(scores), len(splits))], len(cases) + more
    for _ in range(_ROUNDS):
        worst = history[-1][0]
        stalls = len(history) > _PATIENCE and worst > (1 - _GAIN) * history[-_PATIENCE][0]
        if worst <= 0.7 or stalls or len(cases) >= most:
            break
        order = np.argsort(scores)[::-1][: min(max(len(cases) // 4, 2), 32, most - len(cases))]
        chosen = [int(case) for case in order if scores[case] > 0.85 * worst]
        points = np.array([values[case][wires].mean(axis=1) for case in chosen])
        halves = np.tile(
            np.array([cases[case] for case in chosen])[:, None, None], (len(wires), 2, 1, 1)
        )
        for k, wire in enumerate(wires):
            halves[:, k, 0, wire, 1] = halves[:, k, 1, wire, 0] = points[:, k]
        found, ranges = score(halves.reshape(-1, *limits.shape))
        found, ranges = found.reshape(halves.shape[:3]), ranges.reshape(halves.shape)
        for row, case in enumerate(chosen):
            lo, hi = values[case][wires].T
            merits = 2 * found[row].max(axis=1) + found[row].min(axis=1)
            # Of cuts that gain alike, that of the widest wire leads furthest.
            merits *= 1 - 1e-3 * np.nan_to_num((hi - lo) / np.ptp(limits[wires], axis=1))
            merits[~((lo < points[row]) & (points[row] < hi))] = np.inf
            if np.isfinite(merits[k := int(merits.argmin())]):
                splits.append((case, wires[k], float(points[row, k])))
                cut(*splits[-1])
                scores[case], values[case] = found[row, k, 0], ranges[row, k, 0]
                scores.append(found[row, k, 1])
                values.append(ranges[row, k, 1])
        history.append((max(scores), len(splits)))
    # Splits that gained next to nothing would only cost the checker time.
    least = min(history)[0]
    enough = min(1.01 * least, 1) if least <= 1 else 1.01 * least
    excess, count = next(entry for entry in history if entry[0] <= max(enough, least))
    return splits[:count], float(excess)

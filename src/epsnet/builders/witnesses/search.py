"""Offering the prover witnesses: first on lines, then those in several variables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from epsnet.builders.witnesses.bowls import find_bowl
from epsnet.builders.witnesses.effort import EFFORTS, Effort
from epsnet.builders.witnesses.lines import Survey, free_variables, line_between, survey_lines
from epsnet.builders.witnesses.loops import find_loop
from epsnet.builders.witnesses.quadratics import find_quadratic
from epsnet.builders.witnesses.saddles import find_saddle
from epsnet.builders.witnesses.scatters import find_scatter
from epsnet.builders.witnesses.sections import find_bends
from epsnet.builders.witnesses.terrains import find_terrain
from epsnet.formula.expression import walk
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.kinks import Bends, Section
from epsnet.prove.lower.least import Witness

#: With fewer pieces on a line, a region is too large beside a hill for its tiles to count.
_PIECES_FOR_TERRAIN = 60


def find_witnesses(goals: Sequence[Goal], effort: str = "quick") -> Iterator[tuple[int, Witness]]:
    """`effort` is "quick", "normal" or "high"."""
    budget = EFFORTS[effort].for_size(len(walk([goal.target for goal in goals])))
    survey, pieces = survey_lines(goals, budget), 1
    if effort != "quick" and len(survey.free) > 1:
        # A longer search samples other places, but must not prove less than a summary does.
        yield from find_witnesses(goals)
    for output, line in survey.finalists:
        bends, kinks = _on_line(goals[output], survey, line, budget)
        pieces = max(pieces, kinks + 1)
        yield output, bends
    regions = in_plane = pieces
    for output in dict.fromkeys(output for output, _ in survey.finalists):
        goal = goals[output]
        if len(free := free_variables([goal])) < 2:
            continue
        saddle, in_plane = find_saddle(goal, free, budget, in_plane)
        bowl, regions = find_bowl(goal, budget, regions)
        found: list[Witness | None] = [saddle, bowl, find_quadratic(goal, free, budget)]
        if pieces >= _PIECES_FOR_TERRAIN:
            found.append(find_terrain(goal, free, budget, in_plane))
        found += _for_one_layer(goal, output, survey, budget)
        yield from ((output, witness) for witness in found if witness is not None)
    if len(survey.free) > 1 and pieces > 1:
        scatter = find_scatter(
            goals, survey.free[: budget.variables], budget, max(regions, in_plane)
        )
        if scatter is not None:
            yield 0, scatter


def _on_line(goal: Goal, survey: Survey, line: int, effort: Effort) -> tuple[Bends, int]:
    return find_bends(Section(goal, line_between(goal.box, survey.free, survey.ends[line])), effort)


def _for_one_layer(
    goal: Goal, output: int, survey: Survey, effort: Effort
) -> Iterator[Witness | None]:
    """Offer the best line for each kind of kink, unless the finalists do as well, and loops."""
    offered = [line for each, line in survey.finalists if each == output]
    for kind, scores in enumerate(survey.kinks[output]):
        best = int(scores.argmax())
        if scores[best] > scores[offered].max() + 1:
            yield _on_line(goal, survey, best, effort)[0]
        if effort.loops:
            yield find_loop(goal, survey.free, kind, effort, scores[best])

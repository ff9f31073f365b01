"""A proved lower bound on the size of every ReLU network within a tolerance."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from epsnet.certificate.models.replay import Reduced
from epsnet.enclose import outward
from epsnet.enclose.interval import Floats
from epsnet.errors import ProofError
from epsnet.formula.box import Box
from epsnet.formula.expression import variables_of
from epsnet.formula.problem import Problem
from epsnet.prove.formulas.ranges import Ranges
from epsnet.prove.lower import reasons
from epsnet.prove.lower.counting import least_units
from epsnet.prove.lower.goal import Goal
from epsnet.prove.lower.kinks import Bends, Section
from epsnet.prove.lower.layer import Loop, units_around
from epsnet.prove.lower.saddle import Saddle, regions_of_saddle
from epsnet.prove.lower.scatter import Scatter, points_apart
from epsnet.prove.lower.terrain import Terrain, regions_of_terrain
from epsnet.prove.lower.volume import Bowl, least_regions
from epsnet.prove.prover import Prover

Witness = Bends | Loop | Bowl | Terrain | Saddle | Scatter
#: A number of affine regions, the dimension of the flat that they meet, and the proof in words.
Regions = tuple[int, int, str]
#: Whatever offers witnesses for some goals, each with the number of its goal. It is not trusted.
Guess = Callable[[Sequence[Goal]], Iterable[tuple[int, Witness]]]
#: The units at depth 0, when no affine map is within the tolerance.
IMPOSSIBLE = 10**300


@dataclass(frozen=True)
class LeastSize:
    """What is proved of every ReLU network within the tolerance."""

    #: It has at least this many linear pieces on some line through the box.
    pieces: int = 1
    why_pieces: str = ""
    #: It has at least this many affine regions in a flat of this dimension.
    regions: int = 1
    dimension: int = 1
    why_regions: str = ""
    #: Smaller counts, which may take more units because they lie in fewer dimensions.
    fewer: tuple[Regions, ...] = ()
    #: It has at least this many units if it has only one layer.
    one_layer: int = 0
    why_one_layer: str = ""

    def units(self, depth: int | None) -> int:
        """Return the least units with at most this depth, or with any if it is None."""
        return self._strongest(depth)[0]

    def reason(self, depth: int | None) -> str:
        """Return the proof of `units(depth)`, in one sentence."""
        units, why = self._strongest(depth)
        if not units:
            return "No witness was found that rules out an affine map, which has no units."
        if depth == 0:
            return f"{why}, which rules out an affine map."
        layers = "any depth" if depth is None else f"depth {depth}"
        return f"{why}, and at {layers} that takes at least {reasons.counted(units, 'ReLU unit')}."

    def _strongest(self, depth: int | None) -> tuple[int, str]:
        counts = (self.pieces, 1, self.why_pieces), (self.regions, self.dimension, self.why_regions)
        layers = 1 if depth == 0 else depth
        found = [(least_units(n, layers, k), why) for n, k, why in (*counts, *self.fewer)]
        if layers == 1:
            found.append((self.one_layer, self.why_one_layer))
        if depth == 0:
            return next(((IMPOSSIBLE, why) for units, why in found if units), (0, ""))
        return max(found, key=lambda each: each[0])


def prove_least(
    prover: Prover, tolerances: Sequence[float], rtols: Sequence[float], guess: Guess
) -> LeastSize:
    """Bound the size of every ReLU network within tol + rtol*|f| of each output.

    Only what is verified here counts. A witness that lies outside the box raises ProofError.
    """
    problem = prover.problem
    demands = zip(problem.targets, tolerances, rtols or [0.0] * len(tolerances), strict=True)
    return _prove([Goal(target, problem.box, tol, rtol) for target, tol, rtol in demands], guess)


def prove_least_of_model(
    model: Problem,
    reduced: Reduced,
    ranges: Floats,
    tolerances: Sequence[float],
    rtols: Sequence[float],
    guess: Guess,
) -> LeastSize:
    """The same for a model whose reduction is proved, from a sub-box of its domain.

    A network within tol + rtol*|f| of the model is within tol + (1 + rtol)*gap + rtol*|p| of the
    plain formula p. `ranges` says where the variables of the conditions are to stay.
    """
    box, goals = _part_of_domain(model, ranges), []
    for target, gap, tol, rtol in zip(
        reduced.problem.targets,
        reduced.gaps,
        tolerances,
        rtols or [0.0] * len(tolerances),
        strict=True,
    ):
        more = outward.enclose_rational((1 + Fraction(float(outward.up(rtol)))) * gap)[1]
        goals.append(Goal(target, box, float(outward.up(outward.up(tol) + more)), rtol))
    return _prove(goals, guess)


def _part_of_domain(model: Problem, ranges: Floats) -> Box:
    """Return a box that is proved to lie in the domain, or raise ProofError."""
    whole, guards = model.box, model.guards
    if not guards:
        return whole
    texts = whole.ranges
    for i in {i for formula, _ in guards for i in variables_of(formula)}:
        lo, hi = ranges[i].tolist()
        if whole.inner[i, 0] <= lo <= hi <= whole.inner[i, 1]:
            texts[whole.names[i]] = str(Fraction(lo)), str(Fraction(hi))
    box = Box(texts)
    lows = Ranges(box).plain([formula for formula, _ in guards])[:, 0]
    if not np.where([is_strict for _, is_strict in guards], lows > 0, lows >= 0).all():
        raise ProofError("The sub-box of a lower bound is not proved to lie in the domain.")
    return box


def _prove(goals: Sequence[Goal], guess: Guess) -> LeastSize:
    least, counts = LeastSize(), []
    # The convex and the concave units that one layer needs for each output.
    kinds = [(0, 0)] * len(goals)
    subjects = [f"output {k}" if len(goals) > 1 else "the formula" for k in range(len(goals))]
    with np.errstate(all="ignore"):
        for output, witness in guess(goals):
            goal, subject, convex, concave = goals[output], subjects[output], 0, 0
            if isinstance(witness, Bends):
                section = Section(goal, witness.line)
                kinks = section.count(witness)
                convex, concave = kinks.convex, kinks.concave
                if kinks.number >= least.pieces:
                    why = reasons.why_pieces(section, kinks, subject)
                    least = replace(least, pieces=kinks.number + 1, why_pieces=why)
            elif isinstance(witness, Loop):
                convex, concave = units_around(goal, witness)
            else:
                counts.append(_regions(goals, goal, witness, subject))
            kinds[output] = max(kinds[output][0], convex), max(kinds[output][1], concave)
    for (convex, concave), subject in zip(kinds, subjects, strict=True):
        if convex + concave > least.one_layer:
            why = reasons.why_one_layer(convex, concave, subject)
            least = replace(least, one_layer=convex + concave, why_one_layer=why)
    if counts := sorted((count for count in counts if count[0] > 1), reverse=True):
        (regions, dimension, why), *fewer = counts
        least = replace(
            least, regions=regions, dimension=dimension, why_regions=why, fewer=tuple(fewer)
        )
    return least


def _regions(
    goals: Sequence[Goal], goal: Goal, witness: Bowl | Terrain | Saddle | Scatter, subject: str
) -> Regions:
    if isinstance(witness, Scatter):
        regions, dimension = points_apart(goals, witness.points)
        return regions, dimension, reasons.why_scatter(regions, dimension)
    if isinstance(witness, Terrain):
        regions = regions_of_terrain(goal, witness)
        return regions, 2, reasons.why_terrain(goal.box, witness, regions, subject)
    if isinstance(witness, Saddle):
        regions = regions_of_saddle(goal, witness)
        return regions, 2, reasons.why_saddle(goal.box, witness, regions, subject)
    regions, dimension = least_regions(goal, *witness)
    return regions, dimension, reasons.why_regions(goal.box, witness, regions, dimension, subject)

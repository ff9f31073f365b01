"""Checking a network as a whole. The certificate gives only the figures, so the search is new."""

from __future__ import annotations

import decimal
import logging
from collections.abc import Sequence
from itertools import cycle

import numpy as np

from epsnet.certificate.bands import centre_lines
from epsnet.certificate.claims import Claims
from epsnet.checker.arithmetic.region import Region
from epsnet.checker.arithmetic.rows import roundings, rows_of
from epsnet.checker.arithmetic.search import settle
from epsnet.checker.subdivision.boxes import halved, inputs_on, marks_of, variables_in
from epsnet.checker.subdivision.models import (
    DECIMAL_CONTEXT,
    DECIMALS,
    FLOATS,
    Array,
    Model,
    Numbers,
    Space,
    monomials,
)
from epsnet.checker.subdivision.pieces import ARGUMENT, Evaluator
from epsnet.checker.subdivision.relaxation import Dense, relax
from epsnet.errors import ProofError
from epsnet.formula.expression import Expr, node, variables_of
from epsnet.formula.problem import Problem
from epsnet.network.network import Network

log = logging.getLogger("epsnet")
_MOST_BOXES, _MOST_VARIABLES = 50_000_000, 6
#: The models' degree, by the number of axes. A ReLU network needs small boxes anyway.
_SMOOTH_DEGREES, _RELU_DEGREES = (10, 7, 5, 4, 3, 3), (4, 3, 2, 2, 2, 2)
#: A batch has about so many numbers in a layer's terms.
_BATCH_NUMBERS = 400_000
#: With so many boxes open at once, one point of them is tried, in one batch out of so many.
_BOXES_TO_PROBE, _BATCHES_PER_PROBE = 64, 8


def check_subdivision(problem: Problem, network: Network, claims: Claims) -> None:
    if claims.rewrites or claims.wires or claims.splits or claims.respellings:
        raise ProofError("A proof by subdivision can claim only its figures.")
    region = Region(problem.box)
    targets = region.define(problem.written)
    used = {i for target in targets for i in variables_of(target)}
    used.update(network.layers[0].weight.nonzero()[1].tolist())
    moving = [i for i, (lo, hi) in enumerate(region.ends) if i in used and lo is not hi] or [0]
    if len(moving) > _MOST_VARIABLES:
        raise ProofError(f"A proof by subdivision has at most {_MOST_VARIABLES} variables.")
    for output, found in roundings(rows_of(network), dict(enumerate(region.sides))).items():
        if not found <= claims.roundings[output]:
            raise ProofError(
                f"It states a rounding of {claims.roundings[output]!r} for output {output}, "
                f"but its weights give {float(found)!r}."
            )
    box = np.array([side.floats for side in region.sides]).T
    if not np.isfinite(box).all():
        raise ProofError("The box has no finite ends.")
    for lines in centre_lines(targets, claims):
        for output, (line, bound) in enumerate(zip(lines, claims.bounds, strict=True)):
            log.info("Checking output %d on the whole box", output)
            if not _is_within(line, network, output, box, moving, bound):
                share = " and within its share of tol + rtol*|f|" if claims.allowances else ""
                raise ProofError(
                    f"The error of output {output} is not proved to be at most {bound!r}{share}."
                )


class Gap:
    """A formula less one output of a network, in one format of numbers.

    Boxes have the shape (boxes, 2, variables). Only the variables in `moving` are ever halved.
    """

    def __init__(
        self, target: Expr, network: Network, output: int, moving: Sequence[int], numbers: Numbers
    ) -> None:
        self._target, self._moving = target, moving
        self._layers = [
            Dense(
                numbers.cast(x.weight.astype(float)),
                numbers.cast(x.bias.astype(float)[:, None]),
                x.activation,
            )
            for x in network.layers
        ]
        weight, bias, activation = self._layers.pop()
        self._layers.append(Dense(weight[[output]], bias[[output]], activation))
        self._is_relu = all(layer.activation in (None, "relu") for layer in self._layers)
        if not self._is_relu and any(layer.activation == "relu" for layer in self._layers):
            raise ProofError("The network mixes ReLU with a smooth activation.")
        degree = (_RELU_DEGREES if self._is_relu else _SMOOTH_DEGREES)[len(moving) - 1]
        self._evaluator = Evaluator(Space(numbers, monomials(len(moving), degree)))
        rows = self._evaluator.space.monomials.starts[2 if self._is_relu else -1]
        self.batch = max(_BATCH_NUMBERS // (rows * max(x.outputs for x in network.layers)), 16)

    def examine(self, boxes: Array, bound: float) -> tuple[Array, Array, Array]:
        """Return for each box whether it is proved, whether it is refuted, and the axes to halve.

        There are none if rounding is what stands in the way.
        """
        evaluator, goal = self._evaluator, self._evaluator.space.numbers.cast(bound)
        inputs = inputs_on(evaluator.space, boxes, self._moving)
        formula = evaluator.run(self._target, variables_in(inputs, variables_of(self._target)))
        gap = formula + -(relax(self._layers, inputs) if self._is_relu else self._smooth(inputs))
        lo, hi = gap.bounds()
        worst = np.maximum(-lo, hi)[0]
        lost = evaluator.take_lost() + np.zeros_like(gap.errors[:, 0])
        is_lost = (lost != 0).any(0)
        # The affine part reaches its whole size at a corner, and the rest cannot undo that.
        affine = abs(gap.terms[: len(self._moving) + 1]).sum(0)
        refuted = (2 * affine - gap.size - 2 * gap.error)[0] > goal
        is_wide = np.where(is_lost, 2 * lost[0] <= lost.sum(0), worst - goal > 4 * gap.errors[0, 0])
        blame = np.where(is_lost, lost, gap.blame(2)[:, 0])[1:]
        # Where one halving is far from enough, the axes that are next to blame are halved too.
        is_far = (worst > 2 * goal) & ~is_lost
        halve = (blame == blame.max(0)) | is_far & (blame * 7 > blame.max(0) * 4)
        return (worst <= goal) & ~is_lost, refuted & ~is_lost, (halve & is_wide).T

    def _smooth(self, x: Model) -> Model:
        for weight, bias, activation in self._layers:
            x = x.mapped(weight, bias)
            if activation:
                x = self._evaluator.run(node(activation, [ARGUMENT]), {ARGUMENT: x})
        return x


def _is_within(
    target: Expr, network: Network, output: int, box: Array, moving: Sequence[int], bound: float
) -> bool:
    fast, fine = (Gap(target, network, output, moving, numbers) for numbers in (FLOATS, DECIMALS))
    done, widths = 0.0, (box[1] - box[0])[list(moving)]
    marks, turns = marks_of([target], moving), cycle(range(_BATCHES_PER_PROBE))

    def is_hopeless(part: Array) -> bool:
        """No halving helps where a lone point fails, as it does if a value is out of range."""
        point = part[None].copy()
        point[..., moving] = part[:, moving].mean(0)
        return not any(gap.examine(point, bound)[0][0] for gap in (fast, fine))

    def refine(*parts: Array) -> Array:
        nonlocal done
        boxes = np.array(parts)
        proved, refuted, halve = fast.examine(boxes, bound)
        if (again := ~proved & ~halve.any(1)).any():
            proved[again], refuted[again], halve[again] = fine.examine(boxes[again], bound)
        before, shares = done, np.diff(boxes[proved], axis=1)[:, 0, list(moving)] / widths
        done += np.nansum(shares.prod(1))
        if int(100 * done) > int(100 * before):
            log.info("Checked %d%% of the box", 100 * done)
        boxes, halve = boxes[~proved], halve[~proved]
        if refuted.any() or not halve.any(1).all():
            return None
        if len(boxes) >= _BOXES_TO_PROBE and not next(turns) and is_hopeless(boxes[-1]):
            return None
        return halved(boxes, halve, moving, marks)

    # Once it has freed a block this large, glibc stops returning each batch's pages to the system.
    np.empty(30_000_000, np.uint8)
    with np.errstate(all="ignore"), decimal.localcontext(DECIMAL_CONTEXT):
        try:
            return settle([box], refine, _MOST_BOXES, fast.batch)
        except decimal.Overflow:
            raise ProofError("A value in the formula has no usable bound.") from None

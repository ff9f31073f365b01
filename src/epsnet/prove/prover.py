"""The prover's entrance for networks that come with claims. It believes none of them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from epsnet.certificate.bands import centre_lines
from epsnet.certificate.claims import COMPOSITION, SUBDIVISION, Claims
from epsnet.certificate.programs.steps import Program
from epsnet.certificate.proved import ProvedClaims, ProvedProgram
from epsnet.enclose.interval import Floats
from epsnet.errors import ProofError
from epsnet.formula.expression import Expr
from epsnet.formula.problem import Problem
from epsnet.formula.shape import Shape
from epsnet.network.network import Network
from epsnet.prove.composition.block import SLACK
from epsnet.prove.composition.wires import prove_composition, prove_figures
from epsnet.prove.formulas.domain import Domain
from epsnet.prove.rounding.execution import run_layers
from epsnet.prove.sealing import seal
from epsnet.prove.subdivision.findings import WORK_LIMIT, Findings

#: With no bound to prove, one is sought within this share of the true worst error, and is stated
#: as much higher again, so that another search can confirm it.
_GAP = 0.01


class Prover:
    """Proves networks against one problem. Making one proves that its formulas are defined.

    Builders call it for guidance, and whoever called the builder then calls it on what came back.
    It remembers its own proofs, so that an honest builder's work is not done twice.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.domain = problem, Domain(problem)
        self._proofs: list[ProvedClaims] = []
        self._programs: list[ProvedProgram] = []

    def prove(self, network: Network, claims: Claims, shape: Shape | None = None) -> ProvedClaims:
        """Return the figures that the claims lead to, or raise ProofError if they lead to none.

        Any figures in the claims only say how hard to try. A shape is proved or refused.
        """
        known = (x for x in self._proofs if x.network is network and x.claims is claims)
        proved = next(known, None) or self._prove(network, claims)
        if shape is None:
            return proved
        from epsnet.prove.shapes.demands import prove_shape
        from epsnet.prove.shapes.several import prove_in_several

        if len(self.problem.box) == 1:
            prove_shape(self.problem, network, shape, self.domain)
        else:
            prove_in_several(proved, shape, self.prove)
        return seal(ProvedClaims, **vars(proved) | {"shape": shape})

    def _prove(self, network: Network, claims: Claims) -> ProvedClaims:
        self._require_fit(network)
        if claims.model is not None:
            raise ProofError("The claims are about a model, and this problem is plain.")
        if claims.kind == COMPOSITION:
            claims = prove_composition(self.problem, network, claims, self.domain)
            if claims.slopes is not None:
                from epsnet.prove.slopes.figures import prove_slopes

                slopes = prove_slopes(self.problem, network, claims, self.domain)
                claims = replace(claims, slopes=slopes)
            return self._keep(network, claims)
        if claims.slopes is not None:
            raise ProofError("Slopes are proved only of a composed network.")
        if claims.kind != SUBDIVISION:
            raise ProofError(f"A proof by {claims.kind} is unknown.")
        if claims.allowances:
            return self.search_relative(network, claims)[1]
        aims = claims.bounds or self.search(network, None)[0].bounds * (1 + _GAP)
        return self.search(network, np.array(aims, float))[1]

    def prove_program(self, program: Program, claims: Claims) -> ProvedProgram:
        """As `prove`, for a program of sums and table look-ups."""
        from epsnet.prove.composition.programs import lay_out_program

        if known := [x for x in self._programs if x.program is program and x.claims is claims]:
            return known[0]
        if claims.model is not None:
            raise ProofError("The claims are about a model, and this problem is plain.")
        layout = partial(lay_out_program, self.problem, program, claims, self.domain)
        claims = prove_figures(layout, claims, len(program.outputs))
        self._programs.append(
            seal(ProvedProgram, program=program, target=self.problem, claims=claims)
        )
        return self._programs[-1]

    def search(
        self, network: Network, aims: Floats | None, work_limit: float = WORK_LIMIT
    ) -> tuple[Findings, ProvedClaims]:
        """Subdivide until each output's error is proved within its aim, or one is seen to pass it.

        An aim that is proved becomes the bound. With one worker and no clock, the same call makes
        the same search, and a higher limit only goes on from it.
        """
        self._require_fit(network)
        found = self._subdivide(network, self.problem.targets, aims, work_limit)
        bounds = np.fmin(found.bounds if aims is None else np.maximum(found.bounds, aims), np.inf)
        roundings = tuple(whole_rounding(self.problem, network).tolist())
        claims = Claims((), (), (), tuple(bounds.tolist()), roundings, kind=SUBDIVISION)
        return found, self._keep(network, claims)

    def search_relative(
        self, network: Network, stated: Claims, work_limit: float = WORK_LIMIT
    ) -> tuple[Findings, ProvedClaims]:
        """As `search`, for stated bounds and shares of allowances. Unless proved, they are inf."""
        self._require_fit(network)
        figures: list[Any] = [stated.bounds, stated.shares, stated.allowances]
        if any(len(each) != network.outputs or not np.isfinite(each).all() for each in figures):
            raise ProofError("The bounds and shares do not match the outputs.")
        roundings = tuple(whole_rounding(self.problem, network).tolist())
        if not np.isfinite(roundings).all():
            raise ProofError("The network may overflow.")
        claims = Claims(
            (), (), (), stated.bounds, roundings, stated.allowances, stated.shares, SUBDIVISION
        )
        aims, unknown = np.array(stated.bounds), (np.inf,) * network.outputs
        for lines in centre_lines(self.problem.targets, claims):
            found = self._subdivide(network, lines, aims, work_limit)
            if not (found.bounds <= aims).all():
                return found, self._keep(network, replace(claims, bounds=unknown, shares=unknown))
        return found, self._keep(network, claims)

    def _subdivide(
        self, network: Network, targets: list[Expr], aims: Floats | None, work_limit: float
    ) -> Findings:
        from epsnet.prove.subdivision.driver import Search, Task

        if aims is not None and not (aims.shape == (network.outputs,) and (aims >= 0).all()):
            raise ProofError("The bounds do not match the outputs.")
        tolerances = None if aims is None else np.stack([aims, aims], axis=1)
        search = Search(network, targets, self.problem.box)
        found = search.run(Task(gap=_GAP, tolerances=tolerances, work_limit=work_limit))
        if found.ending == "interrupted":
            raise KeyboardInterrupt
        return found

    def _require_fit(self, network: Network) -> None:
        if (network.inputs, network.outputs) != (len(self.problem.box), len(self.problem.targets)):
            raise ProofError("The network's inputs and outputs do not match the problem's.")
        if not network.is_plain:
            raise ProofError("Claims can be stored only with a chain of plain layers.")

    def _keep(self, network: Network, claims: Claims) -> ProvedClaims:
        """`claims` must state figures that have just been proved."""
        subject = {"network": network, "target": self.problem, "box": self.problem.box}
        figures = {"bounds": claims.bounds, "roundings": claims.roundings}
        self._proofs.append(seal(ProvedClaims, **subject, **figures, claims=claims, shape=None))
        return self._proofs[-1]


def whole_rounding(problem: Problem, network: Network) -> Floats:
    """Bound, for each output, what running the network in its dtype adds anywhere in the box."""
    roundings: Floats = run_layers(network.layers, problem.box.outer[None]).roundings[0] * SLACK
    return roundings

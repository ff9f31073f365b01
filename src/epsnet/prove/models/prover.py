"""The prover's entrance for a model: a problem that needs a reduction to plain formulas."""

from __future__ import annotations

from epsnet.certificate.claims import Claims
from epsnet.certificate.models.figures import for_model
from epsnet.certificate.models.replay import Reduced, replay
from epsnet.certificate.models.steps import Reduction
from epsnet.certificate.programs.steps import Program
from epsnet.certificate.proved import ProvedClaims, ProvedProgram
from epsnet.errors import ProofError
from epsnet.formula.problem import Problem
from epsnet.formula.shape import Shape
from epsnet.network.network import Network
from epsnet.prove.models.judge import KernelJudge
from epsnet.prove.prover import Prover
from epsnet.prove.sealing import seal


class ModelProver:
    """A builder may put questions to `judge`. Nothing is proved of the model before `reduce`."""

    reduced: Reduced
    #: Proves networks against the plain formulas.
    plain: Prover

    def __init__(self, problem: Problem) -> None:
        self.problem, self.judge = problem, KernelJudge()

    def reduce(self, reduction: Reduction) -> Reduced:
        """Prove a reduction and keep it, or raise ProofError."""
        reduced = replay(self.problem, reduction, self.judge)
        self.reduced, self.plain = reduced, Prover(reduced.problem)
        return reduced

    def prove(self, network: Network, claims: Claims, shape: Shape | None = None) -> ProvedClaims:
        """As `Prover.prove`, for claims about the plain formulas or about the model."""
        if shape is not None and any(self.reduced.gaps) and shape.side:
            raise ProofError("A side is proved only of a model that is reduced exactly.")
        if claims.slopes and any(self.reduced.gaps) and claims.slopes.is_about_formula:
            raise ProofError("Slopes are compared only with a model that is reduced exactly.")
        plain = self.plain.prove(network, claims.of_plain(), shape)
        lifted = for_model(plain.claims, self.reduced)
        facts = {"target": self.problem, "claims": lifted, "bounds": lifted.bounds}
        return seal(ProvedClaims, **vars(plain) | facts, reduced=self.reduced)

    def prove_program(self, program: Program, claims: Claims) -> ProvedProgram:
        lifted = for_model(
            self.plain.prove_program(program, claims.of_plain()).claims, self.reduced
        )
        return seal(ProvedProgram, program=program, target=self.problem, claims=lifted)

"""Proving, in exact arithmetic, that a certificate's wires compute the original formula."""

from __future__ import annotations

from collections.abc import Sequence

from epsnet.certificate.claims import Claims
from epsnet.certificate.identities import respell
from epsnet.certificate.rules import replay
from epsnet.errors import DomainError, ProofError
from epsnet.formula import algebra
from epsnet.formula.conditions import conditions
from epsnet.formula.expression import Expr, variable, walk
from epsnet.formula.problem import Problem
from epsnet.prove.formulas.domain import Domain


def _check_powers(roots: Sequence[Expr]) -> None:
    """Allow `pow` only as normal forms have it, with a constant exponent that is not a fraction.

    Its conditions depend on how the exponent is spelt. One that was whole when they were proved,
    and is not once rewritten, would have its base recorded as nonnegative without proof.
    """
    exponents = [expr.args[1] for expr in walk(roots) if expr.op == "pow"]
    for written, normal in zip(exponents, algebra.normalise(exponents), strict=True):
        if written.variables or normal.op == "const":
            raise ProofError("A power in the certificate is not in normal form.")


def prove_meanings(
    problem: Problem, certificate: Claims, outputs: Sequence[int], domain: Domain
) -> list[Expr]:
    """Prove that the wires numbered `outputs` equal the targets.

    Returns each wire's exact value, inputs included, as a normal form in the inputs.
    """
    inputs = len(problem.box)
    rewrites = {rewrite.target: rewrite for rewrite in certificate.rewrites}
    results: list[Expr] = []

    def replacement(expr: Expr) -> Expr | None:
        if expr not in rewrites:
            return None
        results.append(rewrites[expr].result())
        return results[-1]

    def require(formulas: list[Expr]) -> None:
        if any(expr.variables >> inputs for expr in formulas):
            raise ProofError("A wire's meaning is not a formula in the inputs.")
        try:
            domain.require(formulas)
        except DomainError as error:
            raise ProofError(f"A rewrite's side condition fails: {error}") from None

    claimed = [wire.meaning for wire in certificate.wires if wire.meaning is not None]
    respelt = [new for _, new in certificate.respellings]
    _check_powers([*claimed, *respelt, *(wire.step for wire in certificate.wires)])
    targets = problem.targets
    for old, new in certificate.respellings:
        require([new])
        targets = respell(targets, old, new)
        domain.inherit(targets)
    rewritten: dict[Expr, Expr] = {}
    goals = replay([*targets, *claimed], replacement, rewritten)
    require([*results, *claimed])
    domain.inherit(goals)

    # Each wire twice: rewritten, to compare with the goals, and as written, to enclose.
    lowered = {variable(i): variable(i) for i in range(inputs)}
    meanings = dict(lowered)
    for number, wire in enumerate(certificate.wires, inputs):
        if wire.step.variables >> number:
            raise ProofError(f"Wire {number} depends on a later wire.")
        (value,) = algebra.normalise([wire.step], lowered)
        # An operation on wires must be one of the formula's own, which are known to be defined.
        for part in walk([wire.step]):
            for need in conditions(part, [lowered[arg] for arg in part.args]):
                if need not in domain.facts and not domain.holds_of_constant(need):
                    raise ProofError(f"Wire {number} holds an operation that may be undefined.")
        if wire.meaning is None:
            (meaning,) = algebra.normalise([wire.step], meanings)
        elif rewritten[wire.meaning] is value:
            (meaning,) = algebra.normalise([wire.meaning])
        else:
            raise ProofError(f"Wire {number} does not have the meaning that it claims.")
        lowered[variable(number)], meanings[variable(number)] = value, meaning
    for index, number in enumerate(outputs):
        if lowered[variable(number)] is not goals[index]:
            raise ProofError(f"The wires of output {index} do not compute its formula.")
    return [meanings[variable(i)] for i in range(inputs + len(certificate.wires))]

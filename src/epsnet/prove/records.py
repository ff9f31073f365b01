"""Proving again all that a stored record states."""

from __future__ import annotations

from dataclasses import replace

from epsnet.certificate.claims import Claims
from epsnet.certificate.programs.steps import Program
from epsnet.certificate.proved import ProvedClaims, ProvedProgram
from epsnet.certificate.record import Record
from epsnet.errors import ProofError
from epsnet.network.network import Network
from epsnet.prove.models.prover import ModelProver
from epsnet.prove.prover import Prover

#: Another machine's libm may move the last digits of a proof.
_LEEWAY = 1 + 1e-9


def reprove(network: Network, record: Record) -> ProvedClaims:
    """Prove all that a stored record states of its network, or raise ProofError."""
    stated = replace(record.certificate, allowances=record.allowances)
    proved = _prover_for(record).prove(network, stated, record.shape)
    _require_figures(record, proved.claims)
    return proved


def reprove_program(program: Program, record: Record) -> ProvedProgram:
    stated = replace(record.certificate, allowances=record.allowances)
    proved = _prover_for(record).prove_program(program, stated)
    _require_figures(record, proved.claims)
    return proved


def _prover_for(record: Record) -> Prover | ModelProver:
    if record.certificate.model is None:
        return Prover(record.problem)
    prover = ModelProver(record.problem)
    prover.reduce(record.certificate.model.reduction)
    return prover


def _require_figures(record: Record, proved: Claims) -> None:
    stated = record.certificate
    for name in ("bounds", "roundings", "shares"):
        pairs = zip(getattr(stated, name), getattr(proved, name), strict=True)
        for output, (claim, figure) in enumerate(pairs):
            if not figure / _LEEWAY <= claim:
                raise ProofError(
                    f"It states a {name[:-1]} of {claim!r} for output {output}, "
                    f"but its certificate proves only {figure!r}."
                )
    if stated.slopes and proved.slopes:
        rows = zip(stated.slopes.bounds, proved.slopes.bounds, strict=True)
        for output, (claims, figures) in enumerate(rows):
            for name, claim, figure in zip(record.problem.box.names, claims, figures, strict=True):
                if not figure / _LEEWAY <= claim:
                    raise ProofError(
                        f"It states a slope bound of {claim!r} for output {output} in {name}, "
                        f"but its certificate proves only {figure!r}."
                    )

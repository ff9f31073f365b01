"""Proving again all that a stored record states."""

from __future__ import annotations

from dataclasses import replace

from epsnet.certificate.proved import ProvedClaims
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
    prover: Prover | ModelProver
    if stated.model is None:
        prover = Prover(record.problem)
    else:
        prover = ModelProver(record.problem)
        prover.reduce(stated.model.reduction)
    proved = prover.prove(network, stated, record.shape)
    for name in ("bounds", "roundings", "shares"):
        pairs = zip(getattr(stated, name), getattr(proved.claims, name), strict=True)
        for output, (claim, figure) in enumerate(pairs):
            if not figure / _LEEWAY <= claim:
                raise ProofError(
                    f"It states a {name[:-1]} of {claim!r} for output {output}, "
                    f"but its certificate proves only {figure!r}."
                )
    if stated.slopes and proved.claims.slopes:
        rows = zip(stated.slopes.bounds, proved.claims.slopes.bounds, strict=True)
        for output, (claims, figures) in enumerate(rows):
            for name, claim, figure in zip(record.problem.box.names, claims, figures, strict=True):
                if not figure / _LEEWAY <= claim:
                    raise ProofError(
                        f"It states a slope bound of {claim!r} for output {output} in {name}, "
                        f"but its certificate proves only {figure!r}."
                    )
    return proved

"""From a problem, or from saved files, to proved firmware."""

from __future__ import annotations

from dataclasses import replace

from epsnet.api.firmware.files import read_files
from epsnet.api.firmware.result import Firmware
from epsnet.api.models import plain_or_reduced, reduce_model
from epsnet.builders.firmware.build import build_program
from epsnet.builders.models.request import plain_request
from epsnet.builders.request import Request
from epsnet.errors import OutOfReachError
from epsnet.exporters.c.costs import costs_of
from epsnet.formula.problem import Problem
from epsnet.prove.models.prover import ModelProver
from epsnet.prove.prover import Prover
from epsnet.prove.records import reprove_program


def make_firmware(problem: Problem, request: Request) -> Firmware:
    def build(model: ModelProver | None) -> Firmware:
        plain = Prover(problem) if model is None else model.plain
        own = request if model is None else plain_request(request, model.reduced)
        program, claims = build_program(plain, own, lambda each: costs_of(each).flash_bytes)
        allowances = tuple(zip(request.tolerances, request.rtols, strict=False))
        if claims.allowances != allowances:
            claims = replace(claims, allowances=allowances)
        result = Firmware((model or plain).prove_program(program, claims), request.tolerances)
        if result.status != "proved":
            raise OutOfReachError("The program that was built misses the tolerance. Raise tol.")
        return result

    return plain_or_reduced(
        problem, build, lambda: reduce_model(problem, request.tolerances, request.rtols)
    )


def load_firmware(path: str) -> Firmware:
    program, record = read_files(path)
    return Firmware(reprove_program(program, record), record.tolerances)

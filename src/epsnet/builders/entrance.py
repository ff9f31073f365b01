"""Choosing the builder for a request, by what it asks besides a tolerance."""

from __future__ import annotations

import numpy as np

from epsnet.builders import planner
from epsnet.builders.refusals import blame_scale, check_dtype
from epsnet.builders.request import Built, Request
from epsnet.builders.samples import Samples
from epsnet.errors import NotFiniteError, OutOfReachError
from epsnet.prove.prover import Prover


def build(prover: Prover, request: Request) -> Built:
    """Return a network that is proved to meet the request, or raise with the reason."""
    if request.shape is None and not request.slope_tols and request.start is None:
        return planner.build(prover, request)
    try:
        with np.errstate(all="ignore"):
            check_dtype(prover.problem, Samples(prover.domain.ranges, request.seed), request)
            return _with_demands(prover, request)
    except OutOfReachError as error:
        failure = error
    except (NotFiniteError, np.linalg.LinAlgError):
        failure = OutOfReachError("The network would hold numbers beyond any float.")
    raise blame_scale(failure, prover.problem, request) from None


def _with_demands(prover: Prover, request: Request) -> Built:
    if request.start is not None:
        from epsnet.builders.fitting.given import repair, shrink

        return (repair if request.widths else shrink)(prover, request, request.start)
    from epsnet.builders.shaped.search import build_shaped
    from epsnet.builders.shaped.several import build_in_several, composer
    from epsnet.builders.slopes.search import Maker, follow

    if request.shape is None:
        return follow(prover, request, Maker(composer(prover)))
    if len(prover.problem.box) > 1:
        return build_in_several(prover, request)
    if not request.slope_tols:
        return build_shaped(prover, request)
    return follow(prover, request, Maker(lambda own: build_shaped(prover, own)))

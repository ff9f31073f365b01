"""What is left of a request once a model's reduction has taken its part of the tolerance."""

from __future__ import annotations

from dataclasses import replace

from epsnet.builders.request import Request
from epsnet.certificate.models.replay import Reduced
from epsnet.errors import InputError, OutOfReachError


def plain_request(request: Request, reduced: Reduced) -> Request:
    request = replace(request, is_reduced=True)
    if not any(reduced.gaps):
        return request
    if request.shape is not None and request.shape.side:
        raise InputError(
            "A network cannot be proved above or below a model with a root or a stand-in. Leave "
            "the side out, and shift the result by its bound."
        )
    if request.slope_tols:
        raise InputError(
            "slope_tol cannot be proved for this model. It has a root, a jump or another part that "
            "is followed only in value, by a stand-in whose slope may differ. Leave slope_tol out, "
            "or write that part as a formula."
        )
    rtols, left = request.rtols or (0.0,) * len(reduced.gaps), []
    for tol, rtol, gap, least in zip(
        request.tolerances, rtols, reduced.gaps, reduced.least, strict=True
    ):
        allowed, taken = tol + rtol * max(float(least - gap), 0.0), (1 + rtol) * float(gap)
        if gap and not taken < allowed:
            raise OutOfReachError(
                f"The model's roots and jumps could be followed only to {taken:.3g}, and the "
                f"tolerance can be as small as {allowed:.3g}. Raise tol."
            )
        left.append((1 - taken / allowed) * (1 - 1e-9) if gap else 1.0)
    return replace(
        request,
        tolerances=tuple(map(float.__mul__, left, request.tolerances)),
        rtols=tuple(map(float.__mul__, left, request.rtols)),
    )

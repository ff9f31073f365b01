"""The trade between depth, units and tolerance."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from epsnet.api.approximate import approximate, fulfil
from epsnet.api.arguments.options import read_count, read_path
from epsnet.api.arguments.requests import read_request
from epsnet.builders.request import Request
from epsnet.errors import DomainError, InputError, OutOfReachError
from epsnet.files import FilePath
from epsnet.formula.problem import Problem, read_tolerances
from epsnet.report.markup import tag
from epsnet.report.text import on_domain
from epsnet.report.tradeoff_table import Row, table_html, table_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Options of `approximate` that a table cannot hold fixed, and what to do instead.
_VARIED = {
    "tol": "Give tols.",
    "max_depth": "Give depths.",
    "widths": "Use approximate for a network of given widths.",
}


@dataclass(frozen=True, repr=False)
class Tradeoff:
    """A row for each tolerance and limit on depth. `tradeoff` makes these."""

    formulas: tuple[str, ...]
    rows: tuple[Row, ...]
    #: The conditions that cut the domain out of the box.
    given: tuple[str, ...] = ()

    def plot(self, path: FilePath | None = None) -> Figure:
        """Draw units against tolerance for each depth, and write it to `path` if given."""
        from epsnet.report.plots.tradeoff import plot_tradeoff
        from epsnet.report.rendering import save_figure

        figure = plot_tradeoff(self.formulas, self.rows)
        if path is not None:
            save_figure(figure, read_path(path))
        return figure

    @property
    def _notes(self) -> list[str]:
        return [f"The tolerances hold {on_domain(self.given)}."] if self.given else []

    def _repr_html_(self) -> str:
        return table_html(self.rows) + "".join(tag("p", note) for note in self._notes)

    def __repr__(self) -> str:
        return "\n".join([table_text(self.rows), *self._notes])


def tradeoff(
    target: Any,
    box: Mapping[str, Any],
    tols: float | Iterable[float],
    depths: Iterable[int | None] = (1, 2, 3, 4, 6, None),
    **options: Any,
) -> Tradeoff:
    """Build a proved network for each tolerance and depth, and tabulate their sizes.

    Each row is what `approximate` returns with that `tol` and `max_depth`, or why it cannot.

    Args:
        target: As for `approximate`.
        box: As for `approximate`.
        tols: The tolerances. Each is one number, which holds for every output.
        depths: The values of `max_depth`, where None is no limit.
        options: Any other options of `approximate`, except `widths`.

    Raises:
        InputError: The input is malformed, or the target has no value somewhere in the box.
    """
    problem = Problem(target, box, given=options.pop("given", None))
    tolerances = dict.fromkeys(read_tolerances([tol], 1)[0] for tol in _listed("tols", tols))
    limits = dict.fromkeys(
        None if depth is None else read_count("Each depth", depth, 0)
        for depth in _listed("depths", depths)
    )
    defaults = dict(approximate.__kwdefaults__ or {})
    del defaults["lipschitz"], defaults["max_samples"]  # A table is of formulas, not of samples.
    del defaults["given"]
    for name in options:
        if name in _VARIED or name not in defaults:
            raise InputError(f"tradeoff has no option {name}. {_VARIED.get(name, '')}".strip())
    requests = [read_request(problem, tol, **defaults | options) for tol in tolerances]
    if requests[0].is_program:
        raise InputError("tradeoff compares networks. Call approximate for each program instead.")
    rows = [row for request in requests for row in _rows(problem, request, limits)]
    return Tradeoff(problem.formulas, tuple(rows), problem.given)


def _listed(option: str, given: Any) -> list[Any]:
    try:
        values = [given] if isinstance(given, str) else list(given)
    except TypeError:
        values = [given]
    if not values:
        raise InputError(f"{option} is empty. Give at least one.")
    return values


def _rows(problem: Problem, request: Request, limits: Iterable[int | None]) -> list[Row]:
    from epsnet.api.arguments.reductions import least_size_of

    least = None
    if request.activation == "relu":
        # Each row says why a model is out of reach at this tolerance.
        with suppress(OutOfReachError):
            least = least_size_of(problem, request.tolerances, request.rtols)
    rows = []
    for limit in limits:
        # Depth 0 has no units to count.
        units = None if least is None or limit == 0 else least.units(limit)
        rows.append(_row(problem, replace(request, max_depth=limit), units or None))
    return rows


def _row(problem: Problem, request: Request, least_units: int | None) -> Row:
    row = Row(request.tolerances[0], request.max_depth, least_units=least_units)
    logging.getLogger("epsnet").info("Trying tol %g at depth %s", row.tol, row.limit)
    try:
        result = fulfil(problem, request)
    except DomainError:
        raise
    except (OutOfReachError, InputError) as error:
        # The options have passed, so what is impossible here may be possible in another row.
        return replace(row, reason=str(error))
    network = result.network
    return replace(
        row,
        units=network.units,
        depth=network.depth,
        parameters=network.parameters,
        bound=result.bound,
        method=result.method,
    )

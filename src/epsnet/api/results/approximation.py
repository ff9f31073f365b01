"""A network together with its problem and its proved figures."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from epsnet.api.arguments import points as box_points
from epsnet.api.arguments.options import read_path
from epsnet.api.results.domain import limits_of
from epsnet.api.results.measurable import Measurable
from epsnet.api.results.output import Output, Status, largest, outputs_of
from epsnet.api.results.pages.writing import Facts, Reportable, Story
from epsnet.api.results.shapes import shape_words
from epsnet.api.results.summary import summary_text
from epsnet.api.results.warning import OutsideBoxWarning
from epsnet.certificate.proved import ProvedClaims
from epsnet.certificate.record import METADATA_KEY, Record, read_record, write_record
from epsnet.enclose.interval import Floats
from epsnet.errors import InputError
from epsnet.exporters.onnx.saving import save_network
from epsnet.files import FilePath
from epsnet.network.network import Network, as_points
from epsnet.report.figures import format_bound
from epsnet.report.notebook import summary_html
from epsnet.report.text import WIDEST, shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from epsnet.prove.lower.least import LeastSize


@dataclass(frozen=True, eq=False, repr=False)
class Approximation(Measurable, Reportable):
    """A network with a proof of its worst error. `approximate` and `load` make these.

    At every real point of the domain, |formula - network| <= `bound`, with the stored weights taken
    as exact. Running the network in its own dtype adds at most `rounding`.
    """

    _proved: ProvedClaims
    _tolerances: tuple[float, ...]
    _method: str

    def __post_init__(self) -> None:
        if not isinstance(self._proved, ProvedClaims):
            raise TypeError("An Approximation is made by approximate or load, from a proof.")

    @property
    def network(self) -> Network:
        return self._proved.network

    @cached_property
    def _record(self) -> Record:
        proved, claims = self._proved, self._proved.claims
        tolerances, rtols = self._tolerances, tuple(rtol for _, rtol in claims.allowances)
        if rtols:
            # Shares say nothing of other tolerances than those that they were proved for.
            tolerances = tuple(tol for tol, _ in claims.allowances)
        return Record(proved.target, tolerances, claims, rtols, proved.shape, self._method)

    @cached_property
    def outputs(self) -> tuple[Output, ...]:
        return tuple(
            output.measured_by(partial(lambda at: self._fit.outputs[at], index))
            for index, output in enumerate(outputs_of(self._record))
        )

    def _subject(self) -> tuple[Network, Record]:
        return self.network, self._record

    @property
    def bound(self) -> float:
        """The largest bound of any output."""
        return float(np.max([output.bound for output in self.outputs]))

    @property
    def rounding(self) -> float:
        """The largest rounding of any output."""
        return float(np.max([output.rounding for output in self.outputs]))

    @property
    def tol(self) -> float:
        """The largest tolerance of any output."""
        return max(self._record.tolerances)

    @property
    def rtol(self) -> float:
        """The largest relative tolerance of any output."""
        return max(self._record.rtols, default=0.0)

    @property
    def slope_bound(self) -> float | None:
        """The largest bound on the error of a partial derivative, or None without a slope_tol."""
        return largest(output.slope_bound for output in self.outputs)

    @property
    def slope_tol(self) -> float | None:
        """The largest tolerance of any partial derivative, or None."""
        return largest(output.slope_tol for output in self.outputs)

    @property
    def method(self) -> str:
        """How the network was built: "splines", "deep", "smooth", "fit", "ridges" or "planes"."""
        return self._record.method

    @property
    def shape(self) -> tuple[str, ...]:
        """The demands, such as "increasing", that are proved of the stored weights."""
        return shape_words(self._record.shape)

    @property
    def through(self) -> tuple[tuple[str, str], ...]:
        """The points (x, y), as exact text, that the network is proved to pass through."""
        return () if self._record.shape is None else self._record.shape.through

    @cached_property
    def least_units(self) -> int | None:
        """A proved lower bound on the units of every ReLU network that meets the tolerance and is
        no deeper than this one. None if this is no ReLU network, or if nothing was proved.
        """
        if {layer.activation for layer in self.network.layers} - {None} != {"relu"}:
            return None
        return self._least_size.units(self.network.depth) or None

    @cached_property
    def _least_size(self) -> LeastSize:
        from epsnet.api.results.least import least_size

        record, reduced = self._record, self._proved.reduced
        return least_size(record.problem, record.tolerances, record.rtols, reduced=reduced)

    @property
    def status(self) -> Status:
        """Whether each output has bound + rounding <= tol, exactly, or with rtol a share <= 1,
        and meets any slope_tol.
        """
        proved = all(output.status == "proved" for output in self.outputs)
        return "proved" if proved else "undecided"

    @property
    def formulas(self) -> tuple[str, ...]:
        return self._record.problem.formulas

    @property
    def box(self) -> Mapping[str, tuple[float, float]]:
        """Each variable's ends as floats, in the order of the network's inputs."""
        box = self._record.problem.box
        ends = map(tuple, box_points.nearest_ends(box).tolist())
        return MappingProxyType(dict(zip(box.names, ends, strict=True)))

    @property
    def given(self) -> tuple[str, ...]:
        """The conditions that cut the domain out of the box. With none, it is the whole box."""
        return self._record.problem.given

    @property
    def limits(self) -> tuple[str, ...]:
        """Where a formula has no value as written, and stands for its limit."""
        return limits_of(self._record)

    def __call__(self, points: ArrayLike | None = None, /, **variables: ArrayLike) -> Any:
        """Evaluate the network on points of shape (..., inputs), or on one array per variable.

        Points outside the domain are evaluated too, with an `OutsideBoxWarning`.
        """
        box = self._record.problem.box
        if not variables and (named := box_points.named_columns(box, points)):
            points, variables = None, named
        if points is None:
            given = box_points.columns_by_name(box, variables)
            rows, shape = box_points.join_columns(given)
        elif variables:
            raise InputError("Give either an array of points or the variables by name, not both.")
        else:
            given = [points]
            rows, shape = as_points(points, len(box))
        outside, region = box_points.find_outside(rows, self._accepted_ends, given), "the box"
        if self.given and not len(outside):
            outside = box_points.find_excluded(rows, self._record.problem.guards, given)
            region = f"the domain, where {shortened(' and '.join(self.given), WIDEST)}"
        if len(outside):
            others = f" and {len(outside) - 1:,} more lie" if len(outside) > 1 else " lies"
            message = (
                f"The point {box.describe(outside[0])}{others} outside {region}, "
                "and the proof does not cover the result there."
            )
            warnings.warn(message, OutsideBoxWarning, stacklevel=2)
        values = self.network(rows)
        values = values.reshape(shape + values.shape[1:])
        return values if values.ndim else float(values)

    @cached_property
    def _accepted_ends(self) -> Floats:
        return box_points.accepted_ends(self._record.problem.box)

    def plot(self, path: FilePath | None = None) -> Figure:
        """Draw the measured error against the proved bound, and write it to `path` if given."""
        from epsnet.api.results.pictures import view_approximation
        from epsnet.report.plots.error import plot_error
        from epsnet.report.rendering import save_figure

        figure = plot_error(*view_approximation(self._record, self._proved))
        if path is not None:
            save_figure(figure, read_path(path))
        return figure

    def _story(self, identity: Facts) -> Story:
        from epsnet.api.results.pages.approximation import tell

        return self.formulas, tell(self._record, self._proved, self._least_size, identity)

    def save(self, path: FilePath) -> None:
        """Write an ONNX file that holds the proof, and `<path>.bounds.json` for OMLT."""
        ends = box_points.floats_inside(self._record.problem.box)
        metadata = {METADATA_KEY: write_record(self._record)}
        save_network(read_path(path), self.network, metadata, ends, self.given)

    def __reduce__(self) -> tuple[Any, ...]:
        # Formula graphs compare by identity, so they travel as text, and are proved again.
        return _unpickle, (self.network, write_record(self._record))

    def __str__(self) -> str:
        plain = self._proved.reduced and self._proved.reduced.problem
        return summary_text(self._record, self.network, self.least_units, plain)

    def _repr_html_(self) -> str:
        return summary_html(str(self))

    def __repr__(self) -> str:
        return (
            f"<Approximation {self.status}: bound {format_bound(self.bound)}, "
            f"rounding {format_bound(self.rounding)}, "
            f"units {self.network.units}, depth {self.network.depth}>"
        )


def _unpickle(network: Network, record: str) -> Approximation:
    return from_record(network, read_record(record))


def from_record(network: Network, record: Record) -> Approximation:
    """Prove a stored record again. The figures come from the new proof."""
    from epsnet.prove.records import reprove

    return Approximation(reprove(network, record), record.tolerances, record.method)

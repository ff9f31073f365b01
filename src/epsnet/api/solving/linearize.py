"""From a nonlinear Pyomo model to a linear relaxation of it, and a solution back again."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from epsnet.errors import InputError


def linearize(model: Any, accuracy: float = 1e-4) -> Any:
    """Return a mixed-integer linear relaxation of a Pyomo model, as a new model.

    Each feasible point of the original extends to a feasible point of the result with the same
    objective, in exact arithmetic. So a solver's bound on the result is a bound on the original.
    The result holds for the present values of the parameters and of the fixed variables.

    Args:
        model: A `ConcreteModel`, or an instance of an `AbstractModel`. It is left unchanged.
        accuracy: The tolerance of each nonlinear term, as a share of its range.

    Raises:
        InputError: The model holds something that is not read, or a variable in a nonlinear term
            has no bounds. A `DomainError` names a term that may have no value within them.
        OutOfReachError: A term could not be enclosed that closely.
    """
    _require_models(model)
    if isinstance(accuracy, bool) or not isinstance(accuracy, numbers.Real) or not 0 < accuracy < 1:
        raise InputError(f"accuracy must lie between 0 and 1, as 1e-4 does, not {accuracy!r:.40}.")
    from epsnet.api.solving.linear.relaxation import relax
    from epsnet.importers.pyomo.model import copy_of

    linear = copy_of(model)
    relax(linear, float(accuracy))
    return linear


@dataclass(frozen=True)
class Solution:
    """A point, measured in floating point against the original model."""

    #: The first active objective. It is None if there is none, and NaN if it has no value here.
    objective: float | None
    #: By how much each active constraint is missed, the worst first. Those that hold are left out.
    #: One that has no value at the point is missed by infinity.
    violations: Mapping[str, float]

    @property
    def violation(self) -> float:
        """The largest of the violations, or 0."""
        return max(self.violations.values(), default=0.0)

    def __str__(self) -> str:
        value = "" if self.objective is None else f"objective {self.objective:.8g}; "
        for name, miss in self.violations.items():
            return f"{value}the largest violation is {miss:.3g}, in {name}"
        return f"{value}every constraint holds"


def copy_solution(linear: Any, model: Any) -> Solution:
    """Set the variables of `model` from its solved linearization, and measure that point.

    Integers are rounded, and values are moved into their bounds. Fixed variables keep theirs.
    """
    _require_models(linear, model)
    import pyomo.environ as pyo

    from epsnet.importers.pyomo.model import variables_in

    theirs = {found.name: found for found in variables_in(linear)}
    own = [found for found in variables_in(model) if not found.fixed]
    if missing := [found.name for found in own if found.name not in theirs]:
        raise InputError(
            f"The first model has no variable {missing[0]}. Pass the result of linearize, and then "
            "the model that it was made from."
        )
    # The others may hold the values that the model started with.
    added = theirs.keys() - {found.name for found in variables_in(model)}
    if own and all(theirs[name].value is None for name in added or (x.name for x in own)):
        raise InputError("The linear model holds no solution. Solve it first.")
    for found in own:
        # Tightened bounds may be all that is left of a constraint.
        value = _within_bounds(theirs[found.name].value, theirs[found.name])
        found.set_value(_within_bounds(value, found), skip_validation=True)

    misses = {x.name: _miss(x) for x in model.component_data_objects(pyo.Constraint, active=True)}
    worst_first = sorted(misses.items(), key=lambda item: -item[1])
    objective = next(model.component_data_objects(pyo.Objective, active=True), None)
    return Solution(
        None if objective is None else _value(objective.expr),
        {name: miss for name, miss in worst_first if miss > 0},
    )


def _require_models(*models: Any) -> None:
    if find_spec("pyomo") is None:
        raise InputError("This needs Pyomo. Install it with: pip install 'epsnet[pyomo]'")
    from epsnet.importers.pyomo.model import require_model

    for model in models:
        require_model(model)


def _within_bounds(value: float | None, variable: Any) -> float:
    """A solver gives no value to a variable that no row holds, and any will do."""
    lo, hi = variable.bounds
    value = 0.0 if value is None else value
    value = min(max(value, -math.inf if lo is None else lo), math.inf if hi is None else hi)
    if not variable.is_integer():
        return value
    whole = round(value)
    return whole + (lo is not None and whole < lo) - (hi is not None and whole > hi)


def _value(expression: Any) -> float:
    try:
        return float(expression() if callable(expression) else expression)
    except (ArithmeticError, TypeError, ValueError):
        return math.nan


def _miss(constraint: Any) -> float:
    value, lo, hi = _value(constraint.body), constraint.lb, constraint.ub
    if math.isnan(value):
        return math.inf
    return float(max(0.0 if lo is None else lo - value, 0.0 if hi is None else value - hi))

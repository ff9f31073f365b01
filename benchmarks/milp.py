"""Time HiGHS on to_milp, on to_omlt and on Pyomo's grids, and SCIP on the nonlinear problem."""

import itertools
import logging
import math
import re
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import harness
import numpy as np

#: Grid points along each axis, by a term's number of variables. Each makes 256 to 512 simplices.
GRID = {1: 257, 2: 17, 3: 5}
#: HiGHS's default, which SCIP is given too.
GAP = 1e-4
#: `to_omlt` of the same network, and of the one with the fewest units at the same tolerance.
BASELINES = "OMLT, same", "OMLT, fewest"


class Case(NamedTuple):
    name: str
    #: They are added up. Pyomo gives each a grid in its own variables.
    terms: list[str]
    box: dict
    tol: float

    @property
    def formula(self):
        return " + ".join(self.terms)


PEAKS = ["3*(1-x)**2*exp(-x**2-(y+1)**2)-10*(x/5-x**3-y**5)*exp(-x**2-y**2)-exp(-(x+1)**2-y**2)/3"]
REACTOR = "-100*exp(14-5000/T)*t/((1+exp(14-5000/T)*t)*(1+exp(20-8000/T)*t))"
CASES = [
    Case("peaks", PEAKS, dict.fromkeys("xy", (-3, 3)), 0.2),
    Case("peaks, tight", PEAKS, dict.fromkeys("xy", (-3, 3)), 0.02),
    Case(
        "camel",
        ["(4-2.1*x**2+x**4/3)*x**2", "x*y", "(4*y**2-4)*y**2"],
        {"x": (-2, 2), "y": (-1, 1)},
        1e-3,
    ),
    Case(
        "ishigami",
        ["sin(x)", "7*sin(y)**2", "0.1*z**4*sin(x)"],
        dict.fromkeys("xyz", (-3, 3)),
        5e-3,
    ),
    Case("one variable", ["sin(x)+sin(10*x/3)"], {"x": (2.7, 7.5)}, 1e-4),
    Case(
        "branin",
        ["(y-5.1*x**2/(4*pi**2)+5*x/pi-6)**2", "10*(1-1/(8*pi))*cos(x)+10"],
        {"x": (-5, 10), "y": (0, 15)},
        0.03,
    ),
    Case("himmelblau", ["(x**2+y-11)**2+(x+y**2-7)**2+x"], dict.fromkeys("xy", (-5, 5)), 0.2),
    Case(
        "waves",
        ["x*sin(4*x+y)+y*cos(3*x-2*y)", "0.3*x*z", "sin(3*z*y)"],
        dict.fromkeys("xyz", (-2, 2)),
        0.05,
    ),
    Case("reactor", [f"{REACTOR}+0.5*t+0.1*(T-300)"], {"T": (300, 400), "t": (1, 30)}, 0.05),
]


class Solution(NamedTuple):
    #: The limit itself if the solver did not finish.
    seconds: float
    value: float | None

    def __str__(self):
        return f"{self.seconds:.3f}" if self.value is not None else f">{self.seconds:.0f}"


def by_highs(path, limit):
    """Solve a file. Neither building nor reading it is timed."""
    import highspy

    solver = highspy.Highs()
    solver.silent()
    solver.setOptionValue("threads", 1)
    solver.readModel(str(path))
    # HiGHS's own limit is on the wall clock, which other work on the machine would eat into.
    start = time.process_time()
    solver.cbMipInterrupt += lambda event: event.interrupt(time.process_time() > start + limit)
    solver.run()
    seconds = time.process_time() - start
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal or seconds > limit:
        return Solution(limit, None)
    return Solution(seconds, solver.getObjectiveValue())


def by_omlt(result, path, limit):
    import pyomo.environ as pyo
    from omlt import OmltBlock

    import epsnet

    model = pyo.ConcreteModel()
    model.net = OmltBlock()
    model.net.build_formulation(epsnet.to_omlt(result))
    model.objective = pyo.Objective(expr=model.net.outputs[0])
    model.write(str(path))
    return by_highs(path, limit)


def write_grids(case, path):
    """Write Pyomo's logarithmic form of each term on a grid. Return the measured worst error."""
    import pyomo.environ as pyo
    from pyomo.contrib.piecewise import PiecewiseLinearFunction
    from scipy.interpolate import LinearNDInterpolator

    model, terms = pyo.ConcreteModel(), []
    model.x = pyo.Var(list(case.box), bounds=case.box)
    samples = np.random.default_rng(0).uniform(
        *np.transpose([*case.box.values()]), (10**5, len(case.box))
    )
    errors = -harness.true_values(case, samples)
    for number, term in enumerate(case.terms):
        box = {name: ends for name, ends in case.box.items() if re.search(rf"\b{name}\b", term)}
        part, own = Case("", [term], box, 0), samples[:, [[*case.box].index(x) for x in box]]
        axes = [np.linspace(*ends, GRID[len(box)]).tolist() for ends in box.values()]
        points = list(itertools.product(*axes))
        values = harness.true_values(part, np.array(points))
        if len(box) == 1:
            errors += np.interp(own[:, 0], axes[0], values)
        else:
            # Pyomo takes its simplices from the same Delaunay triangulation.
            errors += LinearNDInterpolator(points, values)(own)
        table = dict(zip(axes[0] if len(box) == 1 else points, values.tolist(), strict=True))
        model.add_component(f"term{number}", grid := PiecewiseLinearFunction(tabular_data=table))
        terms.append(grid(*(model.x[name] for name in box)))
    model.objective = pyo.Objective(expr=sum(terms))
    pyo.TransformationFactory("contrib.piecewise.disaggregated_logarithmic").apply_to(model)
    model.write(str(path))
    return np.abs(errors).max()


def by_scip(case, limit):
    """SCIP gets the same absolute accuracy as the networks have."""
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    model.setParams({"timing/clocktype": 1, "limits/time": limit})
    model.setParams({"limits/gap": GAP, "limits/absgap": case.tol})
    names = {name: model.addVar(lb=lo, ub=hi) for name, (lo, hi) in case.box.items()}
    value = model.addVar(lb=None)
    model.addCons(value >= eval(case.formula, vars(pyscipopt) | {"pi": math.pi} | names))
    model.setObjective(value)
    _, seconds = harness.timed(model.optimize)
    if model.getStatus() not in ("optimal", "gaplimit"):
        return Solution(limit, None)
    return Solution(seconds, model.getObjVal())


def sampled_minimum(case):
    """The best of many samples, polished, which owes nothing to epsnet."""
    from scipy.optimize import minimize

    ends = np.array([*case.box.values()], float)
    points = np.random.default_rng(0).uniform(*ends.T, (10**5, len(ends)))
    best = points[np.argsort(harness.true_values(case, points))[:20]]
    polished = (
        minimize(lambda x: harness.true_values(case, x[None])[0], x, bounds=ends) for x in best
    )
    return min(found.fun for found in polished)


def main():
    chosen = harness.options(__doc__, "only to_milp and SCIP", limit=(20, "each solve"))
    import epsnet

    # OMLT starts each input at 0, and Pyomo warns if that lies outside the box.
    logging.getLogger("pyomo.core").setLevel(logging.ERROR)
    harness.describe_machine("highspy", "omlt", "pyomo", "pyscipopt")
    harness.warm_up()
    cases, limit = harness.select(CASES, chosen.only), chosen.limit
    columns = "tol", "build", "binaries", "to_milp", "enclosing", *BASELINES, "grids", "their error"
    table = harness.Table([case.name for case in cases], "case", *columns, "SCIP")
    gains, sound = [], []
    for case in cases:
        job = case.formula, case.box, case.tol
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.lp")
            result, planning = harness.timed(epsnet.approximate, *job, use="milp")
            written, writing = harness.timed(epsnet.export, result, path)
            ours = by_highs(path, limit)
            epsnet.export(result, path, enclose=True, direction="min")
            enclosing, peers = by_highs(path, limit), ["-"] * 4
            if not chosen.quick:
                omlt = [by_omlt(each, path, limit) for each in (result, epsnet.approximate(*job))]
                gains.append([each.seconds / ours.seconds for each in omlt])
                error = write_grids(case, path)
                peers = [*map(str, [*omlt, by_highs(path, limit)]), f"{error / case.tol:.3g} tol"]
        least = sampled_minimum(case)
        slack = GAP * abs(least) + 1e-6
        for found, below, above in ((ours, case.tol, case.tol), (enclosing, 2 * case.tol, 0)):
            is_solved = found.value is not None
            sound.append(is_solved and -below - slack <= found.value - least <= above + slack)
        figures = case.tol, f"{planning + writing:.2f}", written.program.binaries
        table.row(case.name, *figures, str(ours), str(enclosing), *peers, str(by_scip(case, limit)))
    targets = [("Each minimum is as promised", f"{sum(sound)} of {len(sound)}", all(sound))]
    for name, ratios in zip(BASELINES, np.transpose(gains), strict=False):
        gain = np.exp(np.mean(np.log(ratios)))
        targets.append((f"At least 10 times faster than {name}", f"{gain:.1f} times", gain >= 10))
    harness.conclude(targets)


if __name__ == "__main__":
    main()

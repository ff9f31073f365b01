"""Lower bounds in several variables, beside the networks that are built."""

from statistics import geometric_mean, median

import harness
from cases import FORMULAS

import epsnet


def main():
    options = harness.options(__doc__, "every fourth case", (60, "each network"))
    cases = harness.select(FORMULAS, options.only)[:: 4 if options.quick else 1]
    harness.describe_machine()
    harness.warm_up()
    epsnet.lower_bound("x*sin(y)", {"x": (1, 4), "y": (0, 3)}, 1e-1)
    bounds = "depth 1", "depth 2", "that depth", "s", "summary", "summary s"
    table = harness.Table([case.name for case in cases], "case", "built", "depth", *bounds)
    ratios, shares, held = [], [], 0
    for case in cases:
        least, seconds = harness.timed(epsnet.lower_bound, case.formula, case.box, case.tol)
        shallow = least.units_at(1), least.units_at(2)
        run = harness.attempt(options.limit, epsnet.approximate, case.formula, case.box, case.tol)
        if run.failure:
            table.row(case.name, run.failure, "", *shallow, "", f"{seconds:.2f}", "", "")
            continue
        units, depth = run.result.network.units, run.result.network.depth
        _, quickly = harness.timed(str, run.result)
        own, shown = least.units_at(depth), run.result.least_units
        cells = *shallow, own, f"{seconds:.2f}", shown, f"{quickly:.3f}"
        table.row(case.name, units, depth, *cells)
        ratios.append(units / own)
        shares.append(quickly / run.seconds)
        held += shown <= own <= units
    gap = f"{held} of {len(cases)}, with {geometric_mean(ratios or [1]):.1f} times as many built"
    share = median(shares or [1])
    harness.conclude(
        [
            ("no network beats its bound", gap, held == len(cases)),
            ("a summary takes at most 5% of the time to build", f"{share:.1%}", share <= 0.05),
        ]
    )


if __name__ == "__main__":
    main()

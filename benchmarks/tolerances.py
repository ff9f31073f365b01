"""Whether a looser tolerance ever gives a larger network."""

from itertools import pairwise

import harness
from cases import FORMULAS

import epsnet

FACTORS = (1, 2, 4, 8, 16)


def main():
    options = harness.options(__doc__, "every fourth case", (60, "each network"))
    cases = harness.select(FORMULAS, options.only)[:: 4 if options.quick else 1]
    harness.describe_machine()
    harness.warm_up()
    table = harness.Table([case.name for case in cases], "case", *(f"{k} x tol" for k in FACTORS))
    growths = []
    for case in cases:
        jobs = ((case.formula, case.box, k * case.tol) for k in FACTORS)
        runs = [harness.attempt(options.limit, epsnet.approximate, *job) for job in jobs]
        units = [None if run.failure else run.result.network.units for run in runs]
        table.row(case.name, *(run.failure or n for run, n in zip(runs, units, strict=True)))
        growths += [float("inf") if None in (a, b) else b / a for a, b in pairwise(units)]
    figure = f"the most is {max(growths):.2f} times, over {len(growths)} doublings"
    harness.conclude([("doubling tol adds at most 5% of units", figure, max(growths) <= 1.05)])


if __name__ == "__main__":
    main()

"""Whether a network's size depends on how its formula is spelt."""

import sys
from pathlib import Path

import harness

import epsnet

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from respelling import random_pair

PAIRS = 100


def main():
    options = harness.options(__doc__, "every fourth pair", (60, "each network"))
    pairs = harness.select(list(map(random_pair, range(PAIRS))), options.only)
    pairs = pairs[:: 4 if options.quick else 1]
    harness.describe_machine("sympy")
    harness.warm_up()
    table = harness.Table([pair.name for pair in pairs], "pair", "units", "respelt", "ratio")
    close = 0
    for pair in pairs:
        jobs = ((formula, pair.box, pair.tol) for formula in pair.formulas)
        runs = [harness.attempt(options.limit, epsnet.approximate, *job) for job in jobs]
        units = [run.failure or run.result.network.units for run in runs]
        is_built = not any(run.failure for run in runs)
        ratio = max(units) / max(min(units), 1) if is_built else float("inf")
        table.row(pair.name, *units, f"{ratio:.2f}")
        close += ratio <= 1.5
    target = "95% of pairs are within 1.5 times of each other"
    harness.conclude([(target, f"{close} of {len(pairs)}", close >= 0.95 * len(pairs))])


if __name__ == "__main__":
    main()

"""Our proved error beside the sampled error of as many units, trained by Adam and L-BFGS.

The contests are named "relu, tol", "relu, widths" and "tanh, widths", and each takes every formula.
The peer trains for as long as the limit allows, so its figures vary with the machine.
"""

import time
from itertools import pairwise, product
from statistics import geometric_mean, median
from typing import NamedTuple

import harness
import numpy as np
import torch
from cases import FORMULAS

import epsnet

WIDTHS = (8, 8, 8)
DEPTHS, RATES = (2, 3), (0.01, 0.04)
#: The shares of the peer's time that go to all of its trials together, to Adam and to L-BFGS.
TRIAL_SHARE, ADAM_SHARE, LBFGS_SHARE = 0.2, 0.5, 0.3
BATCH, LBFGS_POINTS, SAMPLED_POINTS = 256, 2048, 100_000


class Contest(NamedTuple):
    name: str
    activation: str
    #: With None, the case's tolerance is asked for instead.
    widths: tuple[int, ...] | None
    #: The least geometric mean of sampled over proved that meets the target.
    target: float | None


CONTESTS = (
    Contest("relu, tol", "relu", None, 20),
    Contest("relu, widths", "relu", WIDTHS, None),
    Contest("tanh, widths", "tanh", WIDTHS, 300),
)


class Peer:
    """Trains on scaled values, from points that cover the box's faces too."""

    def __init__(self, case, activation):
        self.activation = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}[activation]
        # ReLU errors stay far above float32's rounding, and it buys the peer more steps.
        self.dtype = torch.float32 if activation == "relu" else torch.float64
        lo, hi = np.array(list(case.box.values()), float).T
        even = torch.quasirandom.SobolEngine(len(lo), scramble=True, seed=0)
        points = (2.1 * even.draw(SAMPLED_POINTS, dtype=torch.float64) - 1.05).clip(-1, 1)
        values = harness.true_values(case, lo + (points.numpy() + 1) / 2 * (hi - lo))
        self.spread, self.points = values.std(), points.to(self.dtype)
        self.values = torch.tensor((values - values.mean()) / self.spread, dtype=self.dtype)

    def errors(self, model, rows):
        return model(self.points[rows])[:, 0] - self.values[rows]

    @torch.no_grad()
    def worst(self, model, count=SAMPLED_POINTS):
        errors = [self.errors(model, rows) for rows in torch.arange(count).split(2048)]
        return self.spread * torch.cat(errors).abs().nan_to_num(np.inf).max().item()

    def adam(self, units, depth, rate, seconds):
        """The rate rises for the first tenth of the time, and then falls to zero."""
        torch.manual_seed(0)
        sizes = [self.points.shape[1], *map(len, np.array_split(range(units), depth)), 1]
        parts = [(torch.nn.Linear(*pair), self.activation()) for pair in pairwise(sizes)]
        model = torch.nn.Sequential(*[part for pair in parts for part in pair][:-1]).to(self.dtype)
        optimiser = torch.optim.Adam(model.parameters(), fused=True)
        start = time.process_time()
        while (share := (time.process_time() - start) / seconds) < 1:
            optimiser.param_groups[0]["lr"] = rate * min(10 * share, (1 - share) / 0.9)
            optimiser.zero_grad()
            self.errors(model, torch.randint(SAMPLED_POINTS, (BATCH,))).square().mean().backward()
            optimiser.step()
        return model

    def lbfgs(self, model, seconds):
        rows = slice(LBFGS_POINTS)
        optimiser = torch.optim.LBFGS(
            model.parameters(),
            max_iter=10,
            max_eval=100,
            history_size=50,
            tolerance_grad=0,
            tolerance_change=0,
            line_search_fn="strong_wolfe",
        )
        # PyTorch drops curvature below a fixed 1e-10, which would stall it at a small loss.
        scale = 1e4 / self.errors(model, rows).square().mean().item()

        def loss():
            optimiser.zero_grad()
            value = scale * self.errors(model, rows).square().mean()
            value.backward()
            return value

        end = time.process_time() + seconds
        while time.process_time() < end:
            optimiser.step(loss)

    def train(self, units, seconds):
        """Return the best depth, and the least sampled error after either optimiser."""
        settings = list(product(DEPTHS, RATES))
        trial = seconds * TRIAL_SHARE / len(settings)
        depth, rate = min(
            settings, key=lambda pair: self.worst(self.adam(units, *pair, trial), 10_000)
        )
        model = self.adam(units, depth, rate, seconds * ADAM_SHARE)
        after_adam = self.worst(model)
        self.lbfgs(model, seconds * LBFGS_SHARE)
        return depth, min(after_adam, self.worst(model))


def build(case, contest):
    size = {"widths": contest.widths} if contest.widths else {"tol": case.tol}
    return epsnet.approximate(case.formula, case.box, activation=contest.activation, **size)


def run(contest, cases, limit):
    """Return the contest's targets. A network that we fail to build is a loss, with ratio 0."""
    columns = "method", "units", "proved", "s", "peer depth", "sampled", "ratio"
    table = harness.Table([case.name for case in cases], contest.name, *columns)
    ratios = []
    for case in cases:
        ours = harness.attempt(limit, build, case, contest)
        if ours.failure:
            ratios.append(0)
            table.row(case.name, "", "", "", ours.failure, "", "", 0)
            continue
        result = ours.result
        units, proved = result.network.units, result.bound + result.rounding
        # Subnormal averages of dead units would slow the peer. epsnet needs subnormals to prove.
        torch.set_flush_denormal(True)
        depth, sampled = Peer(case, contest.activation).train(units, limit)
        torch.set_flush_denormal(False)
        ratios.append(sampled / proved)
        cells = f"{proved:.1e}", ours.shown(), depth, f"{sampled:.1e}", f"{ratios[-1]:,.1f}"
        table.row(case.name, result.method, units, *cells)
    mean = geometric_mean(ratios) if all(ratios) else 0
    print(f"Ours is lower on {sum(ratio > 1 for ratio in ratios)} of {len(cases)}.")
    print(f"The ratios have a median of {median(ratios):,.1f}, a geometric mean of {mean:,.1f}.\n")
    if not contest.target:
        return []
    target = f"{contest.name}: at least {contest.target} times lower"
    return [(target, f"{mean:,.1f}", mean >= contest.target)]


def main():
    chosen = harness.options(__doc__, "every fourth formula", (10, "each side on each formula"))
    contests = harness.select(CONTESTS, chosen.only)
    cases = FORMULAS[:: 4 if chosen.quick else 1]
    harness.describe_machine("torch")
    harness.warm_up()
    for contest in contests:
        if contest.widths:
            box = {"x": (0, 1), "y": (0, 1)}
            epsnet.approximate("x*y**2", box, widths=[3, 3], activation=contest.activation)
    Peer(cases[0], "relu").train(6, 0.1)
    harness.conclude([each for contest in contests for each in run(contest, cases, chosen.limit)])


if __name__ == "__main__":
    main()

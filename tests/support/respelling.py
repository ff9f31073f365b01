"""Seeded random formulas, each with another spelling that SymPy makes of it."""

import random
from typing import NamedTuple

import numpy as np
import sympy

WAYS = {
    "expand": sympy.expand,
    "angle sums": lambda f: sympy.expand_trig(f),
    "one fraction": sympy.together,
    "cancel": sympy.cancel,
    "factor": sympy.factor,
    "exponentials": lambda f: sympy.expand(f.rewrite([sympy.tanh, sympy.cosh], sympy.exp)),
}


class Pair(NamedTuple):
    name: str
    formulas: tuple[str, str]
    box: dict
    tol: float


def _random_formula(rng, names):
    def line():
        chosen = rng.sample(names, 2)
        return sum(rng.choice([1, 1, -1, 2]) * x for x in chosen) + rng.choice([0, 0, 1])

    def part():
        x, y = rng.sample(names, 2)
        return rng.choice(
            [
                lambda: line() ** rng.choice([2, 3]),
                lambda: line() * line(),
                lambda: x * line(),
                lambda: rng.choice([sympy.sin, sympy.cos])(line()),
                lambda: sympy.sin(x) * sympy.cos(y),
                lambda: sympy.exp(line() / 2),
                lambda: rng.choice([sympy.tanh, sympy.cosh])(line() / 2),
                lambda: 1 / (1 + sympy.exp(x - y)),
                lambda: sympy.log(1 + sympy.exp(x - y)),
                lambda: 1 / (1 + line() ** 2),
                lambda: x / (x + y + 5),
                lambda: sympy.sqrt(1 + line() ** 2),
            ]
        )()

    first, second, shape = part(), part(), rng.random()
    return first if shape < 0.3 else first + second if shape < 0.8 else first * rng.choice(names)


def random_pair(seed):
    """Both spellings have a value on the whole box. The tolerance is 0.3% of the range."""
    rng = random.Random(seed)
    while True:
        names = list(sympy.symbols("x y z")[: rng.choice([2, 2, 3])])
        formula, way = _random_formula(rng, names), rng.choice(sorted(WAYS))
        other = WAYS[way](formula)
        if str(other) != str(formula) and len(formula.free_symbols) > 1:
            break
    box = {str(x): rng.choice([(-1, 1), (0, 2), (-2, 1), (1, 3)]) for x in names}
    points = np.random.default_rng(0).uniform(*np.array(list(box.values())).T, (2000, len(box)))
    spread = np.ptp(sympy.lambdify(names, formula)(*points.T))
    texts = tuple(str(each).replace("E", "exp(1)") for each in (formula, other))
    return Pair(f"{seed}, {way}", texts, box, float(f"{3e-3 * spread:.2g}"))

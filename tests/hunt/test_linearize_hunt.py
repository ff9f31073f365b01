"""The hunt for a feasible point of a Pyomo model that its linearization cuts off.

Each model is built around a point, at which its constraints are as tight as floats allow. An exact
simplex method must then extend that point, with the same objective.
"""

import random
from fractions import Fraction

import oracle
import pytest
from exact_programs import ends, exact, extends, value_of

import epsnet
from epsnet.enclose.outward import enclose_rational

pytestmark = pytest.mark.extras


def random_model(rng):
    import pyomo.environ as pyo

    m, point = pyo.ConcreteModel(), {}
    m.x = pyo.Var(range(3))
    m.on = pyo.Var(domain=pyo.Binary)
    m.n = pyo.Var(domain=pyo.Integers, bounds=(-1, rng.choice([3, 40])))
    m.fixed = pyo.Var(initialize=0.7)
    m.fixed.fix()
    m.p = pyo.Param(initialize=0.3, mutable=True)
    m.free = pyo.Var()
    m.rules = pyo.ConstraintList()
    for x in m.x.values():
        lo = rng.choice([-1.3, -0.1, 0, 0.1, 0.7])
        x.bounds = lo, hi = lo, lo + rng.choice([0.3, 1, 2.1])
        inside = Fraction(lo) + Fraction(rng.randrange(7), 7) * (Fraction(hi) - Fraction(lo))
        point[x.name] = exact(rng.choice([lo, hi, inside, inside]))
    point |= {"on": exact(rng.randrange(2)), "n": exact(rng.randint(*m.n.bounds))}

    def linear():
        x, y = rng.sample(list(m.x.values()), 2)
        return rng.choice([x, x, x / m.p, x - 0.1, 0.1 * x + m.fixed * y, x - y + m.p, x + m.on])

    def term(depth=1):
        a, b = (term(0) if depth and rng.random() < 0.2 else linear() for _ in range(2))
        x = rng.choice(list(m.x.values()))
        return rng.choice(
            [
                *(a * b, a**2, a**3, abs(a), a / (b**2 + 0.7), 0.1 / (x + 1.4), x * abs(x)),
                *(m.on * a, (1 - m.on) * x**2, m.n * x, m.n**2 / 7, pyo.exp(m.p * m.on) * x),
                *(pyo.sin(a), pyo.exp(x), pyo.log(x + 1.4), pyo.sqrt(x - x.lb), (x + 2) ** m.x[0]),
                *(pyo.floor(x / m.p), pyo.ceil(m.n / 2), pyo.Expr_if(linear() <= 0, a, b + 1)),
                pyo.Expr_if(x > 0.1, pyo.log(x), m.p),
                pyo.Expr_if(m.n == 1, a, -a),
            ]
        )

    def body():
        return sum(rng.choice([1, -1, 0.1, -m.p / 7]) * term() for _ in range(rng.randint(1, 2)))

    m.shared = pyo.Expression(expr=term())
    for expr in (body() + m.shared, body(), linear() + m.n / 10):
        lo, hi = (enclose_rational(end)[i] for i, end in enumerate(ends(value_of(expr, point))))
        m.rules.add(rng.choice([(lo, expr, None), (None, expr, hi), (lo, expr, hi)]))
    # Its coefficient is no float, and it has no bounds.
    m.rules.add(m.free / m.p >= m.shared)
    point["free"] = exact(ends(value_of(m.shared, point))[1]) * exact(0.3)
    # Only a row gives these a value.
    gap = m.x[0] - m.x[1] + 4
    least = enclose_rational(ends(value_of(gap, point))[0])[0]
    m.rules.add(gap >= least)
    edge = rng.choice([0, pyo.sqrt(gap - least), m.x[0] / (gap - least + 0.1)])
    m.cost = pyo.Objective(expr=body() + edge - m.shared / 3 + 0.1, sense=rng.choice([1, -1]))
    return m, point


@pytest.mark.parametrize("seed", range(oracle.cases(24)))
def test_a_feasible_point_extends_with_its_objective(seed):
    model, point = random_model(random.Random(seed))
    linear = epsnet.linearize(model, accuracy=0.1)
    assert extends(linear, point, value_of(model.cost, point))

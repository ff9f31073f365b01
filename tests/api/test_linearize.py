"""Pyomo models as people write them, linearized and solved with HiGHS."""

import io
import math
from fractions import Fraction

import pytest
from exact_programs import exact, extends, linear_form, value_of

import epsnet

pytestmark = pytest.mark.extras


@pytest.fixture
def pyo():
    import pyomo.environ

    return pyomo.environ


@pytest.fixture
def m(pyo):
    model = pyo.ConcreteModel()
    model.x, model.y = pyo.Var(bounds=(1, 3)), pyo.Var(bounds=(-1, 2))
    model.on = pyo.Var(domain=pyo.Binary)
    model.rules = pyo.ConstraintList()
    return model


def optimum(linear):
    import pyomo.environ as pyo

    solver = pyo.SolverFactory("appsi_highs")
    solver.options.update(threads=1, mip_rel_gap=0)
    solver.solve(linear)
    return pyo.value(next(linear.component_data_objects(pyo.Objective, active=True)))


def added_integers(linear):
    return sum(column.is_integer() for column in linear.epsnet.column.values())


def allowed(model, expr, accuracy=1e-3, **point):
    """Return the least and the greatest value that the relaxation gives an expression there."""
    import pyomo.environ as pyo

    model.value = pyo.Var()
    model.definition = pyo.Constraint(expr=model.value == expr)
    linear = epsnet.linearize(model, accuracy)
    for name, value in point.items():
        linear.component(name).fix(value)
    linear.goal = pyo.Objective(expr=linear.value)
    least = optimum(linear)
    linear.goal.sense = pyo.maximize
    return least, optimum(linear)


def printed(model):
    model.pprint(text := io.StringIO())
    return text.getvalue()


def test_an_abstract_model_with_blocks_keeps_its_names_and_is_left_alone(pyo):
    abstract = pyo.AbstractModel()
    abstract.sites = pyo.RangeSet(3)
    abstract.gain = pyo.Param(abstract.sites, initialize={1: 1, 2: 2, 3: 2}, mutable=True)

    def site(block, i):
        block.spend = pyo.Var(domain=pyo.NonNegativeReals)
        block.sales = pyo.Expression(expr=block.model().gain[i] * pyo.sqrt(block.spend))

    abstract.site = pyo.Block(abstract.sites, rule=site)
    abstract.budget = pyo.Constraint(rule=lambda a: sum(a.site[:].spend) <= 9)
    abstract.total = pyo.Objective(rule=lambda a: sum(a.site[:].sales), sense=pyo.maximize)
    with pytest.raises(epsnet.InputError, match="create_instance"):
        epsnet.linearize(abstract)
    model = abstract.create_instance()
    model.unused = pyo.Constraint(expr=pyo.log(model.site[1].spend) >= 9)
    model.unused.deactivate()
    before = printed(model)
    linear = epsnet.linearize(model)
    assert printed(model) == before
    assert all(linear.find_component(x.name) is not None for x in model.component_objects())
    assert not linear.unused.active
    # By Cauchy and Schwarz the optimum is 3*3. Concave terms that are pushed up need no binary.
    assert 9 <= optimum(linear) <= 9 + 15e-4
    assert added_integers(linear) == 0
    solution = epsnet.copy_solution(linear, model)
    assert 8.998 <= solution.objective <= 9 + 1e-9 and solution.violation < 1e-9
    assert model.site[3].spend.value == pytest.approx(4, abs=0.3)


FUNCTIONS = "exp log log10 sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"


@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_each_intrinsic_function_is_enclosed_within_its_accuracy(pyo, m, name):
    shift, function = name == "acosh", getattr(math, name)
    lo, hi = allowed(m, getattr(pyo, name)(m.x / 4 + int(shift)), x=1.7)
    spread = abs(function(0.75 + shift) - function(0.25 + shift))
    true = function(0.425 + shift)
    assert true - 1e-3 * spread - 1e-7 <= lo <= true <= hi <= true + 1e-3 * spread + 1e-7


EXACT = {
    "binary": (lambda m, pyo: m.on * m.y, 0, -0.5),
    "complement": (lambda m, pyo: (1 - m.on) * (m.x + m.y) + m.on**2, 0, 1),
    "inside": (lambda m, pyo: m.x / (1 + m.on), 0, 0.75),
    "integer": (lambda m, pyo: m.n * m.x, 3, 7.5),
    "choice": (lambda m, pyo: pyo.log(m.n + 1), 8, math.log(6)),
    "floor": (lambda m, pyo: pyo.floor(m.x) + pyo.ceil(m.n / 4), 2, 3),
    "jump": (lambda m, pyo: pyo.Expr_if(m.x >= 2, m.y + 9, m.y), 1, -0.5),
    "range": (lambda m, pyo: pyo.Expr_if(pyo.inequality(1.25, m.x, 2), 9, m.y), 2, 9),
    "equal": (lambda m, pyo: pyo.Expr_if(m.n == 5, m.x, m.y), 9, 1.5),
}


@pytest.mark.parametrize("kind", EXACT)
def test_integers_and_switches_are_exact_and_cheap(pyo, m, kind):
    build, most_integers, true = EXACT[kind]
    m.n = pyo.Var(domain=pyo.Integers, bounds=(0, 7))
    ends = allowed(m, build(m, pyo), x=1.5, y=-0.5, on=1, n=5)
    assert ends == pytest.approx((true, true), abs=1e-6)
    assert added_integers(epsnet.linearize(m, 1e-3)) <= most_integers


def test_a_branch_needs_a_value_only_where_it_is_taken(pyo, m):
    lo, hi = allowed(m, pyo.Expr_if(m.y >= 1, pyo.log(m.y) + 5, 0), y=1.5)
    assert math.log(1.5) + 4.99 <= lo <= math.log(1.5) + 5 <= hi <= math.log(1.5) + 5.01


def test_terms_share_their_columns(pyo, m):
    m.rules.add(pyo.sin(m.x) * m.y == m.on / 2)
    alone = len(epsnet.linearize(m, 1e-2).epsnet.column)
    m.z = pyo.Var()
    m.rules.add(m.z == m.y * 3 * pyo.sin(m.x))
    assert len(epsnet.linearize(m, 1e-2).epsnet.column) == alone


def test_terms_of_one_variable_share_their_binaries(pyo, m):
    m.z = pyo.Var(range(3))
    m.rules.add(m.z[0] == pyo.sin(m.x))
    alone = added_integers(epsnet.linearize(m))
    m.rules.add(m.z[1] == pyo.log(m.x))
    m.rules.add(m.z[2] == m.x**3)
    assert added_integers(epsnet.linearize(m)) <= alone + 2


def test_bounds_come_from_the_constraints_and_are_rounded_outward(pyo, m):
    m.u, m.v = pyo.Var(), pyo.Var()
    m.rules.add(3 * m.u == m.x)
    m.rules.add(m.v**2 + m.u <= 2)
    m.cost = pyo.Objective(expr=m.u * m.v)
    linear = epsnet.linearize(m, 1e-2)
    assert 0.333 < linear.u.lb < Fraction(1, 3) and linear.u.ub == 1
    assert Fraction(5, 3) <= Fraction(linear.v.ub) ** 2 < 1.667
    assert m.u.bounds == (None, None)


def test_bounds_that_only_several_rows_imply(pyo, m):
    m.u, m.v = pyo.Var(), pyo.Var()
    m.rules.add((-1, 0.1 * m.u + 0.3 * m.v, 1))
    m.rules.add((-1, 0.7 * m.u - 0.3 * m.v, m.x.ub))
    m.cost = pyo.Objective(expr=m.u * m.v)
    linear, most = epsnet.linearize(m, 1e-2), 4 / (Fraction(0.1) + Fraction(0.7))
    assert most <= linear.u.ub < 5.001 and -2.501 < linear.u.lb <= -most / 2


def test_a_pole_that_a_constraint_keeps_away(pyo, m):
    m.rules.add(m.x - m.y >= 0.5)
    lo, hi = allowed(m, m.x / (m.x - m.y), x=2, y=1)
    assert 1.98 <= lo <= 2 <= hi <= 2.02


def test_a_log_mean_whose_differences_a_constraint_keeps_positive(pyo, m):
    m.rules.add(m.x - m.y >= 0.5)
    hot, cold = m.x - m.y, 4 - m.x
    lo, hi = allowed(m, (hot - cold) / pyo.log(hot / cold), 1e-2, x=2, y=0)
    assert 1.97 <= lo <= 2 <= hi <= 2.03


def test_a_term_that_has_a_value_only_where_two_rows_hold(pyo, m):
    m.rules.add(m.x - m.y >= 1)
    m.rules.add(m.x + m.y >= 1)
    lo, hi = allowed(m, pyo.log(m.x**2 - m.y**2), 1e-2, x=2, y=1)
    assert math.log(3) - 0.025 <= lo <= math.log(3) <= hi <= math.log(3) + 0.025


def test_a_power_whose_base_may_be_zero(pyo, m):
    m.share = pyo.Var(bounds=(0, 1))
    lo, hi = allowed(m, m.share**m.x, 1e-2, share=0, x=2)
    assert -0.01 <= lo <= 0 <= hi <= 0.01


def test_a_deep_expression_needs_named_parts(pyo, m):
    m.stock, unnamed = pyo.Expression(range(400)), m.y
    for day in range(400):
        m.stock[day] = (m.stock[day - 1] if day else m.y) / 2 + m.on
        unnamed = 0.5 * (unnamed + m.on * m.y)
    m.cost = pyo.Objective(expr=m.stock[399] - 3 * m.on * m.x)
    assert optimum(epsnet.linearize(m)) == pytest.approx(-7)
    m.deep = pyo.Constraint(expr=unnamed <= 1)
    with pytest.raises(epsnet.InputError, match="deep is nested over"):
        epsnet.linearize(m)


def test_a_tie_that_only_rounding_breaks_is_kept(pyo, m):
    m.n = pyo.Var(domain=pyo.NonNegativeIntegers)
    m.rules.add(0.1 * m.n <= 0.3)
    m.cost = pyo.Objective(expr=-(m.n**2))
    assert optimum(epsnet.linearize(m)) == pytest.approx(-9)


def test_constants_are_not_folded_in_floats(pyo, m):
    m.p, m.free = pyo.Param(initialize=0.1, mutable=True), pyo.Var()
    m.rules.add(m.free / m.p <= m.p * m.p * m.on * m.x + m.p / 3)
    m.cost = pyo.Objective(expr=m.on * m.x / 3 * m.p + m.p / 7)
    point = {"on": exact(1), "x": exact(3)}
    point["free"] = exact(0.1) * value_of(m.rules[1].expr.args[1], point)
    linear, cost = epsnet.linearize(m), value_of(m.cost, point)
    assert linear_form(linear.rules[1].body)["free"] == 1 / exact(0.1)
    assert extends(linear, point, cost)
    assert not extends(linear, point, cost + exact(1e-15))
    assert not extends(linear, point | {"free": point["free"] + exact(1e-15)}, cost)


def test_limits_and_constraints_give_a_term_its_value(pyo, m):
    m.a, m.b = pyo.Var(bounds=(0, 1)), pyo.Var(bounds=(0, 1))
    m.rules.add(m.a + m.b <= 1)
    m.cost = pyo.Objective(expr=sum(z * pyo.log(z) for z in (m.a, m.b, 1 - m.a - m.b)))
    assert -math.log(3) - 2e-3 <= optimum(epsnet.linearize(m, 1e-3)) <= -math.log(3)
    m.rules.add(m.a**2 + m.y**2 <= 1)
    m.cost.set_value(-m.y - pyo.sqrt(1 - m.a**2 - m.y**2))
    assert -math.sqrt(2) - 0.01 <= optimum(epsnet.linearize(m, 1e-3)) <= -math.sqrt(2)


def test_an_infeasible_model_stays_infeasible(pyo, m):
    m.rules.add(m.x**2 <= 0.5)
    assert not extends(epsnet.linearize(m, 0.1), {})


def test_a_variable_that_the_rows_pin_down(pyo, m):
    m.rules.add(3 * m.x == 4)
    m.rules.add(m.y == 0.5)
    m.cost = pyo.Objective(expr=pyo.exp(m.x) * m.y + pyo.sin(m.y))
    assert optimum(epsnet.linearize(m)) == pytest.approx(math.exp(4 / 3) / 2 + math.sin(0.5))


def test_a_solution_keeps_a_variable_that_only_its_tightened_bounds_hold(pyo, m):
    m.n = pyo.Var(domain=pyo.NonNegativeIntegers)
    m.rules.add(m.n**2 == 4)
    m.rules.add(pyo.exp(m.y) == 2)
    m.cost = pyo.Objective(expr=m.x**2)
    optimum(linear := epsnet.linearize(m, 0.1))
    assert epsnet.copy_solution(linear, m).violation < 1e-9


def test_an_irrational_factor_of_a_long_sum(pyo, m):
    m.rate = pyo.Param(initialize=0.1, mutable=True)
    m.sold = pyo.Var(range(300), bounds=(1, 2))
    m.spare = pyo.Var(range(300), domain=pyo.NonNegativeReals)
    m.rules.add(pyo.exp(-m.rate) * sum(m.spare.values()) >= 1)
    m.cost = pyo.Objective(expr=(m.on - 1) * sum(m.sold.values()) * pyo.exp(-m.rate))
    assert optimum(epsnet.linearize(m)) == pytest.approx(-600 * math.exp(-0.1))


def test_zero_over_zero_means_its_limit_for_an_integer_too(pyo, m):
    m.n = pyo.Var(domain=pyo.Integers, bounds=(0, 3))
    least, most = allowed(m, pyo.sin(2 * m.n) / m.n, 0.01, n=0)
    assert 1.97 <= least <= 2 + 1e-9 and 2 - 1e-9 <= most <= 2.03


def test_a_branch_that_a_parameter_rules_out_may_divide_by_it(pyo, m):
    m.p = pyo.Param(initialize=0, mutable=True)
    m.cost = pyo.Objective(expr=pyo.Expr_if(m.p >= 1, m.x / m.p, m.x + 1))
    assert optimum(epsnet.linearize(m)) == 2


@pytest.mark.parametrize("is_small", [True, False])
def test_a_solver_sees_terms_of_any_size(pyo, m, is_small):
    m.T = pyo.Var(bounds=(300, 400))
    term = pyo.exp(-13700 / m.T) if is_small else m.T**5
    factor = 1e17 if is_small else 1e-11
    point = {"T": exact(380), "on": exact(1), "x": exact(1), "y": exact(0)}
    value = value_of(expr := factor * term * m.on, point)
    least, most = allowed(m, expr, T=380, on=1)
    assert float(value) - 0.2 <= least <= float(value) + 1e-6
    assert float(value) - 1e-6 <= most <= float(value) + 0.2
    m.definition.deactivate()
    m.cost = pyo.Objective(expr=expr)
    assert extends(epsnet.linearize(m, 0.1), point, value)


def test_a_linear_model_is_copied_as_it_is(pyo, m):
    m.rules.add((0, m.x / 3 + m.y, math.inf))
    m.rules.add(pyo.Constraint.Feasible)
    m.choice = pyo.Var(range(2), bounds=(0, 1))
    m.either = pyo.SOSConstraint(var=m.choice, sos=1)
    linear = epsnet.linearize(m)
    linear.del_component("epsnet")
    assert printed(linear) == printed(m)


REFUSED = {
    r"^flow\[2\] has no upper bound.* of cost": lambda m, pyo: m.flow[2] * m.x,
    r"^flow\[1\] has no upper bound": lambda m, pyo: pyo.exp(m.flow[1] + m.x),
    r"^flow\[2\] has no upper bound.*on": lambda m, pyo: m.flow[2] * m.on,
    r"^log\(y\) in cost cannot be enclosed for y from -1 to 2": lambda m, pyo: pyo.log(m.y),
    r"in cost .* sqrt\(y\) is undefined": lambda m, pyo: m.x * pyo.sqrt(m.y),
    r"in cost cannot be enclosed.*pole": lambda m, pyo: m.x / m.y,
    r"in cost .* has a pole at on = 0": lambda m, pyo: m.x / m.on,
    r"cost.*no finite value": lambda m, pyo: m.x * pyo.log(m.on),
    r"cost cannot be linearized.*divides by zero": lambda m, pyo: (
        m.x * ((m.p - 0.1) / pyo.log(m.p / 0.1))
    ),
    r"cost raises y to a power.*not exactly whole": lambda m, pyo: m.y ** (1 / m.p),
    r"cost.*Rounding decides.*floor": lambda m, pyo: m.x * pyo.floor(1 / m.p),
    r"cost.*Rounding decides.*<=": lambda m, pyo: pyo.Expr_if(10 * m.p <= 1, m.x**2, 0),
    r"cost needs a coefficient above": lambda m, pyo: 1e300 * (1 + m.on) ** 600,
    r"cost raises y to a power that varies": lambda m, pyo: m.y**m.x,
    r"cost cannot be linearized.*external function": lambda m, pyo: m.outside(m.x),
    r"cost cannot be linearized.*value of blank is None": lambda m, pyo: m.blank * m.x**2,
    r"stranger is not part of the model": lambda m, pyo: m.others[0].stranger * m.x,
}


@pytest.mark.parametrize("message", REFUSED, ids=range(len(REFUSED)))
def test_a_refusal_names_its_cause(pyo, m, message):
    m.flow, m.blank = pyo.Var([1, 2], domain=pyo.NonNegativeReals), pyo.Var()
    m.blank.fix()
    m.p = pyo.Param(initialize=0.1, mutable=True)
    m.outside = pyo.ExternalFunction(lambda x: x)
    m.others = [pyo.ConcreteModel()]
    m.others[0].stranger = pyo.Var(bounds=(0, 1))
    m.cost = pyo.Objective(expr=REFUSED[message](m, pyo))
    with pytest.raises(epsnet.InputError, match=message):
        epsnet.linearize(m, 1e-2)


def test_disjunctions_and_logic_are_refused_until_they_are_transformed(pyo, m):
    from pyomo.gdp import Disjunction

    m.cost = pyo.Objective(expr=(m.x - 2) ** 2)
    m.truth = pyo.BooleanVar()
    m.logic = pyo.LogicalConstraint(expr=m.truth)
    with pytest.raises(epsnet.InputError, match="logic is a LogicalConstraint"):
        epsnet.linearize(m)
    m.logic.deactivate()
    m.either = Disjunction(expr=[[m.x**2 <= 2.25], [m.x >= 2.75]])
    with pytest.raises(epsnet.InputError, match="either.* is a Disjunct.*gdp.bigm"):
        epsnet.linearize(m)
    pyo.TransformationFactory("gdp.bigm").apply_to(m)
    linear = epsnet.linearize(m, 1e-3)
    assert 0.24 <= optimum(linear) <= 0.25 + 1e-9
    assert epsnet.copy_solution(linear, m).violation < 0.01
    assert m.either.disjuncts[0].binary_indicator_var.value == 1


@pytest.mark.parametrize("accuracy", [0, 1, -1e-3, math.nan, "fine", None, True])
def test_a_bad_accuracy_is_refused(m, accuracy):
    with pytest.raises(epsnet.InputError, match="accuracy"):
        epsnet.linearize(m, accuracy)


def test_a_solution_reports_what_it_misses(pyo, m):
    m.curve = pyo.Constraint(expr=m.y == pyo.log(m.x))
    m.cost = pyo.Objective(expr=m.x / 2 - m.y)
    linear = epsnet.linearize(m, 0.05)
    with pytest.raises(epsnet.InputError, match="Solve it first"):
        epsnet.copy_solution(linear, m)
    optimum(linear)
    with pytest.raises(epsnet.InputError, match="no variable epsnet.column"):
        epsnet.copy_solution(m, linear)
    solution = epsnet.copy_solution(linear, m)
    assert epsnet.copy_solution(linear, m) == solution
    assert solution.objective == m.x.value / 2 - m.y.value
    assert solution.violations == {"curve": abs(m.y.value - math.log(m.x.value))}
    assert 0 < solution.violation <= 0.05 * math.log(3) and "in curve" in str(solution)

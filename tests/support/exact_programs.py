"""Pyomo models judged in exact arithmetic, by code that shares nothing with the reader."""

import math
import operator
from fractions import Fraction

from flint import arb, ctx, fmpq

_OPERATIONS = {"prod": operator.mul, "mon": operator.mul, "div": operator.truediv}
_OPERATIONS |= {"neg": operator.neg, "abs": abs, "sum": lambda *args: sum(args)}


def exact(number):
    return fmpq(*number.as_integer_ratio())


def ends(value):
    """Return the two ends of a fraction or a ball, as fractions."""
    with ctx.workprec(200):
        pair = (
            (value.lower().fmpq(), value.upper().fmpq()) if isinstance(value, arb) else [value] * 2
        )
    return tuple(Fraction(int(end.p), int(end.q)) for end in pair)


def value_of(expr, point):
    """Evaluate as written: a fraction if the operations allow it, and otherwise a ball."""
    with ctx.workprec(200):
        return _value(expr, point)


def _value(expr, point):
    if not hasattr(expr, "is_expression_type"):
        return exact(expr)
    if not expr.is_expression_type():
        return point[expr.name] if expr.is_variable_type() and not expr.fixed else exact(expr.value)
    if expr.is_named_expression_type():
        return _value(expr.expr, point)
    name = expr.getname()
    if name == "Expr_if":
        test, sides = expr.args[0], [_value(side, point) for side in expr.args[0].args]
        holds = {"==": operator.eq, True: operator.lt, False: operator.le}
        return _value(expr.args[1 if holds[getattr(test, "strict", "==")](*sides) else 2], point)
    args = [_value(arg, point) for arg in expr.args]
    if name == "pow":
        base, power = args
        return (
            base ** int(power) if isinstance(power, fmpq) and power.q == 1 else arb(base) ** power
        )
    if name in _OPERATIONS:
        return _OPERATIONS[name](*args)
    if name in ("floor", "ceil"):
        (whole,) = {getattr(math, name)(end) for end in ends(args[0])}
        return fmpq(whole)
    return arb(args[0]).log() / arb(10).log() if name == "log10" else getattr(arb(args[0]), name)()


def linear_form(expr):
    """Return each variable's coefficient, with the offset under None. Fails if it is not linear."""
    if not hasattr(expr, "is_fixed") or expr.is_fixed():
        return {None: value_of(expr, {})}
    if expr.is_variable_type():
        return {expr.name: fmpq(1)}
    if expr.is_named_expression_type():
        return linear_form(expr.expr)
    name, args = expr.getname(), [linear_form(arg) for arg in expr.args]
    if name == "sum":
        total = {}
        for form in args:
            _add(total, form, 1)
        return total
    if name == "neg":
        return _add({}, args[0], -1)
    form, factor = args if args[1].keys() <= {None} else args[::-1]
    assert factor.keys() <= {None} and (name in ("prod", "mon") or factor is args[1])
    return _add({}, form, factor[None] ** {"prod": 1, "mon": 1, "div": -1}[name])


def _add(total, form, factor):
    for key, share in form.items():
        total[key] = total.get(key, 0) + factor * share
        if not total[key] and key is not None:
            del total[key]
    return total


def extends(linear, point, objective=None):
    """Whether a linear model has a feasible point with these values, and that objective."""
    import pyomo.environ as pyo

    limits, whole, rows = {}, [], {}
    for variable in linear.component_data_objects(pyo.Var):
        lo, hi = (None if end is None else exact(end) for end in variable.bounds)
        limits[variable.name] = lo, hi
        whole += [variable.name] * variable.is_integer()
        if (value := point.get(variable.name)) is not None:
            if (lo is not None and value < lo) or (hi is not None and value > hi):
                return False
            limits[variable.name] = value, value
    stated = [
        (row.body, *(None if end is None else value_of(end, {}) for end in (row.lower, row.upper)))
        for row in linear.component_data_objects(pyo.Constraint, active=True)
    ]
    if objective is not None:
        (goal,) = linear.component_data_objects(pyo.Objective, active=True)
        stated.append((goal.expr, *map(exact, ends(objective))))
    for number, (body, *sides) in enumerate(stated):
        form = linear_form(body)
        offset = form.pop(None, 0) + sum(
            form.pop(name) * point[name] for name in form.keys() & point
        )
        rows[f"~{number}"] = form
        limits[f"~{number}"] = tuple(None if side is None else side - offset for side in sides)
    return _search(rows, limits, whole)


def _search(rows, limits, whole):
    """Branch on the integers. All branches share one tableau."""
    values, waiting = dict.fromkeys(limits, fmpq(0)), [limits]
    while waiting:
        limits = waiting.pop()
        if _simplex(rows, limits, values):
            name = next((name for name in whole if values[name].q != 1), None)
            if name is None:
                return True
            (lo, hi), below = limits[name], fmpq(values[name].floor())
            waiting += [limits | {name: (lo, below)}, limits | {name: (below + 1, hi)}]
    return False


def _simplex(rows, limits, values):
    """Dutertre and de Moura's test of feasibility, with Bland's rule."""

    def inside(name):
        (lo, hi), value = limits[name], values[name]
        return (
            lo if lo is not None and value < lo else hi if hi is not None and value > hi else value
        )

    if any(lo is not None and hi is not None and lo > hi for lo, hi in limits.values()):
        return False
    values |= {name: inside(name) for name in limits if name not in rows}
    for name, form in rows.items():
        values[name] = sum((share * values[other] for other, share in form.items()), fmpq(0))
    while broken := min((name for name in rows if inside(name) != values[name]), default=None):
        gap, form = inside(broken) - values[broken], rows[broken]
        free = [
            x
            for x, q in form.items()
            if limits[x][q * gap > 0] is None or limits[x][q * gap > 0] != values[x]
        ]
        if not free:
            return False
        entering = min(free)
        share = rows.pop(broken).pop(entering)
        solved = _add({broken: 1 / share}, form, -1 / share)
        values[broken] += gap
        values[entering] += gap / share
        for name, other in rows.items():
            if entering in other:
                values[name] += other[entering] * gap / share
                _add(other, solved, other.pop(entering))
        rows[entering] = solved
    return True

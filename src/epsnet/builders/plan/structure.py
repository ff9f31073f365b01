"""Seeing a rewritten formula as sums of functions of one wire."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from epsnet.certificate.rules import Rewrite
from epsnet.errors import OutOfReachError
from epsnet.formula import algebra
from epsnet.formula.expression import ONE, ZERO, Expr, Rational, constant, fold, node, walk


class Form(NamedTuple):
    """offset + the sum of coefficient * item. An item is an input or a function of one root."""

    offset: Expr
    terms: list[tuple[Expr, Expr]]
    #: The layers of blocks that it takes.
    level: int


@lru_cache(maxsize=1 << 12)
def times(a: Expr, b: Expr) -> Expr:
    # `multiply` would keep a very long coefficient as a factor, which is another normal form.
    return algebra.add([(b, a.data[0])]) if a.op == "const" else algebra.multiply([(a, 1), (b, 1)])


def _split(term: Expr) -> tuple[Expr, Expr]:
    """Take out a constant factor, unless it is a number that was too long to be a coefficient."""
    factor, rest = algebra.split_constant(term)
    return (ONE, term) if factor.op == "const" else (factor, rest)


@lru_cache(maxsize=1 << 12)
def _standard(expr: Expr) -> tuple[Expr, Expr, Expr]:
    """Write a sum as lead * core + offset, so that its multiples and shifts share one core."""
    offset, terms = algebra.terms_of(expr)
    fixed = algebra.add([term for term in terms if not term[0].variables], offset)
    varying = algebra.add([(expr, 1), (fixed, -1)])
    parts = [(*_split(term), share) for term, share in terms if term.variables]
    factor, _, share = min(parts, key=lambda part: part[1].rank)
    lead = algebra.add([(factor, share)])
    core = algebra.multiply([(varying, 1), (lead, -1)])
    if times(lead, core) is not varying:
        lead, core = constant(share), algebra.multiply([(varying, 1), (constant(share), -1)])
    return lead, core, fixed


@lru_cache(maxsize=1 << 12)
def wire_of(expr: Expr, cuts: tuple[Expr, ...] = ()) -> Expr | None:
    """As `Structure.root`, before rewriting: any node that joins wires is a new one."""

    def visit(part: Expr, below: list[Expr | None]) -> Expr | None:
        wires = set(below) - {None}
        if part.op == "var" or len(wires) > 1 or part in cuts:
            return _standard(part)[1] if part.op == "sum" else part
        return next(iter(wires), None)

    return fold([expr], visit)[0]


class Structure:
    """Finds each formula's root: the input, or the sum of roots, that it is a function of."""

    def __init__(self) -> None:
        self._roots: dict[Expr, Expr | None] = {}
        #: The sums over several roots, each as (lead, core, offset). The core is its root.
        self.joints: dict[Expr, tuple[Expr, Expr, Expr]] = {}
        self.forms: dict[Expr, Form] = {}
        #: Sums such as sin(x + y) + 2*x + 2*y, each as a function of its root and a multiple of it.
        self._spread: dict[Expr, tuple[Expr, Rational]] = {}
        self._gathered: dict[Expr, Form] = {}
        #: Every rewrite that would serve for a product, by its factors' roots.
        self.rewrites: dict[tuple[Expr | None, ...], list[Rewrite]] = {}
        #: Nodes that are roots though they have only one, each with its argument as in `joints`.
        self._cuts: dict[Expr, tuple[Expr, Expr, Expr]] = {}

    def cut(self, expr: Expr) -> None:
        """Make a function of one argument a wire of its own, and that argument too."""
        if expr not in self._cuts and expr.op == "abs":
            self._cuts[expr] = _standard(expr.args[0])
            if (core := self._cuts[expr][1]) not in self.forms:
                self.forms[core] = self.form(core)
            self._roots[expr] = expr
            self.forms[expr] = Form(ZERO, [(expr, ONE)], self.forms[core].level + 1)

    def source(self, item: Expr) -> Expr | None:
        """The root that an item is a block of."""
        return self._cuts[item][1] if item in self._cuts else self.root(item)

    def root(self, expr: Expr) -> Expr | None:
        if expr not in self._roots:
            fold([expr], self._find_root, self._roots)
        return self._roots[expr]

    def _find_root(self, expr: Expr, below: list[Expr | None]) -> Expr | None:
        roots = [root for root in dict.fromkeys(below) if root is not None]
        if expr.op == "var":
            self.forms[expr] = Form(ZERO, [(expr, ONE)], 0)
            return expr
        if len(roots) < 2:
            return roots[0] if roots else None
        if expr.op != "sum":
            # Another spelling of a branch's parts can part what was one wire.
            raise OutOfReachError("The formula joins its variables in a way that no rule undoes.")
        terms = list(zip(algebra.terms_of(expr)[1], below, strict=True))
        for root in (root for root in roots if root.op == "sum"):
            others = algebra.add(term for term, own in terms if own not in (root, None))
            if share := algebra.ratio(others, root):
                self._spread[expr] = algebra.add([(expr, 1), (others, -1)]), share
                return root
        self.joints[expr] = _standard(expr)
        core = self.joints[expr][1]
        if core not in self.forms:
            self.forms[core] = self.form(core)
        return core

    def level(self, item: Expr) -> int:
        root = self.source(item)
        return 0 if root is None or item.op == "var" else self.forms[root].level + 1

    def form(self, expr: Expr) -> Form:
        """Gather the terms with a common root into one item, since one block computes them all."""
        if expr not in self._gathered:
            self._gathered[expr] = self._gather(expr)
        return self._gathered[expr]._replace(terms=list(self._gathered[expr].terms))

    def _gather(self, expr: Expr) -> Form:
        offset, terms = algebra.terms_of(expr)
        groups: dict[Expr | None, list[tuple[Expr, Rational]]] = {}
        for term, share in terms:
            groups.setdefault(self.root(term), []).append((term, share))
        fixed = algebra.add(groups.pop(None, []), offset)
        items = []
        for root, group in groups.items():
            parts = [(*_split(term), share) for term, share in group]
            if all(rest is root for _, rest, _ in parts):
                items += [(rest, algebra.add([(factor, share)])) for factor, rest, share in parts]
            else:
                lead, core, _ = _standard(algebra.add(group))
                items.append((core, lead))
        return Form(fixed, items, max((self.level(item) for item, _ in items), default=0))

    def in_terms_of(self, item: Expr, root_value: Expr) -> Expr:
        """Write an item as a function of its root, which `root_value` stands for.

        The nodes above the root are copied unsimplified, so that putting the root back gives
        the item itself and not merely an equal formula.
        """
        copies: dict[Expr, Expr] = {}
        joints = {item.args[0]: self._cuts[item]} if item in self._cuts else self.joints
        root = self.source(item)

        def is_leaf(expr: Expr) -> bool:
            return expr in joints or expr is root or expr in self._spread or not expr.variables

        for expr in walk([item], is_leaf):
            if expr in joints:
                lead, _, offset = joints[expr]
                copies[expr] = algebra.add([(times(lead, root_value), 1), (offset, 1)])
            elif expr in self._spread:
                rest, share = self._spread[expr]
                copies[expr] = node(
                    "sum", [self.in_terms_of(rest, root_value), root_value], [0, 1, share]
                )
            elif is_leaf(expr):
                copies[expr] = root_value if expr.variables else expr
            else:
                copies[expr] = node(expr.op, [copies[arg] for arg in expr.args], expr.data)
        return copies[item]

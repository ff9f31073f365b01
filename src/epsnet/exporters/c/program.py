"""A program as C99. A saved proof is about this very code, so what is written may never change."""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from epsnet.certificate.programs.codes import check_program, region_starts
from epsnet.certificate.programs.steps import Lookup, Program, Read, Sum, Term
from epsnet.exporters.c.text import CFile

#: The narrowest type is taken, with its size in bytes.
_TYPES = {"uint8_t": 1, "int8_t": 1, "uint16_t": 2, "int16_t": 2, "int32_t": 4}


class Code(NamedTuple):
    """The two files, without the comments at their heads."""

    source: str
    header: str
    #: The bytes of all the tables.
    data: int


def _type_for(numbers: list[int]) -> str:
    infos = {name: np.iinfo(name.removesuffix("_t")) for name in _TYPES}
    return next(name for name, x in infos.items() if x.min <= min(numbers) <= max(numbers) <= x.max)


def _plus(number: int) -> str:
    return f" {'-' if number < 0 else '+'} {abs(number)}" if number else ""


def _product(a: str, b: str, shift: int, is_wide: bool) -> str:
    if is_wide:
        return f"(int32_t)(((int64_t){a} * {b}) >> {shift})"
    return f"(({a} * {b}) >> {shift})" if shift else f"{a} * {b}"


def _term(term: Term) -> str:
    source = f"(w{term.source} >> {term.before})" if term.before else f"w{term.source}"
    if term.factor == 1 and not term.after:
        return source
    return _product(source, str(term.factor), term.after, term.is_wide)


class _Writer:
    def __init__(self, program: Program, name: str) -> None:
        self.program, self.name, self._codes = program, name, check_program(program)
        self.file = CFile(name, np.dtype(program.arithmetic), is_header=False)
        self.kind = "int32_t" if program.is_integer else self.file.real
        self.tables: list[str] = []
        self.data = 0

    def _table(self, label: str, numbers: list[int] | list[float], is_real: bool = False) -> str:
        if is_real:
            self.tables.append(self.file.reals(label, np.array(numbers, float)))
            self.data += len(numbers) * self.file.dtype.itemsize
        else:
            kind = _type_for(list(map(int, numbers)))
            self.tables.append(self.file.array(kind, label, map(str, numbers)))
            self.data += len(numbers) * _TYPES[kind]
        return f"{self.name}_{label}"

    def lines(self, wire: int, step: Read | Sum | Lookup) -> list[str]:
        is_integer, own = self.program.is_integer, f"{self.kind} w{wire}"
        if isinstance(step, Lookup):
            body = self._look_up(wire, step) if is_integer else self._look_up_floats(wire, step)
            return [f"{own};", "{", *(f"    {line}" for line in body), "}"]
        if isinstance(step, Read):
            x, first, last = f"x[{wire - self.program.inputs}]", step.first, step.last
            value = f"{x} < {first} ? {first} : {x} > {last} ? {last} : {x}" if is_integer else x
        elif is_integer:
            value = (" + ".join(map(_term, step.terms)) or "0") + _plus(int(step.constant))
        else:
            terms = [f"{self.file.number(x.factor)} * w{x.source}" for x in step.terms]
            value = " + ".join(
                terms + [self.file.number(step.constant)] * bool(step.constant or not terms)
            )
        return [f"const {own} = {value};"]

    def _region(self, wire: int, step: Lookup, at: str, starts: str) -> tuple[list[str], str]:
        """Return the lines that find region r, and its first piece."""
        firsts = list(accumulate((count for _, count in step.regions[:-1]), initial=0))
        lines = [f"int r = {len(firsts) - 1};", f"while ({at} < {starts}[r])", "    r--;"]
        return lines, f"{self._table(f'firsts{wire}', firsts)}[r] + "

    def _look_up(self, wire: int, step: Lookup) -> list[str]:
        (lo, hi), ends = self._codes[step.source], region_starts(step)
        lines = [f"int32_t t = w{step.source};"]
        lines += [f"if (t < {step.first})", f"    t = {step.first};"] * (lo < step.first)
        lines += [f"if (t > {step.last})", f"    t = {step.last};"] * (hi > step.last)
        lifted = f"t * {1 << step.lift}" if step.lift else "t"
        lines.append(f"uint32_t u = (uint32_t)({lifted}{_plus(-int(step.start))});")
        size, first = str(step.regions[0][0]), ""
        if len(step.regions) > 1:
            starts = self._table(f"starts{wire}", [int(end - ends[0]) for end in ends[:-1]])
            found, first = self._region(wire, step, "u", f"(uint32_t){starts}")
            sizes = self._table(f"steps{wire}", [exponent for exponent, _ in step.regions])
            lines += [*found, f"u -= (uint32_t){starts}[r];", f"const int s = {sizes}[r];"]
            size = "s"
        # The very end is the start of one more piece, which is level.
        padding = int(step.last) << step.lift == ends[-1]
        values, offset = [*map(int, step.values), *map(int, step.values[-1:] * padding)], 0
        if _TYPES[_type_for([0, max(values) - min(values)])] < _TYPES[_type_for(values)]:
            offset = min(values)
        table = self._table(f"values{wire}", [value - offset for value in values])
        lines += [
            f"const uint32_t i = {first}(u >> {size});",
            f"const int32_t f = (int32_t)((uint32_t)(u << (32 - {size})) >> {32 - step.bits});",
            f"const int32_t value = {table}[i];",
            f"int32_t rise = (int32_t){table}[i + 1] - value;",
        ]
        if step.bulges:
            bulges = self._table(f"bulges{wire}", [*map(int, step.bulges), *[0] * padding])
            rest = f"({1 << step.bits} - f)"
            lines.append(
                f"rise += {_product(f'(int32_t){bulges}[i]', rest, step.bits, step.is_wide)};"
            )
        return [
            *lines,
            f"w{wire} = value{_plus(offset)} + {_product('rise', 'f', step.bits, step.is_wide)};",
        ]

    def _look_up_floats(self, wire: int, step: Lookup) -> list[str]:
        number, real, t = self.file.number, self.kind, f"w{step.source}"
        first, last = number(step.first), number(step.last)
        # Written so that NaN is clamped too, and no index is out of range.
        lines = [f"const {real} t = {t} > {last} ? {last} : {t} > {first} ? {t} : {first};"]
        starts, scales = [*map(float, region_starts(step)[:-1])], [2.0**-x for x, _ in step.regions]
        start, scale, offset = number(starts[0]), number(scales[0]), ""
        if len(starts) > 1:
            table = self._table(f"starts{wire}", starts, True)
            found, offset = self._region(wire, step, "t", table)
            start, scale = f"{table}[r]", f"{self._table(f'scales{wire}', scales, True)}[r]"
            lines += found
        values = self._table(f"values{wire}", [*step.values, step.values[-1]], True)
        rise = f"{values}[i + 1] - {values}[i]"
        if step.bulges:
            rise = (
                f"({rise}) + {self._table(f'bulges{wire}', [*step.bulges, 0.0], True)}[i] * (1 - f)"
            )
        return [
            *lines,
            f"const {real} u = (t - {start}) * {scale};",
            f"const int whole = (int)u, i = {offset}whole;",
            f"const {real} f = u - ({real})whole;",
            f"w{wire} = {values}[i] + f * ({rise});",
        ]


def _unread(program: Program) -> list[int]:
    read = set(program.outputs)
    for step in program.steps:
        read |= {term.source for term in step.terms} if isinstance(step, Sum) else set()
        read |= {step.source} if isinstance(step, Lookup) else set()
    return [
        wire
        for wire in range(program.inputs, program.inputs + len(program.steps))
        if wire not in read
    ]


def write_code(program: Program, name: str) -> Code:
    """The source stands alone. The header is for those who call it."""
    writer = _Writer(program, name)
    body = [
        line for item in enumerate(program.steps, program.inputs) for line in writer.lines(*item)
    ]
    body += [f"(void)w{wire};" for wire in _unread(program)]
    body += [f"y[{index}] = w{wire};" for index, wire in enumerate(program.outputs)]
    signature = f"void {name}(const {writer.kind} *x, {writer.kind} *y)"
    opening = ["#include <stdint.h>"]
    macros = [
        f"#define {name}_INPUTS {program.inputs}",
        f"#define {name}_OUTPUTS {len(program.outputs)}",
    ]
    if program.is_integer:
        label = f"{name}_needs_shifts_that_round_down"
        opening.append(
            f"typedef char {label}[((int32_t)-3 >> 1) + ((int64_t)-3 >> 1) == -4 ? 1 : -1];"
        )
        for role, wires in (
            ("INPUT", range(program.inputs, 2 * program.inputs)),
            ("OUTPUT", program.outputs),
        ):
            macros += [
                f"#define {name}_{role}_SHIFT_{i} ({program.shift_of(x)})"
                for i, x in enumerate(wires)
            ]
    else:
        opening.append(writer.file.demands())
    function = "\n".join(
        [f"{signature};", "", signature, "{", *(f"    {line}" for line in body), "}"]
    )
    header = [f"#ifndef EPSNET_{name}_H\n#define EPSNET_{name}_H", opening[0], "\n".join(macros)]
    header += ['#ifdef __cplusplus\nextern "C"\n#endif\n' + f"{signature};", "#endif"]
    source = ["\n".join(opening), *writer.tables, function]
    return Code("\n\n".join(source) + "\n", "\n\n".join(header) + "\n", writer.data)

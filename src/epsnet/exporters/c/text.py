"""Numbers, comments and the frame of a file in C99."""

from __future__ import annotations

import hashlib
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from epsnet.exporters.c.naming import function_name

_WIDTH = 100


@dataclass(frozen=True)
class CFile:
    """A file with one public function, `void name(const T *x, T *y)`."""

    name: str
    dtype: np.dtype[Any]
    #: A header may be included in many sources, so its function is static.
    is_header: bool

    @classmethod
    def at(cls, path: str, dtype: np.dtype[Any]) -> CFile:
        return cls(function_name(path), dtype, Path(path).suffix.lower() == ".h")

    @property
    def real(self) -> str:
        return "float" if self.dtype == np.float32 else "double"

    @property
    def suffix(self) -> str:
        """What ends a constant, or a function of libm, of this type."""
        return "f" if self.dtype == np.float32 else ""

    @property
    def signature(self) -> str:
        return f"void {self.name}(const {self.real} *x, {self.real} *y)"

    def number(self, value: Any) -> str:
        """The nearest number of the type, in hexadecimal, which compilers must read exactly."""
        digits, _, exponent = float(self.dtype.type(float(value))).hex().partition("p")
        return f"{digits.rstrip('0').rstrip('.')}p{exponent}{self.suffix}"

    def reals(self, label: str, values: Any) -> str:
        return self.array(self.real, label, map(self.number, values.ravel().tolist()))

    def indices(self, label: str, values: Any) -> str:
        kind = "unsigned short" if values.max() < 2**16 else "long"
        return self.array(kind, label, map(str, values.tolist()))

    def array(self, kind: str, label: str, items: Iterable[str]) -> str:
        texts = list(items)
        step = (_WIDTH - 4) // (max(map(len, texts)) + 2)
        rows = (f"    {', '.join(texts[at : at + step])}," for at in range(0, len(texts), step))
        opening = f"static const {kind} {self.name}_{label}[{len(texts)}] = {{"
        return "\n".join([opening, *rows, "};"])

    def text(self, notes: Sequence[str], parts: Sequence[str], body: Sequence[str]) -> bytes:
        """The file: a comment, definitions, and the function with this body."""
        function = [
            f"static inline {self.signature}" if self.is_header else self.signature,
            "{",
            *(f"    {line}".rstrip() for line in body),
            "}",
        ]
        sections = [self.demands(), *parts, "\n".join(function)]
        if self.is_header:
            # Two networks of one name must clash, or the first would answer for both.
            digest = hashlib.sha256("".join(sections).encode()).hexdigest()[:16]
            guard = f"EPSNET_{self.name}_{digest}_H"
            sections = [f"#ifndef {guard}\n#define {guard}", *sections, "#endif"]
        return ("\n\n".join([comment([self.signature, "", *notes]), *sections]) + "\n").encode()

    def demands(self) -> str:
        """What stops a compiler whose arithmetic is not the one that the figures are proved of."""
        info, kind = np.finfo(self.dtype), "FLT" if self.suffix else "DBL"
        # A result may be rounded twice if the wider type has more than twice the digits. Method 2,
        # the x87's, has that for float alone.
        methods = (0, 1, 2, 16, 32, 64) if self.suffix else (0, 1, 16, 32, 64)
        faults = {
            "-ffast-math, or its parts that reorder operations or assume finite numbers": [
                "defined(__FAST_MATH__) || defined(_M_FP_FAST)",
                "defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)",
                "(defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)",
            ],
            f"a {self.real} that is not IEEE binary{info.bits}. Export in another dtype": [
                f"FLT_RADIX != 2 || {kind}_MANT_DIG != {info.nmant + 1}",
                f"{kind}_MIN_EXP != {info.minexp + 1} || {kind}_MAX_EXP != {info.maxexp}",
            ],
            "this kind of excess precision. On x86, compile with -msse2 -mfpmath=sse": [
                f"({' && '.join(f'FLT_EVAL_METHOD != {method}' for method in methods)})"
            ],
        }
        lines = ["#include <float.h>"]
        for fault, signs in faults.items():
            lines.append("#if " + " \\\n    || ".join(signs))
            lines += [f'#error "The rounding bound does not cover {fault}."', "#endif"]
        if not self.suffix:
            # No macro tells of this flag, and C99 has no static assertion.
            label = f"{self.name}_cannot_be_compiled_with_fsingle_precision_constant"
            lines.append(f"typedef char {label}[sizeof 0.1 == sizeof(double) ? 1 : -1];")
        return "\n".join(lines)


def comment(notes: Sequence[str]) -> str:
    """Users' text must not end the comment, open another, or form a trigraph."""
    lines = []
    for note in notes:
        plain = "".join(c if " " <= c <= "~" else ascii(c)[1:-1] for c in note)
        apart = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", plain)
        lines += textwrap.wrap(apart, _WIDTH - 3, subsequent_indent=" " * 4) or [""]
    return "\n".join(["/*", *(f" * {line}".rstrip() for line in lines), " */"])

"""Integer and float programs on an emulated Cortex-M0+, beside the formula in floats with newlib.

Needs Debian's gcc-arm-none-eabi and libnewlib-arm-none-eabi, and unicorn from PyPI.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import harness
import numpy as np
import unicorn
from unicorn import arm_const

import epsnet


class Case(NamedTuple):
    name: str
    formula: str
    box: dict
    tol: float
    #: The formula as a firmware engineer would write it.
    in_c: str


CASES = [
    Case(
        "thermistor",
        "1/(1/298.15+log(n/(4096-n))/3950)-273.15",
        {"n": (100, 4000)},
        0.05,
        "1/(1/298.15f+logf(n/(4096-n))/3950)-273.15f",
    ),
    Case(
        "dew point",
        "243.12/(17.62/(log(rh/100)+17.62*T/(243.12+T))-1)",
        {"T": (-20, 50), "rh": (5, 100)},
        0.05,
        "243.12f/(17.62f/(logf(rh/100)+17.62f*T/(243.12f+T))-1)",
    ),
    Case("sine", "sin(x)", {"x": (-3.2, 3.2)}, 0.0001, "sinf(x)"),
    Case("square root", "sqrt(x)", {"x": (0, 1)}, 0.001, "sqrtf(x)"),
    Case("tilt", "atan(y/x)", {"x": (0.5, 2), "y": (-1, 1)}, 0.001, "atanf(y/x)"),
    Case(
        "tyre",
        "Fz*sin(1.9*atan(10*s-0.97*(10*s-atan(10*s))))",
        {"s": (-0.5, 0.5), "Fz": (2000, 6000)},
        10.0,
        "Fz*sinf(1.9f*atanf(10*s-0.97f*(10*s-atanf(10*s))))",
    ),
    Case(
        "air density",
        "(p-0.378*rh*611.2*exp(17.62*T/(243.12+T)))/(287.05*(T+273.15))",
        {"p": (70000, 105000), "T": (-20, 50), "rh": (0, 1)},
        0.001,
        "(p-0.378f*rh*611.2f*expf(17.62f*T/(243.12f+T)))/(287.05f*(T+273.15f))",
    ),
]
COMPILE = (
    "arm-none-eabi-gcc -std=c99 -Os -mcpu=cortex-m0plus -mthumb -fno-math-errno "
    "-ffunction-sections -fdata-sections --specs=nano.specs --specs=nosys.specs -nostartfiles "
    "-Wl,--gc-sections,-e,f f.c -lm -o f.elf"
)
MEMORY, INPUTS, OUTPUTS, RETURN = 1 << 20, 0x80000, 0x80100, 0x80200


class Image:
    """The function f, linked with all that it calls."""

    def __init__(self, folder):
        def run(line):
            return subprocess.run(line.split(), cwd=folder, check=True, capture_output=True).stdout

        run(COMPILE)
        run("arm-none-eabi-objcopy -O binary f.elf f.bin")
        self.flash = sum(map(int, run("arm-none-eabi-size f.elf").splitlines()[1].split()[:2]))
        symbols = [line.split() for line in run("arm-none-eabi-nm -n f.elf").decode().splitlines()]
        self._entry = next(int(words[0], 16) for words in symbols if words[-1] == "f")
        self._core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        self._core.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M0)
        self._core.mem_map(0, MEMORY)
        # The linker's default script starts the program here.
        self._core.mem_write(0x8000, Path(folder, "f.bin").read_bytes())
        self._core.hook_add(unicorn.UC_HOOK_CODE, self._count)
        self.instructions = 0

    def _count(self, *_):
        self.instructions += 1

    def __call__(self, inputs):
        self._core.mem_write(INPUTS, inputs.tobytes())
        for name, value in {"R0": INPUTS, "R1": OUTPUTS, "SP": MEMORY, "LR": RETURN | 1}.items():
            self._core.reg_write(getattr(arm_const, f"UC_ARM_REG_{name}"), value)
        self._core.emu_start(self._entry | 1, RETURN, count=10**6)
        return np.frombuffer(self._core.mem_read(OUTPUTS, 4), inputs.dtype)[0]


def measure(folder, inputs):
    image = Image(folder)
    outputs = np.array([image(row) for row in inputs])
    return outputs, round(image.instructions / len(inputs)), image.flash


def compare(case, folder, count, limit):
    """Return the formula's instructions and flash, and each program's, or its failure."""
    points = np.random.default_rng(0).uniform(
        *np.array([*case.box.values()]).T, (count, len(case.box))
    )
    names = ", ".join(f"{name} = in[{i}]" for i, name in enumerate(case.box))
    body = f"const float {names}; *out = {case.in_c};"
    Path(folder, "f.c").write_text(
        f"#include <math.h>\nvoid f(const float *in, float *out) {{ {body} }}"
    )
    values, *figures = measure(folder, points.astype(np.float32))
    found = [figures]
    for options in ({"use": "fixed"}, {"use": "c", "dtype": "float32"}):
        run = harness.attempt(
            limit, epsnet.approximate, case.formula, case.box, case.tol, **options
        )
        if run.failure:
            found.append([run.failure, "", ""])
            continue
        run.result.save(Path(folder, "f.c"))
        codes = np.ldexp(points, run.result.input_shifts)
        codes = (codes.round() if options["use"] == "fixed" else codes).astype(run.result.dtype)
        outputs, *figures = measure(folder, codes)
        is_right = abs(np.ldexp(outputs, -run.result.output_shifts[0]) - values).max() <= case.tol
        found.append([*figures, run.result.flash_bytes] if is_right else ["wrong", "", ""])
    return found


def main():
    options = harness.options(__doc__, "fewer points", (60, "each program"))
    if not shutil.which("arm-none-eabi-gcc"):
        raise SystemExit("Install gcc-arm-none-eabi and libnewlib-arm-none-eabi first.")
    cases, ratios = harness.select(CASES, options.only), []
    own = [f"{use} {figure}" for use in ("fixed", "c") for figure in ("instr", "bytes", "stated")]
    table = harness.Table([x.name for x in cases], "case", "libm instr", "libm bytes", *own)
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            libm, fixed, floats = compare(case, folder, 10 if options.quick else 100, options.limit)
        table.row(case.name, *libm, *fixed, *floats)
        # A failure leaves the user with the formula.
        ratios.append(np.divide(libm, fixed[:2]) if fixed[1] else (1, 1))
    faster, smaller = map(geometric_mean, zip(*ratios, strict=True))
    harness.conclude(
        [
            ("integers take 20 times fewer instructions", f"{faster:.1f} times", faster >= 20),
            ("and a quarter of the flash", f"1/{smaller:.1f}", smaller >= 4),
        ]
    )


if __name__ == "__main__":
    main()

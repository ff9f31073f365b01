"""The benchmark problems.

The functions of one variable are Rebennack and Kallrath's set, with the fewest continuous linear
pieces known for each tolerance recomputed, and three activations. The formulas are standard test
functions and models from engineering and physics; those named feynman are equations of the Feynman
Lectures, by number. A formula's tolerance is about 0.1% of its range.
"""

from math import pi
from typing import NamedTuple


class Case(NamedTuple):
    name: str
    formula: str
    box: dict
    tol: float
    #: The fewest pieces known, for a function of one variable.
    pieces: int | None = None


# Name, formula, range, and the fewest pieces at each tolerance.
_CURVES = [
    ("square", "x**2", (-3.5, 3.5), {0.1: 8, 0.05: 12, 0.01: 25}),
    ("log", "log(x)", (1, 32), {0.1: 3, 0.05: 4, 0.01: 9, 0.005: 13}),
    ("sin", "sin(x)", (0, 2 * pi), {0.1: 5, 0.05: 5, 0.01: 13, 0.005: 17}),
    ("tanh", "tanh(x)", (-5, 5), {0.1: 3, 0.05: 5, 0.01: 9, 0.005: 13}),
    ("sinc", "sin(x)/x", (1, 12), {0.1: 3, 0.05: 5, 0.01: 9, 0.005: 12}),
    ("cubic", "2*x**2+x**3", (-2.5, 2.5), {0.1: 11, 0.05: 15, 0.01: 34, 0.005: 47}),
    ("damped", "exp(-x)*sin(x)", (-4, 4), {0.1: 14, 0.05: 19, 0.01: 43, 0.005: 61}),
    ("bump", "exp(-100*(x-2)**2)", (0, 3), {0.1: 4, 0.05: 5, 0.01: 11, 0.005: 14}),
    (
        "bumps",
        "1.03*exp(-100*(x-1.2)**2)+exp(-100*(x-2)**2)",
        (0, 3),
        {0.1: 7, 0.05: 9, 0.01: 21, 0.005: 27},
    ),
    ("gelu", "x*(1+erf(x/sqrt(2)))/2", (-8, 8), {0.001: 23}),
    ("silu", "x/(1+exp(-x))", (-8, 8), {0.001: 28}),
    ("sigmoid", "1/(1+exp(-x))", (-8, 8), {0.001: 19}),
]

ONE_VARIABLE = [
    Case(f"{name}@{tol}", formula, {"x": ends}, tol, pieces)
    for name, formula, ends, fewest in _CURVES
    for tol, pieces in fewest.items()
]

FORMULAS = [
    Case(
        "borehole",
        "2*pi*Tu*(Hu-Hl)/(log(r/rw)*(1+2*L*Tu/(log(r/rw)*rw**2*Kw)+Tu/Tl))",
        {
            "rw": (0.05, 0.15),
            "r": (100, 50000),
            "Tu": (63070, 115600),
            "Hu": (990, 1110),
            "Tl": (63.1, 116),
            "Hl": (700, 820),
            "L": (1120, 1680),
            "Kw": (9855, 12045),
        },
        0.3,
    ),
    Case(
        "piston",
        "2*pi*sqrt(M/(k+Sa**2*P0*V0*Ta/(T0*(Sa/(2*k)*(sqrt((P0*Sa+19.62*M-k*V0/Sa)**2"
        "+4*k*P0*V0*Ta/T0)-(P0*Sa+19.62*M-k*V0/Sa)))**2)))",
        {
            "M": (30, 60),
            "Sa": (0.005, 0.02),
            "V0": (0.002, 0.01),
            "k": (1000, 5000),
            "P0": (90000, 110000),
            "Ta": (290, 296),
            "T0": (340, 360),
        },
        0.001,
    ),
    Case(
        "wing_weight",
        "0.036*Sw**0.758*Wfw**0.0035*(A/cos(pi*Lam/180)**2)**0.6*q**0.006*lam**0.04"
        "*(100*tc/cos(pi*Lam/180))**(-0.3)*(Nz*Wdg)**0.49+Sw*Wp",
        {
            "Sw": (150, 200),
            "Wfw": (220, 300),
            "A": (6, 10),
            "Lam": (-10, 10),
            "q": (16, 45),
            "lam": (0.5, 1),
            "tc": (0.08, 0.18),
            "Nz": (2.5, 6),
            "Wdg": (1700, 2500),
            "Wp": (0.025, 0.08),
        },
        0.4,
    ),
    Case(
        "ishigami",
        "sin(x1)+7*sin(x2)**2+0.1*x3**4*sin(x1)",
        {"x1": (-pi, pi), "x2": (-pi, pi), "x3": (-pi, pi)},
        0.03,
    ),
    Case(
        "branin",
        "(x2-5.1*x1**2/(4*pi**2)+5*x1/pi-6)**2+10*(1-1/(8*pi))*cos(x1)+10",
        {"x1": (-5, 10), "x2": (0, 15)},
        0.3,
    ),
    Case(
        "six_hump_camel",
        "(4-2.1*x1**2+x1**4/3)*x1**2+x1*x2+(4*x2**2-4)*x2**2",
        {"x1": (-3, 3), "x2": (-2, 2)},
        0.2,
    ),
    Case(
        "peaks",
        "3*(1-x)**2*exp(-x**2-(y+1)**2)-10*(x/5-x**3-y**5)*exp(-x**2-y**2)-exp(-(x+1)**2-y**2)/3",
        {"x": (-3, 3), "y": (-3, 3)},
        0.01,
    ),
    Case(
        "franke",
        "0.75*exp(-((9*x-2)**2+(9*y-2)**2)/4)+0.75*exp(-(9*x+1)**2/49-(9*y+1)/10)"
        "+0.5*exp(-((9*x-7)**2+(9*y-3)**2)/4)-0.2*exp(-(9*x-4)**2-(9*y-7)**2)",
        {"x": (0, 1), "y": (0, 1)},
        0.001,
    ),
    Case(
        "hartmann6",
        "-1.0*exp(-(10*(x1-0.1312)**2+3*(x2-0.1696)**2+17*(x3-0.5569)**2+3.5*(x4-0.0124)**2+1.7"
        "*(x5-0.8283)**2+8*(x6-0.5886)**2))"
        "-1.2*exp(-(0.05*(x1-0.2329)**2+10*(x2-0.4135)**2+17*(x3-0.8307)**2+0.1*(x4-0.3736)**2"
        "+8*(x5-0.1004)**2+14*(x6-0.9991)**2))"
        "-3.0*exp(-(3*(x1-0.2348)**2+3.5*(x2-0.1451)**2+1.7*(x3-0.3522)**2+10*(x4-0.2883)**2+17"
        "*(x5-0.3047)**2+8*(x6-0.665)**2))"
        "-3.2*exp(-(17*(x1-0.4047)**2+8*(x2-0.8828)**2+0.05*(x3-0.8732)**2+10*(x4-0.5743)**2"
        "+0.1*(x5-0.1091)**2+14*(x6-0.0381)**2))",
        {"x1": (0, 1), "x2": (0, 1), "x3": (0, 1), "x4": (0, 1), "x5": (0, 1), "x6": (0, 1)},
        0.003,
    ),
    Case(
        "friedman1",
        "10*sin(pi*x1*x2)+20*(x3-0.5)**2+10*x4+5*x5",
        {"x1": (0, 1), "x2": (0, 1), "x3": (0, 1), "x4": (0, 1), "x5": (0, 1)},
        0.03,
    ),
    Case(
        "ackley2",
        "-20*exp(-0.2*sqrt((x1**2+x2**2)/2))-exp((cos(2*pi*x1)+cos(2*pi*x2))/2)+20+exp(1)",
        {"x1": (-32.768, 32.768), "x2": (-32.768, 32.768)},
        0.02,
    ),
    Case(
        "feynman_I.6.2",
        "exp(-(theta/sigma)**2/2)/(sqrt(2*pi)*sigma)",
        {"sigma": (1, 3), "theta": (1, 3)},
        0.0002,
    ),
    Case(
        "feynman_I.9.18",
        "G*m1*m2/((x2-x1)**2+(y2-y1)**2+(z2-z1)**2)",
        {
            "m1": (1, 2),
            "m2": (1, 2),
            "G": (1, 2),
            "x1": (3, 4),
            "x2": (1, 2),
            "y1": (3, 4),
            "y2": (1, 2),
            "z1": (3, 4),
            "z2": (1, 2),
        },
        0.003,
    ),
    Case("feynman_I.12.1", "mu*Nn", {"mu": (1, 5), "Nn": (1, 5)}, 0.02),
    Case(
        "feynman_I.18.4",
        "(m1*r1+m2*r2)/(m1+m2)",
        {"m1": (1, 5), "m2": (1, 5), "r1": (1, 5), "r2": (1, 5)},
        0.004,
    ),
    Case(
        "feynman_I.30.3",
        "Int_0*sin(n*theta/2)**2/sin(theta/2)**2",
        {"Int_0": (1, 5), "theta": (1, 5), "n": (1, 5)},
        0.02,
    ),
    Case(
        "feynman_II.2.42",
        "kappa*(T2-T1)*A/d",
        {"kappa": (1, 5), "T1": (1, 5), "T2": (1, 5), "A": (1, 5), "d": (1, 5)},
        0.2,
    ),
    Case("feynman_II.38.3", "Y*A*x/d", {"Y": (1, 5), "A": (1, 5), "d": (1, 5), "x": (1, 5)}, 0.1),
    Case(
        "pacejka",
        "Fz*sin(1.9*atan(10*s-0.97*(10*s-atan(10*s))))",
        {"s": (-0.5, 0.5), "Fz": (2000, 6000)},
        10.0,
    ),
    Case(
        "arrhenius_rate",
        "7.2e10*exp(-8750/T)*Ca*Cb**0.5",
        {"T": (300, 380), "Ca": (0.1, 1), "Cb": (0.2, 2)},
        0.01,
    ),
    Case(
        "cartpole",
        "(9.8*sin(t)-cos(t)*(u+0.05*w**2*sin(t))/1.1)/(0.5*(4/3-0.1*cos(t)**2/1.1))",
        {"t": (-1, 1), "w": (-3, 3), "u": (-10, 10)},
        0.04,
    ),
    Case(
        "haldane_growth",
        "mu*S*X/(Ks+S+S**2/20)",
        {"mu": (0.2, 0.6), "S": (0, 30), "X": (0.5, 10), "Ks": (0.5, 2)},
        0.004,
    ),
    Case("kan_toy", "exp(sin(pi*x)+y**2)", {"x": (-1, 1), "y": (-1, 1)}, 0.007),
    Case(
        "feynman_I.6.2b",
        "exp(-((theta-theta1)/sigma)**2/2)/(sqrt(2*pi)*sigma)",
        {"sigma": (1, 3), "theta": (1, 3), "theta1": (1, 3)},
        0.0003,
    ),
    Case(
        "feynman_I.8.14",
        "sqrt((x2-x1)**2+(y2-y1)**2)",
        {"x1": (1, 5), "x2": (1, 5), "y1": (1, 5), "y2": (1, 5)},
        0.006,
    ),
    Case(
        "feynman_I.10.7", "m_0/sqrt(1-v**2/c**2)", {"m_0": (1, 5), "v": (1, 2), "c": (3, 10)}, 0.006
    ),
    Case(
        "feynman_I.11.19",
        "x1*y1+x2*y2+x3*y3",
        {"x1": (1, 5), "x2": (1, 5), "x3": (1, 5), "y1": (1, 5), "y2": (1, 5), "y3": (1, 5)},
        0.07,
    ),
    Case(
        "feynman_I.12.11",
        "q*(Ef+B*v*sin(theta))",
        {"q": (1, 5), "Ef": (1, 5), "B": (1, 5), "v": (1, 5), "theta": (1, 5)},
        0.3,
    ),
    Case(
        "feynman_I.15.3x",
        "(x-u*t)/sqrt(1-u**2/c**2)",
        {"x": (5, 10), "u": (1, 2), "c": (3, 20), "t": (1, 2)},
        0.01,
    ),
    Case("feynman_I.26.2", "asin(n*sin(theta2))", {"n": (0, 1), "theta2": (1, 5)}, 0.003),
    Case("feynman_I.27.6", "1/(1/d1+n/d2)", {"d1": (1, 5), "d2": (1, 5), "n": (1, 5)}, 0.002),
    Case(
        "feynman_I.40.1",
        "n_0*exp(-m*g*x/(kb*T))",
        {"n_0": (1, 5), "m": (1, 5), "x": (1, 5), "T": (1, 5), "g": (1, 5), "kb": (1, 5)},
        0.005,
    ),
    Case(
        "feynman_I.44.4",
        "n*kb*T*log(V2/V1)",
        {"n": (1, 5), "kb": (1, 5), "T": (1, 5), "V1": (1, 5), "V2": (1, 5)},
        0.4,
    ),
    Case(
        "feynman_II.11.27",
        "n*alpha/(1-(n*alpha/3))*epsilon*Ef",
        {"n": (0, 1), "alpha": (0, 1), "epsilon": (1, 2), "Ef": (1, 2)},
        0.006,
    ),
    Case(
        "feynman_II.35.18",
        "n_0/(exp(mom*B/(kb*T))+exp(-mom*B/(kb*T)))",
        {"n_0": (1, 3), "kb": (1, 3), "T": (1, 3), "mom": (1, 3), "B": (1, 3)},
        0.001,
    ),
    Case(
        "feynman_III.10.19",
        "mom*sqrt(Bx**2+By**2+Bz**2)",
        {"mom": (1, 5), "Bx": (1, 5), "By": (1, 5), "Bz": (1, 5)},
        0.04,
    ),
    Case(
        "feynman_III.17.37",
        "bt*(1+alpha*cos(theta))",
        {"bt": (1, 5), "alpha": (1, 5), "theta": (1, 5)},
        0.04,
    ),
]

"""Random run files with a [gradient], and what the tests of backward runs share."""

import re

import h5py
import numpy as np

REFERENCE = {"machine.backend": "reference"}
CPU = {"machine.backend": "cpu", "machine.threads": 1}

FUNCTIONS = (
    *(f"{name}(A)" for name in ("sin", "cos", "tanh", "atan", "erf", "erfc", "abs")),
    *(f"{name}(sin(A) / 2)" for name in ("exp", "tan", "sinh", "cosh", "asin", "acos")),
    *(f"{name}(2 + sin(A))" for name in ("sqrt", "log", "log10")),
    "A * B",
    "A / (2 + cos(B))",
    "min(A, B + 0.1)",
    "max(A, B + 0.1)",
    "where(A > 0.1, sqrt(A), -B)",
    "atan2(A, 3 + sin(B))",
    "(2 + sin(A))^cos(B)",
    "(A + 0.05) % (2 + sin(B))",
    "A * sin(x + t) + B * T(i + step)",
    "diff_x(A * B, 4)",
    "forward_y(A * backward_y(B))",
    "laplace(A) / 4",
)
LINEAR_FUNCTIONS = (
    "A * sin(x + t) + B * T(i + step)",
    "diff_x(A * c, 4)",
    "forward_y(c * backward_y(B))",
    "laplace(A)",
)
RULES = ("constant 0.3", "dirichlet 0.2 * x", "neumann 0.1", "even", "odd", "fixed 1", "robin 0.7 y")
LINEAR_RULES = ("constant", "dirichlet", "neumann", "even", "odd", "fixed 1", "robin 0.7")
# For the high faces of updated fields, which no point then comes near.
VARYING_RULES = (
    *("dirichlet sin(m) * t", "robin (1 + m^2) c", "neumann c * q * random(4)"),
    *("constant t + x * normal(t)", "neumann sin(t) + random(5)"),
)
OBJECTIVES = ("3 * misfit(line) + part", "sqrt(misfit(line)) * log(2 + part^2 + t) / mean(1 + c^2 * random(6))")
STAGE_KEYS = ("for = s in 1:4:2\ntime = t + s * dt / 4", "repeat = 2\nevery = 2", "every = 3\ntime = t + dt / 2")
WANTED = ("m", "u", "q")
STEPS = 4


def write_traces(path, times, points, traces):
    with h5py.File(path, "w") as file:
        file["time"], file["points"], file["traces"] = times, points, traces


def save(folder, fields):
    for name, values in fields.items():
        np.save(folder / f"{name}.npy", values)


class Case:
    """Any 7 seeds in a row use every function, and put every plain rule on every face of an updated field. Odd seeds
    have stages, every third has faces that vary, and every fifth records a helper, also outside the faces. A linear
    case is linear in u."""

    def __init__(self, seed, folder, is_linear=False):
        self.seed, self.is_linear = seed, is_linear
        self.random = np.random.default_rng(seed)
        self.axes = "xyz" if seed % 4 == 3 else "xy"
        self.size = (22, 21) if len(self.axes) == 2 else (14, 13, 12)
        self.periodic = "y" if seed % 7 == 6 else "none"
        self.varies = seed % 3 == 2
        self.functions = iter(np.roll(LINEAR_FUNCTIONS * 2 if is_linear else FUNCTIONS, -5 * seed))
        self.fields = {name: self.random.uniform(-1, 1, self.size[::-1]) for name in WANTED}
        self.records_helper = seed % 5 == 4
        self.times = np.arange(STEPS + 1) / 2
        self.observed = self.random.normal(size=(STEPS + 1, 2))
        near = [0.7, 1.2, 2.5]
        far = np.subtract(self.size, 6.3 if self.varies else 2.4)
        write_traces(folder / "seen.h5", self.times, [near[: len(far)], far], self.observed)
        (folder / "signal.csv").write_text("0,1\n1,-2\n2.5,0.5\n")
        save(folder, self.fields)
        self.forward = re.sub(r"(?m)^ +", "", self.fields_text() + self.lines_text() + self.points_text())
        self.text = f"{self.forward}[gradient]\nof = J\nfields = {'u' if is_linear else ' '.join(WANTED)}\n"

    def faces(self, turn, may_vary=False):
        names = [f"{axis}_{side}" for axis in self.axes if axis != self.periodic for side in ("low", "high")]
        rules = [(LINEAR_RULES if self.is_linear else RULES)[(self.seed + turn + n) % 7] for n in range(len(names))]
        for n in range(1, len(names), 2) if may_vary and self.varies else ():
            rules[n] = "robin (1 + m^2 + t)" if self.is_linear else VARYING_RULES[(self.seed + turn + n) % 5]
        return "\n".join(f"boundary.{name} = {rule}" for name, rule in zip(names, rules, strict=True))

    def tap(self, name):
        return f"{name}{self.random.integers(-1, 2, len(self.axes)).tolist()}"

    def term(self, first, second):
        a, b = map(self.tap, (first, first) if self.is_linear else self.random.permutation([first, second]))
        return "0.1 * (" + next(self.functions).replace("A", a).replace("B", b) + ")"

    def fields_text(self):
        start = self.tap("u") if self.is_linear else f"c * m * normal(x / 3) + {self.tap('u')}^2"
        return f"""
            [grid]
            size = {" ".join(map(str, self.size))}
            periodic = {self.periodic}
            [time]
            steps = {STEPS}
            dt = 0.5
            allow_unstable = yes
            [parameters]
            T = [0.5, -1, 2, 0.25]
            [field m]
            file = m.npy
            {self.faces(0)}
            [field q]
            file = q.npy
            region.x = :9 12:
            [field c]
            initial = m^2 + diff_x(m) * q
            {self.faces(3)}
            [field u]
            file = u.npy
            stagger = x
            {self.faces(1, may_vary=True)}
            [field v]
            initial = {start}
            region.y = :5 7:
            {self.faces(2, may_vary=True)}
            [field w old]
        """

    def lines_text(self):
        """With stages, the lines of v and w have one of their own, and sometimes all have."""
        keys = np.roll(STAGE_KEYS, self.seed // 2)
        first = f"[stage a]\n{keys[0]}" if self.seed % 4 == 1 else ""
        second = f"[stage b]\n{keys[1]}\nu' = u + {self.term('v', 'c')} * (1 + iteration)" if self.seed % 2 else ""
        return f"""
            [equations]
            flux = {"c" if self.is_linear else "u"} * forward_x(v)
            {first}
            u' = 0.8 * u - c * old / (7 + m^2) / (x + 2) + {self.term("u", "c")} + {self.term("v", "m")}
            old' = u
            {second}
            v' = 0.7 * v + {self.term("u'", "q")} + {self.term("v", "u'")} + 0.1 * w * normal(3)
            w' = {"m" if self.is_linear else "sin(u)"} * v' + backward_x(u * random(2)) / 4
        """

    def points_text(self):
        corner = " ".join(["0.4", "1.3", "0.2"][: len(self.axes)])
        part = "u * q + m * diff_y(v)" if self.is_linear else "u * diff_y(v) + m^3"
        return f"""
            [source shot]
            field = u
            at = {corner}
            interpolation = sinc
            signal = signal.csv
            value = {"signal * m * v" if self.is_linear else "signal * m^2 + sin(v)"}
            [source echo]
            field = v
            like = shot
            {"stage = b" if self.seed % 4 == 3 else ""}
            signal = signal.csv
            value = signal * {self.tap("u'")} * {"t" if self.is_linear else self.tap("m")}
            [receivers line]
            field = {"flux" if self.records_helper else "v"}
            observed = seen.h5
            interpolation = sinc
            every = {1 + self.seed // 2 % 2}
            [monitor]
            part = 100 * mean({part}) - sum({"w" if self.is_linear else "sin(w)"}) / 50
            J = {OBJECTIVES[not self.is_linear and self.seed % 3 > 0]}
            file = rows.csv
        """

"""Random run files for the property test. They stay finite, call no transcendental function of the cell, and suit a
grid of any size from `least_size` up."""

import itertools
import random
import re
from dataclasses import dataclass

import numpy as np

COEFFICIENTS = ("c", "label", "mask", "layer")


@dataclass
class Term:
    text: str
    reach: int  # no less than the reach along any axis, through the new values that it reads too


class Case:
    def __init__(
        self, seed, most_steps, is_large=False, has_stages=False, has_feedback=False, has_halves=False, has_legs=False
    ):
        self.random = random.Random(f"case {seed}")
        pick = self.random
        self.halves = {} if has_halves else None  # the scale of each
        self.aside = random.Random(f"storage {seed}")  # for draws that change no equation
        self.axes = pick.choice(["xy", "xyz", "xyz"])
        self.single = pick.random() < 0.5
        self.periodic = [axis for axis in self.axes if pick.random() < 0.3]
        self.steps = min(pick.choice([1, 2, 3, 5, 7, 8, 11, 14, 19]), most_steps)
        self.spacing = [pick.choice([1, 1, 0.8, 1.25]) for _ in self.axes]
        self.origin = [pick.choice([0, -3.5, 2]) for _ in self.axes]
        self.updated = ["u", "v", "w"][: pick.choice([1, 1, 1, 2, 2, 3])]
        self.updated = ["u", "v", "w"] if has_legs else self.updated
        self.is_large, self.has_legs = is_large, has_legs
        if is_large:
            self.updated = ["u", *(f"f{n}" for n in range(1, pick.randint(10, 30)))]
        self.is_plain = pick.random() < 0.3  # constant coefficients alone, which the fastest kernels are for
        self.coefficients = [name for name in COEFFICIENTS if not self.is_plain and pick.random() < 0.5]
        self.has_regions = not self.is_plain and pick.random() < 0.5
        self.label_type = pick.choice([np.uint8, np.uint8, np.int8, np.int16, np.float32])
        self.helpers = {}
        self.has_feedback = has_feedback
        self.held = ["(peak / (1 + abs(peak)))", "(total / (9 + abs(total)))"] * has_feedback  # of magnitude under 1
        self.dt = pick.choice(["0.1", *(f"0.1 + 0.05 * {held}" for held in self.held)]) if has_feedback else "0.1"
        self.reaches = {}  # of each new value
        self.counters = []  # what may be read of the iteration, in the stage that is being written
        self.equations = self.write_equations()
        self.stages = {}  # the fields that each primes
        self.ending_early = []  # the stages with `until`
        self.stage_lines = self.write_stages() if has_stages else []
        self.source_count = pick.choice([0, 0, 1, 2])  # each may read one cell further
        self.sections = [self.source(n) for n in range(self.source_count)]
        self.sections += [self.receivers(n) for n in range(pick.choice([0, 1, 2]))]
        self.sections += [self.output(n) for n in range(pick.choice([0, 1, 2]))]
        self.sections += [self.monitor()] * (pick.random() < 0.5 or has_feedback)
        self.reach = max(self.reaches.values()) + self.source_count
        self.least_size = 2 + max(1, self.reach, *(helper.reach for helper in self.helpers.values()))
        self.text = self.write_text()

    def weight(self, scale=1.0):
        return f"{self.random.uniform(-scale, scale):.4f}"

    def offsets(self):
        pick, count = self.random, len(self.axes)
        shape = pick.choice(["star", "star", "star", "box", "one-sided", "scattered"])
        if self.is_large:
            shape = pick.choice(["star", "one-sided", "one-sided", "scattered"])
        reach = pick.choice([1, 1, 1, 2] + [3] * (not self.is_large)) if shape != "box" or count == 2 else 1
        if shape == "box":
            return list(itertools.product(range(-min(reach, 2), min(reach, 2) + 1), repeat=count))
        if shape == "scattered":
            return [tuple(pick.randint(-reach, reach) for _ in range(count)) for _ in range(pick.randint(1, 5))]
        signs = [[-1, 1] if shape == "star" else pick.choice([[-1], [1], []]) for _ in range(count)]
        arms = [(axis, sign * n) for axis in range(count) for sign in signs[axis] for n in range(1, reach + 1)]
        return [(0,) * count] + [tuple(n * (axis == each) for each in range(count)) for axis, n in arms]

    def stencil(self, operand):
        offsets = self.offsets()
        shared = [self.weight(1.5 / len(offsets)) for _ in range(self.random.choice([1, 3, len(offsets)]))]
        taps = [f"{self.random.choice(shared)} * {operand.text}{list(offset)}" for offset in offsets]
        return Term(f"({' + '.join(taps)})", operand.reach + max(abs(n) for offset in offsets for n in offset))

    def derivative(self, operand):
        axis, order = self.random.choice(self.axes), self.random.choice([2, 2, 4])
        name = self.random.choice(["laplace", "laplace", *(f"{k}_{axis}" for k in ("diff", "forward", "backward"))])
        return Term(f"0.08 * {name}({operand.text}, {order})", operand.reach + order // 2)

    def flux(self, operand):
        factor = self.factor().text
        parts = [f"backward_{axis}({factor} * forward_{axis}({operand.text}))" for axis in self.axes]
        return Term(f"0.06 * ({' + '.join(parts)})", operand.reach + 2)

    def factor(self):
        """Of magnitude 1 or less."""
        options = ["(((i + 2 * j + k + step) % 3) / 2)", "cos(t)", "(x / (1 + abs(x) + y^2))", "random(3)"]
        axis = self.random.choice(self.axes)
        index = "ijk"["xyz".index(axis)]
        options += [f"(0.2 + 0.7 * {index} / n{axis})", f"(({axis} / (1 + abs({axis})))^2 * cos(t))"]
        options += [f"({name} / 5)" for name in self.counters] + [f"((i + {name}) % 2)" for name in self.counters]
        options += [*self.held, "(5 * dt)"] * 2 * self.has_feedback
        options += ["mask", "(links / 7)"] * ("mask" in self.coefficients)
        options += ["layer", "layer"] * ("layer" in self.coefficients)
        options += ["c", "c"] * ("c" in self.coefficients)
        options += ["D(label)", "(label / 4)"] * ("label" in self.coefficients)
        return Term(self.random.choice(options), 0)

    def nonlinear(self, a, b):
        forms = [
            "{a} * {b} / (1 + {b}^2)",
            "min({a}, max({b}, -0.25))",
            "where({a} > {b}, {a}, 0.5 * {b})",
            "sqrt(abs({a} * {b}))",
            "({a} + {b}) % 0.7",
            "floor(3 * {a}) / 3 - ({b} < 0.2 && step % 2)",
        ]
        return Term("(" + self.random.choice(forms).format(a=a.text, b=b.text) + ")", max(a.reach, b.reach))

    def field(self, may_be_new=True):
        name = self.random.choice(self.updated)
        is_new = may_be_new and name in self.reaches and self.random.random() < 0.6
        unwritten = [each for each in self.updated if each not in self.reaches]
        if self.has_legs and unwritten and name in self.reaches:  # no leg can read what an earlier one has replaced
            is_new = may_be_new and self.reaches[name] <= 2 + 2 * (not self.is_large)
            name = name if is_new else self.random.choice(unwritten)
        if is_new and not (self.is_large and self.reaches[name] > 2):
            return Term(f"{name}'", self.reaches[name])
        return Term(name, 0)

    def helper(self):
        """It reads no new value, so that outputs can show it too."""
        if self.is_large and self.helpers and self.random.random() < 0.5:  # lines share helpers, as stresses do
            name = self.random.choice(list(self.helpers))
            return Term(name, self.helpers[name].reach)
        base = self.random.choice([self.stencil, self.derivative])(self.field(may_be_new=False))
        if not self.is_plain:
            base = self.nonlinear(Term(f"({base.text})", base.reach), self.field(may_be_new=False))
        name = f"h{len(self.helpers)}"
        self.helpers[name] = base
        return Term(name, base.reach)

    def term(self):
        pick = self.random
        operand = self.helper() if pick.random() < 0.2 else self.field()
        if self.is_plain:
            return pick.choice([self.stencil, self.stencil, self.derivative])(operand)
        if pick.random() < 0.25:
            operand = self.nonlinear(operand, self.field())
        term = pick.choice([self.stencil, self.stencil, self.derivative, self.flux])(operand)
        return Term(f"{self.factor().text} * {term.text}", term.reach) if pick.random() < 0.4 else term

    def write_equations(self):
        pick, lines = self.random, []
        self.has_copy = pick.random() < 0.25 and not self.has_legs
        for name in self.updated:
            terms = [self.term() for _ in range(pick.choice([1, 1, 2]))]
            if name == "u":  # so that what these take less memory for is read past their faces too
                reads = {"mask": "links", "layer": "layer"}
                terms += [self.stencil(Term(f"0.1 * {reads[c]}", 0)) for c in self.coefficients if c in reads]
            start = pick.choice(["", f"0.5 * {name} + ", f"{name} + "]) + "-0.3 * old + " * self.has_copy
            if name == "u" and self.has_feedback:
                terms.append(Term(f"dt * {pick.choice(self.held)}", 0))
            lines.append(f"{name}' = {start}{' + '.join(term.text for term in terms)}")
            self.reaches[name] = max(term.reach for term in terms)
        if self.has_copy:
            lines.insert(pick.randint(0, len(lines)), "old' = u")
        return lines

    def stage(self, name):
        pick, self.reaches = self.random, {}
        loop = pick.choice([[], ["for = s"], ["for = s"], [f"repeat = {pick.randint(2, 5)}"]])
        counters = ["iteration"] + ["s"] * ("for = s" in loop)
        lines = [f"[stage {name}]", *loop, *pick.choice([[], [], [f"every = {pick.randint(2, 3)}"]])]
        lines += pick.choice([[], [f"time = t + 0.3 * dt * {counters[-1]}"]])
        self.stages[name] = pick.sample(self.updated, pick.randint(1, min(len(self.updated), 3)))
        for field in self.stages[name]:
            term = self.term()
            self.counters = counters  # helpers may be shown, so only the line itself reads these
            factor = "" if self.is_plain else f"{self.factor().text} * "
            self.counters = []
            lines.append(f"{field}' = 0.5 * {field} + {factor}{term.text}")
            self.reaches[field] = term.reach
        if self.has_feedback and loop and pick.random() < 0.8:
            lines += self.condition(name, 3 if "for = s" in loop else int(loop[0].split()[-1]))
        return lines + ["old' = u"] * (self.has_copy and pick.random() < 0.3)

    def condition(self, name, iterations):
        """It holds as by chance, and by the last iteration at the latest."""
        pick = self.random
        self.ending_early.append(name)
        value = pick.choice([f"max({self.helper().text})", f"mean({self.stages[name][0]})", "total"])
        lines = [f"until = (1000 * {value}) % 1 < 0.4 || iteration >= {iterations}"]
        return lines + pick.choice([[], ["test_every = 2"]])

    def write_stages(self):
        reaches, lines = self.reaches, ["[indices]", "s = 1:6:2"]
        for number in range(self.random.randint(1, 3)):
            lines += self.stage(f"part{number}")
            reaches = {field: max(reach, self.reaches.get(field, 0)) for field, reach in reaches.items()}
        self.reaches = reaches
        return lines

    def rule(self):
        pick = self.random
        value = pick.choice(["", "", self.weight(), "0.3 * sin(t)", "0.01 * (x - y + z + i) * cos(t)", *self.held])
        rate = "1.5"
        if self.coefficients and not self.is_large and pick.random() < 0.5:
            name = pick.choice(self.coefficients)
            value, rate = f"0.1 * {name} * abs(t + x) / (1 + abs(x))", pick.choice([rate, f"abs({name})", "1 + sin(y)"])
        mirrors = [f"dirichlet {value}", f"neumann {value}", f"robin {rate}{value and ', '}{value}", "even", "odd"]
        return pick.choice([f"constant {value}", "fixed", f"fixed {pick.randint(0, 2)}", *mirrors])

    def boundaries(self):
        keys = ["boundary"]
        if self.random.random() < 0.6:
            faces = [axis + side for axis in self.axes if axis not in self.periodic for side in ("", "_low", "_high")]
            keys += [f"boundary.{face}" for face in faces if self.random.random() < 0.5]
        rules = [f"{key} = {self.rule()}" for key in keys]
        return ["boundary = constant 0"] if self.aside.random() < 0.15 else rules  # kernels skip such faces

    def region(self):
        """Each list picks a cell of any axis of four or more."""
        pick = self.random
        lists = [
            ":2 -2:",
            ":3",
            "-3:",
            "1:-1",
            "0",
            "-1",
            "floor(n{a}/2)",
            "0 2 -1",
            "floor(n{a}/3):floor(n{a}/2)+1 -1",
        ]
        axes = [axis for axis in self.axes if self.has_regions and pick.random() < 0.25]
        return [f"region.{axis} = {pick.choice(lists).format(a=axis)}" for axis in axes]

    def storage(self, name):
        pick = self.aside
        if self.halves is None or (name != "u" and pick.random() < 0.3):
            return []
        shares_ring = name == "old" and pick.random() < 0.7
        self.halves[name] = self.halves["u"] if shares_ring else pick.choice(["1", "1", "2^-2", "2^8"])
        return ["storage = half", f"scale = {self.halves[name]}"]

    def position(self):
        pick, parts = self.random, []
        for axis, origin in zip(self.axes, self.origin, strict=True):
            last = f"(n{axis}-{pick.choice([0.5, 1]) if axis in self.periodic else 1})"
            cell = pick.choice(["0", last, f"floor(n{axis}/2)", f"{pick.random():.3f}*{last}", f"{last}/2"])
            parts.append(f"{origin}+d{axis}*{cell}")
        return ", ".join(parts)

    def points(self):
        if self.random.random() < 0.4:
            return [f"at = {self.position()}"]
        return [f"from = {self.position()}", f"to = {self.position()}", f"count = {self.random.randint(2, 40)}"]

    def source(self, number):
        pick = self.random
        line = pick.randrange(len(self.updated))
        new_values = [f"{name}'" for name in self.updated[:line] if not self.stages]
        read = pick.choice(self.updated[line * self.has_legs :] + new_values + self.coefficients)
        offset = [pick.randint(-1, 1) for _ in self.axes]
        self.reaches[self.updated[line]] = max(self.reaches[self.updated[line]], self.reaches.get(read[:-1], 0))
        value = pick.choice(["ricker(t - 0.4, 2)", "0.25", f"0.02 * {read}{offset} + sin(t)", "0.01 * (x + j)"])
        stages = [name for name, fields in self.stages.items() if self.updated[line] in fields]
        keys = [f"stage = {pick.choice(stages)}"] if stages and pick.random() < 0.5 else []
        if set(stages) & set(self.ending_early):  # whose last iteration is not known in advance
            keys = [f"stage = {pick.choice(stages)}"]
        return [f"[source s{number}]", f"field = {self.updated[line]}", f"value = {value}", *keys, *self.points()]

    def receivers(self, number):
        keys = [f"field = {self.random.choice(self.updated)}", f"every = {self.random.choice([1, 1, 2, 3])}"]
        return [f"[receivers traces{number}]", *keys, *self.points()]

    def output(self, number):
        pick = self.random
        names = [*self.updated, *self.coefficients, self.helper().text, *self.helpers]
        shown = sorted(set(pick.sample(names, 2)))
        slices = [
            pick.choice([":", "::2", "::3", "-1::2", "0", f"floor(n{a}/2)", f"floor(n{a}/3)::5"]) for a in self.axes
        ]
        keys = [f"fields = {' '.join(shown)}", f"region = {' '.join(slices)}", f"every = {pick.randint(2, 7)}"]
        if self.has_feedback and pick.random() < 0.5:
            keys[-1] = f"interval = {pick.uniform(0.1, 0.5):.2f}"
        return [f"[output part{number}]", f"file = part{number}_{{step}}.h5", *keys]

    def monitor(self):
        keys = ["total = sum(u)", f"peak = max({self.helper().text})", f"low = min({self.updated[-1]} * x) + total"]
        keys += ["rise = (total - previous(total)) / dt"] * self.has_feedback
        every = self.random.randint(1, 3 if self.has_feedback else 6)
        return ["[monitor]", "file = monitor.csv", f"every = {every}", *keys]

    def mask(self):
        """Small whole numbers, which take a byte unless a face or a negative zero forbids it."""
        pick = self.random
        rule = pick.choice(["constant 0", "constant 1", "neumann", "even", "odd", "dirichlet 0.25"])
        offset = [pick.randint(-1, 1) for _ in self.axes]
        links = pick.choice([f"mask * (mask{offset} + 2 * (i == 0))", f"mask{offset} - 3 * mask", "-mask", "j % 5 - 2"])
        lines = [
            "[field mask]",
            "initial = random(8) < 0.6",
            f"boundary = {rule}",
            *self.region(),
            *self.storage("mask"),
        ]
        return [*lines, "[field links]", f"initial = {links}"]

    def layer(self):
        """A coefficient of fewer axes than the grid."""
        pick = self.random
        a, b = pick.choice(self.axes), pick.choice(self.axes)
        initial = pick.choice([f"{a} / (1 + abs({a}))", f"0.7 / (1 + {a}^2 + {b}^2)", f"where({a} > 2, 0.3, -0.9)"])
        rule = pick.choice(["neumann", "neumann", "even", "odd", "fixed", "constant 0.5", "dirichlet 0.1 * cos(t)"])
        return ["[field layer]", f"initial = {initial}", f"boundary = {rule}", *self.storage("layer")]

    def fields(self):
        lines = []
        if "label" in self.coefficients:
            offset = " ".join("0" for _ in self.axes)
            lines += ["[field label]", "file = ../label.npy", f"offset = {offset}", *self.storage("label")]
            lines += [f"boundary = {self.random.choice(['neumann', 'even', 'fixed', 'constant 1'])}"]
        if "c" in self.coefficients:
            lines += ["[field c]", "initial = random(9)"]
            lines += [f"boundary = {self.random.choice(['neumann', 'odd', 'fixed', 'dirichlet 0.25'])}"]
            lines += self.region() + self.storage("c")
        lines += self.mask() if "mask" in self.coefficients else []
        lines += self.layer() if "layer" in self.coefficients else []
        above = list(self.coefficients)
        for number, name in enumerate(self.updated + ["old"] * self.has_copy):
            shifted = f" + 0.1 * diff_{self.axes[-1]}({self.random.choice(above)})" if above else ""
            lines += [f"[field {name}]", f"initial = random({number}) - 0.5{shifted * self.random.randint(0, 1)}"]
            lines += self.boundaries() + self.region() + self.storage(name)
            above += [name] * (number < 4)
        self.least_size = max(self.least_size, len(above) + 1)
        return lines

    def write_text(self):
        lines = [
            "[grid]",
            f"spacing = {' '.join(map(str, self.spacing))}",
            f"origin = {' '.join(map(str, self.origin))}",
            f"periodic = {' '.join(self.periodic)}",
            f"precision = {'single' if self.single else 'double'}",
            "[time]",
            f"steps = {self.steps}",
            f"dt = {self.dt}",
            "allow_unstable = yes",
            "[parameters]",
            "D = [0, 1, 0.3, -0.6]",
            *self.fields(),
            "[equations]",
            *(f"{name} = {helper.text}" for name, helper in self.helpers.items()),
            *self.equations,
            *self.stage_lines,
            "[output]",
            "file = last.h5",
            *itertools.chain.from_iterable(self.sections),
        ]
        return "\n".join(lines) + "\n"

    def mute(self, source):
        """For a source that has fallen on cells that take none, which is refused."""
        self.text = re.sub(rf"({re.escape(source)}\n.*\nvalue = ).*", r"\g<1>0", self.text)

    def grows_with_planes(self):
        """Whether an updated field has no region along the last axis."""
        sections = (re.search(rf"\[field {name}\]\n(.*?)^\[", self.text, re.S | re.M)[1] for name in self.updated)
        return any(f"region.{self.axes[-1]}" not in keys for keys in sections)

    def updated_bytes_per_cell(self):
        names = self.updated + ["old"] * self.has_copy
        return sum(2 if name in (self.halves or ()) else 4 if self.single else 8 for name in names)

    def save_inputs(self, folder, size):
        labels = np.random.default_rng(1).integers(0, 5, size[::-1])
        np.save(folder / "label.npy", labels.astype(self.label_type))

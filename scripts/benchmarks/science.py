"""What sources, receivers and monitors cost, and two examples at scale."""

import re
from dataclasses import dataclass

import numpy as np

from . import problems
from .kernels import KERNEL, cube, describe, run_standard, standard
from .problems import Problem
from .session import Run, Session
from .streaming import GB, SMALL_BUDGET, SMALL_COLUMN, run_streamed, streamed_heat
from .table import Group, Row, verdict

MONITOR = "[monitor]\nheat = sum(u)\nevery = 100\nfile = monitor.csv"


def with_survey(session: Session, problem: Problem) -> Problem:
    """One source, and 100 x 100 receivers between the cells of a plane, as on the sea's surface."""
    nx, ny, nz = problem.size
    x, y = np.meshgrid(np.linspace(5.3, nx - 6.3, 100), np.linspace(5.6, ny - 6.6, 100))
    points = session.kept / f"receivers-{nx}x{ny}x{nz}.csv"
    np.savetxt(points, np.column_stack([x.ravel(), y.ravel(), np.full(x.size, nz - 8.4)]), "%.4f", ",")
    return problem.plus(
        f"[source shot]\nfield = p\nat = {nx / 2 + 0.3} {ny / 2 + 0.4} {nz - 12.5}\nvalue = ricker(t - 40, 0.03)\n"
        f'[receivers surface]\nfield = p\npoints = "{points}"'
    )


def compare(plain: Run, observed: Run, allowed: float) -> Row:
    """Counts the time for output too, since that is where samples and sums are gathered and written."""
    seconds = observed.seconds
    rate = observed.rate * seconds["stepping"] / (seconds["stepping"] + seconds["output"])
    cost = 1 - rate / plain.rate
    row: Row = {"GCell/s": rate, "without": plain.rate, "cost %": cost, "allowed %": allowed}
    return row | {"result": verdict(cost <= allowed)}


def resident_receivers(session: Session) -> Row:
    plain = run_standard(session, "wave-single")
    return compare(plain, session.resident(with_survey(session, standard(session, "wave-single")), plain.rate), 0.10)


def streamed_receivers(session: Session) -> Row:
    size, budget = session.pick(((1024, 1024, 2048), 16 * GB), (SMALL_COLUMN, 2 * SMALL_BUDGET))
    plain = run_streamed(session, problems.wave(size), budget, 200)
    return compare(plain, run_streamed(session, with_survey(session, problems.wave(size)), budget, 200), 0.10)


def resident_monitor(session: Session) -> Row:
    plain = run_standard(session, "3d7-single")
    return compare(plain, session.resident(standard(session, "3d7-single").plus(MONITOR), plain.rate), 0.05)


def streamed_monitor(session: Session) -> Row:
    problem, budget, steps = streamed_heat(session)
    plain = run_streamed(session, problem, budget, steps)
    return compare(plain, run_streamed(session, problem.plus(MONITOR), budget, steps), 0.05)


def measure_dendrite(session: Session) -> Row:
    """The example as it is shipped, without its monitor and outputs."""
    _, *pieces = re.split(r"^(\[.*\]).*\n", (problems.ROOT / "config/dendrite.ini").read_text(), flags=re.MULTILINE)
    sections = dict(zip(pieces[::2], pieces[1::2], strict=True))
    physics = "".join(f"{name}\n{keys}" for name, keys in sections.items() if re.match(r"\[(param|field|equ)", name))
    grid, time = (
        re.sub(r"(?m)^(size|precision|end|steps) *=.*\n", "", sections[name]) for name in ("[grid]", "[time]")
    )
    return describe(session.resident(Problem(physics, cube(session, 768), grid=grid, time=time), 40))


@dataclass(frozen=True)
class Example(Problem):
    """`sections` is a whole run file, which keeps its own end."""

    def text(self, steps: int, machine_defaults: dict[str, str]) -> str:
        text = re.sub(r"(?m)^size = .*", f"size = {' '.join(map(str, self.size))}", self.sections)
        return f"{text}\n[machine]\n{self.machine_keys(machine_defaults)}"


def measure_dipole(session: Session) -> Row:
    edge, layer, box, count = session.pick((512, 10, 200, 100), (29, 6, 12, 2))
    problem = Example((problems.ROOT / "config/dipole.ini").read_text(), (edge,) * 3)
    keys = {"layer": layer, "box": box, "count": count}
    flags = [word for key, value in keys.items() for word in ("--set", f"parameters.{key}={value}")]
    run = session.run(problem, 0, *flags).require_tier("device")
    powers = np.loadtxt(run.folder / "dipole/power.csv", delimiter=",", skiprows=1)[-1, 2:]
    error = float(np.abs(powers / (np.pi * np.linspace(1 / 60, 1 / 20, count) ** 2 / 3) - 1).max())
    memory = run.report["peak_bytes"]["device"] / (6 * problem.value_bytes * problem.cells)
    row: Row = {"GCell/s": run.rate, "error %": error, "memory": memory, "compiling s": run.seconds["compiling"]}
    return row | {"result": verdict(memory < 1.5, error < 0.015)}


GROUPS = [
    Group(
        "observers",
        "a source and 10,000 receivers on the wave, and a sum every 100 steps on the 7-point stencil",
        ["GCell/s", "without", "cost %", "allowed %"],
        {
            "receivers-resident": resident_receivers,
            "receivers-streamed": streamed_receivers,
            "monitor-resident": resident_monitor,
            "monitor-streamed": streamed_monitor,
        },
    ),
    Group("dendrite", "config/dendrite.ini on 768^3", KERNEL, {"768": measure_dendrite}),
    Group(
        "dipole",
        "config/dipole.ini on 512^3, a box of 200 cells and 100 frequencies; targets 1.5% and 1.5 times the six fields",
        ["GCell/s", "error %", "memory", "compiling s"],
        {"512": measure_dipole},
    ),
]

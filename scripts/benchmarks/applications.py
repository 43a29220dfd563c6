"""Whole systems of equations, from the run files of run_files/ as they stand."""

import csv
import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .kernels import describe
from .problems import Problem, Size
from .session import Run, Session
from .table import Group, Row, verdict

SMALL_CUBE = (48, 48, 48)


@dataclass(frozen=True)
class RunFile(Problem):
    """`sections` is a whole run file, whose size and steps are replaced."""

    @property
    def steps(self) -> int:
        return int(re.findall(r"^steps = (\d+)", self.sections, re.MULTILINE)[0])

    def text(self, steps: int, machine_defaults: dict[str, str]) -> str:
        text = re.sub(r"^size = .*", f"size = {' '.join(map(str, self.size))}", self.sections, flags=re.MULTILINE)
        text = re.sub(r"^steps = .*", f"steps = {steps}", text, flags=re.MULTILINE)
        return f"{text}\n[machine]\n{self.machine_keys(machine_defaults)}"


# The run file behind each case in half storage, and its fields.
HALVED = {"acoustic-half": ("acoustic", ["v", "p", "old"]), "lbm-half": ("lbm_short", ["f{q}"])}


def run_file(session: Session, name: str, size: Size | None = None) -> RunFile:
    name, halves = HALVED.get(name, (name, []))
    text = (Path(__file__).parent / "run_files" / f"{name}.ini").read_text()
    for field in halves:
        title = f"[field {field}]\n"
        text = (text if title in text else text + title).replace(title, f"{title}storage = half\n")
    own_size = tuple(map(int, re.findall(r"^size = (.*)", text, re.MULTILINE)[0].split()))
    return RunFile(text, session.pick(size or own_size, SMALL_CUBE))


def plain_run(name: str, session: Session) -> Run:
    """The run file as it stands, untuned. It is run once for all the cases that compare with it."""
    problem = run_file(session, name)
    key = (problem, 1, False)
    if key not in session.timed_runs:
        session.timed_runs[key] = session.run(problem, session.pick(problem.steps, 3)).require_tier("device")
    return session.timed_runs[key]


def figures(run: Run) -> Row:
    return describe(run) | {
        "bytes a cell": run.report["peak_bytes"]["device"] / run.report["cells"],
        "planned time %": run.seconds["predicted"] / run.seconds["stepping"],
        "compiling s": run.seconds["compiling"],
    }


class Targets(NamedTuple):
    first: float
    second: float
    most_bytes: float | None = None


def measure(name: str, targets: Targets, session: Session, edge: int | None = None) -> Row:
    problem = run_file(session, name, (edge,) * 3 if edge else None)
    steps = session.pick(problem.steps * (50 if edge else 1), 3)
    if session.options.tune:
        session.tune(problem)
    run = session.run(problem, steps, tuned=session.options.tune).require_tier("device")
    session.timed_runs.setdefault((problem, 1, session.options.tune), run)
    is_small = not targets.most_bytes or run.report["peak_bytes"]["device"] <= targets.most_bytes * problem.cells
    row: Row = {"target": targets.first, "second": targets.second, "at most": targets.most_bytes}
    return figures(run) | row | {"result": verdict(run.rate >= targets.first and is_small)}


def measure_against_memory(name: str, session: Session) -> Row:
    problem = run_file(session, name)
    run = session.run(problem, session.pick(problem.steps, 3)).require_tier("device")
    plan = session.run(problem.on(strategy="split"), 3, "--plan").log
    moved = sum(map(float, re.findall(r"(\d+) bytes and \d+ operations", plan)))
    if not session.limits or not moved:
        return figures(run)
    limit = session.limits.bytes_per_s / moved / 1e9
    shares: Row = {"bytes moved": moved, "limit": limit, "of limit %": run.rate / limit}
    return figures(run) | shares | {"result": verdict(run.rate >= 0.6 * limit)}


def measure_form(name: str, other: str, factor: int, most_cost: float, session: Session) -> Row:
    """A step of `name` is `factor` steps of `other`."""
    rate, other_rate = factor * plain_run(name, session).rate, plain_run(other, session).rate
    cost = 1 - rate / other_rate
    return {
        "GCell/s": rate,
        "against": other,
        "its rate": other_rate,
        "cost %": cost,
        "result": verdict(cost <= most_cost),
    }


def measure_columns(name: str, session: Session) -> Row:
    problem, alone = run_file(session, name).on(devices="0 0 0 0"), plain_run(name, session)
    run = session.run(problem, session.pick(problem.steps, 3)).require_tier("device")
    row: Row = {"alone": alone.rate, "share %": run.rate / alone.rate, "exchange": run.report["exchange_steps"]}
    return figures(run) | row | {"result": verdict(run.rate >= 0.9 * alone.rate)}


def measure_model(name: str, session: Session) -> Row:
    seconds = session.tune(run_file(session, name))
    with (session.kept / f"{session.runs:03}-{session.case}.csv").open() as table:
        rates = [float(row["gcells_per_second"]) for row in csv.DictReader(table) if row["gcells_per_second"]]
    row: Row = {"shapes": len(rates), "best": max(rates), "modelled": rates[0], "of best %": rates[0] / max(rates)}
    return row | {"tuning s": seconds, "result": verdict(rates[0] >= 0.9 * max(rates))}


def measure_streamed(name: str, tier: str, size: Size, steps: int, session: Session) -> Row:
    problem = run_file(session, name, size)
    shorter = replace(problem, size=(*problem.size[:2], session.pick(896, 48)))
    resident = session.run(shorter, session.pick(24 * 10**9 // shorter.cells // 12 * 12, 3))
    budget = session.pick(6 * 10**9, 6 * 10**6)
    if session.options.small:
        problem = replace(problem, size=(48, 48, 200)).on(device_memory=budget)
    if tier == "disk":
        problem = problem.on(host_memory=session.pick(2, 3) * budget, device_memory=budget)
    run = session.run(problem, session.pick(steps, 3)).require_tier(tier)
    row: Row = {"resident": resident.rate, "share %": run.rate / resident.rate, "pass": run.report["pass_steps"]}
    row |= {"round": run.report["round_steps"], "disk busy %": run.seconds["disk_busy"] / run.seconds["stepping"]}
    return figures(run) | row | {"result": verdict(run.rate >= 0.9 * resident.rate) if tier == "host" else ""}


# GCell/s that plain hand-written kernels suggest, GCell/s that the limits do, and bytes of GPU memory a cell.
TARGETS = {
    "acoustic": Targets(126, 165, 14),
    "acoustic-half": Targets(240, 240, 7),
    "tti": Targets(28, 40, 52),
    "elastic4": Targets(23, 29, 56),
    "elastic8": Targets(19, 24, 56),
    "elastic4_cpml": Targets(16, 22, 64),
    "fdtd_cpml": Targets(31, 60, 32),
    "lbm": Targets(18, 36, 95),
    "lbm-half": Targets(50, 50, 48),
    "tgv": Targets(4.5, 7, 170),
    "porous": Targets(129, 300, 8),
}
FIGURES = ["GCell/s", "strategy", "depth", "bytes a cell", "planned time %", "compiling s"]

GROUPS = [
    Group(
        "applications",
        "seismic waves, FDTD, lattice Boltzmann, flow and diffusion, on an empty cache",
        [*FIGURES, "target", "second", "at most"],
        {name: partial(measure, name, targets) for name, targets in TARGETS.items()}
        | {"acoustic-256": partial(measure, "acoustic", Targets(95, 130), edge=256)},
    ),
    Group(
        "systems",
        "systems that the kernels were not fitted to, against the memory limit of the kernels of one step",
        [*FIGURES, "bytes moved", "limit", "of limit %"],
        {name: partial(measure_against_memory, name) for name in ("viscoelastic", "d3q27", "mhd")},
    ),
    Group(
        "forms",
        "the same work written with the library, indices and stages, and a dt that follows a monitor",
        ["GCell/s", "against", "its rate", "cost %"],
        {
            "lbm": partial(measure_form, "lbm_short", "lbm", 1, 0.03),
            "elastic4_cpml": partial(measure_form, "elastic4_cpml_short", "elastic4_cpml", 1, 0.03),
            "acoustic_cpml": partial(measure_form, "acoustic_cpml_short", "acoustic_cpml", 1, 0.03),
            "tti": partial(measure_form, "tti_sponge_short", "tti_sponge", 1, 0.03),
            "fdtd_cpml": partial(measure_form, "fdtd_cpml_short", "fdtd_cpml", 1, 0.03),
            "tgv": partial(measure_form, "tgv_short", "tgv", 3, 0.03),
            "tgv-adaptive": partial(measure_form, "tgv_adaptive", "tgv_short", 1, 0.1),
        },
    ),
    Group(
        "columns",
        "four columns on one GPU, which exchange halos; they should keep 90% of the rate of one",
        [*FIGURES, "alone", "share %", "exchange"],
        {name: partial(measure_columns, name) for name in ("lbm", "elastic4_cpml")},
    ),
    Group(
        "model",
        "the model's shape for each application against the best that the tuner finds, both as the tuner times them",
        ["shapes", "best", "modelled", "of best %", "tuning s"],
        {name: partial(measure_model, name) for name in TARGETS},
    ),
    Group(
        "large",
        "elastic4_cpml with 1024 x 1024 planes: 100 GB from host memory, and 25 GB from SSD through 6 and 12 GB; "
        "lbm with 512 x 512 planes: 102 GB from host memory",
        [*FIGURES, "resident", "share %", "pass", "round", "disk busy %"],
        {
            "host": partial(measure_streamed, "elastic4_cpml", "host", (1024, 1024, 1792), 300),
            "disk": partial(measure_streamed, "elastic4_cpml", "disk", (1024, 1024, 448), 30),
            "lbm-host": partial(measure_streamed, "lbm", "host", (512, 512, 5120), 300),
        },
    ),
]

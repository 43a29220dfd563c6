"""Grids that exceed GPU memory or host memory, and ranks that share a GPU."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py

from . import problems, separable
from .kernels import TARGETS, run_standard, standard
from .problems import Problem, Size
from .separable import Separable
from .session import Run, Session
from .table import Group, Row, verdict

GB = 10**9
SMALL_COLUMN = (64, 48, 800)  # 9.8 MB a field
SMALL_BUDGET = 3_000_000

Make = Callable[[Size], Separable]


def resident_rate(session: Session, make: Make, size: Size) -> float:
    """With the same planes, and about as many as fit with room to spare."""
    depth = session.pick(2**32 // (size[0] * size[1]) // (2 if make is separable.wave else 1), 32)
    expected = TARGETS["wave-single" if make is separable.wave else "3d7-single"]
    return session.resident(make((size[0], size[1], depth)).problem, expected).rate


def describe(case: Separable, run: Run, resident: float) -> tuple[Row, bool]:
    """Also returns whether the output is right."""
    error, seconds = case.error(run.folder), run.seconds
    row: Row = {
        "GCell/s": run.rate,
        "resident": resident,
        "share %": run.rate / resident,
        "steps": run.report["steps"],
        "pass": run.report["pass_steps"],
        "round": run.report["round_steps"],
        "GPU busy %": seconds["device_busy"] / seconds["stepping"],
        "disk busy %": seconds["disk_busy"] / seconds["stepping"],
        "predicted time %": seconds["predicted"] / seconds["stepping"],
        "error": error,
    }
    return row, error <= case.tolerance


def measure_host(make: Make, size: Size, steps: int, least_share: float | None, session: Session) -> Row:
    """Without a target, it is the baseline with one step per pass."""
    case = make(session.pick(size, SMALL_COLUMN))
    problem = session.pick(case.with_output(), case.with_output().on(device_memory=SMALL_BUDGET))
    resident = resident_rate(session, make, problem.size)
    run = session.run(problem if least_share else problem.on(pass_steps=1), session.pick(steps, min(steps, 12)))
    row, right = describe(case, run.require_tier("host"), resident)
    if not least_share:
        return row | {"result": "right" if right else "WRONG"}
    return row | {"target %": least_share, "result": verdict(run.rate >= least_share * resident, right)}


def measure_disk(size: Size, kind: str, session: Session, scale: int = 1) -> Row:
    case = separable.heat(session.pick(size, SMALL_COLUMN))
    host_bytes, device_bytes = session.pick((24 * GB // scale, 12 * GB // scale), (SMALL_BUDGET, SMALL_BUDGET))
    problem = case.with_output().on(host_memory=host_bytes, device_memory=device_bytes)
    resident = resident_rate(session, separable.heat, problem.size)
    if kind == "baseline":
        run = session.run(problem.on(pass_steps=1, round_steps=1), 2)
    else:
        longest_round = session.run(problem, 10**6, "--plan").require_tier("disk").report["round_steps"]
        run = session.run(problem, 2 * longest_round)
    row, right = describe(case, run.require_tier("disk"), resident)

    # If a round reads and writes the field once, and the host holds two planes for each of its steps.
    field_bytes, plane_bytes = 4 * problem.cells, 4 * problem.size[0] * problem.size[1]
    moved = run.report["bytes"]["disk_read"] + run.report["bytes"]["disk_written"]
    disk_rate = moved / run.seconds["disk_busy"]
    limit = min(resident, problem.cells * host_bytes / (2 * plane_bytes) / (2 * field_bytes / disk_rate) / 1e9)
    row |= {"fields moved": moved / field_bytes, "disk GB/s": disk_rate / GB}
    if kind == "baseline":
        return row | {"result": "right" if right else "WRONG"}
    busiest = max(run.seconds["device_busy"], run.seconds["disk_busy"]) / run.seconds["stepping"]
    met = run.rate >= 0.85 * limit if kind == "cube" else run.rate >= 780 and busiest >= 0.9
    return row | {"limit": limit, "of limit %": run.rate / limit, "result": verdict(met, right)}


def same_bits(first: Path, second: Path) -> bool:
    with h5py.File(first, "r") as one, h5py.File(second, "r") as other:
        a, b = one["fields/u"], other["fields/u"]
        return a.shape == b.shape and all(a[z].tobytes() == b[z].tobytes() for z in range(len(a)))


def measure_restart(session: Session) -> Row:
    problem = problems.stencil("3d7", session.pick((512, 512, 1024), SMALL_COLUMN))
    budget, steps = session.pick((GB // 8, 300), (SMALL_BUDGET // 2, 14))
    session.run(problem.plus("[output]\nfile = unbroken.h5"), steps).require_tier("device")
    streamed = problem.plus("[checkpoint]\nfile = state.h5").on(host_memory=budget, device_memory=budget)
    first = session.run(streamed, steps // 2, ranks=2).require_tier("disk")
    second = session.run(streamed, steps, ranks=3).require_tier("disk")
    resumed = second.report["resumed_from_step"]
    right = resumed == steps // 2 and same_bits(second.folder / "state.h5", second.folder / "unbroken.h5")
    return {"2 ranks": first.rate, "3 ranks": second.rate, "resumed at": resumed, "result": verdict(True, right)}


def measure_periodic(session: Session) -> Row:
    problem = problems.stencil("3d7", session.pick((512, 512, 4096), SMALL_COLUMN), boundary="periodic")
    budget, steps = session.pick((GB, 600), (SMALL_BUDGET, 14))
    session.run(problem.plus("[output]\nfile = resident.h5"), steps).require_tier("device")
    streamed = problem.plus("[output]\nfile = streamed.h5").on(host_memory=budget, device_memory=budget)
    run = session.run(streamed, steps).require_tier("disk")
    scratch, right = (
        run.scratch_bytes / (4 * problem.cells),
        same_bits(run.folder / "streamed.h5", run.folder / "resident.h5"),
    )
    return {
        "GCell/s": run.rate,
        "round": run.report["round_steps"],
        "scratch %": scratch,
        "predicted time %": run.seconds["predicted"] / run.seconds["stepping"],
        "result": verdict(1 <= scratch <= 1.05, right),
    }


def run_streamed(session: Session, problem: Problem, device_bytes: int, steps: int, ranks: int = 1) -> Run:
    """From host memory, once per session. A budget of 0 is left unset."""
    key = (problem.on(device_memory=device_bytes) if device_bytes else problem, ranks, False)
    if key not in session.timed_runs:
        session.timed_runs[key] = session.run(key[0], session.pick(steps, 12), ranks=ranks).require_tier("host")
    return session.timed_runs[key]


def streamed_heat(session: Session) -> tuple[Problem, int, int]:
    """A problem, device budget and number of steps that stream for a few seconds."""
    size, budget = session.pick(((1024, 1024, 4096), 12 * GB), (SMALL_COLUMN, 2 * SMALL_BUDGET))
    return problems.stencil("3d7", size), budget, 600


def measure_sharing(kind: str, ranks: int, devices: int, session: Session) -> Row:
    """The GPU's own memory is shared out, but in the tight case only 12 GB, which makes slabs thin."""
    listed = " ".join(["0"] * devices)
    if kind == "resident":
        alone = run_standard(session, "3d7-single")
        shared = session.resident(standard(session, "3d7-single").on(devices=listed), alone.rate, ranks)
    else:
        problem, budget, steps = streamed_heat(session)
        if kind == "streamed":
            problem, budget = session.pick((problems.stencil("3d7", (2048, 2048, 3072)), 0), (problem, budget))
        alone = run_streamed(session, problem, budget, steps)
        shared = run_streamed(session, problem.on(devices=listed), budget // (ranks * devices), steps, ranks)
    share, grid = shared.rate / alone.rate, "x".join(map(str, shared.report["rank_grid"]))
    row: Row = {"GCell/s": shared.rate, "alone": alone.rate, "share %": share, "rank grid": grid}
    predicted = shared.seconds["predicted"] / shared.seconds["stepping"]
    return row | {
        "exchange": shared.report["exchange_steps"],
        "predicted time %": predicted,
        "result": verdict(share >= 0.85),
    }


def measure_memory(length: int, session: Session) -> Row:
    (nx, ny, nz), budget = session.pick(((512, 512, 1024), GB // 10), (SMALL_COLUMN, SMALL_BUDGET))
    case = separable.heat((nx, ny, length * nz))
    problem = case.with_output().on(backend="cpu", host_memory=budget, device_memory=budget)
    run = session.run(problem, 8).require_tier("disk")
    allowed, scratch, error = 2 * budget + 200e6, run.scratch_bytes / (4 * problem.cells), case.error(run.folder)
    return {
        "field MB": 4 * problem.cells / 1e6,
        "peak MB": run.resident_bytes / 1e6,
        "allowed MB": allowed / 1e6,
        "scratch %": scratch,
        "error": error,
        "result": verdict(run.resident_bytes <= allowed and 1 <= scratch <= 1.05, error <= case.tolerance),
    }


LONG, CUBE = (1024, 1024, 12288), (2344, 2344, 2344)
SHARINGS = {"2-ranks": (2, 1), "4-ranks": (4, 1), "2-devices": (1, 2), "4-devices": (1, 4)}
SHARE = ["GCell/s", "resident", "share %"]
CHECKS = ["predicted time %", "error"]

GROUPS = [
    Group(
        "host",
        "103 GB from host memory, 2048 x 2048 x 6144 (7-point) or 2048^3 (wave), checked against NumPy on every plane",
        [*SHARE, "target %", "steps", "pass", "GPU busy %", *CHECKS],
        {
            "3d7": partial(measure_host, separable.heat, (2048, 2048, 6144), 720, 0.92),
            "wave": partial(measure_host, separable.wave, (2048, 2048, 2048), 300, 0.85),
            "3d7-unblocked": partial(measure_host, separable.heat, (2048, 2048, 6144), 2, None),
            "wave-unblocked": partial(measure_host, separable.wave, (2048, 2048, 2048), 2, None),
        },
    ),
    Group(
        "disk",
        "52 GB of the 7-point stencil from SSD through 24 GB of host and 12 GB of GPU memory, checked likewise",
        [*SHARE, "limit", "of limit %", "round", "fields moved", "disk GB/s", "GPU busy %", "disk busy %", *CHECKS],
        {
            "long": partial(measure_disk, LONG, "long"),
            "cube": partial(measure_disk, CUBE, "cube"),
            "cube-eighth": partial(measure_disk, (1172, 1172, 1172), "cube", scale=8),
            "long-unblocked": partial(measure_disk, LONG, "baseline"),
            "cube-unblocked": partial(measure_disk, CUBE, "baseline"),
        },
    ),
    Group(
        "restart",
        "1 GB from SSD on two ranks, resumed on three, against the bits of an unbroken resident run",
        ["2 ranks", "3 ranks", "resumed at"],
        {"disk": measure_restart},
    ),
    Group(
        "periodic",
        "4.3 GB from SSD with every axis periodic: the size of scratch, and the bits of a resident run",
        ["GCell/s", "round", "scratch %", "predicted time %"],
        {"disk": measure_periodic},
    ),
    Group(
        "sharing",
        "the 7-point stencil on one GPU shared by several ranks, or listed several times; each should keep 85%",
        ["GCell/s", "alone", "share %", "rank grid", "exchange", "predicted time %"],
        {
            f"{kind}-{name}": partial(measure_sharing, kind, *shape)
            for kind in ("resident", "streamed", "tight")
            for name, shape in SHARINGS.items()
        },
    ),
    Group(
        "memory",
        "peak resident memory and scratch, on the CPU with a simulated device, for a column and one ten times as long",
        ["field MB", "peak MB", "allowed MB", "scratch %", "error"],
        {"short": partial(measure_memory, 1), "long": partial(measure_memory, 10)},
    ),
]

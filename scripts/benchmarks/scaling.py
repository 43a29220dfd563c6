"""What the planner predicts for clusters. Nothing here is measured, and no GPU is needed."""

import re
from dataclasses import replace
from functools import partial

from . import problems
from .applications import RunFile
from .session import Run, Session
from .table import Group, Row

GPUS_PER_NODE = 4
STEPS = 10000
NODE = "gpu = H100\nhost_memory = 512 GB\npcie = 35 GB/s\nlatency = 5 us"


def problem_of(name: str) -> problems.Problem:
    if name in problems.SHAPES:
        return problems.stencil(name, ())
    return RunFile((problems.ROOT / f"scripts/benchmarks/run_files/{name}.ini").read_text(), ())


def plan(session: Session, problem: problems.Problem, cells_per_gpu: float, gpus: int, gbits: int, *env: str) -> Run:
    """For a cube whose edge is a multiple of 8."""
    per_node = min(gpus, GPUS_PER_NODE)
    cluster = session.kept / f"cluster-{gpus}-{gbits}.ini"
    cluster.write_text(
        f"[cluster]\nnodes = {gpus // per_node}\ngpus_per_node = {per_node}\nnetwork = {gbits} Gbit/s\n{NODE}\n"
    )
    edge = 8 * round((cells_per_gpu * gpus) ** (1 / 3) / 8)
    problem = replace(problem, size=(edge,) * 3).on(backend="cuda")
    return session.run(problem, STEPS, "--plan", "--cluster", str(cluster), launcher=["env", *env])


def rate_of(run: Run) -> float:
    return float(run.report["cells"]) * STEPS / run.seconds["predicted"] / 1e9


def shares_of(run: Run) -> Row:
    """Where the time of a resident plan goes, by the first word of each item."""
    return {f"{name} %": float(share) / 100 for share, name in re.findall(r" ([\d.]+)% (\w+)", run.log)}


def predict(name: str, cells_on_one: int, cells_per_gpu: float, gpus: int, gbits: int, session: Session) -> Row:
    run = plan(session, problem_of(name), cells_per_gpu, gpus, gbits)
    return shares_of(run) | {
        "edge": round(run.report["cells"] ** (1 / 3)),
        "tier": run.report["tier"],
        "rank grid": "x".join(map(str, run.report["rank_grid"])),
        "GCell/s": rate_of(run),
        "efficiency %": rate_of(run) / gpus / rate_of(plan(session, problem_of(name), cells_on_one, 1, gbits)),
        "result": "predicted",
    }


def compare_legs(name: str, gbits: int, session: Session) -> Row:
    forced: tuple[list[str], ...] = (["DRSOLVE_LEGS=0"], ["DRSOLVE_LEGS=1"], [])
    whole, divided, chosen = (plan(session, problem_of(name), 2048**3 / 64, 64, gbits, *env) for env in forced)
    return {
        "GCell/s": rate_of(whole),
        "in legs": rate_of(divided),
        "their bytes %": divided.report["bytes"]["network"] / whole.report["bytes"]["network"],
        "legs chosen": chosen.report["legs"],
        "result": "predicted",
    }


STAGGERED = ["elastic4", "elastic8", "elastic4_cpml", "fdtd_cpml"]
SERIES = {"strong": (2048**3, False), "weak": (1536**3, True), "weak-streamed": (2880**3, True)}
EDGES = {"3d7": 1536, "acoustic": 1024, "elastic4": 768}
COLUMNS = ["edge", "tier", "rank grid", "GCell/s", "efficiency %"]

GROUPS = [
    Group(
        "scaling",
        "PREDICTED, NOT MEASURED: the 7-point stencil on a cube, by GPUs; a node has 4 H100, 512 GB and 400 Gbit/s",
        COLUMNS,
        {
            f"{name}-{gpus}": partial(predict, "3d7", cells, cells / (1 if is_weak else gpus), gpus, 400)
            for name, (cells, is_weak) in SERIES.items()
            for gpus in (1, 4, 16, 64, 256, 1024)
        },
    ),
    Group(
        "clusters",
        "PREDICTED, NOT MEASURED: weak scaling on 1,024 GPUs and 2048 cubed on 64, by Gbit/s of such a node",
        [*COLUMNS, "whole %", "parts %", "packing %", "copies %", "small %", "waiting %"],
        {
            f"{name}-{kind}-{gbits}": partial(predict, name, edge**3, cells_per_gpu, gpus, gbits)
            for name, edge in EDGES.items()
            for kind, cells_per_gpu, gpus, gbits in (
                ("weak", edge**3, 1024, 400),
                ("weak", edge**3, 1024, 1600),
                ("strong", 2048**3 / 64, 64, 1600),
            )
        },
    ),
    Group(
        "legs",
        "PREDICTED, NOT MEASURED: 2048 cubed on 64 GPUs, with an exchange after each step or after each of its legs",
        ["GCell/s", "in legs", "their bytes %", "legs chosen"],
        {f"{name}-{gbits}": partial(compare_legs, name, gbits) for name in STAGGERED for gbits in (400, 1600)},
    ),
]

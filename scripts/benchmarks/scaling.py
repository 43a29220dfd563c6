"""What the planner predicts for clusters. Nothing here is measured, and no GPU is needed."""

from functools import partial

from . import problems
from .session import Run, Session
from .table import Group, Row

GPUS_PER_NODE = 4
STEPS = 10000
NODE = "gpu = H100\nhost_memory = 512 GB\npcie = 35 GB/s\nnetwork = 400 Gbit/s\nlatency = 5 us"


def plan(session: Session, cells_per_gpu: float, gpus: int) -> Run:
    """For a cube whose edge is a multiple of 8."""
    per_node = min(gpus, GPUS_PER_NODE)
    cluster = session.kept / f"cluster-{gpus}.ini"
    cluster.write_text(f"[cluster]\nnodes = {gpus // per_node}\ngpus_per_node = {per_node}\n{NODE}\n")
    edge = 8 * round((cells_per_gpu * gpus) ** (1 / 3) / 8)
    return session.run(
        problems.stencil("3d7", (edge,) * 3).on(backend="cuda"), STEPS, "--plan", "--cluster", str(cluster)
    )


def rate_of(run: Run) -> float:
    return float(run.report["cells"]) * STEPS / run.seconds["predicted"] / 1e9


def predict(cells_on_one: int, is_weak: bool, gpus: int, session: Session) -> Row:
    run = plan(session, cells_on_one / (1 if is_weak else gpus), gpus)
    return {
        "edge": round(run.report["cells"] ** (1 / 3)),
        "tier": run.report["tier"],
        "rank grid": "x".join(map(str, run.report["rank_grid"])),
        "GCell/s": rate_of(run),
        "efficiency %": rate_of(run) / gpus / rate_of(plan(session, cells_on_one, 1)),
        "result": "predicted",
    }


SERIES = {"strong": (2048**3, False), "weak": (1536**3, True), "weak-streamed": (2880**3, True)}

GROUPS = [
    Group(
        "scaling",
        "PREDICTED, NOT MEASURED: the 7-point stencil on a cube, by GPUs; a node has 4 H100, 512 GB and 400 Gbit/s",
        ["edge", "tier", "rank grid", "GCell/s", "efficiency %"],
        {
            f"{name}-{gpus}": partial(predict, *series, gpus)
            for name, series in SERIES.items()
            for gpus in (1, 4, 16, 64, 256, 1024)
        },
    )
]

"""How well the plan foretells the stepping time, on grids that suit a small machine."""

from collections.abc import Callable
from functools import partial
from statistics import median

from . import problems
from .problems import Problem, Size
from .session import Session
from .streaming import SMALL_BUDGET, SMALL_COLUMN
from .table import Group, Row, verdict

MB = 10**6
REPEATS = 3

Make = Callable[[Size], Problem]
heat: Make = partial(problems.stencil, "3d7")
ring: Make = partial(problems.stencil, "3d7", boundary="periodic")


def measure(make: Make, size: Size, steps: int, machine: dict[str, int], session: Session, ranks: int = 1) -> Row:
    keys = {key: session.pick(value, SMALL_BUDGET) if "memory" in key else value for key, value in machine.items()}
    problem = make(session.pick(size, SMALL_COLUMN)).on(**keys)
    runs = [session.run(problem, session.pick(steps, 4), ranks=ranks) for _ in range(session.pick(REPEATS, 1))]
    shares = [run.seconds["predicted"] / run.seconds["stepping"] for run in runs]
    return {
        "tier": runs[0].report["tier"],
        "GCell/s": median(run.rate for run in runs),
        "predicted time %": median(shares),
        "least %": min(shares),
        "most %": max(shares),
        "result": verdict(abs(median(shares) - 1) <= 0.2),
    }


GROUPS = [
    Group(
        "prediction",
        f"the planned time as a share of the real one, which should be within 20%; the median of {REPEATS} runs",
        ["tier", "GCell/s", "predicted time %", "least %", "most %"],
        {
            "resident": partial(measure, heat, (384, 384, 384), 200, {}),
            "resident-2-ranks": partial(measure, heat, (384, 384, 384), 200, {}, ranks=2),
            "resident-wave": partial(measure, problems.wave, (256, 256, 256), 150, {}),
            "host": partial(measure, heat, (256, 256, 2048), 100, {"device_memory": 64 * MB}),
            "host-unblocked": partial(measure, heat, (256, 256, 2048), 16, {"device_memory": 64 * MB, "pass_steps": 1}),
            "disk": partial(measure, heat, (256, 256, 4096), 60, {"host_memory": 100 * MB}),
            "disk-2-ranks": partial(measure, heat, (512, 512, 1024), 40, {"host_memory": 64 * MB}, ranks=2),
            "disk-wave": partial(measure, problems.wave, (256, 256, 1024), 30, {"host_memory": 100 * MB}),
            "disk-periodic": partial(measure, ring, (200, 200, 4000), 60, {"host_memory": 50 * MB}),
            "disk-unblocked": partial(measure, heat, (512, 512, 1024), 4, {"host_memory": 200 * MB, "round_steps": 1}),
            "disk-tiny": partial(measure, heat, (128, 128, 4096), 60, {"host_memory": 8 * MB}),
        },
    )
]

"""What 100,000 points with a trace each cost the acoustic shot."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from .applications import plain_run, run_file
from .problems import Size
from .session import Run, Session
from .table import Group, Row, verdict

SPACING, INTERVAL = 10, 0.002
MOST_COST, MOST_START_S = 0.15, 2


def positions(layout: str, size: Size, count: int) -> NDArray[np.float64]:
    """Between the cells, in no order: under the surface, or all over the volume."""
    cells = np.random.default_rng(1).uniform(1, np.array(size) - 2, (count, 3))
    if layout == "surface":
        cells[:, 2] = size[2] - 3.4
    return SPACING * cells


def write_traces(path: Path, points: NDArray[np.float64], samples: int) -> None:
    row = np.random.default_rng(2).random(len(points), np.float32) - 0.5
    with h5py.File(path, "w") as file:
        file["points"], file["time"] = points, INTERVAL * np.arange(samples)
        file["traces"] = np.cos(np.arange(samples, dtype=np.float32))[:, None] * row


def busy_seconds(run: Run) -> float:
    return run.seconds["stepping"] + run.seconds["output"]


def start_seconds(run: Run) -> float:
    """All that is not stepping, writing or compiling, so the end of the run counts too."""
    return run.seconds["total"] - busy_seconds(run) - run.seconds["compiling"]


def measure(kind: str, layout: str, interpolation: str, session: Session) -> Row:
    problem = run_file(session, "acoustic")
    steps = session.pick(problem.steps, 3)
    plain = plain_run("acoustic", session)

    points = positions(layout, problem.size, session.pick(100_000, 1000))
    path = session.folder / ("traces.h5" if kind == "sources" else "points.csv")
    if kind == "sources":
        write_traces(path, points, session.pick(1000, 10))
        section = f'[source many]\nfield = p\nsignal = "{path}"\nvalue = (v * dt)^2 * signal'
    else:
        np.savetxt(path, points, "%.3f", ",")
        section = f'[receivers many]\nfield = p\npoints = "{path}"'
    sections = f"{problem.sections}\n{section}\ninterpolation = {interpolation}"
    run = session.run(replace(problem, sections=sections), steps).require_tier("device")
    path.unlink()
    cost, start_s = 1 - busy_seconds(plain) / busy_seconds(run), start_seconds(run)
    return {
        "GCell/s": run.rate,
        "without": plain.rate,
        "cost %": cost,
        "start s": start_s,
        "without s": start_seconds(plain),
        "result": verdict(cost <= MOST_COST and start_s <= MOST_START_S),
    }


GROUPS = [
    Group(
        "points",
        "100,000 sources of 1,000 samples each, or receivers, in the acoustic shot; targets 15% and 2 s to start",
        ["GCell/s", "without", "cost %", "start s", "without s"],
        {
            "sources-surface": partial(measure, "sources", "surface", "linear"),
            "sources-volume": partial(measure, "sources", "volume", "linear"),
            "sources-surface-sinc": partial(measure, "sources", "surface", "sinc"),
            "sources-volume-sinc": partial(measure, "sources", "volume", "sinc"),
            "receivers-surface": partial(measure, "receivers", "surface", "linear"),
            "receivers-surface-sinc": partial(measure, "receivers", "surface", "sinc"),
        },
    )
]

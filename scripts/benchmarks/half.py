"""What half storage changes in the results of two applications."""

from dataclasses import replace
from functools import partial

import h5py
import numpy as np
from numpy.typing import NDArray

from .applications import run_file
from .problems import Size
from .session import Session
from .table import Group, Row

Values = NDArray[np.float64]

# A shot from rest, in a smooth medium.
SHOT = ["field.p.initial=0", "field.v.initial=1500 + 2500 * (1 - k / nz)", "parameters.sponge=20 * dx"]
SHOT += ["source.shot.value=ricker(t - 0.1, 12) / 16", "receivers.line.count=100"]
SHOT_SCALES = ["field.p.scale=2^-10", "field.old.scale=2^-10"]


def results(session: Session, name: str, size: Size, steps: int, fields: str, keys: list[str]) -> list[Values]:
    """The last fields, and the traces if there are any."""
    problem = run_file(session, name, size)
    problem = replace(problem, sections=f"{problem.sections}[output]\nfile = last.h5\nfields = {fields}\n")
    run = session.run(problem, session.pick(steps, 200), *(word for key in keys for word in ("--set", key)))
    with h5py.File(run.folder / "last.h5") as file:
        found = [np.array([dataset[()] for dataset in file["fields"].values()], float)]
    for path in run.folder.glob("line.h5"):
        with h5py.File(path) as file:
            found.append(file["traces"][()].astype(float))
    return found


def error(values: Values, expected: Values) -> float:
    return float(np.linalg.norm(values - expected) / np.linalg.norm(expected))


def measure_shot(keys: list[str], session: Session) -> Row:
    size, steps = (160, 160, 160), 600
    single = results(session, "acoustic", size, steps, "p", SHOT)
    half = results(session, "acoustic-half", size, steps, "p", SHOT + SHOT_SCALES + keys)
    worst = max(error(trace, expected) for trace, expected in zip(half[1].T[25:75], single[1].T[25:75], strict=True))
    return {"last field %": error(half[0], single[0]), "traces %": error(half[1], single[1]), "worst trace %": worst}


def measure_flow(speed: float, session: Session) -> Row:
    flows = [
        results(session, name, (64, 64, 64), 600, "ux uy uz", [f"parameters.U={speed}"])[0]
        for name in ("lbm-half", "lbm_short")
    ]
    return {"last field %": error(*flows), "energy %": float((flows[0] ** 2).sum() / (flows[1] ** 2).sum() - 1)}


GROUPS = [
    Group(
        "half",
        "half storage against single precision, as the norm of the difference over that of the values",
        ["last field %", "traces %", "worst trace %", "energy %"],
        {
            "acoustic": partial(measure_shot, []),
            "acoustic-full-velocity": partial(measure_shot, ["field.v.storage=full"]),
            "lbm": partial(measure_flow, 0.02),
            "lbm-slow": partial(measure_flow, 0.0002),
        },
    )
]

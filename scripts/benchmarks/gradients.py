"""Gradients: their time against the forward run's, and their values against Devito's."""

import os
import re
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from .applications import run_file
from .peers import output_of
from .problems import ROOT, Problem
from .session import Session
from .table import Group, Row, verdict

LINE = """[receivers line]
field = vz
from = 0 (ny-1)*dy/2 (nz-25)*dz
to = (nx-1)*dx (ny-1)*dy/2 (nz-25)*dz
count = 1000
every = 4
"""
FIT = """[receivers line]
observed = "{observed}"
[monitor]
J = misfit(line)
[gradient]
of = J
fields = {fields}
"""
MOST_RATIO = 5.5

SHOTS = (205.0, 404.0, 597.5)
MIGRATION = """[receivers line]
observed = seen_{shot}.h5
[field v later]
boundary = constant 0
[field image]
cases = sum
[backward]
v' = wave(v, later)
later' = v
image' = image + u * v
[source residuals]
field = v
signal = line
value = signal / lead
[output]
fields = image
file = image.h5
"""


def measure(name: str, fields: str, edge: int, steps: int, session: Session, share: float | None = None) -> Row:
    """With `share`, the GPU gets only that share of the room for one state of two fields."""
    problem: Problem = run_file(session, name, (edge,) * 3)
    problem = problem if "[receivers line]" in problem.sections else problem.plus(LINE)
    if share:
        problem = replace(problem, size=session.pick(problem.size, (48, 48, 300)))
        problem = problem.on(device_memory=int(share * 2 * problem.value_bytes * problem.cells))
    steps = session.pick(steps, 12)
    observed = session.folder / "observed.h5"
    with h5py.File(observed, "w") as file:
        file["time"], file["traces"] = [0.0, 1000.0], np.zeros((2, 1000))
    forward = session.run(problem, steps).require_tier("host" if share else "device")
    run = session.run(problem.plus(FIT.format(observed=observed, fields=fields)), steps)
    back, forward_s = run.report["way_back"], forward.seconds["stepping"]
    parts = {part: back[f"{part}_seconds"] for part in ("repeating", "backward", "copying")}
    ratio = run.seconds["stepping"] / forward_s
    row: Row = {"forward s": forward_s, "gradient s": run.seconds["stepping"], "ratio": ratio}
    row |= {"passes": 1 + back["repeated_steps"] / steps, "way out s": run.seconds["stepping"] - sum(parts.values())}
    row |= {f"{part} s": seconds for part, seconds in parts.items()}
    row |= {"GPU busy %": run.seconds["device_busy"] / run.seconds["stepping"], "setup s": run.seconds["setup"]}
    row["history"] = " + ".join(re.findall(r"keeps (.*) on each device, (.*) in host", run.log)[0])
    return row | {"result": verdict(ratio <= MOST_RATIO) if name == "acoustic" and not share else ""}


def compare_survey(session: Session) -> Row:
    if not session.options.devito:
        return {"result": "no --devito"}
    folder = session.folder / "work"
    folder.mkdir(exist_ok=True)
    (folder / "shots.csv").write_text("shot,sx\n" + "".join(f"{n},{x}\n" for n, x in enumerate(SHOTS)))
    survey = (Path(__file__).parent / "run_files/survey.ini").read_text()

    def run(sections: str, *overrides: str) -> None:
        (folder / "survey.ini").write_text(survey + sections)
        flags = [word for key in (f"machine.backend={session.options.backend}", *overrides) for word in ("--set", key)]
        subprocess.run(
            [session.options.drsolve.resolve(), "-c", "survey.ini", *flags],
            cwd=folder,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    run("", "parameters.contrast=300", "receivers.line.file=seen_{shot}.h5")
    run(FIT.format(observed="seen_{shot}.h5", fields="m"))
    run(MIGRATION)
    env = os.environ | {"PYTHONPATH": str(ROOT / "scripts"), "DEVITO_LOGGING": "ERROR"}
    arguments = [str(folder / "devito.npz"), *map(str, SHOTS)]
    output_of([session.options.devito, "-m", "benchmarks.devito_survey", *arguments], session, env)
    peer = np.load(folder / "devito.npz")
    with h5py.File(folder / "gradient.h5") as gradient, h5py.File(folder / "image.h5") as image:
        own = {
            "misfit": gradient.attrs["objective"],
            "gradient": gradient["fields/m"][()],
            "image": image["fields/image"][()],
        }
    errors = {name: float(abs(values - peer[name]).max() / abs(peer[name]).max()) for name, values in own.items()}
    return {**errors, "result": verdict(True, right=max(errors.values()) <= 1e-6)}


GROUPS = [
    Group(
        "gradients",
        "the gradient of a misfit against the forward run: acoustic at 768^3 over 2,000 steps, elastic4_cpml at 512^3 "
        "over 200, and acoustic at 512^3 over 24 with GPU memory for 80% of its state",
        [
            *("forward s", "gradient s", "ratio", "passes", "way out s", "repeating s", "backward s", "copying s"),
            *("GPU busy %", "setup s", "history"),
        ],
        {
            "acoustic": partial(measure, "acoustic", "v", 768, 2000),
            "elastic4_cpml": partial(measure, "elastic4_cpml", "mu", 512, 200),
            "streamed": partial(measure, "acoustic", "v", 512, 24, share=0.8),
        },
    ),
    Group(
        "survey",
        "three acoustic shots in double precision: the largest differences from Devito, over its largest values",
        ["misfit", "gradient", "image"],
        {"devito": compare_survey},
    ),
]

"""drsolve beside other programs, in one run on the same hardware."""

import os
import re
import subprocess
from functools import cache, partial
from pathlib import Path

from . import problems
from .applications import run_file
from .kernels import SMALL_CUBE, run_standard
from .session import Session
from .table import Group, Row, verdict


def output_of(command: list[str], session: Session, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=session.options.timeout)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr[-1500:]}")
    return done.stdout


@cache
def run_study(study: Path, session: Session) -> str:
    program = study.resolve()
    if study.suffix == ".cu":
        program = session.folder / "study"
        flags = ["-O3", "-std=c++17", "-arch=native", "-Xcompiler", "-fopenmp"]
        output_of(["nvcc", *flags, str(study), "-o", str(program)], session)
    return output_of([str(program)], session)


def measure_study(precision: str, session: Session) -> Row:
    rate = run_standard(session, f"3d7-{precision}").rate
    if not session.options.study:
        return {"GCell/s": rate, "result": "no --study"}
    bits = 32 if precision == "single" else 64
    pattern = rf"resident fp{bits} 1024x1024x1024\b.*: (\d+) GCell/s.*, 0 wrong"
    best = max(map(float, re.findall(pattern, run_study(session.options.study, session))))
    return {"GCell/s": rate, "study": best, "of study %": rate / best, "result": verdict(rate >= 0.85 * best)}


def measure_cpu(name: str, least_ratio: float, session: Session) -> Row:
    size = session.pick((512, 512, 512), SMALL_CUBE)
    if name == "elastic4":
        problem: problems.Problem = run_file(session, name, size)
    else:
        problem = problems.wave(size) if name == "wave" else problems.stencil(name, size)
    run = session.resident(problem.on(backend="cpu"), 0.5)
    row: Row = {"GCell/s": run.rate, "threads": run.report["threads"], "depth": run.report["fused_steps"]}
    if not session.options.devito:
        return row | {"result": "no --devito"}
    env = os.environ | {"DEVITO_LANGUAGE": "openmp", "OMP_NUM_THREADS": str(run.report["threads"])}
    env |= {"PYTHONPATH": str(problems.ROOT / "scripts"), "DEVITO_LOGGING": "ERROR"}
    arguments = [name, str(run.report["steps"]), *map(str, size)]
    peer = float(output_of([session.options.devito, "-m", "benchmarks.devito_peer", *arguments], session, env))
    shares: Row = {"Devito": peer, "ratio": run.rate / peer, "target": least_ratio}
    return row | shares | {"result": verdict(run.rate >= least_ratio * peer)}


GROUPS = [
    Group(
        "study",
        "the 7-point stencil on 1024^3 beside a kernel written only for it, at that kernel's best setting",
        ["GCell/s", "study", "of study %"],
        {precision: partial(measure_study, precision) for precision in ("single", "double")},
    ),
    Group(
        "cpu",
        "the CPU backend on 512^3 in single precision, beside Devito with OpenMP and autotuning on as many threads",
        ["GCell/s", "threads", "depth", "Devito", "ratio", "target"],
        {name: partial(measure_cpu, name, 1.5) for name in ("3d7", "wave", "elastic4")},
    ),
]

"""Spectra and dRMSD beside cuFFT, the PCIe link and torch. On a GPU this interpreter needs CuPy and torch."""

import contextlib
import itertools
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from .network import PAIRS, launcher_for, slow_down, two_hosts
from .peers import output_of
from .problems import ROOT, Problem, Size
from .session import Run, Session
from .streaming import GB
from .table import Group, Row, verdict

WAVES = 5


def ask_peer(session: Session, *arguments: object) -> list[float]:
    script = Path(__file__).with_name("gpu_peers.py")
    return list(map(float, output_of([sys.executable, str(script), *map(str, arguments)], session).split()))


def noisy_wave(size: Size) -> Problem:
    """The wave runs along z, which must be the longest side."""
    field = f"[field u]\ninitial = random(1) - 0.5 + cos(2 * pi * {WAVES} * k / nz)\n[equations]\nu' = -u"
    return Problem(f"{field}\n[spectrum]\nfile = spectrum.h5\nevery = 1", size)


def has_right_shells(run: Run, cells: int) -> bool:
    with h5py.File(run.folder / "spectrum.h5") as file:
        shells = file["fields/u"][()].astype(float)
    noise = 1e-6 + 3 / cells**0.5
    return bool(abs(shells[WAVES] - 1 / 2) < noise and abs(shells.sum() - shells[WAVES] - 1 / 12) < noise)


def resident(session: Session) -> Row:
    side, count = session.pick((1024, 100), (64, 3))
    run = session.run(noisy_wave((side,) * 3), count - 1).require_tier("device")
    seconds, is_right = run.seconds["spectra"] / count, has_right_shells(run, side**3)
    if session.options.backend != "cuda":
        return {"seconds": seconds, "result": "no GPU" if is_right else "WRONG"}
    (peer,) = ask_peer(session, "cufft", side)
    row: Row = {"seconds": seconds, "against": "cuFFT", "its seconds": peer, "ratio": seconds / peer}
    return row | {"target": "at most 1.5", "result": verdict(seconds <= 1.5 * peer, is_right)}


def streamed(session: Session) -> Row:
    """The field goes up, and later its planes' transforms. The limit takes their way down in between to be free."""
    size, budget = session.pick(((2048, 2048, 2880), 12 * GB), ((64, 48, 800), 3_000_000))
    problem = noisy_wave(size).on(device_memory=budget)
    run = session.run(problem, 0).require_tier("host")
    if run.report["spectra_tier"] != "host":
        raise RuntimeError("the host's memory does not hold both the field and its transform")
    seconds, is_right = run.seconds["spectra"], has_right_shells(run, problem.cells)
    if session.options.backend != "cuda":
        return {"seconds": seconds, "result": "no GPU" if is_right else "WRONG"}
    (bytes_per_s,) = ask_peer(session, "pcie")
    limit = 2 * problem.cells * problem.value_bytes / bytes_per_s
    row: Row = {"seconds": seconds, "against": "PCIe limit", "its seconds": limit, "ratio": limit / seconds}
    return row | {"target": "at least 0.6", "result": verdict(limit >= 0.6 * seconds, is_right)}


def exchange_seconds(trace: Path, count: int) -> float:
    """The mean, from a spectrum's first message on any rank to its last. Later chunks are transformed meanwhile."""
    events = json.loads(trace.read_text())["traceEvents"]
    ends = sorted(event["ts"] for event in events if event["name"] == "merge shells")
    bounds = [0, *ends[len(ends) // count - 1 :: len(ends) // count]]
    seconds = 0.0
    for begin, end in itertools.pairwise(bounds):
        messages = [event for event in events if event["name"] in ("send", "receive") and begin < event["ts"] < end]
        first = min(event["ts"] for event in messages if event["name"] == "send")
        seconds += (max(event["ts"] + event["dur"] for event in messages) - first) / 1e6
    return seconds / count


def exchange_once(session: Session) -> Row:
    """Four ranks on two hosts. Without the other stream, the link would need as long as a spectrum on a free one."""
    side, count = session.pick((256, 5), (64, 2))
    problem = noisy_wave((side,) * 3).on(backend="cpu", threads=1, ranks="1 1 4")
    with two_hosts(session), contextlib.ExitStack() as stack:
        launcher = [*launcher_for(session, 2, 2), "--mca", "mpi_yield_when_idle", "1"]
        free = session.run(problem, count - 1, ranks=4, launcher=launcher)
        free_s, sent = free.seconds["spectra"] / count, free.report["bytes"]
        slow_down(sent["between_nodes"] / count / 2 / free_s, True, stack)
        run = session.run(problem, count - 1, "--trace", "trace.json", ranks=4, launcher=launcher)
        peer = [str(Path(__file__).with_name("alltoall_peer.py")), str(sent["network"] // count // 12), str(count)]
        alltoall_s = float(output_of([*launcher, sys.executable, *peer], session))
    scheduled_s, whole_s = exchange_seconds(run.folder / "trace.json", count), run.seconds["spectra"] / count
    row: Row = {"exchange": scheduled_s, "Alltoall": alltoall_s, "ratio": scheduled_s / alltoall_s, "spectrum": whole_s}
    row |= {"Alltoall + free": alltoall_s + free_s, "whole ratio": whole_s / (alltoall_s + free_s)}
    return row | {"result": verdict(scheduled_s < alltoall_s, has_right_shells(run, problem.cells))}


def exchange(session: Session) -> Row:
    """The median, since a shared CPU drifts."""
    rows = sorted(
        (exchange_once(session) for _ in range(session.pick(PAIRS, 1))), key=lambda row: float(row["ratio"] or 0)
    )
    return rows[len(rows) // 2] | {"least": rows[0]["ratio"], "most": rows[-1]["ratio"]}


def write_chain(folder: Path, atoms: int, frames: int) -> None:
    """A random walk whose atoms drift."""
    folder.mkdir(exist_ok=True)
    generator = np.random.default_rng(1)
    for axis in "xyz":
        values = generator.standard_normal((frames, atoms), np.float32)
        np.cumsum(values[0], out=values[0])
        values[1:] *= 0.02
        np.cumsum(values, 0, out=values)
        np.save(folder / f"chain_{axis}.npy", values)
        np.save(folder / f"chain_first_{axis}.npy", values[0])


def drmsd_sections(session: Session, atoms: int, frames: int) -> str:
    """Those of the example for new inputs, without its picture."""
    write_chain(session.folder / "chain", atoms, frames)
    text = (ROOT / "config/drmsd.ini").read_text()
    return text[text.index("[indices]") : text.index("[output picture]")].replace("inputs/", f"{session.folder}/chain/")


def has_right_squares(run: Run, folder: Path) -> bool:
    with h5py.File(run.folder / "drmsd/square.h5") as file:
        squares = file["fields/square"][:, 0, 0]
    chosen = [0, 1, len(squares) // 2, -1]
    shapes = np.stack([np.load(folder / f"chain_{axis}.npy", "r")[chosen] for axis in "xyz"], -1).astype(float)
    one, other = np.triu_indices(shapes.shape[1], 1)
    distances = np.linalg.norm(shapes[:, one] - shapes[:, other], axis=-1)
    return bool(np.allclose(squares[chosen], ((distances - distances[0]) ** 2).mean(1), rtol=1e-4))


@contextlib.contextmanager
def gpu_memory(row: Row) -> Iterator[None]:
    """Notes the most that came into use on GPU 0 meanwhile, the driver's own share included."""
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    before = int(subprocess.check_output(query))
    with subprocess.Popen([*query, "--loop-ms=20"], stdout=subprocess.PIPE) as watcher:
        try:
            yield
        finally:
            watcher.terminate()
        row["GPU GB"] = (max(map(int, watcher.communicate()[0].split())) - before) * 2**20 / GB


def drmsd(session: Session) -> Row:
    """Both times run from coordinates in host memory to the result there."""
    atoms, frames = session.pick((2000, 20000), (70, 50))
    problem, has_gpu = (
        Problem(drmsd_sections(session, atoms, frames), (atoms, atoms, frames)),
        session.options.backend == "cuda",
    )
    row: Row = {}
    with gpu_memory(row) if has_gpu else contextlib.nullcontext():
        run = session.run(problem, 0)
    seconds, is_right = run.seconds["output"], has_right_squares(run, session.folder / "chain")
    row |= {"seconds": seconds, "with setup": run.seconds["total"], "host GB": run.resident_bytes / GB}
    if not has_gpu:
        return row | {"result": "no GPU" if is_right else "WRONG"}
    (peer,) = ask_peer(session, "cdist", session.folder / "chain")
    is_met = peer >= 5 * seconds and max(float(row["GPU GB"] or 0), run.resident_bytes / GB) < 2
    row |= {"against": "torch.cdist", "its seconds": peer, "ratio": peer / seconds}
    return row | {"target": "at least 5", "result": verdict(is_met, is_right)}


def drmsd_strategies(session: Session) -> Row:
    """Sums run only as `split`. So here the same arithmetic is a time step that stores each cell, under `cache`."""
    if session.options.backend != "cuda":
        return {"result": "no GPU"}
    atoms, frames, steps = session.pick((2000, 500, 40), (70, 50, 2))
    sections = drmsd_sections(session, atoms, frames).split("[output]")[0] + "stored' = square\n[field stored]"
    problem = Problem(sections, (atoms, atoms, frames)).on(fused_steps=1)
    cache, shared = (session.run(problem.on(strategy=name), steps).seconds["stepping"] for name in ("cache", "shared"))
    return {"seconds": cache, "against": "shared", "its seconds": shared, "ratio": shared / cache, "result": "measured"}


GROUPS = [
    Group(
        "spectra",
        "a spectrum of 1024^3, one of 48 GB through 12 GB, and dRMSD of 2,000 atoms x 20,000 frames; single precision",
        ["seconds", "against", "its seconds", "ratio", "target", "with setup", "host GB", "GPU GB"],
        {"resident": resident, "streamed": streamed, "drmsd": drmsd, "drmsd-cache": drmsd_strategies},
    ),
    Group(
        "exchange",
        "seconds for 256^3 over a busy link: the exchange and a whole spectrum, against MPI_Alltoall of the same bytes",
        ["exchange", "Alltoall", "ratio", "least", "most", "spectrum", "Alltoall + free", "whole ratio"],
        {"busy": exchange},
    ),
]

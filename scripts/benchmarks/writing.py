"""How fast checkpoints and outputs reach the disk, against the disk's own speed."""

import contextlib
import math
import mmap
import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from . import problems
from .session import Session
from .streaming import GB, SMALL_BUDGET, SMALL_COLUMN
from .table import Group, Row, verdict

REQUEST_BYTES = 4 << 20
REQUESTS_AT_ONCE = 32
SIZE = (1021, 1019, 768)  # no row, plane or column ends on a page


def direct_rate(path: Path, size: int) -> float:
    """Bytes per second of writing a new file of about that size with O_DIRECT, until it is on the disk."""
    noise = mmap.mmap(-1, REQUEST_BYTES, flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # a kernel without huge pages
        noise.madvise(mmap.MADV_HUGEPAGE)
    noise.write(os.urandom(REQUEST_BYTES))
    offsets = range(0, size, REQUEST_BYTES)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    try:
        start = time.monotonic()
        os.posix_fallocate(descriptor, 0, len(offsets) * REQUEST_BYTES)
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            written = sum(pool.map(partial(os.pwrite, descriptor, noise), offsets))
        os.fsync(descriptor)
        return written / (time.monotonic() - start)
    finally:
        os.close(descriptor)
        path.unlink()


def measure(section: str, tier: str, rank_grid: str, session: Session) -> Row:
    """A streamed file is written by the sweep, so its time is that of a whole sweep of one step."""
    problem = problems.stencil("3d7", session.pick(SIZE, SMALL_COLUMN)).plus(f"[{section}]\nfile = u.h5")
    problem, ranks = problem.on(ranks=rank_grid), math.prod(map(int, rank_grid.split()))
    if tier == "host":
        problem = problem.on(device_memory=session.pick(GB, SMALL_BUDGET))
    size = problem.cells * problem.value_bytes
    direct = direct_rate(session.folder / "direct", size)
    run = session.run(problem, 1, ranks=ranks).require_tier(tier)
    (run.folder / "u.h5").unlink()
    rate = size / (run.seconds["output"] + (run.seconds["stepping"] if tier == "host" else 0))
    return {"GB/s": rate / GB, "direct": direct / GB, "share %": rate / direct, "result": verdict(rate >= 0.7 * direct)}


GROUPS = [
    Group(
        "writing",
        "a file of 3.2 GB, fsync included, against O_DIRECT with 32 requests of 4 MiB just before; target 70%",
        ["GB/s", "direct", "share %"],
        {
            "output": partial(measure, "output", "device", "1 1 1"),
            "checkpoint": partial(measure, "checkpoint", "device", "1 1 1"),
            "checkpoint-cut-y": partial(measure, "checkpoint", "device", "1 2 1"),
            "checkpoint-cut-x": partial(measure, "checkpoint", "device", "2 1 1"),
            "checkpoint-streamed": partial(measure, "checkpoint", "host", "1 1 1"),
        },
    )
]

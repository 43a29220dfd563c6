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


def remove(path: Path) -> None:
    """Waits until the blocks are freed, which would otherwise slow whatever is timed next."""
    path.unlink()
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def direct_seconds(path: Path, size: int) -> float:
    """For a new file of that size to reach the disk with O_DIRECT. Each request under way has a buffer of its own."""
    noise = mmap.mmap(-1, REQUESTS_AT_ONCE * REQUEST_BYTES, flags=mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # a kernel without huge pages
        noise.madvise(mmap.MADV_HUGEPAGE)
    noise.write(os.urandom(REQUEST_BYTES) * REQUESTS_AT_ONCE)
    offsets = range(0, size, REQUEST_BYTES)
    requests = [memoryview(noise)[offset % len(noise) :][:REQUEST_BYTES] for offset in offsets]
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_DIRECT)
    try:
        start = time.monotonic()
        os.posix_fallocate(descriptor, 0, len(offsets) * REQUEST_BYTES)
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            written = sum(pool.map(partial(os.pwrite, descriptor), requests, offsets))
        os.fsync(descriptor)
        return (time.monotonic() - start) * size / written
    finally:
        os.close(descriptor)
        remove(path)


def measure(section: str, tier: str, rank_grid: str, session: Session) -> Row:
    """A streamed file is written by the sweep, so its time is that of a whole sweep of one step."""
    problem = problems.stencil("3d7", session.pick(SIZE, SMALL_COLUMN)).plus(f"[{section}]\nfile = u.h5")
    problem, ranks = problem.on(ranks=rank_grid), math.prod(map(int, rank_grid.split()))
    if tier == "host":
        problem = problem.on(device_memory=session.pick(GB, SMALL_BUDGET))
    size = problem.cells * problem.value_bytes
    before_s = direct_seconds(session.folder / "direct", size // 2)
    run = session.run(problem, 1, ranks=ranks).require_tier(tier)
    remove(run.folder / "u.h5")
    direct = size / (before_s + direct_seconds(session.folder / "direct", size // 2))
    rate = size / (run.seconds["output"] + (run.seconds["stepping"] if tier == "host" else 0))
    return {"GB/s": rate / GB, "direct": direct / GB, "share %": rate / direct, "result": verdict(rate >= 0.7 * direct)}


GROUPS = [
    Group(
        "writing",
        "a file of 3.2 GB, fsync included, against O_DIRECT (32 x 4 MiB) half before and half after; target 70%",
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

"""What spectra and dRMSD are compared with. Each runs in a process of its own, and prints its figures."""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np


def seconds_of(work: Callable[[], object], finish: Callable[[], object], repeats: int) -> float:
    """After one call that warms up."""
    for count in (1, repeats):
        start = time.perf_counter()
        for _ in range(count):
            work()
        finish()
    return (time.perf_counter() - start) / repeats


def cufft(side: str) -> None:
    """CuPy keeps its plan and its memory, so this is cuFFT's own 3D transform."""
    import cupy

    values = cupy.random.random((int(side),) * 3, dtype=cupy.float32)
    print(seconds_of(lambda: cupy.fft.rfftn(values), cupy.cuda.runtime.deviceSynchronize, 20))


def pcie() -> None:
    """Bytes per second from pinned memory to the GPU, with nothing going the other way."""
    import cupy

    size, runtime = 1 << 30, cupy.cuda.runtime
    host, device = cupy.cuda.alloc_pinned_memory(size), cupy.cuda.alloc(size)
    upload = partial(runtime.memcpy, device.ptr, host.ptr, size, runtime.memcpyHostToDevice)
    print(size / seconds_of(upload, runtime.deviceSynchronize, 8))


def cdist(folder: str) -> None:
    """From coordinates in host memory to the result there, with the best of some batch sizes."""
    import torch

    frames = torch.from_numpy(np.stack([np.load(Path(folder, f"chain_{axis}.npy")) for axis in "xyz"], -1))

    def compare(batch: int) -> object:
        shapes = frames.cuda()
        first = torch.cdist(shapes[0], shapes[0])
        squares = [torch.cdist(part, part).sub_(first).square_().sum((1, 2)) for part in shapes.split(batch)]
        return torch.cat(squares).cpu()

    print(min(seconds_of(partial(compare, batch), torch.cuda.synchronize, 1) for batch in (16, 128)))


if __name__ == "__main__":
    peers: dict[str, Callable[..., None]] = {"cufft": cufft, "pcie": pcie, "cdist": cdist}
    peers[sys.argv[1]](*sys.argv[2:])

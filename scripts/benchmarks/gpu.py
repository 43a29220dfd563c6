"""The memory and arithmetic limits of GPU 0, from the CUDA driver."""

import ctypes
import time
from dataclasses import dataclass

# Values of CUdevice_attribute.
CLOCK_KHZ, PROCESSORS, MAJOR, MINOR, DOUBLE_SLOWDOWN = 13, 16, 75, 76, 87
NOT_READY = 600


@dataclass(frozen=True)
class Limits:
    bytes_per_s: float  # of a device copy, read plus written
    fmas_per_s: dict[str, float]  # at the nominal clock, by precision


class Driver:
    def __init__(self) -> None:
        self.library = ctypes.CDLL("libcuda.so.1")

    def call(self, name: str, *arguments: object) -> None:
        """Repeats a query until it is ready."""
        while (result := self.library[name](*arguments)) == NOT_READY:
            pass
        if result != 0:
            raise RuntimeError(f"{name} gave error {result}")

    def attribute(self, number: int) -> int:
        value = ctypes.c_int()
        self.call("cuDeviceGetAttribute", ctypes.byref(value), number, 0)
        return value.value


def time_copies(driver: Driver, size: int, count: int) -> float:
    """Leaves its buffers and stream to the end of the context."""
    source, target, stream = ctypes.c_uint64(), ctypes.c_uint64(), ctypes.c_void_p()
    for buffer in (source, target):
        driver.call("cuMemAlloc_v2", ctypes.byref(buffer), ctypes.c_size_t(size))
    driver.call("cuStreamCreateWithPriority", ctypes.byref(stream), 0, 0)
    for _round in ("warm-up", "timed"):
        start = time.perf_counter()
        for _ in range(count):
            driver.call("cuMemcpyAsync", target, source, ctypes.c_size_t(size), stream)
        driver.call("cuStreamQuery", stream)
    return time.perf_counter() - start


def measure_limits(buffer_bytes: int) -> Limits:
    driver, context, copies = Driver(), ctypes.c_void_p(), 32
    driver.call("cuInit", 0)
    driver.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    try:
        driver.call("cuCtxSetCurrent", context)
        seconds = time_copies(driver, buffer_bytes, copies)
    finally:
        driver.call("cuDevicePrimaryCtxRelease_v2", 0)
    lanes = 64 if (driver.attribute(MAJOR), driver.attribute(MINOR)) <= (8, 0) else 128
    single = 1e3 * driver.attribute(CLOCK_KHZ) * driver.attribute(PROCESSORS) * lanes
    fmas_per_s = {"single": single, "double": single / driver.attribute(DOUBLE_SLOWDOWN)}
    return Limits(2 * buffer_bytes * copies / seconds, fmas_per_s)

"""A SEG-Y gather as an xarray dataset."""

import os
import re
from typing import Any

import numpy as np
import segyio
import xarray
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from ._datasets import beside
from ._errors import InputError


def version_of(path: str) -> tuple[int, int, int]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns


def open_segy(path: str) -> Any:
    try:
        return segyio.open(path, ignore_geometry=True)
    except (RuntimeError, OSError, IndexError) as error:
        raise InputError(f"{path} is cut short, or is not big-endian SEG-Y: {error}") from None


class LazyTraces(BackendArray):
    def __init__(self, path: str, version: tuple[int, int, int], file: Any) -> None:
        self.path, self.version = path, version
        self.shape, self.dtype = (len(file.samples), file.tracecount), file.dtype

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self.read)

    def read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        samples, traces = (np.arange(size)[part] for size, part in zip(self.shape, key, strict=True))
        values = np.empty((samples.size, traces.size), self.dtype)
        with open_segy(self.path) as file:
            if version_of(self.path) != self.version:
                raise InputError(f"{self.path} has been replaced since it was opened: open it again")
            for place, number in enumerate(np.ravel(traces)):
                values[:, place] = file.trace[int(number)][samples]
        return values.reshape(samples.shape + traces.shape)


def scaled(file: Any, field: int, scalar_field: int) -> NDArray[np.float64]:
    """A positive scalar is a factor, and a negative one a divisor."""
    values, scalars = (np.asarray(file.attributes(key)[:], np.float64) for key in (field, scalar_field))
    return np.asarray(values * np.maximum(scalars, 1) / np.maximum(-scalars, 1))


def open_gather(path: str) -> xarray.Dataset:
    version, su = version_of(path), segyio.su
    with open_segy(path) as file:
        own = re.match(rb"C 1 GATHER WRITTEN BY DRSOLVE +C 2 FIELD (\w+)", bytes(file.text[0]))
        field = own[1].decode() if own else "traces"
        time, point, depth = (beside([field], name) for name in ("time", "point", "depth"))
        traces = xarray.Variable((time, point), indexing.LazilyIndexedArray(LazyTraces(path, version, file)))
        microseconds = 1000 * file.header[0][su.delrt] + segyio.tools.dt(file) * np.arange(len(file.samples))
        coordinates = {
            time: microseconds / 1e6,
            "x": (point, scaled(file, su.gx, su.scalco)),
            "y": (point, scaled(file, su.gy, su.scalco)),
            depth: (point, 0 - scaled(file, su.gelev, su.scalel)),
        }
    return xarray.Dataset({field: traces}, coordinates)

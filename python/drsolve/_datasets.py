"""Result files as xarray datasets. No file stays open, so a run may go on replacing them."""

import csv
import os
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np
import xarray
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from ._errors import InputError

TABLE_HEADER = b"step,time"


def beside(fields: Container[str], name: str) -> str:
    """The name of a dimension or coordinate, which gives way to a field's. A run file cannot take x, y, z or step."""
    return beside(fields, name + "_") if name in fields else name


def identity(file: h5py.File) -> tuple[int, int, int]:
    status = os.fstat(file.id.get_vfd_handle())
    return status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Stored:
    """A dataset in one version of a file."""

    path: str
    version: tuple[int, int, int]
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, dataset: h5py.Dataset) -> "Stored":
        return cls(dataset.file.filename, identity(dataset.file), dataset.name, dataset.shape, dataset.dtype)

    def read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        with h5py.File(self.path, "r") as file:
            if identity(file) != self.version:  # its values would stand under the old time
                raise InputError(f"{self.path} has been replaced since it was opened: open it again")
            return np.asarray(file[self.name][key])


class LazyArray(BackendArray):
    """Datasets of one shape, stacked along a first axis."""

    def __init__(self, parts: Sequence[Stored]) -> None:
        self.parts = parts
        self.shape = (len(parts), *parts[0].shape)
        self.dtype = np.result_type(*{part.dtype for part in parts})

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR, self.read)

    def read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        numbers = np.arange(len(self.parts))[key[0]]
        kept = [np.arange(size)[part] for size, part in zip(self.shape[1:], key[1:], strict=True)]
        values = np.empty([numbers.size, *(cells.size for cells in kept if cells.ndim)], self.dtype)
        for place, number in enumerate(np.ravel(numbers) if values.size else ()):
            values[place] = self.parts[number].read(key[1:])
        return values if numbers.ndim else values[0, ...]


def lazy(dimensions: Sequence[str], parts: Sequence[Stored], attributes: dict[str, Any]) -> xarray.Variable:
    return xarray.Variable(dimensions, indexing.LazilyIndexedArray(LazyArray(parts)), attributes)


@dataclass(frozen=True)
class Snapshot:
    path: str
    attributes: dict[str, Any]
    axes: list[str]  # slowest first
    coordinates: dict[str, NDArray[Any]]
    fields: dict[str, Stored]
    staggers: dict[str, dict[str, Any]]  # the attributes of each field
    meanings: dict[str, int]  # of the fields that state one

    def matches(self, other: "Snapshot") -> bool:
        return self.axes == other.axes and all(
            np.array_equal(cells, other.coordinates.get(axis, ())) for axis, cells in self.coordinates.items()
        )


def read_snapshot(path: str) -> Snapshot:
    with h5py.File(path, "r") as file:
        if "fields" not in file or not {"coordinates", "k", "kx", "cases"} & set(file):
            raise InputError(f"{path} is not an output, a spectrum, a checkpoint or a file of traces")
        fields = file["fields"]
        axes = list("zyx"[3 - max((field.ndim for field in fields.values()), default=0) :])
        if {"k", "kx"} & set(file):
            axes = ["k"] if "k" in file else [f"k{axis}" for axis in axes]
        positions = file.get("coordinates", file)  # the checkpoint of [cases] has none
        return Snapshot(
            path,
            dict(file.attrs),
            [beside(fields, axis) for axis in axes],
            {beside(fields, axis): positions[axis][()] for axis in axes if axis in positions},
            {name: Stored.of(dataset) for name, dataset in fields.items()},
            {
                name: {key: field.attrs[key] for key in field.attrs if key == "stagger"}
                for name, field in fields.items()
            },
            {name: int(field.attrs["meaning"]) for name, field in fields.items() if "meaning" in field.attrs},
        )


def open_series(paths: Sequence[str]) -> xarray.Dataset:
    first, *_ = snapshots = [read_snapshot(path) for path in paths]
    meanings: dict[str, tuple[int, str]] = {}
    for other in snapshots:
        for name, meaning in other.meanings.items():
            known, path = meanings.setdefault(name, (meaning, other.path))
            if meaning != known:
                raise InputError(f"{name} has another meaning in {other.path} than in {path}: open each by itself")
        if not first.matches(other) or first.fields.keys() != other.fields.keys():
            raise InputError(
                f"{other.path} holds other fields or another region than {first.path}: open each by itself"
            )
    time = beside(first.fields, "time")
    dimensions = [time, *first.axes]
    return xarray.Dataset(
        {
            name: lazy(dimensions, [snapshot.fields[name] for snapshot in snapshots], first.staggers[name])
            for name in first.fields
        },
        {
            time: [snapshot.attributes["time"] for snapshot in snapshots],
            "step": (time, [snapshot.attributes["step"] for snapshot in snapshots]),
            **first.coordinates,
        },
        {key: first.attributes[key] for key in ("spacing", "origin") if key in first.attributes},
    )


def open_traces(file: h5py.File) -> xarray.Dataset:
    field = file["field"][()].tobytes().decode()
    time, point = beside([field], "time"), beside([field], "point")
    positions = {axis: (point, values) for axis, values in zip("xyz", file["points"][()].T, strict=False)}
    traces = lazy(["file", time, point], [Stored.of(file["traces"])], {})[0]
    return xarray.Dataset({field: traces}, {time: file["time"][()], "step": (time, file["step"][()]), **positions})


def open_table(path: str) -> xarray.Dataset:
    with open(path, newline="") as file:
        # A row that a running job has only begun has no end yet.
        header, *rows = csv.reader(line for line in file if line.endswith("\n"))
    columns = dict(zip(header, np.array(rows, float).reshape(-1, len(header)).T, strict=True))
    coordinates = {"time": columns.pop("time"), "step": ("time", columns.pop("step").astype(np.int64))}
    return xarray.Dataset({name: ("time", values) for name, values in columns.items()}, coordinates)


def open_file(path: str) -> xarray.Dataset:
    with open(path, "rb") as head:
        if head.read(len(TABLE_HEADER)) == TABLE_HEADER:
            return open_table(path)
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is neither HDF5, SEG-Y nor a monitor table")
    with h5py.File(path, "r") as file:
        if "traces" in file:
            return open_traces(file)
    series = open_series([path])
    return series.isel({series["step"].dims[0]: 0})

"""A run file, stepped from Python."""

import ctypes
import itertools
import operator
import os
import weakref
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._errors import InputError
from ._field import Field, real_array
from ._handle import Handle, unclosed
from ._library import ALL_STEPS, DTYPES, FieldArray, Names, Option, Reals, Records, Triple, encode, library
from ._progress import progress_bar

Path = str | os.PathLike[str]
UNNAMED_RECEIVERS = "receivers"


class Communicator(Protocol):
    """Such as mpi4py's."""

    def py2f(self) -> int: ...


class Rows(NamedTuple):
    steps: NDArray[np.int64]
    times: NDArray[np.float64]
    values: NDArray[Any]
    points: NDArray[np.float64]


def as_typed(value: object) -> str:
    """As it would stand in a run file."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, os.PathLike):
        return f'"{os.fspath(value)}"'
    if isinstance(value, list | tuple | range):
        return " ".join(map(as_typed, value))
    if not isinstance(value, str | int | float):
        raise TypeError(f"a key cannot be set to {value!r}: give text, a number, a path, or a list of them")
    return str(value)


def override(key: str, value: object) -> str:
    """A parameter is a number or a table, where other keys take yes, no and plain lists."""
    if key.lower().startswith("parameters.") and not isinstance(value, str):
        array = np.asarray(value)
        if array.dtype.kind in "biuf" and array.ndim < 2:
            return f"{key}={(array + 0).tolist()}"
    return f"{key}={as_typed(value)}"


def given_arrays(fields: Mapping[str, ArrayLike] | None) -> dict[str, NDArray[Any]]:
    """Copies only those of a type that the library does not read."""
    arrays = {}
    for name, values in (fields or {}).items():
        array = real_array(values, name, "zyx")
        if array.ndim > 3:
            raise InputError(f"the array for {name} has {array.ndim} axes, but a grid has 2 or 3")
        if array.dtype == bool:
            array = array.view(np.uint8)
        exact = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
        arrays[name] = array if array.dtype in DTYPES else array.astype(exact)
    return arrays


def describe(name: str, array: NDArray[Any]) -> FieldArray:
    kind = DTYPES.index(array.dtype)
    return FieldArray(encode(name), array.ctypes.data, kind, array.ndim, Triple(*array.shape), Triple(*array.strides))


def copy_from(address: int | None, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    array = np.zeros(shape, dtype)
    if address:
        ctypes.memmove(array.ctypes.data, address, array.nbytes)
    return array


class Run:
    """Loads a run file and gives the fields their first values. On several ranks, all make the same calls.

    path      the run file. With `text` it need not exist: it names the text, and gives the folder of its inputs
    text      stands for the contents of that file
    set       overrides, as for --set: {"time.steps": 100, "grid.size": (64, 64)}
    fields    arrays in (z, y, x) that take the place of fields' `initial` or `file`. They are not copied
    show      coefficients and helpers to be readable even if that takes memory
    comm      an mpi4py communicator; by default all ranks of the job
    progress  whether an `advance` that takes over a second shows a bar

    `fresh`, `restart`, `verify` and `report` are the command's flags.
    """

    def __init__(
        self,
        path: Path | None = None,
        *,
        text: str | None = None,
        set: Mapping[str, object] | None = None,
        fields: Mapping[str, ArrayLike] | None = None,
        show: str | Iterable[str] = (),
        comm: Communicator | None = None,
        progress: bool = True,
        fresh: bool = False,
        restart: Path | None = None,
        verify: bool = False,
        report: Path | None = None,
    ) -> None:
        if path is None and text is None:
            raise TypeError("give the path of a run file, or its text")
        options: list[tuple[Option, Path]] = [(Option.KEEP_ROWS, ""), (Option.SHOW, "*")]
        options += [(Option.SHOW, name) for name in (show.split() if isinstance(show, str) else show)]
        options += [(Option.SET, override(key, value)) for key, value in (set or {}).items()]
        options += [(flag, "") for flag, is_on in ((Option.FRESH, fresh), (Option.VERIFY, verify)) if is_on]
        options += [(flag, file) for flag, file in ((Option.RESTART, restart), (Option.REPORT, report)) if file]
        self.progress = progress
        self._arrays = given_arrays(fields)
        self._handle = handle = Handle(None if comm is None else comm.py2f())
        weakref.finalize(self, handle.abandon)
        try:
            for option, value in options:
                handle.call("option", option, encode(value))
            for name, array in self._arrays.items():
                handle.call("give", describe(name, array))
            handle.call("load", encode(path or "text.ini"), None if text is None else encode(text))
            handle.call("start")
        except BaseException as error:
            handle.close()
            if isinstance(error, InputError) and unclosed and "another job" in str(error):  # as when a cell runs again
                raise InputError(f"{error}\nIf that is an earlier Run of this process, close() it first") from None
            raise

    def close(self) -> None:
        """Frees the memory and the files. A run that is under way leaves its records, but no new checkpoint."""
        self._handle.close()
        self._arrays = {}

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if not self._handle.pointer:
            return "<drsolve.Run, closed>"
        return f"<drsolve.Run at step {self.step} of {self.last_step}: {', '.join(self.fields)} on {self.shape}>"

    def advance(self, steps: int | None = None) -> None:
        """Takes up to that many steps, or all that are left. After Ctrl-C, it can be called again."""
        count = ALL_STEPS if steps is None else max(min(operator.index(steps), ALL_STEPS), -ALL_STEPS)
        target = min(self.step + count, self.last_step)
        with progress_bar(self._handle, target, self.progress and self.rank == 0):
            self._handle.call("advance", count)
        if self.step < target and not self.is_over:  # another rank was interrupted
            raise KeyboardInterrupt

    def reset(self, fields: Mapping[str, ArrayLike] | None = None) -> None:
        """Back to step 0, with the same kernels and buffers. `fields` replace arrays that were given at first."""
        arrays = self._arrays | given_arrays(fields)
        # All are given each time, since after a refusal the library may hold arrays that are gone.
        described = (FieldArray * len(arrays))(*itertools.starmap(describe, arrays.items()))
        self._handle.call("reset", described, len(arrays))
        self._arrays = arrays

    def checkpoint(self) -> None:
        """Writes one now, to the file that [checkpoint] names."""
        self._handle.call("checkpoint")

    def __getitem__(self, name: str) -> Field:
        if name not in self:
            known = ", ".join(self.fields + self.coefficients + self.helpers)
            raise KeyError(f"no field, coefficient or helper is called {name!r}; there are {known}")
        return Field(self, name)

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        self[name][...] = values

    def __contains__(self, name: object) -> bool:
        return name in self.fields + self.coefficients + self.helpers

    def monitor(self, name: str) -> float:
        """Its value at the current step."""
        value = ctypes.c_double()
        self._handle.call("monitor", encode(name), value)
        return value.value

    def gradient(self, field: str) -> NDArray[Any]:
        """The derivative of [gradient]'s monitor by each cell of one of its fields. Takes the steps that are left."""
        if field not in self._names(Names.GRADIENTS):
            raise KeyError(f"{field!r} is not among the `fields` of a [gradient] section")
        self.advance()
        return np.asarray(self[f"gradient_{field}"][...])

    @property
    def monitors(self) -> dict[str, NDArray[Any]]:
        """The columns of the monitor table so far: "step", "time", and one for each monitor."""
        rows = self._rows("monitor_rows")
        columns = dict(zip(self._names(Names.MONITORS), rows.values.T, strict=True))
        return {"step": rows.steps, "time": rows.times, **columns}

    def traces(self, receivers: str = "") -> NDArray[Any]:
        """The samples so far of [receivers NAME], or of the only such section, in the shape (samples, points)."""
        return self._traces(receivers).values

    def times(self, receivers: str = "") -> NDArray[np.float64]:
        """The time of each of those samples."""
        return self._traces(receivers).times

    def points(self, receivers: str = "") -> NDArray[np.float64]:
        """The position of each of those points: x y z, as in the run file."""
        return self._traces(receivers).points

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the updated fields."""
        return self._names(Names.FIELDS)

    @property
    def coefficients(self) -> tuple[str, ...]:
        return self._names(Names.COEFFICIENTS)

    @property
    def helpers(self) -> tuple[str, ...]:
        return self._names(Names.HELPERS)

    @property
    def receivers(self) -> tuple[str, ...]:
        return self._names(Names.RECEIVERS)

    @property
    def shape(self) -> tuple[int, ...]:
        """(nz, ny, nx), or (ny, nx) in 2D."""
        size = Triple()
        dimensions = self._handle.ask("size", size)
        return tuple(reversed(size[:dimensions]))

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[int(self._handle.ask("precision"))]

    @property
    def coordinates(self) -> dict[str, NDArray[np.float64]]:
        """The positions of the cells along "x", "y" and "z", without any stagger."""
        origin, spacing = Reals(), Reals()
        self._handle.ask("axes", origin, spacing)
        return {"xyz"[axis]: origin[axis] + np.arange(n) * spacing[axis] for axis, n in enumerate(self.shape[::-1])}

    @property
    def own(self) -> tuple[slice, ...]:
        """The index of the cells that this rank holds."""
        low, high = Triple(), Triple()
        self._handle.ask("own_box", low, high)
        return tuple(slice(low[axis], high[axis]) for axis in reversed(range(len(self.shape))))

    @property
    def step(self) -> int:
        """The number of steps finished, those before a restart included."""
        return int(self._handle.ask("step"))

    @property
    def last_step(self) -> int:
        return int(self._handle.ask("last_step"))

    @property
    def time(self) -> float:
        return float(self._handle.ask("time"))

    @property
    def dt(self) -> float:
        return float(self._handle.ask("dt"))

    @property
    def is_over(self) -> bool:
        return bool(self._handle.ask("is_over"))

    @property
    def rank(self) -> int:
        return int(self._handle.ask("rank"))

    @property
    def ranks(self) -> int:
        return int(self._handle.ask("ranks"))

    def _names(self, kind: Names) -> tuple[str, ...]:
        names = (self._handle.ask("name", kind, index) for index in itertools.count())
        return tuple(name.decode() for name in itertools.takewhile(lambda name: name is not None, names))

    def _traces(self, receivers: str) -> Rows:
        names = self.receivers
        if not receivers and len(names) > 1 and UNNAMED_RECEIVERS not in names:
            raise InputError(f"name the receivers: there are {', '.join(names)}")
        return self._rows("traces", encode(receivers or (names[0] if len(names) == 1 else UNNAMED_RECEIVERS)))

    def _rows(self, call: str, *arguments: object) -> Rows:
        got = Records()
        try:
            self._handle.call(call, *arguments, got)
            return Rows(
                copy_from(got.steps, (got.rows,), np.int64),
                copy_from(got.times, (got.rows,), np.float64),
                copy_from(got.values, (got.rows, got.columns), DTYPES[got.type]),
                copy_from(got.points, (got.columns, len(self.shape)), np.float64),
            )
        finally:
            library().drs_records_release(ctypes.byref(got))

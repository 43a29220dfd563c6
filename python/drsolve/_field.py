"""A field, coefficient or helper of a run, indexed as a NumPy array."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._errors import InputError
from ._library import Triple, encode

if TYPE_CHECKING:
    from ._run import Run

LARGE_CELLS = 1 << 24


@dataclass(frozen=True)
class Selection:
    """A basic index, as the box around its cells and the index that picks them from that box."""

    box: tuple[slice, ...]
    within: tuple[Any, ...]

    @property
    def box_shape(self) -> tuple[int, ...]:
        return tuple(span.stop - span.start for span in self.box)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.broadcast_to(0, self.box_shape)[self.within].shape)

    @property
    def axes(self) -> tuple[str, ...]:
        """The name of each axis of `shape`; a new one has none."""
        names = iter("zyx"[-len(self.box) :])
        named = [("" if part is None else next(names), part) for part in self.within]
        return tuple(name for name, part in named if not isinstance(part, int))

    @property
    def has_gaps(self) -> bool:
        return any(isinstance(part, slice) and abs(part.step) > 1 for part in self.within)


def select_along(part: object, size: int, axis: int) -> tuple[slice, int | slice]:
    if isinstance(part, slice):
        cells = range(size)[part]
        low, high = (min(cells[0], cells[-1]), max(cells[0], cells[-1]) + 1) if cells else (0, 0)
        return slice(low, high), slice(None, None, cells.step if len(cells) > 1 else 1)
    if isinstance(part, bool) or not isinstance(part, int | np.integer):
        raise IndexError(
            "a field takes integers, slices, ... and None; for more, index the array that field[...] gives"
        )
    index = operator.index(part)
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {size}")
    return slice(index % size, index % size + 1), 0


def select(key: object, shape: tuple[int, ...]) -> Selection:
    parts = list(key) if isinstance(key, tuple) else [key]
    dots = [place for place, part in enumerate(parts) if part is Ellipsis] or [len(parts)]
    missing = len(shape) - sum(part is not None and part is not Ellipsis for part in parts)
    if missing < 0 or len(dots) > 1:
        raise IndexError(f"too many indices for a field of {len(shape)} axes")
    parts[dots[0] : dots[0] + 1] = [slice(None)] * missing
    box: list[slice] = []
    within: list[Any] = []
    for part in parts:
        picked = None
        if part is not None:
            span, picked = select_along(part, shape[len(box)], len(box))
            box.append(span)
        within.append(picked)
    return Selection(tuple(box), tuple(within))


def along_named_axes(array: NDArray[Any], dims: Sequence[object], axes: Sequence[str], name: str) -> NDArray[Any]:
    """For an xarray whose dimensions are called x, y or z. The result broadcasts to `axes`."""
    if not dims or not set(dims) <= {"x", "y", "z"}:
        return array
    if not set(dims) <= set(axes):
        raise InputError(f"the array for {name} has the dimensions {tuple(dims)}, but these cells have {tuple(axes)}")
    ordered = array.transpose([dims.index(axis) for axis in axes if axis in dims])
    slowest = min(place for place, axis in enumerate(axes) if axis in dims)
    return ordered[tuple(slice(None) if axis in dims else None for axis in axes[slowest:])]


def real_array(values: ArrayLike, name: str, axes: Sequence[str]) -> NDArray[Any]:
    """NumPy would drop a mask, an imaginary part or the names of the axes on the way to reals."""
    array = np.asanyarray(values)
    if np.ma.is_masked(array):  # type: ignore[no-untyped-call, unused-ignore]
        raise InputError(f"the array for {name} has masked values: fill them first")
    if array.dtype.kind not in "biuf":
        raise InputError(f"the array for {name} holds {array.dtype}, not real numbers")
    return along_named_axes(np.asarray(array), getattr(values, "dims", ()), axes, name)


class Field:
    """Each read gives a new array of the values at the run's current step. Axes are (z, y, x), or (y, x) in 2D."""

    def __init__(self, run: "Run", name: str) -> None:
        self.run, self.name = run, name
        self.shape, self.dtype = run.shape, run.dtype

    def __repr__(self) -> str:
        return f"<drsolve.Field {self.name}: {self.shape}, {self.dtype}>"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a field cannot be read without a copy")
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: object) -> Any:
        selection = select(key, self.shape)
        first = selection.within[0]
        is_large = math.prod(selection.box_shape) > LARGE_CELLS
        if is_large and isinstance(first, slice) and abs(first.step) > 1 and self.run.ranks == 1:
            return self._read_planes(selection, range(self.shape[0])[selection.box[0]][first])
        values = self._read_box(selection)[selection.within]
        return values.copy() if selection.has_gaps else values

    def __setitem__(self, key: object, values: ArrayLike) -> None:
        selection = select(key, self.shape)
        array = real_array(values, self.name, selection.axes)
        # Ranks must make the same calls, so if one reads around its gaps, all would have to.
        if selection.has_gaps and self.run.ranks > 1:
            raise IndexError("on several ranks, a write takes no slice with a stride")
        is_forward = not any(isinstance(part, slice) and part.step < 0 for part in selection.within)
        with np.errstate(over="ignore"):  # the library refuses what has overflowed
            if array.shape == selection.shape and is_forward and not selection.has_gaps:
                box = np.require(array, self.dtype, ["C", "A"])
            else:
                box = self._read_box(selection) if selection.has_gaps else np.empty(selection.box_shape, self.dtype)
                box[selection.within] = array
        self._move("write", selection, box)

    def read_into(self, out: NDArray[Any], key: object = ...) -> None:
        """As `out[...] = field[key]`, with no array in between. `out` is C-contiguous and of the run's dtype."""
        selection = select(key, self.shape)
        shape = selection.shape
        if any(isinstance(part, slice) and part.step != 1 for part in selection.within):
            raise IndexError("read_into takes no slice with a stride")
        if out.shape != shape or out.dtype != self.dtype or not out.flags.carray:
            raise InputError(f"`out` must be a writable C-contiguous array of the shape {shape} and of {self.dtype}")
        self._move("read", selection, out)

    def _read_box(self, selection: Selection) -> NDArray[Any]:
        values = np.empty(selection.box_shape, self.dtype)
        self._move("read", selection, values)
        return values

    def _read_planes(self, selection: Selection, planes: range) -> NDArray[Any]:
        """So that a sparse sample of a field needs no room for all of it."""
        values = np.empty(selection.shape, self.dtype)
        for number, plane in enumerate(planes):
            one = Selection((slice(plane, plane + 1), *selection.box[1:]), (0, *selection.within[1:]))
            values[number] = self._read_box(one)[one.within]
        return values

    def _move(self, call: str, selection: Selection, values: NDArray[Any]) -> None:
        low = Triple(*(span.start for span in reversed(selection.box)))
        high = Triple(*(span.stop for span in reversed(selection.box)))
        suffix = "_single" if self.dtype == np.float32 else ""
        self.run._handle.call(call + suffix, encode(self.name), low, high, values.ctypes.data)

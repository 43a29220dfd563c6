"""Finds the files that `drsolve.open` reads."""

import errno
import glob
import os
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray

STEP_MARK = "{step}"


def series_files(pattern: str) -> list[str]:
    """In the order of their steps."""
    first, *rest = pattern.split(STEP_MARK)
    exact = re.compile(re.escape(first) + "([0-9]+)" + r"(?:\1)".join(map(re.escape, rest)))
    candidates = glob.glob("[0-9]*".join(map(glob.escape, [first, *rest])))
    found = sorted((int(match[1]), match[0]) for match in map(exact.fullmatch, candidates) if match)
    if not found:
        raise FileNotFoundError(errno.ENOENT, "no file matches", pattern)
    return [path for _, path in found]


def open(path: "str | os.PathLike[str]") -> "xarray.Dataset":
    """An output, spectrum or checkpoint, a series with {step} in its name, traces in HDF5 or SEG-Y, or a monitor table.

    Fields and traces are read when, and as far as, they are used.
    """
    from . import _datasets  # xarray takes a second to import

    name = os.path.abspath(os.path.expanduser(path))
    if STEP_MARK in name:
        return _datasets.open_series(series_files(name))
    if name.lower().endswith((".sgy", ".segy")):
        from ._gathers import open_gather

        return open_gather(name)
    return _datasets.open_file(name)

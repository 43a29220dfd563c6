"""drsolve/drsolve.h, as ctypes sees it."""

import ctypes
import functools
import os
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_void_p
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np

NATIVE = Path(__file__).parent / "native"  # what `cmake --install` gives, in an installed package
DTYPES = [np.dtype(name) for name in ("float32", "float64", "uint8")]  # by drs_type
ALL_STEPS = 2**63 - 1
GO_ON, RETURN = 0, 3


class Option(IntEnum):
    SET = 0
    RESTART = 1
    FRESH = 2
    VERIFY = 3
    REPORT = 4
    SHOW = 7
    KEEP_ROWS = 8


class Names(IntEnum):
    FIELDS = 0
    COEFFICIENTS = 1
    HELPERS = 2
    MONITORS = 3
    RECEIVERS = 4
    GRADIENTS = 5


class Message(IntEnum):
    NOTE = 0
    WARNING = 1
    ANSWER = 2
    NOTICE = 3


Triple = c_int64 * 3
Reals = c_double * 3
ErrorText = ctypes.c_char * 4096


class FieldArray(ctypes.Structure):
    _fields_ = [
        ("field", c_char_p),
        ("values", c_void_p),
        ("type", c_int),
        ("dimensions", c_int),
        ("shape", Triple),
        ("strides", Triple),
    ]


class Records(ctypes.Structure):
    _fields_ = [
        ("rows", c_int64),
        ("columns", c_int64),
        ("type", c_int),
        ("steps", c_void_p),
        ("times", c_void_p),
        ("values", c_void_p),
        ("points", c_void_p),
    ]


class Progress(ctypes.Structure):
    _fields_ = [
        ("step", c_int64),
        ("last_step", c_int64),
        ("gcells_per_second", c_double),
        ("seconds_left", c_double),
        ("case_number", c_int64),
        ("case_count", c_int64),
    ]


Listener = ctypes.CFUNCTYPE(None, c_void_p, c_int, c_char_p)
Watcher = ctypes.CFUNCTYPE(c_int, c_void_p, POINTER(Progress))

BOX = [c_char_p, Triple, Triple, c_void_p]

# The arguments of each drs_run_NAME between the run and the error. These return a status.
COLLECTIVE: dict[str, list[Any]] = {
    "option": [c_int, c_char_p],
    "give": [POINTER(FieldArray)],
    "load": [c_char_p, c_char_p],
    "start": [],
    "advance": [c_int64],
    "reset": [POINTER(FieldArray), c_int],
    "read": BOX,
    "read_single": BOX,
    "write": BOX,
    "write_single": BOX,
    "monitor": [c_char_p, POINTER(c_double)],
    "traces": [c_char_p, POINTER(Records)],
    "monitor_rows": [POINTER(Records)],
    "checkpoint": [],
}

# The result of each other drs_run_NAME, and its arguments after the run.
LOCAL: dict[str, list[Any]] = {
    "destroy": [None],
    "listen": [None, Listener, c_void_p],
    "watch": [None, Watcher, c_void_p],
    "rank": [c_int],
    "ranks": [c_int],
    "size": [c_int, Triple],
    "axes": [None, Reals, Reals],
    "own_box": [None, Triple, Triple],
    "precision": [c_int],
    "name": [c_char_p, c_int, c_int],
    "step": [c_int64],
    "last_step": [c_int64],
    "time": [c_double],
    "dt": [c_double],
    "is_over": [c_int],
}


@functools.cache
def library() -> ctypes.CDLL:
    """Loaded on first use, so that reading results needs no MPI."""
    loaded = ctypes.CDLL(os.environ.get("DRSOLVE_LIBRARY") or str(NATIVE / "lib/libdrsolve.so.0"))
    for name, arguments in COLLECTIVE.items():
        getattr(loaded, f"drs_run_{name}").argtypes = [c_void_p, *arguments, ErrorText]
    for name, (result, *arguments) in LOCAL.items():
        function = getattr(loaded, f"drs_run_{name}")
        function.restype, function.argtypes = result, [c_void_p, *arguments]
    loaded.drs_run_create.argtypes = [POINTER(c_void_p), ErrorText]
    loaded.drs_run_create_on.argtypes = [c_int64, POINTER(c_void_p), ErrorText]
    loaded.drs_records_release.restype = None
    loaded.drs_version.restype = c_char_p
    return loaded


def version() -> str:
    """Such as "0.2.0"."""
    return str(library().drs_version().decode())


def encode(text: "str | os.PathLike[str]") -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:  # C would see only what comes before it
        raise ValueError(f"a null character in {text!r:.80}")
    return encoded

"""The Python package, on this build's shared library.

Its cases run in processes of their own, since MPI starts once in a process and would be in the way of later mpiruns.
"""

import re
import shutil
import sys

import pytest

from harness import BINARY, MPIRUN, ROOT, Job, environment, is_sanitized, python_environment, shim_environment

pytestmark = pytest.mark.skipif(is_sanitized(), reason="Python cannot load this library")


def variables(extra):
    return environment(python_environment() | extra)


def run_cases(folder, file, *arguments, launcher=(), extra=None):
    command = [*launcher, sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", "-p", "no:xdist"]
    command += ["--noconftest", ROOT / "tests/python" / file, *arguments]
    Job(command, folder, variables({"DRSOLVE": BINARY, "TMPDIR": folder} | (extra or {}))).wait(timeout=600)


def test_one_process(tmp_path):
    run_cases(tmp_path, "run_cases.py", "-k", "not cuda")


def test_the_cuda_backend(tmp_path, shim):
    run_cases(tmp_path, "run_cases.py", "-k", "cuda", extra=shim_environment() if shim else {})


def test_opening_results(tmp_path):
    run_cases(tmp_path, "open_cases.py")


def test_three_ranks(tmp_path):
    run_cases(tmp_path, "rank_cases.py", launcher=[*MPIRUN, "-n", 3])


@pytest.mark.parametrize(
    ("name", "cells", "iterations", "share"), [("inversion", 20, 3, 0.95), ("conductivity", 8, 8, 0.5)]
)
def test_an_inverse_example_nears_the_truth(tmp_path, name, cells, iterations, share):
    for path in ROOT.glob(f"examples/{name}*"):
        shutil.copy(path, tmp_path)
    with (tmp_path / f"{name}.ini").open("a") as run_file:
        run_file.write("[machine]\nbackend = reference\n")  # which compiles nothing
    command = [sys.executable, f"{name}.py", cells, iterations]
    output = Job(command, tmp_path, variables({"MPLCONFIGDIR": tmp_path})).wait().stdout
    first, last = map(float, re.search(r"error: from (\S+) to (\S+)", output).groups())
    assert last < share * first
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_the_notebook(tmp_path):
    script = """
import sys, nbclient, nbformat
notebook = nbformat.read(sys.argv[1], as_version=4)
nbclient.NotebookClient(notebook, timeout=120, startup_timeout=120).execute()
outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
assert sum("image/png" in output.get("data", {}) for output in outputs) == 3, outputs
"""
    shutil.copy(ROOT / "examples/gather.ini", tmp_path)
    homes = dict.fromkeys(["IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "MPLCONFIGDIR"], tmp_path)
    Job([sys.executable, "-c", script, ROOT / "examples/gather.ipynb"], tmp_path, variables(homes)).wait(timeout=300)

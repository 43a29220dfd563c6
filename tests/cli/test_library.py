"""libdrsolve as another program sees it. tests/mpi/run tests its calls."""

import re
import subprocess
import sys

import pytest

from harness import BINARY, ROOT, TIMEOUT_S, assert_same_bits, environment, is_sanitized, read_fields, read_table

LIBRARY = BINARY.parent / "libdrsolve.so.0"
pytestmark = pytest.mark.skipif(not LIBRARY.exists(), reason="the library is not beside the command")

DECAY = """
[grid]
size = 12 10
periodic = x y
[time]
steps = 4
dt = 0.125
[field u]
initial = 1.5 + i
[equations]
u' = u + 0.75 * dt * laplace(u)
[monitor]
top = max(u)
file = monitor.csv
[output]
file = u.h5
[machine]
backend = cpu
fused_steps = 1
"""

HOST = """
import ctypes, locale, sys
locale.setlocale(locale.LC_ALL, "de_DE.UTF-8")
library = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
run, err = ctypes.c_void_p(), ctypes.create_string_buffer(4096)
assert library.drs_run_create(ctypes.byref(run), err) == 0, err.value
assert library.drs_run_load(run, b"decay.ini", sys.argv[2].encode(), err) == 0, err.value
assert library.drs_run_advance(run, ctypes.c_int64(9), err) == 0, err.value
library.drs_run_destroy(run)
assert locale.localeconv()["decimal_point"] == ","
"""


MPI_HOST = """
#include <assert.h>
#include <drsolve/drsolve.h>
#include <mpi.h>
static void own(MPI_Comm *comm, int *code, ...) {}
int main(void)
{
    drs_run *run;
    drs_error err;
    MPI_Errhandler mine, found;
    assert(drs_run_create(&run, &err) == DRS_OK);
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &found);
    assert(found == MPI_ERRORS_ARE_FATAL);
    MPI_Comm_create_errhandler(own, &mine);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, mine);
    assert(drs_run_start(run, &err) == DRS_BAD_INPUT);
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &found);
    assert(found == mine);
    drs_run_destroy(run);
}
"""


def symbols(which):
    listing = subprocess.run(["nm", "-D", which, LIBRARY], check=True, capture_output=True, text=True).stdout
    return set(re.findall(r"^.{16} [^A] (\w+)", listing, re.MULTILINE))


def test_it_exports_what_its_header_declares_and_no_more():
    header = (ROOT / "include/drsolve/drsolve.h").read_text()
    assert symbols("--defined-only") == set(re.findall(r"^(?!typedef)\w.*?\b(drs_\w+)\(", header, re.MULTILINE))


def test_it_has_no_means_to_handle_signals_to_print_or_to_exit():
    imported = {re.sub(r"^__|_chk$", "", name) for name in symbols("--undefined-only")}
    assert "snprintf" in imported
    assert not imported & {"signal", "sysv_signal", "sigaction"}
    assert not imported & {"stdout", "stderr", "printf", "vprintf", "puts", "putchar", "perror"}
    assert not imported & {"exit", "_exit", "_Exit", "quick_exit", "abort", "raise", "MPI_Abort"}


def test_a_host_keeps_its_handler_for_errors_of_mpi(tmp_path):
    if is_sanitized():
        pytest.skip("the host would have to be sanitized too")
    (tmp_path / "host.c").write_text(MPI_HOST)
    subprocess.run(["mpicc", f"-I{ROOT}/include", "host.c", LIBRARY], cwd=tmp_path, check=True)
    variables = environment({"LD_LIBRARY_PATH": LIBRARY.parent})
    assert subprocess.run([tmp_path / "a.out"], env=variables, timeout=TIMEOUT_S).returncode == 0


def test_a_host_with_decimal_commas_gets_the_same_numbers_and_no_messages(drsolve, tmp_path):
    if is_sanitized():
        pytest.skip("Python cannot load a sanitized library")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "UTF-8", tmp_path / "de_DE.UTF-8"], check=True)
    host = subprocess.run(
        [sys.executable, "-c", HOST, LIBRARY, DECAY],
        cwd=tmp_path,
        env=environment({"LOCPATH": tmp_path}),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
    )
    assert (host.returncode, host.stdout, host.stderr) == (0, "", "")
    expected = drsolve.run(DECAY, folder="command", overrides={"machine.backend": "reference"})
    assert_same_bits(read_fields(tmp_path / "u.h5"), expected.fields("u.h5"))
    assert_same_bits(read_table(tmp_path / "monitor.csv"), expected.table("monitor.csv"))

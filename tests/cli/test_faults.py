"""Real faults under the real command: each ends every rank with one message, and the next run is none the worse."""

import errno
import os
import re
import signal
import stat
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from command_cases import (
    CHECKPOINT,
    DOUBLING,
    ENDLESS,
    RESIDENT,
    SPILLED,
    STREAMED,
    TALL,
    WAVE,
    WITHOUT_CHECKPOINT,
    assert_goes_on_unharmed,
    assert_one_message,
    assert_same_as_unbroken,
    assert_same_results,
    names_in,
    step_of,
    wait_until,
)
from fault_tools import POWERLESS, failing, mounting, on_rank, preloading, require
from harness import BINARY, MPIRUN, TIMEOUT_S, Drsolve, is_sanitized


def scratch_of(pid, folder):
    links = Path(f"/proc/{pid}/fd").iterdir()
    (link,) = [link for link in links if os.path.realpath(link).startswith(f"{folder.resolve()}/scratch/")]
    return link


def start_on_scratch(drsolve):
    """Two ranks that have written a checkpoint and go on."""
    job = drsolve.start(WAVE, overrides=SPILLED | ENDLESS | {"checkpoint.every": 8}, ranks=2)
    wait_until(job, (drsolve.folder / CHECKPOINT).exists)
    return job


@pytest.mark.parametrize(
    ("machine", "rank", "call", "reason", "when"),
    [
        (STREAMED, 1, "pwrite64", errno.ENOSPC, "3+"),
        (RESIDENT, 1, "fsync", errno.EIO, "3"),
        (STREAMED, 0, "fsync", errno.EDQUOT, "17"),
        (STREAMED, 0, "fallocate", errno.ENOSPC, "6+"),
        (STREAMED, 0, "ftruncate", errno.EDQUOT, "4"),  # inside H5Fclose
    ],
)
def test_a_write_that_fails_on_one_rank_ends_all(drsolve, machine, rank, call, reason, when):
    often = {"checkpoint.every": 4}
    prefix = on_rank(rank, *failing(call, reason, when))
    result = drsolve.run(WAVE, overrides=machine | TALL | often, ranks=2, prefix=prefix, status=1)
    assert_one_message(result, "cannot write", os.strerror(reason))
    kept = re.findall(r"The checkpoint of step (\d+) is kept", result.stderr)
    assert kept == [str(step_of(path)) for path in drsolve.folder.glob(CHECKPOINT)]
    assert "warning" not in drsolve.run(WAVE, overrides=TALL | often).stderr
    assert_same_as_unbroken(drsolve, TALL | often)


@pytest.mark.parametrize("path", [CHECKPOINT, "out/wave_00000007.h5"])
def test_a_file_system_that_fails_to_answer_once_loses_nothing(drsolve, path):
    drsolve.run(WAVE, overrides={"time.steps": 14})
    result = drsolve.run(WAVE, prefix=failing("?access,faccessat", errno.ESTALE, "1", path))
    assert result.report["resumed_from_step"] == 14
    assert_same_as_unbroken(drsolve)


def test_a_finished_run_may_be_read_only(drsolve):
    folder = drsolve.run(WAVE, folder="done").folder
    folder.chmod(0o555)
    options = {"folder": "done", "prefix": POWERLESS, "report": False}
    assert "Nothing to do" in drsolve.run(Path("run.ini"), **options).stdout
    more = drsolve.run(Path("run.ini"), overrides={"time.steps": 30}, status=1, **options)
    assert_one_message(more, CHECKPOINT, "Permission denied")


@pytest.mark.parametrize(("folder", "status"), [("scratch", 2), ("out", 1)])
def test_a_folder_without_permission(drsolve, folder, status):
    (drsolve.folder / folder).mkdir(mode=0o555)
    result = drsolve.run(WAVE, overrides=SPILLED, ranks=2, prefix=POWERLESS, status=status)
    assert_one_message(result, folder, "Permission denied")


@pytest.mark.parametrize(
    ("options", "folder", "status", "phrase"),
    [
        ("ro", "scratch", 2, "Read-only file system"),
        ("size=64k", "scratch", 2, "scratch"),
        ("ro", "out", 1, "Read-only file system"),
    ],
)
def test_a_disk_that_is_read_only_or_too_small_is_found_before_the_work(drsolve, options, folder, status, phrase):
    result = drsolve.run(WAVE, overrides=SPILLED, prefix=mounting("tmpfs", options, folder), status=status)
    assert_one_message(result, folder, phrase)
    assert result.report is None


def test_an_output_that_replaces_itself_needs_room_for_only_two(drsolve):
    overrides = {"grid.size": "20 12 8800", "time.steps": 4, "output.file": "out/wave.h5", "output.every": 1}  # 17 MB
    small_disk = mounting("tmpfs", "size=40m", "out")
    assert drsolve.run(WITHOUT_CHECKPOINT, overrides=RESIDENT | overrides, prefix=small_disk).report["steps"] == 4


def test_a_disk_that_fills_up_keeps_the_finished_outputs(drsolve):
    small_disk = mounting("tmpfs", "size=300k", "out")
    then_copy = ["sh", "-c", '"$@"; status=$?; cp -r out left; exit $status', "sh"]  # the disk ends with the job
    result = drsolve.run(WAVE, prefix=[*small_disk, *then_copy, *MPIRUN, "-n", 2], status=1)
    assert_one_message(result, "No space left on device")
    series, *outputs = names_in(drsolve.folder / "left")
    assert series == "wave.xmf" and outputs
    whole = drsolve.run(WAVE, folder="whole").folder
    for name in outputs:
        assert (drsolve.folder / "left" / name).read_bytes() == (whole / "out" / name).read_bytes()


def test_a_limit_on_file_size_fails_the_run_and_keeps_the_checkpoint(drsolve):
    drsolve.run(WAVE, overrides={"time.steps": 14})
    result = drsolve.run(WAVE, prefix=["prlimit", "--fsize=50000"], status=1)
    assert_one_message(result, "File too large")
    assert f"step 14 is kept in {CHECKPOINT}" in result.stderr
    assert drsolve.run(WAVE).report["steps"] == 10
    assert_same_as_unbroken(drsolve)


def test_a_folder_in_the_way_is_found_before_the_work(drsolve):
    (drsolve.folder / "u.h5").mkdir()
    assert "u.h5: it is a folder" in drsolve.run(WAVE, overrides={"output.file": "u.h5"}, status=2).stderr


@pytest.mark.parametrize(
    "arguments", [["--report", "run.ini/r.json"], ["--trace", "."], ["--set", "output.file=run.ini/u.h5"]]
)
def test_unwritable_paths_are_found_before_the_work(drsolve, arguments):
    assert "cannot" in drsolve.run(WAVE, *arguments, overrides=ENDLESS, status=1).stderr
    assert not list(drsolve.folder.glob("out/*.h5"))


def test_scratch_without_io_uring_or_direct_transfers(drsolve):
    prefix = [*mounting("ramfs", "mode=700", "scratch"), *failing("io_uring_setup", errno.EPERM)]
    result = drsolve.run(WAVE, overrides=SPILLED, prefix=prefix)
    assert result.output.count("io_uring is not available") == result.output.count("refuses O_DIRECT") == 1
    assert_same_as_unbroken(drsolve, TALL)


def test_a_killed_rank_ends_the_job_and_its_private_scratch(drsolve):
    job = start_on_scratch(drsolve)
    ranks = job.ranks()
    for rank in ranks:
        facts = scratch_of(rank, drsolve.folder).stat()
        assert (stat.S_IMODE(facts.st_mode), facts.st_nlink) == (0o600, 0)
        assert 512 * facts.st_blocks >= facts.st_size > 0
    os.kill(ranks[-1], signal.SIGKILL)
    job.wait(128 + signal.SIGKILL)
    deadline = time.monotonic() + TIMEOUT_S  # mpirun does not wait for the ranks that it has killed
    while any(Path(f"/proc/{rank}/fd/0").exists() for rank in ranks):
        assert time.monotonic() < deadline, "a rank lives on"
        time.sleep(0.01)
    assert not list(drsolve.folder.glob("scratch/*"))
    assert_goes_on_unharmed(drsolve, TALL | ENDLESS)


def zero(scratch):
    with scratch.open("r+b") as file:
        file.write(bytes(scratch.stat().st_size))


@pytest.mark.parametrize("harm", [zero, lambda scratch: os.truncate(scratch, 0)], ids=["zeroed", "cut short"])
def test_scratch_that_does_not_read_back_ends_all_ranks(drsolve, harm):
    job = start_on_scratch(drsolve)
    harm(scratch_of(job.ranks()[-1], drsolve.folder))
    assert_one_message(job.wait(1), "scratch")
    assert_goes_on_unharmed(drsolve, TALL | ENDLESS)


def test_an_input_that_one_rank_cannot_see(drsolve):
    (drsolve.folder / "elsewhere").mkdir()
    np.save(drsolve.folder / "c.npy", np.ones((40, 12, 20)))
    prefix = on_rank(1, "env", "--chdir=elsewhere")
    result = drsolve.run(WAVE, overrides={"field.old.file": "c.npy"}, ranks=2, prefix=prefix, status=2)
    assert_one_message(result, "c.npy", "No such file")


def test_ranks_that_do_not_share_the_output_folder(drsolve):
    (drsolve.folder / "elsewhere").mkdir()
    result = drsolve.run(WAVE, overrides=RESIDENT, ranks=2, prefix=on_rank(1, "env", "--chdir=elsewhere"), status=1)
    assert_one_message(result, "all ranks must share that folder")


def test_no_compiler_on_one_rank(drsolve):
    prefix = on_rank(1, "env", "DRSOLVE_CC=absent-cc", f"XDG_CACHE_HOME={drsolve.folder}")
    result = drsolve.run(WAVE, overrides=RESIDENT, ranks=2, prefix=prefix, status=1)
    assert_one_message(result, "install gcc", "absent-cc")


def test_one_ranks_gpu_has_no_memory(drsolve):
    prefix = on_rank(1, "env", "DRSOLVE_SHIM_MEMORY=20000")
    result = drsolve.run(WAVE, overrides={"machine.backend": "cuda"}, ranks=2, shim=True, prefix=prefix, status=2)
    assert_one_message(result, "memory")


def test_an_unprivileged_user_with_no_home_and_no_locked_memory(drsolve):
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else ["env"]
    require(*nobody, "test", "-x", BINARY)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        env = {"HOME": "/nonexistent", "XDG_CACHE_HOME": None}
        result = Drsolve(Path(folder)).run(WAVE, overrides=SPILLED, prefix=["prlimit", "--memlock=0", *nobody], env=env)
        assert result.report["tier"] == "disk"
        assert_same_results(result.folder, drsolve.run(WAVE, overrides=TALL).folder)


FAULTY_MPI = """
#include <mpi.h>
static int fails(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank == 1;
}
int MPI_Irecv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *request)
{
    return fails(comm) ? MPI_ERR_OTHER : PMPI_Irecv(data, count, type, from, tag, comm, request);
}
int MPI_Isend(const void *data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request)
{
    return fails(comm) && !CAN_SEND ? MPI_ERR_OTHER : PMPI_Isend(data, count, type, to, tag, comm, request);
}
"""


@pytest.mark.parametrize("can_send", [1, 0], ids=["others are told", "others cannot be told"])
def test_a_failure_of_mpi_on_one_rank(drsolve, can_send):
    if is_sanitized():
        pytest.skip("nothing may be loaded before the sanitizer")
    prefix = preloading(drsolve.folder, FAULTY_MPI, f"-DCAN_SEND={can_send}")
    result = drsolve.run(WAVE, overrides=RESIDENT, ranks=2, prefix=prefix, status=1)
    assert_one_message(result, "drsolve: rank 1: MPI failed: MPI_ERR_OTHER")


@pytest.mark.parametrize("section", ["[receivers line]", "[source line]\nvalue = 1"])
def test_points_that_memory_cannot_hold_are_a_plain_mistake(drsolve, section):
    if is_sanitized():
        pytest.skip("the sanitizer needs more addresses than that")
    text = DOUBLING + section + "\nfield = u\nfrom = 0.5 0.5\nto = 5 5\ncount = 4e6\n"
    result = drsolve.run(text, prefix=["prlimit", f"--as={600 << 20}"], status=2)
    assert "there is no memory for these points" in result.stderr

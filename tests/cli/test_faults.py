"""Real faults under the real command: each ends every rank with one message, and the next run is none the worse."""

import errno
import os
import re
import shutil
import signal
import stat
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

from command_cases import (
    CHECKPOINT,
    ENDLESS,
    RESIDENT,
    SPILLED,
    STREAMED,
    TALL,
    WAVE,
    WITHOUT_CHECKPOINT,
    assert_same_results,
    stamp_of,
    step_of,
    wait_until,
)
from harness import BINARY, Drsolve

# Root may write anywhere only because of its capabilities.
POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def require(*command):
    if not shutil.which(command[0]) or subprocess.run(command, capture_output=True, check=False).returncode:
        pytest.skip(f"{command[0]} does not work here")


def on_rank(rank, *words):
    """A prefix that puts these words before one rank's command only."""
    script = f'[ "${{OMPI_COMM_WORLD_RANK:-0}}" = {rank} ] || shift {len(words)}; exec "$@"'
    return ["sh", "-c", script, "sh", *words]


def injecting(effects, path=None):
    """A prefix that tampers with system calls, on any path or on one. The command keeps its process number."""
    require("strace", "--daemonize", "true")
    words = ["strace", "--daemonize", "--follow-forks", "--seccomp-bpf", "--quiet=all", "--output=/dev/null"]
    words += [f"--trace={','.join(effects)}", *(f"--inject={call}:{effect}" for call, effect in effects.items())]
    return words + ([f"--trace-path={path}"] if path else [])


def failing(call, reason, when="1+", path=None):
    return injecting({call: f"error={errno.errorcode[reason]}:when={when}"}, path)


def mounting(kind, options, folder):
    """A prefix under which the folder is a file system of its own."""
    isolated = ["unshare", "--map-root-user", "--mount"]
    require(*isolated, "true")
    script = f'mkdir -p {folder} && mount -t {kind} -o {options} none {folder} && exec "$@"'
    return [*isolated, "sh", "-c", script, "sh"]


def assert_one_message(result, *phrases):
    (message,) = re.findall(r"^drsolve: (?!warning).*", result.stderr, re.MULTILINE)
    assert all(phrase in message for phrase in phrases), message


def assert_ends_unharmed(drsolve, overrides):
    unbroken = drsolve.run(WAVE, overrides=overrides, folder="unbroken")
    assert "warning" not in drsolve.run(WAVE, overrides=overrides).stderr
    assert_same_results(drsolve.folder, unbroken.folder)


def scratch_of(pid, folder):
    links = Path(f"/proc/{pid}/fd").iterdir()
    (link,) = [link for link in links if os.path.realpath(link).startswith(f"{folder.resolve()}/scratch/")]
    return link


def start_on_scratch(drsolve):
    """Two ranks that have written a checkpoint and go on."""
    job = drsolve.start(WAVE, overrides=SPILLED | ENDLESS | {"checkpoint.every": 8}, ranks=2)
    wait_until(job, (drsolve.folder / CHECKPOINT).exists)
    return job


def assert_goes_on(drsolve):
    assert_ends_unharmed(drsolve, TALL | ENDLESS | {"time.steps": step_of(drsolve.folder / CHECKPOINT) + 3})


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
    assert_ends_unharmed(drsolve, TALL | often)


@pytest.mark.parametrize("path", [CHECKPOINT, "out/wave_00000007.h5"])
def test_a_file_system_that_fails_to_answer_once_loses_nothing(drsolve, path):
    drsolve.run(WAVE, overrides={"time.steps": 14})
    result = drsolve.run(WAVE, prefix=failing("?access,faccessat", errno.ESTALE, "1", path))
    assert result.report["resumed_from_step"] == 14
    assert_same_results(drsolve.folder, drsolve.run(WAVE, folder="unbroken").folder)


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
    drsolve.run(WITHOUT_CHECKPOINT, overrides=RESIDENT | overrides, prefix=mounting("tmpfs", "size=40m", "out"))


def test_scratch_without_io_uring_or_direct_transfers(drsolve):
    prefix = [*mounting("ramfs", "mode=700", "scratch"), *failing("io_uring_setup", errno.EPERM)]
    result = drsolve.run(WAVE, overrides=SPILLED, prefix=prefix)
    assert result.output.count("io_uring is not available") == result.output.count("refuses O_DIRECT") == 1
    assert_same_results(drsolve.folder, drsolve.run(WAVE, overrides=TALL, folder="unbroken").folder)


def test_a_killed_rank_ends_the_job_and_its_private_scratch(drsolve):
    job = start_on_scratch(drsolve)
    ranks = job.ranks()
    for rank in ranks:
        facts = scratch_of(rank, drsolve.folder).stat()
        assert (stat.S_IMODE(facts.st_mode), facts.st_nlink) == (0o600, 0)
        assert 512 * facts.st_blocks >= facts.st_size > 0
    os.kill(ranks[-1], signal.SIGKILL)
    job.wait(128 + signal.SIGKILL, timeout=20)
    deadline = time.monotonic() + 20  # mpirun does not wait for the ranks that it has killed
    while any(Path(f"/proc/{rank}/fd/0").exists() for rank in ranks):
        assert time.monotonic() < deadline, "a rank lives on"
        time.sleep(0.01)
    assert not list(drsolve.folder.glob("scratch/*"))
    assert_goes_on(drsolve)


def test_a_signal_in_a_long_sweep_says_what_a_kill_would_cost(drsolve):
    slow_disk = injecting({"io_uring_setup": "error=EPERM", "preadv": "delay_enter=30ms"})
    job = drsolve.start(WAVE, overrides=SPILLED | ENDLESS | {"checkpoint.every": 1}, prefix=slow_disk)
    assert "plain I/O" in job.process.stderr.readline()
    wait_until(job, (drsolve.folder / CHECKPOINT).exists)
    time.sleep(0.2)
    job.process.send_signal(signal.SIGUSR1)
    warning = job.process.stderr.readline()
    job.process.kill()
    job.wait(-signal.SIGKILL)
    assert f"if it is killed sooner, it resumes from step {step_of(drsolve.folder / CHECKPOINT)}" in warning
    assert_goes_on(drsolve)


def zero(scratch):
    with scratch.open("r+b") as file:
        file.write(bytes(scratch.stat().st_size))


@pytest.mark.parametrize("harm", [zero, lambda scratch: os.truncate(scratch, 0)], ids=["zeroed", "cut short"])
def test_scratch_that_does_not_read_back_ends_all_ranks(drsolve, harm):
    job = start_on_scratch(drsolve)
    harm(scratch_of(job.ranks()[-1], drsolve.folder))
    assert_one_message(job.wait(1, timeout=20), "scratch")
    assert_goes_on(drsolve)


def test_a_nan_on_one_rank_never_reaches_a_checkpoint(drsolve):
    poisoned = {"source.kick.value": "1 / (step - 17)", "source.kick.at": "9 3 150"}
    poisoned |= {"checkpoint.every": 17, "time.steps": 18}
    result = drsolve.run(WAVE, overrides=SPILLED | poisoned, ranks=2, status=3)
    assert_one_message(result, "field u", "at cell (9, 3, 150)", "between steps 17 and 18")
    assert step_of(drsolve.folder / CHECKPOINT) == 17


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
    assert_one_message(result, "absent-cc")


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


def test_a_job_that_waited_for_another_does_not_replace_its_checkpoint(drsolve):
    """The second job starts before there is a checkpoint, and gets the lock once the first has written one and left."""
    first = drsolve.start(WAVE, overrides=ENDLESS, report=False)
    wait_until(first, (drsolve.folder / "monitor.csv").exists)
    second = drsolve.start(Path("run.ini"), overrides={"parameters.c": 0.1}, report=False)
    time.sleep(0.5)
    first.process.send_signal(signal.SIGUSR1)
    first.wait(75)
    stamp = stamp_of(drsolve.folder / CHECKPOINT)
    assert_one_message(second.wait(2), CHECKPOINT, "another")
    assert stamp_of(drsolve.folder / CHECKPOINT) == stamp
    assert_ends_unharmed(drsolve, ENDLESS | {"time.steps": step_of(drsolve.folder / CHECKPOINT) + 3})

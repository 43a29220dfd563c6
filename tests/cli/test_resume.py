"""Stopping, and going on from checkpoints."""

import os
import resource
import signal
import subprocess
import time

import h5py
import pytest

from command_cases import (
    CHECKPOINT,
    DOUBLING,
    ENDLESS,
    RESIDENT,
    STREAMED,
    WAVE,
    WITHOUT_CHECKPOINT,
    assert_same_results,
    names_in,
    stamp_of,
    stamps_in,
    step_of,
    wait_until,
)
from harness import BINARY, assert_same_bits, environment

FIRST_OUTPUT = "out/wave_00000000.h5"


def damage(path):
    with h5py.File(path, "r") as file:
        offset = file["fields/u"].id.get_offset()
    data = bytearray(path.read_bytes())
    data[offset + 1000] ^= 1
    path.write_bytes(data)


def assert_goes_on_unharmed(drsolve, overrides, **options):
    """Resumes the run in the test's folder for a few steps, and compares it with one that never stopped."""
    reached = step_of(drsolve.folder / CHECKPOINT)
    shortened = overrides | {"time.steps": reached + 3}
    assert drsolve.run(WAVE, overrides=shortened, **options).report["resumed_from_step"] == reached
    assert_same_results(drsolve.folder, drsolve.run(WAVE, overrides=shortened, folder="unbroken").folder)


def test_a_finished_run_does_nothing(drsolve):
    drsolve.run(WAVE, report=False)
    before = stamps_in(drsolve.folder)
    result = drsolve.run(None, "-c", "run.ini")
    assert "Nothing to do" in result.stdout
    assert stamps_in(drsolve.folder) == before
    report = drsolve.run(WAVE).report
    assert (report["steps"], report["resumed_from_step"]) == (0, 24)


def test_more_steps_continue_on_any_machine(drsolve):
    drsolve.run(WAVE, overrides={"time.steps": 7})
    drsolve.run(WAVE, "--verify", overrides=STREAMED | {"time.steps": 13})
    report = drsolve.run(WAVE, "--verify", overrides=RESIDENT, ranks=2).report
    assert (report["steps"], report["resumed_from_step"]) == (11, 13)
    assert_same_results(drsolve.folder, drsolve.run(WAVE, folder="unbroken").folder, ["wave_00000013.h5"])


@pytest.mark.parametrize(
    ("number", "ranks"), [(signal.SIGUSR1, 2), (signal.SIGUSR2, 1), (signal.SIGTERM, 1), (signal.SIGINT, 1)]
)
def test_a_signal_stops_with_a_checkpoint(drsolve, number, ranks):
    job = drsolve.start(WAVE, overrides=ENDLESS, ranks=ranks)
    wait_until(job, (drsolve.folder / FIRST_OUTPUT).exists)
    job.process.send_signal(number)
    result = job.wait(75)
    assert result.stderr.count("stopped on request") == 1
    assert result.report["steps"] == step_of(drsolve.folder / CHECKPOINT) > 0
    assert_goes_on_unharmed(drsolve, ENDLESS)


def test_a_signal_to_one_rank_gives_status_75_on_all(drsolve):
    recording = ["sh", "-c", '"$@" & echo $! >pid.$OMPI_COMM_WORLD_RANK; wait $!; echo $? >>statuses', "sh"]
    job = drsolve.start(WAVE, overrides=ENDLESS | STREAMED, ranks=3, prefix=recording)
    wait_until(job, (drsolve.folder / FIRST_OUTPUT).exists)
    os.kill(int((drsolve.folder / "pid.2").read_text()), signal.SIGUSR1)
    assert job.wait().stderr.count("stopped on request") == 1
    assert (drsolve.folder / "statuses").read_text().split() == ["75"] * 3


def test_without_checkpoints_a_warning_signal_is_survived(drsolve):
    job = drsolve.start(WITHOUT_CHECKPOINT, overrides=ENDLESS)
    wait_until(job, (drsolve.folder / FIRST_OUTPUT).exists)
    job.process.send_signal(signal.SIGUSR1)
    assert "going on" in job.process.stderr.readline()
    job.process.send_signal(signal.SIGTERM)
    result = job.wait(1)
    assert "no [checkpoint]" in result.stderr
    assert len(result.dataset("line.h5", "time")) == result.report["steps"] // 100 + 1


def test_a_kill_while_writing_a_checkpoint_loses_nothing(drsolve):
    always_writing = ENDLESS | {"checkpoint.every": 1, "monitor.every": 2, "receivers.line.every": 1}
    for delay_s in (0, 0.011, 0.023):
        before = (drsolve.folder / CHECKPOINT).exists() and (drsolve.folder / CHECKPOINT).stat().st_mtime_ns
        job = drsolve.start(WAVE, overrides=always_writing)
        wait_until(job, lambda old=before: stamp_of(drsolve.folder / CHECKPOINT) > old)
        time.sleep(delay_s)
        job.process.kill()
        job.wait(-signal.SIGKILL)
    newest = max(step_of(path) for path in drsolve.folder.glob("wave.checkpoint.h5*"))
    last = always_writing | {"time.steps": newest + 3, "checkpoint.every": 1000}
    assert drsolve.run(WAVE, overrides=last).report["resumed_from_step"] == newest
    left = names_in(drsolve.folder)
    unbroken = drsolve.run(WAVE, overrides=last, folder="unbroken").folder
    assert_same_results(drsolve.folder, unbroken)
    assert left == sorted([*names_in(unbroken), f"{CHECKPOINT}.1"])


@pytest.mark.parametrize("machine", [{}, STREAMED], ids=["reference", "streamed"])
def test_walltime_stops_with_a_checkpoint(drsolve, machine):
    result = drsolve.run(WAVE, overrides=ENDLESS | machine | {"machine.walltime": "0.5 s"}, status=75)
    assert "time limit" in result.stderr
    assert_goes_on_unharmed(drsolve, ENDLESS)


def test_traces_stay_short_enough_to_be_written_before_the_limit(drsolve):
    """At 200 MB/s, for two copies and a half to spare. The last leg may add 12 MiB."""
    many = {"receivers.line.count": 50000, "receivers.line.to": "0 0 0", "receivers.line.every": 1}
    drsolve.run(WAVE, overrides=ENDLESS | RESIDENT | many | {"machine.walltime": "1 s"}, status=75)
    assert (drsolve.folder / "line.h5").stat().st_size < 200e6 / 3 + 13e6


def test_a_run_with_no_time_at_all_still_makes_progress(drsolve):
    for step in (1, 2):
        drsolve.run(WAVE, overrides={"machine.walltime": "0.001 s"}, status=75)
        assert step_of(drsolve.folder / CHECKPOINT) == step


def test_slurms_limit_counts_as_walltime(drsolve):
    slurm = {"SLURM_JOB_ID": 1, "SLURM_JOB_END_TIME": int(time.time()) + 1}
    assert "time limit" in drsolve.run(WAVE, overrides=ENDLESS, env=slurm, status=75).stderr


def test_traces_that_end_in_their_journal_equal_a_copy(drsolve):
    """A last checkpoint has them copied. Without one, the journal itself becomes their file."""
    many = {"receivers.line.count": 300, "receivers.line.every": 1}
    copied = drsolve.run(WAVE, overrides=many, folder="copied").folder
    drsolve.run(WITHOUT_CHECKPOINT, overrides=many | {"time.steps": 14})
    drsolve.run(WITHOUT_CHECKPOINT, "--restart", "out/wave_00000007.h5", overrides=many)
    with h5py.File(drsolve.folder / "line.h5") as kept, h5py.File(copied / "line.h5") as copy:
        assert sorted(kept) == sorted(copy)
        for name in copy:
            assert_same_bits(kept[name][()], copy[name][()], name)
            assert kept[name].attrs["checksum"] == copy[name].attrs["checksum"]


def test_walltime_needs_a_checkpoint_section(drsolve):
    assert "[checkpoint]" in drsolve.run(WITHOUT_CHECKPOINT, overrides={"machine.walltime": "1 h"}, status=2).stderr


def test_checkpoints_come_by_duration(drsolve):
    job = drsolve.start(WAVE, overrides=ENDLESS | {"checkpoint.every": "0.05 s"})
    wait_until(job, (drsolve.folder / f"{CHECKPOINT}.1").exists)


def test_checkpoints_rotate_and_damaged_ones_are_passed_over(drsolve):
    rotating = {"checkpoint.every": 5, "checkpoint.keep": 3}
    drsolve.run(WAVE, overrides=rotating)
    files = sorted(drsolve.folder.glob("wave.checkpoint.h5*"))
    assert [step_of(path) for path in files] == [24, 20, 15]

    damage(files[0])
    files[1].write_bytes(files[1].read_bytes()[:5000])
    result = drsolve.run(WAVE, overrides=rotating, ranks=2)
    assert result.stderr.count(f"{CHECKPOINT}.1 is damaged") == 1
    assert result.report["resumed_from_step"] == 15
    assert_same_results(drsolve.folder, drsolve.run(WAVE, folder="unbroken").folder)

    for path in files:
        path.write_bytes(b"")
    assert "--fresh" in drsolve.run(WAVE, overrides=rotating, status=2).stderr
    assert drsolve.run(WAVE, "--fresh", overrides=rotating).report["steps"] == 24


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time.steps": 10}, "past this run's last step"),
        ({"grid.size": "20 12 41"}, "size"),
        ({"parameters.c": 0.1}, "c"),
    ],
)
def test_another_runs_checkpoint_is_refused(drsolve, change, message):
    drsolve.run(WAVE)
    before = stamp_of(drsolve.folder / CHECKPOINT)
    stderr = drsolve.run(WAVE, overrides=change, status=2).stderr
    assert message in stderr
    assert "--fresh" in stderr
    assert stamp_of(drsolve.folder / CHECKPOINT) == before


def test_restart_takes_an_output_and_other_parameters(drsolve):
    whole = drsolve.run(WAVE, folder="whole")
    result = drsolve.run(WAVE, "--restart", whole.folder / "out/wave_00000014.h5")
    assert (result.report["resumed_from_step"], result.report["steps"]) == (14, 10)
    assert_same_bits(result.fields(CHECKPOINT), whole.fields(CHECKPOINT))
    assert_same_bits(result.dataset("line.h5", "traces"), whole.dataset("line.h5", "traces")[7:])

    changed = {"parameters.c": 0.1, "time.steps": 30}
    assert drsolve.run(WAVE, "--restart", CHECKPOINT, overrides=changed).report["steps"] == 6
    assert "Nothing to do" in drsolve.run(WAVE, overrides=changed).stdout


def test_restart_warns_when_another_dt_moves_the_clock(drsolve):
    drsolve.run(WAVE, overrides={"time.dt": 1, "time.steps": 8})
    assert (
        "new clock" not in drsolve.run(WAVE, "--restart", CHECKPOINT, overrides={"time.dt": 1, "time.steps": 10}).output
    )
    moved = drsolve.run(WAVE, "--restart", CHECKPOINT, overrides={"time.dt": 0.25, "time.steps": 12})
    assert "written at t = 10, but with this dt its step counts as t = 2.5" in moved.stderr


def test_fresh_neither_resumes_nor_destroys_the_old_checkpoint(drsolve):
    drsolve.run(WAVE)
    old = (drsolve.folder / CHECKPOINT).read_bytes()
    drsolve.run(WAVE, "--fresh", overrides={"field.u.initial": "1 / (x - 3)"}, status=3)
    assert (drsolve.folder / CHECKPOINT).read_bytes() == old

    drsolve.run(WAVE, "--fresh", overrides={"parameters.c": 1e30}, status=3)
    assert (drsolve.folder / f"{CHECKPOINT}.old").read_bytes() == old
    assert drsolve.run(WAVE).report["steps"] == 24
    assert [path.name for path in drsolve.folder.glob("wave.checkpoint*")] == [CHECKPOINT]


def test_a_full_disk_fails_the_run_and_keeps_the_checkpoint(drsolve):
    drsolve.run(WAVE, overrides={"time.steps": 14})
    result = subprocess.run(
        [BINARY, "-c", "run.ini"],
        cwd=drsolve.folder,
        env=environment(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1
    assert "File too large" in result.stderr
    assert f"step 14 is kept in {CHECKPOINT}" in result.stderr
    assert drsolve.run(WAVE).report["steps"] == 10
    assert_same_results(drsolve.folder, drsolve.run(WAVE, folder="unbroken").folder)


@pytest.mark.parametrize("machine", [{}, STREAMED], ids=["reference", "streamed"])
def test_stop_when_gives_its_step_every_record(drsolve, machine):
    condition = {"monitor.stop_when": "total > 4790", "monitor.stop_every": 3, "checkpoint.every": 3}
    totals = drsolve.run(WAVE, overrides={"monitor.every": 3}, folder="all").table("monitor.csv")
    condition["monitor.stop_when"] = f"total > {totals['total'][5:7].mean()}"
    result = drsolve.run(WAVE, "--verify", overrides=machine | condition)
    assert result.report["steps"] == 18
    assert_same_results(drsolve.folder, drsolve.run(WAVE, overrides={"time.steps": 18}, folder="short").folder)
    assert "Nothing to do" in drsolve.run(WAVE, overrides=machine | condition).stdout


def test_stop_when_that_is_never_met(drsolve):
    overrides = {"checkpoint.file": "c.h5", "monitor.size": "max(u)", "monitor.every": 4, "time.steps": 10}
    overrides["monitor.stop_when"] = "size > 1000 || size == 1"
    assert drsolve.run(DOUBLING, overrides=overrides, status=4).report["steps"] == 10
    assert drsolve.run(DOUBLING, overrides=overrides, status=4).report["steps"] == 0
    assert drsolve.run(DOUBLING, overrides=overrides | {"time.steps": 100}).report["steps"] == 2

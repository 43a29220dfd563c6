"""What stops a run early: signals, time limits and stop_when."""

import os
import signal
import time

import pytest

from command_cases import (
    CHECKPOINT,
    DOUBLING,
    ENDLESS,
    FIRST_OUTPUT,
    RESIDENT,
    SPILLED,
    STREAMED,
    TALL,
    WAVE,
    WITHOUT_CHECKPOINT,
    assert_goes_on_unharmed,
    assert_same_as_unbroken,
    step_of,
    wait_until,
)
from fault_tools import Gate, injecting
from harness import read_until


@pytest.mark.parametrize(
    ("number", "ranks"),
    [(signal.SIGUSR1, 2), (signal.SIGUSR2, 1), (signal.SIGTERM, 1), (signal.SIGINT, 1), (signal.SIGHUP, 1)],
)
def test_a_signal_stops_with_a_checkpoint(drsolve, number, ranks):
    job = drsolve.start(WAVE, overrides=ENDLESS, ranks=ranks, prefix=["env", "--default-signal=HUP"])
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
    assert "going on" in read_until(job.process.stderr, "\n")
    job.process.send_signal(signal.SIGTERM)
    result = job.wait(1)
    assert "no [checkpoint]" in result.stderr
    assert len(result.dataset("line.h5", "time")) == result.report["steps"] // 100 + 1


def test_under_nohup_a_hangup_is_ignored(drsolve):
    job = drsolve.start(WITHOUT_CHECKPOINT, overrides=ENDLESS, prefix=["nohup"])
    wait_until(job, (drsolve.folder / FIRST_OUTPUT).exists)
    job.process.send_signal(signal.SIGHUP)
    job.process.send_signal(signal.SIGUSR1)
    assert "going on" in read_until(job.process.stderr, "\n")


def test_a_second_interrupt_does_not_wait_for_the_files(drsolve):
    gate = Gate(drsolve.folder, "fsync", "/out/")
    job = drsolve.start(WAVE, overrides=ENDLESS, prefix=gate.prefix)
    wait_until(job, gate.is_reached)

    def ends_on_interrupt():
        job.process.send_signal(signal.SIGINT)
        return job.process.poll() is not None

    wait_until(job, ends_on_interrupt)
    assert job.wait(-signal.SIGINT).stderr == ""


def test_a_signal_in_a_long_sweep_says_what_a_kill_would_cost(drsolve):
    slow_disk = injecting({"io_uring_setup": "error=EPERM", "preadv": "delay_enter=30ms"})
    job = drsolve.start(WAVE, overrides=SPILLED | ENDLESS | {"checkpoint.every": 1}, prefix=slow_disk)
    assert "plain I/O" in read_until(job.process.stderr, "\n")
    wait_until(job, (drsolve.folder / CHECKPOINT).exists)
    time.sleep(0.2)  # into the next sweep, which the slow disk draws out to several seconds
    job.process.send_signal(signal.SIGUSR1)
    warning = read_until(job.process.stderr, "\n")
    job.process.kill()
    job.wait(-signal.SIGKILL)
    assert f"if it is killed sooner, it resumes from step {step_of(drsolve.folder / CHECKPOINT)}" in warning
    assert_goes_on_unharmed(drsolve, TALL | ENDLESS)


@pytest.mark.parametrize("machine", [{}, STREAMED], ids=["reference", "streamed"])
def test_walltime_stops_with_a_checkpoint(drsolve, machine):
    result = drsolve.run(WAVE, overrides=ENDLESS | machine | {"machine.walltime": "0.5 s"}, status=75)
    assert "time limit" in result.stderr
    assert_goes_on_unharmed(drsolve, ENDLESS)


def test_walltime_needs_a_checkpoint_section(drsolve):
    assert "[checkpoint]" in drsolve.run(WITHOUT_CHECKPOINT, overrides={"machine.walltime": "1 h"}, status=2).stderr


def test_traces_stay_short_enough_to_be_written_before_the_limit(drsolve):
    """At 200 MB/s, for two copies and a half to spare. The last segment may add 12 MiB."""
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


def test_without_checkpoints_slurms_limit_gives_only_a_warning(drsolve):
    def run(seconds_left):
        slurm = {"SLURM_JOB_ID": 1, "SLURM_JOB_END_TIME": int(time.time()) + seconds_left}
        return drsolve.run(WITHOUT_CHECKPOINT, env=slurm)

    assert run(seconds_left=10**6).stderr == ""
    late = run(seconds_left=0)
    assert "expected to outlast the batch job's time limit" in late.stderr
    assert late.report["steps"] == 24


@pytest.mark.parametrize("machine", [{}, STREAMED], ids=["reference", "streamed"])
def test_stop_when_gives_its_step_every_record(drsolve, machine):
    totals = drsolve.run(WAVE, overrides={"monitor.every": 3}, folder="all").table("monitor.csv")
    threshold = totals["total"][5:7].mean()  # passed between steps 15 and 18
    condition = {"monitor.stop_when": f"total > {threshold}", "monitor.stop_every": 3, "checkpoint.every": 3}
    result = drsolve.run(WAVE, "--verify", overrides=machine | condition)
    assert result.report["steps"] == 18
    assert_same_as_unbroken(drsolve, {"time.steps": 18})
    assert "Nothing to do" in drsolve.run(WAVE, overrides=machine | condition).stdout


def test_stop_when_that_is_never_met_gives_status_4_until_more_steps_meet_it(drsolve):
    overrides = {"checkpoint.file": "c.h5", "monitor.size": "max(u)", "monitor.every": 4, "time.steps": 10}
    overrides["monitor.stop_when"] = "size > 1000 || size == 1"
    assert drsolve.run(DOUBLING, overrides=overrides, status=4).report["steps"] == 10
    again = drsolve.run(DOUBLING, overrides=overrides | {"time.end": 10}, status=4)
    assert (again.report["steps"], "raise time.end" in again.stderr) == (0, True)
    assert drsolve.run(DOUBLING, overrides=overrides | {"time.steps": 100}).report["steps"] == 2

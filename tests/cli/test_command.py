"""Flags, messages, exit statuses and the report."""

import os
import pty
import re
import signal
import subprocess

import numpy as np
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
    step_of,
)
from harness import BINARY, MPIRUN, ROOT, environment


def test_help_and_the_manual_list_the_same_flags(drsolve):
    flags = set(re.findall(r"--[a-z]+", drsolve.run(None, "--help").stdout))
    assert flags >= {"--set", "--restart", "--fresh", "--plan", "--verify", "--tune", "--report", "--trace", "--emit"}
    manual = (ROOT / "docs/command-line.md").read_text()
    assert [flag for flag in flags if f"`{flag}" not in manual] == []


def test_version_is_printed_once(drsolve):
    (line,) = drsolve.run(None, "--version", ranks=2).stdout.splitlines()
    assert line.startswith("drsolve 0.")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no run file"),
        (["run.ini"], "drsolve -c run.ini"),
        (["-c"], "-c needs a value"),
        (["-c", "run.ini", "--frseh"], "unknown option --frseh"),
        (["-c", "run.ini", "-xq"], "unknown option -x"),
        (["-c", "run.ini", "--fresh=no"], "takes no value"),
        (["-c", "run.ini", "--report", "--fresh"], "a value is missing before --fresh"),
        (["-c", "run.ini", "--set", "grid.size=8", "8"], "quote a value with blanks"),
        (["-c", "run.ini", "--cluster", "big.ini"], "--cluster needs --plan"),
        (["-c", "run.ini", "--tune", "table.csv"], "--tune=table.csv"),
        (["-c", "absent.ini"], "absent.ini"),
    ],
)
def test_bad_arguments_are_explained(drsolve, arguments, message):
    assert message in drsolve.run(None, *arguments, status=2).stderr


def test_ranks_report_a_mistake_once(drsolve):
    result = drsolve.run(WAVE.replace("laplace(u)", "laplace(v)"), ranks=3, status=2)
    assert result.stderr.count("run.ini:21") == 1
    assert result.stdout == ""


def test_every_tier_leaves_the_interpreters_files(drsolve):
    expected = drsolve.run(WAVE, folder="reference")
    assert [step_of(path) for path in sorted(expected.folder.glob("out/*.h5"))] == [0, 7, 14, 21, 24]
    assert list(expected.table("monitor.csv")["step"]) == [0, 5, 10, 15, 20, 24]
    assert list(expected.dataset("line.h5", "time")) == list(range(0, 25, 2))
    for tier, ranks, overrides in [("device", 2, RESIDENT), ("host", 1, STREAMED)]:
        result = drsolve.run(WAVE, "--verify", folder=tier, ranks=ranks, overrides=overrides)
        assert result.stdout.count(f"tier {tier}") == result.stdout.count("bit for bit") == 1
        assert_same_results(result.folder, expected.folder)


def test_an_output_without_step_in_its_name_holds_the_last(drsolve):
    result = drsolve.run(WAVE, overrides=STREAMED | {"output.file": "latest.h5"})
    assert result.attributes("latest.h5")["step"] == 24


def test_the_report_holds_the_documented_figures(drsolve):
    report = drsolve.run(WAVE, "--trace", "more/trace.json", "--emit", "more/source", overrides=STREAMED).report
    expected = {"backend": "cpu", "tier": "host", "ranks": 1, "cells": 9600, "steps": 24, "resumed_from_step": 0}
    assert {key: report[key] for key in expected} == expected
    seconds = report["seconds"]
    assert report["gcells_per_second"] == pytest.approx(9600 * 24 / seconds["stepping"] / 1e9)
    assert min(seconds[part] for part in ("setup", "stepping", "output", "predicted")) > 0
    assert seconds["setup"] + seconds["stepping"] + seconds["output"] <= seconds["total"]
    assert report["bytes"]["to_device"] >= 9600 * 8
    assert 0 < report["peak_bytes"]["device"] <= 64 * 1024

    manual = (ROOT / "docs/command-line.md").read_text()
    keys = [*report, *(key for value in report.values() if isinstance(value, dict) for key in value)]
    assert [key for key in keys if f"`{key}`" not in manual] == []
    assert "traceEvents" in (drsolve.folder / "more/trace.json").read_text()
    assert names_in(drsolve.folder / "more/source")


def test_plan_writes_nothing(drsolve):
    huge = {"grid.size": "1024 1024 512", "machine.host_memory": "1GiB", "machine.scratch": "."}
    result = drsolve.run(WAVE, "--plan", "--quiet", overrides=RESIDENT | huge, report=False)
    assert "disk" in result.stdout
    assert "predicted" in result.stdout
    assert [path.name for path in drsolve.folder.iterdir()] == ["run.ini"]


def test_quiet_prints_nothing(drsolve):
    assert drsolve.run(WAVE, "--quiet").output == ""


def test_zero_steps_write_the_initial_values(drsolve):
    result = drsolve.run(WAVE, overrides={"time.steps": 0})
    assert list(result.table("monitor.csv")["step"]) == [0]
    assert result.dataset("line.h5", "traces").shape == (1, 7)
    assert step_of(result.folder / CHECKPOINT) == step_of(result.folder / "out/wave_00000000.h5") == 0


def test_without_a_gpu_auto_says_why_and_cuda_is_refused(drsolve):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    result = drsolve.run(WAVE, "--plan", overrides=RESIDENT | {"machine.backend": "auto"}, env=hidden)
    assert "No GPU was found, so the CPU is used: " in result.stdout
    assert result.report["backend"] == "cpu"
    assert "no usable GPU" in drsolve.run(WAVE, overrides={"machine.backend": "cuda"}, env=hidden, status=2).stderr


def test_threads_pinned_to_one_core_get_a_warning(drsolve):
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("needs two cores")
    overrides = RESIDENT | {"machine.threads": 2}
    assert "pinned" not in drsolve.run(WAVE, "--plan", overrides=overrides).stderr
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert "--bind-to none" in drsolve.run(WAVE, "--plan", overrides=overrides).stderr
    finally:
        os.sched_setaffinity(0, cores)


def test_the_interpreter_refuses_a_grid_beyond_memory(drsolve):
    assert "GB" in drsolve.run(DOUBLING, overrides={"grid.size": "1e7 1e7"}, status=2).stderr


def test_an_unstable_step_from_an_input_file_gets_a_warning(drsolve):
    text = WAVE.replace("[parameters]\nc = 0.125", "[field c]\nfile = c.npy").replace("c * lap", "dt^2 * c * lap")
    speeds = np.full((40, 12, 20), 0.125)
    np.save(drsolve.folder / "c.npy", speeds)
    assert "stable" not in drsolve.run(text, "--plan").stderr
    speeds[-1, -1, -1] = 0.5
    np.save(drsolve.folder / "c.npy", speeds)
    assert drsolve.run(text, "--plan", ranks=2).stderr.count("unstable") == 1
    assert "unstable" in drsolve.run(text).stderr


@pytest.mark.parametrize("machine", [{}, RESIDENT], ids=["reference", "cpu"])
def test_an_infinity_ends_the_run_and_spares_the_checkpoint(drsolve, machine):
    records = {"checkpoint.file": "c.h5", "checkpoint.every": 50, "output.file": "u_{step}.h5", "output.every": 64}
    result = drsolve.run(DOUBLING, overrides=machine | records, status=3)
    assert "field u" in result.stderr
    assert "step 100 is kept in c.h5" in result.stderr
    assert np.all(result.fields("c.h5")["u"] == 2.0**100)
    assert [step_of(path) for path in sorted(result.folder.glob("u_*.h5"))] == [0, 64]
    assert result.report["exit_status"] == 3


def test_initial_values_must_be_finite(drsolve):
    result = drsolve.run(DOUBLING, overrides={"field.u.initial": "1 / (x - 3)"}, status=3)
    assert "(3, 0)" in result.stderr
    assert result.report["steps"] == 0


@pytest.mark.parametrize(
    "arguments", [["--report", "run.ini/r.json"], ["--trace", "."], ["--set", "output.file=run.ini/u.h5"]]
)
def test_unwritable_paths_are_found_before_the_work(drsolve, arguments):
    assert "cannot" in drsolve.run(WAVE, *arguments, overrides=ENDLESS, status=1, timeout=30).stderr
    assert not list(drsolve.folder.glob("out/*.h5"))


def test_a_closed_pipe_loses_only_the_messages(drsolve):
    (drsolve.folder / "run.ini").write_text(WAVE)
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([BINARY, "-c", "run.ini"], cwd=drsolve.folder, env=environment(), stdout=writer, check=True)
    os.close(writer)
    assert step_of(drsolve.folder / CHECKPOINT) == 24


def test_a_terminal_gets_one_progress_line(drsolve):
    (drsolve.folder / "run.ini").write_text(WITHOUT_CHECKPOINT)
    ours, theirs = pty.openpty()
    command = [BINARY, "-c", "run.ini", "--set", "time.steps=1e9", "--set", "output.every=1e9"]
    variables = environment({"TERM": "xterm"})
    with subprocess.Popen(command, cwd=drsolve.folder, env=variables, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while shown.count(b" left\033[K") < 2:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
    os.close(ours)
    assert b"\n" not in shown[shown.index(b"\rStep ") :]
    assert b"GCell/s" in shown


def test_a_log_under_mpirun_gets_no_terminal_codes(drsolve):
    (drsolve.folder / "run.ini").write_text(WAVE)
    settings = [f"--set={key}={value}" for key, value in (ENDLESS | {"machine.walltime": "1 s"}).items()]
    command = [*MPIRUN, "-n", "1", BINARY, "-c", "run.ini", *settings]
    variables = environment({"TERM": "xterm"})
    result = subprocess.run(command, cwd=drsolve.folder, env=variables, capture_output=True, timeout=60, check=False)
    assert result.returncode == 75
    assert b"\033" not in result.stdout


def careless_compiler(drsolve):
    """Variables under which (a + b) - b becomes a."""
    compiler = drsolve.folder / "careless-cc"
    compiler.write_text('#!/bin/sh\nexec cc "$@" -Ofast -fassociative-math -freciprocal-math\n')
    compiler.chmod(0o755)
    return {"DRSOLVE_CC": compiler, "XDG_CACHE_HOME": drsolve.folder / "cache"}


def test_verify_finds_a_miscompiled_kernel(drsolve):
    careless = careless_compiler(drsolve)
    text = DOUBLING.replace("2 * u", "(u + 1e6) - 1e6").replace("initial = 1", "initial = 1 + (i > 2) * j / 1000")
    result = drsolve.run(text, "--verify", overrides=RESIDENT, env=careless, status=1)
    assert "field u differs from the reference interpreter in 25 of 48 cells" in result.stderr
    assert "cell (3, 1)" in result.stderr

    loose = RESIDENT | {"machine.reproducible": "no"}
    assert "25 of 48" in drsolve.run(text, "--verify", overrides=loose, env=careless, status=1).stderr


def test_verify_allows_for_rounding_only_where_bits_are_not_promised(drsolve):
    careless = careless_compiler(drsolve)
    text = DOUBLING.replace("2 * u", "(u + 2) - 2").replace("initial = 1", "initial = 1 + j / 1000")
    assert "0 is allowed" in drsolve.run(text, "--verify", overrides=RESIDENT, env=careless, status=1).stderr
    loose = RESIDENT | {"machine.reproducible": "no"}
    assert "to rounding" in drsolve.run(text, "--verify", overrides=loose, env=careless).stdout


def test_ranks_share_a_stencil_file(drsolve):
    (drsolve.folder / "two.stc").write_text("M 9\nN 8\niterations 3\nstencil\n0 0 0.5\n0 1 0.25\n")
    result = drsolve.run(drsolve.folder / "two.stc", overrides={"machine.backend": "reference"}, ranks=2)
    assert (result.report["cells"], result.report["steps"]) == (72, 3)


def test_ranks_share_out_the_gpus(drsolve):
    for gpus, ranks, each in [(2, 1, 2), (3, 2, 1), (1, 2, 1)]:
        options = {"shim": True, "env": {"DRSOLVE_SHIM_GPUS": gpus}, "ranks": ranks}
        overrides = {"machine.backend": "auto", "machine.fused_steps": 1}
        report = drsolve.run(DOUBLING, "--plan", overrides=overrides, **options).report
        assert (report["backend"], report["devices_per_rank"]) == ("cuda", each)
    result = drsolve.run(DOUBLING, overrides={"machine.backend": "cuda", "machine.devices": "0 1"}, shim=True, status=2)
    assert "machine.devices names GPU 1" in result.stderr


def test_tune_is_remembered_and_runs_nothing(drsolve):
    own_cache = {"XDG_CACHE_HOME": drsolve.folder / "cache", "DRSOLVE_TUNE_SECONDS": 0.1}
    overrides = RESIDENT | {"output.file": "u.h5"}
    result = drsolve.run(DOUBLING, "--tune=tables/cpu.csv", overrides=overrides, env=own_cache, report=False)
    assert "Best:" in result.stdout
    assert "gcells_per_second" in (drsolve.folder / "tables/cpu.csv").read_text()
    assert not (drsolve.folder / "u.h5").exists()
    assert drsolve.run(DOUBLING, "--plan", overrides=overrides, env=own_cache).report["kernel"]["tuned"]

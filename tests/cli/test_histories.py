"""A run's records are those of one history, whatever was run in its folder before."""

import shutil
import signal
import subprocess
import sys
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest

from command_cases import COOL, RESIDENT, STREAMED, TALL, WAVE, contents_of, names_in, wait_until
from harness import BINARY, TIMEOUT_S, assert_same_bits, environment, is_sanitized, read_dataset, read_table

SAVED = {"checkpoint.file": "c.h5"}
STOPS = SAVED | {"monitor.stop_when": "s < tolerance", "parameters.tolerance": 500}
ENDLESS = {"time.steps": 10**9, "output.every": 10**9}


def listed(path):
    """The series' steps, once each entry is found true of its file."""
    steps = []
    for grid in ElementTree.parse(path).findall(".//Grid/Grid"):
        items = grid.findall("Attribute/DataItem")
        with h5py.File(path.parent / items[0].text.split(":")[0]) as file:
            assert float(grid.find("Time").get("Value")) == file.attrs["time"]
            assert len(items) == len(file["fields"])
            for item in items:
                field = file[item.text.split(":")[1]]
                assert item.get("Dimensions") == f"1 {field.shape[0]} {field.shape[1]}"
                assert int(item.get("Precision")) == field.dtype.itemsize
            steps.append(int(file.attrs["step"]))
    return steps


def assert_same_records(folder, other):
    assert (folder / "m.csv").read_text() == (other / "m.csv").read_text()
    for name in ("traces", "step", "time"):
        assert_same_bits(read_dataset(folder / "r.h5", name), read_dataset(other / "r.h5", name), name)


def test_a_tighter_tolerance_goes_on(drsolve):
    first = drsolve.run(COOL, overrides=STOPS).report["steps"]
    tighter = STOPS | {"parameters.tolerance": 450}
    result = drsolve.run(COOL, overrides=tighter)
    assert result.report["resumed_from_step"] == first
    assert result.table("m.csv")["s"][-1] < 450 <= result.table("m.csv")["s"][-2]
    assert_same_records(drsolve.folder, drsolve.run(COOL, overrides=tighter, folder="unbroken").folder)


def test_another_spelling_is_the_same_condition_and_monitor(drsolve):
    drsolve.run(COOL, overrides=STOPS | {"monitor.s": "sum(u * 1.5) / 1.5"})
    respelt = {"monitor.stop_when": "(5e2) > s", "equations.more": "3 / 2 * u", "monitor.s": "sum(more) / 1.50"}
    assert "Nothing to do" in drsolve.run(COOL, overrides=STOPS | respelt).stdout


@pytest.mark.parametrize("steps", [10, 40])
@pytest.mark.parametrize("machine", [{}, STREAMED], ids=["resident", "streamed"])
def test_a_new_condition_may_hold_at_once(drsolve, steps, machine):
    never = TALL | machine | {"monitor.stop_when": "peak < 0", "time.steps": 10}
    drsolve.run(WAVE, overrides=never, status=4)
    looser = never | {"monitor.stop_when": "peak > 0", "time.steps": steps}
    result = drsolve.run(WAVE, overrides=looser)
    assert (result.report["steps"], result.table("monitor.csv")["step"].tolist()) == (0, [0, 5, 10])
    assert "Nothing to do" in drsolve.run(WAVE, overrides=looser).stdout


@pytest.mark.parametrize(
    "change", [{"monitor.s": "gain * max(h)"}, {"parameters.gain": 3}, {"equations.h": "u * u"}], ids=str
)
@pytest.mark.parametrize("steps", [20, 30])
def test_a_monitor_with_another_meaning_begins_anew(drsolve, change, steps):
    scaled = SAVED | {"parameters.gain": 2, "equations.h": "u", "monitor.s": "gain * sum(h)", "time.steps": 20}
    drsolve.run(COOL, overrides=scaled)
    before = (drsolve.folder / "m.csv").read_text()
    result = drsolve.run(COOL, overrides=scaled | change | {"time.steps": steps})
    assert result.table("m.csv")["step"].tolist() == ([20] if steps == 20 else [25, 30])
    assert (drsolve.folder / "m.csv.before_20").read_text() == before


def test_a_finished_run_writes_the_outputs_that_are_new(drsolve):
    drsolve.run(COOL, overrides=SAVED)
    more = SAVED | {"output.last.file": "last.h5"}
    result = drsolve.run(COOL, overrides=more)
    assert (result.report["steps"], result.stderr) == (0, "")
    assert_same_bits(result.fields("last.h5"), result.fields("c.h5"))
    assert listed(drsolve.folder / "o.xmf") == [0, 10, 20, 30, 40]
    assert "Nothing to do" in drsolve.run(COOL, overrides=more).stdout


def test_a_run_cut_short_at_a_checkpoint_writes_its_last_records(drsolve):
    drsolve.run(COOL, overrides=SAVED | {"checkpoint.every": 33})
    (drsolve.folder / "c.h5").unlink()
    result = drsolve.run(COOL, overrides=SAVED | {"time.steps": 33})
    assert_same_records(result.folder, drsolve.run(COOL, overrides={"time.steps": 33}, folder="unbroken").folder)
    assert listed(drsolve.folder / "o.xmf") == [0, 10, 20, 30, 33]


@pytest.mark.parametrize("saved", ["spinup/c.h5", "spinup/o_00000040.h5", "c.h5", "o_00000020.h5"])
def test_a_restart_that_is_killed_before_its_first_checkpoint_goes_on(drsolve, saved):
    for folder in ("spinup", ".", "unbroken", "unbroken/spinup"):
        drsolve.run(COOL, overrides=SAVED, folder=folder)
    changed = SAVED | {"parameters.a": 0.2}
    job = drsolve.start(COOL, "--restart", saved, overrides=changed | ENDLESS)
    wait_until(job, lambda: "\n100," in (drsolve.folder / "m.csv").read_text())
    job.process.kill()
    job.wait(-signal.SIGKILL)

    refusal = drsolve.run(COOL, overrides=SAVED, status=2).stderr
    assert "parameters.a was 0.2, and is now 0.1" in refusal
    longer = changed | {"time.steps": 60}
    result = drsolve.run(COOL, overrides=longer)
    unbroken = drsolve.run(COOL, "--restart", saved, overrides=longer, folder="unbroken")
    assert result.report["resumed_from_step"] == unbroken.report["resumed_from_step"] > 0
    assert_same_bits(result.fields("c.h5"), unbroken.fields("c.h5"))
    assert_same_records(result.folder, unbroken.folder)
    assert not list(drsolve.folder.glob("*.drsolve-[or]*"))


@pytest.mark.parametrize(("flags", "first"), [(["--fresh"], 0), (["--restart", "spinup/o_00000010.h5"], 10)])
def test_a_requeued_job_does_not_begin_again(drsolve, flags, first):
    requeued = {"SLURM_RESTART_COUNT": 1}
    drsolve.run(COOL, overrides={"parameters.a": 0.2}, folder="spinup")
    drsolve.run(COOL, "--restart", "spinup/o_00000020.h5", overrides=SAVED)
    # That checkpoint is of this problem, but not of the run that the flags begin.
    result = drsolve.run(COOL, *flags, overrides=SAVED | {"time.steps": 45}, env=requeued)
    assert result.report["resumed_from_step"] == first
    result = drsolve.run(COOL, *flags, overrides=SAVED | {"time.steps": 60}, env=requeued, ranks=2)
    assert result.report["resumed_from_step"] == 45
    assert drsolve.run(COOL, *flags, overrides=SAVED | {"time.steps": 60}).report["resumed_from_step"] == first


def test_a_refused_restart_leaves_all_as_it_was(drsolve):
    drsolve.run(COOL, overrides=SAVED, report=False)
    before = contents_of(drsolve.folder)
    too_small = SAVED | RESIDENT | {"machine.device_memory": "1KiB", "parameters.a": 0.2}
    drsolve.run(COOL, "--restart", "o_00000020.h5", overrides=too_small, report=False, status=2)
    assert contents_of(drsolve.folder) == before


@pytest.mark.parametrize(("saved", "first"), [("o_00000020.h5", 20), ("c.h5.1", 0)])
@pytest.mark.parametrize("difference", ["parameter", "input", "branch"])
def test_a_restart_from_another_run_sets_these_records_aside(drsolve, saved, first, difference):
    text = COOL.replace("initial = 1", "file = start.npy")
    rotating = SAVED | {"checkpoint.every": 20}
    for folder, value in ((".", 1.0), ("other", 2.0 if difference == "input" else 1.0)):
        (drsolve.folder / folder).mkdir(exist_ok=True)
        np.save(drsolve.folder / folder / "start.npy", np.full((24, 24), value))
        drsolve.run(text, overrides=rotating, folder=folder)
    if difference != "input":
        rotating |= {"parameters.a": 0.2}
        start = ["--fresh"] if difference == "parameter" else ["--restart", "o_00000010.h5"]
        drsolve.run(text, *start, overrides=rotating, folder="other")
    before = contents_of(drsolve.folder)

    result = drsolve.run(text, "--restart", f"other/{saved}", overrides=rotating)
    for name in ("m.csv", "r.h5", "o_00000010.h5", "o_00000020.h5")[: 2 if difference == "branch" else 4]:
        assert (drsolve.folder / f"{name}.before_20").read_bytes() == before[name]
    other = drsolve.folder / "other"
    assert_same_bits(result.table("m.csv")["s"], read_table(other / "m.csv")["s"][first // 5 :])
    assert_same_bits(result.dataset("r.h5", "traces"), read_dataset(other / "r.h5", "traces")[first:])
    assert listed(drsolve.folder / "o.xmf") == ([0, 10, 30, 40] if difference == "branch" else [30, 40])


def test_a_restart_from_a_copy_of_an_own_output_continues_the_records(drsolve):
    drsolve.run(COOL, overrides={"time.steps": 30})
    shutil.copy(drsolve.folder / "o_00000020.h5", drsolve.folder / "copy.h5")
    assert drsolve.run(COOL, "--restart", "copy.h5").stderr == ""
    assert_same_records(drsolve.folder, drsolve.run(COOL, folder="unbroken").folder)


def test_traces_that_end_early_are_not_continued_past_a_gap(drsolve):
    drsolve.run(COOL, overrides={"time.steps": 10})
    drsolve.run(COOL, folder="longer")
    result = drsolve.run(COOL, "--restart", "longer/o_00000030.h5")
    assert result.dataset("r.h5", "step").tolist() == list(range(30, 41))
    assert read_dataset(drsolve.folder / "r.h5.before_30", "step")[-1] == 10


@pytest.mark.parametrize("pattern", ["o_{step}.h5", "o_{step}.png", "f[1]*/{step}/{step}0.h5"])
@pytest.mark.parametrize(
    ("change", "left"),
    [
        ({"time.steps": 20}, [30, 40]),
        ({"output.every": 20}, [10, 30]),
        ({"monitor.stop_when": "step >= 20"}, [30, 40]),
    ],
)
def test_the_snapshots_that_another_problem_left_are_set_aside(drsolve, pattern, change, left):
    names = {step: pattern.replace("{step}", f"{step:08}") for step in range(0, 41, 10)}
    drsolve.run(COOL, overrides={"output.file": pattern})
    before = contents_of(drsolve.folder)
    other = change | {"output.file": pattern, "parameters.a": 0.2}
    assert "set aside" in drsolve.run(COOL, overrides=other).stderr
    after = contents_of(drsolve.folder)
    assert [after.pop(f"{names[step]}.before_0") for step in left] == [before[names[step]] for step in left]
    clean = contents_of(drsolve.run(COOL, overrides=other, folder="clean").folder)
    assert after | {"report.json": b""} == clean | {"report.json": b""}


def test_a_killed_rerun_leaves_no_mixed_series(drsolve):
    drsolve.run(COOL)
    job = drsolve.start(COOL, overrides=ENDLESS | {"parameters.a": 0.2})
    wait_until(job, lambda: "\n100," in (drsolve.folder / "m.csv").read_text())
    # Another thread replaces the first snapshot. A kill in the midst of that keeps the old one too.
    wait_until(job, lambda: not (drsolve.folder / "o_00000000.h5.drsolve-old").exists())
    job.process.kill()
    job.wait(-signal.SIGKILL)
    assert {path.name for path in drsolve.folder.glob("o_*.h5")} <= {"o_00000000.h5"}
    drsolve.run(COOL, overrides={"time.steps": 30})
    assert [name for name in names_in(drsolve.folder) if ".h5." in name] == ["o_00000040.h5.before_0"]


WRITER = """
import ctypes, os, sys
library = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
run, err, corner = ctypes.c_void_p(), ctypes.create_string_buffer(4096), ctypes.c_int64 * 3
value = ctypes.c_double(float(sys.argv[3]))
assert library.drs_run_create(ctypes.byref(run), err) == 0, err.value
assert library.drs_run_load(run, b"cool.ini", sys.argv[2].encode(), err) == 0, err.value
assert library.drs_run_start(run, err) == 0, err.value
assert library.drs_run_write(run, b"u", corner(3, 3, 0), corner(4, 4, 1), ctypes.byref(value), err) == 0, err.value
home = os.getcwd()
os.chdir(os.pardir)
assert library.drs_run_advance(run, ctypes.c_int64(99), err) == 2 and b"working folder" in err.value
os.chdir(home)
assert library.drs_run_advance(run, ctypes.c_int64(99), err) == 0, err.value
library.drs_run_destroy(run)
"""


def test_values_that_a_program_writes_make_another_history(drsolve):
    library = BINARY.parent / "libdrsolve.so.0"
    if not library.exists() or is_sanitized():
        pytest.skip("Python cannot load this library")
    (drsolve.folder / "other").mkdir()
    for folder, text, value in ((".", COOL, 5), (".", COOL.replace("steps = 40", "steps = 20"), 6), ("other", COOL, 7)):
        command = [sys.executable, "-c", WRITER, library, text, str(value)]
        subprocess.run(command, cwd=drsolve.folder / folder, env=environment(), timeout=TIMEOUT_S, check=True)
    aside = [name for name in names_in(drsolve.folder) if ".h5." in name]
    assert aside == ["o_00000030.h5.before_0", "o_00000040.h5.before_0"]
    assert "m.csv is of another run" in drsolve.run(COOL, "--restart", "other/o_00000010.h5").stderr


def test_an_earlier_snapshot_that_is_read_stays(drsolve):
    drsolve.run(COOL)
    text = COOL.replace("initial = 1", "file = o_00000040.h5:/fields/u")
    drsolve.run(text, overrides={"time.steps": 20})
    assert (drsolve.folder / "o_00000040.h5").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"output.region": "::2 3:9"},
        {"time.dt": 0.25},
        {"grid.precision": "single"},
        {"equations.h": "2 * u", "output.fields": "h u"},
        {"output.every": 30},
    ],
    ids=str,
)
def test_each_entry_of_the_series_is_true_of_its_file(drsolve, change):
    drsolve.run(COOL, overrides=SAVED)
    drsolve.run(COOL, "--restart", "c.h5", overrides=SAVED | change | {"time.steps": 60})
    drsolve.run(COOL, overrides=SAVED | change | {"time.steps": 90})
    later = [60, 90] if "output.every" in change else [50, 60, 70, 80, 90]
    assert listed(drsolve.folder / "o.xmf") == [0, 10, 20, 30, 40, *later]


SHOWN = SAVED | {"machine.backend": "reference", "equations.e": "2 * u", "output.fields": "u e", "time.steps": 20}
READS_MONITOR = {"equations.e": "u - s", "receivers.r.field": "e"}


@pytest.mark.parametrize(
    ("before", "change"),
    [
        ({}, {"equations.e": "3 * u"}),
        ({"parameters.gain": 2, "equations.e": "gain * u"}, {"parameters.gain": 3, "time.steps": 20}),
        (READS_MONITOR, {"monitor.s": "max(u)"}),
        (READS_MONITOR, {"monitor.every": 4}),
        ({"output.sum": "x", "output.region": ":8 :"}, {"output.region": "8:16 :"}),
        ({"output.file": "o_{step}.png", "output.fields": "e"}, {"equations.e": "3 * u"}),
        ({"output.file": "o_{step}.png", "output.fields": "e", "monitor.m": "max(e)"}, {"output.fields": "u"}),
    ],
    ids=["helper", "finished", "monitor", "rows", "summed cells", "picture", "pictured field"],
)
def test_a_name_has_one_meaning_in_a_series(drsolve, before, change):
    drsolve.run(COOL, overrides=SHOWN | before)
    kind = before.get("output.file", ".h5").split(".")[1]
    first = (drsolve.folder / f"o_00000010.{kind}").read_bytes()
    overrides = SHOWN | before | {"time.steps": 40} | change
    result = drsolve.run(COOL, overrides=overrides)
    assert (drsolve.folder / f"o_00000010.{kind}.before_20").read_bytes() == first
    steps = sorted(int(path.stem[2:]) for path in drsolve.folder.glob(f"o_*.{kind}"))
    assert steps[0] >= 20 and steps[-1] == overrides["time.steps"]
    assert kind == "png" or listed(drsolve.folder / "o.xmf") == steps
    assert (result.dataset("r.h5", "step")[0] >= 20) == ("receivers.r.field" in before)


@pytest.mark.parametrize("file", ["o_{step}.h5", "o_{step}.png"])
def test_another_spelling_of_a_helper_continues_its_series(drsolve, file):
    shown = SHOWN | {"output.file": file, "output.fields": "e"}
    drsolve.run(COOL, overrides=shown)
    respelt = {"equations.e": "u * (1 + 1)", "monitor.other": "max(u)", "time.steps": 40}
    drsolve.run(COOL, overrides=shown | respelt)
    assert len(list(drsolve.folder.glob("o_*"))) == len(list(drsolve.folder.glob(file.replace("{step}", "*")))) == 5


def test_a_series_is_not_taken_from_under_its_restart_file(drsolve):
    drsolve.run(COOL, overrides=SHOWN)
    changed = SHOWN | {"equations.e": "3 * u"}
    assert "from a copy" in drsolve.run(COOL, "--restart", "o_00000010.h5", overrides=changed, status=2).stderr
    assert listed(drsolve.folder / "o.xmf") == [0, 10, 20]

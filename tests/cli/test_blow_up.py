"""A run that meets a NaN or an infinity ends with status 3, and keeps all that it recorded before, on every tier."""

import numpy as np
import pytest

from command_cases import (
    CHECKPOINT,
    DOUBLING,
    RESIDENT,
    SPILLED,
    STREAMED,
    TALL,
    WAVE,
    assert_one_message,
    assert_same_as_unbroken,
    names_in,
    step_of,
)
from harness import Drsolve, assert_same_bits, read_dataset, read_fields, read_table

# The step from 17 to 18 puts an infinity into a low slab, so all the slabs above it are yet to be swept.
POISONED = TALL | {
    "source.kick.value": "1 / (step - 17)",
    "source.kick.at": "3 2 5",
    "receivers.line.from": "3 2 5",
    "receivers.line.to": "19 11 159",
    "checkpoint.every": 12,
    "output.every": 3,
    "monitor.every": 1,
}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return Drsolve(tmp_path_factory.mktemp("sound")).run(WAVE, overrides=POISONED | {"time.steps": 17}).folder


@pytest.mark.parametrize(
    ("machine", "ranks"),
    [({}, 1), (RESIDENT, 1), (STREAMED, 2), (SPILLED, 1)],
    ids=["reference", "device", "host", "disk"],
)
def test_every_record_before_a_nan_is_kept(drsolve, sound, machine, ranks):
    failed = drsolve.run(WAVE, overrides=POISONED | machine, ranks=ranks, status=3)
    assert "became NaN or infinite at cell" in failed.stderr
    assert step_of(failed.folder / CHECKPOINT) == 12

    outputs = [f"wave_{step:08}.h5" for step in range(0, 18, 3)]
    assert names_in(failed.folder / "out") == ["wave.xmf", *outputs]
    assert (failed.folder / "out/wave.xmf").read_text().count("<Time ") == len(outputs)
    for name in outputs:
        assert_same_bits(read_fields(failed.folder / "out" / name), read_fields(sound / "out" / name), name)
    assert (failed.folder / "monitor.csv").read_text() == (sound / "monitor.csv").read_text()
    assert_same_bits(read_dataset(failed.folder / "line.h5", "traces"), read_dataset(sound / "line.h5", "traces"))


def test_a_resumed_run_neither_loses_nor_doubles_the_rows_that_were_kept(drsolve):
    drsolve.run(WAVE, overrides=POISONED, status=3)
    drsolve.run(WAVE, overrides=POISONED | STREAMED, status=3)
    assert read_table(drsolve.folder / "monitor.csv")["step"].tolist() == list(range(18))

    shorter = POISONED | {"time.steps": 16}
    assert drsolve.run(WAVE, overrides=shorter).report["resumed_from_step"] == 12
    assert_same_as_unbroken(drsolve, shorter)


def test_a_monitor_that_is_not_finite_costs_no_output(drsolve):
    result = drsolve.run(WAVE, overrides=POISONED | STREAMED | {"monitor.total": "sum(u / (step - 13))"}, status=3)
    assert result.table("monitor.csv")["step"][-1] >= 12
    assert np.isfinite(result.fields("out/wave_00000015.h5")["u"]).all()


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


def test_a_nan_on_one_rank_never_reaches_a_checkpoint(drsolve):
    poisoned = {"source.kick.value": "1 / (step - 17)", "source.kick.at": "9 3 150"}
    poisoned |= {"checkpoint.every": 17, "time.steps": 18}
    result = drsolve.run(WAVE, overrides=SPILLED | poisoned, ranks=2, status=3)
    assert_one_message(result, "field u", "at cell (9, 3, 150)", "between steps 17 and 18")
    assert step_of(drsolve.folder / CHECKPOINT) == 17

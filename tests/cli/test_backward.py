"""[backward], its stages and checkpoints, and receivers with `observed`."""

import re
import signal

import numpy as np
import pytest

from command_cases import wait_until
from fault_tools import Gate, preloading
from gradient_cases import CPU, REFERENCE, write_traces
from harness import assert_same_bits

# Each backward step must see the forward field of its own step, in the right order.
ECHO = """
    [grid]
    size = 9 7
    [time]
    steps = 23
    dt = 0.25
    [field u]
    initial = i + 2 * j
    boundary = constant t
    [field old]
    [field v]
    initial = 1
    boundary = constant t
    [field w]
    [equations]
    u' = 0.5 * u[1, 0] + 0.25 * old + step
    old' = u
    [backward]
    v' = 0.75 * v + u[0, -1] * t + step
    w' = 0.5 * w + v'[1, 0]
    [source kick]
    field = v
    at = 2 3
    value = step * u
    [output]
    file = out.h5
    fields = u old v w
"""
ECHO_COPY = 9 * 7 * 8


def echo(last_step=1):
    u, old = [np.arange(9.0) + 2 * np.arange(7.0)[:, None]], np.zeros((7, 9))
    for step in range(23):
        u.append(0.5 * np.pad(u[-1], 1, constant_values=step / 4)[1:-1, 2:] + 0.25 * old + step)
        old = u[-2]
    v, w = np.ones((7, 9)), np.zeros((7, 9))
    for step in range(23, last_step - 1, -1):
        v = 0.75 * v + np.pad(u[step], 1, constant_values=step / 4)[:-2, 1:-1] * step / 4 + step
        v[3, 2] += step * u[step][3, 2]
        w = 0.5 * w + np.pad(v, 1, constant_values=(step - 1) / 4)[1:-1, 2:]
    return {"u": u[-1], "old": old, "v": v, "w": w}


def repeated_steps(result):
    return int(re.search(r"took (\d+) forward steps again", result.output)[1])


def test_backward_steps_see_each_forward_step_in_any_room(drsolve):
    whole = drsolve.run(ECHO, overrides=REFERENCE).fields("out.h5")
    for name, values in echo().items():
        np.testing.assert_allclose(whole[name], values, rtol=1e-13)
    repeats = []
    for copies in (4, 5, 7, 10, 16):
        result = drsolve.run(ECHO, overrides=REFERENCE | {"machine.history_size": copies * ECHO_COPY})
        for name, values in result.fields("out.h5").items():
            assert_same_bits(values, whole[name], name)
        repeats.append(repeated_steps(result))
        predicted = float(re.search(r"about ([\d.]+) times", result.output)[1])
        assert predicted == pytest.approx(1 + repeats[-1] / 23, rel=0.15)
    assert repeats[0] == sum(range(23))  # with one state, each step is reached from step 0
    assert repeats == sorted(repeats, reverse=True)
    assert 0 < repeats[-1] < 23


def test_backward_steps_may_go_on_to_step_0(drsolve):
    overrides = REFERENCE | {"backward.last_step": 0, "machine.history_size": 7 * ECHO_COPY}
    np.testing.assert_allclose(drsolve.run(ECHO, overrides=overrides).fields("out.h5")["w"], echo(0)["w"], rtol=1e-13)


@pytest.mark.parametrize(("machine", "ranks"), [(REFERENCE, 1), (CPU, 2)])
def test_receivers_of_a_backward_field_record_it_in_the_order_of_time(drsolve, machine, ranks):
    points = {"receivers.back.field": "v", "receivers.back.at": "2 3", "receivers.back.every": 2}
    points |= {"receivers.forth.field": "u", "receivers.forth.at": "7 5"}
    result = drsolve.run(ECHO, overrides=machine | points, ranks=ranks)
    expected = [echo(step + 1)["v"][3, 2] for step in range(0, 23, 2)]
    np.testing.assert_allclose(result.dataset("back.h5", "traces")[:, 0], expected, rtol=1e-13)
    assert result.dataset("forth.h5", "traces")[-1, 0] == pytest.approx(echo()["u"][5, 7], rel=1e-13)


def test_too_little_room_is_refused_with_the_least_that_would_do(drsolve):
    result = drsolve.run(ECHO, overrides=REFERENCE | {"machine.history_size": 4 * ECHO_COPY - 1}, status=2)
    assert f"({4 * ECHO_COPY} bytes)" in result.stderr
    assert not (drsolve.folder / "out.h5").exists()


def test_only_what_is_read_is_saved(drsolve):
    assert " frames of 1 of the 2 forward fields" in drsolve.run(ECHO, "--plan", overrides=REFERENCE).stdout
    blind = REFERENCE | {"backward.v'": "v + step", "source.kick.value": 0}
    result = drsolve.run(ECHO, overrides=blind)
    assert "History: none" in result.output
    assert (result.fields("out.h5")["v"] == 1 + sum(range(24))).all()


def test_the_last_step_is_kept_only_for_an_output_that_reads_it(drsolve):
    overrides = REFERENCE | {"output.fields": "v w", "machine.history_size": 2 * ECHO_COPY}
    np.testing.assert_allclose(drsolve.run(ECHO, overrides=overrides).fields("out.h5")["w"], echo()["w"], rtol=1e-13)


STAGED = """
    [grid]
    size = 3 2
    [time]
    steps = 5
    [field u v noise drawn]
    boundary = constant t
    [equations]
    u' = u + 1
    [stage a]
    for = s in 2:8:2
    every = 2
    time = t + s / 16
    u' = 0.5 * u + s
    noise' = noise + random(s) * iteration
    [stage b]
    repeat = 2
    u' = 0.9 * u + iteration
    [backward a]
    v' = 0.9 * v + u * s + u[3, 0] + iteration * step
    drawn' = drawn + random(s) * iteration
    [backward]
    v' = 0.8 * v - u
    last_step = 0
    [output]
    file = out.h5
    fields = u v noise drawn
"""


@pytest.mark.parametrize(("machine", "size"), [(REFERENCE, 192), (REFERENCE, 400), (REFERENCE, 2000), (CPU, 9000)])
def test_a_backward_stage_sees_each_iteration_of_its_stage(drsolve, machine, size):
    u, seen = 0.0, []
    for step in range(5):
        seen.append((0.8, -u))
        u += 1
        for iteration, s in enumerate((2, 4, 6) if step % 2 == 0 else ()):
            seen.append((0.9, u * s + step + s / 16 + iteration * step))
            u = 0.5 * u + s
        u = 0.9 * (0.9 * u) + 1
    v = -u
    for factor, term in reversed(seen):
        v = factor * v + term
    overrides = machine | {"machine.history_size": size}
    fields = drsolve.run(STAGED, overrides=overrides).fields("out.h5")
    np.testing.assert_allclose([fields["u"][1, 2], fields["v"][1, 2]], [u, v], rtol=1e-13)
    np.testing.assert_allclose(fields["drawn"], fields["noise"], rtol=1e-13)


SAVED = REFERENCE | {"checkpoint.file": "c.h5", "checkpoint.every": 5, "machine.history_size": 7 * ECHO_COPY}


def test_a_run_that_is_killed_on_the_way_back_goes_on_from_there(drsolve):
    whole = drsolve.run(ECHO, overrides=REFERENCE, folder="whole").fields("out.h5")
    at_second_checkpoint = preloading(drsolve.folder, "#include <signal.h>\nint link() { return raise(SIGKILL); }")
    drsolve.run(ECHO, overrides=SAVED, prefix=at_second_checkpoint, status=-signal.SIGKILL)
    result = drsolve.run(ECHO, overrides=SAVED | CPU, ranks=2)
    assert "Resuming from backward step 20 " in result.output
    assert_same_bits(result.fields("out.h5"), whole)


def test_halves_are_kept_in_their_own_size_and_resumed(drsolve):
    halves = {f"field.{name}.storage": "half" for name in ("u", "old", "v")}
    whole = drsolve.run(ECHO, overrides=REFERENCE | halves, folder="whole").fields("out.h5")
    assert 1e-5 < abs(whole["v"] / echo()["v"] - 1).max() < 1e-2
    overrides = SAVED | halves | {"machine.history_size": 7 * ECHO_COPY // 4, "checkpoint.keep": 2}
    assert_same_bits(drsolve.run(ECHO, overrides=overrides).fields("out.h5"), whole)
    next(drsolve.folder.glob("c.h5.[0-9]*")).replace(drsolve.folder / "c.h5")
    (drsolve.folder / "out.h5").unlink()
    result = drsolve.run(ECHO, overrides=overrides | CPU)
    assert "Resuming from backward step" in result.output
    assert_same_bits(result.fields("out.h5"), whole)


def test_a_signal_stops_the_way_back_with_a_checkpoint(drsolve):
    whole = drsolve.run(ECHO, overrides=REFERENCE, folder="whole").fields("out.h5")
    gate = Gate(drsolve.folder, "fsync", "c.h5")
    job = drsolve.start(ECHO, overrides=SAVED, prefix=gate.prefix)
    wait_until(job, gate.is_reached)
    job.process.terminate()
    gate.open()
    assert "at backward step 19, with a checkpoint" in job.wait(75).stderr
    assert not (drsolve.folder / "out.h5").exists()
    assert_same_bits(drsolve.run(ECHO, overrides=SAVED).fields("out.h5"), whole)


def test_a_checkpoint_of_another_way_back_is_refused(drsolve):
    drsolve.run(ECHO, overrides=SAVED)
    for change in ({"time.steps": 24}, {"backward.last_step": 0}, {"backward.w'": "w"}):
        assert "another problem" in drsolve.run(ECHO, overrides=SAVED | change, status=2).stderr
    assert "Resuming" not in drsolve.run(ECHO, "--fresh", overrides=SAVED | {"time.steps": 24}).output


def test_a_blow_up_names_its_backward_step(drsolve):
    result = drsolve.run(ECHO, overrides=REFERENCE | {"backward.v'": "v / (step - 5)"}, status=3)
    assert "in backward step 5" in result.stderr


def test_misfit_compares_samples_with_observed_traces_between_their_times(drsolve):
    times, traces = np.array([0, 1.3, 4, 6]), np.array([[1.0, 2], [3, -1], [0, 5], [2, 2]])
    write_traces(drsolve.folder / "seen.h5", times, [[1.5, 2], [4, 3.25]], traces)
    overrides = REFERENCE | {
        "receivers.line.field": "u",
        "receivers.line.observed": "seen.h5",
        "receivers.line.every": 2,
        "monitor.J": "misfit(line)",
        "monitor.every": 3,
        "monitor.file": "rows.csv",
    }
    result = drsolve.run(ECHO, overrides=overrides)
    sampled = result.dataset("line.h5", "time")
    residuals = result.dataset("line.h5", "traces") - np.transpose([np.interp(sampled, times, t) for t in traces.T])
    rows = result.table("rows.csv")
    np.testing.assert_allclose(rows["J"], [(residuals[sampled <= t] ** 2).sum() / 2 for t in rows["time"]], rtol=1e-13)
    assert "last from t = 0 to 6" in drsolve.run(ECHO, overrides=overrides | {"time.steps": 26}, status=2).stderr


@pytest.mark.parametrize(
    ("overrides", "phrase"),
    [
        ({"equations.old'": "v"}, "'v' belongs to [backward]"),
        ({"receivers.field": "v", "receivers.at": "1 1", "checkpoint.file": "c.h5"}, "in a run with a [checkpoint]"),
        ({"backward.u'": "u"}, "one direction only"),
        ({"backward.more.v'": "v"}, "there is no [stage more]"),
    ],
)
def test_mistakes(drsolve, overrides, phrase):
    assert phrase in drsolve.run(ECHO, overrides=REFERENCE | overrides, status=2).stderr

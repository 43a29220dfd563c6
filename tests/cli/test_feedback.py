"""Monitors that expressions read, a dt that follows them, and stages that run until a condition holds."""

import re
import signal
import time

import numpy as np
import pytest

from harness import TIMEOUT_S, assert_same_bits

HEAT = """
    [grid]
    size = 24 17
    [time]
    steps = 11
    dt = 0.1
    [field u]
    initial = 1 + sin(0.3 * x) * cos(0.2 * y)
    boundary = constant 0
    [equations]
    u' = u + dt * laplace(u)
    [monitor]
    file = rows.csv
    every = 4
    peak = max(u)
    [output]
    file = out.h5
"""
THERMOSTAT = {
    "field.u.boundary": "constant 0.5 * peak",
    "equations.u'": "u + dt * (laplace(u) + 2 - average)",
    "equations.scaled": "u / peak",
    "monitor.average": "mean(u)",
    "monitor.rise": "average - previous(average)",
    "output.fields": "u scaled",
    "output.file": "out_{step}.h5",
    "output.every": 4,
}
FOLLOWING = {
    "time.dt": "0.2 / peak",
    "time.end": 1.7,
    "equations.u'": "u + dt * (laplace(u) + cos(t) - u)",
    "monitor.last_dt": "dt",
    "receivers.line.field": "u",
    "receivers.line.at": "3 4",
    "output.file": "out_{step}.h5",
    "output.interval": 0.5,
}
RELAXING = """
    [grid]
    size = 24 17
    [time]
    steps = 4
    dt = 0.1
    [field u]
    initial = 1 + sin(0.3 * x) * cos(0.2 * y)
    boundary = constant 0
    [field p]
    boundary = constant t
    [field count]
    [equations]
    residual = u + laplace(p) - p
    u' = u + dt * (laplace(u) - p)
    [stage solve]
    repeat = 200
    until = error < 1e-4
    test_every = 3
    time = t + dt
    p' = p + residual / 6
    count' = iteration + 1
    [receivers line]
    field = p
    at = 3 4
    [monitor]
    file = rows.csv
    every = 1
    error = max(abs(residual))
    iterations = max(count)
    [output]
    file = out.h5
"""
MACHINES = {
    "reference": {"machine.backend": "reference"},
    "cpu": {"machine.backend": "cpu", "machine.devices": "0 0", "machine.threads": 1},
}
on_each_backend = pytest.mark.parametrize("machine", MACHINES.values(), ids=MACHINES)
REFERENCE = MACHINES["reference"]


def laplace(u, outside):
    wide = np.pad(u, 1, constant_values=outside)
    return wide[2:, 1:-1] + wide[:-2, 1:-1] + wide[1:-1, 2:] + wide[1:-1, :-2] - 4 * u


def first_values():
    y, x = np.mgrid[:17, :24]
    return 1 + np.sin(0.3 * x) * np.cos(0.2 * y)


def close(expected):
    return pytest.approx(expected, rel=1e-12, abs=1e-13, nan_ok=True)


def results(result):
    found = {"rows": np.array(list(result.table("rows.csv").values()))}
    for path in result.folder.glob("out*.h5"):
        found |= {f"{path.name} {name}": values for name, values in result.fields(path).items()}
    if (result.folder / "line.h5").exists():
        found |= {name: result.dataset("line.h5", name) for name in ("time", "traces")}
    return found


@on_each_backend
def test_equations_faces_and_outputs_read_the_latest_row(drsolve, machine):
    result = drsolve.run(HEAT, "--verify", overrides=THERMOSTAT | machine)
    u, averages = first_values(), []
    for step in range(12):
        if step % 4 == 0:
            peak, average = u.max(), u.mean()
        if step in (0, 4, 8, 11):
            averages.append(u.mean())
            found = result.fields(f"out_{step:08}.h5")
            assert (found["u"], found["scaled"]) == (close(u), close(u / peak))
        u = u + 0.1 * (laplace(u, 0.5 * peak) + 2 - average)
    assert result.table("rows.csv")["rise"] == close(np.diff(averages, prepend=np.nan))
    assert "bit for bit" in result.output


def test_stop_when_reads_the_previous_row(drsolve):
    keys = {"time.steps": 1000, "monitor.stop_when": "previous(peak) - peak < 0.035"}
    peaks = drsolve.run(HEAT, overrides=keys | REFERENCE).table("rows.csv")["peak"]
    falls = -np.diff(peaks)
    assert len(falls) > 1
    assert falls[-1] < 0.035 <= falls[:-1].min()


@on_each_backend
def test_dt_follows_a_monitor_and_lands_on_the_end(drsolve, machine):
    result = drsolve.run(HEAT, "--verify", overrides=FOLLOWING | machine)
    u, times, dts = first_values(), [0], []
    while times[-1] < 1.7 - 1e-12:
        if len(dts) % 4 == 0:
            dt = 0.2 / u.max()
        dts.append(min(dt, 1.7 - times[-1]))
        u = u + dts[-1] * (laplace(u, 0) + np.cos(times[-1]) - u)
        times.append(times[-1] + dts[-1])
    last, table = len(dts), result.table("rows.csv")
    rows = [*range(0, last, 4), last]
    assert dts[-1] < 0.99 * dt
    assert (table["step"].tolist(), table["time"][-1]) == (rows, 1.7)
    assert table["last_dt"] == close([dts[max(row - 1, 0)] for row in rows])
    assert result.dataset("line.h5", "time") == close(times)
    assert result.fields(f"out_{last:08}.h5")["u"] == close(u)
    written = [*np.searchsorted(times, [0, 0.5, 1, 1.5]), last]
    assert sorted(path.name for path in result.folder.glob("out_*.h5")) == sorted({f"out_{n:08}.h5" for n in written})


def test_interval_forgives_rounding_errors_of_a_fixed_dt(drsolve):
    keys = {"time.dt": 0.03, "time.steps": 31, "output.file": "out_{step}.h5", "output.interval": 0.1}
    folder = drsolve.run(HEAT, overrides=keys | REFERENCE).folder
    assert sorted(int(path.stem[4:]) for path in folder.glob("out_*.h5")) == [0, 4, 7, 10, 14, 17, 20, 24, 27, 30, 31]


def test_times_stay_right_over_thousands_of_rows(drsolve):
    keys = {
        "grid.size": "5 5",
        "time.steps": 2500,
        "time.dt": "h",
        "monitor.every": 1,
        "monitor.h": "0.01 + step / 5e4",
    }
    result = drsolve.run(HEAT, overrides=keys | REFERENCE | {"receivers.line.field": "u", "receivers.line.at": "1 1"})
    times = np.cumsum([0, *(0.01 + np.arange(2500) / 5e4)])
    assert_same_bits(result.table("rows.csv")["time"], times)
    assert_same_bits(result.dataset("line.h5", "time"), times)


def test_new_values_compile_nothing(drsolve):
    keys = FOLLOWING | MACHINES["cpu"] | {"machine.fused_steps": 1}
    cache = drsolve.folder / "cache"
    drsolve.run(HEAT, overrides=keys | {"time.end": 0.1}, env={"XDG_CACHE_HOME": cache}, folder="first")
    compiled = sorted(cache.rglob("*"))
    drsolve.run(HEAT, overrides=keys, env={"XDG_CACHE_HOME": cache}, folder="second")
    assert compiled
    assert sorted(cache.rglob("*")) == compiled


@pytest.mark.parametrize(
    ("formula", "phrase"), [("1 / (peak - peak)", "dt = inf"), ("0.1 - late", "step 8 give dt = -")]
)
def test_an_unusable_dt_ends_the_run(drsolve, formula, phrase):
    keys = {"time.dt": formula, "monitor.late": "step > 5"}
    assert phrase in drsolve.run(HEAT, overrides=keys | REFERENCE, status=3).stderr


def relaxed(steps, most):
    u, p, counts, trace = first_values(), 0 * first_values(), [0], [0]
    for step in range(steps):
        u, face = u + 0.1 * (laplace(u, 0) - p), 0.1 * (step + 1)
        for count in range(1, most + 1):
            p = p + (u + laplace(p, face) - p) / 6
            if count % 3 == 0 and abs(u + laplace(p, face) - p).max() < 1e-4:
                break
        counts.append(count)
        trace.append(p[4, 3])
    return p, counts, trace


@on_each_backend
def test_until_ends_a_stage_at_the_first_test_that_holds(drsolve, machine):
    result = drsolve.run(RELAXING, "--verify", overrides=machine)
    p, counts, trace = relaxed(4, 200)
    assert len(set(counts[1:])) > 1
    assert result.table("rows.csv")["iterations"].tolist() == counts
    assert result.fields("out.h5")["p"] == close(p)
    assert result.dataset("line.h5", "traces")[:, 0] == close(trace)
    assert f"[stage solve] took {sum(counts) / 4:.4g} iterations on average" in result.output


@on_each_backend
def test_an_unmet_condition_ends_the_run_after_its_step(drsolve, machine):
    keys = machine | {"stage.solve.repeat": 20, "checkpoint.file": "state.h5"}
    result = drsolve.run(RELAXING, overrides=keys, status=4)
    assert "[stage solve] did not meet error<1e-4 within 20 iterations, in step 1" in result.stderr
    assert result.fields("out.h5")["p"] == close(relaxed(1, 20)[0])
    assert result.table("rows.csv")["iterations"].tolist() == [0, 20]
    assert "Nothing to do" in drsolve.run(RELAXING, overrides=keys, status=4).output
    more = drsolve.run(RELAXING, "--restart", "state.h5", overrides=keys | {"stage.solve.repeat": 200})
    assert (more.report["resumed_from_step"], more.report["steps"]) == (1, 3)


@on_each_backend
def test_a_blow_up_ends_a_loop_at_its_next_test(drsolve, machine):
    keys = {"stage.solve.repeat": 1000000, "field.u.initial": "1e308 * (i == 3)"}
    result = drsolve.run(RELAXING.replace("residual / 6", "residual * 6"), overrides=keys | machine, status=3)
    assert "between steps 0 and 1" in result.stderr
    assert result.table("rows.csv")["step"].tolist() == [0]


def test_the_last_iteration_is_tested_too(drsolve):
    keys = {"stage.solve.repeat": 100, "stage.solve.test_every": 1000, "time.steps": 1}
    assert drsolve.run(RELAXING, overrides=keys | REFERENCE).table("rows.csv")["iterations"][-1] == 100


@pytest.mark.parametrize("stop", [0, 4, 6])
def test_a_run_resumes_on_a_row_and_between_rows(drsolve, stop):
    keys = THERMOSTAT | REFERENCE | {"time.dt": "0.2 / peak", "checkpoint.file": "state.h5"}
    expected = results(drsolve.run(HEAT, overrides=keys, folder="whole"))
    drsolve.run(HEAT, overrides=keys | {"time.steps": stop}, folder="parts")
    actual = results(drsolve.run(HEAT, "--verify", overrides=keys, folder="parts"))
    assert_same_bits({name: actual[name] for name in expected}, expected)


def test_an_output_is_enough_to_restart_with_the_same_bits(drsolve):
    keys = FOLLOWING | REFERENCE
    whole = drsolve.run(HEAT, overrides=keys, folder="whole")
    _, start, *_, last = sorted(whole.folder.glob("out_*.h5"))
    assert whole.attributes(start)["step"] % 4
    rest = drsolve.run(HEAT, "--restart", start, overrides=keys, folder="rest")
    assert_same_bits(rest.fields(last.name), whole.fields(last))


def test_a_later_end_goes_on_from_the_landing(drsolve):
    keys = FOLLOWING | REFERENCE | {"checkpoint.file": "state.h5"}
    drsolve.run(HEAT, overrides=keys)
    assert "Nothing to do" in drsolve.run(HEAT, overrides=keys).output
    assert "raise time.end" in drsolve.run(HEAT, overrides=keys | {"time.end": 1.699}, status=2).stderr
    times = drsolve.run(HEAT, overrides=keys | {"time.end": 2.5}).dataset("line.h5", "time")
    assert (1.7 in times, times[-1], (np.diff(times) > 0).all()) == (True, 2.5, True)


@pytest.mark.parametrize("change", [{"monitor.every": 5}, {"monitor.peak": "max(abs(u))"}, {"time.dt": "0.1 / peak"}])
def test_monitors_that_steer_belong_to_the_problem(drsolve, change):
    keys = FOLLOWING | REFERENCE | {"checkpoint.file": "state.h5"}
    drsolve.run(HEAT, overrides=keys)
    assert f"{next(iter(change))} was" in drsolve.run(HEAT, overrides=keys | change, status=2).stderr


def test_a_killed_run_resumes_to_the_same_bits(drsolve):
    keys = MACHINES["cpu"] | {"time.end": 12, "time.dt": "0.1 / (1 + peak)", "monitor.peak": "max(abs(u))"}
    keys |= {"monitor.every": 5, "checkpoint.file": "state.h5", "checkpoint.every": 7}
    job = drsolve.start(RELAXING, overrides=keys, folder="killed")
    deadline = time.monotonic() + TIMEOUT_S
    while not (job.folder / "state.h5").exists() and time.monotonic() < deadline:
        time.sleep(0.002)
    job.process.send_signal(signal.SIGKILL)
    job.wait(None)
    resumed = drsolve.run(RELAXING, overrides=keys, folder="killed")
    assert resumed.report["resumed_from_step"] > 0
    whole = drsolve.run(RELAXING, overrides=keys | REFERENCE | {"checkpoint.every": 1000}, folder="whole")
    assert_same_bits(results(resumed), results(whole))


FOLLOWS = {"time.dt": "0.2 / peak"}
STAGE = {"stage.s.u'": "u / 2", "stage.s.repeat": 3}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"field.u.initial": "peak"}, "'peak' is a monitor, so it has no value before the fields"),
        ({"parameters.a": "peak", "equations.u'": "a"}, "'peak' is a monitor, but a constant is needed"),
        (FOLLOWS | {"field.u.initial": "dt"}, "'dt' follows the monitors, so it has no value before"),
        (FOLLOWS | {"parameters.a": "dt", "equations.u'": "a"}, "'dt' follows the monitors, but a constant is needed"),
        (FOLLOWS | {"monitor.peak": "max(u * dt)"}, "dt follows this monitor, so it cannot read dt"),
        ({"time.dt": "0.2 / max(u)"}, "dt can read only constants and monitors"),
        ({"equations.u'": "u / paek"}, "did you mean 'peak'"),
        ({"equations.u'": "previous(peak)"}, r"previous\(\) has a value only in \[monitor\]"),
        ({"monitor.rise": "previous(u)"}, "takes the name of a monitor"),
        ({"monitor.rise": "fall", "monitor.fall": "peak"}, "can read only those above it, and 'fall' is not"),
        ({"monitor.stop_when": "previous(peak) - peak < 1", "monitor.stop_every": 5}, "a multiple of 'every'"),
        (STAGE | {"stage.s.until": "previous(peak) - peak < 1"}, "'until' cannot read it"),
        ({"stage.s.u'": "u + peak", "stage.s.for": "peak in 0:2"}, "'peak' is already defined"),
        ({"output.interval": 0}, "the interval must be positive"),
        (STAGE | {"stage.s.test_every": 2}, "'test_every' needs a condition"),
        (STAGE | {"stage.s.until": "u < 1"}, "differs from cell to cell"),
        ({"stage.s.u'": "u / 2", "stage.s.until": "peak < 1"}, "'until' needs a limit"),
    ],
)
def test_mistakes_are_named(drsolve, keys, message):
    assert re.search(message, drsolve.run(HEAT, overrides=keys | REFERENCE, status=2).stderr)


def test_a_monitor_that_is_read_needs_every(drsolve):
    result = drsolve.run(HEAT.replace("every = 4", ""), overrides=FOLLOWS | REFERENCE, status=2)
    assert "[monitor] needs 'every'" in result.stderr


@pytest.mark.parametrize(("backend", "every"), [("reference", 1), ("reference", 2), ("cpu", 2)])
def test_a_source_follows_the_last_iteration_of_its_field(drsolve, backend, every):
    halving = {"stage.s.u'": "u / 2", "stage.s.repeat": 50, "stage.s.until": "peak < 1", "stage.s.every": every}
    source = {"source.a.field": "u", "source.a.at": "3 5", "source.a.value": "5 + 40 * t"}
    keys = {"equations.u'": "3 * u", "field.u.initial": "1 + i", "machine.backend": backend}
    u = np.tile(1.0 + np.arange(24), (17, 1))
    for step in range(11):
        u *= 3
        while step % every == 0 and (u := u / 2).max() >= 1:
            pass
        u[5, 3] += 5 + 40 * (step * 0.1)
    assert drsolve.run(HEAT, overrides=halving | source | keys).fields("out.h5")["u"] == pytest.approx(u, rel=1e-14)

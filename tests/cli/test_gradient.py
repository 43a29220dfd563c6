"""[gradient] of a wave equation: on every tier, over cases, expanded, and what is refused."""

import os
import random
import re
from pathlib import Path

import numpy as np
import pytest

from command_cases import wait_until
from fault_tools import Gate
from gradient_cases import CPU, REFERENCE, write_traces
from harness import assert_same_bits

WAVES = """
    [grid]
    size = 40 96
    [time]
    steps = 30
    dt = 0.4
    [field m]
    initial = 1 + 0.2 * random(1)
    [field p]
    initial = random(2)
    boundary = constant 0
    boundary.y_high = odd
    [field old]
    initial = p
    [equations]
    p' = 2 * p - old + (m * dt)^2 * laplace(p, 4)
    old' = p
    [source]
    field = p
    at = 19.5 47.5
    value = m^2 * t
    [receivers line]
    field = p
    observed = seen.h5
    [monitor]
    norm = sqrt(misfit(line))
    J = log(norm)
    file = rows.csv
    [gradient]
    of = J
    fields = m p
"""
WAVES_COPY = 40 * 96 * 8


@pytest.fixture
def waves(drsolve):
    write_traces(drsolve.folder / "seen.h5", [0, 12.0], [[19.5, 3], [3, 47.5], [30, 94.5]], np.ones((2, 3)))
    return drsolve.run(WAVES, overrides=REFERENCE).fields("gradient.h5")


@pytest.mark.parametrize(
    ("ranks", "machine", "phrase"),
    [
        (1, {"device_memory": "1 GB", "history_size": 12 * WAVES_COPY}, "KB on each device"),
        (1, {"device_memory": "160 KB", "history_size": 12 * WAVES_COPY}, "tier host"),
        (1, {"host_memory": "500 KB", "scratch": "."}, "KB on scratch"),
        (2, {"ranks": "2 1", "history_size": 5 * WAVES_COPY}, "2 ranks"),
    ],
)
def test_gradient_has_the_same_bits_on_any_layout(drsolve, waves, ranks, machine, phrase):
    result = drsolve.run(WAVES, ranks=ranks, overrides=CPU | {f"machine.{key}": machine[key] for key in machine})
    assert phrase in result.output
    for name, values in result.fields("gradient.h5").items():
        assert_same_bits(values, waves[name], name)


@pytest.mark.parametrize("ranks", [1, 2])
def test_streamed_fields_are_recomputed_in_the_sweep_of_a_backward_step(drsolve, waves, ranks):
    machine = {"device_memory": f"{160 // ranks} KB", "history_size": 2 * WAVES_COPY // ranks, "pass_steps": 4}
    result = drsolve.run(WAVES, ranks=ranks, overrides=CPU | {f"machine.{key}": machine[key] for key in machine})
    assert "forward steps in the sweep of a backward one" in result.output
    assert_same_bits(result.fields("gradient.h5"), waves)


def test_margins_of_held_fields_reach_the_gpu_of_another_rank(drsolve, waves):
    layers = {"machine.backend": "cuda", "machine.ranks": "1 2", "machine.strategy": "split"}
    result = drsolve.run(WAVES, ranks=2, overrides=layers, shim=True, env={"DRSOLVE_SHIM_PROCESSORS": 1})
    assert "on each device" in result.output
    for name, values in result.fields("gradient.h5").items():
        assert_same_bits(values, waves[name], name)


@pytest.mark.parametrize("seed", range(int(os.environ.get("DRSOLVE_GRADIENT_LAYOUTS", 0))))
def test_gradient_has_the_same_bits_on_random_layouts(drsolve, waves, seed):
    pick = random.Random(seed)
    stage = {"stage.damp.p'": "p + m * diff2_y(p) / 50", "stage.damp.repeat": 2, "stage.damp.every": 3}
    changes = pick.choice([{}, stage]) | pick.choice([{}, {"output.file": "last.h5"}])
    whole = drsolve.run(WAVES, overrides=REFERENCE | changes)
    expected = {name: whole.fields(name) for name in ("gradient.h5", "last.h5") if (drsolve.folder / name).exists()}
    machine = {"strategy": "split", "scratch": ".", "devices": pick.choice(["0", "0 0"])}
    machine |= {"device_memory": f"{round(2 ** pick.uniform(5.5, 8.5))} KB"} if pick.random() < 0.8 else {}
    machine |= {"host_memory": f"{round(2 ** pick.uniform(7, 9.5))} KB"} if pick.random() < 0.6 else {}
    machine |= {"history_size": pick.randrange(4, 30) * WAVES_COPY} if pick.random() < 0.6 else {}
    overrides = CPU | changes | {f"machine.{key}": value for key, value in machine.items()}
    options = {"ranks": pick.choice([1, 1, 2, 3]), "env": {"DRSOLVE_SHUFFLE": seed + 1}, "status": None}
    result = drsolve.run(WAVES, overrides=overrides, **options)
    if result.status == 2 and "_memory" in result.stderr:
        pytest.skip("these budgets are too small")
    assert result.status == 0, result.output
    assert_same_bits({name: result.fields(name) for name in expected}, expected)


def test_a_history_that_changes_on_scratch_is_noticed(drsolve, waves):
    gate = Gate(drsolve.folder, "fsync", "c.h5")
    saved = {"machine.host_memory": "500 KB", "machine.scratch": ".", "checkpoint.file": "c.h5", "checkpoint.every": 9}
    job = drsolve.start(WAVES, overrides=CPU | saved, prefix=gate.prefix)
    wait_until(job, gate.is_reached)
    for path in Path(f"/proc/{job.process.pid}/fd").iterdir():
        if path.exists() and path.stat().st_nlink == 0 and os.readlink(path).startswith(str(drsolve.folder)):
            with path.open("r+b") as scratch:
                scratch.write(bytes(path.stat().st_size))
    gate.open()
    assert "the scratch space is corrupt" in job.wait(1).stderr


def test_gradients_of_cases_are_summed(drsolve, waves):
    (drsolve.folder / "shots.csv").write_text("shot\n1\n2\n")
    survey = REFERENCE | {
        "cases.file": "shots.csv",
        "source.value": "shot * m^2 * t",
        "receivers.line.file": "{shot}.h5",
    }
    apart = drsolve.run(WAVES, overrides=survey | {"gradient.file": "g{shot}.h5"}, report=False)
    summed = drsolve.run(WAVES, overrides=survey | {"checkpoint.file": "c.h5"}, report=False).fields("gradient.h5")
    for name in "mp":
        first, second = (apart.fields(f"g{shot}.h5")[name] for shot in (1, 2))
        np.testing.assert_allclose(first, waves[name], atol=1e-12)
        assert abs(second - first).max() > 1e-8
        np.testing.assert_allclose(summed[name], first + second, atol=1e-12)


def test_expanded_gradient_is_an_ordinary_backward_run(drsolve, waves):
    assert (drsolve.folder / "rows.csv").read_text().startswith("step,time,norm,J\n")
    text = drsolve.run(WAVES, "--expand", report=False).stdout
    assert "[backward]" in text
    assert "[gradient]" not in text
    expanded = drsolve.run(text, overrides=REFERENCE).fields("gradient.h5")
    for name in "mp":
        assert_same_bits(expanded[f"gradient_{name}"], waves[name], name)


def test_a_slope_that_is_infinite_where_nothing_uses_it_does_no_harm(drsolve, waves):
    """Outside the grid, in a branch that is not taken, and after the last step."""
    update = "2 * p - old + (m * dt)^2 * laplace(p) / (x + 1) / (1 + m) + where(x > 0, p / x / (m * x), 0) / 9"
    overrides = REFERENCE | {"equations.p'": update + " + sqrt(p^2 + 30 - step) / (30 - step)"}
    result = drsolve.run(WAVES, overrides=overrides | {"time.allow_unstable": "yes"})
    assert all(np.isfinite(values).all() for values in result.fields("gradient.h5").values())


def test_kernels_that_read_residuals_can_be_timed(drsolve, waves):
    """A job that is long enough has its slowest kernel timed before the first step."""
    write_traces(drsolve.folder / "seen.h5", [0, 1e6], [[19.5, 3], [3, 47.5], [30, 94.5]], np.ones((2, 3)))
    plan = drsolve.run(WAVES, "--plan", overrides=CPU | {"time.steps": 300000}, report=False).stdout
    assert "for 300000 steps" in plan


def test_a_wave_equation_goes_back_in_one_kernel_and_in_place(drsolve, waves):
    (drsolve.folder / "gpu.ini").write_text("[cluster]\nnodes = 1\nhost_memory = 100 GB\n")
    large = {"grid.size": "20000 20000", "grid.precision": "single", "machine.strategy": "split"}
    plan = drsolve.run(WAVES, "--plan", "--cluster", "gpu.ini", overrides=large, report=False).stdout
    assert plan.count("operations a cell") == 2
    assert "in place" in plan


@pytest.mark.parametrize(
    ("overrides", "phrase"),
    [
        ({"stage.more.p'": "p", "stage.more.repeat": 3, "stage.more.until": "max(p) < 1"}, "a stage with 'until'"),
        ({"monitor.J": "norm - previous(norm)", "monitor.every": 1}, "an earlier row of the monitors"),
        (
            {"equations.old'": "p * E", "monitor.E": "mean(p)", "monitor.every": 1},
            "equations or a dt that read a monitor",
        ),
    ],
)
def test_what_is_not_covered_is_refused(drsolve, overrides, phrase):
    write_traces(drsolve.folder / "seen.h5", [0, 12.0], [[1.5, 3]], np.ones((2, 1)))
    assert phrase in drsolve.run(WAVES, overrides=REFERENCE | overrides, status=2).stderr


def test_an_objective_without_a_slope_is_named(drsolve, waves):
    failed = drsolve.run(WAVES, overrides=REFERENCE | {"monitor.J": "sqrt(sum(max(p - 99, 0)))"}, status=3)
    assert "J = 0 has no gradient" in failed.stderr


def test_another_objective_does_not_resume(drsolve, waves):
    saved = REFERENCE | {"checkpoint.file": "c.h5"}
    drsolve.run(WAVES, overrides=saved)
    assert "monitors was" in drsolve.run(WAVES, overrides=saved | {"monitor.J": "exp(norm)"}, status=2).stderr


ELASTIC = """
    include = elastic
    [grid]
    size = 14 12
    [time]
    steps = 9
    [parameters]
    fastest = 2
    layer = 3
    change = 0
    [field shape]
    initial = random(9)
    [field vs]
    initial = 0.8 + 0.2 * random(8) + change * shape
    [field v{a}]
    initial = random(a)
    [receivers line]
    field = vy
    observed = seen.h5
    [monitor]
    J = misfit(line) + sum(vs^3) / 100
    file = rows.csv
    [output]
    fields = shape
    file = shape.h5
"""


@pytest.mark.parametrize("free_surface", [0, 1])
def test_waves_in_absorbing_layers(drsolve, free_surface):
    write_traces(drsolve.folder / "seen.h5", [0, 12.0], [[1.5, 3], [11, 9.2]], np.ones((2, 2)))
    own = REFERENCE | {"parameters.free_surface": free_surface}
    above, below = (
        drsolve.run(ELASTIC, overrides=own | {"parameters.change": change}).table("rows.csv")["J"][-1]
        for change in (1e-6, -1e-6)
    )
    result = drsolve.run(ELASTIC, overrides=own | {"gradient.of": "J", "gradient.fields": "vs"})
    slope = (result.fields("gradient.h5")["vs"] * result.fields("shape.h5")["shape"]).sum()
    assert slope == pytest.approx((above - below) / 2e-6, rel=1e-7)


def test_waves_in_absorbing_layers_go_back_with_few_more_operations(drsolve):
    write_traces(drsolve.folder / "seen.h5", [0, 12.0], [[1.5, 3]], np.ones((2, 1)))
    (drsolve.folder / "gpu.ini").write_text("[cluster]\nnodes = 1\nhost_memory = 100 GB\n")
    large = {"grid.size": "9000 9000", "grid.precision": "single", "machine.strategy": "split"}
    overrides = large | {"gradient.of": "J", "gradient.fields": "vs"}
    plan = drsolve.run(ELASTIC, "--plan", "--cluster", "gpu.ini", overrides=overrides, report=False).stdout
    out, back = (sum(map(int, re.findall(r"(\d+) operations", part))) for part in plan.split("[backward]"))
    assert back < 2.6 * out
    assert "later_" not in drsolve.run(ELASTIC, "--expand", overrides=overrides, report=False).stdout


PLATE = """
    [grid]
    size = 7 5 3
    [time]
    steps = 50
    [parameters]
    change = 0
    [field shape]
    initial = random(9) - 0.5
    [field m]
    initial = 1 + random(8) + change * shape
    [field u]
    initial = random(1)
    boundary = dirichlet sin(t / 2)
    [equations]
    u' = u + m * laplace(u) / 20
    [monitor]
    file = rows.csv
    [output]
    fields = shape
    file = shape.h5
"""
OF_J = {"gradient.of": "J", "gradient.fields": "m"}
FILTERED = {"receivers.line.field": "u", "receivers.line.observed": "seen.h5", "monitor.J": "misfit(line)"}


@pytest.mark.parametrize(
    "objective",
    [
        {"monitor.J": "max(u)"},
        {"monitor.low": "min(u * m)", "monitor.J": "max(abs(diff_x(u, 4)))^2 / (2 + low) + mean(u)"},
        {"monitor.J": "sum(u^2)", "monitor.growth": "J - previous(J)", "monitor.every": 7},
        FILTERED | {"receivers.line.interval": 1.7},
        FILTERED | {"receivers.line.interval": 0.6},
    ],
)
def test_objective_agrees_with_central_differences(drsolve, objective):
    write_traces(drsolve.folder / "seen.h5", [0, 51.0], [[1.5, 3, 1], [5, 0.2, 0]], [[0, 1.0], [1, -2]])
    own = REFERENCE | objective
    above, below = (
        drsolve.run(PLATE, overrides=own | {"parameters.change": change}).table("rows.csv")["J"][-1]
        for change in (1e-5, -1e-5)
    )
    result = drsolve.run(PLATE, overrides=own | OF_J)
    slope = (result.fields("gradient.h5")["m"] * result.fields("shape.h5")["shape"]).sum()
    assert slope == pytest.approx((above - below) / 2e-5, rel=1e-6)
    if "receivers.line.interval" in objective:
        residuals = (
            result.dataset("line.h5", "traces") - [0, 1] - np.outer(result.dataset("line.h5", "time"), [1, -3]) / 51
        )
        assert result.attributes("gradient.h5")["objective"] == pytest.approx((residuals**2).sum() / 2, rel=1e-12)


def one_step(size, initial, line, objective):
    return f"""
        [grid]
        size = {size}
        [time]
        steps = 1
        [field m]
        initial = 49 + (i == 3) / 3  ; not folded into a number
        [field u]
        initial = {initial}
        [equations]
        u' = {line}
        [monitor]
        J = {objective}
        [gradient]
        of = J
        fields = u
    """


def test_the_first_of_equal_extremes_takes_the_slope(drsolve):
    """No float holds that cell's number."""
    text = one_step("4099 4100", "i + nx * j >= 4095 + nx * 4098", "2 * u", "max(u)")
    overrides = REFERENCE | {"grid.precision": "single"}
    gradient = drsolve.run(text, overrides=overrides).fields("gradient.h5")["u"]
    assert np.argwhere(gradient).tolist() == [[4098, 4095]]
    assert gradient[4098, 4095] == 2


def test_a_quotient_takes_the_branch_of_the_forward_run(drsolve):
    """49 * (1 / 49) is less than 1."""
    text = one_step("3 1", "m", "u / m + where(u / m >= 1, 2 * u, 5 * u) + u * floor(u / m)", "sum(u)")
    np.testing.assert_allclose(drsolve.run(text, overrides=REFERENCE).fields("gradient.h5")["u"], 3 + 1 / 49)


def test_a_case_without_a_slope_adds_nothing(drsolve):
    (drsolve.folder / "weights.csv").write_text("w\n0\n2\n")
    text = one_step("3 1", "1", "u + w * m", "sum(u)")
    result = drsolve.run(
        text, overrides=REFERENCE | {"cases.file": "weights.csv", "gradient.fields": "m"}, report=False
    )
    assert result.fields("gradient.h5")["m"].tolist() == [[2, 2, 2]]


def test_a_power_of_0_has_slope_0_by_its_exponent(drsolve):
    text = """
        [grid]
        size = 4 1
        [time]
        steps = 1
        [field m]
        initial = 1.5
        [field u]
        initial = i
        [equations]
        u' = u^m + 2^m
        [monitor]
        J = sum(u)
        [gradient]
        of = J
        fields = m
    """
    expected = np.arange(4) ** 1.5 * np.log([1, 1, 2, 3]) + 2**1.5 * np.log(2)
    np.testing.assert_allclose(
        drsolve.run(text, overrides=REFERENCE).fields("gradient.h5")["m"], [expected], rtol=1e-14
    )

"""Strategies, the tuner and the generated source, through the command."""

import csv
import subprocess

import numpy as np
import pytest

from harness import assert_same_bits

LINEAR = """
    [grid]
    size = 70 45 30
    [time]
    steps = 7
    [field u]
    initial = random(1)
    boundary = fixed
    boundary.x_high = dirichlet 2
    [equations]
    u' = .28*u + .11*u[0,0,-1] + .12*u[0,-1,0] + .13*u[-1,0,0] + .125*u[1,0,0] + .115*u[0,1,0] + .12*u[0,0,1]
    [source heater]
    field = u
    value = 1 + t
    at = 30.5 20 15
    [output]
    file = u.h5
"""
CUDA = {"machine.backend": "cuda"}
PARTITION = CUDA | {"machine.strategy": "partition", "machine.reproducible": "no"}


def interpreted(drsolve, run_file, overrides=None):
    overrides = (overrides or {}) | {"machine.backend": "reference"}
    return drsolve.run(run_file, overrides=overrides, folder="reference").fields("u.h5")


@pytest.mark.parametrize("strategy", ["registers", "shared", "cache"])
def test_a_forced_strategy_fuses_steps_and_keeps_the_bits(drsolve, shim, strategy):
    overrides = CUDA | {"machine.strategy": strategy, "machine.fused_steps": 2, "time.steps": 4}
    result = drsolve.run(LINEAR, overrides=overrides, shim=shim)
    assert (result.report["strategy"], result.report["fused_steps"]) == (strategy, 2)
    assert_same_bits(result.fields("u.h5"), interpreted(drsolve, LINEAR, {"time.steps": 4}))


def test_partition_differs_by_rounding_alone_also_at_faces_and_sources(drsolve, shim):
    larger = {"grid.size": "100 70 60", "time.steps": 4}
    result = drsolve.run(LINEAR, overrides=PARTITION | larger | {"machine.fused_steps": 2}, shim=shim)
    assert (result.report["strategy"], result.report["fused_steps"]) == ("partition", 2)
    error = np.abs(result.fields("u.h5")["u"] - interpreted(drsolve, LINEAR, larger)["u"]).max()
    assert 0 < error < 1e-14


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        (CUDA | {"machine.strategy": "partition"}, "reproducible = no"),
        (PARTITION | {"equations.u'": "u * u[1,0,0]"}, "constant weights"),
        (CUDA | {"machine.strategy": "registers", "equations.u'": "u[0,0,-60] + u[0,0,60]"}, "registers of the"),
        (
            CUDA | {"machine.strategy": "shared", "field.w.initial": 0, "equations.w'": "u'[0,40,-60] + u'[1,-40,60]"},
            "fit on the chip of the",
        ),
        ({"machine.backend": "cpu", "machine.strategy": "registers"}, "needs a GPU"),
    ],
)
def test_a_strategy_that_does_not_apply_is_refused_with_the_reason(drsolve, overrides, reason):
    between_fixed_layers = {"grid.size": "70 70 130", "source.heater.at": "30.5 30 65"}
    result = drsolve.run(LINEAR, overrides=overrides | between_fixed_layers, shim=True, status=2)
    assert f"strategy = {overrides['machine.strategy']} does not apply" in result.stderr
    assert reason in result.stderr


def test_a_reach_too_wide_for_the_chip_still_runs(drsolve, shim):
    wide = {"equations.u'": "(u[28,-28,28] + u[0,0,-28]) / 2", "field.u.boundary": "neumann", "time.steps": 1}
    result = drsolve.run(LINEAR, overrides=CUDA | wide, shim=shim)
    assert result.report["strategy"] != "registers"
    assert_same_bits(result.fields("u.h5"), interpreted(drsolve, LINEAR, wide))


def test_whole_numbers_past_32_bits_stay_exact(drsolve):
    overrides = {"field.u.initial": "(i * 40000000 + j * k * 7 - 5) % 1001 + (i - 9) % 8", "time.steps": 0}
    k, j, i = np.mgrid[0:30, 0:45, 0:70]
    result = drsolve.run(LINEAR, overrides=overrides | {"machine.backend": "cpu"})
    assert_same_bits(result.fields("u.h5")["u"], ((i * 40000000 + j * k * 7 - 5) % 1001 + (i - 9) % 8).astype(float))


def test_tune_runs_nothing_and_its_choice_serves_only_its_own_problem(drsolve):
    options = {"env": {"XDG_CACHE_HOME": drsolve.folder / "cache", "DRSOLVE_TUNE_SECONDS": 1}}
    cpu = {"machine.backend": "cpu"}
    assert "Best:" in drsolve.run(LINEAR, "--tune=tables/cpu.csv", overrides=cpu, report=False, **options).stdout
    assert not (drsolve.folder / "u.h5").exists()
    with open(drsolve.folder / "tables/cpu.csv") as table:
        timed = [row for row in csv.DictReader(table) if row["gcells_per_second"]]
    report = drsolve.run(LINEAR, "--plan", overrides=cpu, **options).report
    assert report["kernel"]["tuned"]
    assert str(report["kernel"]["tile_height"]) in [row["height"] for row in timed]
    for change in {"grid.size": "70 45 31"}, {"field.u.boundary.x_high": "odd"}, {"machine.fused_steps": 1}:
        assert not drsolve.run(LINEAR, "--plan", overrides=cpu | change, **options).report["kernel"]["tuned"]


WAVE = """
    [grid]
    size = 32 16 12
    [time]
    steps = 4
    [field p old]
    initial = random(1)
    boundary = constant 0
    storage = half
    [equations]
    p' = 2*p - old + 0.1*laplace(p)
    old' = p
    [source echo]
    field = p
    value = 1
    at = 9 8 6
    [output]
    file = u.h5
"""


@pytest.mark.parametrize("change", [{}, {"field.old.scale": "2^-2"}, {"source.echo.value": "old[0,0,-1]"}])
def test_a_tuned_shape_overwrites_a_field_only_where_the_present_equations_allow_it(drsolve, change):
    options = {"env": {"XDG_CACHE_HOME": drsolve.folder / "cache", "DRSOLVE_TUNE_SECONDS": 0.5}}
    cpu = {"machine.backend": "cpu"}
    drsolve.run(WAVE, "--tune", overrides=cpu, report=False, **options)
    result = drsolve.run(WAVE, overrides=cpu | change, **options)
    assert result.report["kernel"]["tuned"]
    assert_same_bits(result.fields("u.h5"), interpreted(drsolve, WAVE, change))


@pytest.mark.parametrize("strategy", ["registers", "shared", "cache", "split"])
def test_a_tuned_shape_of_each_strategy_is_used_on_a_gpu(drsolve, strategy):
    options = {"env": {"XDG_CACHE_HOME": drsolve.folder / "cache", "DRSOLVE_TUNE_SECONDS": 0.01}, "shim": True}
    overrides = CUDA | {"machine.strategy": strategy, "machine.fused_steps": 1, "time.steps": 2}
    drsolve.run(LINEAR, "--tune", overrides=overrides, report=False, **options)
    result = drsolve.run(LINEAR, overrides=overrides, **options)
    assert result.report["kernel"]["tuned"]
    assert_same_bits(result.fields("u.h5"), interpreted(drsolve, LINEAR, {"time.steps": 2}))


def test_emitted_source_compiles_alone_and_holds_none_of_the_users_names(drsolve):
    run_file = LINEAR.replace("heater", "system") + "    [parameters]\n    my_gain = 3\n"
    overrides = {"machine.backend": "cpu", "source.system.value": "my_gain", "machine.fused_steps": 1}
    drsolve.run(run_file, "--emit", "source", overrides=overrides)
    step = drsolve.folder / "source/step_1"
    subprocess.run(["cc", "-fopenmp", "-fsyntax-only", "-Wall", "-Werror", "kernel.c"], cwd=step, check=True)
    generated = (step / "generated.h").read_text()
    assert "source == 0" in generated
    assert "my_gain" not in generated
    assert "system" not in generated


LAYERED = """
    [grid]
    size = 216 12 9
    precision = single
    [time]
    steps = 2
    [field u]
    initial = random(1)
    boundary = neumann 0.1
    boundary.y_low = fixed 1
    [field across]
    region.x = :20 -30:
    [field along]
    region.y = :3 -3:
    [equations]
    across' = exp(-i / 9) * across + forward_x(u)
    along' = exp(-j / 9) * along + forward_y(u)
    u' = where(u > 0.1 && (i + j + k + step) % 2 == 0, max(u + 0.1 * laplace(u), 0.2) + across' + along', u)
    [output]
    file = u.h5
"""


def test_the_cpu_vectorises_regions_profiles_and_masks(drsolve):
    if "Free Software Foundation" not in subprocess.check_output(["cc", "--version"], text=True):
        pytest.skip("reads GCC's report")
    compiler, notes = drsolve.folder / "noting-cc", drsolve.folder / "notes"
    compiler.write_text(f'#!/bin/sh\nexec cc "$@" -fopt-info-vec-optimized 2>>{notes}\n')
    compiler.chmod(0o755)
    overrides = {"machine.backend": "cpu", "machine.strategy": "split"}
    result = drsolve.run(LAYERED, "--emit", "source", overrides=overrides, env={"DRSOLVE_CC": compiler})
    assert_same_bits(result.fields("u.h5"), interpreted(drsolve, LAYERED))
    lines = (drsolve.folder / "source/step_1/generated.h").read_text().splitlines()
    loop = 1 + next(n for n, line in enumerate(lines) if "DRS_EACH_CELL_OF_ROW" in line)
    assert f"generated.h:{loop}:5: optimized: loop vectorized" in notes.read_text()

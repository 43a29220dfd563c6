"""An unstable run is refused before its first step, or fails at its last. tests/unit/run/test_stability.c has the table
of schemes that are refused."""

import numpy as np
import pytest

from harness import ROOT

COOL = """
[grid]
size = 24 24
[time]
steps = 200
[parameters]
a = 0.3
[field u]
initial = 1
boundary = dirichlet 0
[equations]
u' = u + dt * a * laplace(u)
[output]
file = o.h5
[machine]
backend = reference
"""

MEDIUM = """
[grid]
size = 150 130
precision = single
[time]
steps = 400
dt = 0.2
[parameters]
D = [0.5, 2, 1]
[field label]
file = label.npy
[field u]
initial = random(1)
boundary = neumann
[equations]
u' = u + dt * D(label) * laplace(u)
[monitor]
peak = max(abs(u))
file = m.csv
[machine]
backend = reference
"""


def test_the_named_step_is_stable_and_the_key_runs_the_other(drsolve):
    refused = drsolve.run(COOL, status=2)
    assert "dt = 0.833 or less" in refused.stderr
    assert not (drsolve.folder / "o.h5").exists()
    assert abs(drsolve.run(COOL, overrides={"time.dt": 0.833}).fields("o.h5")["u"]).max() <= 1
    assert abs(drsolve.run(COOL, overrides={"time.allow_unstable": "yes"}).fields("o.h5")["u"]).max() > 1e20


def test_an_inclusion_in_a_file_is_found_on_any_number_of_ranks(drsolve):
    labels = np.zeros((130, 150), "u1")
    labels[:20] = 2
    labels[95:115, 20:40] = 1  # the fastest, though neither the least nor the greatest label
    np.save(drsolve.folder / "label.npy", labels)
    alone = drsolve.run(MEDIUM, status=2).stderr.splitlines()[-2]
    assert "dt = 0.125 or less" in alone
    assert alone in drsolve.run(MEDIUM, "--plan", ranks=2, status=2).stderr


def test_a_speck_that_only_looks_unstable_runs(drsolve):
    labels = np.zeros((130, 150), "u1")
    labels[100, 30] = 1
    np.save(drsolve.folder / "label.npy", labels)
    assert drsolve.run(MEDIUM).table("m.csv")["peak"][-1] < 1
    assert "near cell (30, 100)" in drsolve.run(MEDIUM, overrides={"time.dt": 0.3}, status=2).stderr


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.ini")), ids=lambda path: path.stem)
def test_no_example_is_refused_however_long_it_runs(drsolve, path):
    drsolve.run(path, "--plan", overrides={"time.steps": 10**7, "machine.backend": "reference"})


def plane(equations, time, field="initial = random(1)", grid="size = 32 32\nperiodic = x y"):
    sections = {"machine": "backend = reference", "grid": grid, "time": time, "field u": field, "equations": equations}
    return "".join(f"[{title}]\n{keys}\n" for title, keys in sections.items())


PEAK = "\n[monitor]\nevery = 10\npeak = max(abs(u))"
ADAPTIVE = plane("u' = u + dt * laplace(u)" + PEAK, "steps = 60\ndt = max(DT, 1e-30 / peak)")
WIDE = "size = 200 150\nperiodic = x y"
SOLVE = "\n[field p]\n[stage solve]\nrepeat = 99\nuntil = max(abs(p - u)) < 0.01 * max(abs(u))\np' = (p + u) / 2"

# No analysis before the first step sees these. Each is sound with the first DT, and spoilt with the second.
UNFORESEEN = {
    "dt follows": (ADAPTIVE, 0.25, 0.4, "grows by a factor of 2.1"),
    "waves": (
        plane("u' = 2 * u - old + dt^2 * (laplace(u) - sin(u))\nold' = u\n[field old]", "steps = 40\ndt = DT"),
        0.66,
        0.72,
        "With dt = 0.18 in place of 0.72",
    ),
    "a monitor weights": (
        plane("u' = u + dt * (1 + 1 / (1 + peak)) * laplace(u)" + PEAK, "steps = 80\ndt = DT"),
        0.12,
        0.3,
        "grows",
    ),
    "through until": (plane("u' = u + dt * laplace(p)" + SOLVE, "steps = 40\ndt = DT"), 0.2, 0.4, "grows"),
    "clamped": (plane("u' = min(max(u + dt * laplace(u), 0), 1)", "steps = 300\ndt = DT"), 0.24, 0.3, "swings"),
    "a stiff reaction": (
        plane("u' = u + dt * (u * (1 - u) + 0.01 * laplace(u))", "steps = 200\ndt = DT", "initial = 0.5"),
        1.9,
        2.3,
        "swings",
    ),
    "in a corner": (
        plane(
            "u' = u + dt * (laplace(u) + u - u^3) * (1 + ((x - 9)^2 + (y - 140)^2 < 30))",
            "steps = 30\ndt = DT",
            grid=WIDE,
        ),
        0.09,
        0.12,
        "swings",
    ),
    "no dt": (plane("u' = u + DT * laplace(u + tanh(u))", "steps = 50"), 0.12, 0.3, "Lower dt, or whatever else"),
    "advection": (
        plane("u' = u - dt * diff_x(u + tanh(u) / 9) + 0.02 * laplace(u)", "steps = 200\ndt = DT"),
        0.15,
        0.6,
        "With dt = 0.15",
    ),
    "a rare stage": (
        plane("u' = u - dt * u^3\n[stage slow]\nevery = 10\nu' = u + 10 * dt * laplace(u)", "steps = 401\ndt = DT"),
        0.024,
        0.04,
        "With dt = 0.01",
    ),
    "a small field": (
        plane(
            "u' = u + dt * (0.1 * laplace(u) - u * diff_x(u))\nc' = c + dt * (laplace(c) - u * diff_x(c))\n"
            "[field c]\ninitial = 1e-30 * random(1)",
            "steps = 21\ndt = DT",
            "initial = sin(2 * pi * i / nx)",
        ),
        0.24,
        0.3,
        "field c grows",
    ),
    # It has no dt to shorten, and its values stay finite for hundreds of steps.
    "lattice Boltzmann": (
        "include = d3q19\n[machine]\nbackend = reference\n[grid]\nsize = 40 32\nperiodic = x y\n[time]\nsteps = 100\n"
        "[parameters]\ntau = DT\n[field solid]\ninitial = random(1) < 0.05\n[equations]\nux_start = 0.15\n",
        1,
        0.5005,
        "grows",
    ),
    "a face": (
        plane(
            "u' = u + dt * (laplace(u) - (i == 0) * 9 * tanh(u))",
            "steps = 60\ndt = DT",
            "initial = 1\nboundary = neumann",
            "size = 40 12",
        ),
        0.1,
        0.2,
        "swings back and forth in each step near cell (",
    ),
}


@pytest.mark.parametrize("name", UNFORESEEN)
def test_fields_that_an_instability_has_spoilt_end_the_run(drsolve, name):
    text, sound, spoilt, message = UNFORESEEN[name]
    drsolve.run(text.replace("DT", str(sound)))
    assert message in drsolve.run(text.replace("DT", str(spoilt)), status=3).stderr


@pytest.mark.parametrize(
    "equations",
    [
        "u' = u + dt * (u + sin(u))",
        "u' = u - dt / 40 * laplace(3 * (u - u^3 * 1e-30) + laplace(u))",  # the fastest wave has six cells
        "u' = 3.9 * u * (1 - u)",
        "u' = u + dt * (0.1 * laplace(u) - sign(u))",  # it chatters with any dt
        "u' = u + dt * (laplace(u) - u^3) + sqrt(dt) * normal(2)",
        "u' = u + dt * (t / 17)^8 * laplace(u + 1e-9 * u^2)",  # unstable only after the end
        "u' = max(u + dt / 0.68 * laplace(u), 0)",  # right at its limit, so the shortest wave stays
        # The register is in proportion to dt, and so gets smaller with it.
        "[field q]\n[stage rk]\nrepeat = 2\n"
        "q' = dt * (u + sin(u) / 9) - iteration * q / 2\nu' = u + q' * (1 + iteration) / 2",
    ],
)
def test_growth_and_noise_that_belong_to_the_equations_pass(drsolve, equations):
    drsolve.run(plane(equations, "steps = 100\ndt = 0.17"))


SHOT = """
include = acoustic
[machine]
backend = reference
[grid]
size = 90 70
[parameters]
fastest = 1
layer = 10
courant = 0.75
[source s]
field = p
at = 45 30
interpolation = sinc
value = ricker(t - 15, 0.08)
"""
SPOT = "initial = i == 5 && j == 9\nboundary = neumann\n[field v]", "size = 60 20"
DESCENT = "u' = u + LENGTH * laplace(u)\n[monitor]\nevery = 1\nbest = -sum(u^2) / sum(u * laplace(u))\n"
ROUGH = "initial = random(1) - 0.3\nboundary = dirichlet 0", "size = 32 32"

# Each has steps at which it looks unstable for a while.
PASSING = {
    "a wave reaches a layer": (SHOT, [12, 22, 27]),
    "heat reaches a gauge": (
        plane("u' = u + dt * laplace(u, 8)\nv' = v + dt * (x > 40) * u", "dt = 0.15", *SPOT),
        [15],
    ),
    "a swing reaches a gauge": (
        plane("u' = u + dt * laplace(u)\nv' = (x > 20) * laplace(u)", "dt = 0.24", *SPOT),
        [27],
    ),
    "steepest descent": (plane(DESCENT.replace("LENGTH", "dt"), "dt = best", *ROUGH), [3, 8]),
    "Barzilai and Borwein": (
        plane(DESCENT.replace("LENGTH", "late") + "late = where(step == 0, best, previous(best))", "", *ROUGH),
        [8, 14, 20],
    ),
    "weights in a cycle of steps": (
        plane(
            "u' = u + (laplace(u) + f) / (4.01 - 3.98 * cos(pi * (2 * (step % 16) + 1) / 32))\n"
            "[field f]\ninitial = random(3) - 0.3",
            "",
            "boundary = dirichlet 0",
            "size = 32 32",
        ),
        [81],
    ),
    "weights in a cycle of time": (
        plane("u' = u + laplace(u) / (4.01 - 3.98 * cos(pi * (2 * (t % 16) + 1) / 32))", "", *ROUGH),
        [37],
    ),
}


@pytest.mark.parametrize("name", PASSING)
def test_what_only_looks_unstable_for_a_while_passes(drsolve, name):
    text, lengths = PASSING[name]
    for steps in lengths:
        drsolve.run(text, overrides={"time.steps": steps})


def test_a_spoilt_run_keeps_its_outputs_and_is_never_called_finished(drsolve):
    text = ADAPTIVE.replace("DT", "0.4") + "[output]\nfile = o.h5\n[checkpoint]\nfile = c.h5\n"
    for _ in range(2):
        assert abs(drsolve.run(text, status=3).fields("o.h5")["u"]).max() > 1e15
    assert "at step 20," in drsolve.run(text, overrides={"checkpoint.every": 20}, status=3).stderr
    drsolve.run(text, overrides={"time.allow_unstable": "yes"})


INCLUSION = """
[grid]
size = 40 36 70
precision = single
[time]
steps = 40
dt = max(0.1, 1e-30 / peak)
[field fast]
initial = (x - 33)^2 + (y - 5)^2 + (z - 61)^2 < 20
[field layers]
file = layers.npy
axes = z
[field D]
file = D.npy
[field u]
initial = random(1)
boundary = neumann
[equations]
u' = u + dt * (1 + fast * layers * D) * laplace(u)
[monitor]
every = 20
peak = max(abs(u))
"""


def test_any_layout_finds_the_same_instability_with_the_coefficients_that_it_holds(drsolve):
    np.save(drsolve.folder / "layers.npy", np.linspace(0, 1, 70))
    np.save(drsolve.folder / "D.npy", np.random.default_rng(1).uniform(2, 2.2, (70, 36, 40)))
    alone = drsolve.run(INCLUSION, overrides={"machine.backend": "reference"}, status=3).stderr.splitlines()[-2]
    assert "near cell (34, 5, 63)" in alone
    streamed = {"machine.device_memory": "400KB", "machine.host_memory": "400KB", "machine.ranks": "1 2 1"}
    result = drsolve.run(INCLUSION, overrides=streamed, ranks=2, status=3)
    assert result.report["tier"] == "disk"
    assert alone in result.stderr
    confined = {"machine.backend": "reference", "field.u.region.x": "2:9 20:", "field.u.region.z": "45:"}
    assert "near cell (34, 5, 63)" in drsolve.run(INCLUSION, overrides=confined, status=3).stderr

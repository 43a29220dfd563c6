"""No rewrite of a line rounds worse than NumPy does on the line as written, or leaves the range that it stays in."""

import random
import re

import numpy as np
import pytest

from harness import assert_same_bits

REFERENCE = {"machine.backend": "reference"}
STAR = ["u[1,0,0]", "u[-1,0,0]", "u[0,1,0]", "u[0,-1,0]", "u[0,0,1]", "u[0,0,-1]"]
AROUND = " + ".join(STAR)


def run_file(size, fields, lines, steps=1, precision="single", spacing="1", dt=1):
    text = f"[grid]\nsize = {size}\nperiodic = x y z\nprecision = {precision}\nspacing = {spacing}\n"
    text += f"[time]\nsteps = {steps}\ndt = {dt}\n[output]\nfile = out.h5\nfields = {' '.join(fields)}\n"
    text += "".join(f"[field {name}]\ninitial = {initial}\n" for name, initial in fields.items())
    return text + "[equations]\n" + "".join(f"{name}' = {line}\n" for name, line in lines.items())


def as_written(line, fields, real):
    """Python's constants are folded in double and then rounded, as ours are."""

    def tap(name, *offset):
        return np.roll(fields[name].astype(real), [-n for n in reversed(offset)], (0, 1, 2))

    code = re.sub(r"\b([uvw])\b(?:\[(.*?)\])?", lambda match: f"tap('{match[1]}', {match[2] or '0, 0, 0'})", line)
    return eval(code, {"tap": tap})


def one_step(drsolve, fields, lines):
    """The fields, and the value of each line."""
    results = {f"e{n}": line for n, line in enumerate(lines)}
    values = drsolve.run(run_file("12 12 12", fields | dict.fromkeys(results, 0), results), overrides=REFERENCE)
    values = values.fields("out.h5")
    return values, [values[name] for name in results]


CLOSED = [
    "u + 0.001 * laplace(u)",
    "u + 0.1 * laplace(u, 8)",
    "u + 0.05 * laplace(u, 16)",
    "u + 0.1 * diff2_x(u, 6) + 0.1 * diff2_z(u, 4)",
    f"u + 0.001 * ({AROUND} - 6 * u)",
    "u + 0.001 * ((u[1,0,0] - u) - (u - u[-1,0,0]))",
    "u + 0.01 * (backward_x(0.3 * forward_x(u)) + backward_z(0.3 * forward_z(u, 4), 4))",
    "u + 0.01 * backward_x(D * forward_x(u))",
    "u - 0.013 * backward_x(u)",
    f"(u + {AROUND}) / 7",
    "u[1,0,0] / 3 + u / 3 + u[-1,0,0] / 3",
    " + ".join(f"{tap} / 7" for tap in ["u", *STAR]),
]


@pytest.mark.parametrize(("precision", "spacing"), [("single", "1"), ("single", "1 1.25 3"), ("double", "1")])
def test_closed_systems_keep_their_mean(drsolve, precision, spacing):
    """The mean of many cells' rounding errors shows a bias of a fiftieth of one."""
    lines = {f"u{n}": re.sub(r"\bu\b", f"u{n}", line) for n, line in enumerate(CLOSED)}
    fields = {"start": "300 + random(1)", "D": "0.5 + random(2)"} | dict.fromkeys(lines, "start")
    values = drsolve.run(run_file("32 32 32", fields, lines, 5, precision, spacing), overrides=REFERENCE)
    values = values.fields("out.h5")
    for name, line in zip(lines, CLOSED, strict=True):
        assert abs((values[name] - values["start"]).mean()) < 5 * np.spacing(values[name].max()) / 50, line


def test_a_long_run_drifts_no_more_than_numpy(drsolve):
    u = (300 + 100 * np.sin(2 * np.pi * np.arange(32) / 32)).astype(np.float32)
    text = run_file("32 2 2", {"u": "300 + 100 * sin(2 * pi * i / nx)"}, {"u": "u + 0.001 * laplace(u)"}, 25000)
    actual = drsolve.run(text, overrides=REFERENCE).fields("out.h5")["u"]
    for _ in range(25000):
        u = u + 0.001 * (np.roll(u, 1) + np.roll(u, -1) - 2 * u)
    assert abs(actual.mean(dtype=float) - 300) < 1.2 * abs(u.mean(dtype=float) - 300)


def test_a_wave_on_a_large_mean_does_not_run_away(drsolve):
    fields = {"u": "300 + sin(2 * pi * i / nx)", "v": "u"}
    text = run_file("32 2 2", fields, {"u": "2 * u - v + 0.1 * laplace(u, 8)", "v": "u"}, 5000)
    assert abs(drsolve.run(text, overrides=REFERENCE).fields("out.h5")["u"].mean() - 300) < 2


def test_partition_keeps_the_mean_too(drsolve):
    fields = {"u": "300 + 100 * random(1)"}
    text = run_file("64 32 16", fields, {"u": "u + 0.001 * laplace(u)"}, 0)
    machine = {"backend": "cuda", "strategy": "partition", "reproducible": "no", "fused_steps": 2}
    before = drsolve.run(text, overrides=REFERENCE).fields("out.h5")["u"]
    overrides = {f"machine.{key}": value for key, value in machine.items()} | {"time.steps": 4}
    after = drsolve.run(text, overrides=overrides, shim=True).fields("out.h5")["u"]
    assert abs(after.mean(dtype=float) - before.mean(dtype=float)) < 3e-6


def random_line(draw, depth):
    if depth == 0:
        offset = ",".join(str(draw.choice([0, 0, -1, 1])) for _ in range(3))
        return f"{draw.choice('uuuuvw')}[{offset}]"
    kind = draw.random()
    if kind < 0.25:
        return f"{draw.choice([0.001, 0.1, 0.37, 2, 6, -1.5])} * ({random_line(draw, depth - 1)})"
    if kind < 0.32:
        return f"({random_line(draw, depth - 1)}) / {draw.choice([3, 0.7, 118])}"
    if kind < 0.4:
        return f"({random_line(draw, depth - 1)}) * ({random_line(draw, 0)})"
    terms = [f"({random_line(draw, draw.randrange(depth))})" for _ in range(draw.choice([2, 2, 3, 7]))]
    return terms[0] + "".join(f" {draw.choice('+-')} {term}" for term in terms[1:])


DELICATE = [
    "u + (v + v[1,0,0] + v[0,0,1] + v[0,0,-1] + v[0,1,0])",
    "v + v[1,0,0] + v[0,0,1] + v[0,0,-1] + u",
    "u[0,0,1] - u + v",
    "0.1 * (u[0,0,1] - u[0,0,-1]) + v",
    "(u[0,0,1] - u) - (u - u[0,0,-1]) + (u[1,0,0] - u) - (u - u[-1,0,0])",
    " + ".join(f"{tap} - u" for tap in STAR),
    " + ".join(f"0.001 * {tap}" for tap in STAR) + " + 0.994 * u",
    f"u + 1e-4 * ({AROUND})",
    "0.1 * (u - 300) + v",
    "u * w - w * u",
    "0.3 * u - 0.3 * u",
]


@pytest.mark.parametrize("seed", range(4))
def test_no_line_rounds_worse_than_as_written(drsolve, seed):
    draw = random.Random(seed)
    lines = DELICATE + [random_line(draw, 3) for _ in range(45)]
    fields = {"u": "300 + 0.1 * random(1)", "v": "1e-5 * random(2)", "w": "1e5 * (random(3) - 0.5)"}
    values, results = one_step(drsolve, fields, lines)
    for line, actual in zip(lines, results, strict=True):
        exact = as_written(line, values, np.float64)
        error, allowed = (np.linalg.norm(each - exact) for each in (actual, as_written(line, values, np.float32)))
        # Where NumPy's errors happen to cancel, as in 1.5 * (u / 3), one rounding of the result is allowed.
        assert error <= max(2 * allowed, 0 if line in DELICATE else 2**-24 * np.linalg.norm(exact)), line


def test_a_first_derivative_does_not_feel_the_mean(drsolve):
    lines = ["diff_z(u, 8)", "forward_z(u, 4)", "diff_z(v, 8)", "forward_z(v, 4)"]
    _, results = one_step(drsolve, {"u": "1e5 + random(1)", "v": "u - 1e5"}, lines)
    assert (results[0] == results[2]).all() and (results[1] == results[3]).all()


def test_extreme_constants_stay_in_range(drsolve):
    lines = [
        "1e-30 * (1e-30 * v)",
        "1e30 * (1e25 * w)",
        "1e-20 * (1e-25 * v + 1e-24 * v[0,0,1])",
        "w / 1e-30 / 1e-20",
        "(v + v[1,0,0]) / 1e30 / 1e25",
        "1e20 * (v - v) + 1e25 * (v / 1e30)",
        "1e10 * (v[0,0,1] - v[0,0,1] + w)",
        " + ".join(f"0.15 * {tap}" for tap in STAR),
        "0.4 * u + 0.4 * u[1,0,0]",
        "1e-42 * v",
        "1e45 * w",
        "1e-50 / w",
        "6.6e-34**2 / w",
        "1e50 / v",
    ]
    fields = {"u": "3e38 - 1e37 * random(1)", "v": "1e30 * (1 + random(2))", "w": "1e-30 * (1 + random(3))"}
    values, results = one_step(drsolve, fields, lines)
    for line, actual in zip(lines, results, strict=True):
        np.testing.assert_allclose(actual, as_written(line, values, np.float64), rtol=1e-6, err_msg=line)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_auger_recombination_in_si_units(drsolve, backend):
    text = run_file("4 4 4", {"n": "1e25"}, {"n": "n - dt * (1e-42 * n) * n * n"}, 100, dt=1e-12)
    n = drsolve.run(text, overrides={"machine.backend": backend}).fields("out.h5")["n"]
    np.testing.assert_allclose(n, 9.90146e24, rtol=1e-6)


def test_factors_too_small_for_a_double_are_not_folded(drsolve):
    text = run_file("4 4 4", {"u": "1e300"}, {"u": "1e-200 * (1e-200 * u)"}, precision="double")
    np.testing.assert_allclose(drsolve.run(text, overrides=REFERENCE).fields("out.h5")["u"], 1e-100, rtol=1e-15)


def test_a_gpu_divides_zeros_and_extremes_as_numpy_does(drsolve, shim):
    """A step's divisions share their rare path, and an output's do not."""
    sizes = np.array([0, 1e-45, 1e-38, 1.2e-38, 1e-20, 1, 3, 1e38, 3e38], np.float32)
    any_bits = np.random.default_rng(1).integers(0, 0x7F800000, 119, np.uint32).view(np.float32)
    a, b = np.meshgrid(*[np.concatenate([sizes, any_bits, -sizes, -any_bits])] * 2)
    np.save(drsolve.folder / "a.npy", a)
    np.save(drsolve.folder / "b.npy", b)
    text = """
        [grid]
        size = 256 256
        precision = single
        [time]
        steps = 1
        [field finite]
        [field a]
        file = a.npy
        [field b]
        file = b.npy
        [equations]
        q = a / b
        finite' = where(abs(q) <= 3e38, q, 0)
        [output]
        file = out.h5
        fields = q finite
    """
    overrides = {"machine.backend": "cuda", "machine.strategy": "split"}
    fields = drsolve.run(text, overrides=overrides, shim=shim).fields("out.h5")
    with np.errstate(all="ignore"):
        assert_same_bits(fields["q"], a / b)
        assert_same_bits(fields["finite"], np.where(abs(a / b) <= 3e38, a / b, np.float32(0)))

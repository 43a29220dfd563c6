"""[spectrum], against NumPy's transforms of the same run's fields.

DRSOLVE_SPECTRA_CASES=N adds that many random grids and layouts, from DRSOLVE_SPECTRA_SEED on.
"""

import math
import os
import random

import numpy as np
import pytest

from fault_tools import injecting, on_rank
from harness import assert_same_bits

RUN = """
    [grid]
    size = {size}
    spacing = {spacing}
    periodic = x
    precision = {precision}
    [time]
    steps = 0
    [field u]
    file = u.npy
    boundary = dirichlet 1
    [equations]
    u' = 0.5 * (u + shift_x(u, 1))
    slope = u * diff_y(u) + shift_x(u, 1)
    [output]
    file = fields_{{step}}.h5
    fields = u slope
    [spectrum shells]
    file = shells_{{step}}.h5
    fields = u slope
    [spectrum whole]
    file = whole_{{step}}.h5
    fields = slope u
    shells = no
    [machine]
    strategy = split
"""
SMALL = """
    [grid]
    size = 12 8
    spacing = 0.1
    [time]
    steps = 0
    [field u]
    initial = 3 + 2 * cos(2 * pi * j / ny)
    [spectrum]
    file = out.h5
    fields = u
    [machine]
    backend = reference
"""
SPILLED = {"ranks": "1 2 1", "device_memory": "1.2MB", "host_memory": "800KB"}
SPACING = (0.5, 0.31, 0.77)


def shells_of(values, spacing):
    """By the definition, from the transform with all its wave vectors. Returns k too."""
    sides = np.multiply(values.shape, spacing[::-1])
    axes = [np.fft.fftfreq(count) * count * sides.max() / side for count, side in zip(values.shape, sides, strict=True)]
    numbers = np.floor(np.sqrt(sum(k**2 for k in np.meshgrid(*axes, indexing="ij", sparse=True))) + 0.5 + 1e-9)
    sums = np.bincount(numbers.astype(int).ravel(), np.abs(np.fft.fftn(values) / values.size).ravel() ** 2)
    return sums, np.arange(len(sums)) * 2 * np.pi / sides.max()


def assert_like_numpy(result, step=0):
    for name, stored in result.fields(f"fields_{step:08}.h5").items():
        values, rounding = np.float64(stored), np.finfo(stored.dtype).eps
        whole, expected = result.dataset(f"whole_{step:08}.h5", f"fields/{name}"), np.fft.rfftn(values)
        assert (whole.shape, whole.dtype) == (expected.shape, np.result_type(stored, np.complex64))
        assert np.abs(whole - expected).max() <= 10 * rounding * np.abs(expected).max()
        for axis, count, spacing in zip("xyz", values.shape[::-1], SPACING, strict=False):
            cycles = (np.fft.rfftfreq if axis == "x" else np.fft.fftfreq)(count, spacing)
            np.testing.assert_allclose(
                result.dataset(f"whole_{step:08}.h5", f"k{axis}"), 2 * np.pi * cycles, rtol=1e-14
            )
        sums, k = shells_of(values, SPACING[: values.ndim])
        shells = result.dataset(f"shells_{step:08}.h5", f"fields/{name}")
        assert shells.dtype == stored.dtype
        np.testing.assert_allclose(shells, sums, rtol=200 * rounding, atol=rounding * sums.max())
        np.testing.assert_allclose(result.dataset(f"shells_{step:08}.h5", "k"), k, rtol=1e-14)


def run(drsolve, size, machine, *, precision="double", overrides=None, folder=".", **options):
    (drsolve.folder / folder).mkdir(exist_ok=True)
    values = np.random.default_rng(1).normal(size=size[::-1]).astype({"single": "f4", "double": "f8"}[precision])
    np.save(drsolve.folder / folder / "u.npy", values)
    words = {"size": " ".join(map(str, size)), "spacing": " ".join(map(str, SPACING[: len(size)]))}
    overrides = {f"machine.{key}": value for key, value in (machine | {"scratch": "scratch"}).items()} | (
        overrides or {}
    )
    return drsolve.run(RUN.format(precision=precision, **words), overrides=overrides, folder=folder, **options)


def tiers(result):
    return result.report["tier"], result.report["spectra_tier"]


@pytest.mark.parametrize("size", [(37, 6, 5), (1, 3, 2), (10, 7)])
def test_the_interpreter(drsolve, size):
    assert_like_numpy(run(drsolve, size, {"backend": "reference"}))


@pytest.mark.parametrize(
    ("size", "ranks", "machine", "expected"),
    [
        ((37, 15, 41), 1, {}, ("device", "device")),
        ((16, 9, 3), 5, {"ranks": "1 1 5"}, ("device", "device")),
        ((22, 21, 151), 4, {"ranks": "2 1 2", "device_memory": "150KB"}, ("host", "host")),
        ((501, 96), 3, {"ranks": "3 1", "device_memory": "100KB", "host_memory": "120KB"}, ("disk", "disk")),
        ((64, 32, 60), 2, SPILLED, ("device", "disk")),
    ],
)
def test_layouts_and_tiers(drsolve, size, ranks, machine, expected):
    result = run(drsolve, size, machine | {"backend": "cpu"}, ranks=ranks, env={"DRSOLVE_SHUFFLE": 1})
    assert tiers(result) == expected
    assert_like_numpy(result)


@pytest.mark.parametrize(("ranks", "machine"), [(1, {}), (2, {"ranks": "1 1 2", "devices": "0 0"})])
def test_on_a_gpu(drsolve, shim, ranks, machine):
    machine = machine | {"backend": "cuda"}
    assert_like_numpy(run(drsolve, (21, 3, 131), machine, precision="single", ranks=ranks, shim=shim))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("size", "precision", "ranks", "machine", "expected"),
    [
        ((256, 128, 192), "single", 1, {}, ("device", "device")),
        ((131, 67, 257), "double", 2, {"ranks": "1 2 1"}, ("device", "device")),
        ((130, 96, 500), "single", 1, {"device_memory": "12MB"}, ("host", "host")),
        ((9001, 700), "double", 2, {"device_memory": "20MB", "host_memory": "20MB"}, ("disk", "disk")),
        ((1, 5, 4), "single", 1, {}, ("device", "device")),
    ],
)
def test_larger_grids_with_cufft(drsolve, size, precision, ranks, machine, expected):
    """The fields are compared after a step, which shows that the transforms before it left them alone."""
    steps = {"time.steps": 1, "spectrum.shells.every": 1}
    result = run(drsolve, size, machine | {"backend": "cuda"}, precision=precision, ranks=ranks, overrides=steps)
    assert tiers(result) == expected
    assert_like_numpy(result, 1)
    first = np.load(result.folder / "u.npy")
    assert_same_bits(result.fields("fields_00000001.h5")["u"], first.dtype.type(0.5) * (first + np.roll(first, -1, -1)))


def test_scratch_that_fails_on_one_rank_in_a_transform_ends_all(drsolve):
    prefix = on_rank(1, *injecting({"io_uring_setup": "error=EPERM", "pwritev": "error=EIO:when=2+"}))
    result = run(drsolve, (64, 32, 60), SPILLED | {"backend": "cpu"}, ranks=2, prefix=prefix, status=1)
    assert result.stderr.count("Input/output error") == 1 and "cannot write scratch" in result.stderr
    assert not list(drsolve.folder.glob("*.h5*"))


def test_a_streamed_series_is_resumed(drsolve):
    machine = {"backend": "cpu", "device_memory": "150KB"}
    keys = {"checkpoint.file": "state.h5", "output.every": 3, "spectrum.shells.every": 3, "spectrum.whole.every": 3}
    run(drsolve, (11, 21, 151), machine, overrides=keys | {"time.steps": 4})
    first = (drsolve.folder / "shells_00000003.h5").stat().st_ino
    result = run(drsolve, (11, 21, 151), machine, overrides=keys | {"time.steps": 7})
    assert (result.report["tier"], result.report["steps"], result.stderr) == ("host", 3, "")
    assert (drsolve.folder / "shells_00000003.h5").stat().st_ino == first
    for step in (0, 3, 6, 7):
        assert_like_numpy(result, step)
    assert [path.name for path in result.folder.glob("*.xmf")] == ["fields.xmf"]


def test_a_wave_on_the_border_of_two_shells_is_in_the_outer(drsolve):
    """Its wave number is 1.5 times the first. The run has no updated field."""
    result = drsolve.run(SMALL)
    np.testing.assert_allclose(result.fields("out.h5")["u"], [9, 0, 2, 0, 0, 0, 0, 0, 0], atol=1e-14)


def test_a_finished_run_notices_another_kind_of_spectrum(drsolve):
    drsolve.run(SMALL, overrides={"checkpoint.file": "state.h5"})
    result = drsolve.run(SMALL, overrides={"checkpoint.file": "state.h5", "spectrum.shells": "no"})
    assert result.fields("out.h5")["u"].shape == (8, 7)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"spectrum.file": "out.png"}, "a spectrum's file must end in .h5"),
        ({"spectrum.region": ": 1"}, "region"),
        ({"spectrum.shells": "10"}, "yes"),
        ({"grid.spacing": "1 1e-9"}, "6e+09 shells, more than the limit"),
        ({"machine.backend": "cpu", "machine.host_memory": "50MB", "grid.size": "4000 4000 2"}, "does not fit"),
    ],
)
def test_mistakes(drsolve, overrides, message):
    assert message in drsolve.run(SMALL, overrides=overrides, status=2).stderr


FIRST_SEED = int(os.environ.get("DRSOLVE_SPECTRA_SEED", 0))


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + int(os.environ.get("DRSOLVE_SPECTRA_CASES", 0))))
def test_random_layouts(drsolve, seed):
    draw = random.Random(seed)
    size = [draw.choice([2, 3, 8, 17, 24, 37, 40]) for _ in range(draw.choice([1, 2, 2]))]
    size.append(draw.choice([2, 3, 64, 131, 400]))
    cuts = [1] * len(size)
    for factor in draw.choice([[], [2], [3], [2, 2], [5]]):
        cuts[draw.randrange(len(size))] *= factor
    machine = {"backend": draw.choice(["cpu", "cpu", "cuda"]), "ranks": " ".join(map(str, cuts))}
    machine["devices"] = draw.choice(["0", "0", "0 1"])
    share = math.prod(size) * 8 // math.prod(cuts)
    for key in ("device_memory", "host_memory"):
        machine |= {key: 60_000 + int(share * draw.uniform(0.3, 4))} if draw.random() < 0.7 else {}
    options = {"ranks": math.prod(cuts), "shim": True, "env": {"DRSOLVE_SHUFFLE": seed, "DRSOLVE_SHIM_GPUS": 2}}
    if (
        draw.choice([False, False, True]) and options["ranks"] == 1
    ):  # planes must go a few at a time; the shim gets slow
        options["env"]["DRSOLVE_SHIM_FFT_WORK"] = 50_000
    options |= {"precision": draw.choice(["single", "double"]), "overrides": {"time.steps": 2}}
    result = run(drsolve, tuple(size), machine, status=None, **options)
    if "does not fit" in result.stderr:
        pytest.skip("the budgets are too small")
    assert result.status == 0, result.stderr
    assert_like_numpy(result, 2)


def test_a_series_holds_one_kind_of_spectrum(drsolve):
    series = {"checkpoint.file": "state.h5", "spectrum.file": "s_{step}.h5", "spectrum.every": 1, "time.steps": 1}
    drsolve.run(SMALL, overrides=series)
    drsolve.run(SMALL, overrides=series | {"spectrum.shells": "no", "time.steps": 2})
    assert [path.name for path in drsolve.folder.glob("s_*.h5")] == ["s_00000002.h5"]

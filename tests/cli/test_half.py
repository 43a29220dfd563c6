"""`storage = half`, against NumPy's float16. The property test takes it through tiers, ranks and restarts."""

import numpy as np
import pytest

from harness import assert_same_bits

REFERENCE = {"machine.backend": "reference"}
SCALES = {"c": 2.0**-3, "u": 2.0**-10, "old": 2.0**-10, "coarse": 2.0**12}
# Each operation is exact or stands alone, so that NumPy rounds as the solver does.
SYSTEM = """
[grid]
size = 24 6 7
periodic = y z
precision = single
[time]
steps = 6
allow_unstable = yes
[field c]
file = c.npy
storage = half
scale = 2^-3
[field layer]
initial = 1 / (k + 3)
storage = half
[field u old]
initial = c / 4 - layer
storage = half
scale = 2^-10
boundary = odd
[field coarse]
storage = half
scale = 2^12
[field w]
[equations]
u' = (u[1, 0, 0] - old[-1, 1, -1]) * c
old' = u
coarse' = u
w' = (u'[0, 0, 1] - w) * layer
[source]
field = u
at = 5 2 3
value = 1 / 3
[receivers line]
field = u
from = 4 2 3
to = 6 2 3
count = 3
[monitor]
file = monitor.csv
every = 3
peak = max(u)
[output]
file = out.h5
fields = u old coarse w c
"""


def half(values, scale=1.0):
    with np.errstate(over="ignore"):
        return (values / scale).astype(np.float16).astype(values.dtype) * values.dtype.type(scale)


def system(c):
    """The last fields, and u at each step."""
    c = half(c, SCALES["c"])
    layer = half((1 / (np.arange(7.0) + 3)).astype(np.float32))[:, None, None]
    u = old = half(c / 4 - layer, SCALES["u"])
    w, history = np.zeros_like(u), [u]
    for _ in range(6):
        right = np.concatenate([u[..., 1:], -u[..., -2:-1]], 2)
        left = np.roll(np.concatenate([-old[..., 1:2], old[..., :-1]], 2), (1, -1), (0, 1))
        new = (right - left) * c
        new[3, 2, 5] += np.float32(1 / 3)
        u, old = half(new, SCALES["u"]), u
        w = (np.roll(u, -1, 0) - w) * layer
        history.append(u)
    return {"u": u, "old": old, "coarse": half(old, SCALES["coarse"]), "w": w, "c": c}, np.array(history)


def check_system(drsolve, keys, **options):
    c = np.random.default_rng(1).random((7, 6, 24), np.float32)
    np.save(drsolve.folder / "c.npy", c)
    result = drsolve.run(SYSTEM, overrides={f"machine.{key}": value for key, value in keys.items()}, **options)
    fields, history = system(c)
    assert_same_bits(result.fields("out.h5"), fields)
    assert np.array_equal(result.dataset("line.h5", "traces"), history[:, 3, 2, 4:7])
    assert list(result.table("monitor.csv")["peak"]) == list(history[::3].max((1, 2, 3)))
    return result.report


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_a_line_and_its_sources_are_rounded_once(drsolve, backend):
    check_system(drsolve, {"backend": backend})


def test_a_fused_launch_rounds_every_step(drsolve, shim):
    report = check_system(drsolve, {"backend": "cuda", "strategy": "shared", "fused_steps": 3}, shim=shim)
    assert report["fused_steps"] > 1


def test_a_kernel_of_halves_alone_has_the_interpreters_bits(drsolve, shim):
    text = "[grid]\nsize = 250 14 12\nprecision = single\n[time]\nsteps = 2\n[equations]\nu' = u + laplace(u, 8) / 16\n"
    text += (
        "[field u]\ninitial = random(1)\nboundary = even\nstorage = half\n[machine]\nbackend = cuda\nstrategy = split\n"
    )
    assert "bit for bit" in drsolve.run(text, "--verify", "--emit", "source", shim=shim).stdout
    assert "#define DRS_IS_LIGHT 1" in (drsolve.folder / "source/step_1/generated.h").read_text()


def hard_values(dtype):
    """Every finite half, the ties between them, and the reals on both sides of each tie."""
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(dtype)
    ties = halves + np.diff(halves, append=dtype(65536)) / 2
    values = np.stack([halves, np.nextafter(ties, dtype(0)), ties, np.nextafter(ties, dtype(np.inf))])
    values[2:, -1] = 1e-30  # in place of those that overflow
    return np.concatenate([values, -values])


def check_rounding(drsolve, dtype, backend):
    values = hard_values(dtype) * dtype(2.0**-100)
    np.save(drsolve.folder / "v.npy", values)
    text = f"""
        [grid]
        size = shape(v)
        precision = {"single" if dtype == np.float32 else "double"}
        [time]
        steps = 1
        [field v]
        file = v.npy
        [field read]
        file = v.npy
        storage = half
        scale = 2^-100
        [field made]
        storage = half
        scale = 2^-100
        [equations]
        made' = v
        [output]
        file = out.h5
        fields = read made
    """
    fields = drsolve.run(text, overrides={"machine.backend": backend}).fields("out.h5")
    assert_same_bits(fields, dict.fromkeys(fields, half(values, 2.0**-100)))


@pytest.mark.parametrize(
    ("dtype", "backend"),
    [
        (np.float32, "cpu"),
        (np.float64, "cpu"),
        *(pytest.param(dtype, "cuda", marks=pytest.mark.gpu) for dtype in (np.float32, np.float64)),
    ],
)
def test_every_tie_goes_to_even(drsolve, dtype, backend):
    check_rounding(drsolve, dtype, backend)


GROWTH = """
[grid]
size = 9 5
[time]
steps = 3
allow_unstable = yes
[field u]
initial = where(i == 7 && j == 3, 4095 / 8, 1)
storage = half
scale = 1 / 16
[equations]
u' = 2 * u
[checkpoint]
file = state.h5
"""


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_overflow_is_status_3(drsolve, backend):
    message = drsolve.run(GROWTH, overrides={"machine.backend": backend}, status=3).stderr
    assert "field u became NaN or infinite at cell (7, 3)" in message
    assert "scale = 2^-4 it holds magnitudes up to 4094" in message


def test_a_checkpoint_belongs_to_its_storage(drsolve):
    drsolve.run(GROWTH, overrides=REFERENCE | {"time.steps": 1})
    for change in [{"field.u.scale": 1}, {"field.u.storage": "full"}]:
        assert "field.u.storage was half" in drsolve.run(GROWTH, overrides=REFERENCE | change, status=2).stderr


@pytest.mark.parametrize(
    ("keys", "phrase"),
    [
        ("storage = half\nscale = 3", "must be a power of two"),
        ("storage = half\nscale = -2", "must be a power of two"),
        ("storage = half\nscale = 2^101", "must be a power of two"),
        ("scale = 2", "belongs to storage = half"),
        ("storage = quarter", "half"),
        ("storage = half\nfile = u.npy", "the value 65520 for cell (2, 1) is too large for field u"),
        ("storage = half\n[machine]\nbackend = cpu\nstrategy = cache", "cannot keep 'u' in half storage"),
    ],
)
def test_mistakes(drsolve, keys, phrase):
    np.save(drsolve.folder / "u.npy", np.where(np.arange(12).reshape(3, 4) == 6, 65520.0, 65519.0))
    text = f"[grid]\nsize = 4 3\n[time]\nsteps = 1\n[equations]\nu' = u / 2\n[field u]\n{keys}\n"
    machine = {} if "machine" in keys else REFERENCE
    assert phrase in drsolve.run(text, overrides=machine, status=2).stderr


def test_a_gradient_takes_the_rounding_as_the_identity(drsolve):
    text = """
        [grid]
        size = 5 4
        [time]
        steps = 4
        [field m]
        initial = 0.5 + random(1) / 4
        [field u]
        initial = 1
        storage = half
        [equations]
        u' = m * u
        [monitor]
        J = sum(u)
        [gradient]
        of = J
        fields = m
        [output]
        file = out.h5
        fields = m
    """
    result = drsolve.run(text, overrides=REFERENCE)
    m = result.fields("out.h5")["m"]
    u, slope = np.ones_like(m), np.zeros_like(m)
    for _ in range(4):
        u, slope = half(m * u), m * slope + u
    np.testing.assert_allclose(result.fields("gradient.h5")["m"], slope, rtol=1e-14)
    assert not np.allclose(slope, 4 * m**3, rtol=1e-6)


def test_a_table_from_a_file_is_rounded(drsolve):
    text = "[grid]\nsize = 9 6\n[time]\nsteps = 0\n[output]\nfile = out.h5\nfields = c\nmean = y\n"
    text += "[field c]\nfile = c.npy\naxes = x\nstorage = half\nscale = 2^-3\n"
    c = np.random.default_rng(1).random(9)
    np.save(drsolve.folder / "c.npy", c)
    result = drsolve.run(text, overrides={"machine.backend": "cpu"})
    assert_same_bits(result.fields("out.h5")["c"], half(c, 2.0**-3)[None])

"""Outputs with `sum` and `mean`, against exact sums of the whole output."""

import math

import numpy as np
import pytest
from PIL import Image

from harness import assert_same_bits

# Kernels add all but `projection`, which has strides.
RUN = """
    [grid]
    size = 70 64 62
    precision = single
    [time]
    steps = 4
    [field u]
    initial = (random(1) - 0.5) * 1e6 * random(2)^8
    boundary = dirichlet 1
    [equations]
    u' = u + 0.1 * laplace(u)
    slope = diff_z(u) * u
    [monitor]
    most = max(u)
    [output whole]
    file = whole_{step}.h5
    fields = u slope
    every = 2
    [output profile]
    file = profile_{step}.h5
    fields = u slope
    every = 2
    region = 1: :-1 3:60
    mean = x y
    [output across]
    file = across_{step}.h5
    fields = slope
    sum = z
    mean = x
    [output projection]
    file = projection_{step}.h5
    fields = u slope
    every = 2
    region = 1::3 2:50 ::2
    sum = z
    [output columns]
    file = columns.h5
    fields = u slope
    region = 3:68 1: 2:
    sum = z
    [output rows]
    file = rows.h5
    fields = u
    region = 9: : :
    sum = x
"""
SMALL = """
    [grid]
    size = 5 4
    [time]
    steps = 0
    [field u]
    initial = i + 10 * j
    [equations]
    u' = u
    [output]
    file = out.h5
    [machine]
    backend = reference
"""
STREAMED = {"backend": "cpu", "device_memory": "600KB", "strategy": "split"}


def reduced(values, axes, divisor=1):
    kept = [axis for axis in range(3) if axis not in axes]
    rows = values.transpose(*kept, *axes).reshape(math.prod(values.shape[axis] for axis in kept), -1)
    sums = np.array([math.fsum(row) for row in rows.tolist()]) / divisor
    return np.float32(sums).reshape([1 if axis in axes else size for axis, size in enumerate(values.shape)])


def assert_exact(result):
    for step in ("00000000", "00000002", "00000004"):
        whole = result.fields(f"whole_{step}.h5")
        profile = {name: reduced(values[3:60, :-1, 1:], (1, 2), 69 * 63) for name, values in whole.items()}
        assert_same_bits(result.fields(f"profile_{step}.h5"), profile)
        projection = {name: reduced(values[::2, 2:50, 1::3], (0,)) for name, values in whole.items()}
        assert_same_bits(result.fields(f"projection_{step}.h5"), projection)
    assert_same_bits(result.fields("across_00000004.h5"), {"slope": reduced(whole["slope"], (0, 2), 70)})
    assert_same_bits(result.fields("columns.h5"), {name: reduced(whole[name][2:, 1:, 3:68], (0,)) for name in whole})
    assert_same_bits(result.fields("rows.h5"), {"u": reduced(whole["u"][:, :, 9:], (2,))})


@pytest.mark.parametrize(
    ("ranks", "machine", "tier"),
    [
        # A quarter of host_memory is too little for the sums of `columns` and `rows`, and at first `projection`.
        (2, {"backend": "reference", "host_memory": "200KB"}, "host"),
        (2, STREAMED | {"ranks": "2 1 1", "host_memory": "700KB"}, "host"),
    ],
)
def test_the_values_are_exact_on_any_layout(drsolve, ranks, machine, tier):
    result = drsolve.run(RUN, ranks=ranks, overrides={f"machine.{key}": value for key, value in machine.items()})
    assert result.report["tier"] == tier
    assert_exact(result)


def test_the_values_are_exact_on_a_gpu(drsolve, shim):
    assert_exact(drsolve.run(RUN, overrides={"machine.backend": "cuda", "machine.strategy": "split"}, shim=shim))


def test_a_projection_may_have_more_sums_than_a_rank_holds(drsolve):
    wide = {"grid.size": "601 500 2", "output.sum": "z", "field.u.initial": "i + 1000 * j + k"}
    result = drsolve.run(SMALL, overrides=wide)
    assert_same_bits(
        result.fields("out.h5"), {"u": 2.0 * np.add.outer(1000 * np.arange(500), np.arange(601))[None] + 1}
    )


def test_a_plane_has_the_coordinates_of_its_first_cell(drsolve):
    result = drsolve.run(SMALL, overrides={"output.mean": "y", "output.region": ": 1:", "grid.spacing": 0.5})
    assert result.fields("out.h5")["u"].tolist() == [[20, 21, 22, 23, 24]]
    assert result.dataset("out.h5", "coordinates/y").tolist() == [0.5]
    assert 'Dimensions="1 1 5"' in (result.folder / "out.xmf").read_text()


def test_a_projection_can_be_drawn(drsolve):
    flat = drsolve.run(SMALL, overrides={"grid.size": "5 4 1", "output.file": "flat.png"})
    drsolve.run(SMALL, overrides={"grid.size": "5 4 3", "output.file": "mean.png", "output.mean": "z"})
    assert np.array_equal(Image.open(flat.folder / "mean.png"), Image.open(flat.folder / "flat.png"))


def test_a_run_of_reductions_alone_stores_no_whole_field(drsolve):
    text = """
        [grid]
        size = 40 40 3
        [time]
        steps = 0
        [field one]
        initial = i * (k + 1)
        [field other]
        initial = j * (k + 1)
        [equations]
        square = (one - other)^2
        [output]
        file = out.h5
        fields = square
        sum = x y
    """
    result = drsolve.run(text, overrides={"machine.backend": "reference"})
    pairs = np.subtract.outer(np.arange(40), np.arange(40)) ** 2
    assert result.fields("out.h5")["square"].ravel().tolist() == [pairs.sum() * k**2 for k in (1, 2, 3)]
    assert "warning" not in result.stderr
    assert "this run has none" in drsolve.run(text, "--verify", status=2).stderr
    # 32 GB for each field, if it were whole
    large = {"machine.backend": "cpu", "grid.size": "2000 2000 1000", "machine.host_memory": "200MB"}
    assert drsolve.run(text, "--plan", overrides=large).report["tier"] == "device"


def test_a_finished_run_notices_another_reduction(drsolve):
    saved = {"checkpoint.file": "state.h5"}
    drsolve.run(SMALL, overrides=saved | {"output.mean": "x"})
    result = drsolve.run(SMALL, overrides=saved | {"output.sum": "x"})
    assert result.fields("out.h5")["u"].tolist() == [[10], [60], [110], [160]]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"output.sum": "z"}, "expected an axis of this 2D grid"),
        ({"output.sum": "x", "output.mean": "x y"}, "in both 'sum' and 'mean'"),
    ],
)
def test_mistakes(drsolve, overrides, message):
    assert message in drsolve.run(SMALL, overrides=overrides, status=2).stderr

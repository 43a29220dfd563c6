"""A field with a region is +0 elsewhere, wherever its values come from."""

import h5py
import numpy as np
import pytest

from harness import assert_same_bits
from numpy_model import Grid

REGION = "region.x = :3 -2: 6\nregion.z = 2:-1"
INSIDE = "(i < 3 || i >= nx - 2 || i == 6) && k >= 2 && k < nz - 1"
SHAPE = (7, 5, 12)
FRAME = "[grid]\nsize = 12 5 7\nperiodic = x\n[time]\nsteps = 4\nallow_unstable = yes\n[output]\nfile = out.h5\n"


def inside():
    return Grid(SHAPE[::-1], (1, 1, 1), (0, 0, 0)).inside(x=np.s_[:3, -2:, 6], z=[np.s_[2:-1]]).T


def system(region, confine):
    return f"""{FRAME}
[field c]
initial = {confine("-1 - random(3)")}
{region}
[field p]
initial = {confine("random(1) + c[1, 0, -1]")}
boundary = dirichlet 0.5
boundary.y_low = fixed 1
{region}
[field u]
initial = p[0, 0, 1] - random(2)
boundary = neumann
[equations]
p' = {confine("0.5 * p + 0.1 * laplace(u) + c[-1, 0, 0] * p[0, 1, 0]")}
u' = u + 0.1 * diff_x(p') + 0.1 * diff_z(p')
"""


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_a_region_means_where(drsolve, backend):
    spelt_out = system("", lambda text: f"where({INSIDE}, {text}, 0)")
    expected = drsolve.run(spelt_out, overrides={"machine.backend": "reference"}).fields("out.h5")
    actual = drsolve.run(system(REGION, str), overrides={"machine.backend": backend}).fields("out.h5")
    assert_same_bits(actual, expected)
    assert ((actual["p"] != 0) == inside()).all()


def test_files_restarts_and_sources_are_cut_to_the_region(drsolve):
    values = -1 - np.random.default_rng(1).random(SHAPE)
    np.save(drsolve.folder / "v.npy", values)
    text = f"""{FRAME}fields = c p q
[field c]
file = v.npy
{REGION}
[field p]
file = v.npy
{REGION}
[field q]
[equations]
p' = p
q' = q + p
[source]
field = p
at = 2.5 0 2
value = 8
[machine]
backend = reference
"""
    cut = np.where(inside(), values, 0.0)
    first = drsolve.run(text, overrides={"time.steps": 1}).fields("out.h5")
    fed = cut.copy()
    fed[2, 0, 2] += 4
    assert_same_bits(first, {"c": cut, "p": fed, "q": cut})

    drsolve.run(text.replace(REGION, ""), overrides={"time.steps": 0, "output.file": "whole.h5"})
    assert_same_bits(drsolve.run(text, "--restart", "whole.h5", overrides={"time.steps": 1}).fields("out.h5"), first)
    assert "outside the field's region" in drsolve.run(text, overrides={"source.at": "4 0 2"}, status=2).stderr


def test_a_checkpoint_belongs_to_its_regions(drsolve):
    text = system(REGION, str) + "[checkpoint]\nfile = state.h5\n[machine]\nbackend = reference\n"
    drsolve.run(text)
    respelt = drsolve.run(text, overrides={"time.steps": 5, "field.p.region.x": "10:12, 0:2 1:3 6:7 4:4"})
    assert respelt.report["resumed_from_step"] == 4
    refusal = drsolve.run(text, overrides={"field.p.region.x": ":4"}, status=2)
    assert "field.p.region.x was 0:3 6:7 10:12, and is now 0:4" in refusal.stderr


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("x", "::2", "takes no stride"),
        ("x", "12", "picks no cell"),
        ("x", "5:5", "picks no cell"),
        ("x", "", "picks no cell"),
        ("x", "2 : 5", "without blanks"),
        ("x", "2: 5", "without blanks"),
        ("z", "0", "no region along z"),
    ],
)
def test_mistakes(drsolve, key, value, message):
    text = f"[grid]\nsize = 12 5\n[time]\nsteps = 1\n[field u]\nregion.{key} = {value}\n"
    assert message in drsolve.run(text, status=2).stderr


PLANES = """
    [grid]
    size = 72 9 60
    precision = single
    periodic = x
    [time]
    steps = 5
    [indices]
    m = 0:4
    [field u]
    initial = random(1)
    boundary = neumann
    [field p{m}]
    initial = random(2 + m)
    boundary = even
    region.x = m 35+m
    [equations]
    p{m}' = 0.5 * p{m} + u[1, 0, 0] + 0.25 * p{m}[0, 1, -1]
    u' = u + 0.01 * laplace(u) + 0.01 * sum{m}(p{m}'[-1, 0, 0])
    [monitor]
    total = sum(p1 * u)
    file = rows.csv
    [output]
    file = out.h5
"""


@pytest.mark.parametrize(
    ("tier", "ranks", "keys"),
    [
        ("device", 1, {"backend": "cuda"}),
        ("disk", 2, {"backend": "cpu", "ranks": "2 1 1", "device_memory": "120 KB", "host_memory": "100 KB"}),
    ],
)
def test_planes_across_x_are_stored_without_padding(drsolve, tier, ranks, keys):
    expected = drsolve.run(PLANES, overrides={"machine.backend": "reference"}, folder="expected")
    overrides = {f"machine.{key}": value for key, value in (keys | {"scratch": ".", "threads": 1}).items()}
    result = drsolve.run(PLANES, overrides=overrides, ranks=ranks, shim=keys["backend"] == "cuda")
    assert result.report["tier"] == tier
    assert_same_bits(result.fields("out.h5"), expected.fields("out.h5"))
    assert_same_bits(result.table("rows.csv"), expected.table("rows.csv"))


SLIVERS = """
[grid]
size = 64 48 40
periodic = x
[time]
steps = 4
[field a]
initial = 1 + random(1)
region.x = :3 -2:
region.y = 5 9:11
[field b]
initial = 1 + random(2)
region.z = 7 -2:
region.x = 30:35
[equations]
a' = a + 1
b' = 2 * b
twice = 2 * a
[output]
file = out.h5
[output thin]
file = thin.h5
fields = a twice b
region = 1::2 ::3 :7
[checkpoint]
file = state.h5
"""


def test_a_file_holds_only_the_region(drsolve):
    whole = drsolve.run(SLIVERS, overrides={"machine.backend": "reference"}, folder="whole").fields("out.h5")
    assert [np.count_nonzero(whole[name]) for name in "ab"] == [5 * 3 * 40, 3 * 5 * 48]
    assert [whole["a"].max() // 1, whole["b"].max() // 16] == [5, 1]
    machine = {"machine.backend": "cpu", "machine.ranks": "2 1 1", "machine.fused_steps": 1}
    drsolve.run(SLIVERS, overrides=machine | {"time.steps": 2}, ranks=2)
    result = drsolve.run(SLIVERS, overrides=machine, ranks=2)
    assert result.report["resumed_from_step"] == 2
    assert_same_bits(result.fields("out.h5"), whole)
    thin = {name: values[:7, ::3, 1::2] for name, values in whole.items()}
    assert_same_bits(result.fields("thin.h5"), thin | {"twice": 2 * thin["a"]})
    for name in ("out.h5", "state.h5"):
        assert (result.folder / name).stat().st_size < whole["a"].nbytes / 20


def test_damage_to_a_region_is_found(drsolve):
    reference = {"machine.backend": "reference"}
    drsolve.run(SLIVERS, overrides=reference)
    with h5py.File(drsolve.folder / "state.h5", "r+") as file:
        file["regions/b.1"][1, 3, 2] += 1
    assert "is damaged" in drsolve.run(SLIVERS, overrides=reference, status=2).stderr


def test_vtk_reads_a_field_with_a_region(drsolve):
    xdmf = pytest.importorskip("vtkmodules.vtkIOXdmf2")
    result = drsolve.run(SLIVERS, overrides={"machine.backend": "reference"})
    reader = xdmf.vtkXdmfReader()
    reader.SetFileName(str(result.folder / "out.xmf"))
    reader.Update()
    shown = np.asarray(reader.GetOutputDataObject(0).GetPointData().GetArray("a"))
    assert_same_bits(shown, result.fields("out.h5")["a"].ravel())

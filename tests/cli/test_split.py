"""Steps that are cut into several kernels: the bits, the plan, and the memory that a resident run takes."""

import re

import h5py
import pytest

from harness import ROOT, assert_same_bits

RUN_FILES = ROOT / "scripts/benchmarks/run_files"
ONE_H100 = "[cluster]\nnodes = 1\nhost_memory = 125 GB\n"

# `g` is read outside the faces, where it has no rule of its own, and `w` reads the new `u` around a source.
CHAIN = """
    [grid]
    size = 40 21 18
    precision = single
    periodic = y
    [time]
    steps = 5
    [field c]
    initial = 1 + random(1)
    [field u]
    initial = random(2)
    boundary = neumann 0.1 * t
    boundary.x_high = odd
    [field w]
    initial = random(3)
    boundary = dirichlet 0.5
    region.x = :9 -12:
    region.z = 2:11
    [field old]
    initial = u
    boundary = even
    [equations]
    g = sqrt(1 + c * (diff_x(u, 4)^2 + diff_z(u)^2))
    u' = 0.5 * (u + old) + 0.01 * (diff_x(c * g, 4) + diff_y(g / c, 4) + diff_z(g * u, 4)) + 0.01 * w
    old' = u
    w' = 0.9 * w + 0.01 * (laplace(u', 4) + old'[-1, 0, 1])
    [source s]
    field = u
    at = 0.5 20.5 3
    value = c * (1 + g[1, 0, 0])
    [receivers r]
    field = w
    from = 0 0 1
    to = 39 20 12
    count = 9
    [monitor]
    total = sum(g[0, 1, -1] + g[2, 0, 0] * w)
    every = 2
    file = rows.csv
    [output]
    file = out.h5
    fields = u w old g
"""


def check_bits(drsolve, overrides, cut, **options):
    expected = drsolve.run(CHAIN, overrides=overrides | {"machine.backend": "reference"}, folder="expected")
    actual = drsolve.run(CHAIN, overrides=overrides, env={"DRSOLVE_CUT": cut}, folder="actual", **options)
    assert_same_bits(actual.fields("out.h5"), expected.fields("out.h5"))
    rows = [(drsolve.folder / name / "rows.csv").read_text() for name in ("actual", "expected")]
    assert rows[0] == rows[1]
    with h5py.File(drsolve.folder / "actual/r.h5") as one, h5py.File(drsolve.folder / "expected/r.h5") as other:
        assert_same_bits(one["traces"][()], other["traces"][()])
    return actual.report


@pytest.mark.parametrize("cut", [None, 1])
def test_no_cut_changes_a_bit_on_the_cpu(drsolve, cut):
    check_bits(drsolve, {"machine.backend": "cpu", "machine.strategy": "split"}, cut)


@pytest.mark.parametrize("cut", [None, 3])
def test_no_cut_changes_a_bit_with_cuda(drsolve, shim, cut):
    check_bits(drsolve, {"machine.backend": "cuda", "machine.strategy": "split"}, cut, shim=shim)


def test_a_chain_of_kernels_and_steps_keeps_the_bits(drsolve, shim):
    overrides = {"machine.backend": "cuda", "machine.strategy": "shared", "machine.fused_steps": 2}
    overrides |= {"field.u.boundary.z": "constant 0.25", "field.c.boundary.z": "constant 1"}
    overrides |= {"equations.g": "sqrt(1 + c * (diff_x(u)^2 + diff_z(u)^2))"}
    overrides |= {"equations.u'": "0.5 * (u + old) + 0.01 * (diff_x(c * g) + diff_z(g * u)) + 0.01 * w"}
    overrides |= {"equations.w'": "0.9 * w + 0.01 * (laplace(u') + old'[-1, 0, 1])"}
    assert check_bits(drsolve, overrides, None, shim=shim)["fused_steps"] == 2


LINED = """
    [grid]
    size = 12 170 34
    precision = single
    [time]
    steps = 4
    [field u]
    initial = random(1)
    boundary = constant 0.5
    boundary.y_low = fixed 7
    boundary.y_high = odd
    [field w]
    initial = random(2)
    boundary = constant 0
    [field sides]
    initial = random(3)
    boundary = constant 0.25
    region.y = :3 -5:
    [field ends]
    initial = random(4)
    region.z = :4 -3:
    [field middle]
    region.y = :2 80:90
    [equations]
    sides' = 0.5 * sides + diff_y(w)
    ends' = 0.5 * ends + diff_z(w, 4)
    middle' = middle + w / (2 + u^2)
    u' = u + 0.1 * (laplace(w) + sides' + sides[1, -1, 1] + ends' + middle')
    w' = w + 0.1 * (forward_y(u') + backward_z(u') + diff_x(u'))
    [source s]
    field = w
    at = 5.5 77.5 16.5
    value = 1
"""


@pytest.mark.parametrize(("strategy", "depth"), [("split", 1), ("shared", 2)])
def test_the_loop_of_inner_cells_joins_that_of_faces_and_layers(drsolve, shim, strategy, depth):
    overrides = {"machine.backend": "cuda", "machine.strategy": strategy, "machine.fused_steps": depth}
    if strategy == "split":  # only its kernels of a few halves have that loop
        overrides |= {f"field.{name}.storage": "half" for name in ("u", "w")}
    result = drsolve.run(LINED, "--verify", "--emit", "source", overrides=overrides, shim=shim)
    assert "bit for bit" in result.stdout
    assert result.report["kernel"]["tile_height"] < 70  # so some tile lies between the layers
    sources = [path.read_text() for path in drsolve.folder.glob(f"source/step_{depth}/**/generated.h")]
    assert any("#define DRS_INNER_AXES 6" in source for source in sources)


def test_a_vector_that_straddles_a_face_of_zeros_reads_no_padding(drsolve, shim):
    text = "[grid]\nsize = 253 16 8\nprecision = single\n[time]\nsteps = 2\n[equations]\nu' = u + laplace(u) / 8\n"
    text += "[field u]\ninitial = random(1)\nboundary = constant 0\n[machine]\nbackend = cuda\nstrategy = split\n"
    assert "bit for bit" in drsolve.run(text, "--verify", "--emit", "source", shim=shim).stdout
    assert "#define DRS_WIDTH 4" in (drsolve.folder / "source/step_1/generated.h").read_text()


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_a_step_that_only_copies_fields_runs(drsolve, backend):
    text = "[grid]\nsize = 16 8 8\n[time]\nsteps = 3\n[field u]\ninitial = 1\n[field v]\ninitial = 2\n"
    text += "[equations]\nu' = v\nv' = u\n[output]\nfile = out.h5\n"
    overrides = {"machine.backend": backend, "machine.strategy": "split"}
    fields = drsolve.run(text, overrides=overrides, shim=backend == "cuda").fields("out.h5")
    assert (fields["u"] == 2).all() and (fields["v"] == 1).all()


def plan_for_an_h100(drsolve, name, **options):
    (drsolve.folder / "cluster.ini").write_text(ONE_H100)
    return drsolve.run(RUN_FILES / f"{name}.ini", "--plan", "--cluster", "cluster.ini", **options)


def test_the_plan_lists_the_kernels_and_stores_what_helpers_share(drsolve):
    lines = re.findall(r"^ +(.*): (\d+) bytes", plan_for_an_h100(drsolve, "elastic8").stdout, re.MULTILINE)
    assert lines == [("vx' vy' vz'", "52"), ("sxx' syy' szz' sxy' sxz' syz'", "68")]
    assert re.search(r"^ +2 stored helpers: 16 bytes", plan_for_an_h100(drsolve, "tti").stdout, re.MULTILINE)


def test_staggered_rims_are_only_as_wide_as_each_value_needs(drsolve):
    """A step of order 4 reads two cells to one side and then one, or one and then two."""
    tile = re.search(r"tiles of \d+ x (\d+) that write \d+ x (\d+)", plan_for_an_h100(drsolve, "elastic4").stdout)
    assert int(tile[1]) - int(tile[2]) == 2 * 3


def test_a_chain_that_copies_the_fields_of_layers_has_all_the_registers(drsolve):
    """With more than 256 threads it would spill."""
    plan = plan_for_an_h100(drsolve, "fdtd_cpml", overrides={"machine.fused_steps": 2})
    width, height = map(int, re.search(r"tiles of (\d+) x (\d+)", plan.stdout).groups())
    assert width * height <= 256 * 4


def test_a_chain_is_not_chosen_where_it_would_only_cost_slabs(drsolve):
    halves = {f"field.{name}.storage": "half" for name in ("v", "p", "old")}
    assert "in place" in plan_for_an_h100(drsolve, "acoustic", overrides=halves).stdout
    staged = {"stage.rare.every": 8, "stage.rare.seen'": "seen + Ez", "field.seen.region.z": 100}
    assert "in place" in plan_for_an_h100(drsolve, "fdtd_cpml", overrides=staged).stdout


@pytest.mark.parametrize(
    ("name", "most_bytes"),
    [
        ("acoustic", 14),
        ("tti", 52),
        ("elastic4", 56),
        ("elastic4_cpml", 64),
        ("fdtd_cpml", 32),
        ("lbm", 95),
        ("porous", 8),
        ("tgv", 170),
    ],
)
def test_a_resident_run_holds_its_fields_once(drsolve, name, most_bytes):
    report = plan_for_an_h100(drsolve, name).report
    assert report["tier"] == "device"
    assert report["peak_bytes"]["device"] <= most_bytes * report["cells"]

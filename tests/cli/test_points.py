"""Sources and receivers: where they may lie, what mirrors do to them, and sources that would do nothing."""

import itertools

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

from harness import assert_same_bits
from numpy_model import random_field
from test_numpy import CUBE, RULES, mixed_rules

REFERENCE = "[machine]\nbackend = reference\n"


@pytest.mark.parametrize(("origin", "spacing"), [("6123456.1", "0.2"), ("-7654321.3", "0.01"), ("499999.9", "0.003")])
def test_map_coordinates_hit_their_cells(drsolve, origin, spacing):
    typed = [f"{float(origin) + j * float(spacing):.3f}" for j in range(14)]
    (drsolve.folder / "points.csv").write_text("".join(f"0,{y}\n" for y in typed))
    text = f"""{REFERENCE}[grid]\nsize = 4 14\nspacing = {spacing}\norigin = 0 {origin}\n[time]\nsteps = 0
[field u]\ninitial = j^2\n[equations]\nu' = u\n[receivers typed]\nfield = u\npoints = points.csv
[receivers line]\nfield = u\nfrom = 0 {typed[0]}\nto = 0 {typed[-1]}\ncount = 14\n"""
    result = drsolve.run(text)
    for name in ("typed", "line"):
        assert result.dataset(f"{name}.h5", "traces")[0].tolist() == [j**2 for j in range(14)]
    beyond = {"receivers.typed.at": f"0 {typed[-1]}+1e-6"}
    assert "outside the grid" in drsolve.run(text, overrides=beyond, status=2).stderr


def wave(size, origin, faces, sources, keys=""):
    """`sources` are positions with their signs."""
    text = f"""{REFERENCE}[grid]\nsize = {size}\norigin = {origin}\n[time]\nsteps = 30\n[output]\nfile = o.h5
[field u]\nboundary = constant 0\n{faces}\n[field old]
[equations]\nu' = 2 * u - old + 0.2 * laplace(u, 4)\nold' = u\n"""
    for n, (x, y, sign) in enumerate(sources):
        text += f"[source s{n}]\nfield = u\nat = {x} {y}\nvalue = {sign} * ricker(t - 10, 0.1)\n{keys}\n"
    return text


@pytest.mark.parametrize(
    ("low_x", "high_y", "x", "y"), [("even", "odd", 0, -0.25), ("odd", "even", 0.6, -0.25), ("even", "even", 0.3, 0)]
)
def test_a_source_by_mirrors_gives_the_whole_grid_with_its_images(drsolve, low_x, high_y, x, y):
    faces = f"boundary.x_low = {low_x}\nboundary.y_high = {high_y}"
    quarter = drsolve.run(wave("11 9", "0 -8", faces, [(x, y, 1)])).fields("o.h5")["u"]
    images = [
        (a * x, b * y, (a if low_x == "odd" else 1) * (b if high_y == "odd" else 1))
        for a, b in itertools.product((1, -1), repeat=2)
    ]
    whole = drsolve.run(wave("21 17", "-10 -8", "", images), folder="whole").fields("o.h5")["u"]
    assert abs(quarter).max() > 0.01
    assert_allclose(quarter, whole[:9, 10:], atol=1e-13)


@pytest.mark.parametrize("rule", ["odd", "fixed 1"])
def test_a_source_on_cells_that_take_none_is_refused_unless_muted(drsolve, rule):
    text = wave("11 9", "0 0", f"boundary.y_low = {rule}", [(3, 0, 1)])
    assert "has no effect" in drsolve.run(text, status=2).stderr
    drsolve.run(text, overrides={"source.s0.value": 0})


FED = f"""{REFERENCE}[grid]\nsize = 4 4\n[time]\nend = 0.05\ndt = 0.01\n[field u]\n[equations]\nu' = u
[source s]\nfield = u\nat = 1 1\nsignal = signal.csv\nvalue = signal\n[monitor]\nfile = m.csv\ntotal = sum(u)\n"""


@pytest.mark.parametrize(
    ("rows", "span"),
    [
        ("10,0 20,1 30,0", "10 to 30"),  # milliseconds
        ("0,0 10,0 20,1 30,0 40,0", "10 to 30"),
        ("-3,1 -2,1", "-3 to -2"),
        ("0.011,0 0.012,1 0.013,0", "0.011 to 0.013"),  # between two steps
        ("0.04,0 0.05,1", "0.04 to 0.05"),  # the last step starts at 0.04
    ],
)
def test_a_signal_that_no_step_meets_is_refused_with_both_spans(drsolve, rows, span):
    (drsolve.folder / "signal.csv").write_text(rows.replace(" ", "\n"))
    refusal = drsolve.run(FED, status=2).stderr
    assert f"from t = {span}" in refusal
    assert "from t = 0 to 0.05" in refusal


@pytest.mark.parametrize(("rows", "total"), [("0,0 10,1", 0.01), ("-1,0 0,2", 2), ("0.04,3 9,0", 3), ("0,0 1,0", 0)])
def test_a_signal_that_a_step_meets_or_that_is_all_zero_runs(drsolve, rows, total):
    (drsolve.folder / "signal.csv").write_text(rows.replace(" ", "\n"))
    assert drsolve.run(FED).table("m.csv")["total"][-1] == pytest.approx(total)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"time.end": 0.004}, "the run lasts 0.004, but one step is dt = 0.01"),
        ({"time.end": -0.004}, "no step would be taken"),
        ({"source.s.value": 2}, "'value' does not read it"),
        ({"grid.periodic": "x", "field.u.boundary.x_high": "even"}, "x is periodic"),
    ],
)
def test_what_would_be_ignored_is_refused(drsolve, overrides, message):
    (drsolve.folder / "signal.csv").write_text("0,1\n1,1\n")
    assert message in drsolve.run(FED, overrides=overrides, status=2).stderr


def test_a_restart_whose_new_step_overshoots_the_end_is_refused(drsolve):
    (drsolve.folder / "signal.csv").write_text("0,1\n1,1\n")
    drsolve.run(FED, overrides={"output.file": "first.h5"})
    refusal = drsolve.run(FED, "--restart", "first.h5", overrides={"time.end": 0.06, "time.dt": 0.03}, status=2)
    assert "no step would be taken" in refusal.stderr


def test_a_condition_without_an_interval_stops_at_the_first_step_that_meets_it(drsolve):
    (drsolve.folder / "signal.csv").write_text("0,1\n1,1\n")
    result = drsolve.run(FED, overrides={"monitor.stop_when": "total > 2.5"})
    assert result.table("m.csv")["step"][-1] == 3


@pytest.mark.parametrize(("rule", "sign"), [("odd", -1), ("even", 1), ("dirichlet", -1), ("neumann", 1)])
@pytest.mark.parametrize("keys", ["interpolation = sinc", ""], ids=["sinc", "staggered"])
def test_weights_outside_a_face_fold_in_as_the_image(drsolve, rule, sign, keys):
    stagger, y = ("", 1.3) if keys else ("stagger = y", 0.2)
    is_on_cell = rule in ("odd", "even")
    mirror = 0.5 * bool(stagger) - 0.5 * (not is_on_cell)
    half = drsolve.run(wave("11 9", "0 0", f"boundary.y_low = {rule}\n{stagger}", [(4.6, y, 1)], keys))
    sources = [(4.6, y, 1), (4.6, 2 * mirror - y, sign)]
    whole = drsolve.run(wave(f"11 {18 - is_on_cell}", f"0 {is_on_cell - 9}", stagger, sources, keys), folder="whole")
    assert abs(half.fields("o.h5")["u"]).max() > 0.01
    assert_allclose(half.fields("o.h5")["u"], whole.fields("o.h5")["u"][-9:], atol=1e-13)


def hicks(cells, position):
    distance = cells - position
    return (
        np.sinc(distance)
        * np.i0(6.31 * np.sqrt(np.maximum(1 - (distance / 4) ** 2, 0)))
        / np.i0(6.31)
        * (abs(distance) < 4)
    )


@pytest.mark.parametrize("turn", range(len(RULES)))
def test_a_receiver_reads_the_cells_that_the_rules_give(drsolve, turn):
    keys, rules = mixed_rules(CUBE, turn)
    cells = np.array([(0.3, 0.6, 1.2), (7.5, 5.1, 6.9), (0, 5.5, 0.25), (4, 3, 2)])
    np.savetxt(drsolve.folder / "points.csv", CUBE.origin + cells * CUBE.spacing)
    text = f"""{REFERENCE}{CUBE.section()}[time]\nsteps = 2\ndt = 0.1\n[field u]\ninitial = random(1)\n{keys}
[equations]\nu' = u\n[receivers r]\nfield = u\npoints = points.csv\ninterpolation = sinc\n"""
    for step, row in enumerate(drsolve.run(text).dataset("r.h5", "traces")):
        padded = CUBE.padded(random_field(CUBE.size, 1, initial=True), rules, 4, step * 0.1)
        lines = [[hicks(np.arange(-4, n + 4), at) for n, at in zip(CUBE.size, cell, strict=True)] for cell in cells]
        assert_allclose(row, [np.einsum("ijk,i,j,k", padded, *line) for line in lines], atol=1e-12)


@pytest.mark.parametrize("interpolation", ["linear", "sinc"])
def test_sampling_is_the_transpose_of_injection(drsolve, interpolation):
    """<S u, 1> = <u, S' 1>, at faces other than mirrors too."""
    points = f"from = 0 0.1 0.4\nto = 8.9 6.3 6.8\ncount = 7\ninterpolation = {interpolation}"
    rules = "stagger = x y\nboundary.y_low = dirichlet\nboundary.y_high = neumann\nboundary.z = constant"
    text = f"""{REFERENCE}[grid]\nsize = 9 7 8\nperiodic = x\n[time]\nsteps = 1\n[output]\nfile = o.h5
[field u]\ninitial = random(1)\n{rules}\n[field v]\n{rules}\n[equations]\nu' = u\nv' = v
[source s]\nfield = v\nvalue = 1\n{points}\n[receivers r]\nfield = u\n{points}\n"""
    result = drsolve.run(text)
    u, v = (result.fields("o.h5")[name] for name in "uv")
    assert result.dataset("r.h5", "traces")[0].sum() == pytest.approx((u * v).sum(), rel=1e-14)


def shot(drsolve, x, y, keys, faces=""):
    """The trace 21 cells from a source of 7 cells a peak wavelength, and 14 cells deeper."""
    text = f"""{REFERENCE}[grid]\nsize = 90 70\n[time]\nend = 45\ndt = 0.25\n[field u]\nboundary = constant\n{faces}
[field old]\n[equations]\nu' = 2 * u - old + dt^2 * laplace(u, 8)\nold' = u
[source s]\nfield = u\nat = {x} {y}\nvalue = ricker(t - 9, 1 / 7)\n{keys}
[receivers r]\nfield = u\nat = {x + 21} {y + 14}\n{keys}\n"""
    return drsolve.run(text, "--fresh").dataset("r.h5", "traces")[:, 0]


def misfit(trace, expected):
    return abs(trace - expected).max() / abs(expected).max()


def test_sinc_keeps_a_trace_to_a_percent_wherever_the_pair_lies(drsolve):
    on_cells = shot(drsolve, 30, 30, "")
    for x, y in [(0.5, 0.5), (0.25, 0.8), (0.1, 0.37)]:
        assert misfit(shot(drsolve, 30 + x, 30 + y, "interpolation = sinc"), on_cells) < 0.01
    assert misfit(shot(drsolve, 30.5, 30.5, ""), on_cells) > 0.15


@pytest.mark.parametrize("depth", [0.5, 1.5])
def test_sinc_keeps_a_trace_to_a_percent_under_a_free_surface(drsolve, depth):
    """Half a cell further up, the same pair lies on cells, under a surface that lies between cells."""
    on_cells = shot(drsolve, 30, depth - 0.5, "", "boundary.y_low = dirichlet")
    assert misfit(shot(drsolve, 30.4, depth, "interpolation = sinc", "boundary.y_low = odd"), on_cells) < 0.01


STAGGERED = f"""{REFERENCE}[grid]\nsize = 6 5\nspacing = 2 4\norigin = 10 20\n[time]\nsteps = 1
[field a]\nstagger = x\ninitial = (x + 1) * y\n[field b]\nstagger = x y x\n[equations]\na' = a\nb' = b\ntwice = 2 * a
[output a]\nfile = a.h5\nfields = a twice\nregion = 1::2 :\n[output both]\nfile = both.h5
[receivers r]\nfield = a\nfrom = 11 21\nto = 21 30\ncount = 4\n"""


def test_a_stagger_moves_weights_and_coordinates_but_not_expressions(drsolve):
    result = drsolve.run(STAGGERED)
    points = result.dataset("r.h5", "points")
    assert points[[0, -1]].tolist() == [[11, 21], [21, 30]]
    assert_allclose(result.dataset("r.h5", "traces")[0], points.prod(axis=1))
    assert result.dataset("a.h5", "coordinates/x").tolist() == [13, 17, 21]
    assert result.attributes("a.h5")["origin"].tolist() == [13, 20]
    assert result.dataset("both.h5", "coordinates/x")[0] == 10
    with h5py.File(result.folder / "both.h5") as file:
        assert [file["fields"][name].attrs["stagger"].tolist() for name in "ab"] == [[0.5, 0], [0, 0.5]]
    assert "has no rule" in drsolve.run(STAGGERED, overrides={"receivers.r.at": "10.5 21"}, status=2).stderr
    assert "outside the grid" in drsolve.run(STAGGERED, overrides={"receivers.r.at": "21.1 21"}, status=2).stderr


def test_a_staggered_run_resumes_but_not_with_other_weights(drsolve):
    saved = {"field.b.stagger": "x", "checkpoint.file": "c.h5", "source.s.field": "b", "source.s.at": "15 24"}
    saved |= {"source.s.value": 1}
    drsolve.run(STAGGERED, overrides=saved)
    assert drsolve.run(STAGGERED, overrides=saved | {"time.steps": 2}).report["resumed_from_step"] == 1
    moved = drsolve.run(STAGGERED, overrides=saved | {"time.steps": 3, "field.b.stagger": "none"}, status=2)
    assert "source.s" in moved.stderr
    smoother = saved | {"time.steps": 4, "field.a.boundary": "even", "receivers.r.interpolation": "sinc"}
    assert drsolve.run(STAGGERED, "--restart", "c.h5", overrides=smoother).dataset("r.h5", "step")[0] > 0


def test_two_ranks_give_the_interpreters_bits(drsolve):
    points = "from = 0 0.1\nto = 23.4 17.2\ncount = 9\ninterpolation = sinc"
    text = f"""[grid]\nsize = 24 18\nprecision = single\n[time]\nsteps = 12\n[output]\nfile = o.h5
[field u]\nstagger = x y\nboundary.x = dirichlet y * t\nboundary.y = odd\n[equations]\nu' = u + 0.2 * laplace(u)
[source s]\nfield = u\nvalue = cos(t)\n{points}\n[receivers r]\nfield = u\ninterval = 2.5\n{points}\n"""
    expected = drsolve.run(text + REFERENCE, folder="expected")
    found = drsolve.run(text, overrides={"machine.backend": "cpu"}, ranks=2)
    assert_same_bits(found.fields("o.h5"), expected.fields("o.h5"))
    assert_same_bits(found.dataset("r.h5", "traces"), expected.dataset("r.h5", "traces"))


def test_millions_of_sampled_cells_take_room_for_a_few_steps(drsolve):
    """The ranks' samples interleave, and each has more than one thread copies."""
    points = np.random.default_rng(1).uniform(4, [250, 250, 58], (8000, 3))
    np.savetxt(drsolve.folder / "points.csv", points, delimiter=",")
    text = "[grid]\nsize = 256 256 64\nprecision = single\n[time]\nsteps = 2\n[equations]\nu' = u + 1\n"
    text += "[field u]\ninitial = random(1)\n[receivers r]\nfield = u\npoints = points.csv\ninterpolation = sinc\n"
    alone = drsolve.run(text, overrides={"machine.backend": "cpu"}).dataset("r.h5", "traces")
    halves = {"machine.backend": "cpu", "machine.ranks": "2 1 1"}
    assert_same_bits(drsolve.run(text, overrides=halves, ranks=2).dataset("r.h5", "traces"), alone)
    assert np.allclose(alone[2], alone[0] + 2, atol=0.05)
    plan = drsolve.run(text, "--plan", overrides={"machine.backend": "cpu", "time.steps": 1000})
    assert plan.report["peak_bytes"]["device"] < 300e6  # a hundred steps' samples would take 1 GB

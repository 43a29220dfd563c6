"""The run files of config/library, on small grids, against closed forms and against each other."""

import re

import numpy as np
import pytest

from harness import ROOT, assert_same_bits

RUN_FILES = ROOT / "scripts/benchmarks/run_files"
INTERPRETED = {"machine.backend": "reference"}

# In cells, with 1 as the highest speed.
SHOT = """
    include = {library}
    [grid]
    size = 41 41
    origin = (1-n{{a}})/2
    [time]
    end = 70
    [parameters]
    frequency = 1 / 16
    layer = 10
    {speed}
    [source shot]
    field = {field}
    at = -6 3
    interpolation = sinc
    value = ricker(t - 1.2 / frequency, frequency)
    [receivers line]
    field = {field}
    from = -8 8
    to = 8 8
    count = 3
    interpolation = sinc
"""
FIELDS = {"acoustic": "p", "tti": "p", "elastic": "vx", "maxwell": "Ex"}


def shot(drsolve, library, overrides, field=None):
    """Returns the times and the traces."""
    speed = "c0 = 1\n    mu0 = 1" if library == "maxwell" else "fastest = 1"
    text = SHOT.format(library=library, speed=speed, field=field or FIELDS[library])
    result = drsolve.run(text, overrides=INTERPRETED | overrides)
    return result.dataset("line.h5", "time"), result.dataset("line.h5", "traces")


def misfit(found, expected):
    return (abs(found - expected).max(axis=0) / abs(expected).max(axis=0)).max()


def arrivals(time, traces):
    """The centres of the energy near each trace's peak."""
    is_near = abs(time[:, None] - time[abs(traces).argmax(axis=0)]) < 16
    return np.average(time[:, None] + 0 * traces, weights=is_near * traces**2, axis=0)


def test_a_name_that_the_includer_could_replace_by_chance_is_in_the_manual_or_private():
    page = (ROOT / "docs/library.md").read_text()
    shared = page.split("## `acoustic`")[0]
    for path in (ROOT / "config/library").glob("*.ini"):
        (section,) = re.findall(rf"^## `{path.stem}`\n(.*?)(?=^## |\Z)", page, re.MULTILINE | re.DOTALL)
        text = path.read_text()
        bodies = "".join(re.findall(r"^\[(?:parameters|equations)\](.*?)(?=^\[|\Z)", text, re.MULTILINE | re.DOTALL))
        names = re.findall(r"^([\w{}]+) = ", bodies, re.MULTILINE)
        for name in names + " ".join(re.findall(r"^\[field (.*)\]", text, re.MULTILINE)).split():
            copy = "`" + re.sub(r"\{.*\}", r"[xyz0-9]+", name) + "`"
            assert name[0] == "_" or re.search(copy, section) or f"`{name}`" in shared, f"{name} of {path.name}"


@pytest.mark.parametrize(
    ("library", "field", "layer", "most"),
    [
        ("acoustic", "p", 10, 0.002),
        ("elastic", "vx", 10, 0.002),
        ("maxwell", "Ex", 10, 0.002),
        ("maxwell", "Ez", 10, 0.002),
        ("tti", "p", 40, 0.01),
    ],
)
def test_the_layer_sends_little_back(drsolve, library, field, layer, most):
    _, open_space = shot(drsolve, library, {"grid.size": "81 81", "parameters.layer": 0}, field)
    small = {"grid.size": f"{21 + 2 * layer} {21 + 2 * layer}", "parameters.layer": layer}
    assert misfit(shot(drsolve, library, small, field)[1], open_space) < most


@pytest.mark.parametrize("library", ["acoustic", "tti", "elastic"])
def test_noise_dies_away_in_a_thin_layer_under_a_free_surface(drsolve, library):
    media = {
        "acoustic": {"parameters.frequency": 0.002, "source.shot.value": "ricker(t - 4, 0.3)"},
        "tti": {
            "field.epsilon.initial": 0.1,
            "field.delta.initial": "0.1 * random(2)",
            "field.tilt.initial": "random(3)",
        },
        "elastic": {"field.vs.initial": "where(j < 4, 0, 0.4)", "field.rho.initial": "1 + random(2)"},
    }
    small = {"grid.size": "17 17", "parameters.layer": 4, "parameters.free_surface": 1, "time.end": 800}
    small |= {"source.shot.at": "1 0", "receivers.line.at": "2 -3", "field.vp.initial": "0.9 - 0.2 * random(1)"}
    early, *_, late = np.array_split(abs(shot(drsolve, library, small | media[library])[1]), 4)
    assert late.max() < (0.25 if library == "tti" else 0.02) * early.max()


@pytest.mark.parametrize("flat", "xy")
@pytest.mark.parametrize("library", FIELDS)
def test_a_plane_in_3d_is_the_2d_run(drsolve, library, flat):
    def placed(level, depth):
        return f"0 {level} {depth}" if flat == "x" else f"{level} 0 {depth}"

    both = {"time.dt": 0.3, "time.end": 30, "parameters.layer": 4, "parameters.free_surface": int(library != "maxwell")}
    both |= {"source.shot.interpolation": "linear", "receivers.line.interpolation": "linear"}
    both |= {"field.epsilon.initial": 0.2, "field.tilt.initial": 0.5} if library == "tti" else {}
    plane = {"grid.size": "17 15", "source.shot.at": "-2 -6.7", "receivers.line.at": "3 -5"}
    solid = {"source.shot.at": placed(-2, -6.7), "receivers.line.at": placed(3, -5)}
    solid |= {"grid.size": "1 17 15" if flat == "x" else "17 1 15", "grid.periodic": flat}
    solid |= {"field.azimuth.initial": "pi / 2"} if library == "tti" and flat == "x" else {}
    field = FIELDS[library].replace("x", "y" if flat == "x" else "x")
    assert misfit(shot(drsolve, library, both | solid, field)[1], shot(drsolve, library, both | plane)[1]) < 1e-10


def test_rayleigh_waves_run_along_the_free_surface(drsolve):
    surface = {"grid.size": "141 36", "grid.origin": 0, "parameters.free_surface": 1, "parameters.frequency": 1 / 28}
    surface |= {"source.shot.at": "14 0", "receivers.line.from": "76 0", "receivers.line.to": "126 0", "time.end": 280}
    first, _, last = arrivals(*shot(drsolve, "elastic", surface, "vy"))
    assert 50 / (last - first) == pytest.approx(np.sqrt((2 - 2 / np.sqrt(3)) / 3), rel=0.015)


def test_elastic_waves_are_reciprocal_in_any_medium(drsolve):
    medium = {"field.vs.initial": "where(i < 15, 0, 0.3 + 0.2 * random(1))", "field.rho.initial": "1 + random(2)"}
    medium |= {"parameters.free_surface": 1, "time.end": 50}

    def response(force, here, velocity, there):
        points = {"source.shot.at": here, "source.shot.field": f"v{force}", "receivers.line.at": there}
        points["source.shot.value"] = f"injection{force} * ricker(t - 19, frequency)"
        return shot(drsolve, "elastic", medium | points, f"v{velocity}")[1]

    assert misfit(response("x", "3.3 -20", "y", "-2 -12.6"), response("y", "-2 -12.6", "x", "3.3 -20")) < 1e-4


def test_tti_is_acoustic_without_anisotropy_and_faster_across_its_axis(drsolve):
    bare = {"parameters.layer": 0, "time.end": 40, "field.tilt.initial": 0.4}
    found = shot(drsolve, "tti", bare)[1]
    del bare["field.tilt.initial"]
    assert misfit(found, shot(drsolve, "acoustic", bare)[1]) < 1e-10

    medium = {"field.epsilon.initial": 0.22, "field.delta.initial": 0.22, "field.tilt.initial": "atan2(3, 4)"}
    medium |= {"grid.size": "71 71", "parameters.layer": 0, "time.end": 58, "source.shot.at": "0 0"}
    line = {"receivers.line.from": "12 16", "receivers.line.to": "16 -12"}
    along, _, across = arrivals(*shot(drsolve, "tti", medium | line)) - 1.2 * 16
    assert [20 / along, 20 / across] == pytest.approx([1, 1.2], rel=0.015)


def test_a_mode_of_a_lossy_metal_box_has_its_frequency_and_decay(drsolve):
    box = {"grid.size": "20 16", "grid.origin": 0, "parameters.layer": 0, "time.end": 200, "source.shot.value": 0}
    box |= {"field.Ez.initial": "sin(pi * x / 20) * sin(pi * y / 16)", "source.shot.at": "3 3"}
    box |= {"field.permittivity.initial": 4, "field.conductivity.initial": 0.04, "receivers.line.at": "10 8"}
    time, traces = shot(drsolve, "maxwell", box, "Ez")
    trace = traces[:, 0]
    weights = np.linalg.lstsq(np.stack([trace[1:-1], trace[:-2]], axis=1), trace[2:], rcond=None)[0]
    rate = np.log(np.roots([1, *-weights])[0]) / time[1]
    assert -rate.real == pytest.approx(0.04 / 4 / 2, rel=1e-3)
    assert abs(rate) == pytest.approx(np.pi * np.hypot(1 / 20, 1 / 16) / 2, rel=2e-3)


@pytest.mark.parametrize(("size", "periodic", "tau"), [("2 6", "x", 0.7), ("2 6", "x", 2), ("2 1 6", "x y", 1.3)])
def test_flow_between_two_faces_is_a_parabola_at_any_viscosity(drsolve, size, periodic, tau):
    text = f"""
        include = d3q19
        [grid]
        size = {size}
        periodic = {periodic}
        [time]
        steps = 1200
        [parameters]
        tau = {tau}
        force_x = 1e-6
        [output]
        file = u.h5
        fields = ux
    """
    found = drsolve.run(text, overrides=INTERPRETED).fields("u.h5")["ux"][..., 0].ravel()
    height = np.arange(6) + 0.5
    assert found == pytest.approx(1e-6 * height * (6 - height) / (2 * (tau - 0.5) / 3), rel=1e-7)


@pytest.mark.parametrize("name", ["lbm", "elastic4_cpml", "tti_sponge"])
def test_a_short_benchmark_plans_the_kernels_of_the_long_one(drsolve, name):
    (drsolve.folder / "node.ini").write_text("[cluster]\nnodes = 1\nhost_memory = 256 GB\n")
    split = {"overrides": {"machine.strategy": "split"}, "report": False}  # whose plan lists each kernel's work
    long, short = (
        np.array(re.findall(r"(\d+) bytes and (\d+) operations", plan.output), int)
        for plan in (
            drsolve.run(RUN_FILES / f"{name}{ending}.ini", "--plan", "--cluster", "node.ini", **split)
            for ending in ("", "_short")
        )
    )
    assert short[:, 0].tolist() == long[:, 0].tolist()
    assert (short[:, 1] <= 1.03 * long[:, 1]).all()


@pytest.mark.parametrize("name", ["lbm", "elastic4_cpml", "tti_sponge"])
def test_a_short_benchmark_gives_the_fields_of_the_long_one(drsolve, name):
    small = INTERPRETED | {"grid.size": "9 10 11", "grid.precision": "double", "time.steps": 8, "output.file": "end.h5"}
    if name == "lbm":
        long = {"output.fields": "u", "equations.u": "mx / m0"}
        short = {"output.fields": "u", "equations.u": "ux"}
    elif name == "tti_sponge":
        long = short = {"output.fields": "p r"}
    else:
        long = {"output.fields": "vx vy vz sxx syy szz sxy sxz syz", "parameters.layer": 3}
        short = long | {"equations._layer_gain{a}(up)": "_layer_decay{a}(up) - 1"}
        short["equations._layer_decay{a}(up)"] = (
            "1 / (1 + 0.2 * (max(0, layer - cell_{a} - up, cell_{a} + up - (n{a} - 1 - layer)) / layer)^2)"
        )
    expected = drsolve.run(RUN_FILES / f"{name}.ini", overrides=small | long).fields("end.h5")
    found = drsolve.run(RUN_FILES / f"{name}_short.ini", overrides=small | short).fields("end.h5")
    for field, values in expected.items():
        assert abs(found[field] - values).max() < 1e-12 * abs(values).max()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("[field v]\ninitial = 2", "nothing reads the field 'v'"),
        ("[field epsilom]\ninitial = 0.1", "did you mean 'epsilon'"),
        ("[field rho]\ninitial = 1000", "nothing reads the field 'rho'"),
        ("layer = 45", "'layers_leave_cells_between_them_along_x' is not met"),
        ("layer_y_low = -5", "'layers_are_not_negative_along_y' is not met"),
        ("order = 2", None),
        ("order = 2\ntilted_order = 4", "'tilted_order_is_at_most_order' is not met"),
        ("reflection = 5", "'reflection_lies_between_0_and_1' is not met"),
        ("free_surface = 1\n[grid]\nperiodic = y", "'free_surface_is_on_no_periodic_axis' is not met"),
        ("[field slowness]\ninitial = 2\n[field vp]\ninitial = 1 / slowness", None),
    ],
)
def test_what_the_library_would_ignore_or_cannot_do_is_refused(drsolve, keys, message):
    text = f"include = tti\n[grid]\nsize = 90 90\n[time]\nsteps = 1\n[parameters]\nfastest = 1\n{keys}"
    result = drsolve.run(text, overrides=INTERPRETED, status=2 if message else 0)
    assert message in result.stderr if message else result.stderr == ""


def test_each_name_in_the_library_is_in_the_manual_or_internal():
    manual = (ROOT / "docs/library.md").read_text()
    for path in (ROOT / "config/library").iterdir():
        text = re.sub(r"(?s)\[require\].*?\n\n|\[time\].*?\n\n|;[^\n]*", "", path.read_text())
        for index, value in {"{a}": "x", "{b}": "x", "{a,b}": "xy", "{turn}": "1", "{q}": "0"}.items():
            text = text.replace(index, value)
        names = " ".join(re.findall(r"(?m)^\[field ([\w ]*)\]", text)).split()
        names += re.findall(r"(?m)^(\w+)(?:\(.*?\))? =", re.sub(r"(?s)\[field.*?\n\n|^\s*include.*?\n", "", text))
        assert len(names) > 5
        assert [name for name in names if name[0] != "_" and f"`{name}`" not in manual] == []


def test_names_of_the_user_leave_the_library_as_it_is(drsolve):
    text = "include = acoustic\n[grid]\nsize = 9 8\n[time]\nsteps = 3\n[parameters]\nfastest = 1\nlayer = 3\n"
    text += "[field p]\ninitial = random(1)\n[output]\nfile = p.h5\n"
    own = "[indices]\na = axes\ntop = 0:2\nfirst = y\n[equations]\nflux(m, n, o, w) = 0\n"
    expected = drsolve.run(text, overrides=INTERPRETED).fields("p.h5")
    result = drsolve.run(text + own, overrides=INTERPRETED)
    assert_same_bits(result.fields("p.h5"), expected)
    assert "nothing uses 'flux'" in result.stderr


@pytest.mark.parametrize(
    ("library", "keys", "message"),
    [
        ("d3q19", "[equations]\n_weight(n) = 1", "'_weight' is already defined at library/d3q19.ini"),
        ("d3q19", "[equations]\n_g3 = 1", "'_g3' is already defined at library/d3q19.ini"),
        ("elastic", "fastest = 1\n[field _buoyancyx]", "'_buoyancyx' is already defined at library/elastic.ini"),
        ("d3q19", "[indices]\nq = 0:5", "the index 'q' is already defined at library/d3q19.ini"),
        ("acoustic", "fastest = 1\ncell_x = 10", "'cell_x' is a built-in name, which library/waves.ini"),
        ("acoustic", "fastest = 1\n[monitor]\nevery = 1\ncell_y = t", "'cell_y' is a built-in name"),
        ("d3q19", "shift_x(e, n) = e", "'shift_x' is a built-in name, which library/d3q19.ini"),
        ("d3q19", "cx = 10", "it is defined here"),
        ("acoustic", "", "unknown name 'fastest'; give it in your [parameters]"),
        ("d3q19", "nu = 0.01", "'nu_follows_from_tau' is not met"),
        ("d3q19", "tau = 0.4", "'tau_is_above_one_half' is not met"),
    ],
)
def test_a_parameter_that_is_missing_or_would_mislead_is_refused(drsolve, library, keys, message):
    text = f"include = {library}\n[grid]\nsize = 50 50\n[time]\nsteps = 1\n[parameters]\n{keys}"
    assert message in drsolve.run(text, overrides=INTERPRETED, status=2).stderr


def test_tti_takes_no_step_where_it_has_no_bounded_solution(drsolve):
    text = "include = tti\n[grid]\nsize = 90 90\n[time]\nsteps = 9\n[parameters]\nfastest = 1\n"
    text += "[field epsilon]\ninitial = 0.1\n[field delta]\ninitial = 0.1 + 0.02 * (i > 49)"
    said = drsolve.run(text, overrides=INTERPRETED, status=3).stderr
    assert "at cell (50, 0)\n    initial = where(delta > epsilon" in said

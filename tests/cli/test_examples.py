"""The run files in config/, at small sizes, against what is known of each problem."""

import itertools
import re

import numpy as np
import pytest
import tifffile
from scipy.spatial.distance import pdist

from harness import ROOT, assert_same_bits

CONFIG = ROOT / "config"


@pytest.fixture
def example(drsolve):
    def run(name, overrides, *arguments, **options):
        machine = {"machine.backend": "cpu", "machine.threads": 1}
        result = drsolve.run(CONFIG / f"{name}.ini", *arguments, overrides=machine | overrides, **options)
        assert "unstable" not in result.stderr
        assert list((drsolve.folder / name).glob("*.png"))
        return result

    return run


def ricker(time, frequency):
    a = (np.pi * frequency * time) ** 2
    return (1 - 2 * a) * np.exp(-a)


def receivers(result, path):
    return (result.dataset(path, name) for name in ("time", "points", "traces"))


def test_every_example_is_tested():
    tested = {name.split("_")[1] for name in globals() if name.startswith("test_")}
    assert set() < {path.stem for path in CONFIG.glob("*.ini")} <= tested


def test_heat_converges_to_the_closed_form(example):
    errors = []
    for cells in (10, 20):
        result = example("heat", {"grid.size": f"{cells} {cells} {cells}", "machine.backend": "reference"})
        table = result.table("heat/monitor.csv")
        wave = np.sin(np.pi * (np.arange(cells) + 0.5) / cells)
        exact = np.einsum("i,j,k", wave, wave, wave) * np.exp(-0.3 * np.pi**2 * 0.25)
        errors.append(abs(result.fields(f"heat/u_{table['step'][-1]:08.0f}.h5")["u"] - exact).max())
        assert table["error"][-1] == pytest.approx(errors[-1], rel=1e-9)
    assert errors[1] < 1e-3
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.05)


def test_migration_finds_the_flat_reflector(example):
    overrides = {"grid.size": "44 64", "parameters.sponge": 100, "parameters.frequency": 25}
    fields = example("migration", overrides | {"machine.backend": "reference"}).fields("migration/image.h5")
    image, v = fields["image"][28:48, 22], fields["v"][28:49, 22]
    assert abs(image.argmax() - (np.flatnonzero(np.diff(v))[-1] + 0.5)) < 1


def test_composite_reaches_the_layered_solution(example):
    u = example("composite", {"grid.size": "17 4 5"}).fields("composite/u.h5")["u"]
    layered = np.interp(np.linspace(0, 1, 17), [0, 0.5, 1], [1, 1 / 6, 0])
    assert abs(u - layered).max() < 1e-7


def test_composite_weights_are_those_of_trilinear_elements(example, tmp_path):
    corners = np.array(list(itertools.product((0, 1), repeat=3)))
    stiffness = np.zeros((8, 8))
    for gauss_point in 0.5 + (corners - 0.5) / np.sqrt(3):
        factors = np.where(corners, gauss_point, 1 - gauss_point)
        gradients = factors.prod(axis=1, keepdims=True) / factors * (2 * corners - 1)
        stiffness += gradients @ gradients.T / 8

    random = np.random.default_rng(2)
    material, u = random.integers(0, 2, (5, 4, 6), "u1"), random.random((5, 4, 6))
    load = np.zeros_like(u)
    for voxel in np.ndindex(5, 4, 5):
        nodes = tuple(((voxel + corners) % u.shape).T)
        load[nodes] += [1, 5][material[voxel]] * stiffness @ u[nodes]

    np.save(tmp_path / "material.npy", material)
    np.save(tmp_path / "u.npy", u)
    inputs = {f"field.{name}.file": tmp_path / f"{name}.npy" for name in ("material", "u")}
    one_step = {"grid.size": "6 4 5", "time.steps": 1, "machine.backend": "reference"}
    found = example("composite", inputs | one_step, status=4).fields("composite/u.h5")["u"]
    assert abs(found - (u - 0.4 / 5 * load))[:, :, 1:-1].max() < 1e-14


def test_acoustic_matches_the_greens_function_of_a_half_space(example, tmp_path):
    np.save(tmp_path / "water.npy", np.uint16([1500]))
    overrides = {"grid.size": "91 31 31", "field.vp.file": tmp_path / "water.npy", "parameters.fastest": 2000}
    time, points, traces = receivers(example("acoustic", overrides | {"time.end": 0.75}), "acoustic/streamer.h5")

    def arrival(depth):
        distance = np.linalg.norm(points - [0, 0, depth], axis=1)
        return ricker(time[:, None] - 0.1 - distance / 1500, 12) / (4 * np.pi * distance)

    exact = arrival(-100) - arrival(100)
    misfit = abs(traces - exact) / abs(exact).max(axis=0)
    assert misfit.max() < 0.02
    assert misfit[time > 0.4].max() < 0.001  # what the layer sends back


def test_acoustic_model_lies_under_the_sea_surface(example):
    overrides = {
        "grid.size": "61 10 81",
        "parameters.layer_y": 0,
        "time.steps": 0,
        "output.file": "v.h5",
        "output.fields": "vp",
    }
    found = example("acoustic", overrides | {"machine.backend": "reference"}).fields("v.h5")["vp"]
    section = np.load(CONFIG / "inputs/velocity.npy")[-81:, :, 70:131]
    assert_same_bits(found, np.repeat(section, 10, axis=1).astype("f4"))


def test_elastic_waves_arrive_at_the_p_and_s_times(example):
    result = example("elastic", {"grid.size": "321 321", "time.end": 0.42})
    for line, speed in {"along": 3000, "across": 1700}.items():
        time, points, traces = receivers(result, f"elastic/{line}.h5")
        # In 2D the wavelet's phase turns, but its energy stays centred on the arrival.
        for distance, trace in zip(np.linalg.norm(points, axis=1), traces.T, strict=True):
            energy = trace**2 * (abs(time - time[abs(trace).argmax()]) < 0.05)
            assert np.average(time, weights=energy) - 0.06 == pytest.approx(distance / speed, abs=0.001)


def test_cavity_rings_at_its_lowest_mode(example):
    time, _, traces = receivers(example("cavity", {"grid.size": "24 18 12"}), "cavity/probe.h5")
    padded = 1 << 18
    spectrum = abs(np.fft.rfft(traces[:, 0] * np.hanning(len(time)), padded))
    frequencies = np.fft.rfftfreq(padded, time[1])
    assert frequencies[spectrum[frequencies < 1].argmax()] == pytest.approx(np.hypot(1, 1 / 0.75) / 2, rel=0.001)


def test_dendrite_is_cubic_and_conserves_enthalpy(example):
    small = {"grid.size": "41 41 41", "grid.precision": "double", "parameters.whole": 1, "time.end": 12}
    smooth = example("dendrite", small | {"parameters.noise": 0}).fields("dendrite/fields.h5")["phi"]
    for image in (smooth[::-1], smooth[:, ::-1], smooth[:, :, ::-1], smooth.swapaxes(0, 1), smooth.swapaxes(1, 2)):
        assert abs(image - smooth).max() < 1e-10

    def radius(line, spacing):
        return np.interp(0, line[:19:-1], np.arange(20, -1, -1)) * spacing

    assert radius(smooth[20, 20], 1) > 1.1 * radius(np.einsum("iii->i", smooth), np.sqrt(3))

    result = example("dendrite", small)
    noisy = result.fields("dendrite/fields.h5")["phi"]
    assert 0.01 < abs(noisy - noisy[::-1]).max() < 1
    table = result.table("dendrite/monitor.csv")
    assert table["solid"][-1] > 3 * table["solid"][0]
    assert np.ptp(table["enthalpy"]) < 1e-13


def test_spinodal_gives_the_published_free_energy(example):
    result = example("spinodal", {"time.end": 20, "spectrum.every": 1000})
    table = result.table("spinodal/monitor.csv")
    assert table["time"].tolist() == [0, 10, 20]
    assert table["F"] == pytest.approx([319.0994, 297.7574, 209.2196], abs=1e-4)
    assert np.ptp(table["mass"]) < 1e-13
    # While they are small, waves about c = 0.5 grow at the rate 5 k^2 (0.8 - 2 k^2).
    k = result.dataset("spinodal/structure_00001000.h5", "k")
    first, second = (result.fields(f"spinodal/structure_{step:08}.h5")["c"] for step in (0, 1000))
    assert second[0] == pytest.approx(table["mass"][0] ** 2, rel=1e-12)
    assert np.log(second / first)[:21] / 2 == pytest.approx((5 * k**2 * (0.8 - 2 * k**2))[:21], abs=0.015)


def test_drmsd_is_that_of_scipy(example):
    squares = example("drmsd", {}).fields("drmsd/square.h5")["square"].ravel()
    frames = np.stack([np.load(CONFIG / f"inputs/chain_{axis}.npy") for axis in "xyz"], -1)
    distances = np.array([pdist(frame) for frame in frames])
    assert np.sqrt(squares) == pytest.approx(np.sqrt(((distances - distances[0]) ** 2).mean(1)), rel=1e-5)


def tortuosity_by_conjugate_gradients(pore):
    held = np.zeros(pore.shape)
    held[[0, -1]] = 2 * pore[[0, -1]]

    def outflow(c):
        total = held * c
        for axis in range(3):
            ends = [(int(axis == other),) * 2 for other in range(3)]
            is_open = np.delete(pore, 0, axis) & np.delete(pore, -1, axis)
            total -= np.diff(np.pad(is_open * np.diff(c, axis=axis), ends), axis=axis)
        return total

    c, residual = np.zeros(pore.shape), np.zeros(pore.shape)
    residual[-1] = held[-1]
    direction = residual
    while (size := (residual**2).sum()) > 1e-18:
        change = outflow(direction)
        length = size / (direction * change).sum()
        c, residual = c + length * direction, residual - length * change
        direction = residual + (residual**2).sum() / size * direction
    return pore.mean() * pore[0].size / (len(pore) * (held[0] * c[0]).sum())


def test_tortuosity_matches_a_direct_solution(example):
    cropped = {"grid.size": "30 26 28", "field.label.offset": "0 0 0"}
    table = example("tortuosity", cropped, ranks=2).table("tortuosity/monitor.csv")
    pore = tifffile.imread(CONFIG / "inputs/grains.tif")[:28, :26, :30] == 0
    assert table["porosity"][-1] == pore.mean()
    assert table["tau"][-1] == pytest.approx(tortuosity_by_conjugate_gradients(pore), rel=1e-3)


def pores(kind):
    pore = np.zeros((24, 9, 8), bool)
    if kind == "dead end":
        pore[:15, 4, 4] = True
    elif kind == "cut":
        pore = np.random.default_rng(3).random(pore.shape) < 0.7
        pore[12] = False
    elif kind == "thread":
        pore[:, 4, 4] = True
    return pore


@pytest.mark.parametrize("kind", ["dead end", "cut", "solid", "thread"])
def test_tortuosity_says_early_whether_anything_percolates(example, tmp_path, kind):
    np.save(tmp_path / "image.npy", np.uint8(~pores(kind)))
    image = {"grid.size": "8 9 24", "field.label.file": tmp_path / "image.npy", "machine.backend": "reference"}
    result = example("tortuosity", image)
    table = result.table("tortuosity/monitor.csv")
    assert table["step"][-1] <= 1000
    assert f"percolates = {int(kind == 'thread')}" in result.output
    assert table["tau"][-1] == pytest.approx(1 if kind == "thread" else np.inf)


@pytest.mark.parametrize(("interpolation", "tolerance"), [("sinc", 0.01), ("linear", 0.1)])
def test_acoustic_shot_just_under_the_surface_has_its_true_strength(example, tmp_path, interpolation, tolerance):
    np.save(tmp_path / "water.npy", np.uint16([1500]))
    overrides = {"grid.size": "31 31 31", "field.vp.file": tmp_path / "water.npy", "parameters.fastest": 2000}
    overrides |= {"source.shot.at": "0 0 -2.5", "source.shot.interpolation": interpolation, "time.end": 0.3}
    result = example("acoustic", overrides | {"receivers.streamer.at": "0 0 -150"})
    time, _, traces = receivers(result, "acoustic/streamer.h5")
    shot, image = (ricker(time - 0.1 - distance / 1500, 12) / (4 * np.pi * distance) for distance in (147.5, 152.5))
    assert traces[:, 0] @ (shot - image) == pytest.approx((shot - image) @ (shot - image), rel=tolerance)


def test_earthquake_matches_the_closed_form_and_nothing_comes_back(example):
    small = {"grid.size": "49 41 41", "parameters.frequency": 3, "time.end": 1.5, "receivers.v{a}.count": 3}
    result = example(
        "earthquake", small | {"receivers.v{a}.from": "-1200 600 -800", "receivers.v{a}.to": "1200 600 -800"}
    )
    time, points, _ = receivers(result, "earthquake/vx.h5")
    found = np.stack([result.dataset(f"earthquake/v{axis}.h5", "traces") for axis in "xyz"], axis=-1)
    moment, vp, vs = 1e15 * np.array([[0, 0.6, 0.8], [0.6, 0, 0], [0.8, 0, 0]]), 6000, 6000 / np.sqrt(3)

    def rate(delay):
        return ricker(time[:, None] - 0.4 - delay, 3)

    def change(delay):
        return (rate(delay - 1e-6) - rate(delay + 1e-6)) / 2e-6

    for point, traces in zip(points, found.swapaxes(0, 1), strict=True):
        r = np.linalg.norm(point)
        # The near, middle and far fields of a tensor without trace.
        radial, pull = point * (point @ moment @ point) / r**3, moment @ point / r
        delays = r / vp + (np.arange(200) + 0.5) / 200 * (r / vs - r / vp)
        near = (delays * rate(delays)).mean(axis=1, keepdims=True) * (r / vs - r / vp)
        exact = (15 * radial - 6 * pull) * near / r**4
        exact += (6 * radial - 2 * pull) * rate(r / vp) / (vp * r) ** 2 + radial * change(r / vp) / (vp**3 * r)
        exact -= (6 * radial - 3 * pull) * rate(r / vs) / (vs * r) ** 2 + (radial - pull) * change(r / vs) / (vs**3 * r)
        misfit = abs(traces * 4 * np.pi * 2700 - exact) / abs(exact).max()
        assert misfit.max() < 0.02
        assert misfit[time > 0.75 + r / vs].max() < 0.001  # what the layer sends back


def test_permeability_of_a_slit(example, tmp_path):
    np.save(tmp_path / "slit.npy", np.uint8(np.indices((2, 2, 21))[2] == 0))
    slit = {"field.solid.file": tmp_path / "slit.npy", "machine.backend": "reference"}
    table = example("permeability", slit).table("permeability/monitor.csv")
    assert table["porosity"][-1] == pytest.approx(20 / 21)
    assert table["permeability"][-1] == pytest.approx((20**2 / 12 + 1 / 24) * 20 / 21, rel=1e-5)


def test_permeability_of_grains_does_not_depend_on_the_viscosity(example):
    cropped = {"grid.size": "16 14 12", "field.solid.offset": "-8 -8 -8", "machine.backend": "reference"}
    thin, thick = (
        example("permeability", cropped | {"parameters.tau": tau}, "--fresh").table("permeability/monitor.csv")
        for tau in (1, 1.7)
    )
    assert 0.01 < thin["permeability"][-1] == pytest.approx(thick["permeability"][-1], rel=1e-4)


def test_dipole_radiates_the_power_of_the_closed_form(example):
    small = {"grid.size": "29 29 29", "parameters.layer": 6, "parameters.box": 12, "parameters.count": 2}
    table = example("dipole", small | {"machine.backend": "reference"}).table("dipole/power.csv")
    assert [table["power0"][-1], table["power1"][-1]] == pytest.approx(
        np.pi * np.array([1 / 60, 1 / 20]) ** 2 / 3, rel=0.015
    )


def test_dipole_at_full_size_takes_little_more_than_its_six_fields(drsolve):
    (drsolve.folder / "node.ini").write_text("[cluster]\nnodes = 1\nhost_memory = 256 GB\n")
    full = {"grid.size": "512x512x512", "parameters.box": 200, "parameters.count": 100}
    plan = drsolve.run(CONFIG / "dipole.ini", "--plan", "--cluster", "node.ini", overrides=full, report=False)
    assert float(re.search(r"memory: +([\d.]+) GB of", plan.output)[1]) * 1e9 < 1.5 * 6 * 4 * 512**3


# The mean kinetic energy and enstrophy of the vortex at t = 1, from an incompressible pseudo-spectral run.
VORTEX_KINETIC, VORTEX_ENSTROPHY = 0.124515, 0.41502


def test_compressible_vortex_follows_the_spectral_run(example):
    table = example("compressible", {"grid.size": "24 24 24", "time.end": 1}).table("compressible/monitor.csv")
    assert table["time"][-1] == 1
    assert np.diff(table["time"])[:-1] == pytest.approx(10 * 0.5 * (2 * np.pi / 24) / table["fastest"][:-2], rel=1e-12)
    assert table["fastest"][0] == pytest.approx(11, rel=0.001)
    assert table["kinetic"][-1] == pytest.approx(VORTEX_KINETIC, abs=5e-5)
    assert table["enstrophy"][-1] == pytest.approx(VORTEX_ENSTROPHY, rel=0.002)
    assert np.ptp(table["mass"]) < 1e-13


def test_incompressible_vortex_converges_to_the_spectral_run(example):
    errors = []
    for cells in (16, 32):
        overrides = {"grid.size": f"{cells} {cells} {cells}", "time.end": 1}
        result = example("incompressible", overrides)
        table = result.table("incompressible/monitor.csv")
        first, last = (sum(result.fields(f"incompressible/energy_{step:08}.h5").values()) / 2 for step in (0, cells))
        assert first == pytest.approx(np.eye(len(first))[2] / 8, abs=1e-15)
        assert last.sum() == pytest.approx(table["kinetic"][-1], rel=1e-12) and last[2] > last[3] > 1e-3
        assert table["divergence"].max() < 1e-6
        assert table["kinetic"][-1] == pytest.approx(VORTEX_KINETIC, abs=5e-5)
        errors.append(VORTEX_ENSTROPHY - table["enstrophy"][-1])
    assert errors[1] < 0.01 * VORTEX_ENSTROPHY
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.1)


def test_slab_converges_to_the_series(example):
    roots = np.pi * np.arange(6) + 1
    for _ in range(200):  # of root * tan(root) = 2
        roots = np.pi * np.arange(6) + np.arctan(2 / roots)
    errors = []
    for cells in (10, 20):
        found = example("slab", {"grid.size": f"{cells} 2", "machine.backend": "reference"}).fields("slab/T.h5")["T"]
        modes = np.cos(np.outer((np.arange(cells) + 0.5) / cells, roots)) * np.exp(-0.3 * roots**2)
        errors.append(abs(found - 20 - 80 * modes @ (4 * np.sin(roots) / (2 * roots + np.sin(2 * roots)))).max())
    assert errors[1] < 0.02
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.1)

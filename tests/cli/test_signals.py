"""Sources whose points each read a trace of their own."""

import h5py
import numpy as np
import pytest
import segyio
from numpy.testing import assert_allclose

from harness import assert_same_bits

SUMS = """[machine]\nbackend = reference\n[grid]\nsize = 6 5 4\n[time]\nsteps = 12\ndt = 0.001\n[output]\nfile = o.h5
[field u]\n[equations]\nu' = u\n[source s]\nfield = u\nsignal = in.h5\nvalue = signal + signal^2\n"""
CELLS = np.array([[1, 2, 3], [5, 0, 0], [1, 2, 3], [0, 4, 2]])
TIMES = 0.002 + 0.0025 * np.arange(4)
TRACES = np.arange(16, dtype="f4").reshape(4, 4) ** 2 - 20


def write_hdf5(path, **changes):
    with h5py.File(path, "w") as file:
        for name, values in ({"traces": TRACES, "time": TIMES, "points": CELLS} | changes).items():
            if values is not None:
                file[name] = values


def write_segy(path, code=5, interval=2500, **changes):
    spec = segyio.spec()
    spec.format, spec.samples, spec.tracecount = code, range(len(TIMES)), len(CELLS)
    with segyio.create(str(path), spec) as file:
        file.bin[segyio.su.hdt] = interval
        for n, (x, y, z) in enumerate(CELLS):
            file.trace[n] = TRACES[:, n].copy()
            header = {"gx": 100 * x, "gy": 100 * y, "scalco": -100, "gelev": -z, "delrt": 2} | changes
            file.header[n] = {getattr(segyio.su, name): value for name, value in header.items()}


def expected_sums(cells=CELLS):
    u = np.zeros((4, 5, 6))
    for (x, y, z), trace in zip(cells, TRACES.T, strict=True):
        signal = np.interp(0.001 * np.arange(12), TIMES, trace, left=0, right=0)
        u[z, y, x] += (signal + signal**2).sum()
    return u


@pytest.mark.parametrize("kind", ["hdf5", "ieee", "ibm"])
def test_each_point_reads_its_trace_at_the_position_in_the_file(drsolve, kind):
    name = "in.h5" if kind == "hdf5" else "in.SGY"
    write_hdf5(drsolve.folder / name) if kind == "hdf5" else write_segy(
        drsolve.folder / name, 1 if kind == "ibm" else 5
    )
    assert_allclose(drsolve.run(SUMS, overrides={"source.s.signal": name}).fields("o.h5")["u"], expected_sums(), 1e-13)


def test_typed_positions_replace_those_of_the_file(drsolve):
    write_hdf5(drsolve.folder / "in.h5", points=CELLS + 100)
    u = drsolve.run(SUMS + "from = 0 0 0\nto = 3 3 3\ncount = 4").fields("o.h5")["u"]
    assert_allclose(u, expected_sums([(n, n, n) for n in range(4)]), 1e-13)


def test_a_dead_trace_is_silent(drsolve):
    write_segy(drsolve.folder / "in.sgy", trid=2)
    assert not drsolve.run(SUMS, overrides={"source.s.signal": "in.sgy"}).fields("o.h5")["u"].any()


@pytest.mark.parametrize(
    ("changes", "keys", "cause"),
    [
        ({}, "at = 1 1 1", "the points number 1 and this file's traces 4"),
        ({"points": None}, "", "has no /points: give the positions"),
        ({"points": CELLS[:, :2]}, "", "a column for each axis"),
        ({"points": CELLS + 1}, "", "point 1 is outside the grid"),
        ({"time": None}, "", "needs /traces"),
        ({"time": TIMES[:3]}, "", "must have the shape"),
        ({"time": TIMES[::-1]}, "", "must increase"),
        ({"time": TIMES * 1000}, "", "never fires"),
        ({"traces": np.where(TRACES == 16, np.nan, TRACES)}, "", "sample 2 of trace 3 is not finite"),
        ({"traces": TRACES[:0], "time": TIMES[:0]}, "", "no samples"),
    ],
)
def test_a_bad_hdf5_file_is_refused_with_its_cause(drsolve, changes, keys, cause):
    write_hdf5(drsolve.folder / "in.h5", **changes)
    assert cause in drsolve.run(SUMS + keys, status=2).stderr


@pytest.mark.parametrize(
    ("changes", "lost", "cause"),
    [
        ({}, 3, "cut short"),
        ({"interval": 0}, 0, "no sample interval"),
        ({"dt": 4000}, 0, "but 4000 in the first trace's"),
        ({"gx": 0, "gy": 0, "gelev": 0}, 0, "no receiver's position"),
        ({"counit": 3}, 0, "angles"),
    ],
)
def test_a_bad_segy_file_is_refused_with_its_cause(drsolve, changes, lost, cause):
    path = drsolve.folder / "in.sgy"
    write_segy(path, **changes)
    path.write_bytes(path.read_bytes()[: -lost or None])
    assert cause in drsolve.run(SUMS, overrides={"source.s.signal": path.name}, status=2).stderr


def test_a_run_with_other_traces_does_not_resume(drsolve):
    text = SUMS + "[checkpoint]\nfile = c.h5"
    write_hdf5(drsolve.folder / "in.h5")
    drsolve.run(text, overrides={"time.steps": 5})
    assert_allclose(drsolve.run(text).fields("o.h5")["u"], expected_sums(), 1e-13)
    write_hdf5(drsolve.folder / "in.h5", traces=TRACES + 1)
    assert "source.s.points and signal" in drsolve.run(text, overrides={"time.steps": 20}, status=2).stderr


WAVE = """[grid]\nsize = 40 20 36\nprecision = single\nperiodic = y\n[time]\nsteps = 7\ndt = 0.3\n[output]\nfile = o.h5
[field c]\ninitial = 1 + random(1)\n[field mask]\ninitial = random(2) < 0.8\n[field u]\nboundary = even\n[field old]
[equations]\nu' = 2 * u - old + 0.05 * c * laplace(u)\nold' = u
[source one]\nfield = u\nat = 3.5 4 30.5\nvalue = sin(t + x)
[source many]\nfield = u\nsignal = in.h5\nvalue = c * mask * signal
[receivers r]\nfield = u\nfrom = 0 0 0\nto = 39 19 35\ncount = 50\n"""


def compare_with_the_interpreter(drsolve, machine, **options):
    """The points are enough for a kernel of their own, which launches of one step use."""
    random = np.random.default_rng(1)
    points = random.uniform(0, [39, 20, 35], (700, 3))
    points[:300] = random.uniform([5, 6, 7], [6, 7, 8], (300, 3))  # more on a cell than a block has threads
    arrays = {"points": points[np.argsort(points[:, 0])], "traces": random.normal(size=(4, 700))}
    write_hdf5(drsolve.folder / "in.h5", time=[0.2, 0.5, 1.3, 1.6], **arrays)
    results = []
    for keys, more in (({"backend": "reference"}, {}), (machine, options)):
        overrides = {f"machine.{key}": value for key, value in keys.items()}
        result = drsolve.run(WAVE, *(["--emit", "code"] if keys is machine else []), overrides=overrides, **more)
        results.append(result.fields("o.h5") | {"r": result.dataset("r.h5", "traces")})
    assert_same_bits(results[1], results[0])
    assert list(drsolve.folder.glob("code/**/deposits"))


@pytest.mark.parametrize(
    ("machine", "ranks"),
    [
        ({"strategy": "split", "ranks": "2 1 1"}, 2),
        ({"strategy": "cache", "fused_steps": 2, "device_memory": "300 KB"}, 1),
    ],
)
def test_the_bits_are_the_interpreters_on_the_cpu(drsolve, machine, ranks):
    compare_with_the_interpreter(drsolve, {"backend": "cpu"} | machine, ranks=ranks)


@pytest.mark.parametrize("machine", [{"strategy": "split"}, {"strategy": "registers", "fused_steps": 2}])
def test_the_bits_are_the_interpreters_with_cuda(drsolve, shim, machine):
    compare_with_the_interpreter(drsolve, {"backend": "cuda"} | machine, shim=shim)


def test_a_crowd_of_sinc_points_adds_up_in_file_order(drsolve):
    """Enough for their list to be made in several pieces. Rounding shows any other order on a cell."""
    random = np.random.default_rng(1)
    points = random.uniform(0, [11, 9, 7], (5000, 3))
    write_hdf5(drsolve.folder / "in.h5", points=points, traces=random.normal(size=(4, len(points))))
    crowd = {"grid.size": "12 10 8", "grid.periodic": "x", "field.u.boundary": "even", "source.s.interpolation": "sinc"}
    crowd |= {"time.steps": 3, "grid.precision": "single"}
    expected = drsolve.run(SUMS, overrides=crowd).fields("o.h5")
    assert expected["u"].all()
    assert_same_bits(drsolve.run(SUMS, overrides=crowd | {"machine.backend": "cpu"}).fields("o.h5"), expected)


def test_a_crowd_of_sinc_receivers_reads_what_a_few_do(drsolve):
    """Enough for several threads to share them."""
    points = np.random.default_rng(1).uniform(0, [5, 4, 3], (1500, 3))
    text = SUMS.split("[source")[0] + "[receivers r]\nfield = u\npoints = p.csv\ninterpolation = sinc"
    noise = {"field.u.initial": "random(1)", "field.u.boundary": "even", "time.steps": 1}

    def traces(picked):
        np.savetxt(drsolve.folder / "p.csv", picked, delimiter=",")
        return drsolve.run(text, overrides=noise).dataset("r.h5", "traces")

    assert_same_bits(traces(points)[:, 4::5], traces(points[4::5]))


def test_receivers_find_their_cells_all_along_wide_rows(drsolve):
    """Probes are gathered in runs of 64 cells, which a receiver may straddle, and are numbered afterwards."""
    points = np.random.default_rng(1).uniform(0, [199, 4, 3], (900, 3))
    np.savetxt(drsolve.folder / "p.csv", points, delimiter=",")
    text = SUMS.split("[source")[0] + "[receivers r]\nfield = u\npoints = p.csv"
    ramp = {"grid.size": "200 5 4", "field.u.initial": "x + 1000 * y + 1e5 * z", "time.steps": 0}
    assert_allclose(drsolve.run(text, overrides=ramp).dataset("r.h5", "traces")[0], points @ [1, 1000, 1e5], 1e-13)

"""drsolve.open. tests/cli/test_python.py runs these."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from common import TEXT, history, noise, same, slope

import drsolve

U, C = noise(1), noise(2, 0.1)
SETTINGS = {
    "time.allow_unstable": True,
    "machine.backend": "reference",
    "monitor.file": "table.csv",
    "checkpoint.file": "state.h5",
    "output.all.file": "a [1]/u_{step}.h5",
    "output.all.every": 2,
    "output.all.fields": "u slope",
    "output.all.region": "1::2 : :",
}


@pytest.fixture
def states(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with drsolve.Run(text=TEXT, set=SETTINGS, fields={"u": U, "c": C}) as run:
        run.advance()
        return history(U, C, run["mask"][...])


def test_a_series_has_time_and_coordinates(states):
    Path("a [1]/u_00000002 (copy).h5").touch()
    series = drsolve.open("a [1]/u_{step}.h5")
    os.chdir("/")
    expected = states[::2, :, :, 1::2]
    assert series.u.dims == ("time", "z", "y", "x")
    assert (list(series.time), list(series.step)) == ([0, 0.5, 1, 1.5], [0, 2, 4, 6])
    assert [list(series[axis][:2]) for axis in "xyz"] == [[1.5, 2.5], [2, 2.5], [3, 3.5]]
    for key in [np.s_[1, 2, 3, 4], np.s_[::-1, 5], np.s_[[3, 0, 0], :, ::-2], np.s_[:, :, [4, 1]], np.s_[2:2], ...]:
        same(series.u[key].values, expected[key])
    same(series.slope.sel(time=1.0, z=3.5).values, slope(states[4])[1, :, 1::2])


def test_only_what_is_used_is_read(states, monkeypatch):
    sizes, read = [], h5py.Dataset.__getitem__

    def counted(dataset, key):
        values = read(dataset, key)
        sizes.extend([np.size(values)] * dataset.name.startswith("/fields"))
        return values

    monkeypatch.setattr(h5py.Dataset, "__getitem__", counted)
    series = drsolve.open("a [1]/u_{step}.h5")
    line = series.u.isel(time=slice(1, 3), z=0, y=0)
    assert sizes == []
    same(line.values, states[2:6:2, 0, 0, 1::2])
    assert sizes == [8, 8]


def test_checkpoints_traces_and_tables(states):
    state, traces, table = map(drsolve.open, [Path("state.h5"), "line.h5", "table.csv"])
    assert (state.u.dims, state.time, state.step) == (("z", "y", "x"), 1.5, 6)
    same(state.u.values, states[6])
    assert (traces.u.dims, list(traces.x), list(traces.z)) == (("time", "point"), [1, 1.5, 2], [3] * 3)
    same(traces.u.sel(time=slice(0.5, None)).values, states[2:, 0, 0, :3])
    assert (list(table.step), list(table.peak)) == ([0, 2, 4, 6], list(states[::2].max((1, 2, 3))))


def test_files_of_the_first_release_and_of_two_dimensions(tmp_path):
    old = Path(__file__).parents[1] / "formats/version_1"
    opened = [drsolve.open(path).load() for path in old.rglob("*.h5")]
    assert opened and all(dataset.data_vars for dataset in opened)
    text = (
        "[grid]\nsize = 3 2\n[time]\nsteps = 1\n[field u]\n[equations]\nu' = i + 10 * j\n[machine]\nbackend = reference"
    )
    with drsolve.Run(text=text, set={"output.all.file": tmp_path / "u.h5"}) as run:
        run.advance()
    flat = drsolve.open(tmp_path / "u.h5").u
    assert (flat.dims, flat.values.tolist()) == (("y", "x"), [[0, 1, 2], [10, 11, 12]])


def test_a_segy_gather(tmp_path):
    text = f"""[machine]\nbackend = reference\n[grid]\nsize = 5 4\n[time]\nsteps = 3\ndt = 0.002
[field u]\ninitial = random(1)\n[equations]\nu' = u + x
[receivers r]\nfield = u\nfrom = 0.5 1\nto = 3.5 2.5\ncount = 4\nfile = {tmp_path}/r.sgy"""
    with drsolve.Run(text=text) as run:
        run.advance()
        expected = run.traces("r").astype("f4")
        gather = drsolve.open(tmp_path / "r.sgy")
        assert gather.time.values.tolist() == [0, 0.002, 0.004, 0.006]
        assert np.array_equal(np.transpose([gather.x, gather.depth]), run.points("r"))
        for key in (..., (1, 2), (slice(None, None, -2), [3, 0]), ([2, 1], 0), (slice(0), 1)):
            assert np.array_equal(drsolve.open(tmp_path / "r.sgy").u[key], expected[key])
        run.reset()
        run.advance()
    with pytest.raises(drsolve.InputError, match="has been replaced"):
        gather.u.load()
    os.truncate(tmp_path / "r.sgy", 4000)
    with pytest.raises(drsolve.InputError, match="cut short"):
        drsolve.open(tmp_path / "r.sgy")


def test_what_cannot_be_opened_says_why(states):
    state = drsolve.open("state.h5")
    with drsolve.Run(text=TEXT, set=SETTINGS, fields={"u": C, "c": C}, fresh=True) as run:
        run.advance()
    with pytest.raises(drsolve.InputError, match="has been replaced"):
        state.u.load()
    for missing in ("p_{step}.h5", "p.h5"):
        with pytest.raises(FileNotFoundError):
            drsolve.open(missing)
    with pytest.raises(drsolve.InputError, match="neither"):
        drsolve.open(__file__)
    os.rename("state.h5", "a [1]/u_00000008.h5")
    with pytest.raises(drsolve.InputError, match="other fields or another region"):
        drsolve.open("a [1]/u_{step}.h5")


def test_spectra_have_their_wave_numbers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spectra = {
        "spectrum.file": "s_{step}.h5",
        "spectrum.every": 3,
        "spectrum.all.file": "all.h5",
        "spectrum.all.shells": "no",
    }
    with drsolve.Run(text=TEXT, set=SETTINGS | spectra, fields={"u": U, "c": C}) as run:
        run.advance()
        last = run["u"][...]
    shells, whole = drsolve.open("s_{step}.h5").u, drsolve.open("all.h5").u
    assert (shells.dims, list(shells.step), whole.dims) == (("time", "k"), [0, 3, 6], ("kz", "ky", "kx"))
    assert float(shells[-1].sum()) == pytest.approx((last**2).mean(), rel=1e-6)
    assert complex(whole.sel(kx=0, ky=0, kz=0)) == pytest.approx(last.sum(), rel=1e-6)


def test_coordinates_give_way_to_fields(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["time", "time_", "kx", "point", "depth", "file", "spacing"]
    text = "[machine]\nbackend = reference\n[grid]\nsize = 4 3\n[time]\nsteps = 1\ndt = 0.002\n"
    for number, name in enumerate(names):
        text += f"[field {name}]\ninitial = {number}\n"
        for suffix in ("h5", "sgy"):
            text += f"[receivers {name}{suffix}]\nfield = {name}\nat = 1 2\nfile = {name}.{suffix}\n"
    text += "[output]\nfile = u_{step}.h5\nevery = 1\n[spectrum]\nfile = all.h5\nshells = no\n[equations]\n"
    with drsolve.Run(text=text + "".join(f"{name}' = {name}\n" for name in names)) as run:
        run.advance()
    series, last, whole = map(drsolve.open, ["u_{step}.h5", "u_00000001.h5", "all.h5"])
    assert (list(series.time__), last.time__, whole.kx.dims) == ([0, 0.002], 0.002, ("ky", "kx_"))
    for number, name in enumerate(names):
        traces = [drsolve.open(f"{name}.{suffix}") for suffix in ("h5", "sgy")]
        assert all(np.all(dataset.data_vars[name] == number) for dataset in (series, last, *traces))
        assert all(name not in dataset.dims for dataset in traces)
        assert whole.data_vars[name][0, 0] == 12 * number
    assert drsolve.open("depth.sgy").depth_ == 2


@pytest.mark.parametrize("sums", [True, False])
def test_the_checkpoint_of_cases_has_their_sums(tmp_path, monkeypatch, sums):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("a\n1\n2\n")
    text = "[machine]\nbackend = reference\n[grid]\nsize = 4 3\n[time]\nsteps = 1\n[equations]\nu' = u + a\n"
    text += "[cases]\nfile = rows.csv\n[checkpoint]\nfile = state.h5\n[field u]\n" + "cases = sum" * sums
    with drsolve.Run(text=text) as run:
        run.advance()
    found = {name: (field.dims, field.values.tolist()) for name, field in drsolve.open("state.h5").items()}
    assert found == ({"u": (("y", "x"), [[3] * 4] * 3)} if sums else {})

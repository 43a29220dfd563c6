"""Receivers that write SEG-Y, and parameters in paths."""

import numpy as np
import pytest
import segyio
from numpy.testing import assert_allclose

from harness import assert_same_bits

LINE = "field = u\nfrom = 500010.25 20 7.5\nto = 500040.25 30 7.5\ncount = 5\nevery = 2\n"
SHOT = f"""[machine]\nbackend = reference\n[parameters]\nshot = 12
[grid]\nsize = 8 6 5\nspacing = 10\norigin = 500000 0 0\n[time]\nsteps = 40\ndt = 0.001
[field u]\nboundary = even\n[equations]\nu' = u + 10 * laplace(u)
[source s]\nfield = u\nat = 500030 20 12\nvalue = sin(200 * t)
[receivers plain]\n{LINE}[receivers gather]\n{LINE}file = shot_{{shot}}.sgy\n"""
BOTH = ("receivers.plain", "receivers.gather")


def read_gather(path):
    with segyio.open(str(path), ignore_geometry=True) as file:
        return file.trace.raw[:].T, file.samples


def assert_holds_the_traces(result):
    traces, times_ms = read_gather(result.folder / "shot_12.sgy")
    assert abs(traces).max() > 0.01
    assert_same_bits(traces, result.dataset("plain.h5", "traces").astype("f4"))
    assert_allclose(times_ms, 1000 * result.dataset("plain.h5", "time"), atol=1e-9)


def test_segyio_finds_the_interval_the_shot_and_the_positions(drsolve):
    assert_holds_the_traces(drsolve.run(SHOT))
    with segyio.open(str(drsolve.folder / "shot_12.sgy"), ignore_geometry=True) as file:
        assert (segyio.tools.dt(file), int(file.format), file.ext_headers) == (2000, 5, 0)
        names = ["fldr", "tracf", "scalco", "sx", "sy", "gx", "gy", "scalel", "sdepth", "gelev", "offset", "ns", "dt"]
        found = [file.header[1][getattr(segyio.su, name)] for name in names]
    assert found == [12, 2, -100, 50003000, 2000, 50001775, 2250, -10, 120, -75, -13, 21, 2000]


def test_a_gather_is_a_signal_just_as_its_hdf5_file_is(drsolve):
    drsolve.run(SHOT, overrides={"grid.precision": "single"} | {f"{name}.interval": 0.0015 for name in BOTH})
    text = SHOT.split("[source")[0] + "[source s]\nfield = u\nvalue = signal\n[output]\nfile = o{shot}.h5"
    first, second = (
        drsolve.run(text, overrides={"source.s.signal": name}).fields("o12.h5")["u"]
        for name in ("plain.h5", "shot_{shot}.sgy")
    )
    assert abs(first).max() > 0.01
    assert_allclose(second, first, atol=1e-12)


def test_the_longest_trace_opens(drsolve):
    overrides = {"time.steps": 328, "receivers.gather.interval": 1e-5}
    assert "at most 32767 samples" in drsolve.run(SHOT, overrides=overrides, status=2).stderr
    drsolve.run(SHOT, overrides=overrides | {"time.steps": 327})
    assert read_gather(drsolve.folder / "shot_12.sgy")[0].shape == (32751, 5)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"time.dt": 0.0012345678}, "whole microseconds"),
        ({"time.dt": 0.02}, "whole microseconds"),
        ({"parameters.shot": 1.5}, "must be whole"),
        ({"grid.periodic": "x", "source.s.at": "3e9 0 0"}, "cannot hold these positions"),
        ({"receivers.gather.file": "shot.su"}, "whatever its name says"),
        ({"receivers.gather.file": "shot.seg"}, "whatever its name says"),
    ],
)
def test_what_segy_cannot_hold_is_refused_by_the_plan(drsolve, overrides, cause):
    assert cause in drsolve.run(SHOT, "--plan", overrides=overrides, status=2).stderr


def test_a_gather_goes_on_from_a_checkpoint_and_replaces_only_its_own_file(drsolve):
    path, text = drsolve.folder / "shot_12.sgy", SHOT + "[checkpoint]\nfile = c.h5"
    path.write_bytes(b"field data" * 500)
    drsolve.run(text, overrides={"time.steps": 15})
    assert_holds_the_traces(drsolve.run(text))
    assert [file.read_bytes()[:10] for file in drsolve.folder.glob("shot_12.sgy.*")] == [b"field data"]
    assert path.read_bytes() == (drsolve.run(text, folder="unbroken").folder / path.name).read_bytes()

    halved = {"time.dt": 0.0005, "time.steps": 50}
    assert "evenly spaced" in drsolve.run(text, "--restart", "unbroken/c.h5", overrides=halved, status=2).stderr
    moved = drsolve.run(text, overrides={"time.steps": 50, "receivers.gather.count": 3})
    assert "other receivers" in moved.stderr
    assert read_gather(drsolve.folder / "shot_12.sgy.before_40")[0].shape == (21, 5)
    assert read_gather(path)[1].tolist() == [42, 44, 46, 48, 50]


def test_a_dt_that_follows_the_monitors_needs_an_interval_and_an_end(drsolve):
    text = SHOT + "[monitor]\npeak = max(abs(u))\nevery = 2\n[checkpoint]\nfile = c.h5"
    overrides = {"time.dt": "0.001 / (1 + peak)"}
    assert "dt follows the monitors" in drsolve.run(text, overrides=overrides, status=2).stderr
    overrides |= {f"{name}.interval": 0.002 for name in BOTH}
    drsolve.run(text, overrides=overrides | {"time.end": 0.01})
    assert_holds_the_traces(drsolve.run(text, overrides=overrides | {"time.end": 0.03}))


def test_a_path_takes_parameters_in_their_shortest_form(drsolve):
    np.save(drsolve.folder / "v_1000000.npy", np.ones((3, 4)))
    text = """[machine]\nbackend = reference\n[grid]\nsize = shape(v)\n[time]\nsteps = 1
[parameters]\nn = 1\nbig = 1e6 * n\nf = 0.1\nsmall = -1e-7\n[field v]\nfile = v_{big}.npy\n[equations]\nv' = v
[output]\nfile = "{f} {small}/{nx}_{v}_{other}_{step}.h5\"\n"""
    drsolve.run(text, overrides={"parameters.f": "1 / 4"})
    assert (drsolve.folder / "0.25 -1e-07/4_{v}_{other}_00000001.h5").exists()
    assert "v_2000000.npy" in drsolve.run(text, overrides={"parameters.n": 2}, status=2).stderr

"""drsolve.Run in one process. tests/cli/test_python.py runs these."""

import gc
import json
import logging
import os
import signal
import subprocess
import threading
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from common import RAMP, SHAPE, TEXT, history, noise, same, slope

import drsolve

U, C = noise(1), noise(2, 0.1)
STREAMED = {"machine.device_memory": "32 KiB"}
PLACES = {
    "resident": {},
    "streamed": STREAMED,
    "two-devices": {"machine.devices": "0 0"},
    "interpreted": {"machine.backend": "reference"},
    "cuda": {"machine.backend": "cuda"},
}
FLAT = "[grid]\nsize = 7 5\n[time]\nsteps = 4\n[field u]\n[equations]\nu' = u + 1\n[machine]\nbackend = reference\n"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def start(settings=None, **options):
    settings = {"time.allow_unstable": True} | (settings or {})
    return drsolve.Run(text=TEXT, set=settings, **{"fields": {"u": U, "c": C}} | options)


@pytest.mark.parametrize("place", PLACES)
def test_fields_helpers_and_records_equal_numpy_before_and_after_a_reset(place):
    with start(PLACES[place], report="report.json") as run:
        mask = run["mask"][...]
        assert set(mask.flat) == {0, 1}
        for u, c in [(U, C), (noise(3), noise(4, 0.2))]:
            states = history(u, c, mask)
            same(run["c"][...], c)
            same(run["ramp"][3:9, 2], np.broadcast_to(RAMP, SHAPE)[3:9, 2])
            run.advance(3)
            assert (run.step, run.time, run.is_over) == (3, 0.75, False)
            same(run["slope"][5:, 1:4, 3:], slope(states[3])[5:, 1:4, 3:])
            same(run.traces("line"), states[:4, 0, 0, :3])
            assert run.monitor("peak") == states[3].max()
            run.advance()
            same(np.asarray(run["u"]), states[6])
            same(run.traces("line"), states[:, 0, 0, :3])
            assert {name: list(column) for name, column in run.monitors.items()} == {
                "step": [0, 2, 4, 6],
                "time": [0, 0.5, 1, 1.5],
                "peak": list(states[::2].max((1, 2, 3))),
            }
            run.reset(fields={"u": noise(3), "c": noise(4, 0.2)})
            assert (run.step, run.is_over, len(run.traces("line"))) == (0, False, 0)

        run["u"] = U  # whole planes, over which stale halos would show
        run["u"][4, 2:5] = 7
        changed = U.copy()
        changed[4, 2:5] = 7
        run.advance()
        same(run["u"][...], history(changed, c, mask)[6])
    if place in ("resident", "streamed"):
        assert json.loads(Path("report.json").read_text())["tier"] == ("device" if place == "resident" else "host")


@pytest.mark.parametrize("place", ["streamed", "interpreted"])
def test_boxes_of_a_half_are_rounded_as_they_are_written(place):
    def rounded(values):
        return (values * 4).astype(np.float16).astype(np.float32) / 4

    with start(PLACES[place] | {"field.u.storage": "half", "field.u.scale": 0.25}) as run:
        expected, written = rounded(U), noise(3)[4:9, 2:5]
        same(run["u"][...], expected)
        run["u"][4:9, 2:5] = given = written.copy()
        same(given, written)
        expected[4:9, 2:5] = rounded(written)
        with pytest.raises(drsolve.InputError, match="up to 16376"):
            run["u"][0] = 16380
        same(run["u"][...], expected)
        run.advance(1)
        same(run["u"][...], rounded(history(expected, C, run["mask"][...])[1]))


def test_a_run_describes_itself():
    with start() as run:
        assert (run.shape, run.dtype, run.dt, run.last_step, run.rank, run.ranks) == (SHAPE, "float32", 0.25, 6, 0, 1)
        assert (run.fields, run.helpers, run.receivers) == (("u",), ("slope", "change"), ("line",))
        assert run.coefficients == ("c", "ramp", "mask", "idle")
        assert run.own == tuple(slice(0, size) for size in SHAPE)
        assert [list(run.coordinates[axis][:2]) for axis in "xyz"] == [[1, 1.5], [2, 2.5], [3, 3.5]]
        assert run.points("line").tolist() == [[1, 2, 3], [1.5, 2, 3], [2, 2, 3]]
        assert "step 0 of 6" in repr(run) and drsolve.version().count(".") == 2
    with drsolve.Run(text=FLAT) as flat:
        assert (flat.shape, flat.dtype, flat.own) == ((5, 7), "float64", (slice(0, 5), slice(0, 7)))
        assert list(flat.monitors) == ["step", "time"]


KEYS = [3, -1, (2, 3, 4), np.s_[::5], np.s_[::-3, 1], np.s_[..., -2], np.s_[3:99, None, ::-1, 1:9:4], np.s_[4:4], ()]


def test_indices_mean_what_they_do_in_numpy(monkeypatch):
    with start() as run:
        expected = U.copy()
        for large in (1 << 30, 0):
            monkeypatch.setattr("drsolve._field.LARGE_CELLS", large)
            for number, key in enumerate(KEYS):
                same(run["u"][key], expected[key])
                expected[key] = run["u"][key] = noise(number)[key]
                same(run["u"][...], expected)
        expected[:, 2] = run["u"][:, 2] = np.arange(16)
        out = np.empty(SHAPE[1:], np.float32)
        run["u"].read_into(out, 5)
        same(out, expected[5])
        for key in [24, (0, 0, 0, 0), [1, 2], True, 1.0, (..., ...)]:
            with pytest.raises(IndexError):
                run["u"][key]
        with pytest.raises(drsolve.InputError, match="shape"):
            run["u"].read_into(out)


def test_a_large_box_moves_whole_and_without_a_copy():
    text = FLAT.replace("7 5", "250 251 80").replace("reference", "cpu\nfused_steps = 1")
    values = np.random.default_rng(0).random((80, 251, 250))
    out = np.empty_like(values)
    with drsolve.Run(text=text) as run:
        tracemalloc.start()
        run["u"] = values
        run["u"].read_into(out)
        assert tracemalloc.get_traced_memory()[1] < values.nbytes / 10
        tracemalloc.stop()
        same(out, values)
        values[-1, -1, -1] = np.inf
        with pytest.raises(drsolve.InputError, match=f"value {values.size - 1} for u is inf"):
            run["u"] = values
        same(run["u"][...], out)


def test_given_arrays_may_have_any_layout_and_real_type():
    wide = np.arange(5 * 14.0).reshape(5, 14)
    arrays = [wide[::-1, ::2], np.asfortranarray(wide[:, :7]), wide[:, :7].astype(">i2"), wide[:, :7] > 9]
    arrays += [wide[:, :1], wide[0, :7], 2.5, wide[:, :7].astype(np.int64) + 2**40, wide[:, :7].tolist()]
    with drsolve.Run(text=FLAT, fields={"u": 0}) as run:
        for array in arrays:
            run.reset(fields={"u": array})
            same(run["u"][...], np.broadcast_to(array, (5, 7)).astype(float))


def test_a_given_coefficient_is_stored_whole_whatever_its_first_values():
    with start({"grid.size": SHAPE[::-1]}, fields={"u": U, "c": np.ones((1, 1, 1), np.uint8)}) as run:
        run.reset(fields={"c": C})
        run.advance()
        same(run["u"][...], history(U, C, run["mask"][...])[6])


def test_a_name_that_would_take_memory_must_be_asked_for():
    with start() as run:
        with pytest.raises(drsolve.InputError, match="no step reads idle.*`show`"):
            run["idle"][0]
        with pytest.raises(drsolve.InputError, match="change cannot be read"):
            run["change"][0]
    with start(show="idle") as run:
        same(run["idle"][...], 2 * C)


def test_a_mistake_has_the_message_of_the_command():
    Path("run.ini").write_text(FLAT.replace("u + 1", "u + w"))
    said = subprocess.run([os.environ["DRSOLVE"], "-c", "run.ini"], capture_output=True, text=True, env=os.environ)
    with pytest.raises(drsolve.InputError) as caught:
        drsolve.Run(Path("run.ini"))
    assert (f"drsolve: {caught.value}\n", caught.value.status) == (said.stderr, said.returncode)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fields": {"u": np.zeros((7, 5))}}, r"shape \(7, 5\), but the grid needs \(5, 7\)"),
        ({"fields": {"u": np.zeros((0, 7))}}, r"shape \(0, 7\)"),
        ({"fields": {"v": 0}}, "'v' is not a field"),
        ({"fields": {"u": np.nan}}, r"the array for u: the value for cell \(i, j\) = \(0, 0\) is NaN"),
        ({"fields": {"u": 1j}}, "complex"),
        ({"fields": {"u": np.ma.masked_equal([1.0] * 7, 1)}}, "masked"),
        ({"show": ["w"]}, "neither a field nor a helper"),
        ({"set": {"time.stepz": 1}}, "stepz"),
        ({"set": {"equations.lost": "u"}}, "nothing uses 'lost'"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(drsolve.InputError, match=message):
        drsolve.Run(text=FLAT, **options)


def test_a_refused_call_leaves_the_run_as_it_was():
    with start() as run:
        run.advance(2)
        before = run["u"][...]
        for call, message in [
            (lambda: run.reset(fields={"mask": C}), "none for mask"),
            (lambda: run.reset(fields={"u": U, "c": C.T}), "shape"),
            (lambda: run.__setitem__("c", 0), "only an updated field"),
            (lambda: run.__setitem__("u", 1e300), "too large"),
            (lambda: run.traces("other"), r"no \[receivers other\]"),
            (lambda: run.advance(-1), "cannot go back"),
        ]:
            with pytest.raises(drsolve.InputError, match=message):
                call()
        with pytest.raises(KeyError, match="there are u, c"):
            run["w"]
        assert run.step == 2
        same(run["u"][...], before)
    with pytest.raises(drsolve.InputError, match="closed"):
        run.advance()


def test_a_reset_revives_a_run_that_blew_up_or_was_refused():
    with start(fields={"u": U, "c": C * np.float32(1e30)}) as run:
        with pytest.raises(drsolve.NotFinite, match="field u became NaN"):
            run.advance()
        same(run.traces()[0], U[0, 0, :3])
        with pytest.raises(drsolve.InputError, match="NaN"):
            run.reset(fields={"c": np.nan})
        run.reset(fields={"c": C})
        run.advance()
        same(run["u"][...], history(U, C, run["mask"][...])[6])


def test_a_reset_checks_the_stability_of_the_new_model():
    text = FLAT.replace("7 5", "32 32\nperiodic = x y").replace("u + 1", "u + c * laplace(u)\n[field c]")
    with drsolve.Run(text=text, set={"time.steps": 1000}, fields={"c": 0.2}) as run:
        with pytest.raises(drsolve.InputError, match="unstable"):
            run.reset(fields={"c": 0.4})
        run.reset(fields={"c": 0.1})


def test_a_resumed_run_has_its_earlier_records_and_knows_its_arrays():
    saved = {"checkpoint.file": Path("a state.h5")}
    with start(saved) as run:
        run.advance(3)
        run.checkpoint()
    with pytest.raises(drsolve.InputError, match="field.c.file"):
        start(saved, fields={"u": U, "c": C / 2})
    for options in [{"settings": {"receivers.line.file": "other.h5"}, "restart": "a state.h5"}, {"settings": saved}]:
        with start(**options) as run:
            assert run.step == 3
            states = history(U, C, run["mask"][...])
            for _ in ("resumed", "reset"):
                run.advance()
                same(run.traces("line"), states[:, 0, 0, :3])
                assert list(run.monitors["peak"]) == list(states[::2].max((1, 2, 3)))
                run.reset()
                assert run.step == 0


def test_resampled_traces_are_those_of_the_file():
    with start({"receivers.line.interval": 0.4}) as run:
        run.advance()
        with h5py.File("line.h5") as file:
            same(run.traces("line"), file["traces"][()])
            same(run.times("line"), file["time"][()])


@pytest.mark.parametrize("settings", [{}, STREAMED], ids=["resident", "streamed"])
def test_ctrl_c_leaves_the_run_usable_and_a_bar_shows(settings, capsys, monkeypatch):
    monkeypatch.setattr("drsolve._progress.DELAY_S", 0)
    counting = FLAT.replace("7 5", "16 10 64").replace("reference", "cpu\nfused_steps = 1")
    with drsolve.Run(text=counting, set={"time.steps": 10**15, "machine.pass_steps": 4} | settings) as run:
        run.advance(1)
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            run.advance()
        reached = run.step
        assert reached > 1 and not run.is_over
        assert f"{reached}/{10**15}" in capsys.readouterr().err
        run.progress = False
        run.advance(5)
        assert capsys.readouterr().err == ""
        assert run.step == reached + 5 and (run["u"][...] == reached + 5).all()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_notes_are_logged_and_warnings_warn(caplog):
    with caplog.at_level(logging.INFO, "drsolve"), pytest.warns(drsolve.RunWarning, match="no field changes"):
        drsolve.Run(text=FLAT.replace("u' = u + 1", "")).close()
    assert caplog.records


def test_a_run_that_is_dropped_frees_its_files():
    gc.disable()
    for _ in range(2):
        start()["u"][0]
    gc.enable()
    assert not list(Path().glob(".*.partial"))


def test_a_run_that_is_still_open_keeps_its_files():
    with start(), pytest.raises(drsolve.InputError, match=r"close\(\) it first"):
        start()


def test_a_write_and_a_reset_renew_the_monitors_that_equations_read():
    keys = {"time.dt": "1 / (1 + top)", "time.end": 2, "equations.u'": "u + 2 * dt * half", "equations.half": "top / 2"}
    with drsolve.Run(text=FLAT, set=keys | {"monitor.every": 2, "monitor.top": "max(u)"}) as run:
        for _ in range(2):
            assert run.dt == 1
            run["u"][0, 0] = 3
            assert (run["half"][1, 1], run.dt) == (1.5, 0.25)
            run.advance(1)
            run["u"][0, 0] = 6.25  # between two rows
            run.advance(1)
            assert (run.time, run["u"][1, 1], run.dt) == (0.5, 1.5, 0.125)
            run["u"][0, 0] = 15
            run.advance(1)
            assert (run.time, run["u"][1, 1]) == (0.5625, 1.5 + 15 / 16)
            run.advance()
            assert (run.time, run.is_over) == (2, True)
            run.reset()


def test_a_parameter_may_be_set_to_a_truth_value_or_a_table():
    keys = {"parameters.on": True, "parameters.D": np.array([0.1, -2, 3]), "equations.u'": "on * D(i)"}
    with drsolve.Run(text=FLAT, set=keys | {"time.allow_unstable": True}) as run:
        run.advance(1)
        assert run["u"][0, :4].tolist() == [0.1, -2, 3, 3]


def test_gradient_follows_the_fields_of_a_reset():
    text = FLAT.replace("u + 1", "u * c") + "[field c]\n[monitor]\nJ = sum(u)\n[gradient]\nof = J\nfields = c\n"
    c = np.arange(35.0).reshape(5, 7)
    with drsolve.Run(text=text, fields={"u": np.ones(1), "c": c}) as run:
        with pytest.raises(drsolve.InputError, match="cannot be written"):
            run["u"] = 2
        with pytest.raises(KeyError):
            run.gradient("u")
        run.advance(3)
        same(run.gradient("c"), 4 * c * c * c)
        same(run["u"][...], c * c * c * c)
        run.reset(fields={"c": c + 1})
        same(run.gradient("c"), 4 * (c + 1) * (c + 1) * (c + 1))


def test_an_xarray_goes_by_the_names_of_its_dimensions():
    values = np.arange(25.0).reshape(5, 5)
    by_x = xarray.DataArray(values.T, dims=("x", "y"))
    with drsolve.Run(text=FLAT, set={"grid.size": [5, 5]}, fields={"u": by_x}) as run:
        assert (run["u"][...] == values).all()
        run.reset(fields={"u": by_x.isel(x=0)})
        assert (run["u"][...] == values[:, :1]).all()
        run["u"][1:4, :3] = by_x[:3, 1:4]
        assert (run["u"][1:4, :3] == values[1:4, :3]).all()
        with pytest.raises(drsolve.InputError, match="dimensions"):
            run["u"][0] = by_x.isel(x=0)


def test_names_that_are_left_out_or_only_look_alike(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "[machine]\nbackend = reference\n[grid]\nsize = 4 3\n[time]\nsteps = 0\n[field u]\ninitial = x\n"
    text += "[equations]\ngradient_u = 2 * u\nu' = gradient_u\n[receivers a]\nfield = u\nat = 1 0\n"
    with drsolve.Run(text=text + "[receivers]\nfield = u\nat = 2 0") as run:
        assert run.points().tolist() == [[2, 0]]
        with pytest.raises(KeyError, match="not among"):
            run.gradient("u")
    text += "[receivers b]\nfield = u\nat = 2 0"
    with drsolve.Run(text=text) as run, pytest.raises(drsolve.InputError, match="there are a, b"):
        run.traces()

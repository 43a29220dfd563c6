"""A run deletes only what it made, and its results' names keep their promise."""

import os
import stat
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from command_cases import COOL, contents_of
from harness import assert_same_bits

SAVED = COOL + "[checkpoint]\nfile = c.h5\nevery = 20\n[output last]\nfile = last.h5\n[output plot]\nfile = u.png\n"
RESULTS = ["o_00000030.h5", "o.xmf", "last.h5", "u.png", "r.h5", "m.csv", "c.h5", "c.h5.1"]


def assert_refused(drsolve, text, *arguments, overrides=None):
    (drsolve.folder / "run.ini").write_bytes(os.fsencode(text))
    before = contents_of(drsolve.folder)
    result = drsolve.run(Path("run.ini"), *arguments, overrides=overrides, report=False, status=2)
    assert contents_of(drsolve.folder) == before
    return result.stderr


def test_a_read_only_result_is_left_alone(drsolve):
    drsolve.run(SAVED)
    for name in [*RESULTS, "report.json"]:
        (drsolve.folder / name).chmod(0o444)
        assert f"{name} is read-only" in assert_refused(drsolve, SAVED, "--fresh", "--report", "report.json")
        (drsolve.folder / name).chmod(0o644)


def test_read_only_files_that_are_not_in_the_way_do_no_harm(drsolve):
    drsolve.run(COOL)
    for path in drsolve.folder.glob("o_*"):
        path.chmod(0o444)
    assert drsolve.run(COOL, "--restart", "o_00000040.h5", overrides={"time.steps": 50}).stderr == ""


def test_a_replaced_file_keeps_its_mode(drsolve):
    drsolve.run(SAVED)
    for arguments in (["--fresh"], ["--restart", "o_00000010.h5", "--set", "parameters.a=0.2"]):
        for name in RESULTS:
            (drsolve.folder / name).chmod(0o640)
        drsolve.run(SAVED, *arguments)
        assert {stat.S_IMODE((drsolve.folder / name).stat().st_mode) for name in RESULTS} == {0o640}


@pytest.mark.parametrize("kind", ["text", "hdf5"])
def test_the_users_own_files_are_set_aside(drsolve, kind):
    for name in RESULTS:
        if kind == "text":
            (drsolve.folder / name).write_text(f"my {name}")
        else:
            with h5py.File(drsolve.folder / name, "w") as file:
                file[name] = 1
    before = contents_of(drsolve.folder)
    result = drsolve.run(SAVED, "--fresh")
    for name in RESULTS:
        assert (drsolve.folder / f"{name}.before_0").read_bytes() == before[name]
        assert f"{name}.before_0" in result.stderr


def test_the_users_copies_of_a_checkpoint_are_kept(drsolve):
    drsolve.run(SAVED)
    saved = (drsolve.folder / "c.h5").read_bytes()
    for name in ("c.h5.old", "c.h5.1.old", "c.h5.5"):
        (drsolve.folder / name).write_bytes(saved)
    drsolve.run(SAVED, overrides={"time.steps": 80})
    drsolve.run(SAVED, "--fresh")
    for name in ("c.h5.old", "c.h5.1.old", "c.h5.5.before_0"):
        assert (drsolve.folder / name).read_bytes() == saved


@pytest.mark.parametrize("name", ["last.h5", "r.h5", "o_00000030.h5", "c.h5"])
def test_no_result_replaces_the_restart_file(drsolve, name):
    drsolve.run(COOL, overrides={"time.steps": 20})
    (drsolve.folder / "o_00000020.h5").rename(drsolve.folder / name)
    assert "would overwrite it" in assert_refused(drsolve, SAVED, "--restart", f"./{name}")


def test_a_restart_file_of_the_last_step_is_not_written_again(drsolve):
    drsolve.run(COOL)
    before = (drsolve.folder / "o_00000040.h5").read_bytes()
    drsolve.run(COOL, "--restart", "o_00000040.h5", overrides={"output.region": "1 :"})
    assert (drsolve.folder / "o_00000040.h5").read_bytes() == before


@pytest.mark.parametrize("link", ["symbolic", "external", "virtual", "virtual of external", "storage"])
def test_no_result_replaces_a_file_that_an_input_links_to(drsolve, link, monkeypatch):
    monkeypatch.chdir(drsolve.folder)
    with h5py.File("last.h5", "w") as file:
        file["v"] = np.ones((24, 24))
    with h5py.File("middle.h5", "w") as file:
        file["v"] = h5py.ExternalLink("last.h5", "/v")
    with h5py.File("in.h5", "w") as file:
        if link == "storage":
            file.create_dataset("v", (24, 24), "u1", external=[("last.h5", 0, 24 * 24)])
        elif link == "external":
            file["v"] = h5py.ExternalLink("middle.h5", "/v")
        else:
            layout = h5py.VirtualLayout((24, 24), "f8")
            layout[:] = h5py.VirtualSource("last.h5" if link == "virtual" else "middle.h5", "v", (24, 24))
            file.create_virtual_dataset("v", layout)
    if link == "symbolic":
        Path("in.h5").unlink()
        Path("in.h5").symlink_to("last.h5")
    text = COOL.replace("initial = 1", "file = in.h5:/v")
    assert "overwrite" in assert_refused(drsolve, text, overrides={"output.file": "last.h5"})
    assert "overwrite" in assert_refused(drsolve, text, "--report", "last.h5")
    drsolve.run(text)


def test_no_snapshot_at_which_the_run_may_stop_replaces_an_input(drsolve):
    drsolve.run(COOL, overrides={"time.steps": 35})
    text = COOL.replace("initial = 1", "file = o_00000035.h5:/fields/u")
    assert "overwrite" in assert_refused(drsolve, text, overrides={"monitor.stop_when": "step >= 35"})


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--report", "o.xmf"], "overwrite"),
        (["--set", "monitor.file=o.xmf"], "CSV"),
        (["--set", "output.file=12:30_{step}.h5"], "':'"),
        (["--set", "output.file={step}/a:b.h5"], "':'"),
        (["--set", "output.file=" + os.fsdecode(b"caf\xe9.h5")], "UTF-8"),
        (["--set", "receivers.r.file=shot.npy"], "HDF5"),
        (["--set", "receivers.r.file=shot.csv"], "HDF5"),
        (["--set", "monitor.file=m.h5"], "CSV"),
        (["--set", "checkpoint.file=state.npz"], "HDF5"),
    ],
)
def test_a_name_that_cannot_work_is_refused(drsolve, arguments, phrase):
    assert phrase in assert_refused(drsolve, SAVED, *arguments)


@pytest.mark.parametrize("name", ["line 1/2", "."])
def test_receivers_that_a_checkpoint_cannot_name_are_refused(drsolve, name):
    assert "HDF5 group" in assert_refused(drsolve, SAVED.replace("[receivers r]", f"[receivers {name}]"))


@pytest.mark.parametrize("name", ["été.h5", " u.h5", "12:30/u.h5"])
def test_vtk_opens_a_series_with_an_awkward_name(drsolve, name):
    xdmf = pytest.importorskip("vtkmodules.vtkIOXdmf2")
    result = drsolve.run(COOL, overrides={"output.file": f'"{name}"'})
    reader = xdmf.vtkXdmfReader()
    reader.SetFileName(str((drsolve.folder / name).with_suffix(".xmf")))
    reader.Update()
    shown = np.asarray(reader.GetOutputDataObject(0).GetPointData().GetArray("u"))
    assert (shown == result.fields(name)["u"].ravel()).all()


def test_two_series_never_share_their_xmf(drsolve):
    names = ["u.h5", "./u_{step}.h5", "u.2.h5"]
    drsolve.run(COOL, overrides={f"output.n{number}.file": name for number, name in enumerate(names)})
    assert sorted(path.name for path in drsolve.folder.glob("u*.xmf")) == ["u.2.2.xmf", "u.2.xmf", "u.xmf"]


def test_a_link_stays_and_its_file_is_written(drsolve):
    # Another file system, as a larger disk would be.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as store:
        names = [name for name in RESULTS if name != "c.h5.1"]
        for name in names:
            (drsolve.folder / f"{name}.link").symlink_to(f"{store}/{name}.real")
            (drsolve.folder / name).symlink_to(f"{name}.link")
        for a in (0.1, 0.2):
            overrides = {"parameters.a": a, "machine.backend": "reference"}
            drsolve.run(SAVED, "--fresh", overrides=overrides | {"time.steps": 30})
            linked = drsolve.run(SAVED, overrides=overrides)
            assert (linked.report["resumed_from_step"], linked.stderr) == (30, "")
            plain = drsolve.run(SAVED, overrides=overrides, folder=f"plain{a}")
            for name in names:
                assert (drsolve.folder / name).is_symlink()
            for name in ("o_00000030.h5", "last.h5", "c.h5"):
                assert_same_bits(linked.fields(name), plain.fields(name))
            assert_same_bits(linked.dataset("r.h5", "traces"), plain.dataset("r.h5", "traces"))
            for name in ("m.csv", "u.png", "o.xmf"):
                assert (linked.folder / name).read_bytes() == (plain.folder / name).read_bytes()
        others = {"c.h5.real.1", ".m.csv.real.drsolve-label"}
        assert set(os.listdir(store)) == {f"{name}.real" for name in names} | others

        kept = Path(store, "o_00000030.h5.real").read_bytes()
        drsolve.run(SAVED, "--fresh", overrides={"time.steps": 20, "machine.backend": "reference"})
        assert (drsolve.folder / "o_00000030.h5.before_0").read_bytes() == kept


def test_a_report_goes_through_its_link(drsolve):
    (drsolve.folder / "link.json").symlink_to("real.json")
    drsolve.run(COOL, "--report", "link.json", overrides={"machine.backend": "reference"})
    assert '"steps": 40' in (drsolve.folder / "real.json").read_text()


def test_a_circle_of_links_is_refused(drsolve):
    (drsolve.folder / "last.h5").symlink_to("last.h5")
    assert "symbolic links" in drsolve.run(SAVED, status=2).stderr


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("o_00000030.h5", "run.ini"),
        ("o_00000030.h5", "start.h5"),
        ("o_00000030.h5", "o_00000040.h5"),
        ("o_00000030.h5", "r.h5"),
        ("last.h5", "o_00000040.h5"),
    ],
)
def test_a_link_to_another_file_of_the_run_is_refused(drsolve, name, target):
    overrides = {"machine.backend": "reference"}
    drsolve.run(COOL, overrides=overrides, folder="first")
    (drsolve.folder / "first/o_00000010.h5").rename(drsolve.folder / "start.h5")
    (drsolve.folder / name).symlink_to(target)
    said = drsolve.run(SAVED, "--restart", "start.h5", overrides=overrides, status=2).stderr
    assert "links to another file" in said or "would overwrite the same file" in said

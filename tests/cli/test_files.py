"""The files that a run leaves: their layout, XDMF series, pictures, and what checkpoints carry."""

import lzma
import math
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from PIL import Image

from command_cases import CHECKPOINT, ENDLESS, RESIDENT, WAVE, assert_same_results, names_in, wait_until
from harness import BINARY, MPIRUN, assert_same_bits, environment, read_dataset, read_fields

FORMATS = Path(__file__).parents[1] / "formats"

# u tells where and when it was sampled.
RAMP = """
[grid]
size = 7 5 4
spacing = 0.5 2 0.25
origin = -1 10 3
[time]
steps = 5
dt = 0.5
[field u]
initial = x + 100 * y + 10000 * z
[equations]
u' = u + dt / 8
half = u / 2
[machine]
backend = reference
"""
FLAT = {"grid.size": "7 5", "grid.spacing": "0.5 2", "grid.origin": "-1 10"}


def ramp(x, y, z, time):
    return x + 100 * y + 10000 * z + time / 8


def test_an_output_describes_its_region(drsolve):
    result = drsolve.run(RAMP, overrides={"output.file": "a/b/u.h5", "output.region": "1::2 3 2:"})
    attributes = {name: np.asarray(value).tolist() for name, value in result.attributes("a/b/u.h5").items()}
    assert attributes == {
        "format_version": 1,
        "step": 5,
        "time": 2.5,
        "spacing": [1, 2, 0.25],
        "origin": [-0.5, 16, 3.5],
    }
    z, y, x = np.ix_(*(result.dataset("a/b/u.h5", f"coordinates/{axis}") for axis in "zyx"))
    assert (x.ravel().tolist(), y.ravel().tolist(), z.ravel().tolist()) == ([-0.5, 0.5, 1.5], [16], [3.5, 3.75])
    assert_same_bits(result.fields("a/b/u.h5"), {"u": ramp(x, y, z, 2.5)})


@pytest.mark.parametrize(
    ("overrides", "points", "bounds"),
    [
        ({}, 140, (-1, 2, 10, 18, 3, 3.75)),
        ({"output.region": "1::2 3 2:", "grid.precision": "single"}, 6, (-0.5, 1.5, 16, 16, 3.5, 3.75)),
        (FLAT, 35, (-1, 2, 10, 18, 0, 0)),
    ],
)
def test_vtk_reads_the_series(drsolve, overrides, points, bounds):
    xdmf = pytest.importorskip("vtkmodules.vtkIOXdmf2")
    output = {"output.file": "out/R&D <é>_{step}.h5", "output.every": 2, "output.fields": "u half"}
    drsolve.run(RAMP, overrides=overrides | output)
    reader = xdmf.vtkXdmfReader()
    reader.SetFileName(str(drsolve.folder / "out/R&D <é>.xmf"))
    reader.UpdateInformation()
    times = reader.GetOutputInformation(0).Get(reader.GetExecutive().TIME_STEPS())
    assert times == (0, 1, 2, 2.5)
    for time in times:
        reader.UpdateTimeStep(time)
        grid = reader.GetOutputDataObject(0)
        assert (grid.GetNumberOfPoints(), grid.GetBounds()) == (points, bounds)
        for point in range(points):
            expected = ramp(*grid.GetPoint(point), time)
            assert grid.GetPointData().GetArray("u").GetValue(point) == expected
            assert grid.GetPointData().GetArray("half").GetValue(point) == expected / 2


def test_each_output_has_a_complete_series_of_its_own(drsolve):
    files = {"a": "u_{step}.h5", "b": "u.h5", "c": "frames/{step}/u.h5", "d": "{step}.h5"}
    overrides = {f"output.{name}.file": file for name, file in files.items()}
    drsolve.run(RAMP, overrides=overrides | {"time.steps": 70, "output.a.every": 1, "output.b.every": 35})
    listed = {}
    for path in drsolve.folder.rglob("*.xmf"):
        items = [item.text.split(":")[0] for item in ElementTree.parse(path).findall(".//Attribute/DataItem")]
        assert all((path.parent / item).exists() for item in items)
        listed[str(path.relative_to(drsolve.folder))] = len(items)
    assert listed == {"u.xmf": 71, "u.2.xmf": 1, "frames/u.xmf": 1, "series.xmf": 1}


def plane_of(path):
    """The pixels inside the first black frame, bottom row first."""
    pixels = np.asarray(Image.open(path)).astype(int)
    black = pixels.sum(axis=2) == 0
    top = next(row for row in range(len(black)) if "1" * 45 in "".join(map(str, black[row].astype(int))))
    left = next(column for column in range(black.shape[1]) if black[top : top + 45, column].all())
    width, height = np.argmin(black[top, left:]), np.argmin(black[top:, left])
    return pixels[top + height - 2 : top : -1, left + 1 : left + width - 1]


def test_pictures(drsolve):
    text = RAMP.replace("half = u / 2", "signed = i - 3\nflat = 0 * u\nbroken = sqrt(i - 1)\nrising = j")
    outputs = {name: {"fields": name, "region": ": : 1"} for name in ("signed", "flat", "broken", "rising")}
    outputs["clipped"] = {"fields": "rising", "region": ": : 1", "range": "0 2"}
    outputs["side"] = {"fields": "rising", "region": "3 : :"}
    for name, keys in outputs.items():
        text += f"[output {name}]\nfile = {name}.png\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
    drsolve.run(text)
    planes = {name: plane_of(drsolve.folder / f"{name}.png") for name in outputs}
    assert planes["rising"].shape == (400, 140, 3)  # 10 by 3.5 in length
    assert planes["side"].shape == (48, 400, 3)

    rising = planes["rising"][40::80, 0]
    assert (np.diff(rising @ [0.2, 0.7, 0.1]) > 20).all()
    assert (planes["side"][0, 40::80] == rising).all()
    assert (planes["clipped"][40::80, 0] == rising[[0, 2, 4, 4, 4]]).all()
    assert (planes["flat"] == planes["flat"][0, 0]).all()
    assert planes["broken"][0, 0].tolist() == [128, 128, 128]
    negative, zero, positive = planes["signed"][0, 10::60]
    assert (negative.argmax(), positive.argmax()) == (2, 0)
    assert zero.min() > 240


def test_files_are_the_same_bytes_on_any_ranks(drsolve):
    picture = {"output.picture.file": "u.png", "output.picture.fields": "u", "output.picture.region": ": 5 ::2"}
    one = drsolve.run(WAVE, overrides=picture, folder="one").folder
    machine = RESIDENT | {"machine.ranks": "2 1 2"}
    four = drsolve.run(WAVE, overrides=picture | machine, ranks=4, folder="four").folder
    for name in ("u.png", "line.h5", "out/wave_00000024.h5"):
        assert (one / name).read_bytes() == (four / name).read_bytes()


@pytest.mark.parametrize(
    ("size", "ranks", "region"),
    [("203 67 21", "3 1 1", "::2 : :"), ("141 75 29", "2 2 1", "9: 1: :"), ("1301 431", "2 1", "3: ::2")],
)
def test_large_files_of_ranks_cut_along_x_are_chunked_and_read_like_any_other(drsolve, size, ranks, region):
    xdmf = pytest.importorskip("vtkmodules.vtkIOXdmf2")
    text = f"[grid]\nsize = {size}\n[time]\nsteps = 1\n[field u]\ninitial = random(1)\n[equations]\nu' = u + 1\n"
    text += f"[output]\nfile = u.h5\nregion = {region}\n[checkpoint]\nfile = {CHECKPOINT}\n"
    reference = {"machine.backend": "reference"}
    one = drsolve.run(text, overrides=reference, folder="one")
    cut = drsolve.run(text, overrides={"machine.ranks": ranks}, ranks=math.prod(map(int, ranks.split())))
    for name in (CHECKPOINT, "u.h5"):
        assert_same_bits(cut.fields(name), one.fields(name))
    with h5py.File(cut.folder / CHECKPOINT) as chunked, h5py.File(one.folder / CHECKPOINT) as plain:
        assert chunked["fields/u"].chunks and not plain["fields/u"].chunks
        assert chunked["fields/u"].attrs["checksum"] == plain["fields/u"].attrs["checksum"]

    reader = xdmf.vtkXdmfReader()
    reader.SetFileName(str(drsolve.folder / "u.xmf"))
    reader.Update()
    assert (
        np.asarray(reader.GetOutputDataObject(0).GetPointData().GetArray("u")) == one.fields("u.h5")["u"].ravel()
    ).all()

    resumed = drsolve.run(text, overrides=reference | {"time.steps": 2})
    assert resumed.report["resumed_from_step"] == 1
    assert_same_bits(resumed.fields(CHECKPOINT), {"u": one.fields(CHECKPOINT)["u"] + 1})


def test_a_checkpoint_alone_carries_the_traces_and_monitor_rows(drsolve):
    first = drsolve.run(WAVE, overrides={"time.steps": 14}, folder="first")
    assert WAVE.strip() in first.dataset(CHECKPOINT, "run_file").tobytes().decode()
    shutil.copy(first.folder / CHECKPOINT, drsolve.folder)
    shutil.copytree(first.folder / "out", drsolve.folder / "out")
    assert drsolve.run(WAVE).report["resumed_from_step"] == 14
    assert_same_results(drsolve.folder, drsolve.run(WAVE, folder="unbroken").folder)


def test_restart_from_an_output_continues_the_records_beside_it(drsolve):
    drsolve.run(WAVE, overrides={"time.steps": 21})
    drsolve.run(WAVE, "--restart", "out/wave_00000007.h5")
    assert_same_results(drsolve.folder, drsolve.run(WAVE, folder="unbroken").folder)


def test_records_with_other_columns_are_set_aside(drsolve):
    drsolve.run(WAVE, overrides={"time.steps": 14})
    before = {name: (drsolve.folder / name).read_bytes() for name in ("line.h5", "monitor.csv")}
    result = drsolve.run(WAVE, overrides={"receivers.line.count": 3, "monitor.least": "min(u)"})
    for name, content in before.items():
        assert f"{name}.before_14" in result.stderr
        assert (drsolve.folder / f"{name}.before_14").read_bytes() == content
    assert result.dataset("line.h5", "step")[-3:].tolist() == [20, 22, 24]
    assert result.table("monitor.csv")["step"].tolist() == [15, 20, 24]


def test_damaged_history_counts_as_damage(drsolve):
    drsolve.run(WAVE, overrides={"time.steps": 14, "checkpoint.every": 7})
    with h5py.File(drsolve.folder / CHECKPOINT, "r+") as file:
        file["receivers/line/traces"][3, 2] += 1
    result = drsolve.run(WAVE)
    assert "/receivers/line/traces does not match its checksum" in result.stderr
    assert result.report["resumed_from_step"] == 7


def test_a_damaged_header_gets_one_warning_and_no_noise(drsolve):
    drsolve.run(WAVE, overrides={"time.steps": 14, "checkpoint.every": 7})
    path = drsolve.folder / CHECKPOINT
    path.write_bytes(path.read_bytes().replace(b"spacing\0", b"spacinG\0"))
    result = drsolve.run(WAVE)
    assert result.report["resumed_from_step"] == 7
    (warning,) = result.stderr.splitlines()
    assert f"{CHECKPOINT} is damaged" in warning


def test_a_changed_input_is_refused_but_another_copy_is_not(drsolve):
    text = WAVE.replace("initial = random(1)", "file = start.npy")
    values = np.arange(40 * 12 * 20.0).reshape(40, 12, 20)
    np.save(drsolve.folder / "start.npy", values)
    drsolve.run(text, overrides={"time.steps": 7})
    np.save(drsolve.folder / "copy.npy", np.asfortranarray(values, "i2"))
    values[39, 11, 19] += 1
    np.save(drsolve.folder / "start.npy", values)
    assert "field.u.file was values with checksum" in drsolve.run(text, status=2).stderr
    assert drsolve.run(text, overrides={"field.u.file": "copy.npy"}).report["resumed_from_step"] == 7


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"output.fields": "u"}, "does not hold the field `old`"),
        ({"output.region": "::2 : :"}, "on 10 x 12 x 40 cells, but the grid has size 20 x 12 x 40"),
        ({"grid.spacing": "1 2 1"}, "spacing 2 along y, but the grid has 1"),
    ],
)
def test_restart_names_what_is_wrong_with_the_file(drsolve, written, message):
    drsolve.run(WAVE, overrides=written | {"time.steps": 0}, folder="other")
    assert message in drsolve.run(WAVE, "--restart", "other/out/wave_00000000.h5", status=2).stderr


def test_restart_may_change_the_precision(drsolve):
    single = drsolve.run(WAVE).fields(CHECKPOINT)
    longer = {"grid.precision": "double", "time.steps": 25}
    double = drsolve.run(WAVE, "--restart", f"../{CHECKPOINT}", overrides=longer, folder="double")
    assert_same_bits(double.fields(CHECKPOINT)["old"], single["u"].astype(float))


def test_a_later_format_is_refused_and_not_passed_over(drsolve):
    drsolve.run(WAVE, overrides={"time.steps": 14, "checkpoint.every": 7})
    with h5py.File(drsolve.folder / CHECKPOINT, "r+") as file:
        file.attrs["format_version"] = 2
    assert "format version 2" in drsolve.run(WAVE, status=2).stderr


@pytest.mark.parametrize("release", sorted(FORMATS.glob("version_*")), ids=lambda folder: folder.name)
def test_files_of_every_format_version_still_restart(drsolve, release):
    shutil.copytree(release, drsolve.folder, dirs_exist_ok=True)
    overrides = {"time.steps": 9, "machine.backend": "reference"}
    unbroken = drsolve.run(release / "run.ini", overrides=overrides, folder="unbroken").folder
    resumed = drsolve.run(Path("run.ini"), overrides=overrides)
    restarted = drsolve.run(
        release / "run.ini", "--restart", release / "output.h5", overrides=overrides, folder="again"
    )
    for result in (resumed, restarted):
        assert (result.report["resumed_from_step"], result.report["steps"]) == (5, 4)
        assert_same_bits(result.fields("output.h5"), read_fields(unbroken / "output.h5"))
    assert_same_bits(resumed.dataset("line.h5", "traces"), read_dataset(unbroken / "line.h5", "traces"))
    assert (drsolve.folder / "monitor.csv").read_text() == (unbroken / "monitor.csv").read_text()


def test_a_stored_checkpoint_in_chunks_still_resumes(drsolve):
    release = FORMATS / "version_1"
    (drsolve.folder / "chunked.h5").write_bytes(lzma.decompress((release / "chunked.h5.xz").read_bytes()))
    with h5py.File(drsolve.folder / "chunked.h5") as file:
        assert file["fields/u"].chunks
    resumed = drsolve.run(release / "chunked.ini", overrides={"time.steps": 2, "machine.backend": "reference"})
    assert resumed.report["resumed_from_step"] == 1
    k, j, i = np.indices((21, 67, 203))
    assert_same_bits(resumed.fields("chunked.h5"), {"u": i + 256.0 * (j == 5) + 512 * (k == 20) + 2})


def test_a_second_job_on_the_same_files_is_refused(drsolve):
    job = drsolve.start(WAVE, overrides=ENDLESS, report=False)
    wait_until(job, (drsolve.folder / "monitor.csv").exists)
    second = drsolve.run(Path("run.ini"), "--fresh", status=2)
    assert f"{CHECKPOINT} is being written by another job" in second.stderr
    job.process.terminate()
    job.wait(75)
    assert [name for name in names_in(drsolve.folder) if ".partial" in name] == []


def test_a_folder_in_the_way_is_found_before_the_work(drsolve):
    (drsolve.folder / "u.h5").mkdir()
    assert "u.h5: it is a folder" in drsolve.run(RAMP, overrides={"output.file": "u.h5"}, status=2).stderr


def test_a_disk_that_fills_up_keeps_the_finished_outputs(drsolve):
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mkdir -p out && mount -t tmpfs -o size=300k none out"
    if subprocess.run([*isolated, mount], cwd=drsolve.folder, capture_output=True, check=False).returncode:
        pytest.skip("cannot mount a small disk")
    whole = drsolve.run(WAVE, folder="whole").folder
    script = f'{mount} && "$@"; status=$?; cp -r out left; exit $status'
    command = [*isolated, script, "sh", *MPIRUN, "-n", "2", BINARY, "-c", whole / "run.ini"]
    result = subprocess.run(
        command, cwd=drsolve.folder, env=environment(), capture_output=True, text=True, timeout=60, check=False
    )
    assert (result.returncode, result.stderr.count("No space left on device")) == (1, 1)
    left = names_in(drsolve.folder / "left")
    assert [name for name in left if not name.startswith("wave")] == []
    for name in set(left) - {"wave.xmf"}:
        assert (drsolve.folder / "left" / name).read_bytes() == (whole / "out" / name).read_bytes()

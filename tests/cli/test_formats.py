"""Files that earlier releases wrote, from tests/formats, still open."""

import lzma
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from harness import ROOT, assert_same_bits, read_dataset, read_fields

FORMATS = ROOT / "tests/formats"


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

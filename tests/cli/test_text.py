"""A user's text stays text: in file names, in the files that hold it, and in messages."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from command_cases import CHECKPOINT, RESIDENT, WAVE
from harness import assert_same_bits, read_fields

AWKWARD = "é 漢 %s%n <&>' $(touch ran) `touch ran` \\ *"
MARK = "*/ #error unmistakable"


def test_awkward_paths_and_comments_change_nothing(drsolve):
    clean = drsolve.run(WAVE, folder="clean")
    folder = drsolve.folder / AWKWARD
    folder.mkdir()
    np.save(folder / f"{AWKWARD}.npy", clean.fields("out/wave_00000000.h5")["u"])
    text = WAVE.replace("initial = random(1)", f'file = "{AWKWARD}.npy"').replace("old' = u", f"old' = u ; {MARK}")
    for name in ("monitor.csv", "wave_{step}.h5", CHECKPOINT):
        text = text.replace(name, f"{AWKWARD}{name}")
    (folder / f"{MARK[3:]}.ini").write_text(text)

    arguments = [Path(AWKWARD, f"{MARK[3:]}.ini"), "--emit", f"{AWKWARD}/source", "--trace", f"{AWKWARD}.json"]
    options = {"overrides": RESIDENT, "env": {"TMPDIR": folder}}
    result = drsolve.run(*arguments, **options)
    assert_same_bits(result.fields(AWKWARD + CHECKPOINT), clean.fields(CHECKPOINT))
    assert (result.folder / f"{AWKWARD}monitor.csv").read_text() == (clean.folder / "monitor.csv").read_text()
    assert json.loads((result.folder / f"{AWKWARD}.json").read_text())
    assert AWKWARD + CHECKPOINT in drsolve.run(*arguments, **options).stdout
    assert not list(drsolve.folder.rglob("ran"))

    (series,) = result.folder.glob("out/*.xmf")
    files = [item.text.strip() for item in ElementTree.parse(series).iter("DataItem") if "/fields/u" in item.text]
    assert len(files) == 5
    assert_same_bits(read_fields(series.parent / files[-1].removesuffix(":/fields/u")), clean.fields(CHECKPOINT))

    sources = [path.read_text() for path in (folder / "source").rglob("*") if path.is_file()]
    assert sources
    assert not any(word in source for source in sources for word in ("unmistakable", "touch ran", "kick"))


def test_a_mistake_quotes_its_line_as_it_is(drsolve):
    assert AWKWARD in drsolve.run(WAVE.replace("c = 0.125", f"c = {AWKWARD}"), status=2).stderr

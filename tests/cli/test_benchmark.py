"""scripts/benchmark, with tiny grids and cases that share their kernels."""

import json
import os
import sys
from pathlib import Path

import pytest

from harness import BINARY, ROOT, Job, environment, is_sanitized, shim_environment


def benchmark(folder, *arguments, status=0, env=None):
    """Returns what it printed, and the rows by name."""
    kept = Path(os.environ["XDG_CACHE_HOME"]) / "benchmark" / folder.name
    command = [sys.executable, ROOT / "scripts/benchmark", "--small", "--drsolve", BINARY, *arguments]
    command += ["--scratch", folder, "--keep", kept, "--json", "rows.json"]
    result = Job(command, folder, environment(env)).wait(status)
    return result, {f"{row['group']}/{row['case']}": row for row in json.loads((folder / "rows.json").read_text())}


def test_streamed_cases_are_checked_against_numpy(tmp_path):
    quick = ["--set", "machine.fused_steps=1", "--set", "machine.ranks=1 1 1"]
    _, rows = benchmark(tmp_path, "host/3d7", "disk/long-unblocked", "memory/short", *quick)
    assert [row["reports"][-1]["tier"] for row in rows.values()] == ["host", "disk", "disk"]
    assert all(0 < row["error"] < 1e-5 for row in rows.values())
    assert rows["disk/long-unblocked"]["fields moved"] >= 4 * (1 - 3 / 9.8)  # two steps of 9.8 MB; 3 may stay
    assert 1 <= rows["memory/short"]["scratch %"] <= 1.05

    _, rows = benchmark(tmp_path, "host/3d7", *quick, "--set", "field.u.initial=random(1)", status=1)
    assert rows["host/3d7"]["result"] == "WRONG"


def test_a_failing_case_spares_the_others(tmp_path):
    cases = ["stencils/3d7-single", "stencils/wave-single", "sharing/resident-2-devices", "scaling/weak-4"]
    only_for_u = ["--set", "equations.u'=u[1, 0, 0]", "--set", "machine.fused_steps=1"]
    result, rows = benchmark(tmp_path, *cases, *only_for_u, "--backend", "cuda", status=1, env=shim_environment())
    assert rows["stencils/wave-single"]["result"] == "FAILED"
    assert "stencils/wave-single: RuntimeError: exit status 2" in result.stderr
    first, shared = rows["stencils/3d7-single"], rows["sharing/resident-2-devices"]
    assert first["GCell/s"] == first["reports"][0]["gcells_per_second"] == shared["alone"]
    assert round(first["FMA limit"]) == round(132 * 128 * 1.98 / 7)
    assert rows["scaling/weak-4"]["result"] == "predicted"
    assert "| 3d7-single " in result.stdout and "CUDA shim" in result.stdout


def test_points_are_timed_against_the_shot_without_them(tmp_path):
    _, rows = benchmark(tmp_path, "points/sources-volume", "--set", "machine.fused_steps=1")
    row = rows["points/sources-volume"]
    assert [row["without"], row["GCell/s"]] == [report["gcells_per_second"] for report in row["reports"]]


@pytest.mark.skipif(is_sanitized(), reason="Python cannot load this library")
def test_a_box_is_timed_against_a_plain_copy(tmp_path):
    _, rows = benchmark(tmp_path, "boxes/write")
    row = rows["boxes/write"]
    assert row["result"] in ("met", "missed") and row["time ratio"] == pytest.approx(row["plain"] / row["GB/s"])

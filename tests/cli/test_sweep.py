"""Tiers, budgets, ranks and devices, as the command shows them. tests/mpi/sweep tries the schedules themselves."""

import json
import re
import sys
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from harness import assert_same_bits

NX, NY, NZ = 64, 64, 120
PLANE_BYTES = 4 * NX * NY
HEAT = f"""
    [grid]
    size = {NX} {NY} {NZ}
    precision = single
    [time]
    steps = 12
    [field u]
    initial = random(1)
    boundary = neumann
    [equations]
    u' = u + 0.1 * laplace(u)
    [output]
    file = out.h5
    region = ::3 ::5 :
    [machine]
    backend = cpu
    threads = 1
    fused_steps = 1
    scratch = scratch
"""
SHUFFLED = {"DRSOLVE_SHUFFLE": 7}
on_cpu_and_gpu = pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])


def machine(**keys):
    return {f"machine.{key}": value for key, value in keys.items()}


ON_DISK = machine(device_memory=60 * PLANE_BYTES, host_memory=40 * PLANE_BYTES)


def interpreted(drsolve, overrides=None):
    overrides = (overrides or {}) | machine(backend="reference")
    return drsolve.run(HEAT, overrides=overrides, folder="reference").fields("out.h5")


def test_labels_stay_narrow_and_are_never_written_back(drsolve):
    np.save(drsolve.folder / "labels.npy", np.random.default_rng(1).integers(0, 4, (NZ, NY, NX), dtype=np.uint8))
    labelled = {"field.m.file": drsolve.folder / "labels.npy", "equations.u'": "u + 0.03 * m * laplace(u)"}
    labelled["grid.periodic"] = "z"  # so that no plane stays in memory between rounds
    overrides = labelled | ON_DISK | machine(round_steps=4, scratch="one two")
    result = drsolve.run(HEAT, overrides=overrides, env=SHUFFLED)
    report, cells = result.report, NX * NY * NZ
    assert (report["tier"], report["round_steps"]) == ("disk", 4)
    margins = 2 * 4 * PLANE_BYTES
    assert (report["bytes"]["disk_read"], report["bytes"]["disk_written"]) == (3 * (5 * cells + margins), 3 * 4 * cells)
    assert 0 < report["peak_bytes"]["device"] <= ON_DISK["machine.device_memory"]
    assert 0 < report["peak_bytes"]["host"] <= ON_DISK["machine.host_memory"]
    assert [list((drsolve.folder / name).iterdir()) for name in ("one", "two")] == [[], []]
    assert_same_bits(result.fields("out.h5"), interpreted(drsolve, labelled))


# Too short to be measured, so the plan is always the same.
UP_AND_DOWN = {"time.steps": 48} | machine(device_memory=30 * PLANE_BYTES, host_memory=46 * PLANE_BYTES, round_steps=16)


@on_cpu_and_gpu
def test_rounds_go_up_and_down_and_keep_their_last_planes_in_memory(drsolve, backend):
    overrides = UP_AND_DOWN | machine(backend=backend)
    planned = drsolve.run(HEAT, "--plan", overrides=overrides)
    assert "up and down in turn" in planned.stdout
    assert re.search(r"twice the disks would be 1\.\d+ times as fast; 2 such nodes [\d.]+ times", planned.stdout)
    result = drsolve.run(HEAT, overrides=overrides, env=SHUFFLED)
    assert result.report["round_steps"] == 16
    for way in ("disk_read", "disk_written"):
        assert result.report["bytes"][way] <= 3 * (NZ - 12) * PLANE_BYTES
        assert result.report["bytes"][way] == pytest.approx(planned.report["bytes"][way], rel=0.05)
    assert_same_bits(result.fields("out.h5"), interpreted(drsolve, {"time.steps": 48}))


def test_large_planes_from_a_slow_disk_go_one_slab_at_a_time_with_thick_ones_at_the_ends(drsolve):
    cluster = "[cluster]\nnodes = 1\nhost_memory = 64 GB\nscratch_space = 1 TB\ndisk = 1.48 GB/s\npcie = 45 GB/s\n"
    (drsolve.folder / "cluster.ini").write_text(cluster)
    cube = {"grid.size": "2344 2344 2344", "time.steps": 100000, "field.u.boundary": "fixed"}
    budgets = machine(backend="cuda", fused_steps=6, device_memory="12 GB", host_memory="24 GB")
    planned = drsolve.run(HEAT, "--plan", "--cluster", "cluster.ini", overrides=cube | budgets)
    assert "at the ends of a round, one at a time" in planned.stdout and "bottleneck:    the disk" in planned.stdout
    assert 2 * planned.report["round_steps"] * 4 * 2344**2 > 32.5e9
    disk_s = (planned.report["bytes"]["disk_read"] + planned.report["bytes"]["disk_written"]) / 1.48e9
    assert disk_s > 0.89 * planned.report["seconds"]["predicted"]
    # The disk would not wait for a link that is a quarter slower than it was said to be.
    assert planned.report["bytes"]["to_device"] / 33e9 < 0.9 * disk_s


@pytest.mark.parametrize("plane", [2, NZ - 3])
def test_an_infinity_is_found_among_the_planes_that_stay_in_memory(drsolve, plane):
    spoilt = {"equations.u'": "0.5 * u[0, 0, 1] + 1 / (abs(i - 5) + abs(j - 6) + abs(k - plane) + abs(step - 47))"}
    result = drsolve.run(HEAT, overrides=UP_AND_DOWN | spoilt | {"parameters.plane": plane}, status=3)
    assert f"field u became NaN or infinite at cell (5, 6, {plane})" in result.stderr


@on_cpu_and_gpu
@pytest.mark.parametrize(("ranks", "device_memory"), [(1, "1 MB"), (2, "100 KB")])
def test_small_planes_are_packed_on_scratch(drsolve, backend, ranks, device_memory):
    planes = 6001
    np.save(drsolve.folder / "labels.npy", np.random.default_rng(1).integers(0, 4, (planes, 5, 8), dtype=np.uint8))
    long = {"grid.size": f"8 5 {planes}", "time.steps": 4, "output.region": ": : ::7"}
    long |= {"field.m.file": drsolve.folder / "labels.npy", "equations.u'": "u + 0.03 * m * laplace(u)"}
    budgets = machine(device_memory=device_memory, host_memory="400 KB", round_steps=2, scratch="one two")
    result = drsolve.run(HEAT, ranks=ranks, overrides=long | budgets | machine(backend=backend, ranks=f"1 1 {ranks}"))
    assert result.report["tier"] == "disk" and "O_DIRECT" not in result.output
    assert 1.5 * 5 * 40 * planes <= result.report["bytes"]["disk_read"] < 1.01 * 2 * 5 * 40 * planes
    assert_same_bits(result.fields("out.h5"), interpreted(drsolve, long))


@on_cpu_and_gpu
def test_a_run_from_disk_is_observed_and_resumed(drsolve, backend):
    observed = {"source.s.field": "u", "source.s.at": "20.3 31.5 60.2", "source.s.value": "sin(t)"}
    observed |= {f"receivers.r.{key}": value for key, value in [("field", "u"), ("file", "r.h5"), ("count", 50)]}
    observed |= {"receivers.r.from": "1 2 3", "receivers.r.to": "40 60 117"}
    observed |= {"monitor.total": "sum(u)", "monitor.every": 2, "monitor.file": "m.csv"}
    expected = drsolve.run(HEAT, overrides=observed | machine(backend="reference"), folder="reference")
    streamed = observed | machine(backend=backend, host_memory=25 * PLANE_BYTES, device_memory=25 * PLANE_BYTES)
    for ranks, steps, resumed in [(2, 6, 0), (1, 12, 6)]:
        keys = {"time.steps": steps, "checkpoint.file": "state.h5", "checkpoint.every": 4}
        result = drsolve.run(HEAT, ranks=ranks, overrides=streamed | keys, env=SHUFFLED)
        assert (result.report["tier"], result.report["resumed_from_step"]) == ("disk", resumed)
    assert_same_bits(result.fields("out.h5"), expected.fields("out.h5"))
    assert_same_bits(result.dataset("r.h5", "traces"), expected.dataset("r.h5", "traces"))
    assert_same_bits(result.table("m.csv"), expected.table("m.csv"))


@on_cpu_and_gpu
@pytest.mark.parametrize(("ranks", "cut", "periodic"), [(1, "1 1 1", "x y z"), (2, "1 1 2", "z"), (2, "2 1 1", "y")])
def test_scratch_gets_no_halos_or_margins(drsolve, backend, ranks, cut, periodic):
    ring = {"grid.periodic": periodic}
    budgets = machine(device_memory=40 * PLANE_BYTES, host_memory=50 * PLANE_BYTES, round_steps=4)
    overrides = ring | budgets | machine(backend=backend, ranks=cut)
    result = drsolve.run(HEAT, ranks=ranks, overrides=overrides, env=SHUFFLED)
    planes, rest = divmod(result.report["bytes"]["disk_written"], PLANE_BYTES)
    assert (result.report["round_steps"], rest) == (4, 0)
    # Without margins along z, a round may keep its last planes in memory.
    assert planes == 3 * NZ if "z" in periodic else 2 * NZ < planes <= 3 * NZ
    assert_same_bits(result.fields("out.h5"), interpreted(drsolve, ring))


def test_a_job_that_would_prefer_the_disk_does_without_it(drsolve):
    cramped = {"grid.size": "128 128 200", "grid.precision": "double", "grid.periodic": "z", "time.steps": 400}
    cramped |= machine(host_memory="27.3 MB", device_memory="16 MB", fused_steps=8)
    result = drsolve.run(HEAT, "--plan", overrides=cramped, prefix=["prlimit", "--fsize=10000000"])
    assert result.report["tier"] == "host"


def test_budgets_beyond_the_jobs_memory_are_cut_with_a_warning(drsolve):
    greedy = {"grid.size": "512 512 512"} | machine(device_memory="12 GB", host_memory="2 GB")
    result = drsolve.run(HEAT, "--plan", overrides=greedy, env={"SLURM_MEM_PER_NODE": 400})
    assert sum(result.report["peak_bytes"].values()) < 300e6
    assert "machine.device_memory asks for 12 GB" in result.stderr
    assert "machine.host_memory asks for 2 GB" in result.stderr


def test_a_pass_moves_the_field_once_each_way(drsolve):
    result = drsolve.run(HEAT, overrides=machine(device_memory=60 * PLANE_BYTES, pass_steps=3), env=SHUFFLED)
    report, output = result.report, result.fields("out.h5")
    assert (report["tier"], report["pass_steps"]) == ("host", 3)
    assert report["bytes"]["to_device"] == 4 * NZ * PLANE_BYTES
    assert report["bytes"]["from_device"] == 4 * NZ * PLANE_BYTES + output["u"].nbytes
    assert_same_bits(output, interpreted(drsolve))


def test_resident_memory_does_not_grow_with_the_domain(drsolve):
    measure = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"

    def peak_bytes(planes):
        result = drsolve.run(
            HEAT,
            "--quiet",
            overrides={"grid.size": f"{NX} {NY} {planes}", "time.steps": 2} | machine(host_memory="6 MB"),
            prefix=[sys.executable, "-c", measure],
            env={"ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=0"},
        )
        assert result.report["tier"] == "disk"
        assert result.report["peak_bytes"]["host"] <= 6e6
        return 1024 * int(result.stdout)

    planes = 500
    for length in (planes, 10 * planes):  # the compiler would count too
        peak_bytes(length)
    assert peak_bytes(10 * planes) - peak_bytes(planes) < 2 * planes * PLANE_BYTES


def test_the_trace_has_a_lane_for_each_link(drsolve):
    overrides = machine(device_memory=40 * PLANE_BYTES, host_memory=30 * PLANE_BYTES, ranks="1 2 1")
    result = drsolve.run(HEAT, "--trace", "trace.json", ranks=2, overrides=overrides, env=SHUFFLED)
    assert_same_bits(result.fields("out.h5"), interpreted(drsolve))
    assert re.search(r"waited .* for (disk|halos)", result.output)

    events = json.loads((result.folder / "trace.json").read_text())["traceEvents"]
    names = {(event["pid"], event["tid"]): event["args"]["name"] for event in events if event["name"] == "thread_name"}
    spans = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            spans[event["pid"], names[event["pid"], event["tid"]]].append((event["ts"], event["ts"] + event["dur"]))
    links = ["kernels", "uploads", "downloads", "disk reads", "disk writes", "network in", "network out"]
    assert {(rank, f"device 0: {link}") for rank in (0, 1) for link in links} <= set(spans)
    for lane in spans.values():
        assert all(0 <= begin <= end <= later + 0.01 for (begin, end), (later, _) in pairwise(lane))


def test_the_budget_that_a_refusal_asks_for_is_enough(drsolve):
    short = {"time.steps": 2} | machine(ranks="1 1 2")
    refused = drsolve.run(HEAT, ranks=2, overrides=short | machine(device_memory="20 KB"), status=2)
    assert refused.stderr.count("raise machine.device_memory") == 1
    assert not (refused.folder / "out.h5").exists()
    needed = int(re.search(r"at least (\d+) bytes", refused.stderr)[1])
    assert needed < 8 * PLANE_BYTES
    result = drsolve.run(HEAT, ranks=2, overrides=short | machine(device_memory=needed))
    assert result.report["peak_bytes"]["device"] <= needed
    assert_same_bits(result.fields("out.h5"), interpreted(drsolve, {"time.steps": 2}))


def test_ranks_may_outnumber_the_cells_of_an_axis(drsolve):
    thin = {"grid.size": f"{NX} {NY} 2", "grid.periodic": "z", "equations.u'": "u + 0.05 * laplace(u, 8)"}
    result = drsolve.run(HEAT, ranks=3, overrides=thin | machine(ranks="1 1 3"), env=SHUFFLED)
    assert result.report["bytes"]["network"] > 0
    assert_same_bits(result.fields("out.h5"), interpreted(drsolve, thin))


@pytest.mark.parametrize("budgets", [{}, machine(device_memory="17 MB", host_memory="20 MB")])
def test_long_messages_go_in_chunks(drsolve, budgets):
    wide = {"grid.size": "768 768 10", "time.steps": 2}
    result = drsolve.run(HEAT, ranks=2, overrides=wide | budgets | machine(ranks="1 1 2"), env=SHUFFLED)
    assert result.report["tier"] == ("disk" if budgets else "device")
    assert_same_bits(result.fields("out.h5"), interpreted(drsolve, wide))


@pytest.mark.parametrize("size", ["8 96 8", "8 8 96"])
def test_gpus_that_cannot_reach_each_other_go_through_the_host(drsolve, size):
    overrides = {"grid.size": size, "time.steps": 3} | machine(backend="cuda", devices="0 1 2", strategy="cache")
    gpus = {"DRSOLVE_SHIM_GPUS": 3, "DRSOLVE_SHIM_PROCESSORS": 1}
    result = drsolve.run(HEAT, overrides=overrides, shim=True, env=gpus)
    assert result.report["bytes"]["to_device"] > 0 == result.report["bytes"]["network"]
    assert_same_bits(result.fields("out.h5"), interpreted(drsolve, {"grid.size": size, "time.steps": 3}))


@pytest.mark.parametrize(("cut", "imports"), [("1 2 1", True), ("1 1 2", True), ("1 2 1", False)])
def test_ranks_of_a_node_copy_between_their_gpus_where_they_can(drsolve, cut, imports):
    small = {"grid.size": "8 12 24", "time.steps": 5, "grid.periodic": "y z"}
    gpus = {"DRSOLVE_SHIM_IPC": int(imports), "DRSOLVE_SHIM_PROCESSORS": 1}
    overrides = small | machine(backend="cuda", strategy="cache", ranks=cut)
    result = drsolve.run(HEAT, ranks=2, overrides=overrides, shim=True, env=gpus)
    moved = result.report["bytes"]
    assert moved["network"] > 0 and moved["to_device"] == (0 if imports else moved["network"])
    assert_same_bits(result.fields("out.h5"), interpreted(drsolve, small))


SHORT_ROUNDS = ON_DISK | machine(round_steps=60)
ONCE = machine(device_memory=215 * PLANE_BYTES, fused_steps=2)
IN_REGION = {"field.u.region.x": "3:7 40:50", "field.u.region.y": "1 4:9", "field.u.region.z": "10:20 65:75"}


@pytest.mark.parametrize("budgets", [{}, ONCE, IN_REGION, SHORT_ROUNDS, SHORT_ROUNDS | {"grid.periodic": "x y"}])
def test_an_infinity_is_reported_with_its_cell(drsolve, budgets):
    overrides = {"equations.u'": "u + 1 / (abs(i - 5) + abs(j - 6) + abs(k - 70) + abs(step - 130))", "time.steps": 600}
    result = drsolve.run(HEAT, overrides=overrides | budgets, status=3)
    assert "field u became NaN or infinite at cell (5, 6, 70)" in result.stderr
    first, last = map(int, re.search(r"between steps (\d+) and (\d+)", result.stderr).groups())
    assert first <= 130 < last <= first + 100


@on_cpu_and_gpu
@pytest.mark.parametrize("periodic", [{}, {"grid.periodic": "x z"}])
def test_fields_that_fit_only_once_stay_resident(drsolve, backend, periodic):
    result = drsolve.run(HEAT, overrides=periodic | ONCE | machine(backend=backend), env=SHUFFLED)
    assert result.report["tier"] == "device"
    assert_same_bits(result.fields("out.h5"), interpreted(drsolve, periodic))


def test_a_described_cluster_needs_no_hardware(drsolve):
    (drsolve.folder / "cluster.ini").write_text("[cluster]\nnodes = 2\ngpus_per_node = 4\nhost_memory = 1 TB\n")
    huge = {"grid.size": "6000 6000 6000", "time.steps": 1000}
    result = drsolve.run(HEAT, "--plan", "--cluster", "cluster.ini", overrides=huge)
    assert (result.report["ranks"], result.report["tier"]) == (8, "host")
    assert "bottleneck:" in result.stdout
    refused = drsolve.run(
        HEAT, "--plan", "--cluster", "cluster.ini", overrides={"grid.size": "9000 9000 9000"}, status=2
    )
    assert "scratch space" in refused.stderr and "run on 16 ranks" in refused.stderr

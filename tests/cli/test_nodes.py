"""Ranks on several nodes, which tests/support/pretend_nodes.c makes of one machine."""

import re

import pytest

from command_cases import RESIDENT, WAVE, assert_same_as_unbroken
from harness import BINARY, ENVIRONMENT, ROOT

LIBRARY = BINARY.parent / "tests/libpretend_nodes.so"
RUN_FILES = ROOT / "scripts/benchmarks/run_files"

STREAMS = """
[grid]
size = 32 32
[time]
steps = 1
[field up down still]
initial = random(1)
boundary = constant 0
[equations]
up' = up[-1, -1] + still
down' = down[2, 2]
still' = up + down
"""


def run_on_nodes(drsolve, text, nodes, *arguments, **options):
    """`nodes` has a character for each rank."""
    if not LIBRARY.exists():
        pytest.skip("pretend_nodes was not built")
    asan = ENVIRONMENT["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    prefix = ["env", f"LD_PRELOAD={LIBRARY}", f"PRETEND_NODES={nodes}", f"ASAN_OPTIONS={asan}"]
    return drsolve.run(text, *arguments, ranks=len(nodes), prefix=prefix, **options)


@pytest.mark.parametrize(("nodes", "crossings"), [("aabb", 1), ("abab", 1), ("abcb", 2)])
def test_the_ranks_of_a_node_lie_together_in_any_order(drsolve, nodes, crossings):
    line = RESIDENT | {"machine.ranks": "1 1 4"}
    result = run_on_nodes(drsolve, WAVE, nodes, overrides=line)
    moved = result.report["bytes"]
    assert result.report["nodes"] == len(set(nodes))
    assert 3 * moved["between_nodes"] == crossings * moved["network"] > 0
    assert_same_as_unbroken(drsolve)


def test_the_plan_knows_the_bytes_between_nodes(drsolve):
    grid = RESIDENT | {"machine.ranks": "1 2 2", "grid.size": "20 64 64", "output.every": 24, "monitor.every": 24}
    planned = run_on_nodes(drsolve, WAVE, "abab", "--plan", overrides=grid).report["bytes"]
    moved = run_on_nodes(drsolve, WAVE, "abab", overrides=grid).report["bytes"]
    assert 0 < moved["between_nodes"] < moved["network"]
    for key in ("network", "between_nodes"):
        assert planned[key] == pytest.approx(moved[key], rel=0.02)


@pytest.mark.parametrize("cut", ["2 1", "1 2"])
def test_a_field_is_sent_only_the_way_and_as_deep_as_it_is_read(drsolve, cut):
    result = drsolve.run(STREAMS, ranks=2, overrides=RESIDENT | {"machine.ranks": cut})
    assert result.report["bytes"]["network"] == (1 + 2) * 32 * 8


def test_the_plan_knows_how_deep_stages_read(drsolve):
    text = "[grid]\nsize = 512 512 1024\nprecision = single\n[time]\nsteps = 100\n[field p v]\nboundary = even\n"
    text += "[equations]\nv' = v + forward_z(p, 4) / 4\n[stage pressure]\np' = p + backward_z(v, 4) / 4\n"
    (drsolve.folder / "cluster.ini").write_text("[cluster]\nnodes = 2\nhost_memory = 512 GB\n")
    result = drsolve.run(text, "--plan", "--cluster", "cluster.ini", overrides={"machine.ranks": "1 1 2"})
    assert result.report["bytes"]["network"] == 2 * (1 + 2) * 4 * 512 * 512 * 100


def plan_for_cluster(drsolve, name, cluster, size):
    (drsolve.folder / "cluster.ini").write_text(f"[cluster]\nhost_memory = 512 GB\n{cluster}\n")
    overrides = {"grid.size": size, "time.steps": 100}
    return drsolve.run(RUN_FILES / f"{name}.ini", "--plan", "--cluster", "cluster.ini", overrides=overrides)


def test_d3q19_sends_the_five_populations_that_cross_a_face(drsolve):
    result = plan_for_cluster(drsolve, "lbm", "nodes = 2\nnetwork = 1 Gbit/s", "512 512 1024")
    assert (result.report["rank_grid"], result.report["exchange_steps"]) == ([1, 1, 2], 1)
    assert result.report["bytes"]["between_nodes"] == pytest.approx(5 * 4 * 4 * 512 * 512 * 100, rel=0.02)


def test_a_wave_hides_its_exchanges_without_a_second_copy(drsolve):
    cluster = "nodes = 16\ngpus_per_node = 4\nnetwork = 1600 Gbit/s"
    many = plan_for_cluster(drsolve, "acoustic", cluster, "4096 4096 4096")
    one = plan_for_cluster(drsolve, "acoustic", "nodes = 1", "1024 1024 1024")
    assert "in place" in many.stdout
    share = one.report["seconds"]["predicted"] / many.report["seconds"]["predicted"]
    assert share > 0.85
    whole, *losses = map(float, re.findall(r"([\d.]+)%", re.search(r"^time: .*", many.stdout, re.MULTILINE)[0]))
    assert whole == pytest.approx(100 * share, abs=3) and sum(losses) == pytest.approx(100 - whole, abs=0.3)


def test_margins_need_no_packing(drsolve):
    result = plan_for_cluster(drsolve, "acoustic", "nodes = 4", "256 256 4096")
    assert result.report["rank_grid"] == [1, 1, 4] and " 0.0% packing" in result.stdout


def test_a_job_with_memory_to_spare_on_many_nodes_gives_up_no_speed_for_it(drsolve):
    def plan(gbits):
        cluster = f"nodes = 16\ngpus_per_node = 4\nnetwork = {gbits} Gbit/s"
        return plan_for_cluster(drsolve, "fdtd_cpml", cluster, "2048 2048 2048").report["seconds"]["predicted"]

    assert plan(1600) <= plan(400)


def test_only_a_single_gpu_takes_slabs_to_save_memory_that_it_can_spare(drsolve):
    assert "slabs of" in plan_for_cluster(drsolve, "lbm", "nodes = 1", "512 512 512").stdout
    assert "slabs of" not in plan_for_cluster(drsolve, "lbm", "nodes = 1\ngpus_per_node = 2", "512 512 512").stdout


def test_fewer_ranks_are_advised_where_they_would_be_faster(drsolve):
    cluster = "nodes = 1\ngpus_per_node = 4\nlatency = 100 ms"
    assert re.search(
        r"advice: +start 1 rank per node, not 4", plan_for_cluster(drsolve, "acoustic", cluster, "512 512 512").stdout
    )


def test_a_slow_network_gets_only_the_surface_of_a_node(drsolve):
    cluster = "nodes = 8\ngpus_per_node = 8\nnetwork = 10 Gbit/s"
    result = plan_for_cluster(drsolve, "acoustic", cluster, "2048 2048 2048")
    surface = 3 * 2 * 2048**2 * 4 * 4 * 100  # three planes that are crossed both ways by four layers of one field
    assert result.report["bytes"]["between_nodes"] == pytest.approx(surface, rel=0.05)
    assert re.search(r"advice: +keep 8 ranks per node", result.stdout)

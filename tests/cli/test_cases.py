"""[cases]: a run for each row of a table, with sums, groups of ranks and a checkpoint of the finished rows."""

import contextlib
import os
import signal
import sys

import h5py
import numpy as np
import pytest

from command_cases import wait_until
from harness import MPIRUN, Job, assert_same_bits, environment, is_sanitized, python_environment, read_until

SHOT = """
[grid]
size = 13 9 7
precision = single
[time]
steps = length
[parameters]
length = 6
shot = 0
place = 3
gain = 2
[field u]
boundary = dirichlet 0
[field image]
cases = sum
[equations]
u' = u + 0.1 * laplace(u)
image' = image + 3 * u
[source s]
field = u
at = place 4 3
value = gain * 1.5
[receivers line]
field = u
at = 6 4 3
file = traces_{shot}.h5
[monitor]
total = sum(u)
every = 4
file = totals.csv
[output last]
file = last_{shot}.h5
[output image]
fields = image
file = image.h5
[output part]
fields = image
region = 1::3 2:8:2 1:
file = part.h5
[machine]
backend = reference
strategy = split
"""
CASES = SHOT + "[cases]\nfile = shots.csv\n"
SAVED = CASES + "[checkpoint]\nfile = state.h5\n"
# The gains cancel, so that another order of adding gives other bits.
ROWS = [(1, 3.5, 3e7), (2, 4.25, 0.3), (3, 3.5, -3e7), (4, 9.5, 0.7), (5, 6.5, 11)]
LONG = 10**12


def save_rows(drsolve, rows=ROWS, header="shot,place,gain", folder="."):
    (drsolve.folder / folder).mkdir(exist_ok=True)
    lines = [header, *(",".join(map(str, row)) for row in rows)]
    (drsolve.folder / folder / "shots.csv").write_text("\n".join(lines) + "\n")


def run(drsolve, text=SAVED, *arguments, **options):
    return drsolve.run(text, *arguments, report=False, **options)


def added(result, shots):
    total = np.zeros((7, 9, 13), np.float32)
    for shot in shots:
        total += result.fields(f"last_{shot}.h5")["image"]
    return total


def assert_sums(result, shots=(1, 2, 3, 4, 5)):
    total = added(result, shots)
    assert total.any()
    assert_same_bits(result.fields("image.h5"), {"image": total})
    assert_same_bits(result.fields("part.h5"), {"image": total[1:, 2:8:2, 1::3]})
    table = result.table("totals.csv")
    assert table["shot"][table["step"] == 0].tolist() == list(shots)


def cases_run(result):
    return [int(line.split()[1]) for line in result.stdout.splitlines() if line.startswith("Case ") and "(" in line]


def test_each_case_is_the_single_run_with_its_parameters(drsolve):
    save_rows(drsolve)
    result = run(drsolve, CASES)
    assert_sums(result)
    assert not np.array_equal(added(result, [1, 2, 3, 4, 5]), added(result, [1, 3, 2, 4, 5]))
    assert "Case 2 of 5 (shot = 2, place = 4.25, gain = 0.3): 6 steps in" in result.stdout
    table = result.table("totals.csv")
    assert list(table) == ["step", "time", "shot", "place", "gain", "total"]
    for shot, place, gain in ROWS[1:4:2]:
        overrides = {"parameters.shot": shot, "parameters.place": place, "parameters.gain": gain}
        single = run(drsolve, SHOT, overrides=overrides, folder="single")
        assert_same_bits(result.fields(f"last_{shot}.h5"), single.fields(f"last_{shot}.h5"))
        assert_same_bits(*(each.dataset(f"traces_{shot}.h5", "traces") for each in (result, single)))
        for name, values in single.table("totals.csv").items():
            assert_same_bits(table[name][table["shot"] == shot], values)
        assert set(table["gain"][table["shot"] == shot]) == {gain}


@pytest.mark.parametrize(
    ("ranks", "machine"),
    [
        (3, {"ranks_per_case": 1}),
        (4, {"ranks_per_case": 2, "backend": "cpu"}),
        (2, {}),
    ],
)
def test_the_results_do_not_depend_on_the_groups(drsolve, ranks, machine):
    save_rows(drsolve)
    save_rows(drsolve, folder="plain")
    plain = run(drsolve, folder="plain")
    result = run(drsolve, ranks=ranks, overrides={f"machine.{key}": value for key, value in machine.items()})
    assert f"5 cases, {ranks // machine.get('ranks_per_case', ranks)} at a time" in result.stdout
    assert cases_run(result) == [1, 2, 3, 4, 5]
    for name in ("image.h5", "part.h5", "last_5.h5", "state.h5"):
        assert_same_bits(result.fields(name), plain.fields(name))
    assert (result.folder / "totals.csv").read_text() == (plain.folder / "totals.csv").read_text()


def test_groups_share_a_gpu(drsolve, shim):
    save_rows(drsolve, ROWS[:3])
    overrides = {"machine.backend": "cuda", "machine.ranks_per_case": 1}
    assert_sums(run(drsolve, ranks=2, overrides=overrides, shim=shim), [1, 2, 3])


def test_later_cases_compile_nothing(drsolve, tmp_path):
    def cached_after(rows):
        save_rows(drsolve, rows)
        run(drsolve, CASES, overrides={"machine.backend": "cpu"}, env={"XDG_CACHE_HOME": tmp_path / "cache"})
        return sorted(path for path in (tmp_path / "cache").rglob("*") if path.is_file())

    first = cached_after(ROWS[:1])
    assert first
    assert cached_after(ROWS) == first


def test_a_plane_has_a_picture_of_its_sums_and_tables_of_its_own(drsolve):
    text = """
        [grid]
        size = 5 4
        [time]
        steps = 2
        [cases]
        file = shots.csv
        [field s]
        cases = sum
        [equations]
        s' = s + a * (i + 10 * j)
        [monitor]
        most = max(s)
        file = most_{a}.csv
        [output]
        file = s.h5
        [output picture]
        file = s.png
        [machine]
        backend = reference
    """
    save_rows(drsolve, [(2,), (0.5,)], "a")
    result = run(drsolve, text, ranks=2)
    assert_same_bits(result.fields("s.h5")["s"], 5 * (np.arange(5.0) + 10 * np.arange(4)[:, None]))
    assert result.table("most_0.5.csv")["most"].tolist() == [0, 34]
    assert (result.folder / "s.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGUSR1, 75), (signal.SIGTERM, 75)])
def test_only_the_case_under_way_is_lost(drsolve, number, status):
    header = "shot,place,gain,length"
    save_rows(drsolve, [(*row, LONG if row[0] == 4 else 6) for row in ROWS], header)
    job = drsolve.start(SAVED, report=False, overrides={"monitor.every": LONG, "receivers.line.every": LONG})
    read_until(job.process.stdout, "Case 3 of 5 (")
    job.process.send_signal(number)
    stopped = job.wait(status)
    assert status < 0 or "stopped on request after 3 of 5 cases, with a checkpoint in state.h5" in stopped.stderr
    assert not (drsolve.folder / "image.h5").exists()

    save_rows(drsolve, [(*row, 6) for row in ROWS], header)
    overrides = {"monitor.every": LONG, "receivers.line.every": LONG, "machine.ranks_per_case": 1}
    result = run(drsolve, overrides=overrides, ranks=2 if status < 0 else 1)
    assert cases_run(result) == [4, 5]
    assert_sums(result)


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_case_that_waits_for_an_earlier_one_survives_a_kill(drsolve, is_damaged):
    header, rare = "shot,place,gain,length", {"monitor.every": LONG, "receivers.line.every": LONG}
    save_rows(drsolve, [(*row, LONG if row[0] == 3 else 6) for row in ROWS], header)
    job = drsolve.start(SAVED, report=False, ranks=2, overrides=rare | {"machine.ranks_per_case": 1})
    kept = drsolve.folder / "state.h5.case_4"
    wait_until(job, lambda: kept.exists() and any(kept.read_bytes()[:8]))
    for rank in job.ranks():
        with contextlib.suppress(ProcessLookupError):
            os.kill(rank, signal.SIGKILL)
    job.wait(None)
    if is_damaged:
        kept.write_bytes(kept.read_bytes()[:5000] + b"?" + kept.read_bytes()[5001:])

    save_rows(drsolve, [(*row, 6) for row in ROWS], header)
    result = run(drsolve, overrides=rare)
    assert cases_run(result) == ([3, 4, 5] if is_damaged else [3, 5])
    assert_sums(result)
    assert not list(drsolve.folder.glob("*.case_*"))


def test_the_time_limit_stops_it_between_cases(drsolve):
    save_rows(drsolve, ROWS[:2])
    overrides = {"machine.walltime": "0.001 s", "checkpoint.every": 100}
    assert "before the time limit after 1 of 2 cases" in run(drsolve, overrides=overrides, status=75).stderr
    assert_sums(run(drsolve, overrides=overrides), [1, 2])


def test_rows_may_be_added_but_finished_ones_must_stay(drsolve):
    save_rows(drsolve, ROWS[:3])
    run(drsolve)
    (drsolve.folder / "image.h5").unlink()
    (drsolve.folder / "totals.csv").unlink()
    again = run(drsolve)
    assert "Every case has finished" in again.stdout
    assert cases_run(again) == []
    assert_sums(again, [1, 2, 3])

    assert "time.dt was 1, and is now 2" in run(drsolve, overrides={"time.dt": 2}, status=2).stderr
    assert "cases.columns was shot place gain" in run(drsolve, SHOT + "[checkpoint]\nfile = state.h5", status=2).stderr
    save_rows(drsolve, [ROWS[0], (2, 5.5, 0.3), ROWS[2]])
    assert "holds case 2 with another row" in run(drsolve, status=2).stderr
    save_rows(drsolve, ROWS[:2])
    assert "holds 3 cases, but shots.csv has only 2" in run(drsolve, status=2).stderr

    save_rows(drsolve)
    longer = run(drsolve)
    assert cases_run(longer) == [4, 5]
    assert_sums(longer)
    assert cases_run(run(drsolve, SAVED, "--fresh", env={"SLURM_RESTART_COUNT": 1})) == []
    fresh = run(drsolve, SAVED, "--fresh")
    assert cases_run(fresh) == [1, 2, 3, 4, 5]
    assert_sums(fresh)


def test_a_changed_input_of_a_finished_case_is_noticed(drsolve):
    save_rows(drsolve, ROWS[:2])
    for shot in (1, 2):
        np.save(drsolve.folder / f"u_{shot}.npy", np.full((7, 9, 13), 0.5))
    overrides = {"field.u.file": "u_{shot}.npy"}
    run(drsolve, overrides=overrides)
    np.save(drsolve.folder / "u_2.npy", np.full((7, 9, 13), 0.25))
    assert "holds case 2 with another row, length, input" in run(drsolve, overrides=overrides, status=2).stderr


def test_a_damaged_checkpoint_gives_way_to_the_one_before(drsolve):
    save_rows(drsolve)
    run(drsolve)
    with h5py.File(drsolve.folder / "state.h5", "r+") as file:
        file["fields/image"][3, 4, 5] += 1
    result = run(drsolve)
    assert "state.h5 is damaged (/fields/image does not match its checksum)" in result.stderr
    assert cases_run(result) == [5]
    assert_sums(result)


def test_a_case_that_fails_is_named_and_the_finished_ones_are_kept(drsolve):
    save_rows(drsolve, [ROWS[0], (2, 9.5, 2e38), ROWS[2], (4, 1.5, 1), ROWS[4]])
    failed = run(drsolve, ranks=4, overrides={"machine.ranks_per_case": 1, "checkpoint.every": 9}, status=3)
    assert "case 2 of shots.csv (shot = 2, place = 9.5, gain = 2e+38): " in failed.stderr
    assert "The cases up to number 1 are kept in state.h5" in failed.stderr
    save_rows(drsolve)
    result = run(drsolve, ranks=3, overrides={"machine.ranks_per_case": 1})
    assert cases_run(result) == [2, 4, 5]
    assert_sums(result)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffshot;place;gain\r\n1;3,5;2\r\n\r\n2;4,25;3\r\n;;\r\n",
        '"shot", "place", "gain"\n1, 3.5, 2\n# moved\n2, 4.25, 3',
        "# shot place gain\n1.0e+00,3.5e+00,2.0e+00\n2.0e+00,4.25e+00,3.0e+00\n",
        "# the first line\n,shot,place,gain\n0,1,3.5,2\n1,2,4.25,3\n",
        "  gain\tplace\tshot\n2\t3.5\t1\n3\t4.25\t2\n",
    ],
)
def test_the_table_as_people_save_it(drsolve, text):
    (drsolve.folder / "shots.csv").write_bytes(text.encode())
    table = run(drsolve, CASES).table("totals.csv")
    assert [table[name][table["step"] == 0].tolist() for name in ("shot", "place", "gain")] == [
        [1, 2],
        [3.5, 4.25],
        [2, 3],
    ]


@pytest.mark.parametrize(
    ("table", "overrides", "message"),
    [
        ("1,3\n2,4\n", {}, "the first row must name the columns"),
        ("shot,place\n", {}, "no row of numbers follows"),
        ("shot,place\n1,3\n2\n", {}, "this row has 1 columns, but the header has 2"),
        ("shot,place\n1,east\n", {}, "'east' is not a plain, finite number"),
        ("shot,place (m)\n1,3\n", {}, "'place (m)' is not a name"),
        ("shot,x\n1,3\n", {}, "'x' is a built-in name"),
        ("shot,shot\n1,3\n", {}, "the column 'shot' is repeated"),
        ("shot,gian\n1,3\n", {}, "nothing uses 'gian'; did you mean 'gain'?"),
        ("shot,place\n1,3\n2,99\n", {}, "case 2 of shots.csv (shot = 2, place = 99): "),
        ("shot,place\n1,3\n1,4\n", {}, "which case 1 writes"),
        ("shot\n1\n2\n", {"grid.size": "12+shot 9 7"}, "change the grid's size"),
        ("shot\n1\n2\n", {"parameters.n": "2*shot", "checkpoint.file": "s{n}.h5"}, "change the name of"),
        ("shot\n1\n", {"parameters.shot": 2}, "each case takes 'shot' from its row"),
        ("shot\n1\n", {"output.last.file": "last.h5"}, "every case would write this file"),
        ("shot\n1\n", {"receivers.line.file": "line.h5"}, "put a column in its name, as in {shot}"),
        ("shot\n1\n", {"output.image.every": 2}, "sums are written once"),
        ("shot\n1\n", {"checkpoint.file": "s{shot}.h5"}, "one checkpoint serves all cases"),
        ("shot\n1\n", {"field.image.initial": 1}, "starts each case at 0"),
        ("shot\n1\n", {"field.c.cases": "sum", "monitor.of_c": "sum(c)"}, "nothing to sum"),
        ("shot\n1\n", {"monitor.file": "shots.csv"}, "would overwrite the same file that is read"),
        ("shot\n1\n", {"machine.ranks_per_case": 2}, "the job has 1 rank"),
    ],
)
def test_a_mistake_is_refused_before_any_case_runs(drsolve, table, overrides, message):
    (drsolve.folder / "shots.csv").write_text(table)
    assert message in run(drsolve, overrides=overrides, status=2).stderr
    assert sorted(path.name for path in drsolve.folder.iterdir()) == ["run.ini", "shots.csv"]


def test_the_flags(drsolve):
    save_rows(drsolve, ROWS[:2])
    overrides = {"machine.backend": "cpu", "machine.ranks_per_case": 1}
    planned = drsolve.run(SAVED, "--plan", ranks=2, overrides=overrides)
    assert "2 cases, 2 at a time" in planned.stdout
    assert "1 rank with" in planned.stdout
    assert not (drsolve.folder / "last_1.h5").exists()
    assert "do not go with [cases]" in drsolve.run(SAVED, status=2).stderr
    assert "--restart does not go with [cases]" in run(drsolve, SAVED, "--restart", "old.h5", status=2).stderr
    assert run(drsolve, SAVED, "--verify", ranks=2, overrides=overrides).stdout.count("Verif") == 2


FIT = """
[grid]
size = 7 6
[time]
steps = 5
[parameters]
shot = 1
[field m]
initial = 0.1
[field u]
boundary = constant 0
[equations]
u' = u + m * laplace(u)
[source s]
field = u
at = shot 2
value = 1
[receivers line]
field = u
observed = seen_{shot}.h5
file = line_{shot}.h5
[monitor]
J = misfit(line)
[gradient]
of = J
fields = m
[machine]
backend = reference
"""
FIT_CASES = FIT + "[cases]\nfile = shots.csv\n[checkpoint]\nfile = state.h5\n"


def save_observed(drsolve, shot, scale=1):
    with h5py.File(drsolve.folder / f"seen_{shot}.h5", "w") as file:
        file["time"], file["points"] = [0.0, 5], [[2.0, 3], [4, 1]]
        file["traces"] = scale * np.random.default_rng(shot).random((2, 2))


def test_gradients_are_summed_and_survive_a_resume(drsolve):
    gradient, objective = np.zeros((6, 7)), 0
    for shot in (2, 3, 4):
        save_observed(drsolve, shot)
        single = run(drsolve, FIT, overrides={"parameters.shot": shot, "gradient.file": "single.h5"})
        gradient += single.fields("single.h5")["m"]
        objective += single.attributes("single.h5")["objective"]
    assert gradient.any()
    save_rows(drsolve, [(2,)], "shot")
    run(drsolve, FIT_CASES)
    save_rows(drsolve, [(2,), (3,), (4,)], "shot")
    result = run(drsolve, FIT_CASES, ranks=2, overrides={"machine.ranks_per_case": 1})
    assert cases_run(result) == [2, 3]
    assert_same_bits(result.fields("gradient.h5"), {"m": gradient})
    assert result.attributes("gradient.h5")["objective"] == objective

    save_observed(drsolve, 3, scale=2)
    assert "holds case 2 with another" in run(drsolve, FIT_CASES, status=2).stderr
    apart = run(drsolve, FIT_CASES, "--fresh", overrides={"gradient.file": "gradient_{shot}.h5"})
    assert_same_bits(apart.fields("gradient_4.h5"), single.fields("single.h5"))


@pytest.mark.skipif(is_sanitized(), reason="Python cannot load this library")
def test_python_gets_the_summed_gradient_for_one_array_after_another(drsolve):
    save_rows(drsolve, [(2,), (4,)], "shot")
    for shot in (2, 4):
        save_observed(drsolve, shot)
    (drsolve.folder / "run.ini").write_text(FIT_CASES)
    script = """
import drsolve, numpy as np, pytest
m, change = np.full((6, 7), 0.1), 1e-6 * np.random.default_rng(1).random((6, 7))
with drsolve.Run("run.ini", fields={"m": m}) as run:
    with pytest.raises(drsolve.InputError, match="only to their end"):
        run.advance(3)
    gradient = run.gradient("m")
    assert np.array_equal(run["gradient_m"][1:5, 2:4], gradient[1:5, 2:4])
    with pytest.raises(drsolve.InputError, match="keeps only what it sums"):
        run["u"][0]
    ends = []
    for sign in (1, -1):
        run.reset(fields={"m": m + sign * change})
        run.advance()
        ends.append(run.monitor("J"))
assert (ends[0] - ends[1]) / 2 == pytest.approx((gradient * change).sum(), rel=1e-6)
"""
    Job([*MPIRUN, "-n", 2, sys.executable, "-c", script], drsolve.folder, environment(python_environment())).wait()


def test_each_case_may_add_to_a_sum_in_a_region_of_its_own(drsolve):
    save_rows(drsolve)
    assert_sums(run(drsolve, CASES, overrides={"field.image.region.x": "shot:shot+5"}))

"""Steps in legs, which are exchanged after each. Nothing that a user gets depends on whether the plan has them."""

import re

import pytest

from command_cases import RESIDENT
from harness import assert_same_bits
from test_nodes import plan_for_cluster
from test_property import contents

STAGGERED = """
[grid]
size = 24 40
[time]
steps = 12
dt = 0.25
[parameters]
pole = 99
[field v p]
initial = random(1)
boundary = dirichlet sin(t)
[equations]
v' = v + dt * forward_y(p, 4)
p' = p + dt * backward_y(v', 4)
[source kick]
field = p
at = 12 20
value = 1 / (step - pole) + v'[0, -1]
[receivers line]
field = v
from = 3 1
to = 20 38
count = 7
[monitor]
file = monitor.csv
every = 5
energy = sum(p^2 + v^2)
[output]
file = last.h5
"""


def run_in(drsolve, legs, text, *arguments, overrides=None, **options):
    keys = RESIDENT | {"machine.ranks": "1 2", "machine.fused_steps": 1} | (overrides or {})
    result = drsolve.run(text, *arguments, ranks=2, overrides=keys, env={"DRSOLVE_LEGS": int(legs > 1)}, **options)
    assert result.report["legs"] == legs
    return result


def test_a_run_resumes_with_legs_or_without(drsolve):
    drsolve.run(STAGGERED, overrides={"machine.backend": "reference"}, folder="expected")
    for legs, steps in [(2, 3), (1, 7), (2, 12)]:
        keys = {"time.steps": steps, "checkpoint.file": "state/last.h5"}
        report = run_in(drsolve, legs, STAGGERED, overrides=keys, folder="actual").report
        assert report["resumed_from_step"] + report["steps"] == steps
    (actual, actual_rows), (expected, expected_rows) = (contents(drsolve.folder / f) for f in ("actual", "expected"))
    assert_same_bits(actual, expected)
    assert actual_rows == expected_rows


def test_legs_send_each_field_as_deep_as_the_next_one_reads_it(drsolve):
    planned, moved = (run_in(drsolve, 2, STAGGERED, *flag).report["bytes"]["network"] for flag in (["--plan"], []))
    assert planned == 12 * 2 * (1 + 2) * 24 * 8
    assert planned <= moved <= planned * 13 / 12


def test_a_blow_up_is_told_alike(drsolve):
    runs = (run_in(drsolve, legs, STAGGERED, overrides={"parameters.pole": 11}, status=3) for legs in (1, 2))
    whole, divided = (re.search(r"field p became.*", run.stderr)[0] for run in runs)
    assert divided == whole


@pytest.mark.parametrize(
    ("lines", "legs"),
    [
        ("a' = b[0, 1]\nb' = a'[0, 1]\nc' = b'[1, 0]", 3),
        ("a' = b[0, 1]\nb' = a'\nc' = b'", 1),
        ("a' = b[0, 1]\nb' = a'[0, 1]\nc' = a", 1),
        ("a' = b[0, 1]\nb' = a'[0, 1] + a\nc' = (a' * b')[0, 1]", 2),
        ("a' = b[0, 1]\nb' = a'[0, 1]\n[source s]\nfield = b\nat = 4 4\nvalue = a", 1),
    ],
)
def test_a_leg_ends_before_an_offset_and_after_the_last_use_of_its_old_values(drsolve, lines, legs):
    text = f"[grid]\nsize = 16 16\nperiodic = x y\n[time]\nsteps = 1\n[field a b c]\n[equations]\n{lines}\n"
    assert drsolve.run(text, "--plan", overrides=RESIDENT, env={"DRSOLVE_LEGS": 1}).report["legs"] == legs


@pytest.mark.parametrize(
    ("name", "nodes", "size", "has_legs"),
    [("elastic8", 16, 1024, True), ("elastic8", 1, 512, False), ("fdtd_cpml", 2, 1024, False)],
)
def test_the_plan_takes_legs_where_they_are_faster(drsolve, name, nodes, size, has_legs):
    result = plan_for_cluster(drsolve, name, f"nodes = {nodes}", f"{size} {size} {size}")
    assert ("in 2 legs, with an exchange after each" in result.stdout) == has_legs

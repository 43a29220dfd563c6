"""Random equations on random layouts of ranks, devices, tiers and depths give the interpreter's bits.

DRSOLVE_PROPERTY_BACKEND  cpu, shim (CUDA on the stand-in) or gpu; several may be named (all three)
DRSOLVE_PROPERTY_CASES    how many cases for each (12 on cpu and gpu, 6 on the shim)
DRSOLVE_PROPERTY_SEED     the first seed (0)
DRSOLVE_PROPERTY_STRATEGY the strategy of every case (drawn at random)
DRSOLVE_PROPERTY_PREFIX   a command that wraps each rank under test, such as `compute-sanitizer --error-exitcode 9`

Any 12 seeds in a row pair every tier with 1 to 4 ranks, every fifth is a system of 10 to 30 fields, and two in five
have stages, except from disk on the shim. Three in seven (two on the shim) have feedback: monitors that expressions
and dt read, and `until`. Four in eleven have fields in half storage. Three in thirteen are written so that
steps can be divided into legs, and any resident layout may be forced to take those or not.
A failure shows the command; its folder has the run file.
"""

import itertools
import math
import os
import random
import re
import shlex
from dataclasses import dataclass

import h5py
import pytest

from harness import assert_same_bits
from property_cases import Case

TIERS = ["device", "host", "disk"]
PREFIX = shlex.split(os.environ.get("DRSOLVE_PROPERTY_PREFIX", ""))
PROBE_PLANES = 100_000
TIMEOUT_S = 400  # the stand-in and the sanitizers are slow


def parameters():
    first = int(os.environ.get("DRSOLVE_PROPERTY_SEED", 0))
    for target in os.environ.get("DRSOLVE_PROPERTY_BACKEND", "cpu shim gpu").split():
        count = int(os.environ.get("DRSOLVE_PROPERTY_CASES", 6 if target == "shim" else 12))
        for seed in range(first, first + count):
            yield pytest.param(target, seed, marks=[pytest.mark.gpu] * (target == "gpu"))


@dataclass
class Layout:
    target: str
    tier: str
    ranks: int
    devices: int
    keys: dict  # of [machine]
    forced: dict  # the environment that forces a cut or legs, or nothing

    def run(self, drsolve, case, size, *arguments, machine=None, overrides=None, **options):
        settings = {f"machine.{key}": value for key, value in (self.keys | (machine or {})).items()}
        settings |= {"grid.size": " ".join(map(str, size))} | (overrides or {})
        options |= {"ranks": self.ranks, "shim": self.target == "shim", "overrides": settings, "timeout": TIMEOUT_S}
        options["env"] = options.get("env", {}) | self.forced
        status = options.pop("status", 0)
        result = drsolve.run(case.text, *arguments, status=None, **options)
        while idle := re.search(r"has no effect.*\n *(\[source \w+\])", result.stderr):
            case.mute(idle[1])
            result = drsolve.run(case.text, *arguments, status=None, **options)
        assert status in (None, result.status), f"{result.folder}: {settings}\n{result.output}"
        return result


def can_stream(case, target):
    """Streaming makes many launches, and on the stand-in those with wide halos are slow."""
    return case.grows_with_planes() and (target != "shim" or case.reach <= 3)


def choose_case(target, seed):
    names = (f"{target == 'cpu'} {seed}{'+' * attempt}" for attempt in itertools.count())
    is_slow = target == "shim" and TIERS[seed % 3] == "disk"
    is_large, has_stages = seed % 5 == 4, seed % 5 in (0, 2) and not is_slow
    has_feedback = seed % 7 in ((0, 5) if target == "shim" else (0, 3, 5))  # the stand-in is slow at reductions
    has_halves = seed % 11 in (1, 2, 7, 9)
    has_legs = seed % 13 in (3, 7, 11) and not has_stages
    most_steps = 5 if target == "shim" or is_large or has_stages else 8 if has_halves else 19
    cases = (Case(name, most_steps, is_large, has_stages, has_feedback, has_halves, has_legs) for name in names)
    return next(case for case in cases if TIERS[seed % 3] == "device" or can_stream(case, target))


def choose_layout(pick, case, target, tier, ranks):
    devices = pick.choice([1, 1, 2, 3])
    if target == "shim" and tier != "device":
        devices = min(devices, 4 // ranks)
    keys = {"backend": "cpu" if target == "cpu" else "cuda", "devices": " ".join(["0"] * devices), "scratch": "."}
    keys["threads"] = pick.randint(1, 3)
    for key, depths in [("fused_steps", [1, 2, 3, 4]), ("pass_steps", [1, 3, 6]), ("round_steps", [1, 5, 12])]:
        if pick.random() < 0.5:
            keys[key] = pick.choice(depths)
    if pick.random() < 0.7:
        grid = [1] * len(case.axes)
        for factor in [2, 2] if ranks == 4 else [ranks]:
            grid[pick.randrange(len(grid))] *= factor
        keys["ranks"] = " ".join(map(str, grid))
    fused = ["cache"] if target == "cpu" else ["registers", "registers", "shared", "cache"]
    fused = ["auto" if target == "cpu" else "shared"] * len(fused) if case.halves else fused
    keys["strategy"] = pick.choice(["auto", "split", "split", *fused])
    keys["strategy"] = os.environ.get("DRSOLVE_PROPERTY_STRATEGY", keys["strategy"])
    forced = pick.choice([{}, {"DRSOLVE_CUT": pick.randrange(1000)}])
    forced |= (
        {"DRSOLVE_LEGS": 1} if case.has_legs else case.aside.choice([{}, {"DRSOLVE_LEGS": 0}, {"DRSOLVE_LEGS": 1}])
    )
    return Layout(target, tier, ranks, devices, keys, forced)


def choose_size(pick, case, target, layouts):
    """Awkward sizes, and for CUDA some that span several tiles. Only a periodic axis may be shorter than the reach."""
    is_resident = all(layout.tier == "device" for layout in layouts)
    if target != "cpu" and (is_resident or target == "gpu") and pick.random() < 0.6:
        size = [pick.randint(n * 3 // 4, n) for n in ([700, 90] if len(case.axes) == 2 else [170, 150, 30])]
    else:
        size = [pick.choice([pick.randint(1, 8), pick.randint(9, 40), pick.randint(9, 40)]) for _ in case.axes]
        size[0] = pick.choice([size[0], size[0], 32, 65])
    if any(layout.tier == "disk" for layout in layouts):  # or the padding would dwarf the planes
        size[0] += 300 if len(case.axes) == 2 else 20
        if target == "shim" and len(case.axes) == 3:
            size[1] = max(size[1], 32)
    least = [4 if axis in case.periodic else max(case.least_size, 4) for axis in case.axes]
    return [max(pair) for pair in zip(size, least, strict=True)]


def drop_strategy_that_declines(drsolve, case, size, layout):
    """Only those that keep planes on the chip may decline equations."""
    if layout.keys.get("strategy") in ("registers", "shared"):
        plan = layout.run(drsolve, case, size, "--plan", folder="probe", status=None)
        if plan.status == 2 and "does not apply" in plan.stderr:
            layout.keys["strategy"] = "auto"


def least_budget(drsolve, case, size, layout, key):
    refusal = layout.run(drsolve, case, size, "--plan", machine={key: 1}, folder="probe", status=2)
    needed = re.search(r"needs at least (\d+) bytes", refusal.stderr)
    assert needed, refusal.stderr
    return int(needed[1])


def plans_tier(drsolve, case, size, layout):
    return f"tier {layout.tier}" in layout.run(drsolve, case, size, "--plan", folder="probe").stdout


def fit_budgets(drsolve, pick, case, size, layout):
    """Sets budgets a little above the least that the planner asks for. Returns how many planes need the tier."""
    keys, plane, tall = layout.keys, math.prod(size[:-1]) * case.updated_bytes_per_cell(), [*size[:-1], PROBE_PLANES]
    if layout.tier == "device":
        return 0
    if layout.tier == "host" or layout.target != "cpu" or pick.random() < 0.7:
        least = least_budget(drsolve, case, tall, layout, "device_memory")
        keys["device_memory"] = round(least * pick.choice([1, 1.3, 2, 3] if layout.tier == "host" else [2, 3]))
    if layout.tier == "disk":
        # Planes on disk are padded, so the device may need more before the fields can leave the host.
        whole_share = plane * PROBE_PLANES // layout.ranks
        while (least := least_budget(drsolve, case, tall, layout, "host_memory")) >= whole_share:
            keys["device_memory"] *= 3
        keys["host_memory"] = round(least * pick.choice([1, 1.3, 2]))
    total = layout.ranks * max(keys.get("device_memory", 0) * layout.devices, keys.get("host_memory", 0))
    # Padding and halos make far fewer planes enough, and every plane costs launches.
    enough = total // plane + 1
    planes = max(size[-1], enough // 16)
    while planes < enough and not plans_tier(drsolve, case, [*size[:-1], planes], layout):
        planes = 2 * planes + pick.randint(0, 1)
    planes = min(planes, enough)
    while case.has_regions and planes >= enough and not plans_tier(drsolve, case, [*size[:-1], planes], layout):
        planes *= 2  # fields in regions take less
    return planes


def contents(folder):
    """Every dataset of every result, and the monitors' rows."""
    found = {}
    for path in sorted(folder.glob("*.h5")):
        with h5py.File(path) as file:
            names = [f"fields/{name}" for name in file["fields"]] if "fields" in file else ["traces", "time"]
            found |= {f"{path.name}:{name}": file[name][()] for name in names}
    return found, [path.read_text() for path in folder.glob("*.csv")]


@pytest.mark.parametrize(("target", "seed"), list(parameters()))
def test_every_layout_gives_the_interpreters_bits(drsolve, target, seed):
    case = choose_case(target, seed)
    pick = random.Random(f"layout {target == 'cpu'} {seed}")
    layouts = [choose_layout(pick, case, target, TIERS[seed % 3], seed % 4 + 1)]
    stops = [case.steps]
    if case.steps > 1 and pick.random() < 0.4:
        tier = pick.choice(TIERS) if can_stream(case, target) else "device"
        layouts.append(choose_layout(pick, case, target, tier, pick.randint(1, 4)))
        stops.insert(0, pick.randint(1, case.steps - 1))
    size = choose_size(pick, case, target, layouts)
    case.save_inputs(drsolve.folder, size)
    for layout in layouts:
        drop_strategy_that_declines(drsolve, case, size, layout)
        size[-1] = max(size[-1], fit_budgets(drsolve, pick, case, size, layout))
    case.save_inputs(drsolve.folder, size)

    Layout("cpu", "device", 1, 1, {"backend": "reference"}, {}).run(drsolve, case, size, folder="expected")
    for layout, start, stop in zip(layouts, [0, *stops], stops, strict=False):
        keys = {"time.steps": stop} | ({"checkpoint.file": "state/last.h5"} if len(stops) > 1 else {})
        env = {"DRSOLVE_SHUFFLE": seed + 1}
        report = layout.run(drsolve, case, size, overrides=keys, folder="actual", env=env, prefix=PREFIX).report
        assert (report["backend"], report["tier"]) == (layout.keys["backend"], layout.tier)
        assert (report["ranks"], report["resumed_from_step"], report["steps"]) == (layout.ranks, start, stop - start)
        assert layout.keys.get("strategy", "auto") in ("auto", report["strategy"])
        assert report["fused_steps"] <= layout.keys.get("fused_steps", math.inf)

    expected, expected_rows = contents(drsolve.folder / "expected")
    actual, actual_rows = contents(drsolve.folder / "actual")
    assert "last.h5:fields/u" in expected
    assert_same_bits({name: actual[name] for name in expected}, expected)
    assert actual_rows == expected_rows

"""Time goes on from a restart file's, wherever it shows."""

import numpy as np
import pytest

from command_cases import REFERENCE, RESIDENT
from harness import assert_same_bits

# Each field takes the time in its own way.
CLOCKS = """
[grid]
size = 6 4
[time]
steps = 10
dt = 0.1
[field line]
[field face]
boundary = constant t
[field next]
[field fed]
[equations]
line' = t + 0 * x
face' = face[-1, 0]
next' = face'[-1, 0]
fed' = 0
shown = t
[source ramp]
field = fed
at = 0 0
signal = ramp.csv
value = signal
[receivers r]
field = line
at = 0 0
[monitor]
file = m.csv
every = 1
now = t
[output]
file = o_{step}.h5
fields = line face next fed shown
[checkpoint]
file = c.h5
"""


@pytest.fixture
def spun_up(drsolve):
    (drsolve.folder / "ramp.csv").write_text("0, 0\n8, 8\n")
    drsolve.run(CLOCKS, overrides=REFERENCE)
    return drsolve


@pytest.mark.parametrize(
    ("saved", "machine", "ranks"), [("c.h5", RESIDENT, 2), ("o_00000010.h5", REFERENCE, 1)], ids=["cpu", "reference"]
)
def test_time_goes_on_with_another_dt(spun_up, saved, machine, ranks):
    overrides = machine | {"time.dt": 0.25, "time.end": 2}
    result = spun_up.run(CLOCKS, "--restart", saved, overrides=overrides, ranks=ranks)
    assert (result.report["steps"], result.stderr) == (4, "")
    times = np.concatenate([np.arange(11) * 0.1, [1.25, 1.5, 1.75, 2]])
    for found in (result.table("m.csv")["time"], result.table("m.csv")["now"], result.dataset("r.h5", "time")):
        assert_same_bits(found, times)
    assert_same_bits(result.dataset("r.h5", "traces")[1:, 0], times[:-1])
    last = {name: values[0, 0] for name, values in result.fields("o_00000014.h5").items()}
    assert last == {"line": 1.75, "face": 1.75, "next": 2, "fed": 1.75, "shown": 2}
    assert result.attributes("o_00000014.h5")["time"] == 2
    assert '<Time Value="2"/>' in (result.folder / "o.xmf").read_text()
    assert "Nothing to do" in spun_up.run(CLOCKS, overrides=overrides).stdout


def test_later_jobs_keep_every_bit_of_the_new_time(spun_up):
    changed = REFERENCE | {"time.dt": 0.03}
    unbroken = spun_up.run(CLOCKS, "--restart", "o_00000010.h5", overrides=changed | {"time.steps": 60}).table("m.csv")
    spun_up.run(CLOCKS, "--restart", "o_00000010.h5", overrides=changed | {"time.steps": 17})
    spun_up.run(CLOCKS, overrides=changed | {"time.steps": 31})
    result = spun_up.run(CLOCKS, "--restart", "o_00000031.h5", overrides=changed | {"time.steps": 60})
    assert_same_bits(result.table("m.csv"), unbroken)
    assert unbroken["time"][-1] == 1 + 50 * 0.03


def test_end_counts_from_the_files_time(spun_up):
    longer_steps = REFERENCE | {"time.dt": 0.5, "time.end": 2}  # 4 steps, if counted from 0
    assert spun_up.run(CLOCKS, "--restart", "c.h5", overrides=longer_steps).report["steps"] == 2
    refusal = spun_up.run(CLOCKS, "--restart", "c.h5", overrides={"time.dt": 0.01, "time.end": 1.5}, status=2).stderr
    assert "t = 2, past this run's last step: raise time.end" in refusal


def test_a_signal_may_begin_after_the_restart(spun_up):
    """Counted from 0 with the new dt, the run would end long before it."""
    (spun_up.folder / "ramp.csv").write_text("1, 5\n1.002, 5\n")
    result = spun_up.run(CLOCKS, "--restart", "c.h5", overrides=REFERENCE | {"time.dt": 0.001, "time.steps": 12})
    assert result.fields("c.h5")["fed"][0, 0] == 5


@pytest.mark.parametrize("stage", ["", "[field w]\n[stage other]\nw' = w + u\n"], ids=["plain", "staged"])
def test_a_wave_keeps_its_velocity_under_another_dt(drsolve, stage):
    text = """
[grid]
size = 64 2
periodic = x y
[time]
end = 10
dt = 0.2
[field u]
initial = sin(2 * pi * x / nx)
[field old older]
initial = sin(2 * pi * (x + dt) / nx)
[checkpoint]
file = c.h5
[equations]
u' = 2 * u - old + dt^2 * laplace(u, 8)
old' = u
older' = old
"""
    drsolve.run(text + stage, overrides=REFERENCE)
    for end in (10.1, 30):  # the second resumes, and converts nothing
        restart = ["--restart", "c.h5"] if end < 30 else []
        result = drsolve.run(text + stage, *restart, overrides=REFERENCE | {"time.dt": 0.1, "time.end": end})
        for name, back in (("u", 0), ("old", 0.1), ("older", 0.2)):
            expected = np.sin(2 * np.pi * (np.arange(64) - end + back) / 64)
            assert abs(result.fields("c.h5")[name] - expected).max() < (1e-3 if end < 30 else 6e-3)

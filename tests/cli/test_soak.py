"""Kills jobs at random moments, and resumes each on another machine until it is done.

DRSOLVE_SOAK_KILLS is the number of kills and DRSOLVE_SOAK_SEED picks them; scripts/soak sets both. The seed fixes the
machines, victims and delays. What a job is doing when its delay ends also depends on the computer.
"""

import os
import random
import shutil
import signal
import time
from collections import Counter
from contextlib import suppress

from command_cases import (
    CHECKPOINT,
    RESIDENT,
    SPILLED,
    STREAMED,
    TALL,
    WAVE,
    assert_same_results,
    names_in,
    stamp_of,
    step_of,
)
from harness import TIMEOUT_S

KILLS = int(os.environ.get("DRSOLVE_SOAK_KILLS", 9))
SEED = int(os.environ.get("DRSOLVE_SOAK_SEED", 1))

BUSY = TALL | {"time.steps": 90, "checkpoint.every": 6, "output.every": 14}
TIERS = {"device": RESIDENT, "host": STREAMED, "disk": SPILLED}
MACHINES = [(tier, ranks) for tier in TIERS for ranks in (1, 2, 3)]


def start(drsolve, tier, ranks):
    env = {"OMPI_MCA_btl_vader_backing_directory": drsolve.folder}  # a killed mpirun cannot clear /dev/shm
    return drsolve.start(WAVE, overrides=BUSY | TIERS[tier], ranks=ranks, folder="job", env=env, report=False)


def wait_for_moment(job, draw, start_up_s):
    """A moment of start-up, or between two checkpoints. Returns how long the job took to write one, if it did."""
    if draw.random() < 0.25:
        time.sleep(draw.random() * start_up_s)
        return start_up_s
    times, stamp = [time.monotonic()], stamp_of(job.folder / CHECKPOINT)
    while len(times) < 3 and job.process.poll() is None:
        assert time.monotonic() < times[0] + TIMEOUT_S, "the job hangs"
        if (latest := stamp_of(job.folder / CHECKPOINT)) != stamp:
            times, stamp = [*times, time.monotonic()], latest
        time.sleep(0.001)
    if len(times) < 3:
        return start_up_s
    time.sleep(draw.random() * 2 * (times[2] - times[1]))
    return times[1] - times[0]


def kill(job, draw):
    """As a node's failure does, or the kernel when memory runs out, or a user who kills mpirun."""
    with suppress(ProcessLookupError):
        launcher = [job.process.pid]
        ranks = job.ranks() or launcher
        for victim in draw.choice([ranks, [ranks[int(draw.random() * len(ranks))]], launcher]):
            os.kill(victim, signal.SIGKILL)


def finish_round(folder, unbroken):
    assert_same_results(folder, unbroken)
    # A job that is killed after its last checkpoint leaves its lock, since the next one has nothing to write.
    assert [name for name in names_in(folder) if ".partial/" not in name] == names_in(unbroken)
    shutil.rmtree(folder)


def test_the_final_bits_survive_kills_at_random_moments(drsolve):
    unbroken = drsolve.run(WAVE, overrides=BUSY, folder="unbroken", report=False).folder
    folder, draw = drsolve.folder / "job", random.Random(SEED)
    kills, rounds, reached, start_up_s = Counter(), 0, 0, 0.3
    while kills.total() < KILLS:
        machine = draw.choice([machine for machine in MACHINES if kills[machine] <= kills.total() // len(MACHINES)])
        job = start(drsolve, *machine)
        start_up_s = wait_for_moment(job, draw, start_up_s)
        if job.process.poll() is None:
            kill(job, draw)
        result = job.wait(None)
        assert "drsolve:" not in result.stderr, "a kill left something that the next job complains of"
        assert "tier " not in result.stdout or f"tier {machine[0]}" in result.stdout
        assert not list(folder.glob("scratch/*"))

        step = step_of(folder / CHECKPOINT) if (folder / CHECKPOINT).exists() else 0
        assert step >= reached, "a checkpoint was lost"
        reached = step
        if result.status == 0:
            finish_round(folder, unbroken)
            rounds, reached = rounds + 1, 0
        else:
            kills[machine] += 1
    start(drsolve, "device", 1).wait()
    finish_round(folder, unbroken)
    print(f"\n{kills.total()} kills in {rounds + 1} runs, by tier and ranks: {dict(sorted(kills.items()))}")

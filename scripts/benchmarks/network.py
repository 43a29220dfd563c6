"""Ranks on the CPU, on two hosts: network namespaces that are joined by a slow, busy or distant link.

Needs root and iproute2, and for the delay vde-switch and vde-wirefilter. No packet can leave the two namespaces.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from . import problems
from .session import Run, Session
from .streaming import same_bits
from .table import Group, Row, verdict

SUBNET = "10.213.7"
PORT = "5201"
PAIRS = 5

# Stands in for ssh. Its own host name keeps Open MPI from taking the two hosts for one.
AGENT = """#!/bin/sh
shift
exec ip netns exec {name} taskset -c {core} unshare --uts sh -c "hostname {name}; $*"
"""
# Fills the link one way for as long as it is let, but at most ten minutes.
RECEIVER = """import socket, sys
with socket.create_server((sys.argv[1], int(sys.argv[2]))) as server:
    print(flush=True)
    peer = server.accept()[0]
    while peer.recv(1 << 20): pass"""
SENDER = """import socket, sys, time
peer, end = socket.create_connection((sys.argv[1], int(sys.argv[2]))), time.time() + 600
while time.time() < end: peer.sendall(bytes(1 << 20))"""


@dataclass(frozen=True)
class Host:
    number: int

    @property
    def name(self) -> str:
        return f"drsolve-{os.getpid()}-{self.number}"

    @property
    def address(self) -> str:
        return f"{SUBNET}.{self.number + 1}"

    @property
    def core(self) -> int:
        return sorted(os.sched_getaffinity(0))[-self.number]

    def command(self, *words: str) -> list[str]:
        return ["ip", "netns", "exec", self.name, *words]

    def do(self, line: str) -> None:
        subprocess.run(self.command(*line.split()), check=True)

    @contextlib.contextmanager
    def running(self, *words: str) -> Iterator["subprocess.Popen[bytes]"]:
        pipe = subprocess.PIPE  # wirefilter ends with its input
        with subprocess.Popen(self.command(*words), stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
            try:
                yield process
            finally:
                process.kill()


HOSTS = NEAR, FAR = Host(0), Host(1)


@contextlib.contextmanager
def two_hosts(session: Session, delay_ms: float | None = None) -> Iterator[None]:
    """Each has an interface `wire`. With a delay, packets pass through a program, since not every kernel has netem."""
    with contextlib.ExitStack() as stack:
        for host in HOSTS:
            subprocess.run(["ip", "netns", "add", host.name], check=True)
            stack.callback(subprocess.run, ["ip", "netns", "delete", host.name], check=True)
        if delay_ms is None:
            NEAR.do(f"ip link add wire type veth peer name wire netns {FAR.name}")
        else:
            hub = session.folder / f"hub-{session.runs}"
            for host in HOSTS:
                host.do("ip tuntap add wire mode tap")
            stack.enter_context(NEAR.running("vde_switch", "--hub", "--tap", "wire", "--sock", str(hub)))
            time.sleep(0.5)  # it gives no sign of being ready
            stack.enter_context(FAR.running("wirefilter", "-v", f"{hub}:tap://wire", "-d", str(delay_ms)))
        for host in HOSTS:
            for line in (f"ip address add {host.address}/24 dev wire", "ip link set wire up", "ip link set lo up"):
                host.do(line)
        yield


def launcher_for(session: Session, near: int, far: int) -> list[str]:
    """With that many ranks on each host."""
    agent = session.folder / "agent"
    agent.write_text(AGENT.format(name=FAR.name, core=FAR.core))
    agent.chmod(0o700)
    launcher = NEAR.command("taskset", "-c", str(NEAR.core), "mpirun", "--allow-run-as-root", "--bind-to", "none")
    launcher += ["-n", str(near + far), "--host", f"{NEAR.address}:{near},{FAR.address}:{far}", "-x", "XDG_CACHE_HOME"]
    settings = {"plm_rsh_agent": str(agent), "pml": "ob1", "btl": "self,vader,tcp"}
    for key, value in (settings | {"btl_tcp_if_include": "wire", "oob_tcp_if_include": "wire"}).items():
        launcher += ["--mca", key, value]
    return launcher


def run_across(session: Session, size: problems.Size) -> Run:
    problem = problems.stencil("3d7", session.pick(size, (64, 64, 64))).on(backend="cpu", threads=1)
    return session.run(problem, session.pick(160, 12), ranks=2, launcher=launcher_for(session, 1, 1))


def compare(run: Run, free: Run) -> Row:
    seconds = run.seconds
    return {
        "GCell/s": run.rate,
        "free link": free.rate,
        "cost %": free.rate / run.rate - 1,
        "waited %": 1 - seconds["device_busy"] / seconds["stepping"],
        "rank grid": "x".join(map(str, run.report["rank_grid"])),
        "exchange": run.report["exchange_steps"],
        "predicted time %": seconds["predicted"] / seconds["stepping"],
    }


def median_pair(measure: Callable[[Session], Row], session: Session) -> Row:
    """A shared CPU drifts by more than the cost in question, so runs on the two links alternate."""
    rows = sorted((measure(session) for _ in range(session.pick(PAIRS, 1))), key=lambda row: float(row["cost %"] or 0))
    return rows[len(rows) // 2] | {"least %": rows[0]["cost %"], "most %": rows[-1]["cost %"]}


def slow_down(bytes_per_s: float, is_shared: bool, stack: contextlib.ExitStack) -> None:
    """A shared link also carries a TCP stream one way, until the stack is closed."""
    for host in HOSTS:
        host.do(f"tc qdisc add dev wire root tbf rate {8 * bytes_per_s:.0f}bit burst 256kb latency 20ms")
    if is_shared:
        receiver = stack.enter_context(FAR.running(sys.executable, "-c", RECEIVER, FAR.address, PORT))
        assert receiver.stdout and receiver.stdout.readline()
        stack.enter_context(NEAR.running(sys.executable, "-c", SENDER, FAR.address, PORT))


def slow_pair(load: float, is_shared: bool, session: Session) -> Row:
    """The link needs `load` times the computing time to move the halos of the run on a free link."""
    size = (512, 512, 512)
    with two_hosts(session), contextlib.ExitStack() as stack:
        free = run_across(session, size)
        bytes_per_s = free.report["bytes"]["network"] / 2 / (load * free.seconds["device_busy"])
        slow_down(bytes_per_s, is_shared, stack)
        row = compare(run := run_across(session, size), free) | {"link MB/s": bytes_per_s / 1e6}
    return row | {"result": "measured" if is_shared else verdict(free.rate <= 1.15 * run.rate)}


def delayed_pair(delay_ms: float, session: Session) -> Row:
    """The grid is long, because the program that delays packets is slow and shares the ranks' cores."""
    runs = []
    for delay in (delay_ms, 0):
        with two_hosts(session, delay):
            runs.append(run_across(session, (256, 2048, 256)))
    return compare(*runs) | {"result": "measured"}


def wire_bytes() -> int:
    (link,) = json.loads(subprocess.check_output(NEAR.command("ip", "-json", "-stats", "link", "show", "wire")))
    return sum(int(link["stats64"][way]["bytes"]) for way in ("rx", "tx"))


def count_bytes(near: int, far: int, order: str, session: Session) -> Row:
    """The runs are too short for their links to be measured. Taking off one of half the steps leaves only halos."""
    problem = problems.stencil("3d7", (160, 160, 160)).on(backend="cpu", threads=1, fused_steps=1)
    runs, counts = [], [0]
    with two_hosts(session):
        launcher = [*launcher_for(session, near, far), "--map-by", order]
        for steps, flags in ((24, ["--plan"]), (24, []), (12, [])):
            runs.append(session.run(problem, steps, *flags, ranks=near + far, launcher=launcher))
            counts.append(wire_bytes() - sum(counts))
    planned, sent = (run.report["bytes"]["between_nodes"] for run in runs[:2])
    on_wire = 2 * (counts[2] - counts[3])
    return {
        "rank grid": "x".join(map(str, runs[1].report["rank_grid"])),
        "between ranks MB": runs[1].report["bytes"]["network"] / 1e6,
        "planned MB": planned / 1e6,
        "sent %": sent / planned,
        "on the wire %": on_wire / planned,
        "result": verdict(abs(sent / planned - 1) <= 0.02),
    }


def time_link(order: str, session: Session) -> Row:
    """The link is so slow that it does not matter how many ranks share a core."""
    problem = problems.stencil("3d7", session.pick((256, 256, 1024), (64, 64, 64))).on(
        backend="cpu", threads=1, fused_steps=1
    )
    with two_hosts(session):
        for host in HOSTS:
            host.do(f"tc qdisc add dev wire root tbf rate {session.pick(2, 1000)}mbit burst 3kb latency 2s")
        launcher = [*launcher_for(session, 4, 4), "--map-by", order, "--mca", "mpi_yield_when_idle", "1"]
        run = session.run(problem, session.pick(32, 12), ranks=8, launcher=launcher)
    planned = run.seconds["predicted"] / run.seconds["stepping"]
    return {
        "rank grid": "x".join(map(str, run.report["rank_grid"])),
        "stepping s": run.seconds["stepping"],
        "waited %": 1 - run.seconds["device_busy"] / run.seconds["stepping"],
        "predicted time %": planned,
        "result": verdict(abs(planned - 1) <= 0.2),
    }


def compare_bits(session: Session) -> Row:
    problem = problems.stencil("3d27", (48, 48, 96), boundary="periodic").on(backend="cpu", threads=1)
    session.run(problem.plus("[output]\nfile = alone.h5"), 20)
    grid, ranks = session.pick(("4 4 4", 64), ("1 2 2", 4))
    run = session.run(problem.on(ranks=grid).plus("[output]\nfile = cut.h5"), 20, ranks=ranks)
    right = same_bits(run.folder / "alone.h5", run.folder / "cut.h5")
    return {"rank grid": "x".join(map(str, run.report["rank_grid"])), "result": "right" if right else "WRONG"}


COSTS = ["GCell/s", "free link", "cost %", "least %", "most %"]

GROUPS = [
    Group(
        "network",
        "the 7-point stencil on two hosts of one core each; halos that take 70% of the time should cost at most 15%",
        [*COSTS, "waited %", "link MB/s", "rank grid", "exchange", "predicted time %"],
        {
            "slow": partial(median_pair, partial(slow_pair, 0.7, False)),
            "busy": partial(median_pair, partial(slow_pair, 0.35, True)),
            "delay-5ms": partial(median_pair, partial(delayed_pair, 5)),
        },
    ),
    Group(
        "nodes",
        "eight ranks on two hosts; the bytes between those should be within 2% of the plan's; the wire adds headers",
        ["rank grid", "between ranks MB", "planned MB", "sent %", "on the wire %"],
        {
            "blocks": partial(count_bytes, 4, 4, "slot"),
            "round-robin": partial(count_bytes, 4, 4, "node"),
            "unequal": partial(count_bytes, 3, 5, "node"),
        },
    ),
    Group(
        "link",
        "eight ranks on two hosts that are joined by 2 Mbit/s; the plan's time should be within 20%",
        ["rank grid", "stepping s", "waited %", "predicted time %"],
        {"blocks": partial(time_link, "slot"), "round-robin": partial(time_link, "node")},
    ),
    Group("ranks", "64 ranks on the CPU against the bits of one", ["rank grid"], {"64": compare_bits}),
]

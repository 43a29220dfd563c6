"""Kernels on grids that stay in GPU memory."""

from collections.abc import Callable
from functools import partial

from . import problems
from .problems import Problem, Size
from .session import Run, Session
from .table import Group, Row, verdict

TARGETS = {
    "3d7-single": 1130,
    "3d7-double": 560,
    "3d13-single": 530,
    "3d13-double": 268,
    "3d27-single": 512,
    "3d27-double": 237,
    "3d25-single": 280,
    "3d25-double": 146,
    "3d9-double": 280,
    "2d5-double": 1165,
    "2d9-double": 925,
    "wave-single": 150,
}
# DRStencil's own kernels on an H100, at their best of a few settings, on 512^3 or 8192^2.
DRSTENCIL = {"3d7-double": 195, "3d9-double": 185, "2d5-double": 289, "2d9-double": 260}
# A guess at each strategy's share of the target, which only sets the number of steps.
STRATEGIES = {"registers": 1.0, "shared": 0.4, "cache": 0.3, "partition": 0.6, "split": 0.3}
RULES = ["constant", "dirichlet", "neumann", "even", "odd", "periodic"]
SMALL_CUBE = (40, 24, 20)


def cube(session: Session, edge: int = 1024) -> Size:
    return session.pick((edge,) * 3, SMALL_CUBE)


def standard(session: Session, name: str) -> Problem:
    """The problem behind one of TARGETS."""
    shape, precision = name.split("-")
    if shape == "wave":
        return problems.wave(cube(session))
    size = session.pick((16384, 16384), (96, 48)) if shape.startswith("2d") else cube(session)
    return problems.stencil(shape, size, precision)


def run_standard(session: Session, name: str, tuned: bool | None = None) -> Run:
    return session.resident(standard(session, name), TARGETS[name], tuned=tuned)


def describe(run: Run) -> Row:
    kernel = run.report["kernel"]
    tile = f"{kernel['tile_width']}x{kernel['tile_height']}"
    return {"GCell/s": run.rate, "strategy": run.report["strategy"], "depth": run.report["fused_steps"], "tile": tile}


def memory_limit(session: Session, problem: Problem) -> float | None:
    """With one step per launch."""
    return session.limits.bytes_per_s / (problem.values * problem.value_bytes) / 1e9 if session.limits else None


def measure_stencil(name: str, session: Session) -> Row:
    problem, run, limits = standard(session, name), run_standard(session, name), session.limits
    return describe(run) | {
        "target": TARGETS[name],
        "of target %": run.rate / TARGETS[name],
        "one-step limit": memory_limit(session, problem),
        "FMA limit": limits.fmas_per_s[problem.precision] / problem.operations / 1e9 if limits else None,
        "result": verdict(run.rate >= TARGETS[name]),
    }


def measure_variant(rule: str, is_odd_size: bool, session: Session) -> Row:
    plain = run_standard(session, "3d7-single")
    size = session.pick((1021, 1019, 1013), (37, 23, 19)) if is_odd_size else cube(session)
    run = session.resident(problems.stencil("3d7", size, boundary=rule), plain.rate)
    cost = 1 - run.rate / plain.rate
    return describe(run) | {"fixed 1024^3": plain.rate, "cost %": cost, "result": verdict(cost <= 0.15)}


def measure_small(edge: int, target: float, session: Session) -> Row:
    run = session.resident(problems.stencil("3d7", cube(session, edge)), target)
    return describe(run) | {"target": target, "result": verdict(run.rate >= target)}


def measure_equations(make: Callable[[Size], Problem], edge: int, least_share: float, session: Session) -> Row:
    problem = make(cube(session, edge))
    limit = memory_limit(session, problem)
    run = session.resident(problem, 1.3 * least_share * (limit or 0.1))
    if not limit:
        return describe(run)
    shares: Row = {"one-step limit": limit, "of limit %": run.rate / limit, "target %": least_share}
    return describe(run) | shares | {"result": verdict(run.rate >= least_share * limit)}


def run_strategy(session: Session, name: str, strategy: str) -> Run:
    problem = standard(session, name).on(strategy=strategy, reproducible="no" if strategy == "partition" else "yes")
    return session.resident(problem, STRATEGIES[strategy] * TARGETS[name])


def measure_strategy(name: str, strategy: str, session: Session) -> Row:
    if session.options.backend != "cuda":
        return {"result": "needs a GPU"}
    run = run_strategy(session, name, strategy)
    if strategy == "cache":
        return describe(run) | {"of shared %": run.rate / run_strategy(session, name, "shared").rate}
    if strategy == "partition" and name in DRSTENCIL:
        return describe(run) | {"DRStencil": DRSTENCIL[name], "result": verdict(run.rate >= DRSTENCIL[name])}
    return describe(run)


def measure_tuner(name: str, session: Session) -> Row:
    modelled = run_standard(session, name, tuned=False)
    seconds = session.tune(standard(session, name))
    tuned = run_standard(session, name, tuned=True)
    share = modelled.rate / tuned.rate
    row: Row = {"modelled": modelled.rate, "of tuned %": share, "tuning s": seconds}
    return describe(tuned) | row | {"result": verdict(share >= 0.85 and seconds <= 20)}


KERNEL = ["GCell/s", "strategy", "depth", "tile"]
SIDE_BY_SIDE = [(name, strategy) for name in ("3d7-single", "3d27-single") for strategy in STRATEGIES]

GROUPS = [
    Group(
        "stencils",
        "1024^3 or 16384^2, with random data, fixed faces and a different weight on every tap",
        [*KERNEL, "target", "of target %", "one-step limit", "FMA limit"],
        {name: partial(measure_stencil, name) for name in TARGETS},
    ),
    Group(
        "small",
        "the 7-point stencil on a grid that fits in the GPU's cache, as each GPU's share does in strong scaling",
        [*KERNEL, "target"],
        {"128": partial(measure_small, 128, 450)},
    ),
    Group(
        "faces",
        "the 7-point stencil with each boundary rule, and on an awkward grid; each may cost 15%",
        [*KERNEL, "fixed 1024^3", "cost %"],
        {rule: partial(measure_variant, rule, False) for rule in RULES}
        | {"1021x1019x1013": partial(measure_variant, "fixed", True)},
    ),
    Group(
        "equations",
        "other equations in single precision, on 1024^3 (Yee on 768^3), against the memory limit of one step",
        [*KERNEL, "one-step limit", "of limit %", "target %"],
        {
            "diffusion": partial(measure_equations, problems.diffusion, 1024, 1.0),
            "gray-scott": partial(measure_equations, problems.gray_scott, 1024, 1.0),
            "cahn-hilliard": partial(measure_equations, problems.cahn_hilliard, 1024, 1.0),
            "yee": partial(measure_equations, problems.yee, 768, 0.75),
        },
    ),
    Group(
        "strategies",
        "each strategy forced",
        [*KERNEL, "of shared %", "DRStencil"],
        {
            f"{name}-{strategy}": partial(measure_strategy, name, strategy)
            for name, strategy in SIDE_BY_SIDE + [(name, "partition") for name in DRSTENCIL]
        },
    ),
    Group(
        "tuner",
        "the tuned kernel; the model should come within 15% of it, and tuning should end in 20 s",
        [*KERNEL, "modelled", "of tuned %", "tuning s"],
        {name: partial(measure_tuner, name) for name in TARGETS},
    ),
]

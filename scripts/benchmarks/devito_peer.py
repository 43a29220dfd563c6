"""Prints Devito's GCell/s for a case of the group cpu. Arguments: the case, steps, nx, ny, nz."""

import math
import sys
import time

import numpy as np
from devito import Eq, Function, Grid, Operator, TensorTimeFunction, TimeFunction, VectorTimeFunction, diag, div, grad

from .problems import tap_weights

TUNING_STEPS = 60  # with too few, the autotuner gives up


def build_elastic(shape: tuple[int, ...]) -> Operator:
    """As run_files/elastic4.ini: the coefficients hold dt, and are not averaged to the staggered points."""
    grid = Grid(shape=shape, extent=tuple(10 * (n - 1.0) for n in shape), dtype=np.float32)
    random, dt = np.random.default_rng(1), 3 / 4500
    b, mu, lam = (Function(name=name, grid=grid, space_order=0) for name in ("b", "mu", "lam"))
    b.data[:] = dt / (2000 + 500 * random.random(shape, dtype=np.float32))
    mu.data[:] = dt * 2000 * (1000 + 1000 * random.random(shape, dtype=np.float32)) ** 2
    lam.data[:] = 1.5 * mu.data
    v = VectorTimeFunction(name="v", grid=grid, space_order=4, time_order=1)
    s = TensorTimeFunction(name="s", grid=grid, space_order=4, time_order=1)
    for component in v:
        component.data[:] = random.random(shape, dtype=np.float32) - 0.5
    strain = grad(v.forward) + grad(v.forward).transpose(inner=False)
    lines = [Eq(v.forward, v + b.indexify() * div(s))]
    lines += [Eq(s.forward, s + lam.indexify() * diag(div(v.forward)) + mu.indexify() * strain)]
    return Operator(lines, subs=grid.spacing_map)


def build(name: str, shape: tuple[int, ...]) -> Operator:
    if name == "elastic4":
        return build_elastic(shape)
    grid = Grid(shape=shape, extent=tuple(n - 1.0 for n in shape), dtype=np.float32)
    random = np.random.default_rng(1)
    is_wave = name == "wave"
    u = TimeFunction(name="u", grid=grid, space_order=8 if is_wave else 2, time_order=2 if is_wave else 1)
    u.data[:] = random.random(shape, dtype=np.float32)
    if is_wave:
        v = Function(name="v", grid=grid)
        v.data[:] = 0.2 + 0.1 * random.random(shape, dtype=np.float32)
        update = 2 * u - u.backward + v**2 * u.laplace
    else:
        z, y, x = grid.dimensions
        update = sum(w * u[grid.stepping_dim, z + k, y + j, x + i] for (i, j, k), w in tap_weights(name).items())
    return Operator(Eq(u.forward, update), subs=grid.spacing_map)


def main() -> None:
    steps, *size = map(int, sys.argv[2:])
    operator = build(sys.argv[1], tuple(reversed(size)))
    operator.apply(time_m=1, time_M=max(steps, TUNING_STEPS), autotune=("basic", "runtime"))
    blocks = operator._state["autotuning"][-1]["tuned"] if "autotuning" in operator._state else {}
    start = time.perf_counter()
    operator.apply(time_m=1, time_M=steps, **blocks)
    print(math.prod(size) * steps / (time.perf_counter() - start) / 1e9)


if __name__ == "__main__":
    main()

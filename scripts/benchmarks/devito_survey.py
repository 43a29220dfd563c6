"""Saves Devito's misfit, gradient and image for run_files/survey.ini. Arguments: an .npz file, and each shot's x.

The adjoint is written by hand. Devito's arrays have x first.
"""

import sys
from typing import Any

import numpy as np
from devito import Eq, Function, Grid, Inc, Operator, SparseTimeFunction, TimeFunction, solve
from devito.finite_differences import finite_difference

finite_difference._PRECISION = 17  # the digits of its weights, which are 9 otherwise

STEPS, DT = 300, 0.002
GRID = Grid(shape=(81, 61), extent=(800.0, 600.0), dtype=np.float64)
X, Y = np.meshgrid(10.0 * np.arange(81), 10.0 * np.arange(61), indexing="ij")
LINE = np.column_stack([np.linspace(105, 695, 40), np.full(40, 137.0)])


def function(name: str, values: Any) -> Any:
    result = Function(name=name, grid=GRID, space_order=8)
    result.data[:] = values
    return result


def points(name: str, positions: Any, values: Any) -> Any:
    """Row n + 1 is that of step n, as in the fields, whose row 0 is the step before the first."""
    result = SparseTimeFunction(name=name, grid=GRID, npoint=len(positions), nt=STEPS + 3, coordinates=positions)
    result.data[1:-1] = values
    return result


def field(name: str) -> Any:
    return TimeFunction(name=name, grid=GRID, space_order=8, time_order=2, save=STEPS + 3)


def shoot(m: Any, eta: Any, shot_x: float) -> tuple[Any, Any]:
    u, phase = field("u"), (np.pi * 12 * (DT * np.arange(STEPS + 1) - 0.1)) ** 2
    source = points("source", np.array([[shot_x, 123.0]]), ((1 - 2 * phase) * np.exp(-phase))[:, None])
    line = points("line", LINE, 0)
    update = Eq(u.forward, solve(m * u.dt2 + eta * (u.forward - u.backward) / (2 * DT) - u.laplace, u.forward))
    injection = source.inject(u.forward, source / (m / DT**2 + eta / (2 * DT)))
    Operator([update, injection, line.interpolate(u)]).apply(time_m=1, time_M=STEPS + 1, dt=DT)
    return u, np.array(line.data[1:-1])


def send_back(m: Any, eta: Any, u: Any, residuals: Any, gradient: Any, image: Any) -> None:
    v, line = field("v"), points("line", LINE, residuals)
    update = Eq(v.backward, solve(m * v.dt2 - eta * (v.forward - v.backward) / (2 * DT) - v.laplace, v.backward))
    injection = line.inject(v.backward, line / (m / DT**2 + eta / (2 * DT)))
    sums = [Inc(gradient, -u.dt2 * v), Inc(image, u * v)]
    Operator([update, injection, *sums]).apply(time_m=1, time_M=STEPS + 1, dt=DT)


def main() -> None:
    lens = np.exp(-((X - 400) ** 2 + (Y - 330) ** 2) / 80**2)
    truth, guess = (function("m", 1 / (1800 + 0.5 * Y + contrast * lens) ** 2) for contrast in (300, 0))
    sponge = sum(np.maximum(0, 1 - np.minimum(at, end - at) / 100) ** 2 for at, end in ((X, 800), (Y, 600)))
    eta, gradient, image = function("eta", 3e-5 * sponge), function("gradient", 0), function("image", 0)
    misfit = 0.0
    for shot_x in map(float, sys.argv[2:]):
        u, traces = shoot(guess, eta, shot_x)
        residuals = traces - shoot(truth, eta, shot_x)[1]
        misfit += (residuals**2).sum() / 2
        send_back(guess, eta, u, residuals, gradient, image)
    np.savez(sys.argv[1], misfit=misfit, gradient=gradient.data.T, image=image.data.T)


if __name__ == "__main__":
    main()

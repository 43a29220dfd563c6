"""Problems of any size whose solution NumPy can follow.

The field starts as X(i) Y(j) Z(k), where X and Y are eigenvectors of the stencil and Z is noise. It then keeps that
form, and only Z changes, by a recurrence in one dimension. The output samples every plane.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from . import problems
from .problems import Problem, Size

Vector = NDArray[np.float64]
OUTPUT = "samples.h5"
PRIME = 65521
ORDER_8 = [-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]  # the second derivative's weights, from the centre outwards


@dataclass(frozen=True)
class Mode:
    """exp(growth n) sin(angle n), which is 0 on the outermost cells."""

    count: int
    half_waves: int
    growth: float = 0.0

    @property
    def angle(self) -> float:
        return math.pi * self.half_waves / (self.count - 1)

    @property
    def stride(self) -> int:
        return self.count // 16 | 1

    def text(self, index: str) -> str:
        return f"exp({self.growth!r} * {index}) * sin({self.angle!r} * {index})"

    def samples(self) -> Vector:
        n = np.arange(0, self.count, self.stride, dtype=np.float64)
        return np.asarray(np.exp(self.growth * n) * np.sin(self.angle * n))


@dataclass(frozen=True)
class Separable:
    problem: Problem
    field: str
    x: Mode
    y: Mode
    profile_after: Callable[[int], Vector]  # Z after that many steps
    tolerance: float  # for the rounding of thousands of steps in single precision

    def with_output(self) -> Problem:
        region = f"::{self.x.stride} ::{self.y.stride} :"
        return self.problem.plus(f"[output]\nfile = {OUTPUT}\nfields = {self.field}\nregion = {region}")

    def error(self, folder: Path) -> float:
        """The greatest in the output, relative to the greatest value there."""
        with h5py.File(folder / OUTPUT, "r") as file:
            actual, step = file["fields"][self.field][()], int(file.attrs["step"])
        expected = np.einsum("k,j,i->kji", self.profile_after(step), self.y.samples(), self.x.samples())
        return float(np.abs(actual - expected).max() / np.abs(expected).max())


def noise_text(seed: int) -> str:
    return f"(k * k * {seed} + k * 104729) % {PRIME} / {PRIME}"


def noise(seed: int, count: int) -> Vector:
    k = np.arange(count, dtype=np.int64)
    return np.asarray((k * k * seed + k * 104729) % PRIME / PRIME)


def heat(size: Size) -> Separable:
    """The 7-point stencil with fixed faces and seven different weights, all exact in single precision."""
    west, east, south, north, below, above, centre = (
        float(np.float32(weight))
        for weight in (0.13 + 0.1 / size[0], 0.13 - 0.1 / size[0], 0.12 + 0.1 / size[1], 0.12 - 0.1 / size[1])
        + (0.105, 0.115, 0.28)
    )
    x, y = Mode(size[0], 3, math.log(west / east) / 2), Mode(size[1], 2, math.log(south / north) / 2)
    own = centre + 2 * math.sqrt(west * east) * math.cos(x.angle) + 2 * math.sqrt(south * north) * math.cos(y.angle)

    def profile_after(steps: int) -> Vector:
        z = noise(7919, size[2]) - 0.5
        for _ in range(steps):
            z[1:-1] = below * z[:-2] + own * z[1:-1] + above * z[2:]
        return z

    weights = dict(zip(problems.star(3), (west, south, below, centre, above, north, east), strict=True))
    initial = f"{x.text('i')} * {y.text('j')} * ({noise_text(7919)} - 0.5)"
    sections = f"[field u]\ninitial = {initial}\nboundary = fixed\n[equations]\nu' = {problems.weighted_sum(weights)}"
    return Separable(replace(problems.stencil("3d7", size), sections=sections), "u", x, y, profile_after, 1e-4)


def wave(size: Size) -> Separable:
    """The wave of order 8 in a layered medium, mirrored at its sides."""
    x, y = Mode(size[0], 3), Mode(size[1], 2)
    weights = np.array(ORDER_8[:0:-1] + ORDER_8)
    sideways = sum(float(weights @ np.cos(np.arange(-4, 5) * mode.angle)) for mode in (x, y))

    def profile_after(steps: int) -> Vector:
        z = noise(7919, size[2]) - 0.5
        old, v = z.copy(), 0.2 + 0.1 * noise(6007, size[2])
        for _ in range(steps):
            new = z.copy()
            new[4:-4] = (2 * z - old + v**2 * (sideways * z + np.convolve(z, weights, "same")))[4:-4]
            old, z = z, new
        return z

    pressure = f"{x.text('i')} * {y.text('j')} * ({noise_text(7919)} - 0.5)"
    return Separable(problems.wave(size, pressure, noise_text(6007), "odd"), "p", x, y, profile_after, 2e-3)

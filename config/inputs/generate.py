#!/usr/bin/env python3
"""Write the examples' input files beside this script. Needs NumPy and tifffile."""

from pathlib import Path

import numpy as np
import tifffile  # type: ignore[import-untyped, unused-ignore]
from numpy.typing import NDArray


def velocity() -> NDArray[np.uint16]:
    """Return m/s on a section of 10 m cells, bottom row first: water, sediment, and a dome of rock."""
    depth, _, x = np.meshgrid(np.linspace(1200, 0, 121), [0], np.linspace(-1000, 1000, 201), indexing="ij")
    sea_floor = 400 + 0.08 * x
    rock_top = 950 - 280 * np.exp(-(((x - 250) / 350) ** 2))
    speed = np.select([depth < sea_floor, depth < rock_top], [1500, 1900 + 0.6 * (depth - sea_floor)], 3000)
    return np.asarray(speed.round(), np.uint16)


def grains(size: int = 64, count: int = 190) -> NDArray[np.uint8]:
    """Return overlapping spheres of label 255, with pores of label 0 between them."""
    random = np.random.RandomState(1)
    z, y, x = np.indices((size, size, size))
    labels = np.zeros((size, size, size), np.uint8)
    for centre, radius in zip(random.uniform(0, size, (count, 3)), random.uniform(4, 9, count), strict=True):
        labels[(x - centre[0]) ** 2 + (y - centre[1]) ** 2 + (z - centre[2]) ** 2 < radius**2] = 255
    return labels


def chain(atoms: int = 48, frames: int = 90) -> NDArray[np.float32]:
    """Return x, y and z by frame and atom: a shaking helix whose last third swings between three angles."""
    number = np.arange(atoms)
    beyond_hinge = np.maximum(number - 2 * atoms // 3, 0)
    angle = np.repeat([0, 1.2, 0, 2.2, 1.2], frames // 5)[:, None]
    along = number - beyond_hinge + beyond_hinge * np.cos(angle)
    x = 2.3 * np.cos(1.75 * number) + 1.5 * beyond_hinge * np.sin(angle)
    shapes = np.array(np.broadcast_arrays(x, 2.3 * np.sin(1.75 * number), 1.5 * along))
    return np.asarray(shapes + np.random.RandomState(1).normal(0, 0.4, shapes.shape), np.float32)


if __name__ == "__main__":
    folder = Path(__file__).parent
    np.save(folder / "velocity.npy", velocity())
    for axis, coordinates in zip("xyz", chain(), strict=True):
        np.save(folder / f"chain_{axis}.npy", coordinates)
        np.save(folder / f"chain_first_{axis}.npy", coordinates[0])
    tifffile.imwrite(folder / "grains.tif", grains(), compression="zlib", photometric="minisblack")

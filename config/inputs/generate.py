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


if __name__ == "__main__":
    folder = Path(__file__).parent
    np.save(folder / "velocity.npy", velocity())
    tifffile.imwrite(folder / "grains.tif", grains(), compression="zlib", photometric="minisblack")

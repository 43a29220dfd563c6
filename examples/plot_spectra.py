#!/usr/bin/env python3
"""Draws the shells of some spectra, each summed over its fields: plot_spectra.py PICTURE.png FILE.h5..."""

import sys

import h5py
from matplotlib.figure import Figure

figure = Figure(figsize=(6, 4), layout="constrained")
axes = figure.subplots(subplot_kw={"xscale": "log", "yscale": "log", "xlabel": "k"})
for path in sys.argv[2:]:
    with h5py.File(path) as file:
        power = sum(field[1:] for field in file["fields"].values())
        axes.plot(file["k"][1:], power, label=f"t = {file.attrs['time']:.3g}")
        axes.set_ylabel(f"power of {', '.join(file['fields'])} in a shell")
top = axes.dataLim.ymax
axes.set_ylim(1e-12 * top, 3 * top)
axes.legend()
figure.savefig(sys.argv[1])

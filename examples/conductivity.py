"""Finds two patches that conduct badly from the temperatures at 36 points, and draws conductivity.png."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import drsolve

cells, iterations = map(int, sys.argv[1:] or (32, 60))
run_file, size = Path(__file__).with_suffix(".ini"), {"parameters.cells": cells}
y, x = (np.mgrid[:cells, :cells] + 0.5) / cells
truth = -np.exp(-((x - 0.35) ** 2 + (y - 0.6) ** 2) / 0.02) - 0.7 * np.exp(-((x - 0.7) ** 2 + (y - 0.3) ** 2) / 0.02)
with drsolve.Run(run_file, fields={"s": truth}, set=size | {"receivers.lattice.file": "conductivity/seen.h5"}) as run:
    run.advance()

# The second term prefers smooth maps, since the thermometers are fewer than the cells.
fit = {"monitor.J": "1000 * misfit(lattice) + 0.02 * mean(forward_x(s)^2 + forward_y(s)^2)"}
fit |= {"gradient.of": "J", "gradient.fields": "s", "gradient.file": "conductivity/g.h5"}
fit["receivers.lattice.observed"] = f"{Path.cwd()}/conductivity/seen.h5"
with drsolve.Run(run_file, fields={"s": 0 * truth}, set=size | fit, progress=False) as run:

    def objective(s: np.ndarray) -> tuple[float, np.ndarray]:
        run.reset(fields={"s": s.reshape(cells, cells)})
        gradient = run.gradient("s")
        return run.monitor("J"), gradient.ravel()

    bounds, options = [(-2, 0.3)] * cells**2, {"maxiter": iterations}
    found = minimize(objective, np.zeros(cells**2), jac=True, method="L-BFGS-B", bounds=bounds, options=options)

s = found.x.reshape(cells, cells)
print(f"error: from {np.linalg.norm(truth):.3g} to {np.linalg.norm(s - truth):.3g}")
figure, axes = plt.subplots(1, 2, figsize=(6.4, 2.8), sharey=True, layout="constrained")
for axis, (title, values) in zip(axes, {"true": truth, "found": s}.items(), strict=True):
    image = axis.imshow(np.exp(values), origin="lower", extent=(0, 1, 0, 1), vmin=0.3, vmax=1.1)
    axis.set_title(title)
figure.colorbar(image, label="diffusivity")
figure.savefig("conductivity.png", dpi=80)

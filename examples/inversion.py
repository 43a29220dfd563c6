"""Full-waveform inversion: finds a buried lens from six shots, and draws inversion.png."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import minimize

import drsolve

cells, iterations = map(int, sys.argv[1:] or (80, 30))
run_file, size = Path(__file__).with_suffix(".ini"), {"parameters.cells": cells}
y, x = np.mgrid[:cells, :cells] / cells
start = 2.3 - 0.4 * y
truth = start + 0.25 * np.exp(-((((x - 0.5) / 0.16) ** 2 + ((y - 0.5) / 0.08) ** 2) ** 2))
with drsolve.Run(run_file, fields={"v": truth}, set=size | {"receivers.well.file": "inversion/seen_{shot}.h5"}) as run:
    run.advance()

fit = {"monitor.J": "misfit(well)", "gradient.of": "J", "gradient.fields": "v", "gradient.file": "inversion/g.h5"}
fit["receivers.well.observed"] = f"{Path.cwd()}/inversion/seen_{{shot}}.h5"
with drsolve.Run(run_file, fields={"v": start}, set=size | fit, progress=False) as run:

    def misfit(v: np.ndarray) -> tuple[float, np.ndarray]:
        run.reset(fields={"v": v.reshape(cells, cells)})
        gradient = run.gradient("v")
        return run.monitor("J"), gradient.astype(float).ravel()

    bounds, options = [(1.5, 2.8)] * cells**2, {"maxiter": iterations}
    found = minimize(misfit, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    print(f"misfit: from {misfit(start)[0]:.3g} to {found.fun:.3g}")

v = found.x.reshape(cells, cells)
print(f"error: from {np.linalg.norm(start - truth):.3g} to {np.linalg.norm(v - truth):.3g}")
figure, axes = plt.subplots(1, 3, figsize=(9, 2.8), sharey=True, layout="constrained")
for axis, (title, values) in zip(axes, {"true": truth, "start": start, "found": v}.items(), strict=True):
    image = axis.imshow(values, origin="lower", extent=(0, 1, 0, 1), vmin=1.9, vmax=2.4)
    axis.set_title(title)
figure.colorbar(image, label="km/s")
figure.savefig("inversion.png", dpi=80)

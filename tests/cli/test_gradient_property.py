"""Gradients of random run files.

DRSOLVE_GRADIENT_CASES    how many (8); half as many are linear, and a quarter change layouts
DRSOLVE_GRADIENT_SEED     the first seed (0)
DRSOLVE_GRADIENT_BACKEND  for the layouts: reference, cpu, shim or gpu; several may be named (reference gpu)
"""

import os
import random

import numpy as np
import pytest

from gradient_cases import CPU, REFERENCE, STEPS, WANTED, Case, save
from harness import assert_same_bits

FIRST = int(os.environ.get("DRSOLVE_GRADIENT_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("DRSOLVE_GRADIENT_CASES", 8)))
BACKENDS = os.environ.get("DRSOLVE_GRADIENT_BACKEND", "reference gpu").split()


@pytest.mark.parametrize("seed", SEEDS)
def test_gradient_agrees_with_central_differences(drsolve, seed):
    case = Case(seed, drsolve.folder)
    result = drsolve.run(case.text, overrides=REFERENCE)
    gradient = result.fields("gradient.h5")
    direction = {name: case.random.uniform(-1, 1, values.shape) for name, values in case.fields.items()}

    def objective(distance):
        save(drsolve.folder, {name: values + distance * direction[name] for name, values in case.fields.items()})
        return drsolve.run(case.forward, overrides=REFERENCE).table("rows.csv")["J"][-1]

    above, below = objective(1e-7), objective(-1e-7)
    terms = np.array([gradient[name] * direction[name] for name in WANTED])
    usual_slope = np.linalg.norm(terms)  # along such a direction; this one's may be near 0
    assert terms.sum() == pytest.approx((above - below) / 2e-7, abs=1e-6 * usual_slope)
    assert result.attributes("gradient.h5")["objective"] == pytest.approx((above + below) / 2, rel=1e-10)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_adjoint_of_a_linear_run_passes_the_dot_product_test(drsolve, seed):
    """At u = 0 the gradient is the run's adjoint, applied to the weights of `part` and to -3 times the observed."""
    case = Case(seed, drsolve.folder, is_linear=True)
    forward = drsolve.run(case.forward, overrides=REFERENCE)
    observed = case.observed[np.isin(case.times, forward.dataset("line.h5", "time"))]
    product = forward.table("rows.csv")["part"][-1] - 3 * (forward.dataset("line.h5", "traces") * observed).sum()
    save(drsolve.folder, {"u": 0 * case.fields["u"]})
    terms = drsolve.run(case.text, overrides=REFERENCE).fields("gradient.h5")["u"] * case.fields["u"]
    assert terms.sum() == pytest.approx(product, abs=1e-14 * abs(terms).sum())


def draw_layout(pick, case, backend):
    state_bytes = 4 * case.fields["u"].nbytes
    machine = pick.choice([{}, {"devices": "0 0"}, {"device_memory": "1 GB"}])
    machine["history_size"] = pick.choice([1, 2, 3, 5, 100]) * state_bytes
    overrides = CPU | {
        "machine.backend": "cuda" if backend in ("shim", "gpu") else backend,
        "machine.strategy": "split",
    }
    overrides |= {f"machine.{key}": value for key, value in machine.items()}
    return {"overrides": overrides, "ranks": pick.choice([1, 2]), "shim": backend == "shim"}


@pytest.mark.parametrize(
    "backend", [pytest.param(name, marks=[pytest.mark.gpu] * (name == "gpu")) for name in BACKENDS]
)
@pytest.mark.parametrize("seed", SEEDS[1 : 1 + len(SEEDS) // 4])
def test_bits_do_not_depend_on_the_layout_or_on_a_resume(drsolve, seed, backend):
    """An older checkpoint is all that a kill leaves."""
    case, pick = Case(seed, drsolve.folder), random.Random(seed)
    text = f"{case.text}[checkpoint]\nfile = c.h5\nevery = 1\nkeep = 9\n"
    env = {"DRSOLVE_SHUFFLE": seed + 1}
    whole = drsolve.run(text, env=env, **draw_layout(pick, case, backend)).fields("gradient.h5")
    for name, values in drsolve.run(case.text, overrides=REFERENCE).fields("gradient.h5").items():
        np.testing.assert_allclose(whole[name], values, atol=1e-11 * abs(values).max())
    step = pick.randrange(1, STEPS)
    (drsolve.folder / f"c.h5.{step}").replace(drsolve.folder / "c.h5")
    (drsolve.folder / "gradient.h5").unlink()
    resumed = drsolve.run(text, env=env, **draw_layout(pick, case, backend))
    assert f"Resuming from backward step {step} " in resumed.output
    assert_same_bits(resumed.fields("gradient.h5"), whole)

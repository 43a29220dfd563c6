"""The functions that a run file's own names may hide, and the hints for unknown ones."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from harness import assert_same_bits

REFERENCE = {"machine.backend": "reference"}


def run_file(expressions, definitions="", size="24 20", precision="double"):
    names = [f"e{n}" for n in range(len(expressions))]
    text = f"[grid]\nsize = {size}\nprecision = {precision}\n[time]\nsteps = 1\n"
    text += f"[output]\nfile = out.h5\nfields = a {' '.join(names)}\n[field a]\ninitial = 2 * random(1) - 1\n"
    text += "".join(f"[field {name}]\n" for name in names) + "[equations]\n"
    return text + "".join(f"{name}' = {each}\n" for name, each in zip(names, expressions, strict=True)) + definitions


def values_of(a):
    j, i = np.indices(a.shape)
    return {
        "sign(a) + 3 * sign(i - 4) + sign(-2.5)": np.sign(a) + 3 * np.sign(i - 4) - 1,
        "sign(sqrt(a)) != sign(sqrt(a))": a < 0,
        "round(4 * a) + round((i - j) / 2) + round(j)": np.round(4 * a) + np.round((i - j) / 2) + j,
        "sinh(a) + 2 * cosh(a) + sinh(0.5)": np.sinh(a) + 2 * np.cosh(a) + math.sinh(0.5),
        "asin(a) + 2 * acos(a) + acos(x / 30)": np.arcsin(a) + 2 * np.arccos(a) + np.arccos(i / 30),
        "1e12 * erfc(6 + a)": 1e12 * np.vectorize(math.erfc)(6 + a),
        "log10(abs(a)) + log10(1000 + x + t)": np.log10(abs(a)) + np.log10(1000 + i),
        "min(a, 0.5, i - 3, j) + 2 * max(i, j, 7)": np.minimum(np.minimum(a, 0.5), np.minimum(i - 3, j))
        + 2 * np.maximum(np.maximum(i, j), 7),
    }


@pytest.mark.parametrize(
    ("backend", "precision"), [("reference", "double"), ("reference", "single"), ("cpu", "single"), ("cuda", "single")]
)
def test_values(drsolve, backend, precision):
    text = run_file(list(values_of(np.ones((1, 1)))), precision=precision)
    fields = drsolve.run(text, overrides={"machine.backend": backend}, shim=backend == "cuda").fields("out.h5")
    tolerance = 1e-13 if precision == "double" else 1e-5
    for n, (expression, expected) in enumerate(values_of(fields["a"].astype(float)).items()):
        assert_allclose(fields[f"e{n}"], expected, rtol=tolerance, atol=tolerance, err_msg=expression)


LIBRARY = {name: getattr(np, name) for name in ["exp", "log", "sin", "cos", "tan", "tanh", "sinh", "cosh", "log10"]}
LIBRARY |= {"atan": np.arctan, "asin": np.arcsin, "acos": np.arccos}
LIBRARY |= {"erf": np.vectorize(math.erf), "erfc": np.vectorize(math.erfc)}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_vectors_on_the_cpu_have_the_bits_of_the_interpreters_single_values(drsolve, dtype):
    """Magnitudes are mixed within a vector, since a library may pick its method by the greatest."""
    pick, limits = np.random.default_rng(1), np.finfo(dtype)
    exponents = np.where(pick.random((200, 64)) < 0.8, 3, limits.maxexp - 1) * pick.uniform(-1, 1, (200, 64))
    a = (pick.choice([-1, 1], exponents.shape) * 2**exponents).astype(dtype)
    a[0, :8] = [0, -0.0, 1, -1, limits.max, limits.smallest_normal, limits.smallest_subnormal, 1000]
    a[1, :2] = np.array([1, -1]) * (np.log(limits.max) + 0.6)  # exp overflows, but sinh and cosh do not
    np.save(drsolve.folder / "a.npy", a)
    with np.errstate(all="ignore"):
        exact = {f"{name}(a)": function(a.astype(float)) for name, function in LIBRARY.items()}
        exact |= {"atan2(a, 1 - a)": np.arctan2(a, 1 - a, dtype=float), "abs(a)^a": np.power(abs(a), a, dtype=float)}
    text = f"[grid]\nsize = 64 200\nprecision = {'single' if dtype == np.float32 else 'double'}\n[time]\nsteps = 1\n"
    text += f"[output]\nfile = out.h5\nfields = {' '.join(f'e{n}' for n in range(len(exact)))}\n"
    text += "[field a]\nfile = ../a.npy\n[equations]\na' = a\n" + "".join(f"e{n} = {e}\n" for n, e in enumerate(exact))
    results = [
        drsolve.run(text, overrides={"machine.backend": backend}, folder=backend).fields("out.h5")
        for backend in ("cpu", "reference")
    ]
    assert_same_bits(*results)
    for n, (name, expected) in enumerate(exact.items()):
        with np.errstate(over="ignore"):
            expected = expected.astype(dtype)
        assert_allclose(results[0][f"e{n}"], expected, 4 * limits.eps, 4 * limits.smallest_subnormal, err_msg=name)


@pytest.mark.parametrize("precision", ["single", "double"])
def test_normal_draws_are_normal_and_independent(drsolve, precision):
    text = run_file(["normal(1)", "normal(2)", "random(1)", "normal(1.5)"], size="500 400", precision=precision)
    fields = drsolve.run(text, overrides=REFERENCE).fields("out.h5")
    draws = np.sort(fields["e0"].ravel())
    expected = np.array([(1 + math.erf(each / math.sqrt(2))) / 2 for each in draws[::100]])
    assert np.abs(expected - np.arange(0, draws.size, 100) / draws.size).max() < 2 / math.sqrt(draws.size)
    others = [fields["e0"], fields["e0"] ** 2, fields["e1"], fields["e2"], np.roll(fields["e0"], 1)]
    correlations = np.corrcoef([each.ravel() for each in others]) - np.eye(len(others))
    assert np.abs(correlations).max() < 5 / math.sqrt(draws.size)
    assert (fields["e3"] == fields["e0"]).all()


def test_a_run_files_names_hide_them(drsolve):
    definitions = "sign(p) = p + 1\nround = 2 * a\nf(sinh) = sinh^2\n[parameters]\nnormal = 3\nerfc = [4, 5]\n"
    fields = drsolve.run(run_file(["sign(a) + round + f(2) + normal + erfc(1)"], definitions), overrides=REFERENCE)
    fields = fields.fields("out.h5")
    assert_allclose(fields["e0"], 3 * fields["a"] + 13)
    assert "'round' is not a function" in drsolve.run(run_file(["round(a)"], "round = 2\n"), status=2).stderr


@pytest.mark.parametrize(
    ("word", "hint"),
    [(word, None) for word in ("asinh", "log2", "sinc", "erfinv", "cot", "sqr", "norm", "diff_xx", "diff3_x", "exp2")]
    + [("sqtr", "sqrt"), ("Exp", "exp"), ("foward_y", "forward_y"), ("ln", "log"), ("randn", "normal")],
)
def test_a_hint_offers_only_the_function_that_was_meant(drsolve, word, hint):
    message = drsolve.run(run_file([f"{word}(a)"]), status=2).stderr
    assert f"unknown function '{word}'" + (f"; did you mean '{hint}'?" if hint else "\n") in message

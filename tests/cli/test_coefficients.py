"""Masks take a byte and coefficients of fewer axes are not stored, and no bit changes."""

import re

import numpy as np
import pytest

from harness import assert_same_bits

GRID = "[grid]\nsize = 12 9 7\nprecision = single\n[time]\nsteps = 2\nallow_unstable = yes\n"
GRID += "[field u]\ninitial = random(1)\nboundary = even\n"
MASK = "[field m]\ninitial = random(2) < 0.6\n"
AROUND = "(m[1,0,0] + m[-1,0,0] + m[0,1,0] + m[0,-1,0] + m[0,0,1] + m[0,0,-1])"
EVERY_WAY = "c[2,0,0] + 2 * c[-1,1,0] - 3 * c[0,-2,1] + 5 * c[1,1,-2]"

# The keys of a coefficient `c` after any fields that it reads, and the bytes that it takes in each cell.
CASES = {
    "mask": ("", "initial = random(2) < 0.6", 1),
    "labels": ("", "initial = floor(200 * random(2))", 1),
    "too many labels": ("", "initial = floor(300 * random(2))", 4),
    "signed": ("", "initial = (i + j + k) % 5 - 2", 1),
    "neighbours": (
        f"{MASK}boundary = constant 0\nboundary.z = constant 1\n",
        f"initial = m * ({AROUND} + (k == 0))",
        1,
    ),
    "half outside": (f"{MASK}boundary.z_low = constant 0.5\n", f"initial = {AROUND}", 4),
    "large outside": (f"{MASK}boundary = neumann 100\n", "initial = m[2,2,0]", 4),
    "negative zero": (MASK, "initial = -m", 4),
    "negative zero outside": (f"{MASK}boundary = odd\n", "initial = m[1,0,0]", 4),
    "negative zero in a product": (MASK, "initial = m * ((i + j) % 3 - 1)", 4),
    "table": (f"{MASK}[parameters]\nD = [3, -7]\n", "initial = D(m)", 1),
    "constant": ("", "initial = 0.3", 0),
    "layers": ("", "initial = 1.5 + sin(z)", 0),
    "mirrored layers": ("", "initial = 0.1 * k + 1\nboundary.z_low = odd\nboundary.z_high = dirichlet 0.3", 0),
    "of two others": (
        "[field a]\ninitial = 0.1 * k\nboundary.z = neumann 0.3\n[field b]\ninitial = 0.07 * i\n",
        "initial = sqrt(9 + a[0,1,1]^2 + b^2)",
        0,
    ),
    "a face adds an axis": ("", "initial = 0.1 * k\nboundary.x_low = constant 0.3 * z", 0),
    "faces add all axes": ("", "initial = 0.1 * k\nboundary = constant 0.3", 4),
    "a face moves": ("", "initial = 0.1 * k\nboundary.z = constant t", 4),
    "a face changes a zero": ("", "initial = -0.1 * z", 4),
    "and what is made of it": ("[field a]\ninitial = -0.1 * z\n", "initial = atan2(a[1,0,0], -1) > 0 && k < 3", 1),
    "region": ("", "initial = 0.1 * k + 1\nregion.y = :2 -2:", 0),
    "file": ("", "file = z.npy\naxes = z", 0),
    "section": ("", "file = xz.npy\naxes = x z\nboundary = even", 0),
    "of a file": ("[field v]\nfile = z.npy\naxes = z\n", "initial = 0.1 * diff_z(v)^2", 0),
}


def planned_bytes(drsolve, text):
    """In each cell of a large grid, to which the files are stretched: all that one streamed step uploads."""
    text = re.sub(r"^axes =", "offset = 0\naxes =", text, flags=re.MULTILINE)
    overrides = {
        "grid.size": "512 256 256",
        "machine.backend": "cpu",
        "machine.device_memory": "64 MB",
        "time.steps": 1,
    }
    return drsolve.run(text, "--plan", overrides=overrides).report["bytes"]["to_device"] / 2**25


@pytest.fixture(autouse=True)
def files(drsolve):
    np.save(drsolve.folder / "z.npy", np.random.default_rng(1).random(7))
    np.save(drsolve.folder / "xz.npy", np.random.default_rng(2).integers(0, 9, (12, 7), dtype=np.int16))


@pytest.mark.parametrize("name", CASES)
def test_a_coefficient_takes_no_more_than_it_needs(drsolve, name):
    others, keys, expected = CASES[name]
    text = f"{GRID}{others}[field c]\n{keys}\n[equations]\nu' = u * u + {EVERY_WAY}\n"
    whole = f"{GRID}[field c]\ninitial = random(2)\n[equations]\nu' = u * u + {EVERY_WAY}\n"
    assert round(4 + planned_bytes(drsolve, text) - planned_bytes(drsolve, whole)) == expected


def all_cases():
    """One run file, so that it is compiled once."""
    sections, lines, shown = [], [], []
    for n, (others, keys, _) in enumerate(CASES.values()):
        sections.append(re.sub(r"\b([abcmvD])\b", rf"\g<1>{n}", f"{others}[field c]\n{keys}\n"))
        lines.append(f"h{n} = {EVERY_WAY.replace('c', f'c{n}')}\n")
        shown += [f"c{n}", f"h{n}"]
    return "".join(sections), "".join(lines), shown


def test_no_bit_changes(drsolve):
    sections, lines, shown = all_cases()
    text = f"""{GRID}{sections}[equations]\n{lines}u' = c12 * laplace(u) + h14 * h0 + c22[0,0,1] * c4
[source]\nfield = u\nat = 0.5 3 0\nvalue = c13[0,0,-1] * u + c3
[monitor]\nfile = sums.csv\ntotal = sum(c14) + max(c21 * u)
[output]\nfile = out.h5\nfields = u {" ".join(shown)}
"""
    found = {}
    for backend in ("reference", "cpu"):
        result = drsolve.run(text, overrides={"machine.backend": backend})
        found[backend] = result.fields("out.h5") | result.table("sums.csv")
    assert_same_bits(found["cpu"], found["reference"])


def test_the_stability_check_sees_a_profile_from_a_file(drsolve):
    np.save(drsolve.folder / "fast.npy", np.where(np.arange(40) > 25, 0.3, 0.1))
    text = "[grid]\nsize = 30 30 40\n[time]\nsteps = 99\n[field u]\nboundary = even\n"
    text += "[field c]\nfile = fast.npy\naxes = z\n[equations]\nu' = u + dt * c * laplace(u)\n"
    assert "unstable" in drsolve.run(text, overrides={"machine.backend": "cpu"}, status=2).stderr


def test_a_uniform_coefficient_is_an_argument_of_the_kernel(drsolve):
    line = "u' = u * u + c[1,0,0] / (2 + u) + u / c"
    text = f"{GRID}[field c]\ninitial = 0.3\n[equations]\n{line}\n[output]\nfile = u.h5\n"
    sources = []
    for value in (0.3, 0.7):
        found = {}
        for backend in ("reference", "cpu"):
            overrides = {"machine.backend": backend, "machine.fused_steps": 1, "field.c.initial": value}
            result = drsolve.run(text, "--emit", "source", overrides=overrides, folder=f"{backend}{value}")
            found[backend] = result.fields("u.h5")
        assert_same_bits(found["cpu"], found["reference"])
        sources.append((result.folder / "source/step_1/generated.h").read_text())
    assert sources[0] == sources[1]
    assert "DRS_TABLE_AT" not in sources[0]

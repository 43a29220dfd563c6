"""--verify notices a compiler that changes the arithmetic."""

from command_cases import DOUBLING, RESIDENT


def careless_compiler(drsolve):
    """Variables under which (a + b) - b becomes a."""
    compiler = drsolve.folder / "careless-cc"
    compiler.write_text('#!/bin/sh\nexec cc "$@" -Ofast -fassociative-math -freciprocal-math\n')
    compiler.chmod(0o755)
    return {"DRSOLVE_CC": compiler, "XDG_CACHE_HOME": drsolve.folder / "cache"}


def test_verify_finds_a_miscompiled_kernel(drsolve):
    careless = careless_compiler(drsolve)
    text = DOUBLING.replace("2 * u", "(u + 1e6) - 1e6").replace("initial = 1", "initial = 1 + (i > 2) * j / 1000")
    result = drsolve.run(text, "--verify", overrides=RESIDENT, env=careless, status=1)
    assert "field u differs from the reference interpreter in 25 of 48 cells" in result.stderr
    assert "cell (3, 1)" in result.stderr

    loose = RESIDENT | {"machine.reproducible": "no"}
    assert "25 of 48" in drsolve.run(text, "--verify", overrides=loose, env=careless, status=1).stderr


def test_verify_allows_for_rounding_only_where_bits_are_not_promised(drsolve):
    careless = careless_compiler(drsolve)
    text = DOUBLING.replace("2 * u", "(u + 2) - 2").replace("initial = 1", "initial = 1 + j / 1000")
    assert "0 is allowed" in drsolve.run(text, "--verify", overrides=RESIDENT, env=careless, status=1).stderr
    loose = RESIDENT | {"machine.reproducible": "no"}
    assert "to rounding" in drsolve.run(text, "--verify", overrides=loose, env=careless).stdout

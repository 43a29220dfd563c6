"""Fixtures and markers of the command-level tests."""

import os
import signal

import pytest

pytest.register_assert_rewrite("harness", "command_cases")

from harness import BINARY, ROOT, Drsolve, has_gpu  # noqa: E402

# These compile many CPU kernels, but test what happens around them.
AROUND_KERNELS = {
    "benchmark",
    "feedback",
    "gradient",
    "half",
    "input_formats",
    "input_layouts",
    "many_fields",
    "signals",
    "spectra",
    "stages",
}


def pytest_configure():
    """In the background or under nohup these are ignored. The commands would inherit that, but not a handler."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("no GPU")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """One kernel cache for all workers, apart from the user's; DRSOLVE_TEST_CACHE keeps it for later runs.

    Each worker has its own folder for mpirun, since launchers that share one may remove it under each other.
    """
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", os.path.abspath(os.environ.get("DRSOLVE_TEST_CACHE", shared / "cache")))
        patch.setenv("OMPI_MCA_orte_tmpdir_base", str(base))
        yield


@pytest.fixture(autouse=True)
def quick_compiler(request, monkeypatch):
    if request.path.stem.removeprefix("test_") in AROUND_KERNELS:
        monkeypatch.setenv("DRSOLVE_CC", str(ROOT / "tests/support/cc-quick"))


@pytest.fixture
def drsolve(tmp_path):
    assert BINARY.exists(), f"{BINARY} does not exist: build it, or set DRSOLVE"
    runner = Drsolve(tmp_path)
    yield runner
    for job in runner.jobs:
        job.stop()


@pytest.fixture(params=["shim", pytest.param("gpu", marks=pytest.mark.gpu)])
def shim(request):
    """Runs a test of the CUDA backend on the stand-in, and again on a real GPU. Pass it on as `shim=shim`."""
    return request.param == "shim"

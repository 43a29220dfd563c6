"""A library that drsolve needs, for a Spack that lacks it."""

# ruff: noqa: F403, F405
from spack.package import *
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Kissfft(CMakePackage):
    """Mixed-radix Fourier transforms. drsolve uses only the C++ header."""

    git = "https://github.com/mborgerding/kissfft.git"

    license("BSD-3-Clause")

    version("131.1.0", tag="131.1.0", get_full_repo=True)

    depends_on("c", type="build")
    depends_on("cxx", type="build")

    def cmake_args(self) -> list[str]:
        return [self.define("KISSFFT_TEST", False), self.define("KISSFFT_TOOLS", False)]

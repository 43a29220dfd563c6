"""The Spack recipe. It builds the last commit of the clone that it lies in; see docs/install.md."""

# ruff: noqa: F403, F405
from pathlib import Path

from spack.package import *
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Drsolve(CMakePackage):
    """Steps stencil equations on GPUs or CPUs, on any number of MPI ranks, with grids larger than memory."""

    git = Path(__file__).resolve().parents[5].as_uri()

    license("MIT")

    version("main", branch="main")

    requires("platform=linux")

    # Kernels are compiled at run time for the GPU at hand, so there is no cuda_arch.
    variant("cuda", default=False, description="Build the CUDA backend")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.18:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("mpi", type=("build", "link", "run"))
    depends_on("cuda@12.1:", when="+cuda", type=("build", "run"))
    depends_on("hdf5@1.10.7: +shared")
    depends_on("hwloc@2:")
    depends_on("jansson +shared")
    depends_on("kissfft", type="build")
    depends_on("libcsv")
    depends_on("libinih")
    depends_on("libpng")
    depends_on("libtiff")
    depends_on("liburing")
    depends_on("netcdf-c +shared")
    depends_on("segyio")
    depends_on("sleef@3.5.1")  # Spack builds later ones as static libraries, and kernels link to it at run time
    depends_on("xxhash@0.8:")

    def cmake_args(self) -> list[str]:
        return [self.define_from_variant("DRS_CUDA", "cuda"), self.define("DRS_TESTS", False)]

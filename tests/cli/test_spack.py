"""The Spack recipe keeps in step with the build. Spack is not needed, and is not run."""

import re

from harness import ROOT

RECIPE = ROOT / "scripts/spack_repo/drsolve/packages/drsolve/package.py"
BUILD = "".join(path.read_text() for path in [ROOT / "CMakeLists.txt", *ROOT.glob("src/*/CMakeLists.txt")])

# CMake's or pkg-config's name, where Spack's differs by more than case.
SPACK_NAMES = {
    "cudaheaders": "cuda",
    "inih": "libinih",
    "libxxhash": "xxhash",
    "netcdf": "netcdf-c",
    "png": "libpng",
    "tiff": "libtiff",
    "csv": "libcsv",
}


def version(text):
    return tuple(int(number) for number in re.findall(r"\d+", text))


def test_it_passes_options_that_exist():
    passed = set(re.findall(r'self\.define\w*\("(\w+)"', RECIPE.read_text()))
    assert passed and passed <= set(re.findall(r"^option\((\w+)", BUILD, re.MULTILINE))


def test_it_depends_on_all_that_the_build_looks_for():
    offered = dict(re.findall(r'depends_on\("([\w-]+)@?([\d.]*)', RECIPE.read_text()))
    needed = [
        ("cmake", re.search(r"cmake_minimum_required\(VERSION (\S+)\)", BUILD)[1]),
        *re.findall(r"find_package\((?!Threads)(\w+) ?([\d.]*)", BUILD),
        *re.findall(r"pkg_check_modules\(.* (\w+)(?:>=)?([\d.]*)\)", BUILD),
    ]
    needed = [(SPACK_NAMES.get(name.lower(), name.lower()), least) for name, least in needed]
    assert {name for name, _ in needed} == set(offered) - {"c", "cxx"}
    for name, least in needed:
        assert (*version(offered[name]), 0) >= version(least), name


def test_it_finds_the_top_of_the_clone():
    assert RECIPE.parents[int(re.search(r"parents\[(\d)\]", RECIPE.read_text())[1])] == ROOT

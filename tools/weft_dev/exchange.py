"""./dev exchange: builds and runs tests/exchange, which needs libraries that nothing else does."""

import argparse
from pathlib import Path

from weft_dev import cmake, deps, shell

# Later builds of oneTBB need a newer libstdc++ than g++ 12 has.
PACKAGES = ["dlpack=1.3", "eigen=5.0.1", "mdspan=0.6.0", "nanobind=2.12.0", "tbb=2021.9.0", "tbb-devel=2021.9.0"]
MPI = ["mpich=5.0.2"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    folder = configure()
    cmake.build(folder)
    shell.run(deps.cmake().with_name("ctest"), "--test-dir", folder, "--output-on-failure", "--no-tests=error")
    return 0


def configure(name: str = "exchange", *, unity: bool = True) -> Path:
    """Configures build/NAME. Without conda, CMake looks for the machine's own copies of the libraries."""
    prefixes = deps.header_libraries("xsimd", "doctest")
    options: dict[str, str | Path] = {"Python_EXECUTABLE": deps.torch_python()}
    options["WEFT_TEST_UNITY"] = "ON" if unity else "OFF"
    if libraries := deps.conda_prefix("exchange", PACKAGES, with_dependencies=False):
        prefixes.append(libraries)
    if mpi := deps.conda_prefix("mpich", MPI):
        # Its compiler wrapper would call conda's compiler, and its default launcher talks to the ranks over TCP.
        options["MPI_CXX_HEADER_DIR"] = mpi / "include"
        options["MPI_CXX_LIB_NAMES"] = "mpi"
        options["MPI_mpi_LIBRARY"] = mpi / "lib/libmpi.so"
        options["MPIEXEC_EXECUTABLE"] = mpi / "bin/mpiexec.gforker"
    return cmake.configure(name, prefixes, options, source=shell.ROOT / "tests/exchange")

"""The compilers of ./dev matrix. Each function installs one, and returns the CMake options that select it."""

import os
import shutil
import subprocess
from pathlib import Path

from weft_dev import deps, shell

Options = dict[str, str | Path]


def gcc12() -> Options:
    _system_packages("g++-12")
    return {"CMAKE_CXX_COMPILER": "g++-12"}


def gcc16() -> Options:
    prefix = conda_prefix("gcc-16", "gxx_linux-64=16.2")
    return {
        "CMAKE_CXX_COMPILER": prefix / "bin/x86_64-conda-linux-gnu-g++",
        "CMAKE_BUILD_RPATH": prefix / "lib",  # its libstdc++ is newer than the system's
    }


def clang14() -> Options:
    _system_packages("clang-14")
    # Debian lets only one clang at a time have its OpenMP.
    return {"CMAKE_CXX_COMPILER": "clang++-14", "CMAKE_DISABLE_FIND_PACKAGE_OpenMP": "ON"}


def clang19() -> Options:
    _system_packages("clang-19", "libclang-rt-19-dev", "libomp-19-dev")
    return {"CMAKE_CXX_COMPILER": "clang++-19"}


def aarch64() -> Options:
    _system_packages("g++-aarch64-linux-gnu", "qemu-user")
    return {"CMAKE_TOOLCHAIN_FILE": shell.ROOT / "cmake/aarch64-linux-gnu.cmake"}


def mingw() -> Options:
    _system_packages("g++-mingw-w64-x86-64-posix", "wine", "wine64")
    return {"CMAKE_TOOLCHAIN_FILE": shell.ROOT / "cmake/x86_64-w64-mingw32.cmake"}


def emscripten() -> Options:
    prefix = conda_prefix("emscripten", "emscripten=4.0.9")
    return {
        "CMAKE_TOOLCHAIN_FILE": prefix / "lib/emscripten-4.0.9/cmake/Modules/Platform/Emscripten.cmake",
        "CMAKE_CROSSCOMPILING_EMULATOR": prefix / "bin/node",
        "CMAKE_EXE_LINKER_FLAGS": "-sALLOW_MEMORY_GROWTH -sSTACK_SIZE=1MB -sSTACK_OVERFLOW_CHECK=2 -sASSERTIONS=0",
        # The libraries of headers lie outside its own root.
        "CMAKE_FIND_ROOT_PATH_MODE_INCLUDE": "BOTH",
        "CMAKE_FIND_ROOT_PATH_MODE_PACKAGE": "BOTH",
    }


def conda_prefix(name: str, spec: str, *, with_dependencies: bool = True) -> Path:
    prefix = deps.conda_prefix(name, [spec], with_dependencies=with_dependencies)
    if prefix is None:
        raise shell.DevError(f"{spec} comes from conda-forge; install micromamba, mamba or conda")
    return prefix


def _system_packages(*names: str) -> None:
    """Compilers and emulators expect their files in /usr, so these do not go into .deps/."""
    if shutil.which("apt-get") is None:
        raise shell.DevError(f"it needs Debian's {' '.join(names)}")
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ", *names]
    if subprocess.run(query, capture_output=True, text=True).stdout.split() == ["installed"] * len(names):
        return
    if os.geteuid() != 0:
        raise shell.DevError(f"run `apt-get install {' '.join(names)}` as root")
    shell.run("apt-get", "-qq", "update")
    install = ["apt-get", "-qq", "install", "--yes", "--no-install-recommends"]
    shell.run(*install, *names, env={"DEBIAN_FRONTEND": "noninteractive"})

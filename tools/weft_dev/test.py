"""./dev test: one configuration of tests/CMakeLists.txt, through ctest."""

import argparse
import json
import platform
import shutil
from pathlib import Path

from weft_dev import build, cmake, deps, shell

LIBRARIES = ["xsimd", "doctest", "nlohmann_json"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pattern",
        nargs="?",
        metavar="REGEX",
        help="build and run only the tests whose names match, such as native.kernels, compile_fail or docs",
    )
    parser.add_argument(
        "--isa",
        choices=["native", "sse2", "avx2", "neon"],
        default="native",
        help="any but native tests simd/, kernels/ and eval/; neon runs under QEMU unless the machine is Arm",
    )
    parser.add_argument("--compiler", help="a C++ compiler other than the default, such as clang++")
    parser.add_argument("--sanitize", action="store_true", help="run everything under ASan and UBSan")


def run(args: argparse.Namespace) -> int:
    folder = configure(args.isa, args.compiler, sanitize=args.sanitize, unity=args.pattern is None)
    build_and_run(folder, args.pattern)
    return 0


def build_and_run(folder: Path, pattern: str | None = None) -> None:
    """Runs the tests of a configured folder, or those whose names match."""
    ctest: list[str | Path] = [deps.cmake().with_name("ctest"), "--test-dir", folder]
    if pattern is None:
        cmake.build(folder)
    else:
        ctest += ["--tests-regex", pattern]
        if programs := _programs_of(ctest):
            cmake.build(folder, programs)
    shell.run(*ctest, "--parallel", str(shell.JOBS), "--output-on-failure", "--no-tests=error")


def configure(
    isa: str = "native",
    compiler: str | None = None,
    *,
    sanitize: bool = False,
    unity: bool = False,
    examples: bool = False,
) -> Path:
    """Configures one configuration of the tests in a folder of its own, and returns that folder.

    With `unity` a folder's tests are compiled together, which is quicker for all of them and slower for one.
    """
    name = ["test", isa]
    options: dict[str, str | Path] = {"WEFT_BUILD_CLASSIFY": "OFF", "WEFT_TEST_ISA": isa}
    options["WEFT_TEST_SUITE"] = "whole" if isa == "native" else "kernels"
    options["WEFT_BUILD_EXAMPLES"] = "ON" if examples else "OFF"
    options["WEFT_TEST_UNITY"] = "ON" if unity else "OFF"
    if isa == "neon" and platform.machine() not in ("aarch64", "arm64"):
        if compiler or sanitize:
            raise shell.DevError("--isa neon is cross-compiled here, so it takes neither --compiler nor --sanitize")
        if not (shutil.which("aarch64-linux-gnu-g++") and shutil.which("qemu-aarch64")):
            raise shell.DevError("--isa neon needs a cross compiler and QEMU (Debian: g++-aarch64-linux-gnu qemu-user)")
        options["CMAKE_TOOLCHAIN_FILE"] = shell.ROOT / "cmake/aarch64-linux-gnu.cmake"
    if compiler:
        path = shutil.which(compiler)
        if path is None:
            raise shell.DevError(f"there is no compiler {compiler}")
        name.append(Path(compiler).name)
        options["CMAKE_CXX_COMPILER"] = path
    if sanitize:
        name.append("sanitized")
        options["WEFT_TEST_SANITIZE"] = "ON"
        options["WEFT_COMPILED_NATIVE"] = "ON"
    prefixes = all_libraries() if isa == "native" else deps.header_libraries(*LIBRARIES)
    return cmake.configure("-".join(name), prefixes, options)


def all_libraries() -> list[Path]:
    """Prefixes for CMAKE_PREFIX_PATH with all that the whole suite needs."""
    return deps.header_libraries(*dict.fromkeys([*LIBRARIES, *build.COMMAND_LIBRARIES])) + deps.openblas()


def command() -> Path:
    """Builds the weft command in the tests' folder, where it shares their library, and returns the program."""
    folder = configure()
    cmake.build(folder, ["weft_command"])
    return folder / "src/cli/weft"


def example(name: str) -> Path:
    """Builds an example that needs weft::compiled in the tests' folder too, and returns the program."""
    folder = configure(examples=True)
    cmake.build(folder, [name])
    return folder / "examples" / name


def _programs_of(ctest: list[str | Path]) -> list[str]:
    """The targets that the selected tests run: a test labelled "program" has a target of its name."""
    tests = json.loads(shell.output(*ctest, "--show-only=json-v1"))["tests"]
    return [test["name"] for test in tests if {"name": "LABELS", "value": ["program"]} in test.get("properties", [])]

"""./dev build: the weft command, and the examples optimised for this machine."""

import argparse
from pathlib import Path

from weft_dev import cmake, deps, shell

BIN = shell.BUILD / "bin"
LIBRARIES = {
    "demo": ["xsimd"],
    "edges": ["xsimd"],
    "kmeans": ["xsimd"],
    "what_the_compiler_knows": ["xsimd"],
    "classify": ["xsimd", "nlohmann_json", "cli11", "stb"],
    "embed": ["xsimd", "nlohmann_json", "cli11"],
}
COMMAND_LIBRARIES = ["xsimd", "nlohmann_json", "cli11", "miniz", "protozero"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--native", action="store_true", help="a command for this processor alone, which builds sooner")


def run(args: argparse.Namespace) -> int:
    command(native=args.native)
    _build(list(LIBRARIES))
    return 0


def command(*, native: bool | None = None) -> Path:
    """Builds the weft command and returns the program. Without `native`, that stays as it was in the last build."""
    options: dict[str, str | Path] = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_RUNTIME_OUTPUT_DIRECTORY": BIN,
        "BUILD_TESTING": "OFF",
        "WEFT_BUILD_COMMAND": "ON",
    }
    if native is not None:
        options["WEFT_COMPILED_NATIVE"] = "ON" if native else "OFF"
    cmake.build(cmake.configure("command", deps.header_libraries(*COMMAND_LIBRARIES), options))
    return BIN / "weft"


def example(name: str) -> Path:
    """Builds one example and returns the program."""
    _build([name])
    return BIN / name


def _build(names: list[str]) -> None:
    libraries = sorted({library for name in names for library in LIBRARIES[name]})
    options: dict[str, str | Path] = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_RUNTIME_OUTPUT_DIRECTORY": BIN,
        "BUILD_TESTING": "OFF",
        "WEFT_BUILD_EXAMPLES": "ON",
        "WEFT_BUILD_CLASSIFY": "ON" if "classify" in names else "OFF",
        "WEFT_BUILD_EMBED": "ON" if "embed" in names else "OFF",
    }
    cmake.build(cmake.configure("examples", deps.header_libraries(*libraries), options), names)

"""./dev conformance: compares every operator with PyTorch or NumPy, runs ONNX's node tests, and exchanges files.

tests/conformance/README.md says how.
"""

import argparse
import re
import subprocess
from pathlib import Path

from weft_dev import cmake, deps, shell, test


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=_natural, default=0, metavar="N", help="for the random cases (default: 0)")
    parser.add_argument("--cases", type=_positive, default=12000, metavar="N", help="at least (default: 12000)")
    parser.add_argument(
        "--filter",
        type=_pattern,
        default="",
        metavar="REGEX",
        help="spend the cases on the entries that match; one reads sum.axis(float32:3) or onnx.test_abs",
    )
    parser.add_argument("--only", choices=["operators", "onnx", "files"], help="run one of the parts")
    parser.add_argument("--refusals", action="store_true", help="list the ONNX tests that are refused, and why")


def run(args: argparse.Namespace) -> int:
    folder = test.configure(unity=True)
    options = [f"--seed={args.seed}", f"--filter={args.filter}"]

    def check(python: Path, module: str, target: str, program: str, *arguments: str) -> int:
        cmake.build(folder, [target])
        command = [str(python), "-m", f"weft_dev.{module}", *arguments, str(folder / program)]
        return subprocess.run(command, cwd=shell.ROOT / "tools", check=False).returncode

    def check_with_runner(python: Path, module: str, runner: str, *more: str) -> int:
        return check(python, module, runner, f"tests/conformance/{runner}", *options, *more)

    only = args.only or ("onnx" if "onnx" in args.filter else "operators" if args.filter else None)
    statuses = []
    if only in (None, "operators"):
        cases = f"--cases={args.cases}"
        statuses.append(check_with_runner(deps.torch_python(), "conformance_check", "conformance_runner", cases))
    if only in (None, "onnx"):
        listing = ["--refusals"] if args.refusals else []
        statuses.append(check_with_runner(deps.onnxruntime_python(), "conformance_onnx", "onnx_runner", *listing))
    if only in (None, "files"):
        statuses.append(check(deps.torch_python(), "conformance_files", "weft_command", "src/cli/weft"))
    return int(any(statuses))


def _natural(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text} is not a whole number of 0 or more")
    return int(text)


def _positive(text: str) -> int:
    if _natural(text) == 0:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text} is not a regular expression: {error}") from error

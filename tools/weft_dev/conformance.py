"""./dev conformance: compares every operator with PyTorch or NumPy, and runs ONNX's node tests.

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
    parser.add_argument("--only", choices=["operators", "onnx"], help="run one of the two parts")
    parser.add_argument("--refusals", action="store_true", help="list the ONNX tests that are refused, and why")


def run(args: argparse.Namespace) -> int:
    folder = test.configure(unity=True)
    options = [f"--seed={args.seed}", f"--filter={args.filter}"]

    def check(python: Path, module: str, program: str, *more: str) -> int:
        cmake.build(folder, [program])
        command = [
            str(python),
            "-m",
            f"weft_dev.{module}",
            *options,
            *more,
            str(folder / "tests/conformance" / program),
        ]
        return subprocess.run(command, cwd=shell.ROOT / "tools", check=False).returncode

    only = args.only or ("onnx" if "onnx" in args.filter else "operators" if args.filter else None)
    statuses = []
    if only != "onnx":
        statuses.append(check(deps.torch_python(), "conformance_check", "conformance_runner", f"--cases={args.cases}"))
    if only != "operators":
        listing = ["--refusals"] if args.refusals else []
        statuses.append(check(deps.onnxruntime_python(), "conformance_onnx", "onnx_runner", *listing))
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

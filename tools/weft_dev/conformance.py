"""./dev conformance: compares every operator with PyTorch or NumPy. tests/conformance/README.md says how."""

import argparse
import re
import subprocess

from weft_dev import cmake, deps, shell, test


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=_natural, default=0, metavar="N", help="for the random cases (default: 0)")
    parser.add_argument("--cases", type=_positive, default=12000, metavar="N", help="at least (default: 12000)")
    parser.add_argument(
        "--filter",
        type=_pattern,
        default="",
        metavar="REGEX",
        help="spend the cases on the entries that match; one reads sum.axis(float32:3)",
    )


def run(args: argparse.Namespace) -> int:
    folder = test.configure(unity=True)
    cmake.build(folder, ["conformance_runner"])
    runner = str(folder / "tests/conformance/conformance_runner")
    options = [f"--seed={args.seed}", f"--cases={args.cases}", f"--filter={args.filter}"]
    command = [str(deps.torch_python()), "-m", "weft_dev.conformance_check", *options, runner]
    return subprocess.run(command, cwd=shell.ROOT / "tools", check=False).returncode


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

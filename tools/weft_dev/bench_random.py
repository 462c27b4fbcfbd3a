"""Times the seeded random cases of benchmarks/random/."""

import argparse
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from weft_dev import shell
from weft_dev.bench_results import Results, Row

PROGRAM = "bench_random"
# Tuning uses seeds under 100, so the published figures come from cases that it has not seen.
DEFAULT_SEED = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=_natural, default=DEFAULT_SEED, metavar="N", help="of the random cases (default: %(default)s)"
    )
    parser.add_argument("--cases", type=_natural, default=200, metavar="N", help="how many (default: %(default)s)")


def measure(
    programs: Path, args: argparse.Namespace, pattern: re.Pattern[str], rounds: int, environment: Mapping[str, str]
) -> list[Row]:
    """A row for each case whose name matches. A name starts with the case's number and a slash."""
    program = programs / "random" / PROGRAM
    names = shell.output(program, str(args.seed), "--list", str(args.cases)).splitlines()
    numbers = [str(number) for number, name in enumerate(names) if pattern.search(name)]
    if not numbers:
        raise shell.DevError(f"none of the {args.cases} random cases of seed {args.seed} matches {pattern.pattern}")
    results = Results([Row(name, "random", "random") for name in names if pattern.search(name)], [])
    for _ in range(rounds):
        command = [str(program), str(args.seed), *numbers]
        for line in subprocess.check_output(command, env=environment, text=True).splitlines():
            results.add(line)
    return results.rows


def _natural(text: str) -> int:
    if not text.isdecimal() or int(text) >= 1 << 31:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 0 to 2^31 - 1")
    return int(text)

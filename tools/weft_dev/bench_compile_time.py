"""./dev bench --compile-time: times the compiler on the programs in benchmarks/compile_time/."""

import json
import math
import re
import resource
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from weft_dev import bench_report, shell

MOST_SECONDS_FOR_50_NODES = 5.0
MOST_GROWTH_ON_DOUBLING = 3.0


@dataclass
class Program:
    name: str
    peer: str  # Whose program must print the same numbers.
    target: float = 0  # The peer's time over weft's.
    seconds: float = math.inf
    peer_seconds: float = math.inf


def run(folder: Path, pattern: re.Pattern[str], rounds: int) -> int:
    """`folder` is the configured build. Returns 1 if a result was wrong."""
    every = [
        Program("softmax", "eigen", 1.5),
        Program("network", "eigen", 4.0),
        Program("chain50", "plain"),
        Program("chain100", "plain"),
    ]
    programs = [program for program in every if pattern.search(program.name)]
    if not programs:
        raise shell.DevError(f"no program matches {pattern.pattern}. They are: {', '.join(p.name for p in every)}")
    commands = _commands(folder)
    if any(f"{program.peer}_{program.name}" not in commands for program in programs):
        raise shell.DevError("Eigen 5 was not found; --filter chain runs without it")

    wrong = set()
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr, flush=True)
        for program in programs:
            seconds, values = _build_and_run(commands[f"weft_{program.name}"])
            peer_seconds, expected = _build_and_run(commands[f"{program.peer}_{program.name}"])
            program.seconds = min(program.seconds, seconds)
            program.peer_seconds = min(program.peer_seconds, peer_seconds)
            if not _agree(values, expected):
                wrong.add(f"- FAILED: {program.name} differs from {program.peer}_{program.name}.")
    print("\n\n".join(filter(None, [_against_eigen(programs), _long_expressions(programs), *sorted(wrong)])))
    return 1 if wrong else 0


def _commands(folder: Path) -> dict[str, list[str]]:
    """For each program, the command that compiles and links it, without an output."""
    commands = {}
    for entry in json.loads((folder / "compile_commands.json").read_bytes()):
        if target := re.search(r"/compile_time\.(\w+)\.dir/", entry["command"]):
            words = shlex.split(entry["command"])
            commands[target[1]] = [*words[: words.index("-o")], entry["file"]]
    return commands


def _build_and_run(command: list[str]) -> tuple[float, list[float]]:
    """The processor time of the build, and the numbers that the program prints."""
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "program"
        before = _seconds_of_children()
        subprocess.run([*command, "-o", program], check=True)
        return _seconds_of_children() - before, [float(line) for line in shell.output(program).splitlines()]


def _seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _agree(values: list[float], expected: list[float]) -> bool:
    return len(values) == len(expected) > 0 and all(
        math.isclose(value, wanted, rel_tol=1e-4, abs_tol=1e-6) for value, wanted in zip(values, expected, strict=True)
    )


def _against_eigen(programs: list[Program]) -> str:
    lines = []
    for program in programs:
        if program.target:
            ratio = program.peer_seconds / program.seconds
            figures = [f"{figure:.2f}" for figure in [program.seconds, program.peer_seconds, ratio]]
            lines.append([program.name, *figures, str(program.target), "✗" if ratio < program.target else ""])
    return bench_report.table(["Program", "weft s", "Eigen Tensor s", "Ratio", "Target", "Short"], lines)


def _long_expressions(programs: list[Program]) -> str:
    seconds = {program.name: program.seconds for program in programs}
    limits = {
        "chain50": MOST_SECONDS_FOR_50_NODES,
        "chain100": MOST_GROWTH_ON_DOUBLING * seconds.get("chain50", MOST_SECONDS_FOR_50_NODES),
    }
    lines = [
        [name, f"{seconds[name]:.2f}", f"{limit:.2f}", "✗" if seconds[name] > limit else ""]
        for name, limit in limits.items()
        if name in seconds
    ]
    return bench_report.table(["Program", "weft s", "Limit s", "Short"], lines)

"""./dev bench --compile-time: times the compiler on the programs in benchmarks/compile_time/, and weighs one more."""

import json
import math
import re
import resource
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from weft_dev import shell
from weft_dev.bench_results import Cost

MOST_SECONDS_FOR_50_NODES = 5.0
MOST_GROWTH_ON_DOUBLING = 3.0
MOST_KILOBYTES_FOR_RESNET18 = 500


class Program(NamedTuple):
    peer: str  # The program that must print the same numbers.
    summary: str
    target: float | None = None  # The peer's time over weft's.


PROGRAMS = {
    "softmax": Program("eigen_softmax", "a broadcast and a softmax, against Eigen Tensor", 1.5),
    "network": Program("eigen_network", "the same after a convolution and a matmul", 4.0),
    "network_compiled": Program("eigen_network", "that with `weft::compiled`", 10.0),
    "chain50": Program("plain_chain50", "one expression of 50 operators"),
    "chain100": Program("plain_chain100", "one of 100"),
}


def targets(pattern: re.Pattern[str]) -> set[str]:
    """What must be built before `measure`."""
    if not any(map(pattern.search, [*PROGRAMS, "size"])):
        raise shell.DevError(f"no program matches {pattern.pattern}. They are: {', '.join(PROGRAMS)}, size")
    needs = {"network_compiled": "weft_compiled", "size": "bench_resnet18_program"}
    return {target for name, target in needs.items() if pattern.search(name)}


def measure(folder: Path, pattern: re.Pattern[str], rounds: int) -> list[Cost]:
    """`folder` is the configured build."""
    programs = {name: program for name, program in PROGRAMS.items() if pattern.search(name)}
    commands = _commands(folder)
    if any(program.peer not in commands for program in programs.values()):
        raise shell.DevError("Eigen 5 was not found; --filter chain runs without it")

    seconds = {each: math.inf for name, program in programs.items() for each in (f"weft_{name}", program.peer)}
    printed = {}
    for number in range(1, rounds + 1):
        print(f"compiling, round {number} of {rounds}", file=sys.stderr, flush=True)
        for name in seconds:
            taken, printed[name] = _build_and_run(commands[name])
            seconds[name] = min(seconds[name], taken)

    most = {
        "chain50": MOST_SECONDS_FOR_50_NODES,
        "chain100": MOST_GROWTH_ON_DOUBLING * seconds.get("weft_chain50", MOST_SECONDS_FOR_50_NODES),
    }
    costs = []
    for name, (peer, summary, target) in programs.items():
        failure = "" if _agree(printed[f"weft_{name}"], printed[peer]) else f"its output differs from {peer}'s"
        theirs = seconds[peer] if target else None
        costs.append(
            Cost(f"Compiling {summary}", "s", seconds[f"weft_{name}"], theirs, target, most.get(name), failure)
        )
    if pattern.search("size"):
        size = (folder / "benchmarks/bench_resnet18_program").stat().st_size / 1e3
        costs.append(Cost("A stripped ResNet-18 program of expressions", "KB", size, most=MOST_KILOBYTES_FOR_RESNET18))
    return costs


def _commands(folder: Path) -> dict[str, list[str]]:
    """For each program, the command that compiles and links it, without an output."""
    commands = {}
    for entry in json.loads((folder / "compile_commands.json").read_bytes()):
        if target := re.search(r"/compile_time\.(\w+)\.dir/", entry["command"]):
            words = shlex.split(entry["command"])
            commands[target[1]] = [*words[: words.index("-o")], entry["file"]]
    commands["weft_network_compiled"].append(str(folder / "libweft_compiled.a"))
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

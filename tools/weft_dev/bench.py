"""./dev bench: times weft and its peers on the rows of benchmarks/rows.cpp and operator_rows.cpp."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from weft_dev import bench_compile_time, bench_peers, bench_report, cmake, deps, shell
from weft_dev.bench_results import Results, Row

# A family has one executable of its own name, and these besides.
MORE_PROGRAMS = {"model": ["bench_compiled_model"]}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--filter", default="", metavar="REGEX", help="build and run only the rows whose names match")
    parser.add_argument("--threads", type=_positive, default=1, metavar="N", help="for every library (default: 1)")
    parser.add_argument(
        "--rounds", type=_positive, metavar="N", help="to take the best of (default: 5; 1 of compiling)"
    )
    parser.add_argument("--family", metavar="NAME", help="build and run only this family's rows")
    table = parser.add_mutually_exclusive_group()
    for name, rows in [("extra", "the rows without targets"), ("operators", "every operator at two sizes")]:
        table.add_argument(f"--{name}", dest="table", action="store_const", const=name, help=f"run {rows} instead")
    table.add_argument("--compile-time", action="store_true", help="time the compiler instead")
    table.add_argument("--graph-size", action="store_true", help="time huge graphs and a tiny one instead")
    parser.set_defaults(table="main")
    parser.add_argument("--idioms", action="store_true", help="also list the time of every idiom that was tried")


def run(args: argparse.Namespace) -> int:
    """Returns 1 if a result was wrong. A missed target is only marked."""
    pattern = _compile(args.filter)
    cores = _choose_cores(args.threads)
    folder = configure()
    if args.compile_time:
        return bench_compile_time.run(folder, pattern, args.rounds or 1)
    rounds = args.rounds or 5
    programs = folder / "benchmarks"

    if args.graph_size:
        cmake.build(folder, ["bench_graph_size"])
        _pin(cores)
        with tempfile.TemporaryDirectory() as files:
            shell.run(programs / "bench_graph_size", files, env=_environment(args.threads))
        return 0

    cmake.build(folder, ["bench_list"])
    every_row = [Row.parse(line) for line in shell.output(programs / "bench_list").splitlines()]
    rows = _select(every_row, args.table, args.family, pattern)
    family_of = {
        name: row.family for row in rows for name in [f"bench_{row.family}", *MORE_PROGRAMS.get(row.family, [])]
    }
    cmake.build(folder, list(family_of))

    environment = _environment(args.threads) | bench_peers.model_files([row.name for row in rows])
    results = Results(rows, missing_peers=(programs / "missing_peers.txt").read_text().splitlines())
    _pin(cores)
    # Each round starts new processes, because where a process's pages fall in the caches can change a time by 30%.
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr, flush=True)
        for name, family in family_of.items():
            _run_family(programs / name, [row for row in rows if row.family == family], environment, results)

    print(bench_report.report(results, args.threads, idioms=args.idioms), end="\n\n", flush=True)
    whole_table = args.table == "main" and not (args.family or args.filter)
    miscompiled = whole_table and bench_compile_time.run(folder, pattern, rounds=1)
    return 1 if miscompiled or any(row.failures for row in rows) else 0


def configure() -> Path:
    """Configures the benchmarks and returns their build folder."""
    prefixes = [*deps.header_libraries("xsimd", "nlohmann_json", "protozero"), *bench_peers.prefixes()]
    options = {"BUILD_TESTING": "OFF", "WEFT_BUILD_BENCHMARKS": "ON", "WEFT_TORCH_DIR": str(bench_peers.torch_folder())}
    return cmake.configure("bench", prefixes, options | {"WEFT_BUILD_COMPILED": "ON"})


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive integer")
    return int(text)


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise shell.DevError(f"--filter {pattern} is not a regular expression: {error}") from error


def _choose_cores(threads: int) -> list[int]:
    """The cores to pin to, or none on a system that cannot pin. The last ones serve the fewest interrupts."""
    if not hasattr(os, "sched_getaffinity"):
        return []
    cores = sorted(os.sched_getaffinity(0))
    if threads > len(cores):
        raise shell.DevError(f"--threads {threads} is more than the {len(cores)} cores available")
    return cores[-threads:]


def _pin(cores: list[int]) -> None:
    if cores:
        os.sched_setaffinity(0, cores)  # The executables inherit it.


def _select(rows: list[Row], table: str, family: str | None, pattern: re.Pattern[str]) -> list[Row]:
    group = [row for row in rows if row.table == table]
    families = list(dict.fromkeys(row.family for row in group))
    if family is not None:
        if family not in families:
            raise shell.DevError(f"the {table} table has no family {family}. It has: {', '.join(families)}")
        group = [row for row in group if row.family == family]
    if selected := [row for row in group if pattern.search(row.name)]:
        return selected
    names = "".join(f"\n  {row.name}" for row in group)
    raise shell.DevError(f"no row matches {pattern.pattern}. The rows of the {table} table:{names}")


def _environment(threads: int) -> dict[str, str]:
    overrides = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # They would hold a peer's BLAS to another processor.
    inherited = {name: value for name, value in os.environ.items() if name not in overrides}
    return inherited | {"OMP_NUM_THREADS": str(threads), "ONEDNN_DEFAULT_FPMATH_MODE": "STRICT"}


def _run_family(program: Path, rows: list[Row], environment: Mapping[str, str], results: Results) -> None:
    names = [row.name for row in rows]
    finished = subprocess.run([program, *names], env=environment, stdout=subprocess.PIPE, text=True, check=True)
    for line in finished.stdout.splitlines():
        results.add(line)

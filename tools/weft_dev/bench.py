"""./dev bench: times weft and its peers, prints the report, and saves the results in build/results/."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from weft_dev import (
    bench_compile_time,
    bench_peers,
    bench_programs,
    bench_publish,
    bench_random,
    bench_report,
    bench_variants,
    cmake,
    shell,
)
from weft_dev.bench_markdown import paragraphs
from weft_dev.bench_programs import Variant
from weft_dev.bench_results import Results, Row

OTHER_TABLES = {
    "extra": "run the rows without targets instead",
    "operators": "run every operator at two sizes instead",
    "random": "run only the seeded random cases, and list them all",
    "compile-time": "measure only compile time and a program's size",
    "graph-size": "time huge graphs instead",
    "publish": "run nothing, and write the saved results into docs/",
}
COMMAND = "src/cli/weft"
RANDOM_ROUNDS = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--filter", default="", metavar="REGEX", help="build and run only the rows whose names match")
    parser.add_argument("--family", metavar="NAME", help="build and run only this family's rows")
    parser.add_argument(
        "--rounds", type=_positive, metavar="N", help="to take the best of (default: 5; 1 of compiling)"
    )
    parser.add_argument("--threads", type=_positive, default=1, metavar="N", help="for every library (default: 1)")
    parser.add_argument("--isa", choices=["avx2"], help="build for this instruction set, and hold the peers to it")
    parser.add_argument("--compiler", metavar="CXX", help="build weft's side with this compiler")
    parser.add_argument("--idioms", action="store_true", help="also list the time of every idiom that was tried")
    table = parser.add_mutually_exclusive_group()
    for name, summary in OTHER_TABLES.items():
        table.add_argument(f"--{name}", dest="table", action="store_const", const=name, help=summary)
    parser.set_defaults(table="main")
    bench_random.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Returns 1 if a result was wrong. A missed target is only marked."""
    if args.table == "publish":
        bench_publish.publish()
        return 0
    variant = Variant(args.isa, args.compiler)
    if variant.name and args.table in ("random", "compile-time", "graph-size"):
        raise shell.DevError(f"--{args.table} needs weft::compiled, which --isa and --compiler do not build")
    if args.table == "graph-size":
        return _graph_size(args.threads)

    results = _measure(args, variant)
    print(paragraphs(bench_report.report(results, idioms=args.idioms), _comparison(results, variant)), flush=True)
    parts = [args.table, variant.name, f"threads{args.threads}" if args.threads > 1 else ""]
    name = "partial" if args.filter or args.family else "-".join(filter(None, parts))
    print(f"saved in {results.save(name).relative_to(shell.ROOT)}", file=sys.stderr)
    return 1 if results.failed else 0


def configure() -> Path:
    """Configures the default build of the benchmarks and returns its folder."""
    return Variant().configure()


def _measure(args: argparse.Namespace, variant: Variant) -> Results:
    pattern = _compile(args.filter)
    cores = bench_programs.choose_cores(args.threads)
    folder = variant.configure()
    default = not variant.name and args.threads == 1
    everything = default and args.table == "main" and not (args.family or args.filter)
    random, costs = (everything or args.table == table for table in ("random", "compile-time"))
    rows = [] if args.table in ("random", "compile-time") else _select(args, variant, folder, pattern)
    absent = (folder / "benchmarks/missing_peers.txt").read_text().splitlines()
    results = Results(rows, [], dict.fromkeys(absent, "it is not installed"), args.threads, variant.describe(folder))

    # All is built and installed first, on every core.
    targets = {name for row in rows for name in variant.programs(row.family)}
    targets |= {bench_random.PROGRAM} if random else set()
    targets |= bench_compile_time.targets(pattern) if costs else set()
    home = configure() if variant.name and results.of("onnx") else folder
    if results.of("onnx") and home == folder:
        targets.add("weft_command")
    elif results.of("onnx"):
        cmake.build(home, ["weft_command"])  # It holds the kernels of every instruction set.
    if targets:
        cmake.build(folder, sorted(targets))
    environment = variant.environment(folder, args.threads) | bench_peers.model_files(rows)
    runtimes = bench_peers.runtimes(results) if default and results.of("onnx") else {}

    bench_programs.pin(cores)
    if rows:
        bench_programs.run_rounds(variant, folder, args.rounds or 5, environment, results)
    if results.of("onnx"):
        bench_programs.run_onnx(home / COMMAND, args.rounds or 5, runtimes, environment, results)
    if random:
        rounds = RANDOM_ROUNDS if everything else args.rounds or RANDOM_ROUNDS
        try:
            results.rows += bench_random.measure(folder / "benchmarks", args, pattern, rounds, environment)
        except subprocess.CalledProcessError as error:  # The other results are still worth saving.
            crash = {bench_random.PROGRAM: {"its process": f"it ended with status {error.returncode}"}}
            results.rows.append(Row("random cases", "random", "random", failures=crash))
    if costs:
        results.costs = bench_compile_time.measure(folder, pattern, 1 if everything else args.rounds or 1)
    return results


def _comparison(results: Results, variant: Variant) -> str:
    if results.threads > 1:
        return bench_variants.threads(results)
    if not variant.name:
        return ""
    if default := Results.load("main"):
        return bench_variants.builds(default, {variant.name: results})
    return "There is no saved run of ./dev bench to hold these ratios against."


def _graph_size(threads: int) -> int:
    cores = bench_programs.choose_cores(threads)
    folder = configure()
    cmake.build(folder, ["bench_graph_size"])
    bench_programs.pin(cores)
    with tempfile.TemporaryDirectory() as files:
        shell.run(folder / "benchmarks/bench_graph_size", files, env=Variant().environment(folder, threads))
    return 0


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive integer")
    return int(text)


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise shell.DevError(f"--filter {pattern} is not a regular expression: {error}") from error


def _select(args: argparse.Namespace, variant: Variant, folder: Path, pattern: re.Pattern[str]) -> list[Row]:
    left_out = {"startup"} if variant.name else set()  # It needs weft::compiled, as the command does.
    left_out |= {"onnx"} if variant.compiler else set()
    if (variant.name or args.threads > 1) and not args.family:
        left_out |= {"formulas", "debug", "startup"}
    group = [row for row in bench_programs.list_rows(folder) if row.table == args.table and row.family not in left_out]
    families = list(dict.fromkeys(row.family for row in group))
    if args.family is not None:
        if args.family not in families:
            raise shell.DevError(f"the {args.table} table has no family {args.family}. It has: {', '.join(families)}")
        group = [row for row in group if row.family == args.family]
    if selected := [row for row in group if pattern.search(row.name)]:
        return selected
    names = "".join(f"\n  {row.name}" for row in group)
    raise shell.DevError(f"no row matches {pattern.pattern}. The rows of the {args.table} table:{names}")

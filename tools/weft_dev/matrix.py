"""./dev matrix: the tests with other compilers, instruction sets, systems and flags."""

import argparse
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

from weft_dev import cmake, shell, test
from weft_dev.matrix_legs import LEGS, Leg
from weft_dev.matrix_toolchains import Options, conda_prefix

_LOGS = shell.BUILD / "matrix-logs"
_LINES_SHOWN = 80
_FAILURES = (shell.DevError, OSError, subprocess.CalledProcessError)
# One feature of /proc/cpuinfo that each instruction set brings.
_FEATURES = {"avx2": "avx2", "avx512": "avx512vl"}


@dataclass(frozen=True)
class Outcome:
    verdict: str
    cpu_seconds: float = 0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="run these configurations alone")
    parser.add_argument("--quick", action="store_true", help="run those that CI runs, and any that are named")
    parser.add_argument("--list", action="store_true", help="describe the configurations, and run nothing")


def run(args: argparse.Namespace) -> int:
    if unknown := [name for name in args.names if name not in LEGS]:
        raise shell.DevError(f"there is no configuration {unknown[0]}; choose from {', '.join(LEGS)}")
    names = [name for name, leg in LEGS.items() if name in args.names or (args.quick and leg.quick)] or list(LEGS)
    if args.list:
        _print_table("quick", {name: "yes" if LEGS[name].quick else "" for name in names})
        return 0

    start = time.monotonic()
    # A second configuration keeps the cores busy while the first links or configures. In CI the other lane does that.
    outcomes = _run_all(names, at_once=1 if args.quick else 2)
    print()
    _print_table(
        "  CPU  result", {name: f"{outcomes[name].cpu_seconds:3.0f} s  {outcomes[name].verdict}" for name in names}
    )
    passed = sum(outcome.verdict == "ok" for outcome in outcomes.values())
    print(f"{passed} of {len(names)} passed in {time.monotonic() - start:.0f} s")
    return 0 if passed == len(names) else 1


def _run_all(names: list[str], at_once: int) -> dict[str, Outcome]:
    outcomes = {}
    installed = {}
    for name in names:  # One at a time, as apt demands.
        try:
            installed[name] = _install(LEGS[name])
        except _FAILURES as error:
            outcomes[name] = Outcome(f"NOT RUN: {error}")
    _LOGS.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(at_once) as pool:
        running = {pool.submit(_run_logged, name, *installed[name]): name for name in installed}
        for future in as_completed(running):
            name = running[future]
            outcomes[name] = future.result()
            print(f"{name}: {outcomes[name].verdict}", flush=True)
            if outcomes[name].verdict != "ok":
                print(*_log_of(name).read_text(errors="replace").splitlines()[-_LINES_SHOWN:], sep="\n", flush=True)
    return outcomes


def _install(leg: Leg) -> tuple[list[Path], Options]:
    """Returns the prefixes of the libraries, and the options that select the compiler."""
    only_compiles = set(leg.programs.split()) == {"headers", "operators"}
    if (
        leg.isa in _FEATURES
        and not only_compiles
        and _FEATURES[leg.isa] not in Path("/proc/cpuinfo").read_text().split()
    ):
        raise shell.DevError(f"this processor lacks {leg.isa}")
    older = [conda_prefix("xsimd-13", "xsimd=13.2.0", with_dependencies=False)] if leg.xsimd == 13 else []
    return older + test.all_libraries(), leg.toolchain()


def _log_of(name: str) -> Path:
    return _LOGS / f"{name}.txt"


def _run_logged(name: str, prefixes: list[Path], toolchain: Options) -> Outcome:
    """Runs in a process of the pool, whose output it may therefore redirect."""
    with _log_of(name).open("w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
        os.dup2(log.fileno(), sys.stderr.fileno())
    leg = LEGS[name]
    before = _cpu_seconds()
    try:
        pattern = rf"^platform\.({'|'.join(leg.programs.split())})$" if leg.programs else None
        test.build_and_run(_configure(name, prefixes, toolchain), pattern)
        verdict = "ok"
    except _FAILURES as error:
        print(error, flush=True)
        verdict = f"FAILED: see {_log_of(name).relative_to(shell.ROOT)}"
    return Outcome(verdict, _cpu_seconds() - before)


def _configure(name: str, prefixes: list[Path], toolchain: Options) -> Path:
    leg = LEGS[name]
    if leg.suite == "whole":  # This is ./dev test, whose folder it shares if the compiler is the default.
        compiler = str(toolchain["CMAKE_CXX_COMPILER"])
        default = shutil.which(os.environ.get("CXX", "c++"))
        is_default = default and Path(default).samefile(shutil.which(compiler) or compiler)
        return test.configure(leg.isa, None if is_default else compiler, unity=True)
    options: Options = {
        "CMAKE_CXX_FLAGS": leg.flags,
        "WEFT_BUILD_EXAMPLES": "OFF",
        "WEFT_TEST_ISA": leg.isa,
        "WEFT_TEST_SUITE": leg.suite,
        "WEFT_TEST_UNITY": "ON",
    }
    return cmake.configure(f"matrix-{name}", prefixes, options | toolchain)


def _cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _print_table(heading: str, last_column: dict[str, str]) -> None:
    rows = [["name", "compiler", "instructions", "xsimd", "tests", heading]]
    for name, text in last_column.items():
        leg = LEGS[name]
        rows.append([name, leg.toolchain.__name__, leg.isa, str(leg.xsimd), leg.programs or leg.suite, text])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())

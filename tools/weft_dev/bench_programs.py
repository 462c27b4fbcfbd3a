"""Builds the benchmark executables, for the default compiler and processor or for another, and runs their rounds."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from weft_dev import bench_peers, build, cmake, deps, shell
from weft_dev.bench_results import Results, Row, processor

# Any other family has one executable of its own name.
PROGRAMS = {
    "model": ["bench_model", "bench_compiled_model"],
    "onnx": ["bench_limits"],
    "startup": ["bench_compiled_model"],
}


@dataclass(frozen=True)
class Variant:
    isa: str | None = None
    compiler: str | None = None

    @property
    def name(self) -> str:
        """Empty for the default."""
        return "-".join(filter(None, [self.isa, self.compiler and Path(self.compiler).name]))

    def configure(self) -> Path:
        """Only the default build has weft::compiled. Another compiler builds weft's side, and borrows the peers'."""
        prefixes = [*deps.header_libraries(*build.COMMAND_LIBRARIES), *bench_peers.prefixes()]
        options: dict[str, str | Path] = {
            "BUILD_TESTING": "OFF",
            "WEFT_BUILD_BENCHMARKS": "ON",
            "WEFT_BUILD_COMMAND": "OFF" if self.name else "ON",
            "WEFT_TORCH_DIR": bench_peers.torch_folder(),
            "WEFT_BENCH_MARCH": "x86-64-v3" if self.isa else "",
        }
        if self.compiler:
            lender = Variant(self.isa).configure()
            cmake.build(lender, ["bench_peers"])
            options |= {"CMAKE_CXX_COMPILER": self.compiler, "WEFT_BENCH_PEERS_FROM": lender / "benchmarks"}
        return cmake.configure(f"bench-{self.name}" if self.name else "bench", prefixes, options)

    def programs(self, family: str) -> list[str]:
        names = PROGRAMS.get(family, [f"bench_{family}"])
        return [name for name in names if not (self.name and name == "bench_compiled_model")]

    def environment(self, folder: Path, threads: int) -> dict[str, str]:
        overrides = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # They would hold a peer's BLAS to another processor.
        variables = {name: value for name, value in os.environ.items() if name not in overrides}
        variables |= {"OMP_NUM_THREADS": str(threads), "ONEDNN_DEFAULT_FPMATH_MODE": "STRICT"}
        if threads > 1:  # PyTorch's idle threads would spin for 200 ms, on a core that the next job needs.
            variables |= {"KMP_BLOCKTIME": "1", "OPENBLAS_THREAD_TIMEOUT": "21"}
        if self.isa:
            cmake.build(folder, ["bench_avx2_only"])
            variables["LD_PRELOAD"] = str(folder / "benchmarks/libbench_avx2_only.so")
        return variables

    def describe(self, folder: Path) -> str:
        facts = next(folder.glob("CMakeFiles/*/CMakeCXXCompiler.cmake")).read_text()
        compiler = " ".join(re.findall(r'CMAKE_CXX_COMPILER_(?:ID|VERSION) "(.*)"', facts)).replace("GNU", "g++")
        return f"{processor()}, {compiler}, -O2 -march={'x86-64-v3' if self.isa else 'native'}."


def list_rows(folder: Path) -> list[Row]:
    cmake.build(folder, ["bench_list"])
    return [Row.parse(line) for line in shell.output(folder / "benchmarks/bench_list").splitlines()]


def choose_cores(threads: int) -> list[int]:
    """The cores to pin to, or none on a system that cannot pin. The last ones serve the fewest interrupts."""
    if not hasattr(os, "sched_getaffinity"):
        return []
    cores = sorted(os.sched_getaffinity(0))
    if threads > len(cores):
        raise shell.DevError(f"--threads {threads} is more than the {len(cores)} cores available")
    return cores[-threads:]


def pin(cores: Sequence[int]) -> None:
    if cores:
        os.sched_setaffinity(0, cores)  # The executables inherit it.


def collect(
    command: Sequence[str | Path], rows: Sequence[Row], environment: Mapping[str, str], results: Results
) -> None:
    """Runs a program on these rows. If it crashes, that is a failure of theirs, and the other families still run."""
    names = [row.name for row in rows]
    finished = subprocess.run([*command, *names], env=environment, stdout=subprocess.PIPE, text=True)
    for line in finished.stdout.splitlines():
        if line.partition("\t")[0] in names:  # Some peers print as they load.
            results.add(line)
    if finished.returncode != 0:
        for row in rows:
            row.failures[Path(command[0]).name] = {"its process": f"it ended with status {finished.returncode}"}


def run_rounds(variant: Variant, folder: Path, rounds: int, environment: Mapping[str, str], results: Results) -> None:
    # Each round starts new processes, because where a process's pages fall in the caches can change a time by 30%.
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", file=sys.stderr, flush=True)
        for family in dict.fromkeys(row.family for row in results.rows):
            for name in variant.programs(family):
                collect([folder / "benchmarks" / name], results.of(family), environment, results)


def run_onnx(
    weft: Path, rounds: int, runtimes: Mapping[str, Path], environment: Mapping[str, str], results: Results
) -> None:
    """`runtimes` has the package folder of each peer besides ONNX Runtime."""
    print("models from ONNX", file=sys.stderr, flush=True)
    path = os.pathsep.join(map(str, [shell.ROOT / "tools", *runtimes.values()]))
    arguments = ["-m", "weft_dev.bench_onnx", str(weft), str(rounds), ",".join(runtimes)]
    collect([deps.onnxruntime_python(), *arguments], results.of("onnx"), {**environment, "PYTHONPATH": path}, results)

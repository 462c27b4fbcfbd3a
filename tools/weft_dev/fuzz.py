"""./dev fuzz: runs libFuzzer on the file readers, under AddressSanitizer and UndefinedBehaviorSanitizer."""

import argparse
import json
import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

from weft_dev import cmake, deps, shell

# The sources whose short strings make each target's dictionary.
TARGETS = {
    "npy": ["io/npy_header.hpp"],
    "npz": ["io/npy_header.hpp", "io/npz.hpp"],
    "safetensors": ["io/safetensors_header.hpp"],
    "json": ["graph/json/*", "graph/operations/*"],
    "onnx": ["onnx/*.ipp", "onnx/lowerings/*"],
}
LONGEST_INPUT = 8192


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"{', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=600, help="of processor time for each (default: 600)")


def run(args: argparse.Namespace) -> int:
    targets = args.targets or list(TARGETS)
    if unknown := set(targets) - set(TARGETS):
        raise shell.DevError(f"there is no fuzz target {min(unknown)}; choose from {', '.join(TARGETS)}")
    if args.seconds < 1:
        raise shell.DevError("--seconds must be at least 1")
    compiler = shutil.which("clang++")
    if compiler is None:
        raise shell.DevError("fuzzing needs clang++ and its sanitizer runtimes (Debian: clang and libclang-rt-dev)")
    prefixes = deps.header_libraries("xsimd", "nlohmann_json", "miniz", "protozero")
    folder = cmake.configure("fuzz", prefixes, {"CMAKE_CXX_COMPILER": compiler}, source=shell.ROOT / "tests/fuzz")
    cmake.build(folder, targets + ["json_seeds"] * ("json" in targets))
    python = deps.onnxruntime_python()
    shell.run(python, "-m", "weft_dev.fuzz_seeds", folder / "seeds", str(LONGEST_INPUT), cwd=shell.ROOT / "tools")
    if "json" in targets:
        write_json_seeds(folder)
    failed = [target for target in targets if not fuzz(folder, target, args.seconds)]
    for target in failed:
        print(f"{target} has a finding: give the file in {folder / 'findings'} to {folder / target} to see it again")
    return int(bool(failed))


def write_json_seeds(folder: Path) -> None:
    """The ONNX seeds as graphs, each joined to its constants as tests/fuzz/json.cpp expects."""
    seeds = folder / "seeds/json"
    seeds.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        shell.run(folder / "json_seeds", folder / "seeds/onnx", scratch)
        for path in Path(scratch).glob("*.json"):
            graph, constants = json.loads(path.read_bytes()), b""
            if "constants" in graph:
                constants = path.with_name(graph["constants"]["file"]).read_bytes()
                graph["constants"]["file"] = "constants"
            seed = json.dumps(graph, separators=(",", ":")).encode() + b"\0" + constants
            if len(seed) <= LONGEST_INPUT:
                (seeds / path.stem).write_bytes(seed)


def fuzz(folder: Path, target: str, seconds: int) -> bool:
    """Whether it found nothing. The corpus stays, so that a later run goes on from it."""
    corpus, findings, dictionary = folder / "corpus" / target, folder / "findings", folder / f"{target}.dict"
    corpus.mkdir(parents=True, exist_ok=True)
    findings.mkdir(exist_ok=True)
    sources = [path for pattern in TARGETS[target] for path in (shell.ROOT / "include/weft").glob(pattern)]
    words = {word for path in sources for word in re.findall(r'"[\w:.<>|]{1,32}"', path.read_text(), re.ASCII)}
    dictionary.write_text("\n".join(sorted(words)))
    options = {
        "dict": dictionary,
        "artifact_prefix": findings / f"{target}-",
        "max_len": LONGEST_INPUT,
        "malloc_limit_mb": 64,
        "timeout": 0,  # The target has its own, in processor time.
        "report_slow_units": 10**6,
        "print_funcs": 0,
        "print_final_stats": 1,
    }
    command = [str(folder / target), *(f"-{name}={value}" for name, value in options.items())]
    # Every input is written to a file, and saving flushes, so the working folder is in memory.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        finished = subprocess.run(
            [*command, str(corpus), str(folder / "seeds" / target)],
            cwd=scratch,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 60)),
            check=False,
        )
    return finished.returncode == 0

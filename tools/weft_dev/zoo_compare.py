"""Compares weft with ONNX Runtime on what zoo_export.py wrote: zoo_compare.py WEFT_COMMAND ROUNDS MODEL_FOLDER..."""

import functools
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from weft_dev import shell

TOLERANCE = 1e-3
SECONDS_A_TURN = 0.25

Arrays = Mapping[str, Any]


class Peer:
    """ONNX Runtime on one thread, with all its optimisations."""

    def __init__(self, model: Path) -> None:
        self.model = model

    @functools.cached_property
    def session(self) -> Any:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.model, options, providers=["CPUExecutionProvider"])

    def outputs(self, case: Path) -> Arrays:
        saved = self.model.parent / f"onnxruntime-{onnxruntime.__version__}" / case.name
        if not saved.exists():
            names = [output.name for output in self.session.get_outputs()]
            saved.parent.mkdir(exist_ok=True)
            unfinished = saved.with_suffix(".part.npz")
            np.savez(unfinished, **dict(zip(names, self.session.run(names, dict(np.load(case))), strict=True)))
            unfinished.replace(saved)
        return dict(np.load(saved))

    def least_seconds(self, case: Path) -> float:
        inputs, outputs = dict(np.load(case)), self.outputs(case)
        binding = self.session.io_binding()
        for name, x in inputs.items():
            binding.bind_cpu_input(name, x)
        for name, y in outputs.items():
            binding.bind_output(name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)
        times: list[float] = []
        while len(times) < 3 or sum(times) < SECONDS_A_TURN:
            start = time.perf_counter()
            self.session.run_with_iobinding(binding)
            times.append(time.perf_counter() - start)
        return min(times)


def least_seconds(weft: str, model: Path, case: Path) -> float:
    options = ["--threads", "1", "--seconds", str(SECONDS_A_TURN), "--json"]
    return float(json.loads(shell.output(weft, "bench", model, "--input", case, *options))["min_us"]) / 1e6


def relative_error(found: Arrays, expected: Arrays) -> float:
    """The largest difference in any output, over that output's largest magnitude. NaN if either has one."""
    if {name: (x.dtype, x.shape) for name, x in found.items()} != {n: (x.dtype, x.shape) for n, x in expected.items()}:
        return math.inf
    return float(np.max([np.abs(found[name] - x).max() / np.abs(x).max() for name, x in expected.items()]))


def compare(weft: str, rounds: int, folder: Path) -> bool:
    """Prints a row for each case. Their results all come from one Executor."""
    model, cases = folder / "model.onnx", sorted((folder / "inputs").glob("*.npz"))
    peer = Peer(model)
    with tempfile.TemporaryDirectory() as results:
        command: list[str | Path] = [weft, "run", model, "--input", folder / "inputs", "--output", results]
        if subprocess.run(command, check=False).returncode != 0:
            print(f"| {folder.name} | | failed | | | |", flush=True)
            return False
        errors = [relative_error(dict(np.load(Path(results, case.name))), peer.outputs(case)) for case in cases]
    for case, error in zip(cases, errors, strict=True):
        cells = [folder.name, case.stem, f"{error:.0e}" + ("" if error <= TOLERANCE else " ✗"), "", "", ""]
        if turns := [(least_seconds(weft, model, case), peer.least_seconds(case)) for _ in range(rounds)]:
            ours, theirs = map(min, zip(*turns, strict=True))
            cells[3:] = [f"{1e3 * ours:.2f}", f"{1e3 * theirs:.2f}", f"{theirs / ours:.2f}"]
        print("|", " | ".join(cells), "|", flush=True)
    return all(error <= TOLERANCE for error in errors)


def main(weft: str, rounds: str, *folders: str) -> int:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # The weft command inherits it.
    print("| Model | Input | Error | weft ms | ONNX Runtime ms | Ratio |\n| --- | --- | ---: | ---: | ---: | ---: |")
    passed = [compare(weft, int(rounds), Path(folder)) for folder in folders]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

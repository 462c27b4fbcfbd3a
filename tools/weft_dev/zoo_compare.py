"""Compares weft with ONNX Runtime on what zoo_export.py wrote: zoo_compare.py WEFT_COMMAND ROUNDS MODEL_FOLDER..."""

import functools
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from weft_dev import bench_report, shell
from weft_dev.bench_results import ORT, Results, Row
from weft_dev.zoo_models import MODELS

TOLERANCE = 1e-3
TARGET = 1.25
SECONDS_A_TURN = 0.15

Arrays = Mapping[str, Any]
Step = Callable[[], Arrays]
"""Runs a model once, on inputs that it already has, and returns the outputs."""


class Peer:
    """ONNX Runtime with all its optimisations."""

    def __init__(self, model: Path, threads: int = 1) -> None:
        self.model, self.threads = model, threads

    @functools.cached_property
    def session(self) -> Any:
        """For inputs of any extents."""
        return self._open({})

    def outputs(self, case: Path) -> Arrays:
        saved = self.model.parent / f"onnxruntime-{onnxruntime.__version__}" / case.name
        if not saved.exists():
            names = [output.name for output in self.session.get_outputs()]
            saved.parent.mkdir(exist_ok=True)
            unfinished = saved.with_suffix(".part.npz")
            np.savez(unfinished, **dict(zip(names, self.session.run(names, dict(np.load(case))), strict=True)))
            unfinished.replace(saved)
        return dict(np.load(saved))

    def prepare(self, inputs: Arrays, like: Arrays) -> Step:
        """A session that knows these inputs' extents, and so can fold its shape arithmetic. `like` has its outputs."""
        ports = onnx.load(self.model, load_external_data=False).graph.input
        axes = [zip(port.type.tensor_type.shape.dim, inputs[port.name].shape, strict=True) for port in ports]
        session = self._open({axis.dim_param: extent for pairs in axes for axis, extent in pairs if axis.dim_param})
        outputs = {name: np.empty_like(y) for name, y in like.items()}
        binding = session.io_binding()
        for name, x in inputs.items():
            binding.bind_cpu_input(name, x)
        for name, y in outputs.items():
            binding.bind_output(name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)
        return lambda: session.run_with_iobinding(binding) or outputs

    def _open(self, extents: Mapping[str, int]) -> Any:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads, options.inter_op_num_threads = self.threads, 1
        options.add_session_config_entry("session.force_spinning_stop", "1")  # between runs, the cores are weft's
        options.log_severity_level = 3
        for name, extent in extents.items():
            options.add_free_dimension_override_by_name(name, extent)
        return onnxruntime.InferenceSession(self.model, options, providers=["CPUExecutionProvider"])


def their_seconds(step: Step) -> float:
    """The fastest run of one turn."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS_A_TURN:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return min(times)


def our_seconds(weft: str, model: Path, case: Path, threads: int = 1) -> float:
    options = ["--threads", str(threads), "--seconds", str(SECONDS_A_TURN), "--json"]
    return float(json.loads(shell.output(weft, "bench", model, "--input", case, *options))["min_us"]) / 1e6


def relative_error(found: Arrays, expected: Arrays) -> float:
    """The largest difference in any output, over that output's largest magnitude. NaN if either has one."""
    if {name: (x.dtype, x.shape) for name, x in found.items()} != {n: (x.dtype, x.shape) for n, x in expected.items()}:
        return math.inf
    return float(np.max([np.abs(found[name] - x).max() / np.abs(x).max() for name, x in expected.items()]))


def compare(weft: str, rounds: int, folder: Path) -> list[Row]:
    """A row for each case. Their results all come from one Executor."""
    model, cases = folder / "model.onnx", sorted((folder / "inputs").glob("*.npz"))
    peer = Peer(model)
    rows = [Row(f"{folder.name}/{case.stem}", "zoo", "onnx", TARGET) for case in cases]
    with tempfile.TemporaryDirectory() as results:
        command: list[str | Path] = [weft, "run", model, "--input", folder / "inputs", "--output", results]
        ran = subprocess.run(command, check=False).returncode == 0
        for case, row in zip(cases, rows, strict=True):
            row.error = relative_error(dict(np.load(Path(results, case.name))), peer.outputs(case)) if ran else math.inf
            if not row.error <= TOLERANCE:
                row.failures["weft"] = {"weft run": "its result is wrong" if ran else "it failed"}
    for case, row in zip(cases, rows, strict=True):
        if ran and rounds:
            step = peer.prepare(dict(np.load(case)), peer.outputs(case))
            turns = [(our_seconds(weft, model, case), their_seconds(step)) for _ in range(rounds)]
            ours, theirs = map(min, zip(*turns, strict=True))
            row.microseconds = {"weft": {"weft bench": 1e6 * ours}, ORT: {"all optimisations": 1e6 * theirs}}
    return rows


def main(weft: str, rounds: str, *folders: str) -> int:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # The weft command inherits it.
    results = Results()
    for folder in map(Path, folders):
        print(folder.name, file=sys.stderr, flush=True)
        results.rows += compare(weft, int(rounds), folder)
    print(bench_report.zoo(results.rows))
    if int(rounds):
        results.save("zoo" if len(folders) == len(MODELS) else "partial")
    return 1 if results.failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Compares weft's quantization with ONNX Runtime's: quantized_compare.py WEFT_COMMAND ROUNDS SAMPLES MODEL_FOLDER..."""

import json
import os
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from weft_dev import quantized_peer, shell
from weft_dev.quantized_models import TRIALS
from weft_dev.zoo_compare import Peer, our_seconds, their_seconds

HEADINGS = ["Model", "Quantized by", "Error", "Top-1", "MB", "weft ms", "ONNX Runtime ms", "Difference"]
TIMED_CASES = {"photos": "1.npz", "sentences": "1x128.npz"}
# Two runtimes round some values of one file differently, and later layers spread that, so single results differ.
SAME_FILE_MARGIN = 1.1


@dataclass
class Row:
    label: str
    model: Path
    results: Any
    """A vector for each held-out sample, from the runtime that made the model."""
    peer: Peer | None = None
    runs_in_weft: bool = True
    our_seconds: list[float] = field(default_factory=list)
    their_seconds: list[float] = field(default_factory=list)


def vector(output: Any) -> Any:
    """Logits, or a sentence's embedding: the mean over its tokens, of length one."""
    if output.ndim == 2:
        return output[0]
    mean = output[0].mean(axis=0)
    return mean / np.linalg.norm(mean)


def quantized_by_weft(weft: str, model: Path, options: list[str], calibration: Path, saved: Path) -> Path:
    shell.output(weft, "quantize", model, "--calibrate", calibration, "--output", saved, *options)
    return saved


def our_results(weft: str, model: Path, samples: Path) -> Any:
    with tempfile.TemporaryDirectory() as results:
        shell.output(weft, "run", model, "--input", samples / "held_out", "--output", results, "--threads", "1")
        return np.array([vector(*np.load(file).values()) for file in sorted(Path(results).iterdir())])


def their_row(label: str, model: Path, samples: Path) -> Row:
    peer = Peer(model)
    saved = model.parent / f"held-out-{onnxruntime.__version__}.npy"
    if not saved.exists():
        cases = sorted((samples / "held_out").iterdir())
        np.save(saved, [vector(peer.session.run(None, dict(np.load(case)))[0]) for case in cases])
    return Row(label, model, np.load(saved), peer, runs_in_weft="fused" not in label)


def error(found: Any, exact: Any) -> float:
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


def choices(results: Any, samples: Path) -> Any:
    """Each photo's class, or each sentence's nearest neighbour among the others."""
    if samples.name == "photos":
        return results.argmax(axis=1)
    return (results @ results.T - 2 * np.eye(len(results))).argmax(axis=1)


def float_products(weft: str, model: Path, case: Path) -> int:
    profile = json.loads(shell.output(weft, "bench", model, "--input", case, "--runs", "2", "--profile", "--json"))
    return sum(step["operators"].startswith(("conv", "matmul")) for step in profile["profile"])


def megabytes(model: Path) -> float:
    return sum(file.stat().st_size for file in model.parent.glob(f"{model.stem}.*")) / 1e6


def compare(weft: str, rounds: int, folder: Path, all_samples: Path, scratch: Path) -> list[str]:
    """Prints a row for the float model and each quantization of it, and gives what is wrong."""
    trial, model = TRIALS[folder.name], folder / "model.onnx"
    samples, case = all_samples / trial.samples, folder / "inputs" / TIMED_CASES[trial.samples]
    calibration = samples / "calibration.npz"
    original = their_row("nothing", model, samples)
    ours, theirs = [], []
    for label, options in trial.ours.items():
        saved = quantized_by_weft(weft, model, options, calibration, scratch / f"{label}.json")
        ours.append(Row(f"weft, {label}", saved, our_results(weft, saved, samples)))
    for recipe in trial.theirs:
        theirs.append(
            their_row(f"ONNX Runtime, {recipe}", quantized_peer.quantized(model, recipe, calibration), samples)
        )

    rows = [original, *ours, *theirs]
    steps = {
        row.label: row.peer.prepare(dict(np.load(case)), row.peer.outputs(case)) for row in rows if row.peer and rounds
    }
    for row in rows * rounds:
        if row.runs_in_weft:
            row.our_seconds.append(our_seconds(weft, row.model, case))
        if row.peer:
            row.their_seconds.append(their_seconds(steps[row.label]))

    faults = []
    for row in rows:
        own_error = error(row.results, original.results)
        agreement = np.mean(choices(row.results, samples) == choices(original.results, samples))
        cells = [folder.name, row.label, f"{own_error:.2%}", f"{agreement:.1%}", f"{megabytes(row.model):.1f}"]
        cells += [f"{1e3 * min(times):.2f}" if times else "" for times in (row.our_seconds, row.their_seconds)] + [""]
        if row.peer and row.runs_in_weft and row is not original:
            in_weft = our_results(weft, row.model, samples)
            our_error = error(in_weft, original.results)
            cells[-1] = f"{error(in_weft, row.results):.2%}"
            if not our_error <= SAME_FILE_MARGIN * own_error or float_products(weft, row.model, case):
                faults.append(f"{folder.name}: weft runs the file of {row.label} less exactly, or in float")
        print("|", " | ".join(cells), "|", flush=True)
    if not error(ours[0].results, original.results) <= min(error(row.results, original.results) for row in theirs):
        faults.append(f"{folder.name}: ONNX Runtime's quantization is closer to float")
    return faults


def main(weft: str, rounds: str, samples: str, *folders: str) -> int:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # The weft command inherits it.
    print("|", " | ".join(HEADINGS), "|\n| --- | --- |" + " ---: |" * (len(HEADINGS) - 2))
    faults = []
    for folder in folders:
        with tempfile.TemporaryDirectory() as scratch:
            faults += compare(weft, int(rounds), Path(folder), Path(samples), Path(scratch))
    for fault in faults:
        print("FAILED:", fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

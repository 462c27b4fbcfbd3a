"""Times the rows of the onnx family: bench_onnx.py WEFT_COMMAND ROUNDS RUNTIME,... ROW...

It prints the lines that the benchmark executables print. bench_peers.model_files names the files.
"""

import functools
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from weft_dev import quantized_compare, quantized_peer, shell
from weft_dev.bench_results import ONE_THREAD, ORT
from weft_dev.bench_runtimes import RUNTIMES, Unsupported
from weft_dev.quantized_models import TRIALS
from weft_dev.zoo_compare import TOLERANCE, Arrays, Peer, Step, our_seconds, relative_error, their_seconds

# Of the norm of the float result. Rounding to int8 costs these models 2 to 20%, and a wrong result about 100%.
INT8_TOLERANCE = 0.3
THREADS = int(os.environ.get("OMP_NUM_THREADS", 1))


class Contest:
    """One row. An entrant's result is checked against ONNX Runtime's in float, and then they take turns."""

    def __init__(self, row: str) -> None:
        network, _, form = row.partition("/")[0].partition("_")
        self.row, self.network, self.int8 = row, network, form == "int8"
        self.model = Path(os.environ[f"{network.upper()}_ONNX"])
        self.trial = TRIALS[self.model.parent.name]
        self.case = self.model.parent / "inputs" / quantized_compare.TIMED_CASES[self.trial.samples]
        self.inputs = dict(np.load(self.case))
        self.expected = Peer(self.model).outputs(self.case)
        self.turns: dict[tuple[str, str], Callable[[], float]] = {}

    def enter_weft(self, weft: str, idiom: str, model: Path, scratch: Path) -> None:
        shell.output(weft, "run", model, "--input", self.case, "--output", scratch / "result.npz")
        if self._is_right("weft", idiom, dict(np.load(scratch / "result.npz"))):
            for library, threads in {"weft": THREADS, **({ONE_THREAD: 1} if THREADS > 1 else {})}.items():
                self.turns[library, idiom] = functools.partial(our_seconds, weft, model, self.case, threads)

    def enter(self, library: str, idiom: str, prepare: Callable[[Arrays, Arrays], Step]) -> None:
        try:
            step = prepare(self.inputs, self.expected)
            if self._is_right(library, idiom, step()):
                self.turns[library, idiom] = functools.partial(their_seconds, step)
        except Unsupported as reason:
            self._print(library, idiom, "unsupported", reason)
        except Exception as error:  # Each package has exceptions of its own.
            self._print(library, idiom, "failed", repr(error))

    def run(self, rounds: int) -> None:
        for (library, idiom), turn in list(self.turns.items()) * rounds:
            self._print(library, idiom, "us", 1e6 * turn())

    def _is_right(self, library: str, idiom: str, found: Arrays) -> bool:
        if self.int8:
            error = max(quantized_compare.error(found[name], y) for name, y in self.expected.items())
        else:
            error = relative_error(found, self.expected)
        if not (right := error <= (INT8_TOLERANCE if self.int8 else TOLERANCE)):
            # A recipe that loses too much is no fault of the run, and only does not count.
            kind = "unsupported" if self.int8 and library == ORT else "failed"
            self._print(library, idiom, kind, f"it differs from {ORT}'s float result by {error:.2g}")
        return right

    def _print(self, library: str, idiom: str, kind: str, value: object) -> None:
        # The peers write unfinished lines of their own.
        print(f"\n{self.row}", library, idiom, kind, " ".join(str(value).split()), sep="\t", flush=True)


def enter_float(contest: Contest, weft: str, runtimes: list[str], scratch: Path) -> None:
    contest.enter_weft(weft, "weft bench", contest.model, scratch)
    contest.enter(ORT, "all optimisations", Peer(contest.model, THREADS).prepare)
    if fused := os.environ.get(f"{contest.network.upper()}_FUSED_ONNX"):
        contest.enter(ORT, "after its transformer optimizer", Peer(Path(fused), THREADS).prepare)
    for name in runtimes:
        contest.enter(name, "float", functools.partial(RUNTIMES[name], contest.model))


def enter_int8(contest: Contest, weft: str, scratch: Path) -> None:
    calibration = Path(os.environ["QUANTIZATION_SAMPLES"], contest.trial.samples, "calibration.npz")
    label, options = next(iter(contest.trial.ours.items()))
    ours = quantized_compare.quantized_by_weft(weft, contest.model, options, calibration, scratch / "int8.json")
    contest.enter_weft(weft, label, ours, scratch)
    for recipe in contest.trial.theirs:
        contest.enter(ORT, recipe, Peer(quantized_peer.quantized(contest.model, recipe, calibration), THREADS).prepare)


def main(weft: str, rounds: str, runtimes: str, *rows: str) -> None:
    for row in rows:
        contest = Contest(row)
        with tempfile.TemporaryDirectory() as scratch:
            if contest.int8:
                enter_int8(contest, weft, Path(scratch))
            else:
                enter_float(contest, weft, list(filter(None, runtimes.split(","))), Path(scratch))
            contest.run(int(rounds))


if __name__ == "__main__":
    main(*sys.argv[1:])

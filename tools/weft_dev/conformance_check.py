"""Draws cases for each entry of the runner's tables, runs them and compares. ./dev conformance starts it."""

import argparse
import importlib
import json
import math
import re
import subprocess
import sys
import tempfile
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors
import safetensors.numpy
import torch

from weft_dev import conformance, shell
from weft_dev.conformance_cases import REFERENCES, Array, Case, Draw, Result, Shape, is_float

FAMILIES = ["elementwise", "movement", "reductions", "products", "spatial", "formulas"]
UNWRITTEN = 0xA5  # The runner fills each destination with this byte.
FAILURES_SHOWN = 2  # for each entry


@dataclass
class Entry:
    """One instantiation in a table."""

    program: Path
    number: int
    name: str
    dtypes: list[str]
    ranks: list[int]

    @property
    def operator(self) -> str:
        return self.name.split(".")[0]

    def __str__(self) -> str:
        operands = (f"{dtype}:{rank}" for dtype, rank in zip(self.dtypes, self.ranks, strict=True))
        return f"{self.name}({','.join(operands)})"


@dataclass
class Layout:
    """Where a tensor lies in a buffer of `size` elements."""

    shape: Shape
    strides: list[int]
    offset: int
    size: int

    def view(self, buffer: Array) -> Array:
        strides = [stride * buffer.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(buffer[self.offset :], self.shape, strides)


def draw_layout(draw: Draw, shape: Shape, repeated: Sequence[int] = ()) -> Layout:
    """Row-major half the time, else permuted, stepped, reversed or padded. `repeated` axes get a stride of 0."""
    plain = draw.chance()
    order = range(len(shape)) if plain or draw.chance(0.4) else draw.rng.permutation(len(shape))
    layout = Layout(shape, [0] * len(shape), draw.integer(0, 3), 0)
    margin, span = layout.offset + 17, 1
    for axis in reversed([axis for axis in order if axis not in repeated]):
        step, gap = (1, 0) if plain else (draw.pick(1, 1, 1, 1, 2, -1, -2), draw.pick(0, 0, 0, 1))
        layout.strides[axis] = span * step
        if step < 0:
            layout.offset -= span * step * max(shape[axis] - 1, 0)
        span *= max(shape[axis], 1) * abs(step) + gap
    layout.size = span + margin
    return layout


@dataclass
class Trial:
    """A case with its layouts."""

    case: Case
    operands: list[Layout]
    destinations: list[Layout]

    @staticmethod
    def draw(entry: Entry, seed: int, number: int) -> "Trial":
        """The same for a seed whatever the filter, and whatever else is in the tables."""
        rng = np.random.default_rng([seed, zlib.crc32(str(entry).encode()), number])
        draw = Draw(rng, entry.name.split(".")[1:], entry.dtypes, entry.ranks)
        case = REFERENCES[entry.operator](entry.operator, draw)
        operands = [
            draw_layout(draw, list(x.shape), [axis for axis in range(x.ndim) if x.size and x.strides[axis] == 0])
            for x in case.operands
        ]
        return Trial(case, operands, [draw_layout(draw, list(result.values.shape)) for result in case.results or []])

    def buffers(self) -> list[Array]:
        """The gaps hold a value that would show in a result."""
        buffers = []
        for x, layout in zip(self.case.operands, self.operands, strict=True):
            buffers.append(np.full(layout.size, math.nan if is_float(x.dtype.name) else 101, x.dtype))
            layout.view(buffers[-1])[...] = x
        return buffers

    def request(self) -> dict[str, object]:
        # Numbers go as text because JSON has no infinity.
        options = {name: [repr(float(x)) for x in np.ravel(value)] for name, value in self.case.options.items()}
        operands, destinations = list(map(asdict, self.operands)), list(map(asdict, self.destinations))
        return {"options": options, "operands": operands, "destinations": destinations}

    def __str__(self) -> str:
        def show(layouts: list[Layout]) -> str:
            return ", ".join(f"{layout.shape} by {layout.strides}" for layout in layouts)

        return f"{show(self.operands)} -> {show(self.destinations)} {dict(self.case.options)}"


def wrong_elements(got: Array, result: Result) -> Array:
    rounded = result.values.astype(result.dtype)
    if not is_float(result.dtype):
        return got != rounded
    got, rounded = got.astype("float64"), rounded.astype("float64")
    exact = result.values if result.values.dtype == np.longdouble else result.values.astype("float64")
    right = got == rounded
    if result.signed_zeros:
        right &= np.signbit(got) == np.signbit(rounded)
    info = ml_dtypes.finfo(result.dtype)
    ulp = np.ldexp(float(info.eps), np.frexp(np.maximum(abs(exact), float(info.tiny)))[1] - 1)
    close = np.isfinite(exact) & np.isfinite(got) & (abs(got - exact) <= result.ulps * ulp + result.slack)
    return ~(right | (close & (got != rounded)) | (np.isnan(got) & np.isnan(exact)))


def judge(trial: Trial, error: str | None, buffers: list[Array], shapes: list[Shape]) -> str | None:
    """What is wrong with weft's answer, if anything."""
    results = trial.case.results
    if results is None:
        if error is None:
            return "no error was thrown"
        return "wrote before it threw" if any((x.view("uint8") != UNWRITTEN).any() for x in buffers) else None
    if error is not None:
        return f"threw {error}"
    if shapes != (expected_shapes := [layout.shape for layout in trial.destinations]):
        return f"shapes {shapes}, expected {expected_shapes}"
    for number, (result, layout, buffer) in enumerate(zip(results, trial.destinations, buffers, strict=True)):
        if buffer.dtype.name != result.dtype:
            return f"result {number} is {buffer.dtype}, expected {result.dtype}"
        got = layout.view(buffer)
        if (wrong := wrong_elements(got, result)).any():
            at = tuple(map(int, np.argwhere(wrong)[0]))
            inputs = [x[at].item() for x in trial.case.operands if x.shape == got.shape]
            return (
                f"{wrong.sum()} of {wrong.size} wrong in result {number}; at {list(at)} it is {got[at].item()}, "
                f"expected {result.values[at].item()}, where the operands of that shape hold {inputs}"
            )
        outside = np.ones(layout.size, bool)
        layout.view(outside)[...] = False
        if (buffer[outside].view("uint8") != UNWRITTEN).any():
            return f"wrote outside result {number}"
    return None


def run_trials(entry: Entry, trials: list[Trial], folder: Path) -> list[str | None]:
    """One process for each entry, so that a crash costs only that entry's cases."""
    inputs = {f"{case}.{at}": x for case, trial in enumerate(trials) for at, x in enumerate(trial.buffers())}
    safetensors.numpy.save_file(inputs, folder / "operands.safetensors")
    (folder / "cases.json").write_text(json.dumps([trial.request() for trial in trials]))
    finished = subprocess.run([entry.program, str(entry.number), folder], capture_output=True, text=True, timeout=120)
    replies = [json.loads(line) for line in finished.stdout.splitlines()]
    if finished.returncode:
        fault = f"the runner ended with status {finished.returncode} in case {len(replies)} {finished.stderr}"
        return [fault + "".join(map(str, trials[len(replies) :][:1]))] * len(trials)
    outputs = dict(safetensors.deserialize((folder / "results.safetensors").read_bytes()))
    verdicts = []
    for case, (trial, reply) in enumerate(zip(trials, replies, strict=True)):
        buffers = [np.frombuffer(outputs[f"{case}.{at}"]["data"], dtype) for at, dtype in enumerate(reply["dtypes"])]
        verdicts.append(judge(trial, reply.get("error"), buffers, reply["shapes"]))
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    conformance.add_arguments(parser)
    parser.add_argument("runner", type=Path)
    args = parser.parse_args()
    for family in FAMILIES:
        importlib.import_module(f"weft_dev.conformance_{family}")
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")  # Overflow and empty slices are the point.

    table = [
        Entry(args.runner, number, **json.loads(line))
        for number, line in enumerate(shell.output(args.runner).splitlines())
    ]
    entries = [entry for entry in table if re.search(args.filter, str(entry))]
    if not entries:
        print(f"no entry matches {args.filter}; they look like {table[0]}", file=sys.stderr)
        return 2
    absent = [] if args.filter else sorted(REFERENCES.keys() - {entry.operator for entry in table})
    if absent:
        print(f"FAILED: no table has {', '.join(absent)}")

    passed, failed, refusals = 0, len(absent), 0
    with tempfile.TemporaryDirectory() as folder:
        for entry in entries:
            trials = [Trial.draw(entry, args.seed, number) for number in range(math.ceil(args.cases / len(entries)))]
            faults = [(at, fault) for at, fault in enumerate(run_trials(entry, trials, Path(folder))) if fault]
            for at, fault in faults[:FAILURES_SHOWN]:
                print(
                    f"FAILED {entry}, case {at} ({len(faults)} of {len(trials)}): {fault}\n  {trials[at]}", flush=True
                )
            passed += len(trials) - len(faults)
            failed += len(faults)
            refusals += sum(trial.case.results is None for trial in trials)
    operators = len({entry.operator for entry in entries})
    print(f"seed {args.seed}: {operators} operators in {len(entries)} instantiations; {refusals} cases expect an error")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

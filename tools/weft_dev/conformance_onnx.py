"""Runs ONNX's node tests, and the cases of conformance_onnx_cases.py, through the importer and the Executor."""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

from weft_dev.conformance_onnx_cases import Case, further_cases, ints, node

LEAST_PASSED = 1150
UNSUPPORTED = "the model needs what is not supported:"

AS_GIVEN = "node tests"
CONTRADICTING = "node tests that contradict the specification, checked against its formula"
CONSTANTS = "node tests with constant inputs"
SYMBOLS = "node tests with symbolic extents"
FURTHER = "further cases"


def node_tests() -> Iterator[Case]:
    for test in sorted(load_model_tests(kind="node"), key=lambda test: test.name):
        folder = Path(str(test.model_dir))
        model = onnx.load(folder / "model.onnx")
        data = folder / "test_data_set_0"
        inputs, outputs = _arrays(data, "input", model.graph.input), _arrays(data, "output", model.graph.output)
        yield Case(test.name, model, inputs, outputs, test.rtol, test.atol)


def _arrays(folder: Path, prefix: str, ports: list[onnx.ValueInfoProto]) -> list[np.ndarray]:
    """No arrays for sequences, optionals and strings, whose models must be refused."""
    if not all(port.type.tensor_type.elem_type not in (0, onnx.TensorProto.STRING) for port in ports):
        return []
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{prefix}_{place}.pb")) for place in range(len(ports))]


def saturated(case: Case) -> Case:
    """A test of QLinearMatMul, whose stored result wraps around where the specification saturates."""
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero = (x.astype(float) for x in case.inputs)
    exact = np.rint((a - a_zero) * a_scale @ ((b - b_zero) * b_scale) / scale) + zero
    return replace(case, outputs=[exact.clip(-128, 127).astype(np.int8)])


def with_whole_extents(case: Case) -> Case:
    """A test of Resize, whose stored result aligns the corners of the output before its extents are rounded down."""
    attributes = {given.name: helper.get_attribute_value(given) for given in case.model.graph.node[0].attribute}
    by_sizes = node("Resize", 19, [case.inputs[0], None, None, ints(*case.outputs[0].shape)], **attributes)
    return replace(case, outputs=by_sizes.outputs)


# ONNX Runtime follows the specification in these too.
CONTRADICT_SPECIFICATION = {
    r"test_qlinearmatmul_\dD_int8_": saturated,
    r"test_resize_downsample_scales_\w+_align_corners": with_whole_extents,
}


def _copy(model: onnx.ModelProto) -> onnx.ModelProto:
    return onnx.load_from_string(model.SerializeToString())


def with_constants(case: Case) -> Case:
    """As exporters write it: every input but the first is an initializer."""
    model = _copy(case.model)
    for port, array in zip(model.graph.input[1:], case.inputs[1:], strict=True):
        model.graph.initializer.append(numpy_helper.from_array(array, port.name))
    return replace(case, name=f"{case.name} (constants)", model=model, inputs=case.inputs[:1])


def with_symbols(case: Case) -> Case:
    """Every extent is symbolic, except those of integer inputs, which may settle a rank."""
    model = _copy(case.model)
    for port, array in zip(model.graph.input, case.inputs, strict=True):
        for axis, extent in enumerate(port.type.tensor_type.shape.dim if array.dtype != np.int64 else []):
            extent.dim_param = f"{port.name}_{axis}"
    return replace(case, name=f"{case.name} (symbols)", model=model)


class Runner:
    """tests/conformance/onnx_runner.cpp, which is started again if it dies."""

    def __init__(self, program: str, folder: Path) -> None:
        self._program, self._folder = program, folder
        self._process = self._start()

    def _start(self) -> "subprocess.Popen[str]":
        return subprocess.Popen([self._program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def close(self) -> None:
        self._process.communicate()

    def judge(self, case: Case) -> tuple[str, str]:
        """Whether the case "passed", was "refused" as unsupported or "failed", and why."""
        model, inputs, outputs = (self._folder / name for name in ("model.onnx", "in.npz", "out.npz"))
        model.write_bytes(case.model.SerializeToString())
        arrays = (x.view(np.uint16) if x.dtype == ml_dtypes.bfloat16 else x for x in case.inputs)
        np.savez(inputs, allow_pickle=False, **{str(place): x for place, x in enumerate(arrays)})
        assert self._process.stdin and self._process.stdout
        print(model, inputs, outputs, sep="\n", file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline().strip()
        if not answer:
            status = self._process.wait()
            self._process = self._start()
            return "failed", f"the runner ended with status {status}"
        if answer.startswith("refused") and UNSUPPORTED in answer and "It also has a fault" not in answer:
            return "refused", answer.partition(UNSUPPORTED)[2].strip()
        difference = _difference(case, outputs) if answer == "ran" else answer
        return ("failed" if difference else "passed"), difference


def _difference(case: Case, path: Path) -> str:
    with np.load(path) as file:
        results = {int(name.split()[0]): file[name].view(name.split()[1]) for name in file.files}
    if len(results) != len(case.outputs):
        return f"{len(results)} outputs, not {len(case.outputs)}"
    for place, expected in enumerate(case.outputs):
        result = results[place]
        if (result.dtype, result.shape) != (expected.dtype, expected.shape):
            return f"output {place} is {result.dtype}{result.shape}, not {expected.dtype}{expected.shape}"
        if expected.dtype.kind in "biu":
            close = result == expected
        else:
            close = np.isclose(result.astype(float), expected.astype(float), case.rtol, case.atol, equal_nan=True)
        if not close.all():
            first = tuple(np.argwhere(~close)[0].tolist())
            return f"output {place} has {result[first]} at {first}, not {expected[first]}; {(~close).sum()} differ"
    return ""


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("runner")
    parser.add_argument("--filter", default="")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--refusals", action="store_true")
    args = parser.parse_args()
    tallies: dict[str, Counter[str]] = {
        group: Counter() for group in (AS_GIVEN, CONTRADICTING, CONSTANTS, SYMBOLS, FURTHER)
    }

    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(args.runner, Path(folder))

        def check(group: str, case: Case, *, may_refuse: bool = True) -> bool:
            verdict, reason = runner.judge(case)
            verdict = "failed" if verdict == "refused" and not may_refuse else verdict
            tallies[group][verdict] += 1
            if verdict == "failed" or (verdict == "refused" and args.refusals):
                print(f"{verdict}: {case.name}: {reason}")
            return verdict == "passed"

        for case in node_tests():
            if not re.search(args.filter, f"onnx.{case.name}"):
                continue
            corrected = [
                correct(case) for name, correct in CONTRADICT_SPECIFICATION.items() if re.match(name, case.name)
            ]
            if corrected:
                check(CONTRADICTING, corrected[0], may_refuse=False)
            elif check(AS_GIVEN, case):
                if len(case.inputs) > 1:
                    check(CONSTANTS, with_constants(case), may_refuse=False)
                check(SYMBOLS, with_symbols(case))
        for case in further_cases(args.seed):
            if re.search(args.filter, f"onnx.{case.name}"):
                check(FURTHER, case, may_refuse=False)
                check(FURTHER, with_symbols(case), may_refuse=False)
        runner.close()

    for group, tally in tallies.items():
        print(f"ONNX {group}: {tally['passed']} passed, {tally['refused']} refused, {tally['failed']} failed")
    too_few = not args.filter and tallies[AS_GIVEN]["passed"] < LEAST_PASSED
    if too_few:
        print(f"at least {LEAST_PASSED} node tests must pass")
    return int(too_few or any(tally["failed"] for tally in tallies.values()))


if __name__ == "__main__":
    sys.exit(main())

"""ncnn, MNN and OpenVINO from their Python packages, in float on one thread. Each converted file is made once.

None of them may contact anyone. `MNN.tools` installs a logging client and reports each conversion, so only the compiled
converter beneath it is called. `openvino.tools.ovc` reports each import, so it is kept from loading.
"""

import importlib.metadata
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from weft_dev.zoo_compare import Arrays, Step


class Unsupported(Exception):
    """The runtime cannot convert or load the model."""


def _converted(model: Path, package: str, convert: Callable[[Path], None]) -> Path:
    """A folder beside the model, which `convert` fills."""
    folder = model.parent / f"{package}-{importlib.metadata.version(package)}"
    if not folder.exists():
        unfinished = folder.with_name(f"{folder.name}.part")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir()
        convert(unfinished)
        unfinished.replace(folder)
    return folder


def _run_converter(name: str, command: Sequence[str | Path], folder: Path, wanted: str) -> None:
    finished = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if finished.returncode != 0 or not (folder / wanted).exists():
        last_words = finished.stdout.strip().rpartition("\n")[2]
        raise Unsupported(f"{name} ended with status {finished.returncode}, after '{last_words}'")


def ncnn(model: Path, inputs: Arrays, like: Arrays) -> Step:
    import ncnn

    def convert(folder: Path) -> None:
        onnx.save(onnx.load(model), folder / "model.onnx")  # in one file, beside which the converter writes
        for name, x in inputs.items():
            np.save(folder / name, x)
        program = Path(str(importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")))
        samples = ",".join(f"{name}.npy" for name in inputs)
        _run_converter("pnnx", [program, "model.onnx", "fp16=0", f"input={samples}"], folder, "model.ncnn.bin")
        for file in set(folder.iterdir()) - set(folder.glob("model.ncnn.*")):
            file.unlink()

    folder = _converted(model, "pnnx", convert)
    net = ncnn.Net()
    net.opt.num_threads = 1
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage", "vulkan_compute"):
        setattr(net.opt, f"use_{option}", False)
    if net.load_param(str(folder / "model.ncnn.param")) or net.load_model(str(folder / "model.ncnn.bin")):
        raise Unsupported("pnnx leaves layers in it that ncnn does not have")
    arrays = [_narrowed(x[0]) for x in inputs.values()]  # It has no batch axis.
    matrices = [ncnn.Mat(x).clone() for x in arrays]
    ((name, expected),) = like.items()

    def step() -> Arrays:
        with net.create_extractor() as extractor:
            for number, matrix in enumerate(matrices):
                extractor.input(f"in{number}", matrix)
            return {name: np.array(extractor.extract("out0")[1]).reshape(expected.shape)}

    return step


def mnn(model: Path, inputs: Arrays, like: Arrays) -> Step:
    import MNN

    def convert(folder: Path) -> None:
        converter = [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)"]
        options: list[str | Path] = ["-f", "ONNX", "--modelFile", model, "--MNNModel", "model.mnn"]
        _run_converter("its converter", [*converter, *options], folder, "model.mnn")

    net = MNN.Interpreter(str(_converted(model, "mnn", convert) / "model.mnn"))
    session = net.createSession({"backend": "CPU", "numThread": 1, "precision": "high"})
    for name, x in inputs.items():
        net.resizeTensor(net.getSessionInput(session, name), x.shape)
    net.resizeSession(session)

    def on_host(x: Any) -> Any:
        kind = MNN.Halide_Type_Float if x.dtype == np.float32 else MNN.Halide_Type_Int
        return MNN.Tensor(x.shape, kind, x, MNN.Tensor_DimensionType_Caffe)

    arrays = {name: _narrowed(x) for name, x in inputs.items()}
    sources = {name: on_host(x) for name, x in arrays.items()}
    buffers = {name: np.empty_like(y) for name, y in like.items()}
    results = {name: on_host(y) for name, y in buffers.items()}

    def step() -> Arrays:
        for name in arrays:
            net.getSessionInput(session, name).copyFrom(sources[name])
        net.runSession(session)
        for name in buffers:
            net.getSessionOutput(session, name).copyToHostTensor(results[name])
        return {name: y.getNumpyData() for name, y in results.items()}

    return step


def openvino(model: Path, inputs: Arrays, like: Arrays) -> Step:
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(x.shape) for name, x in inputs.items()})
    options = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": 1}
    request = core.compile_model(graph, "CPU", options).create_infer_request()
    for name, x in inputs.items():
        request.get_tensor(name).data[:] = x
    outputs = {name: request.get_tensor(name).data for name in like}

    def step() -> Arrays:
        request.infer(share_outputs=True)
        return outputs

    return step


def _narrowed(x: Any) -> Any:
    return x.astype(np.int32) if x.dtype == np.int64 else x


RUNTIMES = {"ncnn": ncnn, "MNN": mnn, "OpenVINO": openvino}

"""Installs the libraries that weft is measured against, and the model files that they read."""

from pathlib import Path

from weft_dev import deps, models, shell

PACKAGES = ["benchmark=1.9.5", "eigen=5.0.1", "onednn=3.13.4=omp*", "onnxruntime-cpp=1.24.2=*cpu"]


def prefixes() -> list[Path]:
    """For CMAKE_PREFIX_PATH. Without conda it is empty, and CMake looks for the machine's own copies."""
    prefix = deps.conda_prefix("peers", PACKAGES)
    return [prefix] if prefix else []


def model_files() -> dict[str, str]:
    """The environment variables that tell bench_model where the weights are."""
    weights = models.resnet18_weights()
    onnx = deps.DEPS / "resnet18.onnx"
    if not onnx.exists():
        unfinished = onnx.with_suffix(".part")
        shell.run(deps.torch_python(), Path(__file__).with_name("bench_export_onnx.py"), weights, unfinished)
        unfinished.replace(onnx)
    return {"RESNET18_SAFETENSORS": str(weights), "RESNET18_ONNX": str(onnx)}

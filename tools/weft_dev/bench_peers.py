"""Installs the libraries that weft is measured against, and the model files that they read."""

from collections.abc import Sequence
from pathlib import Path

from weft_dev import deps, models, shell

PACKAGES = ["benchmark=1.9.5", "eigen=5.0.1", "onednn=3.13.4=omp*", "onnxruntime-cpp=1.24.2=*cpu"]
XTENSOR = ["xtensor=0.27.1", "xtl=0.8.1"]


def prefixes() -> list[Path]:
    """For CMAKE_PREFIX_PATH. Without conda it is empty, and CMake looks for the machine's own copies."""
    # xtensor is apart, so that it takes weft's xsimd.
    found = [deps.conda_prefix("peers", PACKAGES), deps.conda_prefix("xtensor", XTENSOR, with_dependencies=False)]
    return [prefix for prefix in found if prefix]


def torch_folder() -> Path:
    """Holds the include and lib folders of PyTorch's C++ interface. A wheel keeps them in its package."""
    prefix = deps.torch_python().parents[1]
    return prefix if (prefix / "include/ATen").exists() else next(prefix.glob("lib/python*/site-packages/torch"))


def model_files(row_names: Sequence[str]) -> dict[str, str]:
    """The environment variables that tell bench_model where these rows' weights are."""
    operations = {name.partition("/")[0] for name in row_names}
    return (_resnet18_files() if "resnet18" in operations else {}) | (_minilm_files() if "minilm" in operations else {})


def _minilm_files() -> dict[str, str]:
    onnx = models.minilm_onnx()
    fused = deps.DEPS / "minilm-fused.onnx"
    if not fused.exists():
        # Only this offline tool fuses the attention blocks. Level 0 leaves the rest to the session that is timed.
        python = deps.onnxruntime_python()
        unfinished = fused.with_suffix(".part.onnx")
        options = ["--model_type=bert", "--num_heads=12", "--hidden_size=384", "--opt_level=0"]
        shell.run(python, "-m", "onnxruntime.transformers.optimizer", *options, "--input", onnx, "--output", unfinished)
        unfinished.replace(fused)
    files = {"MINILM_SAFETENSORS": models.minilm_weights(), "MINILM_ONNX": onnx, "MINILM_FUSED_ONNX": fused}
    return {name: str(path) for name, path in files.items()}


def _resnet18_files() -> dict[str, str]:
    weights = models.resnet18_weights()
    onnx = deps.DEPS / "resnet18.onnx"
    if not onnx.exists():
        unfinished = onnx.with_suffix(".part")
        shell.run(deps.torch_python(), Path(__file__).with_name("bench_export_onnx.py"), weights, unfinished)
        unfinished.replace(onnx)
    return {"RESNET18_SAFETENSORS": str(weights), "RESNET18_ONNX": str(onnx)}

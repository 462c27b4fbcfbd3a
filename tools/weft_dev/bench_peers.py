"""Installs the libraries that weft is measured against, and the model files that they read."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from weft_dev import deps, models, shell, zoo
from weft_dev.bench_results import Results, Row

PACKAGES = ["benchmark=1.9.5", "eigen=5.0.1", "onednn=3.13.4=omp*", "onnxruntime-cpp=1.24.2=*cpu"]
XTENSOR = ["xtensor=0.27.1", "xtl=0.8.1"]
RUNTIMES = {"ncnn": ["ncnn==1.0.20261020", "pnnx==20261020"], "MNN": ["mnn==3.6.1"], "OpenVINO": ["openvino==2026.4.1"]}
# The model of ./dev models behind the rows whose names start with each key.
MODEL_FOLDERS = {
    "resnet18": "resnet18-torchscript",
    "resnet50": "resnet50-dynamo",
    "mobilenetv2": "mobilenetv2-torchscript",
    "minilm": "minilm-hub",
}


def prefixes() -> list[Path]:
    """For CMAKE_PREFIX_PATH. Without conda it is empty, and CMake looks for the machine's own copies."""
    # xtensor is apart, so that it takes weft's xsimd.
    found = [deps.conda_prefix("peers", PACKAGES), deps.conda_prefix("xtensor", XTENSOR, with_dependencies=False)]
    return [prefix for prefix in found if prefix]


def torch_folder() -> Path:
    """Holds the include and lib folders of PyTorch's C++ interface. A wheel keeps them in its package."""
    prefix = deps.torch_python().parents[1]
    return prefix if (prefix / "include/ATen").exists() else next(prefix.glob("lib/python*/site-packages/torch"))


def runtimes(results: Results) -> dict[str, Path]:
    """The package folder of each that could be installed. The others go into the results' missing peers."""
    folders = {}
    for name, pins in RUNTIMES.items():
        try:
            # What they depend on is for telemetry, downloads and training.
            folders[name] = next(deps.venv(name.lower(), ["--no-deps", *pins]).glob("lib/python*/site-packages"))
        except subprocess.CalledProcessError:
            results.missing_peers[name] = f"pip could not install {' and '.join(pins)}"
    return folders


def model_files(rows: Sequence[Row]) -> dict[str, str]:
    """Gets the files of these rows' models, and returns the environment variables that say where they are."""
    operations = {row.operation for row in rows}
    networks = {name.partition("_")[0] for name in operations}
    folders = {name: folder for name, folder in MODEL_FOLDERS.items() if name in networks}
    zoo.export(list(folders.values()))
    files = {f"{name.upper()}_ONNX": zoo.FOLDER / folder / "model.onnx" for name, folder in folders.items()}
    if "resnet18" in operations:
        files["RESNET18_SAFETENSORS"] = models.resnet18_weights()
    if "minilm" in operations:
        files["MINILM_SAFETENSORS"] = models.minilm_weights()
    if operations & {"minilm", "minilm_onnx"}:
        files["MINILM_FUSED_ONNX"] = _fused(files["MINILM_ONNX"])
    if operations & {"resnet18_int8", "minilm_int8"}:
        files["QUANTIZATION_SAMPLES"] = zoo.real_samples()
    return {name: str(path) for name, path in files.items()}


def _fused(minilm: Path) -> Path:
    fused = deps.DEPS / "minilm-fused.onnx"
    if not fused.exists():
        # Only this offline tool fuses the attention blocks. Level 0 leaves the rest to the session that is timed.
        tool: list[str | Path] = [deps.onnxruntime_python(), "-m", "onnxruntime.transformers.optimizer"]
        unfinished = fused.with_suffix(".part.onnx")
        options = ["--model_type=bert", "--num_heads=12", "--hidden_size=384", "--opt_level=0"]
        shell.run(*tool, *options, "--input", minilm, "--output", unfinished)
        unfinished.replace(fused)
    return fused

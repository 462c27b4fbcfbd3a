"""The pretrained files that the examples and benchmarks read, from the Hugging Face hub."""

from pathlib import Path

from weft_dev import deps
from weft_dev.shell import output

RESNET18 = "timm/resnet18.a1_in1k"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

_DOWNLOAD = "import sys, huggingface_hub; print(huggingface_hub.hf_hub_download(*sys.argv[1:]))"


def resnet18_weights() -> Path:
    """The path of ResNet-18's model.safetensors."""
    return _download(RESNET18, "model.safetensors")


def imagenet_labels() -> Path:
    """The path of a config.json whose id2label names the ImageNet classes; timm's own has no names."""
    return _download("microsoft/resnet-50", "config.json")


def minilm_weights() -> Path:
    """The path of MiniLM's model.safetensors."""
    return _download(MINILM, "model.safetensors")


def minilm_tokenizer() -> Path:
    """The path of MiniLM's tokenizer.json."""
    return _download(MINILM, "tokenizer.json")


def minilm_folder() -> Path:
    """A folder from which transformers can load MiniLM and its tokenizer."""
    for filename in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        _download(MINILM, filename)
    return minilm_weights().parent


def minilm_onnx() -> Path:
    """The path of the same model as ONNX."""
    return _download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


def _download(repository: str, filename: str) -> Path:
    python = deps.venv("huggingface_hub", ["huggingface_hub==1.32.0"]) / "bin/python"
    return Path(output(python, "-I", "-c", _DOWNLOAD, repository, filename))

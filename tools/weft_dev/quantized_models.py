"""The models that ./dev models --quantized checks, and how each is quantized."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Trial:
    samples: str
    """A folder that quantized_samples.py writes."""
    ours: dict[str, list[str]]
    """Options of `weft quantize` by label. The first is held against the best of `theirs`."""
    theirs: list[str]
    """Keys of `quantized_peer.RECIPES`."""


STATIC = {"histogram": ["--method", "histogram"], "min-max": ["--method", "min-max"]}
ON_PHOTOS = Trial("photos", STATIC, ["QDQ min-max", "QDQ percentile", "QOperator per tensor"])

TRIALS = {
    "resnet18-torchscript": ON_PHOTOS,
    "resnet50-dynamo": ON_PHOTOS,
    "mobilenetv2-torchscript": ON_PHOTOS,
    "minilm-hub": Trial(
        "sentences",
        {"dynamic": ["--dynamic"], **STATIC},
        ["dynamic", "dynamic matmuls", "fused dynamic", "QDQ matmuls"],
    ),
}

"""The models that ./dev models checks, and how each becomes an ONNX file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Model:
    network: str
    """A key of `zoo_networks.NETWORKS`."""
    exporter: str
    """"torchscript", "dynamo", or "hub" for a file that is published as ONNX."""
    opset: int | None = None
    """Older opsets have no LayerNormalization (17) or Gelu (20), so the exporter spells them out."""

    @property
    def name(self) -> str:
        return f"{self.network}-{self.exporter}"


PRETRAINED = [
    Model("resnet18", "torchscript", 17),
    Model("resnet50", "dynamo"),
    Model("mobilenetv2", "torchscript", 13),
    Model("resnet18_any_size", "torchscript", 17),
    Model("resnet50_any_size", "torchscript", 17),
    Model("mobilenetv2_any_size", "torchscript", 17),
    Model("vit", "dynamo"),
    Model("minilm", "hub"),
    Model("minilm", "torchscript", 17),
    Model("minilm", "dynamo"),
    Model("distilgpt2", "torchscript", 14),
    Model("distilgpt2", "dynamo", 18),
    Model("whisper", "torchscript", 14),
]

# Small configurations with seeded weights, which need no download.
SEEDED = [
    Model("lstm", "torchscript", 17),
    Model("lstm", "dynamo"),
    Model("t5", "torchscript", 17),
    Model("llama", "dynamo", 18),
    Model("wav2vec2", "torchscript", 17),
    Model("dinov2", "dynamo"),
    Model("efficientnet", "dynamo"),
    Model("mobilenetv3", "torchscript", 13),
    Model("convnext", "torchscript", 17),
    Model("swin", "torchscript", 17),
    Model("detr", "torchscript", 17),
    Model("deeplab", "torchscript", 17),
    Model("unet", "torchscript", 17),
]

MODELS = {model.name: model for model in PRETRAINED + SEEDED}

"""The PyTorch side of each model in zoo_models.py: its module, its inputs and which of their axes may change."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import skimage
import timm
import torch
import torchvision
import transformers
from torch import nn

from weft_dev import models

Inputs = dict[str, torch.Tensor]


@dataclass
class Network:
    module: nn.Module
    cases: dict[str, Inputs]
    """By label. The last is the exporter's example, so none of its dynamic extents may be 1."""
    dynamic: dict[int, str] = field(default_factory=dict)
    """The names of the axes that may change, the same for every input."""


class FirstOutput(nn.Module):  # type: ignore[misc]
    """Calls a transformers model on one tensor, or on ids and their mask."""

    def __init__(self, model: nn.Module, **options: Any) -> None:
        super().__init__()
        self.model, self.options = model, options

    def forward(self, x: torch.Tensor, attention_mask: torch.Tensor | None = None) -> torch.Tensor:
        return self.model(x, attention_mask=attention_mask, **self.options)[0]


class FirstValue(nn.Module):  # type: ignore[misc]
    """For a model that returns a dictionary."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return next(iter(self.model(x).values()))


class Tagger(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(64, 128, num_layers=2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(256, 16)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(x)[0])


class UNet(nn.Module):  # type: ignore[misc]
    """Two levels, one enlarged by a transposed convolution and one by interpolation."""

    def __init__(self) -> None:
        super().__init__()
        widths = [(3, 32), (32, 64), (64, 128), (128, 64), (96, 32)]
        self.blocks = nn.ModuleList(
            nn.Sequential(
                *(nn.Conv2d(a, b, 3, padding=1), nn.GroupNorm(8, b), nn.SiLU()),
                *(nn.Conv2d(b, b, 3, padding=1), nn.BatchNorm2d(b), nn.LeakyReLU()),
            )
            for a, b in widths
        )
        self.enlarge = nn.ConvTranspose2d(128, 64, 2, stride=2)
        self.head = nn.Conv2d(32, 4, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        top = self.blocks[0](x)
        middle = self.blocks[1](nn.functional.max_pool2d(top, 2))
        x = self.enlarge(self.blocks[2](nn.functional.max_pool2d(middle, 2)))
        x = nn.functional.interpolate(self.blocks[3](torch.cat([x, middle], 1)), scale_factor=2, mode="bilinear")
        return self.head(self.blocks[4](torch.cat([x, top], 1)))


def photos(count: int, size: int = 224) -> torch.Tensor:
    loaders = [skimage.data.chelsea, skimage.data.astronaut, skimage.data.coffee, skimage.data.rocket]
    pixels = [torch.from_numpy(skimage.transform.resize(load(), (size, size))).float() for load in loaders[:count]]
    return (torch.stack(pixels).permute(0, 3, 1, 2).contiguous() - 0.45) / 0.225


def on_photos(module: nn.Module, size: int = 224) -> Network:
    return Network(module, {str(count): {"image": photos(count, size)} for count in (1, 2)}, {0: "batch"})


def on_any_size(network: Network) -> Network:
    """Sizes that nothing was tuned for. The labels are batch by side."""
    cases = {
        f"{count}x{size}": {"image": photos(count, size)} for count, size in [(1, 96), (1, 161), (1, 320), (4, 128)]
    }
    return Network(network.module, cases, {0: "batch", 2: "height", 3: "width"})


def on_tokens(module: nn.Module, *shapes: tuple[int, int]) -> Network:
    """Every row but the first ends in padding."""
    cases = {}
    for batch, length in shapes:
        lengths = length - torch.arange(batch) * length // (batch + 1)
        mask = (torch.arange(length) < lengths[:, None]).long()
        cases[f"{batch}x{length}"] = {"input_ids": torch.randint(1000, 4000, mask.shape) * mask, "attention_mask": mask}
    return Network(module, cases, {0: "batch", 1: "length"})


def unsettled(module: nn.Module, *examples: torch.Tensor) -> nn.Module:
    """Moves a new module's zero biases and unit scales, and gives its batch norms the statistics of the examples."""
    for parameter in module.parameters():
        if parameter.dim() == 1:
            parameter.add_(0.1 * torch.randn_like(parameter))
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
    for example in examples:
        module.train()(example)
    return module


def seeded_timm(name: str) -> Network:
    return on_photos(unsettled(timm.create_model(name), photos(4)))


def seeded(model: Any, **config: Any) -> nn.Module:
    return unsettled(model(model.config_class(**config)))


def minilm() -> Network:
    module = FirstOutput(transformers.AutoModel.from_pretrained(models.MINILM))
    return on_tokens(module, (1, 128), (1, 7), (1, 384), (8, 32), (3, 50))


def distilgpt2() -> Network:
    module = FirstOutput(transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2"), use_cache=False)
    return on_tokens(module, (1, 64), (1, 1), (2, 19))


def whisper() -> Network:
    encoder = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    seconds = torch.arange(30 * 16000) / 16000
    chirp = torch.sin(400 * seconds**2) * torch.sin(3 * seconds) + 0.05 * torch.randn_like(seconds)
    features = transformers.WhisperFeatureExtractor()(chirp.numpy(), sampling_rate=16000, return_tensors="pt")
    return Network(FirstOutput(encoder), {"30s": {"features": features.input_features}})


def t5() -> Network:
    encoder = seeded(transformers.T5EncoderModel, vocab_size=4096, num_layers=3, feed_forward_proj="gated-gelu")
    return on_tokens(FirstOutput(encoder), (1, 128), (2, 40))


def llama() -> Network:
    widths = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9, "num_key_value_heads": 3}
    model = seeded(transformers.LlamaForCausalLM, vocab_size=4096, num_hidden_layers=3, **widths)
    return on_tokens(FirstOutput(model, use_cache=False), (1, 128), (2, 40))


def wav2vec2() -> Network:
    model = FirstOutput(seeded(transformers.Wav2Vec2ForCTC, num_hidden_layers=2))
    return Network(model, {f"{n}s": {"samples": torch.randn(1, 16000 * n)} for n in (1, 2)}, {1: "length"})


def dinov2() -> Network:
    config = {"hidden_size": 384, "num_attention_heads": 6, "num_hidden_layers": 3, "image_size": 518}
    return on_photos(FirstOutput(seeded(transformers.Dinov2Model, **config)))


def detr() -> Network:
    backbone = transformers.ResNetConfig(depths=[1, 1, 1, 1], out_features=["stage4"])
    model = seeded(transformers.DetrForObjectDetection, backbone_config=backbone, encoder_layers=2, decoder_layers=2)
    return on_photos(FirstValue(model))


def deeplab() -> Network:
    model = torchvision.models.segmentation.deeplabv3_mobilenet_v3_large(weights_backbone=None)
    return on_photos(FirstValue(unsettled(model, photos(4))))


NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet18": lambda: on_photos(timm.create_model("resnet18.a1_in1k", pretrained=True)),
    "resnet50": lambda: on_photos(timm.create_model("resnet50.a1_in1k", pretrained=True)),
    "mobilenetv2": lambda: on_photos(timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True)),
    "resnet18_any_size": lambda: on_any_size(NETWORKS["resnet18"]()),
    "resnet50_any_size": lambda: on_any_size(NETWORKS["resnet50"]()),
    "mobilenetv2_any_size": lambda: on_any_size(NETWORKS["mobilenetv2"]()),
    "vit": lambda: on_photos(
        FirstOutput(transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224"))
    ),
    "minilm": minilm,
    "distilgpt2": distilgpt2,
    "whisper": whisper,
    "lstm": lambda: Network(Tagger(), {f"{n}x50": {"x": torch.randn(n, 50, 64)} for n in (1, 8)}, {0: "batch"}),
    "t5": t5,
    "llama": llama,
    "wav2vec2": wav2vec2,
    "dinov2": dinov2,
    "efficientnet": lambda: seeded_timm("tf_efficientnet_b0"),
    "mobilenetv3": lambda: seeded_timm("mobilenetv3_large_100"),
    "convnext": lambda: seeded_timm("convnext_atto"),
    "swin": lambda: on_photos(unsettled(timm.create_model("swin_tiny_patch4_window7_224", depths=(2, 2, 2, 2)))),
    "detr": detr,
    "deeplab": deeplab,
    "unet": lambda: on_photos(unsettled(UNet(), photos(4, 128)), 128),
}

"""./dev verify: checks the ResNet-18 example against PyTorch on real photos."""

import argparse

from weft_dev import build, deps, models, shell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    script = shell.ROOT / "tools/compare_with_timm.py"
    model = [models.resnet18_weights(), models.imagenet_labels()]
    shell.run(deps.torch_python(), script, build.example("classify"), *model)
    return 0

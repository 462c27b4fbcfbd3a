"""./dev verify: checks the ResNet-18 and MiniLM examples against PyTorch, on real photos and sentences."""

import argparse

from weft_dev import build, deps, models, shell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    resnet18()
    minilm()
    return 0


def resnet18() -> None:
    script = shell.ROOT / "tools/compare_with_timm.py"
    model = [models.resnet18_weights(), models.imagenet_labels()]
    shell.run(deps.torch_python(), script, build.example("classify"), *model)


def minilm() -> None:
    script = shell.ROOT / "tools/compare_with_transformers.py"
    env = {"PYTHONPATH": str(deps.transformers_folder())}
    shell.run(deps.torch_python(), script, build.example("embed"), models.minilm_folder(), env=env)

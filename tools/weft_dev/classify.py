"""./dev classify: runs the ResNet-18 example on a photo."""

import argparse
import json
import subprocess
from pathlib import Path

from weft_dev import build, deps, models, shell

_ORIENTATION = "import sys, PIL.Image; print(PIL.Image.open(sys.argv[1]).getexif().get(0x0112, 1))"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", type=Path, metavar="PHOTO", help="a JPEG or PNG")
    parser.add_argument(
        "--model",
        type=Path,
        metavar="FOLDER",
        help=f"holds model.safetensors and perhaps a config.json with id2label (default: download {models.RESNET18})",
    )


def run(args: argparse.Namespace) -> int:
    photo = _existing(args.photo)
    weights = _existing(args.model / "model.safetensors") if args.model else models.resnet18_weights()
    labels = (args.model and _labels_in(args.model)) or models.imagenet_labels()
    options: list[str | Path] = ["--weights", weights, "--labels", labels, "--orientation", _orientation(photo)]
    shell.run(build.example("classify"), photo, *options)
    return 0


def _existing(path: Path) -> Path:
    """Refuses a wrong path before the download and the build."""
    if not path.is_file():
        raise shell.DevError(f"{path} is not a file")
    return path


def _orientation(photo: Path) -> str:
    """How the camera was held, by EXIF, which the example's decoder does not read."""
    python = deps.venv("pillow", ["pillow==12.3.0"]) / "bin/python"
    # A file that Pillow cannot read is left for the example to explain.
    found = subprocess.run([python, "-c", _ORIENTATION, photo], capture_output=True, text=True).stdout.strip()
    return found if found in set("12345678") else "1"


def _labels_in(folder: Path) -> Path | None:
    config = folder / "config.json"
    try:
        return config if config.is_file() and "id2label" in json.loads(config.read_bytes()) else None
    except ValueError as error:
        raise shell.DevError(f"{config} is not JSON: {error}") from error

"""Runs examples/classify.cpp and timm on scikit-image's photos: compare_with_timm.py PROGRAM WEIGHTS LABELS."""

import json
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import ExifTags, Image, ImageOps

TOLERANCE = 1e-3
CAT_PHOTO = "chelsea.png"
CAT_CLASSES = range(281, 286)
PHOTOS = [CAT_PHOTO, "coffee.png", "rocket.jpg", "hubble_deep_field.jpg", "camera.png", "logo.png"]


def run_weft(program: str, photo: Path, weights: str, labels: str, *options: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The input that the example gave its network, as NCHW, and the logits that it got."""
    with tempfile.TemporaryDirectory() as scratch:
        saved_input, saved_logits = Path(scratch, "input.npy"), Path(scratch, "logits.npy")
        saving = ["--save-input", str(saved_input), "--save-logits", str(saved_logits)]
        command = [program, str(photo), "--weights", weights, "--labels", labels, *saving, *options]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        image, logits = torch.from_numpy(np.load(saved_input)), torch.from_numpy(np.load(saved_logits))
    channels_last = image.shape[-1] == 3
    return image.permute(0, 3, 1, 2) if channels_last else image, logits.flatten()


def wrong_orientations(program: str, weights: str, labels: str) -> list[int]:
    """The EXIF orientations that the example undoes differently from Pillow."""
    wrong = []
    stored = Path(str(files("skimage") / "data" / CAT_PHOTO))
    with tempfile.TemporaryDirectory() as scratch:
        upright = Path(scratch, "upright.png")
        for orientation in range(2, 9):
            photo = Image.open(stored)
            photo.getexif()[ExifTags.Base.Orientation] = orientation
            ImageOps.exif_transpose(photo).save(upright)
            expected, _ = run_weft(program, upright, weights, labels)
            image, _ = run_weft(program, stored, weights, labels, "--orientation", str(orientation))
            if not torch.equal(image, expected):
                wrong.append(orientation)
    return wrong


def main(program: str, weights: str, labels: str) -> int:
    torch.set_grad_enabled(False)
    model = timm.create_model("resnet18.a1_in1k", checkpoint_path=weights).eval()
    preprocess = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    names = {int(key): name.split(",")[0] for key, name in json.loads(Path(labels).read_bytes())["id2label"].items()}

    failures = 0
    print(f"{'photo':<23}{'format':<11}{'logit error':<13}{'weft':<20}timm with its own preprocessing")
    for name in PHOTOS:
        path = Path(str(files("skimage") / "data" / name))
        photo = Image.open(path)
        image, logits = run_weft(program, path, weights, labels)
        error = float((logits - model(image).flatten()).abs().max())
        top = int(logits.argmax())
        timm_top = int(model(preprocess(photo.convert("RGB"))[None]).argmax())
        print(f"{name:<23}{f'{photo.format} {photo.mode}':<11}{error:<13.1e}{names[top]:<20}{names[timm_top]}")

        if not error <= TOLERANCE:  # Written so that NaN fails.
            print(f"  FAILED: the logits differ by more than {TOLERANCE}")
            failures += 1
        elif name == CAT_PHOTO and top not in CAT_CLASSES:
            print("  FAILED: this photo shows a cat")
            failures += 1
    if wrong := wrong_orientations(program, weights, labels):
        print(f"FAILED: EXIF orientations {wrong} do not come out upright")
        failures += 1
    print(f"{len(PHOTOS) + 1 - failures} passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

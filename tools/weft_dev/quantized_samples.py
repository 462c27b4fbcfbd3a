"""Writes real inputs for quantized_compare.py: quantized_samples.py FOLDER TOKENIZER.

Each kind gets calibration.npz, with samples along the first axis, and held_out/, with a file for each other sample.
"""

import re
import shutil
import sys
from importlib.resources import files
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from PIL import Image
from tokenizers import Tokenizer

Sample = dict[str, Any]

CALIBRATION_PHOTOS = ["astronaut.png", "coffee.png", "ihc.png", "camera.png", "grass.png", "hubble_deep_field.jpg"]
HELD_OUT_PHOTOS = ["chelsea.png", "motorcycle_left.png", "rocket.jpg", "retina.jpg", "coins.png", "brick.png"]
IMAGENET_MEAN, IMAGENET_DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
MOST_TOKENS = 32


def crops(names: list[str], each: int, random: np.random.Generator) -> list[Sample]:
    """Squares of at least 40% of the shorter side of scikit-image's photos."""
    samples = []
    for photo in [Image.open(str(files("skimage") / "data" / name)).convert("RGB") for name in names] * each:
        side = int(min(photo.size) * random.uniform(0.4, 1))
        left, top = (int(random.integers(extent - side + 1)) for extent in photo.size)
        crop = photo.resize((224, 224), Image.Resampling.BICUBIC, (left, top, left + side, top + side))
        pixels = (np.asarray(crop) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
        samples.append({"image": np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)})
    return samples


def sentences(tokenizer_file: str, random: np.random.Generator) -> tuple[list[Sample], list[Sample]]:
    """From the language reference that comes with Python. Only those for calibration are padded."""
    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.no_padding()
    pieces = re.split(r"(?<=\.) ", " ".join(" ".join(topics.values()).split()))
    prose = sorted({piece for piece in pieces if re.fullmatch(r"[A-Z][A-Za-z ,;'-]{30,}\.", piece)})
    tokens = [ids for text in random.permutation(prose) if len(ids := tokenizer.encode(str(text)).ids) <= MOST_TOKENS]

    def sample(ids: list[int], length: int) -> Sample:
        padded = np.array([ids + [0] * (length - len(ids))], np.int64)
        return {"input_ids": padded, "attention_mask": (padded != 0).astype(np.int64), "token_type_ids": 0 * padded}

    return [sample(ids, MOST_TOKENS) for ids in tokens[:48]], [sample(ids, len(ids)) for ids in tokens[48:348]]


def save(folder: Path, calibration: list[Sample], held_out: list[Sample]) -> None:
    (folder / "held_out").mkdir(parents=True)
    stacked: Sample = {name: np.concatenate([sample[name] for sample in calibration]) for name in calibration[0]}
    np.savez(folder / "calibration.npz", **stacked)
    for number, sample in enumerate(held_out):
        np.savez(folder / "held_out" / f"{number:03}.npz", **sample)


def main(folder: str, tokenizer_file: str) -> None:
    random = np.random.default_rng(0)
    unfinished = Path(folder).with_suffix(".part")
    shutil.rmtree(unfinished, ignore_errors=True)
    save(unfinished / "photos", crops(CALIBRATION_PHOTOS, 4, random), crops(HELD_OUT_PHOTOS, 20, random))
    save(unfinished / "sentences", *sentences(tokenizer_file, random))
    unfinished.replace(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])

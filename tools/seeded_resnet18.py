"""Writes a narrow ResNet-18 with seeded weights, and an image with its logits: seeded_resnet18.py FOLDER.

The logits come from the definition of each layer in plain Python, so the tests of the packages need no download.
"""

import json
import math
import operator
import random
import struct
import sys
from pathlib import Path

WIDTHS = [5, 8, 17, 24]
CLASSES = 10
SIDE = 45

Tensors = dict[str, tuple[list[int], list[float]]]
Image = list[list[list[float]]]  # Rows of pixels of channels.

_random = random.Random(1)
_weights: Tensors = {}


def draw(name: str, shape: list[int], low: float, high: float, into: Tensors = _weights) -> list[float]:
    into[name] = shape, [_random.uniform(low, high) for _ in range(math.prod(shape))]
    return into[name][1]


def windows(x: Image, size: int, stride: int, padding: float) -> list[Image]:
    """For each output pixel, the taps of each channel."""
    side, channels, reach = len(x), range(len(x[0][0])), range(-(size // 2), size // 2 + 1)

    def window(row: int, col: int) -> list[list[float]]:
        taps = [(row + down, col + right) for down in reach for right in reach]
        return [[x[i][j][c] if 0 <= i < side and 0 <= j < side else padding for i, j in taps] for c in channels]

    return [[window(row, col) for col in range(0, side, stride)] for row in range(0, side, stride)]


def linear(name: str, shape: list[int], x: Image) -> Image:
    depth = math.prod(shape[1:])
    weights = draw(f"{name}.weight", shape, -math.sqrt(4 / depth), math.sqrt(4 / depth))
    rows = [weights[at : at + depth] for at in range(0, len(weights), depth)]
    return [[[sum(map(operator.mul, row, pixel)) for row in rows] for pixel in line] for line in x]


def conv_norm(conv: str, norm: str, x: Image, width: int, size: int, stride: int) -> Image:
    patches = [[[tap for taps in pixel for tap in taps] for pixel in line] for line in windows(x, size, stride, 0)]
    sums = linear(conv, [width, len(x[0][0]), size, size], patches)
    scale, variance = (draw(f"{norm}.{name}", [width], 0.5, 1.5) for name in ("weight", "running_var"))
    shift, mean = (draw(f"{norm}.{name}", [width], -0.2, 0.2) for name in ("bias", "running_mean"))
    return [
        [
            [(pixel[c] - mean[c]) / math.sqrt(variance[c] + 1e-5) * scale[c] + shift[c] for c in range(width)]
            for pixel in line
        ]
        for line in sums
    ]


def relu(*terms: Image) -> Image:
    """Of the sum of the terms."""
    return [
        [[max(sum(values), 0) for values in zip(*pixels, strict=True)] for pixels in zip(*lines, strict=True)]
        for lines in zip(*terms, strict=True)
    ]


def block(name: str, x: Image, width: int, stride: int) -> Image:
    hidden = relu(conv_norm(f"{name}.conv1", f"{name}.bn1", x, width, 3, stride))
    shortcut = conv_norm(f"{name}.downsample.0", f"{name}.downsample.1", x, width, 1, stride) if stride > 1 else x
    return relu(conv_norm(f"{name}.conv2", f"{name}.bn2", hidden, width, 3, 1), shortcut)


def logits(x: Image) -> list[float]:
    x = relu(conv_norm("conv1", "bn1", x, WIDTHS[0], 7, 2))
    x = [[[max(taps) for taps in pixel] for pixel in line] for line in windows(x, 3, 2, -math.inf)]
    for stage, width in enumerate(WIDTHS, start=1):
        x = block(f"layer{stage}.1", block(f"layer{stage}.0", x, width, 1 if stage == 1 else 2), width, 1)
    means = [sum(pixel[c] for line in x for pixel in line) / len(x) ** 2 for c in range(WIDTHS[-1])]
    scores = linear("fc", [CLASSES, WIDTHS[-1]], [[means]])[0][0]
    return list(map(operator.add, scores, draw("fc.bias", [CLASSES], -1, 1)))


def save(path: Path, tensors: Tensors) -> None:
    header, data = {}, b""
    for name, (shape, values) in tensors.items():
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": [len(data), len(data) + 4 * len(values)]}
        data += struct.pack(f"<{len(values)}f", *values)
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def main(folder: Path) -> None:
    reference: Tensors = {}
    planes = draw("images", [1, 3, SIDE, SIDE], -2, 2, reference)
    image = [[planes[row * SIDE + col :: SIDE * SIDE] for col in range(SIDE)] for row in range(SIDE)]
    reference["logits"] = [1, CLASSES], logits(image)
    folder.mkdir(parents=True, exist_ok=True)
    save(folder / "model.safetensors", _weights)
    save(folder / "reference.safetensors", reference)
    print(*(f"{logit:.3f}" for logit in reference["logits"][1]))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

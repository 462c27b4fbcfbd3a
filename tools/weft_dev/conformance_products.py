"""References for matmul and attention, in float64. Integers are exact."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from weft_dev.conformance_cases import Case, Draw, Option, dotted, is_float, promote, reference, summed, to_torch, wide
from weft_dev.conformance_elementwise import cast


def draw_extent(draw: Draw, large: bool) -> int:
    if large:
        return draw.pick(1, 49, 64, 130, 300, 530)
    return 0 if draw.chance(0.03) else draw.pick(1, 2, 3, 4, 7, 8, 13, 16, 17, 33, 65)


@reference("matmul")
def matmul(name: str, draw: Draw) -> Case:
    """A tag such as input=float16 sets that type of the contraction."""
    types = dict(tag.split("=") for tag in draw.tags if "=" in tag)
    operand = types.get("input", promote(*draw.dtypes))
    large = draw.chance(0.2)
    rows, depth, cols = (draw_extent(draw, large) for _ in range(3))
    if large and not is_float(operand):
        rows = min(rows, 64)  # NumPy has no fast integer product.
    batch = draw.shape(max(2, *draw.ranks) - 2, most=2 if large else 12)
    mismatch = int(draw.mistake())
    a, b = (
        draw.tame(at, [*draw.part_of(batch, rank - 2), *matrix] if rank > 1 else [depth + at * mismatch])
        for at, (rank, matrix) in enumerate(zip(draw.ranks, [[rows, depth], [depth + mismatch, cols]], strict=True))
    )
    if mismatch:
        return Case([a, b], None)
    # NumPy and PyTorch add narrow integers up in their own type; weft takes int32 and returns that.
    narrow = not is_float(operand) and np.dtype(operand).itemsize < 4
    accumulator = types.get("accumulator", "int32" if narrow else operand)
    output = types.get("output", operand if is_float(operand) else accumulator)
    left, right = wide(cast(a, operand)), wide(cast(b, operand))
    magnitude = abs(left).astype("float64") @ abs(right).astype("float64")
    return Case([a, b], [dotted(np.asarray(left @ right), output, magnitude, depth)])


@reference("attention")
def attention(name: str, draw: Draw) -> Case:
    large = draw.chance(0.2)
    queries, keys = (draw.pick(*((1, 70, 130, 300) if large else (1, 2, 5, 16, 17, 33))) for _ in range(2))
    depth, width = (draw.pick(1, 3, 8, 16, 20, 32, 64) for _ in range(2))
    batch = draw.shape(draw.ranks[0] - 2, most=2 if large else 8)
    mismatch = int(draw.mistake())
    shapes = [[queries, depth], [keys, depth], [keys + mismatch, width]]
    operands = [draw.tame(at, [*batch, *shape], finite=True) for at, shape in enumerate(shapes)]
    options: dict[str, Option] = {"causal": (causal := len(draw.dtypes) == 3 and draw.chance())}
    scale = 1 / math.sqrt(depth)
    if draw.chance():
        options["scale"] = scale = draw.pick(0.05, 0.3, -0.1)
    # PyTorch's is_causal stands for this mask, but gives NaN under a negative scale.
    mask = torch.ones(queries, keys, dtype=torch.bool).tril() if causal else None
    if len(draw.dtypes) == 4:
        given = draw.tame(3, draw.part_of([*batch, queries, keys], draw.ranks[3]), finite=True)
        if given.dtype != bool:
            given = np.where(draw.rng.random(given.shape) < draw.pick(0, 0.5, 0.95), -math.inf, given)
        operands.append(given.astype(draw.dtypes[3]))
        mask = torch.from_numpy(given.copy()) if given.dtype == bool else to_torch(operands[3])
        mask = mask.expand(*batch, queries, keys)
    if mismatch:
        return Case(operands, None, options)
    q, k, v = map(to_torch, operands[:3])
    y, size = (F.scaled_dot_product_attention(q, k, x, mask, scale=scale) for x in (v, v.abs()))
    # An error in a score is a relative error in its weight.
    scores = (q.abs() @ k.abs().mT).amax(-1, keepdim=True) * abs(scale)
    return Case(operands, [summed(y.numpy(), promote(*draw.dtypes[:3]), (size * (1 + scores / 4)).numpy())], options)

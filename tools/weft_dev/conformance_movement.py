"""References for creating, viewing and moving elements. All are exact, but for linspace and embedding_renorm."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch

from weft_dev.conformance_cases import (
    Array,
    Case,
    Draw,
    Option,
    Result,
    exactly,
    promote,
    reference,
    summed,
    to_torch,
    wide,
)
from weft_dev.conformance_elementwise import cast


def attempt(operands: Sequence[Array], options: Mapping[str, Option], function: Callable[[], Array]) -> Case:
    """weft must throw wherever NumPy does."""
    try:
        return Case(operands, [exactly(np.asarray(function()))], options)
    except (ValueError, IndexError):
        return Case(operands, None, options)


def draw_tensor(draw: Draw, most: int = 60_000, *, empty: bool = True) -> Array:
    return draw.any_values(0, draw.shape(draw.ranks[0], most=most, empty=empty))


def risky_axis(draw: Draw, rank: int) -> int:
    return draw.pick(rank, -rank - 1) if draw.mistake() else draw.axis(rank)


@reference("zeros", "ones", "full", "eye")
def fill(name: str, draw: Draw) -> Case:
    """The operand gives the type, and the value for full."""
    value, shape = draw.any_values(0, []), draw.shape(2)
    if draw.mistake():
        shape[0] = -2
    arguments = {"full": [shape, value], "eye": [*shape, 0]}.get(name, [shape])
    return attempt([value], {"shape": shape}, lambda: getattr(np, name)(*arguments, dtype=value.dtype))


@reference("arange")
def arange(name: str, draw: Draw) -> Case:
    unit = draw.pick(0.1, 0.25, 1 / 3) if "real" in draw.tags else 1
    start, stop, step = (unit * draw.integer(-limit, limit) for limit in (30, 300, 7))
    options = {"start": start, "stop": stop, "step": step}
    if step == 0:
        return Case([], None, options)
    # NumPy has the same length, but takes the step from the first two elements after rounding them.
    values = start + np.arange(len(np.arange(start, stop, step))) * step
    if "real" in draw.tags:
        return Case([], [Result(values, "float32", slack=1e-14)], options)
    return Case([], [Result(values, "int64")], options)


@reference("linspace")
def linspace(name: str, draw: Draw) -> Case:
    start, stop, count = draw.integer(-50, 50) / 7, draw.integer(-50, 50) / 3, draw.pick(0, 1, 2, 7, 100)
    result = Result(np.linspace(start, stop, count), draw.dtypes[0], ulps=0.5, slack=1e-14)
    return Case([draw.tame(0, [])], [result], {"start": start, "stop": stop, "count": count})


@reference("permute", "transpose", "flip", "squeeze", "unsqueeze", "flatten", "reshape", "slice", "at_version")
def view(name: str, draw: Draw) -> Case:
    x = draw_tensor(draw)
    axis, other = risky_axis(draw, x.ndim + (name == "unsqueeze")), draw.axis(x.ndim)
    order = draw.axes(x.ndim, x.ndim)
    shape = [int(extent) for extent in draw.rng.permutation([x.shape[0] * x.shape[1], *x.shape[2:]])]
    if draw.chance():
        shape[draw.axis(len(shape))] = -1
    if draw.mistake():
        order[0], shape[0] = order[1], shape[0] + 2
    if name == "squeeze" and -x.ndim <= axis < x.ndim and x.shape[axis] and draw.chance(0.8):
        x = x.take([0], axis)
    ends = [draw.integer(-extent - 3, extent + 3) for extent in (x.shape[0], x.shape[0], x.shape[-1])]
    step, index = draw.pick(1, 2, 3, -1, -2), draw.integer(-x.shape[1] - 1, x.shape[1])
    functions: dict[str, Callable[[], Array]] = {
        "permute": lambda: x.transpose(order),
        "transpose": lambda: x.swapaxes(axis, other) if "two_axes" in draw.tags else x.T,
        "flip": lambda: np.flip(x, axis),
        "squeeze": lambda: x.squeeze(axis),
        "unsqueeze": lambda: np.expand_dims(x, axis),
        "flatten": x.flatten,
        "reshape": lambda: x.reshape(shape),
        "slice": lambda: x[ends[0] : ends[1] : step, index, None, ..., ends[2] :: -step],
        "at_version": lambda: x,
    }
    options: dict[str, Option] = {"axis": axis, "other": other, "order": order, "shape": shape}
    return attempt([x], options | {"ends": ends, "step": step, "index": index}, functions[name])


@reference("broadcast_to", "assign")
def broadcast(name: str, draw: Draw) -> Case:
    shape = draw.shape(4)
    x = draw.any_values(0, draw.part_of(shape, draw.ranks[0]))
    if draw.chance(0.2):
        shape[draw.axis(4)] = draw.pick(1, 1, 2)
    if "two_way" in draw.tags:
        return attempt([x], {"shape": shape}, lambda: np.broadcast_to(x, np.broadcast_shapes(x.shape, shape)))
    return attempt([x], {"shape": shape}, lambda: np.broadcast_to(x, shape))


@reference("copy")
def copy(name: str, draw: Draw) -> Case:
    x = draw_tensor(draw)
    shape = draw.pick([x.shape[0] * x.shape[1], x.shape[2]], [x.shape[1], x.shape[0] * x.shape[2]], [x.size, 1])
    shape[0] += draw.mistake()
    return attempt([x], {"shape": shape}, lambda: x.reshape(shape))


@reference("overwrite")
def overwrite(name: str, draw: Draw) -> Case:
    """y = flip(y, axis) + x. The destination y is an operand, so it may be a broadcast, which cannot be written."""
    x = draw_tensor(draw)
    y, axis = draw.any_values(1, list(x.shape)), draw.axis(x.ndim)
    repeats = y.size and any(stride == 0 and extent > 1 for stride, extent in zip(y.strides, y.shape, strict=True))
    return Case([x, y], None if repeats else [exactly(np.flip(y, axis) + x)], {"axis": axis})


@reference("concat", "stack")
def join(name: str, draw: Draw) -> Case:
    rank = draw.ranks[0]
    shape, axis = draw.shape(rank, most=20_000), risky_axis(draw, rank + (name == "stack"))
    operands = []
    for at in range(len(draw.dtypes)):
        own = shape.copy()
        if name == "concat" and at > 0:
            own[axis % rank] = min(draw.pick(0, 1, 2, 5, 16, 35), 8 * shape[axis % rank] + 1)
        if rank and draw.chance(0.03):
            own[draw.axis(rank)] += 1
        operands.append(draw.any_values(at, own))
    function = np.concatenate if name == "concat" else np.stack
    return attempt(operands, {"axis": axis}, lambda: function([cast(x, promote(*draw.dtypes)) for x in operands], axis))


@reference("split")
def split(name: str, draw: Draw) -> Case:
    """A count is NumPy's number of equal parts; a list holds PyTorch's sizes."""
    x = draw_tensor(draw, empty=False)
    axis = draw.axis(x.ndim)
    extent = x.shape[axis]
    if "sizes" in draw.tags:
        cuts = sorted(draw.integers(0, extent, 2))
        sizes = np.diff([0, *cuts, extent + draw.mistake()]).tolist()
        parts = np.split(x, cuts, axis) if sum(sizes) == extent else None
    else:
        sizes = [draw.pick(*(count for count in range(1, 9) if extent % count == 0 or draw.mistake()))]
        parts = np.split(x, sizes[0], axis) if extent % sizes[0] == 0 else None
    return Case([x], parts and list(map(exactly, parts)), {"axis": axis, "sizes": sizes})


@reference("tile")
def tile(name: str, draw: Draw) -> Case:
    x = draw_tensor(draw, most=5000)
    repeats = [-1 if draw.chance(0.02) else draw.pick(0, 1, 1, 1, 2, 2, 2, 3, 3, 5) for _ in range(3)]
    return Case([x], None if min(repeats) < 0 else [exactly(np.tile(x, repeats))], {"repeats": repeats})


@reference("tril", "triu")
def triangle(name: str, draw: Draw) -> Case:
    x, k = draw_tensor(draw), draw.pick(0, 0, 1, -1, 3, -5, 20, -100)
    return Case([x], [exactly(getattr(np, name)(x, k))], {"k": k})


@reference("pad")
def pad(name: str, draw: Draw) -> Case:
    x = draw_tensor(draw, most=10_000)
    mode, onnx_order, value = draw.pick(0, 0, 1, 2), draw.chance(0.3), draw.pick(0, 1, 7)
    pairs = [(0, 0)] * x.ndim
    padded = x.ndim if onnx_order else draw.integer(1, x.ndim)
    for axis in range(-padded, 0):
        # PyTorch reflects only once; an empty axis has no edge.
        low, high = (-1, 4) if mode == 0 else (0, min(4, max(0, x.shape[axis] - 1) if mode == 1 else 4 * x.shape[axis]))
        pairs[axis] = (draw.integer(low, high), draw.integer(low, high))
    pads = np.array(pairs).T.ravel() if onnx_order else np.array(pairs[::-1][:padded]).ravel()
    options: dict[str, Option] = {"pads": pads.tolist(), "mode": mode, "onnx_order": onnx_order, "value": value}
    if draw.mistake():
        return Case([x], None, options | {"pads": draw.pick([1], [1, 1] * (x.ndim + 1))})
    crops = np.maximum(0, -np.array(pairs))
    if (crops.sum(1) > x.shape).any():
        return Case([x], None, options)
    kept = x[tuple(slice(first, extent - last) for (first, last), extent in zip(crops, x.shape, strict=True))]
    extra = {"constant_values": value} if mode == 0 else {}
    values = np.pad(wide(kept), np.maximum(0, pairs), ["constant", "reflect", "edge"][mode], **extra)
    return Case([x], [Result(values, draw.dtypes[0], signed_zeros=True)], options)


def draw_indices(draw: Draw, operand: int, shape: list[int], extent: int, *, negative: bool = True) -> Array:
    """Now and then one is out of range, unless there is none."""
    indices = draw.indices(operand, shape, -extent * negative, extent)
    if indices.size and extent < np.iinfo(indices.dtype).max and draw.mistake():
        indices = indices.copy()
        below = [-extent * negative - 1] if indices.dtype.kind == "i" else []
        indices.flat[draw.integer(0, indices.size - 1)] = draw.pick(extent, *below)
    return indices


@reference("gather")
def gather(name: str, draw: Draw) -> Case:
    """The tags are the indexed axes."""
    x = draw_tensor(draw, most=3000, empty=False)
    common = draw.shape(max(draw.ranks[1:]), most=70)
    subscripts: list[slice | Array] = [slice(None)] * x.ndim
    operands = [x]
    for at, axis in enumerate((int(tag) for tag in draw.tags if tag.isdigit()), 1):
        subscripts[axis] = draw_indices(draw, at, draw.part_of(common, draw.ranks[at]), x.shape[axis])
        operands.append(np.asarray(subscripts[axis]))
        if not in_range(operands[-1], x.shape[axis]):  # NumPy lets it pass if the result is empty; weft does not.
            operands += [draw.indices(rest, [1] * draw.ranks[rest], 0, 1) for rest in range(at + 1, len(draw.ranks))]
            return Case(operands, None)
    return attempt(operands, {}, lambda: x[tuple(subscripts)])


def in_range(indices: Array, extent: int, *, negative: bool = True) -> bool:
    return bool(((-extent * negative <= wide(indices)) & (wide(indices) < extent)).all())


@reference("take_along_axis")
def take_along_axis(name: str, draw: Draw) -> Case:
    x = draw_tensor(draw, most=10_000, empty=False)
    axis, shape = draw.axis(x.ndim), draw.part_of(list(x.shape), x.ndim)
    shape[axis] = draw.pick(0, 1, 1, 2, 5, 17, 33)
    indices = draw_indices(draw, 1, shape, x.shape[axis])
    return attempt([x, indices], {"axis": axis}, lambda: np.take_along_axis(x, indices, axis))


@reference("scatter")
def scatter(name: str, draw: Draw) -> Case:
    x = draw.tame(0, draw.shape(draw.ranks[0], empty=False, most=3000))
    axis, reduction = draw.axis(x.ndim), draw.integer(0, 4)
    shape = [draw.pick(extent, draw.integer(1, extent)) for extent in x.shape]
    shape[axis] = draw.pick(0, 1, 2, 5, 17)
    indices = draw_indices(draw, 1, draw.part_of(shape, x.ndim), x.shape[axis])
    updates, options = draw.tame(2, shape), {"axis": axis, "reduction": reduction}
    if not in_range(indices, x.shape[axis]):
        return Case([x, indices, updates], None, options)
    places, result = list(np.indices(shape)), x.copy()
    places[axis] = np.broadcast_to(indices, shape)
    if reduction == 0:
        for update, *place in zip(updates.ravel(), *(along.ravel() for along in places), strict=True):
            result[tuple(place)] = update
    else:
        (np.add, np.multiply, np.maximum, np.minimum)[reduction - 1].at(result, tuple(places), updates)
    return Case([x, indices, updates], [exactly(result)], options)


@reference("embedding")
def embedding(name: str, draw: Draw) -> Case:
    weight, wrap = draw_tensor(draw, most=5000, empty=False), draw.chance()
    indices = draw_indices(draw, 1, draw.shape(draw.ranks[1], most=130), len(weight), negative=wrap)
    results = [exactly(weight[indices])] if in_range(indices, len(weight), negative=wrap) else None
    return Case([weight, indices], results, {"wrap_negative": wrap})


@reference("embedding_renorm")
def embedding_renorm(name: str, draw: Draw) -> Case:
    weight = draw.tame(0, draw.shape(2, empty=False, most=5000)).copy()
    indices = draw_indices(draw, 1, draw.shape(draw.ranks[1], most=70), len(weight))
    max_norm = -1 if draw.mistake() else draw.pick(0, 0.3, 1.1, 5.3)
    norm_type = 0 if draw.mistake() else draw.pick(2, 2, 1, 3, 0.5, math.inf)
    options = {"max_norm": max_norm, "norm_type": norm_type}
    if max_norm < 0 or norm_type <= 0 or not in_range(indices, len(weight)):
        return Case([weight, indices], None, options)
    # PyTorch would scale a row twice if it were listed from both ends; weft does so once.
    rows = torch.from_numpy(np.asarray(indices.astype("int64") % len(weight)).ravel())
    values = torch.embedding_renorm_(to_torch(weight), rows, max_norm, norm_type).numpy()
    return Case([weight, indices], [summed(values, draw.dtypes[0], abs(values))], options)

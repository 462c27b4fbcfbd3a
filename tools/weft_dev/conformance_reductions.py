"""References for reductions, scans and normalisations.

Whatever selects an element is exact. Whatever adds floats has the tolerance of `summed` against float64.
"""

import math

import numpy as np
import torch
import torch.nn.functional as F

from weft_dev.conformance_cases import (
    Array,
    Case,
    Draw,
    Option,
    Result,
    dotted,
    floating,
    is_float,
    promote,
    reference,
    summed,
    to_torch,
    wide,
)


def draw_axes(draw: Draw) -> tuple[tuple[int, ...] | None, dict[str, Option]]:
    """The axes that the tags ask for, or None if they are invalid, and the option that names them."""
    rank = draw.ranks[0]
    counts = [count for count, tag in enumerate(["no_axes", "axis", "two_axes"]) if tag in draw.tags]
    if not counts:
        return ((rank - 1,) if "last_axis" in draw.tags else tuple(range(rank))), {}
    axes = draw.axes(rank, counts[0])
    if axes and draw.mistake():
        axes[-1] = draw.pick(rank, -rank - 1, *axes[:-1])
        return None, {"axes": axes}
    return tuple(axes), {"axes": axes}


def sum_type(dtype: str) -> str:
    """Unsigned types add up in uint64, as in NumPy; PyTorch takes int64."""
    return dtype if is_float(dtype) else "uint64" if dtype.startswith("uint") else "int64"


def count_along(x: Array, axes: tuple[int, ...]) -> int:
    return math.prod(x.shape[axis] for axis in axes)


@reference("sum", "mean", "prod", "var", "stddev", "logsumexp")
def accumulate(name: str, draw: Draw) -> Case:
    dtype, shape, keep = draw.dtypes[0], draw.shape(draw.ranks[0], most=200_000), "keepdims" in draw.tags
    x = draw.any_values(0, shape) if name in ("sum", "prod") and not is_float(dtype) else draw.tame(0, shape)
    axes, options = draw_axes(draw)
    options["correction"] = correction = draw.integer(0, 2) if "correction" in draw.tags else 0
    if axes is None:
        return Case([x], None, options)
    # NumPy keeps a running sum along outer axes, which in float64 is less accurate than what it checks.
    count, real = count_along(x, axes), wide(x).astype(np.longdouble)
    if name == "sum":
        terms = real if is_float(dtype) else wide(x)
        result = summed(terms.sum(axes, keepdims=keep), sum_type(dtype), abs(real).sum(axes, keepdims=keep))
    elif name == "mean":
        result = summed(real.mean(axes, keepdims=keep), floating(dtype), abs(real).mean(axes, keepdims=keep))
    elif name == "prod":
        # Factors near ±1, so that no order of multiplying overflows, and odd integers, so that some bits stay.
        if is_float(dtype):
            x = np.where(np.isfinite(real), np.sign(real) * (1 + np.tanh(real) / (count + 1)), real)
            x = x.astype("float64").astype(dtype)
        elif dtype != "bool" and draw.chance(0.8):
            x = np.asarray(x | 1)
        values = wide(x).prod(axes, keepdims=keep)
        result = summed(values, sum_type(dtype), abs(values), epsilons=1 + count / 2)
    elif name == "logsumexp":
        values = np.logaddexp.reduce(real, axes, keepdims=keep)
        result = summed(values, floating(dtype), abs(values) + 1)
    else:
        if dtype in ("float32", "float64") and draw.chance(0.2):
            x = np.asarray(x + 1000)  # The mean of squares less the squared mean would fail here.
            real = x.astype(np.longdouble)
        variance = real.var(axes, ddof=correction, keepdims=keep)
        values = variance if name == "var" else np.sqrt(variance)
        # The mean is rounded, which moves each deviation by an epsilon of the values.
        size = abs(real).mean(axes, keepdims=keep)
        result = summed(values, floating(dtype), values + size * (np.sqrt(variance) if name == "var" else 1) / 4)
    result.values = np.asarray(result.values, "float64" if is_float(result.dtype) else None)
    return Case([x], [result], options)


@reference("max", "min", "argmax", "argmin", "any", "all")
def select(name: str, draw: Draw) -> Case:
    dtype, shape = draw.dtypes[0], draw.shape(draw.ranks[0], most=200_000)
    x = draw.pick(draw.any_values, draw.tame)(0, shape)
    axes, options = draw_axes(draw)
    initial = {"initial": draw.integer(0, 3)} if "initial" in draw.tags else {}
    if axes is None or (name not in ("any", "all") and not initial and count_along(x, axes) == 0):
        return Case([x], None, options | initial)
    axis = (axes[0] if "axis" in draw.tags else None) if name.startswith("arg") else axes
    values = getattr(np, name)(wide(x), axis, keepdims="keepdims" in draw.tags, **initial)
    dtype = "int64" if name.startswith("arg") else "bool" if name in ("any", "all") else dtype
    return Case([x], [Result(np.asarray(values), dtype)], options | initial)


@reference("softmax", "log_softmax")
def softmax(name: str, draw: Draw) -> Case:
    x = draw.tame(0, draw.shape(draw.ranks[0]))
    if draw.chance(0.2):
        x = np.where(draw.rng.random(x.shape) < 0.4, -math.inf, x).astype(x.dtype)
    axes, options = draw_axes(draw)
    if axes is None:
        return Case([x], None, options)
    last = list(range(-len(axes), 0))
    moved = to_torch(x).movedim(axes, last)
    logs = F.log_softmax(moved.flatten(last[0]), -1).reshape(moved.shape).movedim(last, axes).numpy()
    if name == "log_softmax":
        return Case([x], [summed(logs, draw.dtypes[0], 1 + abs(logs))], options)
    # Rounding x - max costs the exponential as many epsilons as that difference is large.
    return Case([x], [summed(np.exp(logs), draw.dtypes[0], np.exp(logs) * (1 + abs(logs) / 8))], options)


@reference("cumsum")
def cumsum(name: str, draw: Draw) -> Case:
    dtype, rank = draw.dtypes[0], draw.ranks[0]
    x = (draw.tame if is_float(dtype) else draw.any_values)(0, draw.shape(rank))
    if draw.mistake():
        return Case([x], None, {"axis": rank})
    axis = draw.axis(rank)
    values = np.cumsum(wide(x), axis, np.longdouble).astype("float64") if is_float(dtype) else wide(x).cumsum(axis)
    # As in PyTorch, float64 is a running sum, and the narrower floats must do better than one.
    magnitude, depth = abs(wide(x)).cumsum(axis, "float64"), x.shape[axis]
    result = (
        dotted(values, dtype, magnitude, depth) if dtype == "float64" else summed(values, sum_type(dtype), magnitude)
    )
    return Case([x], [result], {"axis": axis})


@reference("topk")
def topk(name: str, draw: Draw) -> Case:
    x = draw.pick(draw.any_values, draw.tame)(0, draw.shape(draw.ranks[0]))
    axis, largest = draw.axis(x.ndim), draw.chance()
    k = draw.integer(0, draw.pick(x.shape[axis], min(x.shape[axis], 5)))
    if draw.mistake():
        return Case([x], None, {"k": draw.pick(-1, x.shape[axis] + 1), "axis": axis, "largest": largest})
    # PyTorch's topk leaves the order of ties open. weft's is that of a stable sort.
    indices = torch.from_numpy(wide(x)).sort(dim=axis, descending=largest, stable=True).indices.narrow(axis, 0, k)
    results = [Result(np.take_along_axis(x, indices.numpy(), axis), draw.dtypes[0]), Result(indices.numpy(), "int64")]
    return Case([x], results, {"k": k, "axis": axis, "largest": largest})


@reference("allclose")
def allclose(name: str, draw: Draw) -> Case:
    b = draw.tame(1, draw.shape(draw.ranks[0]))
    a = wide(b)
    if a.size:
        a.flat[draw.integer(0, a.size - 1)] += draw.pick(0, 2**-12, 1, 9)
    a = a.astype(draw.dtypes[0])
    rtol, atol, equal_nan = draw.pick(0, 1e-5, 1e-2), draw.pick(0, 1e-8, 1e-3, 2), draw.chance()
    values = np.asarray(np.allclose(a.astype("float64"), b.astype("float64"), rtol, atol, equal_nan))
    return Case([a, b], [Result(values, "bool")], {"rtol": rtol, "atol": atol, "equal_nan": equal_nan})


def scale_and_shift(draw: Draw, first: int, shape: list[int]) -> tuple[list[Array], Array, Array]:
    """The entry's remaining operands, and the gamma and beta that they stand for."""
    given = [draw.tame(at, shape, finite=True) for at in range(first, len(draw.dtypes))]
    named = dict(zip(["beta"] if "no_gamma" in draw.tags else ["gamma", "beta"], map(wide, given), strict=False))
    return given, named.get("gamma", np.ones(shape)), named.get("beta", np.zeros(shape))


def normalised(draw: Draw, values: torch.Tensor, size: Array, gamma: Array, beta: Array) -> Result:
    """`size` is that of x and its mean, in standard deviations."""
    return summed(values.numpy(), promote(*draw.dtypes), size * abs(gamma) + abs(beta), epsilons=4)


@reference("batch_norm")
def batch_norm(name: str, draw: Draw) -> Case:
    x = draw.tame(0, draw.shape(draw.ranks[0]))
    channels, eps = x.shape[1], draw.pick(1e-5, 1e-3, 0.5)
    mean = draw.tame(1, [channels], finite=True)
    variance = abs(draw.tame(2, [channels], finite=True))
    given, gamma, beta = scale_and_shift(draw, 3, [channels])
    order = [0, *range(2, x.ndim), 1] if "channels_last" in draw.tags else list(range(x.ndim))
    if draw.mistake():
        return Case([x.transpose(order), draw.tame(1, [channels + 1]), variance, *given], None, {"eps": eps})
    if draw.mistake():
        return Case([x.transpose(order), mean, variance, *given], None, {"eps": -1})
    m, v, g, b = (wide(p).reshape([channels] + [1] * (x.ndim - 2)) for p in (mean, variance, gamma, beta))
    y = F.batch_norm(*map(to_torch, (x, mean, variance, gamma, beta)), eps=eps) if x.size else to_torch(x)
    result = normalised(draw, y, (abs(wide(x)) + abs(m)) / np.sqrt(v + eps), g, b)
    result.values, result.slack = result.values.transpose(order), np.transpose(result.slack, order)
    return Case([x.transpose(order), mean, variance, *given], [result], {"eps": eps})


@reference("layer_norm", "layer_norm_statistics", "rms_norm")
def layer_norm(name: str, draw: Draw) -> Case:
    x = draw.tame(0, draw.shape(draw.ranks[0]))
    axes = (-2, -1) if "two_axes" in draw.tags else (-1,)
    tail, eps = list(x.shape[axes[0] :]), draw.pick(1e-5, 1e-12, 0.1)
    given, gamma, beta = scale_and_shift(draw, 1, tail)
    if 0 in tail or draw.mistake():  # PyTorch accepts a 0 there; weft does not.
        return Case([x, *given], None, {"shape": tail if 0 in tail else [*tail[:-1], tail[-1] + 1], "eps": eps})
    options: dict[str, Option] = {"shape": tail, "eps": eps}
    real, dtype = wide(x), draw.dtypes[0]
    if name == "rms_norm":
        y = F.rms_norm(to_torch(x), tail, to_torch(gamma), eps)
        return Case([x, *given], [summed(y.numpy(), promote(*draw.dtypes), abs(y.numpy()))], options)
    size, rstd = abs(real).mean(axes, keepdims=True), 1 / np.sqrt(real.var(axes, keepdims=True) + eps)
    if name == "layer_norm_statistics":
        # PyTorch's mean of a row with an infinity is NaN or infinite, depending on where in the row that is.
        x = np.where(np.isinf(x), math.nan, x)
        mean = torch.native_layer_norm(to_torch(x), tail, None, None, eps)[1].numpy()
        return Case([x], [summed(mean, dtype, size), summed(rstd, dtype, rstd * (1 + size * rstd / 4))], options)
    y = F.layer_norm(to_torch(x), tail, to_torch(gamma), to_torch(beta), eps)
    return Case([x, *given], [normalised(draw, y, (abs(real) + size) * rstd, gamma, beta)], options)


@reference("group_norm")
def group_norm(name: str, draw: Draw) -> Case:
    groups, eps = draw.integer(1, 4), draw.pick(1e-5, 0.1)
    shape = [draw.integer(1, 3), groups * draw.pick(1, 2, 5), *draw.shape(draw.ranks[0] - 2, empty=False, most=5000)]
    x = draw.tame(0, shape)
    given, gamma, beta = scale_and_shift(draw, 1, shape[1:2])
    if draw.mistake():
        return Case([x, *given], None, {"groups": draw.pick(0, shape[1] + 1), "eps": eps})
    grouped = wide(x).reshape(shape[0], groups, -1)
    size = (abs(grouped) + abs(grouped).mean(2, keepdims=True)) / np.sqrt(grouped.var(2, keepdims=True) + eps)
    y = torch.group_norm(to_torch(x), groups, to_torch(gamma), to_torch(beta), eps)
    per_channel = [-1] + [1] * (x.ndim - 2)
    result = normalised(draw, y, size.reshape(shape), gamma.reshape(per_channel), beta.reshape(per_channel))
    return Case([x, *given], [result], {"groups": groups, "eps": eps})

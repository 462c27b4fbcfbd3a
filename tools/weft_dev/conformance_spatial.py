"""References for convolution, pooling and resizing. Whatever does not add floats is exact."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import torch
import torch.nn.functional as F

from weft_dev.conformance_cases import (
    Array,
    Case,
    Draw,
    Option,
    Result,
    Shape,
    dotted,
    is_float,
    promote,
    reference,
    summed,
    to_torch,
    wide,
)

VALID, SAME_UPPER, SAME_LOWER = 1, 2, 3  # weft::AutoPad


def in_format(draw: Draw, case: Case) -> Case:
    """The references are channels-first. This moves the channels of the input and the result if the entry asks."""
    if "channels_last" in draw.tags:
        case.operands = [np.moveaxis(case.operands[0], 1, -1), *case.operands[1:]]
        for result in case.results or []:
            result.slack = np.moveaxis(np.broadcast_to(result.slack, result.values.shape), 1, -1)
            result.values = np.moveaxis(result.values, 1, -1)
    return case


def draw_image(draw: Draw, channels: int) -> Array:
    axes = draw.ranks[0] - 2
    longest = [300, 40, 9][axes - 1] if draw.chance(0.3) else [20, 12, 6][axes - 1]
    batch = 0 if draw.chance(0.03) else draw.pick(1, 1, 2, 3)
    return draw.tame(0, [batch, channels, *draw.integers(draw.pick(1, 4), longest, axes)])


@dataclass
class Window:
    taps: Shape
    stride: Shape
    dilation: Shape
    before: Shape
    after: Shape
    auto_pad: int = 0

    @staticmethod
    def draw(draw: Draw, extents: Shape, *, automatic: bool = True) -> "Window":
        axes = len(extents)

        def per_axis(*choices: int) -> Shape:
            return [draw.pick(*choices)] * axes if draw.chance(0.7) else [draw.pick(*choices) for _ in extents]

        taps, stride, dilation = per_axis(1, 2, 3, 3, 3, 5), per_axis(1, 1, 2, 2, 3), per_axis(1, 1, 1, 1, 2)
        before = [min(pad, count - 1) for pad, count in zip(per_axis(0, 1, 1, 2), taps, strict=True)]
        window = Window(taps, stride, dilation, before, before if draw.chance(0.8) else draw.integers(0, 2, axes))
        if automatic and draw.chance(0.2):
            window.auto_pad = draw.pick(VALID, SAME_UPPER, SAME_LOWER)
            total = np.maximum(0, (-(-np.array(extents) // stride) - 1) * stride + window.spans - extents)
            total *= window.auto_pad != VALID
            window.before = ((total + (window.auto_pad == SAME_LOWER)) // 2).tolist()
            window.after = (total - window.before).tolist()
        return window

    @property
    def spans(self) -> Array:
        return (np.array(self.taps) - 1) * self.dilation + 1

    def outputs(self, extents: Shape, ceil_mode: bool = False) -> Array:
        room = np.array(extents) + self.before + self.after - self.spans
        last = -(-room // self.stride) if ceil_mode else room // self.stride
        return last + 1 - (ceil_mode & (last * self.stride >= np.array(extents) + self.before))

    def options(self) -> dict[str, Option]:
        padding = [] if self.auto_pad else self.before if self.before == self.after else self.before + self.after
        return {"stride": self.stride, "dilation": self.dilation, "padding": padding, "auto_pad": self.auto_pad}

    def pad(self, x: Array, value: float = 0) -> Array:
        return np.pad(x, [(0, 0), (0, 0), *zip(self.before, self.after, strict=True)], constant_values=value)

    def gather(self, padded: Array, outputs: Array, overhang: float) -> Array:
        """Each tap's elements, along a new first axis."""
        padded = np.pad(padded, [(0, 0), (0, 0), *((0, step) for step in self.stride)], constant_values=overhang)
        starts = (np.array(tap) * self.dilation for tap in itertools.product(*map(range, self.taps)))
        ranges = (map(slice, start, start + (outputs - 1) * self.stride + 1, self.stride) for start in starts)
        return np.stack([padded[(..., *taken)] for taken in ranges])


def draw_channels(draw: Draw) -> tuple[int, int, int]:
    """Groups, and the input and output channels of each."""
    if draw.chance(0.2):
        return draw.pick(3, 16, 35), 1, draw.pick(1, 1, 2)
    return draw.pick(1, 1, 1, 2, 3), draw.pick(1, 3, 4, 16, 19), draw.pick(1, 5, 16, 33, 70)


def draw_parameters(draw: Draw, weights: Shape, filters: int) -> list[Array]:
    return [draw.tame(at, shape, finite=True) for at, shape in [(1, weights), (2, [filters])][: len(draw.dtypes) - 1]]


@reference("conv")
def conv(name: str, draw: Draw) -> Case:
    winograd = "constant" in draw.tags and draw.chance()
    groups, inputs, outputs = (1, draw.pick(16, 40, 64), draw.pick(16, 48, 70)) if winograd else draw_channels(draw)
    x = draw_image(draw, groups * inputs)
    extents = list(x.shape[2:])
    window = Window([3, 3], [1, 1], [1, 1], [1, 1], [1, 1]) if winograd else Window.draw(draw, extents)
    mismatch = int(draw.mistake())
    parameters = draw_parameters(draw, [groups * outputs, inputs + mismatch, *window.taps], groups * outputs)
    options = window.options() | {"groups": groups}
    if mismatch or window.outputs(extents).min() < 1:
        return in_format(draw, Case([x, *parameters], None, options))
    function = getattr(F, f"conv{len(extents)}d")
    tensors = [to_torch(operand) for operand in (window.pad(wide(x)), *parameters)]
    y, magnitude = (
        function(*given, stride=window.stride, dilation=window.dilation, groups=groups).numpy()
        for given in (tensors, [tensor.abs() for tensor in tensors])
    )
    dtype = promote(*draw.dtypes)
    result = dotted(y if is_float(dtype) else y.astype("int64"), dtype, magnitude, inputs * math.prod(window.taps))
    may_transform = groups == 1 and window.dilation[0] == 1 and window.taps[0] > window.stride[0]
    if "constant" in draw.tags and may_transform:  # Winograd's method promises this much.
        result.slack = result.slack + 2e-5 * abs(y[np.isfinite(y)]).max(initial=0)
    return in_format(draw, Case([x, *parameters], [result], options))


@reference("conv_transpose")
def conv_transpose(name: str, draw: Draw) -> Case:
    groups, inputs, outputs = draw_channels(draw)
    outputs = min(outputs, 33)
    x = draw_image(draw, groups * inputs)
    extents = list(x.shape[2:])
    window = Window.draw(draw, extents, automatic=False)
    extra = [draw.integer(0, max(pair) - 1) for pair in zip(window.stride, window.dilation, strict=True)]
    mismatch = int(draw.mistake())
    parameters = draw_parameters(draw, [groups * inputs + mismatch, outputs, *window.taps], groups * outputs)
    options: dict[str, Option] = {"stride": window.stride, "padding": window.before, "dilation": window.dilation}
    options |= {"output_padding": extra, "groups": groups}
    sizes = (np.array(extents) - 1) * window.stride + window.spans - 2 * np.array(window.before) + extra
    if mismatch or sizes.min() < 1:
        return in_format(draw, Case([x, *parameters], None, options))
    function = getattr(F, f"conv_transpose{len(extents)}d")
    tensors = [to_torch(operand) for operand in (x, *parameters)]
    y, magnitude = (function(*given, **options).numpy() for given in (tensors, map(torch.abs, tensors)))
    dtype = promote(*draw.dtypes)
    result = dotted(y if is_float(dtype) else y.astype("int64"), dtype, magnitude, inputs * math.prod(window.taps))
    return in_format(draw, Case([x, *parameters], [result], options))


@reference("max_pool", "sum_pool", "avg_pool")
def pool(name: str, draw: Draw) -> Case:
    """Written out in NumPy, because PyTorch has no uneven padding, integers or dilated average. Where it has the
    case, the two must agree."""
    x, dtype = draw_image(draw, draw.pick(1, 3, 13, 16, 35)), draw.dtypes[0]
    extents, real = list(x.shape[2:]), x.astype("float64")
    window = Window.draw(draw, extents)
    ceil_mode, include_pad = not window.auto_pad and draw.chance(0.3), draw.chance()
    options = window.options()
    options.update(window=window.taps, ceil_mode=ceil_mode, count_include_pad=include_pad)
    outputs = window.outputs(extents, ceil_mode)
    if outputs.min() < 1 or (np.maximum(window.before, window.after) >= window.spans).any():
        return in_format(draw, Case([x], None, options))
    if name == "max_pool":
        lowest = -math.inf if is_float(dtype) else np.iinfo(dtype).min
        result = Result(window.gather(window.pad(real, lowest), outputs, lowest).max(0), dtype)
    else:
        terms = window.gather(window.pad(real), outputs, 0)
        counted = window.gather(window.pad(np.ones([1, 1, *extents]), include_pad), outputs, 0).sum(0)
        divisor = np.maximum(counted, 1) if name == "avg_pool" else 1
        result = summed(terms.sum(0) / divisor, dtype, abs(terms).sum(0) / divisor)
    usual = window.before == window.after and max(window.dilation) == 1 and (window.spans <= extents).all()
    if name != "sum_pool" and usual and x.size and (2 * np.array(window.before) <= window.taps).all():
        extra = {"count_include_pad": include_pad} if name == "avg_pool" else {}
        function = getattr(F, f"{name}{len(extents)}d")
        theirs = function(to_torch(x), window.taps, window.stride, window.before, ceil_mode=ceil_mode, **extra)
        np.testing.assert_allclose(result.values, theirs.numpy(), atol=1e-12)
    if not is_float(dtype):
        result.values = result.values.astype("int64")
    return in_format(draw, Case([x], [result], options))


@reference("adaptive_avg_pool")
def adaptive_avg_pool(name: str, draw: Draw) -> Case:
    x = draw_image(draw, draw.pick(1, 3, 16, 35))
    size = [1] * (x.ndim - 2) if draw.chance(0.25) else draw.integers(1, 9, x.ndim - 2)
    if draw.mistake():
        return in_format(draw, Case([x], None, {"size": [-1, *size[1:]]}))
    function = getattr(F, f"adaptive_avg_pool{len(size)}d")
    y, magnitude = (function(given, size).numpy() for given in (to_torch(x), to_torch(x).abs()))
    return in_format(draw, Case([x], [summed(y, draw.dtypes[0], magnitude)], {"size": size}))


@reference("upsample_bilinear", "upsample_nearest")
def upsample(name: str, draw: Draw) -> Case:
    x = draw_image(draw, draw.pick(1, 3, 16, 19))
    extents, bilinear = x.shape[2:], name == "upsample_bilinear"
    if bilinear:  # PyTorch spreads NaN through taps of weight 0 on some of its paths only.
        x = draw.tame(0, list(x.shape), finite=True)
    scale = [draw.pick(0.5, 0.75, 1, 1.0625, 1.5, 2, 2, 3) for _ in extents] if draw.chance() else []
    size = [math.floor(n * s) for n, s in zip(extents, scale, strict=False)] or draw.integers(1, 50, len(extents))
    align, exact_scale = bilinear and draw.chance(0.3), bilinear and draw.chance(0.3)
    options: dict[str, Option] = {"align_corners": align, "exact_scale": exact_scale, "scale": scale}
    both_or_neither = draw.mistake()
    options["size"] = size if bool(scale) == both_or_neither else []
    if both_or_neither or min(size) < 1:
        return in_format(draw, Case([x], None, options))
    if not bilinear:  # PyTorch finds the sources in float32, and is off by one where that rounds; weft is exact.
        y = x
        for axis, (extent, count) in enumerate(zip(extents, size, strict=True)):
            ratio = 1 / Fraction(scale[axis]) if scale else Fraction(extent, count)
            y = y.take([math.floor(at * ratio) for at in range(count)], axis + 2)
        return in_format(draw, Case([x], [Result(y, draw.dtypes[0])], options))
    y = wide(x)
    for axis, (extent, count) in enumerate(zip(extents, size, strict=True)):
        y = blend(y, axis + 2, count, scale[axis] if scale and (exact_scale or count != extent) else None, align)
    if not exact_scale and not any(n == m and s != 1 for n, m, s in zip(extents, size, scale, strict=False)):
        arguments = {"scale_factor": tuple(map(float, scale))} if scale else {"size": size}
        y = F.interpolate(to_torch(x), mode="bilinear", align_corners=align, **arguments).numpy()
    # In float64 the rounding of the reference's own source positions shows.
    epsilons = 4 + (2 * max(extents) if draw.dtypes[0] == "float64" else 0)
    return in_format(draw, Case([x], [summed(y, draw.dtypes[0], abs(wide(x)).max(initial=0), epsilons)], options))


def blend(x: Array, axis: int, count: int, scale: float | None, align: bool) -> Array:
    """Linear resampling, for a scale that leaves the extent as it is: weft lets `exact_scale` decide what that does."""
    extent, at = x.shape[axis], np.arange(count)
    if align:
        source = at * (extent - 1) / max(count - 1, 1)
    else:
        source = np.maximum(0, (at + 0.5) / (scale or count / extent) - 0.5)
    low = source.astype(int)
    fraction = (source - low).reshape([-1] + [1] * (x.ndim - 1 - axis))
    return x.take(low, axis) * (1 - fraction) + x.take(np.minimum(low + 1, extent - 1), axis) * fraction

"""References for trees of several operators."""

import numpy as np

from weft_dev.conformance_cases import Case, Draw, dotted, exactly, reference, summed, wide
from weft_dev.conformance_elementwise import draw_operands
from weft_dev.conformance_products import draw_extent


@reference("polynomial")
def polynomial(name: str, draw: Draw) -> Case:
    """Each step rounds to the element type, so nothing may be fused or kept wider."""
    x, y = draw_operands(draw)
    return Case([x, y], [exactly((x * y + x) * y - x)])


@reference("invariant", "centred", "distance")
def broadcast_formula(name: str, draw: Draw) -> Case:
    shape, axis = draw.shape(draw.ranks[0]), draw.axis(draw.ranks[0])
    operands = [draw.tame(at, draw.part_of(shape, rank)) for at, rank in enumerate(draw.ranks)]
    x, y = wide(operands[0]), wide(operands[-1])
    if name == "invariant":
        values, magnitude = x + np.exp(y), abs(x) + np.exp(y)
    elif name == "centred":
        values, magnitude = x - x.mean(axis, keepdims=True), abs(x).mean(axis, keepdims=True)
    else:
        values = magnitude = abs(x - y).sum(axis)
    return Case(operands, [summed(values, draw.dtypes[0], magnitude)], {"axis": axis})


@reference("linear")
def linear(name: str, draw: Draw) -> Case:
    large = draw.chance(0.2)
    rows, depth, cols = (draw_extent(draw, large) for _ in range(3))
    shapes = [[rows, depth], [depth, cols], draw.part_of([rows, cols], draw.ranks[2])]
    operands = [draw.tame(at, shape) for at, shape in enumerate(shapes)]
    x, y, z = map(wide, operands)
    if "gated" in draw.tags:
        return Case(operands, [dotted(abs(x @ y) * z, draw.dtypes[0], abs(x) @ abs(y) * abs(z), depth)])
    return Case(operands, [dotted(np.maximum(x @ y + z, 0), draw.dtypes[0], abs(x) @ abs(y) + abs(z), depth)])

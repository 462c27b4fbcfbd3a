"""Seeded ONNX models for the options and older opsets that the node tests leave out. ONNX Runtime gives the results."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list[np.ndarray]
    outputs: list[np.ndarray]
    rtol: float = 1e-3
    atol: float = 1e-5


Input: TypeAlias = np.ndarray | None
Normal = Callable[..., np.ndarray]


def node(op: str, opset: int, inputs: Sequence[Input], outputs: int = 1, **attributes: object) -> Case:
    """A model of one node, whose first input is the model's and whose others are initializers."""
    names = [f"in{place}" if x is not None else "" for place, x in enumerate(inputs)]
    results = [f"out{place}" for place in range(outputs)]
    first = inputs[0]
    assert first is not None
    graph = helper.make_graph(
        [helper.make_node(op, names, results, None, None, None, None, **attributes)],
        op,
        [helper.make_tensor_value_info("in0", helper.np_dtype_to_tensor_dtype(first.dtype), first.shape)],
        [onnx.ValueInfoProto(name=name) for name in results],
        [numpy_helper.from_array(x, name) for name, x in zip(names[1:], inputs[1:], strict=True) if x is not None],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    expected = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"in0": first})
    shapes = [None if x is None else x.shape for x in inputs]
    return Case(f"{op}-{opset} {shapes} {attributes}", model, [first], expected)


def ints(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def floats(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def recurrent(normal: Normal) -> Iterator[Case]:
    steps, batch, width, hidden = 5, 3, 4, 6
    cells: list[tuple[str, int, dict[str, object]]] = [
        ("RNN", 1, {}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("LSTM", 4, {}),
        ("LSTM", 4, {"input_forget": 1}),
        ("LSTM", 4, {"clip": 0.7}),
        ("GRU", 3, {"clip": 0.7}),
    ]
    for (op, gates, options), direction in itertools.product(cells, ("forward", "reverse", "bidirectional")):
        count = 2 if direction == "bidirectional" else 1
        inputs = [
            normal(steps, batch, width),
            normal(count, gates * hidden, width),
            normal(count, gates * hidden, hidden),
        ]
        rest = [normal(count, 2 * gates * hidden), np.array([5, 2, 3], np.int32), normal(count, batch, hidden)]
        rest += [normal(count, batch, hidden), normal(count, 3 * hidden)] if op == "LSTM" else []
        for given in (inputs, inputs + rest):
            yield node(op, 14, given, 3 if op == "LSTM" else 2, hidden_size=hidden, direction=direction, **options)
    inputs = [normal(steps, batch, width), normal(1, 4 * hidden, width), normal(1, 4 * hidden, hidden)]
    activations = ["HardSigmoid", "Softsign", "LeakyRelu"]
    yield node(
        "LSTM",
        14,
        inputs,
        3,
        hidden_size=hidden,
        activations=activations,
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
    )


def resizing(normal: Normal) -> Iterator[Case]:
    image = normal(2, 3, 6, 10)
    targets: list[list[Input]] = [[floats(1, 1, 2, 2)], [floats(1, 1, 0.5, 1.5)], [None, ints(2, 3, 13, 7)]]
    coordinates = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric")
    for mode, target, transform in itertools.product(("nearest", "linear", "cubic"), targets, coordinates):
        yield node("Resize", 19, [image, None, *target], mode=mode, coordinate_transformation_mode=transform)
    for rounding in ("floor", "ceil", "round_prefer_ceil"):
        yield node(
            "Resize",
            11,
            [image, floats(), floats(1, 1, 2, 4)],
            nearest_mode=rounding,
            coordinate_transformation_mode="asymmetric",
        )
    yield node("Resize", 13, [image, None, floats(1, 1, 1, 0.7)], mode="linear")
    for mode, scale in itertools.product(("nearest", "linear", "cubic"), (0.6, 1.5)):
        odd: list[Input] = [normal(1, 2, 7, 9), None, floats(1, 1, scale, scale)]
        yield node("Resize", 13, odd, mode=mode, coordinate_transformation_mode="align_corners")
    for scale in (0.6, 0.8, 1.1, 1.2):
        wide: list[Input] = [normal(1, 1, 2, 40), None, floats(1, 1, 1, scale)]
        yield node("Resize", 13, wide, nearest_mode="floor", coordinate_transformation_mode="asymmetric")
    yield node("Resize", 13, [normal(1, 5, 4, 3), None, floats(1, 2, 2, 1)], mode="linear")
    yield node(
        "Resize", 18, [normal(1, 2, 40, 9), None, None, ints(1, 2, 7, 4)], mode="linear", antialias=1, exclude_outside=1
    )
    for mode in ("nearest", "linear"):
        yield node("Resize", 10, [image, floats(1, 1, 0.75, 2.5)], mode=mode)
        yield node("Upsample", 7, [image], mode=mode, scales=[1.0, 1.0, 2.0, 3.0])


def products(normal: Normal) -> Iterator[Case]:
    equations: dict[str, list[tuple[int, ...]]] = {
        "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "bhwc,hkc->bhwk": [(2, 3, 4, 5), (3, 6, 5)],
        "ij,jk,kl": [(2, 3), (3, 4), (4, 5)],
        "i,j->ji": [(3,), (4,)],
        "...ij,...jk->...ik": [(2, 1, 3, 4), (1, 5, 4, 2)],
        "iji->j": [(3, 4, 3)],
        "ab,cd->a": [(2, 3), (4, 5)],
        "ba": [(2, 3)],
    }
    for equation, shapes in equations.items():
        yield node("Einsum", 12, [normal(*shape) for shape in shapes], equation=equation)
    for a, b in [((4,), (4, 3)), ((2, 3, 4), (4,)), ((2, 0), (0, 3))]:
        yield node("MatMul", 13, [normal(*a), normal(*b)])
    x, w, bias = normal(2, 4, 5, 6), normal(4, 3, 3, 4), normal(6)
    for auto_pad in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        yield node("ConvTranspose", 11, [x, w, bias], group=2, strides=[2, 3], auto_pad=auto_pad)
    yield node("ConvTranspose", 11, [x, w, bias], group=2, strides=[2, 2], output_shape=[10, 11])
    yield node("ConvTranspose", 11, [x, w, bias], group=2, strides=[3, 5], output_shape=[17, 32])
    yield node("Conv", 11, [x, normal(6, 2, 2, 3), bias], group=2, strides=[2, 1], auto_pad="SAME_LOWER")
    yield node("MaxPool", 12, [x], 2, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 1], ceil_mode=1)
    yield node("LRN", 13, [normal(2, 7, 3, 3)], size=3, alpha=0.5)
    yield node("GlobalLpPool", 2, [x], p=3)


def quantized(random: np.random.Generator) -> Iterator[Case]:
    x, w = random.integers(0, 256, (2, 4, 6, 5), np.uint8), random.integers(-60, 60, (3, 4, 3, 3), np.int8)
    scale, zero, signed_zero = np.array(0.25, np.float32), np.array(120, np.uint8), np.array(0, np.int8)
    bias = random.integers(-999, 999, 3, np.int32)
    filters = [w, floats(2**-7, 2**-8, 2**-9), np.zeros(3, np.int8)]
    yield node("QLinearConv", 10, [x, scale, zero, *filters, scale, zero, bias], pads=[1, 1, 1, 1])
    b = random.integers(-60, 60, (5, 3), np.int8)
    yield node("QLinearMatMul", 10, [x, scale, zero, b, *filters[1:], scale, zero])
    yield node("MatMulInteger", 10, [x, b, zero, signed_zero])
    yield node("DequantizeLinear", 13, [bias, floats(1, 2, 3)], axis=0)
    yield node("DequantizeLinear", 13, [x, floats(0.5), np.array([3], np.uint8)])


def movement(normal: Normal) -> Iterator[Case]:
    x = normal(3, 4, 5)
    yield node("Slice", 9, [x], starts=[1, -3], ends=[99, -1], axes=[0, 2])
    yield node("Slice", 13, [x, ints(-1), ints(-(2**63)), ints(1), ints(-2)])
    yield node("Slice", 13, [x, ints(-9, -2), ints(-20, -20), None, ints(-1, -2)])
    for pads in (ints(-1, 2), ints(2, -1)):
        yield node("Pad", 19, [x, pads, None, ints(-1)], mode="wrap")
    yield node("BatchNormalization", 15, [normal(3), floats(2), floats(1), floats(-1), floats(4)])
    yield node("Pad", 2, [x], pads=[0, 1, 2, 1, 0, -1], value=1.5)
    yield node("Pad", 19, [x, ints(3, 2), None, ints(-1)], mode="wrap")
    yield node("Split", 11, [x], 2, axis=-1, split=[2, 3])
    yield node("Squeeze", 11, [normal(1, 3, 1)], axes=[-1])
    yield node("Unsqueeze", 11, [x], axes=[-1, 0])
    yield node("Clip", 6, [x], min=-0.5)
    yield node("TopK", 1, [x], 2, k=2, axis=1)
    yield node("Reshape", 13, [x, ints(0, -1, 2)])
    yield node("Flatten", 13, [normal(0, 3, 0)], axis=2)
    for op in ("Softmax", "LogSoftmax", "Hardmax"):
        yield node(op, 11, [x], axis=1)
    for op in ("ReduceMean", "ReduceL2", "ReduceMax", "ReduceSumSquare"):
        yield node(op, 11, [(x * 20).astype(np.int32)], axes=[-1, 0], keepdims=0)
    yield node("GatherElements", 13, [x, ints(0, -1, 3, 2).reshape(2, 2, 1)], axis=1)
    yield node("GatherND", 13, [x, ints(0, -1, 3, 2, 1, 1).reshape(3, 1, 2)], batch_dims=1)
    for reduction in ("none", "add", "mul", "max", "min"):
        rows = ints(0, -1, 2, 1, 0, 3 if reduction != "none" else 2).reshape(3, 2)
        yield node("ScatterND", 18, [x, rows, normal(3, 5)], reduction=reduction)
    yield node("LayerNormalization", 17, [x, normal(5), normal(4, 1)], axis=1)
    yield node("NonZero", 13, [np.maximum(x, 0)])
    yield node("NonZero", 13, [np.zeros((2, 3), np.float32)])
    yield node("Pow", 15, [ints(2, -3, 5), ints(3, 3, 0)])


def further_cases(seed: int) -> Iterator[Case]:
    random = np.random.default_rng(seed)

    def normal(*shape: int) -> np.ndarray:
        return random.standard_normal(shape, np.float32) * np.float32(0.7)

    for family in (recurrent, resizing, products, movement):
        yield from family(normal)
    yield from quantized(random)

"""References for the elementwise operators.

Arithmetic, rounding and comparisons are exact, signs of zero included. The other functions are held to the bounds of
docs/maths.md, and activations to 4 ulp and a slack where their formula cancels.
"""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np
import scipy.special
import torch
import torch.nn.functional as F

from weft_dev.conformance_cases import (
    SHORT_FLOATS,
    Array,
    Case,
    Draw,
    Result,
    computed_in,
    epsilon,
    floating,
    is_float,
    promote,
    reference,
    to_torch,
    wide,
)

Function = Callable[..., Array]


def cast(x: Array, dtype: str) -> Array:
    """Floats saturate, and NaN gives 0, where NumPy leaves the integer undefined."""
    if is_float(x.dtype.name) and "int" in dtype:
        info, whole = np.iinfo(dtype), np.trunc(np.nan_to_num(wide(x)))
        inside = np.where(whole < info.min, info.min, whole).astype(dtype)
        return np.where(whole >= float(info.max), np.array(info.max, dtype), inside)
    if dtype == "bfloat16":  # ml_dtypes rounds twice, by way of float32.
        fraction, exponent = np.frexp(wide(x).astype(np.longdouble))
        bits = np.minimum(8, exponent + 133)
        return np.asarray(np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits).astype("float32").astype(dtype))
    return wide(x).astype(dtype)


def trunc_div(a: Array, b: Array) -> Array:
    return np.trunc(a / b) if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def ceil_div(a: Array, b: Array) -> Array:
    return -(-a // b) if a.dtype.kind == "f" else a // b + (a % b != 0).astype(a.dtype)


def integer_power(base: Array, exponent: Array) -> Array:
    """NumPy refuses negative exponents; weft, like PyTorch, gives 0 unless the base is 1 or -1."""
    power = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (abs(base) != 1), 0, power)


def power(base: Array, exponent: Array) -> Array:
    """In extended precision, glibc's pow(-inf, -2^63) is inf, where C says 0."""
    return np.where(np.isinf(base), np.power(base.astype("float64"), exponent.astype("float64")), base**exponent)


def gamma(x: Array) -> Array:
    """SciPy loses the sign below -2^31."""
    values = scipy.special.gamma(x.astype("float64"))
    return np.where(x < 0, np.copysign(values, 0.5 - np.floor(x) % 2), values)


def round_away(x: Array) -> Array:
    return np.copysign(np.trunc(abs(x)) + (abs(x - np.trunc(x)) >= 0.5), x)


def logb(x: Array) -> Array:
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log(abs(x)))


def remainder(a: float, b: float) -> float:
    return math.nan if b == 0 or math.isinf(a) else math.remainder(a, b)


def fused(a: float, b: float, c: float) -> float:
    """a * b + c with one rounding to float64."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    return float(exact) if abs(exact) < 2**1024 - 2**970 else math.inf if exact > 0 else -math.inf


def through_torch(function: Callable[..., torch.Tensor]) -> Function:
    return lambda *operands: function(*map(to_torch, operands)).numpy()


def from_numpy(names: str) -> dict[str, Function]:
    return {name: getattr(np, name) for name in names.split()}


EXACT: dict[str, Function] = {
    **from_numpy("add subtract multiply negative abs square floor ceil maximum minimum mod"),
    **from_numpy("bitwise_and bitwise_or bitwise_xor invert left_shift right_shift"),
    "sign": np.sign,
    "floor_div": np.floor_divide,
    "ceil_div": ceil_div,
    "trunc_div": trunc_div,
    "rem": np.fmod,
    "relu": lambda x: np.where(x < 0, 0, x),
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "unbound": lambda x: x,
    "assume": abs,
    "intrinsic": lambda a, b: np.where(a < b, b - a, a),
}
PREDICATES = from_numpy(
    "less less_equal greater greater_equal equal not_equal isnan isinf isfinite logical_and logical_or logical_not"
)
EXACT_FLOATING: dict[str, Function] = {
    **from_numpy("divide sqrt fabs trunc rint fmod copysign nextafter fmax fmin"),
    "round": round_away,
    "roundeven": np.rint,
    "nearbyint": np.rint,
    "logb": logb,
    "nexttoward": np.nextafter,
    "remainder": np.vectorize(remainder, otypes=[float]),
    "fdim": lambda a, b: np.where(a <= b, 0, a - b),
}
APPROXIMATE: dict[str, Function] = {
    **from_numpy("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh atan2 hypot cbrt"),
    **from_numpy("exp exp2 expm1 log log2 log10 log1p"),
    "exp10": lambda x: np.power(10, x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": through_torch(torch.erf),
    "erfc": through_torch(torch.erfc),
    "lgamma": through_torch(torch.lgamma),
    "tgamma": gamma,
}
ULPS = {
    **dict.fromkeys(["exp", "log", "tanh", "erf", "sigmoid", "sin", "cos"], 3),
    **dict.fromkeys(["erfc", "tgamma", "lgamma"], 8),
}
EITHER_ZERO = {"maximum", "minimum", "clamp", "fmax", "fmin", "sign"}


def draw_operands(draw: Draw, most: int = 60_000) -> list[Array]:
    shape = draw.shape(max(draw.ranks), most=most)
    return [draw.any_values(at, draw.part_of(shape, rank)) for at, rank in enumerate(draw.ranks)]


def converted(operands: list[Array], dtype: str) -> list[Array]:
    return [cast(x, dtype).astype(computed_in(dtype)) for x in operands]


@reference(*EXACT, *PREDICATES, *EXACT_FLOATING)
def exact(name: str, draw: Draw) -> Case:
    operands, dtype = draw_operands(draw), promote(*draw.dtypes)
    if len(operands) == 2 and min(draw.ranks) > 0 and draw.mistake():
        return Case([draw.any_values(at, [2 + at] * rank) for at, rank in enumerate(draw.ranks)], None)
    options, numbers = {}, []
    if "real" in draw.tags:
        options["number"] = draw.pick(0.1, -2.5, 1e-3, 0.0, math.inf, math.nan)
        dtype = floating(dtype)
    elif "integer" in draw.tags:
        options["number"] = draw.pick(-200, -3, -1, 0, 1, 2, 7, 8, 300)
        dtype = "int64" if dtype == "bool" else dtype
    dtype = floating(dtype) if name in EXACT_FLOATING else dtype
    for number in options.values():
        # PyTorch wraps a number that does not fit; weft throws. Beside 16-bit floats a number stays float32.
        if "int" in dtype and not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
            return Case(operands, None, options)
        numbers.append(np.array(number, computed_in(dtype)))
    # nextafter steps in the 16-bit types themselves.
    inputs = [cast(x, dtype) for x in operands] if name.startswith("next") else converted(operands, dtype)
    values = np.asarray((EXACT | PREDICATES | EXACT_FLOATING)[name](*inputs, *numbers))
    result = Result(values, "bool" if name in PREDICATES else dtype, signed_zeros=name not in EITHER_ZERO)
    return Case(operands, [result], options)


@reference(*APPROXIMATE, "pow")
def approximate(name: str, draw: Draw) -> Case:
    operands, dtype = draw_operands(draw), promote(*draw.dtypes)
    if name == "pow" and not is_float(dtype):
        return Case(operands, [Result(integer_power(*converted(operands, dtype)), dtype)])
    dtype = floating(dtype)
    precise = [x.astype(np.longdouble) for x in converted(operands, dtype)]
    function = power if name == "pow" else APPROXIMATE[name]
    values = np.asarray(function(*precise)).astype(np.longdouble if dtype == "float64" else float)
    result = Result(values, dtype, 1 if dtype in SHORT_FLOATS else ULPS.get(name, 4), signed_zeros=True)
    if name == "tgamma":  # SciPy's is itself good only to about 1e-14.
        result.slack = 1e-14 * abs(values)
    if name == "lgamma":  # Below 0 it is a difference of logarithms in float64, which cancel near each root.
        result.slack = np.where(precise[0] < 0, 4 * epsilon("float64") * (1 - precise[0].clip(-30, 0)), 0)
    return Case(operands, [result])


@reference("fma")
def fma(name: str, draw: Draw) -> Case:
    operands, dtype = draw_operands(draw, most=500), floating(promote(*draw.dtypes))
    values = np.vectorize(fused, otypes=[float])(*map(wide, converted(operands, dtype)))
    return Case(operands, [Result(values, dtype, ulps=0.5)])


@reference("lround", "llround", "lrint", "llrint", "ilogb")
def to_integer(name: str, draw: Draw) -> Case:
    x = draw.tame(0, draw.shape(draw.ranks[0]), finite=True)  # C leaves the rest to the implementation.
    if name == "ilogb":
        return Case([x], [Result(logb(wide(x)), "int32")])
    x = np.where(wide(x) > 1, np.round(x * 2) / 2, x).astype(x.dtype)
    return Case([x], [Result((round_away if "round" in name else np.rint)(wide(x)), "int64")])


@reference("frexp", "modf")
def two_results(name: str, draw: Draw) -> Case:
    (x,), dtype = draw_operands(draw), floating(draw.dtypes[0])
    first, second = getattr(np, name)(*converted([x], dtype))
    second_dtype = "int32" if name == "frexp" else dtype
    return Case([x], [Result(first, dtype, signed_zeros=True), Result(second, second_dtype, signed_zeros=True)])


@reference("ldexp", "scalbn", "scalbln")
def scale_by_power(name: str, draw: Draw) -> Case:
    (x, exponent), dtype = draw_operands(draw), floating(draw.dtypes[0])
    values = np.ldexp(*converted([x], dtype), wide(exponent).clip(-5000, 5000).astype("int32"))
    return Case([x, exponent], [Result(values, dtype, signed_zeros=True)])


@reference("cast")
def cast_to(name: str, draw: Draw) -> Case:
    """The second operand only gives the type."""
    x = draw.any_values(0, draw.shape(draw.ranks[0]))
    return Case([x, draw.tame(1, [])], [Result(cast(x, draw.dtypes[1]), draw.dtypes[1], signed_zeros=True)])


@reference("where", "masked_assign")
def where(name: str, draw: Draw) -> Case:
    operands, dtype = draw_operands(draw), promote(*draw.dtypes)
    if name == "masked_assign":
        shape = list(np.broadcast_shapes(*(x.shape for x in operands)))
        operands[0], operands[2] = draw.any_values(0, shape), draw.any_values(2, shape)
    return Case(operands, [Result(np.where(operands[0], *converted(operands[1:], dtype)), dtype, signed_zeros=True)])


@reference("index")
def index(name: str, draw: Draw) -> Case:
    x = draw.tame(0, draw.shape(3))
    dtype = promote(draw.dtypes[0], "int64")
    position = np.indices(x.shape, dtype)
    return Case([x], [Result(x + position[0] * 1000 - position[2], dtype)])


@reference("gelu", "elu", "leaky_relu", "silu", "softplus", "hardswish", "hardsigmoid")
def activation(name: str, draw: Draw) -> Case:
    (x,), dtype = draw_operands(draw), draw.dtypes[0]
    t, slack = to_torch(x), 0.0
    options: dict[str, float] = {}
    if name == "gelu":
        options = {"tanh_approx": draw.chance()}
        # PyTorch overflows near the largest float64, and differs between builds at inf; weft gives x for both.
        y = torch.where(t > 50, t, F.gelu(t, approximate="tanh" if options["tanh_approx"] else "none"))
        slack = abs(wide(x)).clip(max=10)  # 1 + erf(x) cancels.
    elif name == "elu":
        options = {"alpha": draw.pick(1, 1.75), "scale": draw.pick(1, 1.0625), "input_scale": draw.pick(1, 0.5)}
        y = torch.ops.aten.elu(t, *options.values())
    elif name == "leaky_relu":
        options = {"alpha": draw.pick(0.01, 0.2, 0, 3, -1)}
        y = F.leaky_relu(t, options["alpha"])
    elif name == "softplus":
        options = {"beta": draw.pick(1, 1, 2, 0.5), "threshold": draw.pick(20, 20, 3)}
        y = F.softplus(t, *options.values())
    elif name == "hardswish":
        y = torch.where(t > 3, t, F.hardswish(t))  # PyTorch overflows here too.
        slack = 3 * (abs(wide(x)) < 4) * abs(wide(x)).clip(max=1)  # x + 3 cancels.
    else:
        y = getattr(F, name)(t)
        slack = 1 if name == "hardsigmoid" else 0
    # A factor exp(x) that is subnormal has lost its precision.
    underflow = 1000 * float(np.finfo(computed_in(dtype)).tiny) if name in ("silu", "softplus") else 0
    ulps = 1 if dtype in SHORT_FLOATS else 4
    return Case([x], [Result(y.numpy(), dtype, ulps, slack * epsilon(dtype) + underflow)], options)


@reference("prelu")
def prelu(name: str, draw: Draw) -> Case:
    x = draw.any_values(0, draw.shape(draw.ranks[0]))
    if draw.mistake():
        return Case([x, draw.tame(1, [x.shape[1] + 2])], None)
    weight = draw.tame(1, [draw.pick(1, x.shape[1], x.shape[1])], finite=True)
    return Case([x, weight], [Result(F.prelu(to_torch(x), to_torch(weight)).numpy(), promote(*draw.dtypes))])

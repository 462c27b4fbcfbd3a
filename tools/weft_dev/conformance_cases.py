"""What the conformance references share: element types, random operands, and the form of a case."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = list[int]
Option: TypeAlias = float | Sequence[float]
T = TypeVar("T")

SHORT_FLOATS = ("float16", "bfloat16")


def is_float(dtype: str) -> bool:
    return "float" in dtype


def floating(dtype: str) -> str:
    """weft's integers become float32 where NumPy's would become float64."""
    return dtype if is_float(dtype) else "float32"


def computed_in(dtype: str) -> str:
    return "float32" if dtype in SHORT_FLOATS else dtype


def promote(first: str, *others: str) -> str:
    """PyTorch's table, and NumPy's for the unsigned pairs that PyTorch refuses."""
    for other in others:
        try:
            first = str(torch.promote_types(getattr(torch, first), getattr(torch, other))).removeprefix("torch.")
        except RuntimeError:
            first = np.promote_types(first, other).name
    return first


def epsilon(dtype: str) -> float:
    """Of the arithmetic behind a result of this type."""
    return float(np.finfo(computed_in(dtype)).eps) if is_float(dtype) else 0


def wide(x: Array) -> Array:
    """A dense copy in 64 bits."""
    name = x.dtype.name
    return np.array(x, "float64" if is_float(name) else "uint64" if name.startswith("uint") else "int64", order="C")


def to_torch(x: Array) -> torch.Tensor:
    return torch.from_numpy(np.array(x, "float64", order="C"))


@dataclass
class Result:
    """An element passes if it is `values` rounded to `dtype`, or within `ulps` and `slack` together of `values`."""

    values: Array
    dtype: str
    ulps: float = 0
    slack: Array | float = 0
    signed_zeros: bool = False


def exactly(values: Array) -> Result:
    return Result(values, values.dtype.name, signed_zeros=True)


def summed(values: Array, dtype: str, magnitude: Array | float, epsilons: float = 8) -> Result:
    """The tolerance of every sum: one ulp, and `epsilons` times the sum of its terms' magnitudes. Integers get none."""
    return Result(values, dtype, int(is_float(dtype)), epsilons * epsilon(dtype) * np.asarray(magnitude, "float64"))


def dotted(values: Array, dtype: str, magnitude: Array, depth: int) -> Result:
    """The classical bound for a dot product, which may be a running sum: half an epsilon for each term."""
    return summed(values, dtype, magnitude, epsilons=1 + depth / 2)


@dataclass
class Case:
    operands: Sequence[Array]
    results: Sequence[Result] | None  # None if weft must throw
    options: Mapping[str, Option] = field(default_factory=dict)


@dataclass
class Draw:
    """Random choices for one case of an entry in a runner's table, such as sum.axis.keepdims on float32 of rank 3."""

    rng: np.random.Generator
    tags: Sequence[str]
    dtypes: Sequence[str]
    ranks: Sequence[int]

    def chance(self, probability: float = 0.5) -> bool:
        return bool(self.rng.random() < probability)

    def mistake(self) -> bool:
        """Whether to spoil an argument."""
        return self.chance(0.05)

    def integer(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high, endpoint=True))

    def integers(self, low: int, high: int, count: int) -> list[int]:
        return [self.integer(low, high) for _ in range(count)]

    def pick(self, *choices: T) -> T:
        return choices[self.integer(0, len(choices) - 1)]

    def axis(self, rank: int) -> int:
        return self.integer(-rank, rank - 1)

    def axes(self, rank: int, count: int) -> list[int]:
        return [int(axis) - self.pick(0, rank) for axis in self.rng.permutation(rank)[:count]]

    def shape(self, rank: int, *, empty: bool = True, most: int = 60_000) -> Shape:
        """Mostly small, with extents on both sides of each vector width; one in five is large."""
        large = self.chance(0.2)
        room = most if large else min(most, 2000)
        extents = (
            (3, 16, 65, 130, 257, 1030, 4100, 20_011) if large else (1, 1, 2, 3, 3, 4, 5, 7, 8, 15, 16, 17, 33, 67)
        )
        shape = [1] * rank
        for axis in self.rng.permutation(rank):
            shape[axis] = self.pick(1, *(extent for extent in extents if extent <= room))
            room //= shape[axis]
        if empty and rank and self.chance(0.07):
            shape[self.axis(rank)] = 0
        return shape

    def part_of(self, shape: Shape, rank: int) -> Shape:
        """A shape of this rank that broadcasts to `shape`."""
        stretch = self.chance(0.3)
        return [1 if stretch and self.chance() else extent for extent in shape[len(shape) - rank :]]

    def any_values(self, operand: int, shape: Shape) -> Array:
        """From the whole range of the operand's type, with its special values."""
        dtype = self.dtypes[operand]
        if dtype == "bool":
            return self.tame(operand, shape)
        if is_float(dtype):
            info = ml_dtypes.finfo(dtype)
            tiny, huge = float(info.smallest_subnormal), float(info.max)
            values = self.rng.standard_normal(shape) * self.pick(0.01, 0.5, 1, 3, 40)
            if self.chance(0.2):
                values = np.sign(values) * np.exp2(self.rng.uniform(math.log2(tiny), math.log2(huge), shape))
            elif self.chance(0.2):
                values = np.round(values * 4) / 2
            edges = [0, 0.5, 1, 2, 88.5, 100, 2**31, 2**63, tiny, float(info.tiny), huge, math.inf, math.nan]
            specials = np.array([*edges, *(-float(edge) for edge in edges)])
        else:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            bounds = self.pick((low, high), (max(low, -9), 9), (max(low, -70), 70))
            values = self.rng.integers(*bounds, shape, dtype, endpoint=True)
            specials = np.array([low, low + 1, max(low, -1), 0, 1, high - 1, high], dtype)
        special = self.rng.random(shape) < self.pick(0, 0.1, 0.6)
        return self._repeat(np.where(special, self.rng.choice(specials, shape), values).astype(dtype))

    def tame(self, operand: int, shape: Shape, *, finite: bool = False) -> Array:
        """Values whose sums do not overflow. Unless `finite`, a few may be NaN or infinite."""
        dtype = self.dtypes[operand]
        if dtype == "bool":
            values = self.rng.random(shape) < self.pick(0.02, 0.5, 0.5, 0.98)
        elif is_float(dtype):
            values = np.array(self.rng.standard_normal(shape) * self.pick(0.1, 1, 1, 4) + self.pick(0, 0, 1))
            if not finite and values.size and self.chance(0.2):
                for _ in range(self.integer(1, 3)):
                    values.flat[self.integer(0, values.size - 1)] = self.pick(math.nan, math.inf, -math.inf)
        else:
            values = self.rng.integers(max(np.iinfo(dtype).min, -128), 128, shape)
        return self._repeat(np.asarray(values).astype(dtype))

    def indices(self, operand: int, shape: Shape, low: int, end: int) -> Array:
        """In [low, end), as far as the operand's type holds them."""
        info = np.iinfo(self.dtypes[operand])
        return self._repeat(self.rng.integers(max(low, info.min), min(end, info.max), shape, info.dtype))

    def _repeat(self, values: Array) -> Array:
        """Now and then gives one axis a stride of 0, which the operand's layout keeps."""
        if values.size and values.ndim and self.chance(0.12):
            return np.broadcast_to(values.take([0], self.axis(values.ndim)), values.shape)
        return values


Reference: TypeAlias = Callable[[str, Draw], Case]
REFERENCES: dict[str, Reference] = {}


def reference(*names: str) -> Callable[[Reference], Reference]:
    """Registers a function that draws a case for any of these operators."""

    def register(function: Reference) -> Reference:
        REFERENCES.update(dict.fromkeys(names, function))
        return function

    return register

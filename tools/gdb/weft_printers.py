"""gdb printers for weft's tensors. Load them with `source weft_printers.py`.

They only read memory, so they also work on a core file. `set print elements` says how many values are shown.
"""

import math
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import gdb
import gdb.printing

MAX_RANK = 8
EDGE_ITEMS = 3  # shown at each end of an abbreviated axis
MOST_ELEMENTS = 65536  # even with `set print elements unlimited`
MOST_BYTES = 2**63

# weft::DType in order, each with a type that gdb always knows and that holds its bits.
DTYPES = {
    "bool": "unsigned char",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
    "float16": "unsigned short",
    "bfloat16": "unsigned short",
    "float32": "float",
    "float64": "double",
}


class InvalidError(Exception):
    """The object's fields cannot be those of a tensor."""


@dataclass
class Elements:
    kind: str
    dtype: str
    data: gdb.Value  # a pointer, or the array of a small tensor
    shape: list[int]
    strides: list[int] | None = None  # None is row-major
    note: str = ""


def _dtype_of(element: gdb.Type) -> str:
    element = element.strip_typedefs().unqualified()
    if element.code == gdb.TYPE_CODE_STRUCT:
        return "float16" if "<5>" in element.tag else "bfloat16"
    if element.code == gdb.TYPE_CODE_BOOL:
        return "bool"
    family = "float" if element.code == gdb.TYPE_CODE_FLT else "uint" if "unsigned" in str(element) else "int"
    return f"{family}{8 * element.sizeof}"


def _float_text(number: float, code: str) -> str:
    """The fewest digits that give the same number back in the `struct` format `code`."""
    for digits in range(1, 18):
        rounded = float(f"{number:.{digits}g}")
        try:
            if struct.pack(code, rounded) == struct.pack(code, number):
                break
        except OverflowError:  # rounded up, past the largest
            continue
    return repr(rounded).removesuffix(".0")


def _element_text(dtype: str, value: gdb.Value) -> str:
    if dtype in ("float32", "float64"):
        return _float_text(float(value), "f" if dtype == "float32" else "d")
    bits = int(value["bits"] if value.type.strip_typedefs().code == gdb.TYPE_CODE_STRUCT else value)
    if dtype == "float16":
        return _float_text(struct.unpack("<e", struct.pack("<H", bits))[0], "e")
    if dtype == "bfloat16":
        return _float_text(struct.unpack("<f", struct.pack("<I", bits << 16))[0], "f")
    return str(bits != 0).lower() if dtype == "bool" else str(bits)


def _numbers(array: gdb.Value) -> list[int]:
    """Of a weft::Shape. The names inside std::array differ between standard libraries, so they are not used."""
    rank = int(re.findall(r"\d+", array.type.strip_typedefs().unqualified().tag)[-1])
    if rank == 0:
        return []
    while array.type.strip_typedefs().code != gdb.TYPE_CODE_ARRAY:
        array = array[next(field for field in array.type.strip_typedefs().fields() if hasattr(field, "bitpos"))]
    return [int(array[axis]) for axis in range(rank)]


def _dims(dims: gdb.Value) -> list[int]:
    rank = int(dims["rank"])
    if rank > MAX_RANK:
        raise InvalidError(f"rank {rank}")
    return [int(dims["values"][axis]) for axis in range(rank)]


def _owns_nothing(buffer: gdb.Value) -> bool:
    return int(buffer["header_"]) == 0


def _of_tensor(value: gdb.Value, tag: str) -> Elements:
    storage = value["storage_"]
    data = storage["data"]
    static = re.search(r"weft::Extents<(.*?)>", tag)
    if data.type.strip_typedefs().code == gdb.TYPE_CODE_ARRAY:
        shape = [int(extent) for extent in re.findall(r"\d+", static[1])] if static else []
    else:
        shape = _numbers(storage["shape"])
    return Elements("Shaped" if static else "Tensor", _dtype_of(data.type.strip_typedefs().target()), data, shape)


def _of_strided(value: gdb.Value, tag: str) -> Elements:
    kind = "Constant" if "FrozenTag" in tag else "View" if re.search(r"Borrowed\b", tag) else "Slice"
    data = value["data_"]
    shape = _numbers(value["shape_"])
    # Moving leaves the pointer behind, and what it points at may be gone.
    unowned = re.search("FrozenTag|SharedTag", tag) and 0 not in shape and _owns_nothing(value["buffer_"])
    note = " (moved from, or borrowing)" if unowned else ""
    return Elements(
        kind, _dtype_of(data.type.strip_typedefs().target()), data, shape, _numbers(value["strides_"]), note
    )


def _of_any(value: gdb.Value, tag: str) -> Elements:
    held = value["elements_"]
    number = int(held["type"])
    if not 0 <= number < len(DTYPES):
        raise InvalidError(f"element type {number}")
    dtype = list(DTYPES)[number]
    data = held["data"].cast(gdb.lookup_type(DTYPES[dtype]).pointer())
    return Elements("AnyConstant" if "<true>" in tag else "AnyTensor", dtype, data, _dims(held["shape"]))


def _shown_positions(shape: Sequence[int]) -> list[list[int | None]]:
    """For each axis the positions to show, with None for a gap. Outer axes give way first."""
    limit = min(gdb.parameter("print elements") or MOST_ELEMENTS, MOST_ELEMENTS)
    counts = list(shape)
    if math.prod(counts) > limit:
        counts = [min(count, 2 * EDGE_ITEMS) for count in counts]
    for most in (2, 1):
        for axis in range(len(counts)):
            if math.prod(counts) > limit:
                counts[axis] = min(counts[axis], most)
    return [
        [*range(extent)] if count == extent else [*range((count + 1) // 2), None, *range(extent - count // 2, extent)]
        for count, extent in zip(counts, shape, strict=True)
    ]


def _values_text(elements: Elements, strides: Sequence[int]) -> str:
    if 0 in elements.shape:
        return "{}"
    positions = _shown_positions(elements.shape)

    def part(axis: int, offset: int) -> str:
        if axis == len(positions):
            return _element_text(elements.dtype, elements.data[offset])
        items = ("..." if at is None else part(axis + 1, offset + at * strides[axis]) for at in positions[axis])
        return "{" + ", ".join(items) + "}"

    try:
        return part(0, 0)
    except gdb.MemoryError:
        return f"<cannot read the elements at {int(elements.data):#x}>"


def _describe(elements: Elements) -> str:
    shape = elements.shape
    row_major = [math.prod(max(extent, 1) for extent in shape[axis + 1 :]) for axis in range(len(shape))]
    strides = elements.strides or row_major
    if any(extent < 0 for extent in shape) or math.prod(max(extent, 1) for extent in shape) >= MOST_BYTES:
        raise InvalidError(f"shape {shape}")
    if 0 not in shape and sum(abs(step) * (n - 1) for step, n in zip(strides, shape, strict=True)) >= MOST_BYTES:
        raise InvalidError(f"strides {strides}")
    layout = f"{shape}" if strides == row_major else f"{shape} strides {strides}"
    return f"weft::{elements.kind} {elements.dtype} {layout}{elements.note} = {_values_text(elements, strides)}"


TEXTS: dict[str, Callable[[gdb.Value, str], str]] = {
    "Tensor": lambda value, tag: _describe(_of_tensor(value, tag)),
    "Strided": lambda value, tag: _describe(_of_strided(value, tag)),
    "BasicAnyTensor": lambda value, tag: _describe(_of_any(value, tag)),
    "ShortFloat": lambda value, _: _element_text(_dtype_of(value.type), value),
    "Shape": lambda value, _: str(_numbers(value)),
    "Dims": lambda value, _: str(_dims(value)),
}


@dataclass
class Printer:
    value: gdb.Value
    text: Callable[[gdb.Value, str], str]
    tag: str

    def to_string(self) -> str:
        try:
            return self.text(self.value, self.tag)
        except InvalidError as error:
            return f"<uninitialised: {error}>"
        except gdb.error as error:  # such as a field that was optimised out
            return f"<{error}>"


class Lookup:
    """What `info pretty-printer` lists, and `disable pretty-printer global weft` turns off."""

    name = "weft"
    enabled = True

    def __call__(self, value: gdb.Value) -> Printer | None:
        tag = value.type.strip_typedefs().unqualified().tag or ""
        match = re.fullmatch(r"weft::(\w+)(<.*>)?", tag)
        return Printer(value, TEXTS[match[1]], tag) if match and match[1] in TEXTS else None


gdb.printing.register_pretty_printer(None, Lookup(), replace=True)

"""Checks that includes run one way through the layers, and that each library stays in its place."""

import graphlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from weft_dev import includes, shell

# A layer may include itself and those of earlier rows. A folder's own header, such as graph.hpp, belongs to it.
LAYERS = [
    ["core"],
    ["simd"],
    ["kernels"],
    ["tensor"],
    ["expr"],
    ["ops"],
    ["rewrite"],
    ["eval"],
    ["weft"],
    ["io", "blas"],
    ["graph"],
    ["onnx", "quant"],
]


@dataclass(frozen=True)
class Library:
    headers: str  # A pattern for their names.
    homes: tuple[str, ...]  # How the paths that may include them start.
    needed_by: tuple[str, ...] | None = None  # The public headers that may reach them, if not all.


LIBRARIES = [
    Library(r"[a-z_]+", ("",)),  # The standard library.
    Library(r"sys/.*|(fcntl|pthread|unistd)\.h", ("core/", "io/")),
    Library(r"(io|process|share)\.h", ("io/windows.hpp",)),
    Library(r"omp\.h", ("core/parallel.hpp",)),
    Library(r"xsimd/.*|\w*intrin\.h|arm_neon\.h|wasm_simd128\.h", ("simd/",)),
    Library(
        r"nlohmann/.*", ("io/safetensors", "graph/json/"), ("io/safetensors.hpp", "graph.hpp", "onnx.hpp", "quant.hpp")
    ),
    Library(r"miniz\.h", ("io/zip",), ("io/npz.hpp",)),
    Library(r"protozero/.*", ("onnx/",), ("onnx.hpp",)),
    Library(r"cblas\.h", ("blas.hpp",), ("blas.hpp",)),
    Library(r"Eigen/.*|unsupported/Eigen/.*", ("io/eigen.hpp",), ("io/eigen.hpp",)),
    Library(r"dlpack/.*", ("io/dlpack.hpp",), ("io/dlpack.hpp",)),
    Library(r"(oneapi/)?tbb/.*", ("io/tbb.hpp",), ("io/tbb.hpp",)),
    Library(r"(experimental|mdspan)/mdspan.*", ("io/mdspan.hpp",), ("io/mdspan.hpp",)),
]

_Headers = dict[str, includes.Header]

_ROW = {layer: row for row, layers in enumerate(LAYERS) for layer in layers}
_COMMENT_OR_STRING = re.compile(r'//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"')
_INTRINSIC = re.compile(
    r"\b(xsimd|XSIMD_\w+|_mm\d*_\w+|__m(mask)?\d+\w*|__builtin_(ia32|neon|aarch64|wasm)_\w+"
    r"|v[a-z0-9_]+_(bf|[fsu])(8|16|32|64)(?=\()|(u?int|b?float)\d+x\d+(x\d)?_t|wasm_[fiuv]\d\w+)\b"
)


def check() -> None:
    if found := violations(includes.read()):
        raise shell.DevError("\n  ".join(["the rules of tools/weft_dev/layers.py are broken:", *found]))


def violations(headers: _Headers) -> list[str]:
    """A sentence for each broken rule."""
    found = [f"{name} {fault}" for name in headers for fault in _faults_of(name, headers)]
    return [*found, *_cycles(headers), *_leaks(headers)]


def _layer(name: str) -> str:
    return re.split(r"[/.]", name)[0]


def _library(name: str) -> Library | None:
    return next((library for library in LIBRARIES if re.fullmatch(library.headers, name)), None)


def _faults_of(name: str, headers: _Headers) -> Iterator[str]:
    layer = _layer(name)
    if layer not in _ROW:
        yield "is in no layer"
        return
    for include in headers[name].includes:
        if not include.is_own:
            library = _library(include.name)
            if library is None:
                yield f"includes {include.name}, which is neither weft/... nor of a listed library"
            elif not name.startswith(library.homes):
                yield f"includes {include.name}, which belongs in {' or '.join(library.homes)}"
        elif include.name not in headers:
            yield f"includes {include.name}, which does not exist"
        elif _layer(include.name) != layer and _ROW.get(_layer(include.name), -1) >= _ROW[layer]:
            yield f"includes {include.name}, which is not of an earlier layer"
    if layer != "simd" and (intrinsic := _INTRINSIC.search(_COMMENT_OR_STRING.sub("", headers[name].text))):
        yield f"names {intrinsic[0]}, which only simd/ may"


def _cycles(headers: _Headers) -> Iterator[str]:
    graph = {name: [include.name for include in header.own_includes()] for name, header in headers.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield " includes ".join(reversed(error.args[1])) + ", which is a cycle"


def _leaks(headers: _Headers) -> Iterator[str]:
    """Where a public header would ask its user for a library that it does not need."""
    for part in [includes.CORE, *includes.optional_parts(headers)]:
        reached = [part]
        for name in reached:  # The list grows meanwhile.
            for include in headers[name].includes:
                if include.is_own:
                    if include.name in headers and include.name not in reached:
                        reached.append(include.name)
                elif (library := _library(include.name)) and library.needed_by and part not in library.needed_by:
                    yield f"{part} must not need {include.name}, but reaches it in {name}"

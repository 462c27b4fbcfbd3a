"""The configurations of ./dev matrix. docs/platforms.md lists them too.

They cover compilers, instruction sets and releases of xsimd by pairs, since the whole product would take hours.
"""

from collections.abc import Callable
from dataclasses import dataclass

from weft_dev.matrix_toolchains import Options, aarch64, clang14, clang19, emscripten, gcc12, gcc16, mingw


@dataclass(frozen=True)
class Leg:
    toolchain: Callable[[], Options]
    isa: str
    xsimd: int
    suite: str  # a WEFT_TEST_SUITE of tests/CMakeLists.txt
    programs: str = ""  # for the suite "platform": which of tests/platforms/CMakeLists.txt
    flags: str = ""
    quick: bool = False


_NO_EXCEPTIONS = "-fno-exceptions -fno-rtti"
_TSAN = "-fsanitize=thread -g1"

# The longest come first, so that the last ones fill the cores evenly.
LEGS = {
    "gcc12": Leg(gcc12, "native", 14, "whole"),
    "gcc16": Leg(gcc16, "avx2", 14, "lean"),
    "clang19": Leg(clang19, "avx512", 13, "lean"),
    "clang14": Leg(clang14, "sse2", 13, "lean"),
    "mingw": Leg(mingw, "avx2", 14, "platform", "expressions graphs shared_tensors thread_exit"),
    "wasm": Leg(emscripten, "wasm_simd128", 14, "platform", "expressions simd graphs demo", "-fwasm-exceptions"),
    "wasm-scalar": Leg(emscripten, "wasm_scalar", 14, "platform", "expressions graphs", _NO_EXCEPTIONS),
    "tsan-model": Leg(clang19, "avx2", 14, "platform", "shared_model", _TSAN),
    "neon-graphs": Leg(aarch64, "neon", 13, "platform", "graphs"),
    "neon": Leg(aarch64, "neon", 14, "kernels", quick=True),
    "sse2": Leg(gcc12, "sse2", 14, "kernels", quick=True),
    "avx2": Leg(gcc12, "avx2", 13, "kernels"),
    "clang14-avx2": Leg(clang14, "avx2", 14, "kernels", quick=True),
    "warnings": Leg(clang19, "avx512", 13, "platform", "headers operators", quick=True),
    "no-exceptions": Leg(gcc12, "sse2", 14, "platform", "headers abort", _NO_EXCEPTIONS, quick=True),
    "tsan": Leg(clang19, "avx2", 14, "platform", "shared_tensors", _TSAN, quick=True),
}

"""Prints include/weft/simd/math/fits.hpp: minimax polynomials, found by the Remez exchange. Needs mpmath."""

import struct
import sys
from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

from mpmath import mp  # type: ignore[import-not-found,import-untyped,unused-ignore]

mp.dps = 60
Function = Callable[[Any], Any]
GRID_POINTS = 400


class Fit(NamedTuple):
    """A polynomial for `target` on [low, high], with the number of terms for float and for double (0: unused)."""

    name: str
    meaning: str
    target: Function
    low: float
    high: float
    terms: tuple[int, int]
    weight: Function = lambda _: 1


def remez(fit: Fit, terms: int) -> tuple[list[Any], Any]:
    """The coefficients, lowest power first, and the largest weighted error."""
    angles = [mp.pi * (at + 0.5) / GRID_POINTS for at in range(GRID_POINTS)]
    grid = [fit.low + (fit.high - fit.low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    values, weights = [fit.target(x) for x in grid], [fit.weight(x) for x in grid]
    peaks = [at * (GRID_POINTS - 1) // terms for at in range(terms + 1)]
    for _ in range(30):
        rows = [[grid[at] ** power for power in range(terms)] + [(-1) ** k / weights[at]] for k, at in enumerate(peaks)]
        *coefficients, level = mp.lu_solve(mp.matrix(rows), mp.matrix([values[at] for at in peaks]))
        errors = [(mp.polyval(coefficients[::-1], grid[at]) - values[at]) * weights[at] for at in range(GRID_POINTS)]
        sizes, signs = [abs(error) for error in errors], [error > 0 for error in errors]
        if max(sizes) < 1.01 * abs(level):
            break
        peaks = [max(run, key=sizes.__getitem__) for _, run in groupby(range(GRID_POINTS), signs.__getitem__)]
        while len(peaks) > terms + 1:
            peaks.pop(0 if sizes[peaks[0]] < sizes[peaks[-1]] else -1)
    return coefficients, max(sizes)


def odd(name: str, function: Function, bound: float, terms: tuple[int, int]) -> Fit:
    return Fit(
        name,
        f"(f(x) - x) / x^3 in x^2, for |x| <= {bound}",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        0,
        bound**2,
        terms,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
    )


def normal_tail(x: Any) -> Any:
    return mp.erfc(x / mp.sqrt(2)) / 2


def scaled_erfc(t: Any) -> Any:
    x = 3 * t / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (1 + 2 * x)


def stirling_rest(z: Any) -> Any:
    x = 1 / mp.sqrt(z)
    return (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2) * x


def atanh_rest(z: Any) -> Any:
    return 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


# fmt: off
FITS = [
    Fit("expm1", "(e^x - 1 - x) / x^2, for |x| <= ln 2 / 2", lambda x: (mp.expm1(x) - x) / x**2,
        -0.347, 0.347, (6, 11)),
    Fit("exp2", "(2^x - 1) / x, for |x| <= 1/2", lambda x: (2**x - 1) / x,
        -0.5, 0.5, (6, 11), lambda x: (abs(x) + 0.01) / 2**x),
    Fit("cosh", "(cosh x - 1) / x^2 in x^2, for |x| <= ln 2 / 2", lambda z: (mp.cosh(mp.sqrt(z)) - 1) / z,
        0, 0.1205, (3, 6), lambda z: z),
    odd("sinh", mp.sinh, 0.347, (3, 5)),
    odd("tanh", mp.tanh, 0.1735, (3, 6)),
    odd("short_tanh", mp.tanh, 0.1735, (2, 0)),
    Fit("coth", "(x coth(x / 2) - 2) / x^2 in x^2, for |x| <= ln 2 / 2",
        lambda z: (mp.sqrt(z) * mp.coth(mp.sqrt(z) / 2) - 2) / z, 0, 0.1205, (2, 5), lambda z: z),
    Fit("wide_coth", "(x coth x - 1) / x^2 in x^2, for |x| <= 0.305",
        lambda z: (mp.sqrt(z) * mp.coth(mp.sqrt(z)) - 1) / z, 0, 0.0931, (3, 0), lambda z: z),
    odd("sin", mp.sin, 0.83, (3, 0)),
    odd("sin", mp.sin, 0.786, (0, 6)),
    Fit("cos", "(cos x - 1) / x^2 in x^2, for |x| <= 0.83", lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        0, 0.689, (4, 7), lambda z: z),
    odd("tan", mp.tan, 0.83, (7, 15)),
    Fit("acos", "(acos(x) / sqrt(1 - x) - pi / 2) / x, for 0 <= x <= 1",
        lambda x: (mp.acos(x) / mp.sqrt(1 - x) - mp.pi / 2) / x, 0, 1, (7, 19), lambda x: x + 0.001),
    odd("asin", mp.asin, 0.5, (5, 12)),
    odd("atan", mp.atan, 1, (8, 20)),
    Fit("log1p", "(ln(1 + x) - x) / x^2, for -1/4 <= x <= 1/2", lambda x: (mp.log1p(x) - x) / x**2,
        -0.25, 0.5, (8, 0), lambda x: abs(x) + 0.01),
    Fit("wide_log1p", "the same, for 0 <= x <= 1", lambda x: (mp.log1p(x) - x) / x**2, 0, 1, (8, 20), lambda x: x),
    Fit("atanh", "2 (atanh x - x) / x^3 in x^2, for |x| <= 1/5", atanh_rest, 0, 0.04, (0, 8), lambda z: z / 2),
    Fit("short_atanh", "the same, good enough for a float power", atanh_rest, 0, 0.04, (0, 5), lambda z: z / 2),
    Fit("long_atanh", "(2 atanh x - 2 x - 2 x^3 / 3) / x^5 in x^2", lambda z: (atanh_rest(z) - mp.mpf(2) / 3) / z,
        0, 0.04, (0, 8), lambda z: z * z / 2),
    Fit("short_exp2", "(2^x - 1) / x, good enough for a float power", lambda x: (2**x - 1) / x,
        -0.5, 0.5, (0, 7), lambda x: abs(x) + 0.01),
    Fit("cbrt", "the cube root of 1 + x, for -5/8 <= x <= 2", lambda x: mp.cbrt(1 + x), -0.625, 2, (9, 10)),
    Fit("erf", "erf(x) / x - 1 in x^2, for |x| <= 1", lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, 0, 1, (7, 12)),
    Fit("erf_tail", "log2 erfc(1 + x), for 0 <= x <= 3", lambda x: mp.log(mp.erfc(1 + x), 2),
        0, 3, (7, 0), lambda x: mp.erfc(1 + x)),
    Fit("erf_tail", "log2 erfc(1 + x), for 0 <= x <= 5", lambda x: mp.log(mp.erfc(1 + x), 2),
        0, 5, (0, 18), lambda x: mp.erfc(1 + x)),
    Fit("erfc", "(erfc(x) e^(x^2) (1 + 2 x) - 1) / t in t - 1/2, where t = x / (x + 3)",
        lambda u: (scaled_erfc(u + 0.5) - 1) / (u + 0.5), -0.5, 0.41, (10, 23), lambda u: u + 0.51),
    Fit("normal_tail", "(log2 P(X > x) + 1) / x for a standard normal X, for 0 <= x <= 15",
        lambda x: (mp.log(normal_tail(x), 2) + 1) / x, 0, 15, (8, 0), lambda x: (x + 0.01) * (normal_tail(x) + 2e-7)),
    Fit("lgamma", "ln Gamma(2 + x) / x, for |x| <= 1/2", lambda x: mp.loggamma(2 + x) / x, -0.5, 0.5, (0, 19)),
    Fit("stirling", "x times what Stirling's formula lacks of ln Gamma(x), in 1 / x^2, for x >= 12", stirling_rest,
        0, 1 / 144, (0, 6)),
]
# fmt: on


def piece(function: Function, step: float, number: int, terms: int) -> list[Any]:
    """function(number * step + x). The first piece is exact at zero, so that tiny arguments keep their digits."""
    if number == 0:
        slope = Fit("", "", lambda x: (function(x) - function(0)) / x, 0, step / 2, (0, 0))
        return [function(0), *remez(slope, terms - 1)[0]]
    centre = number * step
    fit = Fit("", "", lambda x: function(centre + x), -step / 2, step / 2, (0, 0), lambda x: 1 / function(centre + x))
    return remez(fit, terms)[0]


def print_pieces(name: str, function: Function, limit: int, count: int, step: float, terms: int) -> None:
    pieces = [piece(function, step, number, terms) for number in range(count - 1)] + [[limit] + [0] * (terms - 1)]
    rows = ", ".join(listed([each[power] for each in pieces], "float") for power in range(terms))
    print(f"static constexpr Pieces<{count}, {terms}> {name} = {{{step}F, {{{rows}}}}};")


def print_tanh_steps(step: float) -> None:
    values = [-0.0, *(mp.tanh(number * step) for number in [*range(1, 16), *range(-16, 0)])]
    print("/// tanh(n * tanh_step), at n modulo 32. Adding the first keeps the sign of a zero.")
    print(f"inline constexpr double tanh_step = {step};")
    print(f"alignas(64) inline constexpr float tanh_at_steps[32] = {listed(values, 'float')};\n")


def listed(numbers: list[Any], type_name: str) -> str:
    if type_name == "double":
        return "{" + ", ".join(repr(float(number)) for number in numbers) + "}"
    rounded = [struct.unpack("f", struct.pack("f", float(number)))[0] for number in numbers]
    return "{" + ", ".join(f"{number:.8e}F" for number in rounded) + "}"


def main() -> None:
    print('#pragma once\n\n#include <cstddef>\n\n#include "weft/core/config.hpp"\n')
    print("// Generated by benchmarks/accuracy/fit_coefficients.py, then formatted.\n")
    print("namespace weft::simd::inline WEFT_ISA {\n")
    print("/// Minimax polynomials, lowest power first.\ntemplate <class T>\nstruct Fits;\n")
    for column, type_name in enumerate(["float", "double"]):
        print(f"template <>\nstruct Fits<{type_name}> {{")
        for fit in FITS:
            if fit.terms[column]:
                coefficients, error = remez(fit, fit.terms[column])
                print(f"{type_name} {fit.name}: {float(error):.1e}", file=sys.stderr)
                print(f"/// {fit.meaning}")
                print(f"static constexpr {type_name} {fit.name}[] = {listed(coefficients, type_name)};")
        print("};\n")
    print("/// Column k is the polynomial in x for f(k * step + x). The last one is f's limit.")
    print("template <std::size_t Count, std::size_t Terms>")
    print("struct Pieces {\nfloat step;\nalignas(64) float coefficients[Terms][Count];\n};\n")
    print("template <std::size_t Count>\nstruct PieceFits;\n")
    for count, erf, tail in [(32, (33 / 256, 5), (3 / 16, 5)), (8, (39 / 64, 8), (7 / 8, 7))]:
        print(f"template <>\nstruct PieceFits<{count}> {{")
        print_pieces("erf", mp.erf, 1, count, *erf)
        print_pieces("normal_tail", normal_tail, 0, count, *tail)
        print("};\n")
    print_tanh_steps(39 / 64)  # At 15 steps it rounds to 1.
    print("}  // namespace weft::simd::inline WEFT_ISA")


if __name__ == "__main__":
    main()

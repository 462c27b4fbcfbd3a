"""Runs gdb in batch mode on debugged.cpp, with weft's printers."""

import os
import subprocess
import unittest

import numpy as np

ROW = "{0, 1, 2, ..., 997, 998, 999}"
MATRIX = "weft::Tensor float32 [2, 3] = {{1, 2.5, 0.1}, {-4, 5, 6}}"
EXPECTED = {
    "matrix": MATRIX,
    "*&reference": MATRIX,
    "scalar": "weft::Tensor float64 [] = 0.1",
    "small": "weft::Shaped int32 [2, 2] = {{1, 2}, {3, 4}}",
    "points": "weft::Shaped int32 [1, 2] = {{5, 6}}",
    "special": "weft::Tensor float32 [3] = {nan, -inf, -0}",
    "columns": "weft::Slice float32 [2, 2] strides [3, 2] = {{1, 0.1}, {-4, 6}}",
    "small_row": "weft::Slice int32 [2] = {3, 4}",
    "backwards": "weft::View int32 [2, 3] strides [-1, -2] = {{5, 3, 1}, {4, 2, 0}}",
    "long_row": f"weft::View int32 [1000] = {ROW}",
    "huge": f"weft::View int32 [{2**40}, 1000] strides [0, 1] = {{{', '.join([ROW] * 3 + ['...'] + [ROW] * 3)}}}",
    "unmapped": "weft::View int32 [3] = <cannot read the elements at 0x0>",
    "constant": "weft::Constant float32 [2] = {7, 8}",
    "any_constant": "weft::AnyConstant float32 [2] = {7, 8}",
    "taker": MATRIX.replace("Tensor", "AnyTensor"),
    "any_default": "weft::AnyTensor float32 [0] = {}",
    "empty": "weft::Tensor float32 [1000000000, 0] = {}",
    "moved": "weft::Tensor float32 [0, 0] = {}",
    "moved_any": "weft::AnyTensor float32 [0] = {}",
    "moved_slice": "weft::Slice float32 [3] (moved from, or borrowing) = {1, 2.5, 0.1}",
    "*garbage_tensor.object": f"<uninitialised: shape {[0xABABABABABABABAB - 2**64] * 2}>",
    "*garbage_slice.object": f"<uninitialised: strides {[0x7F7F7F7F7F7F7F7F]}>",
    "*garbage_any.object": "<uninitialised: element type 171>",
    "*zeroed.object": "weft::Tensor float32 [0, 0] = {}",
    "half": "0.1",
    "layout": "{shape = [2, 2], strides = [3, 2], offset = 0}",
    "of_bool.typed": "weft::Tensor bool [3] = {false, true, true}",
    "of_bool.any": "weft::AnyTensor bool [3] = {false, true, true}",
}
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
# The fewest digits that identify each type's largest number; for bfloat16, as a float32.
LARGEST = {
    "float16": "65500",
    "bfloat16": str(np.float32((2 - 2**-7) * 2.0**127)),
    "float32": str(np.finfo("float32").max),
    "float64": str(np.finfo("float64").max),
}
ENDS = {name: (str(np.iinfo(name).min), str(np.iinfo(name).max)) for name in INTEGERS}
ENDS |= {name: (f"-{largest}", largest) for name, largest in LARGEST.items()}
for dtype, (lowest, highest) in ENDS.items():
    for member, kind in (("typed", "Tensor"), ("any", "AnyTensor")):
        EXPECTED[f"of_{dtype}.{member}"] = f"weft::{kind} {dtype} [3] = {{{lowest}, 1, {highest}}}"


def debug(*commands: str) -> list[str]:
    """What each `print` among the commands shows, once the program has made its tensors."""
    start = [f"source {os.environ['PRINTERS']}", "break stop_here", "run", "up"]
    options = [word for command in [*start, *commands] for word in ("-ex", command)]
    gdb = [os.environ["GDB"], "-batch", "-nx", "-iex", "set debuginfod enabled off"]
    result = subprocess.run([*gdb, *options, os.environ["PROGRAM"]], capture_output=True, text=True, check=True)
    assert "Python Exception" not in result.stdout + result.stderr, result.stdout + result.stderr
    return [line.partition(" = ")[2] for line in result.stdout.splitlines() if line.startswith("$")]


class Printers(unittest.TestCase):
    maxDiff = None

    def test_every_kind_type_and_state(self) -> None:
        shown = debug(*(f"print {name}" for name in EXPECTED), "info locals")
        self.assertEqual(dict(zip(EXPECTED, shown, strict=True)), EXPECTED)

    def test_print_elements_bounds_the_values(self) -> None:
        deep, row, huge = debug("print deep", "set print elements unlimited", "print long_row", "print huge")
        self.assertIn(deep.partition(" = ")[2].count("0"), range(1, 201))
        self.assertEqual(row.partition(" = ")[2], "{" + ", ".join(map(str, range(1000))) + "}")
        self.assertEqual(huge, EXPECTED["huge"])


if __name__ == "__main__":
    unittest.main()

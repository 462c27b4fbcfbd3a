"""Tests that the check of the layers finds each kind of violation, when one is added to the headers."""

import unittest

from weft_dev import includes, layers

HEADERS = includes.read()

# A file, the line that it gains, and what must then be reported.
VIOLATIONS = [
    (
        "kernels/new.hpp",
        '#include "weft/tensor/tensor.hpp"',
        "kernels/new.hpp includes tensor/tensor.hpp, which is not",
    ),
    ("kernels/new.hpp", "#  include <weft/ops/math.hpp>", "kernels/new.hpp includes ops/math.hpp, which is not"),
    ("kernels/new.hpp", '#include "../ops/math.hpp"', "includes ../ops/math.hpp, which is neither"),
    ("eval/new.hpp", '#include "weft/weft.hpp"', "eval/new.hpp includes weft.hpp, which is not"),
    ("weft.hpp", '#include "weft/io/file.hpp"', "weft.hpp includes io/file.hpp, which is not"),
    ("quant/new.ipp", '#include "weft/onnx/load.hpp"', "quant/new.ipp includes onnx/load.hpp, which is not"),
    ("ops/new.hpp", '#include "weft/ops/missing.hpp"', "includes ops/missing.hpp, which does not exist"),
    ("extras/new.hpp", "", "extras/new.hpp is in no layer"),
    ("core/config.hpp", '#include "weft/core/dims.hpp"', "which is a cycle"),
    ("ops/new.hpp", "#include <xsimd/xsimd.hpp>", "includes xsimd/xsimd.hpp, which belongs in simd/"),
    ("ops/new.hpp", "using Batch = xsimd::batch<float>;", "ops/new.hpp names xsimd"),
    ("kernels/new.hpp", "auto sum = _mm256_add_ps(a, b);", "names _mm256_add_ps"),
    ("kernels/new.hpp", "auto sum = vaddq_f32(a, b);", "names vaddq_f32"),
    ("graph/new.ipp", "#include <miniz.h>", "graph/new.ipp includes miniz.h, which belongs in"),
    ("io/new.hpp", "#include <boost/any.hpp>", "includes boost/any.hpp, which is neither"),
    ("io/npy.hpp", '#include "weft/io/safetensors.hpp"', "io/npy.hpp must not need nlohmann/json.hpp"),
]


def violations_with(name: str, line: str) -> list[str]:
    text = HEADERS[name].text if name in HEADERS else ""
    return layers.violations({**HEADERS, name: includes.parse(f"{text}{line}\n")})


class Layers(unittest.TestCase):
    def test_each_violation_is_found(self) -> None:
        for name, line, expected in VIOLATIONS:
            with self.subTest(line):
                self.assertIn(expected, "\n".join(violations_with(name, line)))

    def test_comments_and_messages_may_name_anything(self) -> None:
        self.assertEqual(violations_with("ops/new.hpp", 'auto text = "xsimd";  // _mm_add_ps'), [])


if __name__ == "__main__":
    unittest.main()

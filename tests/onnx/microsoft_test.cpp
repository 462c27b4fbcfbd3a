#include <doctest/doctest.h>

#include <string>

#include "onnx/messages.hpp"
#include "weft/graph/evaluate.hpp"

namespace {

using namespace weft::test::onnx;
using weft::Integers;
using weft::Reals;
using weft::test::bytes_of;

/// The stored x is 10, 14, 6, 30, which with `half` and `ten` stands for 0, 2, -2, 10.
Reals result_of(const std::string& op, const Names& inputs, const Integers& shape, const Bytes& attributes = {}) {
  const Bytes constants =
      initializer("x", u8, shape, packed(5, {10, 14, 6, 30})) + initializer("ten", u8, {}, packed(5, {10})) +
      initializer("half", f32, {}, raw(bytes_of({0.5F}))) + initializer("quarter", f32, {}, raw(bytes_of({0.25F}))) +
      initializer("bias", i32, {2}, packed(5, {4, 8}));
  const Bytes call = node(op, inputs, {"y"}, domain("com.microsoft") + attributes);
  return weft::reals_of(weft::evaluate(load(model(constants + call + output("y"))), {})[0]);
}

}  // namespace

TEST_CASE("the operators of ONNX Runtime's quantizer") {
  const Names one = {"x", "half", "ten", "quarter", "ten"};
  CHECK(result_of("QLinearAdd", {"x", "half", "ten", "x", "quarter", "", "half", "ten"}, {4}) == Reals{15, 21, 9, 45});
  CHECK(result_of("QLinearMul", {"x", "half", "ten", "x", "half", "ten", "quarter"}, {4}) == Reals{0, 16, 16, 255});
  CHECK(result_of("QLinearSigmoid", one, {4}) == Reals{12, 14, 10, 14});
  CHECK(result_of("QLinearLeakyRelu", one, {4}, real("alpha", 0.25F)) == Reals{10, 18, 8, 50});
  CHECK(result_of("QLinearGlobalAveragePool", one, {1, 2, 2}) == Reals{14, 26});
  CHECK(result_of("QLinearGlobalAveragePool", one, {1, 2, 2}, integer("channels_last", 1)) == Reals{6, 34});
  CHECK(result_of("QLinearConcat", {"quarter", "ten", "x", "half", "ten", "x", "quarter", "ten"}, {4},
                  integer("axis", 0)) == Reals{10, 18, 2, 50, 10, 14, 6, 30});

  const Names product = {"x", "half", "ten", "x", "half", "ten", "bias"};
  CHECK(result_of("QGemm", product, {2, 2}, integer("transB", 1) + real("alpha", 2)) == Reals{10, 44, 42, 212});
  CHECK(result_of("QGemm", {"x", "half", "ten", "x", "half", "ten", "bias", "half", "ten"}, {2, 2},
                  integer("transA", 1)) == Reals{20, 0, 0, 222});
}

#include <doctest/doctest.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "onnx/messages.hpp"
#include "weft/graph/executor.hpp"

// Corners of the specification that its node tests leave out. The expected values are worked out from its formulas.

namespace {

using namespace weft::test::onnx;
using weft::dyn;
using weft::Integers;
using weft::Reals;
using weft::test::bytes_of;

/// The first output, for an input of 0, 1, 2 and so on.
Reals on_counted(const Bytes& graph, const weft::Dims& shape, weft::Index opset = 19) {
  weft::AnyTensor x(weft::detail::uninitialized_elements(weft::DType::float32, shape));
  for (weft::Index place = 0; place < x.size(); ++place) x.data<float>()[place] = static_cast<float>(place);
  const weft::Executor run(load(model(input("x", Integers(shape.size(), dyn)) + graph + output("y"), opset)));
  return weft::reals_of(run({{"x", x}})[0]);
}

Bytes scales(float scale) { return initializer("s", f32, {1}, raw(bytes_of({scale}))); }

}  // namespace

TEST_CASE("a backward Slice from before the first element starts at that element") {
  const Bytes graph =
      list("from", {-3}) + list("to", {-99}) + list("by", {-1}) + node("Slice", {"x", "from", "to", "", "by"}, {"y"});
  CHECK(on_counted(graph, {4}) == Reals{1, 0});
  CHECK(on_counted(graph, {2}) == Reals{0});
  CHECK(on_counted(graph, {0}).empty());
}

TEST_CASE("a wrapping Pad repeats what its negative pads leave") {
  const auto wrap = [](const Integers& pads) {
    return on_counted(list("p", pads) + node("Pad", {"x", "p"}, {"y"}, text("mode", "wrap")), {4});
  };
  CHECK(wrap({-1, 2}) == Reals{1, 2, 3, 1, 2});
  CHECK(wrap({2, -1}) == Reals{1, 2, 0, 1, 2});
  CHECK_THROWS_WITH(wrap({-4, 1}), doctest::Contains("no elements to wrap"));
}

TEST_CASE("Resize aligns the corners of the output that it gives, and divides by a scale in float") {
  const auto resize = [](const std::string& coordinates, const Bytes& rest) {
    return node("Resize", {"x", "", "s"}, {"y"}, text("coordinate_transformation_mode", coordinates) + rest);
  };
  CHECK(on_counted(scales(0.5F) + resize("align_corners", text("mode", "linear")), {7}) == Reals{0, 3, 6});
  CHECK(on_counted(scales(1.1F) + resize("asymmetric", text("nearest_mode", "floor")), {12}).at(11) == 10);
}

TEST_CASE("a float16 result is finite even if a part of it would overflow") {
  // They are 2^15, -2^15 and 2^-10.
  const Bytes numbers = initializer("big", f16, {1, 1}, number(5, 0x7800)) +
                        initializer("low", f16, {1, 1}, number(5, 0xF800)) +
                        initializer("tiny", f16, {1, 1}, number(5, 0x1400));
  const auto result = [&](const Bytes& nodes) { return on_counted(numbers + nodes, {1}); };
  CHECK(result(node("Mean", {"big", "big"}, {"y"})) == Reals{0x1p15});
  CHECK(result(node("Sum", {"big", "big", "low"}, {"y"})) == Reals{0x1p15});
  CHECK(result(node("Gemm", {"big", "big"}, {"y"}, real("alpha", 0x1p-26F))) == Reals{16});
  CHECK(result(node("Einsum", {"big", "big", "tiny", "tiny"}, {"y"}, text("equation", "ij,jk,kl,lm"))) == Reals{1024});
}

TEST_CASE("extents that turn out not to fit are errors, as they are when they are known at load") {
  using doctest::Contains;
  const Bytes halves = node("Split", {"x"}, {"y", "z"});
  CHECK(on_counted(halves, {4}, 13) == Reals{0, 1});
  CHECK_THROWS_WITH(on_counted(halves, {5}, 13), Contains("no 2 equal parts"));
  CHECK_THROWS_WITH(on_counted(list("n", {1, 2}) + node("Split", {"x", "n"}, {"y", "z"}), {4}),
                    Contains("do not add up"));

  const Bytes gemm = initializer("w", f32, {1, 1}, raw(bytes_of({2.0F}))) +
                     initializer("c", f32, {2, 1}, raw(bytes_of({1.0F, 5.0F}))) + node("Gemm", {"x", "w", "c"}, {"y"});
  CHECK(on_counted(gemm, {2, 1}) == Reals{1, 7});
  CHECK_THROWS_WITH(on_counted(gemm, {1, 1}), Contains("C does not broadcast"));

  const Bytes gather = initializer("at", i64, {2, 1}, packed(7, {1, 0})) +
                       node("GatherElements", {"x", "at"}, {"y"}, integer("axis", 1));
  CHECK(on_counted(gather, {3, 2}) == Reals{1, 2});
  CHECK_THROWS_WITH(on_counted(gather, {1, 2}), Contains("larger than the data"));

  const Bytes reverse = list("n", {2}) + node("ReverseSequence", {"x", "n"}, {"y"});
  CHECK(on_counted(reverse, {3, 1}) == Reals{1, 0, 2});
  CHECK_THROWS_WITH(on_counted(reverse, {3, 2}), Contains("one length for each sequence"));

  const Bytes pad = list("p", {1, 1}) + node("Shape", {"x"}, {"axes"}) + node("Pad", {"x", "p", "", "axes"}, {"y"});
  CHECK_THROWS_WITH(on_counted(pad, {2}), Contains("an axis is out of range"));
}

TEST_CASE("a recurrent sequence cannot be longer than its input") {
  const auto last_state = [](weft::Index length) {
    return on_counted(
        initializer("w", f32, {1, 1, 1}, raw(bytes_of({1.0F}))) + initializer("n", i32, {1}, number(5, length)) +
            node("RNN", {"x", "w", "w", "", "n"}, {"", "y"}, attribute("activations", 8, nested(9, "Relu"))),
        {4, 1, 1});
  };
  CHECK(last_state(3) == Reals{3});
  CHECK(last_state(4) == Reals{6});
  for (const weft::Index length : {5, -1}) CHECK_THROWS_WITH(last_state(length), doctest::Contains("out of range"));
}

TEST_CASE("a model names its data files without their being read") {
  const weft::test::Folder folder;
  const std::string path = folder.file(model(initializer("a", f32, {2}, external("./data")) +
                                             initializer("b", f32, {2}, external("./data", "8")) + output("a")));
  CHECK(weft::onnx_data_files(path) == std::vector<std::filesystem::path>{folder / "data"});
}

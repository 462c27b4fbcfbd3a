#include <cstdint>

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

TEST_CASE("a shape error names the operator and both shapes") {
  const Tensor<float, 2> a = zeros({3, 4});
  const Tensor<float, 2> b = zeros({0, 4});
  CHECK_FAILS("weft::add: shapes [3, 4] and [0, 4]", a + b);
  CHECK_FAILS("weft::subtract: shapes [3, 4] and [4, 3]", a - transpose(a));
  CHECK_FAILS("weft::multiply: shapes [3, 4] and [3]", a * sum(a, 1));
  CHECK_FAILS("weft::less: shapes [0, 4] and [3, 4]", b < a);
  CHECK_FAILS("weft::maximum: shapes [3, 4] and [0, 4]", maximum(a, b));
  CHECK_FAILS("weft::where: shapes [3, 4] and [3, 4] and [0, 4]", where(a > 0, a, b));
  CHECK_FAILS("weft::matmul: shapes [3, 4] and [0, 4]", matmul(a, b));
  CHECK_FAILS("weft::matmul: the batch axes of shapes [2, 1, 1] and [3, 1, 1]",
              matmul(zeros({2, 1, 1}), zeros({3, 1, 1})));
  CHECK_FAILS("weft::reshape: cannot reshape [3, 4] to [5, -1]", reshape(a, {5, -1}));
  CHECK_FAILS("weft::reshape: cannot reshape [3, 4] to [11]", reshape(a + 1, {11}));
  CHECK_FAILS("weft::item: needs exactly one element, but the shape is [3, 4]", a.item());
}

TEST_CASE("a bad axis is an error") {
  const Tensor<float, 2> a = zeros({3, 4});
  CHECK_FAILS("weft::sum: axis 2 is out of range for rank 2", sum(a, 2));
  CHECK_FAILS("weft::mean: axis -3", mean(a, -3));
  CHECK_FAILS("weft::max: axis 1 is repeated", max(a, {1, -1}));
  CHECK_FAILS("weft::argmax: axis 2", argmax(a, 2));
  CHECK_FAILS("weft::softmax: axis 2", softmax(a, 2));
  CHECK_FAILS("weft::permute: axis 0 is repeated", permute(a, {0, 0}));
  CHECK_FAILS("weft::transpose: axis 2", transpose(a, 0, 2));
  CHECK_FAILS("weft::flip: axis 2", flip(a + 1, 2));
  CHECK_FAILS("weft::squeeze: axis 0 of shape [3, 4]", squeeze(a, 0));
}

TEST_CASE("at always checks its indices, and so do parentheses in a debug build") {
  Tensor<float, 2> a = zeros({3, 4});
  CHECK_FAILS("index 3 is out of range for axis 0 of extent 3", a.at(3, 0));
  CHECK_FAILS("index -5 is out of range for axis 1 of extent 4", a.at(0, -5));
  CHECK_FAILS("out of range", a.at(0, SIZE_MAX));
  CHECK_FAILS("index 3 is out of range", a(3));
  CHECK_FAILS("index 4 is out of range", (a + 1)(whole, 4));
#ifndef NDEBUG
  CHECK_FAILS("index 4 is out of range", a(0, 4));
#endif
}

TEST_CASE("a failed assignment leaves the destination as it was") {
  Tensor<float, 2> a = {{1, 2, 3}, {4, 5, 6}};
  const float* const buffer = a.data();
  const Tensor<float, 2> other = zeros({3, 3});
  CHECK_FAILS("[2, 3] and [3, 3]", a = a + other);
  CHECK_FAILS("[2, 3] and [3, 3]", a += other);
  CHECK_FAILS("weft::assign: shape [3, 3] does not broadcast to the destination's [2, 3]", a() = other);
  CHECK_FAILS("[3, 3] does not broadcast to the destination's [1, 3]", a(range(0, 1)) += other);
  CHECK_FAILS("the mask has shape [3, 3] but the tensor [2, 3]", a(other > 0) = 0);
  CHECK_FAILS("ragged", a = {{1, 2, 3}, {4}});
  CHECK_FAILS("reaches some elements more than once", View<float, 2>(a.data(), {2, 3}, {0, 1}) = other(0));
  CHECK(a.data() == buffer);
  CHECK(values_of(a) == shaped({2, 3}, {1, 2, 3, 4, 5, 6}));
}

TEST_CASE("a run-time shape must fit the static extents") {
  Shaped<float, dyn, 2> points = {{1, 2}};
  Shaped<float, 1, 2> small = {{1, 2}};
  const Tensor<float, 2> other = zeros({3, 3});
  CHECK_FAILS("shape [3, 3] does not fit the static extents", points = other);
  CHECK_FAILS("shape [3, 3] does not fit the static extents", small = other);
  CHECK_FAILS("shape [3, 3] does not fit the static extents", Shaped<float, dyn, 2>(zeros({3, 3})));
  CHECK_FAILS("shape [1, 3] does not fit the static extents", small = {{1, 2, 3}});
  CHECK(values_of(points) == shaped({1, 2}, {1, 2}));
  CHECK(values_of(small) == shaped({1, 2}, {1, 2}));
}

TEST_CASE("an integer that the element type cannot hold is an error") {
  Tensor<std::uint8_t, 1> bytes = {1, 2};
  CHECK_FAILS("weft::add: the number 256 does not fit uint8", bytes + 256);
  CHECK_FAILS("the number -1 does not fit uint8", bytes > -1);
  CHECK_FAILS("the number 300 does not fit uint8", bytes = 300);
  CHECK(values_of(bytes) == row({1, 2}));
}

TEST_CASE("a shape that cannot be addressed is an error") {
  CHECK_FAILS("negative extent", zeros({2, -1}));
  CHECK_FAILS("too large", empty({Index{1} << 40, Index{1} << 40}));
  CHECK_FAILS("cannot reshape", reshape(zeros({0}), {Index{1} << 32, Index{1} << 32}));
}

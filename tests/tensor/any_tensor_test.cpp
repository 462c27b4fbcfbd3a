#include "weft/tensor/any_tensor.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include <weft/weft.hpp>

namespace {

using weft::AnyConstant;
using weft::AnyTensor;
using weft::Dims;
using weft::DType;
using weft::Tensor;

template <class X>
auto values(const X& x) {
  return std::vector<weft::value_t<X>>(x.begin(), x.end());
}

TEST_CASE("an AnyTensor holds the values of any expression") {
  const Tensor<int, 2> x = {{1, 2, 3}, {4, 5, 6}};
  const AnyTensor lazy = x * 2;
  CHECK(lazy.dtype() == DType::int32);
  CHECK(lazy.rank() == 2);
  CHECK(lazy.shape() == Dims{2, 3});
  CHECK(lazy.size() == 6);
  CHECK(lazy.bytes().size() == 24);
  CHECK(values(lazy.as<int, 2>()) == std::vector{2, 4, 6, 8, 10, 12});
  CHECK(values(AnyTensor(weft::transpose(x)).as<int, 2>()) == std::vector{1, 4, 2, 5, 3, 6});
  CHECK(values(AnyTensor(weft::Shaped<int, 2>{7, 8}).as<int, 1>()) == std::vector{7, 8});
  CHECK(AnyTensor(weft::full<int>({}, 9)).to<double, 0>().item() == 9);
  CHECK(AnyTensor().to<int, 1>().size() == 0);
}

TEST_CASE("copies of an AnyTensor are independent") {
  Tensor<int, 1> x = {1, 2};
  AnyTensor original = x;
  const AnyTensor constructed = original;
  AnyTensor assigned;
  assigned = original;
  const AnyConstant frozen = original;
  const auto typed = original.as<int, 1>();
  original.data<int>()[0] = 9;
  CHECK(original.as<int, 1>()(0) == 9);
  for (const int first : {x(0), *constructed.data<int>(), *assigned.data<int>(), *frozen.data<int>(), typed(0)}) {
    CHECK(first == 1);
  }
}

TEST_CASE("a temporary's buffer passes through, unless a slice shares it") {
  Tensor<int, 1> x = {1, 2};
  const int* address = x.data();
  Tensor<int, 1> back = AnyTensor(AnyTensor(std::move(x)).as<int, 1>()).to<int, 1>();
  CHECK(back.data() == address);

  const auto slice = back(weft::whole);
  const AnyConstant frozen = std::move(back);
  slice(0) = 9;
  CHECK(*frozen.data<int>() == 1);
}

TEST_CASE("another type or rank is an error that names both") {
  AnyTensor x = Tensor<int, 1>{1, 2};
  CHECK_THROWS_WITH_AS((x.as<float, 1>()),
                       "weft::as: asked for float32 of rank 1, but the tensor is int32 of rank 1, shape [2]; "
                       "to<T, Rank>() converts the type",
                       weft::Error);
  CHECK_THROWS_WITH_AS((x.to<int, 2>()),
                       "weft::to: asked for int32 of rank 2, but the tensor is int32 of rank 1, shape [2]",
                       weft::Error);
  CHECK_THROWS_AS((AnyTensor(x).as<int, 0>()), weft::Error);
  CHECK_THROWS_WITH_AS(x.data<bool>(), "weft::data: asked for bool, but the tensor is int32", weft::Error);
}

TEST_CASE("to converts as cast does") {
  const AnyTensor floats = Tensor<float, 1>{-1.9F, 0, 2.9F, 300, NAN, -INFINITY};
  CHECK(values(floats.to<std::int8_t, 1>()) == std::vector<std::int8_t>{-1, 0, 2, 127, 0, -128});
  CHECK(values(floats.to<bool, 1>()) == std::vector{true, false, true, true, true, true});
  CHECK(values(AnyTensor(Tensor<int, 1>{300, -129}).to<std::int8_t, 1>()) == std::vector<std::int8_t>{44, 127});
}

TEST_CASE("to reads every type, at every length of tail") {
  for (int type = 0; type < static_cast<int>(DType::invalid); ++type) {
    weft::visit_dtype(static_cast<DType>(type), []<class T>(T /*tag*/) {
      std::vector<double> expected;
      for (int length = 0; length < 70; ++length) {
        Tensor<T, 1> x = weft::empty<T>({length});
        for (int i = 0; i < length; ++i) x(i) = static_cast<T>(static_cast<float>(i));
        CHECK(values(AnyTensor(x).to<double, 1>()) == expected);
        expected.push_back(std::same_as<T, bool> ? length != 0 : length);
      }
    });
  }
}

TEST_CASE("an AnyConstant, its copies and its Constants share elements and packed forms") {
  const auto weights = weft::constant(Tensor<int, 2>{{1, 2}, {3, 4}});
  const AnyConstant any = weights;
  const weft::Constant<int, 2> typed = AnyConstant(any).as<int, 2>();
  CHECK(typed.data() == weights.data());
  CHECK(any.to<int, 2>().data() == weights.data());
  CHECK(typed.buffer().cache() == weights.buffer().cache());

  const weft::Constant<double, 2> converted = any.to<double, 2>();
  CHECK(values(converted) == std::vector<double>{1, 2, 3, 4});
  CHECK(AnyConstant(any).to<double, 2>().data() == converted.data());
  CHECK(converted.buffer().cache() == weights.buffer().cache());

  CHECK(values(AnyConstant(weft::transpose(weights)).as<int, 2>()) == std::vector{1, 3, 2, 4});
  CHECK(AnyTensor(any).data<int>() != weights.data());
}

TEST_CASE("conversions still work once a constant's cache is full") {
  const AnyConstant any = Tensor<int, 1>{1, 2};
  const auto weights = any.as<int, 1>();
  for (weft::Index form = 0; form < 4; ++form) {
    weights.buffer().cache()->get({"", "test", weights.data(), {}, form}, 64, [](std::byte* /*form*/) {});
  }
  const auto converted = any.to<double, 1>();
  CHECK(values(converted) == std::vector<double>{1, 2});
  CHECK(converted.buffer().cache() != nullptr);
  CHECK(converted.buffer().cache() != weights.buffer().cache());
}

}  // namespace

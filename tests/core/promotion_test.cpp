#include <cstdint>

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

TEST_CASE("promotion follows PyTorch, and NumPy for the pairs that PyTorch refuses") {
  using D = DType;
  constexpr D b = D::boolean, i8 = D::int8, i16 = D::int16, i32 = D::int32, i64 = D::int64, u8 = D::uint8,
              u16 = D::uint16, u32 = D::uint32, u64 = D::uint64, f16 = D::float16, bf16 = D::bfloat16, f32 = D::float32,
              f64 = D::float64, no = D::invalid;
  // From torch.promote_types and numpy.promote_types. The first row lists the types.
  constexpr D table[13][13] = {
      {b, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64},
      {i8, i8, i16, i32, i64, i16, i32, i64, no, f16, bf16, f32, f64},
      {i16, i16, i16, i32, i64, i16, i32, i64, no, f16, bf16, f32, f64},
      {i32, i32, i32, i32, i64, i32, i32, i64, no, f16, bf16, f32, f64},
      {i64, i64, i64, i64, i64, i64, i64, i64, no, f16, bf16, f32, f64},
      {u8, i16, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64},
      {u16, i32, i32, i32, i64, u16, u16, u32, u64, f16, bf16, f32, f64},
      {u32, i64, i64, i64, i64, u32, u32, u32, u64, f16, bf16, f32, f64},
      {u64, no, no, no, no, u64, u64, u64, u64, f16, bf16, f32, f64},
      {f16, f16, f16, f16, f16, f16, f16, f16, f16, f16, f32, f32, f64},
      {bf16, bf16, bf16, bf16, bf16, bf16, bf16, bf16, bf16, f32, bf16, f32, f64},
      {f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f64},
      {f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64, f64},
  };
  for (int i = 0; i < 13; ++i) {
    for (int j = 0; j < 13; ++j) CHECK(to_string(promote(table[0][i], table[0][j])) == to_string(table[i][j]));
  }
}

namespace {

template <class T>
Tensor<T, 1> of() {
  return {};
}
template <Index... Sizes>
Shaped<float, Sizes...> sized() {
  return {};
}

}  // namespace

#define HAS_TYPE(T, ...) static_assert(has_type<decltype(__VA_ARGS__), T>)
#define HAS_SIGN(sign, ...) static_assert(sign_v<decltype(__VA_ARGS__)> == Sign::sign)

// A number counts only by its class, and a rank-0 tensor by its type.
HAS_TYPE(float, of<float>() * 2.0);
HAS_TYPE(float16, of<float16>() * 2.0);
HAS_TYPE(std::uint8_t, 1L + of<std::uint8_t>());
HAS_TYPE(float, of<std::int64_t>() + 0.5);
HAS_TYPE(std::int64_t, of<bool>() + 1);
HAS_TYPE(bool, of<bool>() + true);
HAS_TYPE(double, of<float>() + Tensor<double, 0>());

HAS_TYPE(float, of<int>() / of<int>());
HAS_TYPE(float, sqrt(of<std::int64_t>()));
HAS_TYPE(bool, of<int>() < 0.5);
HAS_TYPE(std::int16_t, where(of<bool>(), of<std::int8_t>(), of<std::uint8_t>()));
HAS_TYPE(std::int64_t, sum(of<bool>()));
HAS_TYPE(std::uint64_t, sum(of<std::uint8_t>()));
HAS_TYPE(float, mean(of<int>()));
HAS_TYPE(bfloat16, max(of<bfloat16>()));
HAS_TYPE(std::int64_t, argmax(of<float>()));
HAS_TYPE(std::int32_t, matmul(of<std::int8_t>(), of<std::uint8_t>()));
HAS_TYPE(float16, matmul(of<float16>(), of<float16>()));

using Floats = Tensor<float, 1>;
using Positive = decltype(exp(abs(Floats())));
#define POSITIVE std::declval<Positive>()
HAS_SIGN(any, Floats());
HAS_SIGN(non_negative, of<std::uint8_t>() - 1);
HAS_SIGN(non_negative, Floats() < 0);
HAS_SIGN(non_negative, exp(Floats()));  // it underflows
HAS_SIGN(positive, POSITIVE);
HAS_SIGN(negative, -POSITIVE);
HAS_SIGN(positive, POSITIVE + relu(Floats()));
HAS_SIGN(any, POSITIVE - POSITIVE);
HAS_SIGN(any, POSITIVE + 1);  // a number has no sign at compile time
HAS_SIGN(non_negative, POSITIVE* POSITIVE);
HAS_SIGN(non_positive, -POSITIVE / abs(Floats()));
HAS_SIGN(any, POSITIVE / relu(Floats()));  // relu keeps -0.0
HAS_SIGN(zero, relu(-POSITIVE));
HAS_SIGN(never, sqrt(-POSITIVE));
HAS_SIGN(positive, maximum(Floats(), POSITIVE));
HAS_SIGN(negative, minimum(Floats(), -POSITIVE));
HAS_SIGN(non_zero, where(of<bool>(), POSITIVE, -POSITIVE));
HAS_SIGN(positive, cast<double>(POSITIVE));
HAS_SIGN(non_negative, cast<int>(POSITIVE));
HAS_SIGN(zero, cast<unsigned>(-POSITIVE));
HAS_SIGN(any, abs(of<int>()));  // integers wrap
HAS_SIGN(any, relu(of<int>()) + relu(of<int>()));
HAS_SIGN(any, cast<std::int8_t>(of<std::uint8_t>()));

static_assert(extents_v<decltype(sized<dyn, 1>() + sized<3>())> == Dims{dyn, 3});
static_assert(extents_v<decltype(sized<dyn, 1>() + sized<2, dyn>())> == Dims{2, dyn});
static_assert(extents_v<decltype(sum(sized<2, 3, 4>(), axis<1>))> == Dims{2, 4});
static_assert(extents_v<decltype(sum(sized<2, 3, 4>(), axis<0, -1>, keepdims))> == Dims{1, 3, 1});
static_assert(extents_v<decltype(sum(sized<2, 3, 4>(), 1))> == Dims{dyn, dyn});
static_assert(extents_v<decltype(matmul(sized<5, dyn, 3>(), sized<3, 2>()))> == Dims{5, dyn, 2});
static_assert(extents_v<decltype(transpose(sized<dyn, 3>()))> == Dims{3, dyn});
static_assert(extents_v<decltype(sized<2, 3, 4>()(0, newaxis, range(0, 1)))> == Dims{1, dyn, 4});
static_assert(std::same_as<decltype(eval(sized<3, 3>() + 1)), Shaped<float, 3, 3>>);

#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/quantized.hpp"
#include "weft/expr/elementwise.hpp"
#include "weft/ops/reshape.hpp"
#include "weft/simd/math/rounding.hpp"
#include "weft/simd/quantize.hpp"

// Between real numbers and the integers that stand for them: real = scale * (stored - zero point).

namespace weft {
namespace detail::inline WEFT_ISA {

template <class Stored>
struct Quantize : Elementwise {
  static constexpr std::string_view name = "quantize_each";
  static constexpr int cost = 6;
  static constexpr DType input(DType /*promoted*/) { return DType::float32; }
  static constexpr DType result(DType /*input*/) { return dtype_v<Stored>; }

  template <class P>
  WEFT_INLINE auto operator()(P x, P scale, P zero_point) const {
    const P steps = x / scale;
    if constexpr (sizeof(Stored) < 4) {
      return simd::round_to_storage(steps, zero_point, lowest_stored(dtype_v<Stored>), highest_stored(dtype_v<Stored>));
    } else {
      return simd::saturate<Stored>(simd::roundeven(simd::select(simd::is_nan(steps), P{}, steps)) + zero_point);
    }
  }
  void fields(auto& field) { field.fixed("to", dtype_v<Stored>); }
};

struct Dequantize : Elementwise {
  static constexpr std::string_view name = "dequantize_each";
  static constexpr int cost = 2;
  static constexpr DType input(DType /*promoted*/) { return DType::float32; }
  WEFT_INLINE auto operator()(auto stored, auto scale, auto zero_point) const { return (stored - zero_point) * scale; }
};

/// A zero point for elements of type T is an integer, or a tensor of T.
template <class Zero, class T>
constexpr bool is_zero_point_for() {
  if constexpr (Number<Zero>) {
    return is_integer(dtype_v<Zero>);
  } else {
    return std::same_as<value_t<Zero>, T>;
  }
}

template <class T, class Zero>
decltype(auto) checked_zero_point(std::string_view where, Zero&& zero_point) {
  if constexpr (Number<Zero>) {
    return checked_number<T>(where, zero_point);
  } else {
    return std::forward<Zero>(zero_point);
  }
}

/// A parameter of rank 1 under the shape at which it broadcasts along one axis of `shape`. Any other stays.
template <std::size_t Rank, class Parameter>
auto along_axis(std::string_view where, Parameter&& parameter, const Shape<Rank>& shape, Index given_axis) {
  const std::size_t axis = checked_axis(where, given_axis, Rank);
  if constexpr (operand_extents<Parameter>.size() != 1) {
    return std::forward<Parameter>(parameter);
  } else {
    Shape<Rank> aligned = Dims::filled(Rank, 1).template fixed<Rank>();
    aligned[axis] = parameter.shape()[0];
    if (aligned[axis] != 1 && !may_equal(aligned[axis], shape[axis])) {
      fail(where, "a parameter has ", aligned[axis], " values, but axis ", axis, " of shape ", Dims(shape), " has ",
           shape[axis], " positions");
    }
    return weft::reshape(std::forward<Parameter>(parameter), aligned);
  }
}

template <class Parameter>
concept AxisParameter = Operand<Parameter> && operand_extents<Parameter>
.size() <= 1;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `clamp(round(x / scale) + zero_point)` as `Stored`. It divides in float and rounds ties to even, and NaN gives the
/// zero point. The parameters are numbers, or tensors that broadcast.
template <Number Stored, Expr X, Operand Scale, Operand Zero>
auto quantize(X&& x, Scale&& scale, Zero&& zero_point) {
  using T = TypeOf<dtype_v<Stored>>;
  if constexpr (detail::AnyInvalid<X, Scale, Zero>) {
    return Invalid{};
  } else if constexpr (!detail::is_quantized_storage(dtype_v<T>)) {
    static_assert(detail::never<X>,
                  "weft::quantize: that type cannot be stored; use int8, uint8, int16, uint16 or int32");
    return Invalid{};
  } else if constexpr (!detail::is_zero_point_for<Zero, T>()) {
    static_assert(detail::never<X>,
                  "weft::quantize: the zero point has another type; give an integer, or a tensor of the stored type");
    return Invalid{};
  } else {
    return detail::elementwise(detail::Quantize<T>{}, std::forward<X>(x), std::forward<Scale>(scale),
                               detail::checked_zero_point<T>("quantize", std::forward<Zero>(zero_point)));
  }
}

/// `float(stored - zero_point) * scale`. The parameters are numbers, or tensors that broadcast.
template <Expr X, Operand Scale, Operand Zero>
auto dequantize(X&& stored, Scale&& scale, Zero&& zero_point) {
  using T = value_t<X>;
  if constexpr (detail::AnyInvalid<X, Scale, Zero>) {
    return Invalid{};
  } else if constexpr (!detail::is_quantized_storage(dtype_v<T>) && dtype_v<T> != DType::int64) {
    static_assert(detail::never<X>,
                  "weft::dequantize: the elements are not quantized; give int8, uint8, int16, uint16, int32 or int64");
    return Invalid{};
  } else if constexpr (!detail::is_zero_point_for<Zero, T>()) {
    static_assert(detail::never<X>,
                  "weft::dequantize: the zero point has another type; give an integer, or a tensor of the stored type");
    return Invalid{};
  } else {
    return detail::elementwise(detail::Dequantize{}, std::forward<X>(stored), std::forward<Scale>(scale),
                               detail::checked_zero_point<T>("dequantize", std::forward<Zero>(zero_point)));
  }
}

/// With parameters of rank 1 that have a value for each position along `axis`.
template <Number Stored, Expr X, detail::AxisParameter Scale, detail::AxisParameter Zero>
auto quantize(X&& x, Scale&& scale, Zero&& zero_point, Extent axis) {
  const auto shape = x.shape();
  return weft::quantize<Stored>(std::forward<X>(x),
                                detail::along_axis("quantize", std::forward<Scale>(scale), shape, axis),
                                detail::along_axis("quantize", std::forward<Zero>(zero_point), shape, axis));
}

template <Expr X, detail::AxisParameter Scale, detail::AxisParameter Zero>
auto dequantize(X&& stored, Scale&& scale, Zero&& zero_point, Extent axis) {
  const auto shape = stored.shape();
  return weft::dequantize(std::forward<X>(stored),
                          detail::along_axis("dequantize", std::forward<Scale>(scale), shape, axis),
                          detail::along_axis("dequantize", std::forward<Zero>(zero_point), shape, axis));
}

}  // namespace WEFT_ISA
}  // namespace weft

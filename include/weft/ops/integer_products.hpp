#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/quantized.hpp"
#include "weft/kernels/dot_conv.hpp"
#include "weft/kernels/dot_matmul.hpp"
#include "weft/ops/arithmetic.hpp"
#include "weft/ops/conv.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/quantize.hpp"

// Exact products of quantized operands, each less its zero point.

namespace weft {
namespace detail::inline WEFT_ISA {

inline void check_zero_point_count(std::string_view where, const Dims& zero_point, Index wanted,
                                   std::string_view each) {
  if (zero_point.size() == 1 && !may_equal(zero_point[0], 1) && !may_equal(zero_point[0], wanted)) {
    fail(where, "the zero point has ", zero_point[0], " values, but needs 1, or ", wanted, ": one for each ", each);
  }
}

inline void check_narrow_sums(std::string_view where, DType a, DType b, Index depth) {
  if (needs_wide_sums(a, b, depth)) {
    fail(where, "sums of ", depth, " products of ", a, " and ", b, " can overflow int32; ask for int64 sums");
  }
}

/// The products in each sum of a convolution.
constexpr Index conv_depth(const Dims& w) {
  return all_static(w.part(1, w.size())) ? w.part(1, w.size()).product() : dyn;
}

/// Its operands are bytes: a, b, a's one zero point, and b's one or one for each column.
template <class Dot = simd::ByteDot>
struct ByteMatmul : Operator {
  static constexpr OpKind kind = OpKind::tiled;
  static constexpr std::string_view name = "byte_matmul";

  static constexpr DType type(auto... /*operands*/) { return DType::int32; }
  static constexpr Dims extents(const Dims& a, const Dims& b, const auto&... /*zero_points*/) {
    return Matmul::extents(a, b);
  }

  static Dims shape(const Dims& a, const Dims& b, const Dims& /*a_zero*/, const Dims& b_zero) {
    const Dims result = Matmul::shape(a, b);
    check_zero_point_count("integer_matmul", b_zero, b.size() > 1 ? b.back() : 1, "column");
    check_narrow_sums("integer_matmul", DType::uint8, DType::int8, a.back());
    return result;
  }

  template <class T>
  static void run(const Target& target, const Array& a, const Array& b, const Array& a_zero, const Array& b_zero) {
    DotProduct<Dot>::run(target, a, b, a_zero, b_zero);
  }
};

/// Its operands are bytes: x, w, x's one zero point, and w's one or one for each filter.
template <Format Channels, class Dot>
struct DotConvOf : Conv<Channels> {
  static constexpr std::string_view name = "byte_conv";

  static constexpr DType type(auto... /*operands*/) { return DType::int32; }

  Dims shape(const Dims& x, const Dims& w, const Dims& /*x_zero*/, const Dims& w_zero) const {
    const Dims result = Conv<Channels>::shape(x, w);
    check_zero_point_count("integer_conv", w_zero, w[0], "filter");
    check_narrow_sums("integer_conv", DType::uint8, DType::int8, conv_depth(w));
    return result;
  }

  template <class T>
  void run(const Target& target, const Array& x, const Array& w, const Array& x_zero, const Array& w_zero) const {
    DotConv<Dot>::run(target, x, w, x_zero, w_zero, this->window(x.shape(), w.shape()), this->options.groups);
  }
};

template <Format Channels>
using ByteConv = DotConvOf<Channels, simd::ByteDot>;

/// What the operands of both products must be. It explains itself if they are not.
template <class Sum, class A, class B, class AZero, class BZero>
constexpr bool check_integer_product() {
  constexpr DType a = dtype_v<value_t<A>>;
  constexpr DType b = dtype_v<value_t<B>>;
  if constexpr (AnyInvalid<A, B, AZero, BZero>) {
    return false;
  } else if constexpr (!is_narrow_integer(a) || !is_narrow_integer(b)) {
    static_assert(never<A>, "weft: an integer product takes integers of 8 or 16 bits; convert with weft::quantize<T>");
    return false;
  } else if constexpr (!is_zero_point_for<AZero, value_t<A>>() || !is_zero_point_for<BZero, value_t<B>>() ||
                       operand_extents<AZero>.size() > 0 || operand_extents<BZero>.size() > 1) {
    static_assert(
        never<A>,
        "weft: a zero point does not fit; give an integer, or a tensor of its operand's type that has rank 0, "
        "or for the second operand rank 1");
    return false;
  } else if constexpr (dtype_v<Sum> != DType::int64 && (dtype_v<Sum> != DType::int32 || needs_wide_sums(a, b, dyn))) {
    static_assert(never<A>, "weft: that type cannot hold the sums; ask for std::int64_t, or for bytes std::int32_t");
    return false;
  } else {
    return true;
  }
}

template <class Sum, class A, class B>
using SumOrDefault = std::conditional_t<
    !std::is_void_v<Sum>, Sum,
    std::conditional_t<needs_wide_sums(dtype_v<value_t<A>>, dtype_v<value_t<B>>, dyn), std::int64_t, std::int32_t>>;

template <class X, class Zero>
decltype(auto) zero_point_tensor(std::string_view where, Zero&& zero_point) {
  if constexpr (Number<Zero>) {
    return weft::full<value_t<X>>(Shape<0>{}, checked_number<value_t<X>>(where, zero_point));
  } else {
    return std::forward<Zero>(zero_point);
  }
}

template <class X, class Zero>
auto centred(std::string_view where, X&& x, Zero&& zero_point) {
  return weft::cast<std::int64_t>(std::forward<X>(x)) -
         checked_zero_point<value_t<X>>(where, std::forward<Zero>(zero_point));
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `matmul(a - a_zero, b - b_zero)`, exactly, for integers of 8 or 16 bits. `b_zero` may have a value for each column.
/// Bytes add up in int32 unless `Sum` is int64, and it is an error if they could overflow that.
template <class Sum = void, Expr A, Expr B, Operand AZero, Operand BZero>
auto integer_matmul(A&& a, B&& b, AZero&& a_zero, BZero&& b_zero) {
  using Used = detail::SumOrDefault<Sum, A, B>;
  constexpr std::string_view name = "integer_matmul";
  if constexpr (!detail::check_integer_product<Used, A, B, AZero, BZero>()) {
    return Invalid{};
  } else if constexpr (detail::AnyInvalid<decltype(weft::matmul(a, b))>) {
    return Invalid{};
  } else if constexpr (dtype_v<Used> == DType::int32) {
    return detail::make_node(detail::ByteMatmul<>{}, std::forward<A>(a), std::forward<B>(b),
                             detail::zero_point_tensor<A>(name, std::forward<AZero>(a_zero)),
                             detail::zero_point_tensor<B>(name, std::forward<BZero>(b_zero)));
  } else {
    if constexpr (Expr<BZero>) {
      detail::check_zero_point_count(name, b_zero.shape(), rank_v<B> > 1 ? Dims(b.shape()).back() : 1, "column");
    }
    return weft::matmul(detail::centred(name, std::forward<A>(a), std::forward<AZero>(a_zero)),
                        detail::centred(name, std::forward<B>(b), std::forward<BZero>(b_zero)));
  }
}

/// `conv(x - x_zero, w - w_zero)` in the same way, so the padding stands for `x_zero`. `w_zero` may have a value for
/// each filter.
template <Format Channels = channels_first, class Sum = void, Expr X, Expr W, Operand XZero, Operand WZero>
auto integer_conv(X&& x, W&& w, XZero&& x_zero, WZero&& w_zero, const ConvOptions& options = {}) {
  using Used = detail::SumOrDefault<Sum, X, W>;
  constexpr std::string_view name = "integer_conv";
  if constexpr (!detail::check_integer_product<Used, X, W, XZero, WZero>()) {
    return Invalid{};
  } else if constexpr (detail::AnyInvalid<decltype(weft::conv<Channels>(x, w))>) {
    return Invalid{};
  } else if constexpr (dtype_v<Used> == DType::int32) {
    return detail::make_node(detail::ByteConv<Channels>{{{}, options}}, std::forward<X>(x), std::forward<W>(w),
                             detail::zero_point_tensor<X>(name, std::forward<XZero>(x_zero)),
                             detail::zero_point_tensor<W>(name, std::forward<WZero>(w_zero)));
  } else {
    auto for_each_filter = detail::along_axis(name, std::forward<WZero>(w_zero), w.shape(), 0);
    return weft::conv<Channels>(detail::centred(name, std::forward<X>(x), std::forward<XZero>(x_zero)),
                                detail::centred(name, std::forward<W>(w), std::move(for_each_filter)), options);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

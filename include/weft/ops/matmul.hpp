#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/matmul.hpp"
#include "weft/kernels/small_matmul.hpp"
#include "weft/ops/cast.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

struct Matmul : Operator {
  static constexpr OpKind kind = OpKind::tiled;
  static constexpr std::string_view name = "matmul";
  static constexpr bool checked_when_static = true;

  /// Narrow integers add up in int32, and 16-bit floats in float.
  static constexpr DType accumulator(DType input) {
    return is_integer(input) && size_of(input) < 4 ? DType::int32 : computed_in(input);
  }

  static constexpr Dims batch(const Dims& x) { return x.part(0, x.size() < 2 ? 0 : x.size() - 2); }
  static constexpr bool depths_fit(const Dims& a, const Dims& b) {
    return may_equal(a.back(), b.back(b.size() > 1 ? 1 : 0));
  }

  WEFT_INLINE static constexpr Dims extents(const Dims& a, const Dims& b) {
    Dims result = broadcast_shape(batch(a), batch(b));
    if (a.size() > 1) result.push_back(a.back(1));
    if (b.size() > 1) result.push_back(b.back());
    return result;
  }

  WEFT_INLINE static Dims shape(const Dims& a, const Dims& b) {
    if (!depths_fit(a, b)) fail(name, "shapes ", a, " and ", b, " do not fit: a needs as many columns as b has rows");
    if (!may_broadcast(batch(a), batch(b))) fail(name, "the batch axes of shapes ", a, " and ", b, " do not broadcast");
    return extents(a, b);
  }

  template <class T>
  static void run(const Target& target, const Array& a, const Array& b) {
    matmul<T>(target, a, b);
  }

  template <Dims A, Dims B, class T>
    requires(A.size() <= 2 && B.size() <= 2)
  WEFT_INLINE static void run_small(T* out, const T* a, const T* b) {
    SmallMatmul<A.product() / A.back(), A.back(), B.product() / A.back()>::run(out, a, b);
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// [..., M, K] times [..., K, N]. Batch axes broadcast, and a vector counts as one row on the left or one column on the
/// right. A Constant on the right is packed once.
template <Expr A, Expr B>
WEFT_INLINE auto matmul(A&& a, B&& b) {
  using detail::Matmul;
  constexpr DType input = promote(dtype_v<value_t<A>>, dtype_v<value_t<B>>);
  if constexpr (detail::AnyInvalid<A, B>) {
    return Invalid{};
  } else if constexpr (rank_v<A> == 0 || rank_v<B> == 0) {
    static_assert(detail::never<A>, "weft::matmul: each operand needs at least one axis; to scale, use *");
    return Invalid{};
  } else if constexpr (input == DType::boolean || input == DType::invalid) {
    static_assert(detail::never<A>,
                  "weft::matmul: the operands need a common numeric type; convert with weft::cast<T>");
    return Invalid{};
  } else if constexpr (!Matmul::depths_fit(extents_v<A>, extents_v<B>)) {
    static_assert(detail::never<A>, "weft::matmul: a needs as many columns as b has rows");
    return Invalid{};
  } else if constexpr (!detail::may_broadcast(Matmul::batch(extents_v<A>), Matmul::batch(extents_v<B>))) {
    static_assert(detail::never<A>, "weft::matmul: the static batch extents do not broadcast");
    return Invalid{};
  } else {
    constexpr DType sums = Matmul::accumulator(input);
    return detail::converting_node < is_integer(input) ? sums : input,
           sums > (Matmul{}, std::forward<A>(a), std::forward<B>(b));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

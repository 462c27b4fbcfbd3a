#pragma once

#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/triangle.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

template <bool Lower>
struct Triangle : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = Lower ? "tril" : "triu";
  static constexpr bool works_in_place = true;
  static constexpr bool runs_dense = true;
  Index diagonal;

  static constexpr Signs sign(DType /*type*/, Signs x) { return {x.sign | Sign::zero, x.sign_bit_clear}; }
  static constexpr Dims extents(const Dims& x) { return x; }
  WEFT_INLINE static Dims shape(const Dims& x) { return x; }
  template <class T>
  void run(const Array& out, const Array& x) const {
    keep_triangle<sizeof(T)>(out, x, Lower, diagonal);
  }
  template <class T, std::size_t Rank>
  WEFT_INLINE bool run_dense(T* out, const Shape<Rank>& shape, const auto& x) const {
    const Index rows = shape[Rank - 2];
    const Index cols = shape[Rank - 1];
    for (Index first = 0, count = count_of(shape); first < count; first += rows * cols) {
      cut_rows<simd::UnsignedOfSize<sizeof(T)>>({as_bits(out + first), cols, 1}, {as_bits(x.data() + first), cols, 1},
                                                0, rows, cols, Lower, diagonal);
    }
    return true;
  }
  void fields(auto& field) { field("diagonal", diagonal); }
  bool operator==(const Triangle&) const = default;
};

template <bool Lower, class X>
auto make_triangle(X&& x, Index diagonal) {
  if constexpr (rank_v<X> < 2) {
    static_assert(already_reported<X>,
                  "weft: tril and triu need at least two axes; give a matrix, or a batch of matrices");
    return Invalid{};
  } else {
    return make_node(Triangle<Lower>{{}, diagonal}, std::forward<X>(x));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Zeroes what lies above a diagonal of the last two axes. Diagonal 0 is the main one, and 1 the next above it.
template <Expr X>
auto tril(X&& x, Extent diagonal = 0) {
  return detail::make_triangle<true>(std::forward<X>(x), diagonal);
}

/// Zeroes what lies below that diagonal.
template <Expr X>
auto triu(X&& x, Extent diagonal = 0) {
  return detail::make_triangle<false>(std::forward<X>(x), diagonal);
}

}  // namespace WEFT_ISA
}  // namespace weft

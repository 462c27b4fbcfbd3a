#pragma once

#include <cstddef>
#include <string_view>

#include "weft/expr/node.hpp"
#include "weft/kernels/topk.hpp"
#include "weft/tensor/create.hpp"

namespace weft {

struct TopKOptions {
  Index axis = -1;
  bool largest = true;
};

namespace detail::inline WEFT_ISA {

struct TopKIndices {
  static constexpr std::string_view name = "topk_indices";
  Index k = 1;
  TopKOptions options;

  Dims shape(Dims x) const {
    const std::size_t axis = checked_axis("topk", options.axis, x.size());
    if (k < 0 || (x[axis] != dyn && k > x[axis])) fail("topk", "cannot take ", k, " along axis ", axis, " of ", x);
    x[axis] = k;
    return x;
  }
  void fields(auto& field) {
    field("k", k);
    field("axis", options.axis);
    field("largest", options.largest);
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

template <class Values, class Indices>
struct TopK {
  Values values;
  Indices indices;
};

/// The k largest or smallest elements along an axis and their positions, best first, as tensors. NaN counts as the
/// largest, and the earlier of two equal elements comes first.
template <Expr X>
auto topk(const X& x, Extent k, TopKOptions options = {}) {
  using T = value_t<X>;
  constexpr std::size_t rank = rank_v<X>;
  if constexpr (rank == 0) {
    static_assert(detail::already_reported<X>, "weft::topk: the tensor has no axis; add one with weft::unsqueeze");
    return TopK<Invalid, Invalid>{};
  } else if constexpr (detail::is_traced<X>) {
    return record_topk(detail::TopKIndices{k, options}, x);
  } else if constexpr (!detail::InMemory<X>) {
    return weft::topk(eval(x), k, options);
  } else {
    const std::size_t axis = detail::checked_axis("topk", options.axis, rank);
    const Shape<rank> shape = detail::TopKIndices{k, options}.shape(x.shape()).template fixed<rank>();
    TopK<Tensor<T, rank>, Tensor<Index, rank>> best = {weft::empty<T>(shape), weft::empty<Index>(shape)};
    if (best.values.size() > 0) {
      detail::topk(best.values.data(), best.indices.data(), detail::array_of(x), axis, k, options.largest);
    }
    return best;
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

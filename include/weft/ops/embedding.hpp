#pragma once

#include <string_view>
#include <utility>

#include "weft/ops/gather.hpp"

namespace weft {

struct EmbeddingOptions {
  bool wrap_negative = false;  ///< accept indices from -rows on, as ONNX does
};

namespace detail::inline WEFT_ISA {

struct Embedding : Selection {
  static constexpr std::string_view name = "embedding";
  bool wrap_negative;

  static constexpr Dims extents(const Dims& weight, const Dims& indices) {
    return replacing_axes(weight, 1, 0, indices);
  }
  static Dims shape(const Dims& weight, const Dims& indices) { return extents(weight, indices); }
  template <class T>
  void run(const Array& out, const Array& weight, const Array& indices) const {
    gather_axes<sizeof(T)>(name, out, weight, 1, {&indices, 1}, 0, wrap_negative);
  }
  bool operator==(const Embedding&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The row of `weight` for each index, along a new last axis.
template <Expr W, Expr I>
auto embedding(W&& weight, I&& indices, const EmbeddingOptions& options = {}) {
  if constexpr (detail::AnyInvalid<W, I>) {
    return Invalid{};
  } else if constexpr (rank_v<W> != 2 || !detail::IndexTensor<I> || rank_v<I> == max_rank) {
    static_assert(detail::never<W>, "weft::embedding: needs a weight of rank 2, and integer indices of at most 7 axes");
    return Invalid{};
  } else {
    return detail::make_node(detail::Embedding{{}, options.wrap_negative}, std::forward<W>(weight),
                             detail::as_indices(std::forward<I>(indices)));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

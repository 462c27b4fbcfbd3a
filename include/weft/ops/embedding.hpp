#pragma once

#include <limits>
#include <string_view>
#include <utility>

#include "weft/core/overlap.hpp"
#include "weft/kernels/renorm.hpp"
#include "weft/ops/gather.hpp"

namespace weft {

struct EmbeddingOptions {
  bool wrap_negative = false;  ///< accept indices from -rows on, as ONNX does
};

namespace detail::inline WEFT_ISA {

struct Embedding : Selection {
  static constexpr std::string_view name = "embedding";
  static constexpr bool runs_dense = true;
  bool wrap_negative;

  WEFT_INLINE static constexpr Dims extents(const Dims& weight, Dims indices) {
    indices.push_back(weight[1]);
    return indices;
  }
  WEFT_INLINE static Dims shape(const Dims& weight, const Dims& indices) { return extents(weight, indices); }
  template <class T>
  void run(const Array& out, const Array& weight, const Array& indices) const {
    gather_axes<sizeof(T)>(name, out, weight, 1, {&indices, 1}, 0, wrap_negative);
  }
  WEFT_INLINE bool run_dense(auto* out, const auto& /*shape*/, const auto& weight, const auto& indices) const {
    gather_one_axis(name, out, weight, 0, indices, wrap_negative);
    return true;
  }
  void fields(auto& field) { field("wrap_negative", wrap_negative); }
  bool operator==(const Embedding&) const = default;
};

struct Renorm {
  static constexpr std::string_view name = "embedding_renorm";
  double max_norm = std::numeric_limits<double>::infinity();
  double norm_type = 2;

  void check() const {
    if (!(norm_type > 0)) fail(name, "norm_type must be positive, not ", norm_type);
    if (!(max_norm >= 0)) fail(name, "max_norm must not be negative or NaN, but is ", max_norm);
  }
  void fields(auto& field) {
    field("max_norm", max_norm);
    field("norm_type", norm_type);
  }
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The row of `weight` for each index, along a new last axis.
template <Expr W, Expr I>
auto embedding(W&& weight, I&& indices, const EmbeddingOptions& options = {}) {
  if constexpr (detail::AnyInvalid<W, I>) {
    return Invalid{};
  } else if constexpr (rank_v<W> != 2 || !detail::IndexTensor<I> || rank_v<I> == max_rank) {
    static_assert(
        detail::never<W>,
        "weft::embedding: the operands do not fit; give a weight of rank 2, and integer indices of at most 7 axes");
    return Invalid{};
  } else {
    return detail::make_node(detail::Embedding{{}, options.wrap_negative}, std::forward<W>(weight),
                             detail::as_indices(std::forward<I>(indices)));
  }
}

/// Scales each listed row whose `norm_type`-norm exceeds `max_norm` down to that norm, in place and at once.
template <Expr W, Expr I>
void embedding_renorm(W&& weight, const I& indices, double max_norm, double norm_type = 2) {
  constexpr bool traced = detail::is_traced<std::remove_reference_t<W>>;
  constexpr bool ok =
      (detail::Writable<W&> || traced) && rank_v<W> == 2 && is_floating(dtype_v<value_t<W>>) && detail::IndexTensor<I>;
  static_assert(ok || detail::already_reported<W, I>,
                "weft::embedding_renorm: the operands do not fit; give a writable floating weight of rank 2, and "
                "integer indices");
  if constexpr (ok && traced) {
    record_renorm(detail::Renorm{max_norm, norm_type}, weight, indices);
  } else if constexpr (ok) {
    constexpr std::string_view name = detail::Renorm::name;
    detail::Renorm{max_norm, norm_type}.check();
    if (detail::repeats_elements(weight.layout())) {
      detail::fail(name, "the weight's layout ", weight.layout(), " reaches some elements more than once");
    }
    detail::Scratch scratch;
    const detail::Array listed = detail::temporary(scratch, DType::int64, indices.shape());
    View<Index, rank_v<I>>(listed.as<Index>(), indices.shape()) = detail::as_indices(indices);
    detail::renorm_rows<value_t<W>>(
        detail::array_of(weight), {listed.as<Index>(), static_cast<std::size_t>(listed.count())}, max_norm, norm_type);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

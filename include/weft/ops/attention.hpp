#pragma once

#include <cmath>
#include <concepts>
#include <optional>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/attention.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/matmul.hpp"

namespace weft {

struct AttentionOptions {
  /// Query i sees only keys 0 to i.
  bool causal = false;
  /// By default 1 / sqrt(E), where E is the length of a query.
  std::optional<double> scale = {};

  WEFT_TAGGED bool operator==(const AttentionOptions&) const = default;
};

namespace detail::inline WEFT_ISA {

/// Its operands are q, k, v and perhaps a mask.
struct Attention : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = "attention";
  AttentionOptions options;
  /// As in AttentionCorners. Only a graph sets them.
  bool blind_as_nan = false, nan_as_zero = false;
  std::optional<double> masked_score = {};

  static constexpr bool fit(const Dims& q, const Dims& k, const Dims& v) {
    const Dims batch = broadcast_shape(Matmul::batch(q), Matmul::batch(k));
    return may_equal(q.back(), k.back()) && may_equal(k.back(1), v.back(1)) &&
           may_broadcast(Matmul::batch(q), Matmul::batch(k)) && may_broadcast(batch, Matmul::batch(v));
  }

  /// The shape of the scores or of the result, whose rows have `cols` elements.
  static constexpr Dims per_query(const Dims& q, const Dims& k, const Dims& v, Index cols) {
    Dims result = broadcast_shape(broadcast_shape(Matmul::batch(q), Matmul::batch(k)), Matmul::batch(v));
    result.push_back(q.back(1));
    result.push_back(cols);
    return result;
  }

  static constexpr bool mask_fits(const Dims& q, const Dims& k, const Dims& v, const Dims& mask = {}) {
    return may_stretch(mask, per_query(q, k, v, k.back(1)));
  }

  static constexpr Dims extents(const Dims& q, const Dims& k, const Dims& v, const Dims& /*mask*/ = {}) {
    return per_query(q, k, v, v.back());
  }

  static Dims shape(const Dims& q, const Dims& k, const Dims& v, const Dims& mask = {}) {
    if (!fit(q, k, v)) {
      fail(name, "shapes ", q, ", ", k, " and ", v, " do not fit [..., L, E], [..., S, E] and [..., S, V]");
    }
    if (!mask_fits(q, k, v, mask)) {
      fail(name, "the mask's shape ", mask, " does not broadcast to the scores' ", per_query(q, k, v, k.back(1)));
    }
    return extents(q, k, v);
  }

  template <class T, class... Mask>
  void run(const Array& out, const Array& q, const Array& k, const Array& v, const Mask&... mask) const {
    const double scale = options.scale.value_or(1 / std::sqrt(static_cast<double>(greater(q.shape().back(), 1))));
    const Array* const given[1] = {&mask...};
    attention<T>(out, q, k, v, given[0], static_cast<T>(scale), options.causal,
                 {blind_as_nan, nan_as_zero, masked_score.value_or(AttentionCorners{}.masked_score)});
  }

  void fields(auto& field) {
    field("causal", options.causal);
    field("scale", options.scale);
    field("blind_as_nan", blind_as_nan);
    field("nan_as_zero", nan_as_zero);
    field("masked_score", masked_score);
  }
  bool operator==(const Attention&) const = default;
};

template <Expr Q, Expr K, Expr V, Expr... Mask>
auto attention_node(const AttentionOptions& options, Q&& q, K&& k, V&& v, Mask&&... mask) {
  constexpr DType type = promoted_type<Q, K, V>();
  if constexpr (AnyInvalid<Q, K, V, Mask...>) {
    return Invalid{};
  } else if constexpr (!is_floating(type) || (is_integer(dtype_v<value_t<Mask>>) || ...)) {
    static_assert(never<Q>,
                  "weft::attention: q, k and v must be floating, and a mask bool or floating; use weft::cast<T>");
    return Invalid{};
  } else if constexpr (rank_v<Q> < 2 || rank_v<K> < 2 || rank_v<V> < 2) {
    static_assert(never<Q>,
                  "weft::attention: q, k or v has fewer than two axes; give each as [..., positions, features]");
    return Invalid{};
  } else if constexpr (!Attention::fit(extents_v<Q>, extents_v<K>, extents_v<V>) ||
                       !Attention::mask_fits(extents_v<Q>, extents_v<K>, extents_v<V>, extents_v<Mask>...)) {
    static_assert(never<Q>,
                  "weft::attention: the static extents do not fit; give [..., L, E], [..., S, E], [..., S, V] and a "
                  "mask [..., L, S]");
    return Invalid{};
  } else {
    constexpr DType real = computed_in(type);
    return as_type<type>(make_node(Attention{{}, options}, as_type<real>(std::forward<Q>(q)),
                                   as_type<real>(std::forward<K>(k)), as_type<real>(std::forward<V>(v)),
                                   as_type<(MaskArgument<Mask> ? DType::boolean : real)>(std::forward<Mask>(mask))...));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// `softmax(q k' * scale) v` for queries [..., L, E], keys [..., S, E] and values [..., S, V]. Batch axes broadcast.
template <Expr Q, Expr K, Expr V>
auto attention(Q&& q, K&& k, V&& v, const AttentionOptions& options = {}) {
  return detail::attention_node(options, std::forward<Q>(q), std::forward<K>(k), std::forward<V>(v));
}

/// The mask broadcasts to [..., L, S]. A bool one is true where a query may see a key; a floating one is added to the
/// scores. A query that sees no key gives zeros.
template <Expr Q, Expr K, Expr V, Expr Mask>
auto attention(Q&& q, K&& k, V&& v, Mask&& mask, const AttentionOptions& options = {}) {
  return detail::attention_node(options, std::forward<Q>(q), std::forward<K>(k), std::forward<V>(v),
                                std::forward<Mask>(mask));
}

}  // namespace WEFT_ISA
}  // namespace weft

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "weft/ops/arithmetic.hpp"
#include "weft/ops/cast.hpp"
#include "weft/ops/math.hpp"
#include "weft/rewrite/markers.hpp"
#include "weft/rewrite/rules/channel_axis.hpp"
#include "weft/rewrite/walk.hpp"

// Finds `(x - mean) / sqrt(variance + eps) * gamma + beta`, also as a product with `rsqrt` or `1 / sqrt`, and with the
// operands of + and * in either order. The type picks the candidates, and `batch_norms_hold` confirms them.

namespace weft::detail::inline WEFT_ISA {

// Each part of the pattern is a struct: `is<E>` tells whether E is that part.

/// A node of Op with the part Main on one side and Other on the other.
template <class Op, class Main, class Other>
struct EitherOrder {
  template <class E>
  static constexpr int side() {
    if constexpr (is_node<E, Op>) {
      if constexpr (Main::template is<OperandOf<0, E>> && Other::template is<OperandOf<1, E>>) return 0;
      if constexpr (Main::template is<OperandOf<1, E>> && Other::template is<OperandOf<0, E>>) return 1;
    }
    return -1;
  }
  template <class E>
  static constexpr bool is = side<E>() >= 0;

  template <class E>
  static const auto& main(const E& e) {
    return slot<side<E>()>(e.operands);
  }
  template <class E>
  static const auto& other(const E& e) {
    return slot<1 - side<E>()>(e.operands);
  }
};

template <class Op, class... Parts>
struct InOrder {
  template <class... Operands>
    requires(Parts::template is<Operands>&&...)
  static std::true_type test(const Node<Op, Operands...>* node);
  static std::false_type test(const void* node);

  template <class E>
  static constexpr bool is = decltype(test(static_cast<const E*>(nullptr)))::value;
};

template <class A, class B>
struct OneOf {
  template <class E>
  static constexpr bool is = A::template is<E> || B::template is<E>;
};

namespace batch_norm_parts {

struct Number {
  template <class E>
  static constexpr bool is = IsScalar<E>;
};
struct Data {
  template <class E>
  static constexpr bool is = rank_v<E> >= 2 && !TakesAnyShape<E>;
};
/// A formula with reductions here is a layer norm, or the like, and is left to row fusion.
struct Parameter {
  template <class E>
  static constexpr bool is = rank_v<E> >= 1 && !TakesAnyShape<E> && count_nodes<E, OpKind::reduction> == 0;
};

using Centred = InOrder<Sub, Data, Parameter>;
using Padded = EitherOrder<Add, Parameter, Number>;
using Root = InOrder<Sqrt, Padded>;
using InverseRoot = OneOf<InOrder<Rsqrt, Padded>, InOrder<Div, Number, Root>>;
using Product = EitherOrder<Mul, Centred, InverseRoot>;
using Scaled = EitherOrder<Mul, OneOf<InOrder<Div, Centred, Root>, Product>, Parameter>;
using Whole = EitherOrder<Add, Scaled, Parameter>;

}  // namespace batch_norm_parts

template <class X, class Mean, class Variance, class Gamma, class Beta>
struct BatchNormParts {
  const X& x;
  const Mean& mean;
  const Variance& variance;
  const Gamma& gamma;
  const Beta& beta;
  double eps;
  bool numerator_is_one;

  /// A small tree is straight-line code as it stands.
  static constexpr bool may_hold =
      is_floating(dtype_v<value_t<X>>) && !is_small(extents_v<X>, sizeof(value_t<X>)) &&
      std::is_same_v<value_t<X>, value_t<Mean>> && std::is_same_v<value_t<X>, value_t<Variance>> &&
      std::is_same_v<value_t<X>, value_t<Gamma>> && std::is_same_v<value_t<X>, value_t<Beta>> &&
      channel_axes(extents_v<X>, {extents_v<Mean>, extents_v<Variance>, extents_v<Gamma>, extents_v<Beta>}, true) != 0;

  std::optional<std::size_t> axis() const {
    if (!numerator_is_one) return std::nullopt;
    return batch_norm_axis(x.shape(), {mean.shape(), variance.shape(), gamma.shape(), beta.shape()});
  }
};

template <class E>
auto parts_of_batch_norm(const E& e) {
  namespace parts = batch_norm_parts;
  const auto& scaled = parts::Whole::main(e);
  const auto& standard = parts::Scaled::main(scaled);
  const auto from = [&](const auto& centred, const auto& root, bool numerator_is_one) {
    const auto& padded = slot<0>(root.operands);
    const auto join = [&]<class... Operands>(const Operands&... operands) {
      return BatchNormParts<Operands...>{operands..., parts::Padded::other(padded).value, numerator_is_one};
    };
    return join(slot<0>(centred.operands), slot<1>(centred.operands), parts::Padded::main(padded),
                parts::Scaled::other(scaled), parts::Whole::other(e));
  };
  if constexpr (is_node<std::remove_cvref_t<decltype(standard)>, Div>) {
    return from(slot<0>(standard.operands), slot<1>(standard.operands), true);
  } else if constexpr (const auto& inverse = parts::Product::other(standard);
                       is_node<std::remove_cvref_t<decltype(inverse)>, Div>) {
    return from(parts::Product::main(standard), slot<1>(inverse.operands), slot<0>(inverse.operands).value == 1);
  } else {
    return from(parts::Product::main(standard), inverse, true);
  }
}

template <class E>
inline constexpr bool may_be_batch_norm = false;
/// The first test is only to make the common case quick to compile.
template <class A, class B>
  requires((is_node<A, Mul> || is_node<B, Mul>)&&batch_norm_parts::Whole::is<Node<Add, A, B>>)
inline constexpr bool may_be_batch_norm<Node<Add, A, B>> =
    decltype(parts_of_batch_norm(std::declval<const Node<Add, A, B>&>()))::may_hold;

struct RecognizeBatchNorm {
  template <class E>
  static constexpr bool matches = may_be_batch_norm<E>;

  /// The same operations as `batch_norm` expands to, and so the same bits.
  template <class E, class Listener>
  static auto apply(const E& e, Listener listener) {
    const auto parts = parts_of_batch_norm(e);
    if constexpr (is_observed<Listener>) {
      listener->rewrote("batch_norm is recognised along axis " + std::to_string(parts.axis().value_or(0)));
    }
    constexpr DType type = dtype_v<value_t<E>>;
    constexpr DType real = computed_in(type);
    auto scale = make_node(Separate<false>{},
                           as_type<real>(parts.gamma) / weft::sqrt(as_type<real>(parts.variance) + parts.eps));
    auto result = (as_type<real>(parts.x) - as_type<real>(parts.mean)) * std::move(scale) + as_type<real>(parts.beta);
    return hold(as_type<type>(std::move(result)));
  }
};

/// Whether the shapes and numbers confirm every candidate in the tree.
template <class E>
bool batch_norms_hold(const E& e) {
  if constexpr (!matches_somewhere<E, RecognizeBatchNorm>) {
    return true;
  } else {
    if constexpr (may_be_batch_norm<E>) {
      if (!parts_of_batch_norm(e).axis()) return false;
    }
    return e.operands.apply([](const auto&... operands) { return (batch_norms_hold(operands) && ...); });
  }
}

}  // namespace weft::detail::inline WEFT_ISA

#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/core/quantized.hpp"
#include "weft/expr/node.hpp"
#include "weft/kernels/dot_matmul.hpp"
#include "weft/kernels/matmul.hpp"
#include "weft/kernels/plain.hpp"
#include "weft/kernels/small_matmul.hpp"
#include "weft/ops/cast.hpp"

namespace weft {

/// The types of a matmul: what its operands are converted to, what it adds in, and what it gives. `void` is the
/// default.
template <class Input = void, class Accumulator = void, class Output = void>
struct Contraction {};

namespace detail::inline WEFT_ISA {

/// What all back ends share.
struct MatmulRules : Operator {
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

  /// Whether the back end takes these contraction types. It explains itself if not.
  template <DType Input, DType Accumulator, DType Output>
  static constexpr bool check_types() {
    return true;
  }
};

struct Matmul : MatmulRules {
  static constexpr OpKind kind = OpKind::tiled;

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

/// The default back end for bytes, and for bfloat16 where the processor multiplies that as it is.
template <class Dot>
struct DotMatmul : MatmulRules {
  static constexpr OpKind kind = OpKind::tiled;

  static constexpr DType type(DType /*a*/, DType b) { return accumulator(b); }
  template <class T>
  static void run(const Target& target, const Array& a, const Array& b) {
    DotProduct<Dot>::run(target, a, b);
  }
};

/// Whether DotMatmul gives the product of A and B under the contraction types `Used`, and is worth planning.
template <class Used, class A, class B>
constexpr bool suits_dot_matmul() {
  constexpr DType promoted = promote(dtype_v<value_t<A>>, dtype_v<value_t<B>>);
  constexpr bool bytes = is_byte(dtype_v<value_t<A>>) && is_byte(dtype_v<value_t<B>>);
  constexpr bool brain_floats = std::same_as<value_t<A>, bfloat16> && std::same_as<value_t<B>, bfloat16>;
  return (bytes || (brain_floats && simd::has_brain_dot)) && Used::input == promoted &&
         Used::accumulator == Matmul::accumulator(promoted) && rank_v<A> >= 2 && rank_v<B> == 2 &&
         !is_small(extents_v<B>, sizeof(float));
}

/// The arrays of a product, with an axis of extent 1 wherever a vector lacks one.
struct Matrices {
  Array out, a, b;

  Matrices(const Array& result, const Array& left, const Array& right) : out(result), a(left), b(right) {
    if (b.rank() == 1) {
      b.layout = b.layout.unsqueeze(-1);
      out.layout = out.layout.unsqueeze(-1);
    }
    if (a.rank() == 1) {
      a.layout = a.layout.unsqueeze(-2);
      out.layout = out.layout.unsqueeze(-2);
    }
  }
};

struct NaiveMatmul : MatmulRules {
  static constexpr OpKind kind = OpKind::whole;

  template <class T>
  static void run(const Array& out, const Array& a, const Array& b) {
    const Matrices matrices(out, a, b);
    plain_matmul<T, std::conditional_t<std::integral<T>, WideSum<T>, T>>(matrices.out, matrices.a, matrices.b);
  }
};

/// One type stands for all three.
template <class Types, DType Promoted>
struct ContractionOf : ContractionOf<Contraction<Types, Types, Types>, Promoted> {};

template <class Input, class Accumulator, class Output, DType Promoted>
struct ContractionOf<Contraction<Input, Accumulator, Output>, Promoted> {
  static constexpr DType input = std::is_void_v<Input> ? Promoted : dtype_v<Input>;
  static constexpr DType accumulator = std::is_void_v<Accumulator> ? Matmul::accumulator(input) : dtype_v<Accumulator>;
  static constexpr DType output = std::is_void_v<Output> ? (is_integer(input) ? accumulator : input) : dtype_v<Output>;
  static constexpr bool valid = (is_integer(input) || is_floating(input)) &&
                                (is_integer(accumulator) || is_floating(accumulator)) && output != DType::invalid;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The back end that is a plain loop nest, for checking the others.
inline constexpr detail::NaiveMatmul naive{};

/// [..., M, K] times [..., K, N]. Batch axes broadcast, and a vector counts as one row on the left or one column on the
/// right. A Constant on the right is packed once. `Types` is a Contraction, or one type for all three of its types.
template <class Types = void, Expr A, Expr B, std::derived_from<detail::MatmulRules> Backend = detail::Matmul>
WEFT_INLINE auto matmul(A&& a, B&& b, Backend backend = {}) {
  using detail::as_type;
  using detail::Matmul;
  using Used = detail::ContractionOf<Types, promote(dtype_v<value_t<A>>, dtype_v<value_t<B>>)>;
  if constexpr (detail::AnyInvalid<A, B>) {
    return Invalid{};
  } else if constexpr (rank_v<A> == 0 || rank_v<B> == 0) {
    static_assert(detail::never<A>, "weft::matmul: each operand needs at least one axis; to scale, use *");
    return Invalid{};
  } else if constexpr (!Used::valid) {
    static_assert(detail::never<A>,
                  "weft::matmul: the operands need a common numeric type; convert with weft::cast<T>");
    return Invalid{};
  } else if constexpr (!Matmul::depths_fit(extents_v<A>, extents_v<B>)) {
    static_assert(detail::never<A>,
                  "weft::matmul: a needs as many columns as b has rows; check their order, or transpose one");
    return Invalid{};
  } else if constexpr (!detail::may_broadcast(Matmul::batch(extents_v<A>), Matmul::batch(extents_v<B>))) {
    static_assert(detail::never<A>,
                  "weft::matmul: the static batch extents do not broadcast; from the right, make each pair equal or "
                  "one of them 1");
    return Invalid{};
  } else if constexpr (!Backend::template check_types<Used::input, Used::accumulator, Used::output>()) {
    return Invalid{};
  } else if constexpr (std::same_as<Backend, Matmul> && detail::suits_dot_matmul<Used, A, B>()) {
    using Dot = std::conditional_t<is_integer(Used::input), simd::ByteDot, simd::BrainDot>;
    return as_type<Used::output>(detail::make_node(detail::DotMatmul<Dot>{}, std::forward<A>(a), std::forward<B>(b)));
  } else {
    // A narrow accumulator is the wide sum, wrapped or rounded.
    constexpr DType sums = Matmul::accumulator(Used::accumulator);
    return as_type<Used::output>(detail::converting_node<Used::accumulator, sums>(
        backend, as_type<Used::accumulator>(as_type<Used::input>(std::forward<A>(a))),
        as_type<Used::accumulator>(as_type<Used::input>(std::forward<B>(b)))));
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

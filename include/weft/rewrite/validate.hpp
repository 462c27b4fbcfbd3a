#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/ops/cast.hpp"
#include "weft/rewrite/rules/permutations.hpp"
#include "weft/rewrite/rules/validation.hpp"
#include "weft/rewrite/walk.hpp"

// Checks a tree, as written and with its ranks aligned, against a target.

namespace weft {
namespace detail::inline WEFT_ISA {

template <class E>
inline constexpr bool is_cast = false;
template <class T, class X>
inline constexpr bool is_cast<Node<Cast<T>, X>> = true;

/// weft runs some kernels on converted operands, as it does a float16 convolution in float. A target does not see that.
/// These are the types that it sees of kernel K, whose result its user takes as `Result`.
template <class K, class Result = value_t<K>>
struct Seen;
template <class Op, class... Operands, class Result>
struct Seen<Node<Op, Operands...>, Result> {
  using K = Node<Op, Operands...>;

  template <class X>
  static constexpr bool is_converted() {
    if constexpr (is_cast<X> && Op::kind != OpKind::elementwise) {
      using From = value_t<OperandOf<0, X>>;
      return std::is_same_v<From, Result> || (Op::name == "matmul" && is_integer(dtype_v<value_t<X>>));
    }
    return false;
  }

  template <class X>
  static const auto& given(const X& x) {
    if constexpr (is_converted<X>()) {
      return slot<0>(x.operands);
    } else {
      return x;
    }
  }
  template <class X>
  using Given = std::remove_cvref_t<decltype(given(std::declval<const X&>()))>;

  /// `op` has what only a node's value can tell.
  static constexpr Violations violations(const weft::Target& target, ValidationOptions options, OperatorFacts op,
                                         const Dims& shape, const std::conditional_t<true, Dims, Operands>&... shapes) {
    op.name = Op::name;
    op.elementwise = Op::kind == OpKind::elementwise;
    const TensorFacts operands[] = {
        {dtype_v<value_t<Given<Operands>>>, op.elementwise ? aligned_shape(shapes, shape.size()) : shapes}...};
    op.operands = operands;
    op.result = {dtype_v<Result>, shape};
    op.extents_come_later = true;
    return violations_of(op, target, options);
  }
};

/// Whether E only converts a kernel's result back to the type that the kernel's input had.
template <class E>
inline constexpr bool converts_back = false;
template <class T, class Op, class U, class X, class... Rest>
inline constexpr bool converts_back<Node<Cast<T>, Node<Op, Node<Cast<U>, X>, Rest...>>> =
    Op::kind != OpKind::elementwise&& std::is_same_v<T, value_t<X>>;

constexpr Violations input_violations(const weft::Target& target, ValidationOptions options, const TensorFacts& input) {
  return violations_of({.name = "input", .operands = {}, .result = input, .extents_come_later = true}, target, options);
}

/// The violations that the type of a tree shows, as bits.
template <class E, class Result = value_t<E>>
constexpr std::uint32_t static_violations(const weft::Target& target, ValidationOptions options) {
  if constexpr (converts_back<E>) {
    return static_violations<OperandOf<0, E>, Result>(target, options);
  } else if constexpr (IsNode<E>) {
    using Kernel = Seen<E, Result>;
    return [&]<class Op, class... Operands>(const Node<Op, Operands...>* /*node*/) {
      return (Kernel::violations(target, options, {}, E::extents, Operands::extents...).bits | ... |
              static_violations<typename Kernel::template Given<Operands>>(target, options));
    }(static_cast<const E*>(nullptr));
  } else {
    return InMemory<E> ? input_violations(target, options, {dtype_v<Result>, E::extents}).bits : 0;
  }
}

template <class E, class... Rest>
OperatorFacts facts_in_attributes(const E& e, const Dims& x, const Rest&... rest) {
  OperatorFacts facts = {};
  const Dims shapes[] = {x, rest..., x};
  if constexpr (requires { e.op.window(x); }) {
    facts.window = e.op.window(x);
  } else if constexpr (requires { e.op.window(x, x); }) {
    facts.window = e.op.window(x, shapes[1]);
  } else if constexpr (E::Operation::name == "pad") {
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      facts.negative_padding |= lesser(e.op.before[axis], e.op.after[axis]) < 0;
    }
  } else if constexpr (E::Operation::name.starts_with("upsample")) {
    for (std::size_t axis = 0; axis < x.size(); ++axis) {
      const double scale = static_cast<double>(e.shape()[axis]) / static_cast<double>(greater(x[axis], 1));
      facts.resize_scale = scale > facts.resize_scale ? scale : facts.resize_scale;
    }
  }
  return facts;
}

inline void append_violations(std::string& text, std::string_view name, const TensorFacts& result,
                              const Violations& found) {
  found.describe([&](const std::string& violation) {
    text.append(name).append(" ").append(to_string(result.type)).append(to_string(result.shape));
    text.append(": ").append(violation).append("\n");
  });
}

template <class E, class Result = value_t<E>>
void list_violations(std::string& text, const E& e, const weft::Target& target, ValidationOptions options) {
  const TensorFacts result = {dtype_v<Result>, e.shape()};
  if constexpr (converts_back<E>) {
    list_violations<OperandOf<0, E>, Result>(text, slot<0>(e.operands), target, options);
  } else if constexpr (IsNode<E>) {
    using Kernel = Seen<E, Result>;
    e.operands.apply([&](const auto&... operands) {
      (list_violations(text, Kernel::given(operands), target, options), ...);
      append_violations(text, E::Operation::name, result,
                        Kernel::violations(target, options, facts_in_attributes(e, Dims(operands.shape())...),
                                           e.shape(), operands.shape()...));
    });
  } else if constexpr (InMemory<E>) {
    append_violations(text, "input", result, input_violations(target, options, result));
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// False if the type of a tree shows that it violates the target.
template <Expr E, Target Device = Target{}, ValidationOptions Options = ValidationOptions{}>
inline constexpr bool may_conform_v = detail::static_violations<std::remove_cvref_t<E>>(Device, Options) == 0;

/// Every violation of the target, one a line, each after its operator. It is empty if there is none.
template <Expr E>
std::string violations(const E& e, const Target& target = {}, ValidationOptions options = {}) {
  std::string text;
  if constexpr (!detail::AnyInvalid<E>) detail::list_violations(text, e, detail::checked_target(target), options);
  return text;
}

/// Refuses a tree that violates the target: at compile time if its type shows that, and otherwise by throwing.
template <Target Device = Target{}, ValidationOptions Options = ValidationOptions{}, Expr E>
void validate(const E& e) {
  using detail::Violation;
  constexpr detail::Violations found = {detail::static_violations<E>(Device, Options), {}};
  constexpr bool wrong_type = found.has(Violation::double_type) || found.has(Violation::unsigned_type);
  constexpr bool not_enabled = found.has(Violation::missing_profile) || found.has(Violation::missing_extension);
  if constexpr (!detail::unmet_need(Device).need.empty()) {
    static_assert(detail::never<E>,
                  "weft::validate: an extension lacks its profile or version; add that to the target");
  } else if constexpr (wrong_type) {
    static_assert(detail::never<E>,
                  "weft::validate: a target has no double or unsigned type; convert with weft::cast<T>");
  } else if constexpr (found.has(Violation::unlisted_types)) {
    static_assert(detail::never<E>,
                  "weft::validate: no profile lists an operator with these types; weft::violations(e) names it");
  } else if constexpr (not_enabled) {
    static_assert(
        detail::never<E>,
        "weft::validate: the target lacks a profile or extension; weft::violations(e, target, options) names it");
  } else if constexpr (!found.empty()) {
    static_assert(detail::never<E>,
                  "weft::validate: a rank, size or extent is past the target's limits; weft::violations(e, target, "
                  "options) names it");
  } else if (const std::string text = weft::violations(e, Device, Options); !text.empty()) {
    detail::fail("validate", "the expression violates the target:\n", text);
  }
}

}  // namespace WEFT_ISA
}  // namespace weft

#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "weft/core/extents.hpp"
#include "weft/core/sign.hpp"
#include "weft/expr/leaf.hpp"
#include "weft/expr/tuple.hpp"
#include "weft/tensor/concepts.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

/// How an operator runs. Besides what is listed here, each has `name`, `operator==`, and the rules `type`, `sign`,
/// `extents` and, unless it is elementwise or a view, `shape`, which also takes `dyn`. One with options has `fields`,
/// which names them for graphs: `field(name, member)`, or `field.fixed(name, value)` for a template argument.
enum class OpKind : std::uint8_t {
  elementwise,  ///< `operator()` on packs
  view,         ///< `view(layout)` rearranges its operand
  reshape,      ///< writes its operand under another shape
  tiled,        ///< `run<T>(target, arrays...)` passes tiles through an epilogue
  reduction,    ///< `run<T>(out, shape, source)` reads its operand as that is computed
  whole,        ///< `run<T>(out, arrays...)`, where `out` has any strides
  composite,    ///< `expand(operands...)` gives a tree of other operators
};

template <std::size_t Rank, std::size_t OperandRank>
WEFT_INLINE bool broadcast_into(Shape<Rank>& shape, const Shape<OperandRank>& operand) {
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != OperandRank; ++axis) {
    Index& extent = shape[Rank - OperandRank + axis];
    if (__builtin_expect(extent == operand[axis], 1)) continue;
    if (extent == 1) {
      extent = operand[axis];
    } else if (operand[axis] != 1) {
      return false;
    }
  }
  return true;
}

template <class... Shapes>
[[noreturn, gnu::cold]] WEFT_NOINLINE void fail_to_broadcast(std::string_view name, Shapes... shapes) {
  std::string listed;
  ((append_text(listed, listed.empty() ? "" : " and "), append(listed, Dims(shapes))), ...);
  fail(name, "shapes ", std::string_view(listed), " do not broadcast");
}

template <std::size_t Rank, class Op, class... Operands>
WEFT_INLINE Shape<Rank> result_shape(const Op& op, const Operands&... operands) {
  if constexpr (Op::kind == OpKind::elementwise) {
    Shape<Rank> shape{};
    WEFT_UNROLL
    for (std::size_t axis = 0; axis != Rank; ++axis) shape[axis] = 1;
    if (!(broadcast_into(shape, operands.shape()) && ...)) fail_to_broadcast(Op::name, operands.shape()...);
    return shape;
  } else if constexpr (Op::checked_when_static && (all_static(Operands::extents) && ...)) {
    constexpr Shape<Rank> shape = Op::extents(Operands::extents...).template fixed<Rank>();
    return shape;
  } else if constexpr (Op::kind == OpKind::view) {
    return op.view(Layout::unchecked(operands.shape()..., Shape<rank_v<Operands>>{}...)).shape.template fixed<Rank>();
  } else {
    return op.shape(Dims(operands.shape())...).template fixed<Rank>();
  }
}

/// What most operators that are not elementwise have in common.
struct Operator {
  /// Whether compile-time checks leave nothing to check once all operands' extents are static.
  static constexpr bool checked_when_static = false;
  /// Whether `out` may be the very elements of an operand.
  static constexpr bool works_in_place = false;

  template <class... Rest>
  static constexpr DType type(DType first, Rest... /*rest*/) {
    return first;
  }
  template <class... Operands>
  static constexpr Signs sign(DType /*type*/, Operands... /*operands*/) {
    return {};
  }
  bool operator==(const Operator&) const = default;
};

/// The signs of operand E as operator Op sees them.
template <class Op, class E, class... Operands>
constexpr Signs seen_signs() {
  if constexpr (Op::kind == OpKind::elementwise) {
    return cast_signs(dtype_v<value_t<E>>, Op::template input_type<Op>(dtype_v<value_t<Operands>>...), signs_of<E>);
  } else {
    return signs_of<E>;
  }
}

template <class Op, class... Types>
constexpr DType result_type(Types... operands) {
  if constexpr (Op::kind == OpKind::elementwise) {
    return Op::result(Op::template input_type<Op>(operands...));
  } else {
    return Op::type(operands...);
  }
}

template <class E>
inline constexpr std::size_t operator_count = 0;
template <class E>
  requires requires { E::operators; }
inline constexpr std::size_t operator_count<E> = E::operators;

/// A formula of more operators than this gives up some inlining, to keep its compile time linear.
inline constexpr std::size_t most_inlined_operators = 12;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// A lazy expression. Its shape is checked and fixed when it is built; its values are computed when it is assigned.
template <class Op, class... Operands>
struct Node {
  using Operation = Op;
  using Value = TypeOf<detail::result_type<Op>(dtype_v<value_t<Operands>>...)>;
  static constexpr Dims extents = Op::extents(Operands::extents...);
  static constexpr detail::Signs signs =
      detail::within(dtype_v<Value>, Op::sign(dtype_v<Value>, detail::seen_signs<Op, Operands, Operands...>()...));

  static constexpr bool takes_any_shape =
      Op::kind == detail::OpKind::elementwise && (detail::TakesAnyShape<Operands> || ...);

  static constexpr std::size_t operators = (1 + ... + detail::operator_count<Operands>);
  static constexpr bool is_out_of_line =
      operators > detail::most_inlined_operators && !(std::is_trivially_destructible_v<Operands> && ...);

  Shape<extents.size()> sizes;
  [[no_unique_address]] Op op;
  std::conditional_t<is_out_of_line, detail::OutOfLine<detail::Tuple<Operands...>>, detail::Tuple<Operands...>>
      operands;

  WEFT_INLINE Node(const Op& operation, Operands&&... held)
      : sizes(detail::result_shape<extents.size()>(operation, held...)),
        op(operation),
        operands{{std::move(held)}...} {}
  WEFT_NOINLINE Node(const Op& operation, Operands&&... held) requires(is_out_of_line)
      : sizes(detail::result_shape<extents.size()>(operation, held...)),
        op(operation),
        operands(std::in_place, held...) {}

  WEFT_INLINE Node(const Node&) = default;
  WEFT_INLINE Node(Node&&) noexcept = default;
  WEFT_INLINE ~Node() = default;

  // A node may hold copies of its operands, so writing to it would silently change nothing.
  Node& operator=(const Node&) = delete;
  template <Operand E>
  void operator=(const E& /*value*/) const {  // NOLINT(misc-unconventional-assign-operator)
    static_assert(detail::never<E>,
                  "weft: an expression cannot be written; assign to a slice or a tensor, which weft::eval(e) gives");
  }

  static constexpr std::size_t rank() { return extents.size(); }
  WEFT_INLINE const Shape<extents.size()>& shape() const { return sizes; }
  WEFT_INLINE Index size() const { return detail::count_of(sizes); }

  /// Evaluates an expression of one element.
  WEFT_INLINE Value item() const {
    detail::check_one_element(*this);
    return eval(*this).item();
  }

  /// One element's value, or a lazy slice.
  template <class... Arguments>
  auto operator()(Arguments&&... arguments) const& {
    return subscript(*this, std::forward<Arguments>(arguments)...);
  }
  template <class... Arguments>
  auto operator()(Arguments&&... arguments) && {
    return subscript(std::move(*this), std::forward<Arguments>(arguments)...);
  }

  template <class Argument>
  auto operator[](const Argument& argument) const {
    return subscript(*this, argument);
  }

  template <std::same_as<bool> Bool>
  explicit operator Bool() const {
    static_assert(detail::never<Bool>,
                  "weft: an expression is not a bool; use weft::all(e).item() or weft::any(e).item()");
    return false;
  }
};

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

template <class E>
concept IsNode = requires {
  typename std::remove_cvref_t<E>::Operation;
};

template <class E, OpKind Kind>
concept NodeOf = IsNode<E> && std::remove_cvref_t<E>::Operation::kind == Kind;

/// Call it unqualified: graph/trace/ adds an overload for operands that are traced.
template <class Op, class... Held>
WEFT_INLINE Node<Op, Held...> node_of_held(const Op& op, Held&&... held) {
  return {op, std::forward<Held>(held)...};
}

template <class Op, Expr... Operands>
WEFT_INLINE auto make_node(const Op& op, Operands&&... operands) {
  return node_of_held(op, hold(std::forward<Operands>(operands))...);
}

template <class E>
inline constexpr bool has_side_effects = false;
template <class Op, class... Operands>
inline constexpr bool has_side_effects<Node<Op, Operands...>> = requires {
  requires Op::has_side_effects;
}
|| (has_side_effects<Operands> || ...);

/// How many nodes of the tree E are of one of these kinds.
template <class E, OpKind... Kinds>
inline constexpr std::size_t count_nodes = 0;
template <class Op, class... Operands, OpKind... Kinds>
inline constexpr std::size_t count_nodes<Node<Op, Operands...>, Kinds...> = (((Op::kind == Kinds) || ...) ? 1 : 0) +
                                                                            (count_nodes<Operands, Kinds...> + ...);

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

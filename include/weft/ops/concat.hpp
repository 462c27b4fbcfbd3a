#pragma once

#include <bit>
#include <cstddef>
#include <iterator>
#include <new>
#include <span>
#include <string_view>
#include <utility>

#include "weft/expr/node.hpp"
#include "weft/kernels/concat.hpp"
#include "weft/ops/axes.hpp"
#include "weft/ops/cast.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

/// `concat`, or with `Stacks`, `stack`. `Known` holds the axis if the type says which it is.
template <bool Stacks, AxisSet Known = unknown_axes>
struct Concat : Operator {
  static constexpr OpKind kind = OpKind::whole;
  static constexpr std::string_view name = Stacks ? "stack" : "concat";
  static constexpr bool runs_dense = true;
  std::size_t axis;

  template <class... Parts>
  static constexpr Signs sign(DType /*type*/, Parts... parts) {
    return {(parts.sign | ...), (parts.sign_bit_clear && ...)};
  }

  /// A part's shape or strides in the result's axes.
  WEFT_INLINE static constexpr Dims placed(Dims part, std::size_t along) {
    if constexpr (Stacks) {
      part.push_back(1);
      for (std::size_t place = part.size() - 1; place > along; --place) std::swap(part[place], part[place - 1]);
    }
    return part;
  }

  /// Extends `joined` by a part. False if they differ outside the axis, or the sum overflows.
  WEFT_INLINE static constexpr bool extend(Dims& joined, const Dims& next, std::size_t along) {
    const Dims part = placed(next, along);
    bool fits = true;
    for (std::size_t place = 0; place < part.size(); ++place) {
      Index& extent = joined[place];
      if (place != along) {
        fits &= may_equal(extent, part[place]);
        extent = greater(extent, part[place]);
      } else if (extent == dyn || part[place] == dyn) {
        extent = dyn;
      } else {
        fits &= !__builtin_add_overflow(extent, part[place], &extent);
      }
    }
    return fits;
  }

  template <class... Rest>
  static constexpr bool may_fit(const Dims& first, const Rest&... rest) {
    if constexpr (Known == unknown_axes) {
      return true;
    } else {
      [[maybe_unused]] Dims joined = placed(first, std::countr_zero(Known));
      return (extend(joined, rest, std::countr_zero(Known)) && ...);
    }
  }

  template <class... Rest>
  static constexpr Dims extents(const Dims& first, const Rest&... rest) {
    if constexpr (Known == unknown_axes) {
      return Dims::filled(first.size() + (Stacks ? 1 : 0), dyn);
    } else {
      Dims joined = placed(first, std::countr_zero(Known));
      (extend(joined, rest, std::countr_zero(Known)), ...);
      return joined;
    }
  }

  WEFT_INLINE void add(Dims& joined, const Dims& first, const Dims& part) const {
    if (!extend(joined, part, axis)) fail(name, "shapes ", first, " and ", part, " cannot be joined along axis ", axis);
  }

  template <class... Rest>
  WEFT_INLINE Dims shape(const Dims& first, const Rest&... rest) const {
    Dims joined = placed(first, axis);
    (add(joined, first, rest), ...);
    check_size(name, joined, 1);
    return joined;
  }

  Array placed(const Array& part) const {
    return {part.data, part.type, Layout::unchecked(placed(part.shape(), axis), placed(part.strides(), axis))};
  }

  template <class T, class... Parts>
  void run(const Array& out, const Parts&... parts) const {
    const Array arrays[] = {placed(parts)...};
    concat_arrays<sizeof(T)>(out, arrays, axis);
  }

  template <class T, std::size_t Rank>
  WEFT_INLINE bool run_dense(T* out, const Shape<Rank>& shape, const auto&... parts) const {
    const Index rows = count_between(shape, 0, axis);
    const Index width = count_between(shape, axis);
    if (width <= most_interleaved) return false;
    const auto append = [&](const auto& part) WEFT_INLINE_LAMBDA {
      const Index cols = count_between(part.shape(), axis);
      for (Index row = 0; row < rows; ++row)
        copy_run(as_bits(out + row * width), as_bits(part.data() + row * cols), cols);
      out += cols;
    };
    (append(parts), ...);
    return true;
  }

  void fields(auto& field) { field("axis", axis); }
  bool operator==(const Concat&) const = default;
};

template <bool Stacks, class First, class... Rest>
constexpr bool check_joined_ranks() {
  constexpr bool ok = ((rank_v<Rest> == rank_v<First>)&&...) && rank_v<First> != (Stacks ? max_rank : 0);
  static_assert(ok,
                "weft: concat and stack need tensors of one rank, and a result of 1 to 8 axes; match the ranks with "
                "weft::unsqueeze or weft::reshape");
  return ok;
}

template <bool Stacks, class Axis, class First, class... Rest>
auto join(const Axis& axis, First&& first, Rest&&... rest) {
  constexpr DType type = promoted_type<First, Rest...>();
  constexpr std::size_t rank = rank_v<First> + (Stacks ? 1 : 0);
  if constexpr (AnyInvalid<First, Rest...>) {
    return Invalid{};
  } else if constexpr (!check_joined_ranks<Stacks, First, Rest...>()) {
    return Invalid{};
  } else if constexpr (!check_axes<Axis, rank>()) {
    return Invalid{};
  } else if constexpr (type == DType::invalid) {
    static_assert(never<First>, "weft: a signed type and uint64 have no common type; convert one with weft::cast<T>");
    return Invalid{};
  } else if constexpr (!Concat<Stacks, AxesOf<Axis, rank>::known>::may_fit(extents_v<First>, extents_v<Rest>...)) {
    static_assert(never<First>,
                  "weft: concat and stack need equal static extents on the other axes; check the axis, or slice or pad "
                  "an operand");
    return Invalid{};
  } else {
    using Op = Concat<Stacks, AxesOf<Axis, rank>::known>;
    const auto along = static_cast<std::size_t>(std::countr_zero(AxesOf<Axis, rank>::set(Op::name, axis)));
    return make_node(Op{{}, along}, as_type<type>(std::forward<First>(first)),
                     as_type<type>(std::forward<Rest>(rest))...);
  }
}

template <class Argument>
concept OneAxis = AxesOf<Argument, max_rank>::count == 1;

/// A vector, span or array of tensors or slices.
template <class List>
concept TensorList = requires(const List& list) {
  std::size(list);
  requires InMemory<decltype(*std::begin(list))> || is_traced<std::remove_cvref_t<decltype(*std::begin(list))>>;
};

/// A node has a fixed number of operands, so a list is joined at once.
template <bool Stacks, class List>
auto join_list(const List& list, Index axis) {
  using Part = decltype(*std::begin(list));
  using Op = Concat<Stacks>;
  constexpr std::size_t rank = rank_v<Part> + (Stacks ? 1 : 0);
  if (std::size(list) == 0) fail(Op::name, "needs at least one tensor");
  if constexpr (!check_joined_ranks<Stacks, Part>()) {
    return Invalid{};
  } else if constexpr (is_traced<std::remove_cvref_t<Part>>) {
    return record_list<value_t<Part>, rank>(Op{{}, checked_axis(Op::name, axis, rank)}, list);
  } else {
    const Op op{{}, checked_axis(Op::name, axis, rank)};
    const Dims first = std::begin(list)->shape();
    Dims shape = Op::placed(first, op.axis);
    shape[op.axis] = 0;
    Scratch scratch;
    auto* parts = scratch.take<Array>(static_cast<Index>(std::size(list)));
    std::size_t count = 0;
    for (const auto& part : list) {
      op.add(shape, first, part.shape());
      new (parts + count++) Array(op.placed(array_of(part)));
    }
    auto result = weft::empty<value_t<Part>>(shape.fixed<rank>());
    concat_arrays<sizeof(value_t<Part>)>(array_of(result), {parts, count}, op.axis);
    return result;
  }
}

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Joins the operands along an axis that they have.
template <detail::OneAxis Axis, Expr First, Expr... Rest>
auto concat(const Axis& axis, First&& first, Rest&&... rest) {
  return detail::join<false>(axis, std::forward<First>(first), std::forward<Rest>(rest)...);
}
/// Gives a new tensor.
template <detail::TensorList List>
auto concat(const List& tensors, Extent axis = 0) {
  return detail::join_list<false>(tensors, axis);
}

/// Joins operands of one shape along a new axis.
template <detail::OneAxis Axis, Expr First, Expr... Rest>
auto stack(const Axis& axis, First&& first, Rest&&... rest) {
  return detail::join<true>(axis, std::forward<First>(first), std::forward<Rest>(rest)...);
}
/// Gives a new tensor.
template <detail::TensorList List>
auto stack(const List& tensors, Extent axis = 0) {
  return detail::join_list<true>(tensors, axis);
}

}  // namespace WEFT_ISA
}  // namespace weft

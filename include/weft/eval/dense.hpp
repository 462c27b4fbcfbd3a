#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "weft/eval/flat.hpp"
#include "weft/expr/node.hpp"

// Short cuts for one small kernel on plain tensors, where planning would take longer than the work.

namespace weft::detail::inline WEFT_ISA {

/// More bytes than this might be worth a second thread.
inline constexpr Index dense_bytes = 64 * 1024;

/// An operator with `runs_dense` has `run_dense(out, shape, operands...)`, for contiguous operands apart from a small,
/// contiguous result that is not empty. It may decline by returning false before it writes. With `stages_operand`, its
/// one operand may also be strided or a formula, if that is small enough to compute first.
template <class E>
inline constexpr bool runs_dense = false;
template <class Op, class... Operands>
  requires(Op::runs_dense)
inline constexpr bool runs_dense<Node<Op, Operands...>> =
    (InMemory<Operands> && ...) ||
    (requires { requires Op::stages_operand; } && ((IsPlainFormula<Operands> && !TakesAnyShape<Operands>)&&...));

template <class E, class Destination>
concept RunsDense = runs_dense<E> && std::same_as<value_t<Destination>, value_t<E>> && rank_v<E>
== rank_v<Destination>;

/// The operand where it lies, or else computed into `room`. Null if it does not fit there.
template <bool Runs, class X, class T, class U, std::size_t Room>
WEFT_INLINE const U* dense_operand(const X& x, const T* out, Index out_count, U (&room)[Room]) {
  const Index count = count_of(x.shape());
  if constexpr (InMemory<X>) {
    if (x.is_contiguous() && lies_apart(x.data(), count, out, out_count)) return x.data();
  }
  if (!Runs || count > Index{Room}) return nullptr;
  if constexpr (InMemory<X>) {
    if (count <= most_tiny) {
      pack_tiny<sizeof(U)>(room, x.data(), x.shape(), x.strides(), x.shape());
      return room;
    }
  }
  const View<U, rank_v<X>> staged({}, room, x.shape(), row_major_strides(x.shape()));
  return assign_box(staged, x) ? room : nullptr;
}

/// False if it does not apply. Unless it `Runs`, it computes no formula, since that may have effects of its own.
template <bool Runs, class Destination, class E, class T = value_t<Destination>>
WEFT_INLINE bool assign_dense(Destination& destination, const E& e) {
  T* out = destination.data();
  const Index count = destination.size();
  if (count == 0 || count > dense_bytes / Index{sizeof(T)} || !destination.is_contiguous() ||
      !same_shape(destination.shape(), e.shape())) {
    return false;
  }
  if constexpr (requires { requires E::Operation::stages_operand; }) {
    const auto& x = slot<0>(e.operands);
    using X = std::remove_cvref_t<decltype(x)>;
    alignas(cache_line) value_t<X> room[most_staged_bytes / sizeof(value_t<X>)];
    const value_t<X>* elements = dense_operand<Runs>(x, out, count, room);
    return elements != nullptr &&
           e.op.run_dense(out, e.shape(), DenseOperand<value_t<X>, rank_v<X>>{elements, x.shape()});
  } else {
    return e.operands.apply([&](const auto&... x) WEFT_INLINE_LAMBDA {
      return ((x.is_contiguous() && lies_apart(x.data(), count_of(x.shape()), out, count)) && ...) &&
             e.op.run_dense(out, e.shape(), x...);
    });
  }
}

}  // namespace weft::detail::inline WEFT_ISA

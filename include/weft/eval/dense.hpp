#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "weft/core/parallel.hpp"
#include "weft/expr/node.hpp"
#include "weft/kernels/copy_block.hpp"

// Short cuts for one small kernel on plain tensors, where planning would take longer than the work.

namespace weft::detail::inline WEFT_ISA {

/// More bytes than this might be worth a second thread.
inline constexpr Index dense_bytes = 64 * 1024;

/// Whether `x`, whose strides are not negative, lies outside the `count` elements at `out`.
template <class T, class X>
WEFT_INLINE bool lies_apart(const X& x, Index span, const T* out, Index count) {
  return reinterpret_cast<std::uintptr_t>(x.data() + span) <= reinterpret_cast<std::uintptr_t>(out) ||
         reinterpret_cast<std::uintptr_t>(out + count) <= reinterpret_cast<std::uintptr_t>(x.data());
}

/// An operator with `runs_dense` has `run_dense(out, shape, operands...)`, for contiguous operands apart from a small,
/// contiguous result that is not empty. It may decline by returning false before it writes.
template <class E>
inline constexpr bool runs_dense = false;
template <class Op, InMemory... Operands>
  requires(Op::runs_dense)
inline constexpr bool runs_dense<Node<Op, Operands...>> = true;

/// False if no short cut applies.
template <class Destination, class E, class T = value_t<Destination>>
WEFT_INLINE bool assign_dense(Destination& destination, const E& e) {
  if constexpr (std::same_as<T, value_t<E>> && rank_v<E> == rank_v<Destination> &&
                (runs_dense<E> || (IsStrided<E> && rank_v<E> == 2))) {
    T* out = destination.data();
    const Index count = destination.size();
    if (count == 0 || count > dense_bytes / Index{sizeof(T)} || !destination.is_contiguous() ||
        !same_shape(destination.shape(), e.shape())) {
      return false;
    }
    if constexpr (runs_dense<E>) {
      return e.operands.apply([&](const auto&... operands) WEFT_INLINE_LAMBDA {
        return ((operands.is_contiguous() && lies_apart(operands, count_of(operands.shape()), out, count)) && ...) &&
               e.op.run_dense(out, e.shape(), operands...);
      });
    } else {
      const auto [rows, cols] = e.shape();
      const auto [row_step, col_step] = e.strides();
      if (cols < simd::lanes<T> || row_step < 0 || col_step < 0 ||
          !lies_apart(e, (rows - 1) * row_step + (cols - 1) * col_step + 1, out, count)) {
        return false;
      }
      copy_block<T>({out, cols, 1}, {e.data(), row_step, col_step}, rows, cols);
      return true;
    }
  } else {
    return false;
  }
}

}  // namespace weft::detail::inline WEFT_ISA

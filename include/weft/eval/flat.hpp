#pragma once

#include <cstddef>
#include <type_traits>

#include "weft/core/parallel.hpp"
#include "weft/eval/dense.hpp"
#include "weft/eval/fused_loop.hpp"
#include "weft/eval/terms.hpp"

// Short cuts for formulas over contiguous tensors, which go straight to their loop.

namespace weft::detail::inline WEFT_ISA {

template <class E>
inline constexpr bool is_one_value = all_static(extents_v<E>) && extents_v<E>.product() == 1;

/// Points `stream` at each input of an elementwise tree. False unless each is one value, or is contiguous, as large as
/// the destination, and either apart from it or the very same elements.
template <class T, class E>
WEFT_INLINE bool open_flat(const E& e, Stream*& stream, const T* out, Index count) {
  if constexpr (IsNode<E>) {
    return e.operands.apply([&](const auto&... operands)
                                WEFT_INLINE_LAMBDA { return (open_flat(operands, stream, out, count) && ...); });
  } else if constexpr (IsScalar<E>) {
    return true;
  } else if constexpr (TakesAnyShape<E>) {  // only for a destination of one axis
    *stream++ = {nullptr, 0, false};
    return is_axis(E::axis, 1);
  } else {
    // A repeated value is read before anything is written.
    *stream++ = {reinterpret_cast<const std::byte*>(e.data()), 0, is_one_value<E>};
    const bool in_place = static_cast<const void*>(e.data()) == out && sizeof(value_t<E>) == sizeof(T);
    return is_one_value<E> ||
           (count_of(e.shape()) == count && e.is_contiguous() && (in_place || lies_apart(e, count, out, count)));
  }
}

/// The common case, in one call of the fused loop and with no planning. False if it does not apply. Unless it `Runs`,
/// it only tells.
template <bool Runs, class Destination, class E, class T = value_t<Destination>>
WEFT_INLINE bool assign_flat(Destination& destination, const E& e) {
  const auto term = term_of(e);
  using Fused = FusedLoop<T, std::remove_const_t<decltype(term)>>;
  Stream streams[decltype(term)::inputs + 1];
  Stream* next = streams;
  const Index count = destination.size();
  if (threads_for(static_cast<double>(count) * Fused::cycles) > 1 || !destination.is_contiguous() ||
      !open_flat(e, next, destination.data(), count))
    return false;
  if constexpr (!Runs) {
    return true;
  } else if constexpr (Fused::is_light && is_optimised) {
    Fused::template run_row<(decltype(term)::cost <= 5)>(term, streams, 0, destination.data(), count);
  } else {
    Fused::run(&term, streams, reinterpret_cast<std::byte*>(destination.data()), 0, 1, count);
  }
  return true;
}

/// Whether E's first input has rank `Rank` and every other has rank 1, as in scaling the channels of an image.
template <class E, std::size_t Rank, bool First = true>
constexpr bool has_channel_inputs() {
  if constexpr (IsNode<E>) {
    return []<class Op, class Head, class... Tail>(const Node<Op, Head, Tail...>* /*node*/) {
      return has_channel_inputs<Head, Rank, First>() && (has_channel_inputs<Tail, Rank, false>() && ...);
    }(static_cast<const E*>(nullptr));
  } else {
    return First ? InMemory<E> && rank_v<E> == Rank && !is_one_value<E> : IsScalar<E> || rank_v<E> == 1;
  }
}

/// Like `open_flat`, but each input after the first is one row of `cols`, which is repeated to fill its `rows` entry.
template <std::size_t Bytes, class T, class E>
WEFT_INLINE bool open_channels(const E& e, Stream*& stream, std::byte (*&rows)[Bytes], const T* out, Index count,
                               Index cols) {
  if constexpr (IsNode<E>) {
    return e.operands.apply([&](const auto&... operands) WEFT_INLINE_LAMBDA {
      return (open_channels(operands, stream, rows, out, count, cols) && ...);
    });
  } else if constexpr (rank_v<E> != 1) {
    return open_flat(e, stream, out, count);
  } else {
    if (e.shape()[0] != cols) return false;
    const Index step = e.strides()[0];
    auto* values = reinterpret_cast<value_t<E>*>(*rows++);
    for (Index at = 0, col = 0; at < Index{Bytes / sizeof(*values)}; ++at, col = col + 1 == cols ? 0 : col + 1) {
      values[at] = e.data()[col * step];
    }
    *stream++ = {reinterpret_cast<const std::byte*>(values), 0, false};
    return true;
  }
}

/// A light formula over short rows, such as pixels, with no planning. False if it does not apply.
template <bool Runs, class Destination, class E, class T = value_t<Destination>>
WEFT_INLINE bool assign_channels(Destination& destination, const E& e) {
  const auto term = term_of(e);
  using Term = std::remove_const_t<decltype(term)>;
  using Fused = FusedLoop<T, Term>;
  if constexpr (Fused::held_cols > 0 && rank_v < Destination >> 1 && has_channel_inputs<E, rank_v<Destination>>()) {
    constexpr Index length = Fused::held_cols;
    constexpr std::size_t bytes = length * Term::element_sizes;
    const Index count = destination.size();
    const Index cols = destination.shape().back();
    if (cols < 2 || cols > length || length % cols != 0 || threads_for(static_cast<double>(count) * Fused::cycles) > 1)
      return false;
    alignas(cache_line) std::byte rows[Term::inputs - 1][bytes];
    Stream streams[Term::inputs];
    Stream* stream = streams;
    auto* row = rows;
    if (!destination.is_contiguous() || !open_channels(e, stream, row, destination.data(), count, cols)) return false;
    if (!Runs) return true;
    auto* out = reinterpret_cast<std::byte*>(destination.data());
    streams[0].row_bytes = bytes;
    if (count >= length) Fused::run(&term, streams, out, length * sizeof(T), count / length, length);
    streams[0].data += count / length * Index{bytes};
    Fused::run(&term, streams, out + count / length * length * Index{sizeof(T)}, 0, 1, count % length);
    return true;
  } else {
    return false;
  }
}

}  // namespace weft::detail::inline WEFT_ISA

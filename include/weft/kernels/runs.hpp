#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "weft/core/array.hpp"
#include "weft/kernels/map.hpp"
#include "weft/simd/memory.hpp"

// What kernels that write their result in contiguous runs have in common.

namespace weft::detail::inline WEFT_ISA {

/// The hardware's prefetcher does not run far enough ahead of a loop that only moves or checks.
WEFT_INLINE void prefetch_ahead(const void* address) {
  simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(address) + 2048);
}

/// `to` is apart from `from`, or the same. `Streaming` says that what follows `from` will be read next.
template <bool Streaming = false, class U>
WEFT_INLINE void copy_run(U* to, const U* from, Index length) {
  constexpr Index n = simd::lanes<U>;
  if (length <= n) {
    if (length > 0) simd::store(to, simd::load<U>(from, length), length);
    return;
  }
  // The first and last vectors overlap the others, so that those can be stored aligned.
  const auto move = [=](Index first) WEFT_INLINE_LAMBDA { simd::store(to + first, simd::load(from + first)); };
  move(0);
  const auto misalignment = static_cast<Index>(reinterpret_cast<std::uintptr_t>(to) / sizeof(U) % n);
  WEFT_PRAGMA(GCC unroll 2)
  for (Index first = n - misalignment; first < length - n; first += n) {
    if constexpr (Streaming) prefetch_ahead(from + first);
    move(first);
  }
  move(length - n);
}

template <class U>
WEFT_INLINE void fill_run(U* to, U value, Index length) {
  simd::for_each_vector<simd::lanes<U>>(
      length, [=](Index first, auto count) WEFT_INLINE_LAMBDA { simd::store(to + first, simd::splat(value), count); });
}

/// Elements as the unsigned integers of their size, which is all that moving them needs.
template <class T>
WEFT_INLINE auto* as_bits(T* elements) {
  using U = simd::UnsignedOfSize<sizeof(T)>;
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const U, U>*>(elements);
}

/// Calls `visit(group, first_row, end_row)` on the rows in [begin, end), which count through groups of `height`.
template <class Visit>
WEFT_INLINE void for_each_row_group(Index begin, Index end, Index height, Visit visit) {
  for (Index group = begin / height; group * height < end; ++group) {
    visit(group, greater(0, begin - group * height), lesser(height, end - group * height));
  }
}

/// The product of the extents in [first, last).
template <std::size_t Rank>
WEFT_INLINE Index count_between(const Shape<Rank>& shape, std::size_t first, std::size_t last = Rank) {
  Index count = 1;
  WEFT_UNROLL
  for (std::size_t axis = 0; axis != Rank; ++axis) count *= axis >= first && axis < last ? shape[axis] : 1;
  return count;
}

/// Whether the axes from `first` on form one contiguous run.
inline bool has_runs(const Array& array, std::size_t first) {
  Index length = 1;
  for (std::size_t axis = array.rank(); axis-- > first; length *= array.shape()[axis]) {
    if (array.shape()[axis] != 1 && array.strides()[axis] != length) return false;
  }
  return true;
}

/// Calls `kernel(out, x)` on arrays whose axes from `first` on are contiguous, by way of copies where they are not.
template <class U, class Kernel>
void with_runs(const Array& out, const Array& x, std::size_t first, const Kernel& kernel) {
  Scratch scratch;
  const bool direct = has_runs(out, first);
  const Array& result = direct ? out : temporary(scratch, out.type, out.shape());
  kernel(result, has_runs(x, first) ? x : dense_in_order<U>(scratch, x, natural_order(x.rank())));
  if (!direct) copy<U>(out, result);
}

/// Rough cycles to copy or fill the array.
inline double copy_cycles(const Array& array) { return static_cast<double>(array.count() * array.element_size()) / 16; }

}  // namespace weft::detail::inline WEFT_ISA

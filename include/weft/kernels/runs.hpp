#pragma once

#include <cstddef>

#include "weft/core/array.hpp"
#include "weft/kernels/map.hpp"
#include "weft/simd/memory.hpp"

// What kernels that write their result in contiguous runs have in common.

namespace weft::detail::inline WEFT_ISA {

template <class U>
WEFT_INLINE void copy_run(U* to, const U* from, Index length) {
  simd::for_each_vector<simd::lanes<U>>(length, [=](Index first, auto count) WEFT_INLINE_LAMBDA {
    simd::store(to + first, simd::load<U>(from + first, count), count);
  });
}

template <class U>
WEFT_INLINE void fill_run(U* to, U value, Index length) {
  simd::for_each_vector<simd::lanes<U>>(
      length, [=](Index first, auto count) WEFT_INLINE_LAMBDA { simd::store(to + first, simd::splat(value), count); });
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

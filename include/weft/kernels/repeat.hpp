#pragma once

#include <cstddef>

#include "weft/kernels/runs.hpp"
#include "weft/kernels/slab.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Writes a dense array of shape `wanted` in order, from the rows of a dense one of shape `own`. Returns its end.
template <std::size_t Rank, class U>
WEFT_INLINE U* repeat_rows(U* to, const U* from, const Index* own, const Index* wanted) {
  const Index extent = own[0];
  Index step = 1;
  for (std::size_t axis = 1; axis < Rank; ++axis) step *= own[axis];
  for (Index left = wanted[0]; left > 0; left -= extent) {
    if constexpr (Rank == 1) {
      copy_run(to, from, extent);
      to += extent;
    } else {
      for (Index entry = 0; entry < extent; ++entry)
        to = repeat_rows<Rank - 1>(to, from + entry * step, own + 1, wanted + 1);
    }
  }
  return to;
}

/// Fills `out` with copies of `x`, which has the same rank and is not empty.
template <std::size_t Bytes>
void repeat_by_broadcast(const Array& out, const Array& x) {
  // Each axis splits into one that counts the copies and one inside a copy, which makes this one broadcast.
  Layout to;
  Layout from;
  const auto append = [&](Index extent, Index to_stride, Index from_stride) {
    if (extent == 1) return;
    to.shape.push_back(extent);
    to.strides.push_back(to_stride);
    from.strides.push_back(from_stride);
  };
  std::size_t needed = 0;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    needed += (x.shape()[axis] > 1 ? 1 : 0) + (out.shape()[axis] > x.shape()[axis] ? 1 : 0);
  }
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    const Index extent = x.shape()[axis];
    const Index copies = out.shape()[axis] / extent;
    if (needed <= max_rank) {
      append(copies, extent * out.strides()[axis], 0);
      append(extent, out.strides()[axis], x.strides()[axis]);
    } else if (copies > 1) {
      for (Index number = 0; number < copies; ++number)
        repeat_by_broadcast<Bytes>(narrow(out, axis, number * extent, extent), x);
      return;
    }
  }
  from.shape = to.shape;
  copy<simd::UnsignedOfSize<Bytes>>(out.with(to), x.with(from));
}

/// The same, by whichever way is quicker.
template <std::size_t Bytes, std::size_t Rank>
void repeat_array(const Array& out, const Array& x) {
  using U = simd::UnsignedOfSize<Bytes>;
  if constexpr (Rank >= 2) {
    const Index entries = out.shape()[0];
    if (x.shape().back() >= simd::lanes<U> && x.layout.is_contiguous() && out.layout.is_contiguous() &&
        entries >= threads_for(copy_cycles(out))) {
      return parallel_for(entries, copy_cycles(out), [&](Index begin, Index end) {
        const Shape<Rank> own = x.shape().fixed<Rank>();
        const Shape<Rank> wanted = out.shape().fixed<Rank>();
        U* to = out.as<U>() + begin * count_between(wanted, 1);
        for_each_row_group(begin, end, own[0], [&](Index /*copy*/, Index first, Index last) {
          for (Index entry = first; entry < last; ++entry) {
            to = repeat_rows<Rank - 1>(to, x.as<const U>() + entry * count_between(own, 1), &own[1], &wanted[1]);
          }
        });
      });
    }
  }
  repeat_by_broadcast<Bytes>(out, x);
}

}  // namespace weft::detail::inline WEFT_ISA

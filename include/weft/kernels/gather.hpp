#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "weft/core/array.hpp"
#include "weft/core/parallel.hpp"
#include "weft/kernels/copy_block.hpp"
#include "weft/kernels/loop.hpp"
#include "weft/kernels/map.hpp"
#include "weft/kernels/runs.hpp"

// Reads elements at positions that int64 tensors give. The kernels are templates so that only their users compile them.

namespace weft::detail::inline WEFT_ISA {

/// The axis that an index runs along.
struct IndexedAxis {
  Index wrap;  ///< added to a negative index
  Index stride;

  WEFT_INLINE Index offset(Index index) const { return (index + (index < 0 ? wrap : 0)) * stride; }
};

/// Throws unless every index lies in [0, extent), or in [-extent, extent) with `wrap_negative`. Returns what must be
/// added to the negative ones, which is 0 if there are none.
template <class I>
WEFT_INLINE Index check_indices(std::string_view where, const I* indices, Index count, Index extent,
                                bool wrap_negative) {
  // An index outside [0, extent) sets the sign of itself or of the difference. SSE2 could not compare 64-bit lanes.
  simd::Pack<I> signs{};
  simd::for_each_vector<simd::lanes<I>>(count, [&](Index first, auto lanes) WEFT_INLINE_LAMBDA {
    prefetch_ahead(indices + first);
    const auto index = simd::load<I>(indices + first, lanes);
    signs.raw |= index.raw | (simd::splat<I>(extent - 1) - index).raw;
  });
  if (simd::fold_lanes(signs, [](auto a, auto b) WEFT_INLINE_LAMBDA { return decltype(a){a.raw | b.raw}; }) >= 0)
    return 0;
  const Index least = wrap_negative ? -extent : 0;
  for (const I index : std::span(indices, static_cast<std::size_t>(count))) {
    if (index < least || index >= extent) fail(where, "index ", index, " is out of range for extent ", extent);
  }
  return extent;
}

template <class I = Index>
Index check_indices(std::string_view where, const Array& indices, Index extent, bool wrap_negative) {
  Scratch scratch;
  const Array dense = dense_in_order<I>(scratch, indices, memory_order(indices.layout));
  return check_indices(where, dense.as<const I>(), dense.count(), extent, wrap_negative);
}

/// For one index a row, with contiguous rows.
template <class U>
void gather_rows(Grid<U> to, Grid<const U> from, Grid<const Index> indices, IndexedAxis axis, Index rows, Index cols) {
  for (Index row = 0; row < rows; ++row) {
    copy_run(to.at(row, 0), from.at(row, 0) + axis.offset(*indices.at(row, 0)), cols);
  }
}

/// For one index an element. Gather instructions are no faster than these loads.
template <class U>
void gather_elements(Grid<U> to, Grid<const U> from, Grid<const Index> indices, IndexedAxis axis, Index rows,
                     Index cols) {
  const auto run = [&](Index to_step, Index from_step, Index index_step, IndexedAxis along) WEFT_INLINE_LAMBDA {
    for (Index row = 0; row < rows; ++row) {
      U* target = to.at(row, 0);
      const U* source = from.at(row, 0);
      const Index* index = indices.at(row, 0);
      WEFT_PRAGMA(GCC unroll 8)
      for (Index col = 0; col < cols; ++col) {
        __builtin_memcpy(target + col * to_step, source + col * from_step + along.offset(index[col * index_step]),
                         sizeof(U));
      }
    }
  };
  if (to.col_step == 1 && from.col_step == 0 && indices.col_step == 1 && axis.stride == 1 && axis.wrap == 0) {
    return run(1, 0, 1, {0, 1});
  }
  run(to.col_step, from.col_step, indices.col_step, axis);
}

/// Sets each element of `out` to the one that lies `axis.offset(index)` past that of `origins`. Both `origins` and
/// `indices` broadcast, and the indices are known to be in range.
template <std::size_t Bytes>
WEFT_NOINLINE void gather_along(const Array& out, const Array& origins, const Array& indices, IndexedAxis axis) {
  using U = simd::UnsignedOfSize<Bytes>;
  const Index count = out.count();
  if (count == 0) return;
  Scratch scratch;
  const Array inputs[] = {origins, indices};
  Loop loop(scratch, out, inputs);
  loop.append_merged(out.shape(), memory_order(out.layout));
  while (loop.rank < 2) {
    loop.append_unit_axis();
    loop.swap_axes(0, loop.rank - 1);
  }
  const bool whole_rows =
      loop.col_step(loop.tracks[0]) == 1 && loop.col_step(loop.tracks[1]) == 1 && loop.col_step(loop.tracks[2]) == 0;
  const auto kernel = whole_rows ? gather_rows<U> : gather_elements<U>;

  constexpr Index picks_in_block = 16384;
  const Index block_cols = lesser(loop.cols(), picks_in_block);
  const Index block_rows = picks_in_block / block_cols;
  const Index col_blocks = ceil_div(loop.cols(), block_cols);
  const Index row_blocks = ceil_div(loop.rows(), block_rows);
  const std::size_t outer = loop.rank - 2;
  const double cycles = whole_rows ? copy_cycles(out) : 1.5 * static_cast<double>(count);
  parallel_for(loop.count(outer) * row_blocks * col_blocks, cycles, [&](Index begin, Index end) {
    Index position[max_loop_rank];
    const auto grid = [&]<class T>(std::size_t track) {
      const Grid<std::byte> bytes = loop.grid(loop.tracks[track], position);
      return Grid<T>{reinterpret_cast<T*>(bytes.data), bytes.row_step, bytes.col_step};
    };
    for (Index block = begin; block < end; ++block) {
      loop.locate(position, 0, outer, block / (row_blocks * col_blocks));
      const Index row = position[outer] = block / col_blocks % row_blocks * block_rows;
      const Index col = position[outer + 1] = block % col_blocks * block_cols;
      kernel(grid.template operator()<U>(0), grid.template operator()<const U>(1),
             grid.template operator()<const Index>(2), axis, lesser(block_rows, loop.rows() - row),
             lesser(block_cols, loop.cols() - col));
    }
  });
}

/// Indexes the middle axis of dense [outer, extent, inner]. Each of the `outer` entries reads `count` indices, which
/// start `index_step` after those of the one before.
template <class U>
WEFT_INLINE void gather_dense(U* to, const U* from, Index outer, Index extent, Index inner, const Index* indices,
                              Index count, Index index_step, Index wrap) {
  if (inner == 1)
    return gather_elements<U>({to, count, 1}, {from, extent, 0}, {indices, index_step, 1}, {wrap, 1}, outer, count);
  for (Index entry = 0; entry < outer; ++entry) {
    gather_rows<U>({to + entry * count * inner, inner, 1}, {from + entry * extent * inner, 0, 1},
                   {indices + entry * index_step, 1, 0}, {wrap, inner}, count, inner);
  }
}

/// The offset in `x` that the indices of its `axes` name together, for each position of their common `shape`.
template <class I = Index>
Array joint_offsets(Scratch& scratch, const Array& x, AxisSet axes, const Array* indices, const Dims& shape) {
  const Array joint = temporary(scratch, dtype_v<I>, shape);
  const Index count = joint.count();
  I* offsets = joint.as<I>();
  fill<I>(joint, 0);
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (!holds(axes, axis)) continue;
    Scratch local;
    const Array stretched = indices->with(indices->layout.broadcast(shape));
    const I* values = dense_in_order<I>(local, stretched, natural_order(shape.size())).template as<const I>();
    simd::for_each_vector<simd::lanes<I>>(count, [&](Index first, auto lanes) WEFT_INLINE_LAMBDA {
      const auto index = simd::load<I>(values + first, lanes);
      const auto wrapped = simd::select(index < simd::Pack<I>{}, index + simd::splat<I>(x.shape()[axis]), index);
      const auto sum = simd::load<I>(offsets + first, lanes) + wrapped * simd::splat<I>(x.strides()[axis]);
      simd::store(offsets + first, sum, lanes);
    });
    ++indices;
  }
  return joint;
}

/// `x` without its `axes`, and with `inserted` at `place` among the others.
constexpr Dims replacing_axes(const Dims& x, AxisSet axes, std::size_t place, const Dims& inserted) {
  Dims kept;
  for (std::size_t axis = 0; axis < x.size(); ++axis) {
    if (!holds(axes, axis)) kept.push_back(x[axis]);
  }
  Dims result = kept.part(0, place);
  for (const Index number : inserted) result.push_back(number);
  for (const Index number : kept.part(place, kept.size())) result.push_back(number);
  return result;
}

/// NumPy's advanced indexing, with one array of indices for each of `axes`. Their common shape starts at axis `place`
/// of `out`.
template <std::size_t Bytes>
void gather_axes(std::string_view where, const Array& out, const Array& x, AxisSet axes, std::span<const Array> indices,
                 std::size_t place, bool wrap_negative) {
  IndexedAxis along{};
  const Array* next = indices.data();
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (!holds(axes, axis)) continue;
    along = {check_indices(where, *next++, x.shape()[axis], wrap_negative), x.strides()[axis]};
  }
  if (out.count() == 0) return;
  Scratch scratch;
  const std::size_t common_rank = out.rank() + indices.size() - x.rank();
  Array joint = indices[0];
  if (indices.size() > 1) {
    joint = joint_offsets(scratch, x, axes, indices.data(), out.shape().part(place, place + common_rank));
    along = {0, 1};
  }
  for (std::size_t axis = place + common_rank; axis < out.rank(); ++axis) {
    joint.layout.shape.push_back(1);
    joint.layout.strides.push_back(0);
  }
  const Dims strides = replacing_axes(x.strides(), axes, place, Dims::filled(common_rank, 0));
  gather_along<Bytes>(out, x.with(Layout::unchecked(out.shape(), strides)), joint, along);
}

}  // namespace weft::detail::inline WEFT_ISA

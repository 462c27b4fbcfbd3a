#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weft/kernels/gather.hpp"

// Writes elements at positions that an int64 tensor gives. It runs on one thread in row-major order, which settles
// what repeated positions give.

namespace weft {

WEFT_SCOPED_NAMES_BEGIN
/// How an update meets the element that is there.
enum class ScatterReduction : std::uint8_t { none, add, multiply, max, min };
WEFT_SCOPED_NAMES_END

namespace detail::inline WEFT_ISA {

template <ScatterReduction Reduction, class T>
WEFT_INLINE T scattered(T old, T update) {
  if constexpr (Reduction == ScatterReduction::none) {
    return update;
  } else if constexpr (is_short_float(dtype_v<T>)) {
    return T(scattered<Reduction>(static_cast<float>(old), static_cast<float>(update)));
  } else if constexpr (Reduction == ScatterReduction::max || Reduction == ScatterReduction::min) {
    const bool keeps = Reduction == ScatterReduction::max ? old >= update : old <= update;
    return keeps || old != old ? old : update;
  } else {
    using Wrapping = std::conditional_t<std::integral<T>, std::uint64_t, T>;
    // NOLINTNEXTLINE(bugprone-signed-char-misuse)
    const auto a = static_cast<Wrapping>(old), b = static_cast<Wrapping>(update);
    const Wrapping result = Reduction == ScatterReduction::add ? a + b : a * b;
    return static_cast<T>(result);
  }
}

/// One row of a loop whose tracks are the result, the indices and the updates.
template <ScatterReduction Reduction, class T>
void scatter_row(const Loop& loop, const Index* position, IndexedAxis axis) {
  const Grid<std::byte> to = loop.grid(loop.tracks[0], position);
  const Grid<std::byte> places = loop.grid(loop.tracks[1], position);
  const Grid<std::byte> from = loop.grid(loop.tracks[2], position);
  T* out = reinterpret_cast<T*>(to.data);
  const auto* indices = reinterpret_cast<const Index*>(places.data);
  const auto* updates = reinterpret_cast<const T*>(from.data);
  const Index count = loop.cols();
  if (places.col_step == 0 && to.col_step == 1 && from.col_step == 1) {
    out += axis.offset(*indices);
    for (Index col = 0; col < count; ++col) out[col] = scattered<Reduction>(out[col], updates[col]);
    return;
  }
  for (Index col = 0; col < count; ++col) {
    T& element = out[col * to.col_step + axis.offset(indices[col * places.col_step])];
    element = scattered<Reduction>(element, updates[col * from.col_step]);
  }
}

/// `out` becomes `x` with the updates at their indices along `axis`. The indices broadcast to the updates.
template <class T>
void scatter_along(std::string_view where, const Array& out, const Array& x, const Array& indices, const Array& updates,
                   std::size_t axis, ScatterReduction reduction) {
  using R = ScatterReduction;
  const Index wrap = check_indices(where, indices, x.shape()[axis], true);
  copy<simd::UnsignedOfSize<sizeof(T)>>(out, x);
  if (updates.count() == 0) return;

  Array origins = out;
  origins.layout.shape = updates.shape();
  origins.layout.strides[axis] = 0;
  Scratch scratch;
  const Array inputs[] = {indices, updates};
  Loop loop(scratch, origins, inputs);
  loop.append_merged(updates.shape(), natural_order(updates.rank()));
  while (loop.rank < 2) {
    loop.append_unit_axis();
    if (loop.rank == 2) loop.swap_axes(0, 1);
  }
  constexpr decltype(&scatter_row<R::none, T>) rows[] = {scatter_row<R::none, T>, scatter_row<R::add, T>,
                                                         scatter_row<R::multiply, T>, scatter_row<R::max, T>,
                                                         scatter_row<R::min, T>};
  Index position[max_loop_rank] = {};
  for (Index row = 0, count = loop.count(loop.rank - 1); row < count; ++row) {
    loop.locate(position, 0, loop.rank - 1, row);
    rows[static_cast<std::size_t>(reduction)](loop, position, {wrap, out.strides()[axis]});
  }
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

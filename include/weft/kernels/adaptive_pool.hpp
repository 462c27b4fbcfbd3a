#pragma once

#include <cstddef>
#include <numeric>
#include <utility>

#include "weft/kernels/map.hpp"
#include "weft/kernels/reducers.hpp"

namespace weft::detail::inline WEFT_ISA {

template <class T>
void average_over(const Array& out, const Array& x, AxisSet axes) {
  reduce(out, x.shape(), axes, source_of<T>(x), ValueReducer<SumFold, T, true>::reducer);
}

/// Averages `length` rows of `inner` elements in each of `outer` windows, without the set-up of a reduction.
template <class T>
void average_few_rows(Grid<T> to, Grid<const T> from, Index outer, Index length, Index inner) {
  const auto divisor = simd::splat(static_cast<T>(length));
  for (Index window = 0; window < outer; ++window) {
    simd::for_each_vector<simd::lanes<T>>(inner, [=](Index col, auto count) WEFT_INLINE_LAMBDA {
      auto sum = simd::load<T>(from.at(window, col), count);
      for (Index row = 1; row < length; ++row) sum = sum + simd::load<T>(from.at(window, col) + row * inner, count);
      simd::store(to.at(window, col), sum / divisor, count);
    });
  }
}

/// Averages dense [outer, input, inner] into dense [outer, output, inner].
template <class T>
void average_windows(T* to, const T* from, Index outer, Index input, Index output, Index inner) {
  // The pattern of windows repeats, so each reduction takes one window of every period.
  const Index periods = std::gcd(input, output);
  const Index reads = input / periods;
  const Index writes = output / periods;
  for (Index window = 0; window < writes; ++window) {
    const Index first = window * reads / writes;
    const Index length = ceil_div((window + 1) * reads, writes) - first;
    if (length <= 8 && outer * input * inner <= 32768) {
      average_few_rows<T>({to + window * inner, writes * inner, 1}, {from + first * inner, reads * inner, 1},
                          outer * periods, length, inner);
      continue;
    }
    average_over<T>(array_of(to + window * inner, {outer * periods, 1, inner}, {writes * inner, inner, 1}),
                    array_of(from + first * inner, {outer * periods, length, inner}, {reads * inner, inner, 1}), 0b10);
  }
}

/// Shrinks or stretches each axis of `x` to that of `out`. Output `o` is the mean of the inputs from
/// `floor(o * input / output)` up to `ceil((o + 1) * input / output)`.
template <class T>
WEFT_NOINLINE void adaptive_average(const Array& out, const Array& x) {
  if (out.count() == 0) return;
  AxisSet changed = 0;
  bool global = true;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (out.shape()[axis] == x.shape()[axis]) continue;
    changed |= 1U << axis;
    global &= out.shape()[axis] == 1;
  }
  if (changed == 0) return copy<T>(out, x);
  if (global) return average_over<T>(out, x, changed);

  // One axis at a time, the outermost first, which leaves the least work to the axis that has no vectors.
  Scratch scratch;
  const Dims order = memory_order(x.layout);
  const Array result = out.permute(order);
  Array current = dense_in_order<T>(scratch, x, order).permute(order);
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    Dims shape = current.shape();
    const Index input = std::exchange(shape[axis], result.shape()[axis]);
    if (input == shape[axis]) continue;
    const bool in_place = shape == result.shape() && result.layout.is_contiguous();
    const Array next = in_place ? result : temporary(scratch, x.type, shape);
    average_windows(next.as<T>(), current.as<const T>(), shape.part(0, axis).product(), input, shape[axis],
                    shape.part(axis + 1, x.rank()).product());
    if (in_place) return;
    current = next;
  }
  copy<T>(result, current);
}

}  // namespace weft::detail::inline WEFT_ISA

#pragma once

#include <concepts>
#include <cstddef>
#include <new>
#include <numeric>

#include "weft/core/parallel.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/output.hpp"
#include "weft/kernels/slab.hpp"
#include "weft/kernels/taps.hpp"
#include "weft/kernels/window.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Pooling, or convolution with few filters in each group, with vectors along the last spatial axis.
/// A strip of the input is copied into one slab for each phase of that axis's stride, so every tap is a plain load.
template <class T, class Fold>
class PlaneSweep {
 public:
  struct Weights {
    const T* values = nullptr;  ///< [group * filters][channel][tap]
    const T* bias = nullptr;
    Index filters = 1;   ///< in each group
    Index channels = 1;  ///< in each group
  };

  /// `input` is [N, C, spatial...], with any strides.
  PlaneSweep(Scratch& scratch, const Array& input, const Window& window, const Weights& weights, bool count_padding)
      : input_(input), window_(window), across_(window.last()), weights_(weights), count_padding_(count_padding) {
    phases_ = lesser(across_.taps, across_.stride / std::gcd(across_.stride, across_.dilation));
    shape_.push_back(weights.channels);
    for (const WindowAxis& axis : window) shape_.push_back(axis.reach(axis.output));
    const Index overhang = (across_.span() - 1) / across_.stride;
    shape_[window.rank] = padded_cols<T>(padded_cols<T>(across_.output) + overhang);

    // Strips run along the first spatial axis, and are small enough for L1 unless neighbours would overlap too much.
    const WindowAxis& first = window.axes[0];
    const Index stride = window.rank == 1 ? 1 : first.stride;
    const Index fitting = 24 * 1024 / (shape_.product() / shape_[1] * phases_ * Index{sizeof(T)}) / stride;
    strip_ =
        even_block(first.output, greater(fitting, 4 * ceil_div(first.span(), first.stride)), window.rank == 1 ? n : 1);
    shape_[1] = window.rank == 1 ? padded_cols<T>(strip_ + overhang) : first.reach(strip_);
    strides_ = row_major_strides(shape_);
    list_taps(scratch);
  }

  /// The output's rows run over [N, C, spatial...] without the last axis.
  void run(const Output<T>& output) const {
    const Index groups = input_.shape()[1] / weights_.channels;
    const Index planes = input_.shape()[0] * groups;
    const Index strips = ceil_div(window_.axes[0].output, strip_);
    const double cycles = 3 * product_cycles<T>(planes * weights_.filters, window_.outputs(), tap_count_ + 4);
    // Planes vary fastest, so that consecutive slabs have their padding in the same places.
    parallel_for(strips * planes, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      const Index size = shape_.product();
      T* memory = scratch.take<T>(phases_ * size);
      auto* slabs = scratch.take<Slab<T>>(phases_);
      for (Index phase = 0; phase < phases_; ++phase) {
        new (slabs + phase) Slab<T>(memory + phase * size, shape_, Fold::template identity<T>);
      }
      typename Output<T>::Writer writer(scratch, output, strip_ * (window_.outputs() / window_.axes[0].output));
      for (Index job = begin; job < end; ++job) {
        const Index plane = job % planes;
        const Index first = job / planes * strip_;
        const Array group =
            narrow(entry_of(input_, plane / groups), 0, plane % groups * weights_.channels, weights_.channels);
        for (Index phase = 0; phase < phases_; ++phase) load(slabs[phase], group, first, phase);
        for (Index filter = 0; filter < weights_.filters; ++filter) {
          sweep(writer, memory, plane * weights_.filters + filter, plane % groups * weights_.filters + filter, first);
        }
      }
    });
  }

 private:
  static constexpr Index n = simd::lanes<T>;
  static constexpr bool weighted = std::same_as<Fold, WeightedFold>;

  /// Tap `j` of the last axis is in phase `j % phases_`.
  Index phase_start(Index phase) const { return phase * across_.dilation % across_.stride; }

  void list_taps(Scratch& scratch) {
    Dims extents = {weights_.channels};
    for (const WindowAxis& axis : window_) extents.push_back(axis.taps);
    taps_ = scratch.take<Tap>(extents.product());
    Dims tap = Dims::filled(extents.size(), 0);
    do {
      Index offset = tap[0] * strides_[0] + tap.back() % phases_ * shape_.product() +
                     tap.back() * across_.dilation / across_.stride;
      for (std::size_t axis = 1; axis < window_.rank; ++axis)
        offset += tap[axis] * window_.axes[axis - 1].dilation * strides_[axis];
      taps_[tap_count_] = {offset, tap_count_};
      ++tap_count_;
    } while (advance(tap, extents));
  }

  void load(Slab<T>& slab, const Array& group, Index first, Index phase) const {
    Dims start = {0};
    for (const WindowAxis& axis : window_) start.push_back(axis.position(start.size() == 1 ? first : 0, 0));
    Dims step = Dims::filled(start.size(), 1);
    start[window_.rank] += phase_start(phase);
    step[window_.rank] = across_.stride;
    slab.load(group, start, step);
  }

  /// Computes one strip of output plane `plane` with the weights of `filter`.
  WEFT_NOINLINE void sweep(typename Output<T>::Writer& writer, const T* slab, Index plane, Index filter,
                           Index first) const {
    Dims lines = window_.each(&WindowAxis::output).part(0, window_.rank - 1);
    const Index lines_in_plane = lines.product();
    const Index strip = lesser(strip_, window_.axes[0].output - first);
    const bool one_axis = window_.rank == 1;
    const Index first_line = one_axis ? 0 : first * (lines_in_plane / lines[0]);
    if (!one_axis) lines[0] = strip;
    const Index first_col = one_axis ? first : 0;
    const Index cols = one_axis ? strip : across_.output;
    const Finish<T> finish = writer.open({plane * lines_in_plane + first_line, lines.product(), first_col, cols});
    const TapList<T> list = {taps_, tap_count_, weighted ? weights_.values + filter * tap_count_ : nullptr};

    Dims line = Dims::filled(lines.size(), 0);
    Index row = 0;
    do {
      Index origin = 0;
      for (std::size_t axis = 0; axis < line.size(); ++axis)
        origin += line[axis] * window_.axes[axis].stride * strides_[axis + 1];
      Index outer_taps = 1;
      if constexpr (std::same_as<Fold, AverageFold>) {
        Dims outs = line;
        outs[0] += first;
        outer_taps = counted_outer_taps(window_, outs.begin(), count_padding_);
      }
      const auto result = [&](simd::Pack<T> total, Index col) WEFT_INLINE_LAMBDA {
        if constexpr (std::same_as<Fold, AverageFold>) total = total / divisors(first_col + col, outer_taps);
        return weighted && weights_.bias != nullptr ? total + simd::splat(weights_.bias[filter]) : total;
      };
      Index col = 0;
      for (; tap_count_ <= long_window && col + 3 * n < cols; col += 4 * n) {
        simd::Pack<T> totals[1][4];
        fold_taps<Fold, true>(totals, slab, origin + col, 0, list, simd::Whole{});
        WEFT_UNROLL
        for (Index v = 0; v < 3; ++v) finish.store(row, col + v * n, result(totals[0][v], col + v * n), simd::Whole{});
        finish.store(row, col + 3 * n, result(totals[0][3], col + 3 * n), lesser(n, cols - col - 3 * n));
      }
      for (; col < cols; col += n) {
        finish.store(row, col, result(fold_vector<Fold, true>(slab, origin + col, list, n), col),
                     lesser(n, cols - col));
      }
      ++row;
    } while (advance(line, lines));
    writer.close();
  }

  /// What one vector of averages is divided by.
  simd::Pack<T> divisors(Index first, Index outer_taps) const {
    const auto divisor = [&](Index out) {
      return static_cast<T>(greater(1, outer_taps * counted_taps(across_, out, count_padding_)));
    };
    const bool inside =
        across_.position(first, 0) >= 0 && across_.position(first + n - 1, across_.taps - 1) < across_.input;
    if (inside) return simd::splat(divisor(first));
    T values[n];
    for (Index lane = 0; lane < n; ++lane) values[lane] = divisor(first + lane);
    return simd::load(values);
  }

  const Array& input_;
  const Window& window_;
  const WindowAxis& across_;
  Weights weights_;
  bool count_padding_;
  Index phases_;
  Index strip_;  ///< outputs along the first spatial axis
  Dims shape_;   ///< of one slab: [channel, spatial...]
  Dims strides_;
  Tap* taps_ = nullptr;
  Index tap_count_ = 0;
};

/// Whether vectors should run along the last spatial axis rather than along `channels` results of each pixel.
/// `planes` and `out` are [N, C, spatial...].
template <class T>
bool prefers_planes(const Array& planes, const Array& out, const Window& window, Index channels) {
  constexpr Index n = simd::lanes<T>;
  if (!window.padding_is_affordable()) return false;
  if (2 * channels <= n) return window.last().output > 2 * channels;
  return planes.strides().back() == 1 && out.strides().back() == 1 && window.last().output >= n;
}

template <class T, class Fold>
void sweep_planes(const Target& target, const Array& input, const Window& window,
                  const typename PlaneSweep<T, Fold>::Weights& weights, bool count_padding) {
  Scratch scratch;
  const Dims order = window.to_channels_first();
  const Array planes = input.permute(order);
  const Output<T> output(scratch, target, order.part(0, window.rank + 1), static_cast<std::size_t>(order.back()));
  PlaneSweep<T, Fold>(scratch, planes, window, weights, count_padding).run(output);
}

}  // namespace weft::detail::inline WEFT_ISA

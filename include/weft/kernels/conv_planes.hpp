#pragma once

#include <concepts>
#include <cstddef>
#include <limits>
#include <new>

#include "weft/core/parallel.hpp"
#include "weft/kernels/conv_weights.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/output.hpp"
#include "weft/kernels/slab.hpp"
#include "weft/kernels/square_kernels.hpp"
#include "weft/kernels/taps.hpp"
#include "weft/kernels/window.hpp"

namespace weft::detail::inline WEFT_ISA {

/// For filters that fill part of a vector: whether planes take fewer cycles for each pixel than the register tile does.
/// `pixels` is [N, spatial..., C].
template <class T>
bool planes_beat_tiles(const Array& pixels, const Filters& filters, const Window& window) {
  if (filters.groups > 1) return true;
  // A tap is an unaligned load, and a line of under three vectors waits for each multiply-add.
  constexpr double loading = 1.5 / simd::lanes<T>, latency = 4, copying = 2.0 / simd::lanes<T>, turning_results = 8;
  const bool is_planar = pixels.strides().back() != 1 || !window.channels_last;
  const double waiting = latency / static_cast<double>(window.last().output);
  const auto depth = static_cast<double>(filters.channels * filters.taps);
  const Index copies = (pixels.strides().back() == 1 ? 1 : 0) + (window.last().stride > 1 ? 1 : 0);
  const Index image_size = pixels.count() / pixels.shape()[0];
  const auto copied = static_cast<double>(copies * image_size) / static_cast<double>(window.outputs());
  return static_cast<double>(filters.filters) * depth * (waiting > loading ? waiting : loading) + copied * copying <
         depth / 2 + (is_planar ? turning_results : 0);
}

/// Convolution with vectors along the last spatial axis, for groups with too few filters to fill them.
/// A strip of the input is copied into one slab for each phase of that axis's stride, so every tap is a plain load.
template <class T>
class PlaneConv {
 public:
  /// `input` is [N, C, spatial...], with any strides. `bias` may be null.
  PlaneConv(Scratch& scratch, const Array& input, const Filters& filters, const T* bias, const Window& window)
      : input_(input),
        filters_(filters),
        window_(window),
        across_(window.last()),
        weights_(dense_in_order<T>(scratch, filters.weights, natural_order(input.rank())).template as<const T>()),
        bias_(bias) {
    shape_.push_back(filters.channels);
    for (const WindowAxis& axis : window) shape_.push_back(axis.reach(axis.output));
    shape_[window.rank] = across_.phase_length(across_.output, n);

    // Strips run along the first spatial axis, and are small enough for L1 unless neighbours would overlap too much.
    const WindowAxis& first = window.axes[0];
    const bool one_axis = window.rank == 1;
    const Index line_bytes =
        shape_.product() / shape_[1] * across_.phases() * (one_axis ? 1 : first.stride) * Index{sizeof(T)};
    const Index wanted =
        greater(24 * 1024 / line_bytes, greater(one_axis ? 4 * n : 1, 4 * ceil_div(first.span(), first.stride)));
    strip_ = even_block(first.output, wanted, one_axis ? n : 1);
    shape_[1] = one_axis ? across_.phase_length(strip_, n) : first.reach(strip_);
    strides_ = row_major_strides(shape_);
    list_taps(scratch);
  }

  /// The output's rows run over [N, C, spatial...] without the last axis.
  void run(const Output<T>& output) const {
    const Index planes = input_.shape()[0] * filters_.groups;
    const Index strips = ceil_div(window_.axes[0].output, strip_);
    const double cycles = 3 * product_cycles<T>(planes * filters_.filters, window_.outputs(), tap_count_ + 4);
    // Planes vary fastest, so that consecutive slabs have their padding in the same places.
    parallel_for(strips * planes, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      const Index size = shape_.product();
      const Index phases = across_.phases();
      T* memory = scratch.take<T>(phases * size);
      auto* slabs = scratch.take<Slab<T>>(phases);
      for (Index phase = 0; phase < phases; ++phase) new (slabs + phase) Slab<T>(memory + phase * size, shape_);
      typename Output<T>::Writer writer(scratch, output, strip_ * (window_.outputs() / window_.axes[0].output));
      for (Index job = begin; job < end; ++job) {
        const Index plane = job % planes;
        const Index group = plane % filters_.groups;
        const Index first = job / planes * strip_;
        const Array channels =
            narrow(entry_of(input_, plane / filters_.groups), 0, group * filters_.channels, filters_.channels);
        for (Index phase = 0; phase < phases; ++phase) load(slabs[phase], channels, first, phase);
        for (Index filter = 0; filter < filters_.filters; ++filter) {
          sweep(writer, memory, plane * filters_.filters + filter, group * filters_.filters + filter, first);
        }
      }
    });
  }

 private:
  static constexpr Index n = simd::lanes<T>;

  void list_taps(Scratch& scratch) {
    const Dims extents = filters_.weights.shape().part(1, window_.rank + 2);
    taps_ = scratch.take<Tap>(extents.product());
    Dims tap = Dims::filled(extents.size(), 0);
    do {
      Index offset = tap[0] * strides_[0] + across_.phased_offset(tap.back(), shape_.product());
      for (std::size_t axis = 1; axis < window_.rank; ++axis)
        offset += tap[axis] * window_.axes[axis - 1].dilation * strides_[axis];
      taps_[tap_count_] = {offset, tap_count_};
      ++tap_count_;
    } while (advance(tap, extents));
  }

  void load(Slab<T>& slab, const Array& channels, Index first, Index phase) const {
    Dims start = {0};
    for (const WindowAxis& axis : window_) start.push_back(axis.position(start.size() == 1 ? first : 0, 0));
    Dims step = Dims::filled(start.size(), 1);
    start[window_.rank] += across_.phase_start(phase);
    step[window_.rank] = across_.stride;
    slab.load(channels, start, step);
  }

  using SquareKernel = void (*)(const SquareJob<T>&);

  /// Null unless each filter is one small square, and a line fills a vector.
  SquareKernel square_kernel() const {
    if (filters_.channels != 1 || across_.output < n) return nullptr;
    if (window_.is_square(3, 1)) return convolve_rolling<T, 3, 1, 1, Channels::shared>;
    if (window_.is_square(5, 1)) return convolve_rolling<T, 5, 1, 1, Channels::shared>;
    return nullptr;
  }

  /// The kernel sees the plane transposed: it rolls down the lines, and its channels are the outputs along one. So it
  /// makes each unaligned load once, and not once for each line of the window.
  void roll_down(SquareKernel kernel, const T* slab, const T* filter, simd::Pack<T> bias, Index lines,
                 const Finish<T>& finish) const {
    constexpr T infinity = std::numeric_limits<T>::infinity();
    Scratch scratch;
    const Index taps = across_.taps, cols = across_.output;
    T* weights = scratch.take<T>((tap_count_ + 1) * n);
    for (Index y = 0; y < taps; ++y) {
      for (Index x = 0; x < taps; ++x) simd::store(weights + (x * taps + y) * n, simd::splat(filter[y * taps + x]));
    }
    simd::store(weights + tap_count_ * n, bias);
    const bool staged = finish.addend_count > 0, clamps = finish.clamped && !staged;
    T* out = staged ? scratch.take<T>(lines * cols + n) : finish.out;
    kernel({.image = slab,
            .line_step = 1,
            .pixel_step = strides_[1],
            .height = taps,
            .width = shape_[1],
            .top = 0,
            .left = 0,
            .lines = 1,
            .length = lines,
            .channels = cols,
            .weights = weights,
            .weight_step = n,
            .padding = nullptr,
            .out = out,
            .out_line_step = 0,
            .out_pixel_step = staged ? cols : finish.row_step,
            .bias = weights + tap_count_ * n,
            .low = clamps ? finish.low : -infinity,
            .high = clamps ? finish.high : infinity});
    if (staged) finish.store_block(0, 0, out, cols, lines, cols);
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
    const Index cols = one_axis ? strip : across_.output;
    const Finish<T> finish =
        writer.open({plane * lines_in_plane + first_line, lines.product(), one_axis ? first : 0, cols});
    const TapList<T> list = {taps_, tap_count_, weights_ + filter * tap_count_};
    const auto bias = simd::splat(bias_ == nullptr ? T(0) : bias_[filter]);
    if constexpr (std::same_as<T, float>) {
      if (const SquareKernel kernel = square_kernel()) {
        roll_down(kernel, slab, list.weights, bias, strip, finish);
        return writer.close();
      }
    }

    Dims line = Dims::filled(lines.size(), 0);
    Index row = 0;
    do {
      Index origin = 0;
      for (std::size_t axis = 0; axis < line.size(); ++axis)
        origin += line[axis] * window_.axes[axis].stride * strides_[axis + 1];
      fold_lanes_of<WeightedFold, Lanes::line>(
          slab, origin, 0, list, cols, [&](Index at, auto& totals, auto count) WEFT_INLINE_LAMBDA {
            change_block(totals, [=](auto total, Index /*lane*/) WEFT_INLINE_LAMBDA { return total + bias; });
            finish.store(row, at, totals, count);
          });
      ++row;
    } while (advance(line, lines));
    writer.close();
  }

  const Array& input_;
  const Filters& filters_;
  const Window& window_;
  const WindowAxis& across_;
  const T* weights_;
  const T* bias_;
  Index strip_;  ///< outputs along the first spatial axis
  Dims shape_;   ///< of one slab: [channel, spatial...]
  Dims strides_;
  Tap* taps_ = nullptr;
  Index tap_count_ = 0;
};

}  // namespace weft::detail::inline WEFT_ISA

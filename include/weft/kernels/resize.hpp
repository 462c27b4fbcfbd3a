#pragma once

#include <cstddef>
#include <utility>

#include "weft/core/parallel.hpp"
#include "weft/kernels/line_picker.hpp"
#include "weft/kernels/runs.hpp"

// Both layouts are lines of pixels: a plane's pixels have one channel.

namespace weft::detail::inline WEFT_ISA {

/// How one spatial axis is resampled.
struct ResizeAxis {
  Index input, output;
  double scale;  ///< 0 if the output's size was given instead
  bool align_corners;
  bool copied;

  struct Blend {
    Index low, high;
    double fraction;  ///< the weight of `high`
  };

  Blend linear(Index out) const {
    const auto place = static_cast<double>(out);
    const auto from = static_cast<double>(input);
    const auto to = static_cast<double>(output);
    double source = place;
    if (!copied && align_corners) source = output == 1 ? 0 : place * (from - 1) / (to - 1);
    if (!copied && !align_corners) source = (scale > 0 ? (place + 0.5) / scale : (place + 0.5) * from / to) - 0.5;
    source = source > 0 ? source : 0;
    const Index low = lesser(static_cast<Index>(source), input - 1);
    return {low, lesser(low + 1, input - 1), source - static_cast<double>(low)};
  }

  Index nearest(Index out) const {
    if (scale > 0) return lesser(static_cast<Index>(static_cast<double>(out) / scale), input - 1);
    return out * input / output;
  }
};

/// Calls `kernel(out, x)` on arrays [images, planes, H, W, channels] whose lines are contiguous, given two [N, C, H,
/// W].
template <class T, class Kernel>
void with_pixel_lines(const Array& out, const Array& x, const Kernel& kernel) {
  const bool interleaved = out.shape()[1] > 1 && magnitude(out.strides()[1]) < magnitude(out.strides()[3]);
  const auto as_lines = [&](Array array) {
    array.layout.shape.push_back(1);
    array.layout.strides.push_back(1);
    return interleaved ? array.permute({0, 4, 2, 3, 1}) : array;
  };
  with_runs<T>(as_lines(out), as_lines(x), 3, kernel);
}

/// The first line of a plane, counting planes through all images.
template <class T>
T* plane_of(const Array& lines, Index number) {
  const Index planes = lines.shape()[1];
  return lines.as<T>() + number / planes * lines.strides()[0] + number % planes * lines.strides()[1];
}

/// Pixels with this few channels would leave most of a vector empty, so their elements are picked by a table.
template <class T>
constexpr bool picks_elements(Index channels) {
  return 2 * channels <= LinePicker<T>::n;
}

/// Calls `visit(element, pixel, channel)` on a line, and on its last element again up to a multiple of `unit`.
template <class Visit>
WEFT_INLINE void for_each_padded_element(Index pixels, Index channels, Index unit, Visit visit) {
  Index element = 0;
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    for (Index channel = 0; channel < channels; ++channel) visit(element++, pixel, channel);
  }
  while (element % unit != 0) visit(element++, pixels - 1, channels - 1);
}

template <class U>
void resize_lines_nearest(const Array& out, const Array& x, const ResizeAxis& down, const ResizeAxis& across) {
  constexpr Index n = LinePicker<U>::n;
  Scratch scratch;
  const Index channels = out.shape()[4];
  const Index width = across.output;
  const Index length = width * channels;
  auto* rows = scratch.take<Index>(down.output);
  auto* pixels = scratch.take<Index>(width);
  for (Index row = 0; row < down.output; ++row) rows[row] = down.nearest(row) * x.strides()[2];
  for (Index pixel = 0; pixel < width; ++pixel) pixels[pixel] = across.nearest(pixel) * channels;
  LinePicker<U> picker;
  if (picks_elements<U>(channels)) {
    auto* positions = scratch.take<Index>(round_up(length, n));
    for_each_padded_element(width, channels, n, [&](Index element, Index pixel, Index channel) {
      positions[element] = pixels[pixel] + channel;
    });
    picker = LinePicker<U>(scratch, positions, ceil_div(length, n), across.input * channels);
  }

  parallel_for(out.count() / length, copy_cycles(out), [&](Index begin, Index end) {
    for_each_row_group(begin, end, down.output, [=, &out, &x](Index plane, Index first_row, Index end_row) {
      const Index step = out.strides()[2];
      U* const lines = plane_of<U>(out, plane);
      const U* const sources = plane_of<const U>(x, plane);
      for (Index row = first_row; row < end_row; ++row) {
        U* to = lines + row * step;
        const U* from = sources + rows[row];
        if (!picks_elements<U>(channels)) {
          for (Index pixel = 0; pixel < width; ++pixel) copy_run(to + pixel * channels, from + pixels[pixel], channels);
          continue;
        }
        picker.read(from, [=](auto pick) WEFT_INLINE_LAMBDA {
          Index vector = 0;
          simd::for_each_vector<n>(length, [&](Index first, auto count)
                                               WEFT_INLINE_LAMBDA { simd::store(to + first, pick(vector++), count); });
        });
      }
    });
  });
}

/// Interpolates input lines across, into two buffers that stay in L1, and blends those into each output line.
template <class T>
class BilinearResize {
 public:
  BilinearResize(Scratch& scratch, Index channels, const ResizeAxis& down, const ResizeAxis& across)
      : down_(down), across_(across), channels_(channels), rows_(taps(scratch, down)), pixels_(taps(scratch, across)) {
    if (!picks_elements<T>(channels) || across.copied) return;
    // Vectors of low and of high neighbours take turns.
    const Index vectors = 2 * ceil_div(across.output * channels, n);
    auto* positions = scratch.take<Index>(vectors * n);
    weights_ = scratch.take<T>(vectors * n);
    for_each_padded_element(across.output, channels, n, [&](Index element, Index pixel, Index channel) {
      const Index place = element / n * n + element;
      const Taps& pair = pixels_[pixel];
      positions[place] = pair.low * channels + channel;
      positions[place + n] = pair.high * channels + channel;
      weights_[place] = pair.low_weight;
      weights_[place + n] = pair.high_weight;
    });
    picker_ = LinePicker<T>(scratch, positions, vectors, across.input * channels);
  }

  void run(const Array& out, const Array& x) const {
    const Index unit = picks_elements<T>(channels_) ? n : 1;
    const Index strip = even_block(across_.output, greater(unit, buffer_bytes / Index{sizeof(T)} / channels_), unit);
    const Index strips = ceil_div(across_.output, strip);
    const Index jobs = out.shape()[0] * out.shape()[1] * strips * down_.output;
    parallel_for(jobs, 2 * copy_cycles(out), [&](Index begin, Index end) {
      Scratch scratch;
      T* const buffers[] = {scratch.take<T>(strip * channels_ + n), scratch.take<T>(strip * channels_ + n)};
      for_each_row_group(begin, end, down_.output, [&](Index group, Index first_row, Index end_row) {
        const Index first = group % strips * strip;
        const Index pixels = lesser(strip, across_.output - first);
        const Index length = pixels * channels_;
        T* const to = plane_of<T>(out, group / strips) + first * channels_;
        const T* const from = plane_of<const T>(x, group / strips);
        const Index to_step = out.strides()[2];
        const Index from_step = x.strides()[2];
        // The two neighbours of an output line differ in parity, or are one line.
        Index held[] = {-1, -1};
        const auto line = [&](Index row) WEFT_INLINE_LAMBDA -> const T* {
          if (across_.copied) return from + row * from_step + first * channels_;
          if (std::exchange(held[row & 1], row) != row)
            interpolate(buffers[row & 1], from + row * from_step, first, pixels);
          return buffers[row & 1];
        };
        for (Index row = first_row; row < end_row; ++row) {
          const Taps pair = rows_[row];
          if (down_.copied) {
            copy_run(to + row * to_step, line(row), length);
          } else {
            blend(to + row * to_step, line(pair.low), line(pair.high), pair, length);
          }
        }
      });
    });
  }

 private:
  static constexpr Index n = simd::lanes<T>;
  static constexpr Index buffer_bytes = 8192;

  struct Taps {
    Index low, high;
    T low_weight, high_weight;
  };

  static const Taps* taps(Scratch& scratch, const ResizeAxis& axis) {
    auto* table = scratch.take<Taps>(axis.output);
    for (Index out = 0; out < axis.output; ++out) {
      const auto [low, high, fraction] = axis.linear(out);
      table[out] = {low, high, static_cast<T>(1 - fraction), static_cast<T>(fraction)};
    }
    return table;
  }

  WEFT_INLINE static void blend(T* to, const T* low, const T* high, const Taps& pair, Index length) {
    const auto low_weight = simd::splat(pair.low_weight);
    const auto high_weight = simd::splat(pair.high_weight);
    simd::for_each_vector<n>(length, [=](Index first, auto count) WEFT_INLINE_LAMBDA {
      const auto part = simd::load<T>(low + first, count) * low_weight;
      simd::store(to + first, simd::mul_add(simd::load<T>(high + first, count), high_weight, part), count);
    });
  }

  /// Writes `count` pixels from `first` on. With a table it writes whole vectors.
  WEFT_INLINE void interpolate(T* to, const T* line, Index first, Index count) const {
    const Index channels = channels_;
    if (!picks_elements<T>(channels)) {
      const Taps* pair = pixels_ + first;
      for (Index pixel = 0; pixel < count; ++pixel, ++pair, to += channels) {
        blend(to, line + pair->low * channels, line + pair->high * channels, *pair, channels);
      }
      return;
    }
    picker_.read(line, [=, weights = weights_](auto pick) WEFT_INLINE_LAMBDA {
      for (Index done = 0, vector = first * channels / n * 2; done < count * channels; done += n, vector += 2) {
        const auto part = pick(vector) * simd::load(weights + vector * n);
        simd::store(to + done, simd::mul_add(pick(vector + 1), simd::load(weights + vector * n + n), part));
      }
    });
  }

  ResizeAxis down_, across_;
  Index channels_;
  const Taps* rows_;
  const Taps* pixels_;
  T* weights_ = nullptr;  ///< for each of the picker's vectors
  LinePicker<T> picker_;
};

/// Both arrays are [N, C, H, W], with any strides.
template <class T>
WEFT_NOINLINE void resize_bilinear(const Array& out, const Array& x, const ResizeAxis& down, const ResizeAxis& across) {
  if (out.count() == 0) return;
  with_pixel_lines<T>(out, x, [&](const Array& to, const Array& from) {
    Scratch scratch;
    BilinearResize<T>(scratch, to.shape()[4], down, across).run(to, from);
  });
}

template <std::size_t Bytes>
WEFT_NOINLINE void resize_nearest(const Array& out, const Array& x, const ResizeAxis& down, const ResizeAxis& across) {
  using U = simd::UnsignedOfSize<Bytes>;
  if (out.count() == 0) return;
  with_pixel_lines<U>(out, x,
                      [&](const Array& to, const Array& from) { resize_lines_nearest<U>(to, from, down, across); });
}

}  // namespace weft::detail::inline WEFT_ISA

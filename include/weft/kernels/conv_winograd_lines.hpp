#pragma once

#include "weft/core/parallel.hpp"
#include "weft/kernels/conv_strips.hpp"
#include "weft/kernels/winograd_line_weights.hpp"
#include "weft/kernels/winograd_products.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Winograd's method along the first spatial axis, for any taps and stride, and the direct method along the others.
/// Whole lines of the padded input are transformed at once, so it needs no vector of channels.
///
/// A band is the output lines of one transform, and a patch is one pixel of each.
template <class T>
class LineWinogradConv {
 public:
  /// `input` is [N, spatial..., C], with any strides.
  LineWinogradConv(Scratch& scratch, const Array& input, const Filters& filters, const Window& window)
      : filters_(filters),
        down_(window.axes[0]),
        phases_(down_),
        weights_(scratch, filters, down_),
        strips_(input, window, sizeof(T), false, 1),
        taps_(strips_.segments(scratch, filters.channels, window.rank > 1)),
        runs_(taps_.count / down_.taps),
        pixels_(window.outputs() / down_.output),
        line_size_(strips_.slab_shape().product() / strips_.slab_shape()[0]),
        band_size_((points * phases_.count + 1) * line_size_) {
    // Few enough bands for their transforms to stay in L2, and enough patches to pay for streaming the weights.
    const Index wanted = greater(96 * 1024 / (band_size_ * Index{sizeof(T)}), ceil_div(8 * tile_rows, pixels_));
    bands_ = even_block(ceil_div(down_.output, phases_.outputs), wanted);
    strips_.set_lines(bands_ * phases_.outputs);
    const Index depth = phases_.count * runs_ * taps_.length;
    is_long_ = depth > most_unwatched;
    // Fitted to the worst errors found. They grow with the roundings in the transforms and the sum, and faster with the
    // neighbouring terms that may have one sign.
    const Index unwatched = is_long_ ? watched_steps : depth, run = lesser(taps_.length, unwatched);
    const Index growth = 10 + unwatched + depth / watched_steps + run * run * run * run / 11'000;
    trust_ = static_cast<T>(growth * (phases_.outputs + 1)) / static_cast<T>(4000 * (phases_.products() - 2));
  }

  void run(const Output<T>& output) const {
    const Index panels = ceil_div(filters_.filters, width);
    const double cycles = product_cycles<T>(strips_.count() * bands_ * pixels_, filters_.filters,
                                            phases_.products() * runs_ * taps_.length);
    parallel_for(strips_.count() * panels, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      Work work = {scratch,
                   {scratch, output, block * phases_.outputs * width},
                   scratch.take<T>(strips_.slab_shape().product()),
                   scratch.take<T>(bands_ * band_size_),
                   scratch.take<T>(points * product_step),
                   scratch.take<P>(block),
                   scratch.take<const T*>(bands_ * pixels_)};
      Slab<T> slab(work.slab, strips_.slab_shape());
      strips_.point_at_pixels<T>(work.rows, work.inputs, 0, pixels_);
      for (Index row = pixels_; row < bands_ * pixels_; ++row) work.rows[row] = work.rows[row - pixels_] + band_size_;
      for (Index job = begin; job < end; ++job) {
        const ConvStrips::Strip strip = strips_[job / panels];
        const Index bands = ceil_div(strip.pixels, pixels_ * phases_.outputs);
        if (job == begin || job % panels == 0) {
          strips_.load(slab, strip);
          for (Index band = 0; band < bands; ++band) transform_band(work, band);
        }
        convolve_strip(work, strip, bands * pixels_, job % panels * width);
      }
    });
  }

 private:
  using P = simd::Pack<T>;
  static constexpr Index n = simd::lanes<T>;
  static constexpr Index width = panel_cols<T>;
  static constexpr Index points = WinogradLine::points;
  /// Within so many terms, partial sums cannot outgrow the terms by much.
  static constexpr Index most_unwatched = 48;
  /// From one look at a longer sum to the next.
  static constexpr Index watched_steps = 32;
  /// The most patches that are multiplied at once.
  static constexpr Index block = 10 * tile_rows;
  static constexpr Index product_step = block * width + 16;

  /// One thread's memory.
  struct Work {
    Scratch& scratch;
    typename Output<T>::Writer writer;
    T* slab;
    T* inputs;        ///< for each band, a line for each point and phase, and then the sum of its lines' squares
    T* products;      ///< [point][patch][column of the panel]
    P* sum_energies;  ///< for each patch, of its partial sums
    const T** rows;
    const T* direct_weights = nullptr;
  };

  /// Where a patch goes.
  struct Place {
    const Finish<T>& finish;
    Index row, line_rows, lines, cols;

    WEFT_INLINE void store(Index line, P (&results)[1][tile_vectors]) const {
      if (cols == width) [[likely]]
        return finish.store(row + line * line_rows, 0, results);
      alignas(cache_line) T spilled[width];
      WEFT_UNROLL
      for (Index at = 0; at < tile_vectors; ++at) simd::store(spilled + at * n, results[0][at]);
      finish.store_block(row + line * line_rows, 0, spilled, width, 1, cols);
    }
  };

  const T* first_line_of(const Work& work, Index band) const {
    return work.slab + band * phases_.outputs * phases_.count * line_size_;
  }

  WEFT_NOINLINE void transform_band(const Work& work, Index band) const {
    const Index step = phases_.count * line_size_;
    T* energies = work.inputs + band * band_size_ + points * step;
    for (Index phase = 0; phase < phases_.count; ++phase) {
      const T* from = first_line_of(work, band) + phase * line_size_;
      T* to = work.inputs + band * band_size_ + phase * line_size_;
      const bool is_long = phase < phases_.longest;
      simd::for_each_vector<n>(line_size_, [=](Index at, auto count) WEFT_INLINE_LAMBDA {
        P energy = phase == 0 ? simd::splat(least_energy) : simd::load<T>(energies + at, count);
        P lines[points], transformed[points];
        WEFT_UNROLL
        for (Index line = 0; line < points; ++line) {
          lines[line] = line < points - 1 || is_long ? simd::load<T>(from + line * step + at, count) : P{};
          energy = add_square(energy, lines[line]);
        }
        WinogradLine::transform_input(transformed, lines);
        WEFT_UNROLL
        for (Index point = 0; point < points; ++point) simd::store(to + point * step + at, transformed[point], count);
        simd::store(energies + at, energy, count);
      });
    }
  }

  WEFT_NOINLINE void convolve_strip(Work& work, const ConvStrips::Strip& strip, Index patches, Index col) const {
    const Index cols = lesser(width, filters_.filters - col);
    for (Index at = 0; cols < width && at < points * product_step; at += n) simd::store(work.products + at, P{});
    const Index at_once = even_block(patches, block, tile_rows);
    for (Index first = 0; first < patches; first += at_once) {
      const Index end = lesser(patches, first + at_once);
      for (Index patch = 0; patch < end - first; ++patch) work.sum_energies[patch] = P{};
      for (Index point = 0; point < points; ++point) {
        const SumWatch watch = {work.sum_energies, weight_of(point), watched_steps};
        multiply_at_point(work.products + point * product_step, work.rows + first, end - first,
                          point * phases_.count * line_size_, {taps_.offsets, phases_.at(point) * runs_, taps_.length},
                          weights_.panel(col, point), padded_cols<T>(cols), is_long_ ? &watch : nullptr);
      }
      for (Index patch = first; patch < end;) {
        const Index band = patch / pixels_, pixel = patch % pixels_, line = band * phases_.outputs;
        const Index run = lesser(end - patch, pixels_ - pixel);
        const Index lines = lesser(phases_.outputs, strip.pixels / pixels_ - line);
        const Finish<T> finish =
            work.writer.open({strip.first_row + line * pixels_ + pixel, run, col, cols, lines, pixels_});
        const T* energies = weights_.energies(col);
        for (Place place = {finish, 0, work.writer.band_row(1), lines, cols}; place.row < run; ++place.row, ++patch) {
          const T* products = work.products + (patch - first) * width;
          if (write_patch(place, products, least_trusted(work.rows[patch], energies, work.sum_energies[patch - first])))
            continue;
          convolve_directly(work, place, first_line_of(work, band) + (work.rows[pixel + place.row] - work.inputs), col);
        }
        work.writer.close();
      }
    }
  }

  /// What the square of a partial sum counts for. The last line takes those at ±2 times a power of two.
  T weight_of(Index point) const {
    const bool is_magnified = point == 3 || point == 4;
    return static_cast<T>(10 + (is_magnified ? Index{1} << (2 * (phases_.outputs - 1)) : 0)) / 128;
  }

  WEFT_INLINE P least_trusted(const T* row, const T* weight_energies, P sum_energy) const {
    const T* energies = row + points * phases_.count * line_size_;
    P total{};
    for (Index run = 0; run < runs_; ++run) {
      add_term_energy(total, energies + taps_.offsets[run], weight_energies + run * taps_.length, taps_.length);
    }
    return least_trusted_square(simd::sum_lanes(total) + (is_long_ ? simd::fold_lanes(sum_energy, MaxFold{}) : 0),
                                trust_);
  }

  /// Transforms a patch's products back. False, with nothing written, if the results cannot be trusted.
  WEFT_INLINE bool write_patch(const Place& place, const T* products, P least_square) const {
    const auto product = [=](Index point, Index at)
                             WEFT_INLINE_LAMBDA { return simd::load(products + point * product_step + at * n); };
    // A pair of opposite points reaches the even lines as its sum, and the odd ones as its difference.
    const auto for_each_line = [&](auto use) WEFT_INLINE_LAMBDA {
      for (Index parity = 0; parity < 2; ++parity) {
        const P sign = simd::splat(T(1 - 2 * parity));
        P pairs[3][tile_vectors];
        WEFT_UNROLL
        for (Index at = 0; at < 3 * tile_vectors; ++at) {
          const Index pair = at / tile_vectors, vector = at % tile_vectors;
          pairs[pair][vector] = simd::mul_add(sign, product(2 * pair + 2, vector), product(2 * pair + 1, vector));
        }
        for (Index line = parity; line < place.lines; line += 2) {
          static constexpr T powers[2][7] = {{1, 2, 4, 8, 16, 32, 64},
                                             {1, 0x1p-1, 0x1p-2, 0x1p-3, 0x1p-4, 0x1p-5, 0x1p-6}};
          const P of_two = simd::splat(powers[0][line]), of_half = simd::splat(powers[1][line]);
          P results[1][tile_vectors];
          WEFT_UNROLL
          for (Index at = 0; at < tile_vectors; ++at) {
            results[0][at] = simd::mul_add(of_two, pairs[1][at], simd::mul_add(of_half, pairs[2][at], pairs[0][at]));
          }
          if (line == 0 || line == phases_.outputs - 1) {
            WEFT_UNROLL
            for (Index at = 0; at < tile_vectors; ++at) {
              results[0][at] = results[0][at] + product(line == 0 ? 0 : WinogradLine::infinity, at);
            }
          }
          if (use(line, results)) return true;
        }
      }
      return false;
    };
    const bool trusted = for_each_line([=](Index /*line*/, const auto& results) WEFT_INLINE_LAMBDA {
      P largest{};
      WEFT_UNROLL
      for (const P& result : results[0]) largest = simd::at_least(largest, result * result);
      return reaches(largest, least_square);
    });
    if (!trusted && !is_blank(products, points, product_step, width)) return false;
    for_each_line([&](Index line, auto& results) WEFT_INLINE_LAMBDA {
      place.store(line, results);
      return false;
    });
    return true;
  }

  /// `corner` is the first tap of the patch's first line, in the slab.
  WEFT_NOINLINE void convolve_directly(Work& work, const Place& place, const T* corner, Index col) const {
    if (work.direct_weights == nullptr) work.direct_weights = filters_.template packed_for_direct<T>(work.scratch);
    const T* rows[points];
    for (Index line = 0; line < place.lines; ++line) rows[line] = corner + line * phases_.count * line_size_;
    alignas(cache_line) T results[points * width];
    multiply_at_point(results, rows, place.lines, 0, taps_, work.direct_weights + col * taps_.count * taps_.length,
                      padded_cols<T>(place.cols), nullptr);
    for (Index line = 0; line < place.lines; ++line) {
      place.finish.store_block(place.row + line * place.line_rows, 0, results + line * width, width, 1, place.cols);
    }
  }

  const Filters& filters_;
  const WindowAxis& down_;
  LinePhases phases_;
  LineWeights<T> weights_;
  ConvStrips strips_;
  ConvStrips::Segments taps_;  ///< of the whole window, in the slab. The first of them serve for the phases, too.
  Index runs_;                 ///< segments for each tap along the first axis
  Index pixels_;               ///< in a line of the result
  Index line_size_;            ///< in the slab
  Index band_size_;            ///< in the transformed input
  Index bands_ = 0;            ///< in a strip
  bool is_long_ = false;       ///< whether its sums need watching
  T trust_ = 0;                ///< the least trusted square, for inputs and weights of energy 1
};

}  // namespace weft::detail::inline WEFT_ISA

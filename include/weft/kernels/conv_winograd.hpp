#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/core/parallel.hpp"
#include "weft/kernels/conv_weights.hpp"
#include "weft/kernels/gemm.hpp"
#include "weft/kernels/window.hpp"
#include "weft/kernels/winograd_guard.hpp"
#include "weft/kernels/winograd_products.hpp"
#include "weft/kernels/winograd_transforms.hpp"

namespace weft::detail::inline WEFT_ISA {

/// A 3×3 convolution of stride 1 in patches of Size × Size outputs. For a block of patches it transforms the input,
/// multiplies by the transformed weights at each of the (Size + 2)² points, and transforms back.
template <Index Size>
class WinogradConv {
 public:
  static constexpr Index side = Size + 2;
  static constexpr Index points = side * side;

  /// `input` is [N, H, W, C], contiguous along C. With `from_taps`, `TapProducts` does the multiplying.
  WinogradConv(Scratch& scratch, const Array& input, const Filters& filters, const Window& window, bool from_taps)
      : from_taps_(from_taps),
        input_(input),
        filters_(filters),
        down_(window.axes[0]),
        across_(window.axes[1]),
        channels_(filters.channels),
        patches_down_(ceil_div(down_.output, Size)),
        patches_across_(ceil_div(across_.output, Size)),
        weights_(uses_taps() ? TapProducts::packed(scratch, filters) : transformed_weights(scratch)),
        weight_energies_(weight_energies(scratch)) {
    auto* zeros = scratch.take<float>(padded_cols<float>(channels_));
    for (Index channel = 0; channel < channels_; channel += n) simd::store(zeros + channel, P{});
    zeros_ = zeros;
    // Fitted to the worst errors found. One part is for the transforms, and one for sums between two looks,
    // which count for more where there is no look at all.
    const Index unwatched = uses_taps() ? TapProducts::watched_channels : lesser(channels_, most_unwatched);
    trust_ = static_cast<float>(100 + (channels_ > unwatched ? 2 : 3) * unwatched) / (Size == 4 ? 10'000 : 12'500);
  }

  void run(const Output<float>& output) const {
    const Index patches = input_.shape()[0] * patches_down_ * patches_across_;
    const Index panels = ceil_div(filters_.filters, width);
    const double cycles = product_cycles<float>(points * patches, filters_.filters, channels_);
    const Index block = uses_taps() ? TapProducts::patches : block_size(patches, threads_for(cycles));
    parallel_for(ceil_div(patches, block) * panels, cycles, [&](Index begin, Index end) {
      Scratch scratch;
      Work work{scratch, {scratch, output, block * Size * Size * width}};
      // An odd number of lines between the points keeps them from competing for one cache set.
      work.input_step = (block * padded_cols<float>(channels_) + 15) / 16 * 16 | 16;
      work.product_step = (block * width + 15) / 16 * 16 | 16;
      work.inputs = scratch.take<float>(points * work.input_step);
      work.products = scratch.take<float>(points * work.product_step);
      work.energies = scratch.take<float>(block * padded_cols<float>(channels_));
      work.sum_energies = scratch.take<P>(block);
      work.rows = scratch.take<const float*>(block);
      for (Index patch = 0; patch < block; ++patch)
        work.rows[patch] = work.inputs + patch * padded_cols<float>(channels_);
      for (Index job = begin; job < end; ++job) {
        const Index first = job / panels * block;
        const Index count = lesser(block, patches - first);
        const Index col = job % panels * width;
        for (Index patch = 0; patch < (uses_taps() ? block : count) && (job == begin || col == 0); ++patch) {
          transform_patch(work, patch, locate(first + lesser(patch, count - 1)));
        }
        multiply(work, count, col);
        write_patches(work, first, count, col);
      }
    });
  }

 private:
  using P = simd::Pack<float>;
  static constexpr Index n = simd::lanes<float>;
  static constexpr Index width = panel_cols<float>;
  /// Within so many terms, partial sums cannot outgrow the terms by much.
  static constexpr Index most_unwatched = 32;
  /// What a partial sum counts for beside a finished product, which the output transform rounds again.
  static constexpr float watch_weight = 0.5F;

  /// The first output of a patch.
  struct Corner {
    Index image, y, x;
  };

  /// One thread's memory.
  struct Work {
    Scratch& scratch;
    Output<float>::Writer writer;
    float* inputs = nullptr;    ///< [point][patch][channel]
    float* products = nullptr;  ///< [point][patch][column of the panel]
    float* energies = nullptr;  ///< [patch][channel], of the input
    P* sum_energies = nullptr;  ///< for each patch, of its partial sums
    const float** rows = nullptr;
    Index input_step = 0;
    Index product_step = 0;
    const float* direct_weights = nullptr;
  };

  bool uses_taps() const { return Size == 4 && TapProducts::fits_registers && from_taps_; }

  /// Few enough patches for their transforms to stay in L2, and enough to pay for streaming the weights once.
  Index block_size(Index patches, int threads) const {
    const Index fitting = 384 * 1024 / (points * (channels_ + width) * Index{sizeof(float)});
    const Index wanted = greater(fitting / tile_rows, channels_ * filters_.filters > 128 * 128 ? 6 : 3) * tile_rows;
    const Index blocks = ceil_div(patches, wanted);
    if (threads == 1) return lesser(patches, round_up(ceil_div(patches, blocks), tile_rows));
    // Threads that share a block each transform its input, so they get whole ones where that takes little change.
    return ceil_div(patches, blocks < threads ? blocks : (blocks + (threads - 1) / 2) / threads * threads);
  }

  Corner locate(Index patch) const {
    const Index line = patch / patches_across_;
    return {line / patches_down_, line % patches_down_ * Size, patch % patches_across_ * Size};
  }

  const float* transformed_weights(Scratch& scratch) const {
    const Index count = points * channels_ * padded_cols<float>(filters_.filters);
    return packed_form<float>(scratch, filters_.weights, "winograd", Size, count,
                              [&](float* form) { transform_weights(form); });
  }

  /// For each panel, a packed panel for each point.
  void transform_weights(float* form) const {
    Scratch scratch;
    auto* taps = scratch.take<float>(9 * channels_ * width);
    for (Index col = 0; col < filters_.filters; col += width) {
      filters_.pack_panel_by_taps(taps, col, lesser(width, filters_.filters - col));
      const Index size = channels_ * panel_width<float>(col, filters_.filters);
      float* panels = form + col * channels_ * points;
      for (Index at = 0; at < size; at += n) {
        transform_square<side, 3, Winograd<Size>::transform_filter>(
            [=](Index y, Index x) WEFT_INLINE_LAMBDA { return simd::load(taps + (y * 3 + x) * size + at); },
            [=](Index y, Index x, P u) WEFT_INLINE_LAMBDA { simd::store(panels + (y * side + x) * size + at, u); });
      }
    }
  }

  /// [vector of filters][channel]
  const float* weight_energies(Scratch& scratch) const {
    const Index count = ceil_div(filters_.filters, n) * channels_;
    return packed_form<float>(scratch, filters_.weights, "winograd energies", 0, count, [&](float* form) {
      Scratch local;
      auto* taps = local.take<float>(9 * channels_ * n);
      for (Index at = 0; at < count; ++at) form[at] = 0;
      for (Index col = 0; col < filters_.filters; col += n) {
        filters_.pack_panel_by_channels(taps, col, lesser(n, filters_.filters - col));
        raise_weight_energies(form + col / n * channels_, {taps, n, 9 * n}, 9, channels_);
      }
    });
  }

  WEFT_INLINE void point_at_pixels(const float* (&pixels)[side][side], Corner corner) const {
    const float* image = input_.as<const float>() + corner.image * input_.strides()[0];
    for (Index row = 0; row < side; ++row) {
      const Index y = down_.position(corner.y, row);
      WEFT_UNROLL
      for (Index col = 0; col < side; ++col) {
        const Index x = across_.position(corner.x, col);
        const bool inside = y >= 0 && y < down_.input && x >= 0 && x < across_.input;
        pixels[row][col] = inside ? image + y * input_.strides()[1] + x * input_.strides()[2] : zeros_;
      }
    }
  }

  WEFT_NOINLINE void transform_patch(const Work& work, Index patch, Corner corner) const {
    const float* pixels[side][side];
    point_at_pixels(pixels, corner);
    const Index channels = channels_;
    const Index step = uses_taps() ? TapProducts::point_step : work.input_step;
    const Index channel_step = uses_taps() ? TapProducts::channel_step : 1;
    float* first = work.inputs + patch * (uses_taps() ? n : padded_cols<float>(channels));
    // The processor does not see that the next patch takes up each of these lines.
    const auto ahead = static_cast<std::uintptr_t>(Size * input_.strides()[2]) * sizeof(float);
    float* energies = work.energies + patch * padded_cols<float>(channels);
    for (Index next = 0; next < channels; next += n) {
      const Index channel = lesser(next, channels - n);  // the last vector may overlap the one before
      float* to = first + channel * channel_step;
      P energy[3] = {simd::splat(least_energy)};
      transform_square<side, side, Winograd<Size>::transform_input>(
          [&](Index y, Index x) WEFT_INLINE_LAMBDA {
            const P pixel = simd::load(pixels[y][x] + channel);
            if (y >= 2 && x >= 2) simd::prefetch<1>(reinterpret_cast<std::uintptr_t>(pixels[y][x] + channel) + ahead);
            energy[y % 3] = add_square(energy[y % 3], pixel);
            return pixel;
          },
          [&](Index y, Index x, P v) WEFT_INLINE_LAMBDA {
            to += y + x > 0 ? step : 0;
            simd::store(to, v);
          });
      simd::store(energies + channel, energy[0] + energy[1] + energy[2]);
    }
  }

  WEFT_NOINLINE void multiply(const Work& work, Index patches, Index col) const {
    const Index cols = panel_width<float>(col, filters_.filters);
    for (Index patch = 0; patch < (uses_taps() ? TapProducts::patches : patches); ++patch)
      work.sum_energies[patch] = P{};
    if (uses_taps()) {
      return TapProducts::multiply(work.products, work.product_step, work.inputs, weights_, channels_, col, cols,
                                   work.sum_energies);
    }
    const Index start = 0;
    for (Index point = 0; point < points; ++point) {
      const SumWatch watch = {work.sum_energies, watch_weight * weight_of_point<Size>(point), most_unwatched};
      multiply_at_point(work.products + point * work.product_step, work.rows, patches, point * work.input_step,
                        {&start, 1, channels_}, weights_ + (col * points + point * cols) * channels_, cols,
                        channels_ > most_unwatched ? &watch : nullptr);
    }
  }

  /// Writes the patches in runs that share their output lines.
  void write_patches(Work& work, Index first, Index count, Index col) const {
    const Index cols = lesser(width, filters_.filters - col);
    for (Index patch = 0; patch < count;) {
      Corner corner = locate(first + patch);
      const Index run = lesser(count - patch, patches_across_ - corner.x / Size);
      const Index row = (corner.image * down_.output + corner.y) * across_.output + corner.x;
      const Index pixels = lesser(run * Size, across_.output - corner.x);
      const Finish<float> finish =
          work.writer.open({row, pixels, col, cols, lesser(Size, down_.output - corner.y), across_.output});
      for (Index pixel = 0; pixel < pixels; pixel += Size, corner.x += Size) {
        write_patch(work, patch++, corner, col, cols, finish, pixel);
      }
      work.writer.close();
    }
  }

  /// A vector of filters whose own results are too small waits for the panel's others, which may be large enough.
  WEFT_NOINLINE void write_patch(Work& work, Index patch, Corner corner, Index col, Index cols,
                                 const Finish<float>& finish, Index row) const {
    const Index height = lesser(Size, down_.output - corner.y);
    const Index length = lesser(Size, across_.output - corner.x);
    const Index line_step = work.writer.band_row(1);
    const Index step = work.product_step;
    P trusted_squares{};
    Index offsets[2 * tile_vectors];
    const Index vectors = ceil_div(cols, n);
    for (Index turn = 0, turns = vectors; turn < turns; ++turn) {
      const Index offset = turn < vectors ? turn * n : offsets[turn];
      const float* products = work.products + patch * width + offset;
      P results[Size][Size];
      P product_energy[4] = {};  // two chains for the inner points, two for the border
      P largest[2] = {};
      transform_square<Size, side, Winograd<Size>::transform_output>(
          [&](Index y, Index x) WEFT_INLINE_LAMBDA {
            const P m = simd::load(products + (y * side + x) * step);
            const Index sum = (is_inner_point<Size>(y, x) ? 0 : 2) + x % 2;
            product_energy[sum] = add_square(product_energy[sum], m);
            return m;
          },
          [&](Index y, Index x, P value) WEFT_INLINE_LAMBDA {
            results[y][x] = value;
            if (y < height && x < length) largest[x % 2] = simd::at_least(largest[x % 2], simd::abs(value));
          });
      // Products are larger than their terms suggest where inputs and weights agree in sign.
      const P weighted = scale_add(border_weight, product_energy[2] + product_energy[3],
                                   product_energy[0] + product_energy[1] + work.sum_energies[patch]);
      P terms{};
      add_term_energy(terms, work.energies + patch * padded_cols<float>(channels_),
                      weight_energies_ + (col + offset) / n * channels_, channels_);
      const P size = simd::at_least(largest[0], largest[1]);
      const P squares = simd::at_least(trusted_squares, size * size);
      const bool trusted = reaches(
          squares, least_trusted_square(simd::sum_lanes(terms) + simd::fold_lanes(weighted, MaxFold{}), trust_));
      if (trusted) [[likely]] {
        trusted_squares = squares;
        if (height == Size && length == Size && offset + n <= cols) [[likely]] {
          finish.store_square(row, offset, results, line_step);
          continue;
        }
      } else if (turn < vectors - 1) {
        offsets[turns++] = offset;
        continue;
      }
      alignas(cache_line) float block[Size * Size * n];
      WEFT_UNROLL
      for (Index at = 0; at < Size * Size; ++at) simd::store(block + at * n, results[at / Size][at % Size]);
      if (!trusted && !is_blank(products, points, step, n)) convolve_directly(work, block, corner, col, offset);
      for (Index y = 0; y < height; ++y) {
        finish.store_block(row + y * line_step, offset, block + y * Size * n, n, length, lesser(n, cols - offset));
      }
    }
  }

  /// One vector of filters over one patch, tap by tap.
  WEFT_NOINLINE void convolve_directly(Work& work, float* block, Corner corner, Index col, Index offset) const {
    if (work.direct_weights == nullptr) work.direct_weights = filters_.packed_for_direct<float>(work.scratch);
    const float* pixels[side][side];
    point_at_pixels(pixels, corner);
    const Index start = 0;
    const Index step = panel_width<float>(col, filters_.filters);
    const auto finish = Finish<float>::storing(block, n);
    for (Index tap = 0; tap < 9; ++tap) {
      const float* panel = work.direct_weights + (col * 9 + tap * step) * channels_ + offset;
      for (Index y = 0; y < Size; ++y) {
        const float* earlier = tap == 0 ? nullptr : block + y * Size * n;
        const TileJob<float> job = {
            &pixels[y + tap / 3][tap % 3], &start, 1, channels_, 0, panel, step, 0, 0, earlier, n};
        multiply_tiles(job, finish, y * Size, 0, Size, n);
      }
    }
  }

  bool from_taps_;
  const Array& input_;
  const Filters& filters_;
  const WindowAxis& down_;
  const WindowAxis& across_;
  Index channels_;
  Index patches_down_;
  Index patches_across_;
  const float* weights_;
  const float* weight_energies_;
  const float* zeros_;
  float trust_;  ///< the least trusted square, for terms of energy 1
};

}  // namespace weft::detail::inline WEFT_ISA

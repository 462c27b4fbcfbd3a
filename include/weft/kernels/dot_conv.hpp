#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/kernels/conv_strips.hpp"
#include "weft/kernels/conv_weights.hpp"
#include "weft/kernels/dot_gemm.hpp"
#include "weft/kernels/plain.hpp"
#include "weft/kernels/taps.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Convolution of bytes. The input always passes through a slab, which converts it and pads it with its zero point.
template <class Dot>
class DotConv {
 public:
  using Sum = typename Dot::Sum;

  /// Convolves `input - input_zero` with `weights - weight_zero`, for operands whose shapes are known to fit. Each zero
  /// point has its operand's type and one value, or for the weights one for each filter.
  WEFT_NOINLINE static void run(const Target& target, const Array& input, const Array& weights, const Array& input_zero,
                                const Array& weight_zero, const Window& window, Index groups) {
    if (target.out.count() == 0) return;
    Scratch scratch;
    const Filters filters(weights, groups);
    if (filters.channels == 0 || !window.padding_is_affordable()) {
      const Array result = temporary(scratch, DType::int32, target.out.shape());
      plain_conv<Sum>(result, centred(scratch, input, input_zero), centred(scratch, weights, weight_zero), nullptr,
                      window, groups);
      return deliver(target, result);
    }
    const Output<Sum> output = output_in_order<Sum>(scratch, target, window.to_channels_last());
    const ZeroPoints zeros = converted_zero_points<Dot>(scratch, input_zero, weight_zero, weights.shape()[0]);
    const Array pixels = input.permute(window.to_channels_last());
    const DotConv conv(output, pixels, filters, window, zeros);
    if (groups > 1 && filters.filters == 1 && filters.channels == 1) return conv.run_depthwise();
    conv.run_direct();
  }

 private:
  using Left = typename LeftSide<Dot>::Stored;
  using Sums = simd::Pack<Sum>;
  static constexpr Index n = simd::lanes<Sum>;

  DotConv(const Output<Sum>& output, const Array& input, const Filters& filters, const Window& window, ZeroPoints zeros)
      : output_(output), input_(input), filters_(filters), window_(window), zeros_(zeros), side_(input.type) {}

  /// `array - zero` as int32, where `zero` has one value or one for each position along the first axis.
  static Array centred(Scratch& scratch, const Array& array, const Array& zero) {
    const RightSide<Dot> side(array.type);
    const Array result = temporary(scratch, DType::int32, array.shape());
    for_each_position(array.shape(), [&](const Dims& position) {
      const Index offset = &element<std::byte>(array, position) - array.data;
      const Index zero_offset = zero.count() == 1 ? 0 : position[0] * zero.strides()[0];
      element<Sum>(result, position) = side.value_at(array, offset) - side.value_at(zero, zero_offset);
    });
    return result;
  }

  /// The weights with a contiguous row of all filters for each channel and tap.
  Grid<const std::int8_t> transposed_weights(Scratch& scratch) const {
    const Array& weights = filters_.weights;
    const Dims order = moving_axis(weights.rank(), 0, weights.rank() - 1);
    return {dense_in_order<std::int8_t>(scratch, weights, order).template as<const std::int8_t>(), weights.shape()[0],
            1};
  }

  /// Room for a slab, whose last pixel may be read up to a whole word or vector.
  static Left* take_slab(Scratch& scratch, const ConvStrips& strips) {
    return scratch.take<Left>(strips.slab_shape().product() + n);
  }

  Slab<Left> slab_in(Left* memory, const ConvStrips& strips) const {
    return {memory, strips.slab_shape(), static_cast<Left>(zeros_.left), side_.formula()};
  }

  void run_direct() const {
    Scratch scratch;
    const Index images = input_.shape()[0];
    const Index groups = filters_.groups;
    const Index cols = filters_.filters;
    const double cycles = product_cycles<Word>(images * window_.outputs() * groups, cols,
                                               ceil_div(filters_.channels * filters_.taps, Dot::per_word));
    const ConvStrips strips(input_, window_, sizeof(Left), false,
                            images == 1 && window_.outputs() > cols ? threads_for(cycles) : 1);
    const ConvStrips::Segments segments = strips.segments(scratch, filters_.channels);
    const WordPanels<Dot> layout = {segments.count, segments.length, cols};
    const DType type = filters_.weights.type;
    const Index key = key_of<Dot>(type, 2 * groups + (segments.count == filters_.taps ? 1 : 0));
    const Word* packed =
        packed_form<Word>(scratch, filters_.weights, "dot conv", key, groups * layout.size(), [&](Word* form) {
          Scratch own;
          const Grid<const std::int8_t> matrix = transposed_weights(own);
          for (Index group = 0; group < groups; ++group) {
            layout.pack(form + group * layout.size(), matrix.from(0, group * cols), type, filters_.taps);
          }
        });
    const Index block_cols = dot_block_cols(layout);
    const Index col_blocks = ceil_div(cols, block_cols);
    const Index strip_jobs = groups * col_blocks;

    parallel_for(strips.count() * strip_jobs, cycles, [&](Index begin, Index end) {
      Scratch local;
      Left* memory = take_slab(local, strips);
      Slab<Left> slab = slab_in(memory, strips);
      const auto** rows = local.take<const Left*>(strips.block_rows());
      DotMultiplier<Dot> multiplier(local, layout, segments.offsets, zeros_, output_);
      for (Index job = begin; job < end; ++job) {
        const ConvStrips::Strip strip = strips[job / strip_jobs];
        const Index group = job % strip_jobs / col_blocks;
        const Index col = job % col_blocks * block_cols;
        if (job == begin || job % strip_jobs == 0) strips.load(slab, strip);
        for (Index pixel = 0; pixel < strip.pixels; pixel += strips.block_rows()) {
          const Index height = lesser(strips.block_rows(), strip.pixels - pixel);
          strips.point_at_pixels<Left>(rows, memory + group * filters_.channels, pixel, height);
          multiplier.multiply(rows, height, packed + group * layout.size(), col, strip.first_row + pixel,
                              group * cols + col, job + 1 == end);
        }
      }
    });
  }

  /// For each vector of channels: the term of the input's zero point, and then each tap's weights less theirs.
  const Sum* centred_taps(Scratch& scratch) const {
    const Index channels = filters_.groups;
    const Index taps = filters_.taps;
    const RightSide<Dot> side(filters_.weights.type);
    const auto* bytes = packed_form<std::int8_t>(
        scratch, filters_.weights, "byte depthwise", 0, taps * channels, [&](std::int8_t* form) {
          Scratch own;
          copy_block({form, channels, 1}, transposed_weights(own), taps, channels);
        });
    Sum* centred = scratch.take<Sum>((taps + 1) * padded_cols<Sum>(channels));
    simd::for_each_vector<n>(channels, [&](Index channel, auto count) WEFT_INLINE_LAMBDA {
      Sum* to = centred + channel * (taps + 1);
      const Sums zeros = zeros_.right == nullptr ? Sums{} : simd::load(zeros_.right + channel);
      Sums total{};
      for (Index tap = 0; tap < taps; ++tap) {
        const Sums weights =
            simd::convert_integers<Sum>(side.template load<n>(bytes + tap * channels + channel, count)) - zeros;
        simd::store(to + (tap + 1) * n, weights);
        total = total + weights;
      }
      simd::store(to, total * simd::splat(-zeros_.left));
    });
    return centred;
  }

  /// Vectors run along the channels, and these pixels share each load of the weights.
  template <Index Pixels>
  static void weigh_pixels(const Left* const* pixels, const ConvStrips::Segments& taps, const Sum* weights,
                           Index channels, const Finish<Sum>& finish, Index row) {
    simd::for_each_vector<n>(channels, [&](Index channel, auto count) WEFT_INLINE_LAMBDA {
      const Sum* next = weights + channel * (taps.count + 1);
      Sums sums[Pixels][1];
      WEFT_UNROLL
      for (Index pixel = 0; pixel < Pixels; ++pixel) sums[pixel][0] = simd::load(next);
      for (Index tap = 0; tap < taps.count; ++tap) {
        const Sums weight = simd::load(next += n);
        const Index offset = taps.offsets[tap] + channel;
        WEFT_UNROLL
        for (Index pixel = 0; pixel < Pixels; ++pixel) {
          const Sums x = simd::convert_integers<Sum>(simd::load<Left, n>(pixels[pixel] + offset));
          sums[pixel][0] = simd::add_short_products<Dot>(sums[pixel][0], x, weight);
        }
      }
      finish.store(row, channel, sums, count);
    });
  }

  void run_depthwise() const {
    constexpr Index together = 8;
    Scratch scratch;
    const Index channels = filters_.groups;
    const double cycles = 2 * product_cycles<Sum>(input_.shape()[0] * window_.outputs(), channels, filters_.taps + 2);
    const ConvStrips strips(input_, window_, sizeof(Left), false, input_.shape()[0] == 1 ? threads_for(cycles) : 1);
    const ConvStrips::Segments taps = strips.segments(scratch, 1);
    const Sum* weights = centred_taps(scratch);
    const Index run = greater(1, 4096 / (together * channels)) * together;

    parallel_for(strips.count(), cycles, [&](Index begin, Index end) {
      Scratch local;
      Left* memory = take_slab(local, strips);
      Slab<Left> slab = slab_in(memory, strips);
      const auto** pixels = local.take<const Left*>(run);
      typename Output<Sum>::Writer writer(local, output_, run * channels);
      for (Index number = begin; number < end; ++number) {
        const ConvStrips::Strip strip = strips[number];
        strips.load(slab, strip);
        for (Index first = 0; first < strip.pixels; first += run) {
          const Index count = lesser(run, strip.pixels - first);
          strips.point_at_pixels<Left>(pixels, memory, first, count);
          const Finish<Sum> finish = writer.open({strip.first_row + first, count, 0, channels});
          Index done = 0;
          for (; done + together <= count; done += together) {
            weigh_pixels<together>(pixels + done, taps, weights, channels, finish, done);
          }
          for (; done < count; ++done) weigh_pixels<1>(pixels + done, taps, weights, channels, finish, done);
          writer.close();
        }
      }
    });
  }

  const Output<Sum>& output_;
  const Array& input_;  ///< [N, spatial..., C], with any strides
  const Filters& filters_;
  const Window& window_;
  ZeroPoints zeros_;
  LeftSide<Dot> side_;
};

}  // namespace weft::detail::inline WEFT_ISA

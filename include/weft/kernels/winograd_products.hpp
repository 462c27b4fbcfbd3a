#pragma once

#include <cstdint>
#include <utility>

#include "weft/kernels/conv_strips.hpp"
#include "weft/kernels/conv_weights.hpp"
#include "weft/kernels/tile.hpp"
#include "weft/kernels/winograd_transforms.hpp"

// The middle step of Winograd's method: at each point, transformed inputs times transformed weights.

namespace weft::detail::inline WEFT_ISA {

/// The output transform magnifies the rounding of a long sum, so that is cut into shorter ones.
inline constexpr Index longest_winograd_sum = 384;

/// Multiplies `count` rows, whose segments lie `shift` further on, by a panel of `cols` columns, and meanwhile fetches
/// the weights that follow the panel. The rows of `products` are a whole panel apart. `watch` may be null.
template <class T>
WEFT_INLINE void multiply_at_point(T* products, const T* const* rows, Index count, Index shift,
                                   const ConvStrips::Segments& segments, const T* panel, Index cols,
                                   const SumWatch* watch) {
  const bool is_short = segments.count * segments.length <= longest_winograd_sum;
  const Index at_once = is_short ? segments.count : greater(1, longest_winograd_sum / segments.length);
  const Index length = even_block(segments.length, longest_winograd_sum);
  const auto finish = Finish<T>::storing(products, panel_cols<T>);
  TileJob<T> job{};
  job.rows = rows;
  job.panel = panel;
  job.panel_step = cols;
  job.prefetch_step = prefetch_step_for(cols * Index{sizeof(T)}, tiles_down<T>(count, cols));
  job.earlier_step = panel_cols<T>;
  job.watch = watch;
  for (Index first = 0; first < segments.count; first += at_once) {
    job.segments = segments.offsets + first;
    job.segment_count = lesser(at_once, segments.count - first);
    for (Index done = 0; done < segments.length; done += length) {
      job.shift = shift + done;
      job.segment_length = lesser(length, segments.length - done);
      const Index depth = job.segment_count * job.segment_length;
      job.prefetch = reinterpret_cast<std::uintptr_t>(job.panel + depth * cols);
      job.earlier = job.panel == panel ? nullptr : products;
      multiply_tiles(job, finish, 0, 0, count, cols);
      job.panel += depth * cols;
    }
  }
}

/// What the square of a product counts for in F(Size × Size). Those of the border are larger by nature, and each
/// reaches fewer results.
inline constexpr float border_weight = 1.0F / 16;

template <Index Size>
constexpr bool is_inner_point(Index y, Index x) {
  return y > 0 && y <= Size && x > 0 && x <= Size;
}

template <Index Size>
constexpr float weight_of_point(Index point) {
  return is_inner_point<Size>(point / (Size + 2), point % (Size + 2)) ? 1 : border_weight;
}

/// The products of F(4×4) for an image so small that reading 36 transformed weights would take longer than making them
/// from the 9 taps, in registers. The channels must be whole vectors.
class TapProducts {
  using P = simd::Pack<float>;
  using Transform = Winograd<4>;
  static constexpr Index n = simd::lanes<float>;
  static constexpr Index side = 6;

 public:
  /// The sums of one row of points take 24 registers.
  static constexpr Index patches = 4;
  static constexpr bool fits_registers = simd::register_count >= 32;
  /// The taps of so many channels stay in L1 for all six rows of points.
  static constexpr Index block = 32;
  /// From one look at the partial sums to the next.
  static constexpr Index watched_channels = 2 * block;

  /// The transformed input is [vector of channels][point][patch][lane], so that every offset is a constant.
  static constexpr Index point_step = patches * n;
  static constexpr Index channel_step = side * side * patches;

  /// [vector of filters][channel][tap][lane]. Tap (y, x) is multiplied by a^(y + x), which moves the points ±a to ±1.
  /// Those then need only additions, for which a processor may have units to spare.
  static const float* packed(Scratch& scratch, const Filters& filters) {
    const Index channels = filters.channels;
    const Index count = 9 * channels * padded_cols<float>(filters.filters);
    return packed_form<float>(scratch, filters.weights, "winograd taps", 0, count, [&](float* form) {
      constexpr double a = Transform::a;
      constexpr double powers[5] = {1, a, a * a, a * a * a, a * a * a * a};
      for (Index col = 0; col < filters.filters; col += n) {
        float* panel = form + col * 9 * channels;
        filters.pack_panel_by_channels(panel, col, lesser(n, filters.filters - col));
        for (Index row = 0; row < 9 * channels; ++row) {
          simd::store(panel + row * n, simd::load(panel + row * n) * simd::like<P>(powers[row % 9 / 3 + row % 3]));
        }
      }
    });
  }

  /// Sets `products`, [point][patch][column of the panel] with the points `step` apart, for `cols` filters from `col`.
  /// Each patch's `energies` grow by the squares of its partial sums.
  static void multiply(float* products, Index step, const float* inputs, const float* weights, Index channels,
                       Index col, Index cols, P* energies) {
    for (Index offset = 0; offset < cols; offset += n) {
      for (Index first = 0; first < channels; first += block) {
        if (first > 0 && first % watched_channels == 0) watch(energies, products + offset, step);
        const Job job = {products + offset,
                         step,
                         inputs + first * channel_step,
                         weights + ((col + offset) * channels + first * n) * 9,
                         lesser(block, channels - first),
                         first == 0};
        [&]<Index... Row>(std::integer_sequence<Index, Row...>) { (multiply_row<Row>(job), ...); }
        (std::make_integer_sequence<Index, side>{});
      }
    }
  }

 private:
  struct Job {
    float* products;
    Index product_step;
    const float* inputs;
    const float* taps;
    Index channels;
    bool is_first;
  };

  /// A total is rounded once for each block, and not for each term, so it counts for little.
  static constexpr double watch_weight = 1.0 / 8;

  WEFT_NOINLINE static void watch(P* energies, const float* products, Index step) {
    P sums[patches] = {};
    for (Index point = 0; point < side * side; ++point) {
      const P weight = simd::splat(weight_of_point<4>(point));
      WEFT_UNROLL
      for (Index patch = 0; patch < patches; ++patch) {
        const P sum = simd::load(products + point * step + patch * panel_cols<float>);
        sums[patch] = simd::mul_add(sum * weight, sum, sums[patch]);
      }
    }
    for (Index patch = 0; patch < patches; ++patch)
      energies[patch] = scale_add(watch_weight, sums[patch], energies[patch]);
  }

  /// The filter's value at a point, but for the factor `scale(point)`.
  WEFT_INLINE static P evaluate(Index point, P g0, P g1, P g2) {
    constexpr double ratio = Transform::b / Transform::a;
    if (point == 0 || point == side - 1) return point == 0 ? g0 : g2;
    if (point <= 2) return point == 1 ? g0 + g2 + g1 : g0 + g2 - g1;
    const P even = scale_add(ratio * ratio, g2, g0);
    return simd::mul_add(simd::like<P>(ratio), point == 3 ? g1 : -g1, even);
  }

  static constexpr double scale(Index point) {
    return Transform::scales[point] / (point == side - 1 ? Transform::a * Transform::a : 1);
  }

  template <Index Row>
  WEFT_NOINLINE static void multiply_row(const Job& job) {
    P sums[side][patches];
    WEFT_UNROLL
    for (Index at = 0; at < side * patches; ++at) sums[at / patches][at % patches] = P{};
    // Between them, the rows fetch the taps of the next block.
    constexpr std::uintptr_t share = 9 * sizeof(P) / side;
    const float* taps = job.taps;
    auto ahead = reinterpret_cast<std::uintptr_t>(taps + 9 * n * job.channels) +
                 static_cast<std::uintptr_t>(Row * job.channels) * share;
    for (Index first = 0; first < job.channels; first += n) {
      const float* input = job.inputs + first * channel_step + Row * side * point_step;
      for (const float* end = input + n; input != end; ++input, taps += 9 * n, ahead += share) {
        simd::prefetch(ahead);
        if constexpr (share > cache_line) simd::prefetch(ahead + cache_line);
        P line[3];
        WEFT_UNROLL
        for (Index x = 0; x < 3; ++x) {
          line[x] = simd::barrier(
              evaluate(Row, simd::load(taps + x * n), simd::load(taps + (3 + x) * n), simd::load(taps + (6 + x) * n)));
        }
        WEFT_UNROLL
        for (Index x = 0; x < side; ++x) {
          const P weight = evaluate(x, line[0], line[1], line[2]);
          WEFT_UNROLL
          for (Index patch = 0; patch < patches; ++patch) {
            sums[x][patch] = simd::mul_add(simd::splat(input[x * point_step + patch * n]), weight, sums[x][patch]);
          }
        }
      }
    }
    const bool is_first = job.is_first;
    const Index step = job.product_step;
    float* products = job.products + Row * side * step;
    WEFT_UNROLL
    for (Index at = 0; at < side * patches; ++at) {
      float* to = products + at / patches * step + at % patches * panel_cols<float>;
      simd::store(to, scale_add(scale(Row) * scale(at / patches), sums[at / patches][at % patches],
                                is_first ? P{} : simd::load(to)));
    }
  }
};

}  // namespace weft::detail::inline WEFT_ISA

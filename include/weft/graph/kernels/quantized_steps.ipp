#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <memory>
#include <span>

#include "weft/graph/kernels/binding.hpp"
#include "weft/graph/kernels/element_loop.hpp"
#include "weft/ops/quantize.hpp"

// The steps to, from and between quantized values. They take and give bytes as they are.

namespace weft::detail::inline WEFT_ISA {
namespace quantized_steps {

using Floats = simd::Pack<float>;
using Sums = simd::Pack<std::int32_t>;
inline constexpr Index n = simd::lanes<float>;

/// A step whose first two operands stay integers, and whose result is a byte of either sign.
struct StepToBytes : Elementwise {
  static constexpr std::size_t conditions = 2;
  static constexpr int cost = 6;
  static constexpr DType input(DType /*promoted*/) { return DType::float32; }
  static constexpr DType result(DType /*input*/) { return DType::uint8; }

  float low, high;

  explicit StepToBytes(const GraphNode& node)
      : low(static_cast<float>(std::max(node.attributes.integer("low"), lowest_stored(node.result.type)))),
        high(static_cast<float>(std::min(node.attributes.integer("high"), highest_stored(node.result.type)))) {}
};

struct Requantize : StepToBytes {
  using StepToBytes::StepToBytes;

  WEFT_INLINE Sums operator()(Sums sums, Sums bias, Floats multiplier, Floats zero_point) const {
    return simd::round_to_storage(simd::sum_as_float(sums, bias) * multiplier, zero_point, low, high);
  }

  /// Up to four vectors of each row, whose bias and multipliers stay in registers. `count` is for the last vector. The
  /// result is negative in some lane if a sum overflowed or a multiplier is not finite, and the bytes are then wrong.
  template <Index Vectors, class Count>
  WEFT_INLINE static Sums round_columns(const simd::ByteRounder& round, const Stream* inputs, Index col, std::byte* out,
                                        Index out_row_bytes, Index rows, Count count) {
    const auto load = [=]<class T>(const T* from, Index vector) WEFT_INLINE_LAMBDA {
      return vector + 1 == Vectors ? simd::load<T>(from + vector * n, count) : simd::load(from + vector * n);
    };
    const auto parameter = [&]<class T>(const Stream& stream, Index vector) WEFT_INLINE_LAMBDA {
      const auto* from = reinterpret_cast<const T*>(stream.data);
      return stream.repeated ? simd::splat(*from) : load(from + col, vector);
    };
    Sums trouble{};
    Sums bias[Vectors];
    Floats multiplier[Vectors];
    WEFT_UNROLL
    for (Index v = 0; v < Vectors; ++v) {
      bias[v] = parameter.template operator()<std::int32_t>(inputs[1], v);
      multiplier[v] = parameter.template operator()<float>(inputs[2], v);
      // A full exponent carries into the sign.
      trouble.raw |= (simd::bits_as<std::int32_t>(simd::abs(multiplier[v])) + simd::splat(1 << 23)).raw;
    }
    const Stream sums = inputs[0];
    for (Index row = 0; row < rows; ++row) {
      Floats steps[4] = {};
      WEFT_UNROLL
      for (Index v = 0; v < Vectors; ++v) {
        const Sums given = load(reinterpret_cast<const std::int32_t*>(sums.data + row * sums.row_bytes) + col, v);
        const Sums sum = given + bias[v];
        trouble.raw |= simd::overflow_signs(given, bias[v], sum).raw;
        steps[v] = simd::convert_in_range<float>(sum) * multiplier[v];
      }
      auto* to = reinterpret_cast<std::uint8_t*>(out + row * out_row_bytes) + col;
      if constexpr (std::same_as<Count, simd::Whole>) {
        simd::store(to, round(steps));
      } else {
        simd::store(to, round(steps), (Vectors - 1) * n + count);
      }
    }
    return trouble;
  }

  /// For a tile whose columns are the channels. False if it is not one, or needs the care of the general loop.
  bool round_tile(const Stream* inputs, std::byte* out, Index out_row_bytes, Index rows, Index cols) const {
    const auto is_one_row = [rows](const Stream& stream) { return stream.row_bytes == 0 || rows == 1; };
    if (inputs[0].repeated || !std::all_of(inputs + 1, inputs + 4, is_one_row) || !inputs[3].repeated) return false;
    const float zero_point = *reinterpret_cast<const float*>(inputs[3].data);
    if (!(std::abs(zero_point) < 256) || zero_point != std::trunc(zero_point)) return false;
    const simd::ByteRounder round(static_cast<int>(zero_point), static_cast<int>(low), static_cast<int>(high));
    Sums trouble{};
    Index col = 0;
    const auto columns = [&]<Index Vectors>(auto count) WEFT_INLINE_LAMBDA {
      trouble.raw |= round_columns<Vectors>(round, inputs, col, out, out_row_bytes, rows, count).raw;
    };
    for (; col + 4 * n <= cols; col += 4 * n) columns.template operator()<4>(simd::Whole{});
    const Index vectors = ceil_div(cols - col, n);
    const Index count = cols - col - (vectors - 1) * n;
    if (vectors == 1) columns.template operator()<1>(count);
    if (vectors == 2) columns.template operator()<2>(count);
    if (vectors == 3) columns.template operator()<3>(count);
    if (vectors == 4) columns.template operator()<4>(count);
    return simd::first_lane(trouble < Sums{}) >= n;
  }

  static void run(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes, Index rows,
                  Index cols) {
    if (static_cast<const Requantize*>(state)->round_tile(inputs, out, out_row_bytes, rows, cols)) return;
    ElementLoop<Requantize, std::int32_t, std::int32_t, float, float>::run(state, inputs, out, out_row_bytes, rows,
                                                                           cols);
  }
};

/// From the sums of a product whose rows and columns each have a scale.
struct Rescale : Elementwise {
  static constexpr int cost = 4;
  static constexpr DType input(DType /*promoted*/) { return DType::float32; }

  WEFT_INLINE Floats operator()(Floats sums, Floats column_scale, Floats row_scale, Floats bias) const {
    return simd::mul_add(sums * column_scale, row_scale, bias);
  }

  /// Four vectors of each row at a time, whose scales and bias stay in registers. The general loop does the rest.
  static void run(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes, Index rows,
                  Index cols) {
    const Stream sums = inputs[0];
    const Stream row_scales = inputs[2];
    const bool is_tile = !sums.repeated && row_scales.repeated && inputs[1].row_bytes == 0 && inputs[3].row_bytes == 0;
    const Index whole = is_tile ? cols - cols % (4 * n) : 0;
    for (Index col = 0; col < whole; col += 4 * n) {
      const auto parameter = [col](const Stream& stream, Index vector) WEFT_INLINE_LAMBDA {
        const auto* from = reinterpret_cast<const float*>(stream.data);
        return stream.repeated ? simd::splat(*from) : simd::load(from + col + vector * n);
      };
      Floats scales[4], bias[4];
      WEFT_UNROLL
      for (Index v = 0; v < 4; ++v) {
        scales[v] = parameter(inputs[1], v);
        bias[v] = parameter(inputs[3], v);
      }
      for (Index row = 0; row < rows; ++row) {
        const auto* from = reinterpret_cast<const std::int32_t*>(sums.data + row * sums.row_bytes) + col;
        const Floats row_scale =
            simd::splat(*reinterpret_cast<const float*>(row_scales.data + row * row_scales.row_bytes));
        Floats reals[4];
        WEFT_UNROLL
        for (Index v = 0; v < 4; ++v) {
          reals[v] = Rescale{}(simd::convert_in_range<float>(simd::load(from + v * n)), scales[v], row_scale, bias[v]);
        }
        WEFT_UNROLL
        for (Index v = 0; v < 4; ++v)
          simd::store(reinterpret_cast<float*>(out + row * out_row_bytes) + col + v * n, reals[v]);
      }
    }
    if (whole == cols) return;
    const Index skipped = whole * Index{sizeof(float)};
    Stream rest[] = {inputs[0], inputs[1], inputs[2], inputs[3]};
    for (Stream& stream : rest) stream.data += stream.repeated ? 0 : skipped;
    ElementLoop<Rescale, std::int32_t, float, float, float>::run(state, rest, out + skipped, out_row_bytes, rows,
                                                                 cols - whole);
  }
};

struct AddBytes : StepToBytes {
  /// Signed bytes are read with their top bit flipped, and their zero point moves with them.
  struct Addend {
    std::uint8_t flip;
    float scale, zero_point;

    template <class Bytes>
    WEFT_INLINE Floats real(Bytes stored) const {
      return Dequantize{}(simd::convert_in_range<float>(Bytes{stored.raw ^ flip}), simd::splat(scale),
                          simd::splat(zero_point));
    }
  };

  Addend addends[2] = {};
  float scale, zero_point;

  AddBytes(const GraphNode& node, std::span<const DType> types)
      : StepToBytes(node),
        scale(static_cast<float>(node.attributes.reals("scales")[2])),
        zero_point(static_cast<float>(node.attributes.integers("zero_points")[2])) {
    for (std::size_t side = 0; side < 2; ++side) {
      const Index shift = -lowest_stored(types[side]);
      addends[side] = {static_cast<std::uint8_t>(shift), static_cast<float>(node.attributes.reals("scales")[side]),
                       static_cast<float>(node.attributes.integers("zero_points")[side] + shift)};
    }
  }

  WEFT_INLINE Floats steps(auto a, auto b) const {
    return (addends[0].real(a) + addends[1].real(b)) / simd::splat(scale);
  }

  WEFT_INLINE Sums operator()(auto a, auto b) const {
    return simd::round_to_storage(steps(a, b), simd::splat(zero_point), low, high);
  }

  /// Whether no NaN can come about.
  bool is_ordinary() const {
    return std::abs(addends[0].scale) < 1e30F && std::abs(addends[1].scale) < 1e30F && std::abs(scale) > 0;
  }

  /// Four vectors at a time, for an ordinary one. The general loop does the rest.
  static void run(const void* state, const Stream* inputs, std::byte* out, Index out_row_bytes, Index rows,
                  Index cols) {
    const AddBytes op = *static_cast<const AddBytes*>(state);
    Stream a = inputs[0];
    Stream b = inputs[1];
    const Index whole = a.repeated || b.repeated ? 0 : cols - cols % (4 * n);
    const simd::ByteRounder round(static_cast<int>(op.zero_point), static_cast<int>(op.low), static_cast<int>(op.high));
    for (Index row = 0; row < rows; ++row) {
      const auto load = [row](const Stream& stream, Index col) WEFT_INLINE_LAMBDA {
        return simd::load<std::uint8_t, n>(reinterpret_cast<const std::uint8_t*>(stream.data) + row * stream.row_bytes +
                                           col);
      };
      for (Index col = 0; col < whole; col += 4 * n) {
        Floats steps[4];
        WEFT_UNROLL
        for (Index v = 0; v < 4; ++v) steps[v] = op.steps(load(a, col + v * n), load(b, col + v * n));
        simd::store(reinterpret_cast<std::uint8_t*>(out) + row * out_row_bytes + col, round(steps));
      }
    }
    if (whole == cols) return;
    a.data += whole;
    b.data += whole;
    const Stream rest[] = {a, b};
    ElementLoop<AddBytes, std::uint8_t, std::uint8_t>::run(state, rest, out + whole, out_row_bytes, rows, cols - whole);
  }
};

template <class... From, class Op>
BoundElementwise step_of(const Op& op) {
  return {ElementLoop<Op, From...>::run, std::make_shared<Op>(op), ElementLoop<Op, From...>::cycles};
}

template <class... Stored>
BoundElementwise quantize_step(DType to) {
  BoundElementwise step = {};
  ((step = to == dtype_v<Stored> ? step_of<float, float, float>(Quantize<Stored>{}) : step), ...);
  return step;
}

template <class... Stored>
BoundElementwise dequantize_step(DType from) {
  BoundElementwise step = {};
  ((step = from == dtype_v<Stored> ? step_of<Stored, float, float>(Dequantize{}) : step), ...);
  return step;
}

}  // namespace quantized_steps

BoundElementwise bind_quantized_step(const GraphNode& node, std::span<const DType> operands) {
  using namespace quantized_steps;
  using std::int32_t, std::int8_t, std::uint8_t;
  if (node.op == Quantize<int8_t>::name) {
    return quantize_step<int8_t, uint8_t, std::int16_t, std::uint16_t, int32_t>(node.result.type);
  }
  if (node.op == Dequantize::name) return dequantize_step<int8_t, uint8_t, int32_t, float>(operands[0]);
  if (node.op == "requantize_each") return {Requantize::run, std::make_shared<Requantize>(node), 3.0 / n};
  if (node.op == "rescale_each") return {Rescale::run, nullptr, 2.0 / n};
  if (node.op != "add_bytes") return {};
  const AddBytes add(node, operands);
  BoundElementwise step = step_of<uint8_t, uint8_t>(add);
  if (add.is_ordinary()) step.run = AddBytes::run;
  return step;
}

}  // namespace weft::detail::inline WEFT_ISA

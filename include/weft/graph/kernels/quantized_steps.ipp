#pragma once

#include <algorithm>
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

/// A step whose first two operands stay integers, and whose result is a byte of either sign.
struct StepToBytes : Elementwise {
  static constexpr std::size_t conditions = 2;
  static constexpr int cost = 3;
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
};

struct AddBytes : StepToBytes {
  /// Signed bytes are read with their top bit flipped, and their zero point moves with them.
  struct Addend {
    std::uint8_t flip;
    float scale, zero_point;

    template <class Bytes>
    WEFT_INLINE Floats real(Bytes stored) const {
      return Dequantize{}(simd::convert_in_range<float>(Bytes{stored.raw ^ flip}), simd::splat(scale), simd::splat(zero_point));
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

  WEFT_INLINE Sums operator()(auto a, auto b) const {
    const Floats steps = (addends[0].real(a) + addends[1].real(b)) / simd::splat(scale);
    return simd::round_to_storage(steps, simd::splat(zero_point), low, high);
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
  if (node.op == "requantize_each") return step_of<int32_t, int32_t, float, float>(Requantize(node));
  if (node.op == "add_bytes") return step_of<uint8_t, uint8_t>(AddBytes(node, operands));
  return {};
}

}  // namespace weft::detail::inline WEFT_ISA

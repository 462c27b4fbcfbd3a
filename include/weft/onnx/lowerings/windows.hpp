#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weft/onnx/call.hpp"

// The attributes that convolution and pooling share.

namespace weft::detail::onnx {

/// An attribute with `count` numbers, each of which is `otherwise` if it is missing.
inline Integers per_axis(Call& call, std::string_view name, Index count, Index otherwise) {
  Integers numbers = call.integers(name, Integers{});
  if (numbers.empty()) numbers.assign(static_cast<std::size_t>(count), otherwise);
  if (std::ssize(numbers) != count) refuse(name, " has ", numbers.size(), " numbers, but needs ", count);
  for (const Index number : numbers) {
    if (number < 0 || number > INT32_MAX) refuse(name, " must be from 0 to ", INT32_MAX, ", not ", number);
  }
  return numbers;
}

inline bool all_zero(const Integers& numbers) {
  return std::all_of(numbers.begin(), numbers.end(), [](Index number) { return number == 0; });
}

/// Weft's stride, dilation, padding and auto_pad for an input `x`.
inline Attributes window_attributes(Call& call, Value x) {
  if (x.rank() < 3) refuse("it needs batch, channel and spatial axes, but its input is ", x.result());
  const Index axes = x.rank() - 2;
  Attributes attributes = {{"stride", per_axis(call, "strides", axes, 1)},
                           {"dilation", per_axis(call, "dilations", axes, 1)}};
  const Integers pads = per_axis(call, "pads", 2 * axes, 0);
  const std::string_view mode = call.text("auto_pad", "NOTSET");
  if (mode != "NOTSET" && !all_zero(pads)) refuse("it has both pads and auto_pad");
  if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
    attributes.set("auto_pad", mode == "SAME_UPPER" ? "same_upper" : "same_lower");
  } else {
    attributes.set("padding", pads);
  }
  return attributes;
}

/// The same and the groups, for weights `w`.
inline Attributes convolution_attributes(Call& call, Value x, Value w) {
  Attributes attributes = window_attributes(call, x);
  attributes.set("groups", call.integer("group", 1));
  if (w.rank() != x.rank()) refuse("weights ", w.result(), " do not fit the input ", x.result());
  const Dims taps = w.shape().part(2, w.shape().size());
  const Dims declared = shape_from(call.integers("kernel_shape", listed(taps)));
  if (!may_equal(declared, taps)) refuse("kernel_shape ", declared, " does not fit the weights ", w.result());
  return attributes;
}

inline constexpr std::string_view convolving =
    "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations group kernel_shape pads strides";

}  // namespace weft::detail::onnx

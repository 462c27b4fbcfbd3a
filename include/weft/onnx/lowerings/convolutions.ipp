#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "weft/onnx/call.hpp"
#include "weft/onnx/lowerings/windows.hpp"

namespace weft::detail::onnx {
namespace convolution_ops {

inline Value conv(Call& call) {
  return make("conv", {call[0], call[1], call.optional(2)}, convolution_attributes(call, call[0], call[1]));
}

/// The befores and afters to crop from the whole result, for a wanted output or else for `input * stride`.
inline Value automatic_crop(Call& call, const Attributes& attributes, const Integers& extra) {
  const Value x = call[0], w = call[1];
  const Index axes = x.rank() - 2;
  const Value stride = call.folder.integers(attributes.integers("stride"));
  const Value span =
      (shape_of(w).slice(0, 2, x.rank()) - 1) * call.folder.integers(attributes.integers("dilation")) + 1;
  Value total = span + call.folder.integers(extra) - stride;
  if (call.has("output_shape")) {
    Integers wanted = call.integers("output_shape");
    if (std::ssize(wanted) == x.rank()) wanted.erase(wanted.begin(), wanted.begin() + 2);
    if (std::ssize(wanted) != axes) refuse("output_shape has ", wanted.size(), " numbers, but needs ", axes);
    total = total + shape_of(x).slice(0, 2, x.rank()) * stride - call.folder.integers(wanted);
  }
  // What the filters do not reach comes at the end, as in ONNX Runtime.
  const Value excess = total.with("maximum", total.number(0));
  const Value before = (call.text("auto_pad", "NOTSET") == "SAME_UPPER" ? excess : excess + 1) / 2;
  return concatenated({before, total - before});
}

inline Value conv_transpose(Call& call) {
  const Value x = call[0], w = call[1], bias = call.optional(2);
  Attributes attributes = convolution_attributes(call, x, w);
  const Index axes = x.rank() - 2;
  const Integers extra = per_axis(call, "output_padding", axes, 0);
  const Value crop = attributes.has("auto_pad") || call.has("output_shape")
                         ? automatic_crop(call, attributes, extra)
                         : call.folder.integers(attributes.integers("padding"));
  attributes.erase("auto_pad");
  attributes.erase("padding");
  const std::optional<Integers> padding = fixed(crop);
  bool is_direct = padding && *std::min_element(padding->begin(), padding->end()) >= 0;
  for (std::size_t axis = 0; axis < extra.size(); ++axis)
    is_direct = is_direct && extra[axis] < attributes.integers("stride")[axis];
  if (is_direct) {
    attributes.set("padding", *padding);
    attributes.set("output_padding", extra);
    return make("conv_transpose", {x, w, bias}, attributes);
  }
  // An output larger than the filters reach holds only the bias there.
  const Value none = call.folder.integers({0, 0});
  const Value pads =
      concatenated({none, -crop.slice(0, 0, axes), none, call.folder.integers(extra) - crop.slice(0, axes, 2 * axes)});
  const Value y = padded(make("conv_transpose", {x, w}, attributes), pads, x.number(0));
  return bias ? y + bias.along(1, x.rank()) : y;
}

inline Attributes pool_attributes(Call& call) {
  Attributes attributes = window_attributes(call, call[0]);
  if (!call.has("kernel_shape")) refuse("attribute 'kernel_shape' is missing");
  attributes.set("window", per_axis(call, "kernel_shape", call[0].rank() - 2, 1));
  attributes.set("ceil_mode", call.flag("ceil_mode"));
  return attributes;
}

inline Value max_pool(Call& call) {
  const Attributes attributes = pool_attributes(call);
  const bool column_major = call.flag("storage_order");
  const Value largest = call[0].apply("max_pool", attributes);
  if (call.wants(1)) {
    Attributes with_order = attributes;
    with_order.set("column_major", column_major);
    call.give(1, make("max_pool_indices", {call[0], largest}, with_order));
  }
  return largest;
}

inline Value max_unpool(Call& call) {
  const Value x = call.of_rank(0, 3);
  const Index axes = x.rank() - 2;
  const auto list = [&](std::string_view name, Index count, Index otherwise) {
    return call.folder.integers(per_axis(call, name, count, otherwise));
  };
  if (!call.has("kernel_shape")) refuse("attribute 'kernel_shape' is missing");
  const Value pads = list("pads", 2 * axes, 0);
  const Value spatial = (shape_of(x).slice(0, 2, x.rank()) - 1) * list("strides", axes, 1) +
                        list("kernel_shape", axes, 1) - pads.slice(0, 0, axes) - pads.slice(0, axes, 2 * axes);
  const Value shape = concatenated({shape_of(x).slice(0, 0, 2), spatial});
  // ONNX's tests count the indices in the inferred shape, and exporters count them in the given one.
  if (call.optional(2) && (!fixed(shape) || fixed(shape) != fixed(call[2])))
    call.unsupported("with an output_shape that may differ from the inferred one");
  const Value zeros = filled(x.number(0), shape.reduce("prod", {0}, true));
  return reshaped(make("scatter", {zeros, call[1].reshape({-1}), x.reshape({-1})}), shape);
}

inline Value average_pool(Call& call) {
  Attributes attributes = pool_attributes(call);
  attributes.set("count_include_pad", call.flag("count_include_pad"));
  return call[0].apply("avg_pool", attributes);
}

/// `sum` adds up the powers of the magnitudes.
inline Value norm_by(Call& call, std::string_view sum, const Attributes& attributes) {
  const Value x = call[0].cast(computed_in(call[0].type()));
  const auto p = static_cast<double>(call.integer("p", 2));
  if (p < 1) refuse("p must be positive");
  if (p == 2) return x.apply("square").apply(sum, attributes).apply("sqrt").cast(call[0].type());
  return x.apply("abs")
      .with("pow", x.number(p))
      .apply(sum, attributes)
      .with("pow", x.number(1 / p))
      .cast(call[0].type());
}

inline Attributes over_space(Call& call) {
  return {{"axes", counting(2, call.of_rank(0, 2).rank())}, {"keepdims", true}};
}

inline Value lp_pool(Call& call) { return norm_by(call, "sum_pool", pool_attributes(call)); }
inline Value global_lp_pool(Call& call) { return norm_by(call, "sum", over_space(call)); }
inline Value global_pool(Call& call) { return call[0].apply(call.target, over_space(call)); }

}  // namespace convolution_ops

std::span<const Lowering> convolution_lowerings() {
  using namespace convolution_ops;
  static constexpr Lowering table[] = {
      {"AveragePool", 1, 1, average_pool,
       "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID ceil_mode count_include_pad dilations kernel_shape pads strides"},
      {"Conv", 2, 3, conv, convolving},
      {"ConvTranspose", 2, 3, conv_transpose,
       "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations group kernel_shape output_padding output_shape pads "
       "strides"},
      {"GlobalAveragePool", 1, 1, global_pool, "", "mean"},
      {"GlobalLpPool", 1, 1, global_lp_pool, "p", "", "", 2},
      {"GlobalMaxPool", 1, 1, global_pool, "", "max"},
      {"LpPool", 1, 1, lp_pool,
       "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID ceil_mode dilations kernel_shape p pads strides", "", "", 2},
      {"MaxPool", 1, 1, max_pool,
       "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID ceil_mode dilations kernel_shape pads storage_order strides", "",
       "with Indices, a window has at most 1024 elements"},
      {"MaxUnpool", 2, 3, max_unpool, "kernel_shape pads strides", "",
       "an output_shape must be the inferred one, and known at load"},
  };
  return table;
}

}  // namespace weft::detail::onnx

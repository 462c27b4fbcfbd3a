#pragma once

#include <cstddef>

#include "weft/graph/graph.hpp"
#include "weft/ops/spatial.hpp"

namespace weft::detail::graph_passes {

/// The geometry of a convolution or pooling with no late attribute; rank 0 for any other node. Extents may be `dyn`.
inline Window window_of(const Graph& graph, const GraphNode& node) {
  const Attributes& attributes = node.attributes;
  Window window;
  if (!node.late.empty() || !attributes.has("stride") || !attributes.has("dilation")) return window;
  const auto option = [&](std::string_view name, std::size_t place, Index otherwise) {
    const Integers& numbers = attributes.integers(name);
    return numbers.empty() ? otherwise : numbers[place % numbers.size()];
  };
  const bool pools = node.inputs.size() == 1;
  const std::string auto_pad = attributes.has("auto_pad") ? attributes.text("auto_pad") : "none";
  window.rank = node.result.rank() - 2;
  window.channels_last = attributes.flag("channels_last");
  for (std::size_t number = 0; number < window.rank; ++number) {
    WindowAxis& axis = window.axes[number];
    const std::size_t place = number + (window.channels_last ? 1 : 2);
    axis.input = graph.type_of(node.inputs[0]).shape[place];
    axis.output = node.result.shape[place];
    axis.taps = pools ? option("window", number, 1) : graph.type_of(node.inputs[1]).shape[number + 2];
    axis.stride = option("stride", number, pools ? axis.taps : 1);
    axis.dilation = option("dilation", number, 1);
    axis.before = option("padding", number, 0);
    axis.after = option("padding", window.rank + number, 0);
    if (auto_pad.starts_with("same") && axis.input != dyn && axis.taps != dyn) {
      pad_automatically(axis, auto_pad == "same_upper" ? AutoPad::same_upper : AutoPad::same_lower);
    }
  }
  return window;
}

}  // namespace weft::detail::graph_passes

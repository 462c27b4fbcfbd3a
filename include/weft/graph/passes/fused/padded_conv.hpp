#pragma once

#include <cstddef>
#include <utility>

#include "weft/graph/passes/fused/matcher.hpp"

namespace weft::detail::fused {

/// Zeros around the image, which is how TensorFlow's uneven padding is exported, join the convolution's own.
inline ValueId absorb_padding(Matcher& m, ValueId root) {
  if (!m[root].is("conv") || m[root].attributes.text("auto_pad") != "none") return no_value;
  const ValueId pad = m.operand(root);
  if (!m.is_inner(pad, "pad") || m[pad].attributes.text("mode") != "constant" || m.number(m.operand(pad, 1)) != 0 ||
      m.shape(m.operand(pad)).product() == 0) {
    return no_value;
  }
  GraphNode conv = m[root];
  const std::size_t rank = conv.result.rank();
  const std::size_t channel_axis = conv.attributes.flag("channels_last") ? rank - 1 : 1;
  const Integers& pads = m[pad].attributes.integers("pads");
  const Integers& own = conv.attributes.integers("padding");
  Integers padding;
  for (std::size_t place = 0; place < pads.size(); ++place) {
    const bool is_spatial = place % rank != 0 && place % rank != channel_axis;
    if (is_spatial ? pads[place] < 0 : pads[place] != 0) return no_value;
    // One number, or one for each axis, repeats.
    if (is_spatial) padding.push_back(pads[place] + (own.empty() ? 0 : own[padding.size() % own.size()]));
  }
  conv.attributes.set("padding", std::move(padding));
  conv.inputs[0] = m.operand(pad);
  return m.graph.add(std::move(conv));
}

}  // namespace weft::detail::fused

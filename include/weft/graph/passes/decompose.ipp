#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/graph/passes.hpp"
#include "weft/graph/passes/walk.hpp"
#include "weft/graph/passes/windows.hpp"

namespace weft {
namespace detail::decomposition {

using namespace graph_passes;

inline bool is_static_and_unquantized(const Graph& graph, const GraphNode& node) {
  return std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId input) {
    const ValueType& type = graph.type_of(input);
    return type.is_static() && type.shape.product() > 0 && graph[input].op != "dequantize";
  });
}

inline bool is_pointwise(const Graph& graph, const GraphNode& node) {
  if (!node.is("conv") || !is_static_and_unquantized(graph, node)) return false;
  const Window window = window_of(graph, node);
  const bool is_depthwise = graph.type_of(node.inputs[1]).shape[1] == 1;
  return (node.attributes.integer("groups") == 1 || is_depthwise) &&
         std::all_of(window.begin(), window.end(),
                     [](const WindowAxis& axis) { return axis.taps == 1 && axis.stride == 1; });
}

/// Strides and dilations become zeros among the weights, which far-flung ones would multiply without bound.
inline bool is_affordable_transposed(const Graph& graph, const GraphNode& node) {
  if (!node.is("conv_transpose") || !is_static_and_unquantized(graph, node)) return false;
  constexpr double most_growth = 4096;
  double growth = 1;
  for (const WindowAxis& axis : window_of(graph, node)) {
    if (axis.span() > largest_spatial_option) return false;
    if (axis.stride > 1)
      growth *= static_cast<double>(round_up(axis.span(), axis.stride)) / static_cast<double>(axis.taps);
  }
  return growth <= most_growth;
}

class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  ValueId pointwise(const GraphNode& node) {
    const Window window = window_of(graph_, node);
    ValueId x = node.inputs[0];
    for (std::size_t number = 0; number < window.rank; ++number) {
      x = padded(x, number + (window.channels_last ? 1 : 2), window.axes[number].before, window.axes[number].after);
    }
    const Index batch = shape(x)[0];
    const Index channels = shape(x)[window.channel_axis()];
    const bool is_dense = node.attributes.integer("groups") == 1;
    const ValueId w = reshape(node.inputs[1], is_dense ? Dims{-1, channels} : Dims{channels, -1});
    ValueId y = no_value;
    if (is_dense && window.channels_last) {
      y = graph_.add("matmul", {reshape(x, {-1, channels}), permute(w, {1, 0})});
    } else if (is_dense) {
      y = graph_.add("matmul", {w, reshape(x, {batch, channels, -1})});
    } else if (window.channels_last) {
      y = graph_.add("multiply", {reshape(x, {-1, channels, 1}), w});
    } else {
      y = graph_.add("multiply", {reshape(x, {batch, channels, 1, -1}), reshape(w, {channels, -1, 1})});
    }
    return with_bias(reshape(y, node.result.shape), node, window);
  }

  /// Output `q * stride + phase` is a convolution of the input with the taps `j * stride + phase`, in reverse.
  ValueId transposed(const GraphNode& node) {
    const Window window = window_of(graph_, node);
    const Index groups = node.attributes.integer("groups");
    const bool is_strided = window.each(&WindowAxis::stride) != Dims::filled(window.rank, 1);
    ValueId w = filters_first(node.inputs[1], groups);
    Integers padding(2 * window.rank), dilation;
    Dims starts;
    for (std::size_t number = 0; number < window.rank; ++number) {
      const WindowAxis& axis = window.axes[number];
      if (axis.stride > 1) w = split_into_phases(w, number + 2, axis);
      w = slice(w, number + 2, -1, INT64_MIN, -1);
      dilation.push_back(axis.stride > 1 ? 1 : axis.dilation);
      const Index reach = (shape(w)[number + 2] - 1) * dilation.back();
      const Index skipped = lesser(axis.before / axis.stride, reach);
      padding[number] = reach - skipped;
      padding[window.rank + number] = greater(0, ceil_div(axis.before + axis.output, axis.stride) - axis.input);
      starts.push_back(axis.before - skipped * axis.stride);
    }
    GraphNode conv = {.op = "conv",
                      .inputs = {node.inputs[0], w},
                      .attributes = {{"padding", padding},
                                     {"dilation", dilation},
                                     {"groups", groups},
                                     {"channels_last", window.channels_last}},
                      .name = node.name};
    if (!is_strided && node.inputs.size() > 2) conv.inputs.push_back(node.inputs[2]);
    ValueId y = graph_.add(std::move(conv));
    if (is_pointwise(graph_, graph_[y])) y = pointwise(GraphNode(graph_[y]));

    if (is_strided) {
      y = permute(y, window.to_channels_first());
      for (std::size_t number = window.rank; number-- > 0;) y = interleaved(y, number + 2, window.axes[number].stride);
      y = permute(y, inverse_order(window.to_channels_first()));
    }
    for (std::size_t number = 0; number < window.rank; ++number) {
      const std::size_t axis = number + (window.channels_last ? 1 : 2);
      const Index extent = window.axes[number].output;
      if (shape(y)[axis] != extent) y = slice(y, axis, starts[number], starts[number] + extent, 1);
    }
    return is_strided ? with_bias(y, node, window) : y;
  }

 private:
  Dims shape(ValueId value) const { return graph_.type_of(value).shape; }
  ValueId reshape(ValueId value, const Dims& to) {
    return add_reshape(graph_, value, checked_reshape(shape(value), to));
  }
  ValueId permute(ValueId value, const Dims& order) { return add_permute(graph_, value, order); }

  ValueId slice(ValueId value, std::size_t axis, Index start, Index stop, Index step) {
    return graph_.add(
        "slice", {value},
        {{"starts", Integers{start}}, {"stops", Integers{stop}}, {"steps", Integers{step}}, {"axes", Dims{axis}}});
  }

  ValueId padded(ValueId value, std::size_t axis, Index before, Index after) {
    if (before == 0 && after == 0) return value;
    const ValueType type = graph_.type_of(value);
    Integers pads(2 * type.rank());
    pads[axis] = before;
    pads[type.rank() + axis] = after;
    return graph_.add("pad", {value, graph_.add_scalar(type.type, 0)}, {{"pads", pads}});
  }

  ValueId with_bias(ValueId y, const GraphNode& node, const Window& window) {
    if (node.inputs.size() < 3) return y;
    Dims per_channel = Dims::filled(window.rank + 2, 1);
    per_channel[window.channel_axis()] = -1;
    return graph_.add("add", {y, reshape(node.inputs[2], per_channel)});
  }

  /// From [channels, filters / groups, taps...] to [filters, channels / groups, taps...].
  ValueId filters_first(ValueId w, Index groups) {
    Dims result = shape(w);
    w = permute(reshape(w, {groups, result[0] / groups, result[1], -1}), {0, 2, 1, 3});
    result[1] = std::exchange(result[0], result[1] * groups) / groups;
    return reshape(w, result);
  }

  /// Each filter becomes one for each phase, with every `stride`th of its dilated taps along the axis.
  ValueId split_into_phases(ValueId w, std::size_t axis, const WindowAxis& along) {
    Dims result = shape(w);
    const Index middle = result.part(1, axis).product();
    const Index inner = result.part(axis + 1, result.size()).product();
    if (along.dilation > 1 && along.taps > 1) {
      w = padded(reshape(w, {-1, along.taps, 1, inner}), 2, 0, along.dilation - 1);
      w = slice(reshape(w, {-1, along.taps * along.dilation, inner}), 1, 0, along.span(), 1);
    }
    result[axis] = ceil_div(along.span(), along.stride);
    w = padded(reshape(w, {-1, along.span(), inner}), 1, 0, result[axis] * along.stride - along.span());
    w = permute(reshape(w, {result[0], middle * result[axis], along.stride, inner}), {0, 2, 1, 3});
    result[0] *= along.stride;
    return reshape(w, result);
  }

  /// Moves the innermost phases of the channels between the positions along the axis.
  ValueId interleaved(ValueId y, std::size_t axis, Index stride) {
    if (stride == 1) return y;
    Dims result = shape(y);
    const Dims split = {-1, stride, result.part(2, axis + 1).product(), result.part(axis + 1, result.size()).product()};
    result[1] /= stride;
    result[axis] *= stride;
    return reshape(permute(reshape(y, split), {0, 2, 1, 3}), result);
  }

  Graph& graph_;
};

}  // namespace detail::decomposition

bool passes::decompose(Graph& graph) {
  using namespace detail::decomposition;
  return Editor::walk("decompose", graph, [](Editor& editor, ValueId /*old*/, ValueId id) {
    const bool pointwise = is_pointwise(editor.graph(), editor.graph()[id]);
    if (!pointwise && !is_affordable_transposed(editor.graph(), editor.graph()[id])) return id;
    const GraphNode node = editor.graph()[id];
    Builder builder(editor.edit());
    return pointwise ? builder.pointwise(node) : builder.transposed(node);
  });
}

}  // namespace weft

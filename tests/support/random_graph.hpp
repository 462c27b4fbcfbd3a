#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "support/random.hpp"
#include "weft/graph/evaluate.hpp"

namespace support {

using weft::AnyConstant;
using weft::DType;
using weft::Graph;
using weft::Integers;
using weft::ValueId;

/// Converted as `cast` does.
inline AnyConstant constant_of(const weft::Reals& values, const Dims& shape, DType type = DType::float32) {
  const AnyConstant exact(weft::detail::copied_elements(values.data(), DType::float64, shape));
  return weft::evaluate_node({.op = "cast", .inputs = {0}, .attributes = {{"to", type}}}, {&exact, 1});
}

/// Floats lie in [low, high), and integers span their type.
inline AnyConstant random_constant(Random& random, const Dims& shape, DType type = DType::float32, double low = -1,
                                   double high = 1) {
  if (weft::is_integer(type)) {
    Integers bits(static_cast<std::size_t>(shape.product()));
    for (Index& word : bits) word = random.value<Index>();
    return AnyConstant(weft::detail::copied_elements(bits.data(), type, shape));
  }
  weft::Reals values(static_cast<std::size_t>(shape.product()));
  for (double& value : values) {
    value = type == DType::boolean ? (random.one_in(2) ? 1 : 0) : low + (random.value<double>() + 1) / 2 * (high - low);
  }
  return constant_of(values, shape, type);
}

/// Whether the types, shapes and bits are equal, apart from a NaN's sign and payload. With a tolerance, floats may
/// differ by that much.
inline bool same_values(const AnyConstant& a, const AnyConstant& b, double tolerance = 0) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (!weft::is_floating(a.dtype())) return weft::integers_of(a) == weft::integers_of(b);
  const weft::Reals first = weft::reals_of(a);
  return std::equal(first.begin(), first.end(), weft::reals_of(b).begin(), [&](double x, double y) {
    if (x == y) return tolerance > 0 || std::signbit(x) == std::signbit(y);
    return (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= tolerance;
  });
}

struct RandomGraphOptions {
  /// Only continuous functions of float and double, so that results can be compared within a tolerance. Only these
  /// graphs hold batch norms.
  bool smooth = false;
  int steps = 12;
};

struct RandomGraph {
  Graph graph;
  /// Values that fit its inputs, some of whose extents may be dynamic.
  std::vector<AnyConstant> inputs;
};

/// Builds on static shapes, so that every step can pick operands that fit, and hides some extents at the end.
class GraphGenerator {
 public:
  GraphGenerator(Random& random, const RandomGraphOptions& options) : random_(random), smooth_(options.smooth) {
    values_.push_back(input(any_type(), small_shape(static_cast<std::size_t>(random.between(1, 4)))));
    for (int count = 0; count < options.steps; ++count) values_.push_back(step(pick()));
    graph_.add_output("last", values_.back());
    const std::vector<std::uint32_t> uses = weft::count_uses(graph_);
    for (std::size_t place = 0; place < values_.size(); ++place) {
      if (random.one_in(10) != (uses[values_[place]] == 0))
        graph_.add_output("y" + std::to_string(place), values_[place]);
    }
  }

  RandomGraph finish() {
    if (random_.one_in(2)) return {graph_, inputs_};
    Graph dynamic;
    for (weft::GraphNode node : graph_.nodes()) {
      if (node.op == "const") {
        dynamic.add_constant(node.value);
      } else if (node.op == "input") {
        if (node.result.rank() > 0) node.result.shape[random_.one_in(4) ? axis_of(node.result.shape) : 0] = weft::dyn;
        dynamic.add_input(node.name, node.result);
      } else {
        node.result.shape = Dims::filled(node.result.rank(), weft::dyn);
        dynamic.add(std::move(node));
      }
    }
    for (const weft::Port& output : graph_.outputs()) dynamic.add_output(output.name, output.value);
    return {std::move(dynamic), inputs_};
  }

 private:
  Dims shape(ValueId x) const { return graph_.type_of(x).shape; }
  DType type(ValueId x) const { return graph_.type_of(x).type; }
  std::size_t below(std::size_t count) { return static_cast<std::size_t>(random_.bits() % count); }
  std::size_t axis_of(const Dims& dims) { return below(dims.size()); }
  const char* among(std::initializer_list<const char*> names) { return random_.among(names); }

  DType any_type() {
    if (smooth_ || random_.one_in(3)) return random_.one_in(5) ? DType::float64 : DType::float32;
    return static_cast<DType>(random_.between(1, 12));
  }

  Dims small_shape(std::size_t rank) {
    Dims dims;
    while (dims.size() < rank) dims.push_back(random_.between(1, 4));
    return dims;
  }

  ValueId pick() { return random_.one_in(3) ? values_[below(values_.size())] : values_.back(); }

  ValueId input(DType element, const Dims& dims) {
    inputs_.push_back(random_constant(random_, dims, element));
    return graph_.add_input("x" + std::to_string(inputs_.size()), {element, dims});
  }

  ValueId constant(DType element, const Dims& dims, double low = -1, double high = 1) {
    return graph_.add_constant(random_constant(random_, dims, element, low, high));
  }

  ValueId reshape(ValueId x, const Dims& to) { return graph_.add("reshape", {x}, {{"shape", to}}); }
  ValueId permute(ValueId x, const Dims& order) { return graph_.add("permute", {x}, {{"order", order}}); }
  Dims any_order(ValueId x) { return random_.shuffled(weft::detail::natural_order(shape(x).size())); }
  ValueId floating(ValueId x) { return weft::is_floating(type(x)) ? x : graph_.add_cast(x, DType::float32); }
  ValueId either_way(const char* op, ValueId a, ValueId b) {
    return random_.one_in(2) ? graph_.add(op, {a, b}) : graph_.add(op, {b, a});
  }

  /// A value for each position along the axis, shaped to broadcast.
  ValueId per_channel(ValueId x, std::size_t axis, double low = -1, double high = 1) {
    Dims dims = Dims::filled(shape(x).size() - axis, 1);
    dims[0] = shape(x)[axis];
    return reshape(constant(type(x), {dims[0]}, low, high), dims);
  }

  /// A value of x's type that broadcasts to its shape.
  ValueId partner(ValueId x) {
    const Dims full = shape(x);
    Dims dims = full.part(below(full.size() + 1), full.size());
    for (Index& extent : std::span(dims.values, dims.size())) extent = random_.one_in(4) ? 1 : extent;
    const Index kind = random_.between(0, 9);
    if (kind < 2) return graph_.add_scalar(type(x), random_.among({0.0, 0.0, -0.0, 1.0, -1.0, 2.0, 4.0}));
    if (kind == 2)
      return graph_.add("fill", {graph_.add_scalar(type(x), random_.among({0.0, 2.0}))}, {{"shape", dims}});
    if (kind == 3) return input(type(x), dims);
    if (kind == 4) return unary(constant(type(x), dims));
    if (kind == 5 && full.size() > 0) return per_channel(x, axis_of(full));
    for (std::size_t tries = 0; kind > 6 && tries < values_.size(); ++tries) {
      const ValueId other = values_[below(values_.size())];
      if (graph_.type_of(other) == graph_.type_of(x)) return other;
    }
    const ValueId fresh = constant(type(x), dims);
    if (random_.one_in(3)) values_.insert(values_.begin(), fresh);
    return fresh;
  }

  ValueId unary(ValueId x) {
    if (weft::is_floating(type(x)) && random_.one_in(2)) {
      return graph_.add(smooth_ ? among({"tanh", "sigmoid"}) : among({"exp", "sqrt", "floor", "tanh", "log"}), {x});
    }
    return graph_.add(among({"abs", "abs", "relu", "relu", "negate", smooth_ ? "negate" : "square", "unbound"}), {x});
  }

  ValueId elementwise(ValueId x) {
    const Index kind = random_.between(0, smooth_ ? 4 : 7);
    if (kind < 2) return unary(x);
    const ValueId other = partner(x);
    if (kind < 5) return either_way(among({"add", "add", "subtract", "multiply", "maximum", "minimum"}), x, other);
    if (kind == 5) {
      const ValueId mask = either_way(among({"less", "less_equal", "greater", "greater_equal", "equal"}), x, other);
      return graph_.add("where", {mask, x, partner(x)});
    }
    if (weft::is_floating(type(x))) return graph_.add("divide", {x, other});
    return graph_.add(among({"floor_div", "trunc_div", "mod", "rem", "right_shift", "left_shift", "bitwise_xor"}),
                      {x, other});
  }

  /// Elementwise nodes between a permutation and its inverse, perhaps with further such pairs among them.
  ValueId between_transposes(ValueId x, int depth) {
    const Dims order = any_order(x);
    x = permute(x, order);
    for (Index count = random_.between(0, 3); count > 0; --count) {
      if (random_.one_in(4)) values_.push_back(x);
      x = depth > 0 && random_.one_in(3) ? between_transposes(x, depth - 1) : elementwise(x);
    }
    return permute(x, weft::detail::inverse_order(order));
  }

  ValueId rearranged(ValueId x) {
    const Dims dims = shape(x);
    const std::size_t axis = axis_of(dims);
    const Index kind = random_.between(0, 5);
    if (kind == 0) return reshape(x, random_.shuffled(dims));
    if (kind == 1) return graph_.add("concat", {x, unary(x)}, {{"axis", axis}});
    if (kind == 2) {
      const Index start = random_.between(0, dims[axis] - 1);
      const Index step = random_.among<Index>({1, 2, -1});
      return graph_.add(
          "slice", {x},
          {{"starts", Dims{start}}, {"stops", Dims{99 * step}}, {"steps", Dims{step}}, {"axes", Dims{axis}}});
    }
    if (kind == 3) {
      Integers pads(2 * dims.size());
      pads[below(pads.size())] = 1;
      return graph_.add("pad", {x, constant(type(x), {})}, {{"pads", pads}});
    }
    if (kind == 4) return graph_.add("gather", {x, graph_.add_integers(Integers{-1, 0})}, {{"axes", Dims{axis}}});
    // As exporters write it: the last extent, and all the others as one.
    const ValueId last =
        graph_.add("gather", {graph_.add("shape_of", {x}), graph_.add_integers(Integers{-1})}, {{"axes", Dims{0}}});
    const ValueId wanted = graph_.add("concat", {graph_.add_integers(Integers{-1}), last});
    const weft::ValueType result = {type(x), {dims.product() / dims.back(), dims.back()}};
    return graph_.add({.op = "reshape", .inputs = {x, wanted}, .late = {"shape"}, .result = result});
  }

  ValueId reduced(ValueId x) {
    const std::size_t axis = axis_of(shape(x));
    const bool keepdims = !random_.one_in(3);
    if (!smooth_ && random_.one_in(4)) return graph_.add("argmax", {x}, {{"axis", axis}, {"keepdims", keepdims}});
    if (random_.one_in(4)) return graph_.add("softmax", {floating(x)}, {{"axes", Dims{axis}}});
    return graph_.add(among({"sum", "max", "min"}), {x}, {{"axes", Dims{axis}}, {"keepdims", keepdims}});
  }

  ValueId weights(DType element, const Dims& dims) {
    if (!random_.one_in(3)) return random_.one_in(8) ? input(element, dims) : constant(element, dims);
    const Dims order = random_.shuffled(weft::detail::natural_order(dims.size()));
    return permute(constant(element, weft::detail::permuted(dims, weft::detail::inverse_order(order))), order);
  }

  ValueId convolved(ValueId x, bool channels_last) {
    const std::size_t rank = shape(x).size();
    const Index channels = shape(x)[channels_last ? rank - 1 : 1];
    const Index groups = random_.one_in(2) ? 1 : (channels == 4 && random_.one_in(2) ? 2 : channels);
    const Index filters = groups * random_.between(1, groups == 1 ? 4 : 2);
    const bool transposed = random_.one_in(3);
    const bool pointwise = random_.one_in(3);
    Dims kernel = transposed ? Dims{channels, filters / groups} : Dims{filters, channels / groups};
    Integers stride, dilation, extra, padding(2 * (rank - 2));
    for (std::size_t axis = 0; axis + 2 < rank; ++axis) {
      kernel.push_back(pointwise ? 1 : random_.between(1, 3));
      stride.push_back(pointwise ? 1 : random_.between(1, transposed ? 3 : 2));
      dilation.push_back(random_.one_in(4) ? 2 : 1);
      extra.push_back(random_.between(0, std::max(stride.back(), dilation.back()) - 1));
      const Index reach = (kernel.back() - 1) * dilation.back();
      const Index extent = shape(x)[axis + (channels_last ? 1 : 2)];
      const Index total =
          transposed ? random_.between(0, (extent - 1) * stride.back() + reach) : reach + random_.between(0, 1);
      padding[axis] = random_.between(0, total);
      padding[axis + rank - 2] = total - padding[axis];
    }
    weft::Attributes attributes = {{"stride", stride},
                                   {"dilation", dilation},
                                   {"padding", padding},
                                   {"groups", groups},
                                   {"channels_last", channels_last}};
    if (transposed) attributes.set("output_padding", extra);
    std::vector<ValueId> operands = {x, weights(type(x), kernel)};
    if (random_.one_in(2)) operands.push_back(constant(type(x), {filters}));
    return graph_.add(transposed ? "conv_transpose" : "conv", std::move(operands), std::move(attributes));
  }

  ValueId normalised(ValueId x, std::size_t axis) {
    if (random_.one_in(2)) {
      const auto parameter = [&](double low) { return constant(type(x), {shape(x)[axis]}, low, 1); };
      return graph_.add("batch_norm", {x, parameter(-1), parameter(0.5), parameter(-1), parameter(-1)},
                        {{"axis", axis}});
    }
    const ValueId centred = graph_.add("subtract", {x, per_channel(x, axis)});
    const ValueId variance = per_channel(x, axis, 0.5, 1);
    const ValueId radicand = either_way("add", variance, graph_.add_scalar(type(x), 1e-3));
    const ValueId unit = random_.one_in(2) ? graph_.add("divide", {centred, graph_.add("sqrt", {radicand})})
                                           : either_way("multiply", centred, graph_.add("rsqrt", {radicand}));
    const ValueId scaled = either_way("multiply", unit, per_channel(x, axis));
    return either_way("add", scaled, per_channel(x, axis));
  }

  ValueId layer(ValueId x) {
    const std::size_t rank = shape(x).size();
    const bool convolves = rank > 2 && !random_.one_in(4);
    const std::size_t axis = convolves && !random_.one_in(3) ? 1 : rank - 1;
    x = convolves ? convolved(x, axis != 1)
                  : graph_.add("matmul", {x, weights(type(x), {shape(x).back(), random_.between(1, 4)})});
    for (Index count = random_.between(0, 3); count > 0; --count) {
      if (random_.one_in(6)) values_.push_back(x);
      const bool normalises = smooth_ && random_.one_in(2);
      x = normalises ? normalised(x, random_.one_in(6) ? axis_of(shape(x)) : axis)
                     : either_way(among({"add", "add", "multiply", "subtract"}), x, per_channel(x, axis));
    }
    return x;
  }

  ValueId step(ValueId x) {
    const Dims dims = shape(x);
    if (dims.product() > 400) return reduced(x);
    const Index kind = random_.between(0, 13);
    if (kind == 0) return graph_.add_cast(x, any_type());
    if (kind == 1) return graph_.add("subtract", {graph_.add("relu", {x}), graph_.add(among({"relu", "abs"}), {x})});
    if (kind < 6 || dims.size() == 0) return elementwise(x);
    if (kind == 6) return permute(x, any_order(x));
    if (kind < 9) return between_transposes(x, 2);
    if (kind < 11) return rearranged(x);
    if (kind == 11 || dims.size() == 1) return reduced(x);
    return layer(floating(x));
  }

  Random& random_;
  bool smooth_;
  Graph graph_;
  std::vector<AnyConstant> inputs_;
  /// What later steps may use. None is bool.
  std::vector<ValueId> values_;
};

inline RandomGraph random_graph(Random& random, const RandomGraphOptions& options = {}) {
  return GraphGenerator(random, options).finish();
}

}  // namespace support

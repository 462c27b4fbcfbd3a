#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>
#include <string>
#include <vector>
#include <weft/graph/evaluate.hpp>
#include <weft/graph/passes/recognize.hpp>

namespace formulas {

using weft::Dims;
using weft::DType;
using weft::Index;
using weft::ValueId;

/// A graph that is written by hand, with a value for each input.
struct Formula {
  weft::Graph graph;
  std::vector<weft::AnyConstant> inputs;
  DType type = DType::float32;
  std::mt19937 random{1};

  static weft::AnyConstant tensor(DType element, const Dims& shape, const std::function<double(Index)>& at) {
    std::vector<double> values;
    for (Index place = 0; place < shape.product(); ++place) values.push_back(at(place));
    const weft::AnyConstant exact(weft::detail::copied_elements(values.data(), DType::float64, shape));
    weft::Graph cast;
    cast.add_output("y", cast.add_cast(cast.add_constant(exact), element));
    return weft::evaluate(cast, {})[0];
  }

  ValueId input(DType element, const Dims& shape, const std::function<double(Index)>& at) {
    inputs.push_back(tensor(element, shape, at));
    return graph.add_input("x" + std::to_string(inputs.size()), {element, shape});
  }
  ValueId input(const Dims& shape) {
    return input(type, shape, [&](Index) { return std::normal_distribution<double>(0.3, 2)(random); });
  }
  ValueId number(double value) { return graph.add_scalar(type, value); }

  ValueId operator()(std::string_view op, std::vector<ValueId> operands, weft::Attributes attributes = {}) {
    return graph.add(op, std::move(operands), std::move(attributes));
  }
  ValueId with(std::string_view op, ValueId x, double value) { return graph.add(op, {x, number(value)}); }
  ValueId reshape(ValueId x, const Dims& shape) { return graph.add("reshape", {x}, {{"shape", shape}}); }
  ValueId permute(ValueId x, const Dims& order) { return graph.add("permute", {x}, {{"order", order}}); }
  ValueId mean(ValueId x, const Dims& axes) { return graph.add("mean", {x}, {{"axes", axes}, {"keepdims", true}}); }

  /// The operators that `recognize_fused` leaves, in order. It checks that these outputs keep their values and NaNs.
  std::string recognized(const std::vector<ValueId>& outputs, double tolerance = 1e-5) const {
    weft::Graph before = graph;
    for (const ValueId output : outputs) before.add_output("y" + std::to_string(output), output);
    weft::Graph after = before;
    weft::passes::recognize_fused(after);
    const auto expected = weft::evaluate(before, inputs), found = weft::evaluate(after, inputs);
    for (std::size_t place = 0; place < outputs.size(); ++place) {
      REQUIRE(found[place].dtype() == expected[place].dtype());
      REQUIRE(found[place].shape() == expected[place].shape());
      const weft::Reals a = weft::reals_of(found[place]), b = weft::reals_of(expected[place]);
      const auto agree = [&](double x, double y) {
        return std::isnan(y) ? std::isnan(x) : x == y || std::abs(x - y) <= tolerance * (1 + std::abs(y));
      };
      CHECK(std::mismatch(a.begin(), a.end(), b.begin(), agree).first - a.begin() == std::ssize(a));
    }
    std::string operators;
    for (const weft::GraphNode& node : after.nodes()) {
      if (!node.inputs.empty()) operators += (operators.empty() ? "" : " ") + node.op;
    }
    return operators;
  }

  bool leaves(const std::string& op, const std::vector<ValueId>& outputs) const {
    return (" " + recognized(outputs) + " ").find(" " + op + " ") != std::string::npos;
  }
};

}  // namespace formulas

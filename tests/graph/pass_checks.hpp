#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/random_graph.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/print.hpp"

namespace pass_checks {

using namespace support;
using weft::dyn;
using weft::ValueType;
namespace passes = weft::passes;

using Pass = std::function<bool(Graph&)>;

inline Index count_of(const Graph& graph, std::string_view op) {
  return std::count_if(graph.nodes().begin(), graph.nodes().end(), [&](const auto& node) { return node.op == op; });
}

/// The operators in order, without inputs and constants.
inline std::string operators_of(const Graph& graph) {
  std::string names;
  for (const weft::GraphNode& node : graph.nodes()) {
    if (node.op != "input" && node.op != "const") names.append(names.empty() ? "" : " ").append(node.op);
  }
  return names;
}

inline const weft::GraphNode& result_of(const Graph& graph) { return graph[graph.outputs()[0].value]; }

/// A graph that is being written, with a random value for each input.
struct Model : Graph {
  Random random{1};
  std::vector<AnyConstant> samples;

  /// A dynamic extent is 2 in the sample.
  ValueId input(const Dims& shape, DType type = DType::float32) {
    Dims actual = shape;
    std::replace(actual.values, actual.values + actual.size(), dyn, Index{2});
    samples.push_back(random_constant(random, actual, type));
    return add_input("x" + std::to_string(inputs().size()), {type, shape});
  }
  ValueId constant(const Dims& shape, double low = -1, double high = 1) {
    return add_constant(random_constant(random, shape, DType::float32, low, high));
  }
  ValueId number(double value) { return add_scalar(DType::float32, value); }
  ValueId reshape(ValueId x, const Dims& shape) { return add("reshape", {x}, {{"shape", shape}}); }
  ValueId permute(ValueId x, const Dims& order) { return add("permute", {x}, {{"order", order}}); }
  void output(ValueId value) { add_output("y" + std::to_string(outputs().size()), value); }

  /// The graph after a pass that must change it, keep its results, and have nothing to do a second time.
  Graph after(const Pass& pass, double tolerance = 0) const {
    Graph graph = *this;
    CHECK(pass(graph));
    INFO(to_string(graph));
    const std::vector<AnyConstant> expected = weft::evaluate(*this, samples);
    const std::vector<AnyConstant> results = weft::evaluate(graph, samples);
    for (std::size_t place = 0; place < expected.size(); ++place) {
      CHECK(same_values(results[place], expected[place], tolerance));
    }
    CHECK_FALSE(pass(graph));
    return graph;
  }

  bool is_left_by(const Pass& pass) const {
    Graph graph = *this;
    return !pass(graph) && to_string(graph) == to_string(*this);
  }

  /// The pass must throw an error that holds `reason`, and leave the graph as it was.
  void check_refusal(const Pass& pass, const char* reason) const {
    Graph graph = *this;
    CHECK_THROWS_WITH_AS(pass(graph), doctest::Contains(reason), weft::Error);
    CHECK(to_string(graph) == to_string(*this));
  }
};

inline Pass named(const std::vector<std::string>& names, const std::vector<passes::Option>& options = {}) {
  return [=](Graph& graph) {
    const std::vector<passes::PassReport> reports = passes::run(graph, names, options);
    return std::any_of(reports.begin(), reports.end(), [](const passes::PassReport& report) { return report.changed; });
  };
}

}  // namespace pass_checks

#include <doctest/doctest.h>

#include <algorithm>
#include <string>

#include "weft/graph/executor.hpp"
#include "weft/graph/passes.hpp"

// Small graphs that describe huge constants. Preparing one must not write those out.

namespace {

using weft::DType;
using weft::dyn;
using weft::Graph;
using weft::Index;
using weft::Integers;
using weft::ValueId;

constexpr Index huge = Index{1} << 44;

ValueId ones(Graph& graph, DType type, const Integers& shape) {
  return graph.add("fill", {graph.add_scalar(type, 1)}, {{"shape", shape}});
}

bool has(const Graph& graph, const std::string& op) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(), [&](const auto& node) { return node.op == op; });
}

}  // namespace

TEST_CASE("an executor stops folding a constant that keeps doubling") {
  Graph graph;
  ValueId value = graph.add("unsqueeze", {graph.add_scalar(DType::uint8, 1)}, {{"axes", Integers{0}}});
  for (int step = 0; step < 44; ++step) value = graph.add("concat", {value, value});
  graph.add_output("y", value);
  const weft::Executor run(graph);
  CHECK(run.graph().type_of(run.graph().outputs()[0]).shape[0] == huge);
}

TEST_CASE("batch norm is not folded into weights that are a huge fill") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {1, 1, 1}});
  const ValueId each = ones(graph, DType::float32, {huge});
  const ValueId y = graph.add("conv", {x, ones(graph, DType::float32, {huge, 1, 1})});
  graph.add_output("y", graph.add("batch_norm", {y, each, each, each, each}));
  CHECK_FALSE(weft::passes::fold_batch_norm(graph));
}

TEST_CASE("shape inference leaves a huge step to the run, and drops a settled requirement") {
  Graph graph;
  const ValueId x = graph.add("require", {graph.add_input("x", {DType::float32, {dyn}})});
  const ValueId extent =
      graph.add("max", {ones(graph, DType::int64, {huge})}, {{"axes", Integers{0}}, {"keepdims", true}});
  graph.add_output("y",
                   graph.add({.op = "reshape", .inputs = {x, extent}, .late = {"shape"}, .result = graph.type_of(x)}));
  weft::passes::infer_shapes(graph);
  CHECK(has(graph, "max"));
  CHECK_FALSE(has(graph, "require"));
}

TEST_CASE("a line break in a name does not break a message") {
  Graph graph;
  const ValueId x = graph.add_input("a\nb", {DType::float32, {1}});
  CHECK(weft::describe(graph, x) == R"(node 0 (input "a\x0ab"))");
  CHECK_THROWS_WITH(weft::check_input("run", graph, graph.inputs()[0], {DType::int32, {1}}),
                    doctest::Contains(R"('a\x0ab')"));
}

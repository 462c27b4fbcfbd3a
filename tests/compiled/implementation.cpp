// The route without weft::compiled: one file holds the whole graph tier. clang-tidy reaches all of it through here.

#define WEFT_IMPLEMENTATION
#include <weft/graph.hpp>
#include <weft/onnx.hpp>
#include <weft/quant.hpp>

int main() {
  weft::Graph graph;
  const weft::ValueId x = graph.add_input("x", {weft::DType::float32, {2}});
  graph.add_output("y", graph.add("matmul", {x, x}));
  const weft::Tensor<float, 1> values = {3, 4};
  return weft::Executor(graph)({{"x", values}})["y"].as<float, 0>().item() == 25 ? 0 : 1;
}

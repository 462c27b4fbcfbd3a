#include "weft/graph/print.hpp"

#include <doctest/doctest.h>

#include <sstream>
#include <string>

namespace {

using namespace weft;

TEST_CASE("a graph prints one line for each node") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {dyn, 3}});
  const ValueId shape = graph.add_input("shape", {DType::int64, {1}});
  const ValueId scaled = graph.add("multiply", {x, graph.add_scalar(DType::float32, 0.1)});
  const ValueId total =
      graph.add({.op = "sum", .inputs = {scaled}, .attributes = {{"axes", Integers{1}}}, .name = "total"});
  graph.add_output(
      "y",
      graph.add({.op = "reshape", .inputs = {total, shape}, .late = {"shape"}, .result = {DType::float32, {dyn}}}));
  graph.target = {{"level", "8k"}};
  std::ostringstream text;
  text << graph;
  CHECK(text.str() == R"(target level=8k
%0 = input : float32[?, 3] "x"
%1 = input : int64[1] "shape"
%2 = const 0.1 : float32[]
%3 = multiply(%0, %2) : float32[?, 3]
%4 = sum(%3, axes=[1]) : float32[?] "total"
%5 = reshape(%4, shape=%1) : float32[?]
output %5 : float32[?] "y"
)");
  const std::string dot = to_dot(graph);
  CHECK(dot.find(R"(n4 [label="sum\ntotal\naxes=[1]\nfloat32[?]"];)") != std::string::npos);
  CHECK(dot.find(R"(n2 -> n3 [label="1"];)") != std::string::npos);
  CHECK(dot.find(R"(n1 -> n5 [label="shape", style=dotted];)") != std::string::npos);
}

TEST_CASE("names stay text") {
  Graph graph;
  graph.add_input("\"]; \\N &lt;\n\x1B\xFF\xC2\x9B \xC3\xA9", {DType::int8, {}}, true);
  CHECK(to_string(graph) == R"(%0 = input : uint8[] "\"]; \\N &lt;\x0a\x1b\xff\xc2\x9b é")"
                            "\n");
  CHECK(to_dot(graph) == R"(digraph weft {
  node [shape=box];
  n0 [label="input\n\"]; \\N &amp;lt;\\x0a\\x1b\\xff\\xc2\\x9b é\nuint8[]", shape=ellipse];
}
)");
  graph.add_input(std::string(100'000, 'x'), {DType::int8, {}});
  CHECK(to_dot(graph).size() < 1000);
}

}  // namespace

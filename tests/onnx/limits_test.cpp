#include <doctest/doctest.h>

#include <string>

#include "io/hardship.hpp"
#include "messages.hpp"

// Files past the limits of docs/onnx.md.

namespace {

using namespace weft::test::onnx;
using weft::Index;
using weft::test::repeated;

void check_cheap(const Bytes& file, const std::string& cause) {
  weft::test::check_refused_cheaply(file, cause, [](const std::string& path) { weft::load_onnx(path); });
}

TEST_CASE("messages are counted before any is kept") {
  check_cheap(model(repeated(node("A", {}, {}), 4'000'000)), "more than 1000000 nodes");
  check_cheap(model(repeated(initializer("", f32, {}, raw("1234")), 1'000'000)), "more than 250000 tensors");
  check_cheap(model(node("A", {}, {}, repeated(nested(5, nested(1, "a")), 6'000'000))), "more than 10000000 names");
  check_cheap(model({}) + function("f", {}, {}, repeated(nested(6, ""), 10'000'000)), "more than 10000000 names");
}

TEST_CASE("an endless shape takes no memory") {
  const Bytes tensor = nested(5, nested(1, repeated("\1", 40'000'000)) + number(2, f32) + nested(8, "y"));
  check_cheap(model(tensor + output("y")), "more than 8 axes");
}

TEST_CASE("subgraphs that nest without end take no stack") {
  // Each level is a node, an attribute and a graph. Their lengths are known from the inside out.
  std::vector<Bytes> starts;
  Index length = 0;
  for (int level = 0; level < 100'000; ++level) {
    for (const Index field : {6, 5, 1})
      length += std::ssize(starts.emplace_back(varint(field * 8 + 2) + varint(length)));
  }
  Bytes graph;
  for (; !starts.empty(); starts.pop_back()) graph += starts.back();
  check_cheap(model(graph), "nest more than 64 deep");
}

TEST_CASE("a small file cannot lower to many nodes") {
  const Bytes sum = node("Sum", Names(300'000, "x"), {"y"});
  check_cheap(model(input("x", {2}) + sum + output("y")), "needs more than 200008 nodes");
  const Bytes named = node("Sum", Names(300'000, "x"), {"y"}, nested(3, repeated("n", 1000)));
  check_cheap(model(input("x", {2}) + named + output("y")), "needs more than 200008 nodes");
  check_cheap(model(list("x", weft::Integers(256, 1)) + sum + output("y")), "needs more than 200009 nodes");
}

}  // namespace

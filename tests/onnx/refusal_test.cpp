#include <doctest/doctest.h>

#include <cstddef>
#include <random>
#include <string>

#include "onnx/messages.hpp"

namespace {

using namespace weft::test::onnx;
using weft::dyn;
using weft::Index;
using weft::test::bytes_of;

constexpr Index huge = Index{1} << 40;

/// From the input "x" to the output "y".
Bytes around(const Bytes& nodes, Index opset = 18) { return model(input("x", {dyn, 4}) + nodes + output("y"), opset); }

/// Each function but the last calls the next `calls` times.
Bytes nested_functions(int depth, int calls) {
  Bytes file = around(node("f0", {"x"}, {"y"}, domain("local")));
  for (int level = 0; level < depth; ++level) {
    Bytes body;
    for (int call = 0; call < calls; ++call) {
      const Names from = {std::to_string(call)}, to = {std::to_string(call + 1)};
      body += level + 1 == depth ? node("Neg", from, to, {}, 7)
                                 : node("f" + std::to_string(level + 1), from, to, domain("local"), 7);
    }
    file += function("f" + std::to_string(level), {"0"}, {std::to_string(calls)}, body);
  }
  return file;
}

/// It has something of every kind that the importer reads.
Bytes varied_model() {
  const Bytes graph =
      input("x", {dyn, 2, 4, 4}) + initializer("w", f32, {2, 2, 1, 1}, raw(Bytes(16, '\1'))) +
      initializer("scales", f32, {4}, nested(4, bytes_of({1.0F, 1.0F, 2.0F, 2.0F}))) +
      list("pads", {0, 0, 1, 1, 0, 0, 1, 1}) + list("rest", {2, -1}) + list("zero", {0}) +
      initializer("yes", boolean, {}, number(5, 1)) + initializer("u", f32, {1, 3, 1}, raw(Bytes(12, '\1'))) +
      node("Pad", {"x", "pads"}, {"a"}, text("mode", "reflect")) +
      node("Conv", {"a", "w"}, {"b"}, integers("strides", {2, 2}) + integer("group", 1)) +
      node("Resize", {"b", "", "scales"}, {"c"}, text("mode", "linear")) +
      node("MaxPool", {"c"}, {"d", "i"}, integers("kernel_shape", {2, 2})) + node("Shape", {"d"}, {"s"}) +
      node("Gather", {"s", "zero"}, {"n"}) + node("Concat", {"n", "rest"}, {"t"}, integer("axis", 0)) +
      node("Reshape", {"d", "t"}, {"e"}) +
      node("Split", {"e"}, {"f", "g"}, integer("axis", 1) + integer("num_outputs", 2)) +
      node("Einsum", {"f", "g"}, {"h"}, text("equation", "bij,bkj->bik")) +
      node("GRU", {"h", "u", "u"}, {"", "j"}, integer("hidden_size", 1)) +
      node("If", {"yes"}, {"k"}, branches(node("Twice", {"j"}, {"r"}, domain("local")) + output("r"), output("j"))) +
      output("k");
  return function("Twice", {"p"}, {"q"}, node("Add", {"p", "p"}, {"q"}, {}, 7)) + model(graph);
}

}  // namespace

TEST_CASE("one message has every unsupported operator, attribute and type, even behind another") {
  const Bytes body = node("Det", {"c"}, {"r"}) + output("r");
  const Bytes file =
      around(input("words", {1}, string) + initializer("packed", int4, {2}, raw("x")) +
             node("Fancy", {"x"}, {"a"}, domain("com.example")) + node("Fancy", {"a"}, {"b"}, domain("com.example")) +
             node("Pad", {"b"}, {"c"}, text("mode", "spiral") + integer("depth", 1)) +
             node("Cast", {"c"}, {"d"}, integer("to", complex64)) + node("Loop", {"d"}, {"y"}, subgraph("body", body)) +
             node("Squeeze", {"x"}, {"e"}) + nested(11, nested(1, "list") + nested(2, nested(4, {}))) +
             nested(11, nested(1, "any") + nested(2, nested(1, number(1, f32)))));
  const Names expected = {"element type string, in input 'words'",
                          "element type int4, in initializer 'packed'",
                          "operator com.example.Fancy, in the node that gives 'a' (Fancy) and 1 more",
                          "Pad with mode = 'spiral'",
                          "Pad with attribute 'depth'",
                          "element type complex64",
                          "operator Loop",
                          "operator Det",
                          "Squeeze without axes",
                          "type sequence, in input 'list'",
                          "an input of unknown rank"};
  for (const std::string& line : expected) check_refused(file, line);

  const weft::test::Folder folder;
  const weft::OnnxSummary summary = weft::inspect_onnx(folder.file(file));
  CHECK(summary.unsupported.size() == expected.size());
  CHECK(summary.operators.at("com.example.Fancy") == 2);
  CHECK(summary.inputs.at(0).type == "float32[?, 4]");
  CHECK(summary.outputs.at(0).name == "y");
}

TEST_CASE("no attribute or output is ignored") {
  check_refused(around(node("Relu", {"x"}, {"y"}, real("alpha", 2))), "Relu with attribute 'alpha'");
  check_refused(around(node("Elu", {"x"}, {"y"}, real("alpha", 2) + real("alpha", 3))), "Elu with attribute 'alpha'");
  check_refused(around(list("one", {1}) + node("ReduceSum", {"x", "one"}, {"y"}, integers("axes", {0}))),
                "ReduceSum with attribute 'axes'");
  check_refused(around(node("Add", {"x", "x"}, {"y"}, integer("broadcast", 1)), 6), "Add with attribute 'broadcast'");
  check_refused(around(node("Elu", {"x"}, {"y"}, integer("alpha", 2))), "'alpha' must be a float");
  check_refused(around(node("Elu", {"x"}, {"y"}, attribute("alpha", 1, number(3, 2)))), "another kind of value");
  check_refused(around(node("ArgMax", {"x"}, {"y"}, integer("keepdims", 2))), "must be 0 or 1");
  check_refused(around(node("Relu", {"x"}, {"y", "z"})), "Relu with 2 outputs");
  check_refused(around(node("PRelu", {"x", "x"}, {"y"}), 6), "PRelu before opset 7");
  check_refused(around(node("Relu", {"x"}, {"y"}), 99), "opset 99");
}

TEST_CASE("an inconsistent model is refused with the cause") {
  check_refused("", "the file is empty");
  check_refused("<html>Not found</html>", "not an ONNX model");
  check_refused("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer");
  check_refused(model(input("x", {1})), "no outputs");
  check_refused(around(node("Neg", {"y"}, {"a"}) + node("Neg", {"a"}, {"y"})), "cycle");
  check_refused(around(node("Neg", {"y"}, {"y"})), "cycle");
  check_refused(around(node("If", {"x"}, {"y"}, branches(output("y"), output("x")))), "cycle");
  check_refused(around(node("Neg", {"z"}, {"y"})), "'z' is not an input");
  check_refused(around({}), "'y' is not an input");
  check_refused(around(node("Neg", {"x"}, {"y"}) + node("Abs", {"x"}, {"y"})), "'y' is defined twice");
  check_refused(around(input("x", {1})), "two inputs are named 'x'");
  check_refused(around(node("Add", {"x"}, {"y"})), "needs 2 inputs");
  check_refused(around(node("Add", {"x", ""}, {"y"})), "input 1 is missing");
  check_refused(around(list("i", {1}) + node("Add", {"x", "i"}, {"y"})), "must have one type");
  check_refused(around(input("z", {3, 5}) + node("MatMul", {"x", "z"}, {"y"}, nested(3, "head"))),
                "node 'head' (MatMul)");
  check_refused(around(node("Softmax", {"x"}, {"y"}, integer("axis", 2))), "axis 2 is out of range");
  check_refused(around(list("at", {1, 2}) + node("Split", {"x", "at"}, {"y", "z"}, integer("axis", 1))), "(Split)");
  check_refused(model(input("x", {2}) + nested(12, port("x", i64, {2}))), "declared as int64[2], but is float32[2]");
  check_refused(model(input("x", {2}) + nested(12, port("x", f32, {3}))), "declared as float32[3], but is float32[2]");
}

TEST_CASE("sizes that a file only claims are never allocated") {
  check_refused(around(initializer("y", f32, {huge}, raw("1234"))), "needs 4398046511104 bytes, but the file gives 4");
  check_refused(around(initializer("y", i64, {huge}, packed(7, {1}))), "but the file gives 8");
  check_refused(around(initializer("y", f32, {huge, huge}, {})), "too large");
  check_refused(around(initializer("y", f32, {-1}, {})), "negative extent");
  check_refused(around(initializer("y", f32, {1}, raw("12345678"))), "needs 4 bytes, but the file gives 8");
  check_refused(varint(7 * 8 + 2) + varint(2'000'000'000) + "abc", "runs past the end");
  check_refused(around(input("z", {huge, huge})), "too large");

  const Bytes sizes = list("many", {huge}) + list("zero", {0}) + list("one", {1});
  const Bytes ones = node("ConstantOfShape", {"many"}, {"all"});
  for (const Bytes& nodes : {ones + node("ReduceSum", {"all"}, {"y"}), node("Range", {"zero", "many", "one"}, {"y"}),
                             node("Tile", {"one", "many"}, {"y"}), node("Expand", {"one", "many"}, {"y"})}) {
    CHECK(load(around(sizes + nodes)).size() < 10);
  }
  check_refused(around(sizes + node("Expand", {"one", "many"}, {"s"}) + node("Reshape", {"x", "s"}, {"y"})),
                "is too long");
  check_refused(around(sizes + node("Resize", {"one", "", "", "many"}, {"y"})), "the limit is");
  check_refused(around(input("s", {huge, 1, 1}) + initializer("w", f32, {1, 1, 1}, raw("1234")) +
                       node("RNN", {"s", "w", "w"}, {"y"})),
                "steps are more than the limit");
}

TEST_CASE("nesting is limited, and long chains need no stack") {
  CHECK(load(nested_functions(5, 2)).size() == 1 + 32);
  check_refused(nested_functions(60, 2), "would add more than 100000 nodes");
  check_refused(nested_functions(1000, 1), "nest more than 64 deep");
  check_refused(around(node("f", {"x"}, {"y"}, domain("local"))) +
                    function("f", {"a"}, {"b"}, node("f", {"a"}, {"b"}, domain("local"), 7)),
                "calls itself");
  Bytes graph = output("x");
  for (int depth = 0; depth < 1000; ++depth)
    graph = node("If", {"x"}, {"y"}, subgraph("then_branch", graph)) + output("y");
  check_refused(model(graph), "nest more than 64 deep");

  constexpr int length = 50'000;
  Bytes backwards = input("0", {1}) + output(std::to_string(length));
  for (int place = length; place > 0; --place)
    backwards += node("Identity", {std::to_string(place - 1)}, {std::to_string(place)});
  CHECK(load(model(backwards)).size() == 1);
}

TEST_CASE("every truncation is refused") {
  const Bytes whole = varied_model();
  const weft::Graph graph = load(whole);
  CHECK(to_string(graph.type_of(graph.outputs()[0])) == "float32[1, 1, 1]");
  for (std::size_t size = 0; size < whole.size(); ++size) CHECK_THROWS_AS(load(whole.substr(0, size)), weft::Error);
}

TEST_CASE("a mutated model loads or is refused") {
  const weft::test::Folder folder;
  const Bytes whole = varied_model();
  std::mt19937 random(6);
  constexpr int rounds = 3000;
  int refused = 0;
  for (int round = 0; round < rounds; ++round) {
    Bytes file = whole;
    for (auto changes = 1 + random() % 3; changes > 0; --changes) {
      char& byte = file[random() % file.size()];
      byte = static_cast<char>(random() % 2 == 0 ? random() : byte + random() % 5 - 2);
    }
    const std::string path = folder.file(file);
    try {
      weft::load_onnx(path);
    } catch (const weft::Error& error) {
      CHECK(std::string(error.what()).starts_with("weft::load_onnx: " + path));
      ++refused;
    }
  }
  CHECK(refused > rounds / 2);
  CHECK(refused < rounds);
}

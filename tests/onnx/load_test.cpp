#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <string>
#include <vector>

#include "onnx/messages.hpp"
#include "weft/graph/executor.hpp"

namespace {

using namespace weft::test::onnx;
using weft::dyn;
using weft::Reals;
using weft::test::bytes_of;
using weft::test::Folder;

/// float32 0, 1, 2 and so on.
weft::AnyTensor counted(const weft::Dims& shape) {
  weft::AnyTensor x(weft::detail::uninitialized_elements(weft::DType::float32, shape));
  std::iota(x.data<float>(), x.data<float>() + x.size(), 0.0F);
  return x;
}

Reals result_of(const weft::Graph& graph, const weft::Dims& shape) {
  const weft::AnyTensor x = counted(shape);
  return weft::reals_of(weft::Executor(graph)({{graph.inputs()[0].name, x}})[0]);
}

const weft::AnyConstant& constant_output(const weft::Graph& graph) { return graph[graph.outputs()[0].value].value; }
std::string type_of_output(const weft::Graph& graph) { return to_string(graph.type_of(graph.outputs()[0])); }

Reals stored(Type type, const Bytes& data) {
  return weft::reals_of(constant_output(load(model(initializer("w", type, {2}, data) + output("w")))));
}

Bytes with_data_at(const std::string& location, const std::string& offset = "0") {
  return model(initializer("w", f32, {2}, external(location, offset)) + output("w"));
}

}  // namespace

TEST_CASE("weights may be raw bytes or typed fields, packed or not") {
  CHECK(stored(f32, raw(bytes_of({1.5F, -2.0F}))) == Reals{1.5, -2});
  CHECK(stored(f32, nested(4, bytes_of({1.5F, -2.0F}))) == Reals{1.5, -2});
  CHECK(stored(f32, varint(4 * 8 + 5) + bytes_of({1.5F}) + nested(4, bytes_of({-2.0F}))) == Reals{1.5, -2});
  CHECK(stored(f64, nested(10, bytes_of({0.1, 3.0}))) == Reals{0.1, 3});
  CHECK(stored(i8, packed(5, {-3, 100})) == Reals{-3, 100});
  CHECK(stored(i64, number(7, -1) + number(7, 1LL << 40)) == Reals{-1, 0x1p40});
  CHECK(stored(u32, packed(11, {4'000'000'000, 1})) == Reals{4e9, 1});
  CHECK(stored(f16, packed(5, {0x3C00, 0xC000})) == Reals{1, -2});
  CHECK(stored(boolean, packed(5, {256, 0})) == Reals{1, 0});
  CHECK(stored(boolean, raw({7, 0})) == Reals{1, 0});
}

TEST_CASE("aligned weights are shared with the file, and others are copied") {
  const Folder folder;
  const Bytes values = bytes_of({1.0F, 2.0F});
  for (const std::size_t offset : {4, 5}) {
    const std::string data = folder.file(Bytes(offset, 'x') + values, "data");
    const weft::Graph graph = weft::load_onnx(folder.file(with_data_at("data", std::to_string(offset))));
    std::filesystem::remove(data);
    CHECK(weft::reals_of(constant_output(graph)) == Reals{1, 2});
    // A mapping starts at a page, and a copy at a cache line.
    const auto address = reinterpret_cast<std::uintptr_t>(constant_output(graph).data<float>());
    CHECK(address % 64 == (offset == 4 ? 4 : 0));
  }
}

TEST_CASE("copying a large weight leaves the shared ones around it whole") {
  const Folder folder;
  constexpr weft::Index count = 100'000;
  folder.file(Bytes(4 * count + 10, '\1'), "data");
  const Bytes weights = initializer("all", u8, {4 * count + 10}, external("data")) +
                        initializer("copied", i32, {count}, external("data", "5"));
  const weft::Graph graph = weft::load_onnx(folder.file(model(weights + output("all") + output("copied"))));
  CHECK(weft::integers_of(graph[graph.outputs()[0].value].value) == weft::Integers(4 * count + 10, 1));
  CHECK(weft::integers_of(graph[graph.outputs()[1].value].value) == weft::Integers(count, 0x01010101));
}

TEST_CASE("external data must lie inside the model's folder") {
  namespace fs = std::filesystem;
  const Folder folder;
  const Bytes values = bytes_of({1.0F, 2.0F});
  for (const char* name : {"model/weights", "model2", "blobs", "snapshots/main"}) fs::create_directories(folder / name);
  for (const char* name : {"secret", "model2/secret", "model/weights/w", "blobs/data"}) folder.file(values, name);
  fs::create_symlink("../secret", folder / "model/link");
  fs::create_symlink("../model2", folder / "model/linked_folder");
  fs::create_symlink("weights/w", folder / "model/inner_link");
  const auto check = [&](const std::string& location, const std::string& cause, const std::string& offset = "0") {
    const std::string path = folder.file(with_data_at(location, offset), "model/m.onnx");
    weft::test::check_refused(path, cause, [&] { weft::load_onnx(path); });
  };
  for (const char* location :
       {"../secret", "weights/../../secret", "../model2/secret", "link", "linked_folder/secret"}) {
    check(location, "outside the model's folder");
  }
  check(folder / "secret", "outside the model's folder");
  check("", "no valid location");
  check(std::string("weights/w\0", 10), "no valid location");
  check("missing", "cannot open");
  check("weights", "not a regular file");
  check("weights/w", "run past the end", "4");
  check("weights/w", "run past the end", "18446744073709551615");
  check("weights/w", "not a number of bytes", "-4");
  for (const char* location : {"weights/w", "./weights/../weights/w", "inner_link"}) {
    CHECK(weft::reals_of(constant_output(weft::load_onnx(folder.file(with_data_at(location), "model/m.onnx")))) ==
          Reals{1, 2});
  }

  SUBCASE("or beside the file that the model links to, as in a Hugging Face cache") {
    const std::string path = folder / "snapshots/main/model.onnx";
    fs::create_symlink("../../blobs/model", path);
    fs::create_symlink("../../blobs/data", folder / "snapshots/main/model.onnx_data");
    fs::create_symlink("../../secret", folder / "snapshots/main/other");
    folder.file(with_data_at("model.onnx_data"), "blobs/model");
    CHECK(weft::reals_of(constant_output(weft::load_onnx(path))) == Reals{1, 2});
    folder.file(with_data_at("other"), "blobs/model");
    weft::test::check_refused(path, "outside the model's folder", [&] { weft::load_onnx(path); });
  }
}

TEST_CASE("tensors may share external bytes, but not multiply them") {
  const Folder folder;
  folder.file(Bytes(40'001, '\0'), "data");
  Bytes same, shifted;
  for (int place = 0; place < 50; ++place) {
    same += initializer(std::to_string(place), f32, {5000}, external("data", "1"));
    shifted += initializer(std::to_string(place), f32, {5000}, external("data", std::to_string(4 * place + 1)));
  }
  CHECK(constant_output(weft::load_onnx(folder.file(model(same + output("7"))))).size() == 5000);
  const std::string path = folder.file(model(shifted + output("7")));
  weft::test::check_refused(path, "claim more bytes than the files have", [&] { weft::load_onnx(path); });
}

TEST_CASE("odd names, initializers among the inputs, empty optional inputs and unsorted nodes") {
  const std::string x = "input:0/größe", y = "/model/输出";
  const weft::Graph graph =
      load(model(node("Clip", {"sum", "", "top"}, {y}) + node("Add", {x, "top"}, {"sum"}, domain("ai.onnx")) +
                 initializer("top", f32, {}, raw(bytes_of({-0.5F}))) + input("top", {}) + input(x, {dyn}) + output(y) +
                 output(x)));
  REQUIRE(graph.inputs().size() == 1);
  CHECK(graph.inputs()[0].name == x);
  CHECK(graph.outputs()[0].name == y);
  CHECK(graph.outputs()[1].value == graph.inputs()[0].value);
  CHECK(result_of(graph, {2}) == Reals{-0.5, -0.5});
}

TEST_CASE("a chain that computes a shape keeps its static extents and serves every input shape") {
  const Bytes chain =
      input("x", {dyn, dyn, 6}) + initializer("zero", i64, {}, number(7, 0)) + list("first", {0}) + list("one", {1}) +
      list("two", {2}) + node("Shape", {"x"}, {"shape"}) + node("Gather", {"shape", "zero"}, {"batch"}) +
      node("Unsqueeze", {"batch", "first"}, {"batches"}) + node("Slice", {"shape", "one", "two"}, {"length"}) +
      node("Gather", {"shape", "two"}, {"width"}) + node("Div", {"width", "two"}, {"half"}) +
      node("Concat", {"batches", "length", "two", "half"}, {"wanted"}, integer("axis", 0)) +
      node("Reshape", {"x", "wanted"}, {"heads"}) + node("ReduceSum", {"heads", "two"}, {"y"}) + output("y");
  const weft::Graph graph = load(model(chain));
  CHECK(type_of_output(graph) == "float32[?, ?, 1, 3]");
  const weft::Executor run(graph);
  for (const weft::Index batch : {1, 3, 0, 1}) {
    const weft::AnyTensor x = counted({batch, batch + 1, 6});
    const weft::AnyConstant y = run({{"x", x}})["y"];
    CHECK(y.shape() == weft::Dims{batch, batch + 1, 1, 3});
    Reals expected;
    for (weft::Index place = 0; place < y.size(); ++place)
      expected.push_back(static_cast<double>(place - place % 3) * 4 + static_cast<double>(place % 3) * 2 + 3);
    CHECK(weft::reals_of(y) == expected);
  }
}

TEST_CASE("shapes that are static leave no nodes behind") {
  const weft::Graph graph = load(model(input("x", {2, 3}) + node("Size", {"x"}, {"size"}) + list("axes", {0}) +
                                       node("Unsqueeze", {"size", "axes"}, {"shape"}) +
                                       node("Reshape", {"x", "shape"}, {"y"}) + output("y")));
  REQUIRE(graph.size() == 2);
  CHECK(graph[1].is("reshape"));
  CHECK(type_of_output(graph) == "float32[6]");
}

TEST_CASE("an If is inlined if its condition follows from static extents") {
  const Bytes doubled = node("Add", {"later", "later"}, {"r"}) + output("r");
  const auto with_width = [&](weft::Index width) {
    return model(input("x", {dyn, width}) + list("one", {1}) + node("Shape", {"x"}, {"shape"}) +
                 node("Gather", {"shape", "one"}, {"width"}) + node("Equal", {"width", "one"}, {"is_one"}) +
                 node("If", {"is_one"}, {"y"}, branches(doubled, output("later"))) + node("Neg", {"x"}, {"later"}) +
                 output("y"));
  };
  CHECK(result_of(load(with_width(1)), {2, 1}) == Reals{0, -2});
  CHECK(result_of(load(with_width(2)), {1, 2}) == Reals{0, -1});
  check_refused(with_width(dyn), "If with a condition that is known only at run time");
}

TEST_CASE("functions are inlined with their own names, attributes, defaults and optional inputs") {
  const Bytes slope = attribute("alpha", 1, nested(21, "slope"));
  const Bytes functions =
      function("Leak", {"x", "low"}, {"y"},
               real("slope", 0.5, 11) + node("Neg", {"x"}, {"t"}, {}, 7) + node("LeakyRelu", {"t"}, {"u"}, slope, 7) +
                   node("Clip", {"u", "low"}, {"y"}, {}, 7)) +
      function("Outer", {"t"}, {"x"},
               nested(6, "amount") +
                   node("Leak", {"t"}, {"x"}, domain("local") + attribute("slope", 1, nested(21, "amount")), 7));
  const auto calling = [&](const std::string& name, const Names& inputs, const Bytes& attributes) {
    return model(input("x", {3}) + initializer("floor", f32, {}, raw(bytes_of({-0.75F}))) +
                 node(name, inputs, {"t"}, domain("local") + attributes) + output("t")) +
           functions;
  };
  CHECK(result_of(load(calling("Leak", {"x", "floor"}, {})), {3}) == Reals{0, -0.5, -0.75});
  CHECK(result_of(load(calling("Outer", {"x"}, real("amount", 2))), {3}) == Reals{0, -2, -4});
  CHECK(result_of(load(calling("Outer", {"x"}, {})), {3}) == Reals{0, -0.5, -1});
  check_refused(calling("Outer", {"x"}, real("slope", 2)), "its function has no attribute 'slope'");
  check_refused(calling("Outer", {"x"}, real("amount", 2) + real("amount", 3)), "given twice");
}

TEST_CASE("values that are wrong only at run time are errors then") {
  const weft::Graph scatter = load(model(input("x", {dyn, 2}) + initializer("at", i64, {1, 2}, packed(7, {2, 0})) +
                                         initializer("new", f32, {1}, raw(bytes_of({9.0F}))) +
                                         node("ScatterND", {"x", "at", "new"}, {"y"}) + output("y")));
  CHECK_THROWS_WITH(result_of(scatter, {2, 2}), doctest::Contains("index 2 is out of range"));
  const weft::Graph split =
      load(model(input("x", {dyn}) + list("sizes", {1, 2}) + node("Split", {"x", "sizes"}, {"a", "b"}) + output("b")));
  CHECK(result_of(split, {3}) == Reals{1, 2});
  CHECK_THROWS_AS(result_of(split, {4}), weft::Error);
}

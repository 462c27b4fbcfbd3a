#include "weft/graph/json.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "io/hardship.hpp"
#include "weft/graph/evaluate.hpp"
#include "weft/graph/operation.hpp"

namespace {

namespace fs = std::filesystem;
using namespace weft;
using namespace weft::test;

AnyConstant floats(const Dims& shape, const std::vector<float>& values) {
  return AnyConstant(detail::copied_elements(values.data(), DType::float32, shape));
}

/// y = relu(x w + bias), reshaped to a shape that is an input.
Graph layer(float bias = 0.5F) {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {dyn, 2}});
  const ValueId shape = graph.add_input("shape", {DType::int64, {1}});
  const ValueId product = graph.add("matmul", {x, graph.add_constant(floats({2, 2}, {1, -2, 3, -4}), "w")});
  const ValueId y = graph.add("relu", {graph.add("add", {product, graph.add_constant(floats({}, {bias}))})});
  graph.add_output(
      "y", graph.add({.op = "reshape", .inputs = {y, shape}, .late = {"shape"}, .result = {DType::float32, {dyn}}}));
  return graph;
}

std::vector<double> run_layer(const Graph& graph) {
  const Index four = 4;
  const AnyConstant inputs[] = {floats({2, 2}, {1, 1, -1, 0}),
                                AnyConstant(detail::copied_elements(&four, DType::int64, {1}))};
  return reals_of(evaluate(graph, inputs)[0]);
}

void check_same(const Graph& a, const Graph& b) {
  REQUIRE(a.size() == b.size());
  bool same = a.inputs() == b.inputs() && a.outputs() == b.outputs() && a.target == b.target;
  for (ValueId id = 0; same && id < a.size(); ++id) {
    const GraphNode& x = a[id];
    const GraphNode& y = b[id];
    same = x.op == y.op && x.inputs == y.inputs && x.attributes == y.attributes && x.late == y.late &&
           x.result == y.result && x.name == y.name && std::ranges::equal(x.value.bytes(), y.value.bytes());
    if (!same) FAIL_CHECK(describe(a, id));
  }
  CHECK(same);
}

void check_round_trip(const Graph& graph) {
  const Folder folder;
  save_json(folder / "model.json", graph);
  check_same(graph, load_json(folder / "model.json"));
}

std::string replaced(std::string text, const std::string& old, const std::string& with) {
  INFO(old);
  REQUIRE(text.find(old) != std::string::npos);
  return text.replace(text.find(old), old.size(), with);
}

std::string constants_in(const Folder& folder) {
  for (const auto& entry : fs::directory_iterator(folder / "")) {
    if (entry.path().extension() == ".safetensors") return entry.path().filename();
  }
  return {};
}

TEST_CASE("a graph saved in format version 1 still loads") {
  const Graph graph = load_json(fs::path(__FILE__).parent_path() / "samples/version_1.json");
  check_same(graph, layer());
  CHECK(run_layer(graph) == std::vector<double>{4.5, 0, 0, 2.5});
}

TEST_CASE("reals and integers survive bit for bit") {
  using Limits = std::numeric_limits<double>;
  Reals reals = {0.1,
                 -0.0,
                 1,
                 1e23,
                 Limits::max(),
                 Limits::denorm_min(),
                 Limits::infinity(),
                 -Limits::infinity(),
                 Limits::quiet_NaN(),
                 -Limits::quiet_NaN(),
                 std::bit_cast<double>(0x7FF8'0000'0000'0123)};
  std::mt19937_64 random(1);
  while (reals.size() < 2000) reals.push_back(std::bit_cast<double>(random()));
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float64, {3, 3}});
  for (const double alpha : reals) graph.add("elu", {x}, {{"alpha", alpha}});
  graph.add("slice", {x},
            {{"starts", Integers{std::numeric_limits<Index>::min()}},
             {"stops", Integers{std::numeric_limits<Index>::max()}}});
  graph.add("attention", {x, x, x}, {{"scale", Reals{2}}, {"causal", true}});
  graph.add("attention", {x, x, x});
  check_round_trip(graph);
}

TEST_CASE("every elementwise operator keeps its identity, although some share a code") {
  Graph graph;
  const ValueId real = graph.add_input("real", {DType::float32, {2}});
  const ValueId whole = graph.add_input("whole", {DType::int32, {2}});
  const ValueId truth = graph.add_input("truth", {DType::boolean, {2}});
  for (const detail::Operation* operation : detail::all_operations()) {
    CHECK(!operation->code.empty());
    for (const ValueId operand : {real, whole, truth}) {
      try {
        graph.add(operation->name, std::vector<ValueId>(operation->least_operands, operand));
      } catch (const Error&) {  // it takes other operands
      }
    }
  }
  CHECK(graph.size() > 150);
  check_round_trip(graph);
}

TEST_CASE("ports, the target, unsigned operands and names of any bytes survive") {
  Graph graph;
  const std::string odd("\"\\\n\0\xFF../\xC3\xA9", 10);
  const ValueId first = graph.add_constant(floats({0, 2}, {}), "caf\xC3\xA9");
  const ValueId x = graph.add_input(odd, {DType::int8, {}}, true);
  const ValueId less =
      graph.add({.op = "less", .inputs = {x, x}, .attributes = {{"unsigned", Integers{0, 1}}}, .name = odd});
  for (int type = 0; type < static_cast<int>(DType::invalid); ++type) graph.add_scalar(static_cast<DType>(type), 1);
  graph.add_output("", less);
  graph.add_output(odd, x, true);
  graph.add_output("empty", first);
  graph.target = {{"level", "8k"}, {"extensions", ""}};
  check_round_trip(graph);
  check_round_trip(Graph());
}

TEST_CASE("tied weights are stored once, and stay tied") {
  const Folder folder;
  Graph graph;
  const AnyConstant weights = floats({1000}, std::vector<float>(1000, 1));
  graph.add_constant(weights);
  graph.add_constant(weights);
  save_json(folder / "model.json", graph);
  CHECK(fs::file_size(folder / constants_in(folder)) < 5000);
  const Graph loaded = load_json(folder / "model.json");
  CHECK(loaded[0].value.bytes().data() == loaded[1].value.bytes().data());
}

TEST_CASE("a long chain loads with its nodes in any order") {
  const Folder folder;
  constexpr int length = 100'000;
  std::string text = R"({"format":"weft","version":1,"inputs":[{"name":"x","node":)" + std::to_string(length) +
                     R"(}],"outputs":[{"name":"y","node":0}],"nodes":[)";
  for (int id = 0; id < length; ++id) {
    text += R"({"code":"ml::Abs","function":"abs","type":"int32","shape":[],"id":)" + std::to_string(id) +
            R"(,"inputs":[)" + std::to_string(id + 1) + "]},";
  }
  text += R"({"code":"ml::Input","type":"int32","shape":[],"id":)" + std::to_string(length) + "}]}";
  const Graph graph = load_json(folder.file(text));
  REQUIRE(graph.size() == length + 1);
  CHECK(graph[length].inputs == std::vector<ValueId>{length - 1});
  CHECK(graph.outputs()[0].value == length);
}

TEST_CASE("inputs keep the order of their list, and an editor's habits do no harm") {
  const Folder folder;
  save_json(folder / "model.json", layer());
  std::string text = "\xEF\xBB\xBF";
  std::istringstream lines(contents_of(folder / "model.json"));
  for (std::string line; std::getline(lines, line);) text += line + "\r\n";
  check_same(load_json(folder.file(text, "edited.json")), layer());

  text = replaced(replaced(text, R"("shape", "node": 1)", R"("x", "node":0)"), R"("x", "node": 0)",
                  R"("shape", "node":1)");
  const Graph swapped = load_json(folder.file(text, "edited.json"));
  CHECK(swapped.inputs()[0].name == "shape");
  CHECK(swapped.type_of(swapped.inputs()[0]).type == DType::int64);
}

TEST_CASE("a faulty file is refused with its cause") {
  const Folder folder;
  save_json(folder / "model.json", layer());
  const std::string good = contents_of(folder / "model.json");
  const std::string constants = constants_in(folder);
  const std::string faults[][3] = {
      {R"("version": 1)", R"("future": 0, "version": 2)", "unknown format version 2"},
      {R"("version": 1)", R"("version": "1")", R"(field "version" must be an integer)"},
      {R"("version": 1)", R"("version": 1, "version": 1)", R"("version" twice)"},
      {R"("version": 1)", R"("version": 1, "extra": 1)", R"(unknown field "extra")"},
      {R"("version": 1)", R"("version": )" + std::string(100'000, '['), "nests deeper than 16"},
      {R"("format": "weft",)", "", "not a weft graph"},
      {"ml::ReLU", "ml::Rectify", R"(node 6: unknown code "ml::Rectify")"},
      {R"("function": "relu")", R"("function": "abs")", R"(ml::ReLU has no function "abs")"},
      {R"("function": "relu")", R"("function": "relu", "colour": 1)", R"(node 6: unknown field "colour")"},
      {R"("inputs": [5], )", "", R"(node 6: field "inputs" is missing)"},
      {R"("inputs": [5])", R"("inputs": [9])", "node 6: dangling input: there is no node 9"},
      {R"("inputs": [5])", R"("inputs": [6])", "node 6: a cycle"},
      {R"("inputs": [3,4])", R"("inputs": [3,7])", "a cycle"},
      {R"("inputs": [5])", R"("inputs": [5,5])", "node 6: relu: cannot take 2 operands"},
      {R"("inputs": [5])", R"("inputs": [0.5])", "must be an integer"},
      {R"("id": 6)", R"("id": 5)", "two nodes have the id 5"},
      {R"("copy_zeros":false)", "", R"(field "copy_zeros" is missing in "attributes")"},
      {R"("copy_zeros":false)", R"("copy_zeros":0)", R"("copy_zeros" must be true or false, not 0)"},
      {R"("copy_zeros":false)", R"("copy_zeros":false,"order":[])", R"(unknown field "order" in "attributes")"},
      {R"("node": 7)", R"("node": 8)", R"(output "y": dangling input: there is no node 8)"},
      {R"("node": 1)", R"("node": 2)", "needs an ml::Input node of its own"},
      {R"("name": "shape")", R"("name": "x")", "two inputs are named 'x'"},
      {"int64", "int128", R"(unknown type "int128")"},
      {"[null,2]", "[-1,2]", "extents from 0"},
      {"[null,2]", "[1,1,1,1,1,1,1,1,1]", "rank is over the limit"},
      {"[null,2]", "[4611686018427387904,2]", "too large"},
      {"[2,2]", "[4]", R"(it is float32[4], but tensor "0" is float32[2, 2])"},
      {R"("tensor": "0")", R"("tensor": "w")", R"(no tensor "w")"},
      {constants, "../" + constants, "plain name"},
      {constants, folder / constants, "plain name"},
      {constants, "other.safetensors", "is missing"},
      {R"("id": ")", R"("id": "0)", "was not saved with this graph"},
      {"\n}", "", "not valid JSON"},
  };
  for (const auto& [old, with, cause] : faults) {
    const std::string path = folder.file(replaced(good, old, with), "faulty.json");
    check_refused(path, cause, [&] { load_json(path); });
  }

  const std::string large = folder.file(good, "large.json");
  fs::resize_file(large, (256U << 20U) + 1);
  check_refused(large, "the limit is 268435456", [&] { load_json(large); });

  const Folder elsewhere;
  const std::string copy = elsewhere.file(good, "model.json");
  fs::create_symlink(folder / constants, elsewhere / constants);
  check_refused(copy, "leads out of the JSON's folder", [&] { load_json(copy); });
}

TEST_CASE("a file past the limits is refused before it is parsed") {
  const auto load = [](const std::string& path) { load_json(path); };
  check_refused_cheaply(R"({"nodes": [)" + repeated("{},", 10'000'000), "more than 2000000 items", load);
  check_refused_cheaply("[" + repeated("[" + repeated("{},", 1'000'000) + "{}],", 10) + repeated("[", 1'000'000),
                        "nests deeper than 16", load);
}

TEST_CASE("saving again replaces weft's own two files and no others") {
  const Folder folder;
  const std::string path = folder / "model.json";
  save_json(path, layer(1));
  const std::string first = constants_in(folder);
  const Graph mapped = load_json(path);
  const std::string own_files[] = {folder.file("weights", "model.safetensors"),
                                   folder.file("weights", "model.0123456789abcdef.safetensors")};
  fs::permissions(path, fs::perms{0600});

  save_json(path, mapped);
  CHECK(folder.file_count() == 4);
  save_json(path, layer(2));
  CHECK(folder.file_count() == 4);
  CHECK(!fs::exists(folder / first));
  check_same(mapped, layer(1));
  check_same(load_json(path), layer(2));
  for (const std::string& own : own_files) CHECK(contents_of(own) == "weights");

  SUBCASE("private constants stay private") {
    save_json(path, layer(1));
    CHECK(fs::status(folder / first).permissions() == fs::perms{0600});
  }
  SUBCASE("a copy of the JSON keeps its constants") {
    fs::copy_file(path, folder / "backup");
    save_json(path, layer(3));
    check_same(load_json(folder / "backup"), layer(2));
  }
  SUBCASE("a file that has the name of the new constants stays") {
    const std::string taken = folder.file("weights", first);
    save_json(path, layer(1));
    CHECK(contents_of(taken) == "weights");
    check_same(load_json(path), layer(1));
  }
  SUBCASE("a link to the JSON is followed") {
    const Folder elsewhere;
    fs::create_symlink(path, elsewhere / "link.json");
    save_json(elsewhere / "link.json", layer(3));
    CHECK(elsewhere.file_count() == 1);
    CHECK(folder.file_count() == 4);
    check_same(load_json(elsewhere / "link.json"), layer(3));
  }
}

TEST_CASE("a save that fails or is killed at any byte leaves the earlier pair") {
  const Folder folder;
  const std::string path = folder / "model.json";
  save_json(path, layer(1));
  const Graph next = layer(2);
  check_interrupted_saves(folder, fs::file_size(path), [&] { save_json(path, next); });
  check_same(load_json(path), layer(1));
  save_json(path, next);
  check_same(load_json(path), next);
}

}  // namespace

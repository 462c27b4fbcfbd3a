#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <random>
#include <string>
#include <vector>

#include "weft/graph/evaluate.hpp"
#include "weft/graph/operation.hpp"

namespace {

using doctest::Contains;
using weft::AnyConstant;
using weft::Attributes;
using weft::Dims;
using weft::DType;
using weft::dyn;
using weft::Graph;
using weft::Index;
using weft::Integers;
using weft::Reals;
using weft::ValueId;
using weft::ValueType;

ValueType f32(const Dims& shape) { return {DType::float32, shape}; }
ValueType i64(const Dims& shape) { return {DType::int64, shape}; }
ValueType flags(const Dims& shape) { return {DType::boolean, shape}; }

Graph graph_of(std::string_view op, const std::vector<ValueType>& operands, const Attributes& attributes) {
  Graph graph;
  std::vector<ValueId> inputs;
  inputs.reserve(operands.size());
  for (const ValueType& operand : operands) inputs.push_back(graph.add_input(std::to_string(inputs.size()), operand));
  graph.add_output("", graph.add(op, inputs, attributes));
  return graph;
}

/// The result's type, or the error.
std::string inferred(std::string_view op, const std::vector<ValueType>& operands, const Attributes& attributes = {}) {
  try {
    const Graph graph = graph_of(op, operands, attributes);
    return to_string(graph.type_of(graph.outputs()[0]));
  } catch (const weft::Error& error) {
    return error.what();
  }
}

AnyConstant constant_of(DType type, const Dims& shape, const Integers& values) {
  const AnyConstant wide(weft::detail::copied_elements(values.data(), DType::int64, shape));
  return weft::evaluate(graph_of("cast", {i64(shape)}, {{"to", type}}), {&wide, 1})[0];
}

AnyConstant computed(std::string_view op, const std::vector<AnyConstant>& operands, const Attributes& attributes = {}) {
  std::vector<ValueType> types;
  types.reserve(operands.size());
  for (const AnyConstant& operand : operands) types.push_back({operand.dtype(), operand.shape()});
  return weft::evaluate(graph_of(op, types, attributes), operands)[0];
}

/// A node that is valid, for each operator that is not elementwise.
struct Example {
  const char* op;
  std::vector<Dims> shapes;
  Attributes attributes = {};
  std::size_t first_index = 9;  ///< the operands from here on are indices
};

std::vector<Example> examples() {
  const Dims image = {2, 4, 5, 6};
  const Attributes window = {{"window", Integers{2}}, {"padding", Integers{1}}};
  std::vector<Example> list = {
      {"permute", {{2, 3}}, {{"order", Integers{1, 0}}}},
      {"reshape", {{2, 3, 4}}, {{"shape", Integers{0, -1}}, {"copy_zeros", true}}},
      {"broadcast", {{2, 1}}, {{"shape", Integers{3, 1, 4}}, {"two_way", true}}},
      {"fill", {{}}, {{"shape", Integers{2, 3}}}},
      {"slice",
       {{4, 5}},
       {{"starts", Integers{-1}}, {"stops", Integers{0}}, {"steps", Integers{-2}}, {"axes", Integers{1}}}},
      {"squeeze", {{2, 1}}, {{"axes", Integers{-1}}}},
      {"unsqueeze", {{2, 3}}, {{"axes", Integers{-1, 0}}}},
      {"shape_of", {{2, 3}}},
      {"arange", {}, {{"stop", 4.0}}},
      {"concat", {{2, 3}, {2, 1}}, {{"axis", 1}}},
      {"pad", {{2, 3}, {}}, {{"pads", Integers{1, -1, 0, 2}}}},
      {"tile", {{2, 3}}, {{"repeats", Integers{2, 1, 2}}}},
      {"gather", {{3, 4, 5}, {2, 1}, {3}}, {{"axes", Integers{0, 2}}}, 1},
      {"take_along_axis", {{3, 4}, {3, 2}}, {{"axis", 1}}, 1},
      {"embedding", {{3, 4}, {5}}, {}, 1},
      {"embedding_renorm", {{3, 4}, {5}}, {{"max_norm", 1.0}}, 1},
      {"topk_indices", {{3, 4}}, {{"k", 2}}},
      {"layer_norm", {{3, 4}, {4}}, {{"has_beta", true}}},
      {"rms_norm", {{2, 3, 4}, {3, 4}}, {{"rank", 2}}},
      {"group_norm", {image, {4}, {4}}, {{"groups", 2}, {"has_gamma", true}, {"has_beta", true}}},
      {"batch_norm", {image, {4}, {4}, {4}, {4}}},
      {"matmul", {{2, 3, 4}, {4, 5}}},
      {"attention", {{2, 3, 4}, {2, 5, 4}, {2, 5, 6}, {3, 5}}},
      {"conv", {image, {6, 2, 3, 2}, {6}}, {{"groups", 2}, {"stride", Integers{2, 1}}}},
      {"conv_transpose", {image, {4, 3, 2, 2}, {6}}, {{"groups", 2}, {"stride", Integers{2}}}},
      {"adaptive_avg_pool", {image}, {{"size", Integers{2}}}},
      {"upsample_bilinear", {image}, {{"scale", Reals{1.5}}}},
      {"upsample_nearest", {image}, {{"size", Integers{3, 7}}, {"channels_last", true}}}};
  for (const char* op : {"max_pool", "sum_pool", "avg_pool"}) list.push_back({op, {image}, window});
  for (const char* op : {"copy", "tril", "triu", "argmax", "argmin", "cumsum", "softmax", "log_softmax"}) {
    list.push_back({op, {{3, 4}}});
  }
  for (const char* op : {"sum", "prod", "mean", "max", "min", "any", "all", "logsumexp", "var", "stddev"}) {
    list.push_back({op, {{2, 3, 4}}, {{"axes", Integers{0, -1}}}});
  }
  for (const weft::detail::Operation* operation : weft::detail::all_operations()) {
    const bool promotes = operation->operand_type != nullptr && operation->name.find("quantize") == std::string::npos;
    if (operation->role != weft::detail::Role::elementwise || !promotes) continue;
    list.push_back({operation->name.data(), std::vector<Dims>(operation->least_operands, {2, 35})});
  }
  return list;
}

std::vector<ValueType> types_of(const Example& example, DType type) {
  std::vector<ValueType> types;
  for (const Dims& shape : example.shapes) {
    const bool is_mask = types.empty() && example.op == std::string_view("where");
    types.push_back({types.size() >= example.first_index ? DType::uint8 : (is_mask ? DType::boolean : type), shape});
  }
  return types;
}

std::vector<AnyConstant> small_numbers(const std::vector<ValueType>& types) {
  std::vector<AnyConstant> operands;
  for (const ValueType& type : types) {
    Integers values(static_cast<std::size_t>(type.shape.product()));
    for (std::size_t at = 0; at < values.size(); ++at)
      values[at] = static_cast<Index>((at + at / 4 + operands.size()) % 3);
    operands.push_back(constant_of(type.type, type.shape, values));
  }
  return operands;
}

bool is_error(const std::string& text) { return text.starts_with("weft::"); }

}  // namespace

TEST_CASE("every operator is in the manual, with its attributes and its code") {
  std::ifstream file(std::filesystem::path(__FILE__).parent_path() / "../../docs/graph-operators.md");
  std::vector<std::string> rows;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("| `")) rows.push_back(line);
  }
  for (const weft::detail::Operation* operation : weft::detail::all_operations()) {
    const std::string name(operation->name);
    CAPTURE(name);
    CHECK(weft::detail::find_operation(name) == operation);
    const auto row = std::find_if(rows.begin(), rows.end(), [&](const std::string& line) {
      return line.find("`" + name + "`") < line.find('|', 1);
    });
    REQUIRE(row != rows.end());
    CHECK(Contains(std::string(operation->code).c_str()).checkWith(row->c_str()));
    for (const auto& entry : operation->defaults == nullptr ? Attributes{} : operation->defaults()) {
      CHECK_MESSAGE(row->find("`" + entry.first) != std::string::npos, entry.first);
    }
  }
  CHECK(weft::detail::find_operation("const") == nullptr);
}

TEST_CASE("inference keeps all that can be known") {
  const ValueType images = f32({dyn, 3, 224, 224});
  const Attributes halving = {{"stride", Integers{2}}, {"padding", Integers{3}}};
  CHECK(inferred("conv", {images, f32({64, 3, 7, 7})}, halving) == "float32[?, 64, 112, 112]");
  CHECK(inferred("conv", {f32({1, dyn, dyn, 8}), f32({64, 3, 7, 7})}, halving) == "float32[1, 64, ?, 4]");
  CHECK(inferred("conv", {images, f32({dyn, 3, dyn, 7})}, halving) == "float32[?, ?, ?, 112]");
  CHECK(inferred("conv_transpose", {f32({dyn, 4, dyn, 5}), f32({4, 3, 2, 2})}) == "float32[?, 3, ?, 6]");
  CHECK(inferred("adaptive_avg_pool", {f32({dyn, 4, dyn})}, {{"size", Integers{2}}}) == "float32[?, 4, 2]");
  CHECK(inferred("upsample_nearest", {f32({1, 4, dyn, 5})}, {{"scale", Reals{2}}}) == "float32[1, 4, ?, 10]");
  CHECK(inferred("add", {f32({dyn, dyn, 1}), i64({1, 3, dyn})}) == "float32[?, 3, ?]");
  CHECK(inferred("matmul", {f32({dyn, dyn}), f32({3, 5})}) == "float32[?, 5]");
  CHECK(inferred("reshape", {images}, {{"shape", Integers{0, 3, -1}}, {"copy_zeros", true}}) == "float32[?, 3, 50176]");
  CHECK(inferred("reshape", {images}, {{"shape", Integers{-1, 224}}}) == "float32[?, 224]");
  CHECK(inferred("concat", {f32({dyn, 2}), f32({5, dyn})}, {{"axis", 1}}) == "float32[5, ?]");
  CHECK(inferred("pad", {f32({dyn, 2}), f32({})}, {{"pads", Integers{1, 1, 1, 1}}}) == "float32[?, 4]");
  CHECK(inferred("tile", {f32({dyn, dyn, 2})}, {{"repeats", Integers{0, 2, 2}}}) == "float32[0, ?, 4]");
  CHECK(inferred("topk_indices", {f32({dyn, dyn})}, {{"k", 5}}) == "int64[?, 5]");
}

TEST_CASE("an unknown extent never contradicts the known one") {
  for (const Example& example : examples()) {
    INFO(std::string(example.op));
    const std::vector<ValueType> known = types_of(example, DType::float32);
    if (is_error(inferred(example.op, known, example.attributes))) continue;
    const Dims shape = graph_of(example.op, known, example.attributes).nodes().back().result.shape;
    for (std::size_t operand = 0; operand < known.size(); ++operand) {
      for (std::size_t axis = 0; axis < known[operand].rank(); ++axis) {
        std::vector<ValueType> types = known;
        types[operand].shape[axis] = dyn;
        CHECK(weft::detail::may_equal(graph_of(example.op, types, example.attributes).nodes().back().result.shape,
                                      shape));
      }
    }
  }
}

TEST_CASE("bad nodes are refused, with the cause") {
  const auto refused = [](const std::string& message, const char* cause) {
    CHECK_MESSAGE((is_error(message) && message.find(cause) != std::string::npos), message);
  };
  const ValueType matrix = f32({3, 4});
  const ValueType image = f32({1, 4, 5, 5});
  refused(inferred("cosine", {matrix}), "no operator 'cosine'");
  refused(inferred("add", {matrix, f32({3})}), "do not broadcast");
  refused(inferred("subtract", {flags({2}), flags({2})}), "needs numbers");
  refused(inferred("left_shift", {matrix, matrix}), "needs integers");
  refused(inferred("gelu", {i64({2})}), "needs floating");
  refused(inferred("nextafter", {{DType::float16, {}}, {DType::float16, {}}}), "float32 or float64");
  refused(inferred("where", {matrix, matrix, matrix}), "mask must be bool");
  refused(inferred("assume", {matrix}, {{"sign", "big"}}), "must be one of");
  refused(inferred("permute", {matrix}, {{"order", Integers{0, 0}}}), "repeated");
  refused(inferred("reshape", {f32({dyn})}, {{"shape", Integers{-1, -1}}}), "cannot reshape");
  refused(inferred("reshape", {matrix}, {{"shape", Integers(9, 1)}}), "at most 8");
  refused(inferred("broadcast", {matrix}, {{"shape", Integers{-1, 4}}}), "negative");
  refused(inferred("slice", {matrix}, {{"starts", Integers{0}}}), "differ in length");
  refused(inferred("squeeze", {matrix}, {{"axes", Integers{0}}}), "extent 1");
  refused(inferred("concat", {matrix, f32({3})}), "rank 2");
  refused(inferred("pad", {matrix, f32({})}, {{"pads", Integers{1, 1}}}), "two pads for each");
  refused(inferred("gather", {matrix, i64({}), i64({})}, {{"axes", Integers{1, 0}}}), "strictly ascend");
  refused(inferred("embedding", {matrix, matrix}), "must be integers");
  refused(inferred("max", {f32({0})}, {{"axes", Integers{0}}}), "no elements");
  refused(inferred("mean", {i64({2})}), "needs floating");
  refused(inferred("layer_norm", {matrix, f32({4})}), "has_gamma");
  refused(inferred("layer_norm", {matrix}, {{"rank", 3}}), "last axes");
  refused(inferred("matmul", {matrix, i64({4})}), "differ in type");
  refused(inferred("conv", {image, matrix}), "rank 4");
  refused(inferred("conv", {image, f32({2, 3, 1, 1})}), "channels in each group");
  refused(inferred("max_pool", {image}), "give a window");
  refused(inferred("arange", {}, {{"step", 0.0}}), "must not be 0");
}

TEST_CASE("every type that a rule accepts runs, and agrees with double on small whole numbers") {
  for (const Example& example : examples()) {
    int accepted = 0;
    for (int number = 0; number < static_cast<int>(DType::invalid); ++number) {
      const auto type = static_cast<DType>(number);
      INFO(std::string(example.op), " ", to_string(type));
      const std::vector<ValueType> types = types_of(example, type);
      if (is_error(inferred(example.op, types, example.attributes))) continue;
      ++accepted;
      const AnyConstant result = computed(example.op, small_numbers(types), example.attributes);
      const std::vector<ValueType> wide = types_of(example, DType::float64);
      // Integers do not divide by zero as floats do.
      const bool divides = example.op == std::string_view("rem") || example.op == std::string_view("mod") ||
                           std::string_view(example.op).ends_with("_div");
      if (type == DType::boolean || divides || is_error(inferred(example.op, wide, example.attributes))) continue;
      const Reals expected = weft::reals_of(computed(example.op, small_numbers(wide), example.attributes));
      const Reals found = weft::reals_of(result);
      const double precision = weft::is_short_float(type) ? 0x1p-8 : 1e-5;
      const auto agree = [&](double value, double exact) {
        if (weft::is_unsigned(result.dtype()) && exact < 0) return true;
        if (weft::is_integer(result.dtype())) return value == std::trunc(exact);
        return value == exact || (std::isnan(value) && std::isnan(exact)) ||
               std::abs(value - exact) <= precision * (1 + std::abs(exact));
      };
      CHECK(std::equal(found.begin(), found.end(), expected.begin(), expected.end(), agree));
    }
    CHECK_MESSAGE(accepted > 0, std::string(example.op));
  }
}

TEST_CASE("a node with a random attribute or shape is refused, or runs") {
  std::mt19937 random(5);
  const Integers numbers = {0, 1, 1, 2, 2, 3, 4, -1, -2, 9, INT32_MAX, INT64_MAX, INT64_MIN};
  const auto number = [&] { return numbers[random() % numbers.size()]; };
  int ran = 0;
  for (const Example& original : examples()) {
    const auto defaults = weft::detail::operation_named(original.op).defaults;
    for (int round = 0; round < (defaults == nullptr ? 10 : 100); ++round) {
      Example example = original;
      for (const auto& [name, like] : defaults == nullptr ? Attributes{} : defaults()) {
        if (random() % 4 != 0) continue;
        Integers list(random() % 4);
        std::generate(list.begin(), list.end(), number);
        if (std::holds_alternative<bool>(like.value)) example.attributes.set(name, random() % 2 == 0);
        if (std::holds_alternative<Index>(like.value) || std::holds_alternative<double>(like.value))
          example.attributes.set(name, number());
        if (std::holds_alternative<Integers>(like.value)) example.attributes.set(name, list);
        if (std::holds_alternative<Reals>(like.value)) example.attributes.set(name, Reals(list.begin(), list.end()));
      }
      for (Dims& shape : example.shapes) {
        if (random() % 8 == 0) shape = Dims::filled(random() % 5, 2);
        if (random() % 4 == 0 && shape.size() > 0) shape[random() % shape.size()] = static_cast<Index>(random() % 4);
      }
      const std::vector<ValueType> types = types_of(example, DType::float32);
      if (is_error(inferred(example.op, types, example.attributes))) continue;
      const Dims shape = graph_of(example.op, types, example.attributes).nodes().back().result.shape;
      if (shape.product() > 10000) continue;
      INFO(std::string(example.op), " round ", round);
      try {
        const AnyConstant result = computed(example.op, small_numbers(types), example.attributes);
        CHECK(result.shape() == shape);
        ++ran;
      } catch (const weft::Error& error) {
        CHECK_MESSAGE(weft::detail::operation_named(example.op).may_fail, std::string(error.what()));
      }
    }
  }
  CHECK(ran > 1000);
}

TEST_CASE("narrow integers wrap as they do in their own type") {
  using Rule = std::function<Index(Index, Index, Index)>;
  const auto shifts = [](Index count, Index bits) { return count >= 0 && count < bits; };
  const std::pair<const char*, Rule> rules[] = {
      {"subtract", [](Index a, Index b, Index) { return a - b; }},
      {"multiply", [](Index a, Index b, Index) { return static_cast<Index>(static_cast<std::uint64_t>(a) * b); }},
      {"trunc_div", [](Index a, Index b, Index) { return b == 0 ? 0 : a / b; }},
      {"rem", [](Index a, Index b, Index) { return b == 0 ? 0 : a % b; }},
      {"maximum", [](Index a, Index b, Index) { return std::max(a, b); }},
      {"left_shift", [&](Index a, Index b, Index bits) { return shifts(b, bits) ? a << b : 0; }},
      {"right_shift", [&](Index a, Index b, Index bits) { return a >> (shifts(b, bits) ? b : 63); }}};
  const Integers edges = {0, 1, -1, 2, 7, 8, 15, 16, 31, 32, 33, 127, 128, 32767, 32768, INT32_MAX, INT32_MIN};
  for (const DType type : {DType::int8, DType::uint8, DType::int16, DType::uint16, DType::uint32}) {
    const auto bits = static_cast<Index>(8 * weft::size_of(type));
    const auto wrapped = [&](Index value) {
      return weft::is_unsigned(type) ? value & ((Index{1} << bits) - 1) : (value << (64 - bits)) >> (64 - bits);
    };
    for (const auto& rule : rules) {
      INFO(std::string(rule.first), " ", to_string(type));
      Integers expected;
      for (const Index a : edges) {
        for (const Index b : edges) expected.push_back(wrapped(rule.second(wrapped(a), wrapped(b), bits)));
      }
      const AnyConstant result =
          computed(rule.first, {constant_of(type, {edges.size(), 1}, edges), constant_of(type, {edges.size()}, edges)});
      CHECK(weft::integers_of(result) == expected);
    }
  }
  CHECK(weft::integers_of(computed("bitwise_not", {constant_of(DType::boolean, {2}, {0, 1})})) == Integers{1, 0});
}

TEST_CASE("no elements give the bound of their own type") {
  const Attributes empty_rows = {{"axes", Integers{1}}, {"allow_empty", true}};
  const auto over_nothing = [&](const char* op, DType type) {
    return weft::integers_of(computed(op, {constant_of(type, {1, 0}, {})}, empty_rows))[0];
  };
  CHECK(over_nothing("max", DType::int8) == -128);
  CHECK(over_nothing("min", DType::uint32) == UINT32_MAX);
  CHECK(computed("all", {constant_of(DType::boolean, {0}, {})}, {{"axes", Integers{0}}}).bytes()[0] == std::byte{1});
  const Attributes astride = {{"window", Integers{2}}, {"dilation", Integers{2}}, {"padding", Integers{1}}};
  CHECK(weft::integers_of(computed("max_pool", {constant_of(DType::int16, {1, 1, 1}, {5})}, astride))[0] == INT16_MIN);
}

TEST_CASE("a huge unsigned index does not count from the back") {
  const std::vector<AnyConstant> operands = {constant_of(DType::int8, {2}, {1, 2}),
                                             constant_of(DType::uint64, {1}, {-1})};
  CHECK_THROWS_WITH(computed("gather", operands, {{"axes", Integers{0}}}),
                    Contains("18446744073709551615 is out of range"));
}

TEST_CASE("a narrowed graph gets int32 positions, and checks what it narrows") {
  const AnyConstant values = constant_of(DType::int64, {3}, {-5, INT32_MAX, 7});
  const Attributes narrow = {{"type", DType::int32}};
  for (const auto& row : {std::pair{"argmax", 1}, {"argmin", 0}, {"topk_indices", 1}, {"shape_of", 3}}) {
    const int found = *computed(row.first, {values}, narrow).data<std::int32_t>();
    CHECK(found == row.second);
  }
  const Attributes to_int32 = {{"to", DType::int32}};
  CHECK(weft::integers_of(computed("checked_cast", {values}, to_int32)) == weft::integers_of(values));
  CHECK_THROWS_WITH(computed("checked_cast", {constant_of(DType::int64, {2}, {0, Index{1} << 31})}, to_int32),
                    Contains("2147483648 does not fit int32"));
  const auto to_float = [](double value) {
    return weft::reals_of(
        computed("checked_cast", {AnyConstant(weft::detail::copied_elements(&value, DType::float64, {}))}))[0];
  };
  CHECK(to_float(0.1) == double{0.1F});
  CHECK(std::isinf(to_float(-HUGE_VAL)));
  CHECK_THROWS_WITH(to_float(-1e39), Contains("does not fit float32"));
}

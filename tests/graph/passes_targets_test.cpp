#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "graph/pass_checks.hpp"
#include "io/files.hpp"
#include "weft/graph/json.hpp"

namespace {

using namespace pass_checks;

bool holds_type(const Graph& graph, DType type) {
  return std::any_of(graph.nodes().begin(), graph.nodes().end(),
                     [&](const auto& node) { return node.result.type == type; });
}

TEST_CASE("attach_target checks a target, which then survives saving") {
  Model model;
  model.output(model.add("relu", {model.input({2})}));
  const auto attach = [](const std::vector<passes::Option>& options) { return named({"attach_target"}, options); };
  model.check_refusal(attach({{"profiles", "pro_int"}, {"extensions", "bf16"}}), "bf16 needs the profile pro_fp");
  model.check_refusal(attach({{"extensions", "int64"}}), "int64 needs version 1.1");
  model.check_refusal(attach({{"level", "4k"}}), "unknown level");
  CHECK_FALSE(passes::target_of(model).has_value());

  const Graph graph = model.after(attach({{"version", "1.1.draft"}, {"level", "none"}, {"extensions", "int64,bf16"}}));
  const weft::Target target = {weft::TargetVersion::v1_1_draft, weft::TargetLevel::none, weft::Profile::both,
                               weft::Extension::bf16 | weft::Extension::int64};
  const weft::test::Folder folder;
  weft::save_json(folder / "model.json", graph);
  CHECK((passes::target_of(weft::load_json(folder / "model.json")) == target));
}

TEST_CASE("narrowing rewrites data movement by default") {
  for (const DType wide : {DType::int64, DType::float64}) {
    const std::string pass = wide == DType::int64 ? "narrow_i64" : "narrow_f64";
    CAPTURE(pass);
    Model model;
    const ValueId x = model.input({3}, wide);
    model.samples[0] = constant_of({1, -2, 3}, {3}, wide);
    const ValueId bytes = model.add_cast(model.input({3}, DType::uint8), wide);
    model.output(model.reshape(model.add("concat", {x, bytes, model.add_constant(model.samples[0])}), {3, 3}));
    CHECK(operators_of(model.after(named({pass}))) == "checked_cast cast concat reshape cast");
  }
}

TEST_CASE("narrowing keeps the boundaries unless it is asked to convert them") {
  for (const DType wide : {DType::int64, DType::float64}) {
    const std::string pass = wide == DType::int64 ? "narrow_i64" : "narrow_f64";
    const DType narrow = wide == DType::int64 ? DType::int32 : DType::float32;
    CAPTURE(pass);
    Model model;
    const ValueId x = model.input({3}, wide);
    model.samples[0] = constant_of({1, -2, 3}, {3}, wide);
    model.output(model.add({.op = "add", .inputs = {x, model.add_scalar(wide, 4)}, .name = "total"}));
    model.check_refusal(named({pass}), "node 2 (add \"total\")");

    Graph graph = model.after(named({pass}, {{"aggressive_rewrite", ""}}));
    CHECK(operators_of(graph) == "checked_cast add cast");
    CHECK(graph.type_of(result_of(graph).inputs[0]).type == narrow);
    const AnyConstant huge = constant_of({1, wide == DType::int64 ? 0x1p31 : 1e39, 3}, {3}, wide);
    CHECK_THROWS_AS(weft::evaluate(graph, {&huge, 1}), weft::Error);

    const Pass everywhere = named({pass}, {{"aggressive_rewrite", ""}, {"convert_function_boundaries", ""}});
    CHECK(everywhere(graph));
    CHECK_FALSE(everywhere(graph));
    CHECK_FALSE(holds_type(graph, wide));
    const AnyConstant input = constant_of({1, -2, 3}, {3}, narrow);
    CHECK(weft::reals_of(weft::evaluate(graph, {&input, 1})[0]) == weft::Reals{5, 2, 7});
  }
}

TEST_CASE("narrowing checks, saturates and rounds constants") {
  const auto narrowed = [](const char* pass, DType wide, const weft::Reals& values) {
    Model model;
    model.output(model.add_constant(constant_of(values, {values.size()}, wide)));
    model.check_refusal(named({pass}), "is out of the range");
    named({pass}, {{"aggressive_rewrite", ""}, {"convert_function_boundaries", ""}})(model);
    return weft::reals_of(result_of(model).value);
  };
  CHECK(narrowed("narrow_i64", DType::int64, {0x1p31, -0x1p40, 7}) == weft::Reals{INT32_MAX, INT32_MIN, 7});
  CHECK(narrowed("narrow_f64", DType::float64, {1e39, 1 + 0x1p-24, 1 + 0x3p-24}) ==
        weft::Reals{HUGE_VAL, 1, 1 + 0x1p-22});
}

TEST_CASE("narrowing takes argmax over a static axis, and casts that lose nothing") {
  const auto with = [](const char* op, const ValueType& x, const weft::Attributes& attributes) {
    Model model;
    model.output(model.add(op, {model.input(x.shape, x.type)}, attributes));
    return model;
  };
  Graph graph = with("argmax", {DType::float32, {dyn, 5}}, {{"axis", 1}}).after(named({"narrow_i64"}));
  CHECK(passes::narrow_i64(graph, {.convert_function_boundaries = true}));
  CHECK_FALSE(holds_type(graph, DType::int64));
  with("argmax", {DType::float32, {dyn, 5}}, {{"axis", 0}}).check_refusal(named({"narrow_i64"}), "(argmax)");
  with("cast", {DType::uint32, {2}}, {{"to", DType::int64}}).check_refusal(named({"narrow_i64"}), "(cast)");
  with("cast", {DType::int32, {2}}, {{"to", DType::float64}}).check_refusal(named({"narrow_f64"}), "(cast)");
  with("abs", {DType::uint64, {2}}, {})
      .check_refusal(named({"to_signless", "narrow_i64"}), "narrow before to_signless");
}

TEST_CASE("to_signless keeps what unsigned values mean") {
  Model model;
  const ValueId x = model.input({2}, DType::uint8);
  model.samples[0] = constant_of({200, 50}, {2}, DType::uint8);
  const ValueId real = model.add_cast(x, DType::float32);
  model.output(model.add("greater", {x, model.add_scalar(DType::uint8, 100)}));
  model.output(real);
  model.output(model.add_cast(model.add("add", {real, real}), DType::uint8));
  model.output(model.add("gather", {model.constant({256}), x}, {{"axes", Dims{0}}}));
  const std::vector<ValueId> inputs = {model.number(1), x};
  model.output(model.add({.op = "fill", .inputs = inputs, .late = {"shape"}, .result = {DType::float32, {dyn, dyn}}}));
  const Graph graph = model.after(passes::to_signless);
  CHECK_FALSE(holds_type(graph, DType::uint8));
  CHECK(graph.inputs()[0].is_unsigned);
  CHECK(graph.outputs()[2].is_unsigned);
  const std::vector<AnyConstant> results = weft::evaluate(graph, model.samples);
  CHECK(weft::integers_of(results[0]) == Integers{1, 0});
  CHECK(weft::reals_of(results[1]) == weft::Reals{200, 50});
  CHECK(weft::integers_of(results[2]) == Integers{255, 100});
}

std::string violations(Graph graph, const weft::Target& target = {}, const weft::ValidationOptions& options = {}) {
  passes::attach_target(graph, target);
  std::string text;
  for (const std::string& line : passes::validate(graph, options)) text.append(line).append("\n");
  return text;
}

Graph one_node(const char* op, const std::vector<ValueType>& operands, const weft::Attributes& attributes = {}) {
  Graph graph;
  std::vector<ValueId> inputs;
  inputs.reserve(operands.size());
  for (const ValueType& type : operands) inputs.push_back(graph.add_input(std::to_string(inputs.size()), type));
  graph.add_output("y", graph.add(op, inputs, attributes));
  return graph;
}

TEST_CASE("validate checks the limits of level 8k") {
  const ValueType image = {DType::float32, {1, 1, 2, 2}};
  const std::pair<Graph, const char*> cases[] = {
      {one_node("abs", {{DType::float32, Dims::filled(7, 1)}}), "node 1 (abs): level 8k allows at most 6 axes"},
      {one_node("abs", {{DType::float32, {dyn}}}), "static shapes"},
      {one_node("abs", {{DType::float32, {1 << 29}}}), "2^31 bytes"},
      {one_node("conv", {image, image}, {{"stride", Dims{8193}}}), "stride"},
      {one_node("conv", {image, image}, {{"padding", Dims{0, 0, 0, 8193}}}), "padding"},
      {one_node("max_pool", {{DType::float32, {1, 1, 9000}}}, {{"window", Dims{2}}, {"dilation", Dims{4097}}}),
       "window"},
      {one_node("upsample_nearest", {image}, {{"size", Dims{2, 514}}}), "resize scale"},
      {one_node("concat", std::vector<ValueType>(65, image)), "64 operands"}};
  for (const auto& limit : cases) {
    CHECK(violations(limit.first).c_str() == doctest::Contains(limit.second));
    CHECK(violations(limit.first, {.level = weft::TargetLevel::none}).empty());
  }
}

TEST_CASE("validate checks types, constants and strict alignment") {
  using doctest::Contains;
  const weft::ValidationOptions strict = {.strict_op_spec_alignment = true};
  const auto sum_of = [](DType type) { return one_node("add", {{type, {2}}, {type, {2}}}); };
  CHECK(violations(sum_of(DType::float64)).c_str() == Contains("double"));
  CHECK(violations(sum_of(DType::uint32)).c_str() == Contains("unsigned"));
  CHECK(violations(sum_of(DType::int8)).c_str() == Contains("no profile or extension lists"));
  CHECK(violations(sum_of(DType::int8), {}, {.allow_invalid_op_datatype_combinations = true}).empty());
  CHECK(violations(sum_of(DType::bfloat16)).empty());
  CHECK(violations(sum_of(DType::bfloat16), {}, strict).c_str() == Contains("bf16"));
  CHECK(violations(sum_of(DType::bfloat16), {.extensions = weft::Extension::bf16}, strict).empty());

  const Graph dequantized = one_node("dequantize", {{DType::uint8, {2}}, {DType::float32, {}}, {DType::uint8, {}}});
  const Graph padded = one_node("pad", {{DType::float32, {2}}, {DType::float32, {}}}, {{"pads", Dims{1, 1}}});
  for (const Graph& graph : {dequantized, padded}) {
    CHECK(violations(graph).c_str() == Contains("must be a constant"));
    CHECK(violations(graph, {.extensions = weft::Extension::dynamic}).empty());
  }
  CHECK(violations(dequantized, {}, strict).c_str() == Contains("unsigned"));

  Model model;
  model.output(model.add("add", {model.input({0, 2}), model.input({2})}));
  CHECK(model.is_left_by(named({"validate"})));
  model.check_refusal(named({"validate"}, {{"strict_op_spec_alignment", ""}}),
                      "need equal ranks\n  node 2 (add): no extent may be 0");
}

}  // namespace

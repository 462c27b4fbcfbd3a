#include "weft/quant/quantize.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "support/expect.hpp"
#include "support/random_graph.hpp"
#include "weft/graph/executor.hpp"
#include "weft/graph/json.hpp"
#include "weft/graph/passes.hpp"

namespace {

using namespace weft::quant;
using support::constant_of;
using support::random_constant;
using weft::AnyConstant;
using weft::DType;
using weft::dyn;
using weft::Graph;
using weft::Integers;
using weft::ValueId;

long count_of(const Graph& graph, std::string_view op) {
  return std::ranges::count(graph.nodes(), op, &weft::GraphNode::op);
}

AnyConstant run(const Graph& graph, const AnyConstant& x) { return weft::Executor(graph)({{"x", x}})[0]; }

double largest_difference(const AnyConstant& a, const AnyConstant& b) {
  const weft::Reals first = weft::reals_of(a);
  const weft::Reals second = weft::reals_of(b);
  double largest = 0;
  for (std::size_t at = 0; at < first.size(); ++at) {
    const double difference = std::abs(first[at] - second.at(at));
    largest = difference <= largest ? largest : difference;
  }
  return largest;
}

/// Against the float graph, as a share of its largest result.
double error_of(const Graph& quantized, const Graph& graph, const AnyConstant& x) {
  const AnyConstant exact = weft::evaluate(graph, {&x, 1})[0];
  const weft::Reals zeros(static_cast<std::size_t>(exact.size()));
  return largest_difference(run(quantized, x), exact) / largest_difference(exact, constant_of(zeros, exact.shape()));
}

/// conv, relu, reshape and matmul, with another operator before the reshape if one is named.
struct Classifier {
  support::Random random{1};
  Graph graph;
  std::vector<AnyConstant> samples;

  explicit Classifier(std::string_view in_the_middle = {}) {
    const auto weights = [&](const weft::Dims& shape) { return graph.add_constant(random_constant(random, shape)); };
    ValueId x = graph.add_input("x", {DType::float32, {dyn, 3, 6, 6}});
    x = graph.add({.op = "conv", .inputs = {x, weights({8, 3, 3, 3}), weights({8})}, .name = "stem"});
    x = graph.add("relu", {x});
    if (!in_the_middle.empty()) x = graph.add(in_the_middle, {x});
    x = graph.add("reshape", {x}, {{"shape", Integers{-1, 128}}});
    graph.add_output("y", graph.add("add", {graph.add("matmul", {x, weights({128, 10})}), weights({10})}));
    for (int batch = 0; batch < 4; ++batch) samples.push_back(random_constant(random, {8, 3, 6, 6}));
  }

  AnyConstant unseen() { return random_constant(random, {3, 3, 6, 6}); }
};

}  // namespace

TEST_CASE("conv, relu, reshape and matmul run with one quantize and one dequantize") {
  Classifier model;
  for (const Method method : {Method::min_max, Method::histogram}) {
    for (const bool is_unsigned : {false, true}) {
      const Graph quantized = weft::quantize(model.graph, model.samples, {method, ConfigurationOptions{is_unsigned}});
      CHECK(count_of(quantized, "quantize") == 1);
      CHECK(count_of(quantized, "dequantize") == 1);
      CHECK(count_of(quantized, "integer_conv") + count_of(quantized, "integer_matmul") == 2);
      CHECK(count_of(quantized, "relu") == 0);
      CHECK(error_of(quantized, model.graph, model.unseen()) < 0.03);
    }
  }
}

TEST_CASE("a quantized layer keeps its name in a profile") {
  const Classifier model;
  const auto steps = weft::Executor(weft::quantize(model.graph, model.samples)).profile({{"x", model.samples[0]}});
  CHECK(std::ranges::count(steps, "stem", &weft::StepProfile::name) == 1);
}

TEST_CASE("a softmax in the middle adds one of each") {
  const Classifier model("softmax");
  const Graph quantized = weft::quantize(model.graph, model.samples);
  CHECK(count_of(quantized, "quantize") == 2);
  CHECK(count_of(quantized, "dequantize") == 2);
}

TEST_CASE("only the clamped range of a convolution with a relu counts") {
  const Classifier model;
  const Solution solution = solve(model.graph, calibrate(model.graph, std::vector<Batch>{{{"x", model.samples[0]}}}));
  const auto conv = std::ranges::find(model.graph.nodes(), "conv", &weft::GraphNode::op) - model.graph.nodes().begin();
  CHECK(solution.constraints.selected(solution.nodes[static_cast<ValueId>(conv)].result)->parameters.zero_point ==
        -128);
}

TEST_CASE("a concat gives all its anchors one type, which overrides change") {
  Graph graph;
  const ValueId a = graph.add_input("a", {DType::float32, {2}});
  const ValueId joined = graph.add("concat", {a, graph.add_input("b", {DType::float32, {2}})});
  graph.add_output("y", joined);
  const std::vector<Batch> batches = {{{"a", constant_of({-1, 1}, {2})}, {"b", constant_of({0, 4}, {2})}}};
  Configuration configuration;
  QuantizedType expected = {DType::int8, DType::float32, {{static_cast<float>(5.0 / 255)}, -77}};
  SUBCASE("measured") {}
  SUBCASE("a forced range beats a wider measured one") {
    configuration.overrides.push_back({.value = "a", .range = Range{-1, 3}});
    expected.parameters = {{static_cast<float>(4.0 / 255)}, -64};
  }
  SUBCASE("disabling the first candidate on one anchor makes the cluster int16") {
    configuration.overrides.push_back({.value = "b", .disabled = 1});
    expected = {DType::int16, DType::float32, {{static_cast<float>(5.0 / 65535)}, -19661}};
  }
  Solution solution = solve(graph, calibrate(graph, batches), configuration);
  const Solution::Node& concat = solution.nodes[joined];
  for (const Id anchor : {concat.operands[0], concat.operands[1], concat.result}) {
    CHECK(solution.constraints.selected(anchor) == expected);
  }
  CHECK_FALSE(solution.constraints.propagate());
}

TEST_CASE("int16 activations are closer to float, and a value with no type keeps its operators float") {
  Classifier model;
  const AnyConstant x = model.samples[0];
  Options options = {Method::min_max};
  const double with_bytes = error_of(weft::quantize(model.graph, model.samples, options), model.graph, x);
  options.configuration.overrides = {{.value = "x", .disabled = 1}, {.value = "stem", .disabled = 1}};
  CHECK(error_of(weft::quantize(model.graph, model.samples, options), model.graph, x) < with_bytes);

  Report report;
  options.report = &report;
  options.configuration.overrides = {{.value = "x", .disabled = ~0U}};
  const Graph partly = weft::quantize(model.graph, model.samples, options);
  CHECK(count_of(partly, "conv") == 1);
  CHECK(count_of(partly, "integer_matmul") == 1);
  CHECK(to_string(report).find("1  conv: an override rules out its types") != std::string::npos);

  options.configuration.overrides = {{.value = "nothing"}};
  CHECK_FAILS("an override names 'nothing'", weft::quantize(model.graph, model.samples, options));
}

TEST_CASE("a user's handler quantizes another operator") {
  const Classifier model("tanh");
  Report report;
  Options options = {.report = &report};
  options.configuration.handle("tanh", [](Anchors& anchors) { anchors.set_rule(Rule::direct); });
  weft::quantize(model.graph, model.samples, options);
  CHECK(std::ranges::all_of(report.layers, &Report::Layer::is_quantized));
  CHECK(report.layers.size() == 4);
}

TEST_CASE("a bias that would not fit makes its channel's weight scale grow") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {1, 1, 2}});
  const ValueId weights = graph.add_constant(constant_of({1e-6, 1e-6}, {2, 1, 1}));
  graph.add_output("y", graph.add("conv", {x, weights, graph.add_constant(constant_of({1000, 0}, {2}))}));
  const AnyConstant sample = constant_of({0, 255}, {1, 1, 2});
  const weft::Reals y = weft::reals_of(run(weft::quantize(graph, std::vector{sample}), sample));
  CHECK(y[0] == doctest::Approx(1000));
  CHECK(y[3] / 255e-6 == doctest::Approx(1));
}

TEST_CASE("a channel whose weights have all but died does not keep its convolution float") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {1, 1, 2}});
  const ValueId weights = graph.add_constant(constant_of({1e-35, 2}, {2, 1, 1}));
  graph.add_output("y", graph.add("conv", {x, weights, graph.add_constant(constant_of({0.5, 1}, {2}))}));
  const AnyConstant sample = constant_of({0, 1}, {1, 1, 2});
  const Graph quantized = weft::quantize(graph, std::vector{sample});
  CHECK(count_of(quantized, "integer_conv") == 1);
  CHECK(largest_difference(run(quantized, sample), constant_of({0.5, 0.5, 1, 3}, {1, 2, 2})) < 1e-4);
}

TEST_CASE("a bias takes back the mean error of the rounded weights") {
  // With a scale of 1, the weights 0.25 and -0.25 round to 0, and they meet inputs of 100 and 40.
  for (const bool is_conv : {false, true}) {
    Graph graph;
    const weft::Dims shape = is_conv ? weft::Dims{1, 4, 1} : weft::Dims{1, 4};
    const ValueId x = graph.add_input("x", {DType::float32, shape});
    const ValueId bias = graph.add_constant(constant_of({1, 2}, {2}));
    const ValueId weights = graph.add_constant(is_conv ? constant_of({127, 0.25, 127, -0.25}, {2, 2, 1})
                                                       : constant_of({127, 0, 0.25, 0, 0, 127, 0, -0.25}, {4, 2}));
    graph.add_output("y", is_conv ? graph.add("conv", {x, weights, bias}, {{"groups", 2}})
                                  : graph.add("add", {graph.add("matmul", {x, weights}), bias}));
    const AnyConstant sample = constant_of({0, 100, 255, 40}, shape);
    Options options = {Method::min_max};
    CHECK(weft::reals_of(run(weft::quantize(graph, std::vector{sample}, options), sample)) == weft::Reals{26, 32377});
    options.configuration.correct_biases = false;
    CHECK(weft::reals_of(run(weft::quantize(graph, std::vector{sample}, options), sample)) == weft::Reals{1, 32387});
  }
}

TEST_CASE("a light operator beside float ones stays float, unless the configuration says otherwise") {
  support::Random random(3);
  Graph graph;
  const auto dense = [&](ValueId x) {
    return graph.add("matmul", {x, graph.add_constant(random_constant(random, {8, 8}))});
  };
  const ValueId hidden = dense(graph.add_input("x", {DType::float32, {4, 8}}));
  const ValueId gated = dense(graph.add("multiply", {hidden, graph.add("tanh", {hidden})}));
  graph.add_output("y", graph.add("softmax", {graph.add("subtract", {gated, dense(gated)})}));
  const std::vector samples = {random_constant(random, {4, 8})};
  Report report;
  Options options = {.report = &report};
  CHECK(count_of(weft::quantize(graph, samples, options), "quantize") == 2);
  CHECK(to_string(report) == doctest::Contains("multiply: an operand is float"));
  CHECK(to_string(report) == doctest::Contains("subtract: only float operators use it"));
  options.configuration.only_between_integers.clear();
  weft::quantize(graph, samples, options);
  CHECK(std::ranges::count(report.layers, true, &Report::Layer::is_quantized) == 5);
}

TEST_CASE("a mask that is an input is not rounded") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {1, 3}});
  const ValueId scores = graph.add("matmul", {x, graph.add_constant(constant_of({1, 0, 0, 0, 1, 0, 0, 0, 1}, {3, 3}))});
  graph.add_output("y",
                   graph.add("softmax", {graph.add("add", {scores, graph.add_input("mask", {DType::float32, {3}})})}));
  const AnyConstant ones = constant_of({1, 1, 1}, {1, 3});
  const Graph quantized =
      weft::quantize(graph, std::vector<Batch>{{{"x", ones}, {"mask", constant_of({0, 0, 0}, {3})}}});
  const std::vector inputs = {ones, constant_of({0, -1e9, 0}, {3})};
  CHECK(weft::reals_of(weft::evaluate(quantized, inputs)[0]) == weft::Reals{0.5, 0, 0.5});
}

TEST_CASE("a mask's fill value keeps the scores float, even if no sample is masked") {
  Graph graph;
  const ValueId scores = graph.add_input("x", {DType::float32, {3}});
  const ValueId hidden = graph.add("less", {scores, graph.add_scalar(DType::float32, -5)});
  const ValueId fill =
      graph.add("multiply", {graph.add_cast(hidden, DType::float32), graph.add_scalar(DType::float32, -1e30)});
  graph.add_output("y", graph.add("softmax", {graph.add("add", {scores, fill})}));
  Options everywhere;
  everywhere.configuration.only_between_integers.clear();
  const Graph quantized = weft::quantize(graph, std::vector{constant_of({0, 1, 2}, {3})}, everywhere);
  CHECK(weft::reals_of(run(quantized, constant_of({1, -6, 1}, {3}))) == weft::Reals{0.5, 0, 0.5});
}

TEST_CASE("samples that are missing, misshapen or not finite are refused") {
  Classifier model;
  CHECK_FAILS("no samples", weft::quantize(model.graph, std::vector<Batch>{}));
  CHECK_FAILS("batch 0: input 'x' float32[?, 3, 6, 6] is missing",
              weft::quantize(model.graph, std::vector<Batch>{{{"z", model.samples[0]}}}));
  CHECK_FAILS("batch 1: input 'x' must be float32[?, 3, 6, 6], but is float32[3]",
              weft::quantize(model.graph, std::vector{model.samples[0], constant_of({1, 2, 3}, {3})}));
  CHECK_FAILS("the samples of input 'x' hold no finite number",
              weft::quantize(model.graph, std::vector{constant_of(weft::Reals(108, std::nan("")), {1, 3, 6, 6})}));
  CHECK_FAILS("quantized already", weft::quantize(weft::quantize(model.graph, model.samples), model.samples));
}

TEST_CASE("the report has each layer's error, the output's and the size") {
  const Classifier model;
  Report report;
  std::vector<std::size_t> steps;
  const auto progress = [&](std::size_t done, std::size_t /*total*/) { steps.push_back(done); };
  weft::quantize(model.graph, model.samples, {.progress = progress, .report = &report});
  CHECK(steps == std::vector<std::size_t>{1, 2, 3, 4});
  REQUIRE(report.layers.size() == 3);
  CHECK(report.layers[0].name == "stem");
  CHECK(*report.layers[0].error > 0.001);
  CHECK(report.outputs.at(0).error == doctest::Approx(*report.layers[2].error));
  CHECK(report.outputs[0].error < 0.02);
  CHECK(report.bytes_before == 4 * (216 + 8 + 1280 + 10));
  CHECK(report.bytes_after < report.bytes_before / 3);
}

TEST_CASE("a quantized graph saves and loads") {
  Classifier model;
  const Graph quantized = weft::quantize(model.graph, model.samples);
  const auto folder = std::filesystem::temp_directory_path() / ("weft-quant-" + std::to_string(std::random_device()()));
  std::filesystem::create_directory(folder);
  weft::save_json(folder / "model.json", quantized);
  const AnyConstant x = model.unseen();
  CHECK(support::same_values(run(weft::load_json(folder / "model.json"), x), run(quantized, x)));
  std::filesystem::remove_all(folder);
}

TEST_CASE("dynamic quantization needs no samples, and a row does not depend on the others") {
  support::Random random(2);
  Graph graph;
  const ValueId table = graph.add_constant(random_constant(random, {50, 64}));
  const ValueId rows = graph.add("embedding", {table, graph.add_input("x", {DType::int64, {dyn}})});
  const ValueId hidden =
      graph.add("gelu", {graph.add("matmul", {rows, graph.add_constant(random_constant(random, {64, 64}))})});
  graph.add_output("y", graph.add("matmul", {hidden, graph.add("permute", {table}, {{"order", Integers{1, 0}}})}));
  Report report;
  const Graph quantized = weft::quantize_dynamic(graph, {.report = &report});
  CHECK(count_of(quantized, "integer_matmul") == 2);
  CHECK(report.bytes_after < report.bytes_before * 28 / 100);
  const AnyConstant ids = constant_of({7, 0, 49}, {3}, DType::int64);
  CHECK(error_of(quantized, graph, ids) < 0.02);
  const weft::Reals alone = weft::reals_of(run(quantized, constant_of({7}, {1}, DType::int64)));
  CHECK(std::equal(alone.begin(), alone.end(), weft::reals_of(run(quantized, ids)).begin()));
}

TEST_CASE("a dynamic matmul scales each row and column, and adds its bias in the same step") {
  support::Random random(4);
  for (const weft::Dims& shape : {weft::Dims{16}, {1, 16}, {7, 16}, {2, 9, 16}}) {
    for (const weft::Index columns : {64, 150}) {
      // Each row's and column's largest magnitude is 127 times a power of two, so nothing is rounded.
      const auto exact = [&](const weft::Dims& extents, weft::Index step, weft::Index lines) {
        weft::Reals values;
        for (weft::Index at = 0; at < extents.product(); ++at) {
          const weft::Index depth = step == 1 ? at / lines : at % step;
          const weft::Index stored = depth == 3 ? -127 : random.between(-127, 127);
          values.push_back(std::ldexp(static_cast<double>(stored), -static_cast<int>(at / step % lines % 3)));
        }
        return constant_of(values, extents);
      };
      Graph graph;
      const ValueId x = graph.add_input("x", {DType::float32, shape});
      const ValueId product = graph.add("matmul", {x, graph.add_constant(exact({16, columns}, 1, columns))});
      graph.add_output("y", graph.add("add", {graph.add_constant(exact({columns}, 1, columns)), product}));
      const Graph quantized = weft::quantize_dynamic(graph);
      CHECK(count_of(quantized, "rescale_each") == 1);
      CHECK(count_of(quantized, "add") == 0);
      CHECK(error_of(quantized, graph, exact(shape, 16, shape.product())) == 0);
    }
  }
}

TEST_CASE("the integer kernels give what dequantize, the float operator and quantize give, within one step") {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    support::Random random(seed);
    Graph graph;
    const DType stored = random.among({DType::int8, DType::uint8, DType::int16});
    const auto zero_point = [&] { return graph.add_scalar(stored, static_cast<double>(random.between(0, 60))); };
    const ValueId scale = graph.add_scalar(DType::float32, 1.0 / 64);
    const ValueId zero = zero_point();
    const ValueId x = graph.add("dequantize", {graph.add_input("x", {stored, {2, 4, 5, 6}}), scale, zero});
    const auto weights = [&](const weft::Dims& shape, weft::Index axis) {
      const AnyConstant scales =
          random_constant(random, {shape[static_cast<std::size_t>(axis)]}, DType::float32, 1e-3, 2e-3);
      return graph.add("dequantize",
                       {graph.add_constant(random_constant(random, shape, DType::int8)), graph.add_constant(scales),
                        graph.add_scalar(DType::int8, 0)},
                       {{"axis", axis}});
    };
    ValueId y = x;
    const weft::Index kind = random.between(0, 6);
    if (kind == 0) y = graph.add("conv", {x, weights({3, 4, 3, 3}, 0)}, {{"padding", Integers{1}}});
    if (kind == 1)
      y = graph.add("conv", {x, weights({3, 4, 1, 1}, 0), graph.add_constant(random_constant(random, {3}))});
    if (kind == 2)
      y = graph.add("matmul", {x, graph.add("permute", {weights({7, 6}, 0)}, {{"order", Integers{1, 0}}})});
    if (kind == 3)
      y = graph.add("add", {x, graph.add("slice", {x}, {{"starts", Integers{1}}, {"stops", Integers{2}}})});
    if (kind == 4) y = graph.add("max_pool", {x}, {{"window", Integers{3}}, {"padding", Integers{1}}});
    if (kind == 5) y = graph.add("pad", {x, graph.add_scalar(DType::float32, 0)}, {{"pads", Integers(8, 1)}});
    if (kind == 6) y = graph.add("concat", {x, x}, {{"axis", 1}});
    if (random.one_in(2)) y = graph.add("relu", {y});
    const bool keeps_type = kind > 3;
    graph.add_output("y", graph.add("quantize", {y, keeps_type ? scale : graph.add_scalar(DType::float32, 0.03),
                                                 keeps_type ? zero : zero_point()}));

    Graph integer = graph;
    CHECK(weft::passes::use_integer_kernels(integer));
    CHECK_FALSE(weft::passes::use_integer_kernels(integer));
    CHECK(count_of(integer, "dequantize") == (kind == 1 ? 1 : 0));  // that bias is no whole number of steps
    const AnyConstant input = random_constant(random, {2, 4, 5, 6}, stored);
    CHECK(largest_difference(run(integer, input), weft::evaluate(graph, {&input, 1})[0]) <= (keeps_type ? 0 : 1));
  }
}

TEST_CASE("random graphs quantize into graphs that run and stay near float") {
  for (int seed = 0; seed < 100; ++seed) {
    CAPTURE(seed);
    support::Random random(static_cast<std::uint64_t>(seed));
    const auto [graph, inputs] = support::random_graph(random, {.smooth = true, .steps = 6});
    Batch batch;
    for (const weft::Port& port : graph.inputs()) batch.emplace(port.name, inputs[batch.size()]);
    const std::vector<AnyConstant> expected = weft::evaluate(graph, inputs);
    const std::vector<AnyConstant> found = weft::evaluate(weft::quantize(graph, {batch}, {Method::min_max}), inputs);
    for (std::size_t place = 0; place < expected.size(); ++place) {
      REQUIRE(found[place].shape() == expected[place].shape());
      CHECK(largest_difference(found[place], expected[place]) < 0.25);
    }
  }
}

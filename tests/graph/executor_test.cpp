#include "weft/graph/executor.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "support/counting_new.hpp"
#include "support/expect.hpp"
#include "support/random_graph.hpp"
#include "weft/graph/evaluate.hpp"

namespace {

using expect::row;
using expect::shaped;
using expect::small_integers;
using expect::values_of;
using weft::AnyConstant;
using weft::DType;
using weft::dyn;
using weft::Executor;
using weft::Graph;
using weft::Index;
using weft::Integers;
using weft::Tensor;
using weft::ValueId;
using Steps = std::vector<std::string>;

Steps steps_of(const Executor& run, std::initializer_list<weft::NamedInput> inputs) {
  Steps steps;
  for (const weft::StepProfile& step : run.profile(inputs)) steps.push_back(step.operators);
  return steps;
}

expect::Values floats_of(const AnyConstant& tensor) {
  return expect::read(tensor.data<float>(), tensor.shape(), weft::Layout(tensor.shape()).strides);
}

/// y = 2 x + 1, for x [?, 3].
Graph twice_plus_one() {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {dyn, 3}});
  const ValueId twice = graph.add("multiply", {x, graph.add_scalar(DType::float32, 2)});
  graph.add_output("y", graph.add("add", {twice, graph.add_scalar(DType::float32, 1)}));
  return graph;
}

/// A residual block and a classifier on NCHW images. Its numbers are whole, so every order of summation agrees.
Graph small_network() {
  Graph graph;
  const auto convolve = [&](ValueId x, Index channels, unsigned seed) {
    const ValueId weights = graph.add_constant(small_integers({16, channels, 3, 3}, seed));
    return graph.add("conv", {x, weights}, {{"padding", Integers{1}}, {"algorithm", "direct"}});
  };
  const ValueId image = graph.add_input("image", {DType::float32, {dyn, 3, dyn, dyn}});
  const ValueId stem = graph.add("relu", {convolve(image, 3, 1)});
  const ValueId pooled = graph.add("max_pool", {stem}, {{"window", Integers{2}}});
  const ValueId block = graph.add("relu", {graph.add("add", {convolve(pooled, 16, 2), pooled})});
  const ValueId features = graph.add("max", {block}, {{"axes", Integers{2, 3}}});
  const ValueId weights = graph.add_constant(small_integers({5, 16}, 3));
  const ValueId product = graph.add("matmul", {features, graph.add("permute", {weights}, {{"order", Integers{1, 0}}})});
  graph.add_output("logits", graph.add("add", {product, graph.add_constant(small_integers({5}, 4))}));
  return graph;
}

/// The values that depend on a sum of floats, whose order follows the layout that the executor chooses.
std::vector<bool> after_float_sums(const Graph& graph) {
  const std::set<std::string> sums = {"sum", "mean", "softmax", "matmul", "conv", "conv_transpose", "avg_pool"};
  std::vector<bool> after;
  for (const weft::GraphNode& node : graph.nodes()) {
    const bool inherits = std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId in) { return after[in]; });
    after.push_back(inherits || (sums.contains(node.op) && weft::is_floating(node.result.type)));
  }
  return after;
}

}  // namespace

TEST_CASE("one executor serves changing shapes, also past the number of plans that it keeps") {
  const Executor run(twice_plus_one(), {.cached_plans = 2});
  for (const Index rows : {1, 4, 0, 70, 1, 4}) {
    const auto y = run({{"x", expect::counting_up({rows, 3})}})["y"].as<float, 2>();
    CHECK(values_of(y) == expect::matrix(rows, 3, [](Index i, Index j) { return 2 * (3 * i + j) + 1; }));
  }
}

TEST_CASE("a wrong input or destination says what was expected") {
  const Executor run(twice_plus_one());
  const auto x = expect::counting_up({2, 3});
  auto wrong = weft::empty<float>({3, 3});
  CHECK_FAILS("there is no input 'z'; the model has 'x' float32[?, 3]", run({{"z", x}}));
  CHECK_FAILS("input 'x' is missing", run({}));
  CHECK_FAILS("input 'x' is given twice", run({{"x", x}, {"x", x}}));
  CHECK_FAILS("must be float32[?, 3], but is float32[2, 4]", run({{"x", expect::counting_up({2, 4})}}));
  CHECK_FAILS("must be float32[?, 3], but is float32[3]", run({{"x", expect::counting_up({3})}}));
  CHECK_FAILS("must be float32[?, 3], but is float64[2, 3]", run({{"x", expect::counting_up<double>({2, 3})}}));
  CHECK_FAILS("output 'y' is float32[2, 3], but its destination is float32[3, 3]", run({{"x", x}}, {{"y", wrong}}));
  CHECK_FAILS("there is no output 'z'; the model has 'y'", run({{"x", x}}, {{"z", wrong}}));
  CHECK_FAILS("there is no output 'z'; the model has 'y'", run({{"x", x}})["z"]);
}

TEST_CASE("dynamic extents that contradict each other name the inputs and the node") {
  Graph graph;
  const ValueId a = graph.add_input("a", {DType::float32, {dyn}});
  graph.add_output("sum", graph.add("add", {a, graph.add_input("b", {DType::float32, {dyn}})}));
  const Executor run(graph);
  CHECK_FAILS("the inputs 'a' [2], 'b' [3] do not fit node 2 (add)",
              run({{"a", expect::counting_up({2})}, {"b", expect::counting_up({3})}}));
}

TEST_CASE("inputs and destinations may be strided, and may be the same memory") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {2, 2}});
  graph.add_output("square", graph.add("matmul", {x, x}));
  graph.add_output("negative", graph.add("negate", {x}));
  const Executor run(graph);

  Tensor<float, 2> a = {{1, 2}, {3, 4}};
  Tensor<float, 2> b = {{0, 0}, {0, 0}};
  run({{"x", weft::transpose(a)}}, {{"square", weft::transpose(b)}});
  CHECK(values_of(b) == shaped({2, 2}, {7, 10, 15, 22}));
  run({{"x", a}}, {{"square", a}, {"negative", b}});
  CHECK(values_of(a) == shaped({2, 2}, {7, 10, 15, 22}));
  CHECK(values_of(b) == shaped({2, 2}, {-1, -2, -3, -4}));
  CHECK_FAILS("overlaps", run({{"x", a}}, {{"square", b}, {"negative", b}}));
}

TEST_CASE("outputs may be inputs, constants, views and each other") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {2, 3}});
  const ValueId negative = graph.add("negate", {x});
  graph.add_output("input", x);
  graph.add_output("constant", graph.add_scalar(DType::float32, 7));
  graph.add_output("first", negative);
  graph.add_output("again", negative);
  graph.add_output("turned", graph.add("permute", {negative}, {{"order", Integers{1, 0}}}));
  graph.add_output("row", graph.add("slice", {negative}, {{"starts", Integers{1}}, {"stops", Integers{2}}}));
  const weft::Outputs outputs = Executor(graph)({{"x", expect::counting_up({2, 3})}});
  CHECK(floats_of(outputs["input"]) == shaped({2, 3}, {0, 1, 2, 3, 4, 5}));
  CHECK(floats_of(outputs["constant"]) == shaped({}, {7}));
  CHECK(floats_of(outputs["first"]) == shaped({2, 3}, {0, -1, -2, -3, -4, -5}));
  CHECK(floats_of(outputs["again"]) == floats_of(outputs[2]));
  CHECK(floats_of(outputs["turned"]) == shaped({3, 2}, {0, -3, -1, -4, -2, -5}));
  CHECK(floats_of(outputs["row"]) == shaped({1, 3}, {-3, -4, -5}));
}

TEST_CASE("destinations may interleave, but may not share an element") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {3}});
  const ValueId negative = graph.add("negate", {x});
  graph.add_output("negative", negative);
  graph.add_output("sums", graph.add("cumsum", {negative}, {{"axis", 0}}));
  const Executor run(graph);
  const Tensor<float, 1> values = {1, 2, 3};
  auto memory = weft::zeros<float>({12});
  const auto run_into = [&](Index first, Index first_step, Index second, Index second_step) {
    run({{"x", values}}, {{"negative", weft::View<float, 1>(memory.data() + first, {3}, {first_step})},
                          {"sums", weft::View<float, 1>(memory.data() + second, {3}, {second_step})}});
  };
  CHECK_FAILS("output 'sums' overlaps", run_into(0, 1, 2, 1));
  CHECK_FAILS("overlaps", run_into(4, -1, 0, 2));
  CHECK_FAILS("overlaps", run_into(0, 3, 2, 2));
  CHECK_FAILS("output 'sums' overlaps", run_into(0, 1, 5, 0));
  CHECK(values_of(memory) == row({0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}));
  run_into(0, 4, 1, 1);
  CHECK(values_of(memory) == row({-1, -1, -3, -6, -2, 0, 0, 0, -3, 0, 0, 0}));
}

TEST_CASE("many inputs and outputs may come in any order, and trade their memory") {
  constexpr Index count = 40;
  Graph graph;
  auto state = expect::counting_up({count, 2});
  auto columns = weft::zeros<float>({2, count});
  std::vector<weft::NamedInput> inputs;
  std::vector<weft::NamedDestination> rows_reversed, into_columns;
  for (Index place = 0; place < count; ++place) {
    const ValueId x = graph.add_input(std::to_string(place), {DType::float32, {2}});
    graph.add_output(std::to_string(place), graph.add("negate", {x}));
    const Index other = count - 1 - place;
    inputs.emplace_back(std::to_string(other), state(other));
    rows_reversed.emplace_back(std::to_string(other), state(place));
    into_columns.emplace_back(std::to_string(other), columns(weft::whole, other));
  }
  const Executor run(graph);
  run(inputs, into_columns);
  CHECK(values_of(columns) == expect::matrix(2, count, [](Index i, Index j) { return -(2 * j + i); }));
  run(inputs, rows_reversed);
  CHECK(values_of(state) == expect::matrix(count, 2, [](Index i, Index j) { return -(2 * (count - 1 - i) + j); }));
  CHECK_FAILS("'11' float32[2] and 28 more", run({}));
}

TEST_CASE("a stored input keeps a temporary name and temporary elements") {
  const std::string name(40, 'x');
  Graph graph;
  const ValueId heap = graph.add_input(name + "heap", {DType::float32, {3}});
  graph.add_output("y", graph.add("add", {heap, graph.add_input(name + "small", {DType::float32, {}})}));
  std::vector<weft::NamedInput> inputs;
  inputs.emplace_back(name + "heap", expect::counting_up({3}));
  inputs.emplace_back(name + "small", weft::eval(weft::sum(expect::counting_up({5}))));
  // These would take over memory that had been freed.
  const Tensor<float, 1> other_elements = {9, 9, 9};
  const std::string other_name = name + "other";
  CHECK(floats_of(Executor(graph)(inputs)[0]) == row({10, 11, 12}));
}

TEST_CASE("a run that throws leaves every destination as it was") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {3}});
  const ValueId indices = graph.add_input("indices", {DType::int64, {1}});
  graph.add_output("early", graph.add("negate", {x}));
  graph.add_output(
      "picked",
      graph.add({.op = "gather", .inputs = {x, indices}, .attributes = {{"axes", Integers{0}}}, .name = "lookup"}));
  const Executor run(graph);
  Tensor<float, 1> early = {9, 9, 9};
  Tensor<float, 1> picked = {9};
  const Tensor<Index, 1> too_far = {3};
  CHECK_FAILS("out of range",
              run({{"x", expect::counting_up({3})}, {"indices", too_far}}, {{"early", early}, {"picked", picked}}));
  CHECK_FAILS("in the step gather \"lookup\"", run({{"x", early}, {"indices", too_far}}));
  CHECK(values_of(early) == row({9, 9, 9}));
  CHECK(values_of(picked) == row({9}));
}

TEST_CASE("an attribute may follow from a shape or from an input's elements") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {dyn, dyn}});
  const ValueId wanted = graph.add_input("shape", {DType::int64, {2}});
  const auto reshape = [&](ValueId value, ValueId shape) {
    return graph.add({.op = "reshape", .inputs = {value, shape}, .late = {"shape"}, .result = graph.type_of(x)});
  };
  const ValueId reshaped = reshape(x, wanted);
  graph.add_output("reshaped", reshaped);
  graph.add_output("back", reshape(reshaped, graph.add("shape_of", {x})));
  const Executor run(graph);
  const auto values = expect::counting_up({2, 3});
  for (const Index rows : {3, 6, 3}) {
    const weft::Outputs outputs = run({{"x", values}, {"shape", Tensor<Index, 1>{rows, -1}}});
    CHECK(outputs["reshaped"].shape() == weft::Dims{rows, 6 / rows});
    CHECK(floats_of(outputs["back"]) == values_of(values));
  }
  CHECK_FAILS("cannot reshape", run({{"x", values}, {"shape", Tensor<Index, 1>{4, -1}}}));
}

TEST_CASE("a shape comes in the type that its node asks for") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {dyn, 3}});
  const ValueId shape = graph.add("shape_of", {x}, {{"type", DType::int32}});
  graph.add_output("shape", shape);
  graph.add_output("twice", graph.add("add", {shape, shape}));
  const weft::Outputs outputs = Executor(graph)({{"x", expect::counting_up({2, 3})}});
  CHECK(values_of(outputs[0].as<std::int32_t, 1>()) == row({2, 3}));
  CHECK(values_of(outputs[1].as<std::int32_t, 1>()) == row({4, 6}));
}

TEST_CASE("a small part of a huge view of a constant is computed without the rest") {
  Graph graph;
  const ValueId three = graph.add_constant(expect::counting_up({3}));
  const ValueId huge = graph.add("broadcast", {three}, {{"shape", Integers{Index{1} << 40, 3}}});
  const ValueId part =
      graph.add("slice", {huge}, {{"starts", Integers{5, -1}}, {"stops", Integers{7, -4}}, {"steps", Integers{1, -1}}});
  graph.add_output("y", graph.add("negate", {part}));
  CHECK(floats_of(Executor(graph)({})[0]) == shaped({2, 3}, {-2, -1, 0, -2, -1, 0}));
}

TEST_CASE("a kernel may write over the addend of its epilogue, however deep its sums") {
  const auto check = [](const char* op, const AnyConstant& x, const AnyConstant& weights,
                        const weft::Attributes& attributes) {
    CAPTURE(std::string(op));
    for (const char* last : {"relu", "abs"}) {
      Graph graph;
      const ValueId input = graph.add_input("x", {DType::float32, x.shape()});
      const ValueId w = graph.add_constant(weights);
      const ValueId addend = graph.add("abs", {graph.add(op, {graph.add("abs", {input}), w}, attributes)});
      const ValueId sum = graph.add(last, {graph.add("add", {graph.add(op, {input, w}, attributes), addend})});
      graph.add_output("y", graph.add("max", {sum}, {{"axes", Integers{0}}}));
      const Executor overwriting(graph);
      graph.add_output("kept", addend);
      CHECK(support::same_values(overwriting({{"x", x}})[0], Executor(graph)({{"x", x}})[0], 0));
    }
  };
  check("matmul", small_integers({1, 3000}, 1), small_integers({3000, 70}, 2), {});
  check("matmul", small_integers({1, 30, 3000}, 1), small_integers({3000, 70}, 2), {});
  check("conv", small_integers({1, 600, 9, 9}, 1), small_integers({32, 600, 3, 3}, 2), {{"algorithm", "direct"}});
  check("conv", small_integers({1, 64, 18, 18}, 1), small_integers({64, 64, 3, 3}, 2), {});
  check("conv_transpose", small_integers({1, 16, 5, 5}, 1), small_integers({16, 16, 3, 3}, 2),
        {{"stride", Integers{2}}});
}

TEST_CASE("a node that does not fit its operator says what would") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {2, 2}});
  CHECK_FAILS("cannot take 1 operands; it needs 3 to 4", graph.add("attention", {x}));
  CHECK_FAILS("cannot take 0 operands; it needs 1 or more", graph.add("concat", {}));
  CHECK_FAILS("'axes' must be a list of integers, but is an integer: 1", graph.add("sum", {x}, {{"axes", 1}}));
  CHECK_FAILS("input 7 is not an earlier node", graph.add_cast(7, DType::int32));
}

TEST_CASE("epilogues fuse, and an NCHW network moves no data to be channels-last") {
  const Graph graph = small_network();
  const Executor run(graph);
  const auto image = small_integers({2, 3, 12, 10}, 5);
  CHECK(steps_of(run, {{"image", image}}) ==
        Steps{"conv + relu", "max_pool", "conv + add + relu", "max", "matmul + add"});
  const AnyConstant input = image;
  CHECK(floats_of(run({{"image", image}})[0]) == floats_of(weft::evaluate(graph, {&input, 1})[0]));
}

TEST_CASE("a large batch passes through a chain of convolutions a few images at a time") {
  constexpr Index images = 5, side = 96;
  Graph graph;
  const auto convolve = [&](ValueId x, Index channels, unsigned seed) {
    return graph.add("conv", {x, graph.add_constant(small_integers({24, channels, 1, 1}, seed))});
  };
  const ValueId image = graph.add_input("image", {DType::float32, {images, 1, side, side}});
  const ValueId stem = graph.add("relu", {convolve(image, 1, 1)});
  const ValueId pooled = graph.add("max_pool", {stem}, {{"window", Integers{4}}});
  const ValueId block = graph.add("add", {convolve(pooled, 24, 2), pooled});
  // A view that mixes the images ends the chain, and `block` outlives it.
  const ValueId mixed = graph.add(
      "slice", {block}, {{"starts", Integers{-1}}, {"stops", Integers{-images - 1}}, {"steps", Integers{-1}}});
  graph.add_output("pooled", pooled);
  graph.add_output("y", graph.add("add", {convolve(mixed, 24, 3), block}));
  const Executor run(graph);
  const AnyConstant input = small_integers({images, 1, side, side}, 5);
  const Steps steps = steps_of(run, {{"image", input}});
  CHECK(std::count(steps.begin(), steps.end(), "max_pool") == 3);
  CHECK(run.arena_bytes({{"image", input}}) < sizeof(float) * images * 24 * side * side);
  const auto results = run({{"image", input}});
  const auto expected = weft::evaluate(graph, {&input, 1});
  CHECK(floats_of(results[0]) == floats_of(expected[0]));
  CHECK(floats_of(results[1]) == floats_of(expected[1]));
}

TEST_CASE("a scale and a shift for each channel fold into the convolution before them") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {1, 2, 3, 3}});
  const ValueId features = graph.add("conv", {x, graph.add_constant(small_integers({4, 2, 1, 1}, 1))});
  const ValueId scaled = graph.add("multiply", {features, graph.add_constant(small_integers({4, 1, 1}, 2))});
  graph.add_output("y", graph.add("add", {scaled, graph.add_constant(small_integers({4, 1, 1}, 3))}));
  const Executor run(graph);
  const AnyConstant input = small_integers({1, 2, 3, 3}, 4);
  CHECK(steps_of(run, {{"x", input}}) == Steps{"conv"});
  CHECK(floats_of(run({{"x", input}})[0]) == floats_of(weft::evaluate(graph, {&input, 1})[0]));
}

TEST_CASE("a chain is one step, a shared value is computed once, and a broadcast one at its own shape") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {2, 2}});
  const ValueId root = graph.add("sqrt", {graph.add_input("scale", {DType::float32, {2}})});
  const ValueId shared = graph.add("multiply", {x, root});
  graph.add_output("y", graph.add("subtract", {graph.add("square", {shared}), shared}));
  const Executor run(graph);
  const Tensor<float, 2> values = {{1, 2}, {3, 4}};
  const Tensor<float, 1> scale = {4, 9};
  CHECK(steps_of(run, {{"x", values}, {"scale", scale}}) == Steps{"sqrt", "multiply + square + subtract"});
  CHECK(floats_of(run({{"x", values}, {"scale", scale}})[0]) == shaped({2, 2}, {2, 30, 30, 132}));
}

TEST_CASE("a large reduction reads the chain before it, unless that is needed elsewhere") {
  constexpr Index rows = 300, cols = 130;
  const auto x = small_integers({rows, cols}, 1);
  const auto scale = small_integers({cols}, 2);
  for (const Index axis : {0, 1}) {
    Tensor<float, 1> sums = weft::zeros<float>({axis == 0 ? cols : rows});
    for (Index at = 0; at < x.size(); ++at)
      sums(axis == 0 ? at % cols : at / cols) += std::abs(x.data()[at] * scale(at % cols));
    Graph graph;
    const ValueId scaled =
        graph.add("multiply", {graph.add_input("x", {DType::float32, {rows, cols}}), graph.add_constant(scale)});
    const ValueId sizes = graph.add("abs", {scaled});
    graph.add_output("sums", graph.add("sum", {sizes}, {{"axes", Integers{axis}}}));
    CHECK(steps_of(Executor(graph), {{"x", x}}) == Steps{"multiply + abs + sum"});
    CHECK(Executor(graph).arena_bytes({{"x", x}}) == 0);
    CHECK(floats_of(Executor(graph)({{"x", x}})[0]) == values_of(sums));
    graph.add_output("sizes", sizes);
    CHECK(steps_of(Executor(graph), {{"x", x}}) == Steps{"multiply + abs", "sum"});
  }
}

TEST_CASE("narrow integers add, subtract and multiply in their own type, and wrap") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::int16, {3}});
  graph.add_output("y", graph.add("subtract", {graph.add("multiply", {graph.add("add", {x, x}), x}), x}));
  const Tensor<std::int16_t, 1> values = {-3, 200, 32767};
  CHECK(steps_of(Executor(graph), {{"x", values}}) == Steps{"add + multiply + subtract"});
  CHECK(values_of(Executor(graph)({{"x", values}})[0].as<std::int16_t, 1>()) == row({21, 14264, -32765}));
}

TEST_CASE("the arena holds only what is alive at once") {
  Graph graph;
  ValueId value = graph.add_input("x", {DType::float32, {64, 64}});
  for (unsigned layer = 0; layer < 10; ++layer) {
    value = graph.add("softmax", {graph.add("matmul", {value, graph.add_constant(small_integers({64, 64}, layer))})});
  }
  graph.add_output("y", value);
  CHECK(Executor(graph).arena_bytes({{"x", small_integers({64, 64}, 1)}}) == 2 * sizeof(float) * 64 * 64);
}

TEST_CASE("after the first run at a shape, running into the caller's memory allocates nothing") {
  const Executor run(small_network());
  const auto small = small_integers({1, 3, 8, 8}, 1);
  const auto large = small_integers({1, 3, 40, 24}, 2);
  auto logits = weft::empty<float>({1, 5});
  const auto run_both = [&] {
    run({{"image", small}}, {{"logits", logits}});
    run({{"image", large}}, {{"logits", logits}});
  };
  weft::release_scratch();
  CHECK(expect::allocations_in(run_both) > 0);
  CHECK(expect::allocations_in(run_both) == 0);
}

TEST_CASE("weights are packed once for all shapes") {
  Graph graph;
  const AnyConstant weights = small_integers({200, 300}, 1);
  const ValueId x = graph.add_input("x", {DType::float32, {dyn, 300}});
  const ValueId turned = graph.add("permute", {graph.add_constant(weights)}, {{"order", Integers{1, 0}}});
  graph.add_output("y", graph.add("matmul", {x, turned}));
  const Executor run(graph);
  for (const Index rows : {7, 20, 33}) run({{"x", small_integers({rows, 300}, 2)}});
  CHECK(weights.elements().buffer.cache()->count() == 1);
}

TEST_CASE("weights that planning has to make are shared by all plans") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float16, {300, dyn}});
  const ValueId weights = graph.add_constant(small_integers<weft::float16>({200, 300}, 1));
  graph.add_output("y", graph.add("matmul", {weights, x}));
  const auto blocks_kept_by_second_plan = [](const Graph& model) {
    const Executor run(model);
    const auto run_at = [&](Index cols) { run({{"x", small_integers<weft::float16>({300, cols}, 2)}}); };
    run_at(21);
    const long before = expect::live_blocks;
    run_at(20);
    return expect::live_blocks - before;
  };
  // Here they are cast before any plan is made.
  Graph widened;
  const ValueId y = widened.add_cast(widened.add_input("x", graph.type_of(x)), DType::float32);
  const ValueId product = widened.add("matmul", {widened.add_constant(small_integers({200, 300}, 1)), y});
  widened.add_output("y", widened.add_cast(product, DType::float16));
  CHECK(blocks_kept_by_second_plan(graph) == blocks_kept_by_second_plan(widened));
}

TEST_CASE("several threads run one executor at once") {
  const Graph graph = small_network();
  const Executor run(graph, {.cached_plans = 2});
  std::vector<AnyConstant> images;
  std::vector<expect::Values> expected;
  for (unsigned size = 4; size < 8; ++size) {
    images.emplace_back(small_integers({1, 3, size, 2 * size}, size));
    expected.push_back(floats_of(weft::evaluate(graph, {&images.back(), 1})[0]));
  }
  std::vector<int> right(4);
  std::vector<std::thread> threads;
  for (std::size_t thread = 0; thread < right.size(); ++thread) {
    threads.emplace_back([&, thread] {
      for (std::size_t turn = 0; turn < 20; ++turn) {
        const std::size_t which = (thread + turn) % images.size();
        right[thread] += floats_of(run({{"image", images[which]}})[0]) == expected[which] ? 1 : 0;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(right == std::vector<int>(4, 20));
}

TEST_CASE("a chain of 100,000 nodes runs") {
  Graph graph;
  ValueId value = graph.add_input("x", {DType::int32, {2, 3}});
  const ValueId one = graph.add_scalar(DType::int32, 1);
  for (int link = 0; link < 50'000; ++link) {
    value = graph.add("permute", {graph.add("add", {value, one})}, {{"order", Integers{1, 0}}});
  }
  graph.add_output("y", value);
  const auto y = Executor(graph)({{"x", expect::counting_up<std::int32_t>({2, 3})}})[0].as<std::int32_t, 2>();
  CHECK(values_of(y) == expect::matrix(2, 3, [](Index i, Index j) { return 50'000 + 3 * i + j; }));
}

TEST_CASE("on random graphs the executor agrees with plain evaluation") {
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    CAPTURE(seed);
    support::Random random(seed);
    const bool smooth = seed % 3 == 0;
    const auto [graph, inputs] = support::random_graph(random, {.smooth = smooth, .steps = smooth ? 8 : 30});
    std::vector<weft::NamedInput> named;
    for (const weft::Port& port : graph.inputs()) named.emplace_back(port.name, inputs[named.size()]);
    const std::vector<AnyConstant> expected = weft::evaluate(graph, inputs);
    const weft::Outputs outputs = Executor(graph)(named);
    const std::vector<bool> rounded = after_float_sums(graph);
    for (std::size_t place = 0; place < expected.size(); ++place) {
      // A step or a comparison can make any error of a last bit, so only smooth graphs can check those values.
      if (!smooth && rounded[graph.outputs()[place].value]) continue;
      CHECK(support::same_values(outputs[place], expected[place], smooth ? 1e-4 : 0));
    }
  }
}

TEST_CASE("a strided input is read where it lies, and each layout gets its own plan") {
  const Executor run(twice_plus_one());
  const Tensor<float, 2> x = {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  Tensor<float, 2> y = weft::zeros<float>({3, 3});
  for (int round = 0; round < 2; ++round) {
    run({{"x", x}}, {{"y", y}});
    CHECK(values_of(y) == shaped({3, 3}, {3, 5, 7, 9, 11, 13, 15, 17, 19}));
    run({{"x", weft::transpose(x)}}, {{"y", y}});
    CHECK(values_of(y) == shaped({3, 3}, {3, 9, 15, 5, 11, 17, 7, 13, 19}));
    run({{"x", weft::flip(y, 0)}}, {{"y", y}});
    CHECK(values_of(y) == shaped({3, 3}, {15, 27, 39, 11, 23, 35, 7, 19, 31}));
  }
}

TEST_CASE("a product joins the sum that reads it, and still rounds twice") {
  const auto a = weft::randn({3000}, 1);
  const auto b = weft::randn({3000}, 2);
  for (const bool is_read_again : {false, true}) {
    Graph graph;
    const ValueId x = graph.add_input("a", {DType::float32, {dyn}});
    const ValueId y = graph.add_input("b", {DType::float32, {dyn}});
    const ValueId product = graph.add("multiply", {graph.add("negate", {x}), y});
    const ValueId sum = graph.add("add", {y, product});
    graph.add_output("y", graph.add("subtract", {sum, is_read_again ? product : x}));
    const auto result = Executor(graph)({{"a", a}, {"b", b}})[0].as<float, 1>();
    Index wrong = 0;
    for (Index at = 0; at < a.size(); ++at) {
      const volatile float rounded = -a(at) * b(at);
      wrong += result(at) == (b(at) + rounded) - (is_read_again ? rounded : a(at)) ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

#include "weft/graph/trace.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "weft/graph/evaluate.hpp"

namespace {

using doctest::Contains;
using weft::AnyConstant;
using weft::dyn;
using weft::Graph;
using weft::Index;
using weft::newaxis;
using weft::none;
using weft::range;
using weft::whole;

/// Multiples of 1/8 from -2 to 2, or for integers those times 8, in no order.
template <class T = float, std::size_t Rank>
weft::Tensor<T, Rank> sample(const weft::Extent (&shape)[Rank], int seed = 1) {
  auto result = weft::empty<T>(shape);
  for (T& value : result) {
    seed = seed * 75 % 65537;
    value = static_cast<T>(static_cast<float>(seed % 33 - 16) / (weft::is_integer(weft::dtype_v<T>) ? 1.0F : 8.0F));
  }
  return result;
}

template <class Results>
std::vector<AnyConstant> values_of(const Results& results) {
  return std::apply([](const auto&... each) { return std::vector<AnyConstant>{AnyConstant(each)...}; }, results);
}

void check_graph(const Graph& graph, const std::vector<AnyConstant>& inputs, const std::vector<AnyConstant>& expected,
                 double tolerance) {
  const std::vector<AnyConstant> results = weft::evaluate(graph, inputs);
  REQUIRE(results.size() == expected.size());
  for (std::size_t output = 0; output < results.size(); ++output) {
    CAPTURE(output);
    REQUIRE(results[output].dtype() == expected[output].dtype());
    REQUIRE(results[output].shape() == expected[output].shape());
    const weft::Reals found = weft::reals_of(results[output]);
    const weft::Reals wanted = weft::reals_of(expected[output]);
    int wrong = 0;
    for (std::size_t at = 0; at < found.size(); ++at) {
      const bool same = found[at] == wanted[at] || (std::isnan(found[at]) && std::isnan(wanted[at]));
      wrong += same || std::abs(found[at] - wanted[at]) <= tolerance * (1 + std::abs(wanted[at])) ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

/// `model` gives a tuple. It is traced with static extents, and with `dynamic` ones too.
template <class Model, class... Tensors>
void check_traced(bool dynamic, double tolerance, const Model& model, const Tensors&... tensors) {
  const std::vector<AnyConstant> expected = values_of(model(tensors...));
  for (int pass = 0; pass < (dynamic ? 2 : 1); ++pass) {
    CAPTURE(pass);
    std::string name;
    const auto input = [&]<class X>(const X& x) {
      name += "x";
      return pass == 0 ? weft::input<weft::value_t<X>, X::rank()>(name, x.shape())
                       : weft::input<weft::value_t<X>, X::rank()>(name);
    };
    check_graph(weft::trace(model, input(tensors)...), {AnyConstant(tensors)...}, expected, tolerance);
  }
}

std::vector<const weft::GraphNode*> nodes_named(const Graph& graph, std::string_view op) {
  std::vector<const weft::GraphNode*> nodes;
  for (const weft::GraphNode& node : graph.nodes()) {
    if (node.op == op) nodes.push_back(&node);
  }
  return nodes;
}

}  // namespace

TEST_CASE("traced formulas give the same bits") {
  const auto model = [](const auto& x, const auto& n) {
    auto h = weft::eval(x * 2 + n);
    h += 0.1;
    h = weft::elu(h, {.alpha = 0.5}) - weft::gelu(x, {.tanh_approx = true});
    return std::tuple(h, weft::where(x > 0 && n != 3, n / 3, weft::clamp(x, -1, weft::lit<0.5>)),
                      (n * n * n >> 2) ^ weft::floor_div(n, 3), weft::cast<std::uint8_t>(x * 200));
  };
  check_traced(true, 0, model, sample({3, 37}), sample<std::int8_t>({37}, 2));
}

TEST_CASE("a traced number stays a float beside 16-bit floats") {
  const auto model = [](const auto& x) { return std::tuple(x * 0.1 + 1000.3, x * 2 < 0.2501); };
  check_traced(true, 0, model, sample<weft::float16>({70}));
}

TEST_CASE("a traced index takes the shape of the whole formula") {
  const auto model = [](const auto& row, const auto& matrix) {
    const auto early = row + weft::index<0>();
    return std::tuple(weft::where(weft::index<0>() < weft::index<-1>(), early, matrix), early + weft::eval(early));
  };
  check_traced(true, 0, model, sample({5}), sample({4, 5}, 2));
  check_traced(true, 0, model, sample({5}), sample({4, 1}, 2));
}

TEST_CASE("traced views and movement") {
  const auto model = [](const auto& x, const auto& at) {
    return std::tuple(x(-1, newaxis, range(none, none, -2)), weft::flip(weft::transpose(x), 1),
                      weft::reshape(x, {-1, 2}), weft::broadcast_to(x(0, whole, range(0, 1)), {2, 1, 3}, weft::two_way),
                      x(whole, at), x(0, whole, at), weft::pad(x, {1, -1, 2, 0}, {.value = 7}), weft::stack(-1, x, x),
                      weft::tile(x, {2, 1}), weft::triu(x, 1), weft::embedding(x(1), at, {.wrap_negative = true}));
  };
  check_traced(true, 0, model, sample({2, 5, 6}), weft::Tensor<Index, 1>{4, -1, 0});
}

TEST_CASE("traced functions with several results, and lists") {
  const auto model = [](const auto& x) {
    const auto parts = weft::split(x, {2, 4}, 1);
    const auto best = weft::topk(x, 2, {.axis = 0, .largest = false});
    return std::tuple(parts[1], weft::concat(parts, 1), weft::stack(weft::split(x, 2), 1), best.values, best.indices);
  };
  check_traced(false, 0, model, sample({4, 6}));
}

TEST_CASE("traced statistics") {
  const auto gamma = weft::constant(sample({6}, 3));
  const auto variance = weft::constant(weft::Tensor<float, 1>{1, 2, 3});
  const auto model = [&](const auto& x) {
    const auto statistics = weft::layer_norm_statistics(x, {6});
    return std::tuple(weft::var(x, {0, 2}, weft::correction(1), weft::keepdims), weft::max(x, 1, weft::initial(1)),
                      weft::argmax(x), weft::any(x > 1.8F, -1), weft::softmax(x, 1),
                      weft::layer_norm(x, {6}, none, gamma), weft::batch_norm(x, variance, variance), statistics.mean,
                      statistics.rstd);
  };
  check_traced(true, 1e-6, model, sample({2, 3, 6}));
}

TEST_CASE("a traced network keeps what is known of its extents") {
  const auto filters = weft::constant(sample({4, 3, 3, 3}, 2));
  const auto classes = weft::constant(sample({5, 4}, 3));
  const auto model = [&](const auto& image) {
    const auto features = weft::eval(weft::relu(weft::conv(image, filters, {.stride = 2, .padding = 1})));
    return std::tuple(features, weft::matmul(weft::mean(features, {2, 3}), weft::transpose(classes)));
  };
  check_traced(true, 1e-6, model, sample({2, 3, 8, 8}));
  const Graph graph = weft::trace(model, weft::input<float, 4>("image", {dyn, 3, 224, 224}));
  CHECK(to_string(graph.type_of(graph.outputs()[0])) == "float32[?, 4, 112, 112]");
  CHECK(to_string(graph.type_of(graph.outputs()[1])) == "float32[?, 5]");
}

TEST_CASE("tracing shares a Constant through its views") {
  const auto w = weft::constant(sample({5, 6}));
  const auto model = [&](const auto& x) {
    return std::tuple(x + w, x + weft::transpose(w), x + w(whole, range(2, 5)),
                      x + w(range(none, none, -2), range(1, none, 2)), x + weft::transpose(weft::flip(w, 1)),
                      x + weft::broadcast_to(w(whole, 4), {2, 5}));
  };
  const weft::Tensor<float, 2> x = {{1}};
  check_traced(true, 0, model, x);
  const Graph graph = weft::trace(model, weft::input<float, 2>("x", {1, 1}));
  const auto constants = nodes_named(graph, "const");
  REQUIRE(constants.size() == 1);
  CHECK(constants[0]->value.data<float>() == w.data());
}

TEST_CASE("tracing copies any other tensor as it is at that moment") {
  weft::Tensor<float, 2> offsets = {{1, 2}, {3, 4}};
  const auto model = [&](const auto& x) { return x + weft::transpose(offsets); };
  const Graph graph = weft::trace(model, weft::input<float, 0>("x", {}));
  offsets(0, 0) = 100;
  const AnyConstant ten = weft::Tensor<float, 0>(10);
  CHECK(weft::reals_of(weft::evaluate(graph, {&ten, 1})[0]) == weft::Reals{11, 13, 12, 14});
}

TEST_CASE("a trace names its inputs and outputs") {
  const auto names = [](const std::vector<weft::Port>& ports) {
    std::string text;
    for (const weft::Port& port : ports) text += port.name + " ";
    return text;
  };
  const auto a = weft::input<float, 1>("a", {3});
  CHECK(names(weft::trace([](auto x) { return -x; }, a).outputs()) == "output ");
  const auto model = [](auto x, auto y) { return std::tuple(x, weft::output("sum", x + y), std::vector{y, y}); };
  const Graph graph = weft::trace(model, a, weft::input<int, 1>("b"));
  CHECK(names(graph.inputs()) == "a b ");
  CHECK(names(graph.outputs()) == "output_0 sum output_2_0 output_2_1 ");
  CHECK_THROWS_WITH(weft::trace([](auto x, auto) { return x; }, a, a), Contains("two inputs are named 'a'"));
}

TEST_CASE("only the static extents of a Traced can be read") {
  const auto model = [](auto x, auto y) {
    const auto [rows, cols] = y.shape();
    CHECK(rows * cols == y.size());
    CHECK(x.shape()[1] == 3);
    CHECK(x.shape()[-1] == x.shape()[x.rank() - 1]);
    CHECK(!x.shape().is_static(0));
    CHECK_THROWS_WITH(x.shape()[0], Contains("is dynamic"));
    CHECK_THROWS_WITH(x.size(), Contains("is dynamic"));
    CHECK_THROWS_WITH(weft::split(x, 2), Contains("is dynamic"));
    CHECK_THROWS_AS(weft::zeros(x.shape()), weft::Error);
    CHECK_THROWS_WITH(x + y, Contains("do not broadcast"));
    return weft::reshape(weft::flatten(x), x.shape());
  };
  const Graph graph = weft::trace(model, weft::input<float, 2>("x", {dyn, 3}), weft::input<float, 2>("y", {2, 4}));
  CHECK(to_string(graph.type_of(graph.outputs()[0])) == "float32[?, 3]");
}

TEST_CASE("a Traced belongs to its trace") {
  const auto a = weft::input<float, 1>("a", {3});
  std::optional<weft::Traced<float, 1>> kept;
  const auto outer = [&](auto x) {
    kept = x;
    CHECK_THROWS_WITH(weft::trace([&](auto y) { return x + y; }, a), Contains("used in another"));
    CHECK_THROWS_WITH(weft::trace([&](auto) { return x; }, a), Contains("used in another"));
    auto part = x(range(0, 2));
    CHECK_THROWS_WITH(part += 1, Contains("writing through a slice"));
    return x;
  };
  weft::trace(outer, a);
  CHECK_THROWS_WITH(kept.value() + 1, Contains("after its trace"));
  CHECK_THROWS_WITH(weft::trace([&](auto y) { return y + kept.value(); }, a), Contains("after its trace"));
}

TEST_CASE("an expression that an assignment would change on tensors is refused") {
  const auto stale = Contains("after an assignment to a variable that it reads");
  const auto model = [&](auto h) {
    const auto twice = h * 2;
    const auto deeper = weft::sum(twice, 0) + 1;
    const auto part = h(range(0, 2));
    const auto halves = weft::split(h, 2);
    h = twice;
    CHECK_THROWS_WITH(weft::eval(twice), stale);
    CHECK_THROWS_WITH(h + deeper, stale);
    CHECK_THROWS_WITH(-part, stale);
    CHECK_THROWS_WITH(weft::concat(halves, 0), stale);
    auto negated = -h;
    h += 1;
    CHECK_THROWS_WITH(h = negated, stale);
    auto last = -h;
    h = 0;
    return last;
  };
  CHECK_THROWS_WITH(weft::trace(model, weft::input<float, 1>("h", {4})), stale);
}

TEST_CASE("assignments that change no expression are traced") {
  const auto model = [](const auto& x) {
    auto h = weft::eval(x);
    auto copy = h;
    const auto of_copy = copy * 2;
    const auto evaluated = weft::eval(h * 2);
    const auto halves = weft::split(h * 2, 2);
    h += 1;
    const auto before_swap = h * 2;
    std::swap(h, copy);
    auto shrinks = h;
    const auto detached = shrinks * 2;
    shrinks = weft::eval(x(range(0, 2)));
    return std::tuple(h, of_copy, evaluated, halves[1], before_swap, detached, shrinks);
  };
  check_traced(false, 0, model, sample({4}));
}

TEST_CASE("intrinsics are traced by their registered names") {
  const auto scaled = [](float x, std::int8_t n) { return static_cast<double>(x) * n; };
  const auto model = [&](const auto& x, const auto& n) { return std::tuple(weft::intrinsic<double>(scaled, x, n)); };
  const auto x = weft::input<float, 1>("x");
  const auto n = weft::input<std::int8_t, 1>("n");
  CHECK_THROWS_WITH(weft::trace(model, x, n), Contains("register_intrinsic first, as float64(float32, int8)"));
  weft::register_intrinsic<double(float, std::int8_t)>("scaled", scaled);
  check_traced(true, 0, model, sample({21}), sample<std::int8_t>({21}, 2));

  std::vector<int> seen;
  const auto note =
      weft::register_intrinsic<int(int), weft::side_effects>("note", [&seen, offsets = std::vector{7}](auto value) {
        seen.push_back(value);
        return value + offsets[0];
      });
  const auto noting = [&](auto v) { return weft::intrinsic<int, weft::Sign::any, weft::side_effects>(note, v); };
  const AnyConstant values = weft::Tensor<int, 1>{3, 1, 2};
  CHECK(weft::integers_of(weft::evaluate(weft::trace(noting, weft::input<int, 1>("v")), {&values, 1})[0]) ==
        weft::Integers{10, 8, 9});
  CHECK(seen == std::vector{3, 1, 2});
}

TEST_CASE("traced quantization") {
  const weft::Tensor<float, 1> scales = {0.5F, 0.25F, 0.1F};
  const auto weights = weft::constant(sample<std::int8_t>({4, 2}, 2));
  const auto model = [&](const auto& x) {
    const auto stored = weft::eval(weft::quantize<std::uint8_t>(x, scales, 100, 0));
    return std::tuple(weft::dequantize(stored, 0.5, 3), weft::integer_matmul(stored, weights, 100, 0));
  };
  check_traced(true, 0, model, sample({3, 4}));
}

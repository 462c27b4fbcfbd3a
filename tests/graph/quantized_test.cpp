#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "support/plain_integer_products.hpp"
#include "support/random_graph.hpp"
#include "weft/core/quantized.hpp"
#include "weft/graph/executor.hpp"

namespace {

using support::Random;
using support::Wide;
using weft::AnyConstant;
using weft::Attributes;
using weft::Dims;
using weft::DType;
using weft::Graph;
using weft::Index;
using weft::Integers;
using weft::Reals;
using weft::ValueId;
using Steps = std::vector<std::string>;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();
constexpr double infinity = std::numeric_limits<double>::infinity();

struct Limits {
  Index low, high;
};

Limits limits_of(DType type) {
  if (type == DType::int32) return {INT32_MIN, INT32_MAX};
  if (weft::size_of(type) == 1) return type == DType::int8 ? Limits{-128, 127} : Limits{0, 255};
  return type == DType::int16 ? Limits{-32768, 32767} : Limits{0, 65535};
}

Reals random_stored(Random& random, DType type, Index count) {
  Reals values(static_cast<std::size_t>(count));
  for (double& value : values) value = static_cast<double>(random.between(limits_of(type).low, limits_of(type).high));
  return values;
}

/// Each value less the zero point of its run.
Wide centred(const Reals& values, const Reals& zero_points, std::size_t run = 1) {
  Wide result;
  for (const double value : values) {
    result.push_back(static_cast<Index>(value - zero_points[result.size() / run % zero_points.size()]));
  }
  return result;
}

double stored_for(float steps, double zero_point, Limits limits) {
  const double rounded = std::isnan(steps) ? 0 : std::nearbyint(steps);
  return std::clamp(rounded + zero_point, static_cast<double>(limits.low), static_cast<double>(limits.high));
}

/// A graph with the values of its inputs.
class Model {
 public:
  Graph graph;

  ValueId input(DType type, const Dims& shape, const Reals& values) {
    inputs_.push_back(support::constant_of(values, shape, type));
    return graph.add_input("x" + std::to_string(inputs_.size()), {type, shape});
  }
  ValueId fixed(DType type, const Dims& shape, const Reals& values) {
    return graph.add_constant(support::constant_of(values, shape, type));
  }
  ValueId either(Random& random, DType type, const Dims& shape, const Reals& values) {
    return random.one_in(3) ? input(type, shape, values) : fixed(type, shape, values);
  }
  ValueId scale(double value) { return graph.add_scalar(DType::float32, value); }

  Reals run(ValueId result) const {
    const weft::Outputs outputs = executor_for(result)(named_inputs());
    return weft::reals_of(AnyConstant(outputs[0]));
  }

  Steps steps(ValueId result) const {
    Steps steps;
    for (const weft::StepProfile& step : executor_for(result).profile(named_inputs())) steps.push_back(step.operators);
    return steps;
  }

 private:
  weft::Executor executor_for(ValueId result) const {
    Graph whole = graph;
    whole.add_output("y", result);
    return weft::Executor(whole);
  }

  std::vector<weft::NamedInput> named_inputs() const {
    std::vector<weft::NamedInput> named;
    for (const weft::Port& port : graph.inputs()) named.emplace_back(port.name, inputs_[named.size()]);
    return named;
  }

  std::vector<AnyConstant> inputs_;
};

DType random_narrow_type(Random& random) {
  return random.among({DType::int8, DType::uint8, DType::int8, DType::uint8, DType::int16, DType::uint16});
}

void check_sums(const Reals& found, const Wide& expected) {
  support::check_close(found, Reals(expected.begin(), expected.end()));
}

}  // namespace

TEST_CASE("quantize in a graph rounds ties to even, adds the zero point after that, and gives it for NaN") {
  Model model;
  const ValueId x = model.input(DType::float32, {8}, {0.5, 1.5, 2.5, -2.5, 300, not_a_number, -infinity, 1e30});
  const auto quantized = [&](DType type, double zero_point) {
    return model.run(model.graph.add("quantize", {x, model.scale(1), model.graph.add_scalar(type, zero_point)}));
  };
  CHECK(quantized(DType::int8, 0) == Reals{0, 2, 2, -2, 127, 0, -128, 127});
  CHECK(quantized(DType::int8, 1) == Reals{1, 3, 3, -1, 127, 1, -128, 127});
  CHECK(quantized(DType::uint16, 65'001) == Reals{65'001, 65'003, 65'003, 64'999, 65'301, 65'001, 0, 65'535});
  CHECK(quantized(DType::int32, 0) == Reals{0, 2, 2, -2, 300, 0, INT32_MIN, INT32_MAX});
}

TEST_CASE("quantize and dequantize in a graph take parameters along any axis, constant or not") {
  support::for_each_seed(40, [](Random& random) {
    const DType type = random.one_in(6) ? DType::int32 : random_narrow_type(random);
    const Dims shape = random.shape(3, 2000);
    const auto axis = static_cast<std::size_t>(random.between(0, 2));
    const Dims parameter = random.among({Dims{}, Dims{1}, Dims{shape[axis]}, Dims{shape[axis]}});
    const Reals zeros = type == DType::int32 ? Reals(static_cast<std::size_t>(parameter.product()))
                                             : random_stored(random, type, parameter.product());
    Reals scales, values, stored, reals;
    while (scales.size() < zeros.size()) scales.push_back(static_cast<float>(random.between(1, 999)) / 77);
    for (Index at = 0; at < shape.product(); ++at) {
      const auto line = static_cast<std::size_t>(at / shape.part(axis + 1, 3).product() % parameter.product());
      const auto scale = static_cast<float>(scales[line]);
      // Near ties, multiplying by the reciprocal would often round the other way.
      const float value = (static_cast<float>(random.between(-200, 200)) + 0.5F) * scale;
      values.push_back(value);
      stored.push_back(stored_for(value / scale, zeros[line], limits_of(type)));
      reals.push_back(static_cast<float>(stored.back() - zeros[line]) * scale);
    }
    Model model;
    const ValueId scale = model.either(random, DType::float32, parameter, scales);
    const ValueId zero = model.either(random, type, parameter, zeros);
    const Attributes along = {{"axis", static_cast<Index>(axis) - random.among({0, 3})}};
    const ValueId q = model.graph.add("quantize", {model.input(DType::float32, shape, values), scale, zero}, along);
    support::check_close(model.run(q), stored);
    support::check_close(model.run(model.graph.add("dequantize", {q, scale, zero}, along)), reals);
  });
}

TEST_CASE("requantize adds its bias exactly, however large, and keeps to its limits") {
  support::for_each_seed(40, [](Random& random) {
    const DType type = random_narrow_type(random);
    const Dims shape = {random.extent(20), random.extent(200)};
    const Dims parameter = random.one_in(4) ? Dims{} : Dims{shape[1]};
    const double range = random.among({1.0, 1e-7});
    Reals sums = random_stored(random, DType::int32, shape.product());
    Reals bias = random_stored(random, DType::int32, parameter.product());
    for (double& sum : sums) sum = std::trunc(sum * range);
    for (double& term : bias) term = std::trunc(term * range);
    Reals multipliers;
    while (multipliers.size() < bias.size()) {
      multipliers.push_back(
          random.among({0x1p-26F, 1e-8F, 3e-8F, 0.5F, 0.37F, 0.0F, 1e30F, static_cast<float>(infinity)}));
    }
    const double zero = random_stored(random, type, 1)[0];
    const Limits limits = random.one_in(2) ? limits_of(type) : Limits{static_cast<Index>(zero), limits_of(type).high};
    Reals expected;
    for (const double sum : sums) {
      const std::size_t col = expected.size() % bias.size();
      expected.push_back(
          stored_for(static_cast<float>(sum + bias[col]) * static_cast<float>(multipliers[col]), zero, limits));
    }
    Model model;
    const std::vector<ValueId> operands = {model.input(random.one_in(5) ? DType::int64 : DType::int32, shape, sums),
                                           model.either(random, DType::int32, parameter, bias),
                                           model.either(random, DType::float32, parameter, multipliers),
                                           model.either(random, type, {}, {zero})};
    support::check_close(model.run(model.graph.add("requantize", operands, {{"low", limits.low}})), expected);
  });
}

TEST_CASE("quantized_add is dequantize, add, quantize and clamp, bit for bit") {
  support::for_each_seed(40, [](Random& random) {
    const DType types[] = {random_narrow_type(random), random_narrow_type(random), random_narrow_type(random)};
    const Dims shapes[] = {{3, 171}, random.among({Dims{3, 171}, Dims{3, 171}, Dims{171}, Dims{3, 1}})};
    Model model;
    std::vector<ValueId> operands;
    Reals stored[2];
    float scales[3] = {};
    double zeros[3] = {};
    for (std::size_t side = 0; side < 3; ++side) {
      if (side < 2) {
        stored[side] = random_stored(random, types[side], shapes[side].product());
        operands.push_back(model.input(types[side], shapes[side], stored[side]));
      }
      scales[side] = static_cast<float>(random.between(1, 4)) / static_cast<float>(10 * limits_of(types[side]).high);
      zeros[side] = random_stored(random, types[side], 1)[0];
      operands.push_back(random.one_in(9) ? model.input(DType::float32, {1}, {scales[side]})
                                          : model.scale(scales[side]));
      operands.push_back(model.graph.add_scalar(types[side], zeros[side]));
    }
    const Limits limits = {limits_of(types[2]).low + 3, limits_of(types[2]).high - 5};
    Reals expected;
    for (std::size_t at = 0; at < stored[0].size(); ++at) {
      const std::size_t other = stored[1].size() == 3 ? at / 171 : at % stored[1].size();
      const volatile float a = static_cast<float>(stored[0][at] - zeros[0]) * scales[0];  // so that they are not fused
      const volatile float b = static_cast<float>(stored[1][other] - zeros[1]) * scales[1];
      expected.push_back(stored_for((a + b) / scales[2], zeros[2], limits));
    }
    support::check_close(
        model.run(model.graph.add("quantized_add", operands, {{"low", limits.low}, {"high", limits.high}})), expected);
  });
}

TEST_CASE("integer_matmul in a graph matches int64 loops, with zero points for rows and columns") {
  support::for_each_seed(40, [](Random& random) {
    const DType left = random_narrow_type(random);
    const DType right = random_narrow_type(random);
    const Index rows = random.extent(20);
    const Index depth = random.extent(100);
    const Index cols = random.extent(100);
    const Dims left_zero = random.among({Dims{}, Dims{}, Dims{1}, Dims{1, 1}, Dims{rows}, Dims{2, rows, 1}});
    const Dims right_zero = random.among({Dims{}, Dims{cols}, Dims{cols}, Dims{1, cols}});
    const Reals a = random_stored(random, left, 2 * rows * depth);
    const Reals b = random_stored(random, right, depth * cols);
    const Reals a_zero = random_stored(random, left, left_zero.product());
    const Reals b_zero = random_stored(random, right, right_zero.product());
    Model model;
    const ValueId sums = model.graph.add(
        "integer_matmul",
        {model.input(left, {2, rows, depth}, a), model.either(random, right, {depth, cols}, b),
         model.either(random, left, left_zero, a_zero), model.either(random, right, right_zero, b_zero)},
        {{"wide", weft::detail::needs_wide_sums(left, right, depth) || random.one_in(6)}});
    check_sums(model.run(sums), support::plain_integer_matmul(centred(a, a_zero, static_cast<std::size_t>(depth)),
                                                              centred(b, b_zero), 1, 2 * rows, depth, cols));
  });
}

TEST_CASE("integer_conv in a graph matches int64 loops") {
  support::for_each_seed(40, [](Random& random) {
    const DType left = random_narrow_type(random);
    const DType right = random_narrow_type(random);
    const support::Geometry geometry =
        support::random_geometry(random, static_cast<std::size_t>(random.between(1, 2)), 60);
    const support::ConvSizes sizes =
        random.one_in(3) ? support::ConvSizes{1, 20, 1, 1} : support::ConvSizes{2, random.between(1, 2), 3, 17};
    const Dims input = geometry.input_shape(sizes.images, sizes.groups * sizes.channels);
    const Dims weights = sizes.weights(geometry);
    const Index depth = weights.product() / weights[0];
    const Dims each_filter = random.one_in(3) ? Dims{} : Dims{weights[0]};
    const Reals x = random_stored(random, left, input.product());
    const Reals w = random_stored(random, right, weights.product());
    const Reals x_zero = random_stored(random, left, 1);
    const Reals w_zero = random_stored(random, right, each_filter.product());
    Integers padding;
    for (const support::Slide& axis : geometry.axes) padding.push_back(axis.before);
    for (const support::Slide& axis : geometry.axes) padding.push_back(axis.after);
    Model model;
    const ValueId sums =
        model.graph.add("integer_conv",
                        {model.input(left, input, x), model.either(random, right, weights, w),
                         model.either(random, left, {1}, x_zero), model.either(random, right, each_filter, w_zero)},
                        {{"stride", geometry.each(&support::Slide::stride)},
                         {"dilation", geometry.each(&support::Slide::dilation)},
                         {"padding", padding},
                         {"groups", sizes.groups},
                         {"channels_last", geometry.channels_last},
                         {"wide", weft::detail::needs_wide_sums(left, right, depth)}});
    check_sums(
        model.run(sums),
        plain_integer_conv(centred(x, x_zero), centred(w, w_zero, static_cast<std::size_t>(depth)), geometry, sizes));
  });
}

TEST_CASE("sums that could overflow int32 are refused, and are exact when wide") {
  Model model;
  const ValueId x = model.input(DType::uint8, {40'000}, Reals(40'000, 255));
  const ValueId zero = model.graph.add_scalar(DType::uint8, 0);
  CHECK_THROWS_WITH_AS(model.graph.add("integer_matmul", {x, x, zero, zero}), doctest::Contains("overflow int32"),
                       weft::Error);
  CHECK(model.run(model.graph.add("integer_matmul", {x, x, zero, zero}, {{"wide", true}})) ==
        Reals{40'000.0 * 255 * 255});
}

TEST_CASE("a quantized layer with its residual is one pass") {
  Random random(1);
  Model model;
  Graph& graph = model.graph;
  const Reals x = random_stored(random, DType::int8, 16 * 25);
  const Reals w = random_stored(random, DType::int8, 16 * 16 * 9);
  const Reals bias = random_stored(random, DType::int16, 16);
  const ValueId input = model.input(DType::int8, {1, 16, 5, 5}, x);
  const ValueId zero = graph.add_scalar(DType::int8, -3);
  const ValueId sums = graph.add("integer_conv", {input, model.fixed(DType::int8, {16, 16, 3, 3}, w), zero, zero},
                                 {{"padding", Integers{1}}});
  const ValueId layer =
      graph.add("requantize", {sums, model.fixed(DType::int32, {16}, bias), model.scale(0x1p-10), zero});
  const ValueId one = model.scale(1);
  const ValueId block =
      graph.add("quantized_add", {layer, one, zero, input, one, zero, model.scale(2), zero}, {{"low", -3}});
  CHECK(model.steps(block) == Steps{"byte_conv + requantize_each + add_bytes"});

  Reals expected;
  for (const std::int64_t sum : support::plain_integer_conv(
           centred(x, {-3}), centred(w, {-3}), {{{5, 3, 1, 1, 1, 1}, {5, 3, 1, 1, 1, 1}}}, {1, 1, 16, 16})) {
    const std::size_t at = expected.size();
    const double stored =
        stored_for(static_cast<float>(static_cast<double>(sum) + bias[at / 25]) * 0x1p-10F, -3, {-128, 127});
    expected.push_back(stored_for(static_cast<float>(stored + 3 + x[at] + 3) / 2, -3, {-3, 127}));
  }
  support::check_close(model.run(block), expected);
}

TEST_CASE("a product of bfloat16 reads them as they are and adds up in float") {
  Random random(2);
  const Reals a = random_stored(random, DType::int8, 7 * 301);
  const Reals b = random_stored(random, DType::int8, 301 * 19);
  const Wide sums = support::plain_integer_matmul(centred(a, {0}), centred(b, {0}), 1, 7, 301, 19);
  Model model;
  Graph& graph = model.graph;
  const ValueId x = model.input(DType::bfloat16, {7, 301}, a);
  const ValueId w = model.fixed(DType::bfloat16, {301, 19}, b);
  const ValueId widened = graph.add("matmul", {graph.add_cast(x, DType::float32), graph.add_cast(w, DType::float32)});
  CHECK(model.steps(widened) == Steps{"bfloat16_matmul"});
  check_sums(model.run(widened), sums);
  const ValueId narrow = graph.add("matmul", {x, w});
  CHECK(model.steps(narrow) == Steps{"bfloat16_matmul + cast"});
  support::check_close(model.run(narrow), Reals(sums.begin(), sums.end()), 0, 0x1p-8);
}

TEST_CASE("quantized operators name what does not fit") {
  Graph graph;
  const ValueId x = graph.add_input("x", {DType::float32, {2, 3}});
  const ValueId q = graph.add_input("q", {DType::int8, {3, 3}});
  const ValueId scale = graph.add_scalar(DType::float32, 1);
  const ValueId zero = graph.add_scalar(DType::int8, 0);
  const ValueId two_scales = graph.add_input("scales", {DType::float32, {2}});
  const ValueId two_zeros = graph.add_input("zeros", {DType::int8, {2}});
  const ValueId sums = graph.add("integer_matmul", {q, q, zero, zero});
  const auto fails = [&](const char* text, const char* op, const std::vector<ValueId>& operands,
                         const Attributes& options = {}) {
    CHECK_THROWS_WITH_AS(graph.add(op, operands, options), doctest::Contains(text), weft::Error);
  };
  fails("along axis 1", "quantize", {x, two_scales, zero});
  fails("the zero point must be", "quantize", {x, scale, scale});
  fails("the scale must be", "quantize", {x, zero, zero});
  fails("the zero point must be int8", "dequantize", {q, scale, graph.add_scalar(DType::uint8, 0)});
  fails("no int8 lies between", "requantize", {sums, graph.add_scalar(DType::int32, 0), scale, zero}, {{"low", 128}});
  fails("one for each column", "integer_matmul", {q, q, zero, two_zeros});
  fails("one for each row", "integer_matmul", {q, q, two_zeros, zero});
  fails("cannot multiply float32", "integer_matmul", {x, q, scale, zero});
  fails("must have rank 3 or more", "integer_conv", {q, q, zero, zero});
  fails("zero point that fits", "add_bytes", {q, q}, {{"zero_points", Integers{0, 0}}});
}

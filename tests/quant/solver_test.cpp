#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "support/expect.hpp"
#include "support/random_graph.hpp"
#include "weft/quant/configuration.hpp"
#include "weft/quant/statistics.hpp"

namespace {

using namespace weft::quant;
using support::constant_of;
using weft::DType;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A result and the operand that uses it.
struct Edge {
  ConstraintGraph constraints{Configuration().candidates};
  Id result = constraints.add_result(0, "conv", DType::float32);
  Id operand = constraints.add_operand(1, "relu", 0, 0, DType::float32);

  Edge() { constraints.couple(result, operand); }
};

}  // namespace

TEST_CASE("an asymmetric type covers its range and zero") {
  CHECK(solve_asymmetric(DType::int8, {-1, 3}) == Parameters{{static_cast<float>(4.0 / 255)}, -64});
  CHECK(solve_asymmetric(DType::int8, {2, 6}) == Parameters{{static_cast<float>(6.0 / 255)}, -128});
  CHECK(solve_asymmetric(DType::uint8, {-5, -1}) == Parameters{{static_cast<float>(5.0 / 255)}, 255});
  CHECK(solve_asymmetric(DType::int8, {0, 0}) == Parameters{{1}, -128});
  CHECK(solve_asymmetric(DType::int8, {0, 1e-40}).scales[0] == 1);
  CHECK_FAILS("reversed or not finite", solve_asymmetric(DType::int8, {3, 1}));
  CHECK_FAILS("reversed or not finite", solve_asymmetric(DType::int8, {0, infinity}));
}

TEST_CASE("weights have a scale for each channel, which is 1 for a channel of zeros") {
  const Range channels[] = {{-254, 3}, {0, 0}, {-1, 63.5}};
  CHECK(solve_symmetric(DType::int8, channels, 1) == Parameters{{2, 1, 0.5}, 0, 1});
}

TEST_CASE("statistics merge over batches, skip what is not finite, and follow an axis") {
  Statistics statistics;
  statistics.axis = 1;
  statistics.add(constant_of({1, 10, 3, infinity}, {2, 2}));
  statistics.add(constant_of({8, std::nan("")}, {1, 2}));
  CHECK(statistics.moments.count == 4);
  CHECK(statistics.moments.non_finite == 2);
  CHECK(*statistics.moments.range() == Range{1, 10});
  CHECK(statistics.moments.mean == doctest::Approx(5.5));
  CHECK(statistics.moments.variance() == doctest::Approx(13.25));
  CHECK(*statistics.channels[0].range() == Range{1, 8});
  CHECK(statistics.channels[0].variance() == doctest::Approx(26.0 / 3));
  CHECK(statistics.channels[1].count == 1);
}

TEST_CASE("a histogram clips a rare outlier, and keeps a range that is evenly filled") {
  support::Random random(1);
  Statistics statistics;
  statistics.add(support::random_constant(random, {1 << 20}), true);
  const Range even = statistics.histogram.best_range(*statistics.moments.range(), 256);
  CHECK(even.low < -0.98);
  CHECK(even.high > 0.98);
  // n (h + 1)² / (12 * 255²) + (20 - h)² is least at h = 7.96.
  statistics.add(constant_of({20}, {1}), true);
  CHECK(statistics.histogram.best_range(*statistics.moments.range(), 256).high == doctest::Approx(7.96).epsilon(0.03));
}

TEST_CASE("ranges of equal salience unite, and a higher one replaces them") {
  Edge edge;
  edge.constraints.require_range(edge.result, {-1, 1}, Salience::measured);
  edge.constraints.require_range(edge.operand, {0, 3}, Salience::measured);
  CHECK(edge.constraints.propagate());
  CHECK(edge.constraints.selected(edge.result)->parameters == solve_asymmetric(DType::int8, {-1, 3}));
  CHECK_FALSE(edge.constraints.propagate());

  edge.constraints.require_range(edge.operand, {0, 0.5}, Salience::forced);
  CHECK(edge.constraints.propagate());
  CHECK(edge.constraints.selected(edge.result)->parameters == solve_asymmetric(DType::int8, {0, 0.5}));
}

TEST_CASE("explicit parameters beat a range of equal salience, but not a higher one") {
  Edge edge;
  edge.constraints.require_range(edge.result, {-1, 3}, Salience::forced);
  edge.constraints.require_parameters(edge.operand, {{0.5}, 3}, Salience::measured);
  edge.constraints.propagate();
  CHECK(edge.constraints.selected(edge.operand)->parameters.zero_point == -64);
  edge.constraints.require_parameters(edge.operand, {{0.5}, 3}, Salience::forced);
  edge.constraints.propagate();
  CHECK(edge.constraints.selected(edge.result)->parameters == Parameters{{0.5}, 3});
}

TEST_CASE("contradictions name both anchors") {
  Edge edge;
  SUBCASE("parameters") {
    edge.constraints.require_parameters(edge.result, {{1}, 0}, Salience::forced);
    edge.constraints.require_parameters(edge.operand, {{2}, 0}, Salience::forced);
    CHECK_FAILS("Result<conv> and Operand<relu,0> ask for different parameters", edge.constraints.propagate());
  }
  SUBCASE("expressed types") {
    edge.constraints.couple(edge.operand, edge.constraints.add_result(1, "relu", DType::float64));
    CHECK_FAILS("Result<conv> is float32, but is coupled to Result<relu>", edge.constraints.propagate());
  }
}

TEST_CASE("a cluster with no range or no candidate stays float, and says why") {
  Edge edge;
  const Id cluster = edge.constraints[edge.result].cluster;
  edge.constraints.propagate();
  CHECK_FALSE(edge.constraints.selected(edge.result));
  CHECK(edge.constraints[cluster].remark == "it has no range");
  edge.constraints.require_range(edge.result, {0, 1}, Salience::measured);
  edge.constraints.disable(edge.operand, 0b1111);
  edge.constraints.propagate();
  CHECK_FALSE(edge.constraints.selected(edge.result));
  CHECK(edge.constraints[cluster].remark == "no candidate type is left");
}

TEST_CASE("a bias follows its input's and weights' scales, also when they change") {
  ConstraintGraph constraints(Configuration().candidates);
  const auto add_edge = [&](Scheme scheme) {
    const Id operand = constraints.add_operand(3, "conv", 0, 0, DType::float32);
    constraints.couple(constraints.add_result(0, "const", DType::float32), operand);
    constraints.allow_only(operand, scheme);
    return operand;
  };
  const Id bias = add_edge(Scheme::explicit_scale);
  const Id input = add_edge(Scheme::asymmetric);
  const Id weight = add_edge(Scheme::symmetric_axis);
  constraints.propagate_scale(input, weight, bias);
  constraints.require_range(input, {0, 510}, Salience::measured);
  constraints.require_range(weight, {-381, 127}, Salience::measured);
  constraints.require_channels(weight, {{-381, 0}, {0, 127}}, 0);
  SUBCASE("in two rounds") {
    constraints.propagate(2);
    CHECK(*constraints.selected(bias) == QuantizedType{DType::int32, DType::float32, {{6, 2}, 0, 0}});
    constraints.require_range(input, {0, 255}, Salience::forced);
    constraints.propagate();
    CHECK(constraints.selected(bias)->parameters.scales == std::vector<float>{3, 1});
  }
  SUBCASE("and not in one") { CHECK_FAILS("did not settle in 1 rounds", constraints.propagate(1)); }
}

TEST_CASE("labels and DOT show the anchors, and no orphan") {
  Edge edge;
  const Id other = edge.constraints.add_result(1, "a\"b", DType::float32);
  edge.constraints.couple(other, edge.constraints.add_operand(2, "output", 0, 1, DType::float32));
  edge.constraints.couple(edge.operand, other);
  edge.constraints.require_range(edge.operand, {-1, 3}, Salience::forced);
  edge.constraints.allow_only(edge.operand, Scheme::asymmetric);
  edge.constraints.propagate();
  CHECK(edge.constraints.label(edge.operand) ==
        "Operand<relu,0> [-1, 3] salience 100 disabled 2,3 int8 scale 0.0157 zero -64");
  const std::string dot = edge.constraints.to_dot();
  CHECK(dot.starts_with("digraph constraints {\n  rankdir=LR;\n  n0 [shape=box, style=rounded, label=\"Result<conv>"));
  CHECK(dot.find("Result<a\\\"b>") != std::string::npos);
  CHECK(dot.find("SolveUniform") != std::string::npos);
  CHECK(dot.find("SolveUniform") == dot.rfind("SolveUniform"));
}

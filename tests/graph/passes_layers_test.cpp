#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "graph/pass_checks.hpp"

namespace {

using namespace pass_checks;

constexpr double rounding = 1e-5;

/// The parts of a batch norm over [2, 4, 3, 4], where a bare [C] would broadcast along the width.
struct Spelling : Model {
  ValueId x = input({2, 4, 3, 4});
  ValueId mean = parameter(), variance = parameter(), gamma = parameter(), beta = parameter();
  ValueId eps = number(1e-3);

  ValueId parameter() { return reshape(constant({4}, 0.5, 1), {4, 1, 1}); }
  ValueId centred() { return add("subtract", {x, mean}); }
  ValueId deviation() { return add("sqrt", {add("add", {variance, eps})}); }
  ValueId quotient() { return add("divide", {centred(), deviation()}); }
  void finish(ValueId unit) { output(add("add", {add("multiply", {unit, gamma}), beta})); }
};

TEST_CASE("recognize_batch_norm gives one node for each spelling") {
  Spelling model;
  SUBCASE("a quotient") { model.finish(model.quotient()); }
  SUBCASE("a product with 1 / sqrt") {
    model.finish(model.add("multiply", {model.centred(), model.add("divide", {model.number(1), model.deviation()})}));
  }
  SUBCASE("rsqrt, with every operand swapped") {
    const ValueId factor = model.add("rsqrt", {model.add("add", {model.eps, model.variance})});
    const ValueId unit = model.add("multiply", {factor, model.centred()});
    model.output(model.add("add", {model.beta, model.add("multiply", {model.gamma, unit})}));
  }
  SUBCASE("the last axis") {
    for (ValueId* parameter : {&model.mean, &model.variance, &model.gamma, &model.beta})
      *parameter = model.constant({4}, 0.5, 1);
    model.finish(model.quotient());
  }
  CHECK(operators_of(model.after(passes::recognize_batch_norm, rounding)) == "batch_norm");
  passes::make_broadcastable(model);
  CHECK(operators_of(model.after(passes::recognize_batch_norm, rounding)) == "batch_norm");
}

TEST_CASE("recognize_batch_norm leaves what only looks like one") {
  Spelling model;
  SUBCASE("mean - x") {
    model.finish(model.add("divide", {model.add("subtract", {model.mean, model.x}), model.deviation()}));
  }
  SUBCASE("the inverse quotient") { model.finish(model.add("divide", {model.deviation(), model.centred()})); }
  SUBCASE("a numerator of 2") {
    model.finish(model.add("multiply", {model.centred(), model.add("divide", {model.number(2), model.deviation()})}));
  }
  SUBCASE("an intermediate with another user") {
    const ValueId unit = model.quotient();
    model.finish(unit);
    model.output(unit);
  }
  SUBCASE("other parameters") {
    SUBCASE("a tensor eps") { model.eps = model.parameter(); }
    SUBCASE("a bare gamma") { model.gamma = model.constant({4}); }
    SUBCASE("mixed types") {
      model.gamma = model.add_constant(random_constant(model.random, {4, 1, 1}, DType::float16));
    }
    model.finish(model.quotient());
  }
  CHECK(model.is_left_by(passes::recognize_batch_norm));
}

ValueId batch_norm(Model& model, ValueId x, Index axis, ValueId variance = weft::no_value) {
  const Dims channels = {model.type_of(x).shape[static_cast<std::size_t>(axis)]};
  if (variance == weft::no_value) variance = model.constant(channels, 0.5, 1);
  return model.add("batch_norm",
                   {x, model.constant(channels), variance, model.constant(channels), model.constant(channels)},
                   {{"axis", axis}, {"eps", 0.0}});
}

TEST_CASE("fold_batch_norm moves the statistics into the weights") {
  Model model;
  const ValueId x = model.input({dyn, 4, 5, 5});
  const ValueId weights = model.constant({4, 2, 3, 3});
  const auto folded = [&] { return operators_of(model.after(passes::fold_batch_norm, rounding)); };
  SUBCASE("of a convolution, twice over") {
    const ValueId y = model.add("conv", {x, weights, model.constant({4})}, {{"groups", 2}});
    model.output(batch_norm(model, batch_norm(model, y, 1), 1));
    CHECK(folded() == "conv");
  }
  SUBCASE("of a transposed convolution, past a bias") {
    const ValueId y = model.add("conv_transpose", {x, weights}, {{"groups", 2}});
    model.output(batch_norm(model, model.add("add", {model.constant({4, 1, 1}), y}), 1));
    CHECK(folded() == "conv_transpose");
  }
  SUBCASE("of a matmul, which stay transposed") {
    const ValueId y = model.add("matmul", {x, model.permute(model.constant({6, 5}), {1, 0})});
    model.output(batch_norm(model, model.add("add", {y, model.constant({6})}), 3));
    CHECK(folded() == "permute matmul add");
  }
  SUBCASE("in a copy, if they are shared") {
    model.output(batch_norm(model, model.add("conv", {x, weights}, {{"groups", 2}}), 1));
    model.output(model.add("conv", {x, weights}, {{"groups", 2}}));
    CHECK(folded() == "conv conv");
  }
}

TEST_CASE("fold_batch_norm leaves what it cannot fold") {
  Model model;
  const ValueId x = model.input({1, 2, 2, 2});
  const auto conv = [&](ValueId weights) { return model.add("conv", {x, weights}); };
  const Dims kernel = {2, 2, 1, 1};
  const ValueId y = conv(model.constant(kernel));
  SUBCASE("variable weights") { model.output(batch_norm(model, conv(model.input(kernel)), 1)); }
  SUBCASE("a variable parameter") { model.output(batch_norm(model, y, 1, model.input({2}))); }
  SUBCASE("another axis") { model.output(batch_norm(model, y, 2)); }
  SUBCASE("an infinite scale") { model.output(batch_norm(model, y, 1, model.add_constant(constant_of({1, 0}, {2})))); }
  SUBCASE("a bias alone") { model.output(model.add("add", {y, model.constant({2, 1, 1})})); }
  SUBCASE("a producer with another user") {
    model.output(batch_norm(model, y, 1));
    model.output(y);
  }
  SUBCASE("quantized weights") {
    const ValueId bytes = model.add_constant(random_constant(model.random, kernel, DType::int8));
    const ValueId weights = model.add("dequantize", {bytes, model.number(0.1), model.add_scalar(DType::int8, 0)});
    model.output(batch_norm(model, conv(weights), 1));
  }
  SUBCASE("weights that would overflow") {
    const auto half = [&](double value, const Dims& shape) {
      return model.add_constant(constant_of({value}, shape, DType::float16));
    };
    const ValueId small = model.add("conv", {model.input({1, 1, 1}, DType::float16), half(1000, {1, 1, 1})});
    model.output(model.add("batch_norm", {small, half(0, {1}), half(1, {1}), half(1000, {1}), half(0, {1})}));
  }
  CHECK(model.is_left_by(passes::fold_batch_norm));
}

TEST_CASE("fold_scale_and_shift folds arithmetic on each channel, and no other") {
  Model model;
  ValueId y = model.add("conv", {model.input({1, 2, 4, 3}), model.constant({3, 2, 1, 1})});
  y = model.add("multiply", {model.constant({3, 1, 1}), y});
  y = model.add("divide", {model.add("subtract", {y, model.constant({1, 3, 1, 1})}), model.number(2)});
  model.output(model.add("add", {y, model.constant({3})}));
  CHECK(operators_of(model.after(passes::fold_scale_and_shift, rounding)) == "conv add");
}

TEST_CASE("fold_scale_and_shift leaves a scale that would make the weights underflow") {
  const auto is_left = [](DType type, double weight, double scale) {
    Model model;
    const ValueId weights = model.add_constant(constant_of({weight}, {1, 1, 1}, type));
    const ValueId y = model.add("conv", {model.input({1, 1, 1}, type), weights});
    model.output(model.add("multiply", {y, model.add_constant(constant_of({scale}, {1}, type))}));
    return model.is_left_by(passes::fold_scale_and_shift);
  };
  CHECK(is_left(DType::float16, 1e-3, 1e-4));
  CHECK(is_left(DType::float32, 1e-20, 1e-30));
  CHECK(!is_left(DType::float16, 1, 1e-3));
  CHECK(!is_left(DType::float32, 1e-3, 1e-30));
}

TEST_CASE("fold_scale_and_shift leaves a shift that is there to round") {
  Model model;
  const ValueId y = model.add("conv", {model.input({1, 2, 4, 3}), model.constant({3, 2, 1, 1})});
  model.output(model.add("subtract", {model.add("add", {y, model.number(12582912)}), model.number(12582912)}));
  CHECK(model.is_left_by(passes::fold_scale_and_shift));
}

TEST_CASE("decompose replaces each of its four forms") {
  for (const bool channels_last : {false, true}) {
    CAPTURE(channels_last);
    const auto decomposed = [&](const char* op, const Dims& kernel, Index filters, weft::Attributes attributes) {
      Model model;
      attributes.set("channels_last", channels_last);
      const ValueId x = model.input(channels_last ? Dims{2, 5, 3, 4} : Dims{2, 4, 5, 3});
      model.output(model.add(op, {x, model.constant(kernel), model.constant({filters})}, attributes));
      Graph graph = model.after(passes::decompose, rounding);
      CHECK(count_of(graph, op) == 0);
      return graph;
    };
    CHECK(count_of(decomposed("conv", {6, 4, 1, 1}, 6, {{"padding", Dims{1, 0}}}), "matmul") == 1);
    CHECK(count_of(decomposed("conv", {8, 1, 1, 1}, 8, {{"groups", 4}}), "multiply") == 1);
    const Graph flipped = decomposed("conv_transpose", {4, 3, 3, 2}, 3, {{"padding", Dims{1, 0}}});
    CHECK(result_of(flipped).attributes.integers("padding") == Integers{1, 1, 1, 1});
    const weft::Attributes strided = {
        {"stride", Dims{2, 3}}, {"padding", Dims{1}}, {"output_padding", Dims{1}}, {"groups", 2}};
    CHECK(count_of(decomposed("conv_transpose", {4, 3, 3, 4}, 6, strided), "conv") == 1);
  }
}

TEST_CASE("decompose leaves dynamic shapes, quantized nodes and other convolutions") {
  Model model;
  const ValueId x = model.input({1, 4, 3, 3});
  const ValueId bytes = model.add_constant(random_constant(model.random, {2, 4, 1, 1}, DType::int8));
  model.output(model.add("conv", {model.input({dyn, 4, 3, 3}), model.constant({2, 4, 1, 1})}));
  model.output(
      model.add("conv", {x, model.add("dequantize", {bytes, model.number(0.1), model.add_scalar(DType::int8, 0)})}));
  model.output(model.add("conv", {x, model.constant({2, 4, 3, 1})}));
  model.output(model.add("conv", {x, model.constant({2, 4, 1, 1})}, {{"stride", Dims{2}}}));
  model.output(model.add("conv", {x, model.constant({2, 2, 1, 1})}, {{"groups", 2}}));
  CHECK(model.is_left_by(passes::decompose));
}

}  // namespace

#include <numbers>

#include "graph/formulas.hpp"

namespace {

using namespace formulas;

struct SpelledNorm {
  ValueId centred, deviation, result;

  SpelledNorm(Formula& f, ValueId x, const Dims& mean_axes, const Dims& variance_axes)
      : centred(f("subtract", {x, f.mean(x, mean_axes)})),
        deviation(f("sqrt", {f.with("add", f.mean(f.with("pow", centred, 2), variance_axes), 0.25)})),
        result(f("divide", {centred, deviation})) {}
};

ValueId erf_gate(Formula& f, ValueId x, double divisor = std::numbers::sqrt2) {
  return f.with("add", f("erf", {f.with("divide", x, divisor)}), 1);
}

}  // namespace

TEST_CASE("recognize_fused finds layer norms") {
  Formula f;
  const ValueId x = f.input({3, 6, 6}), gamma = f.input({6}), beta = f.input({1, 1, 6});
  SUBCASE("with either parameter, both or none") {
    const ValueId y = SpelledNorm(f, x, {-1}, {2}).result;
    SUBCASE("none") { CHECK(f.recognized({y}) == "layer_norm"); }
    SUBCASE("both") { CHECK(f.recognized({f("add", {beta, f("multiply", {y, gamma})})}) == "reshape layer_norm"); }
    SUBCASE("beta") { CHECK(f.recognized({f("add", {y, gamma})}) == "layer_norm"); }
    SUBCASE("a product after beta") { CHECK(f.leaves("multiply", {f("multiply", {f("add", {y, beta}), gamma})})); }
    SUBCASE("a scale for each row") { CHECK(f.leaves("multiply", {f("multiply", {y, f.input({6, 1})})})); }
    SUBCASE("a result that is also read bare") { CHECK(f.leaves("multiply", {y, f("multiply", {y, gamma})})); }
  }
  SUBCASE("over two axes") { CHECK(f.recognized({SpelledNorm(f, x, {1, 2}, {1, 2}).result}) == "layer_norm"); }
  SUBCASE("over channels") {
    CHECK(f.recognized({SpelledNorm(f, x, {0}, {0}).result}) == "permute layer_norm permute");
  }
  SUBCASE("but not with the mean of another axis") {
    CHECK(f.recognized({SpelledNorm(f, x, {1}, {2}).result}) == "mean subtract rms_norm");
  }
  SUBCASE("or with a shared deviation") {
    const SpelledNorm norm(f, x, {2}, {2});
    CHECK(f.leaves("sqrt", {norm.result, norm.deviation}));
  }
  SUBCASE("or with shared differences") {
    const SpelledNorm norm(f, x, {2}, {2});
    CHECK(f.recognized({norm.result, norm.centred}) == "mean subtract rms_norm");
  }
}

TEST_CASE("recognize_fused finds RMS norms") {
  Formula f;
  const ValueId x = f.input({5, 5}), gamma = f.input({5});
  const auto scaled = [&](ValueId inverse) { return f("multiply", {gamma, f("multiply", {x, inverse})}); };
  const ValueId mean = f.mean(f("multiply", {x, x}), {-1});
  SUBCASE("rsqrt") { CHECK(f.recognized({scaled(f("rsqrt", {f.with("add", mean, 0.5)}))}) == "rms_norm"); }
  SUBCASE("reciprocal") { CHECK(f.recognized({scaled(f("divide", {f.number(1), f("sqrt", {mean})}))}) == "rms_norm"); }
  SUBCASE("power") { CHECK(f.recognized({scaled(f.with("pow", mean, -0.5))}) == "rms_norm"); }
  SUBCASE("not another numerator") { CHECK(f.leaves("sqrt", {scaled(f("divide", {f.number(2), f("sqrt", {mean})}))})); }
  SUBCASE("not another value") { CHECK(f.leaves("sqrt", {f("divide", {f.input({5, 5}), f("sqrt", {mean})})})); }
}

TEST_CASE("recognize_fused finds gated activations, however they are grouped") {
  Formula f;
  const ValueId x = f.input({200});
  const auto times_x = [&](ValueId gate) { return f("multiply", {x, gate}); };
  const auto tanh_gelu = [&](ValueId argument) {
    return f("multiply", {f.with("multiply", x, 0.5), f.with("add", f("tanh", {argument}), 1)});
  };
  const auto clamp = [&](ValueId y, double top) { return f("clamp", {y, f.number(0), f.number(top)}); };
  const auto cubic = [&](double factor) { return f("add", {x, f.with("multiply", f.with("pow", x, 3), factor)}); };
  SUBCASE("halved last") { CHECK(f.recognized({f.with("multiply", times_x(erf_gate(f, x)), 0.5)}) == "gelu"); }
  SUBCASE("halved gate") { CHECK(f.recognized({times_x(f.with("divide", erf_gate(f, x), 2))}) == "gelu"); }
  SUBCASE("tanh") { CHECK(f.recognized({tanh_gelu(f.with("multiply", cubic(0.044715), 0.7978845608))}) == "gelu"); }
  SUBCASE("tanh, factored") {
    const ValueId inner = f.with("add", times_x(f.with("multiply", x, 0.044715)), 1);
    CHECK(f.recognized({tanh_gelu(f("multiply", {f.with("multiply", x, 0.7978845608), inner}))}) == "gelu");
  }
  SUBCASE("silu") { CHECK(f.recognized({times_x(f("sigmoid", {x}))}) == "silu"); }
  SUBCASE("hardsigmoid") { CHECK(f.recognized({times_x(f("hardsigmoid", {x}))}) == "hardswish"); }
  SUBCASE("relu6") {
    CHECK(f.recognized({f.with("divide", times_x(clamp(f.with("add", x, 3), 6)), 6)}) == "hardswish");
  }
  SUBCASE("clamped line") {
    CHECK(f.recognized({times_x(clamp(f.with("add", f.with("multiply", x, 1.0 / 6), 0.5), 1))}) == "hardswish");
  }
  SUBCASE("not another slope") {
    CHECK(f.leaves("clamp", {times_x(clamp(f.with("add", f.with("multiply", x, 0.2), 0.5), 1))}));
  }
  SUBCASE("not another root") { CHECK(f.leaves("erf", {f.with("multiply", times_x(erf_gate(f, x, 1.414)), 0.5)})); }
  SUBCASE("not another cubic") { CHECK(f.leaves("tanh", {tanh_gelu(f.with("multiply", cubic(0.045), 0.7978845608))})); }
  SUBCASE("not without the half") { CHECK(f.leaves("erf", {times_x(erf_gate(f, x))})); }
  SUBCASE("not another value's gate") { CHECK(f.leaves("sigmoid", {times_x(f("sigmoid", {f.input({200})}))})); }
  SUBCASE("not a shared gate") {
    const ValueId gate = f("sigmoid", {x});
    CHECK(f.recognized({times_x(gate), gate}) == "sigmoid multiply");
  }
  SUBCASE("not where a number adds axes") {
    const ValueId one = f.graph.add_constant(Formula::tensor(f.type, {1, 1}, [](Index) { return 1; }));
    const ValueId gate = f("add", {f("erf", {f.with("divide", x, std::numbers::sqrt2)}), one});
    CHECK(f.leaves("erf", {f.with("multiply", times_x(gate), 0.5)}));
  }
}

TEST_CASE("recognize_fused gives zero padding to the convolution") {
  Formula f;
  const ValueId x = f.input({1, 2, 7, 6}), w = f.input({3, 2, 3, 3});
  const auto padded = [&](const Dims& pads, double value, const char* mode, const Dims& own) {
    const ValueId pad = f("pad", {x, f.number(value)}, {{"pads", pads}, {"mode", mode}});
    return f.recognized({f("conv", {pad, w}, {{"stride", Dims{2}}, {"padding", own}})});
  };
  SUBCASE("uneven") { CHECK(padded({0, 0, 0, 2, 0, 0, 1, 3}, 0, "constant", {}) == "conv"); }
  SUBCASE("on top of its own") { CHECK(padded({0, 0, 0, 2, 0, 0, 1, 3}, 0, "constant", {2, 1}) == "conv"); }
  SUBCASE("not ones") { CHECK(padded({0, 0, 1, 1, 0, 0, 1, 1}, 1, "constant", {}) == "pad conv"); }
  SUBCASE("not reflections") { CHECK(padded({0, 0, 1, 1, 0, 0, 1, 1}, 0, "reflect", {}) == "pad conv"); }
  SUBCASE("not images") { CHECK(padded({1, 0, 1, 1, 0, 0, 1, 1}, 0, "constant", {}) == "pad conv"); }
}

TEST_CASE("recognize_fused moves an epilogue before the views that follow its matmul") {
  Formula f;
  const ValueId bias = f.input({4}), residual = f.input({2, 3, 4});
  const ValueId product = f("matmul", {f.input({6, 5}), f.input({5, 4})});
  const ValueId rows = f.reshape(product, {2, 3, 4});
  SUBCASE("bias and activation") {
    CHECK(f.recognized({f("tanh", {f("add", {rows, bias})})}) == "matmul add tanh reshape");
  }
  SUBCASE("residual") { CHECK(f.recognized({f("subtract", {residual, rows})}) == "matmul reshape subtract reshape"); }
  SUBCASE("permute") {
    const ValueId y = f("divide", {f.permute(rows, {2, 0, 1}), f.input({4, 1, 1})});
    CHECK(f.recognized({y}) == "matmul permute reshape divide reshape permute");
  }
  SUBCASE("not along a split axis") {
    CHECK(f.recognized({f("add", {rows, f.input({3, 1})})}) == "matmul reshape add");
  }
  SUBCASE("not a shared product") { CHECK(f.recognized({f("tanh", {rows}), product}) == "matmul reshape tanh"); }
}

TEST_CASE("recognize_fused keeps dynamic extents dynamic") {
  Formula f;
  f.inputs = {Formula::tensor(f.type, {4, 4}, [](Index at) { return std::sin(at); })};
  const ValueId x = f.graph.add_input("x", {f.type, {weft::dyn, 4}});
  const ValueId norm = SpelledNorm(f, x, {1}, {1}).result;
  const ValueId y = f("multiply", {norm, f("sigmoid", {norm})});
  const ValueId weights = f("softmax", {f("matmul", {y, f.permute(y, {1, 0})})});
  const ValueId z = f("tanh", {f.reshape(f("matmul", {weights, y}), {-1})});
  CHECK(f.recognized({z}) == "layer_norm silu permute matmul softmax matmul reshape tanh");
}

TEST_CASE("recognize_fused takes a long chain of formulas") {
  Formula f;
  ValueId x = f.input({2, 8});
  constexpr std::size_t layers = 1000;
  for (std::size_t layer = 0; layer < layers; ++layer) x = SpelledNorm(f, x, {1}, {1}).result;
  f.graph.add_output("y", x);
  CHECK(weft::passes::recognize_fused(f.graph));
  CHECK(f.graph.size() == 1 + layers);
  CHECK_FALSE(weft::passes::recognize_fused(f.graph));
}

#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "libraries/eigen/gelu.hpp"
#include "libraries/eigen/maps.hpp"

namespace bench::eigen {
namespace {

using Eigen::bfloat16;
using Eigen::half;
using std::int32_t;
using std::int64_t;

constexpr float epsilon = 1e-5F;

// One Array expression of `Arity` flat operands.
template <class T = float, int Arity = 1, class Formula>
Idiom array(const char* operation, Formula formula) {
  const auto with = [formula](const Problem& p, auto... x) {
    using Result = typename decltype(formula(flat(x)...))::Scalar;
    return make_job(Buffer<Result>(p.output), [=](auto& y) { flat(y) = formula(flat(x)...); });
  };
  return {operation, "Array", [with](const Problem& p) {
            return [&]<int... I>(std::integer_sequence<int, I...>) { return with(p, Buffer<T>(p.inputs[I])...); }
            (std::make_integer_sequence<int, Arity>{});
          }};
}

// What a loop over the rows of a matrix works on. `y` is a matrix or, for a reduction, one column.
struct Operands {
  Grid<> y;
  Grid<> x;
  std::vector<Buffer<>> more;
  Buffer<int64_t> indices;  // the last input again
};

// Every axis but the last counts as rows.
Shape as_matrix(const Shape& shape) { return {element_count(shape) / shape.back(), shape.back()}; }

Idiom loop(const char* operation, void (*step)(const Operands&)) {
  return {operation, "loop over rows", [step](const Problem& p) {
            Operands operands{Grid<>(p.output.empty() ? Shape{1, 1} : as_matrix(p.output)),
                              Grid<>(Array{as_matrix(p.inputs[0].shape), p.inputs[0].values}),
                              {},
                              Buffer<int64_t>(p.inputs.back())};
            for (std::size_t i = 1; i < p.inputs.size(); ++i) operands.more.emplace_back(p.inputs[i]);
            return make_job(operands.y, [step, operands](auto&) { step(operands); });
          }};
}

// For the steps in which each row of `x` stands alone.
template <void (*Step)(const Operands&, Index)>
void each_row(const Operands& o) {
  for (Index i = 0; i < o.x.rows(); ++i) Step(o, i);
}

void prelu(const Operands& o) {
  const Buffer<>& slopes = o.more[0];
  const Index pixels = o.x.size() / slopes.size();
  for (Index c = 0; c < slopes.size(); ++c) {
    const auto x = flat(o.x).segment(c * pixels, pixels);
    flat(o.y).segment(c * pixels, pixels) = x.max(0.0F) + x.min(0.0F) * slopes[c];
  }
}

void broadcast(const Operands& o) {
  for (Index i = 0; i < o.y.rows(); ++i) o.y.row(i) = flat(o.x);
}

void copy(const Operands& o) { flat(o.y) = flat(o.x); }

void concat(const Operands& o, Index i) {
  const Index width = o.x.columns();
  o.y.row(i).head(width) = o.x.row(i);
  o.y.row(i).tail(width) = flat(o.more[0]).segment(i * width, width);
}

void stack(const Operands& o) {
  flat(o.y).head(o.x.size()) = flat(o.x);
  flat(o.y).tail(o.x.size()) = flat(o.more[0]);
}

void tile(const Operands& o) {
  for (Index i = 0; i < o.y.rows(); ++i) {
    o.y.row(i).head(o.x.columns()) = o.x.row(i % o.x.rows());
    o.y.row(i).tail(o.x.columns()) = o.x.row(i % o.x.rows());
  }
}

void tril(const Operands& o, Index i) {
  o.y.row(i).head(i + 1) = o.x.row(i).head(i + 1);
  o.y.row(i).tail(o.x.columns() - i - 1).setZero();
}

void triu(const Operands& o, Index i) {
  o.y.row(i).head(i).setZero();
  o.y.row(i).tail(o.x.columns() - i) = o.x.row(i).tail(o.x.columns() - i);
}

void pad_constant(const Operands& o) {
  const Index side = o.x.columns();
  for (Index c = 0; c < o.x.rows() / side; ++c) {
    auto plane = RowMajor<>::Map(o.y.row(c * (side + 4)).data(), side + 4, side + 4);
    plane.topRows<2>().setZero();
    plane.bottomRows<2>().setZero();
    plane.leftCols<2>().setZero();
    plane.rightCols<2>().setZero();
    plane.block(2, 2, side, side) = o.x.matrix().middleRows(c * side, side);
  }
}

void gather(const Operands& o, Index i) { o.y.row(i) = o.x.row(i)(flat(o.indices)); }

void take_along_axis(const Operands& o, Index i) {
  o.y.row(i) = o.x.row(i)(flat(o.indices).segment(i * o.x.columns(), o.x.columns()));
}

void embedding(const Operands& o, Index i) { o.y.row(i) = o.x.row(o.indices[i]); }

float variance(const Operands& o, Index i, float mean) { return (o.x.row(i) - mean).square().mean(); }

float log_sum_exp(const Operands& o, Index i) {
  const float largest = o.x.row(i).maxCoeff();
  return largest + std::log((o.x.row(i) - largest).exp().sum());
}

void mean(const Operands& o, Index i) { o.y[i] = o.x.row(i).mean(); }
void largest(const Operands& o, Index i) { o.y[i] = o.x.row(i).maxCoeff(); }
void any(const Operands& o, Index i) { o.y[i] = (o.x.row(i) > 5).any() ? 1 : 0; }
void all(const Operands& o, Index i) { o.y[i] = (o.x.row(i) < 5).all() ? 1 : 0; }
void fill(const Operands& o) { flat(o.y).setConstant(3); }
void arange(const Operands& o) { flat(o.y).setLinSpaced(0, static_cast<float>(o.y.size() - 1)); }

void argmin(const Operands& o, Index i) {
  Index position = 0;
  o.x.row(i).minCoeff(&position);
  o.y[i] = static_cast<float>(position);
}

void prod(const Operands& o, Index i) { o.y[i] = o.x.row(i).prod(); }
void var(const Operands& o, Index i) { o.y[i] = variance(o, i, o.x.row(i).mean()); }
void stddev(const Operands& o, Index i) { o.y[i] = std::sqrt(variance(o, i, o.x.row(i).mean())); }
void rstd(const Operands& o, Index i) { o.y[i] = 1 / std::sqrt(variance(o, i, o.x.row(i).mean()) + epsilon); }
void logsumexp(const Operands& o, Index i) { o.y[i] = log_sum_exp(o, i); }
void log_softmax(const Operands& o, Index i) { o.y.row(i) = o.x.row(i) - log_sum_exp(o, i); }

void var_axis0(const Operands& o) {
  static Eigen::ArrayXf mean;
  const float share = 1 / static_cast<float>(o.x.rows());
  mean = o.x.row(0);
  for (Index i = 1; i < o.x.rows(); ++i) mean += o.x.row(i);
  mean *= share;
  flat(o.y).setZero();
  for (Index i = 0; i < o.x.rows(); ++i) flat(o.y) += (o.x.row(i) - mean).square();
  flat(o.y) *= share;
}

void cumsum_axis0(const Operands& o) {
  o.y.row(0) = o.x.row(0);
  for (Index i = 1; i < o.x.rows(); ++i) o.y.row(i) = o.y.row(i - 1) + o.x.row(i);
}

void allclose(const Operands& o) {
  const auto b = flat(o.more[0]);
  o.y[0] = ((flat(o.x) - b).abs() <= 1e-8F + 1e-5F * b.abs()).all() ? 1 : 0;
}

void layer_norm(const Operands& o, Index i) {
  const float mean = o.x.row(i).mean();
  const float scale = 1 / std::sqrt(variance(o, i, mean) + epsilon);
  o.y.row(i) = (o.x.row(i) - mean) * scale * flat(o.more[0]) + flat(o.more[1]);
}

void rms_norm(const Operands& o, Index i) {
  o.y.row(i) = o.x.row(i) * (1 / std::sqrt(o.x.row(i).square().mean() + epsilon)) * flat(o.more[0]);
}

auto gelu_tanh(const auto& x) { return 0.5F * x * (1 + (0.7978845608F * (x + 0.044715F * x.cube())).tanh()); }
auto hardsigmoid(const auto& x) { return (x * (1.0F / 6) + 0.5F).max(0.0F).min(1.0F); }

const Registration idioms(
    "Eigen",
    {
        array("tanh", [](auto x) { return x.tanh(); }),
        array("sigmoid", [](auto x) { return x.logistic(); }),
        array("gelu", [](auto x) { return gelu(x); }),
        array("gelu_tanh", [](auto x) { return gelu_tanh(x); }),
        array("elu", [](auto x) { return x.max(0.0F) + x.min(0.0F).expm1(); }),
        array("leaky_relu", [](auto x) { return x.max(x * 0.01F); }),
        array("silu", [](auto x) { return x * x.logistic(); }),
        array("softplus", [](auto x) { return x.max(0.0F) + (-x.abs()).exp().log1p(); }),
        array("hardswish", [](auto x) { return x * hardsigmoid(x); }),
        array("hardsigmoid", [](auto x) { return hardsigmoid(x); }),
        loop("prelu", prelu),

        array("sin", [](auto x) { return x.sin(); }),
        array("cos", [](auto x) { return x.cos(); }),
        array("tan", [](auto x) { return x.tan(); }),
        array("asin", [](auto x) { return x.asin(); }),
        array("acos", [](auto x) { return x.acos(); }),
        array("atan", [](auto x) { return x.atan(); }),
        array("sinh", [](auto x) { return x.sinh(); }),
        array("cosh", [](auto x) { return x.cosh(); }),
        array("asinh", [](auto x) { return x.asinh(); }),
        array("acosh", [](auto x) { return x.acosh(); }),
        array("atanh", [](auto x) { return x.atanh(); }),
        array("exp2", [](auto x) { return x.exp2(); }),
        array("expm1", [](auto x) { return x.expm1(); }),
        array("log", [](auto x) { return x.log(); }),
        array("log2", [](auto x) { return x.log2(); }),
        array("log10", [](auto x) { return x.log10(); }),
        array("log1p", [](auto x) { return x.log1p(); }),
        array("rsqrt", [](auto x) { return x.rsqrt(); }),
        array("cbrt", [](auto x) { return x.cbrt(); }),
        array("erf", [](auto x) { return x.erf(); }),
        array("erfc", [](auto x) { return x.erfc(); }),
        array("lgamma", [](auto x) { return x.lgamma(); }),
        array("trunc", [](auto x) { return x.trunc(); }),
        array("round", [](auto x) { return x.round(); }),
        array("rint", [](auto x) { return x.rint(); }),
        array("fabs", [](auto x) { return x.abs(); }),
        array("nearbyint", [](auto x) { return x.rint(); }),
        array("roundeven", [](auto x) { return x.rint(); }),
        array<float, 2>("atan2", [](auto a, auto b) { return a.atan2(b); }),
        array<float, 2>("pow", [](auto a, auto b) { return a.pow(b); }),
        array<int32_t, 2>("pow_int32", [](auto a, auto b) { return a.pow(b); }),
        array<float, 2>("fmax", [](auto a, auto b) { return a.template max<Eigen::PropagateNumbers>(b); }),
        array<float, 2>("fmin", [](auto a, auto b) { return a.template min<Eigen::PropagateNumbers>(b); }),
        array<float, 3>("fma", [](auto a, auto b, auto c) { return a * b + c; }),

        array("floor", [](auto x) { return x.floor(); }),
        array("ceil", [](auto x) { return x.ceil(); }),
        array("square", [](auto x) { return x.square(); }),
        array("sign", [](auto x) { return x.sign(); }),
        array("isnan", [](auto x) { return x.isNaN(); }),
        array("isinf", [](auto x) { return x.isInf(); }),
        array("isfinite", [](auto x) { return x.isFinite(); }),
        array("logical_not", [](auto x) { return x == 0.0F; }),
        array("intrinsic", [](auto x) { return x.unaryExpr([](float value) { return value * value; }); }),
        array("to_float16", [](auto x) { return x.template cast<half>(); }),
        array<half>("from_float16", [](auto x) { return x.template cast<float>(); }),
        array("to_bfloat16", [](auto x) { return x.template cast<bfloat16>(); }),
        array<bfloat16>("from_bfloat16", [](auto x) { return x.template cast<float>(); }),
        array<half, 2>("add_float16", [](auto a, auto b) { return a + b; }),
        array<bfloat16, 2>("add_bfloat16", [](auto a, auto b) { return a + b; }),
        array<float, 2>("trunc_div", [](auto a, auto b) { return (a / b).trunc(); }),
        array<int32_t, 2>("trunc_div_int32", [](auto a, auto b) { return a / b; }),
        array<int32_t, 2>("rem_int32", [](auto a, auto b) { return a - a / b * b; }),
        array<int32_t, 2>("bit_and", [](auto a, auto b) { return a & b; }),
        array<int32_t, 2>("bit_or", [](auto a, auto b) { return a | b; }),
        array<int32_t, 2>("bit_xor", [](auto a, auto b) { return a ^ b; }),
        array<int32_t>("bit_not", [](auto x) { return ~x; }),
        array<int64_t>("add_index", [](auto x) { return x + Eigen::ArrayX<int64_t>::EqualSpaced(x.size(), 0, 1); }),

        loop("broadcast_to", broadcast),
        loop("copy", copy),
        loop("concat", each_row<concat>),
        loop("stack", stack),
        loop("tile", tile),
        loop("tril", each_row<tril>),
        loop("triu", each_row<triu>),
        loop("pad_constant", pad_constant),
        loop("gather", each_row<gather>),
        loop("gather_columns", each_row<gather>),
        loop("take_along_axis", each_row<take_along_axis>),
        loop("embedding", each_row<embedding>),

        loop("mean", each_row<mean>),
        loop("max", each_row<largest>),
        loop("argmin", each_row<argmin>),
        loop("any", each_row<any>),
        loop("all", each_row<all>),
        loop("fill", fill),
        loop("arange", arange),
        loop("prod", each_row<prod>),
        loop("var", each_row<var>),
        loop("var_axis0", var_axis0),
        loop("stddev", each_row<stddev>),
        loop("logsumexp", each_row<logsumexp>),
        loop("log_softmax", each_row<log_softmax>),
        loop("cumsum_axis0", cumsum_axis0),
        loop("allclose", allclose),
        loop("layer_norm", each_row<layer_norm>),
        loop("layer_norm_statistics", each_row<rstd>),
        loop("rms_norm", each_row<rms_norm>),
    });

}  // namespace
}  // namespace bench::eigen

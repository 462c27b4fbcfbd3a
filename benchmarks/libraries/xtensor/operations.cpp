// The main table in xtensor. It uses xsimd only where all operands have one shape and are contiguous, and never in a
// reduction, so its best is a loop over rows, with reductions first folded into a short vector.

#include <cmath>
#include <numbers>
#include <xtensor/containers/xadapt.hpp>
#include <xtensor/containers/xfixed.hpp>

#include "libraries/xtensor/tensors.hpp"

namespace bench::xtensor {
namespace {

using Vector = xt::xtensor<float, 1>;

Vector flat(const Array& array) { return tensor<1>({element_count(array.shape)}, array.values); }
Vector flat(const Shape& shape) { return tensor<1>({element_count(shape)}); }

// Part `number` of those of `size` elements. An adaptor is vectorised like a container, and a view is not always.
template <class Container>
auto part(Container& x, Index number, Index size) {
  const auto count = static_cast<std::size_t>(size);
  return xt::adapt(x.data() + number * size, count, xt::no_ownership(), std::array{count});
}

// Reduces `term` of a row's parts with `join`, and then the lanes that are left with `finish`.
template <class Row, class Term, class Join, class Finish>
float fold(const Row& row, Term term, Join join, Finish finish) {
  constexpr Index lanes = 32;
  const auto size = static_cast<Index>(row.size());
  if (size % lanes != 0) throw Unsupported("the rows are no multiple of 32");
  xt::xtensor_fixed<float, xt::xshape<lanes>> totals;
  xt::noalias(totals) = term(part(row, 0, lanes));
  for (Index i = 1; i < size / lanes; ++i) xt::noalias(totals) = join(totals, term(part(row, i, lanes)));
  return finish(totals);
}

constexpr auto itself = [](auto&& x) { return std::forward<decltype(x)>(x); };

template <class Row, class Term>
float total(const Row& row, Term term) {
  return fold(
      row, term, [](const auto& a, const auto& b) { return a + b; },
      [](const auto& x) { return xt::sum<float>(x, xt::evaluation_strategy::immediate)(); });
}

template <class Row>
float largest(const Row& row) {
  return fold(
      row, itself, [](const auto& a, const auto& b) { return xt::maximum(a, b); },
      [](const auto& x) { return xt::amax(x, xt::evaluation_strategy::immediate)(); });
}

template <class Row>
std::pair<float, float> mean_and_variance(const Row& row) {
  const auto count = static_cast<float>(row.size());
  const float mean = total(row, itself) / count;
  return {mean, total(row, [mean](auto&& x) { return xt::square(std::forward<decltype(x)>(x) - mean); }) / count};
}

template <class Formula>
Idiom elementwise(const char* operation, Formula formula) {
  return {operation, "noalias", [formula](const Problem& p) {
            return make_job(flat(p.output), [formula, x = flat(p.inputs[0])](auto& y) { xt::noalias(y) = formula(x); });
          }};
}

// Calls `step(y, row, number)` for each of the first operand's rows of `size` elements. In a file of this
// size g++ stops inlining xtensor's loops unless it is told to.
template <class Step>
Job by_rows(const Problem& p, Index size, Step step) {
  return make_job(
      flat(p.output), [ =, x = flat(p.inputs[0]) ](auto& y) __attribute__((flatten)) {
        for (Index i = 0, rows = static_cast<Index>(x.size()) / size; i < rows; ++i) step(y, part(x, i, size), i);
      });
}

Index columns(const Problem& p) { return p.inputs[0].shape.back(); }

Job multiply_add(const Problem& p) {
  return make_job(flat(p.output), [a = flat(p.inputs[0]), b = flat(p.inputs[1]), c = flat(p.inputs[2])](auto& y) {
    xt::noalias(y) = a * b + c;
  });
}

Job row_column(const Problem& p) {
  const Index n = columns(p);
  return by_rows(p, n, [n, b = flat(p.inputs[1]), c = flat(p.inputs[2])](auto& y, const auto& row, Index i) {
    xt::noalias(part(y, i, n)) = row * b + c(i);
  });
}

// The three channels' factors are repeated along a row of pixels beforehand.
Job rgb(const Problem& p) {
  const Index n = p.output[1] * p.output[2];
  const auto repeated = [n](const Array& array) {
    Vector result = flat(Shape{n});
    for (std::size_t i = 0; i < result.size(); ++i) result(i) = array.values[i % array.values.size()];
    return result;
  };
  return by_rows(p, n, [n, b = repeated(p.inputs[1]), c = repeated(p.inputs[2])](auto& y, const auto& row, Index i) {
    xt::noalias(part(y, i, n)) = row * b + c;
  });
}

Job batch_norm_relu(const Problem& p) {
  const Index n = p.output[2] * p.output[3];
  const auto mean = flat(p.inputs[1]);
  const auto variance = flat(p.inputs[2]);
  const auto gamma = flat(p.inputs[3]);
  const auto beta = flat(p.inputs[4]);
  return by_rows(p, n, [=](auto& y, const auto& plane, Index c) {
    const float scale = gamma(c) / std::sqrt(variance(c) + eps);
    xt::noalias(part(y, c, n)) = xt::maximum(plane * scale + (beta(c) - mean(c) * scale), 0.0F);
  });
}

Job sum_all(const Problem& p) {
  return by_rows(p, element_count(p.inputs[0].shape), [](auto& y, const auto& x, Index) { y(0) = total(x, itself); });
}

Job sum_axis0(const Problem& p) {
  return by_rows(p, columns(p), [](auto& y, const auto& row, Index i) {
    if (i == 0) y.fill(0);
    xt::noalias(y) = y + row;
  });
}

Job sum_axis1(const Problem& p) {
  return by_rows(p, columns(p), [](auto& y, const auto& row, Index i) { y(i) = total(row, itself); });
}

Job stddev(const Problem& p) {
  return by_rows(p, columns(p),
                 [](auto& y, const auto& row, Index i) { y(i) = std::sqrt(mean_and_variance(row).second); });
}

Job softmax(const Problem& p) {
  const Index n = columns(p);
  return by_rows(p, n, [n](auto& y, const auto& row, Index i) {
    auto out = part(y, i, n);
    xt::noalias(out) = xt::exp(row - largest(row));
    xt::noalias(out) = out * (1 / total(out, itself));
  });
}

Job layer_norm(const Problem& p) {
  const Index n = columns(p);
  return by_rows(p, n, [n, gamma = flat(p.inputs[1]), beta = flat(p.inputs[2])](auto& y, const auto& row, Index i) {
    const auto [mean, variance] = mean_and_variance(row);
    xt::noalias(part(y, i, n)) = (row - mean) * (1 / std::sqrt(variance + eps)) * gamma + beta;
  });
}

// Of the input seen as a matrix with this many rows.
Job transposed(const Problem& p, Index rows) {
  const Index n = element_count(p.output) / rows;
  return make_job(tensor<2>({n, rows}),
                  [x = tensor<2>({rows, n}, p.inputs[0].values)](auto& y) { xt::noalias(y) = xt::transpose(x); });
}

const Registration idioms(
    "xtensor",
    {
        {"multiply_add", "noalias", multiply_add},
        elementwise("exp", [](const auto& x) { return xt::exp(x); }),
        elementwise("tanh", [](const auto& x) { return xt::tanh(x); }),
        elementwise("sigmoid", [](const auto& x) { return 1.0F / (1.0F + xt::exp(-x)); }),
        elementwise("gelu",
                    [](const auto& x) { return 0.5F * x * (1.0F + xt::erf(x * (1 / std::numbers::sqrt2_v<float>))); }),
        {"broadcast_row_column", "loop over rows", row_column},
        {"broadcast_rgb", "loop over rows of pixels", rgb},
        {"batch_norm_relu", "loop over channels", batch_norm_relu},
        {"sum_all", "folded", sum_all},
        {"sum_axis0", "loop over rows", sum_axis0},
        {"sum_axis1", "loop over rows, folded", sum_axis1},
        {"stddev", "loop over rows, folded", stddev},
        {"softmax", "loop over rows, folded", softmax},
        {"layer_norm", "loop over rows, folded", layer_norm},
        {"transpose", "noalias", [](const Problem& p) { return transposed(p, p.inputs[0].shape[0]); }},
        {"nchw_to_nhwc", "as a transposed matrix",
         [](const Problem& p) { return transposed(p, p.inputs[0].shape[1]); }},
    });

}  // namespace
}  // namespace bench::xtensor

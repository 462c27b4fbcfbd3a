#include "libraries/eigen/gelu.hpp"
#include "libraries/eigen/maps.hpp"

namespace bench::eigen {
namespace {

template <class T>
Job product(const Problem& p) {
  const Grid<T> a(p.inputs[0]);
  const Grid<T> b(p.inputs[1]);
  return make_job(Grid<T>(p.output), [=](auto& y) { y.matrix().noalias() = a.matrix() * b.matrix(); });
}

Job lazy_product(const Problem& p) {
  const Grid<> a(p.inputs[0]);
  const Grid<> b(p.inputs[1]);
  if (a.size() * b.columns() > Index{64} * 64 * 64) throw Unsupported("only for small matrices");
  return make_job(Grid<>(p.output), [=](auto& y) { y.matrix().noalias() = a.matrix().lazyProduct(b.matrix()); });
}

template <bool Lazy>
Job fixed_product(const Problem& p) {
  using Matrix = Eigen::Matrix<float, 8, 8, Eigen::RowMajor>;
  const Matrix a(p.inputs[0].values.data());
  const Matrix b(p.inputs[1].values.data());
  return make_job(Matrix(Matrix::Zero()), [=](Matrix& y) {
    if constexpr (Lazy) {
      y.noalias() = a.lazyProduct(b);
    } else {
      y.noalias() = a * b;
    }
  });
}

Job multiply_by_transposed(const Problem& p, const Grid<>& b) {
  const Grid<> a(p.inputs[0]);
  return make_job(Grid<>(p.output), [=](auto& y) { y.matrix().noalias() = a.matrix() * b.matrix().transpose(); });
}

Job transposed_operand(const Problem& p) { return multiply_by_transposed(p, Grid<>(p.inputs[1])); }

// Eigen cannot keep packed weights, but it may choose their storage order.
Job transposed_weights(const Problem& p) {
  const Grid<> b(p.inputs[1]);
  const Grid<> stored(Shape{b.columns(), b.rows()});
  stored.matrix() = b.matrix().transpose();
  return multiply_by_transposed(p, stored);
}

Job product_then_gelu(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  const Grid<> w(p.inputs[1]);
  const Buffer<> bias(p.inputs[2]);
  return make_job(Grid<>(p.output), [=](auto& y) {
    y.matrix().noalias() = x.matrix() * w.matrix();
    for (Index i = 0; i < y.rows(); ++i) y.row(i) = gelu(y.row(i) + flat(bias));
  });
}

Job batched_product(const Problem& p) {
  const Buffer<> a(p.inputs[0]);
  const Buffer<> b(p.inputs[1]);
  const Index batch = p.output[0];
  const Index m = p.output[1];
  const Index n = p.output[2];
  const Index k = p.inputs[0].shape[2];
  return make_job(Buffer<>(p.output), [=](auto& y) {
    for (Index i = 0; i < batch; ++i) {
      RowMajor<>::Map(&y[i * m * n], m, n).noalias() =
          RowMajor<>::Map(&a[i * m * k], m, k) * RowMajor<>::Map(&b[i * k * n], k, n);
    }
  });
}

const Registration idioms("Eigen", {
                                       {"matmul", "product", product<float>},
                                       {"matmul", "lazyProduct", lazy_product},
                                       {"matmul_double", "product", product<double>},
                                       {"matmul_static", "fixed-size product", fixed_product<false>},
                                       {"matmul_static", "fixed-size lazyProduct", fixed_product<true>},
                                       {"matmul_constant", "product", product<float>},
                                       {"matmul_constant", "product, transposed weights", transposed_weights},
                                       {"matmul_bias_gelu", "product, then a loop over rows", product_then_gelu},
                                       {"matmul_transposed", "product", transposed_operand},
                                       {"matmul_batched", "loop of products", batched_product},
                                   });

}  // namespace
}  // namespace bench::eigen

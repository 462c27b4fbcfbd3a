#include <cstdint>

#include "libraries/eigen/tensor_maps.hpp"

namespace bench::eigen {
namespace {

Job sum_all(const Problem& p) {
  const Buffer<> x(p.inputs[0]);
  return make_job(Buffer<>(p.output), [=](auto& y) { y[0] = flat(x).sum(); });
}

Job sum_all_by_rows(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  return make_job(Buffer<>(p.output), [=](auto& y) { y[0] = x.matrix().rowwise().sum().sum(); });
}

Job sum_axis0_by_rows(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  return make_job(Buffer<>(p.output), [=](auto& y) {
    flat(y) = x.row(0);
    for (Index i = 1; i < x.rows(); ++i) flat(y) += x.row(i);
  });
}

template <int Axis>
Job sum_by_product(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  const Buffer<> ones(Shape{p.inputs[0].shape[Axis]});
  flat(ones).setOnes();
  return make_job(Buffer<>(p.output), [=](auto& y) {
    if constexpr (Axis == 0) {
      flat(y).matrix().noalias() = x.matrix().transpose() * flat(ones).matrix();
    } else {
      flat(y).matrix().noalias() = x.matrix() * flat(ones).matrix();
    }
  });
}

Job sum_rowwise(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  return make_job(Buffer<>(p.output), [=](auto& y) { flat(y) = x.matrix().rowwise().sum(); });
}

Job sum_of_three(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  if (x.columns() != 3) throw Unsupported("the rows are not of length 3");
  return make_job(Buffer<>(p.output),
                  [=](auto& y) { flat(y) = Eigen::Array3Xf::Map(x.data(), 3, x.rows()).colwise().sum().transpose(); });
}

Job sum_of_products(const Problem& p) {
  const Buffer<> a(p.inputs[0]);
  const Buffer<> b(p.inputs[1]);
  return make_job(Buffer<>(p.output), [=](auto& y) { y[0] = flat(a).matrix().dot(flat(b).matrix()); });
}

Job max_rowwise(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  return make_job(Buffer<>(p.output), [=](auto& y) { flat(y) = x.matrix().rowwise().maxCoeff(); });
}

Job max_tensor(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  return make_job(Buffer<>(p.output), [=](auto& y) {
    tensor(y, x.rows()) = tensor(x, x.rows(), x.columns()).maximum(Eigen::IndexList<Eigen::type2index<1>>{});
  });
}

Job argmax_by_rows(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  return make_job(Buffer<std::int64_t>(p.output), [=](auto& y) {
    for (Index i = 0; i < x.rows(); ++i) x.row(i).maxCoeff(&y[i]);
  });
}

Job softmax_by_rows(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  return make_job(Grid<>(p.output), [=](auto& y) {
    for (Index i = 0; i < x.rows(); ++i) {
      y.row(i) = (x.row(i) - x.row(i).maxCoeff()).exp();
      y.row(i) *= 1 / y.row(i).sum();
    }
  });
}

// Short rows wait on their own reductions; separate passes let neighbouring rows overlap.
Job softmax_in_passes(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  const Buffer<> per_row(Shape{x.rows()});
  return make_job(Grid<>(p.output), [=](auto& y) {
    const Index block = std::max<Index>(1, 4096 / x.columns());
    for (Index first = 0; first < x.rows(); first += block) {
      const Index last = std::min(first + block, x.rows());
      for (Index i = first; i < last; ++i) per_row[i] = x.row(i).maxCoeff();
      for (Index i = first; i < last; ++i) y.row(i) = (x.row(i) - per_row[i]).exp();
      for (Index i = first; i < last; ++i) per_row[i] = 1 / y.row(i).sum();
      for (Index i = first; i < last; ++i) y.row(i) *= per_row[i];
    }
  });
}

Job softmax_axis0(const Problem& p) {
  const Grid<> x(p.inputs[0]);
  const Buffer<> largest(Shape{x.columns()});
  const Buffer<> total(Shape{x.columns()});
  return make_job(Grid<>(p.output), [=](auto& y) {
    flat(largest) = x.row(0);
    for (Index i = 1; i < x.rows(); ++i) flat(largest) = flat(largest).max(x.row(i));
    flat(total).setZero();
    for (Index i = 0; i < x.rows(); ++i) {
      y.row(i) = (x.row(i) - flat(largest)).exp();
      flat(total) += y.row(i);
    }
    flat(total) = flat(total).inverse();
    for (Index i = 0; i < x.rows(); ++i) y.row(i) *= flat(total);
  });
}

Job sum_all_tensor(const Problem& p) {
  const Buffer<> x(p.inputs[0]);
  return make_job(Buffer<>(p.output), [=](auto& y) { tensor(y) = tensor(x, x.size()).sum(); });
}

const Registration idioms("Eigen", {
                                       {"sum_all", "sum", sum_all},
                                       {"sum_all", "rowwise, then sum", sum_all_by_rows},
                                       {"sum_all", "Tensor sum", sum_all_tensor},
                                       {"sum_axis0", "loop over rows", sum_axis0_by_rows},
                                       {"sum_axis0", "product with ones", sum_by_product<0>},
                                       {"sum_axis1", "rowwise", sum_rowwise},
                                       {"sum_axis1", "product with ones", sum_by_product<1>},
                                       {"sum_axis1", "fixed length 3", sum_of_three},
                                       {"sum_of_products", "dot", sum_of_products},
                                       {"max_axis1", "rowwise", max_rowwise},
                                       {"max_axis1", "Tensor maximum", max_tensor},
                                       {"argmax_axis1", "maxCoeff of each row", argmax_by_rows},
                                       {"softmax", "loop over rows", softmax_by_rows},
                                       {"softmax", "passes over blocks of rows", softmax_in_passes},
                                       {"softmax_axis0", "passes over rows", softmax_axis0},
                                   });

}  // namespace
}  // namespace bench::eigen

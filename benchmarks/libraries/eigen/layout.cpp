#include <algorithm>

#include "libraries/eigen/tensor_maps.hpp"

namespace bench::eigen {
namespace {

// Both operations transpose a matrix: NCHW to NHWC takes [C, H * W] to [H * W, C].
struct Transposition {
  Buffer<> x;
  Index rows;
  Index columns;

  explicit Transposition(const Problem& p) : x(p.inputs[0]), rows(p.output.back()), columns(x.size() / rows) {}
};

Job assign_transposed(const Problem& p) {
  return make_job(Buffer<>(p.output), [t = Transposition(p)](auto& y) {
    matrix(y, t.columns, t.rows) = matrix(t.x, t.rows, t.columns).transpose();
  });
}

Job transpose_in_place(const Problem& p) {
  const Transposition t(p);
  if (t.rows != t.columns) throw Unsupported("not square");
  return make_job(Buffer<>(p.output), [=](auto& y) {
    flat(y) = flat(t.x);
    matrix(y, t.rows, t.rows).transposeInPlace();
  });
}

// transposeInPlace on a fixed-size square is Eigen's only public route to its register transpose.
Job transpose_by_tiles(const Problem& p) {
  constexpr int side = 16;
  return make_job(Buffer<>(p.output), [t = Transposition(p)](auto& y) {
    const auto in = matrix(t.x, t.rows, t.columns);
    auto out = matrix(y, t.columns, t.rows);
    const Index rows = t.rows / side * side;
    const Index columns = t.columns / side * side;
    for (Index j = 0; j < columns; j += side) {
      for (Index i = 0; i < rows; i += side) {
        Eigen::Matrix<float, side, side, Eigen::RowMajor> tile = in.block<side, side>(i, j);
        tile.transposeInPlace();
        out.template block<side, side>(j, i) = tile;
      }
    }
    out.rightCols(t.rows - rows) = in.bottomRows(t.rows - rows).transpose();
    out.bottomRows(t.columns - columns) = in.rightCols(t.columns - columns).transpose();
  });
}

Job shuffle(const Problem& p) {
  return make_job(Buffer<>(p.output), [t = Transposition(p)](auto& y) {
    tensor(y, t.columns, t.rows) = tensor(t.x, t.rows, t.columns).shuffle(std::array{1, 0});
  });
}

Job add_transposed(const Problem& p) {
  const Grid<> a(p.inputs[0]);
  const Grid<> b(p.inputs[1]);
  return make_job(Grid<>(p.output), [=](auto& y) { y.matrix() = a.matrix() + b.matrix().transpose(); });
}

Job add_transposed_in_place(const Problem& p) {
  const Grid<> a(p.inputs[0]);
  const Grid<> b(p.inputs[1]);
  if (a.rows() != a.columns()) throw Unsupported("not square");
  return make_job(Grid<>(p.output), [=](auto& y) {
    flat(y) = flat(b);
    y.matrix().transposeInPlace();
    flat(y) += flat(a);
  });
}

Job every_second_column(const Problem& p) {
  using Strides = Eigen::Stride<Eigen::Dynamic, 2>;
  const Grid<> x(p.inputs[0]);
  return make_job(Grid<>(p.output), [=](auto& y) {
    y.matrix() = RowMajor<>::Map(x.data(), y.rows(), y.columns(), Strides(x.columns(), 2));
  });
}

const Registration idioms("Eigen", {
                                       {"transpose", "transpose", assign_transposed},
                                       {"transpose", "copy, then transposeInPlace", transpose_in_place},
                                       {"transpose", "transposeInPlace on 16x16 tiles", transpose_by_tiles},
                                       {"transpose", "Tensor shuffle", shuffle},
                                       {"nchw_to_nhwc", "transpose", assign_transposed},
                                       {"nchw_to_nhwc", "transposeInPlace on 16x16 tiles", transpose_by_tiles},
                                       {"nchw_to_nhwc", "Tensor shuffle", shuffle},
                                       {"add_transposed", "one expression", add_transposed},
                                       {"add_transposed", "copy, transposeInPlace, add", add_transposed_in_place},
                                       {"every_second_column", "Map with a fixed stride", every_second_column},
                                   });

}  // namespace
}  // namespace bench::eigen

#include "random/peers/eigen.hpp"

namespace bench::random {
namespace {

// The nest's extents are the rows, the depth and the columns. A track's steps are between matrices and between their
// rows or columns, and the fourth track's first is the number of matrices.
template <class T, int LeftOrder, int RightOrder, bool Lazy>
void multiply(const Nest& n, std::int64_t times) {
  repeat(
      times, &n, [&]() __attribute__((always_inline)) {
        const auto [rows, depth, cols] = n.extents;
        for (Index i = 0; i < n.steps[3][0]; ++i) {
          const auto a = eigen_matrix<LeftOrder>(n.row<const T>(1, i, 0), rows, depth, n.steps[1][1]);
          const auto b = eigen_matrix<RightOrder>(n.row<const T>(2, i, 0), depth, cols, n.steps[2][1]);
          auto y = eigen_matrix<Eigen::RowMajor>(n.row<T>(0, i, 0), rows, cols, cols);
          if constexpr (Lazy) {
            y = a.lazyProduct(b);
          } else {
            y.noalias() = a * b;
          }
        }
      });
}

template <class T, bool Lazy>
void offer_product(const Work& work, Candidates& candidates) {
  if (!is<T>(work, "matmul")) return;
  const std::vector<Strided> arrays = arrays_of(work);
  const std::size_t row_axis = work.output.size() - 2;
  Nest n({arrays[0]}, 0);
  n.extents = {work.output[row_axis], arrays[1].shape.back(), work.output.back()};
  n.steps[3][0] = row_axis == 0 ? 1 : work.output[0];
  const auto is_transposed = [&](std::size_t track) { return arrays[track].strides.back() != 1; };
  for (std::size_t track = 0; track < 3; ++track) {
    n.data[track] = arrays[track].data;
    n.steps[track] = {arrays[track].strides[0], arrays[track].strides[row_axis + (is_transposed(track) ? 1 : 0)]};
  }
  constexpr int by_rows = Eigen::RowMajor, by_cols = Eigen::ColMajor;
  const std::array runs = {multiply<T, by_rows, by_rows, Lazy>, multiply<T, by_rows, by_cols, Lazy>,
                           multiply<T, by_cols, by_rows, Lazy>, multiply<T, by_cols, by_cols, Lazy>};
  const std::size_t form = (is_transposed(1) ? 2U : 0U) + (is_transposed(2) ? 1U : 0U);
  offer(candidates, "Eigen", Lazy ? "lazyProduct" : "product", {{runs[form], n}});
}

const Offer eigen_products([](Work& work, Candidates& candidates) {
  offer_product<float, false>(work, candidates);
  offer_product<float, true>(work, candidates);
#ifndef __clang_analyzer__  // one type shows clang-tidy all the code
  offer_product<double, false>(work, candidates);
  offer_product<double, true>(work, candidates);
#endif
});

}  // namespace
}  // namespace bench::random

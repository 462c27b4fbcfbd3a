#include <concepts>
#include <utility>
#include <weft/io/eigen.hpp>

#include "support/expect.hpp"

namespace {

using RowMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using AnyStride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;

/// Reads through Eigen's own indexing.
template <class M>
expect::Values read_eigen(const M& m) {
  expect::Values values = expect::matrix(m.rows(), m.cols(), [&](auto i, auto j) { return m.coeff(i, j); });
  if (M::IsVectorAtCompileTime != 0) values.shape = {m.size()};
  return values;
}

template <class M>
void check_view_of(const M& m) {
  CHECK(weft::from_eigen(m).data() == m.data());
  CHECK(expect::values_of(weft::from_eigen(m)) == read_eigen(m));
}

template <class M>
concept GivesWritableView = std::same_as<decltype(weft::from_eigen(std::declval<M>()).data()), float*>;

}  // namespace

TEST_CASE_TEMPLATE("from_eigen views whatever has strides", M, Eigen::MatrixXf, RowMatrix) {
  M m(4, 5);
  for (int at = 0; at < 20; ++at) m.data()[at] = static_cast<float>(at);
  check_view_of(m);
  check_view_of(m.array());
  check_view_of(m.transpose());
  check_view_of(m.block(1, 2, 3, 2));
  check_view_of(m.row(2));
  check_view_of(m.col(3));
  check_view_of(m.diagonal());
  check_view_of(Eigen::Ref<M>(m.block(1, 1, 2, 3)));
  check_view_of(Eigen::Map<const M, 0, AnyStride>(m.data() + 19, 2, 3, AnyStride(-7, -2)));
  check_view_of(M(0, 3));

  weft::from_eigen(m.block(1, 2, 3, 2))(2, 1) = -1;
  CHECK(m(3, 3) == -1);
}

TEST_CASE_TEMPLATE("from_eigen views stepped rows and columns, whose strides Eigen misreports", M, Eigen::MatrixXf,
                   RowMatrix) {
  M m(4, 5);
  for (int at = 0; at < 20; ++at) m.data()[at] = static_cast<float>(at);
  const auto check = [](const auto& part) { CHECK(expect::values_of(weft::from_eigen(part)) == read_eigen(part)); };
  const auto rows = Eigen::seq(1, 3, 2);
  const auto cols = Eigen::seq(4, 0, -2);
  check(m(rows, cols));
  check(m(1, cols));
  check(std::as_const(m)(rows, 2));
  check(std::as_const(m)(1, cols).transpose());
  check(m(1, cols)(Eigen::seq(2, 0, -2)));

  weft::from_eigen(m(1, cols))(1) = -1;
  weft::from_eigen(m(rows, 4))(1) = -2;
  CHECK(m(1, 2) == -1);
  CHECK(m(3, 4) == -2);
}

TEST_CASE("from_eigen keeps constness and static extents") {
  static_assert(GivesWritableView<Eigen::ArrayXXf&> && !GivesWritableView<const Eigen::ArrayXXf&>);
  static_assert(GivesWritableView<Eigen::Map<RowMatrix>> && !GivesWritableView<Eigen::Map<const RowMatrix>>);
  static_assert(GivesWritableView<Eigen::Ref<RowMatrix>> && !GivesWritableView<Eigen::Ref<const RowMatrix>&>);
  static_assert(!GivesWritableView<Eigen::Block<const RowMatrix>> &&
                !GivesWritableView<Eigen::Transpose<const RowMatrix>>);
  Eigen::Matrix3Xf points;
  Eigen::RowVector4i four;
  static_assert(weft::extents_v<decltype(weft::from_eigen(points))> == weft::Dims{3, weft::dyn});
  static_assert(weft::extents_v<decltype(weft::from_eigen(four))> == weft::Dims{4});
}

TEST_CASE("to_eigen keeps constness and static extents") {
  auto x = expect::counting_up({4, 5});
  static_assert(std::same_as<decltype(weft::to_eigen(x)), Eigen::Map<RowMatrix>>);
  static_assert(std::same_as<decltype(weft::to_eigen(std::as_const(x))), Eigen::Map<const RowMatrix>>);
  CHECK(weft::to_eigen(x).data() == x.data());
  CHECK(read_eigen(weft::to_eigen(x)) == expect::values_of(x));

  weft::Shaped<float, 3> vector = {1, 2, 3};
  weft::Shaped<float, 3, 1> column = {{1}, {2}, {3}};
  weft::Shaped<float, 1000, 1000> too_large_for_the_stack;
  static_assert(std::same_as<decltype(weft::to_eigen(vector)), Eigen::Map<Eigen::Vector3f>>);
  static_assert(std::same_as<decltype(weft::to_eigen(too_large_for_the_stack)), Eigen::Map<RowMatrix>>);
  CHECK(weft::to_eigen(column) == weft::to_eigen(vector));
}

TEST_CASE("to_eigen gives each map that can express the strides") {
  auto tensor = expect::counting_up({4, 5});
  const weft::View<float, 2> x = tensor;
  const auto part = weft::flip(x(weft::range(0, 4, 2), weft::range(1, 5, 2)), 1);
  const auto block = x(weft::range(1, 3), weft::range(1, 4));
  const auto column = x(weft::whole, 2);
  CHECK(read_eigen(weft::to_eigen(part)) == expect::values_of(part));
  CHECK(read_eigen(weft::to_eigen(column)) == expect::values_of(column));
  CHECK(read_eigen(weft::to_eigen<Eigen::ArrayXXf, AnyStride>(part)) == expect::values_of(part));
  CHECK(read_eigen(weft::to_eigen<Eigen::MatrixXf>(weft::transpose(x))) == expect::values_of(weft::transpose(x)));
  CHECK(read_eigen(weft::to_eigen<Eigen::RowVectorXf, Eigen::InnerStride<>>(column)) == expect::values_of(column));
  const Eigen::Ref<RowMatrix> ref = weft::to_eigen<RowMatrix, Eigen::OuterStride<>>(block);
  CHECK(read_eigen(ref) == expect::values_of(block));

  const weft::View<float, 2> one_row(x.data(), {1, 5}, {0, 1});
  CHECK(read_eigen(weft::to_eigen<Eigen::MatrixXf>(one_row)) == expect::values_of(one_row));
  CHECK(weft::to_eigen(weft::View<float, 2>(nullptr, {0, 5}, {0, 0})).cols() == 5);
}

TEST_CASE("to_eigen refuses what the map cannot express") {
  auto x = expect::counting_up({4, 5});
  CHECK_FAILS("column-major map", weft::to_eigen<Eigen::MatrixXf>(x));
  CHECK_FAILS("row-major map", weft::to_eigen<RowMatrix, Eigen::OuterStride<7>>(x));
  CHECK_FAILS("stride of 0", weft::to_eigen(weft::View<float, 2>(x.data(), {2, 3}, {0, 1})));
  CHECK_FAILS("static extents", weft::to_eigen<Eigen::Matrix3Xf>(x));
  CHECK_FAILS("largest",
              weft::to_eigen<Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor, 4, 4>>(x));
}

TEST_CASE("an assignment sees that Eigen's views overlap") {
  auto x = expect::counting_up({40, 40});
  x = weft::from_eigen(weft::to_eigen(x).transpose());
  CHECK(expect::values_of(x) == expect::matrix(40, 40, [](auto i, auto j) { return j * 40 + i; }));
}

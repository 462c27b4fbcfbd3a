#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <weft/io/mdspan.hpp>

#include "support/expect.hpp"

namespace {

namespace md = weft::md;

/// Reads a matrix through the mdspan's own mapping.
template <class M>
expect::Values read_mdspan(const M& m) {
  return expect::matrix(m.extent(0), m.extent(1), [&](auto i, auto j) { return m[std::array{i, j}]; });
}

struct EveryOther : md::default_accessor<float> {
  static float& access(float* first, std::size_t at) { return first[2 * at]; }
};

}  // namespace

TEST_CASE("from_mdspan views each layout, with its constness and static extents") {
  auto memory = expect::counting_up({24});
  using Extents = md::extents<int, std::dynamic_extent, 3>;
  const md::mdspan<float, Extents> right(memory.data(), 2);
  const md::mdspan<const float, Extents, md::layout_left> left(memory.data(), 2);
  const md::mdspan<float, Extents, md::layout_stride> strided(memory.data() + 1, {Extents(2), std::array{2, 7}});
  CHECK(expect::values_of(weft::from_mdspan(right)) == expect::shaped({2, 3}, {0, 1, 2, 3, 4, 5}));
  CHECK(expect::values_of(weft::from_mdspan(left)) == expect::shaped({2, 3}, {0, 2, 4, 1, 3, 5}));
  CHECK(expect::values_of(weft::from_mdspan(strided)) == expect::shaped({2, 3}, {1, 8, 15, 3, 10, 17}));
  static_assert(weft::extents_v<decltype(weft::from_mdspan(left))> == weft::Dims{weft::dyn, 3});
  static_assert(std::same_as<decltype(weft::from_mdspan(left).data()), const float*>);
  CHECK(&weft::from_mdspan(strided)(1, 2) == &memory(17));

  CHECK(weft::from_mdspan(md::mdspan<float, md::extents<int>>(&memory(5))).item() == 5);
  CHECK(weft::from_mdspan(md::mdspan<float, Extents>(nullptr, 0)).size() == 0);
  CHECK_FAILS("accessor",
              weft::from_mdspan(md::mdspan<float, Extents, md::layout_right, EveryOther>(memory.data(), 2)));
}

TEST_CASE("to_mdspan keeps constness and static extents") {
  weft::Shaped<float, weft::dyn, 3> points = {{0, 1, 2}, {3, 4, 5}};
  using Extents = md::extents<weft::Index, std::dynamic_extent, 3>;
  static_assert(std::same_as<decltype(weft::to_mdspan(points)), md::mdspan<float, Extents>>);
  static_assert(std::same_as<decltype(weft::to_mdspan(std::as_const(points))), md::mdspan<const float, Extents>>);
  CHECK(weft::to_mdspan(points).data_handle() == points.data());
  CHECK(read_mdspan(weft::to_mdspan(points)) == expect::values_of(points));
  CHECK(read_mdspan(weft::to_mdspan<md::mdspan<const float, md::extents<int, 2, 3>>>(points)) ==
        expect::values_of(points));

  weft::Tensor<float, 0> scalar;
  CHECK(weft::to_mdspan(scalar).data_handle() == scalar.data());
}

TEST_CASE("to_mdspan gives each layout that can express the strides") {
  auto x = expect::counting_up({4, 5});
  const auto turned = weft::transpose(x);
  const auto part = x(weft::range(1, 4, 2), weft::range(0, 5, 2));
  CHECK(read_mdspan(weft::to_mdspan<md::layout_left>(turned)) == expect::values_of(turned));
  CHECK(read_mdspan(weft::to_mdspan(turned)) == expect::values_of(turned));
  CHECK(read_mdspan(weft::to_mdspan(part)) == expect::values_of(part));

  const weft::View<float, 2> one_row(x.data(), {1, 5}, {-9, 1});
  CHECK(weft::to_mdspan(one_row).stride(0) == 5);
  CHECK(read_mdspan(weft::to_mdspan<md::layout_left>(one_row)) == expect::values_of(one_row));
  CHECK(weft::to_mdspan(weft::View<float, 2>(x.data(), {0, 5}, {0, -1})).empty());
}

TEST_CASE("to_mdspan refuses what the mdspan cannot express") {
  auto x = expect::counting_up({4, 50});
  using View = weft::View<float, 2>;
  CHECK_FAILS("use layout_stride", weft::to_mdspan<md::layout_left>(x));
  CHECK_FAILS("use layout_stride", weft::to_mdspan<md::layout_right>(View(x.data(), {2, 2}, {5, 1})));
  CHECK_FAILS("cannot express", weft::to_mdspan(weft::flip(View(x), 0)));
  CHECK_FAILS("cannot express", weft::to_mdspan(View(x.data(), {2, 3}, {0, 1})));
  CHECK_FAILS("cannot express", weft::to_mdspan(View(x.data(), {2, 3}, {2, 1})));
  CHECK_FAILS("static extents", weft::to_mdspan<md::mdspan<float, md::extents<int, 4, 5>>>(x));
  CHECK_FAILS("index type", weft::to_mdspan<md::mdspan<float, md::dextents<std::int8_t, 2>>>(x));
}

TEST_CASE("an assignment sees that an mdspan overlaps its destination") {
  auto x = expect::counting_up({40, 40});
  x = weft::from_mdspan(md::mdspan<float, md::dextents<int, 2>, md::layout_left>(x.data(), 40, 40));
  CHECK(expect::values_of(x) == expect::matrix(40, 40, [](auto i, auto j) { return j * 40 + i; }));

  weft::Shaped<float, 2, 2> small = {{1, 2}, {3, 4}};
  small = weft::from_mdspan(md::mdspan<float, md::extents<int, 2, 2>, md::layout_left>(small.data()));
  CHECK(expect::values_of(small) == expect::shaped({2, 2}, {1, 3, 2, 4}));
}

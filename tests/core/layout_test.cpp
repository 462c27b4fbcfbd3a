#include <optional>
#include <random>
#include <sstream>
#include <vector>

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

namespace {

std::vector<Index> positions(const Layout& layout) {
  std::vector<Index> all = {layout.offset};
  for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
    std::vector<Index> longer;
    for (const Index start : all) {
      for (Index at = 0; at < layout.shape[axis]; ++at) longer.push_back(start + at * layout.strides[axis]);
    }
    all = longer;
  }
  return all;
}

/// The first step along each axis leaves only one candidate for its stride.
bool strides_exist(const std::vector<Index>& wanted, const Dims& shape) {
  Dims strides = shape;
  Index step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; step *= shape[axis]) {
    strides[axis] = shape[axis] > 1 ? wanted[step] - wanted[0] : 0;
  }
  return positions(Layout(shape, strides, wanted[0])) == wanted;
}

}  // namespace

TEST_CASE("a layout knows its count, span and contiguity") {
  const Layout dense({2, 3});
  CHECK(dense == Layout({2, 3}, {3, 1}));
  CHECK(dense != Layout({2, 3}, {3, 1}, 4));
  CHECK(dense.count() == 6);
  CHECK(dense.is_contiguous());
  CHECK(Layout().count() == 1);
  CHECK(Layout({2, 3}, {-10, 2}).span() == 15);
  CHECK(Layout({0, 3}).span() == 0);
  CHECK(Layout({1, 3}, {99, 1}).is_contiguous());
  CHECK_FALSE(Layout({2, 3}, {1, 2}).is_contiguous());
}

TEST_CASE("a layout prints its offset only if it has one") {
  std::ostringstream text;
  text << Layout({2, 3}, {3, 1}, 4) << Layout({2, 3});
  CHECK(text.str() == "{shape=[2, 3], strides=[3, 1], off=4}{shape=[2, 3], strides=[3, 1]}");
}

TEST_CASE("derived layouts") {
  const Layout dense({2, 3});
  CHECK(dense.flip(-1) == Layout({2, 3}, {3, -1}, 2));
  CHECK(dense.permute({1, 0}) == Layout({3, 2}, {1, 3}));
  CHECK(dense.unsqueeze(1).shape == Dims{2, 1, 3});
  CHECK(dense.unsqueeze(-1).squeeze(2) == dense);
  CHECK(Layout({2, 1}).broadcast({4, 2, 5}) == Layout({4, 2, 5}, {0, 1, 0}));
  CHECK(dense.reshape({-1, 2}) == Layout({3, 2}));
}

TEST_CASE("a bad layout is an error") {
  const Layout dense({2, 3});
  CHECK_FAILS("negative extent", Layout({2, -3}));
  CHECK_FAILS("strides [1] do not fit shape [2, 3]", Layout({2, 3}, {1}));
  CHECK_FAILS("does not have extent 1", dense.squeeze(0));
  CHECK_FAILS("cannot stretch [2, 3] to [2, 1]", dense.broadcast({2, 1}));
  CHECK_FAILS("cannot reshape", dense.reshape({4, 2}));
  CHECK_FAILS("cannot reshape", dense.reshape({-1, -1}));
  CHECK_FAILS("cannot reshape", Layout({0, 3}).reshape({-1, 0}));
}

TEST_CASE("reshape finds strides exactly when some exist") {
  std::minstd_rand random(1);
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    Layout layout({1 + random() % 4, 1 + random() % 6, 1 + random() % 2, 1 + random() % 4});
    for (std::size_t axis = 0; axis < layout.rank(); ++axis) {
      if (random() % 5 == 0) layout.strides[axis] *= static_cast<Index>(random() % 4) - 1;
    }
    if (random() % 4 == 0) layout = layout.permute({0, 3, 1, 2});
    Dims shape;
    Index left = layout.count();
    for (int attempt = 0; attempt < 5; ++attempt) {
      const auto extent = static_cast<Index>(1 + random() % 6);
      if (left % extent != 0) continue;
      shape.push_back(extent);
      left /= extent;
    }
    shape.push_back(left);
    INFO(layout, " to ", shape);
    const std::optional<Layout> reshaped = layout.reshape(shape);
    REQUIRE(reshaped.has_value() == strides_exist(positions(layout), shape));
    if (reshaped) REQUIRE(positions(*reshaped) == positions(layout));
    refused += reshaped ? 0 : 1;
  }
  CHECK(refused > 500);
  CHECK(refused < 4500);
}

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "support/by_position.hpp"
#include "support/counting_new.hpp"
#include "support/guarded.hpp"
#include "support/pool.hpp"

using namespace weft;
using namespace expect;

namespace {

using Matrix = Tensor<float, 2>;
using Indices = Tensor<Index, 1>;

/// NumPy's padding, found by walking back and forth.
long double padded(const Values& x, Dims position, const Dims& before, PadMode mode, long double value) {
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    Index& place = position[axis];
    const Index last = x.shape[axis] - 1;
    place -= before[axis];
    while (place < 0 || place > last) {
      if (mode == PadMode::constant) return value;
      if (mode == PadMode::edge || last == 0) place = std::clamp<Index>(place, 0, last);
      if (place < 0) place = -place;
      if (place > last) place = 2 * last - place;
    }
  }
  return value_at(x, position);
}

}  // namespace

TEST_CASE("broadcast_to stretches only the tensor, into a read-only slice") {
  Matrix column = {{1}, {2}};
  const auto wide = broadcast_to(column, {2, 2, 3});
  static_assert(std::same_as<decltype(wide.data()), const float*>);
  CHECK(wide.data() == column.data());
  CHECK(values_of(wide) == shaped({2, 2, 3}, {1, 1, 1, 2, 2, 2, 1, 1, 1, 2, 2, 2}));
  CHECK(values_of(broadcast_to(column + 1, {2, 2})) == shaped({2, 2}, {2, 2, 3, 3}));
  CHECK(values_of(broadcast_to(column, {3}, two_way)) == shaped({2, 3}, {1, 1, 1, 2, 2, 2}));
  CHECK(broadcast_to(column, {2, 0}).size() == 0);
  CHECK_FAILS("cannot stretch [2, 1] to [1, 3]", broadcast_to(column, {1, 3}));
  CHECK_FAILS("do not broadcast", broadcast_to(column, {3, 1}, two_way));
  CHECK_FAILS("negative", broadcast_to(column, {-1, 1}, two_way));
}

TEST_CASE("a small tensor can be broadcast far past its own size, and out of its scope") {
  const auto stretched = [] {
    const Shaped<float, 2> pair = {1, 2};
    return broadcast_to(pair(whole), {500, 2}) + 1;
  }();
  CHECK(values_of(stretched) == matrix(500, 2, [](Index, Index j) { return j + 2; }));
}

TEST_CASE("copy pairs elements in row-major order, as if all were read first") {
  Matrix a = {{1, 2, 3}, {4, 5, 6}};
  auto b = zeros({3, 2});
  copy(a, b);
  CHECK(values_of(b) == shaped({3, 2}, {1, 2, 3, 4, 5, 6}));
  copy(transpose(a), a);
  CHECK(values_of(a) == shaped({2, 3}, {1, 4, 2, 5, 3, 6}));
  copy(a, transpose(a));
  CHECK(values_of(a) == shaped({2, 3}, {1, 2, 3, 4, 5, 6}));
  CHECK_FAILS("element count", copy(a(range(0, 1)), b));
  CHECK_FAILS("more than once", copy(a, View<float, 2>(b.data(), {3, 2}, {0, 1})));
}

TEST_CASE("concat and stack join along any axis") {
  Matrix a = {{1, 2}, {3, 4}};
  const Tensor<int, 2> b = {{5}, {6}};
  CHECK(values_of(concat(-1, a, b, zeros({2, 0}))) == shaped({2, 3}, {1, 2, 5, 3, 4, 6}));
  CHECK(values_of(concat(0, a, transpose(a))) == shaped({4, 2}, {1, 2, 3, 4, 1, 3, 2, 4}));
  CHECK(values_of(stack(1, a, a + 4)) == shaped({2, 2, 2}, {1, 2, 5, 6, 3, 4, 7, 8}));
  CHECK(values_of(stack(std::vector{a, a}, -1)) == shaped({2, 2, 2}, {1, 1, 2, 2, 3, 3, 4, 4}));
  a = concat(0, a(range(1, 2)), a(range(0, 1)));
  CHECK(values_of(a) == shaped({2, 2}, {3, 4, 1, 2}));

  using Points = Shaped<float, dyn, 3>;
  static_assert(extents_v<decltype(concat(axis<1>, Points{}, Points{}))> == Dims{dyn, 6});
  static_assert(extents_v<decltype(stack(axis<-1>, Points{}, Points{}))> == Dims{dyn, 3, 2});
  CHECK_FAILS("[2, 2] and [2, 1]", concat(0, a, b));
  CHECK_FAILS("[2, 2] and [2, 1]", stack(1, a, b));
  CHECK_FAILS("axis 2", concat(2, a, a));
  CHECK_FAILS("at least one", concat(std::vector<Matrix>{}));
}

TEST_CASE("stack interleaves planes of every length") {
  for (Index length = 1; length <= longest_row; ++length) {
    std::vector<Tensor<std::uint8_t, 1>> planes;
    for (Index count = 1; count <= 5; ++count) {
      planes.push_back(empty<std::uint8_t>({length}));
      std::iota(planes.back().begin(), planes.back().end(), 40 * (count - 1));
      REQUIRE(values_of(stack(planes, 1)) == matrix(length, count, [](Index i, Index j) { return i + 40 * j; }));
    }
  }
}

TEST_CASE("split gives writable slices") {
  Matrix a = {{1, 2, 3, 4}, {5, 6, 7, 8}};
  const auto halves = split(a, 2, -1);
  halves[1]() = 0;
  CHECK(values_of(a) == shaped({2, 4}, {1, 2, 0, 0, 5, 6, 0, 0}));
  const auto parts = split(a + 4, {1, 0, 3}, 1);
  CHECK(values_of(parts[0]) == shaped({2, 1}, {5, 9}));
  CHECK(values_of(concat(parts, 1)) == shaped({2, 4}, {5, 6, 4, 4, 9, 10, 4, 4}));
  CHECK(split(a, {2}).size() == 1);
  CHECK_FAILS("do not add up", split(a, 3, 1));
  CHECK_FAILS("do not add up", split(a, {5, -1}, 1));
  CHECK_FAILS("at least 1", split(a, 0));
}

TEST_CASE("tile aligns its repeats on the right") {
  const Matrix a = {{1, 2}, {3, 4}};
  CHECK(values_of(tile(a, {2})) == shaped({2, 4}, {1, 2, 1, 2, 3, 4, 3, 4}));
  CHECK(values_of(tile(a, {2, 1, 1})) == shaped({2, 2, 2}, {1, 2, 3, 4, 1, 2, 3, 4}));
  CHECK(values_of(tile(a, {0})) == shaped({2, 0}, {}));
  CHECK_FAILS("cannot repeat", tile(a, {-1}));
  CHECK_FAILS("cannot repeat", tile(a, {INT64_MAX}));
  const auto cube = counting_up({2, 2, 2, 2, 2});
  CHECK(values_of(tile(cube, {2, 2, 2, 2, 2})) == by_position({4, 4, 4, 4, 4}, [](const Dims& position) {
          return std::accumulate(position.begin(), position.end(), Index{0},
                                 [](Index sum, Index place) { return 2 * sum + place % 2; });
        }));
}

TEST_CASE("pad reads its pairs from the last axis, or in ONNX's order") {
  const Matrix a = {{1, 2, 3}, {4, 5, 6}};
  CHECK(values_of(pad(a, {1, 2})) == shaped({2, 6}, {0, 1, 2, 3, 0, 0, 0, 4, 5, 6, 0, 0}));
  CHECK(values_of(pad(a, {1, -1, 0, -1}, {.value = 9, .onnx_order = true})) == shaped({3, 1}, {9, 2, 5}));
  CHECK(values_of(pad(a, {})) == values_of(a));
  CHECK(values_of(pad(zeros({0, 1}), {0, 0, 1, 1}, {.value = 0.5F})) == shaped({2, 1}, {0.5, 0.5}));
  CHECK(eval(pad(Indices{1}, {1, 0}, {.value = INT64_MAX}))(0) == INT64_MAX);
  CHECK_FAILS("two pads", pad(a, {1}));
  CHECK_FAILS("two pads", pad(a, {1, 1, 1, 1, 1, 1}));
  CHECK_FAILS("crop more", pad(a, {-2, -2}));
  CHECK_FAILS("crop more", pad(a, {5, -4}));
  CHECK_FAILS("too large", pad(a, {INT64_MAX, 1}));
  CHECK_FAILS("is empty", pad(zeros({0, 1}), {0, 0, 1, 1}, {.mode = PadMode::edge}));
  CHECK_FAILS("does not fit", pad(zeros<std::uint8_t>({1}), {1, 1}, {.value = 256}));
}

TEST_CASE("pad matches its definition in every mode and layout") {
  std::minstd_rand random(1);
  const auto below = [&](Index bound) { return static_cast<Index>(random()) % bound; };
  for (int round = 0; round < 300; ++round) {
    CAPTURE(round);
    const auto memory = counting_up({1 + below(4), 1 + below(5), 1 + below(40)});
    const auto x = round % 2 == 0 ? permute(memory, {0, 1, 2}) : permute(memory, {2, 0, 1});
    const auto mode = static_cast<PadMode>(round % 3);
    Index pads[6] = {};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (below(3) == 0) continue;
      for (const std::size_t end : {0, 3}) pads[axis + end] = below(8) - std::min<Index>(3, x.shape()[axis] / 2);
    }
    const auto e = pad(x, pads, {.mode = mode, .value = -1, .onnx_order = true});
    const Values source = values_of(x);
    const Values wanted = by_position(e.shape(), [&](const Dims& position) {
      return padded(source, position, {pads[0], pads[1], pads[2]}, mode, -1);
    });
    REQUIRE(values_of(e) == wanted);
    auto room = zeros({e.shape()[2], e.shape()[0] + 1, e.shape()[1] * 2});
    const auto strided = permute(room(whole, range(1, none), range(0, none, 2)), {1, 2, 0});
    strided = e;
    REQUIRE(values_of(strided) == wanted);
  }
}

TEST_CASE("tril and triu zero even NaN, in place and up to a page's end") {
  CHECK(values_of(triu(full({2, 1, 2}, not_a_number), 1)) == shaped({2, 1, 2}, {0, not_a_number, 0, not_a_number}));
  for (Index cols = 1; cols <= longest_row; ++cols) {
    const support::Guarded memory(5 * cols * sizeof(float), support::Guarded::Side::after);
    const View<float, 2> a(memory.as<float>(), {5, cols});
    for (const Index k : {INT64_MIN, Index{-2}, Index{0}, cols / 2, cols - 2, INT64_MAX}) {
      std::iota(a.data(), a.data() + a.size(), 1.0F);
      REQUIRE(values_of(triu(transpose(a), k)) ==
              matrix(cols, 5, [&](Index i, Index j) { return j - i >= k ? j * cols + i + 1 : 0; }));
      REQUIRE(values_of(triu(a, k)) ==
              matrix(5, cols, [&](Index i, Index j) { return j - i >= k ? i * cols + j + 1 : 0; }));
      a = tril(a, k);
      REQUIRE(values_of(a) == matrix(5, cols, [&](Index i, Index j) { return j - i <= k ? i * cols + j + 1 : 0; }));
    }
  }
}

TEST_CASE("gather puts the indices' shape in place of adjacent axes, and otherwise first") {
  const auto x = counting_up({2, 3, 4, 5});
  const Indices i = {0, 2, -1, 1, 1, -3, 0};
  const Indices j = {3, 0, 1, -4, 2, 2, 1};
  const auto wrapped = [](Index index, Index extent) { return (index + extent) % extent; };
  const Values adjacent = by_position(
      {2, 7, 5}, [&](const Dims& p) { return 60 * p[0] + 20 * wrapped(i(p[1]), 3) + 5 * wrapped(j(p[1]), 4) + p[2]; });
  const Values apart = by_position(
      {7, 2, 4}, [&](const Dims& p) { return 60 * p[1] + 20 * wrapped(i(p[0]), 3) + 5 * p[2] + wrapped(j(p[0]), 5); });
  CHECK(values_of(gather(x, at<1>(i), at<2>(j))) == adjacent);
  CHECK(values_of(x(whole, i, j)) == adjacent);
  CHECK(values_of(gather(x, at<1>(i), at<-1>(j))) == apart);
  CHECK(values_of(x(whole, i, ellipsis, j)) == apart);
  CHECK(gather(x, at<1>(zeros<int>({})), at<3>(j)).shape() == Shape<3>{7, 2, 4});
  CHECK(x(whole, 0, whole, j).shape() == Shape<3>{7, 2, 4});
  CHECK(x(newaxis, whole, 0, j).shape() == Shape<4>{1, 2, 7, 5});
  CHECK(values_of(flip(x, 3)(1, unsqueeze(Indices{0, 2}, 1), 0, Indices{0, -1})) == shaped({2, 2}, {64, 60, 104, 100}));
  CHECK_FAILS("do not broadcast", x(whole, i, Indices{0, 1}));
}

TEST_CASE("an index out of range throws before anything is written") {
  const Matrix weight = {{1, 2}, {3, 4}, {5, 6}};
  for (Index length = 1; length <= 19; ++length) {
    auto out = zeros({length, 2});
    for (Index place = 0; place < length; ++place) {
      for (const Index bad : {Index{3}, Index{-4}, INT64_MAX, INT64_MIN}) {
        auto indices = zeros<Index>({length});
        indices(place) = bad;
        CHECK_FAILS("out of range", out = weight(indices));
        CHECK_FAILS("out of range", out = embedding(weight, indices, {.wrap_negative = true}));
      }
    }
    CHECK(values_of(out) == values_of(zeros({length, 2})));
  }
  CHECK_FAILS("out of range", eval(weight(Tensor<std::uint64_t, 1>{UINT64_MAX})));
  CHECK_FAILS("index 0", eval(embedding(zeros({0, 2}), Indices{0})));
}

TEST_CASE("embedding looks up rows, and take_along_axis elements") {
  Matrix weight = {{1, 2}, {3, 4}, {5, 6}};
  const Tensor<int, 2> ids = {{2, 0}, {1, -1}};
  CHECK(values_of(embedding(weight, ids, {.wrap_negative = true})) == shaped({2, 2, 2}, {5, 6, 1, 2, 3, 4, 5, 6}));
  CHECK_FAILS("index -1", eval(embedding(weight, ids)));
  CHECK(values_of(take_along_axis(weight, ids, 0)) == shaped({2, 2}, {5, 2, 3, 6}));
  CHECK(values_of(take_along_axis(weight, ids(range(1, 2)), -1)) == shaped({3, 2}, {2, 2, 4, 4, 6, 6}));
  CHECK_FAILS("outside axis 1", take_along_axis(weight, ids, 1));
  weight = weight(Indices{2, 0, 1});
  CHECK(values_of(weight) == shaped({3, 2}, {5, 6, 1, 2, 3, 4}));
}

TEST_CASE("embedding_renorm scales each listed row once") {
  const Matrix original = {{3, -4}, {30, 40}, {0.3F, 0.4F}, {not_a_number, 9}};
  const Indices listed = {0, -4, 2, 3, 0};
  const auto check = [&](double power, long double norm) {
    const Values wanted = shaped({4, 2}, {6 / norm, -8 / norm, 30, 40, 0.3, 0.4, not_a_number, 9}, 1e-6);
    Matrix weight = original;
    embedding_renorm(weight, listed, 2, power);
    CHECK(values_of(weight) == wanted);
    Matrix by_columns = transpose(original);
    embedding_renorm(transpose(by_columns), listed, 2, power);
    CHECK(values_of(transpose(by_columns)) == wanted);
  };
  check(2, 5);
  check(1, 7);
  check(3, std::cbrt(91.0));
  check(infinity, 4);

  Matrix weight = original;
  CHECK_FAILS("index 4", embedding_renorm(weight, Indices{0, 4}, 1));
  CHECK_FAILS("norm_type", embedding_renorm(weight, listed, 1, 0));
  CHECK_FAILS("max_norm", embedding_renorm(weight, listed, -1));
  CHECK(values_of(weight) == values_of(original));
}

TEST_CASE("moving elements allocates nothing once warm, and is the same on any number of threads") {
  const auto x = counting_up({901, 703});
  auto order = empty<Index>({901});
  for (Index place = 0; place < 901; ++place) order(place) = place * 7 % 901;
  const auto check = [](const auto& e) {
    auto out = eval(e);
    CHECK(allocations_in([&] { out = e; }) == 0);
    support::check_same_bits_on_any_threads([&] {
      out = -1;
      out = e;
      return std::vector(out.begin(), out.end());
    });
  };
  check(x(order));
  check(stack(2, x, x));
  check(stack(1, x, x));
  check(tile(x, {2}));
  check(pad(reshape(x, {17, 53, 703}), {1, 2, 3, 4, 1, 1}, {.mode = PadMode::reflect}));
  check(tril(reshape(x, {17, 53, 703})));
}

TEST_CASE("small contiguous operands, planned loops and large results agree with the definitions") {
  const auto check = [](const auto& e, const auto& element) {
    const Values wanted = matrix(e.shape()[0], e.shape()[1], element);
    REQUIRE(values_of(e) == wanted);
    auto by_columns = zeros({e.shape()[1], e.shape()[0]});
    transpose(by_columns) = e;
    REQUIRE(values_of(transpose(by_columns)) == wanted);
  };
  for (const Index cols : {1, 3, 16, 17, 47, 17000}) {
    CAPTURE(cols);
    const auto x = counting_up({3, cols});
    auto places = empty<Index>({3, cols});
    for (Index number = 0; number < places.size(); ++number) places.data()[number] = number * 5 % cols;
    const Indices rows = {2, 0, -1, 1};
    check(x(rows), [&](Index i, Index j) { return x(rows(i), j); });
    check(x(whole, places(1)), [&](Index i, Index j) { return x(i, places(1, j)); });
    check(take_along_axis(x, places, 1), [&](Index i, Index j) { return x(i, places(i, j)); });
    check(concat(1, x, x), [&](Index i, Index j) { return x(i, j % cols); });
    check(tile(x, {2, 3}), [&](Index i, Index j) { return x(i % 3, j % cols); });
    check(tril(x, 1), [&](Index i, Index j) { return j <= i + 1 ? x(i, j) : 0; });
  }
}

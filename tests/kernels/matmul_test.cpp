#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "support/plain_epilogue.hpp"
#include "support/pool.hpp"
#include "support/random_array.hpp"
#include "weft/kernels/plain.hpp"
#include "weft/weft.hpp"

namespace {

using namespace support;
using weft::detail::array_of;

struct Sizes {
  Index rows, depth, cols;
  Dims left_batch = {1, 1};
  Dims right_batch = {1, 1};
};

/// At most about `work` multiplications.
Sizes random_sizes(Random& random, Index work) {
  const Dims batch = {random.among({1, 1, 1, 2, 3}), random.among({1, 1, 2, 4})};
  Dims extents = {random.between(1, 70), random.extent(200)};
  extents.push_back(random.extent(weft::detail::greater(3, work / batch.product() / extents.product())));
  extents = random.shuffled(extents);
  return {extents[0], extents[1], extents[2], with_some_ones(random, batch), with_some_ones(random, batch)};
}

template <class T>
std::vector<T> plain_product(const Dims& shape, const weft::detail::Array& a, const weft::detail::Array& b) {
  std::vector<T> result(static_cast<std::size_t>(shape.product()));
  weft::detail::plain_matmul<T>(array_of(result.data(), shape), a, b);
  return result;
}

template <class T = float>
struct Problem {
  RandomArray<T> a, b, out;

  Problem(Random& random, const Sizes& sizes)
      : a(random, Dims{sizes.left_batch[0], sizes.left_batch[1], sizes.rows, sizes.depth}),
        b(random, Dims{sizes.right_batch[0], sizes.right_batch[1], sizes.depth, sizes.cols}),
        out(random,
            Dims{std::max(sizes.left_batch[0], sizes.right_batch[0]),
                 std::max(sizes.left_batch[1], sizes.right_batch[1]), sizes.rows, sizes.cols},
            Access::write) {}

  std::string text() const {
    return "a " + to_string(a.layout()) + ", b " + to_string(b.layout()) + ", out " + to_string(out.layout());
  }
  std::vector<T> plain() const { return plain_product<T>(out.shape(), a.array(), b.array()); }

  /// For terms below 1 in magnitude: two roundings each. A sum of equal, broadcast terms drifts further.
  double tolerance() const {
    const auto depth = static_cast<double>(a.shape().back());
    const bool equal_terms = a.layout().strides.back() == 0 && b.layout().strides.back(1) == 0;
    return 2 * (depth + 2) * (equal_terms ? depth : 1) * std::numeric_limits<T>::epsilon();
  }

  template <class Right>
  std::vector<T> times(const Right& right) const {
    out.template view<4>() = weft::matmul(a.template view<4>(), right);
    return out.take_results();
  }
  std::vector<T> product() const { return times(b.template view<4>()); }

  void check() const {
    INFO(text());
    check_close(product(), plain(), tolerance());
  }

  /// The second product reads the form that the first one packed.
  void check_with_constant(const std::vector<T>& expected, bool transposed) const {
    const auto view = b.template view<4>();
    const Dims order = transposed ? Dims{0, 1, 3, 2} : Dims{0, 1, 2, 3};
    const auto right = weft::permute(weft::constant(weft::permute(view, order.fixed<4>())), order.fixed<4>());
    for (int use = 0; use < 2; ++use) check_close(times(right), expected, tolerance());
  }

  /// Without batch axes, small products skip the planning.
  void check_as_two_matrices(Random& random, std::vector<T> expected) const {
    const auto matrix = [](const RandomArray<T>& x) { return x.template view<4>()(0, 0); };
    matrix(out) = weft::matmul(matrix(a), matrix(b));
    check_close(out.take_results(), expected, tolerance());
    const RandomArray<T> bias(random, Dims{out.shape().back()});
    matrix(out) = weft::relu(weft::matmul(matrix(a), matrix(b)) + bias.template view<1>());
    for (Index at = 0; at < out.size(); ++at) expected[at] = std::max<T>(expected[at] + bias[at % bias.size()], 0);
    check_close(out.take_results(), expected, 2 * tolerance());
  }

  void check_with_epilogue(Random& random, const std::vector<T>& expected) const {
    const Epilogue<T> epilogue(random, out, 3);
    epilogue.template assign<4>(weft::matmul(a.template view<4>(), b.template view<4>()));
    check_close(out.take_results(), epilogue.plain(expected), 4 * tolerance());
  }

  void check_every_form(Random& random) const {
    INFO(text());
    const std::vector<T> expected = plain();
    check_close(product(), expected, tolerance());
    check_with_constant(expected, random.one_in(2));
    check_with_epilogue(random, expected);
    if (out.shape()[0] * out.shape()[1] == 1) check_as_two_matrices(random, expected);
  }
};

/// Whole numbers, so that the product is exact.
template <class T, Index Rows, Index Depth, Index Cols>
void check_static(Random& random) {
  weft::Shaped<T, Rows, Depth> a;
  weft::Shaped<T, Depth, Cols> b;
  for (T& value : a) value = static_cast<T>(random.between(-99, 99));
  for (T& value : b) value = static_cast<T>(random.between(-99, 99));
  INFO(Rows, " by ", Depth, " by ", Cols);
  const weft::Shaped<T, Rows, Cols> product = weft::matmul(a, b);
  check_close(std::vector<T>(product.begin(), product.end()), plain_product<T>({Rows, Cols}, array_of(a), array_of(b)));
}

}  // namespace

TEST_CASE("the twin gives known values") {
  const float a[] = {1, 2, 3, 4, 5, 6};
  const float b[] = {7, 8, 9, 10, 11, 12};
  CHECK(plain_product<float>({2, 2}, array_of(a, {2, 3}), array_of(b, {3, 2})) == std::vector<float>{58, 64, 139, 154});
  CHECK(plain_product<float>({2, 1, 1}, array_of(a, {2, 1, 3}), array_of(b, {3, 1})) == std::vector<float>{50, 122});
}

TEST_CASE("float products match their twin, also with constants and epilogues") {
  for_each_seed(300, [](Random& random) { Problem<>(random, random_sizes(random, 100'000)).check_every_form(random); });
}

TEST_CASE("every size of register tile matches the twin") {
  Random random(0);
  for (Index rows = 1; rows <= 17; ++rows) {
    for (Index cols = 1; cols <= 67; cols += cols % 4 == 1 ? 3 : 1)
      Problem<>(random, {rows, 3, cols}).check_every_form(random);
  }
}

TEST_CASE("products match their twin where the work is cut into blocks") {
  const Sizes cases[] = {
      {7, 1025, 19},  {3, 2100, 70},   // several depth blocks
      {50, 1030, 3},                   // and several staged strips
      {2, 1030, 150},                  // and several blocks of columns
      {8, 3, 2100},   {2400, 3, 18},   // long in one direction
      {1, 2100, 21},  {21, 2100, 1},   // deep vectors
      {1, 17'000, 5}, {5, 17'000, 1},  //
      {1, 9, 8300},   {8300, 9, 1},    // wide ones
      {1, 130, 150},  {1, 1000, 250},  // a row times several panels
      {60, 120, 150}, {20, 150, 131},  // a right matrix that stays in L2, packed and as it lies
      {5, 0, 7},      {0, 3, 7},      {5, 3, 0},
  };
  for_each_seed(3, [&](Random& random) {
    for (const Sizes& sizes : cases) Problem<>(random, sizes).check_every_form(random);
  });
}

TEST_CASE("products of a few columns match their twin") {
  for_each_seed(40, [](Random& random) {
    const Dims batch = {1, random.between(1, 3)};
    const Sizes sizes = {random.between(12, 140), random.between(64, 150), random.between(2, 8), batch,
                         with_some_ones(random, batch)};
    Problem<>(random, sizes).check_every_form(random);
    Problem<double>(random, sizes).check();
  });
}

TEST_CASE("a few rows times a transposed matrix match the twin") {
  for_each_seed(30, [](Random& random) {
    const Index rows = random.between(2, 16), depth = random.between(128, 200), cols = random.between(2, 50);
    const RandomArray<float> a(random, Dims{2, rows, depth}),
        b(random, weft::Layout({2, depth, cols}, {(depth + 3) * cols, 1, depth + 3}));
    INFO(a.layout(), " times ", b.layout());
    const RandomArray<float> out(random, Dims{2, rows, cols}, Access::write);
    out.view<3>() = weft::matmul(a.view<3>(), b.view<3>());
    check_close(out.take_results(), plain_product<float>({2, rows, cols}, a.array(), b.array()),
                2.0 * static_cast<double>(depth) * std::numeric_limits<float>::epsilon());
  });
}

TEST_CASE("a small product has the same bits alone, in a batch and through a staged epilogue") {
  for_each_seed(60, [](Random& random) {
    const Problem<> problem(random,
                            {random.between(1, 20), random.between(1, 70), random.between(2, 70), {1, 2}, {1, 2}});
    INFO(problem.text());
    const auto a = weft::eval(problem.a.view<4>()), b = weft::eval(problem.b.view<4>());
    const auto left = weft::eval(a(0, 1)), right = weft::eval(b(0, 1));
    weft::Tensor<float, 2> alone = weft::matmul(left, right);
    const auto elements = [](const weft::Tensor<float, 2>& x) { return std::vector<float>(x.begin(), x.end()); };
    const std::vector<float> expected = elements(alone);
    CHECK(elements(alone = weft::matmul(left, right)) == expected);
    CHECK(elements(alone = weft::eval(weft::matmul(a, b))(0, 1)) == expected);
    CHECK(elements(alone = weft::matmul(left, right) * weft::ones<float>({1})) == expected);
  });
}

TEST_CASE("a vector times a constant has the same bits when no more of its packed forms are kept") {
  const auto values = weft::randn({40, 300}, 1);
  const auto x = weft::randn({300}, 2);
  const auto product = [&](const weft::Constant<float, 2>& w, Index rows) {
    const weft::Tensor<float, 1> y = weft::matmul(w(weft::range(0, rows)), x);
    return std::vector<float>(y.begin(), y.end());
  };
  const auto crowded = weft::constant(values);
  for (Index rows = 8; rows < 40; ++rows) product(crowded, rows);
  const std::size_t kept = crowded.buffer().cache()->count();
  CHECK(product(crowded, 40) == product(weft::constant(values), 40));
  CHECK(crowded.buffer().cache()->count() == kept);
}

TEST_CASE("a chain of small layers matches the twin, also into one of its operands") {
  for_each_seed(80, [](Random& random) {
    const Index rows = random.among({1, 1, 3, 14}), width = random.between(1, 70), hidden = random.between(1, 90);
    const RandomArray<float> x(random, Dims{rows, width}), first(random, Dims{width, hidden});
    const RandomArray<float> second(random, Dims{hidden, width}), bias(random, Dims{random.one_in(5) ? 1 : hidden});
    std::vector<float> middle = plain_product<float>({rows, hidden}, x.array(), first.array());
    for (Index at = 0; at < rows * hidden; ++at) middle[at] = std::max(middle[at] + bias[at % bias.size()], 0.0F);
    const auto expected = plain_product<float>({rows, width}, array_of(middle.data(), {rows, hidden}), second.array());
    // The second product adds up the errors of the first, and has terms as large as the width.
    const double tolerance =
        4.0 * static_cast<double>((width + 2) * (hidden + 2)) * std::numeric_limits<float>::epsilon();

    const auto weights = weft::constant(second.view<2>());
    const auto network = [&](const auto& input) {
      return weft::matmul(weft::relu(weft::matmul(input, first.view<2>()) + bias.view<1>()), weights);
    };
    weft::Tensor<float, 2> y = x.view<2>();
    y = network(y);
    check_close(std::vector<float>(y.begin(), y.end()), expected, tolerance);
    const std::vector<float> planned(y.begin(), y.end());
    const weft::Tensor<float, 2> input = x.view<2>();
    y = network(input);
    CHECK(std::vector<float>(y.begin(), y.end()) == planned);
  });
}

TEST_CASE("double and wrapping int32 products match their twin") {
  for_each_seed(60, [](Random& random) {
    Problem<double>(random, random_sizes(random, 30'000)).check();
    Problem<std::int32_t>(random, random_sizes(random, 30'000)).check();
  });
  Random random(0);
  Problem<double>(random, {7, 1100, 35}).check();
  Problem<std::int32_t>(random, {7, 1100, 35}).check();
}

TEST_CASE("a vector counts as one row on the left and one column on the right") {
  for_each_seed(60, [](Random& random) {
    const Index entries = random.between(1, 3);
    const Index depth = random.extent(200);
    const Index width = random.extent(100);
    const double tolerance = 2.0 * static_cast<double>(depth * depth) * std::numeric_limits<float>::epsilon();
    const RandomArray<float> vector(random, Dims{depth});
    const RandomArray<float> matrices(random, Dims{entries, depth, width});
    const RandomArray<float> out(random, Dims{entries, width}, Access::write);
    INFO("vector ", vector.layout(), ", matrices ", matrices.layout(), ", out ", out.layout());
    const auto row = vector.array().with(vector.layout().unsqueeze(0));
    const std::vector<float> expected = plain_product<float>({entries, 1, width}, row, matrices.array());

    out.view<2>() = weft::matmul(vector.view<1>(), matrices.view<3>());
    check_close(out.take_results(), expected, tolerance);
    out.view<2>() = weft::matmul(weft::permute(matrices.view<3>(), {0, 2, 1}), vector.view<1>());
    check_close(out.take_results(), expected, tolerance);
    check_close({weft::matmul(vector.view<1>(), vector.view<1>()).item()},
                plain_product<float>({1, 1}, row, row.permute({1, 0})), tolerance);
  });
}

TEST_CASE("zero times infinity is NaN, in its own row and column only") {
  for_each_seed(60, [](Random& random) {
    const Problem<> problem(random, random_sizes(random, 10'000));
    for (const float special : {0.0F, std::numeric_limits<float>::infinity()}) {
      problem.a[special == 0 ? 0 : random.between(0, problem.a.size() - 1)] = special;
    }
    problem.b[0] = std::numeric_limits<float>::infinity();
    problem.check();
  });
}

TEST_CASE("tiny static products match the twin") {
  Random random(0);
  check_static<float, 3, 3, 3>(random);
  check_static<float, 4, 4, 4>(random);
  check_static<float, 4, 4, 1>(random);
  check_static<float, 1, 5, 7>(random);
  check_static<float, 7, 2, 5>(random);
  check_static<double, 3, 4, 2>(random);
  check_static<std::int32_t, 2, 3, 5>(random);
}

TEST_CASE("products give the same bits on any number of threads") {
  const Sizes cases[] = {
      {301, 200, 150},
      {20, 1100, 500},
      {1300, 70, 20, {2, 1}},
      {40, 90, 70, {3, 1}, {3, 5}},
      {1, 1100, 701},
      {701, 1100, 1},
      {1, 300, 300, {2, 5}, {2, 5}},
      {3000, 300, 2},
      {20, 30, 40, {9, 11}, {9, 11}},
  };
  for_each_seed(1, [&](Random& random) {
    for (const Sizes& sizes : cases) {
      const Problem<> problem(random, sizes);
      INFO(problem.text());
      const Epilogue<float> epilogue(random, problem.out, 3);
      check_same_bits_on_any_threads([&] { return problem.product(); });
      check_same_bits_on_any_threads([&] {
        epilogue.assign<4>(weft::matmul(problem.a.view<4>(), problem.b.view<4>()));
        return problem.out.take_results();
      });
    }
  });
}

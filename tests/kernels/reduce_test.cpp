#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "support/plain_reduce.hpp"
#include "support/pool.hpp"
#include "support/random_array.hpp"
#include "weft/weft.hpp"

// The number of axes is part of an expression's type. Three of six axes, some of extent 1, stand for every choice of
// up to three reduced and three kept axes with one instantiation.

namespace {

using namespace support;
using weft::Layout;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

Dims without(const Dims& shape, const Dims& axes) {
  Dims kept;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (std::find(axes.begin(), axes.end(), static_cast<Index>(axis)) == axes.end()) kept.push_back(shape[axis]);
  }
  return kept;
}

Dims random_axes(Random& random) { return random.shuffled({0, 1, 2, 3, 4, 5}).part(0, 3); }

Dims random_shape(Random& random) {
  const Index most = random.one_in(12) ? 200'000 : 4000;
  if (!random.one_in(4)) return random.shape(6, most);
  Dims shape;  // many axes that cannot be dropped
  while (shape.size() < 6) shape.push_back(random.between(1, 5));
  return shape;
}

template <class T>
struct Problem {
  Random& random;
  RandomArray<T> x;
  Dims axes;
  Slices slices;

  Problem(Random& source, const Layout& layout, const Dims& reduced)
      : random(source), x(random, layout), axes(reduced), slices(layout.shape, axes) {}
  Problem(Random& source, const Dims& shape) : Problem(source, random_layout(source, shape, Access::read)) {}
  Problem(Random& source, const Layout& layout) : Problem(source, layout, random_axes(source)) {}

  std::string text() const { return to_string(x.layout()) + " over " + to_string(axes); }
  weft::View<T, 6> view() const { return x.template view<6>(); }
  weft::Shape<3> three_axes() const { return axes.fixed<3>(); }

  /// By way of a destination with a random layout.
  template <class E>
  auto evaluate(const E& e) const {
    const RandomArray<weft::value_t<E>> out(random, Dims(e.shape()), Access::write);
    weft::assign(out.template view<weft::rank_v<E>>(), e);
    return out.take_results();
  }

  /// For terms below 1 in magnitude and of random sign, or broadcast.
  double sum_tolerance() const {
    return 16.0 * static_cast<double>(slices.terms.size()) * std::numeric_limits<T>::epsilon();
  }

  void check_sum() const {
    INFO(text());
    const auto sum = weft::sum(view(), three_axes());
    CHECK(Dims(sum.shape()) == without(x.shape(), axes));
    check_close(evaluate(sum), plain_sum(x.values(), slices), sum_tolerance());
  }

  void check_max() const {
    INFO(text());
    check_close(evaluate(weft::max(view(), three_axes())), plain_extremes(x.values(), slices, Seek::max).values);
  }
  void check_min() const {
    INFO(text());
    check_close(evaluate(weft::min(view(), three_axes())), plain_extremes(x.values(), slices, Seek::min).values);
  }

  /// Along the first of the axes.
  template <Seek Extreme>
  void check_position() const {
    INFO(text());
    const auto expected = plain_extremes(x.values(), Slices(x.shape(), {axes[0]}), Extreme).positions;
    if constexpr (Extreme == Seek::max) {
      check_close(evaluate(weft::argmax(view(), axes[0])), expected);
    } else {
      check_close(evaluate(weft::argmin(view(), axes[0])), expected);
    }
  }

  /// Within 32 roundings: of the subtraction, whose error exp scales by up to 8, of exp itself, and of the sum.
  void check_softmax(const std::vector<T>& actual, const std::vector<T>& input) const {
    INFO(text());
    check_close(actual, plain_softmax(input, slices), 0, 32 * std::numeric_limits<T>::epsilon());
  }
  void check_softmax() const { check_softmax(evaluate(weft::softmax(view(), three_axes())), x.values()); }

  void check_extremes() const {
    check_max();
    check_min();
    check_position<Seek::max>();
    check_position<Seek::min>();
  }
};

/// A dense matrix that is reduced along one of its two axes.
Problem<float> matrix_problem(Random& random, Index length, Index slices, bool along_rows) {
  if (along_rows) return {random, Layout(Dims{1, 1, 1, 1, slices, length}), {5, 0, 1}};
  return {random, Layout(Dims{1, 1, 1, 1, length, slices}), {4, 0, 1}};
}

}  // namespace

TEST_CASE("the twins give known values") {
  const std::vector<float> x = {2, 8, 8, 4, not_a_number, -1};
  check_close(plain_sum(x, Slices({2, 3}, {0})), {6, not_a_number, 7});
  check_close(plain_extremes(x, Slices({2, 3}, {1}), Seek::max).values, {8, not_a_number});
  check_close(plain_extremes(x, Slices({2, 3}, {1}), Seek::max).positions, {1, 1});
  check_close(plain_extremes(x, Slices({2, 3}, {0}), Seek::min).positions, {0, 1, 1});
  check_close(plain_softmax<float>({2, -infinity, 2}, Slices({3}, {0})), {0.5, 0, 0.5});
  check_close(plain_softmax<float>({1, 2, 3}, Slices({3}, {0})), {0.09003057F, 0.24472848F, 0.66524094F}, 1e-7);
}

TEST_CASE("float reductions match their twins over any axes") {
  for_each_seed(400, [](Random& random) {
    const Problem<float> problem(random, random_shape(random));
    if (random.one_in(2)) {  // ties
      for (Index at = 0; at < problem.x.size(); ++at) problem.x[at] = std::round(problem.x[at] * 8) / 8;
    }
    if (random.one_in(4)) {
      for (const float special : {not_a_number, not_a_number, infinity, -infinity}) {
        problem.x[random.between(0, problem.x.size() - 1)] = special;
      }
    }
    problem.check_sum();
    problem.check_extremes();
  });
}

TEST_CASE("the mean of a formula matches its twin") {
  for_each_seed(300, [](Random& random) {
    const Problem<float> problem(random, random_shape(random));
    const RandomArray<float> scale(random, with_some_ones(random, problem.x.shape()));
    INFO(problem.text(), ", times ", scale.layout());
    std::vector<float> products = scale.values_broadcast_to(problem.x.shape());
    for (Index at = 0; at < problem.x.size(); ++at) products[at] *= problem.x[at];
    std::vector<float> means = plain_sum(products, problem.slices);
    const auto terms = static_cast<float>(problem.slices.terms.size());
    for (float& mean : means) mean /= terms;
    check_close(problem.evaluate(weft::mean(scale.view<6>() * problem.view(), problem.three_axes(), weft::keepdims)),
                means, problem.sum_tolerance() / terms);
  });
}

TEST_CASE("a formula is folded down wide columns, in several blocks") {
  Random random(0);
  for (const Index cols : {33, 1100}) {
    for (const Index rows : {1, 64, 150}) {
      const Problem<float> problem = matrix_problem(random, rows, cols, false);
      std::vector<float> doubled = problem.x.values();
      for (float& value : doubled) value *= 2;
      check_close(problem.evaluate(
                      weft::mean(problem.view() * static_cast<float>(2 * rows), problem.three_axes(), weft::keepdims)),
                  plain_sum(doubled, problem.slices), 2 * problem.sum_tolerance());
    }
  }
}

TEST_CASE("small slices and transposes reduce into dense results") {
  Random random(0);
  for (const Layout& layout : {Layout({2, 5, 21}, {130, 25, 1}), Layout({1, 21, 5}, {0, 1, 23}),
                               Layout({3, 4, 1}, {-8, 2, 1}), Layout({2, 3, 40}, {135, 45, 1})}) {
    const RandomArray<float> x(random, layout);
    for (Index axis = 0; axis < 3; ++axis) {
      INFO(layout, " along ", axis);
      const auto expected = plain_extremes(x.values(), Slices(layout.shape, {axis}), Seek::max);
      auto values = weft::eval(weft::max(x.view<3>(), axis));
      auto positions = weft::eval(weft::argmax(x.view<3>(), axis));
      check_close(std::vector(positions.begin(), positions.end()), expected.positions);
      // As graphs reach the kernel, with no copy of a small operand.
      values = 0;
      const auto input = x.array();
      using namespace weft::detail;
      reduce(array_of(values), layout.shape, 1U << axis, source_of<float>(input),
             FoldReducer<MaxFold, float, false>::reducer);
      check_close(std::vector(values.begin(), values.end()), expected.values);
    }
  }
}

TEST_CASE("reductions of other element sizes match their twins") {
  for_each_seed(100, [](Random& random) {
    const Problem<std::int8_t> bytes(random, random_shape(random));
    bytes.check_max();
    bytes.check_position<Seek::min>();
    const std::vector<std::int8_t> narrow = bytes.x.values();
    check_close(bytes.evaluate(weft::sum(bytes.view(), bytes.three_axes())),
                plain_sum(std::vector<std::int64_t>(narrow.begin(), narrow.end()), bytes.slices));
    const Problem<double> doubles(random, random_shape(random));
    doubles.check_sum();
    doubles.check_position<Seek::max>();
  });
}

TEST_CASE("a special value counts in every position of every length up to 67") {
  Random random(0);
  for (Index length = 1; length <= 67; ++length) {
    for (const bool along_rows : {true, false}) {
      for (const float special : {not_a_number, infinity, -infinity}) {
        const Problem<float> problem = matrix_problem(random, length, length, along_rows);
        for (Index at = 0; at < length; ++at) problem.x[at * length + at] = special;
        problem.check_sum();
        problem.check_extremes();
        problem.check_softmax();
      }
    }
  }
}

TEST_CASE("the first of equal extremes wins across blocks") {
  Random random(0);
  for (const bool along_rows : {true, false}) {
    for (const float special : {not_a_number, 2.0F}) {
      const Problem<float> problem = matrix_problem(random, 9000, 17, along_rows);
      for (const Index start : problem.slices.starts) {
        for (int count = 0; count < 3; ++count)
          problem.x[start + problem.slices.terms[random.between(0, 8999)]] = special;
      }
      problem.check_position<Seek::max>();
    }
  }
}

TEST_CASE("a long sum does not stick at 2^24") {
  float ones[] = {1, 1, 1};
  const weft::View<float, 6> x(ones, {1, 1, 1, 1, 17'000'000, 3}, {0, 0, 0, 0, 0, 1});
  float sums[3] = {};
  weft::View<float, 3>(sums, {1, 1, 3}) = weft::sum(x, {0, 1, 4});
  CHECK(std::vector<float>(sums, sums + 3) == std::vector<float>(3, 17'000'000));
}

TEST_CASE("small static tensors reduce over any axes") {
  Random random(0);
  weft::Shaped<float, 3, 2, 5> x;
  for (float& value : x) value = static_cast<float>(random.between(-50, 50));
  x(1, 1, 2) = not_a_number;
  const std::vector<float> values(x.begin(), x.end());
  const auto values_of = [](const auto& e) {
    const auto result = weft::eval(e);
    return std::vector<float>(result.data(), result.data() + result.size());
  };
  const Dims shape = {3, 2, 5};
  check_close(values_of(weft::sum(x, weft::axis<0>)), plain_sum(values, Slices(shape, {0})));
  check_close(values_of(weft::mean(x, weft::axis<1>) * 2), plain_sum(values, Slices(shape, {1})));
  check_close(values_of(weft::max(x, weft::axis<2>)), plain_extremes(values, Slices(shape, {2}), Seek::max).values);
  check_close(values_of(weft::min(x, weft::axis<0, 2>)),
              plain_extremes(values, Slices(shape, {0, 2}), Seek::min).values);
}

TEST_CASE("softmax matches its twin over any axes") {
  for_each_seed(250, [](Random& random) {
    const Problem<float> problem(random, random_shape(random));
    const float offset = random.among({0.0F, 1000.0F, -1000.0F});
    for (Index at = 0; at < problem.x.size(); ++at) problem.x[at] = offset + 4 * random.value<float>();
    problem.check_softmax();
  });
  for_each_seed(40, [](Random& random) { Problem<double>(random, random_shape(random)).check_softmax(); });
}

TEST_CASE("softmax works in place") {
  for_each_seed(100, [](Random& random) {
    const Problem<float> problem(random, random_layout(random, random_shape(random), Access::write));
    const std::vector<float> input = problem.x.values();
    problem.view() = weft::softmax(problem.view(), problem.three_axes());
    problem.check_softmax(problem.x.take_results(), input);
  });
}

TEST_CASE("softmax of nothing but minus infinity is NaN") {
  Random random(0);
  for (const bool along_rows : {true, false}) {
    const Problem<float> problem = matrix_problem(random, 19, 19, along_rows);
    for (const Index term : problem.slices.terms) problem.x[term] = -infinity;
    problem.check_softmax();
  }
}

TEST_CASE("reductions and softmax give the same bits on any number of threads") {
  for_each_seed(1, [](Random& random) {
    const std::pair<Index, bool> cases[] = {{1, true}, {3, false}, {300, false}, {5000, true}, {5000, false}};
    for (const auto& [slices, along_rows] : cases) {
      const Problem<float> problem = matrix_problem(random, 1'100'000 / slices, slices, along_rows);
      INFO(problem.text());
      problem.check_sum();
      const auto check = [&](const auto& e) {
        check_same_bits_on_any_threads([&] {
          std::vector<weft::value_t<decltype(e)>> result(static_cast<std::size_t>(Dims(e.shape()).product()));
          weft::assign(weft::View<weft::value_t<decltype(e)>, weft::rank_v<decltype(e)>>(result.data(), e.shape()), e);
          return result;
        });
      };
      check(weft::sum(problem.view(), problem.three_axes()));
      check(weft::mean(problem.view() * problem.view(), problem.three_axes(), weft::keepdims));
      check(weft::argmax(problem.view(), problem.axes[0]));
      if (slices == 5000) check(weft::softmax(problem.view(), problem.three_axes()));
    }
  });
}

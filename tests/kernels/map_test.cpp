#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "support/pool.hpp"
#include "support/random_array.hpp"
#include "weft/weft.hpp"

// Copies and elementwise arithmetic are exact, so nothing here has a tolerance.

namespace {

using namespace support;
using weft::Layout;

template <class T>
void check_copy(Random& random, const Layout& to_layout, const Layout& from_layout) {
  INFO(sizeof(T), "-byte elements from ", from_layout, " to ", to_layout);
  const RandomArray<T> from(random, from_layout);
  const RandomArray<T> to(random, to_layout);
  weft::assign(to.template view<4>(), from.template view<4>());
  check_close(to.take_results(), from.values_broadcast_to(to.shape()));
}

void check_copy_of_each_size(Random& random, const Layout& to, const Layout& from) {
  check_copy<std::uint8_t>(random, to, from);
  check_copy<std::int16_t>(random, to, from);
  check_copy<float>(random, to, from);
  check_copy<double>(random, to, from);
}

Layout matrix(Index rows, Index cols, Index row_step, Index col_step) {
  return {{1, 1, rows, cols}, {0, 0, row_step, col_step}};
}

/// `a * b - c`, with operands of three element sizes.
struct Formula {
  RandomArray<float> a;
  RandomArray<std::uint8_t> b;
  RandomArray<double> c;
  RandomArray<double> out;

  Formula(Random& random, const Dims& shape)
      : a(random, operand_shape(random, shape)),
        b(random, operand_shape(random, shape)),
        c(random, operand_shape(random, shape)),
        out(random, shape, Access::write) {}

  static Dims operand_shape(Random& random, const Dims& shape) {
    return random.one_in(2) ? shape : with_some_ones(random, shape);
  }

  std::vector<double> compute() const {
    out.view<4>() = a.view<4>() * b.view<4>() - c.view<4>();
    return out.take_results();
  }

  void check() const {
    INFO("a ", a.layout(), ", b ", b.layout(), ", c ", c.layout(), ", out ", out.layout());
    const auto left = a.values_broadcast_to(out.shape());
    const auto right = b.values_broadcast_to(out.shape());
    std::vector<double> expected = c.values_broadcast_to(out.shape());
    for (std::size_t at = 0; at < expected.size(); ++at) {
      expected[at] = left[at] * static_cast<float>(right[at]) - expected[at];
    }
    check_close(compute(), expected);
  }
};

}  // namespace

TEST_CASE("each pattern of steps is copied, at sizes around the vector widths") {
  Random random(0);
  for (const Index rows : {1, 3, 4, 16, 37}) {
    for (const Index cols : {1, 2, 3, 5, 16, 17, 67}) {
      const Layout dense = matrix(rows, cols, cols, 1);
      for (const Index step : {-2, -1, 0, 1, 2, 3, 4, 5}) {
        check_copy_of_each_size(random, dense, matrix(rows, cols, 5 * cols + 1, step));
      }
      const Layout transposed = matrix(rows, cols, 1, rows);
      check_copy_of_each_size(random, dense, transposed);
      check_copy_of_each_size(random, transposed, dense);
      check_copy_of_each_size(random, matrix(rows, cols, cols + 1, -1), transposed);
      check_copy_of_each_size(random, matrix(rows, cols, 2 * cols + 1, 2), dense);
      check_copy_of_each_size(random, dense, matrix(rows, cols, 0, 1));
    }
  }
}

TEST_CASE("a transpose into rows that lie 1 KiB apart reaches every element") {
  Random random(0);
  for (const Index rows : {5, 16, 70, 131}) {
    for (const Index cols : {7, 33, 64, 200}) {
      check_copy_of_each_size(random, matrix(rows, cols, 1024, 1), matrix(rows, cols, 1, rows));
    }
  }
}

TEST_CASE("copies go between any two layouts") {
  for_each_seed(300, [](Random& random) {
    const Dims shape = random.shape(4, random.one_in(10) ? 100'000 : 5000);
    const Layout from = random_layout(random, random.one_in(4) ? with_some_ones(random, shape) : shape, Access::read);
    check_copy_of_each_size(random, random_layout(random, shape, Access::write), from);
  });
}

TEST_CASE("a formula reads and writes any layouts") {
  for_each_seed(600,
                [](Random& random) { Formula(random, random.shape(4, random.one_in(10) ? 100'000 : 5000)).check(); });
}

TEST_CASE("a formula runs over many short rows") {
  for_each_seed(3, [](Random& random) {
    for (Index cols = 1; cols <= 67; ++cols) {
      Formula(random, {1, random.between(1, 3), random.between(1, 6000 / cols), cols}).check();
    }
  });
}

TEST_CASE("a formula may update its destination in place") {
  for_each_seed(200, [](Random& random) {
    const RandomArray<float> x(random, random.shape(4, 10'000), Access::write);
    const RandomArray<float> y(random, with_some_ones(random, x.shape()));
    INFO("x ", x.layout(), ", y ", y.layout());
    std::vector<float> expected = y.values_broadcast_to(x.shape());
    for (Index at = 0; at < x.size(); ++at) expected[at] += x[at];
    x.view<4>() = x.view<4>() + y.view<4>();
    check_close(x.take_results(), expected);
  });
}

TEST_CASE("a formula gives the same bits on any number of threads") {
  for_each_seed(1, [](Random& random) {
    for (const Dims& shape : {Dims{1, 1, 1, 500'001}, Dims{1, 1, 701, 703}, Dims{3, 7, 8001, 3}}) {
      const Formula formula(random, shape);
      check_same_bits_on_any_threads([&] { return formula.compute(); });
    }
  });
}

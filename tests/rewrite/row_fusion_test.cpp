#include <vector>

#include "support/counting_operator.hpp"
#include "support/pool.hpp"
#include "support/rewriting.hpp"

using namespace weft;
using namespace expect;

namespace {

template <class X>
auto spelled_softmax(const X& x, int axis) {
  const auto e = exp(x - max(x, axis, keepdims));
  return e / sum(e, axis, keepdims);
}

template <class X>
auto standardised(const X& x) {
  return (x - mean(x, -1, keepdims)) / stddev(x, -1, keepdims);
}

template <class E>
void check_fused(const E& e, long double tolerance) {
  CHECK_SAYS(1, "rows are fused", e);
  CHECK_SAYS(0, "temporary:", e);
  CHECK(values_of(e) == as_written(e, tolerance));
}

}  // namespace

TEST_CASE("reductions along the last axis run a few rows at a time") {
  support::for_each_seed(8, [](support::Random& random) {
    const Index cols = 2 + random.extent(20000);
    const Index middle = random.extent(1 + 20000 / cols);
    const Tensor<float, 3> x = uniform(random, {2 + 40000 / (cols * middle), middle, cols});
    const Tensor<float, 1> gamma = uniform(random, {cols});
    const Tensor<float, 3> mask = uniform(random, {x.shape()[0], 1, cols});
    check_fused(spelled_softmax(x + mask, -1), 1e-6);
    check_fused((x - mean(x, -1, keepdims)) / sqrt(var(x, -1, keepdims) + 1e-2) * gamma + gamma, 1e-4);
    check_fused(log(sum(exp(x - max(x, -1, keepdims)), -1)), 1e-5);
    const auto centred = x - mean(x, -1, keepdims);
    check_fused(centred / sqrt(mean(square(centred), -1, keepdims) + 1e-2), 1e-4);
    check_fused(argmax(sum(floor(x), -1), -1), 0);
  });
}

TEST_CASE("the leading axes that no reduction touches are the rows") {
  support::Random random(1);
  const Tensor<float, 3> x = uniform(random, {40, 40, 40});
  check_fused(spelled_softmax(x, 1), 1e-6);
  check_fused(spelled_softmax(transpose(x, 1, 2), -1), 1e-6);
  check_fused(spelled_softmax(transpose(x, 0, 1), -1), 1e-6);
  CHECK_SAYS(0, "rows are fused", spelled_softmax(transpose(x), -1));
  CHECK_SAYS(0, "rows are fused", spelled_softmax(x, 0));
  CHECK(values_of(spelled_softmax(x, 0)) == as_written(spelled_softmax(x, 0), 1e-6));

  // Without keepdims the sums lie along the columns. With one row they are broadcast over all.
  const Tensor<float, 2> square = small_integers({200, 200}, 1);
  CHECK(values_of(square - sum(square, -1)) == as_written(square - sum(square, -1)));
  const auto first_row = square - sum(square(range(0, 1)), -1, keepdims);
  CHECK(values_of(first_row) == as_written(first_row));
}

TEST_CASE("a costly subtree that is used twice is computed once") {
  const Tensor<float, 2> x = small_integers({300, 256}, 1);
  const Tensor<float, 2> other = small_integers({300, 256}, 2);
  const auto e = exp(counted(x));
  CHECK(work_in(e / sum(e, -1, keepdims)) == work_in(e));
  CHECK(work_in(e / sum(e, 0, keepdims)) == work_in(e));
  CHECK_SAYS(1, "exp(", spelled_softmax(x, -1));
  const auto unequal = e / sum(exp(counted(other)), -1, keepdims);
  check_fused(unequal, 1e-6);
}

TEST_CASE("row fusion takes no full-size temporary") {
  const Tensor<float, 2> x = small_integers({1024, 1024}, 1);
  release_scratch();
  const Tensor<float, 2> y = spelled_softmax(x, -1);
  CHECK(scratch_bytes() < 256 * 1024);
}

TEST_CASE("a kernel under fused rows runs once, and one beside them keeps its epilogue") {
  const Tensor<float, 2> a = small_integers({200, 200}, 1);
  const auto scores = spelled_softmax(matmul(a, a) * 0.01, -1);
  CHECK_SAYS(1, "rows are fused", scores);
  CHECK_SAYS(1, "kernel matmul", scores);
  CHECK(values_of(scores) == as_written(scores, 1e-6));
  CHECK_SAYS(1, "kernel matmul with epilogue", matmul(a, a) - max(a, -1, keepdims));
}

TEST_CASE("fused rows read everything before it is written") {
  support::Random random(2);
  Tensor<float, 2> x = uniform(random, {300, 300});
  const auto check = [&](const Slice<float, 2>& to, const Slice<float, 2>& from) {
    const Values wanted = as_written(standardised(from), 1e-5);
    to() = standardised(from);
    CHECK(values_of(to) == wanted);
  };
  check(x(), x());
  check(x(range(1, 300)), x(range(0, 299)));
  check(x(), transpose(x));
  check(x(), flip(x, 0));

  const Values wanted = as_written(x - max(x, -1, keepdims) + x(0));
  x = x - max(x, -1, keepdims) + x(0);
  CHECK(values_of(x) == wanted);
}

TEST_CASE("fused rows give the same bits on any number of threads") {
  support::Random random(3);
  for (const Index rows : {2, 700}) {
    const Tensor<float, 2> x = uniform(random, {rows, 700000 / rows});
    support::check_same_bits_on_any_threads([&] {
      const Tensor<float, 2> y = spelled_softmax(x, -1);
      return std::vector<float>(y.begin(), y.end());
    });
  }
}

// For ThreadSanitizer. The first case must stay first: the process has had only one thread until then.

#include <vector>

#include "platforms/threads.hpp"
#include "support/expect.hpp"

namespace {

using namespace expect;
using support::thread_total;
using support::true_on_all_threads;

TEST_CASE("owners that were counted before there were threads let go on several") {
  const auto twice = [] { return counting_up({1, 40}) * 2; };
  std::vector copies(thread_total, twice());
  const Values expected = matrix(1, 40, [](Index /*i*/, Index j) { return 2 * j; });
  CHECK(true_on_all_threads([&](int number) {
    const auto mine = std::move(copies[number]);  // the last of these frees the tensor
    return values_of(mine) == expected;
  }));
}

TEST_CASE("threads read one tensor, and evaluate one expression") {
  const auto x = counting_up({30, 40});
  const auto shared = x - weft::max(x, 1, weft::keepdims);
  const Values expected = matrix(30, 40, [](Index /*i*/, Index j) { return j - 39; });
  CHECK(true_on_all_threads(
      [&](int number) { return values_of(shared) == expected && x(number)(1) == 40 * number + 1; }));
}

TEST_CASE("threads write their own rows of one tensor") {
  auto rows = counting_up({thread_total, 19});
  CHECK(true_on_all_threads([&](int number) { return (rows(number) = number).size() == 19; }));
  CHECK(values_of(rows) == matrix(thread_total, 19, [](Index i, Index /*j*/) { return i; }));
}

TEST_CASE("threads that meet a constant before it is packed make each form once") {
  const auto x = small_integers({20, 70}, 1);
  const auto square = small_integers({70, 70}, 2);
  const Values expected[] = {product(values_of(x), values_of(square)),
                             product(values_of(x), values_of(weft::transpose(square)))};
  for (int round = 0; round < 10; ++round) {
    const auto w = weft::constant(square);
    CHECK(true_on_all_threads([&](int number) {
      const bool turned = number % 2 == 1;
      return (turned ? values_of(weft::matmul(x, weft::transpose(w))) : values_of(weft::matmul(x, w))) ==
             expected[turned];
    }));
    CHECK(weft::AnyConstant(w).elements().buffer.cache()->count() == 2);
  }
}

TEST_CASE("threads share a user's pool, and a constant that its workers read") {
  const auto x = small_integers({400, 128}, 1);
  const auto w = weft::constant(small_integers({128, 160}, 2));
  const Values expected = product(values_of(x), values_of(w));
  const auto counted = counting_up<float>({1200, 1000});
  const Values largest = matrix(1200, 1, [](Index i, Index /*j*/) { return 1000 * i + 999; });
  const support::UserPool pool;
  CHECK(true_on_all_threads([&](int /*number*/) {
    return values_of(weft::matmul(x, w)) == expected && values_of(weft::max(counted, 1, weft::keepdims)) == largest;
  }));
  CHECK(pool.jobs() >= 2 * thread_total);
}

}  // namespace

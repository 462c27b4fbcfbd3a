#include <vector>

#include "support/counting_new.hpp"
#include "support/expect.hpp"
#include "support/pool.hpp"
#include "support/slices.hpp"

namespace {

using namespace expect;

/// The expression gives the same bits on any number of threads, and allocates nothing once warm.
void check_promises(const char* what, const auto& e) {
  INFO(what);
  {
    const support::ThreadPerTask alone(1);
    auto result = weft::eval(e);
    CHECK(allocations_in([&] { result = e; }) == 0);
  }
  support::check_same_bits_on_any_threads([&] {
    const auto values = weft::eval(e);
    return std::vector(values.begin(), values.end());
  });
}

TEST_CASE("statistics are repeatable and reuse their memory") {
  const auto short_rows = noise({40001, 50}, 3);
  const auto long_rows = noise({1001, 2100}, 3);
  for (const auto* x : {&short_rows, &long_rows}) {
    check_promises("layer_norm", weft::layer_norm(*x, {x->shape()[1]}));
    for (const int axis : {0, 1}) {
      check_promises("var", weft::var(*x, axis));
      check_promises("logsumexp", weft::logsumexp(*x, axis));
    }
    check_promises("cumsum", weft::cumsum(*x, 1));
  }
  const auto heads = noise({3, 300, 20});
  check_promises("attention", weft::attention(heads, heads, heads, {.causal = true}));
}

}  // namespace

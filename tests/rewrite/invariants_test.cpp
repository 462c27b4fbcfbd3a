#include "support/counting_operator.hpp"
#include "support/rewriting.hpp"

using namespace weft;
using namespace expect;

TEST_CASE("an invariant that only the shapes show is computed at its own shape") {
  support::for_each_seed(6, [](support::Random& random) {
    const Index rows = 30 + random.extent(270);
    const Index cols = 30 + random.extent(270);
    const Tensor<float, 2> x = uniform(random, {rows, cols});
    const Tensor<float, 2> column = uniform(random, {rows, 1});
    const Tensor<float, 2> line = uniform(random, {1, cols});
    const auto formula = [&](const auto& a, const auto& b) { return exp(counted(a)) * x + tanh(b); };
    CHECK_SAYS(2, "an invariant is computed once", formula(column, line));
    CHECK_SAYS(1, "an invariant is computed once", formula(x, line));
    CHECK_SAYS(0, "an invariant", formula(x, x));
    CHECK(work_in(formula(line, x)) == work_in(exp(counted(line))));
    for (const auto& e : {formula(column, line), formula(x, line), formula(column, x)}) {
      CHECK(values_of(e) == as_written(e));
      CHECK(values_of(e - max(e, -1, keepdims)) == as_written(e - max(e, -1, keepdims)));
    }
    const auto total = sum(x * exp(line), -1);
    CHECK_SAYS(1, "an invariant is computed once", total);
    CHECK(values_of(total) == as_written(total, 1e-3));
  });
}

TEST_CASE("an invariant that would save too little stays in its loop") {
  const Tensor<float, 2> x = ones({2, 4});
  const Tensor<float, 2> column = ones({2, 1});
  CHECK_SAYS(0, "an invariant", x * exp(column));
}

TEST_CASE("explain lists rewrites, temporaries, loops and kernels in their order") {
  const Tensor<float, 2> a = ones({4, 4});
  const Tensor<float, 1> v = ones({4});
  CHECK(explain(a * a + 1) == "loop: result = add(multiply(float32[4, 4], float32[4, 4]), 1)\n");
  CHECK(explain(matmul(a, a) * matmul(a, a) + exp(v)) ==
        "rewrite: t0 is used again, not computed again\n"
        "rewrite: an invariant is computed once: exp(float32[4])\n"
        "rewrite: [4] is aligned as [1, 4]\n"
        "temporary: t0 is float32[4, 4]\n"
        "kernel matmul: t0 = matmul(float32[4, 4], float32[4, 4])\n"
        "temporary: t1 is float32[4]\n"
        "loop: t1 = exp(float32[4])\n"
        "loop: result = add(multiply(t0, t0), t1)\n");
}

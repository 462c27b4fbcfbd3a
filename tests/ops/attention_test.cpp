#include <cmath>
#include <vector>

#include "support/expect.hpp"
#include "support/slices.hpp"

namespace {

using namespace expect;
using weft::Tensor;
using Heads = Tensor<float, 3>;

/// With one k and v for all heads. `bias(query, key)` is added to the scores.
template <class Bias>
Values by_definition(const Heads& q, const Tensor<float, 2>& k, const Tensor<float, 2>& v, double scale, Bias bias) {
  const auto [heads, queries, depth] = q.shape();
  const auto [keys, width] = v.shape();
  Values result{{heads, queries, width}, {}, 2e-6};
  for (Index row = 0; row < heads * queries; ++row) {
    std::vector<double> sums(width);
    double total = 0;
    for (Index key = 0; key < keys; ++key) {
      double score = 0;
      for (Index at = 0; at < depth; ++at) score += double{q.data()[row * depth + at]} * k(key, at);
      const double weight = std::exp(score * scale + bias(row % queries, key));
      total += weight;
      for (Index at = 0; at < width; ++at) sums[at] += weight * v(key, at);
    }
    for (const double sum : sums) result.elements.push_back(total == 0 ? 0 : sum / total);
  }
  return result;
}

TEST_CASE("attention follows its definition across blocks of queries and keys") {
  struct Sizes {
    Index queries, keys, depth, width;
  };
  for (const Sizes sizes : {Sizes{1, 1, 1, 1}, Sizes{1, 600, 20, 16}, Sizes{2, 33, 64, 5}, Sizes{25, 17, 7, 70},
                            Sizes{300, 530, 8, 3}, Sizes{3, 0, 4, 4}, Sizes{3, 4, 0, 4}}) {
    CAPTURE(sizes.queries);
    CAPTURE(sizes.keys);
    const auto q = noise({2, sizes.queries, sizes.depth});
    const auto k = noise({sizes.keys, sizes.depth});
    const auto v = noise({sizes.keys, sizes.width});
    const auto bias = noise({sizes.queries, sizes.keys});
    const auto visible = weft::eval(bias > 0);
    const double scale = sizes.depth == 0 ? 1 : 1 / std::sqrt(sizes.depth);
    CHECK(values_of(weft::attention(q, k, v)) == by_definition(q, k, v, scale, [](Index, Index) { return 0; }));
    CHECK(values_of(weft::attention(q, k, v, {.causal = true, .scale = -0.5})) ==
          by_definition(q, k, v, -0.5, [](Index i, Index j) { return j <= i ? 0 : -infinity; }));
    CHECK(values_of(weft::attention(q, k, v, bias)) == by_definition(q, k, v, scale, bias));
    CHECK(values_of(weft::attention(q, k, v, visible, {.causal = true})) ==
          by_definition(q, k, v, scale, [&](Index i, Index j) { return j <= i && visible(i, j) ? 0 : -infinity; }));
  }
}

TEST_CASE("a query whose keys are all masked gives zeros") {
  const auto x = noise({2, 300, 4});
  const auto q = x(weft::whole, weft::range(0, 2));
  const auto v = weft::ones<float>({300, 1});
  const Values expected = shaped({2, 2, 1}, {0, 1, 0, 1}, 1e-6);
  CHECK(values_of(weft::attention(q, x, v, Tensor<bool, 2>{{false}, {true}})) == expected);
  CHECK(values_of(weft::attention(q, x, v, Tensor<float, 2>{{-infinity}, {-1e30F}})) == expected);
}

TEST_CASE("attention may overwrite its operands") {
  auto x = noise({2, 50, 8});
  const Values expected = values_of(weft::attention(x, x, x));
  x = weft::attention(x, x, x);
  CHECK(values_of(x) == expected);
}

TEST_CASE("attention refuses shapes that do not fit") {
  const auto x = noise({2, 3, 4});
  CHECK_FAILS("do not fit", weft::attention(x, noise({2, 3, 5}), x));
  CHECK_FAILS("do not fit", weft::attention(x, x, noise({2, 2, 4})));
  CHECK_FAILS("do not fit", weft::attention(x, x, noise({3, 3, 4})));
  CHECK_FAILS("the mask's shape [3, 4]", weft::attention(x, x, x, noise({3, 4})));
}

}  // namespace

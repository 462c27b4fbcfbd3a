#include <string>

#include "support/rewriting.hpp"

using namespace weft;
using namespace expect;

namespace {

/// Width and channels are equal, so that a parameter along the wrong axis still broadcasts.
struct NormCase {
  support::Random random;
  Index channels = random.between(2, 20);
  Tensor<float, 4> x = uniform(random, {2, channels, 3, channels});
  Tensor<float, 1> means = uniform(random, {channels});
  Tensor<float, 1> variances = uniform(random, {channels}, 0.5, 2);
  Tensor<float, 1> gammas = uniform(random, {channels});
  Tensor<float, 1> betas = uniform(random, {channels});
  Tensor<float, 3> m = reshape(means, {channels, 1, 1});
  Tensor<float, 3> v = reshape(variances, {channels, 1, 1});
  Tensor<float, 3> g = reshape(gammas, {channels, 1, 1});
  Tensor<float, 3> b = reshape(betas, {channels, 1, 1});
};

constexpr double norm_eps = 1e-3;

template <class E>
void check_near_miss(const E& e) {
  CHECK_SAYS(0, "batch_norm", e);
  CHECK(values_of(e) == as_written(e));
}

}  // namespace

TEST_CASE("each spelling of batch norm gives the bits of the built-in") {
  support::for_each_seed(4, [](support::Random& random) {
    const NormCase c{random};
    const Values built_in = values_of(batch_norm(c.x, c.means, c.variances, c.gammas, c.betas, {.eps = norm_eps}));
    const auto check = [&](const auto& e) {
      CHECK_SAYS(1, "batch_norm is recognised along axis 1", e);
      CHECK(values_of(e) == built_in);
      CHECK(values_of(e) == as_written(e, 1e-5));
    };
    check((c.x - c.m) / sqrt(c.v + norm_eps) * c.g + c.b);
    check(c.b + c.g * ((c.x - c.m) / sqrt(norm_eps + c.v)));
    check((c.x - c.m) * rsqrt(c.v + norm_eps) * c.g + c.b);
    check(1 / sqrt(c.v + norm_eps) * (c.x - c.m) * c.g + c.b);
  });
}

TEST_CASE("any one channel axis matches, and data far from zero keeps its digits") {
  const NormCase c{support::Random(5)};
  const Tensor<float, 4> far = c.x + 10000;
  const Tensor<float, 1> means = c.means + 10000;
  const auto e = (far - means) / sqrt(c.variances + norm_eps) * c.gammas + c.betas;
  CHECK_SAYS(1, "batch_norm is recognised along axis 3", e);
  CHECK(values_of(e) == as_written(e, 1e-5));
}

TEST_CASE("a near miss of batch norm stays as written") {
  const NormCase c{support::Random(6)};
  const Tensor<float, 4> m4 = unsqueeze(c.m, 0);
  check_near_miss((c.m - c.x) / sqrt(c.v + norm_eps) * c.g + c.b);
  check_near_miss((m4 - c.x) / sqrt(c.v + norm_eps) * c.g + c.b);
  check_near_miss(2 / sqrt(c.v + norm_eps) * (c.x - c.m) * c.g + c.b);
  check_near_miss((c.x - c.m) / sqrt(c.v + c.v) * c.g + c.b);
  check_near_miss((c.x - c.m) / sqrt(c.v + norm_eps) * c.g + cast<double>(c.b));
  check_near_miss((c.x - c.m) / sqrt(c.v + norm_eps) * c.gammas + c.b);
  check_near_miss(unbound(c.x - c.m) / sqrt(c.v + norm_eps) * c.g + c.b);
  const Tensor<float, 3> along_width = reshape(c.gammas, {1, 1, c.channels});
  check_near_miss((c.x - c.m) / sqrt(c.v + norm_eps) * along_width + c.b);
  const Tensor<float, 4> one_channel = c.x(whole, range(0, 1));
  check_near_miss((one_channel - c.m) / sqrt(c.v + norm_eps) * c.g + c.b);
}

TEST_CASE("batch norm becomes the epilogue of a convolution or a matmul") {
  NormCase c{support::Random(7)};
  const Tensor<float, 4> filters = uniform(c.random, {c.channels, c.channels, 1, 1});
  const auto layer = relu((conv(c.x, filters) - c.m) / sqrt(c.v + norm_eps) * c.g + c.b);
  CHECK_SAYS(1, "batch_norm is recognised", layer);
  CHECK_SAYS(1, "kernel conv with epilogue: result", layer);
  CHECK_SAYS(1, "temporary:", layer);  // the scale
  CHECK(values_of(layer) == as_written(layer, 1e-4));

  const Tensor<float, 2> weights = uniform(c.random, {c.channels, c.channels});
  const auto dense = (matmul(weights, weights) - c.means) * rsqrt(c.variances + norm_eps) * c.gammas + c.betas;
  CHECK_SAYS(1, "batch_norm is recognised", dense);
  CHECK_SAYS(1, "kernel matmul with epilogue: result", dense);
  CHECK(values_of(dense) == as_written(dense, 1e-4));
}

TEST_CASE("an index under the built-in counts at its operand's shape") {
  const Tensor<float, 2> wide = zeros({2, 2});
  const Tensor<float, 2> line = zeros({1, 2});
  const Tensor<float, 1> one = ones({2});
  CHECK(values_of(batch_norm(line + index<0>(), one, one, {.eps = 0}) + wide) == shaped({2, 2}, {-1, -1, -1, -1}));
}

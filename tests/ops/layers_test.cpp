#include <cstdint>

#include "support/expect.hpp"

using namespace weft;
using namespace expect;

namespace {

Tensor<float, 3> signal(std::initializer_list<float> values) { return Tensor<float, 3>{{values}}; }

Values signal_of(std::initializer_list<long double> values) {
  return shaped({1, 1, static_cast<Index>(values.size())}, values, 1e-6);
}

}  // namespace

TEST_CASE("matmul takes vectors, batches and no depth") {
  const Tensor<float, 2> a = {{1, 2}, {3, 4}};
  const Tensor<float, 1> v = {1, 10};
  CHECK(values_of(matmul(a, v)) == row({21, 43}));
  CHECK(values_of(matmul(v, a)) == row({31, 42}));
  CHECK(values_of(matmul(v, v)) == shaped({}, {101}));
  CHECK(values_of(matmul(counting_up({2, 1, 1, 2}), counting_up({2, 2, 1}))) == shaped({2, 2, 1, 1}, {1, 3, 3, 13}));
  CHECK(values_of(matmul(zeros({1, 0}), zeros({0, 2})) + v) == shaped({1, 2}, {1, 10}));
  CHECK(values_of(matmul(zeros({0, 2}), a)) == shaped({0, 2}, {}));
  CHECK(std::isnan(matmul(zeros({2}), full({2}, infinity)).item()));
}

TEST_CASE("narrow integers multiply in int32") {
  CHECK(matmul(Tensor<std::int8_t, 1>{100, 100}, Tensor<std::int8_t, 1>{2, 1}).item() == 300);
  CHECK(matmul(full<std::uint8_t>({4}, 250), full<std::int8_t>({4}, -128)).item() == -128000);
}

TEST_CASE("convolution and its options") {
  const auto x = signal({2, 4, 6, 8});
  const auto box = signal({1, 1, 1});
  const auto w = signal({1, 10});
  CHECK(values_of(conv(signal({1, 2, 3}), w)) == signal_of({21, 32}));
  CHECK(values_of(conv(x, w, ones({1}), {.dilation = 2})) == signal_of({63, 85}));
  CHECK(values_of(conv(x, w, {.window = 2, .stride = 2, .padding = {1, 0}})) == signal_of({20, 64}));
  CHECK(values_of(conv(x, box, {.stride = 2, .auto_pad = AutoPad::same_upper})) == signal_of({12, 14}));
  CHECK(values_of(conv(x, box, {.stride = 2, .auto_pad = AutoPad::same_lower})) == signal_of({6, 18}));
  CHECK(values_of(conv(x, box, {.auto_pad = AutoPad::valid})) == signal_of({12, 18}));
  CHECK(values_of(conv(zeros({0, 1, 4}), box)) == shaped({0, 1, 2}, {}));
  const auto pixels = counting_up({1, 3, 2});
  const Tensor<float, 3> each = {{{1, 10}}, {{100, 0}}};
  CHECK(values_of(conv<channels_last>(pixels, each, {.groups = 2})) == shaped({1, 2, 2}, {20, 100, 42, 300}));
}

TEST_CASE("a convolution may overwrite its input, and packs constant weights once") {
  Tensor<float, 4> image = ones({1, 32, 12, 12});
  const auto filters = constant(full({32, 32, 3, 3}, 1.0F / 32));
  image = conv(image, filters, {.padding = 1});
  CHECK(values_of(image(0, 5, range(0, 2), range(0, 2))) == shaped({2, 2}, {4, 6, 6, 9}, 2e-4));
  const std::size_t forms = filters.buffer().cache()->count();
  image = conv(image, filters, {.padding = 1});
  CHECK(values_of(image(0, 5, 0, range(0, 1))) == row({25}, 2e-3));
  CHECK(forms > 0);
  CHECK(filters.buffer().cache()->count() == forms);
}

TEST_CASE("pooling and its options") {
  const auto x = signal({1, 2, 3, 4});
  const auto negative = signal({-4, -2, -7, -1, -3});
  PoolOptions options = {.window = 3, .stride = 2, .padding = 1, .ceil_mode = true};
  CHECK(values_of(avg_pool(x, options)) == signal_of({1, 3, 2}));
  CHECK(values_of(sum_pool(x, options)) == signal_of({3, 9, 4}));
  options.count_include_pad = false;
  CHECK(values_of(avg_pool(x, options)) == signal_of({1.5, 3, 4}));
  CHECK(values_of(max_pool(x, {.window = 2})) == signal_of({2, 4}));
  CHECK(values_of(max_pool(negative, {.window = 2, .padding = 1, .ceil_mode = true})) == signal_of({-4, -2, -1}));
  const PoolOptions no_real_tap = {.window = 2, .padding = 1, .dilation = 2};
  CHECK(values_of(max_pool(signal({5}), no_real_tap)) == signal_of({-infinity}));
  CHECK(values_of(avg_pool(signal({5}), no_real_tap)) == signal_of({0}));
  CHECK(values_of(avg_pool(Tensor<std::int8_t, 3>{{{127, 126, -3, 0}}}, {.window = 2})) == signal_of({126, -1}));
}

TEST_CASE("NaN wins a max pool in every channel and position") {
  for (Index channels = 1; channels <= longest_row; ++channels) {
    for (Index position = 0; position < 4; ++position) {
      Tensor<float, 4> x = counting_up({1, channels, 2, 2});
      for (Index channel = 0; channel < channels; ++channel) x(0, channel, position / 2, position % 2) = not_a_number;
      const std::vector<long double> nans(channels, not_a_number);
      const Tensor<float, 4> pixels = permute(x, {0, 2, 3, 1});
      REQUIRE(values_of(max_pool(x, {.window = 2})) == Values{{1, channels, 1, 1}, nans});
      REQUIRE(values_of(max_pool<channels_last>(pixels, {.window = 2})) == Values{{1, 1, 1, channels}, nans});
    }
  }
}

TEST_CASE("bad spatial options are errors") {
  const auto x = zeros({1, 4, 5, 5});
  const auto w = zeros({6, 4, 3, 3});
  CHECK_FAILS("weft::conv: input [1, 4, 5, 5] has 2 channels in each group, but weights [6, 4, 3, 3]",
              conv(x, w, {.groups = 2}));
  CHECK_FAILS("do not divide", conv(x, w, {.groups = 4}));
  CHECK_FAILS("do not divide", conv(x, w, {.groups = 0}));
  CHECK_FAILS("bias [5]", conv(x, w, zeros({5})));
  CHECK_FAILS("window option disagrees", conv(x, w, {.window = 2}));
  CHECK_FAILS("stride has 3 numbers for 2", conv(x, w, {.stride = {1, 1, 1}}));
  CHECK_FAILS("stride must be from 1", conv(x, w, {.stride = 0}));
  CHECK_FAILS("padding must be from 0", conv(x, w, {.padding = -1}));
  CHECK_FAILS("not both", conv(x, w, {.padding = 1, .auto_pad = AutoPad::valid}));
  CHECK_FAILS("the window spans 7", conv(x, w, {.dilation = 3}));
  CHECK_FAILS("is empty", conv(zeros({1, 4, 0, 5}), w, {.padding = 2}));
  CHECK_FAILS("weft::max_pool: give a window", max_pool(x, {}));
  CHECK_FAILS("weft::avg_pool: padding 2 must be less", avg_pool(x, {.window = 2, .padding = 2}));
}

TEST_CASE("batch_norm") {
  const Tensor<float, 3> x = {{{1, 3}, {10, 20}}};
  const Tensor<float, 1> means = {1, 10};
  const Tensor<float, 1> variances = {3, 24};
  const Tensor<float, 1> gamma = {2, 5};
  CHECK(values_of(batch_norm(x, means, variances, {.eps = 1})) == shaped({1, 2, 2}, {0, 1, 0, 2}, 1e-6));
  CHECK(values_of(batch_norm(x, means, variances, gamma, means, {.eps = 1})) == shaped({1, 2, 2}, {1, 3, 10, 20}));
  CHECK(values_of(batch_norm<channels_last>(x, means, variances, gamma, 1, {.eps = 1})) ==
        shaped({1, 2, 2}, {1, -6, 10, 11}));
  CHECK_FAILS("weft::batch_norm: parameter [1] does not have one value for each channel of [1, 2, 2]",
              batch_norm(x, ones({1}), variances));
  CHECK_FAILS("eps must not be negative", batch_norm(x, means, variances, {.eps = -1}));
}

TEST_CASE("a convolution names Winograd's kernel only if its weights may be constant") {
  const auto x = weft::randn({1, 16, 8, 8}, 1);
  const auto weights = weft::randn({16, 16, 3, 3}, 2);
  const auto frozen = weft::constant(weights);
  const auto slice = frozen(weft::range(0, 8));
  CHECK(weft::conv(x, weights).op.special.winograd == nullptr);
  CHECK(weft::conv(x, frozen).op.special.winograd != nullptr);
  CHECK(weft::conv(x, slice).op.special.winograd != nullptr);
  CHECK(weft::conv(x, frozen, {.algorithm = weft::ConvAlgorithm::direct}).op.special.winograd == nullptr);
}

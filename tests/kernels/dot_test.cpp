#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "support/plain_integer_products.hpp"
#include "support/pool.hpp"
#include "support/random_array.hpp"
#include "weft/kernels/dot_conv.hpp"
#include "weft/kernels/dot_matmul.hpp"
#include "weft/ops/conv.hpp"
#include "weft/simd/quantize.hpp"

namespace {

using support::ConvSizes;
using support::Geometry;
using support::Random;
using support::Wide;
using weft::Dims;
using weft::DType;
using weft::Index;
using weft::detail::Array;
using weft::detail::target_of;
using ByteProduct = weft::detail::DotProduct<weft::simd::ByteDot>;
using ByteConvolution = weft::detail::DotConv<weft::simd::ByteDot>;

/// Random bytes of either sign in a random layout, with their zero points.
class Quantized {
 public:
  /// There may be a zero point for each of `lines` runs of `run` elements, in turn.
  Quantized(Random& random, const Dims& shape, Index lines = 1, Index run = 1)
      : type_(random.one_in(2) ? DType::int8 : DType::uint8),
        bytes_(random, shape),
        zeros_(random, random.one_in(2) ? Dims{} : Dims{lines}),
        run_(run),
        cache_(bytes_.array().data, 0),
        is_constant_(random.one_in(2)) {
    if (random.one_in(2)) set_zero_points(type_ == DType::int8 ? 0 : 128);
  }

  void set_zero_points(std::uint8_t bits) {
    for (Index at = 0; at < zeros_.size(); ++at) zeros_[at] = bits;
  }
  void set(DType type, std::uint8_t bits, std::uint8_t zero_bits) {
    type_ = type;
    for (Index at = 0; at < bytes_.size(); ++at) bytes_[at] = bits;
    set_zero_points(zero_bits);
  }

  Array array() { return {bytes_.array().data, type_, bytes_.array().layout, is_constant_ ? &cache_ : nullptr}; }
  Array zero_points() const { return {zeros_.array().data, type_, zeros_.array().layout}; }

  Wide centred(const Dims& shape) const {
    const auto value = [&](std::uint8_t bits) { return type_ == DType::int8 && bits > 127 ? bits - 256 : int{bits}; };
    Wide values;
    for (const std::uint8_t bits : bytes_.values_broadcast_to(shape)) {
      values.push_back(value(bits) - value(zeros_[std::ssize(values) / run_ % zeros_.size()]));
    }
    return values;
  }

 private:
  DType type_;
  support::RandomArray<std::uint8_t> bytes_, zeros_;
  Index run_;
  weft::detail::PackCache cache_;
  bool is_constant_;
};

/// What `kernel(target)` writes to a destination of a random layout.
template <class Kernel>
Wide sums_from(Random& random, const Dims& shape, const Kernel& kernel) {
  const support::RandomArray<std::int32_t> out(random, shape, support::Access::write);
  const Array array = out.array();
  kernel(target_of<std::int32_t>(array));
  const std::vector<std::int32_t> sums = out.take_results();
  return {sums.begin(), sums.end()};
}

Wide multiplied(Random& random, const Dims& shape, Quantized& a, Quantized& b) {
  return sums_from(random, shape, [&](const auto& target) {
    ByteProduct::run(target, a.array(), b.array(), a.zero_points(), b.zero_points());
  });
}

Wide convolved(Random& random, const Geometry& geometry, const ConvSizes& sizes, Quantized& x, Quantized& w) {
  const auto options = geometry.options<weft::ConvOptions>();
  const auto window = weft::detail::resolve_window("conv", x.array().shape(),
                                                   geometry.channels_last ? weft::channels_last : weft::channels_first,
                                                   options.window, options, {}, false);
  return sums_from(random, geometry.output_shape(sizes.images, sizes.groups * sizes.filters), [&](const auto& target) {
    ByteConvolution::run(target, x.array(), w.array(), x.zero_points(), w.zero_points(), window, sizes.groups);
  });
}

void check_byte_conv(Random& random, const Geometry& geometry, const ConvSizes& sizes) {
  const Dims input = geometry.input_shape(sizes.images, sizes.groups * sizes.channels);
  const Dims weights = sizes.weights(geometry);
  INFO(geometry.text(), ", input ", to_string(input), ", weights ", to_string(weights));
  Quantized x(random, input);
  Quantized w(random, weights, weights[0], weft::detail::greater(1, weights.product() / weights[0]));
  const Wide expected = plain_integer_conv(x.centred(input), w.centred(weights), geometry, sizes);
  support::check_close(convolved(random, geometry, sizes, x, w), expected);
}

}  // namespace

TEST_CASE("products of bytes match int64 loops for every mix of signs, zero points, batches and layouts") {
  support::for_each_seed(150, [](Random& random) {
    const Dims sizes = random.shape(3, 200'000);
    const Index rows = sizes[0];
    const Index depth = random.one_in(30) ? 0 : weft::detail::lesser(sizes[1], 30'000);
    const Index cols = sizes[2];
    const Dims batch = {random.between(1, 2), random.between(1, 2)};
    const Dims left = support::with_some_ones(random, batch);
    const Dims right = support::with_some_ones(random, batch);
    const Dims both = weft::detail::broadcast_shape(left, right);
    INFO(to_string(left), " and ", to_string(right), " of ", rows, " by ", depth, " by ", cols);
    Quantized a(random, {left[0], left[1], rows, depth});
    Quantized b(random, {right[0], right[1], depth, cols}, cols);
    const Wide expected =
        support::plain_integer_matmul(a.centred({both[0], both[1], rows, depth}),
                                      b.centred({both[0], both[1], depth, cols}), both.product(), rows, depth, cols);
    support::check_close(multiplied(random, {both[0], both[1], rows, cols}, a, b), expected);
  });
}

TEST_CASE("a vector of bytes is one row on the left and one column on the right") {
  Random random(1);
  Quantized vector(random, {37});
  Quantized wide(random, {2, 37, 21}, 21);
  Quantized tall(random, {2, 9, 37});
  const Wide values = vector.centred({2, 37});
  support::check_close(multiplied(random, {2, 21}, vector, wide),
                       support::plain_integer_matmul(values, wide.centred({2, 37, 21}), 2, 1, 37, 21));
  support::check_close(multiplied(random, {2, 9}, tall, vector),
                       support::plain_integer_matmul(tall.centred({2, 9, 37}), values, 2, 9, 37, 1));
  support::check_close(multiplied(random, {}, vector, vector),
                       support::plain_integer_matmul(values, values, 1, 1, 37, 1));
}

TEST_CASE("pairs of products of bytes do not saturate, and the deepest sums that fit int32 are exact") {
  Random random(2);
  const auto dot = [&](Index depth, std::uint8_t left, std::uint8_t left_zero, std::uint8_t right,
                       std::uint8_t right_zero) {
    Quantized a(random, {depth});
    Quantized b(random, {depth});
    a.set(DType::uint8, left, left_zero);
    b.set(DType::int8, right, right_zero);
    return multiplied(random, {}, a, b)[0];
  };
  CHECK(dot(4, 250, 0, 0x80, 0) == -128'000);
  CHECK(dot(33'025, 255, 0, 127, 0x80) == 33'025 * 255 * 255);
  CHECK(dot(33'025, 0, 255, 127, 0x80) == -33'025 * 255 * 255);
}

TEST_CASE("a packed constant serves any zero points") {
  support::for_each_seed(6, [](Random& random) {
    Quantized a(random, {7, 50});
    Quantized b(random, {50, 70}, 70);
    for (int turn = 0; turn < 2; ++turn) {
      a.set_zero_points(random.value<std::uint8_t>());
      b.set_zero_points(random.value<std::uint8_t>());
      support::check_close(multiplied(random, {7, 70}, a, b),
                           support::plain_integer_matmul(a.centred({7, 50}), b.centred({50, 70}), 1, 7, 50, 70));
    }
  });
}

TEST_CASE("convolutions of bytes match int64 loops, and pad with the zero point") {
  support::for_each_seed(150, [](Random& random) {
    const Geometry geometry =
        support::random_geometry(random, static_cast<std::size_t>(random.among({1, 2, 2, 3})), 100);
    const Index groups = random.among({1, 1, 1, 2, 3});
    check_byte_conv(random, geometry, {random.between(1, 2), groups, random.extent(40), random.extent(150 / groups)});
  });
}

TEST_CASE("depthwise convolutions of bytes match int64 loops") {
  support::for_each_seed(60, [](Random& random) {
    const Geometry geometry =
        support::random_geometry(random, static_cast<std::size_t>(random.among({1, 2, 2, 3})), 300);
    check_byte_conv(random, geometry, {random.between(1, 2), random.extent(100), 1, 1});
  });
}

TEST_CASE("convolutions of bytes with several strips, deep filters, far-flung strides or no channels") {
  support::for_each_seed(2, [](Random& random) {
    const bool last = random.one_in(2);
    check_byte_conv(random, {{{330, 7, 2, 1, 3, 3}, {230, 7, 2, 1, 3, 3}}, last}, {1, 1, 3, 1});
    check_byte_conv(random, {{{70, 3, 1, 1, 1, 1}, {70, 3, 1, 1, 1, 1}}, last}, {1, 48, 1, 1});
    check_byte_conv(random, {{{3, 3, 1, 1, 1, 1}, {3, 3, 1, 1, 1, 1}}, last}, {1, 1, 130, 140});
    check_byte_conv(random, {{{3, 2, 900, 1, 900, 900}, {3, 2, 900, 1, 900, 900}}, last}, {1, 2, 2, 3});
    check_byte_conv(random, {{{5, 3}}, last}, {1, 1, 0, 3});
  });
}

TEST_CASE("products of bytes are the same on any number of threads") {
  Random random(3);
  Quantized a(random, {150, 300});
  Quantized b(random, {300, 290}, 290);
  support::check_same_bits_on_any_threads([&] { return multiplied(random, {150, 290}, a, b); });
  const Geometry geometry = {{{40, 3, 1, 1, 1, 1}, {40, 3, 1, 1, 1, 1}}, true};
  for (const ConvSizes& sizes : {ConvSizes{1, 1, 16, 70}, ConvSizes{1, 96, 1, 1}}) {
    Quantized x(random, geometry.input_shape(1, sizes.groups * sizes.channels));
    Quantized w(random, sizes.weights(geometry));
    support::check_same_bits_on_any_threads([&] { return convolved(random, geometry, sizes, x, w); });
  }
}

TEST_CASE("a sum that overflows int32 becomes the nearest float") {
  using weft::simd::splat;
  support::for_each_seed(2000, [](Random& random) {
    const std::int32_t a = random.value<std::int32_t>() & (random.one_in(2) ? -1 : -128);
    const auto b = random.among({INT32_MIN, INT32_MAX, INT32_MIN + 1, random.value<std::int32_t>()});
    REQUIRE(weft::simd::sum_as_float(splat(a), splat(b)).raw[0] == static_cast<float>(std::int64_t{a} + b));
  });
}

TEST_CASE("four vectors of floats round to bytes in their order, with ties to even") {
  support::for_each_seed(200, [](Random& random) {
    constexpr Index n = weft::simd::lanes<float>;
    const int lowest = random.among({-128, 0});
    const auto stored = [&](int least, int most) { return lowest + static_cast<int>(random.between(least, most)); };
    const int zero_point = stored(0, 255);
    const int low = random.one_in(2) ? lowest : stored(0, 127);
    const int high = random.one_in(2) ? lowest + 255 : stored(127, 255);
    std::vector<float> values;
    std::vector<std::uint8_t> expected;
    while (std::ssize(values) < 4 * n) {
      values.push_back(static_cast<float>(random.between(-600, 600)) * random.among({0.25F, 0.5F, 0.5F, 1e3F, 1e38F}));
      const double whole = std::clamp<double>(std::nearbyint(values.back()) + zero_point, low, high);
      expected.push_back(static_cast<std::uint8_t>(static_cast<int>(whole)));
    }
    weft::simd::Pack<float> vectors[4];
    for (Index at = 0; at < 4; ++at) vectors[at] = weft::simd::load(values.data() + at * n);
    std::vector<std::uint8_t> found(expected.size());
    weft::simd::store(found.data(), weft::simd::ByteRounder(zero_point, low, high)(vectors));
    support::check_close(found, expected);
  });
}

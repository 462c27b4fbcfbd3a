#include <algorithm>
#include <cstdint>
#include <vector>

#include "support/by_position.hpp"
#include "support/counting_new.hpp"
#include "support/guarded.hpp"
#include "support/pool.hpp"

using namespace weft;
using namespace expect;

namespace {

using Images = Tensor<float, 4>;

struct Draws {
  std::minstd_rand random{1};
  Index operator()(Index least, Index most) { return least + static_cast<Index>(random()) % (most - least + 1); }
};

/// Small whole numbers that end at an unreadable page, as [N, C, H, W] and in the same order channels-last.
template <class T>
class GuardedImages {
 public:
  GuardedImages(const Shape<4>& shape, unsigned seed)
      : bytes_(Dims(shape).product() * sizeof(T)),
        first(planes_.as<T>(), shape),
        last(pixels_.as<T>(), {shape[0], shape[2], shape[3], shape[1]}) {
    std::minstd_rand random(seed);
    for (T& value : first) value = static_cast<T>(random() % 100);
    last() = permute(first, {0, 2, 3, 1});
  }

 private:
  std::size_t bytes_;
  support::Guarded planes_{bytes_, support::Guarded::Side::after};
  support::Guarded pixels_{bytes_, support::Guarded::Side::after};

 public:
  View<T, 4> first;
  View<T, 4> last;
};

template <class E>
Values channels_first_values(const E& e) {
  return values_of(permute(eval(e), {0, 3, 1, 2}));
}

/// Every input pixel weighs in by a tent around the source position.
Values bilinear(const Values& x, Index height, Index width, bool align_corners) {
  const auto source = [&](Index out, Index from, Index to) {
    const double corners = to == 1 ? 0 : 1.0 * out * (from - 1) / (to - 1);
    return std::clamp(align_corners ? corners : (out + 0.5) * from / to - 0.5, 0.0, from - 1.0);
  };
  Values result = by_position({x.shape[0], x.shape[1], height, width}, [&](const Dims& p) {
    const double down = source(p[2], x.shape[2], height);
    const double across = source(p[3], x.shape[3], width);
    long double sum = 0;
    for (auto row = static_cast<Index>(down); row < down + 1; ++row) {
      for (auto col = static_cast<Index>(across); col < across + 1; ++col) {
        sum += (1 - std::abs(row - down)) * (1 - std::abs(col - across)) * value_at(x, {p[0], p[1], row, col});
      }
    }
    return sum;
  });
  result.tolerance = 3e-5;  // four roundings of values under 100
  return result;
}

/// Every input adds its product with each tap.
Values scattered(const Values& x, const Values& w, const Values& bias, const Dims& shape,
                 const ConvTransposeOptions& options) {
  Values result = by_position(shape, [&](const Dims& p) { return bias.elements[p[1]]; });
  by_position({x.shape[0], x.shape[1], x.shape[2], x.shape[3], w.shape[1], w.shape[2], w.shape[3]}, [&](const Dims& p) {
    Dims out = {p[0], p[1] / (x.shape[1] / options.groups) * w.shape[1] + p[4], 0, 0};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      out[2 + axis] = p[2 + axis] * options.stride.values[axis] - options.padding.values[axis] +
                      p[5 + axis] * options.dilation.values[axis];
      if (out[2 + axis] < 0 || out[2 + axis] >= shape[2 + axis]) return 0;
    }
    result.elements[number_of(result, out)] += value_at(x, p.part(0, 4)) * value_at(w, {p[1], p[4], p[5], p[6]});
    return 0;
  });
  return result;
}

}  // namespace

TEST_CASE("bilinear resizing blends by half-pixel centres, or by corners") {
  const Images pair = {{{{1, 2}}}};
  CHECK(values_of(upsample_bilinear(pair, {.size = {1, 4}})) == shaped({1, 1, 1, 4}, {1, 1.25, 1.75, 2}));
  CHECK(values_of(upsample_bilinear(pair, {.scale = {1, 2.0}})) == shaped({1, 1, 1, 4}, {1, 1.25, 1.75, 2}));
  CHECK(values_of(upsample_bilinear(pair, {.scale = 1.25})) == values_of(pair));
  CHECK(values_of(upsample_bilinear(pair, {.scale = 1.25, .exact_scale = true})) ==
        shaped({1, 1, 1, 2}, {1, 1.7}, 1e-6));
  const Images square = {{{{2, 4}, {6, 12}}}};
  CHECK(upsample_bilinear(square, {.size = 1}).item() == 6);
  CHECK(upsample_bilinear(square, {.size = 1, .align_corners = true}).item() == 2);
  const Images endless = {{{{1, infinity}, {3, infinity}}}};
  CHECK(values_of(upsample_bilinear(endless, {.size = {1, 2}})) == shaped({1, 1, 1, 2}, {2, infinity}));

  CHECK_FAILS("either", upsample_bilinear(pair, {}));
  CHECK_FAILS("either", upsample_bilinear(pair, {.size = 2, .scale = 2}));
  CHECK_FAILS("size must be", upsample_bilinear(pair, {.size = 0}));
  CHECK_FAILS("spatial extents", upsample_bilinear(zeros({1, 1, 0, 2}), {.size = 2}));
  for (const float scale : {0.4F, -1.0F, not_a_number, infinity}) {
    CHECK_FAILS("spatial extents", upsample_nearest(pair, {.scale = scale}));
  }
}

TEST_CASE_TEMPLATE("resizing matches its definition in both formats", T, float, double, std::uint8_t, std::int16_t) {
  Draws draw;
  for (unsigned round = 0; round < 150; ++round) {
    CAPTURE(round);
    const bool wide = round % 50 == 0;  // several strips
    const Index channels = round % 3 == 0 ? draw(1, 20) : draw(1, 4);
    const GuardedImages<T> x({draw(1, 2), channels, draw(1, 4), draw(1, round % 4 == 0 ? 300 : 40)}, round);
    const Index height = draw(1, 5);
    const Index width = wide ? 2100 : draw(1, 50);
    const Values source = values_of(x.first);
    const Values nearest = by_position({source.shape[0], channels, height, width}, [&](const Dims& p) {
      return value_at(source, {p[0], p[1], p[2] * source.shape[2] / height, p[3] * source.shape[3] / width});
    });
    REQUIRE(values_of(upsample_nearest(x.first, {.size = {height, width}})) == nearest);
    REQUIRE(channels_first_values(upsample_nearest<channels_last>(x.last, {.size = {height, width}})) == nearest);
    if constexpr (std::floating_point<T>) {
      const BilinearOptions options = {.size = {height, width}, .align_corners = round % 2 == 1};
      const Values planes = values_of(upsample_bilinear(x.first, options));
      REQUIRE(planes == bilinear(source, height, width, options.align_corners));
      REQUIRE(channels_first_values(upsample_bilinear<channels_last>(x.last, options)) == planes);
      REQUIRE(values_of(upsample_bilinear(permute(x.last, {0, 3, 1, 2}), options)) == planes);
    }
  }
}

TEST_CASE("adaptive pooling averages windows that may overlap") {
  CHECK(values_of(adaptive_avg_pool(counting_up({1, 1, 5}), 3)) == shaped({1, 1, 3}, {0.5, 2, 3.5}));
  CHECK_FAILS("size must be", adaptive_avg_pool(zeros({1, 1, 5}), 0));
  CHECK_FAILS("is empty", adaptive_avg_pool(zeros({1, 1, 0}), 1));
  Draws draw;
  for (unsigned round = 0; round < 150; ++round) {
    CAPTURE(round);
    const GuardedImages<float> x({draw(1, 2), draw(1, 20), draw(1, 12), draw(1, 36)}, round);
    const Index height = draw(1, 4);
    const Index width = draw(1, 6);
    const Values source = values_of(x.first);
    Values wanted = by_position({source.shape[0], source.shape[1], height, width}, [&](const Dims& p) {
      long double sum = 0;
      int count = 0;
      for (Index row = p[2] * source.shape[2] / height; row * height < (p[2] + 1) * source.shape[2]; ++row) {
        for (Index col = p[3] * source.shape[3] / width; col * width < (p[3] + 1) * source.shape[3]; ++col, ++count) {
          sum += value_at(source, {p[0], p[1], row, col});
        }
      }
      return sum / count;
    });
    wanted.tolerance = 3e-5;
    REQUIRE(values_of(adaptive_avg_pool(x.first, {height, width})) == wanted);
    REQUIRE(channels_first_values(adaptive_avg_pool<channels_last>(x.last, {height, width})) == wanted);
  }
}

TEST_CASE("conv_transpose adds a scaled copy of the weights for each input") {
  const Tensor<float, 3> x = {{{1, 2, 3}}};
  const Tensor<float, 3> w = {{{1, 10}}};
  CHECK(values_of(conv_transpose(x, w)) == shaped({1, 1, 4}, {1, 12, 23, 30}));
  CHECK(values_of(conv_transpose(x, w, {.stride = 3, .padding = 1, .output_padding = 2})) ==
        shaped({1, 1, 8}, {10, 0, 2, 20, 0, 3, 30, 0}));
  CHECK_FAILS("output_padding", conv_transpose(x, w, {.output_padding = 1}));
  CHECK_FAILS("leaves nothing", conv_transpose(x, w, {.padding = 2}));
  CHECK_FAILS("groups", conv_transpose(x, w, {.groups = 2}));
  CHECK_FAILS("expect 2", conv_transpose(x, zeros({2, 1, 1})));
  CHECK_FAILS("bias", conv_transpose(x, w, zeros({2})));
}

TEST_CASE("conv_transpose matches its definition, with an epilogue that reads the destination") {
  Draws draw;
  for (unsigned round = 0; round < 200; ++round) {
    CAPTURE(round);
    const Index groups = draw(1, 3);
    const Index filters = round % 2 == 0 ? draw(1, 2) : draw(1, 20);
    const GuardedImages<float> x({draw(1, 2), groups * draw(1, 3), draw(1, 4), draw(1, round % 4 == 0 ? 24 : 5)},
                                 round);
    const auto w = small_integers({x.first.shape()[1], filters, draw(1, 4), draw(1, 4)}, round + 1);
    const auto bias = small_integers({groups * filters}, round + 2);
    ConvTransposeOptions options = {.padding = {0, 0, 0, 0}, .groups = groups};
    Dims shape = {x.first.shape()[0], groups * filters};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const Index stride = draw(1, 4);
      const Index dilation = draw(1, 3);
      const Index extra = draw(0, std::max(stride, dilation) - 1);
      options.stride.push_back(stride);
      options.dilation.push_back(dilation);
      options.output_padding.push_back(extra);
      Index extent = (x.first.shape()[2 + axis] - 1) * stride + dilation * (w.shape()[2 + axis] - 1) + 1 + extra;
      for (const std::size_t end : {0, 2})
        extent -= options.padding.values[axis + end] = draw(0, std::min<Index>(extent - 1, 5));
      shape.push_back(extent);
    }
    Values wanted = scattered(values_of(x.first), values_of(w), values_of(bias), shape, options);
    Images y = conv_transpose(x.first, w, bias, options);
    REQUIRE(values_of(y) == wanted);
    const auto frozen = constant(w);
    const auto from_constant = conv_transpose<channels_last>(x.last, frozen, bias, options);
    Images pixels = from_constant;
    REQUIRE(channels_first_values(pixels) == wanted);

    y = relu(conv_transpose(x.first, w, bias, options) + y);
    pixels = relu(from_constant + pixels);
    for (long double& value : wanted.elements) value = std::max(2 * value, 0.0L);
    REQUIRE(values_of(y) == wanted);
    REQUIRE(channels_first_values(pixels) == wanted);
  }
}

TEST_CASE("resampling allocates nothing once warm, and is the same on any number of threads") {
  const Images x = small_integers({2, 24, 61, 90}, 1) / 7;
  const auto check = [](const auto& e) {
    auto out = eval(e);
    CHECK(allocations_in([&] { out = e; }) == 0);
    support::check_same_bits_on_any_threads([&] {
      out = -1;
      out = e;
      return std::vector(out.begin(), out.end());
    });
  };
  check(upsample_bilinear(x, {.scale = 1.7}));
  check(upsample_bilinear<channels_last>(x, {.scale = 1.7}));
  check(upsample_nearest(x, {.scale = 1.7}));
  check(adaptive_avg_pool(upsample_nearest(x, {.scale = 3}), 7));
  check(conv_transpose(x, small_integers({24, 17, 3, 3}, 2), {.stride = 2}));
}

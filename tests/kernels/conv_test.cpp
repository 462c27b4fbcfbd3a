#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "support/plain_epilogue.hpp"
#include "support/pool.hpp"
#include "support/random_array.hpp"
#include "support/random_window.hpp"
#include "weft/kernels/plain.hpp"
#include "weft/weft.hpp"

namespace {

using namespace support;
using weft::ConvAlgorithm;
using weft::detail::WinogradForm;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

struct Sizes {
  Geometry geometry;
  Index images = 1;
  Index channels = 1;  ///< in each group
  Index filters = 1;   ///< in each group
  Index groups = 1;

  Dims weight_shape() const {
    Dims shape = {groups * filters, channels};
    for (const Slide& axis : geometry.axes) shape.push_back(axis.taps);
    return shape;
  }
  Index depth() const { return channels * geometry.each(&Slide::taps).product(); }

  weft::detail::Window window() const {
    weft::detail::Window window;
    window.channels_last = geometry.channels_last;
    for (const Slide& axis : geometry.axes) {
      window.axes[window.rank++] = {axis.input,    axis.outputs(false), axis.taps, axis.stride,
                                    axis.dilation, axis.before,         axis.after};
    }
    return window;
  }
};

template <class T = float>
struct Problem {
  Sizes sizes;
  RandomArray<T> x, w, bias, out;
  weft::ConvOptions options;

  Problem(Random& random, const Sizes& given)
      : sizes(given),
        x(random, sizes.geometry.input_shape(sizes.images, sizes.groups * sizes.channels)),
        w(random, sizes.weight_shape()),
        bias(random, Dims{sizes.groups * sizes.filters}),
        out(random, sizes.geometry.output_shape(sizes.images, sizes.groups * sizes.filters), Access::write),
        options(sizes.geometry.template options<weft::ConvOptions>()) {
    options.groups = sizes.groups;
  }

  std::string text() const {
    return "x " + to_string(x.layout()) + ", w " + to_string(w.layout()) + ", out " + to_string(out.layout()) + ", " +
           sizes.geometry.text();
  }

  std::vector<T> plain(bool biased) const {
    std::vector<T> result(static_cast<std::size_t>(out.size()));
    weft::detail::plain_conv<T>(weft::detail::array_of(result.data(), out.shape()), x.array(), w.array(),
                                biased ? bias.values().data() : nullptr, sizes.window(), sizes.groups);
    return result;
  }

  /// For terms below 1 in magnitude: two roundings each. Equal, broadcast terms make a sum as large as its depth.
  double tolerance() const {
    const auto depth = static_cast<double>(sizes.depth());
    const bool equal_terms = x.is_broadcast() && w.is_broadcast();
    return 2 * (depth + 2) * (equal_terms ? depth : 1) * std::numeric_limits<T>::epsilon();
  }

  template <std::size_t Rank, class... Operands>
  std::vector<T> convolve(const Operands&... operands) const {
    const auto result = out.template view<Rank>();
    if (sizes.geometry.channels_last) {
      result = weft::conv<weft::channels_last>(x.template view<Rank>(), operands..., options);
    } else {
      result = weft::conv(x.template view<Rank>(), operands..., options);
    }
    return out.take_results();
  }

  template <std::size_t Rank>
  std::vector<T> with_bias() const {
    return convolve<Rank>(w.template view<Rank>(), bias.template view<1>());
  }
  std::vector<T> with_bias_at_any_rank() const {
    const std::size_t rank = x.shape().size();
    return rank == 3 ? with_bias<3>() : (rank == 4 ? with_bias<4>() : with_bias<5>());
  }
  std::vector<T> with_constant_weights() const { return convolve<4>(weft::constant(w.template view<4>())); }
};

void check_against_twin(Random& random, const Sizes& sizes) {
  const Problem<> problem(random, sizes);
  INFO(problem.text());
  check_close(problem.with_bias_at_any_rank(), problem.plain(true), problem.tolerance());
}

void check_epilogue(Random& random, Sizes sizes) {
  sizes.geometry.channels_last = true;  // permuted layouts cover the other format
  const Problem<> problem(random, sizes);
  INFO(problem.text());
  const Epilogue<float> epilogue(random, problem.out, 3);
  epilogue.assign<4>(weft::conv<weft::channels_last>(problem.x.view<4>(), weft::constant(problem.w.view<4>()),
                                                     problem.bias.view<1>(), problem.options));
  check_close(problem.out.take_results(), epilogue.plain(problem.plain(true)), 4 * problem.tolerance());
}

/// Channel counts for each of the kernels, and as many pixels as `work` multiplications allow.
Sizes random_sizes(Random& random, std::size_t rank, Index work) {
  Sizes sizes;
  const Index kind = random.between(0, 5);
  const bool depthwise = kind == 0;
  const bool pointwise = kind == 1;
  sizes.images = random.among({1, 1, 2, 3});
  sizes.groups = depthwise ? random.extent(150) : random.among({1, 1, 1, 2, 3});
  sizes.channels = depthwise ? 1 : random.extent(kind == 2 ? 3 : 40);
  sizes.filters = depthwise ? 1 : (kind == 3 ? random.between(1, 4) : random.between(1, 140 / sizes.groups));
  const Index per_pixel = sizes.images * sizes.groups * sizes.channels * sizes.filters;
  sizes.geometry = random_geometry(random, rank, std::clamp<Index>(work / per_pixel, 8, 4000));
  if (pointwise) {
    sizes.geometry.auto_pad = weft::AutoPad::none;
    for (Slide& axis : sizes.geometry.axes) axis = {axis.input, 1, random.among({1, 1, 2})};
  }
  return sizes;
}

Geometry square(Index input, Index taps, Index stride, Index padding, bool channels_last = false) {
  const Slide axis = {input, taps, stride, 1, padding, padding};
  return {{axis, axis}, channels_last};
}

std::vector<float> on_line(Slide axis, const std::vector<float>& x, const std::vector<float>& w,
                           weft::AutoPad auto_pad = weft::AutoPad::none) {
  if (auto_pad != weft::AutoPad::none) axis.pad_to_same(auto_pad == weft::AutoPad::same_upper);
  Random random(0);
  const Problem<> problem(random, {{{axis}, false, false, auto_pad}});
  REQUIRE_FALSE((problem.x.is_broadcast() || problem.w.is_broadcast()));
  for (Index at = 0; at < axis.input; ++at) problem.x[at] = x[at];
  for (Index at = 0; at < axis.taps; ++at) problem.w[at] = w[at];
  problem.bias[0] = 0;
  check_close(problem.with_bias<3>(), problem.plain(false));
  return problem.plain(false);
}

template <std::size_t Rank = 4>
WinogradForm chosen_form(const Problem<>& problem) {
  const auto constant = weft::constant(problem.w.view<Rank>());
  const weft::detail::Array weights = weft::detail::array_of(constant);
  return weft::detail::winograd_form({weights, 1}, problem.sizes.window(), problem.sizes.images);
}

/// Whatever the cost model prefers.
std::vector<float> convolve_as(WinogradForm form, const Problem<>& problem) {
  using namespace weft::detail;
  Scratch scratch;
  const Window window = problem.sizes.window();
  const Array out = problem.out.array(), weights = problem.w.array();
  const Target target = target_of<float>(out);
  conv_winograd(form, output_in_order<float>(scratch, target, window.to_channels_last()),
                problem.x.array().permute(window.to_channels_last()), Filters(weights, 1), window);
  return problem.out.take_results();
}

/// Any taps and stride along the first axis that leave two outputs or more to a transform, in one to three dimensions.
Sizes random_line_sizes(Random& random) {
  Sizes sizes = {{{}, random.one_in(2)}, random.between(1, 2), random.among({1, 3, 4, 17})};
  sizes.filters = random.one_in(6) ? random.between(64, 70) : random.between(9, 33);
  const Index stride = random.among({1, 2, 2, 3}), taps = random.between(stride + 1, 7);
  sizes.geometry.axes.push_back(
      {random.between(taps, 22), taps, stride, 1, random.between(0, 3), random.between(0, 3)});
  for (Index more = random.among({0, 1, 1, 1, 2}); more > 0; --more) {
    sizes.geometry.axes.push_back({random.between(3, 5), random.between(1, 2), random.between(1, 2),
                                   random.between(1, 2), random.between(0, 1), random.between(0, 1)});
  }
  return sizes;
}

/// Outputs of two lines favour the small tile.
Sizes random_winograd_sizes(Random& random) {
  Sizes sizes = {{{}, random.one_in(2)}, random.between(1, 2), random.between(16, 35)};
  sizes.filters = random.one_in(6) ? random.between(64, 70) : random.between(9, 33);
  for (const Index output : random.shuffled({random.among({2, 2, 4, 7}), random.between(9, 13)})) {
    const Index before = random.between(0, 1);
    const Index after = random.between(0, 2);
    sizes.geometry.axes.push_back({output + 2 - before - after, 3, 1, 1, before, after});
  }
  if (sizes.geometry.outputs().product() < 30) sizes.images += 2;
  return sizes;
}

/// Checks that finite results are within 2e-5 of the largest exact one in their tile, and that no others appear.
void check_within_tiles(const Problem<>& problem, WinogradForm form) {
  const std::vector<float> actual = convolve_as(form, problem);
  const std::vector<float> exact = problem.plain(false);
  const Dims outputs = problem.sizes.geometry.outputs();
  const Index filters = problem.sizes.filters, line = outputs.product() / outputs[0];
  const Slide& down = problem.sizes.geometry.axes[0];
  const Index square = form == WinogradForm::small_squares ? 2 : 4;
  const Index height = form == WinogradForm::lines ? 8 - (down.taps - 1) / down.stride : square;
  const Index width = form == WinogradForm::lines ? 1 : square;
  const auto tile_of = [&](std::size_t number) {
    const auto at = static_cast<Index>(number);
    const Index pixel = (problem.sizes.geometry.channels_last ? at / filters : at) % outputs.product();
    const Index image = at / filters / outputs.product();
    return (image * outputs[0] + pixel / line / height) * line + pixel % line / width;
  };
  std::vector<float> largest(static_cast<std::size_t>(problem.sizes.images * outputs.product()));
  for (std::size_t at = 0; at < exact.size(); ++at) {
    if (std::isfinite(exact[at])) largest[tile_of(at)] = std::max(largest[tile_of(at)], std::abs(exact[at]));
  }
  double worst = 0;
  Index wrong_non_finite = 0;
  for (std::size_t at = 0; at < exact.size(); ++at) {
    if (actual[at] == exact[at] || (std::isnan(actual[at]) && std::isnan(exact[at]))) continue;
    if (!std::isfinite(actual[at]) || !std::isfinite(exact[at])) ++wrong_non_finite;
    worst = std::fmax(worst, std::abs(double{actual[at]} - exact[at]) / largest[tile_of(at)]);
  }
  CHECK(wrong_non_finite == 0);
  CHECK(worst <= 2e-5);
}

/// Runs `prepare(random, problem)` and checks the result, for `count` problems in each form.
template <class Prepare>
void check_winograd(int count, const Prepare& prepare) {
  using enum WinogradForm;
  for (const WinogradForm form : {small_squares, squares, squares_from_taps, lines}) {
    for_each_seed(form == lines ? 4 * count : count, [&](Random& random) {
      Sizes sizes = form == lines ? random_line_sizes(random) : random_winograd_sizes(random);
      if (form == squares_from_taps) sizes.channels = random.among({16, 16, 48});
      auto problem = std::make_unique<Problem<>>(random, sizes);
      while (problem->w.is_broadcast()) problem = std::make_unique<Problem<>>(random, sizes);
      INFO("form ", static_cast<int>(form), ", ", problem->text());
      prepare(random, *problem);
      check_within_tiles(*problem, form);
    });
  }
}

/// Whole numbers keep a direct sum exact, so all of the error is that of the transforms.
void offset_under_zero_sum_filters(Random& random, const Problem<>& problem, float scale) {
  const Index offset = random.among({10, 100, 1000, 30000});
  for (Index at = 0; at < problem.x.size(); ++at) {
    problem.x[at] = scale * static_cast<float>(offset + random.between(-8, 8));
  }
  const Index taps = problem.sizes.depth() / problem.sizes.channels;
  for (Index first = 0; first < problem.w.size(); first += taps) {
    float sum = 0;
    for (Index tap = 1; tap < taps; ++tap) sum += problem.w[first + tap] = static_cast<float>(random.between(-3, 3));
    problem.w[first] = -sum;
  }
}

}  // namespace

TEST_CASE("convolution and its twin give known values") {
  using Values = std::vector<float>;
  CHECK(on_line({3, 2}, {1, 2, 3}, {1, 10}) == Values{21, 32});
  CHECK(on_line({4, 3, 2}, {2, 4, 6, 8}, {1, 1, 1}, weft::AutoPad::same_upper) == Values{12, 14});
  CHECK(on_line({4, 3, 2}, {2, 4, 6, 8}, {1, 1, 1}, weft::AutoPad::same_lower) == Values{6, 18});
}

TEST_CASE("the twin agrees with PyTorch") {
  // conv2d(arange(48.).view(1, 4, 3, 4), arange(16.).view(2, 2, 2, 2) - 8, tensor([1., -1]),
  //        stride=(1, 2), padding=(0, 1), dilation=(1, 2), groups=2)
  const Sizes sizes = {{{{3, 2}, {4, 2, 2, 2, 1, 1}}}, 1, 2, 1, 2};
  std::vector<float> x(48), w(16), result(8);
  for (std::size_t at = 0; at < x.size(); ++at) x[at] = static_cast<float>(at);
  for (std::size_t at = 0; at < w.size(); ++at) w[at] = static_cast<float>(at) - 8;
  const float bias[] = {1, -1};
  using weft::detail::array_of;
  weft::detail::plain_conv<float>(array_of(result.data(), sizes.geometry.output_shape(1, 2)),
                                  array_of(x.data(), {1, 4, 3, 4}), array_of(w.data(), sizes.weight_shape()), bias,
                                  sizes.window(), 2);
  CHECK(result == std::vector<float>{-87, -243, -151, -387, 583, 1067, 647, 1179});
}

TEST_CASE("convolution matches its twin in one to three dimensions") {
  for_each_seed(240, [](Random& random) {
    const auto rank = static_cast<std::size_t>(random.between(1, 3));
    check_against_twin(random, random_sizes(random, rank, 40'000));
  });
}

TEST_CASE("convolution matches its twin where the work is cut into blocks") {
  const Sizes cases[] = {
      {square(3, 3, 1, 1), 1, 130, 17},                             // several depth blocks of whole taps
      {square(3, 2, 1, 0), 1, 1100, 17},                            // a tap deeper than a block
      {square(2, 1, 1, 0), 1, 300, 270},                            // several blocks of filters
      {square(40, 1, 1, 0), 1, 2, 17},                              // more pixels than a block has rows
      {square(150, 2, 5, 1), 1, 5, 9},                              // several strips
      {square(90, 3, 1, 1), 1, 1, 1},                               // several strips that are rolled down
      {{{{1, 3, 1, 1, 1, 1}, {45, 3, 1, 1, 1, 1}}}, 1, 1, 1, 200},  // several jobs for a line of tiles
      {square(100, 2, 1, 1), 1, 1, 1},                              // several strips of one plane
      {{{{9000, 3, 1, 1, 1, 1}}}, 1, 1, 2},                         // several strips of one line
      {{{{300, 3, 1, 1, 1, 1}}}, 1, 1, 1, 40},                      // several runs of a depthwise line
      {{{{1140, 1100, 1, 1, 2, 0}}}, 1, 1, 1},                      // a very long window on a plane
      {{{{1103, 1100, 1, 1, 2, 0}}}, 1, 1, 1, 17},                  // and along the channels
      {{{{5, 2, 1, 1, 9, 7}, {6, 2, 2, 1, 8, 9}}}, 2, 3, 20},       // windows that hold nothing but padding
      {{{{5, 2, 1, 1, 9, 7}, {6, 2, 2, 1, 8, 9}}}, 2, 1, 1, 20},
      {square(5, 3, 1, 1), 0, 3, 4},  // no images
      {square(5, 3, 1, 1), 2, 0, 4},  // no channels
  };
  for_each_seed(1, [&](Random& random) {
    for (Sizes sizes : cases) {
      for (const bool channels_last : {false, true}) {
        sizes.geometry.channels_last = channels_last;
        check_against_twin(random, sizes);
      }
    }
  });
}

TEST_CASE("far-flung strides, padding and dilation need no padded copy") {
  constexpr Index far = 1'000'000'000;
  for_each_seed(24, [](Random& random) {
    Sizes sizes = random_sizes(random, 2, 2000);
    sizes.geometry.auto_pad = weft::AutoPad::none;
    for (Slide& axis : sizes.geometry.axes) {
      axis = random.among<Slide>({{4, 2, far, 1, far, far}, {3, 3, 1, far, far, far}, {5, 2, far}, {20, 2}});
    }
    check_against_twin(random, sizes);
  });
}

TEST_CASE("convolution in double matches its twin") {
  for_each_seed(40, [](Random& random) {
    Sizes sizes = random_sizes(random, 2, 30'000);
    sizes.geometry.channels_last = false;
    const Problem<double> problem(random, sizes);
    INFO(problem.text());
    problem.out.view<4>() = weft::conv(problem.x.view<4>(), problem.w.view<4>(), problem.options);
    check_close(problem.out.take_results(), problem.plain(false), problem.tolerance());
  });
}

TEST_CASE("every convolution kernel applies an epilogue") {
  for_each_seed(80, [](Random& random) {
    check_epilogue(random, random.one_in(6) ? random_winograd_sizes(random) : random_sizes(random, 2, 30'000));
  });
}

TEST_CASE("the kernels for square windows take any padding, width and channels") {
  for_each_seed(120, [](Random& random) {
    const bool planes = random.one_in(3), wide = planes || random.one_in(4);
    const Index taps = random.among({3, 3, 5, 7}), stride = planes ? 1 : random.between(1, 2);
    const auto axis = [&](Index longest) {
      return Slide{random.between(taps, longest), taps, stride, 1, random.between(0, taps), random.between(0, taps)};
    };
    const Geometry geometry = {{axis(wide ? 7 : 11), axis(wide ? 70 : 12)}, !planes};
    const Index groups = planes ? random.between(1, 2) : random.between(2, wide ? 20 : 70);
    const Sizes sizes = {geometry, random.between(1, 2), 1, planes ? random.between(1, 2) : 1, groups};
    check_against_twin(random, sizes);
    check_epilogue(random, sizes);
  });
}

TEST_CASE("the depthwise kernel for images beyond the cache takes any padding, width and channels") {
  for_each_seed(40, [](Random& random) {
    using namespace weft::detail;
    const auto axis = [&] { return Slide{random.between(3, 10), 3, 1, 1, random.between(0, 3), random.between(0, 3)}; };
    const Problem<> problem(random, {{{axis(), axis()}, true}, random.between(1, 2), 1, 1, random.between(16, 40)});
    INFO(problem.text());
    Scratch scratch;
    const Index channels = problem.sizes.groups;
    const Array out = problem.out.array(), weights = problem.w.array();
    auto* packed = scratch.take<float>(9 * padded_cols<float>(channels));
    Filters(weights, channels).pack_panel_by_taps(packed, 0, channels);
    const Target target = target_of<float>(out);
    const Array pixels = dense_in_order<float>(scratch, problem.x.array(), natural_order(4));
    const std::vector<float> bias = problem.bias.values();
    tile_sweep<float, WeightedFold, 1>.run(output_in_order<float>(scratch, target, natural_order(4), bias.data()),
                                           pixels, problem.sizes.window(), packed);
    check_close(problem.out.take_results(), problem.plain(true), problem.tolerance());
  });
}

TEST_CASE("windows that lie mostly in the padding go tap by tap") {
  for_each_seed(30, [](Random& random) {
    const auto axis = [&] {
      const Index input = random.between(1, 7), dilation = random.between(input, input + 2);
      return Slide{input,
                   3,
                   random.between(1, 2),
                   random.between(input / 2 + 1, dilation),
                   dilation,
                   dilation + random.between(0, 2)};
    };
    const Sizes sizes = {{{axis(), axis()}, random.one_in(2)},
                         random.between(1, 2),
                         random.between(16, 20),
                         random.between(1, 20),
                         random.between(1, 2)};
    check_against_twin(random, sizes);
    check_epilogue(random, sizes);
  });
}

TEST_CASE("Winograd stays within its bound") {
  check_winograd(10, [](Random& /*random*/, const Problem<>& /*problem*/) {});
}

TEST_CASE("Winograd stays within its bound on a large offset under zero-sum filters") {
  for (const float scale : {1.0F, 0x1p-100F, 0x1p70F}) {  // the squares of the last two leave the range of float
    CAPTURE(scale);
    check_winograd(
        8, [=](Random& random, const Problem<>& problem) { offset_under_zero_sum_filters(random, problem, scale); });
  }
}

TEST_CASE("Winograd along lines stays within its bound where long runs of one sign cancel") {
  for_each_seed(3, [](Random& random) {
    constexpr Index channels = 192, filters = 16, taps = 3;
    const Sizes sizes = {{{{281, taps, 2}}, true}, 1, channels, filters};
    auto problem = std::make_unique<Problem<>>(random, sizes);
    while (problem->x.is_broadcast() || problem->w.is_broadcast()) problem = std::make_unique<Problem<>>(random, sizes);
    // Whole numbers keep a direct sum exact. The channels share a signal, and each filter subtracts half of them.
    for (Index at = 0, shared = 0; at < problem->x.size(); ++at) {
      if (at % channels == 0) shared = random.between(-1000, 1000);
      problem->x[at] = static_cast<float>(shared + random.between(-500, 500));
    }
    for (Index at = 0; at < problem->w.size(); ++at) {
      problem->w[at] = static_cast<float>((at / taps % channels < channels / 2 ? 8 : -8) + random.between(-2, 2));
    }
    check_within_tiles(*problem, WinogradForm::lines);
  });
}

TEST_CASE("Winograd stays within its bound where channels cancel") {
  using enum WinogradForm;
  for (const WinogradForm form : {small_squares, squares, squares_from_taps, lines}) {
    for_each_seed(24, [&](Random& random) {
      const Index channels = random.among({32, 64, form == squares_from_taps ? 128 : 136, 256}), filters = 16, taps = 9;
      const Sizes sizes = {square(form == lines ? 9 : 6, 3, form == lines ? 2 : 1, 0, true), 1, channels, filters};
      auto problem = std::make_unique<Problem<>>(random, sizes);
      while (problem->x.is_broadcast() || problem->w.is_broadcast())
        problem = std::make_unique<Problem<>>(random, sizes);
      // Whole numbers keep a direct sum exact. The channels share a signal, with either sign, and filters subtract it
      // from itself: between neighbours, runs or the halves, and in all filters or in one.
      const Index gap = random.among<Index>({1, 16, channels / 4, channels / 2}),
                  signal = random.among({30, 300, 3000});
      const Index subtracting = random.among<Index>({1, filters});
      std::vector<Index> signs(static_cast<std::size_t>(channels));
      for (Index& sign : signs) sign = random.among({-1, 1});
      for (Index at = 0, shared = 0; at < problem->x.size(); ++at) {
        if (at % channels == 0) shared = random.between(-signal, signal);
        problem->x[at] = static_cast<float>(shared * signs[at % channels] + random.between(-8, 8));
      }
      for (Index at = 0; at < problem->w.size(); ++at) {
        const Index channel = at / taps % channels, size = at / taps / channels < subtracting ? 3 + at % taps % 2 : 0;
        problem->w[at] = static_cast<float>((channel / gap % 2 == 0 ? size : -size) * signs[channel]);
      }
      INFO("form ", static_cast<int>(form), ", ", problem->text());
      check_within_tiles(*problem, form);
    });
  }
}

TEST_CASE("Winograd stays within its bound beside one huge pixel") {
  check_winograd(6, [](Random& random, const Problem<>& problem) {
    problem.x[random.between(0, problem.x.size() - 1)] = random.among({1e4F, -1e9F, 1e30F});
  });
}

TEST_CASE("Winograd stays within its bound beside a huge pixel that zero weights hide") {
  check_winograd(16, [](Random& random, const Problem<>& problem) {
    const Index taps = problem.sizes.depth() / problem.sizes.channels, kept_tap = random.between(0, taps - 1);
    for (Index at = 0; at < problem.w.size(); ++at) problem.w[at] *= at % taps == kept_tap ? 1.0F : 0.0F;
    for (int spike = 0; spike < 4; ++spike) problem.x[random.between(0, problem.x.size() - 1)] = 1e6F;
  });
}

TEST_CASE("Winograd keeps NaN and infinity inside the windows that hold them") {
  check_winograd(8, [](Random& random, const Problem<>& problem) {
    for (const float special : {not_a_number, infinity, -infinity}) {
      problem.x[random.between(0, problem.x.size() - 1)] = special;
    }
  });
}

TEST_CASE("Winograd stays within its bound over several blocks of tiles") {
  Random random(1);
  check_within_tiles(Problem<>(random, {square(45, 3, 1, 1, true), 1, 16, 16}), WinogradForm::squares);
  check_within_tiles(Problem<>(random, {square(4, 3, 1, 1, true), 1, 400, 9}), WinogradForm::squares);  // long sums
  check_within_tiles(Problem<>(random, {square(6, 3, 2, 1, true), 1, 140, 9}), WinogradForm::lines);
  const Geometry wide = {{{40, 3, 2, 1, 1, 1}, {130, 1}}, true};  // several strips, and several blocks in each
  check_within_tiles(Problem<>(random, {wide, 1, 9, 9}), WinogradForm::lines);
}

TEST_CASE("Winograd gives zeros for a blank image") {
  check_winograd(2, [](Random& /*random*/, const Problem<>& problem) {
    for (Index at = 0; at < problem.x.size(); ++at) problem.x[at] = 0;
  });
}

TEST_CASE("a wide strided window takes Winograd's method along its lines, with any epilogue") {
  for_each_seed(6, [](Random& random) {
    const Sizes sizes = {square(random.between(19, 20), 7, 2, 3), 1, 3, random.among({32, 64, 70})};
    REQUIRE(chosen_form(Problem<>(random, sizes)) == WinogradForm::lines);
    check_epilogue(random, sizes);
  });
}

TEST_CASE("framing one channel of audio stays direct") {
  Random random(3);
  CHECK(chosen_form<3>(Problem<>(random, {{{{16000, 256, 128}}, true}, 1, 1, 258})) == WinogradForm::none);
}

TEST_CASE("a volume of large planes stays direct, which needs less memory") {
  using namespace weft::detail;
  const auto weights = weft::constant(weft::zeros<float>({32, 32, 3, 3, 3}));
  const Array array = array_of(weights);
  const auto form_for = [&](Index side) {
    return winograd_form({array, 1}, Sizes{{{{26, 3}, {side, 3}, {side, 3}}}}.window(), 1);
  };
  CHECK(form_for(32) == WinogradForm::lines);
  CHECK(form_for(512) == WinogradForm::none);
}

TEST_CASE("the direct algorithm rules Winograd out") {
  Random random(2);
  Problem<> problem(random, {square(16, 3, 1, 1), 1, 32, 32});
  for (Index at = 0; at < problem.bias.size(); ++at) problem.bias[at] = 0;
  const std::vector<float> direct = problem.with_bias<4>();  // its weights are not constant
  CHECK(problem.with_constant_weights() != direct);
  problem.options.algorithm = ConvAlgorithm::direct;
  CHECK(problem.with_constant_weights() == direct);
}

TEST_CASE("convolution gives the same bits on any number of threads") {
  const Sizes cases[] = {
      {square(38, 3, 1, 1), 1, 35, 70},     // Winograd with large tiles
      {square(2, 3, 1, 1), 90, 48, 70},     // and small ones
      {square(7, 3, 1, 1), 2, 64, 130},     // from the taps
      {square(60, 7, 2, 3), 1, 3, 70},      // along lines
      {square(47, 2, 2, 1), 1, 40, 70},     // direct, shared by lines
      {square(7, 3, 2, 1), 3, 130, 150},    // and by filters
      {square(30, 1, 1, 0), 1, 40, 70, 2},  // pointwise, in groups
      {square(50, 3, 1, 1), 1, 1, 1, 40},   // depthwise
      {square(170, 5, 1, 2), 1, 1, 2},      // planes
  };
  for_each_seed(1, [&](Random& random) {
    for (Sizes sizes : cases) {
      for (const bool channels_last : {false, true}) {
        sizes.geometry.channels_last = channels_last;
        const Problem<> problem(random, sizes);
        INFO(problem.text());
        check_same_bits_on_any_threads([&] { return problem.with_constant_weights(); });
      }
    }
  });
}

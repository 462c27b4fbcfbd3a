#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "support/plain_epilogue.hpp"
#include "support/plain_pool.hpp"
#include "support/pool.hpp"
#include "support/random_array.hpp"
#include "support/random_window.hpp"
#include "weft/weft.hpp"

namespace {

using namespace support;

constexpr Pooling modes[] = {Pooling::max, Pooling::sum, Pooling::average_with_padding, Pooling::average_of_real_taps};

struct Sizes {
  Geometry geometry;
  Index images = 1;
  Index channels = 1;
};

Sizes random_sizes(Random& random, std::size_t rank) {
  const Index images = random.between(1, 2);
  const Index channels = random.extent(150);
  Sizes sizes = {random_geometry(random, rank, 4000 / channels), images, channels};
  sizes.geometry.ceil_mode = sizes.geometry.auto_pad == weft::AutoPad::none && random.one_in(2);
  return sizes;
}

template <class T = float>
struct Problem {
  Sizes sizes;
  RandomArray<T> x, out;

  Problem(Random& random, const Sizes& given)
      : sizes(given),
        x(random, sizes.geometry.input_shape(sizes.images, sizes.channels)),
        out(random, sizes.geometry.output_shape(sizes.images, sizes.channels), Access::write) {}

  std::string text() const {
    return "x " + to_string(x.layout()) + ", out " + to_string(out.layout()) + ", " + sizes.geometry.text();
  }

  weft::PoolOptions options(Pooling mode) const {
    auto result = sizes.geometry.template options<weft::PoolOptions>();
    result.ceil_mode = sizes.geometry.ceil_mode;
    result.count_include_pad = mode == Pooling::average_with_padding;
    return result;
  }

  std::vector<T> plain(Pooling mode) const {
    return plain_pool(mode, x.values(), sizes.images, sizes.channels, sizes.geometry);
  }

  /// In 64ths, which add up exactly. With one correctly rounded division, results then need no tolerance.
  void make_sums_exact(Random& random) const {
    for (Index at = 0; at < x.size(); ++at) x[at] = static_cast<T>(random.between(-64, 64)) / 64;
  }

  template <std::size_t Rank, weft::Format Channels>
  std::vector<T> pool_in(Pooling mode) const {
    const auto input = x.template view<Rank>();
    const auto assign = [&](const auto& e) {
      REQUIRE(Dims(e.shape()) == out.shape());
      out.template view<Rank>() = e;
      return out.take_results();
    };
    if (mode == Pooling::max) return assign(weft::max_pool<Channels>(input, options(mode)));
    if (mode == Pooling::sum) return assign(weft::sum_pool<Channels>(input, options(mode)));
    return assign(weft::avg_pool<Channels>(input, options(mode)));
  }

  template <std::size_t Rank>
  std::vector<T> pool_at(Pooling mode) const {
    return sizes.geometry.channels_last ? pool_in<Rank, weft::channels_last>(mode)
                                        : pool_in<Rank, weft::channels_first>(mode);
  }
  std::vector<T> pool(Pooling mode) const {
    const std::size_t rank = x.shape().size();
    return rank == 3 ? pool_at<3>(mode) : (rank == 4 ? pool_at<4>(mode) : pool_at<5>(mode));
  }

  void check_every_mode() const {
    INFO(text());
    for (const Pooling mode : modes) {
      CAPTURE(mode);
      check_close(pool(mode), plain(mode));
    }
  }
};

}  // namespace

TEST_CASE("the twin gives known values") {
  using Values = std::vector<float>;
  CHECK(plain_pool(Pooling::average_with_padding, Values{1, 2, 3, 4}, 1, 1, {{{4, 3, 2, 1, 1, 1}}, false, true}) ==
        Values{1, 3, 2});
  CHECK(plain_pool(Pooling::max, Values{-4, -2, -7, -1, -3}, 1, 1, {{{5, 2, 2, 1, 1, 1}}, false, true}) ==
        Values{-4, -2, -1});

  // From PyTorch, on (arange(24.) * 7 % 11).view(1, 2, 3, 4) with ceil_mode.
  Values x(24);
  for (std::size_t at = 0; at < x.size(); ++at) x[at] = static_cast<float>(at * 7 % 11);
  CHECK(plain_pool(Pooling::max, x, 1, 2, {{{3, 2, 1, 2, 1, 1}, {4, 2, 2, 1, 1, 1}}, false, true}) ==
        Values{6, 9, 5, 1, 8, 10, 6, 9, 5, 2, 9, 1, 8, 10, 7, 2, 9, 1});
  const Geometry overhanging = {{{3, 2, 2}, {4, 3, 2, 1, 1, 1}}, false, true};
  check_close(plain_pool(Pooling::average_of_real_taps, x, 1, 2, overhanging),
              {3.75, 6, 7.5, 4.5, 4, 0, 5.25, 5.6666665F, 3.5, 6, 3.6666667F, 7});
  check_close(plain_pool(Pooling::average_with_padding, x, 1, 2, overhanging),
              {2.5, 6, 3.75, 3, 4, 0, 3.5, 5.6666665F, 1.75, 4, 3.6666667F, 3.5});
}

TEST_CASE("pooling matches its twin in one to three dimensions") {
  for_each_seed(500, [](Random& random) {
    const Problem<> problem(random, random_sizes(random, static_cast<std::size_t>(random.between(1, 3))));
    problem.make_sums_exact(random);
    for (int count = random.one_in(3) ? 3 : 0; count > 0; --count) {
      constexpr float infinity = std::numeric_limits<float>::infinity();
      const float special = random.among({std::numeric_limits<float>::quiet_NaN(), infinity, -infinity});
      problem.x[random.between(0, problem.x.size() - 1)] = special;
    }
    problem.check_every_mode();
  });
}

TEST_CASE("the kernels for maxima of small squares take any padding, width, channels and epilogue") {
  for_each_seed(150, [](Random& random) {
    const Index stride = random.among({1, 2, 2});
    const auto axis = [&](Index longest) {
      const Index taps = random.among({2, 3, 3});
      return Slide{random.between(taps, longest), taps, stride, 1, random.between(0, taps - stride),
                   random.between(0, taps - 1)};
    };
    const bool planes = random.one_in(2);
    const Sizes sizes = {{{axis(planes ? 6 : 20), axis(planes ? 100 : 14)}, false, random.one_in(2)},
                         random.between(1, 2),
                         planes ? 2 : random.between(16, 35)};
    const Problem<> problem(random, sizes);
    INFO(problem.text());
    problem.x[random.between(0, problem.x.size() - 1)] = std::numeric_limits<float>::quiet_NaN();
    check_close(problem.pool(Pooling::max), problem.plain(Pooling::max));
    const Problem<> finite(random, sizes);
    const Epilogue<float> epilogue(random, finite.out, 1);
    epilogue.assign<4>(weft::max_pool(finite.x.view<4>(), finite.options(Pooling::max)));
    check_close(finite.out.take_results(), epilogue.plain(finite.plain(Pooling::max)), 1e-6, 1e-6);
  });
}

TEST_CASE("pooling matches its twin on long windows, long lines and far-flung options") {
  constexpr Index far = 1'000'000'000;
  const Sizes cases[] = {
      {{{{2600, 2500, 3, 1, 5, 9}}}, 1, 2},                // summed pairwise, on planes
      {{{{36, 35}, {37, 35}}}, 1, 19},                     // and along the channels
      {{{{14'000, 3, 2, 1, 1, 1}}}, 1, 2},                 // several strips of a line
      {{{{130, 3, 2, 1, 1, 1}, {90, 2, 1, 1, 1}}}, 1, 2},  // and of a plane
      {{{{300, 3, 1, 1, 1, 1}}}, 1, 70},                   // several runs of a line
      {{{{20, 3, 1, far, far, far}, {20, 2, far}}}, 1, 3},
      {{{{20, 2, far}, {20, 3, 1, far, far, far}}}, 1, 3},
      {{{{2, 2, 1, 5, 4, 4}}}, 2, 1},  // windows with no real tap
      {{{{2, 2, 1, 5, 4, 4}}}, 2, 20},
      {{{{3, 4, 2}}, false, true}, 1, 5},  // only ceil_mode makes the window fit
      {{{{5, 2}}}, 0, 3},
  };
  for_each_seed(1, [&](Random& random) {
    for (Sizes sizes : cases) {
      for (const bool channels_last : {false, true}) {
        sizes.geometry.channels_last = channels_last;
        const Problem<> problem(random, sizes);
        problem.make_sums_exact(random);
        problem.check_every_mode();
      }
    }
  });
}

TEST_CASE("a very long window is not added up in sequence") {
  constexpr Index length = 1'000'000;
  std::vector<float> tenths(length, 0.1F);
  float sum = 0;
  weft::View<float, 3>(&sum, {1, 1, 1}) =
      weft::sum_pool(weft::View<float, 3>(tenths, {1, 1, length}), {.window = length});
  CHECK(sum == doctest::Approx(100'000).epsilon(2e-5));  // a running sum is off by 1%
}

TEST_CASE("integer sums wrap, and integer averages truncate without wrapping") {
  for_each_seed(100, [](Random& random) {
    Sizes sizes = random_sizes(random, 2);
    sizes.geometry.channels_last = false;
    const Problem<std::int8_t> problem(random, sizes);
    INFO(problem.text());
    for (const Pooling mode : modes) check_close(problem.pool_in<4, weft::channels_first>(mode), problem.plain(mode));
  });
}

TEST_CASE("pooling applies an epilogue") {
  for_each_seed(150, [](Random& random) {
    Sizes sizes = random_sizes(random, 2);
    sizes.geometry.channels_last = false;  // permuted layouts cover the other format
    const Problem<> problem(random, sizes);
    INFO(problem.text());
    problem.make_sums_exact(random);
    const Epilogue<float> epilogue(random, problem.out, 1);
    epilogue.assign<4>(weft::sum_pool(problem.x.view<4>(), problem.options(Pooling::sum)));
    check_close(problem.out.take_results(), epilogue.plain(problem.plain(Pooling::sum)), 1e-6, 1e-6);
  });
}

TEST_CASE("pooling gives the same bits on any number of threads") {
  const Slide axis = {70, 3, 1, 1, 1, 1};
  const Sizes cases[] = {{{{axis, axis}}, 2, 20}, {{{axis, axis}, true}, 1, 40}, {{{{150'000, 5, 1, 1, 2}}}, 1, 1}};
  for_each_seed(1, [&](Random& random) {
    for (const Sizes& sizes : cases) {
      const Problem<> problem(random, sizes);
      INFO(problem.text());
      for (const Pooling mode : {Pooling::max, Pooling::average_of_real_taps}) {
        check_same_bits_on_any_threads([&] { return problem.pool(mode); });
      }
    }
  });
}

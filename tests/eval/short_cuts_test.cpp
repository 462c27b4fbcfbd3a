// The paths that skip planning must agree with plain loops wherever they apply or decline.

#include <doctest/doctest.h>

#include <weft/weft.hpp>

using weft::Index;

TEST_CASE("values for each channel apply to every pixel, in place too") {
  for (Index channels = 1; channels <= 50; ++channels) {
    for (const Index pixels : {0, 1, 5, 16, 67}) {
      const auto x = weft::randn({pixels, channels}, 1);
      const auto both = weft::randn({channels, 2}, 2);
      const auto scale = both(weft::whole, 0);
      const auto shift = weft::eval(both(weft::whole, 1));
      auto y = x;
      y = y * scale + shift;
      auto first = x;
      if (pixels > 0) first -= first(0);
      const weft::Shaped<float, 1, 1> one = {{2}};
      auto spread = x;
      spread() = one * scale;
      Index wrong = 0;
      for (Index at = 0; at < x.size(); ++at) {
        const Index channel = at % channels;
        const volatile float product = x.data()[at] * scale(channel);
        wrong += y.data()[at] == product + shift(channel) ? 0 : 1;
        wrong += first.data()[at] == x.data()[at] - x(0, channel) ? 0 : 1;
        wrong += spread.data()[at] == 2 * scale(channel) ? 0 : 1;
      }
      CHECK_MESSAGE(wrong == 0, pixels, " pixels of ", channels);
    }
  }
}

TEST_CASE("an operand of one element applies everywhere, even if it is overwritten") {
  for (const Index length : {1, 7, 33, 200}) {
    auto x = weft::full<float>({2, length}, 3);
    x(0, 0) = 5;
    x = x * x(weft::range(0, 1), weft::range(0, 1)) + weft::full<float>({1, 1}, 1);
    Index wrong = 0;
    for (Index at = 0; at < x.size(); ++at) wrong += x.data()[at] == (at == 0 ? 26 : 16) ? 0 : 1;
    CHECK_MESSAGE(wrong == 0, length);
  }
}

TEST_CASE("positions are counted alike along one axis and along several") {
  for (Index length = 1; length <= 67; ++length) {
    auto line = weft::ones<Index>({length});
    line += weft::index<0>();
    auto table = weft::ones<Index>({2, length});
    table += weft::index<1>();
    for (Index at = 0; at < length; ++at) CHECK((line(at) == at + 1 && table(1, at) == at + 1));
    CHECK_THROWS_AS(line += weft::index<1>(), weft::Error);
  }
}

TEST_CASE("the bare loop of debug builds writes whole vectors and nothing more") {
  using Loop = weft::detail::BareLoop<float>;
  constexpr Index n = weft::simd::lanes<float>;
  constexpr Index length = 3 * n + 1;
  const auto a = weft::randn({length + 1}, 1);
  const auto b = weft::randn({length + 1}, 2);
  auto term = weft::detail::term_of(-(a - 0.5F) / b + a);
  static_assert(weft::detail::is_bare_term<float, decltype(term)>);
  static_assert(!weft::detail::is_bare_term<double, decltype(term)>);
  static_assert(!weft::detail::is_bare_term<float, weft::detail::TermOf<decltype(weft::exp(a) + b)>>);

  const auto* unaligned = reinterpret_cast<const std::byte*>(a.data() + 1);
  const auto* repeated = reinterpret_cast<const std::byte*>(b.data());
  const weft::detail::Stream streams[] = {{unaligned, 0, false}, {repeated, 0, true}, {unaligned, 0, false}};
  weft::detail::SplatRoom rooms[3];
  term.start<n>(streams, rooms, 0);
  auto y = weft::zeros<float>({length + 1});
  CHECK(Loop::run(term, y.data() + 1, length) == 3 * n);
  for (Index at = 1; at < length; ++at) CHECK(y(at) == -(a(at) - 0.5F) / b(0) + a(at));
  CHECK((y(0) == 0 && y(length) == 0));
}

#include "weft/simd/convert.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <sstream>
#include <utility>
#include <vector>

#include "support/random.hpp"

namespace {

namespace simd = weft::simd;
using weft::DType;

/// Holds every value of every element type.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

using Patterns = std::vector<std::uint64_t>;

constexpr std::size_t type_count = 13;
constexpr std::size_t most_lanes = 64;
constexpr Exact infinity = std::numeric_limits<Exact>::infinity();

int width_of(DType type) { return 8 * static_cast<int>(size_of(type)); }

/// IEEE 754 from its definition.
struct Format {
  int fraction_bits;
  int exponent_bits;

  explicit Format(DType type)
      : fraction_bits(type == DType::float16 ? 10 : (type == DType::bfloat16 ? 7 : (type == DType::float32 ? 23 : 52))),
        exponent_bits(width_of(type) - 1 - fraction_bits) {}

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }

  Exact decode(std::uint64_t bits) const {
    const std::uint64_t one = std::uint64_t{1} << fraction_bits;
    const auto exponent = static_cast<int>(bits / one % (1U << exponent_bits));
    const Exact sign = (bits / one >> exponent_bits) % 2 == 0 ? 1 : -1;
    if (exponent == 2 * bias() + 1) return bits % one == 0 ? sign * infinity : std::numeric_limits<Exact>::quiet_NaN();
    return sign * std::ldexp(static_cast<Exact>(bits % one + (exponent > 0 ? one : 0)),
                             std::max(exponent, 1) - bias() - fraction_bits);
  }

  Exact round(Exact x) const {
    if (!std::isfinite(x) || x == 0) return x;
    const int last_place = std::max(std::ilogb(x), 1 - bias()) - fraction_bits;
    const Exact rounded = std::ldexp(std::rint(std::ldexp(x, -last_place)), last_place);
    return std::ilogb(rounded) > bias() ? std::copysign(infinity, x) : rounded;
  }
};

Exact decode(DType type, std::uint64_t bits) {
  if (is_floating(type)) return Format(type).decode(bits);
  const int unused = 64 - width_of(type);
  if (type == DType::boolean || is_unsigned(type)) return static_cast<Exact>(bits << unused >> unused);
  return static_cast<Exact>(static_cast<std::int64_t>(bits << unused) >> unused);
}

Exact plain_cast(DType to, DType from, Exact x) {
  if (to == DType::boolean) return x != 0 ? 1 : 0;
  if (is_floating(to)) return Format(to).round(x);
  if (!is_floating(from)) return decode(to, x < 0 ? 0 - static_cast<std::uint64_t>(-x) : static_cast<std::uint64_t>(x));
  const Exact end = std::ldexp(Exact{1}, width_of(to) - (is_unsigned(to) ? 0 : 1));
  const Exact whole = std::isnan(x) ? 0 : std::clamp(std::trunc(x), is_unsigned(to) ? 0 : -end, end - 1);
  return whole == 0 ? 0 : whole;  // integers have no -0
}

/// At the lane count that a fused loop would take.
template <class To, class From>
void convert_all(void* to, const void* from, std::size_t count) {
  constexpr std::size_t n = simd::vector_bytes / simd::conversion_bytes<To, From>;
  for (std::size_t at = 0; at < count; at += n) {
    const auto lanes = simd::load_elements<From, n>(static_cast<const From*>(from) + at);
    simd::store_elements(static_cast<To*>(to) + at, simd::convert<To, From>(lanes));
  }
}

template <std::size_t... Pair>
constexpr auto converters(std::index_sequence<Pair...> /*pairs*/) {
  return std::array{convert_all<weft::TypeOf<DType{Pair / type_count}>, weft::TypeOf<DType{Pair % type_count}>>...};
}

Patterns convert(DType to, DType from, Patterns patterns) {
  static constexpr auto table = converters(std::make_index_sequence<type_count * type_count>{});
  std::vector<std::byte> source((patterns.size() + most_lanes) * size_of(from));
  std::vector<std::byte> result((patterns.size() + most_lanes) * size_of(to));
  for (std::size_t at = 0; at < patterns.size(); ++at) {
    std::memcpy(&source[at * size_of(from)], &patterns[at], size_of(from));
    patterns[at] = 0;
  }
  table[static_cast<std::size_t>(to) * type_count + static_cast<std::size_t>(from)](result.data(), source.data(),
                                                                                    patterns.size());
  for (std::size_t at = 0; at < patterns.size(); ++at)
    std::memcpy(&patterns[at], &result[at * size_of(to)], size_of(to));
  return patterns;
}

void check_conversion(DType to, DType from, const Patterns& patterns) {
  const Patterns results = convert(to, from, patterns);
  int wrong = 0;
  std::ostringstream first;
  for (std::size_t at = 0; at < patterns.size(); ++at) {
    const Exact x = decode(from, patterns[at]);
    const Exact expected = plain_cast(to, from, x);
    const Exact actual = decode(to, results[at]);
    const bool same = actual == expected && std::signbit(actual) == std::signbit(expected);
    if (same || (std::isnan(actual) && std::isnan(expected)) || wrong++ > 0) continue;
    first << std::hexfloat << x << " gave " << actual << " in place of " << expected;
  }
  CHECK_MESSAGE(wrong == 0, to_string(from), " to ", to_string(to), ": ", first.str());
}

/// Powers of two, the ties of each floating type above them, and the neighbours of all those, in both signs.
Patterns edge_patterns(DType type) {
  if (type == DType::boolean) return {0, 1, 1, 0, 1};
  const int width = width_of(type);
  Patterns patterns;
  const auto add_around = [&](std::uint64_t bits) {
    for (const std::uint64_t near : {bits - 1, bits, bits + 1}) {
      patterns.push_back(near);
      patterns.push_back(is_floating(type) ? near ^ (std::uint64_t{1} << (width - 1)) : 0 - near);
    }
  };
  const auto add_with_ties = [&](std::uint64_t power, int bits_below) {
    add_around(power);
    for (const int precision : {1, 8, 11, 24, 53}) {
      if (precision > bits_below) continue;
      const std::uint64_t tie = std::uint64_t{1} << (bits_below - precision);
      for (const std::uint64_t fraction : {tie, 3 * tie, (std::uint64_t{1} << bits_below) - tie}) {
        add_around(power + fraction);
      }
    }
  };
  if (is_floating(type)) {
    const Format format(type);
    for (const int power : {-1023, -150, -149, -134, -133, -127, -126, -26, -25, -24, -15, -14, -1, 0,   1,   6,   7,
                            8,     14,   15,   16,   23,   24,   30,   31,  32,  52,  62,  63,  64, 127, 128, 1024}) {
      const auto exponent = static_cast<std::uint64_t>(std::clamp(power + format.bias(), 0, 2 * format.bias() + 1));
      add_with_ties(exponent << format.fraction_bits, format.fraction_bits);
    }
  } else {
    for (int power = 0; power < width; ++power) add_with_ties(std::uint64_t{1} << power, power);
  }
  support::Random random(0);
  for (int count = 0; count < 200 * support::effort(); ++count) patterns.push_back(random.bits());
  return patterns;
}

}  // namespace

TEST_CASE("the reference gives known values") {
  CHECK(decode(DType::float16, 0x7bff) == 65504);
  CHECK(decode(DType::float16, 0x8001) == -0x1p-24L);
  CHECK(decode(DType::bfloat16, 0x4049) == 3.140625L);
  CHECK(plain_cast(DType::float16, DType::float32, 2049) == 2048);
  CHECK(plain_cast(DType::float16, DType::float32, 65520) == infinity);
  CHECK(plain_cast(DType::float32, DType::float64, 0.1) == 0.1F);
  CHECK(plain_cast(DType::int8, DType::int32, 200) == -56);
  CHECK(plain_cast(DType::int8, DType::float32, 200) == 127);
  CHECK(plain_cast(DType::uint8, DType::float32, -3.5) == 0);
}

TEST_CASE("every pair of types converts edge values, rounding once") {
  for (std::uint8_t from = 0; from < type_count; ++from) {
    const Patterns patterns = edge_patterns(DType{from});
    for (std::uint8_t to = 0; to < type_count; ++to) check_conversion(DType{to}, DType{from}, patterns);
  }
}

TEST_CASE("every 16-bit float widens exactly, and every tie between two of them rounds to even") {
  Patterns all(65536);
  for (std::size_t bits = 0; bits < all.size(); ++bits) all[bits] = bits;
  for (const DType type : {DType::float16, DType::bfloat16}) {
    check_conversion(DType::float32, type, all);
    const std::uint64_t tie = std::uint64_t{1} << (22 - Format(type).fraction_bits);
    Patterns floats;
    for (const std::uint64_t bits : convert(DType::float32, type, all)) {
      floats.insert(floats.end(), {bits + tie, bits + tie + (bits / tie / 4 % 2 == 0 ? 1 : ~std::uint64_t{0})});
    }
    check_conversion(type, DType::float32, floats);
  }
}

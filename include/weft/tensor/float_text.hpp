#pragma once

#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "weft/core/dims.hpp"
#include "weft/core/dtype.hpp"

// Floating-point numbers as NumPy writes them. Each is held as a double, beside the type that it came from.

namespace weft::detail::inline WEFT_ISA {

inline constexpr int printed_precision = 8;

inline double rounded_to(DType type, double x) {
  if (type == DType::float16) return float16(static_cast<float>(x));
  if (type == DType::bfloat16) return bfloat16(static_cast<float>(x));
  return type == DType::float32 ? static_cast<float>(x) : x;
}

/// The parts of a finite number's text: `-1.25e+07` has "-1", "25" and 7.
struct Decimal {
  std::string whole;
  std::string fraction;
  int exponent = 0;

  int places() const { return static_cast<int>(fraction.size()); }
};

/// What std::to_chars writes, without the fraction's trailing zeros.
template <class Float, class... Format>
Decimal decimal_of(Float x, Format... format) {
  char buffer[64] = {};
  const std::string_view text(buffer, std::to_chars(buffer, buffer + sizeof buffer - 1, x, format...).ptr);
  const std::string_view mantissa = text.substr(0, text.find('e'));
  Decimal result{std::string(mantissa.substr(0, mantissa.find('.'))), {}};
  if (result.whole != mantissa) result.fraction = mantissa.substr(result.whole.size() + 1);
  result.fraction.erase(result.fraction.find_last_not_of('0') + 1);
  if (mantissa != text) result.exponent = std::atoi(buffer + mantissa.size() + 1);
  return result;
}

/// The double whose shortest digits are the fewest that identify `x` within `type`.
inline double with_fewest_digits(DType type, double x) {
  if (type == DType::float64) return x;
  // With no decimal point, the locale does not matter.
  const auto value_of = [x](const Decimal& digits, int last_digit_step) {
    const long long integer = std::llabs(std::stoll(digits.whole + digits.fraction)) + last_digit_step;
    const std::string text = std::to_string(integer) + "e" + std::to_string(digits.exponent - digits.places());
    return std::copysign(std::strtod(text.c_str(), nullptr), x);
  };
  if (type == DType::float32) return value_of(decimal_of(static_cast<float>(x), std::chars_format::scientific), 0);
  for (int places = 0;; ++places) {
    Decimal nearest = decimal_of(x, std::chars_format::scientific, places);
    nearest.fraction.resize(static_cast<std::size_t>(places), '0');
    // More numbers round to a power of two from above than from below, so the next one up may do instead.
    for (const int step : {0, 1}) {
      if (const double candidate = value_of(nearest, step); rounded_to(type, candidate) == x) return candidate;
    }
  }
}

/// The fewest digits that identify `x`, or `x` rounded if they would take more than `most_places`.
inline Decimal shortest_decimal(DType type, double x, std::chars_format format, int most_places) {
  const Decimal shortest = decimal_of(with_fewest_digits(type, x), format);
  return shortest.places() <= most_places ? shortest : decimal_of(x, format, most_places);
}

inline std::string padded_left(const std::string& text, Index width, char fill = ' ') {
  return std::string(static_cast<std::size_t>(greater(width - std::ssize(text), 0)), fill) + text;
}

inline std::string exponent_text(int exponent, Index digits) {
  return (exponent < 0 ? "e-" : "e+") + padded_left(std::to_string(std::abs(exponent)), digits, '0');
}

inline std::string non_finite_text(double x) { return std::isnan(x) ? "nan" : x < 0 ? "-inf" : "inf"; }

/// From here on a type's digits no longer reach the decimal point. The bound for double depends on the context.
inline double scientific_from(DType type, double for_double) {
  return type == DType::float64 ? for_double : type == DType::float32 ? 1e6 : 1e3;
}

/// A number by itself, with all its digits.
inline std::string scalar_float_text(DType type, double x) {
  if (!std::isfinite(x)) return non_finite_text(x);
  const bool scientific = x != 0 && (std::abs(x) < 1e-4 || std::abs(x) >= scientific_from(type, 1e16));
  const Decimal digits =
      decimal_of(with_fewest_digits(type, x), scientific ? std::chars_format::scientific : std::chars_format::fixed);
  if (!scientific) return digits.whole + "." + (digits.fraction.empty() ? "0" : digits.fraction);
  return digits.whole + (digits.fraction.empty() ? "" : ".") + digits.fraction + exponent_text(digits.exponent, 2);
}

inline bool needs_scientific(DType type, const std::vector<double>& values) {
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  for (const double x : values) {
    if (x == 0 || !std::isfinite(x)) continue;
    least = std::fmin(least, std::abs(x));
    most = std::fmax(most, std::abs(x));
  }
  return most >= scientific_from(type, 1e8) || least < rounded_to(type, 1e-4) || rounded_to(type, most / least) > 1000;
}

/// The numbers of one array in one notation. Their decimal points line up once they are aligned on the right.
inline std::vector<std::string> float_texts(DType type, const std::vector<double>& values) {
  const bool scientific = needs_scientific(type, values);
  const auto format = scientific ? std::chars_format::scientific : std::chars_format::fixed;
  std::vector<Decimal> decimals;
  int places = 0;
  Index exponent_digits = 2;
  for (const double x : values) {
    decimals.push_back(std::isfinite(x) ? shortest_decimal(type, x, format, printed_precision) : Decimal{});
    if (decimals.back().places() > places) places = decimals.back().places();
    if (std::abs(decimals.back().exponent) >= 100) exponent_digits = 3;
  }

  std::vector<std::string> texts;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) {
      texts.push_back(non_finite_text(values[i]));
      continue;
    }
    // Scientific notation fills the common width with true digits, and positional notation with spaces.
    Decimal digits = scientific && decimals[i].places() < places ? decimal_of(values[i], format, places) : decimals[i];
    digits.fraction.resize(static_cast<std::size_t>(places), scientific ? '0' : ' ');
    texts.push_back(digits.whole + "." + digits.fraction);
    if (scientific) texts.back() += exponent_text(digits.exponent, exponent_digits);
  }
  return texts;
}

}  // namespace weft::detail::inline WEFT_ISA

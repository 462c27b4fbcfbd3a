#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "weft/graph/attributes.hpp"
#include "weft/graph/json/document.hpp"
#include "weft/io/text.hpp"

// Numbers, text and attributes as JSON, bit for bit.

namespace weft::detail::graph_json {

inline constexpr std::uint64_t plain_nan = 0x7FF8'0000'0000'0000;
inline constexpr std::string_view nan_prefix = "nan:";

inline std::string hex_digits(std::uint64_t bits) {
  const std::uint64_t big_endian = __builtin_bswap64(bits);
  return to_hex({reinterpret_cast<const char*>(&big_endian), sizeof big_endian});
}

/// False unless all of `digits` is one number.
template <class Number>
bool parse_hex(std::string_view digits, Number& number) {
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, 16);
  return error == std::errc{} && end == digits.data() + digits.size();
}

inline Json encoded(bool flag) { return flag; }
inline Json encoded(Index number) { return number; }
inline Json encoded(const std::string& text) { return is_utf8(text) ? Json(text) : Json{{"hex", to_hex(text)}}; }

inline Json encoded(double number) {
  if (std::isfinite(number)) return number;
  if (std::isinf(number)) return number > 0 ? "inf" : "-inf";
  const auto bits = std::bit_cast<std::uint64_t>(number);
  return bits == plain_nan ? "nan" : std::string(nan_prefix) + hex_digits(bits);
}

template <class Number>
Json encoded(const std::vector<Number>& numbers) {
  Json list = Json::array();
  for (const Number number : numbers) list.push_back(encoded(number));
  return list;
}

inline Json encoded(const Attributes& attributes) {
  Json object = Json::object();
  for (const auto& [name, attribute] : attributes) {
    object[name] = std::visit([](const auto& value) { return encoded(value); }, attribute.value);
  }
  return object;
}

/// A value of the file, with the words that an error about it starts with.
class Field {
 public:
  Field(const Json& json, std::string_view where, std::string_view name = {})
      : json_(json), where_(where), name_(name) {}

  const Json& json() const { return json_; }

  [[noreturn]] void refuse(std::string_view wanted) const {
    const std::string found = json_.is_structured() ? std::string("an ") + json_.type_name() : excerpt(json_.dump());
    const std::string subject = name_.empty() ? "it" : "field \"" + excerpt(name_) + "\"";
    fail(where_, subject, " must be ", wanted, ", not ", found);
  }

  const Json::object_t& members() const {
    if (!json_.is_object()) refuse("an object");
    return json_.get_ref<const Json::object_t&>();
  }
  bool has(std::string_view name) const { return members().contains(std::string(name)); }

  Field operator[](std::string_view name) const {
    const auto found = members().find(std::string(name));
    if (found == members().end()) fail(where_, "field \"", name, "\" is missing", inside());
    return {found->second, where_, found->first};
  }

  [[noreturn]] void refuse_member(std::string_view name) const {
    fail(where_, "unknown field \"", excerpt(name), "\"", inside());
  }

  void allow_only(std::initializer_list<std::string_view> known) const {
    for (const auto& [name, value] : members()) {
      if (std::find(known.begin(), known.end(), name) == known.end()) refuse_member(name);
    }
  }

  template <class Visitor>
  void for_each(Visitor visitor) const {
    if (!json_.is_array()) refuse("a list");
    for (const Json& item : json_) visitor(Field(item, where_, name_));
  }

  bool flag() const {
    if (!json_.is_boolean()) refuse("true or false");
    return json_.get<bool>();
  }

  Index integer() const {
    if (json_.is_number_float()) {
      const auto number = json_.get<double>();
      if (std::abs(number) < 0x1p53 && number == std::trunc(number)) return static_cast<Index>(number);
    } else if (json_.is_number_unsigned() ? std::in_range<Index>(json_.get<std::uint64_t>()) : json_.is_number()) {
      return json_.get<Index>();
    }
    refuse("an integer of 64 bits");
  }

  double real() const {
    if (json_.is_number()) return json_.get<double>();
    const std::string word = json_.is_string() ? text() : "";
    if (word == "inf") return std::numeric_limits<double>::infinity();
    if (word == "-inf") return -std::numeric_limits<double>::infinity();
    std::uint64_t bits = plain_nan;
    const bool parsed =
        word == "nan" || (word.starts_with(nan_prefix) && parse_hex(word.substr(nan_prefix.size()), bits));
    if (!parsed || !std::isnan(std::bit_cast<double>(bits))) refuse(R"(a number, "inf", "-inf" or "nan")");
    return std::bit_cast<double>(bits);
  }

  std::string text() const {
    if (json_.is_string()) return json_.get<std::string>();
    if (!json_.is_object() || !has("hex") || !(*this)["hex"].json().is_string()) refuse("text");
    allow_only({"hex"});
    const auto digits = (*this)["hex"].json().get<std::string>();
    std::string bytes;
    for (std::size_t at = 0; at < digits.size(); at += 2) {
      unsigned char byte = 0;
      if (at + 1 == digits.size() || !parse_hex(digits.substr(at, 2), byte)) (*this)["hex"].refuse("pairs of digits");
      bytes += static_cast<char>(byte);
    }
    return bytes;
  }

  Integers integers() const {
    Integers numbers;
    for_each([&](const Field& item) { numbers.push_back(item.integer()); });
    return numbers;
  }

  /// Of the same kind as `like`, which JSON alone does not tell for 1 or for an empty list.
  Attribute attribute(const Attribute& like) const {
    if (std::holds_alternative<bool>(like.value)) return flag();
    if (std::holds_alternative<Index>(like.value)) return integer();
    if (std::holds_alternative<double>(like.value)) return real();
    if (std::holds_alternative<std::string>(like.value)) return text();
    if (std::holds_alternative<Integers>(like.value)) return integers();
    Reals numbers;
    for_each([&](const Field& item) { numbers.push_back(item.real()); });
    return numbers;
  }

 private:
  std::string inside() const { return name_.empty() ? "" : " in \"" + excerpt(name_) + "\""; }

  const Json& json_;
  std::string_view where_, name_;
};

}  // namespace weft::detail::graph_json

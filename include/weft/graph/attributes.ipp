#pragma once

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdint>
#include <iterator>

#include "weft/graph/attributes.hpp"

namespace weft {
namespace detail::attribute_values {

inline bool same(double a, double b) { return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b); }

inline std::string print(bool flag) { return flag ? "true" : "false"; }
inline std::string print(Index number) { return std::to_string(number); }
inline std::string print(const std::string& text) { return text; }
inline std::string print(double number) {
  char digits[32];
  return {digits, std::to_chars(digits, std::end(digits), number).ptr};
}
template <class T>
std::string print(const std::vector<T>& numbers) {
  std::string text = "[";
  for (const T number : numbers) text.append(text.size() > 1 ? ", " : "").append(print(number));
  return text + "]";
}

template <class T>
const T& read(const Attributes& attributes, std::string_view name) {
  const Attribute* attribute = attributes.find(name);
  if (attribute == nullptr) fail("Graph", "attribute '", name, "' is missing");
  const T* value = std::get_if<T>(&attribute->value);
  if (value == nullptr) fail("Graph", "attribute '", name, "' must be ", kind_of(T{}), ", not ", *attribute);
  return *value;
}

}  // namespace detail::attribute_values

bool Attribute::operator==(const Attribute& other) const {
  using detail::attribute_values::same;
  if (value.index() != other.value.index()) return false;
  if (const auto* number = std::get_if<double>(&value)) return same(*number, std::get<double>(other.value));
  if (const auto* numbers = std::get_if<Reals>(&value)) {
    const auto& others = std::get<Reals>(other.value);
    return std::equal(numbers->begin(), numbers->end(), others.begin(), others.end(), same);
  }
  return value == other.value;
}

std::string to_string(const Attribute& attribute) {
  return std::visit([](const auto& value) { return detail::attribute_values::print(value); }, attribute.value);
}

std::string_view kind_of(const Attribute& attribute) {
  constexpr std::string_view kinds[] = {"true or false", "an integer",         "a real number",
                                        "text",          "a list of integers", "a list of real numbers"};
  return kinds[attribute.value.index()];
}

Attributes::Attributes(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) set(entry.first, entry.second);
}

void Attributes::set(std::string_view name, Attribute attribute) {
  const auto place =
      std::partition_point(entries_.begin(), entries_.end(), [&](const Entry& entry) { return entry.first < name; });
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(attribute);
  } else {
    entries_.emplace(place, name, std::move(attribute));
  }
}

void Attributes::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

const Attribute* Attributes::find(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.first == name) return &entry.second;
  }
  return nullptr;
}

bool Attributes::flag(std::string_view name) const { return detail::attribute_values::read<bool>(*this, name); }
Index Attributes::integer(std::string_view name) const { return detail::attribute_values::read<Index>(*this, name); }
double Attributes::real(std::string_view name) const { return detail::attribute_values::read<double>(*this, name); }
const std::string& Attributes::text(std::string_view name) const {
  return detail::attribute_values::read<std::string>(*this, name);
}
const Integers& Attributes::integers(std::string_view name) const {
  return detail::attribute_values::read<Integers>(*this, name);
}
const Reals& Attributes::reals(std::string_view name) const {
  return detail::attribute_values::read<Reals>(*this, name);
}

Dims Attributes::dims(std::string_view name) const {
  Dims result;
  for (const Index number : integers(name)) result.push_back(number);
  return result;
}

DType Attributes::type(std::string_view name) const { return dtype_named(text(name)); }

DType dtype_named(std::string_view name) {
  for (auto type = DType::boolean; type != DType::invalid; type = static_cast<DType>(static_cast<int>(type) + 1)) {
    if (to_string(type) == name) return type;
  }
  detail::fail("Graph", "'", name, "' is not an element type");
}

}  // namespace weft

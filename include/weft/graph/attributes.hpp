#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "weft/core/dims.hpp"
#include "weft/core/dtype.hpp"

namespace weft {

using Integers = std::vector<Index>;
using Reals = std::vector<double>;

/// One option of a node. Element types and choices such as a padding mode are text.
struct Attribute {
  std::variant<bool, Index, double, std::string, Integers, Reals> value;

  Attribute(bool flag) : value(flag) {}
  template <std::integral I>
  Attribute(I number) : value(static_cast<Index>(number)) {}
  Attribute(double number) : value(number) {}
  Attribute(const char* text) : value(std::string(text)) {}
  Attribute(std::string_view text) : value(std::string(text)) {}
  Attribute(std::string text) : value(std::move(text)) {}
  Attribute(DType type) : Attribute(to_string(type)) {}
  Attribute(Integers numbers) : value(std::move(numbers)) {}
  Attribute(const Dims& numbers) : value(Integers(numbers.begin(), numbers.end())) {}
  Attribute(Reals numbers) : value(std::move(numbers)) {}

  /// Bit for bit, so that NaN equals itself and the two zeros differ.
  bool operator==(const Attribute& other) const;
};

/// Such as `[1, 2]`. Numbers keep every digit.
std::string to_string(const Attribute& attribute);

/// For messages, such as "a list of integers".
std::string_view kind_of(const Attribute& attribute);

/// A node's options, sorted by name. Reading one that is missing, or of another kind, throws.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  void set(std::string_view name, Attribute attribute);
  void erase(std::string_view name);
  /// Null if it is missing.
  const Attribute* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  bool flag(std::string_view name) const;
  Index integer(std::string_view name) const;
  double real(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  const Integers& integers(std::string_view name) const;
  const Reals& reals(std::string_view name) const;
  /// Integers, one for each axis.
  Dims dims(std::string_view name) const;
  DType type(std::string_view name) const;

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  std::size_t size() const { return entries_.size(); }
  bool operator==(const Attributes&) const = default;

 private:
  std::vector<Entry> entries_;
};

/// The inverse of `to_string(DType)`.
DType dtype_named(std::string_view name);

}  // namespace weft

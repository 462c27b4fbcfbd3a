#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "weft/core/sign.hpp"
#include "weft/graph/attributes.hpp"
#include "weft/ops/spatial.hpp"

// Between an operator's struct and a node's attributes, by the struct's `fields`.

namespace weft {

enum class ConvAlgorithm : std::uint8_t;
enum class PadMode : std::uint8_t;
enum class ScatterReduction : std::uint8_t;

namespace detail::inline WEFT_ISA {

// The names of each choice, in the order of its values.
template <class Choice>
inline constexpr std::array<std::string_view, 0> choice_names = {};
template <>
inline constexpr std::array<std::string_view, 4> choice_names<AutoPad> = {"none", "valid", "same_upper", "same_lower"};
template <>
inline constexpr std::array<std::string_view, 2> choice_names<ConvAlgorithm> = {"automatic", "direct"};
template <>
inline constexpr std::array<std::string_view, 3> choice_names<PadMode> = {"constant", "reflect", "edge"};
template <>
inline constexpr std::array<std::string_view, 5> choice_names<ScatterReduction> = {"none", "add", "multiply", "max",
                                                                                   "min"};
template <>
inline constexpr std::array<std::string_view, 8> choice_names<Sign> = {
    "never", "negative", "zero", "non_positive", "positive", "non_zero", "non_negative", "any"};

template <class Choice>
concept NamedChoice = !choice_names<Choice>.empty();

/// Sets each field from the attribute of its name.
struct FieldReader {
  std::string_view where;
  const Attributes& attributes;
  std::size_t rank;  ///< among which axes count

  /// The caller reads these, to pick the struct.
  void fixed(std::string_view /*name*/, const auto& /*value*/) const {}

  const Integers& list(std::string_view name, std::size_t most) const {
    const Integers& numbers = attributes.integers(name);
    if (numbers.size() > most) fail(where, name, " has ", numbers.size(), " numbers, but can have at most ", most);
    return numbers;
  }

  void operator()(std::string_view name, bool& flag) const { flag = attributes.flag(name); }
  void operator()(std::string_view name, Index& number) const { number = attributes.integer(name); }
  void operator()(std::string_view name, Extent& number) const { number = attributes.integer(name); }
  void operator()(std::string_view name, double& number) const { number = attributes.real(name); }
  void operator()(std::string_view name, std::size_t& axis) const {
    axis = checked_axis(where, attributes.integer(name), rank);
  }
  void operator()(std::string_view name, AxisSet& axes) const {
    axes = checked_axes(where, name == "axis" ? Dims{attributes.integer(name)} : get<Dims>(name), rank);
  }
  void operator()(std::string_view name, Dims& numbers) const {
    for (const Index number : list(name, max_rank)) numbers.push_back(number);
  }
  void operator()(std::string_view name, PerAxis& numbers) const {
    for (const Index number : list(name, std::size(numbers.values))) numbers.push_back(number);
  }
  void operator()(std::string_view name, std::optional<double>& number) const {
    const Reals& given = attributes.reals(name);
    if (given.size() > 1) fail(where, name, " must be one number or none, not ", Attribute(given));
    if (!given.empty()) number = given[0];
  }
  template <class Factors>
    requires requires(Factors factors) { factors.given; }
  void operator()(std::string_view name, Factors& factors) const {
    const Reals& given = attributes.reals(name);
    if (given.size() > 2) fail(where, name, " must be at most two numbers, not ", Attribute(given));
    if (!given.empty()) factors = {given.front(), given.back()};
  }
  template <NamedChoice Choice>
  void operator()(std::string_view name, Choice& choice) const {
    std::string listed;
    for (std::size_t place = 0; place < choice_names<Choice>.size(); ++place) {
      choice = static_cast<Choice>(place);
      if (choice_names<Choice>[place] == attributes.text(name)) return;
      listed.append(place > 0 ? ", " : "").append(choice_names<Choice>[place]);
    }
    fail(where, name, " must be one of ", listed, ", not '", attributes.text(name), "'");
  }

  template <class T>
  T get(std::string_view name) const {
    T value{};
    (*this)(name, value);
    return value;
  }
};

/// Collects the fields as attributes.
struct FieldWriter {
  Attributes attributes;

  template <class T>
  void operator()(std::string_view name, const T& value) {
    if constexpr (NamedChoice<T>) {
      attributes.set(name, choice_names<T>[static_cast<std::size_t>(value)]);
    } else if constexpr (std::is_same_v<T, AxisSet>) {
      Integers axes;
      for (std::size_t axis = 0; axis < max_rank; ++axis) {
        if (holds(value, axis)) axes.push_back(static_cast<Index>(axis));
      }
      attributes.set(name, name == "axis" ? Attribute(axes.empty() ? 0 : axes[0]) : Attribute(axes));
    } else if constexpr (std::is_same_v<T, Extent>) {
      attributes.set(name, value.value);
    } else if constexpr (std::is_same_v<T, PerAxis>) {
      attributes.set(name, Integers(value.values, value.values + value.count));
    } else if constexpr (std::is_same_v<T, std::optional<double>>) {
      attributes.set(name, value ? Reals{*value} : Reals{});
    } else if constexpr (requires { value.given; }) {
      attributes.set(name, value.given ? Reals{value.values[0], value.values[1]} : Reals{});
    } else if constexpr (requires { value.begin(); }) {
      attributes.set(name, Integers(value.begin(), value.end()));
    } else {
      attributes.set(name, value);
    }
  }
  void fixed(std::string_view name, const auto& value) { (*this)(name, value); }
};

template <class Op>
concept HasFields = requires(Op& op, FieldWriter& writer) {
  op.fields(writer);
};

template <class Op>
Op operator_from(const Attributes& attributes, std::size_t rank = 0) {
  Op op{};
  if constexpr (HasFields<Op>) {
    const FieldReader reader{Op::name, attributes, rank};
    op.fields(reader);
  }
  return op;
}

template <class Op>
Attributes attributes_of([[maybe_unused]] Op op) {
  FieldWriter writer;
  if constexpr (HasFields<Op>) op.fields(writer);
  return std::move(writer.attributes);
}

template <class Op>
Attributes defaults_of() {
  return attributes_of(Op{});
}

template <class T>
T field_of(std::string_view where, const Attributes& attributes, std::string_view name, std::size_t rank = 0) {
  return FieldReader{where, attributes, rank}.get<T>(name);
}

/// Calls `visit(op)` with the struct of a spatial operator, in the format that the attributes say.
template <template <Format> class Op, class Visit>
auto visit_format(const Attributes& attributes, const Visit& visit) {
  if (attributes.flag("channels_last")) return visit(operator_from<Op<channels_last>>(attributes));
  return visit(operator_from<Op<channels_first>>(attributes));
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

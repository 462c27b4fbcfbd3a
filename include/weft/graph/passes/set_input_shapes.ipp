#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <unordered_map>
#include <vector>

#include "weft/graph/passes.hpp"
#include "weft/graph/passes/walk.hpp"

namespace weft {
namespace detail::input_shapes {

inline constexpr std::string_view pass = "set_input_shapes";

/// None for an empty text.
inline std::vector<std::string_view> pieces(std::string_view text, char separator) {
  std::vector<std::string_view> found;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    found.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return found;
}

inline std::optional<Index> number_in(std::string_view text) {
  Index number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

inline Dims parse_shape(std::string_view entry, std::string_view text) {
  Dims shape;
  for (const std::string_view piece : pieces(text, 'x')) {
    const std::optional<Index> extent = number_in(piece);
    if (!extent) fail(pass, "'", entry, "' is not of the form name:1x3x8x8");
    if (*extent < 1) fail(pass, "'", entry, "' has an extent below 1");
    if (shape.size() == max_rank) fail(pass, "'", entry, "' has more than ", max_rank, " axes");
    shape.push_back(*extent);
  }
  return shape;
}

/// An input that is itself called "arg1" goes before the one at that position.
inline const Port& input_named(const Graph& graph, std::string_view name) {
  for (const Port& input : graph.inputs()) {
    if (input.name == name) return input;
  }
  const Index position = name.starts_with("arg") ? number_in(name.substr(3)).value_or(-1) : -1;
  if (position >= 0 && position < std::ssize(graph.inputs())) return graph.inputs()[static_cast<std::size_t>(position)];
  std::string names;
  for (const Port& input : graph.inputs()) names.append(names.empty() ? "'" : ", '").append(input.name).append("'");
  fail(pass, "there is no input '", name, "'; the graph has ", names.empty() ? "none" : names);
}

struct Fixed {
  const Port* input;
  Dims shape;
};

}  // namespace detail::input_shapes

bool passes::set_input_shapes(Graph& graph, std::string_view args) {
  using namespace detail::input_shapes;
  std::unordered_map<ValueId, Fixed> fixed;
  for (const std::string_view entry : pieces(args, ',')) {
    const std::size_t colon = entry.rfind(':');  // a name may hold colons, as in "input:0"
    if (colon == std::string_view::npos) detail::fail(pass, "'", entry, "' is not of the form name:1x3x8x8");
    const Dims shape = parse_shape(entry, entry.substr(colon + 1));
    const Port& input = input_named(graph, entry.substr(0, colon));
    ValueType known = graph.type_of(input);
    if (const auto earlier = fixed.find(input.value); earlier != fixed.end()) known.shape = earlier->second.shape;
    if (!detail::may_equal(known.shape, shape)) {
      detail::fail(pass, "input '", input.name, "' is ", known, ", which cannot have shape ", shape);
    }
    if (known.shape != shape) fixed[input.value] = {&input, shape};
  }
  if (fixed.empty()) return false;

  detail::graph_passes::rebuild(pass, graph, [&](Rebuilder& rebuilder, ValueId id) {
    const auto found = fixed.find(id);
    if (found == fixed.end()) return rebuilder.copy(id);
    const auto& [input, shape] = found->second;
    return rebuilder.graph.add_input(input->name, {graph.type_of(id).type, shape}, input->is_unsigned);
  });
  return true;
}

}  // namespace weft

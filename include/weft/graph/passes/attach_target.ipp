#pragma once

#include <string>
#include <utility>

#include "weft/graph/passes.hpp"

namespace weft {
namespace detail::target_text {

template <class Set>
std::string joined(Set set, std::span<const std::string_view> names) {
  std::string list;
  for_each_name(set, names, [&](std::string_view name) { list.append(list.empty() ? "" : ",").append(name); });
  return list;
}

}  // namespace detail::target_text

bool passes::attach_target(Graph& graph, const Target& target) {
  using detail::target_text::joined;
  detail::checked_target(target);
  const Attributes stored = {{"version", to_string(target.version)},
                             {"level", to_string(target.level)},
                             {"profiles", joined(target.profiles, detail::profile_names)},
                             {"extensions", joined(target.extensions, detail::extension_names)}};
  return std::exchange(graph.target, stored) != stored;
}

std::optional<Target> passes::target_of(const Graph& graph) {
  const Attributes& stored = graph.target;
  if (stored.size() == 0) return std::nullopt;
  return parse_target(stored.text("version"), stored.text("level"), stored.text("profiles"), stored.text("extensions"));
}

}  // namespace weft

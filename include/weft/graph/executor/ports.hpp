#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "weft/core/scratch.hpp"
#include "weft/graph/executor/listing.hpp"
#include "weft/graph/graph.hpp"

namespace weft::detail::execution {

/// A graph's inputs or its outputs, by name.
class Ports {
 public:
  Ports(const Graph& graph, const std::vector<Port>& ports, const char* kind)
      : graph_(graph), ports_(ports), kind_(kind) {
    for (const Port& port : ports) places_.emplace(port.name, places_.size());
  }

  /// Such as `'ids' int64[?, ?], 'mask' int64[?, ?]`.
  std::string listed() const {
    return brief_list(ports_.size(), [&](std::size_t place) {
      return "'" + ports_[place].name + "' " + to_string(graph_.type_of(ports_[place]));
    });
  }

  /// The arrays in the order of the ports. One that is not given is null.
  template <class Named>
  WEFT_INLINE std::span<const Array*> in_order(Scratch& scratch, std::span<const Named> given) const {
    void* memory = scratch.take<void*>(std::ssize(ports_));
    const std::span<const Array*> arrays(static_cast<const Array**>(memory), ports_.size());
    std::size_t place = 0;
    if (given.size() == arrays.size()) {
      for (; place < given.size() && is_named(place, given[place].name); ++place) arrays[place] = &given[place].array;
    }
    if (place < std::max(given.size(), arrays.size())) sort_by_name(arrays, given);
    return arrays;
  }

 private:
  /// Names are short, and a call of memcmp would take longer than this.
  WEFT_INLINE bool is_named(std::size_t place, std::string_view name) const {
    const std::string& own = ports_[place].name;
    if (own.size() != name.size()) return false;
    std::size_t at = 0;
    while (at < name.size() && own[at] == name[at]) ++at;
    return at == name.size();
  }

  template <class Named>
  WEFT_NOINLINE void sort_by_name(std::span<const Array*> arrays, std::span<const Named> given) const {
    std::uninitialized_fill(arrays.begin(), arrays.end(), nullptr);
    for (const Named& named : given) {
      const std::string_view name = named.name;
      const Array*& array = arrays[place_of(name)];
      if (array != nullptr) fail("Executor", kind_, " '", name, "' is given twice");
      array = &named.array;
    }
  }

  std::size_t place_of(std::string_view name) const {
    const auto found = places_.find(name);
    if (found == places_.end()) fail("Executor", "there is no ", kind_, " '", name, "'; the model has ", listed());
    return found->second;
  }

  const Graph& graph_;
  const std::vector<Port>& ports_;
  const char* kind_;
  std::unordered_map<std::string_view, std::size_t> places_;
};

}  // namespace weft::detail::execution

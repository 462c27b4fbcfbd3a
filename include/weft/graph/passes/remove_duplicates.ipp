#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "weft/graph/operation.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/passes/walk.hpp"

namespace weft {
namespace detail::duplicates {

struct Hash {
  std::size_t value = 0;

  void add(std::size_t number) {
    value = static_cast<std::size_t>((value ^ (value >> 29U) ^ number) * 0x9e3779b97f4a7c15U + 1);
  }
  void add_bytes(const void* first, std::size_t count) {
    add(std::hash<std::string_view>{}({static_cast<const char*>(first), count}));
  }
  template <class Part>
  void add_part(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      add_bytes(&part, sizeof(part));
    } else {
      add_bytes(part.data(), part.size() * sizeof(part[0]));
    }
  }
};

inline Hash hash_of(const ValueType& type) {
  Hash hash{static_cast<std::size_t>(type.type)};
  for (const Index extent : type.shape) hash.add(static_cast<std::size_t>(extent));
  return hash;
}

/// Finds the first node that equals each.
class Finder {
 public:
  explicit Finder(const Graph& graph) : graph_(graph), firsts_(graph.size(), no_value) {}

  ValueId first(ValueId id) const { return firsts_[id]; }

  void visit(ValueId id) {
    const GraphNode& node = graph_[id];
    if (node.op == "input" || has_side_effects_when_run(node)) {
      firsts_[id] = id;
    } else {
      firsts_[id] = node.op == "const" ? first_constant(id) : first_operation(id);
    }
  }

 private:
  using Table = std::unordered_multimap<std::size_t, ValueId>;

  /// The entry that is `equal`, or else `id`, which becomes one.
  template <class Equal>
  ValueId find_or_add(Table& table, Hash hash, ValueId id, const Equal& equal) const {
    for (auto [entry, end] = table.equal_range(hash.value); entry != end; ++entry) {
      const GraphNode& other = graph_[entry->second];
      if (other.result == graph_.type_of(id) && equal(other)) return entry->second;
    }
    table.emplace(hash.value, id);
    return id;
  }

  ValueId first_operation(ValueId id) {
    const GraphNode& node = graph_[id];
    Hash hash = hash_of(node.result);
    hash.add_part(node.op);
    for (const ValueId input : node.inputs) hash.add(firsts_[input]);
    for (const auto& entry : node.attributes)
      std::visit([&](const auto& part) { hash.add_part(part); }, entry.second.value);
    return find_or_add(operations_, hash, id, [&](const GraphNode& other) {
      return other.op == node.op && other.late == node.late && other.attributes == node.attributes &&
             std::equal(node.inputs.begin(), node.inputs.end(), other.inputs.begin(), other.inputs.end(),
                        [&](ValueId a, ValueId b) { return firsts_[a] == firsts_[b]; });
    });
  }

  /// Weights are read in full only if others, at another address, have the same type, shape and beginning.
  ValueId first_constant(ValueId id) {
    constexpr std::size_t sampled_bytes = 256;
    const std::span<const std::byte> bytes = graph_[id].value.bytes();
    Hash address = hash_of(graph_.type_of(id));
    Hash sample = address;
    address.add(std::hash<const std::byte*>{}(bytes.data()));
    const auto is_there = [&](const GraphNode& other) { return other.value.bytes().data() == bytes.data(); };
    if (const ValueId same = find_or_add(addresses_, address, id, is_there); same != id) return firsts_[same];

    sample.add_part(bytes.first(std::min(bytes.size(), sampled_bytes)));
    const auto [entry, is_new] = unread_.try_emplace(sample.value, id);
    if (is_new) return id;
    if (entry->second != no_value) first_with_contents(std::exchange(entry->second, no_value));
    return first_with_contents(id);
  }

  ValueId first_with_contents(ValueId id) {
    const std::span<const std::byte> bytes = graph_[id].value.bytes();
    Hash hash = hash_of(graph_.type_of(id));
    hash.add_part(bytes);
    return find_or_add(contents_, hash, id, [&](const GraphNode& other) {
      return bytes.empty() || std::memcmp(bytes.data(), other.value.bytes().data(), bytes.size()) == 0;
    });
  }

  const Graph& graph_;
  std::vector<ValueId> firsts_;
  Table operations_, addresses_, contents_;
  /// By the hash of its beginning, the one constant that is not yet among `contents_`.
  std::unordered_map<std::size_t, ValueId> unread_;
};

}  // namespace detail::duplicates

bool passes::remove_duplicates(Graph& graph) {
  using namespace detail::graph_passes;
  detail::duplicates::Finder finder(graph);
  bool found = false;
  for_each_needed("remove_duplicates", graph, [&](ValueId id) {
    finder.visit(id);
    found = found || finder.first(id) != id;
  });
  if (!found) return false;
  rebuild("remove_duplicates", graph, [&](Rebuilder& rebuilder, ValueId id) {
    return finder.first(id) == id ? rebuilder.copy(id) : rebuilder[finder.first(id)];
  });
  return true;
}

}  // namespace weft

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "weft/graph/operation.hpp"
#include "weft/graph/passes/walk.hpp"
#include "weft/rewrite/rules/permutations.hpp"

// Which elementwise nodes to compute with their axes in another order.
//
// Connected elementwise nodes of one rank form a region. It is lifted if its only users are permutations of one order,
// and all that it reads is the inverse permutation or can take any order. Every permutation on its border then goes,
// which joins it to the regions beyond, and the whole may be lifted in turn. A border is crossed once, and a smaller
// region is always merged into a larger one, so nested pairs of permutations cost no more than a row of them.

namespace weft::detail::graph_passes {

class TransposeRegions {
 public:
  /// No permutation in the graph may read another.
  explicit TransposeRegions(const Graph& graph)
      : graph_(graph), is_member_(graph.size()), is_pliable_(graph.size()), leaders_(graph.size()) {
    std::iota(leaders_.begin(), leaders_.end(), 0);
    for_each_needed("reduce_transposes", graph, [&](ValueId id) { classify(id); });
    for (ValueId id = 0; id < graph.size(); ++id) first_regions_.push_back(region_of(id));
    regions_.resize(graph.size());
    permutes_.resize(graph.size());
    for_each_needed("reduce_transposes", graph, [&](ValueId id) { note_borders(id); });
    for (const Port& output : graph.outputs()) note_other_user(output.value);

    for (ValueId id = 0; id < graph.size(); ++id) {
      for (std::size_t region = id; is_member_[id] && can_lift(region);) region = lift(region);
    }
    for (std::size_t region = regions_.size(); region-- > 0;) {
      Region& earlier = regions_[region];
      const Dims later = earlier.successor == 0 ? Dims{} : regions_[earlier.successor].order;
      if (later.size() > 0) earlier.order = earlier.order.size() == 0 ? later : composed_order(earlier.order, later);
    }
  }

  bool lifts_any() const { return regions_.size() > graph_.size(); }

  /// The permutation of a node's result that is to be computed in its place. Empty if it is in no lifted region.
  const Dims& order_for(ValueId id) const { return regions_[first_regions_[id]].order; }

 private:
  static constexpr std::size_t no_border = SIZE_MAX;

  /// Where a member of a region reads a permutation, or is read by it.
  struct Border {
    ValueId permute, member;
    bool is_exit;
    bool is_open = true;
  };

  struct Permute {
    std::size_t exit = no_border;
    std::vector<std::size_t> entries;
    std::size_t open_entries = 0;
    bool has_other_users = false;
  };

  struct Region {
    std::vector<std::size_t> borders;
    /// For each order, by its key, how many open borders it would remove.
    std::map<std::uint32_t, std::size_t> wishes;
    bool is_blocked = false;
    /// What it was lifted by, and in the end also all its successors.
    Dims order;
    /// The region that it became part of, if not 0.
    std::size_t successor = 0;
  };

  static bool is_vector(const Dims& shape) {
    return std::count(shape.begin(), shape.end(), 1) + 1 >= std::ssize(shape);
  }

  bool has_same_rank(ValueId a, ValueId b) const { return graph_.type_of(a).rank() == graph_.type_of(b).rank(); }
  bool is_inside(ValueId operand, ValueId user) const {
    return is_member_[user] && is_member_[operand] && has_same_rank(operand, user);
  }

  std::size_t region_of(std::size_t place) {
    while (leaders_[place] != place) place = leaders_[place] = leaders_[leaders_[place]];
    return place;
  }

  void classify(ValueId id) {
    const GraphNode& node = graph_[id];
    const Dims& shape = node.result.shape;
    is_member_[id] = shape.size() > 1 && node.late.empty() && has_role(node, Role::elementwise) &&
                     node.op != "unbound" && !has_side_effects_when_run(node);
    // A pliable value takes any order at no cost when the graph runs.
    const auto is_pliable = [&](ValueId input) -> bool { return is_pliable_[input]; };
    if (node.op == "const" || shape == Dims::filled(shape.size(), 1)) {
      is_pliable_[id] = true;
    } else if (is_vector(shape) && only_reshapes(node)) {
      is_pliable_[id] = is_vector(graph_.type_of(node.inputs[0]).shape);
    } else if (is_vector(shape) && has_role(node, Role::elementwise)) {
      is_pliable_[id] = std::all_of(node.inputs.begin(), node.inputs.end(), is_pliable);
    }
    for (const ValueId input : node.inputs) {
      if (is_inside(input, id)) leaders_[region_of(input)] = region_of(id);
    }
  }

  void note_borders(ValueId id) {
    const GraphNode& node = graph_[id];
    if (node.is("permute") && is_member_[node.inputs[0]]) {
      permutes_[id].exit = open({id, node.inputs[0], true});
      return;
    }
    for (const ValueId input : node.inputs) {
      if (is_inside(input, id)) continue;
      if (is_member_[id] && graph_[input].is("permute") && has_same_rank(input, id)) {
        permutes_[input].entries.push_back(open({input, id, false}));
        ++permutes_[input].open_entries;
        continue;
      }
      note_other_user(input);
      if (is_member_[id] && !is_pliable_[input]) regions_[region_of(id)].is_blocked = true;
    }
  }

  void note_other_user(ValueId id) {
    permutes_[id].has_other_users = true;
    if (is_member_[id]) regions_[region_of(id)].is_blocked = true;
  }

  Dims wish_of(const Border& border) const {
    const Dims order = order_of(graph_[border.permute]);
    return border.is_exit ? order : inverse_order(order);
  }

  std::uint32_t key_of(const Border& border) const {
    std::uint32_t key = 0;
    for (const Index axis : wish_of(border)) key = key * std::uint32_t{max_rank} + static_cast<std::uint32_t>(axis);
    return key;
  }

  std::size_t open(const Border& border) {
    Region& region = regions_[region_of(border.member)];
    region.borders.push_back(borders_.size());
    ++region.wishes[key_of(border)];
    borders_.push_back(border);
    return borders_.size() - 1;
  }

  void close(Border& border) {
    border.is_open = false;
    if (!border.is_exit) --permutes_[border.permute].open_entries;
    auto& wishes = regions_[region_of(border.member)].wishes;
    const auto wish = wishes.find(key_of(border));
    if (--wish->second == 0) wishes.erase(wish);
  }

  bool can_lift(std::size_t place) {
    Region& region = regions_[place];
    if (region_of(place) != place || region.is_blocked || region.wishes.size() != 1) return false;
    // In `e + transpose(e)` the transpose would stay, whatever the order.
    region.is_blocked = std::any_of(region.borders.begin(), region.borders.end(), [&](std::size_t number) {
      const Border& border = borders_[number];
      return border.is_open && !border.is_exit && region_of(graph_[border.permute].inputs[0]) == place;
    });
    return !region.is_blocked;
  }

  /// Returns the new region, of this one and its neighbours.
  std::size_t lift(std::size_t lifted) {
    std::vector<ValueId> neighbours;
    bool is_blocked = false;
    for (const std::size_t number : std::exchange(regions_[lifted].borders, {})) {
      Border& border = borders_[number];
      if (!border.is_open) continue;
      regions_[lifted].order = wish_of(border);
      close(border);
      const Permute& permute = permutes_[border.permute];
      const ValueId source = graph_[border.permute].inputs[0];
      if (border.is_exit) {
        is_blocked = is_blocked || permute.has_other_users;
        for (const std::size_t entry : permute.entries) {
          if (!borders_[entry].is_open) continue;
          close(borders_[entry]);
          neighbours.push_back(borders_[entry].member);
        }
      } else if (is_member_[source]) {
        if (permute.open_entries == 0 && !permute.has_other_users) close(borders_[permute.exit]);
        neighbours.push_back(source);
      } else {
        is_blocked = is_blocked || !is_pliable_[source];
      }
    }
    const std::size_t joined = regions_.size();
    regions_.emplace_back().is_blocked = is_blocked;
    leaders_.push_back(joined);
    merge(lifted, joined);
    for (const ValueId neighbour : neighbours) merge(region_of(neighbour), joined);
    return joined;
  }

  void merge(std::size_t part, std::size_t whole) {
    if (part == whole) return;
    Region& from = regions_[part];
    Region& to = regions_[whole];
    if (from.borders.size() > to.borders.size()) {
      std::swap(from.borders, to.borders);
      std::swap(from.wishes, to.wishes);
    }
    for (const std::size_t border : std::exchange(from.borders, {})) to.borders.push_back(border);
    for (const auto& [key, count] : std::exchange(from.wishes, {})) to.wishes[key] += count;
    to.is_blocked = to.is_blocked || from.is_blocked;
    from.successor = leaders_[part] = whole;
  }

  const Graph& graph_;
  std::vector<bool> is_member_, is_pliable_;
  /// A region has the number of one of its nodes, or after a lift a number beyond those.
  std::vector<std::size_t> leaders_, first_regions_;
  std::vector<Region> regions_;
  std::vector<Permute> permutes_;
  std::vector<Border> borders_;
};

}  // namespace weft::detail::graph_passes

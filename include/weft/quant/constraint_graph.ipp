#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "weft/core/quantized.hpp"
#include "weft/quant/constraint_graph.hpp"

namespace weft::quant {
namespace solving {

inline void merge_range(std::optional<Fact<Range>>& into, const std::optional<Fact<Range>>& fact) {
  if (!fact || (into && into->salience > fact->salience)) return;
  if (into && into->salience == fact->salience) {
    into->value = {std::min(into->value.low, fact->value.low), std::max(into->value.high, fact->value.high)};
  } else {
    into = fact;
  }
}

inline void check_parameters(const Parameters& parameters, DType storage) {
  const bool scales_fit = (parameters.axis || parameters.scales.size() == 1) &&
                          std::ranges::all_of(parameters.scales, [](float s) { return std::isnormal(s) && s > 0; });
  if (!scales_fit) detail::fail("quantize", "give one positive scale, or one for each position along an axis");
  if (parameters.zero_point < detail::lowest_stored(storage) ||
      parameters.zero_point > detail::highest_stored(storage)) {
    detail::fail("quantize", "the zero point ", parameters.zero_point, " does not fit ", storage);
  }
}

}  // namespace solving

ConstraintGraph::ConstraintGraph(std::vector<Candidate> candidates) : candidates_(std::move(candidates)) {
  if (candidates_.size() > 32) detail::fail("quantize", "there are more than 32 candidate types");
  for (const Candidate& candidate : candidates_) {
    if (!detail::is_quantized_storage(candidate.storage) ||
        (candidate.scheme != Scheme::asymmetric && is_unsigned(candidate.storage))) {
      detail::fail("quantize", "a candidate of that scheme cannot be stored as ", candidate.storage);
    }
  }
}

Id ConstraintGraph::add(Vertex vertex) {
  vertices_.push_back(std::move(vertex));
  if (!vertices_.back().is_anchor()) mark_dirty(size() - 1);
  return size() - 1;
}

Id ConstraintGraph::add_operand(ValueId node, std::string op, std::size_t position, ValueId value, DType original) {
  return add({.kind = Vertex::Kind::operand,
              .node = node,
              .op = std::move(op),
              .position = position,
              .value = value,
              .original = original});
}

Id ConstraintGraph::add_result(ValueId node, std::string op, DType original) {
  return add({.kind = Vertex::Kind::result, .node = node, .op = std::move(op), .value = node, .original = original});
}

void ConstraintGraph::add_edge(Id from, Id to) {
  vertices_[from].outgoing.push_back(to);
  vertices_[to].incoming.push_back(from);
}

void ConstraintGraph::mark_dirty(Id id) {
  vertices_[id].dirty = true;
  dirty_.insert(id);
}

void ConstraintGraph::couple(Id a, Id b) {
  const auto members = [&](Id anchor) {
    const Id cluster = vertices_[anchor].cluster;
    return cluster == no_id ? 0 : vertices_[cluster].outgoing.size();
  };
  // The smaller cluster moves, so that no anchor moves more than log n times.
  if (members(a) < members(b)) std::swap(a, b);
  const auto join = [&](Id anchor, Id cluster) {
    vertices_[anchor].cluster = cluster;
    add_edge(anchor, cluster);
    add_edge(cluster, anchor);
  };
  if (members(a) == 0) join(a, add({Vertex::Kind::solve_uniform}));
  const Id kept = vertices_[a].cluster;
  const Id left = vertices_[b].cluster;
  if (kept == left) return;
  mark_dirty(kept);
  if (left == no_id) return join(b, kept);
  vertices_[left].incoming.clear();
  for (const Id anchor : std::exchange(vertices_[left].outgoing, {})) {
    std::erase(vertices_[anchor].incoming, left);
    std::erase(vertices_[anchor].outgoing, left);
    join(anchor, kept);
  }
}

void ConstraintGraph::propagate_scale(Id input, Id weight, Id bias) {
  const Id constraint = add({Vertex::Kind::propagate_explicit_scale});
  add_edge(input, constraint);
  add_edge(weight, constraint);
  add_edge(constraint, bias);
}

void ConstraintGraph::require_range(Id anchor, Range range, Salience salience, std::optional<Range> unclipped) {
  if (!(range.low <= range.high)) detail::fail("quantize", "the range [", range.low, ", ", range.high, "] is reversed");
  Metadata& metadata = vertices_[anchor].metadata;
  solving::merge_range(metadata.range, {{range, salience, anchor}});
  solving::merge_range(metadata.unclipped, {{unclipped.value_or(range), salience, anchor}});
  mark_dirty(anchor);
}

void ConstraintGraph::merge_parameters(std::optional<Fact<Parameters>>& into, const Fact<Parameters>& fact) const {
  if (!into || into->salience < fact.salience) {
    into = fact;
  } else if (into->salience == fact.salience && into->value != fact.value) {
    detail::fail("quantize", label(into->source), " and ", label(fact.source), " ask for different parameters");
  }
}

void ConstraintGraph::require_parameters(Id anchor, const Parameters& parameters, Salience salience) {
  merge_parameters(vertices_[anchor].metadata.parameters, {parameters, salience, anchor});
  mark_dirty(anchor);
}

void ConstraintGraph::require_channels(Id anchor, std::vector<Range> channels, std::size_t axis) {
  vertices_[anchor].metadata.channels = std::move(channels);
  vertices_[anchor].metadata.channel_axis = axis;
  mark_dirty(anchor);
}

void ConstraintGraph::disable(Id anchor, std::uint32_t candidates, std::string reason) {
  const auto all = static_cast<std::uint32_t>((std::uint64_t{1} << candidates_.size()) - 1);
  vertices_[anchor].metadata.disabled |= candidates & all;
  if (!reason.empty()) vertices_[anchor].remark = std::move(reason);
  mark_dirty(anchor);
}

void ConstraintGraph::allow_only(Id anchor, Scheme scheme) {
  for (std::size_t place = 0; place < candidates_.size(); ++place) {
    if (candidates_[place].scheme != scheme) disable(anchor, 1U << place);
  }
}

void ConstraintGraph::set_rule(Id anchor, Rule rule) {
  vertices_[anchor].rule = rule;
  mark_dirty(anchor);
}

void ConstraintGraph::note_change(Id anchor, Id by) {
  for (const Id constraint : vertices_[anchor].outgoing) {
    if (constraint != by) mark_dirty(constraint);
  }
}

std::optional<QuantizedType> ConstraintGraph::solve(Id cluster) {
  const std::vector<Id>& members = vertices_[cluster].incoming;
  const DType expressed = vertices_[members[0]].original;
  Metadata all;
  std::string reason = "no candidate type is left";
  bool is_wanted = false;
  for (const Id id : members) {
    const Vertex& anchor = vertices_[id];
    if (anchor.original != expressed) {
      detail::fail("quantize", label(members[0]), " is ", expressed, ", but is coupled to ", label(id), ", which is ",
                   anchor.original);
    }
    solving::merge_range(all.range, anchor.metadata.range);
    solving::merge_range(all.unclipped, anchor.metadata.unclipped);
    if (anchor.metadata.parameters) merge_parameters(all.parameters, *anchor.metadata.parameters);
    if (!anchor.metadata.channels.empty()) {
      all.channels = anchor.metadata.channels;
      all.channel_axis = anchor.metadata.channel_axis;
    }
    all.disabled |= anchor.metadata.disabled;
    is_wanted |= anchor.rule != Rule::expressed_only;
    if (!anchor.remark.empty()) reason = anchor.remark;
  }

  const auto stay_float = [&](std::string why) {
    vertices_[cluster].remark = std::move(why);
    return std::nullopt;
  };
  const auto first = static_cast<std::size_t>(std::countr_one(all.disabled));
  if (!is_wanted) return stay_float("only float operators use it");
  if (first >= candidates_.size()) return stay_float(reason);
  const auto [storage, scheme] = candidates_[first];
  vertices_[cluster].remark.clear();
  if (all.parameters && (!all.range || all.parameters->salience >= all.range->salience)) {
    solving::check_parameters(all.parameters->value, storage);
    return {{storage, expressed, all.parameters->value}};
  }
  if (scheme == Scheme::explicit_scale) return stay_float("its scale is not known");
  if (!all.range) return stay_float("it has no range");
  if (scheme == Scheme::asymmetric) {
    return {{storage, expressed, solve_asymmetric(storage, (size_of(storage) > 1 ? all.unclipped : all.range)->value)}};
  }
  if (all.channels.empty()) return stay_float("it has no range for each channel");
  if (all.range->salience > Salience::measured) std::ranges::fill(all.channels, all.range->value);
  return {{storage, expressed, solve_symmetric(storage, all.channels, all.channel_axis)}};
}

bool ConstraintGraph::run_uniform(Id cluster) {
  if (vertices_[cluster].outgoing.empty()) return false;
  const std::optional<QuantizedType> type = solve(cluster);
  bool changed = false;
  for (const Id anchor : vertices_[cluster].outgoing) {
    if (selected(anchor) == type) continue;
    vertices_[anchor].metadata.selected = type;
    note_change(anchor, cluster);
    changed = true;
  }
  return changed;
}

bool ConstraintGraph::run_explicit_scale(Id constraint) {
  const std::optional<QuantizedType>& input = selected(vertices_[constraint].incoming[0]);
  const std::optional<QuantizedType>& weight = selected(vertices_[constraint].incoming[1]);
  const Id bias = vertices_[constraint].outgoing[0];
  std::optional<Fact<Parameters>> known = vertices_[bias].metadata.parameters;
  if (known && known->source == constraint) known.reset();
  if (input && weight && !input->parameters.axis) {
    Parameters product = {weight->parameters.scales, 0,
                          weight->parameters.axis ? std::optional<std::size_t>(0) : std::nullopt};
    for (float& scale : product.scales) scale *= input->parameters.scales[0];
    const auto is_usable = [](float scale) { return std::isnormal(scale); };
    if (std::ranges::all_of(product.scales, is_usable))
      merge_parameters(known, {product, Salience::required, constraint});
  }
  if (known == vertices_[bias].metadata.parameters) return false;
  vertices_[bias].metadata.parameters = std::move(known);
  note_change(bias, constraint);
  return true;
}

bool ConstraintGraph::propagate(int most_rounds) {
  bool changed = false;
  for (int round = 0; !dirty_.empty(); ++round) {
    if (round == most_rounds) detail::fail("quantize", "the constraints did not settle in ", most_rounds, " rounds");
    for (auto next = dirty_.begin(); next != dirty_.end();) {
      const Id id = *next;
      dirty_.erase(next);
      vertices_[id].dirty = false;
      if (vertices_[id].is_anchor()) {
        note_change(id, no_id);
      } else {
        changed |= vertices_[id].kind == Vertex::Kind::solve_uniform ? run_uniform(id) : run_explicit_scale(id);
      }
      next = dirty_.upper_bound(id);
    }
  }
  return changed;
}

}  // namespace weft::quant

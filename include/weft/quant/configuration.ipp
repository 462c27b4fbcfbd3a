#pragma once

#include <algorithm>
#include <utility>

#include "weft/graph/passes/picking.hpp"
#include "weft/quant/configuration.hpp"
#include "weft/quant/statistics.hpp"

namespace weft::quant {
namespace default_handlers {

inline void direct(Anchors& anchors) { anchors.set_rule(Rule::direct); }

inline void coupled(Anchors& anchors) {
  direct(anchors);
  anchors.couple();
}

inline void storage(Anchors& anchors) {
  anchors.set_rule(Rule::direct_storage);
  anchors.couple();
}

/// The bounds stay real numbers, from which the stored ones follow.
inline void clamp(Anchors& anchors) {
  for (const std::size_t bound : {1U, 2U}) {
    if (anchors.constant(bound) == nullptr || anchors.constant(bound)->size() != 1) return;
  }
  anchors.operands.resize(1);
  coupled(anchors);
}

inline void product(Anchors& anchors) {
  ConstraintGraph& constraints = anchors.constraints;
  const std::vector<Id> operands = anchors.operands;
  const AnyConstant* weights = anchors.constant(1);
  const bool has_bias = operands.size() > 2 && anchors.constant(2) != nullptr;
  const bool by_channel = weights != nullptr && weights->rank() > 1 && weights->size() > 0;
  if (by_channel) {
    Statistics measured;
    measured.axis = anchors.node.op == "conv" ? 0 : weights->rank() - 1;
    measured.add(*weights);
    constraints.require_channels(operands[1], measured.channel_ranges(), *measured.axis);
    constraints.set_rule(operands[1], Rule::direct);
    constraints.allow_only(operands[1], Scheme::symmetric_axis);
  }
  if (has_bias) {
    constraints.set_rule(operands[2], Rule::direct);
    constraints.allow_only(operands[2], Scheme::explicit_scale);
    constraints.propagate_scale(operands[0], operands[1], operands[2]);
  }
  anchors.operands.resize(by_channel ? 1 : 2);
  direct(anchors);
}

}  // namespace default_handlers

void Anchors::set_rule(Rule rule) {
  std::vector<Id> all = operands;
  all.push_back(result);
  for (const Id anchor : all) {
    if (anchor == no_id) continue;
    constraints.set_rule(anchor, rule);
    constraints.allow_only(anchor, Scheme::asymmetric);
  }
}

void Anchors::couple() {
  for (const Id operand : operands) {
    if (operand != no_id) constraints.couple(result, operand);
  }
}

const AnyConstant* Anchors::constant(std::size_t position) const {
  if (operands[position] == no_id) return nullptr;
  const GraphNode& source = graph[constraints[operands[position]].value];
  return source.op == "const" ? &source.value : nullptr;
}

void Configuration::handle(std::string_view op, Handler handler) {
  handlers[std::string(op)] = std::move(handler);
  needs_statistics.emplace(op);
}

Configuration::Configuration(const ConfigurationOptions& options)
    : candidates{{options.unsigned_activations ? DType::uint8 : DType::int8, Scheme::asymmetric},
                 {DType::int16, Scheme::asymmetric},
                 {DType::int8, Scheme::symmetric_axis},
                 {DType::int32, Scheme::explicit_scale}} {
  using namespace default_handlers;
  for (const char* op : {"conv", "matmul"}) handle(op, product);
  for (const char* op : {"add", "subtract"}) handle(op, options.couple_add ? coupled : direct);
  for (const char* op : {"multiply", "avg_pool", "adaptive_avg_pool", "mean"}) handle(op, direct);
  handle("relu", coupled);
  handle("clamp", clamp);
  for (const std::string_view op : detail::picking_by_position) handle(op, storage);
  for (const std::string_view op : detail::picking_by_order) handle(op, storage);
  only_between_integers = needs_statistics;
  for (const char* op : {"conv", "matmul"}) only_between_integers.erase(op);
}

}  // namespace weft::quant

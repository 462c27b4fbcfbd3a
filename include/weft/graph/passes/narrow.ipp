#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "weft/graph/operation.hpp"
#include "weft/graph/passes.hpp"
#include "weft/graph/passes/constants.hpp"
#include "weft/graph/passes/walk.hpp"

namespace weft {
namespace detail::narrowing {

using namespace graph_passes;

constexpr bool holds_every_value(DType to, DType from) {
  if (from == to || from == DType::boolean) return true;
  return promote(from, to) == to && (is_floating(from) || size_of(from) < size_of(to));
}

class Narrower {
 public:
  Narrower(std::string_view pass, const Graph& graph, DType wide, DType narrow, const passes::NarrowOptions& options)
      : pass_(pass), graph_(graph), wide_(wide), narrow_(narrow), options_(options) {}

  /// False if the wide type is left only where an earlier run with these options put it.
  bool has_work() const {
    const bool boundaries = options_.convert_function_boundaries;
    const auto is_open_output = [&](const Port& port) {
      return is_wide(port.value) && (boundaries || gives_only_wide(graph_[port.value]));
    };
    return std::any_of(graph_.outputs().begin(), graph_.outputs().end(), is_open_output) ||
           any_needed(graph_, [&](ValueId id) {
             const GraphNode& node = graph_[id];
             for (const ValueId input : node.inputs) {
               if (is_wide(input) && !is_entry_cast(node)) return true;
             }
             if (!is_wide(id) || gives_only_wide(node)) return false;
             if (node.op == "input") return boundaries;
             return !node.is("cast") || graph_.type_of(node.inputs[0]).type != narrow_;
           });
  }

  Graph narrowed() const {
    Rebuilder rebuilder(graph_);
    for_each_needed(pass_, graph_, [&](ValueId id) { rebuilder.replace(id, stand_in(rebuilder, id)); });
    for (const Port& output : graph_.outputs()) {
      ValueId value = rebuilder[output.value];
      if (is_wide(output.value) && output.is_unsigned) fail(pass_, "output '", output.name, "' ", signless_refusal);
      if (is_wide(output.value) && !options_.convert_function_boundaries)
        value = rebuilder.graph.add_cast(value, wide_);
      rebuilder.graph.add_output(output.name, value, output.is_unsigned);
    }
    return rebuilder.finish();
  }

 private:
  static constexpr std::string_view signless_refusal = "holds uint64 as int64; narrow before to_signless";

  bool is_wide(ValueId id) const { return graph_.type_of(id).type == wide_; }
  DType narrowed(DType type) const { return type == wide_ ? narrow_ : type; }

  /// The attribute that names the result's type, or an empty text.
  static std::string_view type_attribute(const GraphNode& node) {
    if (node.attributes.has("to")) return "to";
    return node.attributes.has("type") ? "type" : "";
  }

  /// Whether its result has the wide type whatever its operands and attributes are, so that only a cast narrows it.
  bool gives_only_wide(const GraphNode& node) const {
    return node.result.type == wide_ && node.op != "input" && node.op != "const" && type_attribute(node).empty() &&
           std::none_of(node.operands().begin(), node.operands().end(),
                        [&](ValueId input) { return is_wide(input); }) &&
           (options_.aggressive_rewrite || is_exact(node));
  }

  bool is_entry_cast(const GraphNode& node) const {
    const GraphNode& source = graph_[node.inputs[0]];
    return node.result.type == narrow_ &&
           (source.op == "input" ? node.is("checked_cast") : node.is("cast") && gives_only_wide(source));
  }

  static bool reads_as_unsigned(const GraphNode& node, std::size_t position) {
    if (!node.attributes.has("unsigned")) return false;
    const Integers& positions = node.attributes.integers("unsigned");
    return std::find(positions.begin(), positions.end(), static_cast<Index>(position)) != positions.end();
  }

  /// Whether the narrow node gives the same values for all operands that fit the narrow type.
  bool is_exact(const GraphNode& node) const {
    if (has_role(node, Role::view) || is_among(node.op, "copy concat pad tile checked_cast")) return true;
    if (node.operands().empty()) return false;
    const ValueType& x = graph_.type_of(node.inputs[0]);
    if (node.op == "cast") {
      return holds_every_value(narrowed(node.result.type),
                               reads_as_unsigned(node, 0) ? as_unsigned(x.type) : narrowed(x.type));
    }
    if (!is_among(node.op, "argmax argmin") || !node.late.empty()) return false;
    const Index extent = x.shape[checked_axis(node.op, node.attributes.integer("axis"), x.rank())];
    return extent != dyn && extent <= INT32_MAX;
  }

  AnyConstant narrowed(const AnyConstant& constant) const {
    const auto count = static_cast<std::size_t>(constant.size());
    const auto refuse = [&](const Attribute& value) {
      if (!options_.aggressive_rewrite)
        throw_refusal(to_string(value) + " is out of the range of " + std::string(to_string(narrow_)));
    };
    if (wide_ == DType::float64) {
      constexpr double rounds_to_infinity = 0x1.ffffffp127;
      for (const double value : std::span(constant.data<double>(), count)) {
        if (std::isfinite(value) && std::abs(value) >= rounds_to_infinity) refuse(value);
      }
      return converted(constant, narrow_);
    }
    AnyElements result = uninitialized_elements(narrow_, constant.shape());
    auto* next = reinterpret_cast<std::int32_t*>(result.data);
    for (const Index value : std::span(constant.data<Index>(), count)) {
      *next = static_cast<std::int32_t>(std::clamp<Index>(value, INT32_MIN, INT32_MAX));
      if (*next++ != value) refuse(value);
    }
    return AnyConstant(std::move(result));
  }

  [[noreturn]] static void throw_refusal(const std::string& reason) { fail(reason, "aggressive_rewrite allows that"); }

  ValueId narrowed_input(Rebuilder& rebuilder, ValueId id) const {
    const GraphNode& node = graph_[id];
    if (graph_.inputs()[rebuilder.graph.inputs().size()].is_unsigned) fail("input", signless_refusal);
    if (options_.convert_function_boundaries) return rebuilder.graph.add_input(node.name, {narrow_, node.result.shape});
    return rebuilder.graph.add("checked_cast", {rebuilder.copy(id)}, {{"to", narrow_}});
  }

  ValueId stand_in(Rebuilder& rebuilder, ValueId id) const {
    const GraphNode& old = graph_[id];
    const std::span<const ValueId> operands = old.operands();
    if (!is_wide(id) && std::none_of(operands.begin(), operands.end(), [&](ValueId input) { return is_wide(input); })) {
      return rebuilder.copy(id);
    }
    if (old.op == "input") return narrowed_input(rebuilder, id);
    if (old.op == "const") return rebuilder.graph.add_constant(narrowed(old.value), old.name);
    if (old.op == "intrinsic") fail(old.op, "its function is compiled for ", wide_);
    for (std::size_t position = 0; position < operands.size(); ++position) {
      if (is_wide(operands[position]) && reads_as_unsigned(old, position)) fail("an operand", signless_refusal);
    }
    if (!options_.aggressive_rewrite && !is_exact(old)) {
      throw_refusal("its result may change in " + std::string(to_string(narrow_)));
    }

    GraphNode node = rebuilder.mapped(id);
    if (node.is("cast") || node.is("checked_cast"))
      return rebuilder.graph.add_cast(node.inputs[0], narrowed(old.result.type));
    if (is_wide(id) && !type_attribute(node).empty()) node.attributes.set(type_attribute(node), narrow_);
    if (node.late.empty()) {
      node.result = {};
    } else if (!gives_only_wide(old)) {
      node.result.type = narrowed(node.result.type);
    }
    return rebuilder.graph.add_cast(rebuilder.graph.add(std::move(node)), narrowed(old.result.type));
  }

  std::string_view pass_;
  const Graph& graph_;
  DType wide_, narrow_;
  passes::NarrowOptions options_;
};

inline bool narrow(std::string_view pass, Graph& graph, DType wide, DType narrow,
                   const passes::NarrowOptions& options) {
  const Narrower narrower(pass, graph, wide, narrow, options);
  if (!narrower.has_work()) return false;
  graph = narrower.narrowed();
  return true;
}

}  // namespace detail::narrowing

bool passes::narrow_i64(Graph& graph, const NarrowOptions& options) {
  return detail::narrowing::narrow("narrow_i64", graph, DType::int64, DType::int32, options);
}

bool passes::narrow_f64(Graph& graph, const NarrowOptions& options) {
  return detail::narrowing::narrow("narrow_f64", graph, DType::float64, DType::float32, options);
}

}  // namespace weft

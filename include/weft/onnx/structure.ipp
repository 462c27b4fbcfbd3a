#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "weft/onnx/errors.hpp"
#include "weft/onnx/model.hpp"

// Checks of how a model's graphs and nodes refer to each other.

namespace weft::detail::onnx {
namespace structure {

inline constexpr Index deepest_nesting = 64;
inline constexpr Index most_inlined_nodes = 100'000;

using Places = std::vector<std::size_t>;

/// Every item after those that it needs, and otherwise in their own order. `on_cycle` must throw.
template <class OnCycle>
Places dependency_order(const std::vector<Places>& needs, const OnCycle& on_cycle) {
  enum class State : std::uint8_t { waiting, open, done };
  std::vector<State> states(needs.size(), State::waiting);
  std::vector<std::pair<std::size_t, std::size_t>> path;  // an item, and how many of its needs have been visited
  Places order;
  const auto visit = [&](std::size_t item) {
    if (states[item] == State::open) on_cycle(item);
    if (states[item] == State::done) return;
    states[item] = State::open;
    path.emplace_back(item, 0);
  };
  for (std::size_t root = 0; root < needs.size(); ++root) {
    for (visit(root); !path.empty();) {
      const std::size_t item = path.back().first;
      if (path.back().second < needs[item].size()) {
        visit(needs[item][path.back().second++]);
        continue;
      }
      states[item] = State::done;
      order.push_back(item);
      path.pop_back();
    }
  }
  return order;
}

/// The work of one visit to a graph, in plain nodes. Long names and lists count as more.
inline Index weight_of(const ModelMessage& model, const GraphMessage& graph) {
  constexpr std::size_t bytes_a_name = 16, bytes_a_node = 512;
  std::size_t bytes = 0;
  for (const PortMessage& port : graph.inputs) bytes += bytes_a_name + port.name.size();
  for (const PortMessage& port : graph.outputs) bytes += bytes_a_name + port.name.size();
  for (const std::size_t tensor : graph.initializers) bytes += bytes_a_node + model.tensors[tensor].name.size();
  for (const NodeMessage& node : graph.nodes) {
    bytes += bytes_a_node + node.op.size() + node.domain.size() + node.overload.size();
    for (const std::string_view name : node.inputs) bytes += bytes_a_name + name.size();
    for (const std::string_view name : node.outputs) bytes += bytes_a_name + name.size();
    for (const AttributeMessage& attribute : node.attributes) {
      bytes += bytes_a_name + attribute.name.size() + attribute.reference.size() + attribute.text.size();
      // A Constant's lists are read once, and any other node's at each visit.
      if (node.op != "Constant") bytes += attribute.integers.size() + attribute.reals.size() + attribute.texts.size();
    }
  }
  return static_cast<Index>(1 + bytes / bytes_a_node);
}

/// Sorts one graph's nodes, and gives the names that it takes from outside. `captured` has those of its subgraphs.
inline Names sort_graph(const ModelMessage& model, GraphMessage& graph, const std::vector<Names>& captured) {
  constexpr std::size_t given = SIZE_MAX;
  std::unordered_map<std::string_view, std::size_t> sources;
  const auto define = [&](std::string_view name, std::size_t source) {
    if (!name.empty() && !sources.emplace(name, source).second) refuse(in_quotes(name), " is defined twice");
  };
  for (const std::size_t tensor : graph.initializers) define(model.tensors[tensor].name, given);
  std::unordered_set<std::string_view> inputs;
  for (const PortMessage& input : graph.inputs) {
    if (!inputs.insert(input.name).second) refuse("two inputs are named ", in_quotes(input.name));
    sources.emplace(input.name, given);
  }
  for (std::size_t place = 0; place < graph.nodes.size(); ++place) {
    for (const std::string_view name : graph.nodes[place].outputs) define(name, place);
  }

  std::unordered_set<std::string_view> outside;
  std::vector<Places> needs(graph.nodes.size());
  const auto use = [&](const Names& names, Places& needed) {
    for (const std::string_view name : names) {
      const auto source = sources.find(name);
      if (source == sources.end()) {
        outside.insert(name);
      } else if (source->second != given) {
        needed.push_back(source->second);
      }
    }
  };
  for (std::size_t place = 0; place < graph.nodes.size(); ++place) {
    use(graph.nodes[place].inputs, needs[place]);
    for (const AttributeMessage& attribute : graph.nodes[place].attributes) {
      if (attribute.graph) use(captured[*attribute.graph], needs[place]);
    }
  }
  for (const PortMessage& output : graph.outputs) {
    if (!sources.contains(output.name)) outside.insert(output.name);
  }

  const auto on_cycle = [&](std::size_t place) {
    refuse("the graph has a cycle through ", describe(graph.nodes[place]));
  };
  std::vector<NodeMessage> sorted;
  sorted.reserve(graph.nodes.size());
  for (const std::size_t place : dependency_order(needs, on_cycle)) sorted.push_back(std::move(graph.nodes[place]));
  graph.nodes = std::move(sorted);
  return {outside.begin(), outside.end()};
}

}  // namespace structure

void check_depth(Index depth) {
  using structure::deepest_nesting;
  if (depth > deepest_nesting) refuse("functions and subgraphs nest more than ", deepest_nesting, " deep");
}

void check_nesting(const ModelMessage& model) {
  using namespace structure;
  std::vector<Places> entered(model.graphs.size());
  std::vector<Index> sizes(model.graphs.size()), depths(model.graphs.size());
  for (const auto& [name, function] : model.functions) sizes[function.body] = std::ssize(function.attributes) / 8;
  Index limit = most_inlined_nodes;
  for (std::size_t place = 0; place < model.graphs.size(); ++place) {
    limit += sizes[place] += weight_of(model, model.graphs[place]);
    for (const NodeMessage& node : model.graphs[place].nodes) {
      if (const FunctionMessage* function = model.function_of(node)) entered[place].push_back(function->body);
      for (const AttributeMessage& attribute : node.attributes) {
        if (attribute.graph) entered[place].push_back(*attribute.graph);
      }
    }
  }
  const auto on_cycle = [](std::size_t /*place*/) { refuse("a function calls itself, in a cycle of calls"); };
  for (const std::size_t place : dependency_order(entered, on_cycle)) {
    for (const std::size_t inner : entered[place]) {
      sizes[place] += sizes[inner];
      depths[place] = greater(depths[place], depths[inner] + 1);
      if (sizes[place] > limit) refuse("inlining the functions would add more than ", most_inlined_nodes, " nodes");
      check_depth(depths[place]);
    }
  }
}

void sort_nodes(ModelMessage& model) {
  std::vector<Names> captured(model.graphs.size());
  for (std::size_t place = model.graphs.size(); place-- > 0;) {
    captured[place] = structure::sort_graph(model, model.graphs[place], captured);
  }
}

}  // namespace weft::detail::onnx

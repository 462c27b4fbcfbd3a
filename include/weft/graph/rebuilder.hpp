#pragma once

#include <string>
#include <vector>

#include "weft/graph/graph.hpp"

namespace weft {

/// Makes a changed copy of a graph in one walk, which is how every pass works: the original stays whole if that throws,
/// and nothing recurses. Give each old node its stand-in, in order, with `copy` or `replace`; then call `finish`.
class Rebuilder {
 public:
  explicit Rebuilder(const Graph& original);

  /// The new graph so far. Add what a replacement needs to it.
  Graph graph;

  /// The stand-in of an old node.
  ValueId operator[](ValueId old) const { return stand_ins_[old]; }
  void replace(ValueId old, ValueId stand_in) { stand_ins_[old] = stand_in; }
  /// The old node, reading the stand-ins of its inputs.
  GraphNode mapped(ValueId old) const;
  /// Adds that node as its own stand-in, inferring its result again if its inputs' types have changed.
  ValueId copy(ValueId old);

  /// Gives this name to the new nodes from `first` on that have none.
  void name_from(ValueId first, const std::string& name);

  /// Adds the outputs, unless they were added by hand, and drops the nodes that nothing needs.
  Graph finish();

 private:
  const Graph& original_;
  std::vector<ValueId> stand_ins_;
  std::vector<bool> unsigned_inputs_;
};

/// For each node, whether an output or a side effect depends on it. Inputs always count.
std::vector<bool> needed_nodes(const Graph& graph);

/// For each node, whether a late attribute of a needed node depends on its elements.
std::vector<bool> nodes_that_decide_attributes(const Graph& graph);

}  // namespace weft

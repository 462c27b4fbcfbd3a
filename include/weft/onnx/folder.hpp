#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "weft/graph/operations/composite_builder.hpp"

namespace weft::detail::onnx {

using compose::choose;
using compose::concatenated;
using compose::counting;
using compose::listed;
using compose::make;
using compose::Value;

/// A list of integers, of which only some may be known before the model runs.
using KnownIntegers = std::vector<std::optional<Index>>;

/// Evaluates small nodes as they are added, so that attributes and ranks are static wherever they can be. It follows
/// single elements too: in the shape of a [?, 768] tensor, the 768 stays known through slices, joins and arithmetic.
class Folder final : public compose::Builder {
 public:
  Folder(Graph& built, std::size_t most_nodes) : Builder(built), most_nodes_(most_nodes) {}

  /// Given to the nodes that are added.
  std::string_view name;

  Value add(GraphNode node) override;
  /// Throws unless it is a short list of integers, of static length.
  KnownIntegers known(ValueId list) const;

 private:
  struct Partial {
    /// An unknown element holds any value.
    AnyConstant values;
    std::vector<bool> known;

    bool is_complete() const;
  };

  std::optional<Partial> partial_of(ValueId id) const;
  std::optional<Partial> work_out(const GraphNode& node) const;
  static std::optional<Partial> moved(const GraphNode& node, const std::vector<Partial>& operands);
  static std::optional<Partial> mapped(const GraphNode& node, const std::vector<Partial>& operands);
  static AnyConstant evaluated(const GraphNode& node, const std::vector<Partial>& operands);

  std::size_t most_nodes_, kept_bytes_ = 0;
  std::unordered_map<ValueId, Partial> partials_;
};

/// The values, converted to that type and laid out in its shape.
AnyConstant constant_of(const Integers& values, const ValueType& type);

}  // namespace weft::detail::onnx

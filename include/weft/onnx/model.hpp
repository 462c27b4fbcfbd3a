#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "weft/graph/attributes.hpp"

// The messages of onnx.proto, as far as inference needs them. All text and data are views of the file. No message holds
// one of its own kind, so nothing recurses: a subgraph is a place in the model's list of graphs.

namespace weft::detail::onnx {

using Names = std::vector<std::string_view>;

struct TensorMessage {
  std::string_view name;
  Index element_type = 0;
  Integers shape;
  std::optional<std::string_view> raw;
  bool is_external = false;
  std::vector<std::pair<std::string_view, std::string_view>> external;
  bool is_sparse_or_segmented = false;
  /// The whole message, from which `typed_bytes` reads.
  std::string_view message;
};

struct AttributeMessage {
  /// The numbers are ONNX's.
  enum class Kind : std::uint8_t { none, real, integer, text, tensor, graph, reals, integers, texts, other };

  std::string_view name;
  /// In a function's body: the function's attribute that gives the value.
  std::string_view reference;
  Kind kind = Kind::none;
  double real = 0;
  Index integer = 0;
  std::string_view text;
  Reals reals;
  Integers integers;
  Names texts;
  std::optional<std::size_t> tensor, graph;  ///< places in the model's lists
};

struct NodeMessage {
  std::string_view op, domain, overload, name;
  Names inputs, outputs;
  std::vector<AttributeMessage> attributes;
};

struct PortMessage {
  std::string_view name;
  /// Such as "sequence". Empty for a tensor.
  std::string_view container;
  Index element_type = 0;
  /// Nothing if the rank is not given. A symbolic extent is `dyn`.
  std::optional<Integers> shape;
};

/// The main graph, a subgraph or the body of a function.
struct GraphMessage {
  std::vector<NodeMessage> nodes;
  std::vector<std::size_t> initializers;
  std::vector<PortMessage> inputs, outputs;
};

struct FunctionMessage {
  std::size_t body = 0;
  std::optional<Index> opset;
  /// Those without a default have no kind.
  std::vector<AttributeMessage> attributes;
};

struct ModelMessage {
  /// Of the default domain.
  std::optional<Index> opset;
  /// The first is the main one. A subgraph comes after the graph that holds it.
  std::vector<GraphMessage> graphs;
  std::vector<TensorMessage> tensors;
  /// By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, FunctionMessage> functions;

  /// Null unless the node calls one.
  const FunctionMessage* function_of(const NodeMessage& node) const {
    const auto found = functions.find({node.domain, node.op, node.overload});
    return found == functions.end() ? nullptr : &found->second;
  }
};

ModelMessage parse_model(std::string_view file);

/// The first step of `parse_model`. It refuses a file of too many messages, and allocates nothing.
void check_counts(std::string_view file);
/// Refuses a function or subgraph that lies within too many others.
void check_depth(Index depth);

/// The elements of a tensor that keeps them in a typed field, as raw data would hold them.
std::string typed_bytes(const TensorMessage& tensor, DType type);

/// Refuses functions that call themselves, and a model that nests too deeply or grows too much when they are inlined.
void check_nesting(const ModelMessage& model);

/// Puts every graph's nodes in an order in which they can run. Refuses cycles and names that are defined twice.
void sort_nodes(ModelMessage& model);

/// Text from the file, as messages quote it.
std::string in_quotes(std::string_view text);
/// With its domain, unless that is the default one.
std::string operator_name(const NodeMessage& node);
/// Such as `node 'stem' (Conv)`.
std::string describe(const NodeMessage& node);

}  // namespace weft::detail::onnx

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/onnx/errors.hpp"
#include "weft/onnx/extents.hpp"
#include "weft/onnx/model.hpp"
#include "weft/onnx/tensors.hpp"

namespace weft::detail::onnx {

inline constexpr Index newest_opset = 26;
inline constexpr std::size_t any_number = SIZE_MAX;

class Call;

/// How one of ONNX's operators becomes weft's.
struct Lowering {
  std::string_view name;
  std::size_t least_inputs, most_inputs;
  /// Gives the first output. Null for If, whose branches the importer inlines.
  Value (*lower)(Call& call);
  /// All that it takes in any opset, such as "axis mode=DCR|CRD to=type". They are checked for every node, even one
  /// whose inputs come from an unsupported operator.
  std::string_view attributes = {};
  /// The operator of weft's that a shared `lower` is to use.
  std::string_view target = {};
  /// For the manual: what it cannot do.
  std::string_view limits = {};
  /// Before this opset it meant something else.
  Index since = 1;
};

/// Null if there is none.
const Lowering* find_lowering(std::string_view name);
/// The same in the domain com.microsoft.
const Lowering* find_microsoft_lowering(std::string_view name);
/// Sorted by name.
std::span<const Lowering* const> all_lowerings();

/// One table for each file of lowerings/.
std::span<const Lowering> attention_lowerings(), convolution_lowerings(), elementwise_lowerings(), indexing_lowerings(),
    movement_lowerings(), norm_lowerings(), product_lowerings(), quantized_lowerings(), reduction_lowerings(),
    resampling_lowerings(), source_lowerings();

/// An attribute of a node. In a function's body its value may be that of another name.
struct BoundAttribute {
  std::string_view name;
  const AttributeMessage* value;
  bool was_read = false;
};

/// What the lowering does not take of an attribute, or nothing if it takes it.
std::optional<std::string> unsupported_part(const Lowering& lowering, const BoundAttribute& attribute);

/// One node, as its lowering sees it.
class Call {
 public:
  using Kind = AttributeMessage::Kind;
  using ConstantReader = std::function<Value(const AttributeMessage&)>;

  Call(Folder& builder, const Lowering& lowering, const NodeMessage& node, Index version, std::vector<Value> inputs,
       std::vector<BoundAttribute> attributes, const ConstantReader& read_constant);

  Folder& folder;
  const Index opset;
  const std::string_view target;

  /// Runs the lowering, and gives a value for each of the node's outputs. An attribute that it left unread is an error.
  std::vector<Value> lower();

  /// Throws if it is left out.
  Value operator[](std::size_t place) const;
  Value optional(std::size_t place) const { return place < inputs_.size() ? inputs_[place] : Value(); }
  /// All of them. Throws if one is left out.
  std::vector<Value> inputs() const;
  /// Throws unless the inputs in [first, last) that are there have one type.
  void require_one_type(std::size_t first = 0, std::size_t last = any_number) const;
  /// An input that has between `least` and `most` axes.
  Value of_rank(std::size_t place, Index least, Index most = max_rank) const;
  /// A list that older opsets have as an attribute. It may be left out.
  Value list(std::size_t place, std::string_view attribute);
  /// The same, for one that must be there.
  Value required_list(std::size_t place, std::string_view attribute);

  std::size_t output_count() const { return outputs_.size(); }
  bool wants(std::size_t output) const { return output < outputs_.size() && !node_.outputs[output].empty(); }
  void give(std::size_t output, Value value);

  // An attribute without a default must be there.
  bool has(std::string_view name) const;
  Index integer(std::string_view name, std::optional<Index> otherwise = {});
  bool flag(std::string_view name, bool otherwise = false);
  double real(std::string_view name, std::optional<double> otherwise = {});
  std::string_view text(std::string_view name, std::optional<std::string_view> otherwise = {});
  Integers integers(std::string_view name, std::optional<Integers> otherwise = {});
  /// Empty if it is missing.
  Reals reals(std::string_view name);
  Names texts(std::string_view name);
  DType type(std::string_view name, std::optional<DType> otherwise = {});
  /// A tensor, a number or a list. It is left out if the attribute is missing.
  Value constant(std::string_view name);
  /// Declares that no value of an attribute changes this node's results.
  void irrelevant(std::string_view name);

  /// Throws Unsupported, for this operator `detail`, such as "in training mode".
  [[noreturn]] void unsupported(std::string_view detail) const;

 private:
  const AttributeMessage* read(std::string_view name, std::optional<Kind> kind, bool is_required);

  const Lowering& lowering_;
  const NodeMessage& node_;
  std::vector<Value> inputs_, outputs_;
  std::vector<BoundAttribute> attributes_;
  const ConstantReader& read_constant_;
};

}  // namespace weft::detail::onnx

#pragma once

#include <algorithm>
#include <utility>

#include "weft/onnx/call.hpp"

namespace weft::detail::onnx {
namespace lowering_tables {

inline std::vector<const Lowering*> sorted_lowerings() {
  std::vector<const Lowering*> all;
  for (const auto table : {attention_lowerings, convolution_lowerings, elementwise_lowerings, indexing_lowerings,
                           movement_lowerings, norm_lowerings, product_lowerings, quantized_lowerings,
                           reduction_lowerings, resampling_lowerings, source_lowerings}) {
    for (const Lowering& lowering : table()) all.push_back(&lowering);
  }
  std::sort(all.begin(), all.end(), [](const Lowering* a, const Lowering* b) { return a->name < b->name; });
  return all;
}

/// Takes the text up to the next separator, and that, off the front.
inline std::string_view take_word(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

inline bool is_among(std::string_view choices, std::string_view value) {
  while (!choices.empty()) {
    if (take_word(choices, '|') == value) return true;
  }
  return false;
}

}  // namespace lowering_tables

std::span<const Lowering* const> all_lowerings() {
  static const std::vector<const Lowering*> all = lowering_tables::sorted_lowerings();
  return all;
}

const Lowering* find_lowering(std::string_view name) {
  const auto all = all_lowerings();
  const auto found = std::partition_point(all.begin(), all.end(), [&](const Lowering* l) { return l->name < name; });
  return found != all.end() && (*found)->name == name ? *found : nullptr;
}

std::optional<std::string> unsupported_part(const Lowering& lowering, const BoundAttribute& attribute) {
  using namespace lowering_tables;
  using Kind = AttributeMessage::Kind;
  const AttributeMessage& given = *attribute.value;
  for (std::string_view rest = lowering.attributes; !rest.empty();) {
    std::string_view choices = take_word(rest, ' ');
    if (take_word(choices, '=') != attribute.name) continue;
    if (choices.empty()) return std::nullopt;
    if (choices == "type") {
      try {
        if (given.integer != 0) element_type(given.integer);
      } catch (const Unsupported& error) {
        return error.what();
      }
      return std::nullopt;
    }
    const std::string digits = std::to_string(given.integer);
    for (const std::string_view value :
         given.kind == Kind::texts ? given.texts : Names{given.kind == Kind::text ? given.text : digits}) {
      if (is_among(choices, value)) continue;
      return std::string(lowering.name) + " with " + std::string(attribute.name) + " = " + in_quotes(value);
    }
    return std::nullopt;
  }
  return std::string(lowering.name) + " with attribute " + in_quotes(attribute.name);
}

Call::Call(Folder& builder, const Lowering& lowering, const NodeMessage& node, Index version, std::vector<Value> inputs,
           std::vector<BoundAttribute> attributes, const ConstantReader& read_constant)
    : folder(builder),
      opset(version),
      target(lowering.target),
      lowering_(lowering),
      node_(node),
      inputs_(std::move(inputs)),
      outputs_(node.outputs.size()),
      attributes_(std::move(attributes)),
      read_constant_(read_constant) {}

std::vector<Value> Call::lower() {
  if (inputs_.size() < lowering_.least_inputs)
    refuse("it needs ", lowering_.least_inputs, " inputs, but has ", inputs_.size());
  if (inputs_.size() > lowering_.most_inputs)
    refuse("it takes ", lowering_.most_inputs, " inputs, but has ", inputs_.size());
  if (outputs_.empty()) refuse("it has no output");
  folder.name = node_.name;
  give(0, lowering_.lower(*this));
  for (const BoundAttribute& attribute : attributes_) {
    if (!attribute.was_read)
      unsupported("with attribute " + in_quotes(attribute.name) + " beside its other inputs and attributes");
  }
  for (std::size_t output = 0; output < outputs_.size(); ++output) {
    if (wants(output) && !outputs_[output]) unsupported("with " + std::to_string(output + 1) + " outputs");
  }
  return std::move(outputs_);
}

Value Call::operator[](std::size_t place) const {
  if (!optional(place)) refuse("input ", place, " is missing");
  return inputs_[place];
}

std::vector<Value> Call::inputs() const {
  std::vector<Value> all(inputs_.size());
  for (std::size_t place = 0; place < all.size(); ++place) all[place] = (*this)[place];
  return all;
}

void Call::require_one_type(std::size_t first, std::size_t last) const {
  const DType type = (*this)[first].type();
  for (std::size_t place = first; place < std::min(last, inputs_.size()); ++place) {
    if (inputs_[place] && inputs_[place].type() != type) {
      refuse("inputs ", first, " and ", place, " must have one type, but are ", type, " and ", inputs_[place].type());
    }
  }
}

Value Call::of_rank(std::size_t place, Index least, Index most) const {
  const Value input = (*this)[place];
  if (input.rank() < least) refuse("input ", place, " needs at least ", least, " axes, but is ", input.result());
  if (input.rank() > most) refuse("input ", place, " may have at most ", most, " axes, but is ", input.result());
  return input;
}

Value Call::list(std::size_t place, std::string_view attribute) {
  if (!optional(place)) return read(attribute, Kind::integers, false) != nullptr ? constant(attribute) : Value();
  const Value given = of_rank(place, 0, 1);
  if (!is_integer(given.type())) refuse("input ", place, " must be integers, but is ", given.result());
  return (given.rank() == 0 ? given.unsqueeze({0}) : given).cast(DType::int64);
}

Value Call::required_list(std::size_t place, std::string_view attribute) {
  const Value given = list(place, attribute);
  return given ? given : (*this)[place];
}

void Call::give(std::size_t output, Value value) {
  if (output < outputs_.size()) outputs_[output] = value;
}

bool Call::has(std::string_view name) const {
  return std::any_of(attributes_.begin(), attributes_.end(), [&](const BoundAttribute& a) { return a.name == name; });
}

const AttributeMessage* Call::read(std::string_view name, std::optional<Kind> kind, bool is_required) {
  constexpr std::string_view kinds[] = {
      "empty",   "a float",          "an integer",         "a string",         "a tensor",
      "a graph", "a list of floats", "a list of integers", "a list of strings"};
  for (BoundAttribute& attribute : attributes_) {
    if (attribute.name != name) continue;
    if (kind && attribute.value->kind != *kind)
      refuse("attribute '", name, "' must be ", kinds[static_cast<int>(*kind)]);
    attribute.was_read = true;
    return attribute.value;
  }
  if (is_required) refuse("attribute '", name, "' is missing");
  return nullptr;
}

Index Call::integer(std::string_view name, std::optional<Index> otherwise) {
  const AttributeMessage* given = read(name, Kind::integer, !otherwise);
  return given != nullptr ? given->integer : *otherwise;
}

bool Call::flag(std::string_view name, bool otherwise) {
  // Runtimes differ on what any other number means.
  const Index value = integer(name, otherwise ? 1 : 0);
  if (value != 0 && value != 1) refuse("attribute '", name, "' must be 0 or 1, not ", value);
  return value == 1;
}

double Call::real(std::string_view name, std::optional<double> otherwise) {
  const AttributeMessage* given = read(name, Kind::real, !otherwise);
  return given != nullptr ? given->real : static_cast<float>(*otherwise);
}

std::string_view Call::text(std::string_view name, std::optional<std::string_view> otherwise) {
  const AttributeMessage* given = read(name, Kind::text, !otherwise);
  return given != nullptr ? given->text : *otherwise;
}

Integers Call::integers(std::string_view name, std::optional<Integers> otherwise) {
  const AttributeMessage* given = read(name, Kind::integers, !otherwise);
  return given != nullptr ? given->integers : *otherwise;
}

Reals Call::reals(std::string_view name) {
  const AttributeMessage* given = read(name, Kind::reals, false);
  return given != nullptr ? given->reals : Reals{};
}

Names Call::texts(std::string_view name) {
  const AttributeMessage* given = read(name, Kind::texts, false);
  return given != nullptr ? given->texts : Names{};
}

DType Call::type(std::string_view name, std::optional<DType> otherwise) {
  if (!otherwise) return element_type(integer(name));
  return integer(name, 0) == 0 ? *otherwise : element_type(integer(name));
}

Value Call::constant(std::string_view name) {
  const AttributeMessage* given = read(name, std::nullopt, false);
  return given != nullptr ? read_constant_(*given) : Value();
}

void Call::irrelevant(std::string_view name) { read(name, std::nullopt, false); }

void Call::unsupported(std::string_view detail) const {
  throw Unsupported(std::string(lowering_.name) + " " + std::string(detail));
}

}  // namespace weft::detail::onnx

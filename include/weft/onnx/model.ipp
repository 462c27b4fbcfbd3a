#pragma once

#include <cstdint>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "weft/io/file.hpp"
#include "weft/onnx/errors.hpp"
#include "weft/onnx/model.hpp"

// The field numbers are those of onnx.proto. As in any protobuf reader, other fields are skipped.

namespace weft::detail::onnx {
namespace wire {

using protozero::pbf_reader;
using Wire = protozero::pbf_wire_type;

constexpr std::uint32_t number(std::uint32_t field) { return protozero::tag_and_type(field, Wire::varint); }
constexpr std::uint32_t bytes(std::uint32_t field) { return protozero::tag_and_type(field, Wire::length_delimited); }
constexpr std::uint32_t word(std::uint32_t field) { return protozero::tag_and_type(field, Wire::fixed32); }
constexpr std::uint32_t long_word(std::uint32_t field) { return protozero::tag_and_type(field, Wire::fixed64); }

inline pbf_reader reader_of(std::string_view message) { return {message.data(), message.size()}; }

inline std::string_view text(pbf_reader& in) {
  const protozero::data_view view = in.get_view();
  return {view.data(), view.size()};
}

inline std::string_view domain(pbf_reader& in) {
  const std::string_view name = text(in);
  return name == "ai.onnx" ? "" : name;
}

/// A longer shape is cut, since it is refused in any case.
inline constexpr std::size_t most_extents = 64;

/// A repeated field may be packed or not.
inline void append_integers(pbf_reader& in, Integers& list, std::size_t most = SIZE_MAX) {
  const auto add = [&](Index value) {
    if (list.size() < most) list.push_back(value);
  };
  if (in.wire_type() == Wire::varint) return add(in.get_int64());
  for (const Index value : in.get_packed_int64()) add(value);
}

// clang-format off
inline std::pair<std::string_view, std::string_view> entry(pbf_reader in) {
  std::pair<std::string_view, std::string_view> result;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case bytes(1): result.first = text(in); break;
      case bytes(2): result.second = text(in); break;
      default: in.skip();
    }
  }
  return result;
}

inline TensorMessage tensor(std::string_view message) {
  TensorMessage result;
  result.message = message;
  for (pbf_reader in = reader_of(message); in.next();) {
    switch (in.tag_and_type()) {
      case number(1): case bytes(1): append_integers(in, result.shape, most_extents); break;
      case number(2): result.element_type = in.get_int64(); break;
      case bytes(3): result.is_sparse_or_segmented = true; in.skip(); break;
      case bytes(8): result.name = text(in); break;
      case bytes(9): result.raw = text(in); break;
      case bytes(13): result.external.push_back(entry(in.get_message())); break;
      case number(14): result.is_external = in.get_int64() != 0; break;
      default: in.skip();
    }
  }
  return result;
}

inline TensorMessage sparse_tensor(pbf_reader in) {
  TensorMessage result = in.next(1, Wire::length_delimited) ? tensor(text(in)) : TensorMessage{};
  result.is_sparse_or_segmented = true;
  return result;
}

inline Integers shape(pbf_reader in) {
  Integers extents;
  while (extents.size() < most_extents && in.next(1, Wire::length_delimited)) {
    pbf_reader extent = in.get_message();
    // Some exporters write -1 for a symbolic extent.
    extents.push_back(extent.next(1, Wire::varint) ? greater(extent.get_int64(), dyn) : dyn);
  }
  return extents;
}

inline void read_tensor_type(pbf_reader in, PortMessage& port) {
  while (in.next()) {
    switch (in.tag_and_type()) {
      case number(1): port.element_type = in.get_int64(); break;
      case bytes(2): port.shape = shape(in.get_message()); break;
      default: in.skip();
    }
  }
}

inline void read_type(pbf_reader in, PortMessage& port) {
  while (in.next()) {
    switch (in.tag_and_type()) {
      case bytes(1): read_tensor_type(in.get_message(), port); continue;
      case bytes(4): port.container = "sequence"; break;
      case bytes(5): port.container = "map"; break;
      case bytes(7): port.container = "opaque"; break;
      case bytes(8): port.container = "sparse tensor"; break;
      case bytes(9): port.container = "optional"; break;
      default: break;
    }
    in.skip();
  }
}

inline PortMessage port(pbf_reader in) {
  PortMessage result;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case bytes(1): result.name = text(in); break;
      case bytes(2): read_type(in.get_message(), result); break;
      default: in.skip();
    }
  }
  if (result.name.empty()) refuse("an input or output has no name");
  return result;
}

inline PortMessage untyped_port(std::string_view name) { return {name, {}, 0, {}}; }

/// Keeps the version if it is that of the default domain.
inline void read_opset(pbf_reader in, std::optional<Index>& opset) {
  std::string_view name;
  Index version = 0;
  while (in.next()) {
    switch (in.tag_and_type()) {
      case bytes(1): name = domain(in); break;
      case number(2): version = in.get_int64(); break;
      default: in.skip();
    }
  }
  if (name.empty()) opset = version;
}

class Parser {
 public:
  ModelMessage parse(std::string_view file) && {
    defer({});
    for (pbf_reader in = reader_of(file); in.next();) {
      switch (in.tag_and_type()) {
        case bytes(7): deferred_[0] = text(in); break;
        case bytes(8): read_opset(in.get_message(), model_.opset); break;
        case bytes(25): read_function(in.get_message()); break;
        default: in.skip();
      }
    }
    if (deferred_[0].empty()) refuse("the file holds no graph; it is truncated or not an ONNX model");
    for (std::size_t place = 0; place < deferred_.size(); ++place) {
      if (deferred_[place].empty()) continue;
      GraphMessage parsed = graph(reader_of(deferred_[place]));
      model_.graphs[place] = std::move(parsed);
    }
    return std::move(model_);
  }

 private:
  std::size_t defer(std::string_view graph) {
    deferred_.push_back(graph);
    model_.graphs.emplace_back();
    return deferred_.size() - 1;
  }

  std::size_t keep(TensorMessage tensor) {
    model_.tensors.push_back(std::move(tensor));
    return model_.tensors.size() - 1;
  }

  AttributeMessage attribute(pbf_reader in) {
    using Kind = AttributeMessage::Kind;
    AttributeMessage result;
    Kind seen = Kind::none;
    while (in.next()) {
      switch (in.tag_and_type()) {
        case bytes(1): result.name = text(in); break;
        case word(2): result.real = in.get_float(); seen = Kind::real; break;
        case number(3): result.integer = in.get_int64(); seen = Kind::integer; break;
        case bytes(4): result.text = text(in); seen = Kind::text; break;
        case bytes(5): result.tensor = keep(tensor(text(in))); seen = Kind::tensor; break;
        case bytes(6): result.graph = defer(text(in)); seen = Kind::graph; break;
        case word(7): result.reals.push_back(in.get_float()); seen = Kind::reals; break;
        case bytes(7):
          for (const float value : in.get_packed_float()) result.reals.push_back(value);
          seen = Kind::reals;
          break;
        case number(8): case bytes(8): append_integers(in, result.integers); seen = Kind::integers; break;
        case bytes(9): result.texts.push_back(text(in)); seen = Kind::texts; break;
        case number(20):
          result.kind = static_cast<Kind>(lesser(in.get_uint32(), static_cast<Index>(Kind::other)));
          break;
        case bytes(21): result.reference = text(in); break;
        default: in.skip();
      }
    }
    if (result.name.empty()) refuse("an attribute has no name");
    if (result.kind == Kind::none) result.kind = seen;
    if (seen != Kind::none && seen != result.kind) {
      refuse("attribute ", in_quotes(result.name), " holds another kind of value than it declares");
    }
    return result;
  }

  NodeMessage node(pbf_reader in) {
    NodeMessage result;
    while (in.next()) {
      switch (in.tag_and_type()) {
        case bytes(1): result.inputs.push_back(text(in)); break;
        case bytes(2): result.outputs.push_back(text(in)); break;
        case bytes(3): result.name = text(in); break;
        case bytes(4): result.op = text(in); break;
        case bytes(5): result.attributes.push_back(attribute(in.get_message())); break;
        case bytes(7): result.domain = domain(in); break;
        case bytes(8): result.overload = text(in); break;
        default: in.skip();
      }
    }
    if (result.op.empty()) refuse("a node has no operator");
    return result;
  }

  GraphMessage graph(pbf_reader in) {
    GraphMessage result;
    while (in.next()) {
      switch (in.tag_and_type()) {
        case bytes(1): result.nodes.push_back(node(in.get_message())); break;
        case bytes(5): result.initializers.push_back(keep(tensor(text(in)))); break;
        case bytes(11): result.inputs.push_back(port(in.get_message())); break;
        case bytes(12): result.outputs.push_back(port(in.get_message())); break;
        case bytes(15): result.initializers.push_back(keep(sparse_tensor(in.get_message()))); break;
        default: in.skip();
      }
    }
    return result;
  }

  void read_function(pbf_reader in) {
    std::string_view name, family, overload;
    FunctionMessage function;
    function.body = defer({});
    GraphMessage body;
    while (in.next()) {
      switch (in.tag_and_type()) {
        case bytes(1): name = text(in); break;
        case bytes(4): body.inputs.push_back(untyped_port(text(in))); break;
        case bytes(5): body.outputs.push_back(untyped_port(text(in))); break;
        case bytes(6): function.attributes.emplace_back().name = text(in); break;
        case bytes(7): body.nodes.push_back(node(in.get_message())); break;
        case bytes(9): read_opset(in.get_message(), function.opset); break;
        case bytes(10): family = domain(in); break;
        case bytes(11): function.attributes.push_back(attribute(in.get_message())); break;
        case bytes(13): overload = text(in); break;
        default: in.skip();
      }
    }
    model_.graphs[function.body] = std::move(body);
    if (!model_.functions.emplace(std::tuple(family, name, overload), std::move(function)).second) {
      refuse("function ", in_quotes(name), " is defined twice");
    }
  }

  ModelMessage model_;
  Names deferred_;
};
// clang-format on

constexpr std::uint32_t typed_field(DType type) {
  if (type == DType::float32) return 4;
  if (type == DType::int64) return 7;
  if (type == DType::float64) return 10;
  return type == DType::uint32 || type == DType::uint64 ? 11 : 5;
}

inline std::string typed_bytes(std::string_view message, DType type) {
  std::string result;
  const auto add = [&](std::uint64_t bits) {
    if (type == DType::boolean) bits = bits != 0 ? 1 : 0;
    result.append(reinterpret_cast<const char*>(&bits), size_of(type));
  };
  const bool is_fixed = type == DType::float32 || type == DType::float64;
  for (pbf_reader in = reader_of(message); in.next(typed_field(type));) {
    if (in.wire_type() == Wire::length_delimited && is_fixed) {
      result += text(in);
    } else if (in.wire_type() == Wire::length_delimited) {
      for (const std::uint64_t bits : in.get_packed_uint64()) add(bits);
    } else if (in.wire_type() == Wire::varint && !is_fixed) {
      add(in.get_uint64());
    } else if (in.wire_type() == Wire::fixed32 && type == DType::float32) {
      add(in.get_fixed32());
    } else if (in.wire_type() == Wire::fixed64 && type == DType::float64) {
      add(in.get_fixed64());
    } else {
      in.skip();
    }
  }
  return result;
}

template <class Read>
auto checked(const Read& read) {
  try {
    return read();
  } catch (const protozero::end_of_buffer_exception&) {
    refuse("a field runs past the end of its data; the file is truncated or not an ONNX model");
  } catch (const protozero::exception& error) {
    refuse("the file is damaged or not an ONNX model (", error.what(), ")");
  }
}

}  // namespace wire

ModelMessage parse_model(std::string_view file) {
  if (file.starts_with("version https://git-lfs")) refuse("the file is a Git LFS pointer; fetch it with git lfs pull");
  return wire::checked([&] {
    check_counts(file);
    return wire::Parser().parse(file);
  });
}

std::string typed_bytes(const TensorMessage& tensor, DType type) {
  return wire::checked([&] { return wire::typed_bytes(tensor.message, type); });
}

std::string in_quotes(std::string_view text) { return "'" + excerpt(text) + "'"; }

std::string operator_name(const NodeMessage& node) {
  return (node.domain.empty() ? "" : excerpt(node.domain) + ".") + excerpt(node.op);
}

std::string describe(const NodeMessage& node) {
  const std::string op = excerpt(node.op);
  if (!node.name.empty()) return "node " + in_quotes(node.name) + " (" + op + ")";
  return node.outputs.empty() ? "a node (" + op + ")"
                              : "the node that gives " + in_quotes(node.outputs[0]) + " (" + op + ")";
}

}  // namespace weft::detail::onnx

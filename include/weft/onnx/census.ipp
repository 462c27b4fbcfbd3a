#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>

#include "weft/onnx/errors.hpp"
#include "weft/onnx/model.hpp"

// Two bytes of a file can stand for a message that takes over a hundred in memory, so the messages are counted first.

namespace weft::detail::onnx {
namespace census {

inline constexpr Index most_nodes = 1'000'000;
inline constexpr Index most_tensors = 250'000;
inline constexpr Index most_parts = 10'000'000;

enum class Message : std::uint8_t { model, function, graph, node, attribute, tensor, other };

/// What a field holds, by its number in onnx.proto.
constexpr Message held_in(Message parent, std::uint32_t field) {
  switch (parent) {
    case Message::model:
      return field == 7 ? Message::graph : (field == 25 ? Message::function : Message::other);
    case Message::function:
      return field == 7 ? Message::node : (field == 11 ? Message::attribute : Message::other);
    case Message::graph:
      return field == 1 ? Message::node : (field == 5 || field == 15 ? Message::tensor : Message::other);
    case Message::node:
      return field == 5 ? Message::attribute : Message::other;
    case Message::attribute:
      return field == 5 ? Message::tensor : (field == 6 ? Message::graph : Message::other);
    default:
      return Message::other;
  }
}

struct Counts {
  Index nodes = 0, tensors = 0, parts = 0;

  /// `depth` is the number of graphs around the message.
  void add(Message message, protozero::pbf_reader in, Index depth) {
    if (++parts > most_parts) refuse("the model has more than ", most_parts, " names, attributes and other parts");
    if (message == Message::other) return;
    if (message == Message::node && ++nodes > most_nodes) refuse("the model has more than ", most_nodes, " nodes");
    if (message == Message::tensor && ++tensors > most_tensors)
      refuse("the model has more than ", most_tensors, " tensors");
    if (message == Message::graph) check_depth(depth++);
    while (in.next()) {
      if (in.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const Message inner = held_in(message, in.tag());
        add(inner, in.get_message(), depth);
      } else {
        in.skip();
      }
    }
  }
};

}  // namespace census

void check_counts(std::string_view file) {
  census::Counts().add(census::Message::model, {file.data(), file.size()}, 0);
}

}  // namespace weft::detail::onnx

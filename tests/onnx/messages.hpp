#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/files.hpp"
#include "weft/onnx/load.hpp"

// ONNX files as strings of protobuf fields, which a test joins with + and may break in any way. Each function gives a
// field of the message that usually holds it.

namespace weft::test::onnx {

using Bytes = std::string;
using Names = std::vector<std::string>;

// ONNX's numbers for element types.
enum Type : std::uint8_t {
  f32 = 1,
  u8,
  i8,
  u16,
  i16,
  i32,
  i64,
  string,
  boolean,
  f16,
  f64,
  u32,
  u64,
  complex64,
  int4 = 22
};

inline Bytes varint(Index value) {
  Bytes bytes;
  auto rest = static_cast<std::uint64_t>(value);
  for (; rest >= 128; rest >>= 7) bytes += static_cast<char>(rest | 128);
  return bytes + static_cast<char>(rest);
}

inline Bytes number(Index field, Index value) { return varint(field * 8) + varint(value); }
inline Bytes nested(Index field, const Bytes& bytes) {
  return varint(field * 8 + 2) + varint(std::ssize(bytes)) + bytes;
}

inline Bytes each(Index field, const Names& names) {
  Bytes bytes;
  for (const std::string& name : names) bytes += nested(field, name);
  return bytes;
}

inline Bytes packed(Index field, const Integers& values) {
  Bytes bytes;
  for (const Index value : values) bytes += varint(value);
  return nested(field, bytes);
}

inline Bytes raw(const Bytes& bytes) { return nested(9, bytes); }
inline Bytes external(const std::string& location, const std::string& offset = "0") {
  return number(14, 1) + nested(13, nested(1, "location") + nested(2, location)) +
         nested(13, nested(1, "offset") + nested(2, offset));
}

inline Bytes initializer(const std::string& name, Type type, const Integers& shape, const Bytes& data) {
  return nested(5, packed(1, shape) + number(2, type) + nested(8, name) + data);
}
inline Bytes list(const std::string& name, const Integers& values) {
  return initializer(name, i64, {std::ssize(values)}, packed(7, values));
}

/// A `dyn` extent is symbolic.
inline Bytes port(const std::string& name, Type type, const Integers& shape) {
  Bytes extents;
  for (const Index extent : shape) extents += nested(1, extent == dyn ? nested(2, "n") : number(1, extent));
  return nested(1, name) + nested(2, nested(1, number(1, type) + nested(2, extents)));
}
inline Bytes input(const std::string& name, const Integers& shape, Type type = f32) {
  return nested(11, port(name, type, shape));
}
inline Bytes output(const std::string& name) { return nested(12, nested(1, name)); }

inline Bytes attribute(const std::string& name, Index kind, const Bytes& value, Index field = 5) {
  return nested(field, nested(1, name) + number(20, kind) + value);
}
inline Bytes real(const std::string& name, float value, Index field = 5) {
  return attribute(name, 1, varint(2 * 8 + 5) + bytes_of({value}), field);
}
inline Bytes integer(const std::string& name, Index value) { return attribute(name, 2, number(3, value)); }
inline Bytes text(const std::string& name, const std::string& value) { return attribute(name, 3, nested(4, value)); }
inline Bytes subgraph(const std::string& name, const Bytes& graph) { return attribute(name, 5, nested(6, graph)); }
inline Bytes integers(const std::string& name, const Integers& values) { return attribute(name, 7, packed(8, values)); }
inline Bytes branches(const Bytes& then, const Bytes& otherwise) {
  return subgraph("then_branch", then) + subgraph("else_branch", otherwise);
}
inline Bytes domain(const std::string& name) { return nested(7, name); }

/// A graph holds its nodes in field 1, and a function in field 7.
inline Bytes node(const std::string& op, const Names& inputs, const Names& outputs, const Bytes& rest = {},
                  Index field = 1) {
  return nested(field, each(1, inputs) + each(2, outputs) + nested(4, op) + rest);
}

/// In the domain "local".
inline Bytes function(const std::string& name, const Names& inputs, const Names& outputs, const Bytes& rest) {
  return nested(25, nested(1, name) + nested(10, "local") + each(4, inputs) + each(5, outputs) + rest);
}

inline Bytes model(const Bytes& graph, Index opset = 18) {
  return number(1, 9) + nested(7, graph) + nested(8, number(2, opset));
}

inline Graph load(const Bytes& file) {
  const Folder folder;
  return load_onnx(folder.file(file));
}

inline void check_refused(const Bytes& file, const std::string& cause) {
  const Folder folder;
  const std::string path = folder.file(file);
  test::check_refused(path, cause, [&] { load_onnx(path); });
}

}  // namespace weft::test::onnx

// Changes of single bytes seldom leave a text or a nested message whole, so they would test little but the parsers.

#include <cstdint>
#include <cstring>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <vector>

#include "harness.hpp"

namespace {

/// Small, or within 2 of a power of two, and of either sign.
std::uint64_t edge_integer(Random& random) {
  constexpr unsigned powers[] = {8, 16, 20, 24, 30, 31, 32, 40, 61, 62, 63};
  const std::uint64_t large = (std::uint64_t{1} << powers[random() % std::size(powers)]) + random() % 4 - 2;
  const std::uint64_t size = random() % 2 == 0 ? random() % (random() % 4 == 0 ? 30 : 5) : large;
  return random() % 4 == 0 ? 0 - size : size;
}

float edge_float(Random& random) {
  using Limits = std::numeric_limits<float>;
  constexpr float edges[] = {0, 1e-30F, 0.5F, 1, 3, 1e10F, 1e19F, 3e38F, Limits::infinity(), Limits::quiet_NaN()};
  return edges[random() % std::size(edges)] * (random() % 4 == 0 ? -1.0F : 1.0F);
}

struct Span {
  std::size_t start, size;
};

/// Some run of these characters, or nothing.
Span some_run(const std::string& text, const char* characters, Random& random) {
  std::vector<Span> runs;
  for (std::size_t at = 0; (at = text.find_first_of(characters, at)) != std::string::npos; at += runs.back().size) {
    runs.push_back({at, std::strspn(text.c_str() + at, characters)});
  }
  return runs.empty() ? Span{} : runs[random() % runs.size()];
}

using Wire = protozero::pbf_wire_type;

struct Field {
  std::uint32_t number;
  Wire wire;
  std::uint64_t bits = 0;
  std::string bytes = {};
};

/// None unless the bytes are a message.
std::vector<Field> fields_of(const std::string& message) {
  std::vector<Field> fields;
  try {
    for (protozero::pbf_reader in(message); in.next();) {
      Field& field = fields.emplace_back(Field{in.tag(), in.wire_type()});
      if (field.wire == Wire::varint) field.bits = in.get_uint64();
      if (field.wire == Wire::fixed32) field.bits = in.get_fixed32();
      if (field.wire == Wire::fixed64) field.bits = in.get_fixed64();
      if (field.wire == Wire::length_delimited) field.bytes = in.get_bytes();
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

std::string message_of(const std::vector<Field>& fields) {
  std::string message;
  protozero::pbf_writer out(message);
  for (const Field& field : fields) {
    if (field.wire == Wire::varint) out.add_uint64(field.number, field.bits);
    if (field.wire == Wire::fixed32) out.add_fixed32(field.number, static_cast<std::uint32_t>(field.bits));
    if (field.wire == Wire::fixed64) out.add_fixed64(field.number, field.bits);
    if (field.wire == Wire::length_delimited) out.add_bytes(field.number, field.bytes);
  }
  return message;
}

/// Where the numbers are, a field has more of the chances.
Field& some_field(std::vector<Field>& fields, Random& random) {
  Field& one = fields[random() % fields.size()];
  for (Field& other : fields) {
    if (other.bytes.size() > 4 * (one.bytes.size() + 8) && random() % 2 == 0) return other;
  }
  return one;
}

}  // namespace

void mutate_text(std::string& text, Random& random) {
  if (random() % 4 == 0) {
    constexpr const char* letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_:";
    const Span from = some_run(text, letters, random), to = some_run(text, letters, random);
    text.replace(to.start, to.size, text.substr(from.start, from.size));
    return;
  }
  const Span to = some_run(text, "-.0123456789", random);
  const std::string number = std::to_string(static_cast<std::int64_t>(edge_integer(random)));
  const std::string choices[] = {number, number, number, number + "," + text.substr(to.start, to.size),
                                 "null", "1e300"};
  text.replace(to.start, to.size, choices[random() % std::size(choices)]);
}

void mutate_header(std::string& file, std::size_t offset, std::size_t width, Random& random) {
  if (file.size() < offset + width) return;
  std::uint64_t length = 0;
  std::memcpy(&length, &file[offset], width);
  std::string header = file.substr(offset + width, length);
  const std::size_t old_length = header.size();
  mutate_text(header, random);
  length = header.size();
  std::memcpy(&file[offset], &length, width);
  file.replace(offset + width, old_length, header);
}

void mutate_binary(std::string& bytes, Random& random) {
  const std::size_t width = std::size_t{2} << (random() % 3);
  if (bytes.size() < width) return;
  const std::size_t step = bytes.size() % width == 0 ? width : 1;
  char* const to = &bytes[random() % (bytes.size() - width + 1) / step * step];
  const std::uint64_t integer = edge_integer(random);
  const float real = edge_float(random);
  std::memcpy(to, width == sizeof real && random() % 2 == 0 ? static_cast<const void*>(&real) : &integer, width);
}

void mutate_protobuf(std::string& message, Random& random) {
  std::vector<Field> fields = fields_of(message);
  if (fields.empty()) return mutate_binary(message, random);
  const Field other = fields[random() % fields.size()];
  Field& field = some_field(fields, random);
  const auto choice = random() % 24;
  if (choice == 0) {
    fields.erase(fields.begin() + (&field - fields.data()));
  } else if (choice == 1) {
    fields.push_back(other);
  } else if (choice == 2) {
    field.bytes = other.bytes;
  } else if (field.wire == Wire::length_delimited) {
    mutate_protobuf(field.bytes, random);
  } else if (field.wire == Wire::fixed32) {
    const float real = edge_float(random);
    std::memcpy(&field.bits, &real, sizeof real);
  } else {
    field.bits = edge_integer(random);
  }
  message = message_of(fields);
}

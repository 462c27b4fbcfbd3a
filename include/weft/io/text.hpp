#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "weft/core/config.hpp"

// Names come from files, and may hold any bytes.

namespace weft::detail::inline WEFT_ISA {

/// The bytes of the UTF-8 character at the start of `text`, or 0 if there is none.
constexpr std::size_t character_length(std::string_view text) {
  const auto byte = [&](std::size_t at) { return at < text.size() ? static_cast<unsigned char>(text[at]) : 0xFFU; };
  const unsigned first = byte(0);
  if (first < 0x80) return 1;
  if (first < 0xC2 || first > 0xF4) return 0;
  // The second byte's range rules out overlong forms, surrogates and all past U+10FFFF.
  if (byte(1) < (first == 0xE0 ? 0xA0U : (first == 0xF0 ? 0x90U : 0x80U))) return 0;
  if (byte(1) > (first == 0xED ? 0x9FU : (first == 0xF4 ? 0x8FU : 0xBFU))) return 0;
  const std::size_t length = first < 0xE0 ? 2 : (first < 0xF0 ? 3 : 4);
  for (std::size_t at = 2; at < length; ++at) {
    if ((byte(at) & 0xC0U) != 0x80) return 0;
  }
  return length;
}

constexpr bool is_utf8(std::string_view text) {
  while (const std::size_t length = character_length(text)) text.remove_prefix(length);
  return text.empty();
}

/// Two digits for each byte.
inline std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const char letter : bytes) {
    const auto byte = static_cast<unsigned char>(letter);
    hex.append({digits[byte >> 4U], digits[byte & 15U]});
  }
  return hex;
}

/// UTF-8 on one line that no terminal takes for a command: control characters and stray bytes become `\xNN`.
inline std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, character_length(text));
    const bool escaped = character < " " || character == "\x7F" || (character >= "\xC2\x80" && character < "\xC2\xA0");
    shown += escaped ? "\\x" + to_hex(text.substr(0, 1)) : std::string(character);
    text.remove_prefix(escaped ? 1 : character.size());
  }
  return shown;
}

/// `printable`, in double quotes.
inline std::string in_quotes(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '"' || c == '\\' ? 1 : 0, '\\').push_back(c);
  return '"' + printable(escaped) + '"';
}

/// For a quoted string of Graphviz's DOT.
inline std::string dot_escaped(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c == '&' ? "&amp;" : std::string(1, c);
  }
  return escaped;
}

}  // namespace weft::detail::inline WEFT_ISA

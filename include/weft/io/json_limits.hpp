#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "weft/core/error.hpp"

namespace weft::detail::inline WEFT_ISA {

struct JsonLimits {
  std::size_t nesting;
  std::size_t items;  ///< of one array or object
};

/// Refuses a text that is past the limits before the parser spends time and memory on it. `what` names the text. Other
/// faults are left to the parser, which stops at the first.
inline void check_json_limits(std::string_view where, const char* what, std::string_view text, JsonLimits limits) {
  // The parser would take a zero byte for the end of the text.
  if (text.find('\0') != std::string_view::npos) fail(where, what, " is not valid JSON: it has a zero byte");
  std::vector<std::size_t> commas;  // of each array and object that is open
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) {
        if (text[at] == '\\') ++at;
      }
    } else if (c == '[' || c == '{') {
      if (commas.size() == limits.nesting) fail(where, what, " nests deeper than ", limits.nesting, " levels");
      commas.push_back(0);
    } else if (c == ',' || c == ']' || c == '}') {
      if (commas.empty()) return;
      if (c != ',') {
        commas.pop_back();
      } else if (++commas.back() == limits.items) {
        fail(where, what, " has more than ", limits.items, " items in one list or object");
      }
    }
  }
}

}  // namespace weft::detail::inline WEFT_ISA

#pragma once

#include <cstddef>
#include <string>

namespace weft::detail {

/// For a message: `text_of(place)` of the first few of `count` things, with commas.
template <class TextOf>
std::string brief_list(std::size_t count, const TextOf& text_of) {
  constexpr std::size_t most = 12;
  std::string text = count == 0 ? "none" : "";
  for (std::size_t place = 0; place < count && place < most; ++place) {
    text.append(place > 0 ? ", " : "").append(text_of(place));
  }
  return count > most ? text + " and " + std::to_string(count - most) + " more" : text;
}

}  // namespace weft::detail

#pragma once

#include <string>

#include "weft/core/error.hpp"

namespace weft::detail::onnx {

/// The file breaks ONNX's rules or one of the importer's limits. `load_onnx` adds the path and the node.
template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  throw Error(text);
}

/// The model is valid, but needs something that weft lacks. These are collected into one message.
class Unsupported : public Error {
 public:
  using Error::Error;
};

/// An error's text without the library's name.
inline std::string cause_of(const Error& error) {
  const std::string_view text = error.what();
  const std::string_view prefix = "weft::";
  return std::string(text.starts_with(prefix) ? text.substr(prefix.size()) : text);
}

}  // namespace weft::detail::onnx

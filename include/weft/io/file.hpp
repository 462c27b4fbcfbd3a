#pragma once

#include <unistd.h>

#include <bit>
#include <cerrno>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "weft/core/error.hpp"

namespace weft::detail::inline WEFT_ISA {

static_assert(std::endian::native == std::endian::little, "weft: the file formats need a little-endian machine");

/// How every error about a file begins: the `where` of `fail`.
inline std::string file_context(std::string_view function, const std::filesystem::path& path) {
  std::string context(function);
  context.append(": ").append(path.string());
  return context;
}

/// Text from a file, cut to a length that suits a message.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string shown(text.substr(0, longest));
  for (char& c : shown) c = static_cast<unsigned char>(c) < ' ' ? '?' : c;
  return text.size() > longest ? shown + "..." : shown;
}

[[noreturn]] inline void fail_with_errno(std::string_view where, const char* action) {
  fail(where, "cannot ", action, ": ", std::generic_category().message(errno));
}

/// Closes a file descriptor at the end of its scope.
struct Descriptor {
  int number;

  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) ::close(number);
  }
};

}  // namespace weft::detail::inline WEFT_ISA

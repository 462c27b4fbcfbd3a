#pragma once

#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <string_view>

#include "weft/core/config.hpp"

namespace weft {

/// What weft throws: a bad shape, axis, index, option or file.
class Error : public std::runtime_error {
 public:
  WEFT_TAGGED explicit Error(const std::string& message) : std::runtime_error(message) {}
};

namespace detail::inline WEFT_ISA {

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_arithmetic_v<Part>) {
    text += std::to_string(part);
  } else if constexpr (std::is_convertible_v<const Part&, std::string_view>) {
    text += std::string_view(part);
  } else {
    text += to_string(part);
  }
}

/// Throws "weft::<where>: <parts...>". The parts come by value so that the caller's own can stay in registers.
template <class... Parts>
[[noreturn, gnu::cold]] WEFT_NOINLINE void fail(std::string_view where, Parts... parts) {
  std::string text = "weft::";
  text.append(where).append(": ");
  (append(text, parts), ...);
#ifdef __cpp_exceptions
  throw Error(text);
#else
  std::fprintf(stderr, "%s\n", text.c_str());
  std::abort();
#endif
}

/// Calls `work()`. If that fails, `explain(cause)` is to fail again with more context.
template <class Work, class Explain>
decltype(auto) explain_failure(const Work& work, [[maybe_unused]] const Explain& explain) {
#ifdef __cpp_exceptions
  try {
    return work();
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    explain(cause.starts_with("weft::") ? cause.substr(6) : cause);
    throw;
  }
#else
  return work();
#endif
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

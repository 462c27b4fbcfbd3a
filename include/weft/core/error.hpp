#pragma once

#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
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

// Every file compiles these, so they use as little of std::string as they can.

WEFT_NOINLINE inline void append_text(std::string& text, std::string_view more) { text.append(more); }

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::is_integral_v<Part>) {
    char digits[24];
    if constexpr (std::is_signed_v<Part>) {
      std::snprintf(digits, sizeof(digits), "%lld", static_cast<long long>(part));
    } else {
      std::snprintf(digits, sizeof(digits), "%llu", static_cast<unsigned long long>(part));
    }
    append_text(text, digits);
  } else if constexpr (std::is_arithmetic_v<Part>) {
    append_text(text, std::to_string(part));
  } else if constexpr (std::is_convertible_v<const Part&, std::string_view>) {
    append_text(text, part);
  } else {
    append_text(text, to_string(part));
  }
}

/// A part of a message without its type, so that all messages share one function that joins and throws them.
struct MessagePart {
  const void* value;
  void (*append_to)(std::string& text, const void* value);
};

template <class Part>
[[gnu::cold]] void append_erased(std::string& text, const void* part) {
  append(text, *static_cast<const Part*>(part));
}

[[noreturn, gnu::cold]] WEFT_NOINLINE inline void fail_with(std::string_view where,
                                                            std::initializer_list<MessagePart> parts) {
  std::string text;
  append_text(text, "weft::");
  append_text(text, where);
  append_text(text, ": ");
  for (const MessagePart& part : parts) part.append_to(text, part.value);
#ifdef __cpp_exceptions
  throw Error(text);
#else
  std::fprintf(stderr, "%s\n", text.c_str());
  std::abort();
#endif
}

/// Throws "weft::<where>: <parts...>". The parts come by value so that the caller's own can stay in registers.
template <class... Parts>
[[noreturn, gnu::cold]] WEFT_NOINLINE void fail(std::string_view where, Parts... parts) {
  fail_with(where, {{&parts, append_erased<Parts>}...});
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

#pragma once

#include <algorithm>
#include <mutex>
#include <utility>

#include "weft/graph/intrinsics.hpp"

namespace weft::detail {
namespace intrinsic_registry {

inline std::mutex mutex;

inline std::vector<RegisteredIntrinsic>& entries() {
  static std::vector<RegisteredIntrinsic> list;
  return list;
}

inline bool has_types(const RegisteredIntrinsic& entry, DType result, std::span<const DType> arguments) {
  return entry.result == result &&
         std::equal(arguments.begin(), arguments.end(), entry.arguments.begin(), entry.arguments.end());
}

/// Such as `float32(float32, int8)`.
inline std::string signature(DType result, std::span<const DType> arguments) {
  std::string listed;
  for (const DType argument : arguments) listed.append(listed.empty() ? "" : ", ").append(to_string(argument));
  return std::string(to_string(result)) + "(" + listed + ")";
}

}  // namespace intrinsic_registry

void add_intrinsic(RegisteredIntrinsic intrinsic) {
  using namespace intrinsic_registry;
  if (intrinsic.name.empty()) fail("register_intrinsic", "the name must not be empty");
  const std::lock_guard<std::mutex> lock(mutex);
  std::erase_if(entries(), [&](const RegisteredIntrinsic& entry) {
    return entry.name == intrinsic.name && has_types(entry, intrinsic.result, intrinsic.arguments);
  });
  entries().push_back(std::move(intrinsic));
}

bool has_intrinsic(std::string_view name, DType result, std::span<const DType> arguments) {
  using namespace intrinsic_registry;
  const std::lock_guard<std::mutex> lock(mutex);
  return std::any_of(entries().begin(), entries().end(), [&](const RegisteredIntrinsic& entry) {
    return entry.name == name && has_types(entry, result, arguments);
  });
}

RegisteredIntrinsic intrinsic_named(std::string_view name, DType result, std::span<const DType> arguments) {
  using namespace intrinsic_registry;
  const std::lock_guard<std::mutex> lock(mutex);
  for (const RegisteredIntrinsic& entry : entries()) {
    if (entry.name == name && has_types(entry, result, arguments)) return entry;
  }
  fail("intrinsic", "no function '", name, "' is registered as ", signature(result, arguments),
       "; call weft::register_intrinsic first");
}

std::string name_of_intrinsic(const void* type, const void* function, DType result, std::span<const DType> arguments) {
  using namespace intrinsic_registry;
  const std::lock_guard<std::mutex> lock(mutex);
  for (const RegisteredIntrinsic& entry : entries()) {
    if (has_types(entry, result, arguments) && entry.is(type, function)) return entry.name;
  }
  fail("trace", "a graph calls a function by its name; pass this one to weft::register_intrinsic first, as ",
       signature(result, arguments));
}

}  // namespace weft::detail

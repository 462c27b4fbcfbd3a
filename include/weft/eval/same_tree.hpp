#pragma once

#include <cstddef>
#include <utility>

#include "weft/expr/node.hpp"

namespace weft::detail::inline WEFT_ISA {

/// Whether two trees of one type compute the same: they have equal attributes, and operands at the same address and
/// layout. Numbers and small tensors are held by value, so those are compared bit for bit.
template <class E>
bool same_tree(const E& a, const E& b) {
  if constexpr (IsScalar<E>) {
    return __builtin_memcmp(&a.value, &b.value, sizeof(a.value)) == 0;  // NOLINT(bugprone-suspicious-memory-comparison)
  } else if constexpr (IsNode<E>) {
    return a.op == b.op && same_shape(a.shape(), b.shape()) && a.operands.apply([&](const auto&... mine) {
      return b.operands.apply([&](const auto&... theirs) { return (same_tree(mine, theirs) && ...); });
    });
  } else if constexpr (!InMemory<E>) {
    return true;
  } else if constexpr (IsStrided<E>) {
    return a.data() == b.data() && same_shape(a.shape(), b.shape()) && same_shape(a.strides(), b.strides());
  } else {
    const std::size_t bytes = static_cast<std::size_t>(count_of(a.shape())) * sizeof(value_t<E>);
    return same_shape(a.shape(), b.shape()) && __builtin_memcmp(a.data(), b.data(), bytes) == 0;
  }
}

}  // namespace weft::detail::inline WEFT_ISA

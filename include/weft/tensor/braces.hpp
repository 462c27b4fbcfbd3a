#pragma once

#include <cstddef>
#include <initializer_list>

#include "weft/core/dims.hpp"

// Nested braces as a tensor's values.

namespace weft::detail {

template <class T, std::size_t Depth>
struct Nested {
  using Type = std::initializer_list<typename Nested<T, Depth - 1>::Type>;
};
template <class T>
struct Nested<T, 0> {
  using Type = T;
};

template <class T, std::size_t Rank>
using Braces = typename Nested<T, Rank>::Type;

inline namespace WEFT_ISA {

/// The lengths of the first list at each depth.
template <std::size_t Depth, class List>
void measure_braces(const List& list, Index* shape) {
  if constexpr (Depth > 0) {
    *shape = static_cast<Index>(list.size());
    if (list.size() > 0) measure_braces<Depth - 1>(*list.begin(), shape + 1);
  }
}

template <std::size_t Depth, class List, class T>
T* copy_braces(const List& list, const Index* shape, T* out) {
  if constexpr (Depth == 0) {
    *out++ = list;
  } else {
    if (static_cast<Index>(list.size()) != *shape) {
      fail("Tensor", "the braces are ragged: one list has ", *shape, " entries and another ", list.size());
    }
    for (const auto& entry : list) out = copy_braces<Depth - 1>(entry, shape + 1, out);
  }
  return out;
}

}  // namespace WEFT_ISA
}  // namespace weft::detail

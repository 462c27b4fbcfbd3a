#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "weft/tensor/any_tensor.hpp"

namespace weft {

/// An entry to save. It shares contiguous elements, as an expression does, and evaluates any others at once.
struct NamedTensor {
  std::string name;
  detail::AnyElements elements;

  template <detail::HasElements X>
  WEFT_TAGGED NamedTensor(std::string_view entry_name, const X& x)
      : name(entry_name), elements(detail::elements_of(x)) {}

  WEFT_INLINE NamedTensor(const NamedTensor&) = default;
  WEFT_INLINE NamedTensor(NamedTensor&&) noexcept = default;
  WEFT_INLINE NamedTensor& operator=(const NamedTensor&) = default;
  WEFT_INLINE NamedTensor& operator=(NamedTensor&&) noexcept = default;
  WEFT_INLINE ~NamedTensor() = default;
};

namespace detail::inline WEFT_ISA {

/// A map, or a vector of pairs of name and tensor.
template <class Pairs>
concept NamedPairs = requires(const Pairs& pairs) {
  pairs.size();
  NamedTensor(pairs.begin()->first, pairs.begin()->second);
};

template <NamedPairs Pairs>
std::vector<NamedTensor> named_tensors(const Pairs& pairs) {
  std::vector<NamedTensor> entries;
  entries.reserve(pairs.size());
  for (const auto& [name, tensor] : pairs) entries.emplace_back(name, tensor);
  return entries;
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

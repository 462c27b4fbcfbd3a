#pragma once

#include <cstddef>
#include <string_view>

#include "weft/tensor/any_elements.hpp"

// Elements as the bytes of a file.

namespace weft::detail::inline WEFT_ISA {

inline std::string_view raw_bytes(const AnyElements& elements) {
  return {reinterpret_cast<const char*>(elements.data), elements.byte_count()};
}

/// Whether every byte is one that a C++ bool may hold.
inline bool are_bools(std::string_view bytes) {
  unsigned char seen = 0;
  for (const char byte : bytes) seen |= static_cast<unsigned char>(byte);
  return seen <= 1;
}

/// An aligned copy. Any bool byte but 0 becomes true, as NumPy reads it.
inline AnyElements elements_from_raw(std::string_view bytes, DType type, const Dims& shape) {
  if (type != DType::boolean) return copied_elements(bytes.data(), type, shape);
  AnyElements result = uninitialized_elements(type, shape);
  convert_run(reinterpret_cast<const unsigned char*>(bytes.data()), reinterpret_cast<bool*>(result.data),
              shape.product());
  return result;
}

}  // namespace weft::detail::inline WEFT_ISA

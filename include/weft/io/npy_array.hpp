#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "weft/io/npy_header.hpp"
#include "weft/io/raw_elements.hpp"
#include "weft/kernels/map.hpp"
#include "weft/tensor/any_tensor.hpp"

// From the bytes of an npy file to a tensor.

namespace weft::detail::inline WEFT_ISA {

/// Calls `visitor(U{})` with the unsigned integer that is as wide as `type`.
template <class Visitor>
void visit_width(DType type, Visitor visitor) {
  if (size_of(type) == 1) visitor(std::uint8_t{});
  if (size_of(type) == 2) visitor(std::uint16_t{});
  if (size_of(type) == 4) visitor(std::uint32_t{});
  if (size_of(type) == 8) visitor(std::uint64_t{});
}

inline void swap_byte_order(const AnyElements& elements) {
  visit_width(elements.type, [&]<class U>(U bits) {
    std::byte* const end = elements.data + elements.byte_count();
    for (std::byte* element = elements.data; element != end; element += sizeof(U)) {
      std::memcpy(&bits, element, sizeof(U));
      bits = static_cast<U>(__builtin_bswap64(bits) >> (64 - 8 * sizeof(U)));
      std::memcpy(element, &bits, sizeof(U));
    }
  });
}

/// The row-major form of elements that lie in column-major order.
inline AnyElements from_fortran_order(const AnyElements& stored) {
  const Dims& shape = stored.shape;
  Dims strides = Dims::filled(shape.size(), 1);
  for (std::size_t axis = 1; axis < shape.size(); ++axis) strides[axis] = strides[axis - 1] * shape[axis - 1];
  AnyElements result = uninitialized_elements(stored.type, shape);
  visit_width(stored.type, [&]<class U>(U /*tag*/) {
    copy<U>(array_of(reinterpret_cast<U*>(result.data), shape),
            array_of(reinterpret_cast<const U*>(stored.data), shape, strides));
  });
  return result;
}

/// The size of the elements. Refuses it unless it fits in the bytes that follow the header.
inline std::size_t npy_element_bytes(std::string_view where, const NpyHeader& header, std::uint64_t remaining) {
  const std::size_t needed = checked_bytes(where, header.shape, size_of(header.type));
  if (needed > remaining) {
    fail(where, "truncated: ", header.type, " of shape ", header.shape, " needs ", needed, " bytes, but ", remaining,
         " remain");
  }
  return needed;
}

/// The array at the start of `file`. As in NumPy, more may follow it. If `file` lies in `spare`, a buffer that nothing
/// else needs, the array may stay there.
inline AnyTensor parse_npy(std::string_view where, std::string_view file, const Buffer* spare = nullptr) {
  const NpyHeader header = take_npy_header(where, file);
  const std::size_t needed = npy_element_bytes(where, header, file.size());
  const bool stays = spare != nullptr && needed > 0 && needed == file.size() && header.type != DType::boolean &&
                     reinterpret_cast<std::uintptr_t>(file.data()) % cache_line == 0;
  AnyElements elements = stays ? AnyElements(*spare, file.data(), header.type, header.shape)
                               : elements_from_raw(file, header.type, header.shape);
  if (header.big_endian) swap_byte_order(elements);
  return AnyTensor(header.fortran_order ? from_fortran_order(elements) : std::move(elements));
}

}  // namespace weft::detail::inline WEFT_ISA

#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/core/dtype.hpp"
#include "weft/core/layout.hpp"
#include "weft/core/pack_cache.hpp"
#include "weft/core/scratch.hpp"

namespace weft::detail {

/// Elements in memory as kernels see them: no ownership, and type and rank known only at run time.
struct Array {
  std::byte* data = nullptr;  ///< the first element
  DType type = DType::invalid;
  Layout layout;               ///< with offset 0
  PackCache* cache = nullptr;  ///< set for constants

  WEFT_INLINE std::size_t rank() const { return layout.rank(); }
  WEFT_INLINE const Dims& shape() const { return layout.shape; }
  WEFT_INLINE const Dims& strides() const { return layout.strides; }
  WEFT_INLINE Index count() const { return layout.count(); }
  WEFT_INLINE Index element_size() const { return static_cast<Index>(size_of(type)); }

  template <class T>
  WEFT_INLINE T* as() const {
    return reinterpret_cast<T*>(data);
  }

  /// The same memory under a layout that was derived from this one.
  WEFT_TAGGED WEFT_NOINLINE Array with(const Layout& derived) const {
    const Index offset = derived.offset != 0 && derived.count() != 0 ? derived.offset : 0;
    return {data + offset * element_size(), type, Layout::unchecked(derived.shape, derived.strides), cache};
  }

  WEFT_TAGGED WEFT_NOINLINE Array permute(const Dims& order) const {
    return {data, type, Layout::unchecked(permuted(shape(), order), permuted(strides(), order)), cache};
  }
};

inline namespace WEFT_ISA {

template <class T>
WEFT_INLINE Array array_of(const T* data, const Dims& shape, const Dims& strides, PackCache* cache = nullptr) {
  return {reinterpret_cast<std::byte*>(const_cast<T*>(data)), dtype_v<T>, Layout::unchecked(shape, strides), cache};
}

template <class T, std::size_t Rank>
WEFT_INLINE Array array_of(const T* data, const Shape<Rank>& shape, const Shape<Rank>& strides,
                           PackCache* cache = nullptr) {
  return {reinterpret_cast<std::byte*>(const_cast<T*>(data)), dtype_v<T>, Layout::unchecked(shape, strides), cache};
}

template <class T>
WEFT_INLINE Array array_of(const T* data, const Dims& shape) {
  return array_of(data, shape, row_major_strides(shape));
}

/// Uninitialised and row-major.
WEFT_NOINLINE inline Array temporary(Scratch& scratch, DType type, const Dims& shape) {
  const auto bytes = static_cast<Index>(checked_bytes("eval", shape, size_of(type)));
  return {scratch.take<std::byte>(bytes), type, Layout::unchecked(shape, row_major_strides(shape))};
}

/// Uninitialised and dense, with the axes lying in memory in `order`.
inline Array temporary(Scratch& scratch, DType type, const Dims& shape, const Dims& order) {
  return temporary(scratch, type, permuted(shape, order)).permute(inverse_order(order));
}

/// The axes from the largest stride to the smallest.
inline Dims memory_order(const Layout& layout) {
  Dims order = natural_order(layout.rank());
  const auto stride_at = [&](std::size_t place) {
    return magnitude(layout.strides[static_cast<std::size_t>(order[place])]);
  };
  for (std::size_t sorted = 1; sorted < order.size(); ++sorted) {
    for (std::size_t place = sorted; place > 0 && stride_at(place - 1) < stride_at(place); --place) {
      std::swap(order[place - 1], order[place]);
    }
  }
  return order;
}

}  // namespace WEFT_ISA
}  // namespace weft::detail

#pragma once

#include <cstddef>
#include <utility>

#include "weft/core/buffer.hpp"
#include "weft/core/dims.hpp"
#include "weft/core/extents.hpp"

namespace weft::detail {

/// The elements of a small tensor.
template <class T, std::size_t Rank, class StaticExtents>
struct InlineStorage {
  static constexpr Shape<Rank> shape = dims_of<StaticExtents, Rank>.template fixed<Rank>();
  T data[greater(count_of(shape), 1)];

  WEFT_INLINE explicit InlineStorage(const Shape<Rank>& /*shape*/) {}
};

/// The elements of any other tensor. Copying it copies them, though slices and expressions may share its buffer.
template <class T, std::size_t Rank>
struct HeapStorage {
  Buffer buffer;
  T* data = nullptr;
  Shape<Rank> shape;

  /// Uninitialised.
  WEFT_TAGGED explicit HeapStorage(const Shape<Rank>& extents) : shape(extents) {
    const std::size_t bytes = checked_bytes("Tensor", shape, sizeof(T));
    if (bytes == 0) return;
    buffer = Buffer::with_bytes(bytes);
    data = reinterpret_cast<T*>(buffer.data());
  }

  WEFT_INLINE HeapStorage(Buffer owner, T* elements, const Shape<Rank>& extents)
      : buffer(std::move(owner)), data(elements), shape(extents) {}

  WEFT_TAGGED HeapStorage(const HeapStorage& other) : HeapStorage(other.shape) { copy_values(other); }

  WEFT_INLINE HeapStorage(HeapStorage&& other) noexcept
      : buffer(std::move(other.buffer)),
        data(std::exchange(other.data, nullptr)),
        shape(std::exchange(other.shape, Shape<Rank>{})) {}

  WEFT_INLINE ~HeapStorage() = default;

  WEFT_TAGGED HeapStorage& operator=(const HeapStorage& other) {
    if (this == &other) return *this;
    if (!same_shape(shape, other.shape)) return *this = HeapStorage(other);
    copy_values(other);
    return *this;
  }

  /// Slices and expressions that share the buffer must see the new values, so then even an rvalue is copied.
  WEFT_TAGGED HeapStorage& operator=(HeapStorage&& other) noexcept {
    if (this == &other) return *this;
    if (buffer.is_shared() && same_shape(shape, other.shape)) {
      copy_values(other);
    } else {
      buffer = std::move(other.buffer);
      data = std::exchange(other.data, nullptr);
      shape = std::exchange(other.shape, Shape<Rank>{});
    }
    return *this;
  }

 private:
  WEFT_INLINE void copy_values(const HeapStorage& other) {
    if (data != nullptr) __builtin_memcpy(data, other.data, static_cast<std::size_t>(count_of(shape)) * sizeof(T));
  }
};

}  // namespace weft::detail

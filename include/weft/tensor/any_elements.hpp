#pragma once

#include <concepts>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <utility>

#include "weft/core/buffer.hpp"
#include "weft/simd/convert.hpp"
#include "weft/tensor/concepts.hpp"
#include "weft/tensor/derive.hpp"
#include "weft/tensor/strided.hpp"

namespace weft::detail {

/// Row-major elements whose type and rank are known only at run time. Copying it shares them.
struct AnyElements {
  Buffer buffer;
  std::byte* data = nullptr;
  DType type = DType::float32;
  Dims shape = {0};

  WEFT_INLINE AnyElements() = default;
  WEFT_INLINE AnyElements(Buffer owner, const void* first, DType element_type, const Dims& extents)
      : buffer(std::move(owner)),
        data(static_cast<std::byte*>(const_cast<void*>(first))),
        type(element_type),
        shape(extents) {}
  WEFT_INLINE AnyElements(const AnyElements&) = default;
  WEFT_INLINE AnyElements(AnyElements&& other) noexcept { *this = std::move(other); }
  WEFT_INLINE AnyElements& operator=(const AnyElements&) = default;
  WEFT_INLINE AnyElements& operator=(AnyElements&& other) noexcept {
    buffer = std::move(other.buffer);
    data = std::exchange(other.data, nullptr);
    type = other.type;
    shape = std::exchange(other.shape, Dims{0});
    return *this;
  }
  WEFT_INLINE ~AnyElements() = default;

  WEFT_INLINE std::size_t byte_count() const { return static_cast<std::size_t>(shape.product()) * size_of(type); }
};

inline namespace WEFT_ISA {

inline AnyElements uninitialized_elements(DType type, const Dims& shape) {
  const std::size_t bytes = checked_bytes("AnyTensor", shape, size_of(type));
  if (bytes == 0) return {{}, nullptr, type, shape};
  Buffer buffer = Buffer::with_bytes(bytes);
  const std::byte* data = buffer.data();
  return {std::move(buffer), data, type, shape};
}

/// `data` need not be aligned.
inline AnyElements copied_elements(const void* data, DType type, const Dims& shape) {
  AnyElements copy = uninitialized_elements(type, shape);
  if (copy.data != nullptr) std::memcpy(copy.data, data, copy.byte_count());
  return copy;
}

template <Expr X, class T = value_t<X>>
AnyElements evaluated_elements(const X& x) {
  if constexpr (InMemory<X> && !IsStrided<X>) {
    return copied_elements(x.data(), dtype_v<T>, x.shape());
  } else {
    AnyElements result = uninitialized_elements(dtype_v<T>, x.shape());
    assign(View<T, rank_v<X>>(reinterpret_cast<T*>(result.data), x.shape()), x);
    return result;
  }
}

/// X's own elements where they are row-major already, and otherwise a copy.
template <Expr X>
AnyElements elements_of(const X& x) {
  if constexpr (
      requires { x.buffer(); } && !requires { X::Keep::capacity; }) {
    if (x.is_contiguous()) return {x.buffer(), x.data(), dtype_v<value_t<X>>, x.shape()};
  }
  return evaluated_elements(x);
}

template <class To, class From>
void convert_run(const From* from, To* to, Index count) {
  constexpr std::size_t lanes = simd::vector_bytes / simd::conversion_bytes<To, From>;
  simd::for_each_vector<lanes>(count, [&](Index offset, auto length) WEFT_INLINE_LAMBDA {
    const auto values = simd::load_elements<From, lanes>(from + offset, length);
    simd::store_elements(to + offset, simd::convert<To, From>(values), length);
  });
}

/// Writes `cast<To>` of every element to `to`.
template <class To>
void convert_elements(const AnyElements& from, std::byte* to) {
  visit_dtype(from.type, [&]<class From>(From /*tag*/) {
    convert_run(reinterpret_cast<const From*>(from.data), reinterpret_cast<To*>(to), from.shape.product());
  });
}

}  // namespace WEFT_ISA
}  // namespace weft::detail

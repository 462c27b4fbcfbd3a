#pragma once

#include <compare>
#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

#include "weft/core/subscript.hpp"
#include "weft/tensor/concepts.hpp"

namespace weft::detail {
inline namespace WEFT_ISA {

#ifdef NDEBUG
inline constexpr bool checks_every_index = false;
#else
inline constexpr bool checks_every_index = true;
#endif

template <std::size_t Rank, class... Arguments>
concept OneElement = sizeof...(Arguments) == Rank && (IndexArgument<std::remove_cvref_t<Arguments>> && ...);

/// A negative index counts from the end.
template <bool Checked, InMemory X, class... Indices>
WEFT_INLINE auto& element_at(X& x, Indices... indices) {
  constexpr bool ok = OneElement<rank_v<X>, Indices...>;
  static_assert(ok, "weft::at: the indices do not fit the rank; give one integer index for each axis");
  Index offset = 0;
  if constexpr (ok && sizeof...(Indices) > 0) {
    const auto strides = x.strides();
    const Index given[] = {to_index(indices)...};
    WEFT_UNROLL
    for (std::size_t axis = 0; axis < rank_v<X>; ++axis) {
      const Index extent = x.shape()[axis];
      const Index index = given[axis];
      offset += (Checked ? checked_index(index, extent, axis) : index + (index < 0 ? extent : 0)) * strides[axis];
    }
  }
  return x.data()[offset];
}

template <Expr X>
WEFT_INLINE void check_one_element(const X& x) {
  if (count_of(x.shape()) != 1) fail("item", "needs exactly one element, but the shape is ", Dims(x.shape()));
}

template <class Bool>
constexpr bool refuse_as_bool() {
  static_assert(never<Bool>, "weft: a tensor is not a bool; use weft::all(t).item(), weft::any(t).item() or t.item()");
  return false;
}

}  // namespace WEFT_ISA

/// Walks strided elements in row-major order.
template <class T, std::size_t Rank>
class StridedIterator {
 public:
  using value_type = std::remove_const_t<T>;
  using difference_type = std::ptrdiff_t;
  using reference = T&;
  using pointer = T*;
  using iterator_category = std::random_access_iterator_tag;

  WEFT_INLINE StridedIterator() = default;
  WEFT_INLINE StridedIterator(T* data, const Shape<Rank>& shape, const Shape<Rank>& strides, Index visited)
      : data_(data), shape_(shape), strides_(strides) {
    *this += visited;
  }

  WEFT_INLINE T& operator*() const { return data_[offset_]; }
  WEFT_INLINE T* operator->() const { return data_ + offset_; }

  WEFT_INLINE StridedIterator& operator++() {
    ++visited_;
    for (std::size_t axis = Rank; axis-- > 0;) {
      offset_ += strides_[axis];
      if (++position_[axis] < shape_[axis] || axis == 0) break;
      offset_ -= strides_[axis] * shape_[axis];
      position_[axis] = 0;
    }
    return *this;
  }
  WEFT_INLINE StridedIterator& operator+=(Index steps) {
    visited_ += steps;
    offset_ = 0;
    Index rest = visited_;
    for (std::size_t axis = Rank; axis-- > 0;) {
      const bool wraps = axis > 0 && rest > 0;
      position_[axis] = wraps ? rest % shape_[axis] : rest;
      rest = wraps ? rest / shape_[axis] : 0;
      offset_ += position_[axis] * strides_[axis];
    }
    return *this;
  }

  WEFT_INLINE StridedIterator& operator-=(Index steps) { return *this += -steps; }
  WEFT_INLINE StridedIterator& operator--() { return *this += -1; }
  WEFT_INLINE StridedIterator operator++(int) { return std::exchange(*this, ++StridedIterator(*this)); }
  WEFT_INLINE StridedIterator operator--(int) { return std::exchange(*this, *this - 1); }
  WEFT_INLINE T& operator[](Index steps) const { return *(*this + steps); }

  WEFT_INLINE friend StridedIterator operator+(StridedIterator at, Index steps) { return at += steps; }
  WEFT_INLINE friend StridedIterator operator+(Index steps, StridedIterator at) { return at += steps; }
  WEFT_INLINE friend StridedIterator operator-(StridedIterator at, Index steps) { return at -= steps; }
  WEFT_INLINE difference_type operator-(const StridedIterator& other) const { return visited_ - other.visited_; }
  WEFT_INLINE bool operator==(const StridedIterator& other) const { return visited_ == other.visited_; }
  WEFT_INLINE auto operator<=>(const StridedIterator& other) const { return visited_ <=> other.visited_; }

 private:
  T* data_ = nullptr;
  Shape<Rank> shape_{};
  Shape<Rank> strides_{};
  Shape<Rank> position_{};
  Index offset_ = 0;
  Index visited_ = 0;
};

}  // namespace weft::detail

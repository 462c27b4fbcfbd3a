#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include "weft/core/layout.hpp"
#include "weft/tensor/access.hpp"
#include "weft/tensor/braces.hpp"
#include "weft/tensor/concepts.hpp"
#include "weft/tensor/storage.hpp"
#include "weft/tensor/strided.hpp"

namespace weft {
namespace detail {

struct Uninitialized {};

inline namespace WEFT_ISA {

/// Whether a tensor can take on E's values and shape. It explains itself if not.
template <class Tensor, class E>
constexpr bool check_becomes() {
  if constexpr (!check_assigned_type<value_t<Tensor>, E>()) {
    return false;
  } else if constexpr (rank_v<Tensor> != rank_v<E>) {
    static_assert(never<E>,
                  "weft: the tensor and the value have different ranks; reshape it, or broadcast with t() = value");
    return false;
  } else {
    constexpr bool fits = may_equal(extents_v<Tensor>, extents_v<E>);
    static_assert(fits,
                  "weft: the tensor and the value have different static extents; reshape or transpose the value, or "
                  "declare those extents weft::dyn");
    return fits;
  }
}

}  // namespace WEFT_ISA
}  // namespace detail

/// Owns its elements, which are row-major and contiguous. Copying it copies them.
template <class T, std::size_t Rank, class StaticExtents = DynamicExtents>
class Tensor {
  static_assert(
      detail::is_element<T> && !std::is_const_v<T>,
      "weft: this element type is not supported; use bool, a <cstdint> integer, float16, bfloat16, float or double");
  static_assert(Rank <= max_rank, "weft: a tensor has at most 8 axes; merge some of them");

 public:
  using Value = T;
  using value_type = T;
  static constexpr Dims extents = detail::dims_of<StaticExtents, Rank>;
  static constexpr bool is_small = detail::is_small(extents, sizeof(T));

  /// Zeros, with every `dyn` extent 0.
  WEFT_INLINE Tensor() : storage_(least_shape()) {
    for (T& value : *this) value = T(0);
  }

  /// Braces are always values, never a shape.
  WEFT_TAGGED Tensor(detail::Braces<T, (Rank > 0 ? Rank : 1)> values) requires(Rank > 0)
      : Tensor(detail::Uninitialized{}, measure(values)) {
    detail::copy_braces<Rank>(values, shape().data(), data());
  }

  template <Number N>
    requires(Rank == 0)
  WEFT_INLINE Tensor(N value) : Tensor() { assign(*this, value); }

  /// A copy of the span's elements.
  template <class U, std::size_t Size>
    requires(Rank == 1)
  WEFT_TAGGED Tensor(std::span<U, Size> values) : Tensor(View<const U, 1>(values.data(), {values.size()})) {}

  /// Evaluates an expression.
  template <Expr E>
  WEFT_INLINE Tensor(const E& value) : Tensor(detail::Uninitialized{}, shape_from(value)) {
    if constexpr (detail::check_becomes<Tensor, E>()) assign(*this, value);
  }

  /// Takes over the buffer of a tensor that differs only in which extents are static.
  template <class Other>
    requires(!is_small && !Tensor<T, Rank, Other>::is_small && detail::may_equal(extents, detail::dims_of<Other, Rank>))
  WEFT_TAGGED Tensor(Tensor<T, Rank, Other>&& other) : storage_((checked(other.shape()), std::move(other.storage_))) {}

  /// For weft's own use.
  WEFT_INLINE Tensor(detail::Uninitialized /*tag*/, const Shape<Rank>& shape) : storage_(checked(shape)) {}
  WEFT_INLINE Tensor(detail::Buffer owner, T* elements, const Shape<Rank>& shape) requires(!is_small)
      : storage_(std::move(owner), elements, checked(shape)) {}

  WEFT_INLINE Tensor(const Tensor&) = default;
  WEFT_INLINE Tensor(Tensor&&) noexcept = default;
  WEFT_INLINE Tensor& operator=(const Tensor&) = default;
  WEFT_INLINE Tensor& operator=(Tensor&&) noexcept = default;
  WEFT_INLINE ~Tensor() = default;

  /// With the same shape it writes into the buffer that it has. With another it takes a new one, except
  /// that a formula of lower rank with `index<axis>()` is computed at the tensor's shape.
  template <Expr E>
  WEFT_INLINE Tensor& operator=(const E& value) {
    if constexpr (detail::TakesAnyShape<E> && rank_v<E> < Rank) {
      assign(*this, value);
    } else if constexpr (detail::check_becomes<Tensor, E>()) {
      if constexpr (is_small) {
        checked(value.shape());
        assign(*this, value);
      } else {
        // One call serves both cases, since each compiles the assignment's inline part again.
        Tensor fresh(detail::Buffer(), nullptr, value.shape());
        const bool fits = detail::same_shape(shape(), fresh.shape());
        if (!fits) [[unlikely]]
          fresh.allocate();
        assign(fits ? *this : fresh, value);
        if (!fits) [[unlikely]]
          take(fresh);
      }
    }
    return *this;
  }

  /// Sets every element.
  template <Number N>
  WEFT_INLINE Tensor& operator=(N value) {
    assign(*this, value);
    return *this;
  }

  WEFT_INLINE static constexpr std::size_t rank() { return Rank; }
  WEFT_INLINE const Shape<Rank>& shape() const { return storage_.shape; }
  WEFT_INLINE Shape<Rank> strides() const { return detail::row_major_strides(shape()); }
  WEFT_INLINE Layout layout() const { return Layout::unchecked(shape(), strides()); }
  WEFT_INLINE Index size() const { return detail::count_of(shape()); }
  WEFT_INLINE static constexpr bool is_contiguous() { return true; }
  WEFT_INLINE T* data() { return storage_.data; }
  WEFT_INLINE const T* data() const { return storage_.data; }
  WEFT_INLINE const detail::Buffer& buffer() const requires(!is_small) { return storage_.buffer; }

  WEFT_INLINE T* begin() { return data(); }
  WEFT_INLINE T* end() { return data() + size(); }
  WEFT_INLINE const T* begin() const { return data(); }
  WEFT_INLINE const T* end() const { return data() + size(); }

  template <class... Indices>
  WEFT_INLINE T& at(Indices... indices) {
    return detail::element_at<true>(*this, indices...);
  }
  template <class... Indices>
  WEFT_INLINE const T& at(Indices... indices) const {
    return detail::element_at<true>(*this, indices...);
  }

  WEFT_INLINE T item() const {
    detail::check_one_element(*this);
    return *data();
  }

  template <std::same_as<bool> Bool>
  explicit constexpr operator Bool() const {
    return detail::refuse_as_bool<Bool>();
  }

  // An element, a slice, or the elements under a mask. A slice must know whether a small tensor is a temporary.
  // `subscript` is an argument so that clang does not add this macro to the trail of an error.
  // NOLINTBEGIN(bugprone-macro-parentheses): qualifiers take none.
#define WEFT_SUBSCRIPTS(qualifiers, subscript, self)                           \
  template <class... Arguments>                                                \
  WEFT_INLINE decltype(auto) operator()(Arguments&&... arguments) qualifiers { \
    return subscript(self, std::forward<Arguments>(arguments)...);             \
  }                                                                            \
  template <class Argument>                                                    \
  WEFT_INLINE decltype(auto) operator[](Argument&& argument) qualifiers {      \
    return subscript(self, std::forward<Argument>(argument));                  \
  }
  WEFT_SUBSCRIPTS(&, subscript, *this)
  WEFT_SUBSCRIPTS(const&, subscript, *this)
  WEFT_SUBSCRIPTS(&&, subscript, std::move(*this))
  WEFT_SUBSCRIPTS(const&&, subscript, std::move(*this))
#undef WEFT_SUBSCRIPTS
  // NOLINTEND(bugprone-macro-parentheses)

 private:
  template <class, std::size_t, class>
  friend class Tensor;

  WEFT_INLINE static constexpr Shape<Rank> least_shape() {
    Shape<Rank> shape{};
    for (std::size_t axis = 0; axis != Rank; ++axis) shape[axis] = detail::greater(extents[axis], 0);
    return shape;
  }

  WEFT_INLINE static const Shape<Rank>& checked(const Shape<Rank>& shape) {
    if constexpr (!std::same_as<StaticExtents, DynamicExtents>) {
      WEFT_UNROLL
      for (std::size_t axis = 0; axis != Rank; ++axis) {
        if (extents[axis] == dyn || extents[axis] == shape[axis]) continue;
        detail::fail("assign", "shape ", Dims(shape), " does not fit the static extents ", extents, " (-1 is dyn)");
      }
    }
    return shape;
  }

  WEFT_TAGGED static Shape<Rank> measure(const detail::Braces<T, Rank>& values) {
    Shape<Rank> shape{};
    detail::measure_braces<Rank>(values, shape.data());
    return shape;
  }

  template <class E>
  WEFT_INLINE static Shape<Rank> shape_from(const E& value) {
    if constexpr (rank_v<E> == Rank) return value.shape();
    return {};
  }

  WEFT_TAGGED WEFT_NOINLINE void allocate() { *this = Tensor(detail::Uninitialized{}, shape()); }
  WEFT_TAGGED WEFT_NOINLINE void take(Tensor& other) { *this = std::move(other); }

  std::conditional_t<is_small, detail::InlineStorage<T, Rank, StaticExtents>, detail::HeapStorage<T, Rank>> storage_;
};

/// A tensor whose extents are in its type; any of them may be `dyn`.
template <class T, Index... Sizes>
using Shaped = Tensor<T, sizeof...(Sizes), Extents<Sizes...>>;

namespace detail::inline WEFT_ISA {

/// The tensor that holds E's values and keeps its static extents.
template <class E>
using TensorOf = Tensor<value_t<E>, rank_v<E>, StaticExtentsOf<E>>;

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include "weft/core/buffer.hpp"
#include "weft/core/layout.hpp"
#include "weft/tensor/access.hpp"
#include "weft/tensor/braces.hpp"
#include "weft/tensor/concepts.hpp"

// `assign` and `subscript` belong to later layers. Argument-dependent lookup finds them when a member is instantiated.

namespace weft {

template <class T, std::size_t Rank, class StaticExtents>
class Tensor;

namespace detail {

// Argument-dependent lookup on a slice searches the namespace of its tag, so that holds no functions.
namespace keeping {

// How a Strided keeps its elements alive.

struct Borrowed {};

/// Borrowed from a small tensor of `Count` elements. An expression copies them.
template <std::size_t Count>
struct BorrowedSmall {
  static constexpr std::size_t capacity = Count;
};

struct SharedTag {};
struct FrozenTag {};

}  // namespace keeping

using keeping::Borrowed, keeping::BorrowedSmall, keeping::FrozenTag, keeping::SharedTag;

/// A shape of exactly Rank numbers, in braces or as a Shape.
template <std::size_t Rank>
struct ShapeArgument {
  Shape<Rank> value;

  WEFT_INLINE ShapeArgument(const Shape<Rank>& shape) : value(shape) {}
  template <std::integral... I>
  WEFT_INLINE ShapeArgument(I... numbers) : value{} {
    constexpr bool ok = sizeof...(I) == Rank;
    static_assert(ok,
                  "weft::View: the numbers do not fit the rank; give one extent, and one stride if any, for each axis");
    if constexpr (ok) value = {static_cast<Index>(numbers)...};
  }
};

}  // namespace detail

/// Elements that lie elsewhere, at any strides. Use it through View, Slice and Constant.
/// Copying it shares the elements, and assigning to it writes them.
template <class T, std::size_t Rank, class Keeping, class StaticExtents = DynamicExtents>
class Strided {
  static_assert(
      detail::is_element<T>,
      "weft: this element type is not supported; use bool, a <cstdint> integer, float16, bfloat16, float or double");
  static constexpr bool is_view = std::same_as<Keeping, detail::Borrowed>;
  static constexpr bool is_constant = std::same_as<Keeping, detail::FrozenTag>;

 public:
  using Value = std::remove_const_t<T>;
  using value_type = Value;
  using Keep = Keeping;
  static constexpr Dims extents = detail::dims_of<StaticExtents, Rank>;

  /// Empty.
  WEFT_INLINE Strided() requires(Rank > 0 && std::same_as<StaticExtents, DynamicExtents>) {}

  /// For weft's own use: `owner` holds the elements, or is empty.
  WEFT_INLINE Strided(detail::Buffer owner, T* data, const Shape<Rank>& shape, const Shape<Rank>& strides)
      : data_(data), shape_(shape), strides_(strides), buffer_(std::move(owner)) {}

  /// Row-major.
  WEFT_TAGGED Strided(T* data, detail::ShapeArgument<Rank> shape) requires(is_view) : data_(data), shape_(shape.value) {
    detail::checked_bytes("View", shape_, sizeof(T));
    strides_ = detail::row_major_strides(shape_);
  }

  /// Strides count elements.
  WEFT_TAGGED Strided(T* data, detail::ShapeArgument<Rank> shape, detail::ShapeArgument<Rank> strides) requires(is_view)
      : Strided(data, shape) {
    strides_ = strides.value;
  }

  template <std::same_as<Layout> L>
  WEFT_TAGGED Strided(T* base, const L& layout) requires(is_view)
      : Strided(base + layout.offset, layout.shape.template fixed<Rank>(), layout.strides.template fixed<Rank>()) {
    if (layout.rank() != Rank) detail::fail("View", "layout ", layout, " does not have rank ", Rank);
  }

  /// All of a span, a vector or the like, in row-major order.
  template <std::convertible_to<std::span<T>> Range>
    requires(is_view && !std::is_array_v<std::remove_reference_t<Range>>)
  WEFT_TAGGED Strided(Range&& elements, detail::ShapeArgument<Rank> shape)
      : Strided(std::span<T>(elements).data(), shape) {
    const std::size_t count = std::span<T>(elements).size();
    if (size() != static_cast<Index>(count))
      detail::fail("View", "shape ", Dims(shape_), " does not hold ", count, " elements");
  }

  template <std::convertible_to<std::span<T>> Range>
    requires(is_view&& Rank == 1 && !Expr<Range>)
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint excludes Strided.
  WEFT_TAGGED Strided(Range&& elements) : Strided(std::span<T>(elements).data(), {std::span<T>(elements).size()}) {}

  /// Borrows a tensor or a slice. As with std::span, a temporary tensor is accepted only for reading.
  template <detail::InMemory X>
    requires(is_view && !std::same_as<std::remove_cvref_t<X>, Strided> && rank_v<X> == Rank &&
             std::same_as<value_t<X>, Value> &&
             (std::is_const_v<T> || (detail::Writable<X> && (std::is_lvalue_reference_v<X> ||
                                                             requires { typename std::remove_cvref_t<X>::Keep; }))))
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the constraint excludes Strided.
  WEFT_INLINE Strided(X&& x) : data_(x.data()), shape_(x.shape()), strides_(x.strides()) {}

  WEFT_INLINE Strided(const Strided&) = default;
  WEFT_INLINE Strided(Strided&&) noexcept = default;
  WEFT_INLINE ~Strided() = default;

  /// `a = b` between two named slices could mean either rebinding or writing, and std::swap would lose data.
  /// Write `a() = b` to copy the elements.
  Strided& operator=(const Strided&) & requires(!is_constant) = delete;  // weft: write a() = b

  /// A Constant is a value: assigning another one replaces it.
  WEFT_TAGGED Strided& operator=(const Strided& other) & requires(is_constant) {
    if (this == &other) return *this;
    data_ = other.data_;
    shape_ = other.shape_;
    strides_ = other.strides_;
    buffer_ = other.buffer_;
    return *this;
  }

  WEFT_INLINE Strided& operator=(const Strided& other) && {
    if (this != &other) assign(*this, other);
    return *this;
  }

  /// Writes the value, which broadcasts, to every element.
  template <Operand E>
    requires(!std::same_as<E, Strided>)
  WEFT_INLINE const Strided& operator=(const E& value) const {
    assign(*this, value);
    return *this;
  }

  /// A tensor or slice converts to a View, so without this the copy assignments would match as well as the one above.
  template <detail::InMemory E>
    requires(is_view && !std::same_as<E, Strided>)
  WEFT_INLINE const Strided& operator=(const E& value) { return std::as_const(*this) = value; }

  WEFT_TAGGED const Strided& operator=(detail::Braces<Value, (Rank > 0 ? Rank : 1)> values) const requires(Rank > 0) {
    assign(*this, Tensor<Value, Rank, DynamicExtents>(values));
    return *this;
  }

  WEFT_INLINE static constexpr std::size_t rank() { return Rank; }
  WEFT_INLINE const Shape<Rank>& shape() const { return shape_; }
  WEFT_INLINE const Shape<Rank>& strides() const { return strides_; }
  WEFT_INLINE Layout layout() const { return Layout::unchecked(shape_, strides_); }
  WEFT_INLINE Index size() const { return detail::count_of(shape_); }
  WEFT_INLINE bool is_contiguous() const { return detail::is_row_major(shape_, strides_); }
  WEFT_INLINE T* data() const { return data_; }
  WEFT_INLINE const detail::Buffer& buffer() const { return buffer_; }

  WEFT_INLINE auto begin() const { return detail::StridedIterator<T, Rank>(data_, shape_, strides_, 0); }
  WEFT_INLINE auto end() const { return detail::StridedIterator<T, Rank>(data_, shape_, strides_, size()); }

  /// Throws unless the elements are contiguous.
  template <class U>
  requires std::convertible_to<T (*)[], U (*)[]> WEFT_TAGGED operator std::span<U>() const {
    if (!is_contiguous()) detail::fail("span", "layout ", layout(), " is not contiguous");
    return {data_, static_cast<std::size_t>(size())};
  }

  template <class... Indices>
  WEFT_INLINE T& at(Indices... indices) const {
    return detail::element_at<true>(*this, indices...);
  }

  WEFT_INLINE Value item() const {
    detail::check_one_element(*this);
    return *data_;
  }

  template <std::same_as<bool> Bool>
  explicit constexpr operator Bool() const {
    return detail::refuse_as_bool<Bool>();
  }

  /// An element, a slice, or the elements under a mask.
  template <class... Arguments>
  WEFT_INLINE decltype(auto) operator()(Arguments&&... arguments) const {
    return subscript(*this, std::forward<Arguments>(arguments)...);
  }
  template <class Argument>
  WEFT_INLINE decltype(auto) operator[](Argument&& argument) const {
    return subscript(*this, std::forward<Argument>(argument));
  }

 private:
  T* data_ = nullptr;
  Shape<Rank> shape_{};
  Shape<Rank> strides_{};
  detail::Buffer buffer_;
};

/// The user's own memory. It is borrowed, as by std::span.
template <class T, std::size_t Rank>
using View = Strided<T, Rank, detail::Borrowed>;

/// Part of a tensor, which shares ownership of its buffer.
template <class T, std::size_t Rank, class StaticExtents = DynamicExtents>
using Slice = Strided<T, Rank, detail::SharedTag, StaticExtents>;

/// Immutable elements, which kernels therefore pack or transform only once.
template <class T, std::size_t Rank>
using Constant = Strided<const T, Rank, detail::FrozenTag>;

}  // namespace weft

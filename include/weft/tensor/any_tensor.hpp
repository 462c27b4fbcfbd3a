#pragma once

#include <concepts>
#include <cstddef>
#include <span>
#include <type_traits>
#include <utility>

#include "weft/tensor/any_elements.hpp"
#include "weft/tensor/constant.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft {

/// Row-major elements whose type and rank are known only at run time. Use it through AnyTensor and AnyConstant.
template <bool IsConstant>
class BasicAnyTensor {
  template <class T, std::size_t Rank>
  using Typed = std::conditional_t<IsConstant, Constant<T, Rank>, Tensor<T, Rank>>;

 public:
  /// float32 of shape [0].
  WEFT_INLINE BasicAnyTensor() = default;

  /// Evaluates or copies X, unless it is a temporary tensor that nothing else shares. An AnyConstant shares a Constant.
  template <Expr X>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): this class is not an Expr.
  WEFT_TAGGED BasicAnyTensor(X&& x) : BasicAnyTensor(take(std::forward<X>(x))) {}

  /// Copies the values of the other kind.
  WEFT_TAGGED BasicAnyTensor(const BasicAnyTensor<!IsConstant>& other) : BasicAnyTensor(other.copy()) {}

  /// For weft's own use.
  WEFT_TAGGED explicit BasicAnyTensor(detail::AnyElements elements) : elements_(std::move(elements)) {
    if constexpr (IsConstant) elements_.buffer.freeze(elements_.data, elements_.byte_count());
  }
  WEFT_INLINE const detail::AnyElements& elements() const { return elements_; }

  WEFT_INLINE BasicAnyTensor(const BasicAnyTensor& other) : elements_(IsConstant ? other.elements_ : other.copy()) {}
  WEFT_INLINE BasicAnyTensor(BasicAnyTensor&&) noexcept = default;
  WEFT_INLINE BasicAnyTensor& operator=(BasicAnyTensor other) noexcept {
    elements_ = std::move(other.elements_);
    return *this;
  }
  WEFT_INLINE ~BasicAnyTensor() = default;

  WEFT_INLINE DType dtype() const { return elements_.type; }
  WEFT_INLINE std::size_t rank() const { return shape().size(); }
  WEFT_INLINE const Dims& shape() const { return elements_.shape; }
  WEFT_INLINE Index size() const { return shape().product(); }

  WEFT_INLINE std::span<const std::byte> bytes() const { return {elements_.data, elements_.byte_count()}; }

  /// Throws unless T is the element type.
  template <Element T>
  WEFT_TAGGED const T* data() const {
    if (dtype() != dtype_v<T>) detail::fail("data", "asked for ", dtype_v<T>, ", but the tensor is ", dtype());
    return reinterpret_cast<const T*>(elements_.data);
  }
  template <Element T>
  WEFT_TAGGED T* data() requires(!IsConstant) {
    return const_cast<T*>(std::as_const(*this).template data<T>());
  }

  /// A Tensor, or from an AnyConstant a Constant. Throws on another type or rank. Only a named AnyTensor is copied.
  template <Element T, std::size_t Rank>
  WEFT_TAGGED Typed<T, Rank> as() const& {
    check("as", dtype_v<T>, Rank, dtype() == dtype_v<T>);
    return typed<T, Rank>(IsConstant ? elements_ : copy());
  }
  template <Element T, std::size_t Rank>
  WEFT_TAGGED Typed<T, Rank> as() && {
    check("as", dtype_v<T>, Rank, dtype() == dtype_v<T>);
    return typed<T, Rank>(std::move(elements_));
  }

  /// Like `as`, but converts another type as `cast<T>` does.
  template <Element T, std::size_t Rank>
  WEFT_TAGGED Typed<T, Rank> to() const& {
    check("to", dtype_v<T>, Rank, true);
    return dtype() == dtype_v<T> ? as<T, Rank>() : typed<T, Rank>(converted<T>());
  }
  template <Element T, std::size_t Rank>
  WEFT_TAGGED Typed<T, Rank> to() && {
    check("to", dtype_v<T>, Rank, true);
    return dtype() == dtype_v<T> ? std::move(*this).template as<T, Rank>() : typed<T, Rank>(converted<T>());
  }

 private:
  friend class BasicAnyTensor<!IsConstant>;

  template <class X>
  WEFT_TAGGED static detail::AnyElements take(X&& x) {
    if constexpr (IsConstant && detail::Keeps<X, detail::FrozenTag>) {
      return detail::elements_of(x);
    } else {
      if constexpr (std::same_as<X, std::remove_cvref_t<X>> && !detail::IsStrided<X> && requires { x.buffer(); }) {
        if (!x.buffer().is_shared()) return detail::elements_of(X(std::forward<X>(x)));
      }
      return detail::evaluated_elements(x);
    }
  }

  template <class T, std::size_t Rank>
  WEFT_TAGGED static Typed<T, Rank> typed(detail::AnyElements elements) {
    T* first = reinterpret_cast<T*>(elements.data);
    const Shape<Rank> shape = elements.shape.fixed<Rank>();
    if constexpr (IsConstant) {
      return detail::freeze<T, Rank>(std::move(elements.buffer), first, shape);
    } else if constexpr (Rank == 0) {
      Tensor<T, 0> scalar;
      *scalar.data() = *first;
      return scalar;
    } else {
      return {std::move(elements.buffer), first, shape};
    }
  }

  WEFT_TAGGED detail::AnyElements copy() const { return detail::copied_elements(elements_.data, dtype(), shape()); }

  template <class T>
  WEFT_TAGGED detail::AnyElements converted() const {
    const auto fill = [this](std::byte* to) { detail::convert_elements<T>(elements_, to); };
    // A constant keeps the converted values among its packed forms, so that every `to` shares them and theirs.
    if (detail::PackCache* cache = elements_.buffer.cache()) {
      const detail::PackKey key{"", "cast", elements_.data, Layout(shape()), static_cast<Index>(dtype_v<T>)};
      const std::byte* kept = cache->get(key, detail::checked_bytes("to", shape(), sizeof(T)), fill);
      if (kept != nullptr) return {elements_.buffer, kept, dtype_v<T>, shape()};
    }
    detail::AnyElements result = detail::uninitialized_elements(dtype_v<T>, shape());
    fill(result.data);
    return result;
  }

  WEFT_TAGGED void check(const char* where, DType wanted_type, std::size_t wanted_rank, bool type_fits) const {
    if (type_fits && rank() == wanted_rank) return;
    detail::fail(where, "asked for ", wanted_type, " of rank ", wanted_rank, ", but the tensor is ", dtype(),
                 " of rank ", rank(), ", shape ", shape(), type_fits ? "" : "; to<T, Rank>() converts the type");
  }

  detail::AnyElements elements_;
};

/// Owns its elements. Copying it copies them.
using AnyTensor = BasicAnyTensor<false>;

/// Immutable elements, such as those of a mapped file. Copies share them and their packed forms.
using AnyConstant = BasicAnyTensor<true>;

namespace detail::inline WEFT_ISA {

template <bool IsConstant>
AnyElements elements_of(const BasicAnyTensor<IsConstant>& x) {
  return x.elements();
}

/// An expression, an AnyTensor or an AnyConstant.
template <class X>
concept HasElements = Expr<X> || std::same_as<X, AnyTensor> || std::same_as<X, AnyConstant>;

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

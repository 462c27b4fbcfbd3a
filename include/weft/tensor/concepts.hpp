#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "weft/core/array.hpp"
#include "weft/core/dims.hpp"
#include "weft/core/dtype.hpp"
#include "weft/core/extents.hpp"

namespace weft {

/// What a function returns after its static_assert has failed. Everything accepts it silently, so one mistake gives one
/// error.
struct Invalid {
  using Value = float;
  static constexpr Dims extents = {};

  static Shape<0> shape();
  static Value item();
  explicit operator bool() const;
  Invalid operator()(const auto&... /*ignored*/) const { return {}; }
  Invalid operator[](const auto& /*ignored*/) const { return {}; }
  template <class T>
  void operator=(const T& ignored) const;  // NOLINT(misc-unconventional-assign-operator)
};

inline namespace WEFT_ISA {

/// A tensor, a slice or a lazy expression.
template <class E>
concept Expr = requires(const std::remove_cvref_t<E>& e) {
  typename std::remove_cvref_t<E>::Value;
  std::remove_cvref_t<E>::extents;
  e.shape();
};

/// What an elementwise function accepts.
template <class E>
concept Operand = Expr<E> || Number<E>;

template <Expr E>
using value_t = typename std::remove_cvref_t<E>::Value;

/// Each extent that is known at compile time, and `dyn` for the others.
template <Expr E>
inline constexpr Dims extents_v = std::remove_cvref_t<E>::extents;

template <Expr E>
inline constexpr std::size_t rank_v = extents_v<E>.size();

}  // namespace WEFT_ISA

namespace detail::inline WEFT_ISA {

template <class E>
using StaticExtentsOf = typename ExtentsFor<extents_v<E>>::Type;

template <class... E>
concept AnyInvalid = (std::same_as<std::remove_cvref_t<E>, Invalid> || ...);

// For a static_assert. If a concept fails there, compilers go on to explain each part of it.
template <class... E>
inline constexpr bool already_reported = AnyInvalid<E...>;
template <class T>
inline constexpr bool is_element = Element<T>;

/// Whether E is a Traced, which has no elements. graph/trace/ holds the `record_` functions that ops/ calls for one.
template <class E>
inline constexpr bool is_traced = false;

/// An expression whose elements are in memory.
template <class E>
concept InMemory = Expr<E> && requires(const std::remove_cvref_t<E>& e) {
  e.data();
  e.strides();
};

/// An elementwise tree with an `index<axis>()`, whose values depend on the shape that it is computed at.
template <class E>
concept TakesAnyShape = std::remove_cvref_t<E>::takes_any_shape;

template <class E>
concept SmallTensor = std::remove_cvref_t<E>::is_small;

template <class E>
concept Writable = InMemory<E> && !std::is_const_v<std::remove_pointer_t<decltype(std::declval<E>().data())>>;

template <class E>
concept MaskArgument = Expr<E> && std::same_as < value_t<E>,
bool > ;

template <class>
inline constexpr bool never = false;

template <InMemory E>
WEFT_INLINE Array array_of(const E& e) {
  if constexpr (requires { e.buffer(); }) {
    return array_of(e.data(), e.shape(), e.strides(), e.buffer().cache());
  } else {
    return array_of(e.data(), e.shape(), e.strides());
  }
}

/// Whether elements of type T can take E without losing precision. It explains itself if not.
template <class T, class E>
constexpr bool check_assigned_type() {
  if constexpr (Number<E>) {
    constexpr bool fits = promote_with_number(dtype_v<T>, dtype_v<E>) == dtype_v<T>;
    static_assert(fits,
                  "weft: this number is of a higher class (bool < integer < floating) than the tensor's elements; "
                  "convert it, or use a tensor of its class");
    return fits;
  } else if constexpr (AnyInvalid<E>) {
    return false;
  } else if constexpr (is_traced<E>) {
    static_assert(never<E>, "weft::trace: a traced value has no elements to store in a tensor; hold it in auto");
    return false;
  } else {
    constexpr bool fits = promote(dtype_v<T>, dtype_v<value_t<E>>) == dtype_v<T>;
    static_assert(fits, "weft: the destination's element type cannot hold this value; convert it with weft::cast<T>");
    return fits;
  }
}

}  // namespace detail::inline WEFT_ISA
}  // namespace weft

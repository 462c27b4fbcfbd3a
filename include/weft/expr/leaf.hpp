#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "weft/core/sign.hpp"
#include "weft/simd/convert.hpp"
#include "weft/simd/pick.hpp"
#include "weft/tensor/concepts.hpp"
#include "weft/tensor/derive.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

/// A C++ number in an expression of type T. Beside 16-bit floats it stays a float.
template <class T>
struct Scalar {
  using Value = T;
  static constexpr Dims extents = {};
  TypeOf<computed_in(dtype_v<T>)> value;

  WEFT_INLINE static constexpr Shape<0> shape() { return {}; }
};

/// A scalar that came from a `lit<v>`, and so has a sign at compile time.
template <class T, class Literal>
struct LiteralScalar : Scalar<T> {
  static constexpr Signs signs = literal_signs<T>(Literal::value);
};

template <class E>
concept IsScalar = std::is_base_of_v<Scalar<value_t<E>>, std::remove_cvref_t<E>>;

/// A copy of a small tensor's slice whose extents are not all static.
template <class T, class StaticExtents, std::size_t Rank, std::size_t Capacity>
struct Gathered {
  using Value = T;
  static constexpr Dims extents = dims_of<StaticExtents, Rank>;
  Shape<Rank> sizes;
  T values[Capacity];

  const Shape<Rank>& shape() const { return sizes; }
  Shape<Rank> strides() const { return row_major_strides(sizes); }
  static constexpr bool is_contiguous() { return true; }
  const T* data() const { return values; }
};

template <class X, class T>
WEFT_INLINE void gather(const X& x, T* out) {
  auto element = x.begin();
  const Index count = all_static(extents_v<X>) ? extents_v<X>.product() : x.size();
  WEFT_UNROLL
  for (Index at = 0; at < count; ++at, ++element) out[at] = *element;
}

/// The one rule for how a node holds an operand, so that no expression dangles: it shares a heap tensor's buffer,
/// copies a small tensor's elements, borrows only from a View, and takes over another node.
template <Expr X>
WEFT_INLINE auto hold(X&& x) {
  using T = value_t<X>;
  constexpr Dims extents = extents_v<X>;
  if constexpr (SmallSlice<X>) {
    if constexpr (all_static(extents)) {
      TensorOf<X> copy(Uninitialized{}, x.shape());
      gather(x, copy.data());
      return copy;
    } else {
      Gathered<T, StaticExtentsOf<X>, extents.size(), std::remove_cvref_t<X>::Keep::capacity> copy{x.shape(), {}};
      gather(x, copy.values);
      return copy;
    }
  } else if constexpr (SmallTensor<X> && sizeof(X) >= 32) {
    // g++ would copy 16 bytes at a time. It removes only a copy that is in the very vectors that are read from it.
    using Stored = simd::Stored<T>;
    TensorOf<X> copy(Uninitialized{}, x.shape());
    simd::for_each_piece<extents.product(), simd::lanes<Stored>>(
        [&]<std::size_t First, std::size_t N>() WEFT_INLINE_LAMBDA {
          simd::store(reinterpret_cast<Stored*>(copy.data()) + First,
                      simd::load<Stored, N>(reinterpret_cast<const Stored*>(x.data()) + First));
        });
    return copy;
  } else if constexpr (Keeps<X, Borrowed>) {  // the compiler then sees that there is no owner to count
    return Slice<const T, extents.size(), StaticExtentsOf<X>>(Buffer(), x.data(), x.shape(), x.strides());
  } else if constexpr (requires { x.buffer(); }) {
    return Slice<const T, extents.size(), StaticExtentsOf<X>>(x.buffer(), x.data(), x.shape(), x.strides());
  } else if constexpr (is_traced<std::remove_cvref_t<X>>) {
    return std::remove_cvref_t<X>(x.value(), x);
  } else {
    return std::remove_cvref_t<X>(std::forward<X>(x));
  }
}

template <class E>
inline constexpr Signs signs_of = within(dtype_v<value_t<E>>, {});
template <class E>
  requires requires { E::signs; }
inline constexpr Signs signs_of<E> = E::signs;

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// The position along one axis of whatever is being computed.
template <Index Axis>
struct Coordinate {
  using Value = Index;
  static constexpr Dims extents = {};
  static constexpr detail::Signs signs = {Sign::non_negative, true};
  static constexpr Index axis = Axis;
  static constexpr bool takes_any_shape = true;

  static constexpr Shape<0> shape() { return {}; }
};

template <Expr E>
inline constexpr Sign sign_v = detail::signs_of<std::remove_cvref_t<E>>.sign;

}  // namespace WEFT_ISA
}  // namespace weft

#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "weft/kernels/repeat.hpp"
#include "weft/ops/selection.hpp"
#include "weft/tensor/create.hpp"

namespace weft {
namespace detail::inline WEFT_ISA {

WEFT_INLINE Dims tiled_shape(const Dims& x, const Dims& repeats) {
  Dims result = x.size() > repeats.size() ? x : repeats;
  for (std::size_t skip = 0; skip < result.size(); ++skip) {
    const Index own = extent_from_end(x, skip);
    const Index copies = extent_from_end(repeats, skip);
    Index& extent = result[result.size() - 1 - skip];
    if (copies < 0 || __builtin_mul_overflow(own, copies, &extent))
      fail("tile", "cannot repeat shape ", x, " by ", repeats);
    if (own == dyn && copies > 0) extent = dyn;
  }
  check_size("tile", result, 1);
  return result;
}

/// `Rank` is that of the result.
template <std::size_t Count, std::size_t Rank>
struct Tiling : Selection {
  static constexpr std::string_view name = "tile";
  static constexpr bool runs_dense = Rank > 0;
  Shape<Count> repeats;

  static constexpr Dims extents(const Dims& /*x*/) { return Dims::filled(Rank, dyn); }
  WEFT_INLINE Dims shape(const Dims& x) const { return tiled_shape(x, repeats); }
  template <class T>
  void run(const Array& out, Array x) const {
    if (out.count() == 0) return;
    while (x.rank() < out.rank()) x.layout = x.layout.unsqueeze(0);
    repeat_array<sizeof(T), Rank>(out, x);
  }
  template <class T, class X>
  WEFT_INLINE bool run_dense(T* out, const Shape<Rank>& shape, const X& x) const {
    Shape<Rank> own;
    for (std::size_t axis = 0; axis < Rank; ++axis) own[axis] = extent_from_end(x.shape(), Rank - 1 - axis);
    if (own.back() < simd::lanes<T>) return false;
    repeat_rows<Rank>(as_bits(out), as_bits(x.data()), own.data(), shape.data());
    return true;
  }
  void fields(auto& field) { field("repeats", repeats); }
  bool operator==(const Tiling&) const = default;
};

}  // namespace detail::inline WEFT_ISA

inline namespace WEFT_ISA {

/// Repeats all of `x` along each axis. The shape and `repeats` align on the right, as in NumPy.
template <Expr X, std::size_t Count = 0>
auto tile(X&& x, const Shape<Count>& repeats) {
  if constexpr (detail::AnyInvalid<X>) {
    return Invalid{};
  } else {
    return detail::make_node(detail::Tiling<Count, (Count > rank_v<X> ? Count : rank_v<X>)>{{}, repeats},
                             std::forward<X>(x));
  }
}
template <Expr X, std::size_t Count>
auto tile(X&& x, const Extent (&repeats)[Count]) {
  return weft::tile(std::forward<X>(x), detail::to_shape(repeats));
}

}  // namespace WEFT_ISA
}  // namespace weft

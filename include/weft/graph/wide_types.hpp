#pragma once

#include "weft/core/dtype.hpp"

// Most elementwise steps are compiled for five types only, which keeps the library's build short.

namespace weft::detail {

/// The one of float, double, int32, int64 and uint64 in which elementwise steps compute on `type`.
constexpr DType widened(DType type) {
  if (type == DType::uint32) return DType::int64;
  return is_floating(type) ? computed_in(type) : (size_of(type) < 4 ? DType::int32 : type);
}

/// Whether a cast is one step. Any other widens first, which is exact.
constexpr bool casts_directly(DType from, DType to) {
  return from == widened(from) || to == widened(from) || (size_of(from) == 1 && to == DType::float32);
}

}  // namespace weft::detail

#pragma once

#include <cstddef>

#include "weft/onnx/call.hpp"

namespace weft::detail::onnx {

/// The input at `place`, or 0 if it is left out.
inline Value zero_point(Call& call, std::size_t place, DType type) {
  return call.optional(place) ? call[place] : call.folder.scalar(type, 0);
}

}  // namespace weft::detail::onnx

#pragma once

#include "weft/core/array.hpp"
#include "weft/graph/backend.hpp"

namespace weft::detail {

/// Copies between any two layouts of one type and shape that do not overlap.
void copy_array(const Array& to, const Array& from);

/// A row-major copy.
AnyConstant constant_from(const Array& array);

/// Without the cache of packed forms.
inline Array plain_array(const AnyElements& elements) { return {elements.data, elements.type, Layout(elements.shape)}; }

}  // namespace weft::detail

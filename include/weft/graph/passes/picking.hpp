#pragma once

#include <algorithm>
#include <string_view>

// The operators whose result is a choice of their operands' elements, so that they can work on stored integers.

namespace weft::detail {

inline constexpr std::string_view picking_by_position[] = {
    "reshape", "squeeze",         "unsqueeze", "permute",          "slice", "copy", "concat", "tile", "pad",
    "gather",  "take_along_axis", "embedding", "upsample_nearest", "where"};
inline constexpr std::string_view picking_by_order[] = {"max_pool", "max", "min", "maximum", "minimum"};

inline bool picks_by_order(std::string_view op) { return std::ranges::count(picking_by_order, op) > 0; }
inline bool picks_elements(std::string_view op) {
  return picks_by_order(op) || std::ranges::count(picking_by_position, op) > 0;
}

}  // namespace weft::detail

#pragma once

#include <bit>
#include <cstddef>

#include "weft/graph/operations/fields.hpp"
#include "weft/ops/gather.hpp"
#include "weft/ops/pad.hpp"

// The operators whose attributes are not simply the fields of their structs.

namespace weft::detail::inline WEFT_ISA {

/// Without its value, which is an operand.
inline Pad pad_from(const Attributes& attributes, std::size_t rank) {
  const Integers& pads = attributes.integers("pads");
  if (pads.size() != 2 * rank) fail("pad", "needs two pads for each of ", rank, " axes, but has ", pads.size());
  return pad_operator<std::uint8_t>(rank, pads, {field_of<PadMode>("pad", attributes, "mode"), 0, true});
}

/// The template arguments of Gather.
struct GatheredAxes {
  AxisSet axes;
  std::size_t place;
};

inline GatheredAxes gathered_axes_from(const Attributes& attributes, std::size_t rank, std::size_t count) {
  const Dims listed = field_of<Dims>("gather", attributes, "axes");
  if (listed.size() != count) fail("gather", "has ", count, " tensors of indices for axes ", listed);
  AxisSet axes = 0;
  for (const Index given : listed) {
    const AxisSet axis = 1U << checked_axis("gather", given, rank);
    if (axis <= axes) fail("gather", "axes ", listed, " must strictly ascend");
    axes |= axis;
  }
  const Index place = attributes.integer("place");
  if (place < -1 || place > static_cast<Index>(rank - count)) {
    fail("gather", "place must be from -1 to ", rank - count, ", not ", place);
  }
  return {axes, place >= 0 ? static_cast<std::size_t>(place) : numpy_place(axes)};
}

}  // namespace weft::detail::inline WEFT_ISA

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "weft/onnx/call.hpp"

namespace weft::detail::onnx {
namespace movement_ops {

inline Value reshape(Call& call) { return reshaped(call[0], call.required_list(1, "shape"), !call.flag("allowzero")); }
inline Value expand(Call& call) { return expanded(call[0], call[1]); }

inline Value flatten(Call& call) {
  const Index axis = call.integer("axis", 1);
  return flattened(call[0], axis == call[0].rank() ? axis : call[0].axis(axis));
}

inline Value transpose(Call& call) {
  const Integers order = counting(0, call[0].rank());
  return call[0].permute(call.integers("perm", Integers(order.rbegin(), order.rend())));
}

inline ValueType of_rank(Value x, Index rank) {
  if (rank < 0) refuse("it has more axes to drop than ", x.result());
  return {x.type(), shape_from(Integers(static_cast<std::size_t>(rank), dyn))};
}

inline Value squeeze(Call& call) {
  const Value x = call[0], axes = call.list(1, "axes");
  if (axes && length_of(axes) > 0) {
    return make_late("squeeze", {x}, {}, {{"axes", axes}}, of_rank(x, x.rank() - length_of(axes)));
  }
  if (!x.result().is_static()) call.unsupported("without axes on a tensor with symbolic extents");
  Integers ones;
  for (Index axis = 0; axis < x.rank(); ++axis) {
    if (x.extent(axis) == 1) ones.push_back(axis);
  }
  return x.squeeze(ones);
}

inline Value unsqueeze(Call& call) {
  const Value x = call[0], axes = call.required_list(1, "axes");
  return make_late("unsqueeze", {x}, {}, {{"axes", axes}}, of_rank(x, x.rank() + length_of(axes)));
}

inline bool may_be_below(std::optional<Index> number, Index bound) { return !number || *number < bound; }

/// Going backwards from before the first element, ONNX starts at that element, where NumPy gives nothing.
inline Value clamped_starts(Value x, Value starts, Value axes, Value steps) {
  const KnownIntegers firsts = known(starts), strides = known(steps);
  if (firsts.size() != strides.size()) return starts;  // `sliced` refuses it
  for (std::size_t place = 0; place < firsts.size(); ++place) {
    if (!may_be_below(firsts[place], -1) || !may_be_below(strides[place], 0)) continue;
    const Value extents = shape_of(x).gather(0, axes ? axes : x.builder().integers(counting(0, std::ssize(firsts))));
    return starts.with("maximum", -extents);
  }
  return starts;
}

inline Value slice(Call& call) {
  const Value x = call[0], starts = call.required_list(1, "starts"), axes = call.list(3, "axes"),
              steps = call.list(4, "");
  return sliced(x, steps ? clamped_starts(x, starts, axes, steps) : starts, call.required_list(2, "ends"), axes, steps);
}

inline Value concat(Call& call) { return concatenated(call.inputs(), call[0].axis(call.integer("axis"))); }

/// `x`, if the sizes fit its axis.
inline Value checked_for_split(Call& call, Value x, Value extent, Value sizes) {
  const auto parts = static_cast<Index>(call.output_count());
  if (!sizes) {
    if (call.integer("num_outputs", parts) != parts) refuse("num_outputs is not its number of outputs");
    if (call.opset >= 18) return x;
    const Value divides = extent.with("mod", one(x, parts)).with("equal", one(x, 0));
    return required(x, divides, "the axis has no " + std::to_string(parts) + " equal parts");
  }
  if (sizes.extent(0) != parts) refuse("it has ", parts, " outputs, but sizes ", sizes.result());
  x = required(x, sizes > -1, "a size is negative");
  return required(x, sizes.reduce("sum", {0}, true).with("equal", extent),
                  "the sizes do not add up to the axis's extent");
}

inline Value split(Call& call) {
  const Value sizes = call.list(1, "split");
  const Index axis = call[0].axis(call.integer("axis", 0));
  const auto parts = static_cast<Index>(call.output_count());
  const Value extent = extent_of(call[0], axis), x = checked_for_split(call, call[0], extent, sizes);
  const Value share = sizes ? Value() : extent.with("ceil_div", one(x, parts));
  Value start = one(x, 0), first;
  for (Index part = 0; part < parts; ++part) {
    const Value size = sizes ? sizes.slice(0, part, part + 1) : share;
    const Value stop = start + size;
    ValueType result = x.result();
    const std::optional<Index> known_size = known(size)[0];
    if (known_size && *known_size < 0) refuse("a size is negative");
    result.shape[static_cast<std::size_t>(axis)] = sizes ? known_size.value_or(dyn) : dyn;
    const Value end = part + 1 == parts ? one(x, INT64_MAX) : stop;
    const Value piece =
        make_late("slice", {x}, {{"axes", Integers{axis}}}, {{"starts", start}, {"stops", end}}, result);
    call.give(static_cast<std::size_t>(part), piece);
    first = first ? first : piece;
    start = stop;
  }
  return first;
}

inline Value tile(Call& call) {
  const KnownIntegers repeats = known(call[1]);
  ValueType result = call[0].result();
  if (repeats.size() != result.rank()) refuse(repeats.size(), " repeats do not fit ", result);
  for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
    if (repeats[axis] != 1) result.shape[axis] = dyn;
  }
  return make_late("tile", {call[0]}, {}, {{"repeats", call[1]}}, result);
}

/// The befores and afters of some axes, as those of all.
inline Value pads_of_all_axes(Value x, Value pads, Value axes) {
  if (const std::optional<Integers> given = fixed(axes)) checked_axes("Pad", shape_from(*given), x.shape().size());
  const Value rank = one(x, x.rank());
  const Value in_range = (axes < rank).with("logical_and", axes.with("greater_equal", -rank));
  const Value befores = required(axes, in_range, "an axis is out of range").with("mod", rank);
  return placed(pads, concatenated({befores, befores + rank}), 2 * x.rank(), 0);
}

/// Negative pads crop first, and what is left repeats.
inline Value wrapped(Value x, Value pads) {
  const KnownIntegers amounts = known(pads);
  if (std::ssize(amounts) != 2 * x.rank()) refuse(amounts.size(), " pads do not fit ", x.result());
  for (Index axis = 0; axis < x.rank(); ++axis) {
    if (amounts[static_cast<std::size_t>(axis)] == 0 && amounts[static_cast<std::size_t>(x.rank() + axis)] == 0)
      continue;
    const Value before = pads.at(0, axis), after = pads.at(0, x.rank() + axis), extent = extent_of(x, axis);
    const Value zero = before.number(0), length = before + extent + after;
    const Value first = (-before).with("maximum", zero), kept = extent - first + after.with("minimum", zero);
    x = required(x, (kept > 0).with("logical_or", length.with("equal", zero)), "there are no elements to wrap around");
    x = x.gather(axis, (positions(length) - before - first).with("mod", kept) + first);
  }
  return x;
}

inline Value pad(Call& call) {
  const Value x = call[0], axes = call.list(3, "");
  const Value pads = axes ? pads_of_all_axes(x, call.required_list(1, "pads"), axes) : call.required_list(1, "pads");
  const bool has_value = call.optional(2) && call[2].shape().product() != 0;
  const Value value = has_value ? as_scalar(call[2]) : x.number(call.real("value", 0));
  const std::string_view mode = call.text("mode", "constant");
  return mode == "wrap" ? wrapped(x, pads) : padded(x, pads, value, mode);
}

inline Value center_crop_pad(Call& call) {
  const Value x = call[0];
  const Value axes = call.folder.integers(call.integers("axes", counting(0, x.rank())));
  if (length_of(axes) != length_of(call[1])) refuse("the shape and the axes differ in length");
  const Value growth = call.required_list(1, "") - shape_of(x).gather(0, axes);
  const Value before = growth / 2;
  return padded(x, pads_of_all_axes(x, concatenated({before, growth - before}), axes), x.number(0));
}

inline Value triangle(Call& call) {
  const Value x = call.of_rank(0, 2);
  const Value diagonal = call.optional(1) ? as_scalar(call[1]) : Value();
  return make_late(call.flag("upper", true) ? "triu" : "tril", {x}, {}, {{"diagonal", diagonal}}, x.result());
}

inline Value block_size(Call& call) {
  const Index size = call.integer("blocksize");
  if (size < 1 || size > INT32_MAX) refuse("blocksize must be positive and below 2^31, not ", size);
  return one(call[0], size);
}

inline Value depth_to_space(Call& call) {
  const Value x = call.of_rank(0, 4, 4), block = block_size(call);
  const Value n = extent_of(x, 0), c = extent_of(x, 1) / (block * block), h = extent_of(x, 2), w = extent_of(x, 3);
  const Value blocks = call.text("mode", "DCR") == "DCR"
                           ? reshaped(x, concatenated({n, block, block, c, h, w})).permute({0, 3, 4, 1, 5, 2})
                           : reshaped(x, concatenated({n, c, block, block, h, w})).permute({0, 1, 4, 2, 5, 3});
  return reshaped(blocks, concatenated({n, c, h * block, w * block}));
}

inline Value space_to_depth(Call& call) {
  const Value x = call.of_rank(0, 4, 4), block = block_size(call);
  const Value n = extent_of(x, 0), c = extent_of(x, 1), h = extent_of(x, 2) / block, w = extent_of(x, 3) / block;
  const Value blocks = reshaped(x, concatenated({n, c, h, block, w, block})).permute({0, 3, 5, 1, 2, 4});
  return reshaped(blocks, concatenated({n, c * block * block, h, w}));
}

}  // namespace movement_ops

std::span<const Lowering> movement_lowerings() {
  using namespace movement_ops;
  static constexpr Lowering table[] = {
      {"CenterCropPad", 2, 2, center_crop_pad, "axes"},
      {"Concat", 1, any_number, concat, "axis"},
      {"DepthToSpace", 1, 1, depth_to_space, "blocksize mode=DCR|CRD"},
      {"Expand", 2, 2, expand},
      {"Flatten", 1, 1, flatten, "axis"},
      {"Pad", 1, 4, pad, "mode=constant|reflect|edge|wrap pads value"},
      {"Reshape", 1, 2, reshape, "allowzero shape"},
      {"Slice", 1, 5, slice, "axes ends starts"},
      {"SpaceToDepth", 1, 1, space_to_depth, "blocksize"},
      {"Split", 1, 2, split, "axis num_outputs split"},
      {"Squeeze", 1, 2, squeeze, "axes", "", "without axes, the extents must be known at load"},
      {"Tile", 2, 2, tile},
      {"Transpose", 1, 1, transpose, "perm"},
      {"Trilu", 1, 2, triangle, "upper"},
      {"Unsqueeze", 1, 2, unsqueeze, "axes"},
  };
  return table;
}

}  // namespace weft::detail::onnx

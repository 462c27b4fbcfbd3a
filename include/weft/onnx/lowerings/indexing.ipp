#pragma once

#include <optional>
#include <vector>

#include "weft/onnx/call.hpp"

namespace weft::detail::onnx {
namespace indexing_ops {

inline Value gather(Call& call) {
  const Value x = call[0], indices = call[1];
  const Index axis = x.axis(call.integer("axis", 0));
  // One position that is known to be in range is a view.
  const std::optional<double> position =
      is_integer(indices.type()) && indices.rank() == 0 ? fixed_number(indices) : std::nullopt;
  const auto extent = static_cast<double>(x.extent(axis));
  if (position && *position >= -extent && *position < extent) return x.at(axis, fixed(indices)->front());
  return x.gather(axis, indices);
}

/// Outside the axis ONNX's indices may be smaller than the data, and do not broadcast.
inline Value gather_elements(Call& call) {
  Value x = call[0];
  const Value indices = call.of_rank(1, x.rank(), x.rank());
  const Index axis = x.axis(call.integer("axis", 0));
  for (Index other = 0; other < x.rank(); ++other) {
    if (other == axis || (x.extent(other) != dyn && x.extent(other) == indices.extent(other))) continue;
    const Value wanted = extent_of(indices, other);
    x = required(x, wanted.with("less_equal", extent_of(x, other)),
                 "the indices are larger than the data outside the axis");
    x = sliced(x, other, one(x, 0), wanted);
  }
  return make("take_along_axis", {x, indices}, {{"axis", axis}});
}

/// How many axes of the data each index names, after `skipped`.
inline Index index_length(Call& call, Index skipped) {
  const Index length = call.of_rank(1, 1).extent(-1);
  if (length == dyn) call.unsupported("with indices whose last extent is known only at run time");
  if (length > call[0].rank() - skipped)
    refuse("indices ", call[1].result(), " name more axes than ", call[0].result(), " has");
  return length;
}

inline Value gather_nd(Call& call) {
  const Value x = call[0], indices = call[1];
  const Index batch = call.integer("batch_dims", 0);
  if (batch < 0 || batch >= lesser(x.rank(), indices.rank())) refuse("batch_dims ", batch, " does not fit the inputs");
  const Index length = index_length(call, batch);
  std::vector<Value> operands = {x};
  for (Index axis = 0; axis < batch; ++axis)
    operands.push_back(positions(extent_of(x, axis)).along(axis, indices.rank() - 1));
  for (Index axis = 0; axis < length; ++axis) operands.push_back(indices.at(-1, axis));
  return make("gather", operands, {{"axes", counting(0, batch + length)}, {"place", 0}});
}

inline std::string_view reduction_of(Call& call) {
  const std::string_view given = call.text("reduction", "none");
  return given == "mul" ? "multiply" : given;
}

inline Value scatter_elements(Call& call) {
  if (!may_equal(call[1].shape(), call[2].shape()))
    refuse("indices ", call[1].result(), " and updates ", call[2].result(), " differ in shape");
  return make("scatter", call.inputs(), {{"axis", call.integer("axis", 0)}, {"reduction", reduction_of(call)}});
}

/// The data become a matrix with a row for each index.
inline Value scatter_nd(Call& call) {
  const Value x = call[0], indices = call[1], updates = call[2];
  const Index length = index_length(call, 0);
  Dims expected = indices.shape().part(0, indices.shape().size() - 1);
  for (Index axis = length; axis < x.rank(); ++axis) expected.push_back(x.extent(axis));
  if (!may_equal(expected, updates.shape())) refuse("updates ", updates.result(), " must have shape ", expected);
  Value row =
      length == 0 ? filled(x.builder().scalar(DType::int64, 0), count_of(indices, 0, indices.rank() - 1)) : Value();
  for (Index axis = 0; axis < length; ++axis) {
    // Looking an index up checks it and counts a negative one from the end.
    const Value position = positions(extent_of(x, axis)).gather(0, indices.at(-1, axis));
    row = row ? row * as_scalar(extent_of(x, axis)) + position : position;
  }
  const Value rows =
      make("scatter", {flattened(x, length), flattened(row, row.rank()), flattened(updates, indices.rank() - 1)},
           {{"reduction", reduction_of(call)}});
  return reshaped(rows, shape_of(x));
}

inline Value tensor_scatter(Call& call) {
  const Value cache = call.of_rank(0, 2), update = call.of_rank(1, cache.rank(), cache.rank());
  const Index axis = cache.axis(call.integer("axis", -2));
  Value places = positions_along(update, axis);
  if (call.optional(2)) places = places + call[2].along(0, cache.rank());
  if (call.text("mode", "linear") == "circular") places = places.with("mod", extent_of(cache, axis));
  return make("scatter", {cache, expanded(places, shape_of(update)), update}, {{"axis", axis}});
}

inline Value one_hot(Call& call) {
  const Index rank = call[0].rank() + 1;
  const auto axis =
      static_cast<Index>(checked_axis("OneHot", call.integer("axis", -1), static_cast<std::size_t>(rank)));
  const Value indices = call[0].cast(DType::int64).unsqueeze({axis});
  const Value depth = as_scalar(call[1]).cast(DType::int64);
  const Value values = call[2].reshape({2});
  const Value hot = choose(indices < 0, indices + depth, indices).with("equal", positions(depth).along(axis, rank));
  return choose(hot, values.at(0, 1), values.at(0, 0));
}

inline Value reverse_sequence(Call& call) {
  const Value x = call.of_rank(0, 2);
  const Index time = call.integer("time_axis", 0), batch = call.integer("batch_axis", 1);
  if (time == batch) refuse("time_axis and batch_axis are the same");
  const Value fits = extent_of(call.of_rank(1, 1, 1), 0).with("equal", extent_of(x, batch));
  const Value lengths = required(call[1], fits, "it needs one length for each sequence").along(batch, x.rank());
  const Value steps = positions_along(x, time);
  return make("take_along_axis", {x, choose(steps < lengths, lengths - steps - 1, steps)}, {{"axis", time}});
}

/// The row-major positions of the elements that are not zero. Their number is a late attribute, so the executor plans
/// anew for each new content of the inputs that it depends on.
inline Value true_positions(Value x) {
  const Value marks = flattened(x, 0).squeeze({0}).cast(DType::boolean).cast(DType::int64);
  return make_late("topk_indices", {marks}, {}, {{"k", marks.reduce("sum", {0}, false)}}, {DType::int64, {dyn}});
}

inline Value non_zero(Call& call) {
  const Value x = call.of_rank(0, 1), found = true_positions(x).unsqueeze({0});
  std::vector<Value> rows;
  for (Index axis = 0; axis < x.rank(); ++axis) {
    rows.push_back((found / count_of(x, axis + 1, x.rank())).with("mod", extent_of(x, axis)));
  }
  return concatenated(rows);
}

inline Value compress(Call& call) {
  const Value x = call.has("axis") ? call[0] : flattened(call[0], 0).squeeze({0});
  return x.gather(call.integer("axis", 0), true_positions(call.of_rank(1, 1, 1)));
}

inline constexpr std::string_view replanned = "each new content of the model's inputs that reach it makes a new plan";

}  // namespace indexing_ops

std::span<const Lowering> indexing_lowerings() {
  using namespace indexing_ops;
  static constexpr Lowering table[] = {
      {"Compress", 2, 2, compress, "axis", "", replanned},
      {"NonZero", 1, 1, non_zero, "", "", replanned},
      {"Gather", 2, 2, gather, "axis"},
      {"GatherElements", 2, 2, gather_elements, "axis"},
      {"GatherND", 2, 2, gather_nd, "batch_dims"},
      {"OneHot", 3, 3, one_hot, "axis"},
      {"ReverseSequence", 2, 2, reverse_sequence, "batch_axis=0|1 time_axis=0|1"},
      {"Scatter", 3, 3, scatter_elements, "axis"},
      {"ScatterElements", 3, 3, scatter_elements, "axis reduction=none|add|mul|max|min"},
      {"ScatterND", 3, 3, scatter_nd, "reduction=none|add|mul|max|min"},
      {"TensorScatter", 2, 3, tensor_scatter, "axis mode=linear|circular"},
  };
  return table;
}

}  // namespace weft::detail::onnx

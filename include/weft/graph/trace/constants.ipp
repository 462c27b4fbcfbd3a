#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "weft/graph/trace/recording.hpp"

// How tensors enter a traced graph.

namespace weft::detail {
namespace traced_constants {

inline AnyConstant row_major_copy(const Array& array) {
  if (array.layout.is_contiguous()) return AnyConstant(copied_elements(array.data, array.type, array.shape()));
  AnyElements copy = uninitialized_elements(array.type, array.shape());
  const Index size = array.element_size();
  const Index count = array.count();
  Dims position = Dims::filled(array.rank(), 0);
  for (Index at = 0, offset = 0; at < count; ++at) {
    std::memcpy(copy.data + at * size, array.data + offset * size, size_of(array.type));
    for (std::size_t axis = array.rank(); axis-- > 0;) {
      offset += array.strides()[axis];
      if (++position[axis] < array.shape()[axis]) break;
      offset -= array.strides()[axis] * std::exchange(position[axis], 0);
    }
  }
  return AnyConstant(std::move(copy));
}

/// Row-major elements, and the slice of them that a view shows.
struct Cut {
  const std::byte* first;
  Dims shape = {};
  Integers starts = {}, stops = {}, steps = {};

  bool append(Index extent, Index start, Index step, Index length) {
    const Index last = start + (length - 1) * step;
    if (shape.size() == max_rank || last < 0 || last >= extent) return false;
    shape.push_back(extent);
    starts.push_back(start);
    stops.push_back(step > 0 ? last + 1 : (last > 0 ? last - 1 : INT64_MIN));
    steps.push_back(step);
    return true;
  }
};

/// For a view whose strides shrink from axis to axis, and none is 0. Nothing if it is no slice of its constant.
inline std::optional<Cut> cut_of(const Array& view, std::span<const std::byte> constant) {
  if (view.layout.is_contiguous()) return Cut{view.data, view.shape()};
  const std::uintptr_t distance =
      reinterpret_cast<std::uintptr_t>(view.data) - reinterpret_cast<std::uintptr_t>(constant.data());
  if (distance >= constant.size() || distance % size_of(view.type) != 0) return std::nullopt;
  const Index offset = static_cast<Index>(distance) / view.element_size();
  Index block = std::ssize(constant) / view.element_size();
  Cut cut{constant.data()};
  // The constant's own shape is forgotten, so each axis takes the largest unit that divides its stride and all before.
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    if (view.shape()[axis] == 1) continue;
    const Index unit = std::gcd(block, view.strides()[axis]);
    if (!cut.append(block / unit, offset % block / unit, view.strides()[axis] / unit, view.shape()[axis]))
      return std::nullopt;
    block = unit;
  }
  if (block > 1 && !cut.append(block, offset % block, 1, 1)) return std::nullopt;
  return cut;
}

inline TracedValue reshaped(const TracedValue& value, const Dims& shape) {
  return value.type.shape == shape ? value : record_node("reshape", {value}, {{"shape", shape}});
}

inline TracedValue shared(const RecordingPointer& recording, const Buffer& owner, DType type, const Cut& cut) {
  const auto key = std::tuple(cut.first, type, cut.shape.product());
  const auto found = recording->shared_constants.find(key);
  if (found != recording->shared_constants.end()) {
    return reshaped({recording, recording->graph.type_of(found->second), found->second}, cut.shape);
  }
  TracedValue value = record_constant(recording, AnyConstant(AnyElements(owner, cut.first, type, cut.shape)));
  recording->shared_constants.emplace(key, value.id);
  return value;
}

}  // namespace traced_constants

TracedValue record_constant(const RecordingPointer& recording, AnyConstant constant) {
  const ValueId id = graph_of(recording).add_constant(std::move(constant));
  return {recording, recording->graph.type_of(id), id};
}

TracedValue record_array(const RecordingPointer& recording, const Buffer& owner, const Array& array) {
  using namespace traced_constants;
  graph_of(recording);
  if (array.count() == 0) return record_constant(recording, row_major_copy(array));
  Array distinct = array;
  for (std::size_t axis = 0; axis < array.rank(); ++axis) {
    if (array.strides()[axis] == 0) distinct.layout.shape[axis] = 1;
  }
  const Dims order = distinct.layout.is_contiguous() ? natural_order(array.rank()) : memory_order(distinct.layout);
  const Array sorted = distinct.permute(order);
  const std::optional<Cut> cut = owner.cache() == nullptr ? std::nullopt : cut_of(sorted, owner.cache()->constant());
  TracedValue value =
      cut ? shared(recording, owner, array.type, *cut) : record_constant(recording, row_major_copy(distinct));
  if (cut && !cut->starts.empty()) {
    value = record_node("slice", {value}, {{"starts", cut->starts}, {"stops", cut->stops}, {"steps", cut->steps}});
    value = reshaped(value, sorted.shape());
  }
  if (cut && order != natural_order(array.rank()))
    value = record_node("permute", {value}, {{"order", inverse_order(order)}});
  return value.type.shape == array.shape() ? value : record_node("broadcast", {value}, {{"shape", array.shape()}});
}

}  // namespace weft::detail

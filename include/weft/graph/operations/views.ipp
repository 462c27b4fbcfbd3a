#pragma once

#include <algorithm>
#include <optional>

#include "weft/graph/operations/rules.hpp"

namespace weft::detail {
namespace view_rules {

using View = std::optional<Layout>;

inline View permute(const Attributes& attributes, const Layout& x) {
  return x.permute(field_of<Dims>("permute", attributes, "order"));
}

inline Dims reshaped(const Attributes& attributes, const Dims& x) {
  const Dims given = field_of<Dims>("reshape", attributes, "shape");
  // An unknown extent that is copied counts as 1 on both sides, which may leave enough to resolve a -1.
  Dims own = x;
  Dims wanted = given;
  AxisSet unknown = 0;
  for (std::size_t axis = 0; attributes.flag("copy_zeros") && axis < wanted.size(); ++axis) {
    if (wanted[axis] != 0) continue;
    if (axis >= x.size()) fail("reshape", "the 0 at place ", axis, " of ", given, " copies no axis of ", x);
    unknown |= x[axis] == dyn ? 1U << axis : 0;
    wanted[axis] = own[axis] = x[axis] == dyn ? 1 : x[axis];
  }
  if (all_static(own)) {
    wanted = checked_reshape(own, wanted);
  } else {
    check_size("reshape", wanted, 1);
    const auto inferred = std::count(wanted.begin(), wanted.end(), -1);
    if (inferred > 1 || (inferred == 1 && wanted.product() == 0)) fail("reshape", "cannot reshape ", x, " to ", given);
  }
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) wanted[axis] = holds(unknown, axis) ? dyn : wanted[axis];
  return wanted;
}

inline View reshape(const Attributes& attributes, const Layout& x) { return x.reshape(reshaped(attributes, x.shape)); }

inline Dims stretched(const Attributes& attributes, const Dims& x) {
  const Dims wanted = field_of<Dims>("broadcast", attributes, "shape");
  checked_bytes("broadcast", wanted, 1);
  const bool two_way = attributes.flag("two_way");
  if (!(two_way ? may_broadcast(x, wanted) : may_stretch(x, wanted))) {
    fail("broadcast", "cannot stretch ", x, " to ", wanted);
  }
  return two_way ? broadcast_shape(x, wanted) : wanted;
}

inline View broadcast(const Attributes& attributes, const Layout& x) {
  return x.broadcast(stretched(attributes, x.shape));
}

inline View fill(const Attributes& attributes, const Layout& value) {
  if (value.rank() != 0) fail("fill", "the value must have rank 0, but has shape ", value.shape);
  const Dims shape = field_of<Dims>("fill", attributes, "shape");
  checked_bytes("fill", shape, 1);
  return value.broadcast(shape);
}

inline View slice(const Attributes& attributes, const Layout& x) {
  const FieldReader read{"slice", attributes, x.rank()};
  const Dims starts = read.get<Dims>("starts");
  const Dims stops = read.get<Dims>("stops");
  const Dims steps = attributes.integers("steps").empty() ? Dims::filled(starts.size(), 1) : read.get<Dims>("steps");
  const Dims axes = attributes.integers("axes").empty() ? natural_order(starts.size()) : read.get<Dims>("axes");
  if (stops.size() != starts.size() || steps.size() != starts.size() || axes.size() != starts.size()) {
    fail("slice", "starts ", starts, ", stops ", stops, ", steps ", steps, " and axes ", axes, " differ in length");
  }
  checked_axes("slice", axes, x.rank());
  Subscript subscripts[max_rank];
  std::fill_n(subscripts, max_rank, whole.value);
  for (std::size_t place = 0; place < axes.size(); ++place) {
    if (steps[place] == 0) fail("slice", "a step must not be 0");
    subscripts[checked_axis("slice", axes[place], x.rank())] = range(starts[place], stops[place], steps[place]).value;
  }
  Layout result = Layout::unchecked(with_dyn_as(x.shape, 0), x.strides, x.offset).slice({subscripts, x.rank()});
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    if (x.shape[axis] == dyn) result.shape[axis] = dyn;
  }
  return result;
}

inline View squeeze(const Attributes& attributes, const Layout& x) {
  const auto axes = field_of<AxisSet>("squeeze", attributes, "axes", x.rank());
  Layout result = x;
  for (std::size_t axis = x.rank(); axis-- > 0;) {
    if (!holds(axes, axis)) continue;
    if (x.shape[axis] == dyn) result.shape[axis] = 1;
    result = result.squeeze(static_cast<Index>(axis));
  }
  return result;
}

inline View unsqueeze(const Attributes& attributes, const Layout& x) {
  const std::size_t rank = x.rank() + attributes.integers("axes").size();
  require_result_rank("unsqueeze", rank);
  const auto axes = field_of<AxisSet>("unsqueeze", attributes, "axes", rank);
  Layout result = x;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (holds(axes, axis)) result = result.unsqueeze(static_cast<Index>(axis));
  }
  return result;
}

/// For a view that takes `dyn` extents itself.
template <auto Rearrange>
Dims viewed(const Attributes& attributes, const Dims& x) {
  return Rearrange(attributes, Layout::unchecked(x, Dims::filled(x.size(), 0)))->shape;
}

template <auto Rearrange, auto ShapeRule = viewed<Rearrange>>
Operation view_operation(std::string_view name, std::string_view code, Attributes (*defaults)()) {
  return {.name = name,
          .code = code,
          .role = Role::view,
          .defaults = defaults,
          .infer =
              [](const Attributes& attributes, Types x) {
                return ValueType{x[0].type, ShapeRule(attributes, x[0].shape)};
              },
          .signs = [](const Attributes&, DType, std::span<const Signs> x) { return x[0]; },
          .view = Rearrange,
          .moves_data = true};
}

}  // namespace view_rules

void add_view_operations(OperationList& list) {
  namespace rules = view_rules;
  using rules::view_operation;
  const auto axes = [] { return Attributes{{"axes", Integers{}}}; };
  list.push_back(view_operation<rules::permute>("permute", "Permute", [] {
    return Attributes{{"order", Integers{}}};
  }));
  list.push_back(view_operation<rules::reshape, rules::reshaped>("reshape", "Reshape", [] {
    return Attributes{{"shape", Integers{}}, {"copy_zeros", false}};
  }));
  list.push_back(view_operation<rules::broadcast, rules::stretched>("broadcast", "Broadcast", [] {
    return Attributes{{"shape", Integers{}}, {"two_way", false}};
  }));
  list.push_back(view_operation<rules::fill>("fill", "Fill", [] { return Attributes{{"shape", Integers{}}}; }));
  list.push_back(view_operation<rules::slice>("slice", "Slice", [] {
    return Attributes{{"starts", Integers{}}, {"stops", Integers{}}, {"steps", Integers{}}, {"axes", Integers{}}};
  }));
  list.push_back(view_operation<rules::squeeze>("squeeze", "Squeeze", axes));
  list.push_back(view_operation<rules::unsqueeze>("unsqueeze", "Unsqueeze", axes));
}

}  // namespace weft::detail

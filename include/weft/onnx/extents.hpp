#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/onnx/folder.hpp"

// Operators whose shapes, axes and bounds are values of a Folder's graph. Each keeps the extents that it can work out,
// and has plain attributes where those values are constants.

namespace weft::detail::onnx {

KnownIntegers known(Value list);
/// Nothing unless it is a constant, or empty.
std::optional<Integers> fixed(Value list);
/// Nothing unless it is a constant of one element.
std::optional<double> fixed_number(Value value);
/// Throws Unsupported unless the length is static.
Index length_of(Value list);

using LateAttributes = std::vector<std::pair<std::string_view, Value>>;

/// Late attributes that are left out keep their defaults.
Value make_late(std::string_view op, const std::vector<Value>& operands, Attributes attributes,
                const LateAttributes& late, const ValueType& result);

/// `x`, unless one of the conditions is false, which is an error at load or else once the inputs' shapes are known.
Value required(Value x, Value conditions, std::string_view message);

/// Of the same type and rank, with no extent known.
ValueType with_unknown_extents(Value x);

/// The one element of a tensor of any rank, with rank 0.
Value as_scalar(Value x);
/// An int64 list of one number.
Value one(Value beside, Index number);

Value shape_of(Value x);
/// A list of one number.
Value extent_of(Value x, Index axis);
/// The product of the extents of the axes in [first, last), as a list of one number.
Value count_of(Value x, Index first, Index last);

Value reshaped(Value x, Value shape, bool copy_zeros = false);
/// A matrix whose rows are the axes before `axis`.
Value flattened(Value x, Index axis);
/// Both ways, as ONNX's Expand.
Value expanded(Value x, Value shape);
Value filled(Value scalar, Value shape);
/// `axes` and `steps` may be left out.
Value sliced(Value x, Value starts, Value stops, Value axes = {}, Value steps = {});
Value sliced(Value x, Index axis, Value start, Value stop);
/// `pads` has all befores and then all afters.
Value padded(Value x, Value pads, Value scalar, std::string_view mode = "constant");
/// A list of `length` numbers that are `otherwise`, but for `values` at `places`.
Value placed(Value values, Value places, Index length, Index otherwise);

/// The int64 numbers in [0, count).
Value positions(Value count);
/// The positions of an axis, laid along it.
Value positions_along(Value x, Index axis);

}  // namespace weft::detail::onnx

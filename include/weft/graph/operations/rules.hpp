#pragma once

#include <cstddef>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "weft/expr/node.hpp"
#include "weft/graph/operation.hpp"
#include "weft/graph/operations/fields.hpp"

// What the groups of operators share. The checks stand in for the static_asserts of the functions in ops/.

namespace weft::detail {

using OperationList = std::vector<Operation>;

inline constexpr std::size_t any_count = std::numeric_limits<std::size_t>::max();

inline void require_floating(std::string_view where, const ValueType& x) {
  if (!is_floating(x.type)) fail(where, "needs floating elements, not ", x);
}

inline void require_numbers(std::string_view where, const ValueType& x) {
  if (x.type == DType::boolean) fail(where, "needs numbers, not ", x);
}

inline void require_indices(std::string_view where, const ValueType& indices) {
  if (!is_integer(indices.type)) fail(where, "the indices must be integers, not ", indices);
}

inline void require_rank(std::string_view where, std::string_view operand, const ValueType& x, std::size_t rank) {
  if (x.rank() != rank) fail(where, operand, " must have rank ", rank, ", but is ", x);
}

inline void require_axes(std::string_view where, std::string_view operand, const ValueType& x, std::size_t least) {
  if (x.rank() < least) fail(where, operand, " must have rank ", least, " or more, but is ", x);
}

inline Dims common_shape(std::string_view where, Types operands) {
  Dims common;
  for (const ValueType& operand : operands) {
    if (!may_broadcast(common, operand.shape)) fail_to_broadcast(where, common, operand.shape);
    common = broadcast_shape(common, operand.shape);
  }
  return common;
}

inline void require_result_rank(std::string_view where, std::size_t rank) {
  if (rank > max_rank) fail(where, "the result would have ", rank, " axes, but a tensor has at most ", max_rank);
}

inline void require_one_type(std::string_view where, Types operands) {
  for (const ValueType& operand : operands) {
    if (operand.type != operands[0].type) fail(where, "operands ", operands[0], " and ", operand, " differ in type");
  }
}

/// The attribute "type" of an operator that gives positions or extents up to `largest`.
inline DType position_type(std::string_view where, const Attributes& attributes, Index largest) {
  const DType type = attributes.type("type");
  if (type != DType::int64 && type != DType::int32) fail(where, "type must be int64 or int32, not ", type);
  if (type == DType::int32 && largest > INT32_MAX) fail(where, largest, " does not fit int32");
  return type;
}

/// The sign rule of a struct, for one that looks at its first operand alone.
template <class Op>
Signs signs_from_first(const Attributes& /*attributes*/, DType result, std::span<const Signs> operands) {
  return within(result, Op::sign(result, operands[0]));
}

// Values of `Operation::kernel_type`. Each gives exact results once they are cast back.

/// For sums and products, whose low bits do not depend on the width.
inline DType wrapping_kernel_type(Types operands, std::size_t position) {
  const DType type = operands[position].type;
  return is_floating(type) ? computed_in(type) : DType::int64;
}

/// For comparing. Narrow integers become floats, so that the infinity which no elements give saturates to their bound.
inline DType ordering_kernel_type(Types operands, std::size_t position) {
  const DType type = operands[position].type;
  if (is_floating(type) || size_of(type) == 8) return computed_in(type);
  return size_of(type) == 4 ? DType::float64 : DType::float32;
}

/// For elements that are only moved, and their indices. Casting a huge uint64 would make it count from the back.
inline DType indexing_kernel_type(Types operands, std::size_t position) {
  const DType type = operands[position].type;
  return position == 0 || type == DType::uint64 ? type : DType::int64;
}

}  // namespace weft::detail

#pragma once

#include <span>
#include <string_view>

#include "weft/graph/operations/rules.hpp"
#include "weft/ops/integer_products.hpp"

// integer_matmul and integer_conv become the kernels for bytes where those apply. All else is an ordinary product of
// wider numbers from which the zero points were taken.

namespace weft::detail {
namespace integer_product_rules {

using Operands = std::span<const ValueId>;

inline void require_operands(std::string_view where, Types x, bool (*accepts)(DType)) {
  for (std::size_t side = 0; side < 2; ++side) {
    if (!accepts(x[side].type)) fail(where, "cannot multiply ", x[side], "; quantize it to a narrower type");
    if (x[side + 2].type != x[side].type) fail(where, "zero point ", x[side + 2], " differs in type from ", x[side]);
  }
}

inline DType sum_type(std::string_view where, const Attributes& attributes, Types x, Index depth) {
  if (attributes.flag("wide")) return DType::int64;
  if (needs_wide_sums(x[0].type, x[1].type, depth)) {
    fail(where, "sums of the products of ", x[0], " and ", x[1], " can overflow int32; set wide for int64 sums");
  }
  return DType::int32;
}

/// A zero point of a higher rank broadcasts to its operand, and is the same along the depth.
inline void require_matmul_zero_point(const ValueType& zero_point, const ValueType& operand, bool is_left) {
  constexpr std::string_view name = "integer_matmul";
  const Index lines = operand.rank() > 1 ? operand.shape.back(is_left ? 1 : 0) : 1;
  check_zero_point_count(name, zero_point.shape, lines, is_left ? "row" : "column");
  if (zero_point.rank() < 2) return;
  bool fits = zero_point.rank() <= operand.rank() && may_equal(zero_point.shape.back(is_left ? 0 : 1), 1);
  for (std::size_t skip = 0; fits && skip < zero_point.rank(); ++skip) {
    fits =
        may_equal(zero_point.shape.back(skip), 1) || may_equal(zero_point.shape.back(skip), operand.shape.back(skip));
  }
  if (!fits)
    fail(name, "zero point ", zero_point, " does not have one value for each ", is_left ? "row" : "column", " of ",
         operand);
}

inline ValueType infer_integer_matmul(const Attributes& attributes, Types x) {
  constexpr std::string_view name = "integer_matmul";
  require_operands(name, x, is_narrow_integer);
  for (const ValueType& operand : x.first(2)) require_axes(name, "each operand", operand, 1);
  const Dims shape = Matmul::shape(x[0].shape, x[1].shape);
  require_matmul_zero_point(x[2], x[0], true);
  require_matmul_zero_point(x[3], x[1], false);
  return {sum_type(name, attributes, x, x[0].shape.back()), shape};
}

inline void require_conv_ranks(std::string_view where, Types x) {
  require_axes(where, "the input", x[0], 3);
  require_rank(where, "the weight", x[1], x[0].rank());
  if (x[2].rank() > 1 || (x[2].rank() == 1 && !may_equal(x[2].shape[0], 1))) {
    fail(where, "the input's zero point must be one value, but is ", x[2]);
  }
  if (x[3].rank() > 1) fail(where, "the weights' zero point must have rank 0 or 1, but is ", x[3]);
}

inline ValueType infer_integer_conv(const Attributes& attributes, Types x) {
  constexpr std::string_view name = "integer_conv";
  require_operands(name, x, is_narrow_integer);
  require_conv_ranks(name, x);
  const Dims shape = visit_format<Conv>(attributes, [&](const auto& op) { return op.shape(x[0].shape, x[1].shape); });
  check_zero_point_count(name, x[3].shape, x[1].shape[0], "filter");
  return {sum_type(name, attributes, x, conv_depth(x[1].shape)), shape};
}

inline ValueType infer_byte_matmul(const Attributes& /*attributes*/, Types x) {
  constexpr std::string_view name = ByteMatmul<>::name;
  require_operands(name, x, is_byte);
  for (const ValueType& operand : x.first(2)) require_axes(name, "each operand", operand, 1);
  require_rank(name, "the first zero point", x[2], 0);
  if (x[3].rank() > 1) require_rank(name, "the second zero point", x[3], 1);
  return {DType::int32, ByteMatmul<>::shape(x[0].shape, x[1].shape, x[2].shape, x[3].shape)};
}

inline ValueType infer_byte_conv(const Attributes& attributes, Types x) {
  constexpr std::string_view name = ByteConv<channels_first>::name;
  require_operands(name, x, is_byte);
  require_conv_ranks(name, x);
  return {DType::int32, visit_format<ByteConv>(attributes, [&](const auto& op) {
            return op.shape(x[0].shape, x[1].shape, x[2].shape, x[3].shape);
          })};
}

inline ValueType infer_bfloat16_matmul(const Attributes& /*attributes*/, Types x) {
  for (const ValueType& operand : x) {
    if (operand.type != DType::bfloat16) fail("bfloat16_matmul", "needs bfloat16, not ", operand);
    require_axes("bfloat16_matmul", "each operand", operand, 1);
  }
  return {DType::float32, Matmul::shape(x[0].shape, x[1].shape)};
}

/// A zero point with rank 0 if it is one value. One of rank 1 gets `later_axes` more.
inline ValueId shaped(Graph& graph, ValueId zero_point, std::size_t later_axes) {
  const Dims given = graph.type_of(zero_point).shape;
  if (given.size() == 0 || (given.size() > 1 && given.product() != 1)) return zero_point;
  Integers shape(given.product() == 1 ? 0 : later_axes + 1, 1);
  if (!shape.empty()) shape[0] = given[0];
  return graph.add("reshape", {zero_point}, {{"shape", shape}});
}

inline bool suits_byte_kernels(const Graph& graph, const Attributes& attributes, Operands x) {
  return !attributes.flag("wide") && is_byte(graph.type_of(x[0]).type) && is_byte(graph.type_of(x[1]).type);
}

/// The product `op` in a type that holds every sum: double if that does, since its kernels are the faster.
inline ValueId add_wide_product(Graph& graph, std::string_view op, Attributes attributes, Operands x, Index depth) {
  const DType result = attributes.flag("wide") ? DType::int64 : DType::int32;
  attributes.erase("wide");
  const Index largest = largest_product(graph.type_of(x[0]).type, graph.type_of(x[1]).type);
  const DType type = depth <= (Index{1} << 53) / largest ? DType::float64 : DType::int64;
  const ValueId a = graph.add("subtract", {graph.add_cast(x[0], type), graph.add_cast(x[2], type)});
  const ValueId b = graph.add("subtract", {graph.add_cast(x[1], type), graph.add_cast(x[3], type)});
  return graph.add_cast(graph.add(op, {a, b}, attributes), result);
}

inline ValueId expand_integer_matmul(Graph& graph, const Attributes& attributes, Operands given) {
  const std::vector<ValueId> x = {given[0], given[1], shaped(graph, given[2], 1), shaped(graph, given[3], 0)};
  if (suits_byte_kernels(graph, attributes, x) && graph.type_of(x[2]).rank() == 0 && graph.type_of(x[3]).rank() <= 1) {
    return graph.add(ByteMatmul<>::name, x);
  }
  return add_wide_product(graph, Matmul::name, attributes, x, graph.type_of(x[0]).shape.back());
}

inline ValueId expand_integer_conv(Graph& graph, const Attributes& attributes, Operands given) {
  const Dims weights = graph.type_of(given[1]).shape;
  if (suits_byte_kernels(graph, attributes, given)) {
    Attributes options = attributes;
    options.erase("wide");
    return graph.add(ByteConv<channels_first>::name, {given.begin(), given.end()}, options);
  }
  const ValueId x[] = {given[0], given[1], shaped(graph, given[2], 0), shaped(graph, given[3], weights.size() - 1)};
  return add_wide_product(graph, Conv<channels_first>::name, attributes, x, conv_depth(weights));
}

}  // namespace integer_product_rules

void add_integer_product_operations(OperationList& list) {
  using namespace integer_product_rules;
  list.push_back({.name = "integer_matmul",
                  .code = "MatMulInteger",
                  .role = Role::composite,
                  .least_operands = 4,
                  .most_operands = 4,
                  .defaults =
                      [] {
                        return Attributes{{"wide", false}};
                      },
                  .infer = infer_integer_matmul,
                  .expand = expand_integer_matmul});
  list.push_back({.name = "integer_conv",
                  .code = "ConvInteger",
                  .role = Role::composite,
                  .least_operands = 4,
                  .most_operands = 4,
                  .defaults =
                      [] {
                        Attributes defaults = defaults_of<Conv<channels_first>>();
                        defaults.set("wide", false);
                        return defaults;
                      },
                  .infer = infer_integer_conv,
                  .expand = expand_integer_conv});
  list.push_back({.name = ByteMatmul<>::name,
                  .code = "MatMulInteger",
                  .role = Role::tiled,
                  .least_operands = 4,
                  .most_operands = 4,
                  .infer = infer_byte_matmul});
  list.push_back({.name = ByteConv<channels_first>::name,
                  .code = "ConvInteger",
                  .role = Role::tiled,
                  .least_operands = 4,
                  .most_operands = 4,
                  .defaults = defaults_of<ByteConv<channels_first>>,
                  .infer = infer_byte_conv,
                  .order = ResultOrder::pixels});
  list.push_back({.name = "bfloat16_matmul",
                  .code = "MatMul",
                  .role = Role::tiled,
                  .least_operands = 2,
                  .most_operands = 2,
                  .infer = infer_bfloat16_matmul});
}

}  // namespace weft::detail

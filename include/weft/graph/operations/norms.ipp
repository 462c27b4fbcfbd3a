#pragma once

#include "weft/graph/operations/row_norms.hpp"
#include "weft/graph/operations/rules.hpp"
#include "weft/ops/softmax.hpp"

namespace weft::detail {
namespace norm_rules {

template <class Op>
Operation softmax_operation(std::string_view code) {
  return {.name = Op::name,
          .code = code,
          .defaults =
              [] {
                return Attributes{{"axes", Integers{-1}}};
              },
          .infer =
              [](const Attributes& attributes, Types x) {
                require_floating(Op::name, x[0]);
                operator_from<Op>(attributes, x[0].rank());
                return x[0];
              },
          .signs = signs_from_first<Op>,
          .kernel_type = wrapping_kernel_type,
          .order = ResultOrder::like_first,
          .works_in_place = true};
}

template <class Rows>
ValueType infer_row_norm(const Attributes& attributes, Types operands) {
  const ValueType& x = operands[0];
  require_floating(Rows::name, x);
  require_one_type(Rows::name, operands);
  require_axes(Rows::name, "the input", x, std::same_as<Rows, GroupRows> ? 2 : 1);
  const auto op = AnyRowNorm<Rows>(attributes, operands.size()).template on<false, false>(x.shape);
  op.check(x.shape);
  for (const ValueType& parameter : operands.subspan(1)) op.check(x.shape, parameter.shape);
  return x;
}

template <class Rows>
Operation row_norm_operation(std::string_view code, std::size_t most_operands) {
  return {.name = Rows::name,
          .code = code,
          .most_operands = most_operands,
          .defaults =
              [] {
                RowNorm<Rows, false, false> op{};
                if constexpr (requires { op.rows.normalized; }) op.rows.normalized = {dyn};
                return attributes_of(op);
              },
          .infer = infer_row_norm<Rows>,
          .kernel_type = wrapping_kernel_type,
          .works_in_place = true};
}

inline ValueType infer_batch_norm(const Attributes& attributes, Types operands) {
  using Op = BatchNorm<channels_first>;
  const ValueType& x = operands[0];
  require_floating(Op::name, x);
  require_one_type(Op::name, operands);
  require_axes(Op::name, "the input", x, 2);
  const std::size_t axis = checked_axis(Op::name, attributes.integer("axis"), x.rank());
  for (const ValueType& parameter : operands.subspan(1)) {
    require_rank(Op::name, "each parameter", parameter, 1);
    operator_from<Op>(attributes).shape(permuted(x.shape, moving_axis(x.rank(), axis, 1)), parameter.shape);
  }
  return x;
}

/// The same steps as `BatchNorm::expand`.
inline ValueId expand_batch_norm(Graph& graph, const Attributes& attributes, std::span<const ValueId> given) {
  const std::vector<ValueId> operands(given.begin(), given.end());  // `given` may lie in the growing graph
  const ValueType x = graph.type_of(operands[0]);
  const DType real = computed_in(x.type);
  const double eps = attributes.real("eps");
  const std::size_t axis = checked_axis("batch_norm", attributes.integer("axis"), x.rank());
  Dims shape = Dims::filled(x.rank() - axis, 1);
  shape[0] = x.shape[axis] == dyn ? -1 : x.shape[axis];
  const auto operand = [&](std::size_t position) { return graph.add_cast(operands[position], real); };
  const auto per_channel = [&](ValueId parameter) {
    return shape.size() == 1 ? parameter : graph.add("reshape", {parameter}, {{"shape", shape}});
  };
  const ValueId deviation = graph.add("sqrt", {graph.add("add", {operand(2), graph.add_scalar(real, eps)})});
  const ValueId scale = per_channel(graph.add("divide", {operand(3), deviation}));
  const ValueId centred = graph.add("subtract", {operand(0), per_channel(operand(1))});
  return graph.add_cast(graph.add("add", {graph.add("multiply", {centred, scale}), per_channel(operand(4))}), x.type);
}

}  // namespace norm_rules

void add_norm_operations(OperationList& list) {
  using namespace norm_rules;
  list.push_back(softmax_operation<SoftmaxOf<false>>("Softmax"));
  list.push_back(softmax_operation<SoftmaxOf<true>>("LogSoftmax"));
  list.push_back(row_norm_operation<TrailingRows<true>>("LayerNorm", 3));
  list.push_back(row_norm_operation<TrailingRows<false>>("RmsNorm", 2));
  list.push_back(row_norm_operation<GroupRows>("GroupNorm", 3));
  list.push_back({.name = "batch_norm",
                  .code = "BatchNorm",
                  .role = Role::composite,
                  .least_operands = 5,
                  .most_operands = 5,
                  .defaults = defaults_of<BatchNorm<channels_first>>,
                  .infer = infer_batch_norm,
                  .expand = expand_batch_norm});
}

}  // namespace weft::detail
